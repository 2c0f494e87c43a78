//! The default mode: one window, the stock kernel, no write to the device.

use std::time::Instant;

use proptest::prelude::*;
use skprof_formats::data::Chip;

use super::*;
use crate::error::ErrorKind;

/// Each burst is a number of pieces of launches, and whether a flush follows them.
fn check_live_output(workload: Workload, kernel: Kernel, late: bool, bursts: &[(usize, bool)]) {
    let seed = workload.seed;
    let visibility = if late { Visibility::Late(seed) } else { Visibility::Immediate };
    let mut case = Case::new("", workload, kernel, visibility, |_| {});
    // Polls fall in the middle of launches too.
    let mut pieces = Vec::new();
    for launch in case.schedule.by_ref().take(40) {
        for events in launch.events.chunks(7) {
            pieces.push(Launch { events: events.into(), ..launch.clone() });
        }
    }
    let mut pieces = pieces.into_iter();
    let mut settled_at = Instant::now();
    for &(count, flush) in bursts {
        // A record that stays invisible for a second is rightly given up, as on a busy machine.
        if settled_at.elapsed() > Duration::from_millis(100) {
            case.built.cores.settle();
            settled_at = Instant::now();
        }
        for piece in pieces.by_ref().take(count) {
            case.built.run(&piece, |_| {});
            case.stored.extend(testing::records(&case.workload, &piece));
        }
        if flush {
            case.flush();
        } else {
            std::thread::sleep(Duration::from_millis(seed % 20));
        }
    }
    let files = case.finish();
    assert!(files.records == case.truth());
    assert_eq!(files.causes(), []);
    assert_eq!(case.warnings(), [""; 0]);
    assert_eq!(files.recording.names, testing::names(&case.workload));
    files.assert_trace_matches();
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn live_output_equals_the_truth_for_any_poll_timing(
        seed: u64,
        (new_chip, header, late) in any::<(bool, bool, bool)>(),
        bursts in prop::collection::vec((1..400usize, any::<bool>()), 1..12),
    ) {
        let chip = Chip::ALL[usize::from(new_chip)];
        let workload = Workload { chip, seed, models: 2, ..Workload::default() };
        let kernel = if header { Kernel::Header } else { Kernel::Stock };
        check_live_output(workload, kernel, late, &bursts);
    }
}

#[test]
fn the_trace_is_valid_from_set_up_on_and_the_thread_needs_no_flush() {
    let mut case = case("");
    assert_eq!(
        fs::read_to_string(case.folder.path().join("sk_prof_device_0.json")).unwrap(),
        "[{}]"
    );
    for _ in 0..3 {
        case.launch(5);
        eventually(|| {
            case.host.recorder.devices()[0].recorded.as_ref().unwrap().records
                == case.stored.len() as u64
        });
        case.flush();
        case.files().assert_trace_matches();
    }
    assert!(case.files().recording.cut, "a capture that is still growing says so");
}

#[test]
fn only_headers_and_new_bytes_are_copied_and_nothing_is_written() {
    let mut case = case("ASCEND_PROF_SK_ON=1024");
    let at_set_up = case.host.machine.traffic();
    let buffer_of = |position: usize| case.built.args[0][position].iter().rev().nth(3).copied();
    assert_eq!(buffer_of(0), buffer_of(1), "every launch gets the same address");
    case.launch(1600);
    case.flush();
    let busy = case.host.machine.traffic();
    assert!(
        (busy.read_bytes - at_set_up.read_bytes) as f64 <= 1.1 * 40.0 * case.stored.len() as f64
    );
    eventually(|| case.host.machine.traffic().read_bytes > busy.read_bytes);
    assert_eq!(
        (case.host.machine.traffic().read_bytes - busy.read_bytes) % (75 * 8),
        0,
        "an idle poll reads the headers alone"
    );
    case.window(false);
    case.window(true);
    case.finish();
    assert_eq!(
        (case.host.machine.traffic().written_bytes, case.host.machine.references(0)),
        (at_set_up.written_bytes, 1)
    );
}

