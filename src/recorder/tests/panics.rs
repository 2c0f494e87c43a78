//! A panic on each kind of thread. Those in a routine come from the application's log callback.
//!
//! The thread that saves snapshots is with the flight recorder's tests.

use skprof_formats::data::UnrecordedCause;
use skprof_formats::trigger::{self, Reply};

use super::faults::record_bytes;
use super::*;
use crate::device::Ending;
use crate::error::ErrorKind;
use crate::os::Finisher;

pub(super) fn inject() {
    panic!("injected by a test");
}

impl Case {
    /// Checks that device 0 records no more and says so, and that its files are valid and state
    /// all that they lack.
    fn assert_stopped_by_a_panic(&mut self) {
        let error = self.host.recorder.flush().unwrap_err();
        assert!(error.to_string().contains("skprof has hit a bug"), "{error}");
        let reports = self.warnings().into_iter().filter(|line| line.contains("records no more"));
        assert_eq!(reports.count(), 1);

        let files = self.finish();
        let truth = self.truth();
        assert!(!files.records.is_empty() && files.records.len() < truth.len());
        assert_eq!(files.tally.loss.gaps[&GapCause::Abandoned], 1);
        files.assert_accounts_for(&truth);
        files.assert_trace_is_valid();
    }

    fn assert_nothing_is_lost(&mut self) {
        let files = self.finish();
        assert!(!files.records.is_empty() && files.records == self.truth());
        assert_eq!(files.causes(), []);
        files.assert_trace_matches();
    }
}

#[test]
fn a_panic_in_a_job_fails_its_caller_and_stops_only_that_device() {
    let mut case = case("");
    let workload = Workload { die: 1, ..Workload::default() };
    let mut other = case.host.build(1, &workload, Kernel::Stock, Visibility::Immediate).unwrap();
    case.launch(5);
    case.flush();

    let handle = case.host.recorder.handle(0).unwrap();
    let error = handle.worker.submit(|_| inject()).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);

    case.launch(5);
    for launch in workload.launches(2) {
        other.run(&launch, |_| {});
    }
    case.assert_stopped_by_a_panic();
    let other_records = Files::read(case.folder.path(), 1).records;
    assert!(other_records == testing::records_by_core(&workload, 2).concat());
}

#[test]
fn a_panic_in_a_poll_stops_the_device_with_valid_files() {
    let mut case = case("");
    let warning = case.pause_at_next_warning(inject);
    // A record that ends before it starts, which a poll warns of.
    case.launch_and_tamper(8, |slot| {
        slot[record_bytes(1)][32..].copy_from_slice(&1u64.to_le_bytes());
    });
    assert_eq!(warning.wait(), "skprof-dump-0");
    drop(warning);
    case.assert_stopped_by_a_panic();
}

#[test]
fn a_panic_on_a_borrowed_thread_does_not_reach_the_application() {
    let mut case = case("");
    let warning = case.pause_at_next_warning(inject);
    // Polls wait for a missing last record for ever. The drain before a reset warns of it.
    case.launch_and_tamper(1, |slot| slot[record_bytes(2)].fill(0));
    let machine = case.host.machine.clone();
    let recorder = case.host.recorder.clone();
    let application = std::thread::Builder::new().name("application".into()).spawn(move || {
        machine.set_device(1).unwrap();
        machine.reset_device(0, false, &|| recorder.before_context_ends(0, Ending::Reset)).unwrap();
        recorder.after_context_ended(0, Ending::Reset);
        assert_eq!(machine.current_device(), Ok(1), "it gets its context back");
        assert_eq!(machine.exchange_capture_mode(0), Ok(0), "and its capture mode");
    });
    assert_eq!(warning.wait(), "application");
    drop(warning);
    application.unwrap().join().unwrap();
    assert!(!case.files().recording.cut, "the process may end right after a reset");
    case.assert_stopped_by_a_panic();
}

