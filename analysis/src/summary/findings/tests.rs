use skprof_formats::data::{ModelIndex, NodeId, Record, ScopeId};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Plant};
use skprof_sim::{Plants, Workload};

use crate::measure::simulated::{self, node, parent};
use crate::summary::tests::summarize;
use crate::{CauseKind, CautionKind, CoreId, FindingKind, Rank, Summary};

fn job_summary(job: Job, detail: Detail) -> Summary {
    let truth = Job { ranks: 1, layers: 1, steps: 8, batch_sizes: vec![8], ..job }.run();
    summarize(Vec::from_iter(RankRecording::all(&truth, detail).map(|rank| rank.open())))
}

fn job(early_start: bool) -> Job {
    Job { early_start, long_superkernel_nodes: Some(9), ..Job::seeded(5) }
}

/// A launch on cores 0 and 1 for each pair of a node time and a tail on core 1.
fn launches(times_ns: impl IntoIterator<Item = (u64, u64)>) -> Summary {
    let launch = |(number, (node_ns, tail_ns)): (u64, (u64, u64))| {
        let start_ns = number * 1_000_000;
        let end_ns = start_ns + node_ns;
        [
            node(0, 0, (0, 2), start_ns, end_ns),
            parent(0, (0, 2), start_ns, end_ns),
            node(0, 1, (1, 2), start_ns, end_ns),
            parent(1, (1, 2), start_ns, end_ns + tail_ns),
        ]
    };
    summarize([simulated::of_records((0..).zip(times_ns).flat_map(launch))])
}

#[test]
fn waiting_inside_a_node_is_marked_and_is_no_overlap() {
    let chain = |summary: &Summary| {
        let row = summary.superkernels.iter().find(|it| it.stats.nodes.len() == 9).unwrap();
        row.stats.clone()
    };
    let plain = chain(&job_summary(job(false), Detail::Queues));
    assert!(plain.nodes.iter().all(|node| node.inner_wait_ns == 0));

    for detail in [Detail::Queues, Detail::Nodes] {
        let early = chain(&job_summary(job(true), detail));
        assert_eq!(early.overlap_ns, 0);
        // The second MatMul starts as the first ends, and waits for two Vector nodes.
        let [first, second] = [2, 3].map(|at| plain.nodes[at].times.total_ns);
        assert!(early.nodes[4].inner_wait_ns > first + second);
        assert!(
            early.nodes.iter().all(|it| it.vector.as_ref().is_none_or(|it| it.imbalance < 1.2))
        );
    }
}

#[test]
fn without_the_queues_overlap_comes_with_a_caution() {
    let cautions = |early_start, detail| {
        let summary = job_summary(job(early_start), detail);
        assert!(summary.operators.iter().map(|row| row.share).sum::<f64>() <= 1.0);
        Vec::from_iter(summary.cautions.iter().map(|caution| caution.kind))
    };
    assert_eq!(cautions(true, Detail::Names), [CautionKind::OverlapMayBeWaiting]);
    assert_eq!(cautions(true, Detail::Nodes), [CautionKind::OverlapMayBeWaiting]);
    assert_eq!(cautions(false, Detail::Nodes), []);
    assert_eq!(cautions(true, Detail::Queues), []);
}

#[test]
fn an_instant_belongs_to_the_node_that_ends_first() {
    let summary = summarize([simulated::of_records([
        node(0, 0, (0, 1), 0, 100),
        parent(0, (0, 1), 0, 120),
        node(1, 25, (0, 1), 40, 50),
        node(2, 25, (0, 1), 60, 120),
        parent(25, (0, 1), 0, 120),
    ])]);
    let own_ns = summary.superkernels[0].stats.nodes.iter().map(|node| node.own_ns);
    assert_eq!(Vec::from_iter(own_ns), [90, 10, 20]);
}

#[test]
fn nodes_that_take_turns_are_a_finding_only_if_the_graph_frees_them() {
    let serialised = Job { plant: Some(Plant::SerialisedNodes), ..job(false) };
    let kinds = |detail| {
        Vec::from_iter(job_summary(serialised.clone(), detail).findings.iter().map(|it| it.kind))
    };
    assert_eq!(kinds(Detail::Queues), [FindingKind::NoOverlap]);
    assert_eq!(kinds(Detail::Nodes), []);
}

