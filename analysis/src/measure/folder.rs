//! Folds a launch's records into its nodes.
//!
//! With early start a node reads the counter first and waits afterwards, so records overlap
//! although the work does not:
//!
//! ```text
//! Vector  | Norm |~~~~~~~~~~~~~~~| Act |         ~ inner wait, if the order is known
//! Cube    |~~~~~~|    MatMul     |
//! own     | Norm |    MatMul     | Act |         each instant, to the node that ends first
//! ```

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, DeviceTime, KernelType, NodeId, Record, Span, Superkernel};

use super::NodeSpan;
use super::anatomy::{Anatomy, Need};
use super::envelope::Envelope;
use crate::growing::at_index;

/// In a node of unknown type, second Vector cores idle if the first ones work so many times longer.
const IDLE_FACTOR: u64 = 4;

/// Needs no allocation once it is warm.
#[derive(Default)]
pub(super) struct NodeFolder {
    nodes: Vec<NodeSpan>,
    places: Places,
    /// By ordinal.
    anatomies: Vec<Option<Anatomy>>,
    divider: Divider,
}

impl NodeFolder {
    /// The nodes of a launch that begins at `start`, in order of start.
    ///
    /// `known` gives the names of its superkernel. It is asked once for each `ordinal`.
    pub fn fold<'k>(
        &mut self,
        start: DeviceTime,
        records: &[Record],
        ordinal: usize,
        known: impl FnOnce() -> Option<&'k Superkernel>,
    ) -> &[NodeSpan] {
        self.nodes.clear();
        for record in records.iter().filter(|record| !record.is_superkernel()) {
            self.add(record);
        }
        for node in &mut self.nodes {
            for side in node.sides.iter_mut().flatten() {
                side.work_start = side.start;
                node.start = node.start.min(side.start);
                node.end = node.end.max(side.end);
            }
        }

        let anatomy = at_index(&mut self.anatomies, ordinal)
            .get_or_insert_with(|| known().map(Anatomy::of).unwrap_or_default());
        mark_inner_waits(&mut self.nodes, &self.places, &anatomy.needs);
        let mut has_idle_time = false;
        for node in &mut self.nodes {
            has_idle_time |= mark_idle_time(node, anatomy);
        }
        if has_idle_time {
            self.time_working_blocks(records);
        }
        for node in &self.nodes {
            self.places.forget(node.id);
        }

        self.nodes.sort_unstable_by_key(|node| (node.start, node.id));
        self.divider.divide(start, &mut self.nodes);
        &self.nodes
    }

    #[inline(always)]
    fn add(&mut self, record: &Record) {
        let place = *self.places.of(record.node_id).get_or_insert_with(|| {
            self.nodes.push(NodeSpan::new(record.node_id, record.span()));
            self.nodes.len() as u32 - 1
        });
        match &mut self.nodes[place as usize].sides[record.kind as usize] {
            Some(side) => side.add(record),
            none => *none = Some(Envelope::of_record(record)),
        }
    }

    fn time_working_blocks(&mut self, records: &[Record]) {
        for record in records {
            let Some(place) = self.places.get(record.node_id) else { continue };
            let Some(side) = &mut self.nodes[place].sides[record.kind as usize] else { continue };
            let is_idle = side.odd_blocks_idle && record.block % 2 == 1;
            if let Some(working) = side.working.as_mut().filter(|_| !is_idle) {
                working.add(record.end.since(record.start.max(side.work_start)));
            }
        }
    }
}

/// Shares out a launch's time, with no allocation once it is warm.
#[derive(Default)]
pub(super) struct Divider {
    by_end: Vec<usize>,
    taken: Vec<Span>,
}

