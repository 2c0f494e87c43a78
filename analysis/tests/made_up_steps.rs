//! Slow steps and paths in small made-up traces, where each time is known exactly.

use serde_json::{Value, json};
use skprof_analysis::{
    CautionKind, FindingKind, OpenOptions, PartKind, Rank, Run, StepCauseKind, Summary,
    SummaryOptions,
};

/// A superkernel of one node: its scope id, its operator, its start and its time in us.
type Launch = (u32, &'static str, u64, u64);

fn trace(launches: &[Launch]) -> String {
    let events = |&(id, operator, ts, dur): &Launch| {
        let event = |name: String, node: Value| {
            let args = json!({"modelId": "48_1", "skId": id, "nodeId": node});
            json!({"ph": "X", "name": name, "pid": "AIV", "tid": 25 + id, "ts": ts, "dur": dur, "args": args})
        };
        [event(format!("[0/1]{operator}"), json!(0)), event(format!("[0/1] sk_{id}"), Value::Null)]
    };
    Value::from_iter(launches.iter().flat_map(events)).to_string()
}

fn summarize(ranks: &[Vec<Launch>], adjust: impl FnOnce(&mut SummaryOptions)) -> Summary {
    let folder = tempfile::tempdir().unwrap();
    for (rank, launches) in ranks.iter().enumerate() {
        std::fs::write(folder.path().join(format!("rank{rank}.json")), trace(launches)).unwrap();
    }
    let mut options = SummaryOptions::default();
    adjust(&mut options);
    let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
    run.summary(&options, &()).unwrap()
}

/// What is added to one rank's step, in us.
#[derive(Clone, Copy, Default)]
struct Extra {
    before: u64,
    in_gap: u64,
    in_each_launch: u64,
}

/// Ranks that run five kernels of 100 us, 10 us apart, and then meet. Steps count from 1.
fn ranks(count: usize, steps: u64, mut extra: impl FnMut(usize, u64) -> Extra) -> Vec<Vec<Launch>> {
    let mut ranks = vec![Vec::new(); count];
    let mut met = 1_000;
    for step in 1..=steps {
        let mut arrivals = Vec::new();
        for (rank, launches) in ranks.iter_mut().enumerate() {
            let extra = extra(rank, step);
            let mut now = met + 300 + extra.before;
            for (id, operator) in (0..).zip(["A", "B", "C", "D", "E"]) {
                now += if id == 2 { extra.in_gap } else { 0 };
                launches.push((id, operator, now, 100 + extra.in_each_launch));
                now += 110 + extra.in_each_launch;
            }
            arrivals.push(now);
        }
        met = arrivals.iter().max().unwrap() + 20;
        for (launches, arrival) in ranks.iter_mut().zip(arrivals) {
            launches.push((5, "aiv_all_reduce_float", arrival, met - arrival));
        }
    }
    ranks
}

fn gap(us: u64) -> Extra {
    Extra { in_gap: us, ..Extra::default() }
}

/// These launches have one block each, so they always leave cores idle.
fn stakes(summary: &Summary) -> Vec<(FindingKind, u64)> {
    let findings = summary.findings.iter().filter(|it| it.kind != FindingKind::IdleCores);
    findings.map(|it| (it.kind, it.stake_per_step_ns)).collect()
}

#[test]
fn a_stall_in_every_eighth_step_is_neither_typical_nor_undercounted() {
    let ranks = ranks(1, 400, |_, step| gap(if step % 8 == 1 { 4_000 } else { 0 }));
    for slowest in [10, 100] {
        let summary = summarize(&ranks, |it| it.slowest = slowest);
        assert_eq!(summary.slowest_steps[0].cause.excess_ns, 4e6);
        assert_eq!(stakes(&summary)[0], (FindingKind::Stall, 500_000));
    }
}

#[test]
fn idle_time_before_a_step_does_not_hide_a_stall_in_it() {
    let both = Extra { before: 50_000, ..gap(30_000) };
    let summary = summarize(&ranks(1, 12, |_, step| if step == 7 { both } else { gap(0) }), |_| {});
    let slow = &summary.slowest_steps[0];
    assert_eq!((slow.cause.kind, slow.cause.excess_ns), (StepCauseKind::Gap, 30e6));
    assert_eq!((slow.excess_ns, slow.also_between_ns), (80e6, Some(50e6)));
}

#[test]
fn a_step_that_is_slow_everywhere_is_not_blamed_on_one_node() {
    let extra = |_, step| Extra { in_each_launch: if step == 7 { 40 } else { 0 }, ..gap(0) };
    let summary = summarize(&ranks(1, 12, extra), |_| {});
    assert!(summary.slowest_steps[0].cause.is_spread && summary.slowest_steps[0].stands_out);
}

#[test]
fn of_two_ranks_that_stall_the_longer_leads_and_no_wait_counts_twice() {
    let extra = |rank, step| match (rank, step) {
        (1, 7 | 15) => gap(18_000),
        (2, 7 | 15) => gap(30_000),
        _ => gap(0),
    };
    let summary = summarize(&ranks(4, 20, extra), |_| {});
    for slow in &summary.slowest_steps[..2] {
        assert_eq!((slow.rank, &slow.other_ranks[..]), (Rank(2), &[Rank(1)][..]));
        assert_eq!(slow.waiting_ranks, [0, 3].map(Rank));
    }
    assert_eq!(stakes(&summary)[0], (FindingKind::Stall, 3_000_000));
    assert!(summary.findings.iter().all(|it| !it.place.ranks.contains(&Rank(0))));
}

#[test]
fn replicas_that_never_meet_are_judged_apart() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut replica = |stalled_rank| {
        ranks(2, 30, |rank, step| Extra {
            before: rng.u64(..80),
            ..gap(if (rank, step) == (stalled_rank, 11) { 30_000 } else { 0 })
        })
    };
    let summary = summarize(&[replica(9), replica(0)].concat(), |it| it.critical_path = true);
    let standing_out: Vec<_> = summary.slowest_steps.iter().filter(|it| it.stands_out).collect();
    let [slow] = standing_out[..] else { panic!("{standing_out:#?}") };
    assert_eq!((slow.rank, &slow.waiting_ranks[..]), (Rank(2), &[Rank(3)][..]));
    assert_eq!(summary.critical_paths.unwrap()[0].joined_ranks, 2);
    assert!(summary.cautions.is_empty());
}