#[test]
fn an_idle_second_vector_core_is_no_imbalance() {
    let imbalance = |cube_blocks: u8, second_ns: u64| {
        let mut records: Vec<Record> = Vec::new();
        for block in 0..cube_blocks {
            let place = (block, cube_blocks);
            records.extend([
                node(0, block.into(), place, 0, 1000),
                parent(block.into(), place, 0, 1000),
            ]);
        }
        for (block, time_ns) in [(0, 1000), (1, second_ns)] {
            let core = 25 + u16::from(block);
            records
                .extend([node(0, core, (block, 2), 0, time_ns), parent(core, (block, 2), 0, 1000)]);
        }
        let summary = summarize([simulated::of_records(records)]);
        summary.superkernels[0].stats.nodes[0].vector.as_ref().unwrap().imbalance
    };
    assert_eq!(imbalance(1, 0), 1.0);
    assert_eq!(imbalance(1, 600), 1.25);
    assert_eq!(imbalance(2, 0), 2.0, "in a 1:1 superkernel every Vector core has work");
}

#[test]
fn time_lost_after_the_last_node_is_the_tail_of_a_core() {
    let summary = launches([(10_000, 0), (10_000, 0), (10_008, 90_000), (10_000, 0)]);
    let cause = summary.slowest[0].cause.as_ref().unwrap();
    assert_eq!((cause.kind, cause.core, cause.excess_ns), (CauseKind::Tail, Some(CoreId(1)), 9e4));
    assert!(summary.findings[0].evidence.contains("the tail on core 1, after node_0 grew by 90"));
}

#[test]
fn with_early_start_the_cause_is_the_node_that_was_waited_for() {
    let launch = |(number, extra_ns): (u64, u64)| {
        let start_ns = number * 1_000_000;
        let end_ns = start_ns + 20_000 + extra_ns + extra_ns / 50;
        [
            node(0, 25, (0, 1), start_ns, start_ns + 10_000 + extra_ns),
            parent(25, (0, 1), start_ns, end_ns),
            node(1, 0, (0, 1), start_ns, end_ns),
            parent(0, (0, 1), start_ns, end_ns),
        ]
    };
    let summary = summarize([simulated::of_records((0..).zip([0, 0, 50_000, 0]).flat_map(launch))]);
    assert_eq!(summary.slowest[0].cause.as_ref().unwrap().node, NodeId(0));
}

#[test]
fn recurring_outliers_are_counted_and_summed() {
    let time_ns = |number: u64| if number % 10 == 3 { 110_000 } else { 10_000 };
    let summary = launches((0..300).map(|number| (time_ns(number), 0)));
    assert_eq!((summary.outliers.count, summary.outliers.excess_ns), (30, 3_000_000));
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert!(finding.title.starts_with("30 launches of "), "{}", finding.title);
    assert_eq!(finding.stake_ns, 3_000_000);
}

#[test]
fn one_straggler_on_all_ranks_is_one_finding_and_hides_no_other() {
    let rank = |die| {
        let slower = (die == 6).then(|| ("GroupedMatmul".into(), 10));
        let plants = Plants { straggler: Some(7), slower, ..Plants::default() };
        simulated::of(&Workload { die, plants, superkernels: 8, ..Workload::default() }, 6)
    };
    let summary = summarize(Vec::from_iter((0..8).map(rank)));
    let [straggler, slow_rank] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert_eq!(straggler.title, "Cube core 7 straggles on ranks 0-7");
    assert_eq!((slow_rank.kind, slow_rank.place.rank), (FindingKind::SlowRank, Some(Rank(6))));

    let mut crowded = summary.clone();
    crowded.findings.splice(..1, vec![straggler.clone(); 9]);
    assert_eq!(crowded.leading_findings(5)[4].kind, FindingKind::SlowRank);
}

/// Twenty launches on four cores, the last of which starts late or takes long by so much.
fn with_a_last_core(late_ns: u64, longer_ns: u64) -> Vec<Record> {
    let mut records = Vec::new();
    for (number, block) in (0..20).flat_map(|number| (0..4).map(move |block| (number, block))) {
        let is_last = u64::from(block == 3);
        let start_ns = number * 1_000_000 + is_last * late_ns;
        let end_ns = start_ns + 4_000 + is_last * longer_ns;
        let (core, place) = (block.into(), (block, 4));
        records.push(node(0, core, place, start_ns, end_ns));
        records.push(parent(core, place, start_ns, end_ns));
    }
    records
}

