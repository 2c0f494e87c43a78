use std::collections::BTreeSet;

use proptest::prelude::*;
use skprof_formats::data::{Chip, CoreId, GapCause, Record, RecordingKind, ScopeId, Window};
use skprof_formats::simulated as testing;
use skprof_sim::Workload;

use super::*;
use crate::measure::simulated::{self, node, parent};

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    span_ns: (u64, u64),
    complete: bool,
    ambiguous: bool,
    step: u32,
    records: Vec<Record>,
}

fn launches(recording: &Recording) -> Vec<Seen> {
    let mut seen = Vec::new();
    let mut strays = 0;
    let scan = Launches::of(recording).unwrap().scan(|launch| {
        let &Launch { start, end, complete, .. } = launch;
        let step = launch.step.unwrap();
        let mut records = launch.records.to_vec();
        records.sort_unstable();
        assert!(launch.nodes.iter().all(|node| start <= node.start && node.end <= end));
        strays += launch.flaws.stray_records;
        let ambiguous = launch.is_ambiguous();
        seen.push(Seen { span_ns: (start.ns(), end.ns()), complete, ambiguous, step, records });
        ControlFlow::Continue(())
    });
    assert_eq!(scan.unwrap(), []);
    assert!(seen.is_sorted_by_key(|launch| launch.span_ns.0));
    let placed: u64 = seen.iter().map(|it| it.records.len() as u64).sum();
    assert_eq!(placed + strays, recording.records);
    seen
}

fn outline(records: impl IntoIterator<Item = Record>) -> Vec<(u64, u64, bool)> {
    let seen = launches(&simulated::of_records(records));
    seen.iter().map(|it| (it.span_ns.0, it.span_ns.1, it.complete)).collect()
}

fn truth(workload: &Workload, steps: u64) -> Vec<Seen> {
    let seen = |launch: skprof_sim::Launch| {
        let mut records: Vec<_> = testing::records(workload, &launch).collect();
        records.sort_unstable();
        let step = (launch.step / workload.models as u64) as u32 + 1;
        Seen {
            span_ns: (launch.start_ns, launch.end_ns),
            complete: true,
            ambiguous: false,
            step,
            records,
        }
    };
    workload.launches(steps).map(seen).collect()
}

/// The records of the launches that are complete, and of those that truly are.
fn complete_and_whole(recording: &Recording, truth: Vec<Seen>) -> [BTreeSet<Vec<Record>>; 2] {
    let kept: BTreeSet<Record> = testing::scan_by_core(recording).into_iter().collect();
    let whole = truth.into_iter().filter(|it| it.records.iter().all(|it| kept.contains(it)));
    let complete = launches(recording).into_iter().filter(|launch| launch.complete);
    [complete.map(|it| it.records).collect(), whole.map(|it| it.records).collect()]
}

