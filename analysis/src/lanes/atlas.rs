//! What the timeline knows of a run once that has been read.

use std::borrow::Cow;

use skprof_formats::data::{Rank, Span};

use super::axis::{Axis, Way};
use super::survey::{KnownStep, Survey};
use crate::explain::{Bridge, Bridges};
use crate::summary::{Clocks, StepName};
use crate::{Control, Error, ErrorKind, Input, SlowStep, Summary};

/// What a summary's pass leaves for an [`Atlas`].
pub struct Finds {
    /// In order of rank.
    pub surveys: Vec<Survey>,
    pub clocks: Clocks,
    /// All that it explained, the worst first.
    pub slow_steps: Vec<SlowStep>,
}

pub struct Atlas {
    /// In order of rank. There is at least one.
    pub(super) ranks: Vec<RankMap>,
    pub(super) bridges: Bridges,
    pub(super) alignment: Option<String>,
    pub(super) slow_steps: Vec<SlowStep>,
    /// Whether the summary saw collectives, at which a path can cross to another rank.
    pub(super) has_collectives: bool,
}

pub(super) struct RankMap {
    pub input: Input,
    pub survey: Survey,
    pub way: Way,
    pub bridge: Option<Bridge>,
    pub is_complete: bool,
}

impl Atlas {
    pub fn new(inputs: &[Input], summary: &Summary, finds: Finds) -> Self {
        let Finds { surveys, clocks, slow_steps } = finds;
        let start =
            |(input, survey): (&Input, &Survey)| (input.rank, survey.span.map(|it| it.start));
        let starts: Vec<_> = inputs.iter().zip(&surveys).map(start).collect();
        let Axis { ways, alignment } =
            Axis::new(&starts, &clocks, inputs.iter().all(Input::has_tasks));
        let map = |(at, (survey, way)): (usize, _)| RankMap {
            // It outlasts the question that it was read for, which may yet be cancelled.
            input: inputs[at].under(&Control::default()),
            survey,
            way,
            bridge: clocks.bridges.ranks.get(at).cloned().flatten(),
            is_complete: summary.ranks[at].complete,
        };
        let mut ranks: Vec<_> = surveys.into_iter().zip(ways).enumerate().map(map).collect();
        mark_slow_steps(&mut ranks, &slow_steps);
        Self {
            ranks,
            bridges: clocks.bridges,
            alignment,
            slow_steps,
            has_collectives: summary.collectives.is_some(),
        }
    }

    pub(super) fn rank(&self, rank: Rank) -> Result<&RankMap, Error> {
        let at = self.ranks.binary_search_by_key(&rank, |it| it.input.rank);
        let missing = |_| Error::new(ErrorKind::Options, format!("there is no rank {rank}"));
        at.map(|at| &self.ranks[at]).map_err(missing)
    }

    pub(super) fn step(&self, name: &StepName) -> Result<(&RankMap, KnownStep), Error> {
        let StepName { rank, model, step } = name;
        let map = self.rank(*rank)?;
        let at = map.find(model, *step).ok_or_else(|| {
            Error::new(
                ErrorKind::Options,
                format!("rank {rank} has no step {step} of model {model}"),
            )
        })?;
        Ok((map, map.survey.steps[at]))
    }

    /// The ranks that share a rank's clock, and that one.
    pub(super) fn group_of(&self, map: &RankMap) -> impl Iterator<Item = &RankMap> {
        self.ranks.iter().filter(|it| it.way.group == map.way.group)
    }

    /// The end of the last record.
    pub(super) fn length_ns(&self) -> i64 {
        let end_ns = |it: &RankMap| Some(it.way.place(it.survey.span?.end));
        self.ranks.iter().filter_map(end_ns).max().unwrap_or(0)
    }
}

impl RankMap {
    pub fn model(&self, known: &KnownStep) -> Cow<'_, str> {
        self.survey.labels.names.model_label(known.step.model)
    }

    pub fn name(&self, known: &KnownStep) -> StepName {
        StepName { rank: self.input.rank, model: self.model(known).into(), step: known.step.number }
    }

    pub fn find(&self, model: &str, number: u32) -> Option<usize> {
        self.survey.steps.iter().position(|it| it.step.number == number && self.model(it) == model)
    }

    pub fn place(&self, span: Span) -> (i64, i64) {
        (self.way.place(span.start), self.way.place(span.end))
    }

    /// Its steps that run at the same time as a span of another rank of its group.
    pub fn steps_beside(&self, other: &Self, span: Span) -> Vec<KnownStep> {
        let (from_ns, to_ns) = other.place(span);
        self.survey.steps_in(self.way.span(from_ns, to_ns))
    }

    /// Of those, the one that shares most of it.
    pub fn counterpart(&self, other: &Self, span: Span) -> Option<KnownStep> {
        let (from_ns, to_ns) = other.place(span);
        let shared_ns = |it: &KnownStep| {
            let (start_ns, end_ns) = self.place(it.step.span);
            end_ns.min(to_ns).saturating_sub(start_ns.max(from_ns))
        };
        self.steps_beside(other, span)
            .into_iter()
            .max_by_key(shared_ns)
            .filter(|it| shared_ns(it) >= 0)
    }
}

/// A step is also slow if the time before it is, and the summary could tell that from idle time.
fn mark_slow_steps(ranks: &mut [RankMap], slow_steps: &[SlowStep]) {
    let stalls = slow_steps.iter().filter(|it| it.stands_out && !it.cause.may_be_idle);
    for StepName { rank, model, step: number } in
        stalls.flat_map(|it| it.joined_steps.iter().cloned().chain([it.name()]))
    {
        if let Ok(at) = ranks.binary_search_by_key(&rank, |it| it.input.rank)
            && let Some(step) = ranks[at].find(&model, number)
        {
            ranks[at].survey.steps[step].is_slow = true;
        }
    }
}
