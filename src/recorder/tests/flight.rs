//! The flight recorder: what a snapshot holds, and what bounds them.

use std::path::PathBuf;

use skprof_formats::data::{Exception, Name, SaveReason, Snapshot, WallTime};
use skprof_formats::layout;
use skprof_formats::meta::{HostLoss, SkipCause, SnapshotCounts};
use skprof_sim::Faults;

use super::*;
use crate::device::{FailedTask, ProfilerCommand, Switch};

fn keeping(more: &str) -> Case {
    case(&format!(
        "{more} SKPROF_KEEP=1h SKPROF_BUFFER=recycle SKPROF_SLOT_KIB=1024 SKPROF_SAVE_ON=exception"
    ))
}

impl Case {
    fn snapshots(&self) -> Vec<PathBuf> {
        let entries = self.folder.path().read_dir().unwrap().map(Result::unwrap);
        let snapshots = entries.filter(|entry| layout::is_snapshot(&entry.file_name()));
        let mut paths: Vec<_> = snapshots.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    fn latest_snapshot(&self) -> Files {
        let files = Files::read(self.snapshots().last().unwrap(), 0);
        assert!(!files.recording.cut && files.recording.warnings.is_empty());
        assert_eq!(files.tally.records, files.records.len() as u64);
        files
    }

    fn save(&self, reason: &str) {
        self.host.recorder.save_snapshot(reason.as_bytes()).unwrap();
        self.flush();
    }

    /// As `skprof trigger --last` does, so the rate is not limited.
    fn trigger(&self) -> Files {
        let snapshot = Snapshot::new(SaveReason::Trigger, crate::os::wall_time());
        self.host.recorder.save_for_trigger(snapshot).unwrap();
        self.latest_snapshot()
    }

    fn launch_without_loss(&mut self, thousands: usize) {
        for _ in 0..thousands {
            self.launch(1000);
            self.flush();
        }
    }

    fn counts(&self) -> SnapshotCounts {
        let meta = Meta::read(&self.folder.path().join("sk_meta.json")).unwrap();
        meta.run.unwrap().flight_recorder.unwrap()
    }
}

/// Checks that each core has its last records, with none missing in between.
fn assert_is_end_of(records: &[Record], truth: &[Record]) {
    let by_core = |a: &Record, b: &Record| a.core == b.core;
    assert_eq!(records.chunk_by(by_core).count(), truth.chunk_by(by_core).count());
    for (kept, all) in records.chunk_by(by_core).zip(truth.chunk_by(by_core)) {
        assert!(all.ends_with(kept), "core {}", all[0].core);
    }
}

#[test]
fn only_metadata_is_written_until_a_snapshot_which_has_everything() {
    let mut case = keeping("");
    case.launch(50);
    case.host.recorder.shared.host.own_range("a range", crate::os::host_time());
    case.flush();
    assert_eq!(case.folder.path().read_dir().unwrap().count(), 1);

    case.launch(50);
    case.save("late \"token\"\n");
    let files = case.latest_snapshot();
    assert!(files.records == case.truth());
    assert_eq!(files.recording.names, testing::names(&case.workload));
    assert_eq!((files.recording.gaps.len(), files.recording.windows.len()), (0, 1));
    let snapshot = files.recording.snapshot.clone().unwrap();
    assert_eq!(snapshot.reason, SaveReason::Application { text: Name::new("late \"token\"\n") });
    assert!(snapshot.began_in(&files.recording.process));
    let mut has_range = false;
    let scanned = files.recording.source.scan_host(&mut |batch| {
        has_range |= batch.events.iter().any(|event| &*event.name == "a range");
        std::ops::ControlFlow::Continue(())
    });
    assert!(scanned.is_ok() && has_range);
    assert_eq!(case.warnings(), [""; 0]);
}

#[test]
fn the_oldest_records_make_way_within_the_bound_in_bytes() {
    let mut case = keeping("SKPROF_KEEP_MIB=1");
    case.launch_without_loss(3);
    let files = case.trigger();
    let truth = case.truth();
    assert!((20_000..200_000).contains(&files.records.len()), "{}", files.records.len());
    assert_is_end_of(&files.records, &truth);
    let earliest = files.records.iter().map(|record| record.start).min();
    assert_eq!(Some(files.recording.windows[0].from), earliest);
}

#[test]
fn loss_is_stated_also_where_no_record_has_closed_it() {
    let mut case = keeping("SKPROF_SLOT_KIB=64");
    let mut written = Vec::new();
    let recorder = case.host.recorder.clone();
    for _ in 0..2 {
        // The dump thread reads nothing meanwhile, so slots overflow.
        let handle = recorder.handle(0).unwrap();
        let launches: Vec<_> = case.schedule.by_ref().take(1500).collect();
        let run_all = |_: &mut _| {
            for launch in &launches {
                case.built.run(launch, |_| {});
                written.extend(testing::records(&case.workload, launch));
            }
        };
        handle.worker.borrow(run_all).unwrap();
        case.flush();
    }
    written.sort_by_key(|record| record.core);
    let files = case.trigger();
    assert!(files.records.len() < written.len());
    files.assert_accounts_for(&written);
}

#[test]
fn records_behind_a_late_one_are_a_gap_but_a_late_newest_record_is_not() {
    let mut case = keeping("");
    case.launch_and_tamper(8, |slot| slot[super::faults::record_bytes(2)].fill(0));
    let files = case.trigger();
    assert_eq!(files.causes(), [(GapCause::Abandoned, 1)]);
    files.assert_accounts_for(&case.truth());

    let mut case = keeping("");
    case.launch_and_tamper(1, |slot| slot[super::faults::record_bytes(2)].fill(0));
    let files = case.trigger();
    assert_eq!((files.records.len() + 1, files.causes()), (case.truth().len(), vec![]));
}

#[test]
fn a_snapshot_counts_the_host_events_that_were_dropped_in_its_time() {
    let mut case = keeping("SKPROF_KEEP_MIB=1");
    let dropped = |case: &Case| {
        let path = case.trigger().recording.path.with_file_name("sk_meta.json");
        Meta::read(&path).unwrap().run.unwrap().host_events.dropped
    };
    case.launch(5);
    case.host.recorder.shared.host.lose(HostLoss { dropped: 7, unbalanced: 0 });
    assert_eq!(dropped(&case), 7);
    case.launch_without_loss(3);
    assert_eq!(dropped(&case), 0);
}

#[test]
fn a_snapshot_that_cannot_be_written_is_counted_and_the_next_is_saved() {
    let mut case = keeping("");
    case.launch(5);
    let snapshot = Snapshot::new(SaveReason::Trigger, crate::os::wall_time());
    fs::write(case.folder.path().join(layout::snapshot(&snapshot.id)), "in the way").unwrap();
    assert!(case.host.recorder.save_for_trigger(snapshot).is_err());
    assert!(case.trigger().records == case.truth());
    let skipped = [(SkipCause::WriteFailed, 1)].into();
    assert_eq!(case.counts(), SnapshotCounts { saved: 1, removed: 0, skipped });
    assert_eq!(case.warnings().len(), 1);
}

#[test]
fn an_event_before_the_first_superkernel_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [
        ("SKPROF_SLOT_KIB", OsStr::new("64")),
        ("SKPROF_KEEP", OsStr::new("1s")),
        ("SKPROF_BUFFER", OsStr::new("recycle")),
        ("SKPROF_DIR", folder.path().as_ref()),
    ];
    let machine = Machine::new(Workload::default().soc());
    let warnings = Arc::<Mutex<Warnings>>::default();
    let host = SimulatedHost::start(machine, &variables, log_into(warnings.clone())).unwrap();

