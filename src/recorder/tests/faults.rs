//! Device memory that lies, and device calls that fail.

use skprof_sim::{Call, Faults};

use super::*;
use crate::device::Ending;
use crate::error::ErrorKind;

pub(super) fn record_bytes(index: usize) -> std::ops::Range<usize> {
    8 + 40 * index..8 + 40 * (index + 1)
}

impl Case {
    /// Runs launches, and lets `tamper` at core 0's slot before any poll can see them.
    pub(super) fn launch_and_tamper<T>(
        &mut self,
        count: usize,
        tamper: impl FnOnce(&mut [u8]) -> T,
    ) -> T {
        let handle = self.host.recorder.handle(0).unwrap();
        let paused = handle.worker.borrow(|_| {
            self.launch(count);
            self.slot(0, tamper)
        });
        paused.unwrap()
    }
}

#[test]
fn a_record_that_is_late_or_half_visible_is_retried() {
    for missing in [0..40, 0..8, 16..40, 32..40] {
        let mut case = case("");
        let hidden = record_bytes(2).start + missing.start..record_bytes(2).start + missing.end;
        let bytes = case.launch_and_tamper(8, |slot| {
            let bytes = slot[hidden.clone()].to_vec();
            slot[hidden.clone()].fill(0);
            bytes
        });
        case.flush();
        assert_eq!(
            case.files().records.iter().filter(|record| record.core == CoreId(0)).count(),
            2
        );
        case.slot(0, |slot| slot[hidden].copy_from_slice(&bytes));
        let files = case.finish();
        assert!(files.records == case.truth() && files.causes().is_empty());
    }
}

#[test]
fn the_newest_record_is_read_again_before_it_is_accepted() {
    let mut case = case("");
    let handle = case.host.recorder.handle(0).unwrap();
    let paused = handle.worker.borrow(|recorder| {
        case.launch(1);
        // The line was evicted before the store of the superkernel's node id.
        let node_id = record_bytes(2).start + 12..record_bytes(2).start + 16;
        case.slot(0, |slot| slot[node_id.clone()].fill(0));
        eventually(|| {
            super::super::worker::Routine::tick(recorder);
            recorder.output.records() > 0
        });
        case.slot(0, |slot| slot[node_id].fill(0xFF));
    });
    paused.unwrap();
    assert!(case.finish().records == case.truth());
}

#[test]
fn the_newest_record_is_read_again_behind_a_corrupt_offset_too() {
    let mut case = case("");
    let handle = case.host.recorder.handle(0).unwrap();
    let paused = handle.worker.borrow(|recorder| {
        case.launch(1);
        let node_id = record_bytes(2).start + 12..record_bytes(2).start + 16;
        case.slot(0, |slot| {
            slot[..4].fill(0xFF);
            slot[node_id.clone()].fill(0);
        });
        eventually(|| {
            super::super::worker::Routine::tick(recorder);
            recorder.output.records() > 0
        });
        case.slot(0, |slot| slot[node_id].fill(0xFF));
    });
    paused.unwrap();
    assert!(case.finish().records == case.truth());
}

#[test]
fn records_that_never_become_valid_are_counted_and_stepped_over() {
    let mut case = case("");
    case.launch_and_tamper(16, |slot| {
        slot[record_bytes(1)][32..].copy_from_slice(&1u64.to_le_bytes());
        slot[record_bytes(4).start..record_bytes(6).end].fill(0);
    });
    let mut truth = case.truth();
    truth.drain(4..7);
    truth.remove(1);
    eventually(|| {
        case.host.recorder.devices()[0].recorded.as_ref().unwrap().records == truth.len() as u64
    });
    let files = case.finish();
    assert!(files.records == truth);
    assert_eq!(
        (files.causes(), files.tally.loss.counted_records, case.warnings().len()),
        (vec![(GapCause::Rejected, 2)], 4, 1)
    );
}

