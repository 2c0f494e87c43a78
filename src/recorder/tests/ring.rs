//! The ring: the real kernel header under a reordering cache, against the real drain.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proptest::prelude::*;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    /// Each slot's sequence numbers wrap after its first thousand records.
    #[test]
    fn read_plus_lost_is_written(seed: u64, bursts in prop::collection::vec((1..900usize, any::<bool>()), 2..5)) {
        let workload = Workload { seed, models: 2, ..Workload::default() };
        let mut case = Case::new("SKPROF_BUFFER=ring", workload, Kernel::Header, Visibility::Torn(seed), |_| {});
        let handle = case.rig.recorder.handle(0).unwrap();
        for (count, host_stalls) in bursts {
            if host_stalls { handle.worker.borrow(|_| case.launch(count)).unwrap() } else { case.launch(count) }
        }
        let (files, written) = (case.finish(), case.truth());
        files.assert_accounts_for(&written);
        prop_assert_eq!(files.tally.records + files.tally.loss.counted_records, written.len() as u64);
        prop_assert_eq!(files.recording.gaps.iter().map(|gap| gap.lost.unwrap()).sum::<u64>(), files.tally.loss.counted_records);
    }
}

#[test]
fn nothing_is_lost_while_the_host_keeps_up() {
    let mut case = Case::new(
        "SKPROF_BUFFER=ring SKPROF_JSON=on",
        Workload::default(),
        Kernel::Header,
        Visibility::Torn(1),
        |_| {},
    );
    let written = case.rig.machine.traffic().written_bytes;
    for _ in 0..6 {
        case.launch(200);
        case.built.cores.settle();
        case.flush();
    }
    let files = case.finish();
    assert!(
        files.records == case.truth()
            && files.causes().is_empty()
            && case.rig.machine.traffic().written_bytes == written
    );
    files.assert_trace_matches();
}

#[test]
fn a_kernel_that_laps_the_host_during_its_copies_alters_no_record() {
    let mut case = case("SKPROF_BUFFER=ring");
    let slow = skprof_sim::Faults {
        delay_per_mille: 1000,
        delay: std::time::Duration::from_millis(2),
        ..Default::default()
    };
    case.rig.machine.set_faults(slow);
    let (recorder, done) = (case.rig.recorder.clone(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                recorder.flush().unwrap();
            }
        });
        // One core, so that it goes round many times between two copies.
        let busy = case.schedule.by_ref().take(30_000).map(|mut launch| {
            launch.events.retain(|event| event.core == 30);
            launch
        });
        for launch in busy.collect::<Vec<_>>() {
            case.built.run(&launch, |_| {});
            case.stored.extend(testing::records(&case.workload, &launch));
        }
        done.store(true, Relaxed);
    });
    let (files, written) = (case.finish(), case.truth());
    files.assert_accounts_for(&written);
    assert_eq!(files.tally.records + files.tally.loss.counted_records, written.len() as u64);
}

#[test]
fn a_window_takes_nothing_from_before_it() {
    let mut case = case("SKPROF_BUFFER=ring SKPROF_START=manual");
    case.launch(1500);
    case.stored.clear();
    case.window(true);
    case.launch(20);
    let files = case.finish();
    assert!(files.records == case.truth() && files.causes().is_empty());
}

#[test]
fn a_stock_kernel_on_a_ring_is_detected_and_harms_nothing() {
    let mut case = case("SKPROF_BUFFER=ring");
    let mut stock =
        case.rig.build(0, &case.workload, Kernel::Stock, Visibility::Immediate).unwrap();
    case.launch(8);
    case.workload.launches(100).for_each(|launch| stock.run(&launch, |_| {}));
    case.launch(8);
    let (files, warnings) = (case.finish(), case.warnings());
    assert!(files.records == case.truth() && files.causes() == [(GapCause::StockKernel, 72)]);
    assert!(warnings.len() == 1 && warnings[0].contains("without skprof_kernel.h"));
}
