//! Which part of a slow step grew most.

use std::collections::BTreeMap;

use skprof_formats::data::{DeviceTime, RecordingHeader, Span, SuperkernelKey};

use super::typical::{Typical, TypicalPiece};
use super::{Labels, LoggedStep, PartLabel, Piece, STEPS_TO_JUDGE};
use crate::measure::launch_id::rank;
use crate::measure::profile::Parts;
use crate::measure::{Profile, is_collective};
use crate::summary::rows::tidy;
use crate::{CauseKind, CauseRow, LaunchId, Part, PartKind, SlowStep, StepCause, StepCauseKind};

/// A step with fewer of its launches in the typical step than this does other work.
const LEAST_LIKENESS: f64 = 0.9;

/// A growth of less than this share of the step is not notable.
const LEAST_SHARE_OF_STEP: f64 = 0.1;
/// If no part has this share of a step's excess, that is spread over many.
const LEAST_SHARE_OF_ONE_PART: f64 = 0.25;

/// A slow step of one rank, before it is set against the other ranks'.
pub struct Suspect {
    pub row: SlowStep,
    pub is_wanted: bool,
    /// When the part that grew ran.
    pub grown: Span,
    /// Since then, other ranks have not been waited for, for all that is known.
    pub apart_since: DeviceTime,
    /// The part is a collective, and so probably a wait for another rank.
    pub is_collective: bool,
    /// The part is a superkernel whose inside is unknown, and so may hold a collective.
    pub is_opaque: bool,
    /// The launches in which other ranks are found to have waited for it.
    pub waits: Vec<Wait>,
}

/// A launch that was long because it waited for another rank's slow step.
pub struct Wait {
    pub launch: LaunchId,
    pub model: String,
    pub excess_ns: f64,
}

impl Suspect {
    /// Whether the part that grew is a launch in which a rank can wait for another.
    pub fn may_have_waited_inside(&self) -> bool {
        self.is_collective || self.is_opaque
    }
}

/// What one rank's steps are explained with.
pub struct Explainer<'a> {
    pub header: &'a RecordingHeader,
    pub labels: &'a Labels,
    pub profile: &'a Profile,
}

#[derive(Clone, Copy)]
struct Growth<'a> {
    kind: StepCauseKind,
    /// The launch, or the one that follows the gap.
    piece: &'a Piece,
    span: Span,
    ns: f64,
}