#[test]
fn a_step_that_lacks_a_launch_is_not_its_own_yardstick() {
    let mut ranks = ranks(1, 12, |_, _| gap(0));
    ranks[0].remove(5 * 6 + 2);
    let summary = summarize(&ranks, |it| it.filter.steps = vec![6..=6]);
    assert_eq!((summary.models[0].left_out_steps, summary.step.len()), (1, 0));
}

#[test]
fn the_path_admits_a_wait_that_nothing_explains() {
    let step = |at: u64| [(0, "A", at * 650, 500), (1, "B", at * 650 + 400, 200)];
    let summary = summarize(&[(1..8).flat_map(step).collect()], |it| it.critical_path = true);
    let path = &summary.critical_paths.unwrap()[0];
    let between = path.parts.iter().find(|part| part.kind == PartKind::BetweenSteps).unwrap();
    assert_eq!((between.total_ns, path.unexplained_ns), (6 * 50_000, 6 * 400_000));
}

#[test]
fn when_every_second_token_is_late_the_cause_is_still_found() {
    for steps in [20, 21, 40, 41] {
        let extra = |_, step| Extra { before: step % 2 * 3_000, ..gap(0) };
        let summary = summarize(&ranks(1, steps, extra), |_| {});
        let slow = &summary.slowest_steps[0];
        assert_eq!(slow.cause.kind, StepCauseKind::BetweenSteps);
        assert!(slow.cause.excess_ns >= slow.excess_ns && slow.excess_ns >= 1.5e6, "{slow:?}");
    }
}

#[test]
fn a_stall_counts_once_when_the_collective_is_not_fused() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut ranks = ranks(4, 30, |rank, step| gap(if (rank, step) == (2, 27) { 3_000 } else { 0 }));
    for launch in ranks.iter_mut().flatten().filter(|launch| launch.0 == 5) {
        // What follows the collective, for a time of each rank's own.
        *launch = (5, "F", launch.2 + launch.3, rng.u64(100..104));
    }
    let summary = summarize(&ranks, |_| {});
    let slow = &summary.slowest_steps[0];
    assert_eq!((slow.rank, slow.waiting_ranks.len()), (Rank(2), 3));
    assert!(stakes(&summary).contains(&(FindingKind::Stall, 100_000)), "{:?}", stakes(&summary));
}

#[test]
fn one_long_launch_in_the_one_step_that_is_asked_for_makes_no_slow_rank() {
    let kinds = |extra_us: [u64; 5]| {
        let mut ranks = ranks(4, 12, |_, _| gap(0));
        for launch in ranks.iter_mut().flatten().filter(|launch| launch.0 < 5) {
            // One family, as five layers are.
            launch.1 = "A";
        }
        for (launch, extra_us) in ranks[2][6 * 6..].iter_mut().zip(extra_us) {
            launch.3 += extra_us;
        }
        let summary = summarize(&ranks, |it| it.filter.steps = vec![7..=7]);
        Vec::from_iter(summary.findings.iter().map(|it| it.kind))
    };
    assert!(!kinds([0, 0, 300, 0, 0]).contains(&FindingKind::SlowRank));
    assert!(kinds([30; 5]).contains(&FindingKind::SlowRank));
}

