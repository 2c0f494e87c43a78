//! One step's launches, without their records.

use std::borrow::Cow;
use std::ops::Range;

use skprof_formats::data::{DeviceTime, Span, SuperkernelKey};
use skprof_formats::units::signed;

use crate::measure::packed::{Packed, Unpacker};
use crate::measure::profile::NodePart;
use crate::measure::{KINDS, Launch, NodeSpan};
use crate::steps::{Budget, Step};

/// A step that is over, with its launches.
pub struct LoggedStep {
    pub step: Step,
    pub log: StepLog,
}

/// The launches of one step, in order of start.
///
/// They cut the step into parts that add up to it. Where launches overlap, the earlier has the time.
///
/// ```text
/// launches   [  A  ]    [   B   ]
///                          [  C   ]    [ D ]
/// parts      AAAAAAA gap BBBBBBBBBCC gap DDDDD
/// ```
#[derive(Default)]
pub struct StepLog {
    pub pieces: Vec<Piece>,
    nodes: Vec<LoggedNode>,
    /// In place of `nodes`, if the launches were outlines. Few steps are ever looked into.
    packed: Vec<u8>,
    /// The latest end so far.
    covered: Option<DeviceTime>,
    /// So many of the first pieces are the profiler's kernels that ran between the steps.
    pub pieces_before: usize,
}

/// One launch.
#[derive(Clone)]
pub struct Piece {
    pub key: SuperkernelKey,
    pub span: Span,
    /// The time just before it in which nothing of its step ran. The first launch has none.
    pub gap_ns: u64,
    /// Its time that no earlier launch covers.
    pub own_ns: u64,
    /// What it adds to the step's compute. That may be time which a collective had alone before.
    pub compute_ns: u64,
    /// The stream of one of the profiler's tasks.
    pub stream: Option<u32>,
    /// It is complete, or not, and passes the filters.
    pub is_wanted: bool,
    /// Its part of the log's `nodes` and `packed`.
    nodes: Range<u32>,
    packed: Range<u32>,
}

/// One node of a launch.
#[derive(Clone, Copy)]
pub struct LoggedNode {
    pub part: NodePart,
    /// When it is done waiting for other nodes.
    pub work_start: DeviceTime,
    /// On each kind of core, the work of the block that ends it.
    pub halves: [Option<Span>; 2],
}

impl LoggedNode {
    fn of(node: &NodeSpan) -> Self {
        // A block that waited for its core starts late, and that wait is no work.
        let halves = KINDS.map(|kind| {
            let side = node.on(kind)?;
            let start = side.work_start.max(side.end.saturating_sub(side.longest_ns));
            Some(Span { start, end: side.end })
        });
        Self { part: NodePart::of(node), work_start: node.work_start(), halves }
    }
}

impl Piece {
    /// One of the profiler's kernels, before it has its place in a log.
    pub fn unfused(key: SuperkernelKey, span: Span, stream: Option<u32>) -> Self {
        Self {
            key,
            span,
            gap_ns: 0,
            own_ns: 0,
            compute_ns: 0,
            stream,
            is_wanted: false,
            nodes: 0..0,
            packed: 0..0,
        }
    }

    /// The gap before it.
    pub fn gap(&self) -> Span {
        Span { start: self.span.start.saturating_sub(self.gap_ns), end: self.span.start }
    }
}

impl StepLog {
    /// Adds the next launch, which adds `compute_ns` to the step's budget.
    pub fn add(&mut self, launch: &Launch<'_>, compute_ns: u64, is_wanted: bool) {
        let covered = self.covered.unwrap_or(launch.start);
        let first_node = self.nodes.len() as u32;
        let first_byte = self.packed.len() as u32;
        match (launch.packed, launch.task) {
            (Some(packed), _) => self.packed.extend_from_slice(packed.0),
            // The only node of one of the profiler's tasks tells nothing more.
            (_, Some(_)) => {}
            _ => self.nodes.extend(launch.nodes.iter().map(LoggedNode::of)),
        }
        self.pieces.push(Piece {
            key: launch.key(),
            span: Span { start: launch.start, end: launch.end },
            gap_ns: launch.start.since(covered),
            own_ns: launch.end.since(covered.max(launch.start)),
            compute_ns,
            stream: launch.task.and_then(|task| task.stream),
            is_wanted,
            nodes: first_node..self.nodes.len() as u32,
            packed: first_byte..self.packed.len() as u32,
        });
        self.covered = Some(covered.max(launch.end));
    }

