//! The ring: the real kernel header under a reordering cache, against the real drain.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proptest::prelude::*;

use super::*;

/// Entries in a ring of 64 KiB.
pub(super) const CAPACITY: usize = skprof_kernel_abi::ring::capacity(64 * 1024) as usize;
/// A core that takes part in every launch.
const BUSY_CORE: u16 = 30;

impl Case {
    /// Runs launches on the busy core alone, until it has stored at least so many more records.
    pub(super) fn store_on_busy_core(&mut self, records: usize) {
        let goal = self.stored.len() + records;
        while self.stored.len() < goal {
            let mut launch = self.schedule.next().unwrap();
            launch.events.retain(|event| event.core == BUSY_CORE);
            self.built.run(&launch, |_| {});
            self.stored.extend(testing::records(&self.workload, &launch));
        }
    }

    /// Does `work` while the drain can do nothing.
    pub(super) fn while_host_stalls(&mut self, work: impl FnOnce(&mut Self)) {
        let handle = self.host.recorder.handle(0).unwrap();
        handle.worker.borrow(|_| work(self)).unwrap();
    }

    /// Checks that the kernel lapped the host, and that each record was either read or counted.
    fn finish_after_a_lap(&mut self) -> Files {
        let files = self.finish();
        let written = self.truth();
        let loss = &files.tally.loss;
        assert!(loss.gaps.contains_key(&GapCause::Overrun), "the kernel never lapped the host");
        files.assert_accounts_for(&written);
        assert_eq!(files.tally.records + loss.counted_records, written.len() as u64);
        let in_gaps: u64 = files.recording.gaps.iter().map(|gap| gap.lost.unwrap()).sum();
        assert_eq!(in_gaps, loss.counted_records);
        files
    }
}

fn run_bursts_and_a_lap(seed: u64, bursts: &[(usize, bool)]) {
    let workload = Workload { seed, models: 2, ..Workload::default() };
    let settings = "SKPROF_BUFFER=ring";
    let mut case = Case::new(settings, workload, Kernel::Header, Visibility::Torn(seed), |_| {});
    for (index, &(launches, host_stalls)) in bursts.iter().enumerate() {
        if index == 1 {
            case.while_host_stalls(|case| case.store_on_busy_core(2 * CAPACITY));
        }
        if host_stalls {
            case.while_host_stalls(|case| case.launch(launches));
        } else {
            case.launch(launches);
        }
    }
    case.finish_after_a_lap();
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    /// Each slot's sequence numbers wrap after its first thousand records.
    #[test]
    fn read_plus_lost_is_written(
        seed: u64,
        bursts in prop::collection::vec((1..900usize, any::<bool>()), 2..5),
    ) {
        run_bursts_and_a_lap(seed, &bursts);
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
    let written = case.host.machine.traffic().written_bytes;
    for _ in 0..6 {
        case.launch(200);
        case.built.cores.settle();
        case.flush();
    }
    let files = case.finish();
    assert!(
        files.records == case.truth()
            && files.causes().is_empty()
            && case.host.machine.traffic().written_bytes == written
    );
    files.assert_trace_matches();
}

#[test]
fn a_kernel_that_laps_the_host_between_header_and_copy_alters_no_record() {
    let mut case = case("SKPROF_BUFFER=ring");
    // The drain warns of a first lap after it has read the head, and before it copies entries.
    let warning = case.pause_at_next_warning(|| {});
    case.while_host_stalls(|case| case.store_on_busy_core(CAPACITY + 1));
    warning.wait();
    case.store_on_busy_core(CAPACITY / 2);
    drop(warning);
    let files = case.finish_after_a_lap();
    assert_eq!(files.causes(), [(GapCause::Overrun, 1)]);
    assert_eq!(files.records.len(), CAPACITY);
}

#[test]
fn a_kernel_that_laps_the_host_during_its_copies_alters_no_record() {
    let mut case = case("SKPROF_BUFFER=ring");
    let slow = |delay_ms| skprof_sim::Faults {
        delay_per_mille: 1000,
        delay: Duration::from_millis(delay_ms),
        ..Default::default()
    };
    let recorder = case.host.recorder.clone();
    let has_lapped = || {
        let tally = recorder.devices().remove(0).recorded.unwrap();
        tally.loss.gaps.contains_key(&GapCause::Overrun)
    };
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                recorder.flush().unwrap();
            }
        });
        // How fast the kernel is beside the host is up to the machine, so the host slows until it loses.
        for delay_ms in [2, 8, 32, 128, 512, 1024] {
            case.host.machine.set_faults(slow(delay_ms));
            case.store_on_busy_core(20 * CAPACITY);
            if has_lapped() {
                break;
            }
        }
        case.host.machine.set_faults(Default::default());
        done.store(true, Relaxed);
    });
    case.finish_after_a_lap();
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
        case.host.build(0, &case.workload, Kernel::Stock, Visibility::Immediate).unwrap();
    case.launch(8);
    for launch in case.workload.launches(100) {
        stock.run(&launch, |_| {});
    }
    case.launch(8);
    let files = case.finish();
    let warnings = case.warnings();
    assert!(files.records == case.truth() && files.causes() == [(GapCause::StockKernel, 72)]);
    assert!(warnings.len() == 1 && warnings[0].contains("without skprof_kernel.h"));
}
