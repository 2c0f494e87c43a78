//! What is worth a look, ranked by the time at stake. docs/summary.md lists the thresholds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skprof_formats::data::CoreKind;

use super::cores::{CONTEST_BLOCKS, Cores};
use super::pool::{Member, MemberKey, Pool};
use super::rows::{Collectives, Finding, FindingKind, FindingPlace, RankRow, SlowRow};
use crate::measure::naming::is_collective;
use crate::measure::profile::Straggler;
use crate::measure::{Distribution, KINDS, NodeTally, Profile};
use skprof_formats::units::{count, counted, percent, ratio, time};

/// A pattern that costs less than this share of the launch time is not worth a line.
const LEAST_SHARE: f64 = 0.005;
/// Anything shorter than this in a launch is the ordinary cost of synchronising.
const LEAST_NS: f64 = 2_000.0;
/// So many launches in a row are no coincidence.
const HABIT: u64 = 5;
/// The most findings of one kind, so that one kind cannot bury the others.
const MOST_OF_A_KIND: usize = 5;

fn kind_name(kind: CoreKind) -> &'static str {
    if kind == CoreKind::Cube { "Cube" } else { "Vector" }
}

/// A slow launch, if it lies far outside the spread of its superkernel's `times`.
pub fn outlier(slow: &SlowRow, times: &Distribution) -> Option<Finding> {
    let least_ns = (slow.median_ns / 2.0).max(10.0 * times.mad()).max(5_000.0);
    if times.count() < 3 || slow.excess_ns < least_ns {
        return None;
    }
    let cause = slow.cause.as_ref();
    let grew = cause.map(|it| format!("; {} grew by {}", it.describe(), time(it.excess_ns)));
    Some(Finding {
        kind: FindingKind::Outlier,
        stake_ns: slow.excess_ns as u64,
        title: format!("Launch {} is an outlier", slow.launch),
        evidence: format!(
            "It took {} in step {}, against a median of {}{}",
            time(slow.duration_ns as f64),
            slow.step,
            time(slow.median_ns),
            grew.unwrap_or_default(),
        ),
        place: FindingPlace {
            family: Some(slow.family.clone()),
            superkernel: Some(slow.superkernel),
            model: Some(slow.model.clone()),
            node: cause.map(|it| it.node),
            operator: cause.map(|it| it.operator.clone()),
            launch: Some(slow.launch),
            rank: Some(slow.launch.rank()),
            core: None,
        },
    })
}

/// The cores of one rank that end last in most of the nodes that they run.
pub fn straggling_cores(
    rank: u32,
    label: Option<&str>,
    profile: &Profile,
    cores: &Cores,
) -> Vec<Finding> {
    let mut lasts: BTreeMap<(u16, CoreKind), Straggler> = BTreeMap::new();
    let mut total_ns = 0.0;
    for tally in profile.superkernels.values() {
        total_ns += tally.time.total_ns() as f64;
        let sides = tally.nodes.values().flat_map(|node| node.sides.iter().zip(KINDS));
        for (side, kind) in sides.filter(|(side, _)| side.blocks >= CONTEST_BLOCKS) {
            side.stragglers
                .iter()
                .for_each(|&it| lasts.entry((it.core, kind)).or_default().add(it));
        }
    }
    let finding = |((core, kind), last): ((u16, CoreKind), Straggler)| {
        let (times, contests) = (u64::from(last.times), cores.0.get(usize::from(core))?.contests);
        let habit = times >= HABIT && ratio(times as f64, contests as f64) >= 0.75;
        (habit && last.lag_ns as f64 > total_ns * LEAST_SHARE).then(|| Finding {
            kind: FindingKind::Straggler,
            stake_ns: last.lag_ns,
            title: match label {
                Some(label) => format!("{} core {core} of {label} straggles", kind_name(kind)),
                None => format!("{} core {core} straggles", kind_name(kind)),
            },
            evidence: format!(
                "It ended last in {} of the {} that it ran, and held each up by {} on average",
                count(times),
                counted(contests, "node"),
                time(last.lag_ns as f64 / times as f64),
            ),
            place: FindingPlace { rank: Some(rank), core: Some(core), ..FindingPlace::default() },
        })
    };
    lasts.into_iter().filter_map(finding).collect()
}

/// Something that one superkernel does in launch after launch.
struct Pattern {
    kind: FindingKind,
    node: u32,
    core: Option<u16>,
    stake_ns: u64,
    title: String,
    evidence: String,
}