    /// The same with the kernels that ran before the step, and those that ran inside it.
    pub fn with_unfused(
        &self,
        before: Vec<Piece>,
        inside: Vec<Piece>,
        is_communication: impl Fn(SuperkernelKey) -> bool,
    ) -> Self {
        let pieces_before = before.len();
        let mut pieces = [before, self.pieces.clone(), inside].concat();
        pieces[pieces_before..].sort_by_key(|piece| piece.span.start);
        let mut covered = DeviceTime::ZERO;
        let mut computed = DeviceTime::ZERO;
        for (at, piece) in pieces.iter_mut().enumerate() {
            let Span { start, end } = piece.span;
            let fused_communication_ns = piece.own_ns.saturating_sub(piece.compute_ns);
            piece.gap_ns = if at <= pieces_before { 0 } else { start.since(covered) };
            piece.own_ns = end.since(covered.max(start));
            covered = covered.max(end);
            if !is_communication(piece.key) {
                let new_ns = end.since(computed.max(start));
                piece.compute_ns = new_ns.saturating_sub(fused_communication_ns);
                computed = computed.max(end);
            }
        }
        Self {
            pieces,
            nodes: self.nodes.clone(),
            packed: self.packed.clone(),
            covered: Some(covered),
            pieces_before,
        }
    }

    /// The budget of its step, which lasted for `span`.
    pub fn budget(&self, span: Span) -> Budget {
        let pieces = &self.pieces[self.pieces_before..];
        let compute_ns = pieces.iter().map(|piece| piece.compute_ns).sum();
        let busy_ns: u64 = pieces.iter().map(|piece| piece.own_ns).sum();
        Budget {
            compute_ns,
            communication_ns: busy_ns.saturating_sub(compute_ns),
            unseen_ns: span.duration_ns().saturating_sub(busy_ns),
        }
    }

    /// The nodes of one of its launches, in order of start.
    pub fn nodes(&self, piece: &Piece) -> Cow<'_, [LoggedNode]> {
        let indices = |range: &Range<u32>| range.start as usize..range.end as usize;
        if piece.packed.is_empty() {
            return self.nodes[indices(&piece.nodes)].into();
        }
        let packed = Packed(&self.packed[indices(&piece.packed)]);
        Unpacker::default().nodes(packed, piece.span.start).iter().map(LoggedNode::of).collect()
    }
}

impl LoggedStep {
    /// Whether any of its launches passes the filters.
    pub fn is_wanted(&self) -> bool {
        self.log.pieces.iter().any(|piece| piece.is_wanted)
    }

    /// From the end of the step before to its own start, less the kernels known to run then. It is
    /// negative if the steps overlap.
    pub fn between_ns(&self) -> Option<i64> {
        let busy_ns = self.step.span.duration_ns().saturating_add(self.known_before_ns());
        Some(signed(self.step.period_ns?) - signed(busy_ns))
    }

    /// The time of the profiler's kernels that ran since the step before.
    pub fn known_before_ns(&self) -> u64 {
        self.log.pieces[..self.log.pieces_before].iter().map(|piece| piece.own_ns).sum()
    }

    /// From the end of the step before to its own start. It is empty if they overlap.
    pub fn between(&self) -> Option<Span> {
        let end = self.step.span.start;
        let length_ns = self.step.period_ns?.saturating_sub(self.step.span.duration_ns());
        Some(Span { start: end.saturating_sub(length_ns), end })
    }
}