    host.recorder.save_snapshot(b"too early").unwrap();
    host.recorder.flush().unwrap();
    let counts = host.recorder.shared.events.counts.lock().unwrap().clone();
    let skipped = [(SkipCause::NoDevice, 1)].into();
    assert_eq!(counts, SnapshotCounts { saved: 0, removed: 0, skipped });
    let lines = &warnings.lock().unwrap().lines;
    assert!(matches!(&lines[..], [only] if only.contains("too early")), "{lines:?}");
}

#[test]
fn a_snapshot_for_which_no_room_can_be_made_is_counted() {
    let mut case = keeping("SKPROF_DISK_MIB=1");
    case.launch(500);
    for stuck in [(); 2].map(|()| case.trigger().recording.path.clone()) {
        fs::remove_file(&stuck).and_then(|()| fs::create_dir(&stuck)).unwrap();
    }
    let snapshot = Snapshot::new(SaveReason::Trigger, crate::os::wall_time());
    assert!(case.host.recorder.save_for_trigger(snapshot).is_err());
    let skipped = [(SkipCause::DiskBudget, 1)].into();
    assert_eq!(case.counts(), SnapshotCounts { saved: 2, removed: 0, skipped });
}

#[test]
fn a_rank_that_fails_with_another_saves_its_own_exception_and_announces_nothing() {
    let mut case = keeping("");
    case.launch(5);
    let exception = || SaveReason::Exception(Exception::default());
    let notices = case.folder.path().join(layout::NOTICES);
    let recorder = &case.host.recorder;
    let fail_together = |saver: &mut crate::recorder::flight::Saver| {
        let foreign = Snapshot::new(exception(), WallTime::from_ns(1));
        fs::create_dir(&notices).unwrap();
        fs::write(notices.join("1.json"), serde_json::to_vec(&foreign).unwrap()).unwrap();
        recorder.shared.report(exception(), Some(0), None);
        saver.hurry();
    };
    recorder.saver.as_ref().unwrap().borrow(fail_together).unwrap();
    assert_eq!((case.snapshots().len(), notices.read_dir().unwrap().count()), (2, 1));
}