/// The patterns of all superkernels; those of one node of a family make one finding.
///
/// `cores` is the number of each kind in use, and `known` holds the cores that always straggle.
pub fn patterns(pool: &Pool, ranks: u64, cores: [usize; 2], known: &[u16]) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<(&MemberKey, &Member, Pattern)>> = BTreeMap::new();
    for (key, member) in &pool.members {
        let launch_ns = member.tally.time.median();
        let by_node = member.tally.nodes.iter().flat_map(|(&id, node)| {
            let straggles = |kind| straggling_block(member, id, node, kind, known);
            let [cube, vector] = KINDS.map(straggles);
            [
                long_wait(member, id, node, launch_ns),
                idle_cores(member, id, node, cores),
                cube,
                vector,
            ]
        });
        for pattern in by_node.chain([no_overlap(member)]).flatten() {
            let group = (pattern.kind, key.2, member.position(pattern.node), pattern.core);
            groups.entry(group).or_default().push((key, member, pattern));
        }
    }
    let least_ns = pool.total_ns() as f64 * LEAST_SHARE;
    let finding = |group: Vec<(&MemberKey, &Member, Pattern)>| {
        let stake_ns = group.iter().fold(0u64, |sum, it| sum.saturating_add(it.2.stake_ns));
        let others = match group.len() as u64 - 1 {
            0 => String::new(),
            more => format!("; likewise in {} of its family", counted(more, "other")),
        };
        let ((id, model, family), member, worst) =
            group.into_iter().max_by_key(|it| it.2.stake_ns)?;
        (stake_ns as f64 > least_ns).then(|| Finding {
            kind: worst.kind,
            // Ranks run side by side, so mending all of them saves the time of one.
            stake_ns: stake_ns / ranks,
            title: worst.title,
            evidence: format!("In superkernel {id} {}{others}", worst.evidence),
            place: FindingPlace {
                family: Some(pool.family_ids[*family].clone()),
                superkernel: Some(*id),
                model: Some(model.clone()),
                node: Some(worst.node),
                operator: Some(member.operator(worst.node)),
                core: worst.core,
                ..FindingPlace::default()
            },
        })
    };
    groups.into_values().filter_map(finding).collect()
}

fn long_wait(member: &Member, id: u32, node: &NodeTally, launch_ns: f64) -> Option<Pattern> {
    let wait_ns = node.wait.median();
    (wait_ns >= LEAST_NS.max(launch_ns / 10.0)).then(|| Pattern {
        kind: FindingKind::LongWait,
        node: id,
        core: None,
        stake_ns: node.wait.total_ns(),
        title: format!("Long wait before {}", member.operator(id)),
        evidence: format!(
            "nothing runs for {} before node {id}, {} of the launch",
            time(wait_ns),
            percent(ratio(wait_ns, launch_ns)),
        ),
    })
}

fn idle_cores(member: &Member, id: u32, node: &NodeTally, cores: [usize; 2]) -> Option<Pattern> {
    let used = |kind: &CoreKind| {
        ratio(node.sides[*kind as usize].blocks.into(), cores[*kind as usize] as f64)
    };
    let kind = KINDS.into_iter().max_by(|a, b| used(a).total_cmp(&used(b)))?;
    let alone_ns = node.time.total_ns().saturating_sub(node.overlap_ns);
    let is_narrow = used(&kind) < 0.25 && alone_ns as f64 >= LEAST_NS * node.time.count() as f64;
    // A collective is bound by the links, not by its cores.
    (is_narrow && !is_collective(&member.operator(id))).then(|| Pattern {
        kind: FindingKind::IdleCores,
        node: id,
        core: None,
        stake_ns: (alone_ns as f64 * (1.0 - used(&kind))) as u64,
        title: format!("{} leaves most cores idle", member.operator(id)),
        evidence: format!(
            "node {id} runs for {} on {} of {} {} cores",
            time(node.time.median()),
            node.sides[kind as usize].blocks,
            cores[kind as usize],
            kind_name(kind),
        ),
    })
}

/// A core that straggles in one node, as when a kernel gives the remainder to one block.
fn straggling_block(
    member: &Member,
    id: u32,
    node: &NodeTally,
    kind: CoreKind,
    known: &[u16],
) -> Option<Pattern> {
    let side = &node.sides[kind as usize];
    let last = side.usual_straggler().filter(|it| !known.contains(&it.core))?;
    let (times, lag_ns) = (u64::from(last.times), last.lag_ns as f64 / f64::from(last.times));
    let habit = times >= HABIT && ratio(times as f64, side.launches as f64) >= 0.9;
    (habit && lag_ns >= (node.time.median() / 10.0).max(LEAST_NS / 2.0)).then(|| Pattern {
        kind: FindingKind::Straggler,
        node: id,
        core: Some(last.core),
        stake_ns: last.lag_ns,
        title: format!(
            "{} core {} straggles in {}",
            kind_name(kind),
            last.core,
            member.operator(id)
        ),
        evidence: format!(
            "it ended node {id} last in {} of {}, by {} on average",
            count(times),
            counted(side.launches, "launch"),
            time(lag_ns),
        ),
    })
}

