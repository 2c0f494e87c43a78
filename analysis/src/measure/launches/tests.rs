use std::collections::BTreeSet;

use proptest::prelude::*;
use skprof_formats::data::{Chip, CoreId, GapCause, Record, ScopeId, Window};
use skprof_formats::simulated as testing;
use skprof_sim::Workload;

use super::*;
use crate::measure::simulated::{self, parent};

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    span_ns: (u64, u64),
    complete: bool,
    step: u32,
    records: Vec<Record>,
}

fn launches(recording: &Recording) -> Vec<Seen> {
    let mut seen = Vec::new();
    let scan = Launches::of(recording).unwrap().scan(|launch| {
        let &Launch { start, end, complete, step, .. } = launch;
        let mut records = launch.records.to_vec();
        records.sort_unstable();
        seen.push(Seen { span_ns: (start.ns(), end.ns()), complete, step, records });
        ControlFlow::Continue(())
    });
    assert_eq!(scan.unwrap(), []);
    assert!(seen.is_sorted_by_key(|launch| launch.span_ns.0));
    assert_eq!(seen.iter().map(|it| it.records.len() as u64).sum::<u64>(), recording.records);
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
        Seen { span_ns: (launch.start_ns, launch.end_ns), complete: true, step, records }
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
    fn any_records_at_all_end_up_in_one_launch_each(records in simulated::nonsense()) {
        let recording = simulated::of_records(records);
        let mut kept: Vec<_> = launches(&recording).into_iter().flat_map(|it| it.records).collect();
        let mut given = testing::scan_by_core(&recording);
        kept.sort_unstable();
        given.sort_unstable();
        prop_assert_eq!(kept, given);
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
