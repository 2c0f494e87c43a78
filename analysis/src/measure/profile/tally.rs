//! Running statistics of a superkernel and its nodes. They merge, over ranks or over a family.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skprof_formats::data::{CoreId, NodeId};

use crate::measure::distribution::search;
use crate::measure::launch::most_blocks;
use crate::measure::overlap::Overlap;
use crate::measure::{Distribution, KINDS, Launch, NodeSpan};

/// A large model has thousands of distributions for each rank, so theirs are exact only while small.
const EXACT_LAUNCH_TIMES: u32 = 256;
const EXACT_NODE_TIMES: u32 = 64;

/// The complete launches of one superkernel, or of several with the same nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Launch times.
    pub time: Distribution,
    /// The waits that no node follows.
    pub tail: Distribution,
    /// The sum of the overlaps.
    pub overlap_ns: u64,
    /// The most blocks that it was launched with on each kind of core.
    pub blocks: [u8; 2],
    /// The launches that were left out.
    pub partial_launches: u64,
    /// Those of them that are ambiguous.
    pub ambiguous_launches: u64,
    /// Its nodes by id. Most have a few, and a map reserves room for eleven, so they are boxed.
    pub nodes: BTreeMap<NodeId, Box<NodeTally>>,
}

/// One node in complete launches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeTally {
    /// Node times.
    pub time: Distribution,
    /// The waits before it.
    pub wait: Distribution,
    /// The sum of the waits inside it.
    pub inner_wait_ns: u64,
    /// The sum of its parts of the launch times.
    pub own_ns: u64,
    /// The sum of the overlaps within its time.
    pub overlap_ns: u64,
    /// Its blocks on each kind of core.
    pub sides: [SideTally; 2],
}

/// One node on one kind of core.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SideTally {
    /// The launches in which it ran on this kind.
    pub launches: u64,
    /// The most blocks that it had.
    pub blocks: u8,
    /// The sum of its imbalances.
    pub imbalance: f64,
    /// The cores that ended last, in order of core.
    pub stragglers: Vec<Straggler>,
}

/// How often a core ended last.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Straggler {
    /// The core.
    pub core: CoreId,
    /// The times that it ended last.
    pub times: u32,
    /// The time by which it held the node up.
    pub lag_ns: u64,
    /// The part of that which a longer block can account for. The rest is a late start.
    pub slowness_ns: u64,
}

impl Tally {
    pub(super) fn small() -> Self {
        Self {
            time: Distribution::exact_up_to(EXACT_LAUNCH_TIMES),
            tail: Distribution::exact_up_to(EXACT_NODE_TIMES),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, launch: &Launch<'_>, overlap: Overlap<'_>) {
        self.time.add(launch.duration_ns());
        self.tail.add(launch.tail_ns());
        self.overlap_ns = self.overlap_ns.saturating_add(overlap.total_ns);
        self.blocks = most_blocks(self.blocks, launch.blocks);
        for (span, &overlap_ns) in launch.nodes.iter().zip(overlap.by_node_ns) {
            self.nodes
                .entry(span.id)
                .or_insert_with(|| NodeTally::small().into())
                .add(span, overlap_ns);
        }
    }

    /// Only what a launch is set against: the launch times, and the medians of their parts.
    pub(super) fn as_yardstick(&self) -> Self {
        let node = |id: NodeId, node: &NodeTally| {
            let (time, wait) = (node.time.middle(), node.wait.middle());
            (id, Box::new(NodeTally { time, wait, ..NodeTally::default() }))
        };
        Self {
            time: self.time.clone(),
            tail: self.tail.middle(),
            nodes: self.nodes.iter().map(|(&id, tally)| node(id, tally)).collect(),
            ..Self::default()
        }
    }

    /// Adds another's launches. Its nodes go where `place` says, given their ids.
    pub fn merge(&mut self, other: &Self, place: impl Fn(NodeId) -> NodeId) {
        self.time.merge(&other.time);
        self.tail.merge(&other.tail);
        self.overlap_ns = self.overlap_ns.saturating_add(other.overlap_ns);
        self.blocks = most_blocks(self.blocks, other.blocks);
        self.partial_launches += other.partial_launches;
        self.ambiguous_launches += other.ambiguous_launches;
        for (&id, node) in &other.nodes {
            self.nodes.entry(place(id)).or_default().merge(node);
        }
    }
}

impl NodeTally {
    fn small() -> Self {
        let small = || Distribution::exact_up_to(EXACT_NODE_TIMES);
        Self { time: small(), wait: small(), ..Self::default() }
    }

    fn add(&mut self, span: &NodeSpan, overlap_ns: u64) {
        self.time.add(span.duration_ns());
        self.wait.add(span.wait_ns);
        self.inner_wait_ns = self.inner_wait_ns.saturating_add(span.inner_wait_ns);
        self.own_ns = self.own_ns.saturating_add(span.own_ns);
        self.overlap_ns = self.overlap_ns.saturating_add(overlap_ns);
        for (tally, kind) in self.sides.iter_mut().zip(KINDS) {
            let Some(side) = span.on(kind) else { continue };
            tally.launches += 1;
            tally.blocks = tally.blocks.max(side.blocks);
            tally.imbalance += side.imbalance();
            if let Some(core) = side.straggler() {
                let lag_ns = span.lag_ns(kind);
                let slowness_ns = lag_ns.min(side.surplus_ns());
                tally.count(Straggler { core, times: 1, lag_ns, slowness_ns });
            }
        }
    }

    /// Adds another's launches.
    pub fn merge(&mut self, other: &Self) {
        self.time.merge(&other.time);
        self.wait.merge(&other.wait);
        self.inner_wait_ns = self.inner_wait_ns.saturating_add(other.inner_wait_ns);
        self.own_ns = self.own_ns.saturating_add(other.own_ns);
        self.overlap_ns = self.overlap_ns.saturating_add(other.overlap_ns);
        for (ours, theirs) in self.sides.iter_mut().zip(&other.sides) {
            ours.launches += theirs.launches;
            ours.blocks = ours.blocks.max(theirs.blocks);
            ours.imbalance += theirs.imbalance;
            for &straggler in &theirs.stragglers {
                ours.count(straggler);
            }
        }
    }
}

impl SideTally {
    fn count(&mut self, new: Straggler) {
        match search(&self.stragglers, new.core, |it| it.core) {
            Ok(at) => self.stragglers[at].add(new),
            Err(at) => self.stragglers.insert(at, new),
        }
    }

    /// The core that ended last most often; of several, the lowest.
    pub fn usual_straggler(&self) -> Option<Straggler> {
        self.stragglers.iter().rev().max_by_key(|it| it.times).copied()
    }
}

impl Straggler {
    /// Adds the counts of the same core from elsewhere.
    pub fn add(&mut self, other: Self) {
        self.times = self.times.saturating_add(other.times);
        self.lag_ns = self.lag_ns.saturating_add(other.lag_ns);
        self.slowness_ns = self.slowness_ns.saturating_add(other.slowness_ns);
    }

    /// Whether it ends last because its blocks start late, and not because they take long.
    pub fn starts_late(&self) -> bool {
        // A slow core starts late too, where nothing makes the others wait for it between nodes.
        const LEAST_FACTOR: u64 = 8;
        self.slowness_ns < self.lag_ns / LEAST_FACTOR
    }
}
