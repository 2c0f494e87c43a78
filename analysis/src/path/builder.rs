//! Builds a step's graph, launch by launch.
//!
//! What a launch needs is taken from the best that is known: the profiler's streams, the model's
//! graph, or else times alone.

use rustc_hash::FxHashMap;
use skprof_formats::data::{FusedInto, ScopeId, Span, SuperkernelKey};

use super::activity::{Activity, ActivityId, Role, StepGraph};
use super::frontier::{Frontier, settled};
use super::inside::{Inside, Overlap, Plan};
use crate::explain::{Labels, LoggedStep, Piece, UNFUSED};
use crate::measure::{Distribution, KINDS};
use crate::order::Half;

/// A stream that pauses for so many times its usual pause, and this long, waited for another.
const LONG_PAUSE_FACTOR: f64 = 3.0;
const LEAST_LONG_PAUSE_NS: u64 = 2_000;
/// A block takes over a core within this time of the launch that held it.
const HANDOVER_NS: u64 = 2_000;

/// Builds the graphs of one rank's steps.
pub struct Builder<'a> {
    labels: &'a Labels,
    overlap: Overlap,
    plans: FxHashMap<SuperkernelKey, Plan>,
}

/// A step, while its launches are added.
#[derive(Default)]
struct Draft {
    graph: StepGraph,
    frontier: Frontier,
    /// For each launch so far, its span and the activity that ends it.
    exits: Vec<(Span, ActivityId)>,
    /// The position of the latest launch of each superkernel, and on each stream.
    of_superkernel: FxHashMap<ScopeId, usize>,
    of_stream: FxHashMap<u32, usize>,
    halves: FxHashMap<(ScopeId, Half), ActivityId>,
    long_pause_ns: u64,
    /// It is a recording's step with the profiler's kernels.
    has_unfused: bool,
}

impl<'a> Builder<'a> {
    pub fn new(labels: &'a Labels, overlap: Overlap) -> Self {
        Self { labels, overlap, plans: FxHashMap::default() }
    }

    /// Whether the queues of every superkernel so far were known. There is one at least.
    pub fn knows_queues(&self) -> bool {
        !self.plans.is_empty() && self.plans.values().all(Plan::has_queues)
    }

    pub fn build(&mut self, step: &LoggedStep) -> StepGraph {
        let pieces = &step.log.pieces;
        let mut draft = Draft {
            long_pause_ns: long_pause_ns(pieces),
            has_unfused: pieces.iter().any(|piece| piece.key.model == UNFUSED),
            ..Draft::default()
        };
        for (at, piece) in pieces.iter().enumerate() {
            let needs = self.needs_of_launch(&mut draft, piece);
            let exit = if step.log.nodes(piece).is_empty() {
                let is_collective = self.labels.is_communication(piece.key);
                let whole =
                    Activity { is_collective, ..Activity::new(at, Role::Whole, piece.span) };
                draft.graph.add(whole, &needs)
            } else {
                self.add_superkernel(&mut draft, step, at, &needs)
            };
            draft.frontier.add(exit, piece.span);
            draft.exits.push((piece.span, exit));
            if piece.key.model != UNFUSED {
                draft.of_superkernel.insert(piece.key.sk_id, at);
            }
            draft.of_stream.extend(piece.stream.map(|stream| (stream, at)));
        }
        self.add_events(&mut draft, pieces);
        draft.add_held_cores(pieces);
        draft.graph.finish()
    }

    fn needs_of_launch(&self, draft: &mut Draft, piece: &Piece) -> Vec<ActivityId> {
        let start = piece.span.start;
        let exit_before =
            |at: &usize| Some(draft.exits[*at]).filter(|&(span, _)| settled(span) <= start);
        let mut needs = Vec::new();
        let mut is_all_known = false;
        if let Some(stream) = piece.stream {
            if let Some((span, exit)) = draft.of_stream.get(&stream).and_then(exit_before) {
                needs.push(exit);
                // A superkernel may have run on this stream since, if it is a recording's.
                is_all_known =
                    start.since(span.end) < draft.long_pause_ns && piece.key.model != UNFUSED;
            }
        } else if let Some(lead) =
            self.labels.leads(piece.key.model).and_then(|it| it.of_launch(piece.key.sk_id))
        {
            for fused in &lead.nodes {
                match draft.of_superkernel.get(&fused.superkernel).and_then(exit_before) {
                    Some((_, exit)) => needs.push(exit),
                    None => needs.extend(draft.halves_of(fused)),
                }
            }
            needs.retain(|&need| {
                settled(draft.graph.activities[need].span) <= start || {
                    draft.graph.activities[need].role == Role::Exit
                }
            });
            // The graph's lead leaves out the kernels between, which a joined step has.
            is_all_known = !needs.is_empty() && (lead.last_task().is_none() || !draft.has_unfused);
        }
        let ended = draft.frontier.at(start);
        if !is_all_known {
            needs.extend(ended);
        }
        needs
    }

