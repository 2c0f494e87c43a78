//! Where one launch stands whose records have stopped.
//!
//! A node's record stays in its core's cache until the flush that ends the core's next node. So a
//! core may have finished one node more than it has reported, and never two.
//!
//! ```text
//!            node 0   node 1   node 2        # reported
//! core 25      #        #        ?           ? not reported, and perhaps finished
//! core 26      #        #        ?           - not finished
//! core 27      #        ?        -
//!
//! readings:          core 27  core 27
//! ```
//!
//! Node ids follow the order of the work, so all nodes before the one that is stuck do finish. That
//! one therefore lies between the first node with a `?` and the first with a `-`. Each of those is a
//! *reading*. Its cores are those with a `-`, or if there is none, those with a `?`.

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, DeviceTime, NodeId, Record, SuperkernelKey};

use super::blocks::{Block, CoreFacts, cores_of};
use super::order::Order;
use super::plan::Plan;
use crate::explain::Labels;
use crate::order::{Awaits, Half};
use crate::{AwaitedKind, LaunchFate, LaunchReading, Rank, Unfinished, WaitingCores};

pub struct StoppedLaunch<'a> {
    labels: &'a Labels,
    key: SuperkernelKey,
    nodes: Vec<NodeId>,
    order: Order<'a>,
    blocks: Vec<Block>,
}

impl<'a> StoppedLaunch<'a> {
    /// A launch whose `records`, if it has any, last until `end`.
    pub fn of(
        labels: &'a Labels,
        key: SuperkernelKey,
        plan: Plan,
        records: &[Record],
        end: DeviceTime,
        facts: &impl CoreFacts,
    ) -> Self {
        let order = Order::of(labels.superkernel(key).and_then(|it| it.queues.as_deref()));
        let blocks = Block::all(&plan, records, end, &order.finished(records), facts);
        Self { labels, key, nodes: plan.nodes, order, blocks }
    }