prop_compose! {
    fn workloads()(
        chip in prop::sample::select(&Chip::ALL[..]),
        seed: u64,
        superkernels in 1..12usize,
        models in 1..3usize,
        back_to_back: bool,
        concurrent: bool,
    ) -> Workload {
        Workload { chip, seed, superkernels, models, back_to_back, concurrent, ..Workload::default() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..ProptestConfig::default() })]

    #[test]
    fn launches_and_steps_are_the_simulators(workload in workloads(), steps in 1..16u64) {
        let [mut seen, mut truth] = [launches(&simulated::of(&workload, steps)), truth(&workload, steps)];
        seen.sort_by_key(|it| it.span_ns);
        truth.sort_by_key(|it| it.span_ns);
        prop_assert!(seen == truth);
    }

    #[test]
    fn full_slots_leave_exactly_the_whole_launches_complete(workload in workloads(), room in 60..200usize) {
        let (mut cores, mut gaps) = (testing::records_by_core(&workload, 12), Vec::new());
        for records in cores.iter_mut().filter(|records| records.len() >= room) {
            records.truncate(room);
            let Record { core, end, .. } = records[room - 1];
            gaps.push(Gap { cause: GapCause::SlotFull, core: Some(core), from: end, to: None, lost: None });
        }
        // With the gaps as in a dump, and without as in trace JSON.
        for gaps in [gaps, Vec::new()] {
            let mut recording = simulated::of_some(&workload, cores.clone());
        recording.header.gaps = gaps;
            let [complete, whole] = complete_and_whole(&recording, truth(&workload, 12));
            prop_assert!(complete == whole);
        }
    }

    #[test]
    fn gaps_cut_exactly_the_launches_that_lost_records(
        workload in workloads(),
        holes in prop::collection::btree_map(0..75usize, (0.0..1.0f64, 1..9usize), 1..12),
    ) {
        let (mut cores, mut gaps) = (testing::records_by_core(&workload, 10), Vec::new());
        for (core, (place, lost)) in holes {
            let records = &mut cores[core];
            let Some(room) = records.len().checked_sub(lost + 2) else { continue };
            let at = 1 + (place * room as f64) as usize;
            records.drain(at..at + lost);
            let from = records[at - 1].end;
            let to = Some(records[at].end);
            gaps.push(Gap { cause: GapCause::Overrun, core: Some(CoreId(core as u16)), from, to, lost: None });
        }
        let mut recording = simulated::of_some(&workload, cores);
        recording.header.gaps = gaps;
        let [complete, whole] = complete_and_whole(&recording, truth(&workload, 10));
        prop_assert!(complete == whole);
    }

    #[test]
    fn windows_may_open_and_close_in_mid_launch(
        workload in workloads(),
        places in prop::array::uniform4(0.0..1.0f64),
    ) {
        let mut cores = testing::records_by_core(&workload, 24);
        let mut ends: Vec<DeviceTime> = cores.iter().flatten().map(|record| record.end).collect();
        ends.sort_unstable();
        let cut = |at: usize| ends[((2.0 * at as f64 + places[at]) / 7.0 * ends.len() as f64) as usize];
        let open = [cut(0)..cut(1), cut(2)..cut(3)];
        for records in &mut cores {
            records.retain(|it| open.iter().any(|open| open.contains(&it.end)));
        }
        let window = |(index, open): (u32, &std::ops::Range<DeviceTime>)| {
            let inside = cores.iter().flatten().filter(|it| open.contains(&it.end));
            let from = inside.map(|it| it.start).min().unwrap();
            Window { index, from, to: Some(open.end), records: 0 }
        };
        let windows = (1..).zip(&open).map(window).collect();
        let mut recording = simulated::of_some(&workload, cores);
        recording.header.windows = windows;
        let [complete, whole] = complete_and_whole(&recording, truth(&workload, 24));
        prop_assert!(complete == whole);
    }

    #[test]
    fn any_records_at_all_end_up_in_one_launch_each_or_are_stray_nodes(records in simulated::nonsense()) {
        let recording = simulated::of_records(records);
        let mut left = testing::scan_by_core(&recording);
        for record in launches(&recording).into_iter().flat_map(|it| it.records) {
            left.swap_remove(left.iter().position(|it| *it == record).unwrap());
        }
        prop_assert!(!left.iter().any(Record::is_superkernel));
    }
}

#[test]
fn blocks_that_do_not_overlap_are_one_launch() {
    let records =
        [0, 100].map(|at| [parent(0, (0, 2), at, at + 5), parent(1, (1, 2), at + 60, at + 65)]);
    assert_eq!(outline(records.concat()), [(0, 65, true), (100, 165, true)]);
}

#[test]
fn a_launch_does_not_borrow_its_missing_block_from_the_next() {
    let late_half = parent(1, (1, 2), 1, 12);
    let whole = |at| [parent(0, (0, 2), at, at + 10), parent(1, (1, 2), at + 2, at + 12)];
    for period in [10, 100] {
        let records = [late_half].into_iter().chain(whole(period)).chain(whole(2 * period));
        let expected =
            [(1, 12, false), (period, period + 12, true), (2 * period, 2 * period + 12, true)];
        assert_eq!(outline(records), expected);
    }
}