#[test]
fn the_oldest_snapshots_of_our_own_make_way_and_one_that_is_too_large_is_shortened() {
    let mut case = keeping("SKPROF_DISK_MIB=1");
    let foreign = case.folder.path().join("snapshot-20200101-000000-000000-hang");
    fs::create_dir(&foreign).unwrap();
    case.launch(500);
    for _ in 0..5 {
        case.trigger();
    }
    assert_eq!((case.counts().saved, case.counts().removed), (5, 3));
    assert!(case.snapshots().len() == 3 && foreign.exists());

    case.launch_without_loss(2);
    let files = case.trigger();
    assert!(fs::metadata(&files.recording.path).unwrap().len() < 1 << 20);
    assert_is_end_of(&files.records, &case.truth());
}

#[test]
fn an_exception_outlasts_later_snapshots() {
    let mut case = keeping("SKPROF_DISK_MIB=1");
    case.launch(500);
    case.host.recorder.save_for_exception(FailedTask::default());
    let exception = case.snapshots().remove(0);
    let latest = [(); 3].map(|()| case.trigger().recording.path.parent().unwrap().to_owned());
    assert_eq!(case.snapshots(), [exception, latest[2].clone()]);
}

#[test]
fn many_stalls_crowd_out_neither_an_exception_nor_other_snapshots() {
    let mut case = keeping("SKPROF_DISK_MIB=1");
    case.launch(120);
    case.host.recorder.save_for_exception(FailedTask::default());
    let hangs = std::iter::repeat_n(SaveReason::Hang { model: None, silent_ns: 1 }, 20);
    for reason in hangs.chain([SaveReason::Trigger, SaveReason::Trigger]) {
        let snapshot = Snapshot::new(reason, crate::os::wall_time());
        case.host.recorder.save_for_trigger(snapshot).unwrap();
    }
    let count = |kind| {
        case.snapshots().iter().filter(|path| path.to_string_lossy().ends_with(kind)).count()
    };
    assert_eq!([count("-exception"), count("-trigger")], [1, 2]);
    assert!((3..20).contains(&count("-hang")), "{}", count("-hang"));
}

#[test]
fn recording_goes_on_while_the_thread_that_saves_is_held_up() {
    let mut case = keeping("SKPROF_SLOT_KIB=64");
    let warning = case.pause_at_next_warning(|| ());
    case.launch(5);
    case.host.recorder.shared.report(SaveReason::Exception(Exception::default()), Some(0), None);
    assert_eq!(warning.wait(), "skprof-save");

    // A slot holds less than these, so they are whole only if it is drained meanwhile.
    let handle = case.host.recorder.handle(0).unwrap();
    let past = handle.past.clone().unwrap();
    for _ in 0..15 {
        case.launch(100);
        handle.worker.borrow(|device| device.excerpt(&past)).unwrap();
    }
    drop(warning);
    let files = case.trigger();
    let truth = case.truth();
    assert!(files.records.len() > truth.len() * 9 / 10);
    files.assert_accounts_for(&truth);
}

#[test]
fn the_thread_that_saves_goes_on_after_a_panic_in_a_job_or_in_its_routine() {
    let mut case = keeping("");
    case.launch(5);
    let recorder = case.host.recorder.clone();
    let job = recorder.saver.as_ref().unwrap().submit(|_| super::panics::inject());
    assert_eq!(job.wait().unwrap_err().kind(), crate::error::ErrorKind::Internal);

    let warning = case.pause_at_next_warning(super::panics::inject);
    recorder.shared.report(SaveReason::Exception(Exception::default()), Some(0), None);
    assert_eq!(warning.wait(), "skprof-save");
    drop(warning);

    case.launch(5);
    assert!(case.trigger().records == case.truth());
    assert_eq!(case.snapshots().len(), 2);
}