#[test]
fn a_full_slot_gives_one_warning_and_a_setting_that_is_enough() {
    let overflow = |settings: &str| {
        let mut case = case(settings);
        case.launch(800);
        case.flush();
        case.launch(100);
        let files = case.finish();
        assert!(files.records == case.truth());
        (files, case.warnings(), case.built.cores.dropped)
    };
    let (files, warnings, dropped) = overflow("");
    assert!(
        dropped > 0
            && warnings.len() == 1
            && warnings[0].contains("buffer is full, stop dump the time of nodes"),
        "{warnings:?}"
    );
    assert!(
        warnings[0].contains("ASCEND_PROF_SK_ON=128 (now 64) would have been enough")
            || warnings[0].contains("=192"),
        "{warnings:?}"
    );
    let full = files.tally.loss.full_slots.len() as u64;
    assert_eq!(
        (files.causes(), files.tally.loss.uncounted_gaps),
        (vec![(GapCause::SlotFull, full)], full)
    );
    let (files, warnings, dropped) =
        overflow(&format!("ASCEND_PROF_SK_ON={}", files.tally.needed_slot_kib.unwrap()));
    assert_eq!((files.causes(), warnings, dropped), (vec![], vec![], 0));
}

#[test]
fn each_device_has_its_own_buffer_and_files() {
    let mut case = case("");
    let other = Workload { die: 1, ..Workload::default() };
    let mut built = case.host.build(17, &other, Kernel::Stock, Visibility::Immediate).unwrap();
    for launch in other.launches(2) {
        built.run(&launch, |_| {});
    }
    case.launch(3);
    assert!(case.finish().records == case.truth());
    assert!(
        Files::read(case.folder.path(), 17).records == testing::records_by_core(&other, 2).concat()
    );
}

#[test]
fn a_saved_image_replays_to_the_live_records_in_every_mode() {
    for settings in ["", "SKPROF_BUFFER=ring"] {
        let mut case = case(settings);
        case.launch(50);
        case.host.recorder.save_images().unwrap();
        let path = case.folder.path().join("sk_gm_device_0.bin");
        let meta = Meta::read(&case.folder.path().join("sk_meta.json")).unwrap();
        let dump =
            skprof_formats::gm::open(&path, fs::read(&path).unwrap(), Some(&meta), None).unwrap();
        assert!(
            dump.warnings.is_empty()
                && dump.gaps.is_empty()
                && testing::scan_by_core(&dump) == case.truth()
        );
    }
}

#[test]
fn a_slow_subscriber_misses_counted_batches_and_the_files_miss_nothing() {
    let mut case = case("");
    let subscriptions =
        [1, 10_000].map(|capacity| case.host.recorder.shared.feed.subscribe(capacity));
    case.launch(30);
    let files = case.finish();
    let truth = case.truth();
    let [slow, mut fast] = subscriptions.each_ref().map(|it| {
        std::iter::from_fn(|| it.next(Duration::ZERO).ok())
            .flat_map(|batch| batch.records().to_vec())
            .collect::<Vec<_>>()
    });
    fast.sort_by_key(|record| record.core);
    assert!(fast.into_iter().eq(truth.iter().map(crate::Record::of)));
    assert!(files.records == truth);
    assert_eq!(subscriptions[1].missed_batches(), 0);
    assert!(
        subscriptions[0].missed_batches() > 0
            && slow.len() as u64 + subscriptions[0].missed_records() == truth.len() as u64
    );
    assert_eq!(subscriptions[0].next(Duration::ZERO).unwrap_err().kind(), ErrorKind::Disabled);
}

#[test]
fn the_disk_budget_stops_recording_cleanly() {
    for settings in ["SKPROF_BUFFER=ring", "SKPROF_JSON=on"] {
        let mut case = case(&format!("SKPROF_DISK_MIB=1 {settings}"));
        let stopped = (0..40).find_map(|_| {
            case.launch(100);
            case.host.recorder.flush().err()
        });
        assert!(stopped.unwrap().to_string().contains("SKPROF_DISK_MIB"));
        let files = case.finish();
        assert_eq!((files.causes(), case.warnings().len()), (vec![(GapCause::DiskBudget, 1)], 1));
        assert!(
            files.recording.gaps.iter().any(|gap| gap.cause == GapCause::DiskBudget)
                && !files.records.is_empty()
        );
        let trace_bytes = files
            .trace
            .inspect(|text| drop(serde_json::from_str::<serde_json::Value>(text).unwrap()))
            .map_or(0, |text| text.len());
        assert!(fs::metadata(&files.recording.path).unwrap().len() + trace_bytes as u64 <= 1 << 20);
    }
}