#[test]
fn halves_are_not_joined_across_another_launch_of_the_model() {
    let between = Record { sk_id: ScopeId(8), ..parent(2, (0, 1), 20, 30) };
    let records = [parent(0, (0, 2), 0, 10), between, parent(1, (1, 2), 40, 50)];
    assert_eq!(outline(records), [(0, 10, false), (20, 30, true), (40, 50, false)]);
}

#[test]
fn a_first_launch_without_its_cube_side_is_partial() {
    let records =
        [parent(25, (0, 1), 0, 10), parent(0, (0, 1), 20, 30), parent(25, (0, 1), 20, 30)];
    assert_eq!(outline(records), [(0, 10, false), (20, 30, true)]);
}

#[test]
fn an_endless_chain_of_overlapping_launches_is_cut_as_it_streams() {
    let launch = |at: u64| {
        (0..4)
            .map(move |it| parent(it.into(), (it, 4), at + u64::from(it), at + 20 + u64::from(it)))
    };
    let count = 60_000;
    let expected: Vec<_> = (0..count).map(|at| (at * 20, at * 20 + 23, true)).collect();
    assert!(outline((0..count).flat_map(|at| launch(at * 20))) == expected);
}

/// Ten launches of four blocks, 1 ms apart. One block waits while other launches hold its core.
fn with_late_block(late: u8, holders: u64) -> Vec<Record> {
    let mut records = Vec::new();
    for at in (0..10).map(|step| step * 1_000_000) {
        for block in 0..4 {
            let start = if block == late { at + 1000 * holders + 500 } else { at + 100 };
            records.push(parent(block.into(), (block, 4), start, start + 800));
        }
        for start in (0..holders).map(|holder| at + 1000 * holder) {
            let holder = parent(late.into(), (0, 1), start, start + 400);
            records.push(Record { sk_id: ScopeId(8), ..holder });
        }
    }
    records
}

/// The times of superkernel 7's complete launches.
fn complete_times_ns(recording: &Recording) -> Vec<u64> {
    let seen = launches(recording).into_iter();
    let complete = seen.filter(|it| it.complete && it.records[0].sk_id == ScopeId(7));
    complete.map(|it| it.span_ns.1 - it.span_ns.0).collect()
}

#[test]
fn a_block_that_waits_for_its_core_joins_its_own_launch() {
    for (late, holders) in [(3, 3), (0, 3), (1, 200), (3, 400)] {
        let time_ns = 1000 * holders + 1200;
        for kind in [RecordingKind::Capture, RecordingKind::Trace] {
            let mut recording = simulated::of_records(with_late_block(late, holders));
            recording.header.kind = kind;
            assert_eq!(complete_times_ns(&recording), [time_ns; 10], "{late}, {holders}");
        }
    }
}

#[test]
fn a_recording_that_begins_with_a_late_block_does_not_pair_it_with_the_next_launch() {
    let from_late_block = |late, holders| {
        let records = with_late_block(late, holders).into_iter();
        let kept = records.filter(|it| it.start.ns() > 100 && it.sk_id == ScopeId(7));
        simulated::of_records(kept)
    };
    for late in [0, 3] {
        assert_eq!(complete_times_ns(&from_late_block(late, 3)), [4200; 9]);
    }
    // Halfway between two launches, it could be of either.
    let seen = launches(&from_late_block(3, 500));
    assert!(seen.iter().all(|launch| launch.ambiguous && !launch.complete));
}

#[test]
fn a_block_that_is_later_than_the_next_launch_would_be_is_counted_only_if_no_loss_can_hide() {
    let launch = |at, late_ns| {
        [parent(0, (0, 2), at, at + 10), parent(1, (1, 2), at + late_ns, at + late_ns + 10)]
    };
    let records = [launch(0, 0), launch(100, 0), launch(200, 500), launch(800, 0)];
    let mut recording = simulated::of_records(records.concat());
    assert_eq!(complete_times_ns(&recording), [10, 10, 510, 10]);
    recording.header.kind = RecordingKind::Trace;
    assert_eq!(complete_times_ns(&recording), [10, 10, 10]);
    assert_eq!(launches(&recording).iter().filter(|launch| launch.ambiguous).count(), 2);
}

