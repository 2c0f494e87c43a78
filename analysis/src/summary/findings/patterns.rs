//! What one superkernel does in launch after launch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use skprof_formats::units::ratio;

use super::stragglers::spot_of;
use super::{Detection, FindingFacts, HABIT, LEAST_NS, LEAST_SHARE};
use crate::measure::{KINDS, NodeTally, is_collective, other_kind};
use crate::order::ProgramOrder;
use crate::path::{Saving, Spot};
use crate::summary::pool::{Member, MemberKey, Pool};
use crate::{CoreId, CoreKind, FindingPlace, NodeId};

/// By model id. Each is worked out when it is first needed.
type Orders<'a> = BTreeMap<&'a str, ProgramOrder>;

/// Of each kind, only so many of the longest nodes are tried against each other.
const MOST_RIVALS: usize = 64;

struct Pattern {
    facts: FindingFacts,
    node: NodeId,
    /// Where its time is lost.
    spot: Spot,
    core: Option<CoreId>,
    stake_ns: u64,
}

/// A pattern, and the superkernel that has it.
struct PatternMatch<'a> {
    key: &'a MemberKey,
    member: &'a Member,
    pattern: Pattern,
}

impl PatternMatch<'_> {
    fn saving(&self) -> Saving {
        let Pattern { spot, stake_ns, .. } = self.pattern;
        Saving {
            model: self.key.model.clone(),
            superkernel: self.key.sk_id,
            spot,
            change_ns: -ratio(stake_ns as f64, self.member.tally.time.count() as f64),
            total_ns: stake_ns,
        }
    }
}

/// The patterns of all superkernels; those of one node of a family make one finding.
///
/// `cores` is the number of each kind in use, and `slow_cores` are those that always straggle.
pub fn patterns(
    pool: &Pool,
    ranks: u64,
    cores: [usize; 2],
    slow_cores: &[CoreId],
) -> Vec<Detection> {
    let mut groups: BTreeMap<_, Vec<PatternMatch<'_>>> = BTreeMap::new();
    let mut orders = Orders::default();
    for (key, member) in &pool.members {
        let mut patterns = patterns_of(member, cores, slow_cores);
        patterns.extend(no_overlap(key, member, &mut orders));
        for pattern in patterns {
            let group =
                (pattern.facts.kind(), key.family, member.position(pattern.node), pattern.core);
            groups.entry(group).or_default().push(PatternMatch { key, member, pattern });
        }
    }
    let least_ns = pool.total_ns() as f64 * LEAST_SHARE;
    let detection = |group: Vec<PatternMatch<'_>>| {
        let stake_ns = group.iter().map(|it| it.pattern.stake_ns).fold(0, u64::saturating_add);
        let alike = group.len() as u64 - 1;
        let savings = group.iter().map(PatternMatch::saving).collect();
        let PatternMatch { key, member, pattern } =
            group.into_iter().max_by_key(|it| it.pattern.stake_ns)?;
        let MemberKey { sk_id, model, family, .. } = key;
        (stake_ns as f64 > least_ns).then(|| Detection {
            facts: pattern.facts,
            // Ranks run side by side, so mending all of them saves the time of one.
            stake_ns: stake_ns / ranks,
            place: FindingPlace {
                family: Some(pool.family_ids[*family].clone()),
                superkernel: Some(*sk_id),
                model: Some(model.clone()),
                node: Some(pattern.node),
                operator: Some(member.operator(pattern.node)),
                core: pattern.core,
                ..FindingPlace::default()
            },
            alike,
            savings,
        })
    };
    groups.into_values().filter_map(detection).collect()
}

fn patterns_of(member: &Member, cores: [usize; 2], slow_cores: &[CoreId]) -> Vec<Pattern> {
    let launch_ns = member.tally.time.median();
    let mut patterns = Vec::new();
    for (&id, node) in &member.tally.nodes {
        patterns.extend(long_wait(id, node, launch_ns));
        patterns.extend(idle_cores(member, id, node, cores));
        for kind in KINDS {
            patterns.extend(straggling_block(id, node, kind, slow_cores));
        }
    }
    // A block that starts late is late in all the nodes that follow.
    let mut late_cores = BTreeSet::new();
    patterns.retain(|it| !it.facts.is_late_start() || late_cores.insert(it.core));
    patterns
}

fn long_wait(id: NodeId, node: &NodeTally, launch_ns: f64) -> Option<Pattern> {
    let wait_ns = node.wait.median();
    (wait_ns >= LEAST_NS.max(launch_ns / 10.0)).then(|| Pattern {
        facts: FindingFacts::LongWait { node: id, wait_ns, launch_ns },
        node: id,
        spot: Spot::WaitBefore(id),
        core: None,
        stake_ns: node.wait.total_ns(),
    })
}