    /// Returns its exit.
    fn add_superkernel(
        &mut self,
        draft: &mut Draft,
        step: &LoggedStep,
        at: usize,
        needs: &[ActivityId],
    ) -> ActivityId {
        let piece = &step.log.pieces[at];
        let nodes = &*step.log.nodes(piece);
        let instant = |role, time| Activity::new(at, role, Span { start: time, end: time });
        let first_end = nodes.iter().map(|it| it.part.span.end).fold(piece.span.end, Ord::min);
        let needs_end = needs.iter().map(|&need| draft.graph.activities[need].span.end);
        let start = needs_end.filter(|&end| end <= first_end).fold(piece.span.start, Ord::max);
        let entry = draft.graph.add(instant(Role::Entry, start), needs);

        let plan = self.plans.entry(piece.key).or_insert_with(|| Plan::of(self.labels, piece.key));
        let added = FxHashMap::default();
        let mut inside = Inside { graph: &mut draft.graph, plan, piece: at, entry, added };
        inside.add_nodes(nodes, self.overlap);
        let halves = inside.added.into_iter();
        draft.halves.extend(halves.map(|(half, id)| ((piece.key.sk_id, half), id)));

        let all = entry..draft.graph.activities.len();
        let exit = draft.graph.add(instant(Role::Exit, piece.span.end), &[]);
        for id in all {
            draft.graph.add_need(exit, id);
        }
        exit
    }

    /// Lets each node need the nodes of other superkernels whose events it waits for.
    fn add_events(&self, draft: &mut Draft, pieces: &[Piece]) {
        for id in 0..draft.graph.activities.len() {
            let activity = &draft.graph.activities[id];
            let key = pieces[activity.piece].key;
            let Some(node) = activity.node() else { continue };
            let sources = self.plans.get(&key).and_then(|plan| plan.event_sources.get(&node));
            for source in sources.into_iter().flatten() {
                for need in Vec::from_iter(draft.halves_of(source)) {
                    draft.graph.add_need(id, need);
                }
            }
        }
    }
}

impl Draft {
    fn halves_of(&self, fused: &FusedInto) -> impl Iterator<Item = ActivityId> {
        let half = move |kind| (fused.superkernel, Half { node: fused.node, kind });
        KINDS.into_iter().filter_map(move |kind| self.halves.get(&half(kind)).copied())
    }

    /// Lets a node with a late block need the launch that ended just as that block began.
    fn add_held_cores(&mut self, pieces: &[Piece]) {
        let mut exits = self.exits.clone();
        exits.sort_by_key(|(span, _)| span.end);
        for id in 0..self.graph.activities.len() {
            let activity = &self.graph.activities[id];
            if !activity.has_late_block {
                continue;
            }
            let start = activity.span.start;
            let ended = &exits[..exits.partition_point(|(span, _)| span.end <= start)];
            if let Some(&(holder, exit)) = ended.last()
                && holder.end > pieces[activity.piece].span.start
                && start.since(holder.end) <= HANDOVER_NS
            {
                self.graph.add_need(id, exit);
            }
        }
    }
}

fn long_pause_ns(pieces: &[Piece]) -> u64 {
    let mut ends = FxHashMap::default();
    let mut pauses = Distribution::exact_up_to(64);
    for piece in pieces {
        if let Some(end) = piece.stream.and_then(|stream| ends.insert(stream, piece.span.end)) {
            pauses.add(piece.span.start.since(end));
        }
    }
    LEAST_LONG_PAUSE_NS.max((pauses.median() * LONG_PAUSE_FACTOR) as u64)
}
