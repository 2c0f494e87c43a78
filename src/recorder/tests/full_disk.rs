//! The gap with which a recording ends must reach back to all that it lacks, on every core.

use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::data::DeviceInfo;
use skprof_formats::layout;

use super::faults::record_bytes;
use super::ring::CAPACITY;
use super::*;
use crate::recorder::sink::{FileSink, Sink};

impl Case {
    /// Does `work` while the drain can do nothing, and makes the write after it fail.
    fn fill_the_disk_after(&mut self, work: impl FnOnce(&mut Self)) {
        self.while_host_stalls(|case| {
            work(case);
            let shared = &case.host.recorder.shared;
            shared.disk_spent.store(shared.settings.disk_bytes, Relaxed);
        });
        assert!(self.host.recorder.flush().is_err());
    }

    fn assert_all_loss_is_stated(&mut self) {
        let files = self.finish();
        assert_eq!(files.tally.loss.gaps[&GapCause::DiskBudget], 1);
        files.assert_accounts_for(&self.truth());
        // Nor may it cost the launches that were kept whole.
        let last_gap = files.recording.gaps.last().unwrap();
        assert!(last_gap.from > files.recording.windows[0].from);
    }
}

#[test]
fn it_covers_a_core_that_was_waiting_for_a_late_record() {
    let mut case = case("");
    case.launch(8);
    case.flush();
    // Zeros that nothing follows are waited for as long as the window lasts.
    case.launch_and_tamper(8, |slot| {
        let offset = u32::from_le_bytes(*slot.first_chunk().unwrap()) as usize;
        slot[offset - 2 * record_bytes(0).len()..offset].fill(0);
    });
    case.flush();
    case.fill_the_disk_after(|case| case.store_on_busy_core(10));
    case.assert_all_loss_is_stated();
}

#[test]
fn it_covers_a_core_that_the_pass_had_not_reached() {
    let mut case = case("SKPROF_JSON=on");
    case.launch(8);
    case.flush();
    // The first few cores bring enough for a write of the trace.
    case.fill_the_disk_after(|case| {
        case.store_on_busy_core(10);
        case.launch(400);
    });
    case.assert_all_loss_is_stated();
}

#[test]
fn it_covers_a_gap_that_was_in_the_write_that_failed() {
    let mut case = case("SKPROF_BUFFER=ring");
    case.launch(8);
    case.built.cores.settle();
    case.flush();
    case.fill_the_disk_after(|case| case.store_on_busy_core(2 * CAPACITY));
    case.assert_all_loss_is_stated();
}

#[test]
fn it_covers_a_core_that_began_before_all_that_were_read() {
    let mut case = case("SKPROF_JSON=on");
    case.while_host_stalls(|case| {
        case.store_on_busy_core(10);
        case.launch(400);
        // There is room for the capture of the first few cores, and not for their trace.
        let shared = &case.host.recorder.shared;
        shared.disk_spent.store(shared.settings.disk_bytes - 200 * 1024, Relaxed);
    });
    let files = case.finish();
    assert!(!files.records.is_empty() && files.causes() == [(GapCause::DiskBudget, 1)]);
    files.assert_accounts_for(&case.truth());
}

#[test]
fn a_capture_that_goes_on_after_failed_writes_is_whole_and_has_its_names() {
    let case = case("");
    let shared = &case.host.recorder.shared;
    let device = DeviceInfo { id: 1, ..DeviceInfo::default() };
    let mut sink = FileSink::create(shared.clone(), case.workload.chip, device).unwrap();
    let path = case.folder.path().join(layout::capture(1));
    let before = fs::read(&path).unwrap();

    shared.disk_spent.store(shared.settings.disk_bytes, Relaxed);
    sink.update_names(&shared.registry);
    assert!(sink.commit().is_err() && sink.reopen().is_err());
    assert_eq!(fs::read(&path).unwrap(), before, "it had no end chunk to lose");

    shared.disk_spent.store(0, Relaxed);
    assert!(sink.reopen().is_ok());
    sink.update_names(&shared.registry);
    assert!(sink.commit().is_ok() && sink.end().is_ok());
    let recording = capture::open(&path, File::open(&path).unwrap()).unwrap();
    assert_eq!(recording.names, testing::names(&case.workload));
}