impl Divider {
    /// Gives each node the wait before it, and its own time.
    pub fn divide(&mut self, start: DeviceTime, nodes: &mut [NodeSpan]) {
        let mut covered = start;
        let mut take_turns = true;
        for node in nodes.iter_mut() {
            node.wait_ns = node.start.since(covered);
            node.own_ns = node.duration_ns();
            take_turns &= node.start >= covered;
            covered = covered.max(node.end);
        }
        if take_turns {
            return;
        }
        self.by_end.clear();
        self.by_end.extend(0..nodes.len());
        self.by_end.sort_unstable_by_key(|&place| (nodes[place].end, place));
        // What earlier-ending nodes have taken: spans that do not touch, in order.
        self.taken.clear();
        for &place in &self.by_end {
            let node = &mut nodes[place];
            let mut joined = Span { start: node.start, end: node.end };
            while let Some(taken) = self.taken.pop_if(|taken| taken.end > node.start) {
                node.own_ns -= taken.end - taken.start.max(node.start);
                joined = joined.union(taken);
            }
            self.taken.push(joined);
        }
    }
}

fn mark_inner_waits(nodes: &mut [NodeSpan], places: &Places, needs: &[Need]) {
    for &Need { waiter, producer } in needs {
        let produced = places.get(producer.node).and_then(|place| nodes[place].on(producer.kind));
        let Some(produced) = produced.map(|side| side.end) else { continue };
        if let Some(place) = places.get(waiter.node)
            && let Some(side) = &mut nodes[place].sides[waiter.kind as usize]
            // A node that was done first cannot have waited, whatever the names say.
            && produced <= side.end
        {
            side.work_start = side.work_start.max(produced);
        }
    }
}

/// Notes which part of a node's records is no work, and says whether there is any.
fn mark_idle_time(node: &mut NodeSpan, anatomy: &Anatomy) -> bool {
    let work_start = node.sides.iter().flatten().map(|side| side.work_start).min();
    node.inner_wait_ns = work_start.map_or(0, |it| it.since(node.start));
    if second_cores_idle(node, anatomy)
        && let Some(vector) = &mut node.sides[CoreKind::Vector as usize]
    {
        vector.odd_blocks_idle = true;
    }
    let mut has_idle_time = false;
    for side in node.sides.iter_mut().flatten() {
        if side.odd_blocks_idle || side.work_start > side.start {
            side.working = Some(Default::default());
            has_idle_time = true;
        }
    }
    has_idle_time
}

/// A 1:1 node in a 1:2 superkernel is given two Vector cores for each Cube core, and needs one.
fn second_cores_idle(node: &NodeSpan, anatomy: &Anatomy) -> bool {
    let [Some(cube), Some(vector)] = &node.sides else { return false };
    if u32::from(vector.blocks) != 2 * u32::from(cube.blocks) {
        return false;
    }
    match anatomy.kernel_type(node.id) {
        Some(kernel_type) => kernel_type == KernelType::MixAic11,
        None => {
            let waited_ns = (vector.work_start - vector.start).saturating_mul(cube.blocks.into());
            let odd_ns = vector.odd_busy_ns.saturating_sub(waited_ns);
            let even_ns = (vector.busy_ns - vector.odd_busy_ns).saturating_sub(waited_ns);
            odd_ns < even_ns / IDLE_FACTOR
        }
    }
}

/// Where each node is in the list of the launch at hand. Real ids are small, and index a table.
struct Places {
    small: Vec<Option<u32>>,
    large: FxHashMap<NodeId, Option<u32>>,
}

impl Default for Places {
    fn default() -> Self {
        Self { small: vec![None; 4096], large: FxHashMap::default() }
    }
}

impl Places {
    #[inline]
    fn of(&mut self, id: NodeId) -> &mut Option<u32> {
        match self.small.get_mut(id.0 as usize) {
            Some(place) => place,
            None => self.large.entry(id).or_default(),
        }
    }

    #[inline]
    fn get(&self, id: NodeId) -> Option<usize> {
        let place = self.small.get(id.0 as usize).or_else(|| self.large.get(&id))?;
        place.map(|place| place as usize)
    }

    fn forget(&mut self, id: NodeId) {
        match self.small.get_mut(id.0 as usize) {
            Some(place) => *place = None,
            None => drop(self.large.remove(&id)),
        }
    }
}