#[test]
fn the_metadata_thread_goes_on_after_a_panic_in_a_job_or_in_its_routine() {
    let mut case = case("");
    let recorder = case.host.recorder.clone();
    let error = recorder.meta_writer.submit(|_| inject()).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);

    // A folder in the file's place makes the next write warn, and a new device calls for one.
    let path = case.folder.path().join("sk_meta.json");
    let warning = case.pause_at_next_warning(inject);
    let obstruct = |_: &mut _| fs::remove_file(&path).and_then(|()| fs::create_dir(&path));
    recorder.meta_writer.borrow(obstruct).unwrap().unwrap();
    case.host.build(1, &case.workload, Kernel::Stock, Visibility::Immediate).unwrap();
    assert_eq!(warning.wait(), "skprof-meta");
    fs::remove_dir(&path).unwrap();
    drop(warning);

    eventually(|| Meta::read(&path).is_ok_and(|meta| meta.devices.len() == 2));
    case.launch(5);
    case.assert_nothing_is_lost();
}

#[test]
fn the_trigger_thread_still_closes_its_window_and_replies_after_a_panic() {
    let mut case = case("SKPROF_START=manual");
    let recorder = case.host.recorder.clone();
    let watcher = recorder.trigger_watcher.get().unwrap();
    assert_eq!(watcher.submit(|_| inject()).wait().unwrap_err().kind(), ErrorKind::Internal);

    // A folder in the reply's place makes the thread warn, just after it has opened the window.
    let reply_path = case.folder.path().join(trigger::REPLY);
    fs::create_dir(&reply_path).unwrap();
    let warning = case.pause_at_next_warning(inject);
    // It is a request of the first release.
    let at_ms = crate::os::wall_time().ns() / 1_000_000;
    let request = serde_json::json!({"id": 7, "at_ms": at_ms, "duration_ms": 1});
    let request_path = case.folder.path().join(trigger::REQUEST);
    fs::write(request_path, serde_json::to_vec(&request).unwrap()).unwrap();
    assert_eq!(warning.wait(), "skprof-trigger");
    case.launch(5);
    fs::remove_dir(&reply_path).unwrap();
    drop(warning);

    eventually(|| reply_path.exists());
    let reply: Reply = trigger::read(&reply_path).unwrap();
    assert!(reply.id == 7 && reply.done && reply.error.is_none(), "{reply:?}");
    assert_eq!(reply.devices[0].records, case.stored.len() as u64);
    assert!(!case.files().recording.cut, "the window is closed");
    case.assert_nothing_is_lost();
}

#[test]
fn a_panic_on_the_exit_thread_lets_the_process_go_with_a_capture_that_reads_as_cut() {
    let mut case = case("");
    case.launch(5);
    case.flush();
    let warning = case.pause_at_next_warning(inject);
    let recorder = case.host.recorder.clone();
    let finisher = Finisher::spawn(move || {
        recorder.shared.log.warn("the files are about to be finished");
        recorder.shutdown().unwrap();
    });
    let finisher = finisher.unwrap();
    assert!(!finisher.finish_within(Duration::from_millis(2)), "a stuck thread is left behind");
    assert_eq!(warning.wait(), "skprof-exit");
    drop(warning);
    assert!(finisher.finish_within(Duration::from_secs(60)), "the wait ends with the panic");

    let files = case.files();
    assert!(files.recording.cut && files.records == case.truth());
}

#[test]
fn a_superkernel_whose_enabling_panics_is_counted_and_makes_the_recording_incomplete() {
    let mut case = case("");
    case.host.recorder.enable_or_count(|| Ok(()));
    case.host.recorder.enable_or_count(|| {
        inject();
        Ok(())
    });
    case.launch(5);
    assert_eq!(case.finish().causes(), [(GapCause::NotSetUp, 1)]);
    let causes = case.host.recorder.shared.unrecorded.causes();
    assert_eq!(Vec::from_iter(causes), [(UnrecordedCause::Bug, 1)]);
}
