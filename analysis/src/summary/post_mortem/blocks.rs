//! How far each block of a launch has come.

use rustc_hash::FxHashSet;
use skprof_formats::data::{CoreId, CoreKind, DeviceTime, NodeId, Record};

use super::plan::{NodeRun, Plan};
use crate::measure::KINDS;
use crate::order::Half;

/// What a recording says of its cores, beyond one launch.
pub trait CoreFacts {
    /// Whether the core has a record that ends after this instant.
    fn goes_on_after(&self, core: CoreId, time: DeviceTime) -> bool;
    /// Whether records of the core may be missing. `None` is a core that could be any.
    fn is_unrecorded(&self, core: Option<CoreId>) -> bool;
}

/// One block. Its counts are of its own `nodes`, from the first.
pub struct Block {
    pub kind: CoreKind,
    pub core: Option<CoreId>,
    nodes: Vec<NodeId>,
    /// Those that records show it to have finished.
    reported: usize,
    /// The same, with those that the order proves.
    finished: usize,
    /// The most that it can have finished, with what its cache may hold.
    most_finished: usize,
    pub has_ended: bool,
    pub is_unrecorded: bool,
}

impl Block {
    /// All blocks of a launch whose `records` last until `end`.
    pub fn all(
        plan: &Plan,
        records: &[Record],
        end: DeviceTime,
        proven: &FxHashSet<Half>,
        facts: &impl CoreFacts,
    ) -> Vec<Self> {
        let mut blocks = Vec::new();
        for kind in KINDS {
            for (number, &core) in (0..=u8::MAX).zip(&plan.cores[kind as usize]) {
                let runs = plan.runs[kind as usize].iter().filter(|run| number < run.blocks);
                let runs: Vec<NodeRun> = runs.copied().collect();
                let own = || records.iter().filter(|it| (it.kind, it.block) == (kind, number));
                let last_end = own().map(|it| it.end).max().unwrap_or(end);
                let has_ended = own().any(Record::is_superkernel)
                    || core.is_some_and(|core| facts.goes_on_after(core, last_end));
                // The stock recorder leaves out records of no length, so they are not counted.
                let newest = own().map(|it| it.node_id).max();
                let reported = match has_ended {
                    true => runs.len(),
                    false => runs.iter().take_while(|run| Some(run.node) <= newest).count(),
                };
                let is_unrecorded = !has_ended && facts.is_unrecorded(core);
                let next_flush = (reported + 1..runs.len()).find(|&at| runs[at].flushes);
                let most_finished = next_flush.filter(|_| !is_unrecorded).unwrap_or(runs.len());
                let is_proven = |run: &NodeRun| proven.contains(&Half { node: run.node, kind });
                let by_order = runs.iter().rposition(is_proven).map_or(0, |at| at + 1);
                // If more is missing than a cache explains, the order is no guide to this core.
                let is_explained = (reported..=most_finished).contains(&by_order);
                blocks.push(Self {
                    kind,
                    core,
                    nodes: runs.iter().map(|run| run.node).collect(),
                    reported,
                    finished: if is_explained { by_order } else { reported },
                    most_finished,
                    has_ended,
                    is_unrecorded,
                });
            }
        }
        blocks
    }

    pub fn runs(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// The first of its nodes that it has not reported.
    pub fn first_unreported(&self) -> Option<NodeId> {
        self.nodes.get(self.reported).copied()
    }

    /// The first that it is not known to have finished.
    pub fn next_node(&self) -> Option<NodeId> {
        self.nodes.get(self.finished).copied()
    }

    pub fn lacks_record_of(&self, node: NodeId) -> bool {
        self.nodes[self.reported..].binary_search(&node).is_ok()
    }

    /// Whether it runs the node, and is not known to have finished it.
    pub fn may_owe(&self, node: NodeId) -> bool {
        self.nodes[self.finished..].binary_search(&node).is_ok()
    }

    /// Whether it runs the node, and cannot have finished it.
    pub fn owes(&self, node: NodeId) -> bool {
        self.nodes[self.most_finished..].binary_search(&node).is_ok()
    }

    /// The nodes that it may be in.
    pub fn possible_nodes(&self) -> &[NodeId] {
        &self.nodes[self.finished..self.nodes.len().min(self.most_finished + 1)]
    }
}

/// The cores of some blocks in order, and the number of blocks whose core is unknown.
pub fn cores_of<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> (Vec<CoreId>, usize) {
    let mut cores = Vec::new();
    let mut unplaced = 0;
    for block in blocks {
        cores.extend(block.core);
        unplaced += usize::from(block.core.is_none());
    }
    cores.sort_unstable();
    cores.dedup();
    (cores, unplaced)
}