#[test]
fn a_block_that_waits_for_its_core_is_not_blamed_on_the_die() {
    let finding = |records| summarize([simulated::of_records(records)]).findings.remove(0);
    let late = finding(with_a_last_core(14_000, 100));
    assert_eq!(late.title, "Cube core 3 starts late");
    assert!(late.advice.unwrap().starts_with("See what runs on core 3"));
    let slow = finding(with_a_last_core(0, 14_000));
    assert_eq!(slow.title, "Cube core 3 straggles");
    assert!(slow.advice.unwrap().contains("another die"));
}

#[test]
fn a_loss_does_not_lower_the_stake_in_a_step() {
    let stake_ns =
        |records| summarize([simulated::of_records(records)]).findings[0].stake_per_step_ns;
    let whole = with_a_last_core(0, 14_000);
    let mut lossy = whole.clone();
    lossy.retain(|it| it.core != CoreId(1) || !(5..13).contains(&(it.start.ns() / 1_000_000)));
    assert_eq!([stake_ns(whole), stake_ns(lossy)], [14_000; 2]);
}

#[test]
fn a_stall_in_a_graph_that_ran_once_is_set_against_the_other_graphs_of_its_network() {
    let cautions = |time_ns: u64| {
        let launch = |model, start_ns, end_ns| {
            let records =
                [node(0, 0, (0, 1), start_ns, end_ns), parent(0, (0, 1), start_ns, end_ns)];
            records.map(|record| Record { model: ModelIndex(model), ..record })
        };
        let usual = (0..9).flat_map(|number| launch(0, number * 20_000, number * 20_000 + 10_000));
        let records = usual.chain(launch(1, 200_000, 200_000 + time_ns));
        let summary = summarize([simulated::of_records(records)]);
        Vec::from_iter(summary.cautions.iter().map(|it| it.kind))
    };
    assert_eq!([cautions(300_000), cautions(20_000)], [vec![CautionKind::TooFewSteps], vec![]]);
}

#[test]
fn a_block_that_starts_late_is_one_finding_with_all_that_it_costs() {
    let mut records = Vec::new();
    for step in 0..20 {
        // It is late in one superkernel of four, and so no straggler in general.
        for sk_id in 0..4 {
            for block in 0..4 {
                let late_ns = if (sk_id, block) == (1, 3) { 200_000 } else { 0 };
                let start_ns = step * 5_000_000 + u64::from(sk_id) * 300_000 + late_ns;
                let (core, place) = (block.into(), (block, 4));
                let part = [
                    node(0, core, place, start_ns, start_ns + 10_000),
                    node(1, core, place, start_ns + 10_000, start_ns + 20_000),
                    parent(core, place, start_ns, start_ns + 20_000),
                ];
                records.extend(part.map(|record| Record { sk_id: ScopeId(sk_id), ..record }));
            }
        }
    }
    let findings = summarize([simulated::of_records(records)]).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|it| it.stake_per_step_ns)), [200_000]);
}

#[test]
fn a_block_that_waits_for_another_launch_has_its_own_work_at_stake() {
    let mut records = Vec::new();
    for step in 0..20 {
        let mut run = |sk_id, core, place, start_us: u64, time_us: u64| {
            let start_ns = (1_000 * step + start_us) * 1_000;
            let end_ns = start_ns + time_us * 1_000;
            let part =
                [node(0, core, place, start_ns, end_ns), parent(core, place, start_ns, end_ns)];
            records.extend(part.map(|record| Record { sk_id: ScopeId(sk_id), ..record }));
        };
        for block in 0..3 {
            run(1, block.into(), (block, 4), 0, 4);
        }
        run(2, 3, (0, 1), 1, 12);
        run(1, 3, (3, 4), 14, 4);
    }
    let findings = summarize([simulated::of_records(records)]).findings;
    let late = findings.iter().find(|it| it.kind == FindingKind::Straggler).unwrap();
    // The step would end with the other launch, at 13 us and not at 18.
    assert_eq!(late.stake_per_step_ns, 5_000);
}
