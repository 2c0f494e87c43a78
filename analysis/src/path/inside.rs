//! The activities inside one launch.

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, FusedInto, NodeId, Span, SuperkernelKey};

use super::activity::{Activity, ActivityId, Role, StepGraph};
use super::frontier::{Frontier, settled};
use crate::explain::{Labels, LoggedNode};
use crate::measure::KINDS;
use crate::order::{Half, QueuedKernel, queued_kernels};

/// Blocks that start further apart than this did not all have their cores.
const LATE_BLOCK_NS: u64 = 1_000;
/// A node inherits only so many needs from the one before it in its queue.
const MOST_INHERITED: usize = 16;

/// What to make of nodes that overlap, when neither queues nor streams are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    SideBySide,
    /// They start early, and each waits for the one before.
    Waiting,
}

/// What the names tell of a superkernel.
pub struct Plan {
    queued: Option<Vec<QueuedKernel>>,
    collectives: Vec<NodeId>,
    has_streams: bool,
    pub event_sources: FxHashMap<NodeId, Vec<FusedInto>>,
}

impl Plan {
    pub fn of(labels: &Labels, key: SuperkernelKey) -> Self {
        let known = labels.superkernel(key);
        let nodes = known.map_or(&[][..], |it| &it.nodes);
        Self {
            queued: known.and_then(|it| it.queues.as_deref()).map(queued_kernels),
            collectives: labels.collectives(key),
            event_sources: labels.event_sources(key),
            has_streams: !nodes.is_empty() && nodes.iter().all(|node| node.stream_id.is_some()),
        }
    }

    pub fn has_queues(&self) -> bool {
        self.queued.is_some()
    }
}

/// One launch, while its nodes are added.
pub struct Inside<'a> {
    pub graph: &'a mut StepGraph,
    pub plan: &'a Plan,
    pub piece: usize,
    pub entry: ActivityId,
    pub added: FxHashMap<Half, ActivityId>,
}

impl Inside<'_> {
    pub fn add_nodes(&mut self, nodes: &[LoggedNode], overlap: Overlap) {
        match &self.plan.queued {
            Some(queued) => self.add_by_queues(nodes, queued),
            None if overlap == Overlap::Waiting && !self.plan.has_streams => {
                self.add_in_turn(nodes)
            }
            None => {}
        }
        self.add_rest_by_times(nodes);
    }

    fn add_by_queues(&mut self, nodes: &[LoggedNode], queued: &[QueuedKernel]) {
        let by_id: FxHashMap<_, _> = nodes.iter().map(|node| (node.part.id, node)).collect();
        let mut latest: [Option<ActivityId>; 2] = [None; 2];
        for QueuedKernel { half, needs } in queued {
            let Some(node) = by_id.get(&half.node) else { continue };
            let Some(span) = self.span(node, half.kind) else { continue };
            let mut needs: Vec<_> =
                needs.iter().filter_map(|it| self.added.get(it).copied()).collect();
            // With no barrier between them, a kernel follows the one before it on the same cores.
            // If that is narrow, they run side by side, and both wait for the same.
            if let Some(before) = latest[half.kind as usize] {
                let activity = &self.graph.activities[before];
                if settled(activity.span) <= span.start {
                    needs.push(before);
                } else {
                    needs.extend(activity.needs.iter().take(MOST_INHERITED));
                }
            }
            latest[half.kind as usize] = Some(self.add(node, half.kind, span, needs));
        }
    }

    fn add_in_turn(&mut self, nodes: &[LoggedNode]) {
        let mut by_id = Vec::from_iter(nodes);
        by_id.sort_by_key(|node| node.part.id);
        let mut before = Vec::new();
        for node in by_id {
            let mut own = Vec::new();
            for kind in KINDS {
                if let Some(span) = self.span(node, kind) {
                    own.push(self.add(node, kind, span, before.clone()));
                }
            }
            before = own;
        }
    }

    fn add_rest_by_times(&mut self, nodes: &[LoggedNode]) {
        let mut halves = Vec::new();
        for node in nodes {
            halves
                .extend(KINDS.into_iter().filter_map(|it| Some((self.span(node, it)?, it, node))));
        }
        if halves.len() == self.added.len() {
            return;
        }
        halves.sort_by_key(|&(span, ..)| span);
        let mut frontier = Frontier::default();
        for (span, kind, node) in halves {
            let needs = frontier.at(span.start).collect();
            let id = self.add(node, kind, span, needs);
            frontier.add(id, span);
        }
    }

    /// `None` if the node does not run on that kind of core.
    fn span(&self, node: &LoggedNode, kind: CoreKind) -> Option<Span> {
        let half = node.halves[kind as usize]?;
        let whole = Span { start: node.work_start, end: node.part.span.end };
        Some(if self.is_collective(node) { whole } else { half })
    }

    fn is_collective(&self, node: &LoggedNode) -> bool {
        self.plan.collectives.binary_search(&node.part.id).is_ok()
    }

    /// Adds a half, unless it is there.
    fn add(
        &mut self,
        node: &LoggedNode,
        kind: CoreKind,
        span: Span,
        mut needs: Vec<ActivityId>,
    ) -> ActivityId {
        let half = |kind| Half { node: node.part.id, kind };
        if let Some(&id) = self.added.get(&half(kind)) {
            return id;
        }
        let is_collective = self.is_collective(node);
        let role = Role::Node(node.part.id, (!is_collective).then_some(kind));
        let activity = Activity {
            is_collective,
            has_late_block: span.start.since(node.work_start) > LATE_BLOCK_NS,
            ..Activity::new(self.piece, role, span)
        };
        needs.push(self.entry);
        let id = self.graph.add(activity, &needs);
        for other in KINDS.into_iter().filter(|&it| node.halves[it as usize].is_some()) {
            if other == kind || is_collective {
                self.added.insert(half(other), id);
            }
        }
        id
    }
}
