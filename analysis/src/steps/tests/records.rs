//! Steps in records.

use super::*;

/// Checks the steps of the first rank's records, of which the first `skipped` are not whole.
fn assert_true_steps(truth: &Truth, recording: &RankRecording, skipped: usize) {
    let rank = &truth.ranks[0];
    let span = |step: &skprof_sim::job::Step| {
        let launches = &rank.launches[step.launches.clone()];
        (launches[0].start_ns, launches.iter().map(|launch| launch.end_ns).max().unwrap())
    };
    let found = steps_of(&Contents::Records(recording.open().into()));
    assert_eq!(found.len(), rank.steps.len(), "seed {}", truth.job.seed);
    for (at, ((model, step), expected)) in found.iter().zip(&rank.steps).enumerate().skip(skipped) {
        let (start_ns, end_ns) = span(expected);
        let period_ns = at.checked_sub(1).map(|before| end_ns - span(&rank.steps[before]).1);
        assert_eq!(
            (model, step.number, step.span.start.ns(), step.span.end.ns(), step.period_ns),
            (&truth.models[expected.model].id, expected.number, start_ns, end_ns, period_ns),
            "seed {}",
            truth.job.seed,
        );
    }
}

#[test]
fn the_steps_of_a_rough_job_are_found_in_its_records() {
    for seed in 0..16 {
        let truth = job(seed).run();
        for detail in [Detail::Names, Detail::Queues] {
            let mut recording = RankRecording::all(&truth, detail).next().unwrap();
            assert_true_steps(&truth, &recording, 0);

            // The same, had recording begun in the middle of the first step.
            let rank = &truth.ranks[0];
            let lost = &rank.launches[..1 + seed as usize % 7];
            let is_lost = |record: &Record| {
                record.start.ns() < rank.steps[1].start_ns
                    && lost.iter().any(|launch| u32::from(launch.sk_id) == record.sk_id.0)
            };
            for records in &mut recording.cores {
                records.retain(|record| !is_lost(record));
            }
            assert_true_steps(&truth, &recording, 1);
        }
    }
}

/// A one-block launch.
fn launch(model: u16, id: u32, start_ns: u64, end_ns: u64) -> Record {
    Record {
        model: ModelIndex(model),
        sk_id: ScopeId(id),
        ..parent(model, (0, 1), start_ns, end_ns)
    }
}

#[test]
fn ids_out_of_order_do_not_move_the_start_of_a_step() {
    let ids = [30, 31, 1, 2, 3, 4, 5, 6, 7, 8];
    let step = |nth: u64| (0..).zip(ids).map(move |(at, id)| (id, 900 * nth + 50 * at));
    for skipped in [0, 1, 5] {
        let launches =
            (0..4).flat_map(step).skip(skipped).map(|(id, ns)| launch(0, id, ns, ns + 45));
        let steps = steps_of(&Contents::Records(of_records(launches).into()));
        let sizes: Vec<_> = steps.iter().map(|(_, step)| step.size.launches).collect();
        assert_eq!(sizes, [10 - skipped as u64, 10, 10, 10]);
    }
}

#[test]
fn a_superkernel_that_repeats_may_both_begin_and_end_a_step() {
    for ids in [&[2, 1, 2, 2][..], &[2, 2, 1, 3, 2], &[5, 5, 5, 1]] {
        let step = |nth: u64| (0..).zip(ids).map(move |(at, &id)| (id, 900 * nth + 50 * at));
        let launches = (0..5).flat_map(step).map(|(id, ns)| launch(0, id, ns, ns + 40));
        let steps = steps_of(&Contents::Records(of_records(launches).into()));
        let starts = Vec::from_iter(steps.iter().map(|(_, step)| step.span.start.ns()));
        assert_eq!(starts, [0, 900, 1800, 2700, 3600], "{ids:?}");
    }
}

#[test]
fn models_side_by_side_keep_their_own_periods() {
    let step =
        |model: u16, ns: u64| [launch(model, 1, ns, ns + 40), launch(model, 2, ns + 50, ns + 90)];
    let launches = (0..4).flat_map(|nth| [step(0, 100 * nth), step(1, 100 * nth + 45)]).flatten();
    let steps = steps_of(&Contents::Records(of_records(launches).into()));
    let periods: Vec<_> = steps.iter().filter_map(|(_, step)| step.period_ns).collect();
    assert_eq!(periods, [100; 6]);
}

#[test]
fn no_period_spans_a_gap() {
    let mut recording = of_records([0, 100, 900, 1000].map(|ns| launch(0, 1, ns, ns + 40)));
    let [from, to] = [200, 800].map(DeviceTime::from_ns);
    recording.header.gaps.push(Gap {
        cause: GapCause::Recycled,
        core: None,
        from,
        to: Some(to),
        lost: None,
    });
    let steps = steps_of(&Contents::Records(recording.into()));
    let periods: Vec<_> = steps.iter().map(|(_, step)| step.period_ns).collect();
    assert_eq!(periods, [None, Some(100), None, Some(100)]);
}

#[test]
fn a_superkernel_communicates_while_only_its_collectives_run() {
    use skprof_formats::data::{Name, Node, NodeId, Superkernel};
    let mut recording = of_records([
        node(0, 0, (0, 1), 110, 150),
        parent(0, (0, 1), 100, 200),
        node(1, 25, (0, 1), 130, 190),
        parent(25, (0, 1), 100, 200),
        Record { sk_id: ScopeId(8), ..parent(1, (0, 1), 170, 175) },
        Record { sk_id: ScopeId(9), ..parent(1, (0, 1), 230, 250) },
    ]);
    let named = |(id, name)| Node { id: NodeId(id), name: Name::new(name), ..Node::default() };
    let nodes = [(0, "MatMul"), (1, "aiv_all_reduce_float")].map(named).into();
    let superkernel = Superkernel { id: ScopeId(7), nodes, ..Superkernel::default() };
    recording.header.names.insert(ModelIndex(0), &Name::new("48_1").into(), superkernel.into());
    let [(_, step)] = &steps_of(&Contents::Records(recording.into()))[..] else { panic!() };
    assert_eq!(parts(step.budget), [85, 35, 30]);
}
