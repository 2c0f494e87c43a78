//! One execution of a superkernel, and its nodes.

use std::hint::select_unpredictable;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Record, ScopeId, Span, SuperkernelKey,
};

/// The core kinds, in the order of every array that is indexed by kind.
pub const KINDS: [CoreKind; 2] = [CoreKind::Cube, CoreKind::Vector];

/// The larger count of blocks on each kind of core.
pub fn most_blocks(ours: [u8; 2], theirs: [u8; 2]) -> [u8; 2] {
    KINDS.map(|kind| ours[kind as usize].max(theirs[kind as usize]))
}

fn other_kind(kind: CoreKind) -> CoreKind {
    match kind {
        CoreKind::Cube => CoreKind::Vector,
        CoreKind::Vector => CoreKind::Cube,
    }
}

/// One execution of a superkernel, or what was recorded of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// A small number for its superkernel, to index tables with. It holds for one scan.
    pub(crate) ordinal: usize,
    /// The model's index, as in its records.
    pub model: ModelIndex,
    /// The superkernel's scope id.
    pub sk_id: ScopeId,
    /// The earliest start of its records.
    pub start: DeviceTime,
    /// The latest end of its superkernel records; if it is partial, of all its records.
    pub end: DeviceTime,
    /// Every block is there and no gap cuts it.
    pub complete: bool,
    /// The step of its model, from 1.
    pub step: u32,
    /// The index of its window; 1 in a recording without windows.
    pub window: u32,
    /// The blocks that it was launched with on each kind of core; 0 if none was recorded.
    pub(crate) blocks: [u8; 2],
    /// Its records: for each core, the nodes and then the superkernel's own. Nodes whose
    /// superkernel record is missing come last.
    pub records: &'a [Record],
    /// Its nodes in order of start.
    pub nodes: &'a [NodeSpan],
}

impl Launch<'_> {
    /// Its superkernel.
    pub fn key(&self) -> SuperkernelKey {
        SuperkernelKey { model: self.model, sk_id: self.sk_id }
    }

    /// The launch time.
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }

    /// The wait that no node follows.
    pub fn tail_ns(&self) -> u64 {
        let covered = self.nodes.iter().map(|node| node.end).max();
        covered.map_or(0, |end| self.end.since(end))
    }
}

/// One node's part in a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeSpan {
    /// The node's id.
    pub id: NodeId,
    /// Its earliest start on either kind of core.
    pub start: DeviceTime,
    /// Its latest end on either kind of core.
    pub end: DeviceTime,
    /// The time just before it that no node covers.
    pub wait_ns: u64,
    /// Its blocks on each kind of core.
    sides: [Option<Envelope>; 2],
}

impl NodeSpan {
    /// The operator of one of the profiler's tasks. Its kind of core is known, and no core.
    pub(super) fn of_task(kind: CoreKind, start: DeviceTime, end: DeviceTime) -> Self {
        let mut node = Self { id: NodeId(0), start, end, wait_ns: 0, sides: [None; 2] };
        node.sides[kind as usize] = Some(Envelope::of_block(Span { start, end }, 1, None));
        node
    }

    /// The node time.
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }

    /// How much sooner it would end if the last block on a kind kept up with the last but one.
    pub(crate) fn lag_ns(&self, kind: CoreKind) -> u64 {
        let Some(runner_up) = self.on(kind).and_then(|side| side.runner_up) else { return 0 };
        let other_end = self.on(other_kind(kind)).map_or(runner_up, |side| side.end);
        self.end - runner_up.max(other_end)
    }

    /// What it did on one kind of core, if it ran there.
    pub(crate) fn on(&self, kind: CoreKind) -> Option<&Envelope> {
        self.sides[kind as usize].as_ref()
    }
}

/// The blocks of one node on one kind of core, in one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The earliest start.
    pub start: DeviceTime,
    /// The latest end.
    pub end: DeviceTime,
    /// The latest end of the other blocks, if there are any.
    runner_up: Option<DeviceTime>,
    /// The sum of the blocks' times.
    pub busy_ns: u64,
    /// The longest block's time.
    pub longest_ns: u64,
    /// The blocks that were recorded.
    pub records: u32,
    /// The blocks that there should be.
    pub blocks: u8,
    /// The core that ends last; of several, the lowest. A task of the profiler has none.
    straggler: Option<CoreId>,
}

impl Envelope {
    fn of_block(span: Span, blocks: u8, core: Option<CoreId>) -> Self {
        Self {
            start: span.start,
            end: span.end,
            runner_up: None,
            busy_ns: span.duration_ns(),
            longest_ns: span.duration_ns(),
            records: 1,
            blocks,
            straggler: core,
        }
    }

    /// The core that ends last, if cores are known.
    pub fn straggler(&self) -> Option<CoreId> {
        self.straggler
    }

    /// The longest block's time over the mean.
    pub fn imbalance(&self) -> f64 {
        match self.busy_ns {
            0 => 1.0,
            busy_ns => self.longest_ns as f64 * f64::from(self.records) / busy_ns as f64,
        }
    }

    fn add(&mut self, record: &Record) {
        let earlier_end = self.end.min(record.end);
        self.runner_up = Some(self.runner_up.map_or(earlier_end, |it| it.max(earlier_end)));
        let last_core = self.straggler.unwrap_or(record.core);
        let is_last =
            (record.end > self.end) | (record.end == self.end) & (record.core < last_core);
        // Which block ends last is chance, so a branch on it would often be mispredicted.
        self.straggler = Some(select_unpredictable(is_last, record.core, last_core));
        self.end = self.end.max(record.end);
        self.start = self.start.min(record.start);
        self.busy_ns = self.busy_ns.saturating_add(record.duration_ns());
        self.longest_ns = self.longest_ns.max(record.duration_ns());
        self.records += 1;
        self.blocks = record.blocks;
    }
}

/// Folds a launch's records into its nodes, with no allocation once it is warm.
#[derive(Default)]
pub(super) struct NodeFolder {
    nodes: Vec<NodeSpan>,
    places: Places,
}

impl NodeFolder {
    /// The nodes of a launch that begins at `start`, in order of start.
    pub fn fold(&mut self, start: DeviceTime, records: &[Record]) -> &[NodeSpan] {
        self.nodes.clear();
        for record in records.iter().filter(|record| !record.is_superkernel()) {
            self.add(record);
        }
        for node in &mut self.nodes {
            self.places.forget(node.id);
            for side in node.sides.iter().flatten() {
                node.start = node.start.min(side.start);
                node.end = node.end.max(side.end);
            }
        }
        self.nodes.sort_unstable_by_key(|node| (node.start, node.id));
        let mut covered = start;
        for node in &mut self.nodes {
            node.wait_ns = node.start.since(covered);
            covered = covered.max(node.end);
        }
        &self.nodes
    }

    #[inline]
    fn add(&mut self, record: &Record) {
        let place = *self.places.of(record.node_id).get_or_insert_with(|| {
            let &Record { node_id: id, start, end, .. } = record;
            self.nodes.push(NodeSpan { id, start, end, wait_ns: 0, sides: [None; 2] });
            self.nodes.len() as u32 - 1
        });
        match &mut self.nodes[place as usize].sides[record.kind as usize] {
            Some(side) => side.add(record),
            none => {
                *none = Some(Envelope::of_block(record.span(), record.blocks, Some(record.core)))
            }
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

    fn forget(&mut self, id: NodeId) {
        match self.small.get_mut(id.0 as usize) {
            Some(place) => *place = None,
            None => drop(self.large.remove(&id)),
        }
    }
}
