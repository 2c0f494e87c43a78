use std::collections::BTreeSet;
use std::ops::Range;

use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;
use skprof_kernel_abi::{Chip, CoreKind};

use super::layer::{Section, is_collective, is_link_task};
use super::*;
use crate::launch::assert_cores_are_orderly;
use crate::{Event, Launch};

/// One graph, on the chip whose ticks are nanoseconds.
fn plain(seed: u64) -> Job {
    Job {
        chip: Chip::Arch3510,
        batch_sizes: vec![16],
        early_start: false,
        long_superkernel_nodes: None,
        ..Job::seeded(seed)
    }
}

fn compiled<'a>(truth: &'a Truth, launch: &Launch) -> &'a Compiled {
    &truth.models[launch.model].superkernels[launch.position]
}

fn launches(truth: &Truth, rank: usize, section: Section) -> impl Iterator<Item = &Launch> {
    truth.ranks[rank].launches.iter().filter(move |it| compiled(truth, it).section == section)
}

fn events(launch: &Launch, node: u32) -> impl Iterator<Item = &Event> + Clone {
    launch.events.iter().filter(move |event| event.node_id == node)
}

fn span(launch: &Launch, node: u32) -> Range<u64> {
    let start = events(launch, node).map(|event| event.start_ticks).min().unwrap();
    let end = events(launch, node).map(|event| event.end_ticks).max().unwrap();
    start..end
}

fn ticks(event: &Event) -> f64 {
    (event.end_ticks - event.start_ticks) as f64
}

