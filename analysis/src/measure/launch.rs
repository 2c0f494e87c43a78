//! One execution of a superkernel, and its nodes.

use skprof_formats::data::{
    CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Record, ScopeId, Span, SuperkernelKey,
};

use super::envelope::Envelope;
use super::packed::Packed;
use crate::input::Kernel;

/// The core kinds, in the order of every array that is indexed by kind.
pub const KINDS: [CoreKind; 2] = [CoreKind::Cube, CoreKind::Vector];

/// The larger count of blocks on each kind of core.
pub fn most_blocks(ours: [u8; 2], theirs: [u8; 2]) -> [u8; 2] {
    KINDS.map(|kind| ours[kind as usize].max(theirs[kind as usize]))
}

/// The lowest core whose superkernel record lasts until `end`.
pub fn last_core(records: &[Record], end: DeviceTime) -> Option<CoreId> {
    records.iter().filter(|it| (it.end == end) & it.is_superkernel()).map(|it| it.core).min()
}

/// Cube for Vector, and Vector for Cube.
pub fn other_kind(kind: CoreKind) -> CoreKind {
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
    /// The model whose steps it is in. That has another index if its scope id had other kernels
    /// before.
    pub(crate) graph: ModelIndex,
    /// The superkernel's scope id.
    pub sk_id: ScopeId,
    /// The earliest start of its records.
    pub start: DeviceTime,
    /// The latest end of its records.
    pub end: DeviceTime,
    /// Every block is there and certainly its own, and no gap cuts it.
    pub complete: bool,
    pub(crate) flaws: Flaws,
    /// The step of its model, from 1, or the profiler's `Step Id`. Set-up work is in none.
    pub step: Option<u32>,
    /// The index of its window; 1 in a recording without windows.
    pub window: u32,
    /// The blocks that it was launched with on each kind of core; 0 if none was recorded.
    pub(crate) blocks: [u8; 2],
    /// Its records: for each core, the nodes and then the superkernel's own. Nodes whose
    /// superkernel record is missing come last.
    pub records: &'a [Record],
    /// Its nodes in order of start.
    pub nodes: &'a [NodeSpan],
    /// Its nodes, if it comes from an index and is only an *outline*. It then has no `records`, and
    /// no `nodes` until an [`Unpacker`](super::packed::Unpacker) gives it them.
    pub(crate) packed: Option<Packed<'a>>,
    /// Its row, if it is a task of the profiler.
    pub(crate) task: Option<&'a Kernel>,
}

/// What is wrong with a launch, other than that records are missing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flaws {
    /// Some of its blocks may belong to another launch.
    pub is_ambiguous: bool,
    /// Its superkernel has more blocks than a record can count.
    pub has_too_many_blocks: bool,
    /// Records of its nodes that lay outside it, and were left out.
    pub stray_records: u64,
}

/// The sums of some launches' flaws.
#[derive(Clone, Copy, Debug, Default)]
pub struct FlawCounts {
    pub ambiguous_launches: u64,
    /// They are only pieces of launches.
    pub launches_of_too_many_blocks: u64,
    pub stray_records: u64,
}

impl FlawCounts {
    pub fn add(&mut self, flaws: Flaws) {
        self.ambiguous_launches += u64::from(flaws.is_ambiguous);
        self.launches_of_too_many_blocks += u64::from(flaws.has_too_many_blocks);
        self.stray_records += flaws.stray_records;
    }
}

impl Launch<'_> {
    /// Whether some of its blocks may belong to another launch. It is then not complete.
    pub fn is_ambiguous(&self) -> bool {
        self.flaws.is_ambiguous
    }

    /// Its step where a number must stand, as in the released JSON. It tells no set-up apart.
    pub(crate) fn step_or_zero(&self) -> u32 {
        self.step.unwrap_or(0)
    }

    /// Its superkernel.
    pub fn key(&self) -> SuperkernelKey {
        SuperkernelKey { model: self.model, sk_id: self.sk_id }
    }

    /// The launch time.
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }

    /// The same without anything that it borrows.
    pub(crate) fn bare(&self) -> Launch<'static> {
        Launch { records: &[], nodes: &[], packed: None, task: None, ..*self }
    }

    /// Of the cores that end it, the lowest.
    pub(crate) fn last_core(&self) -> Option<CoreId> {
        match self.packed {
            Some(packed) => packed.last_core(),
            None => last_core(self.records, self.end),
        }
    }

    /// The wait that no node follows.
    pub fn tail_ns(&self) -> u64 {
        if let Some(packed) = self.packed {
            return packed.tail_ns();
        }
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
    /// The time at its start in which it only waits for a node that it needs, as with early
    /// start. It is 0 where the order of the nodes is unknown.
    pub inner_wait_ns: u64,
    /// Its part of the launch time. An instant belongs to the running node that ends first.
    pub own_ns: u64,
    /// Its blocks on each kind of core.
    pub(super) sides: [Option<Envelope>; 2],
}

impl NodeSpan {
    /// A node that runs alone, and has no blocks yet.
    pub(super) fn new(id: NodeId, span: Span) -> Self {
        let Span { start, end } = span;
        let own_ns = span.duration_ns();
        Self { id, start, end, wait_ns: 0, inner_wait_ns: 0, own_ns, sides: [None; 2] }
    }

    /// The operator of one of the profiler's tasks. Nothing is known of its cores.
    pub(crate) fn of_task(start: DeviceTime, end: DeviceTime) -> Self {
        Self::new(NodeId(0), Span { start, end })
    }

    /// The node time.
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }

    /// When it is done waiting for other nodes.
    pub(crate) fn work_start(&self) -> DeviceTime {
        self.start + self.inner_wait_ns
    }

    /// How much sooner it would end if the last block on a kind kept up with the last but one.
    pub(crate) fn lag_ns(&self, kind: CoreKind) -> u64 {
        let Some(runner_up) = self.on(kind).and_then(Envelope::runner_up) else { return 0 };
        let other_end = self.on(other_kind(kind)).map_or(runner_up, |side| side.end);
        self.end - runner_up.max(other_end)
    }

    /// The core that ends it, if cores are known.
    pub(crate) fn last_core(&self) -> Option<CoreId> {
        self.sides.iter().flatten().find(|side| side.end == self.end)?.straggler()
    }

    /// What it did on one kind of core, if it ran there.
    pub(crate) fn on(&self, kind: CoreKind) -> Option<&Envelope> {
        self.sides[kind as usize].as_ref()
    }
}