fn idle_cores(member: &Member, id: NodeId, node: &NodeTally, cores: [usize; 2]) -> Option<Pattern> {
    let blocks = |kind: CoreKind| node.sides[kind as usize].blocks;
    let used = |kind: CoreKind| ratio(blocks(kind).into(), cores[kind as usize] as f64);
    let kind = KINDS.into_iter().max_by(|&a, &b| used(a).total_cmp(&used(b)))?;
    let alone_ns = work_ns(node).saturating_sub(node.overlap_ns);
    let is_narrow = used(kind) < 0.25;
    let is_long = alone_ns as f64 >= LEAST_NS * node.time.count() as f64;
    // A collective is bound by the links, not by its cores.
    (is_narrow && is_long && !is_collective(&member.operator(id))).then(|| Pattern {
        facts: FindingFacts::IdleCores {
            node: id,
            node_ns: node.time.median(),
            kind,
            blocks: blocks(kind),
            cores: cores[kind as usize],
        },
        node: id,
        spot: Spot::Node(id),
        core: None,
        stake_ns: (alone_ns as f64 * (1.0 - used(kind))) as u64,
    })
}

/// A core that straggles in one node, as when a kernel gives the remainder to one block.
fn straggling_block(
    id: NodeId,
    node: &NodeTally,
    kind: CoreKind,
    slow_cores: &[CoreId],
) -> Option<Pattern> {
    let side = &node.sides[kind as usize];
    let last = side.usual_straggler().filter(|it| !slow_cores.contains(&it.core))?;
    let times_last = u64::from(last.times);
    let lag_ns = last.lag_ns as f64 / times_last as f64;
    let is_habit = times_last >= HABIT && ratio(times_last as f64, side.launches as f64) >= 0.9;
    let least_lag_ns = (node.time.median() / 10.0).max(LEAST_NS / 2.0);
    (is_habit && lag_ns >= least_lag_ns).then_some(Pattern {
        facts: FindingFacts::StragglingBlock {
            node: id,
            kind,
            core: last.core,
            times_last,
            launches: side.launches,
            lag_ns,
            starts_late: last.starts_late(),
        },
        node: id,
        spot: spot_of(last, id),
        core: Some(last.core),
        stake_ns: last.lag_ns,
    })
}

/// The two nodes that would save most by running side by side, as the graph allows.
///
/// Without the graph nothing is known to be independent: even nodes of different streams may be
/// tied by an event.
fn no_overlap<'a>(key: &'a MemberKey, member: &Member, orders: &mut Orders<'a>) -> Option<Pattern> {
    let graph = member.graph.as_ref()?;
    let launches = member.tally.time.count() as f64;
    let only_on = |kind: CoreKind| {
        let nodes = member.tally.nodes.iter().map(|(&id, node)| (id, &**node));
        let mut nodes: Vec<_> = nodes
            .filter(|(_, node)| node.sides[other_kind(kind) as usize].launches == 0)
            .filter(|(_, node)| work_ns(node) as f64 >= LEAST_NS * launches)
            .filter(|(_, node)| node.overlap_ns <= work_ns(node) / 100)
            .map(|(id, node)| (id, work_ns(node)))
            .collect();
        nodes.sort_by_key(|&(_, work_ns)| Reverse(work_ns));
        nodes.truncate(MOST_RIVALS);
        nodes
    };
    let [on_cube, on_vector] = KINDS.map(only_on);
    let pairs =
        on_cube.iter().flat_map(|&cube| on_vector.iter().map(move |&vector| (cube, vector)));
    let independent = pairs.filter(|&((cube, _), (vector, _))| {
        let order = orders.entry(&key.model).or_insert_with(|| ProgramOrder::of(graph));
        order.are_independent(key.sk_id, [cube, vector])
    });
    let ((cube, cube_ns), (vector, vector_ns)) =
        independent.max_by_key(|&((_, cube_ns), (_, vector_ns))| cube_ns.min(vector_ns))?;
    Some(Pattern {
        facts: FindingFacts::NoOverlap {
            cube_operator: member.operator(cube),
            vector_operator: member.operator(vector),
            cube_ns: cube_ns as f64 / launches,
            vector_ns: vector_ns as f64 / launches,
        },
        node: cube,
        // The later one is held up.
        spot: Spot::Node(cube.max(vector)),
        core: None,
        stake_ns: cube_ns.min(vector_ns),
    })
}

/// A node's total time, without the waits inside it.
fn work_ns(node: &NodeTally) -> u64 {
    node.time.total_ns().saturating_sub(node.inner_wait_ns)
}