fn no_overlap(member: &Member) -> Option<Pattern> {
    let tally = &member.tally;
    let only_on = |kind: usize| {
        let nodes = tally.nodes.iter().filter(|(_, node)| node.sides[1 - kind].launches == 0);
        let total_ns =
            nodes.clone().fold(0u64, |sum, (_, it)| sum.saturating_add(it.time.total_ns()));
        Some((*nodes.max_by_key(|(_, node)| node.time.total_ns())?.0, total_ns))
    };
    let ((cube, cube_ns), (vector, vector_ns)) = (only_on(0)?, only_on(1)?);
    let (stake_ns, launches) = (cube_ns.min(vector_ns), tally.time.count() as f64);
    let never = tally.overlap_ns <= stake_ns / 100 && stake_ns as f64 >= LEAST_NS * launches;
    never.then(|| Pattern {
        kind: FindingKind::NoOverlap,
        node: cube,
        core: None,
        stake_ns,
        title: format!(
            "Cube and Vector never overlap: {} and {}",
            member.operator(cube),
            member.operator(vector)
        ),
        evidence: format!(
            "Cube-only nodes take {} and Vector-only nodes {} of a launch, one after the other",
            time(cube_ns as f64 / launches),
            time(vector_ns as f64 / launches),
        ),
    })
}

/// A rank that is clearly slower than the median rank in a family, which `name` names.
pub fn slow_rank(rank: &RankRow, name: impl Fn(&str) -> String) -> Option<Finding> {
    let family = rank.slowest().filter(|it| it.launches >= 3 && it.ratio >= 1.05)?;
    let stake_ns = rank.excess_ns.max(family.excess_ns());
    (stake_ns > rank.total_ns as f64 * LEAST_SHARE).then(|| Finding {
        kind: FindingKind::SlowRank,
        stake_ns: stake_ns as u64,
        title: format!("Rank{} is slow", rank.label.trim_start_matches("rank")),
        evidence: format!(
            "Its launches of {} take {}, {} more than on the median rank",
            name(&family.family),
            time(family.typical_ns),
            percent(family.ratio - 1.0),
        ),
        place: FindingPlace {
            rank: Some(rank.rank),
            family: Some(family.family.clone()),
            ..FindingPlace::default()
        },
    })
}

/// A rank that the others wait for at most collectives, by more than the clocks' error.
pub fn late_rank(collectives: &Collectives) -> Option<Finding> {
    let least_ns = LEAST_NS + collectives.error_ns? as f64;
    let mut late: BTreeMap<u32, (Distribution, f64)> = BTreeMap::new();
    for row in collectives.rows.iter().filter(|row| row.last_share >= 0.75) {
        if let Some(lag_ns) = row.lag.p50_ns.filter(|&ns| ns > least_ns) {
            let (lags, stake_ns) = late.entry(row.last_rank).or_default();
            lags.add(lag_ns as u64);
            // A rank that is late at one collective of a step may be just as late at the next
            // without costing more, so the worst one stands for the step.
            *stake_ns = stake_ns.max(row.lag.total_ns as f64);
        }
    }
    let (rank, (lags, stake_ns)) = late.into_iter().max_by_key(|(_, (lags, _))| lags.count())?;
    let all = collectives.rows.len() as u64;
    (lags.count() * 2 > all).then(|| Finding {
        kind: FindingKind::LateRank,
        stake_ns: stake_ns as u64,
        title: format!("Rank {rank} arrives last at collectives"),
        evidence: format!(
            "It is usually last at {} of {}, by {}; {}",
            count(lags.count()),
            counted(all, "collective"),
            time(lags.median()),
            collectives.clock,
        ),
        place: FindingPlace { rank: Some(rank), ..FindingPlace::default() },
    })
}

/// The most at stake first.
pub fn ranked(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse(finding.stake_ns));
    let mut counts: BTreeMap<FindingKind, usize> = BTreeMap::new();
    findings.retain(|finding| {
        let count = counts.entry(finding.kind).or_default();
        *count += 1;
        *count <= MOST_OF_A_KIND
    });
    findings
}