    fn open_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !block.has_ended)
    }

    /// Whether a block has not ended it, though its core was being recorded.
    pub fn is_seen_to_be_open(&self) -> bool {
        self.open_blocks().any(|block| !block.is_unrecorded)
    }

    pub fn is_open(&self) -> bool {
        self.blocks.is_empty() || self.open_blocks().next().is_some()
    }

    pub fn most_blocks_ended(&self) -> bool {
        2 * self.open_blocks().count() < self.blocks.len()
    }

    /// The core of each block that has not ended it, if that is known.
    pub fn open_cores(&self) -> impl Iterator<Item = Option<CoreId>> {
        self.open_blocks().map(|block| block.core)
    }

    /// Each place that may hold it up. If the runtime has `blamed` cores, the places of those.
    pub fn readings(&self, blamed: &[CoreId]) -> Vec<LaunchReading> {
        let awaits = self.labels.awaits(self.key);
        let is_blamed = |block: &&Block| block.core.is_some_and(|core| blamed.contains(&core));
        let mut places = BTreeMap::<NodeId, Vec<&Block>>::new();
        for block in self.open_blocks().filter(is_blamed) {
            for &node in block.possible_nodes() {
                places.entry(node).or_default().push(block);
            }
        }
        if !places.is_empty() {
            let reading = |(node, blocks)| self.reading(Some(node), blocks, &Awaits::default());
            return places.into_iter().map(reading).collect();
        }

        let mut readings = Vec::new();
        for &node in &self.nodes {
            let mut blocks: Vec<_> = self.open_blocks().filter(|it| it.may_owe(node)).collect();
            let is_last_reading = blocks.iter().any(|block| block.owes(node));
            if is_last_reading {
                blocks.retain(|block| block.owes(node) || block.is_unrecorded);
            }
            let has_unknown_blocks = !self.blocks.iter().any(|block| block.runs(node));
            if !blocks.is_empty() || has_unknown_blocks {
                readings.push(self.reading(Some(node), blocks, &awaits));
            }
            if is_last_reading {
                return readings;
            }
        }
        // Past its last node, only an event can keep a core from ending the launch.
        if readings.is_empty() || self.order.ends_in_event_wait() {
            readings.push(self.reading(None, self.open_blocks().collect(), &awaits));
        }
        readings
    }

    fn reading(&self, node: Option<NodeId>, blocks: Vec<&Block>, awaits: &Awaits) -> LaunchReading {
        let is_unbegun = |node: &NodeId| {
            let runners = |kind| self.blocks.iter().filter(move |it| it.kind == kind);
            let on_kind =
                |block: &&Block| runners(block.kind).all(|it| !it.runs(*node) || it.may_owe(*node));
            blocks.iter().any(on_kind)
        };
        let awaited = node.filter(is_unbegun).map_or(&[][..], |node| awaits.of_node(node));
        let events = awaited.iter().filter(|it| it.kind == AwaitedKind::Event).cloned().collect();
        let (cores, unplaced_blocks) = cores_of(blocks);
        LaunchReading { node, operator: self.operator(node), cores, unplaced_blocks, events }
    }

    fn operator(&self, node: Option<NodeId>) -> Option<String> {
        node.map(|node| self.labels.operator(self.key, node))
    }

    /// Its row, without what only the recording as a whole can tell.
    pub fn row(&self, rank: Rank, blamed: &[CoreId]) -> Unfinished {
        let readings = self.readings(blamed);
        let first_unreported = || self.open_blocks().filter_map(Block::first_unreported).min();
        let node = readings.first().and_then(|it| it.node).or_else(first_unreported);
        let has_part = |block: &&Block| node.is_none_or(|node| block.runs(node));
        let is_short =
            |block: &&Block| node.map_or(!block.has_ended, |node| block.lacks_record_of(node));
        let (short, finished): (Vec<_>, Vec<_>) =
            self.blocks.iter().filter(has_part).partition(is_short);
        let (mut doubtful_cores, short_blocks) = cores_of(short);
        let (cores, unplaced_blocks) = match readings.first().filter(|it| it.node == node) {
            Some(reading) => (reading.cores.clone(), reading.unplaced_blocks),
            None => (doubtful_cores.clone(), short_blocks),
        };
        doubtful_cores.retain(|core| !cores.contains(core));
        Unfinished {
            rank,
            model: self.labels.names.model_label(self.key.model).into(),
            superkernel: self.key.sk_id,
            launch: None,
            step: None,
            fate: LaunchFate::Unknown,
            node,
            operator: self.operator(node),
            cores,
            unplaced_blocks,
            doubtful_cores,
            finished_cores: cores_of(finished).0,
            unrecorded_cores: cores_of(self.blocks.iter().filter(|it| it.is_unrecorded)).0,
            readings,
            waiting: node.map(|node| self.waiting(node)).unwrap_or_default(),
            is_at_closed_window: false,
            is_in_cut_file: false,
        }
    }

    /// What the other cores wait for, if some do not finish `node`.
    fn waiting(&self, node: NodeId) -> Vec<WaitingCores> {
        let (stuck, others): (Vec<_>, Vec<_>) =
            self.open_blocks().partition(|block| block.lacks_record_of(node));
        let holds = self.order.holds(stuck.iter().map(|it| Half { node, kind: it.kind }).collect());
        let mut groups = BTreeMap::<_, Vec<&Block>>::new();
        for block in others.into_iter().filter(|block| block.core.is_some()) {
            let hold = holds[block.kind as usize]
                .filter(|hold| block.next_node().is_none_or(|own| own >= hold.next));
            let place = hold.map(|hold| (hold.awaited, hold.next));
            groups.entry((place.is_none(), place)).or_default().push(block);
        }
        let group = |((_, place), blocks): ((bool, Option<(NodeId, NodeId)>), _)| {
            let (waits_for, next_node) = place.unzip();
            let (cores, _) = cores_of(blocks);
            WaitingCores { cores, waits_for, operator: self.operator(waits_for), next_node }
        };
        groups.into_iter().map(group).collect()
    }
}