#[test]
fn a_snapshot_that_will_not_go_is_passed_over_and_a_users_file_stays() {
    let mut case = keeping("SKPROF_DISK_MIB=1");
    case.launch(500);
    // Two fit the budget.
    let [stuck, annotated] = [(); 2].map(|()| case.trigger().recording.path.clone());
    fs::remove_file(&stuck).and_then(|()| fs::create_dir(&stuck)).unwrap();
    let notes = annotated.with_file_name("notes.txt");
    fs::write(&notes, "mine").unwrap();

    case.trigger();
    assert_eq!((case.counts().saved, case.counts().removed), (3, 1));
    assert!(stuck.exists() && notes.exists() && !annotated.exists());
}

#[test]
fn a_storm_of_events_is_limited_and_counted() {
    let mut case = keeping("");
    case.launch(5);
    for number in 0..1000 {
        case.host.recorder.save_snapshot(number.to_string().as_bytes()).unwrap();
    }
    case.host.recorder.shutdown().unwrap();
    let skipped = [(SkipCause::RateLimit, 997)].into();
    assert_eq!(case.counts(), SnapshotCounts { saved: 3, removed: 0, skipped });
    assert_eq!((case.snapshots().len(), case.warnings().len()), (3, 1));
}

#[test]
fn an_exception_is_saved_though_the_device_answers_no_more() {
    let mut case = keeping("");
    case.launch(20);
    case.flush();
    let read = case.stored.len();
    case.host.machine.set_faults(Faults { fail_per_mille: 1000, ..Faults::default() });
    case.host.recorder.handle(0).unwrap().worker.submit(|_| ()).wait().unwrap();
    case.launch(20);
    case.host.recorder.save_for_exception(FailedTask { code: 507_015, ..FailedTask::default() });
    let files = case.latest_snapshot();
    let reason = SaveReason::Exception(Exception { code: 507_015, ..Exception::default() });
    assert_eq!(files.recording.snapshot.as_ref().unwrap().reason, reason);
    assert_eq!(files.records.len(), read);
    files.assert_accounts_for(&case.truth());
}

#[test]
fn an_exception_is_saved_though_the_dump_thread_is_stuck() {
    let mut case = keeping("");
    case.launch(20);
    case.flush();
    let recorder = case.host.recorder.clone();
    let while_stuck = |_: &mut _| {
        case.launch(20);
        recorder.save_for_exception(FailedTask::default());
    };
    recorder.handle(0).unwrap().worker.borrow(while_stuck).unwrap();
    let files = case.latest_snapshot();
    assert!(!files.records.is_empty() && files.tally.loss.gaps.contains_key(&GapCause::Abandoned));
    files.assert_accounts_for(&case.truth());
}

#[test]
fn a_snapshot_has_the_names_of_a_model_that_the_registry_has_let_go() {
    let mut case = keeping("");
    case.launch(20);
    case.flush();
    let registry = &case.host.recorder.shared.registry;
    let now = std::time::Instant::now();
    registry.release(&Name::new(&case.workload.graphs()[0].id), now);
    for id in (0..16).map(|number| Name::new(number.to_string())) {
        registry.model_index(&id);
        registry.release(&id, now);
    }
    registry.let_go_of_released(now + Duration::from_secs(60));
    assert!(registry.models().is_empty());
    assert_eq!(case.trigger().recording.names, testing::names(&case.workload));
}

#[test]
fn a_profiler_run_gets_what_came_since_the_one_before() {
    let mut case = keeping("");
    for _ in 0..2 {
        let run = tempfile::tempdir().unwrap();
        let switch = || Switch { bits: u64::MAX, devices: vec![0] };
        case.host.recorder.follow_profiler(ProfilerCommand::Init, run.path());
        case.host.recorder.follow_profiler(ProfilerCommand::Start(switch()), run.path());
        case.launch(20);
        case.host.recorder.follow_profiler(ProfilerCommand::Stop(switch()), run.path());
        case.host.recorder.follow_profiler(ProfilerCommand::Finalize, run.path());
        let files = Files::read(run.path(), 0);
        assert_eq!(files.tally.records, files.records.len() as u64);
        assert!(files.records == case.truth());
    }
}