fn launch_ns(launch: &Launch) -> f64 {
    (launch.end_ns - launch.start_ns) as f64
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[track_caller]
fn assert_within(value: f64, range: Range<f64>) {
    assert!(range.contains(&value), "{value} is not in {range:?}");
}

#[test]
fn every_job_is_physically_possible() {
    let plants = Plant::ALL.map(Some).into_iter().chain([None]).cycle();
    for (seed, plant) in (0..36).zip(plants) {
        let truth = Job { steps: 6, plant, ..Job::seeded(seed) }.run();
        for rank in &truth.ranks {
            let mut events: Vec<_> = rank.launches.iter().flat_map(|it| &it.events).collect();
            events.sort_by_key(|event| event.end_ticks);
            assert_cores_are_orderly(events.into_iter().copied());
            assert!(rank.launches.is_sorted_by_key(|launch| launch.start_ns));
            assert!(rank.steps.windows(2).all(|pair| pair[0].end_ns < pair[1].start_ns));
            for step in &rank.steps {
                let launches = &rank.launches[step.launches.clone()];
                assert_eq!(launches.len(), truth.models[step.model].superkernels.len());
                assert!(launches.iter().all(|it| step.start_ns < it.start_ns));
                assert!(launches.iter().all(|it| it.end_ns < step.end_ns));
            }
        }
    }
}

#[test]
fn a_seed_gives_the_same_job_again() {
    let text = |seed| format!("{:?}", Job { steps: 2, ..Job::seeded(seed) }.run().ranks);
    assert!(text(3) == text(3));
    assert!(text(3) != text(4));
}

#[test]
fn nodes_of_one_stream_take_turns_unless_they_start_early() {
    for early_start in [false, true] {
        let truth = Job { early_start, ..plain(1) }.run();
        for launch in launches(&truth, 0, Section::Attention) {
            let [matmul, attention] = [span(launch, 1), span(launch, 2)];
            assert_eq!(attention.start < matmul.end, early_start);
            // Its work follows its predecessor's either way.
            assert!(attention.end > matmul.end + 30_000);
            // The work that outlasts a record lies in the gap.
            assert!(early_start || attention.start > matmul.end + 500);
        }
        for launch in launches(&truth, 0, Section::Projection) {
            assert!(span(launch, 1).start < span(launch, 0).end);
        }
    }
}

#[test]
fn blocks_wait_for_cores_and_second_vector_cores_idle() {
    let truth = plain(2).run();
    let is_split = |launch: &&Launch| {
        let blocks = events(launch, WHOLE_SUPERKERNEL);
        blocks.clone().map(|it| it.start_ticks).max() > blocks.map(|it| it.end_ticks).min()
    };
    assert!(launches(&truth, 0, Section::Gate).filter(is_split).count() > 60);

    let launch = launches(&truth, 0, Section::Experts).next().unwrap();
    for event in events(launch, 0) {
        let is_vector = Chip::Arch3510.core_kind(event.core) == Some(CoreKind::Vector);
        assert_eq!(ticks(event) < 1_000.0, is_vector && event.block % 2 == 1);
    }
}

#[test]
fn no_rank_leaves_a_collective_before_the_last_arrives() {
    let truth = Job { plant: Some(Plant::LateRank), ..plain(3) }.run();
    let collectives = |number: usize| {
        let rank = &truth.ranks[number];
        let fused = launches(&truth, number, Section::AllReduce).map(|launch| span(launch, 0));
        let is_link =
            |it: &&Task| matches!(&it.work, Work::Kernel(it) if is_link_task(it.operator));
        let unfused = rank.tasks.iter().filter(is_link).map(|task| task.start_ns..task.end_ns);
        let on_wall = |it: Range<u64>| rank.clock.wall_ns(it.start)..rank.clock.wall_ns(it.end);
        fused.chain(unfused).map(on_wall).collect::<Vec<_>>()
    };
    let ranks: Vec<_> = (0..4).map(collectives).collect();
    assert!(ranks[0].len() > 3 * 36);
    for at in 0..ranks[0].len() {
        let last_start = ranks.iter().map(|rank| rank[at].start).max().unwrap();
        assert!(ranks.iter().all(|rank| rank[at].end > last_start + 10_000));
    }
}

#[test]
fn graphs_take_turns_around_prefills_and_their_ids_are_out_of_order() {
    let truth = Job { steps: 100, ranks: 1, ..Job::seeded(4) }.run();
    let steps = &truth.ranks[0].steps;
    assert_eq!(steps.iter().map(|step| step.model).collect::<BTreeSet<_>>().len(), 3);
    assert_within(steps.iter().filter(|step| step.follows_prefill).count() as f64, 5.0..25.0);
    let ids = truth.models.iter().flat_map(|it| &it.superkernels).map(|it| it.superkernel.id);
    assert!(!ids.clone().is_sorted());
    assert_eq!(ids.clone().collect::<BTreeSet<_>>().len(), ids.count());
}

#[test]
fn a_superkernel_can_have_two_thousand_nodes() {
    let job = Job { long_superkernel_nodes: Some(2000), early_start: true, steps: 1, ..plain(5) };
    let truth = job.run();
    let launch = launches(&truth, 0, Section::Long(2000)).next().unwrap();
    let nodes: BTreeSet<_> = launch.events.iter().map(|event| event.node_id).collect();
    assert_eq!(nodes.len(), 2001);
}

#[test]
fn healthy_launches_vary_by_some_percent_with_a_tail_and_no_outlier() {
    let truth = Job { steps: 400, ranks: 1, ..plain(6) }.run();
    let times = || launches(&truth, 0, Section::Attention).map(launch_ns);
    let usual_ns = median(times());
    assert_within(median(times().map(|ns| (ns / usual_ns - 1.0).abs())), 0.01..0.04);
    assert_within(times().fold(0.0, f64::max) / usual_ns, 1.15..1.5);
}

/// A job with and without a plant.
struct Pair {
    healthy: Truth,
    ill: Truth,
    planted: Planted,
}

impl Pair {
    fn each(plant: Plant) -> impl Iterator<Item = Self> {
        (0..6).map(move |seed| {
            let ill = Job { plant: Some(plant), ..plain(seed) }.run();
            Self { healthy: plain(seed).run(), planted: ill.planted.clone().unwrap(), ill }
        })
    }

    /// The median of a measure over the launches at the planted place, without and with it.
    fn medians(&self, measure: impl Fn(&Launch, u32) -> f64) -> [f64; 2] {
        [&self.healthy, &self.ill].map(|truth| {
            let launches = truth.ranks[self.planted.rank.unwrap_or(0)].launches.iter();
            let there = launches.filter(|it| it.sk_id == self.planted.superkernels[0].sk_id);
            median(there.map(|launch| measure(launch, self.planted.node.unwrap())))
        })
    }

    /// How much longer the events of a rank take with the plant, of nodes that wait for nobody.
    fn slowdown(&self, rank: usize, is_wanted: impl Fn(&Launch, &Event) -> bool) -> f64 {
        let [before, after] = [&self.healthy, &self.ill].map(|truth| {
            let mut total = 0.0;
            for launch in launches(truth, rank, Section::Prolog).chain(launches(
                truth,
                rank,
                Section::Attention,
            )) {
                let nodes = launch.events.iter().filter(|it| it.node_id != WHOLE_SUPERKERNEL);
                total += nodes.filter(|it| is_wanted(launch, it)).map(ticks).sum::<f64>();
            }
            total
        });
        after / before
    }
}

#[test]
fn the_outlier_is_where_it_is_said_to_be_and_takes_twice_as_long() {
    for pair in Pair::each(Plant::Outlier) {
        let Planted { rank, step, superkernels, operator, .. } = &pair.planted;
        let [usual_ns, _] = pair.medians(|launch, _| launch_ns(launch));
        let launches = pair.ill.ranks[rank.unwrap()].launches.iter();
        let there = launches.filter(|launch| launch.sk_id == superkernels[0].sk_id);
        let slowest = there.max_by_key(|launch| launch.end_ns - launch.start_ns).unwrap();
        assert_eq!(Some(slowest.step as usize), *step);
        assert_within(launch_ns(slowest) / usual_ns, 1.7..2.3);
        assert!(!is_collective(operator.unwrap()));
    }
}

#[test]
fn the_stall_makes_its_step_longer_and_no_other() {
    for pair in Pair::each(Plant::Stall) {
        let [healthy, ill] =
            [&pair.healthy, &pair.ill].map(|truth| &truth.ranks[pair.planted.rank.unwrap()].steps);
        for (position, (before, after)) in healthy.iter().zip(ill).enumerate() {
            let [before_ns, after_ns] = [before, after].map(|it| (it.end_ns - it.start_ns) as f64);
            let is_planted = Some(position) == pair.planted.step;
            let range = if is_planted { 340_000.0..420_000.0 } else { -20_000.0..20_000.0 };
            assert_within(after_ns - before_ns, range);
        }
    }
}

#[test]
fn the_long_wait_is_a_fifth_of_the_launch() {
    for pair in Pair::each(Plant::LongWait) {
        let wait_ns = |it: &Launch, node| (span(it, node).start - span(it, node - 2).end) as f64;
        let [before_ns, after_ns] = pair.medians(wait_ns);
        let [launch_ns, _] = pair.medians(|launch, _| launch_ns(launch));
        assert!(before_ns < 2_000.0, "{before_ns}");
        assert_within((after_ns - before_ns) / launch_ns, 0.14..0.21);
    }
}

#[test]
fn stragglers_are_on_their_core_alone() {
    for pair in Pair::each(Plant::StragglingCore) {
        let rank = pair.planted.rank.unwrap();
        let is_there = |_: &Launch, event: &Event| Some(event.core) == pair.planted.core;
        assert_within(pair.slowdown(rank, is_there), 1.14..1.16);
        assert_within(pair.slowdown(rank, |launch, event| !is_there(launch, event)), 0.99..1.01);
        assert_within(pair.slowdown((rank + 1) % 4, is_there), 0.99..1.01);
    }
    for pair in Pair::each(Plant::StragglingBlock) {
        let Planted { superkernels, node, core, .. } = &pair.planted;
        let is_there = |launch: &Launch, event: &Event| {
            let is_in_superkernel = superkernels.iter().any(|it| it.sk_id == launch.sk_id);
            is_in_superkernel && Some(event.node_id) == *node && Some(event.core) == *core
        };
        assert_within(pair.slowdown(0, is_there), 1.24..1.26);
        assert_within(pair.slowdown(0, |launch, event| !is_there(launch, event)), 0.99..1.01);
    }
}

#[test]
fn the_narrow_node_has_an_eighth_of_the_vector_cores() {
    for pair in Pair::each(Plant::NarrowNode) {
        assert_eq!(pair.medians(|launch, node| events(launch, node).count() as f64), [36.0, 9.0]);
        let [before, after] = pair.medians(|it, node| median(events(it, node).map(ticks)));
        assert_within(after / before, 2.9..3.1);
    }
}

#[test]
fn serialised_nodes_no_longer_overlap() {
    for pair in Pair::each(Plant::SerialisedNodes) {
        let lead = |it: &Launch, node| span(it, node - 1).end as f64 - span(it, node).start as f64;
        let [before_ns, after_ns] = pair.medians(lead);
        assert!(before_ns > 5_000.0 && after_ns < 0.0, "{before_ns}, {after_ns}");
    }
}

#[test]
fn only_the_planted_rank_is_slow_or_late() {
    for pair in Pair::each(Plant::SlowRank) {
        for rank in 0..4 {
            let range = if Some(rank) == pair.planted.rank { 1.09..1.11 } else { 0.99..1.01 };
            assert_within(pair.slowdown(rank, |_, _| true), range);
        }
    }
    for pair in Pair::each(Plant::LateRank) {
        let late = &pair.ill.ranks[pair.planted.rank.unwrap()];
        let other = &pair.ill.ranks[(pair.planted.rank.unwrap() + 1) % 4];
        let lag_ns = |(ours, theirs): (&Step, &Step)| {
            (late.clock.wall_ns(ours.start_ns) - other.clock.wall_ns(theirs.start_ns)) as f64
        };
        assert_within(median(late.steps.iter().zip(&other.steps).map(lag_ns)), 50_000.0..70_000.0);
    }
}