#[test]
fn a_slow_rank_is_not_found_again_for_being_late() {
    let extra = |rank, _| Extra { in_each_launch: if rank == 2 { 20 } else { 0 }, ..gap(0) };
    let summary = summarize(&ranks(4, 30, extra), |_| {});
    assert_eq!(stakes(&summary), [(FindingKind::SlowRank, 100_000)]);
}

#[test]
fn waits_for_a_late_rank_add_up_over_the_collectives_of_a_step() {
    let mut ranks = ranks(4, 60, |rank, _| gap(if rank == 2 { 50 } else { 0 }));
    for launches in &mut ranks {
        // Three rounds make one step.
        for (round, launches) in (0..).zip(launches.chunks_mut(6)) {
            for launch in launches {
                launch.0 += round % 3 * 6;
            }
        }
    }
    assert_eq!(stakes(&summarize(&ranks, |_| {})), [(FindingKind::LateRank, 150_000)]);
}

#[test]
fn ranks_that_waited_are_marked_and_have_lost_nothing_of_their_own() {
    let extra = |rank, step| gap(if (rank, step) == (2, 7) { 30_000 } else { 0 });
    let summary = summarize(&ranks(4, 20, extra), |_| {});
    let waits = Vec::from_iter(summary.slowest.iter().map(|it| it.waited_for));
    assert_eq!((waits, summary.outliers.count), (vec![Some(Rank(2)); 3], 0));
}

#[test]
fn idle_times_do_not_push_a_stall_out_of_the_slowest_steps() {
    let extra = |_, step| match step {
        107 => gap(30_000),
        _ => Extra { before: if step % 10 == 0 { 200_000 } else { 0 }, ..gap(0) },
    };
    let summary = summarize(&ranks(1, 300, extra), |_| {});
    assert!(summary.slowest_steps.is_sorted_by(|a, b| a.excess_ns >= b.excess_ns));
    assert_eq!((summary.slowest_steps[9].step, summary.leading_steps(1)[0].step), (107, 107));
}

#[test]
fn a_long_step_among_too_few_is_cautioned_of() {
    let cautions = |gap_us| {
        let ranks = ranks(1, 2, |_, step| gap(if step == 2 { gap_us } else { 0 }));
        Vec::from_iter(summarize(&ranks, |_| {}).cautions.iter().map(|it| it.kind))
    };
    assert_eq!([cautions(30_000), cautions(100)], [vec![CautionKind::TooFewSteps], vec![]]);
}

#[test]
fn two_steps_that_a_filter_leaves_are_not_too_few() {
    let ranks = ranks(1, 30, |_, step| gap(if step == 7 { 30_000 } else { 0 }));
    let summary = summarize(&ranks, |it| it.filter.steps = vec![7..=8]);
    assert!(summary.cautions.is_empty() && summary.slowest_steps[0].stands_out);
}

#[test]
fn a_rank_with_one_step_more_is_not_slow() {
    let rank = |steps: u64| {
        let step = |nth: u64| {
            let times = (0..).zip([100, 100, 100, 100, 400]);
            times.map(move |(id, us)| (id, "A", 1_000 + 5_000 * nth + 500 * u64::from(id), us))
        };
        Vec::from_iter((0..steps).flat_map(step))
    };
    assert_eq!(stakes(&summarize(&[2, 2, 3, 2].map(rank), |_| {})), []);
}

#[test]
fn a_wait_takes_only_itself_out_of_the_count_of_outliers() {
    let extra = |rank, step| gap(if (rank, step) == (2, 7) { 30_000 } else { 0 });
    let mut ranks = ranks(4, 20, extra);
    for launches in &mut ranks {
        launches[15 * 6 - 1].3 += 200;
    }
    let outliers = summarize(&ranks, |_| {}).outliers;
    assert_eq!((outliers.count, outliers.excess_ns), (4, 800_000));
}

#[test]
fn a_superkernel_keeps_a_share_when_no_step_is_whole() {
    let mut launches = ranks(1, 12, |_, _| gap(0)).remove(0);
    launches.truncate(2 * 6);
    // Each of two steps lacks one block of another superkernel.
    let text =
        trace(&launches).replacen("[0/1]B", "[0/2]B", 1).replacen("[0/1] sk_1", "[0/2] sk_1", 1);
    let mut events: Vec<Value> = serde_json::from_str(&text).unwrap();
    for event in &mut events[2 * 8..2 * 9] {
        event["name"] = event["name"].as_str().unwrap().replace("[0/1]", "[0/2]").into();
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cut.json"), Value::from(events).to_string()).unwrap();
    let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
    let summary = run.summary(&SummaryOptions::default(), &()).unwrap();
    assert_eq!(summary.models[0].whole_steps, 0);
    assert!(
        summary.superkernels.iter().all(|it| it.stats.share > 0.03),
        "{:?}",
        summary.superkernels
    );
}