#[test]
fn a_superkernel_on_two_streams_is_told_apart_or_ambiguous() {
    let two_launches = |first_starts: [u64; 4], second_starts: [u64; 4]| {
        let launch = |first_core: u16, starts: [u64; 4], time_ns: u64| {
            (0..4).zip(starts).map(move |(block, start)| {
                parent(first_core + u16::from(block), (block, 4), start, start + time_ns)
            })
        };
        let records = launch(0, first_starts, 14_000).chain(launch(4, second_starts, 26_000));
        let seen = launches(&simulated::of_records(records));
        assert!(seen.iter().all(|launch| launch.complete != launch.ambiguous));
        Vec::from_iter(seen.iter().map(|it| it.complete.then_some(it.span_ns)))
    };
    assert_eq!(
        two_launches([0, 10, 20, 30], [3000, 3010, 3020, 3030]),
        [Some((0, 14_030)), Some((3000, 29_030))]
    );
    assert_eq!(two_launches([0, 300, 0, 300], [300, 0, 300, 0]), [None, None]);
    assert_eq!(two_launches([0, 50, 60, 110], [10, 40, 70, 100]), [None, None]);
    assert_eq!(two_launches([0; 4], [0; 4]).len(), 2);
}

#[test]
fn a_node_outside_its_launch_is_left_out_and_changes_nothing_else() {
    let harms: [fn(&mut Record); 3] = [
        |record| record.end += 1_600_000_000,
        |record| record.end += 100_000,
        |record| record.start = record.start.saturating_sub(30_000),
    ];
    for harm in harms {
        let job = skprof_sim::job::Job { ranks: 1, steps: 4, ..skprof_sim::job::Job::seeded(1) };
        let mut rank =
            testing::RankRecording::all(&job.run(), testing::Detail::Names).next().unwrap();
        let outline = |recording: &Recording| {
            Vec::from_iter(launches(recording).iter().map(|it| (it.span_ns, it.complete)))
        };
        let expected = outline(&rank.open());
        harm(rank.cores[3].iter_mut().filter(|it| !it.is_superkernel()).nth(20).unwrap());
        // A capture keeps the order of writing, and a trace's records are put in order of end.
        for recording in [rank.open(), simulated::of_records(rank.cores.concat())] {
            assert!(outline(&recording) == expected);
            let placed: usize = launches(&recording).iter().map(|it| it.records.len()).sum();
            assert_eq!(placed as u64, recording.records - 1);
        }
    }
}

#[test]
fn a_node_that_rounding_puts_outside_its_launch_is_kept() {
    let records = [node(0, 0, (0, 1), 100, 201), parent(0, (0, 1), 100, 200)];
    let seen = launches(&simulated::of_records(records));
    assert_eq!((seen.len(), seen[0].complete, seen[0].records.len()), (1, true, 2));
}

#[test]
fn no_launch_of_more_blocks_than_a_record_can_count_is_complete() {
    for blocks in [257, 288, 300, 304, 512 + 48] {
        let block = |launch: u64, number: u64| {
            let start = launch * 1_000_000 + number / 48 * 1000;
            parent(25 + (number % 48) as u16, (number as u8, blocks as u8), start, start + 900)
        };
        let records = (0..3).flat_map(|launch| (0..blocks).map(move |it| block(launch, it)));
        let scan = |launch: &Launch<'_>| {
            assert!(!launch.complete && launch.flaws.has_too_many_blocks, "{blocks}");
            ControlFlow::Continue(())
        };
        Launches::of(&simulated::of_records(records)).unwrap().scan(scan).unwrap();
    }
}