impl Explainer<'_> {
    /// `None` if the step is no slower than the typical one, or is not like it.
    pub fn suspect(&self, logged: &LoggedStep, typical: &Typical) -> Option<Suspect> {
        let step = &logged.step;
        let excess_ns = typical.excess_ns(logged);
        // A prefill has no period, and is longer for having more to do.
        if excess_ns <= 0.0 || (step.period_ns.is_none() && !is_alike(logged, typical)) {
            return None;
        }
        let inside = growths_inside(logged, typical).max_by(|a, b| a.ns.total_cmp(&b.ns))?;
        let inside_excess_ns = step.span.duration_ns() as f64 - typical.time_ns;
        let between =
            growth_between(logged, typical).filter(|it| it.ns > inside.ns.max(inside_excess_ns));
        // The first step of a request follows idle time, which must not hide what happens in it.
        let stands_out_inside = stands_out(inside_excess_ns, typical);
        let growth = between.filter(|_| !stands_out_inside).unwrap_or(inside);
        let is_inside = growth.kind != StepCauseKind::BetweenSteps;
        let is_spread = is_inside && growth.ns < inside_excess_ns * LEAST_SHARE_OF_ONE_PART;
        let is_notable = inside_excess_ns >= typical.time_ns * LEAST_SHARE_OF_STEP;
        let mostly =
            (is_spread && is_notable).then(|| self.most_grown_sort(logged, typical)).flatten();
        let cause = StepCause {
            is_spread,
            mostly: mostly.filter(|part| part.total_ns as f64 >= inside_excess_ns / 2.0),
            ..self.cause(logged, growth)
        };
        let node = cause.node.as_ref().filter(|node| node.kind == CauseKind::Node);
        let is_collective = growth.kind == StepCauseKind::Launch
            && match node {
                Some(node) => is_collective(&node.operator),
                None => self.labels.is_communication(growth.piece.key),
            };
        let nodes = logged.log.nodes(growth.piece);
        let grown = node.and_then(|cause| nodes.iter().find(|it| it.part.id == cause.node));
        let grown = grown.map_or(growth.span, |node| node.part.span);
        // A rank that begins early waits the longer for the others, and no token is late.
        let was_only_early = is_collective && !stands_out(excess_ns, typical);
        let is_far_off = stands_out_inside || stands_out(growth.ns.min(excess_ns), typical);
        let usual_ns = typical.period_ns.unwrap_or(typical.time_ns);
        let step_before =
            logged.between().unwrap_or(step.span).start.saturating_sub(usual_ns as u64);
        Some(Suspect {
            row: SlowStep {
                rank: rank(self.header),
                model: self.labels.names.model_label(step.model).into(),
                step: step.number,
                period_ns: step.period_ns,
                duration_ns: step.span.duration_ns(),
                excess_ns: tidy(excess_ns),
                cause,
                other_ranks: Vec::new(),
                joined_steps: Vec::new(),
                waiting_ranks: Vec::new(),
                group: rank(self.header),
                stands_out: is_far_off && !was_only_early,
                also_between_ns: between.filter(|_| is_inside).map(|it| tidy(it.ns)),
            },
            is_wanted: logged.is_wanted(),
            grown,
            apart_since: self.last_meeting(logged, grown.start).unwrap_or(step_before),
            is_collective,
            is_opaque: growth.kind == StepCauseKind::Launch
                && nodes.is_empty()
                && self.task_operator(growth.piece.key).is_none(),
            waits: Vec::new(),
        })
    }

    fn cause(&self, logged: &LoggedStep, growth: Growth<'_>) -> StepCause {
        let Growth { kind, piece, .. } = growth;
        let label = match kind {
            StepCauseKind::Launch => self.labels.launch(piece.key),
            StepCauseKind::Gap => self.labels.gap_before(piece.key),
            StepCauseKind::BetweenSteps => self.labels.between_steps(logged.step.model),
        };
        let is_launch = kind == StepCauseKind::Launch;
        StepCause {
            kind,
            excess_ns: tidy(growth.ns),
            duration_ns: growth.span.duration_ns(),
            superkernel: piece.key.sk_id,
            launch: LaunchId::at(self.header, piece.key.sk_id, piece.span.start),
            kernel: self.task_operator(piece.key),
            node: self.grown_node(logged, piece, growth.ns).filter(|_| is_launch),
            in_graph: Some(label.name).filter(|name| !is_launch && !name.is_empty()),
            is_spread: false,
            mostly: None,
            profiled: None,
            host_range: None,
            host_call: None,
            other_work_ns: 0,
            may_be_idle: kind == StepCauseKind::BetweenSteps,
        }
    }

    /// The family, or the sort of gap, that grew most in all, with that growth as its time.
    fn most_grown_sort(&self, logged: &LoggedStep, typical: &Typical) -> Option<Part> {
        let mut growths_ns = BTreeMap::<PartLabel, f64>::new();
        for growth in growths_inside(logged, typical) {
            let label = match growth.kind {
                StepCauseKind::Launch => self.labels.launch(growth.piece.key),
                _ => self.labels.gap_before(growth.piece.key),
            };
            *growths_ns.entry(label).or_default() += growth.ns;
        }
        let (label, ns) = growths_ns.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(label.with_time(ns as i64))
    }

    /// The part of a launch that explains its growth, if one does.
    pub fn grown_node(&self, logged: &LoggedStep, piece: &Piece, ns: f64) -> Option<CauseRow> {
        let usual = self.profile.usual_if_wanted(piece.key)?;
        let nodes = logged.log.nodes(piece);
        let cause =
            Parts::of_nodes(nodes.iter().map(|node| node.part), piece.span).cause(usual, ns)?;
        Some(CauseRow::of(&self.labels.names, piece.key, cause))
    }

    /// The operator of one of the profiler's tasks that is no superkernel.
    fn task_operator(&self, key: SuperkernelKey) -> Option<String> {
        let label = self.labels.launch(key);
        (label.kind != PartKind::Superkernel).then_some(label.name)
    }

    /// The end of the step's last collective before `time`.
    fn last_meeting(&self, logged: &LoggedStep, time: DeviceTime) -> Option<DeviceTime> {
        let end_of_meeting = |piece: &Piece| {
            if self.labels.is_communication(piece.key) {
                return Some(piece.span.end).filter(|&end| end <= time);
            }
            let collectives = self.labels.collectives(piece.key);
            let nodes = logged.log.nodes(piece);
            let ends = nodes
                .iter()
                .map(|node| node.part)
                .filter(|it| collectives.contains(&it.id))
                .map(|it| it.span.end);
            ends.filter(|&end| end <= time).max()
        };
        let earlier = logged.log.pieces.iter().rev().filter(|piece| piece.span.start < time);
        earlier.take(MOST_LAUNCHES_BETWEEN_MEETINGS).find_map(end_of_meeting)
    }
}

/// A layer has far fewer. Looking further back would cost a look at every name.
const MOST_LAUNCHES_BETWEEN_MEETINGS: usize = 64;

fn is_alike(logged: &LoggedStep, typical: &Typical) -> bool {
    let known = typical.beside(logged).filter(|(_, usual)| usual.is_some()).count();
    known as f64 >= LEAST_LIKENESS * logged.log.pieces.len() as f64
}

fn growth_between<'a>(logged: &'a LoggedStep, typical: &Typical) -> Option<Growth<'a>> {
    let span = logged.between()?;
    let ns = span.duration_ns() as f64 - typical.between_ns?.max(0.0);
    Some(Growth { kind: StepCauseKind::BetweenSteps, piece: logged.log.pieces.first()?, span, ns })
}

fn growths_inside<'a>(
    logged: &'a LoggedStep,
    typical: &'a Typical,
) -> impl Iterator<Item = Growth<'a>> {
    let of_piece = |(piece, usual): (&'a Piece, Option<&TypicalPiece>)| {
        let usual = usual.copied().unwrap_or_default();
        let gap_ns = piece.gap_ns as f64 - usual.gap_ns;
        // A launch that runs beside a longer one holds the step up only by what sticks out.
        let launch_ns =
            (piece.span.duration_ns() as f64 - usual.launch_ns).min(piece.own_ns as f64);
        [
            Growth { kind: StepCauseKind::Gap, piece, span: piece.gap(), ns: gap_ns },
            Growth { kind: StepCauseKind::Launch, piece, span: piece.span, ns: launch_ns },
        ]
    };
    typical.beside(logged).flat_map(of_piece)
}

/// Whether a growth lies far outside what the model's steps vary by.
pub fn stands_out(growth_ns: f64, typical: &Typical) -> bool {
    const LEAST_NS: f64 = 50_000.0;
    const LEAST_DEVIATIONS: f64 = 10.0;
    let least_ns =
        (typical.time_ns * LEAST_SHARE_OF_STEP).max(typical.time_spread_ns * LEAST_DEVIATIONS);
    typical.steps >= STEPS_TO_JUDGE && growth_ns >= least_ns.max(LEAST_NS)
}