#[test]
fn a_corrupt_offset_costs_nothing_later() {
    for (offset, is_noticed) in
        [(u32::MAX, true), (49, true), (8 + 40 * 900, false), (65_528, false)]
    {
        let mut case = case("");
        let sound = case.launch_and_tamper(8, |slot| {
            std::mem::replace(slot.first_chunk_mut().unwrap(), offset.to_le_bytes())
        });
        case.flush();
        assert_eq!(case.files().records.len(), case.stored.len());
        case.slot(0, |slot| slot[..4].copy_from_slice(&sound));
        case.launch(8);
        let files = case.finish();
        assert!(files.records == case.truth());
        assert_eq!(
            files.causes(),
            Vec::from_iter(is_noticed.then_some((GapCause::CorruptOffset, 1)))
        );
    }
}

#[test]
fn failed_copies_cost_nothing_later_with_or_without_2d_copies() {
    for no_2d in [false, true] {
        let mut case = case("");
        case.host.machine.set_faults(Faults { fail_per_mille: 1000, no_2d, ..Faults::default() });
        case.launch(20);
        assert_eq!(case.host.recorder.flush().unwrap_err().kind(), ErrorKind::Device);
        case.host.machine.set_faults(Faults {
            fail_next: vec![(Call::Read, 5)],
            no_2d,
            ..Faults::default()
        });
        case.launch(20);
        let files = case.finish();
        assert!(files.records == case.truth() && files.causes().is_empty());
    }
}

#[test]
fn a_tail_that_cannot_be_copied_is_stated_as_abandoned() {
    let mut case = case("");
    case.host.machine.set_faults(Faults { fail_per_mille: 1000, ..Faults::default() });
    case.launch(2);
    assert_eq!(case.finish().causes(), [(GapCause::Abandoned, 75)]);
}

#[test]
fn a_graph_capture_stops_neither_set_up_nor_polls_and_keeps_the_threads_mode() {
    let prepare = |machine: &Machine| {
        machine.set_capturing(true);
        machine.set_faults(Faults { fail_next: vec![(Call::Memset, 1)], ..Faults::default() });
    };
    let mut case =
        Case::new("", Workload::default(), Kernel::Stock, Visibility::Immediate, prepare);
    assert_eq!(case.host.machine.exchange_capture_mode(0), Ok(0));
    case.launch(4);
    assert!(case.finish().records == case.truth() && case.built.cores.attempted > 0);
}

#[test]
fn a_failed_allocation_leaves_launches_disabled_with_one_message() {
    let prepare = |machine: &Machine| {
        machine.set_faults(Faults { fail_next: vec![(Call::Malloc, 3)], ..Faults::default() })
    };
    let mut case =
        Case::new("", Workload::default(), Kernel::Stock, Visibility::Immediate, prepare);
    case.launch(3);
    assert_eq!(case.built.cores.attempted, 0);
    case.launch(3);
    let files = case.finish();
    let warnings = case.warnings();
    assert!(files.records == case.truth() && !files.tally.loss.is_none());
    assert!(warnings.len() == 1 && warnings[0].contains("207001"), "{warnings:?}");
    assert_eq!(
        Meta::read(&case.folder.path().join("sk_meta.json"))
            .unwrap()
            .run
            .unwrap()
            .unrecorded_superkernels,
        3
    );
}

#[test]
fn a_reset_drains_the_tail_on_its_own_thread_and_the_device_records_again() {
    let mut case = case("");
    case.launch(5);
    case.host.machine.set_device(1).unwrap();
    case.host
        .machine
        .reset_device(0, false, &|| case.host.recorder.before_context_ends(0, Ending::Reset))
        .unwrap();
    case.host.recorder.after_context_ended(0, Ending::Reset);
    assert_eq!(
        (case.host.machine.current_device(), case.host.machine.exchange_capture_mode(0)),
        (Ok(1), Ok(0))
    );
    assert!(!case.files().recording.cut && case.files().records.len() == case.stored.len());
    case.flush();

    case.built = case.host.build(0, &case.workload, Kernel::Stock, Visibility::Immediate).unwrap();
    assert!(case.files().recording.cut, "a crash now must not look like a clean end");
    case.launch(5);
    let files = case.finish();
    assert!(files.records == case.truth() && files.recording.windows.len() == 2);
    files.assert_trace_matches();
}
