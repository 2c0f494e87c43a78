//! Windows and recycling, with the stock kernel.

use proptest::prelude::*;

use super::*;
use crate::device::{ProfilerCommand, Switch};

#[test]
fn a_window_gets_the_whole_buffer_however_long_the_warm_up() {
    let mut case = case("SKPROF_START=manual");
    case.launch(1000);
    assert_eq!(case.stored, []);
    case.window(true);
    case.launch(1200);
    case.window(false);
    let files = case.finish();
    assert!(
        files.records == case.truth()
            && files.records.iter().filter(|record| record.core == CoreId(30)).count() == 1638
    );
}

#[test]
fn later_windows_take_full_slots_whole_and_never_reset_a_part_full_one() {
    let mut case = case("SKPROF_START=manual");
    let mut expected = Vec::new();
    // The first pause leaves every slot part full, and the second leaves the busy ones full.
    for pause in [20, 700, 0] {
        let written = case.host.machine.traffic().written_bytes;
        case.window(true);
        assert_eq!(case.host.machine.traffic().written_bytes == written, pause == 700);
        case.launch(24);
        case.window(false);
        expected.append(&mut case.stored);
        case.launch(pause);
        case.stored.clear();
    }
    let files = case.finish();
    expected.sort_by_key(|record| record.core);
    assert!(files.records == expected);
    assert_eq!(
        files
            .recording
            .windows
            .iter()
            .map(|window| (window.index, window.records))
            .collect::<Vec<_>>(),
        [(1, 3456), (2, 3456), (3, 3456)]
    );
    assert_eq!(files.tally.windows, files.recording.windows);
}

#[test]
fn a_slot_that_was_part_full_still_gives_its_window_a_whole_buffer() {
    let mut case = case("SKPROF_START=manual");
    case.window(true);
    case.launch(400);
    case.window(false);
    case.window(true);
    for _ in 0..20 {
        case.launch(100);
        case.flush();
    }
    let files = case.finish();
    assert!(
        files.records == case.truth()
            && files.records.iter().filter(|record| record.core == CoreId(30)).count() == 2 * 1638
    );
}

#[test]
fn emptying_slots_at_a_quiet_point_loses_nothing() {
    let mut case = case("");
    for _ in 0..4 {
        case.launch(300);
        case.host.recorder.empty_slots().unwrap();
    }
    let files = case.finish();
    assert!(
        files.records == case.truth() && case.built.cores.dropped == 0 && files.causes().is_empty()
    );
}

fn check_recycling(seed: u64, fail_per_mille: u32) {
    let workload = Workload { seed, ..Workload::default() };
    let settings = "SKPROF_BUFFER=recycle";
    let mut case =
        Case::new(settings, workload.clone(), Kernel::Stock, Visibility::Late(seed), |_| {});
    case.host.machine.set_faults(skprof_sim::Faults { fail_per_mille, seed, ..Default::default() });
    for burst in 0..20 {
        case.launch(80);
        let host_catches_up = (seed >> burst) & 1 == 1;
        if host_catches_up {
            case.built.cores.settle();
            case.flush();
        }
    }
    let files = case.finish();
    assert!(files.records == case.truth());
    files.assert_accounts_for(&testing::records_by_core(&workload, 100).concat());
    for gap in &files.recording.gaps {
        assert!(gap.cause == GapCause::Recycled && gap.lost.is_none(), "{gap:?}");
    }
    assert!(files.tally.loss.uncounted_gaps > 0);
    assert_eq!(files.tally.loss.counted_records, 0);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(6))]

    #[test]
    fn recycling_delivers_all_that_was_stored_and_marks_each_blind_interval(
        seed: u64,
        fail_per_mille in 0..30u32,
    ) {
        check_recycling(seed, fail_per_mille);
    }
}

impl Case {
    /// A profiler run around `launches` launches.
    fn profile(&mut self, folder: &Path, launches: usize) {
        let switch = Switch { bits: 1, devices: vec![0] };
        self.host.recorder.follow_profiler(ProfilerCommand::Init, folder);
        self.host.recorder.follow_profiler(ProfilerCommand::Start(switch.clone()), folder);
        self.launch(launches);
        self.host.recorder.follow_profiler(ProfilerCommand::Stop(switch), folder);
    }
}

#[test]
fn a_profiler_run_gets_its_window_or_all_since_the_run_before() {
    for start in ["launch", "profiler"] {
        let mut case = case(&format!("SKPROF_START={start}"));
        for launches in [8, 0, 16] {
            let run = tempfile::tempdir().unwrap();
            case.launch(launches / 2);
            if start == "profiler" {
                case.stored.clear();
            }
            case.profile(run.path(), launches);
            let files = Files::read(run.path(), 0);
            assert!(
                files.records == case.truth()
                    && !files.recording.cut
                    && files.tally.records == files.records.len() as u64
            );
            files.assert_trace_matches();
        }
    }
}

#[test]
fn a_run_whose_tail_cannot_be_read_says_so() {
    let mut case = case("");
    let run = tempfile::tempdir().unwrap();
    case.host.machine.set_faults(skprof_sim::Faults { fail_per_mille: 1000, ..Default::default() });
    case.profile(run.path(), 8);
    let files = Files::read(run.path(), 0);
    assert_eq!((files.causes(), files.recording.gaps.len()), (vec![(GapCause::Abandoned, 75)], 75));
}

#[test]
fn a_capture_is_whole_between_windows_and_cut_inside_one() {
    let mut case = case("SKPROF_START=manual");
    for _ in 0..2 {
        assert!(!case.files_after_flush().recording.cut);
        case.window(true);
        case.launch(1);
        assert!(case.files_after_flush().recording.cut);
        case.window(false);
    }
}

#[test]
fn a_run_after_the_slots_have_filled_says_so() {
    let mut case = case("");
    let runs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    case.profile(runs[0].path(), 800);
    case.profile(runs[1].path(), 8);
    let [first, second] = runs.each_ref().map(|run| Files::read(run.path(), 0));
    assert!(
        !first.tally.loss.full_slots.is_empty()
            && second.tally.loss.full_slots.is_superset(&first.tally.loss.full_slots)
    );
    assert_eq!(second.recording.gaps.len(), second.tally.loss.full_slots.len());
}

#[test]
fn an_empty_or_unwritable_profiler_path_costs_only_the_copy() {
    let mut case = case("SKPROF_START=profiler");
    let file = tempfile::NamedTempFile::new().unwrap();
    case.profile(Path::new(""), 3);
    case.profile(&file.path().join("below"), 3);
    assert!(case.finish().records == case.truth());
    assert!(
        case.warnings().len() == 2
            && case.warnings().iter().all(|line| line.contains("whose records are in"))
    );
}
