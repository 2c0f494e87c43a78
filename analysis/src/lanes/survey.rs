//! What the timeline keeps of one rank from the summary's pass, and the way back to its launches.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use skprof_formats::data::{FileError, Span};

use super::host::Threads;
use super::loss::Holes;
use crate::explain::{Evidence, Labels, LoggedStep, StepLog, Typical, Typicals, stands_out};
use crate::index::Need;
use crate::input::Contents;
use crate::join::Unfused;
use crate::measure::{Launch, LaunchSource, Profile, until_needless};
use crate::steps::Step;

/// A profile takes megabytes. With more ranks, making one again is a small part of the first read.
pub const MOST_RANKS_WITH_PROFILES: usize = 16;

pub struct Survey {
    /// From its first record to its last; `None` if it has none.
    pub span: Option<Span>,
    /// In order of start.
    pub steps: Vec<KnownStep>,
    pub labels: Arc<Labels>,
    pub typicals: Typicals,
    pub holes: Holes,
    pub threads: Threads,
    pub unfused: Option<Unfused>,
    /// Of all its launches, if that has been kept.
    pub profile: OnceLock<Arc<Profile>>,
}

#[derive(Clone, Copy)]
pub struct KnownStep {
    pub step: Step,
    pub is_whole: bool,
    /// It stands out, and not only for an idle time before it.
    pub is_slow: bool,
}

impl KnownStep {
    /// With the time since the step before, if that is known.
    pub fn period(&self) -> Span {
        let Step { span, period_ns, .. } = self.step;
        Span { start: span.end.saturating_sub(period_ns.unwrap_or(0)).min(span.start), ..span }
    }
}

/// A step with all that is known to have run in it, and what goes with that.
pub struct FullStep<'a> {
    pub logged: LoggedStep,
    pub labels: &'a Labels,
    pub typical: Option<&'a Typical>,
}

pub fn overlap(one: Span, other: Span) -> bool {
    one.start <= other.end && other.start <= one.end
}

impl Survey {
    pub fn of(
        evidence: &Evidence<'_>,
        labels: Arc<Labels>,
        mut steps: Vec<Step>,
        mut typicals: Typicals,
    ) -> Result<Self, FileError> {
        let contents = evidence.contents;
        steps.sort_by_key(|step| step.span.start);
        // A lone step is its own median.
        typicals.plain.retain(|_, typical| typical.steps > 1);
        typicals.joined.retain(|_, typical| typical.steps > 1);
        let judge = |step: Step| {
            let is_whole = (evidence.is_whole)(&step);
            let is_long =
                |it: &Typical| stands_out(step.span.duration_ns() as f64 - it.time_ns, it);
            let is_slow = is_whole && typicals.plain.get(&step.model).is_some_and(is_long);
            KnownStep { step, is_whole, is_slow }
        };
        Ok(Self {
            span: contents.span,
            steps: steps.into_iter().map(judge).collect(),
            labels,
            typicals,
            holes: Holes::of(contents, &evidence.profile.damage)?,
            threads: contents.recording().map(Threads::of).transpose()?.unwrap_or_default(),
            unfused: None,
            profile: OnceLock::new(),
        })
    }

    /// The same without what is too large to keep of so many ranks.
    pub fn into_one_of(mut self, ranks: usize) -> Self {
        if ranks > MOST_RANKS_WITH_PROFILES {
            self.profile.take();
        }
        self
    }

    /// The steps whose periods reach into a span.
    pub fn steps_in(&self, span: Span) -> Vec<KnownStep> {
        self.steps.iter().filter(|it| overlap(it.period(), span)).copied().collect()
    }

    /// As `summary --step` sees it: with the profiler's kernels, if it saw the whole period.
    pub fn fill(&self, logged: LoggedStep) -> FullStep<'_> {
        let model = logged.step.model;
        let joined = self.unfused.as_ref().and_then(|it| Some((it.fill_period(&logged)?, it)));
        match joined {
            Some((logged, unfused)) => FullStep {
                logged,
                labels: &unfused.labels,
                typical: self.typicals.joined.get(&model),
            },
            None => {
                FullStep { logged, labels: &self.labels, typical: self.typicals.plain.get(&model) }
            }
        }
    }
}

/// Logs some steps again. `watch` sees their launches, and all others that reach into `also`.
pub fn log_steps(
    contents: &Contents,
    steps: &[KnownStep],
    also: Option<Span>,
    mut watch: impl FnMut(&Launch<'_>),
) -> Result<Vec<LoggedStep>, FileError> {
    let start_log = |it: &KnownStep| LoggedStep { step: it.step, log: StepLog::default() };
    let mut logs: Vec<_> = steps.iter().map(start_log).collect();
    let Some(span) = steps.iter().map(|it| it.step.span).chain(also).reduce(Span::union) else {
        return Ok(logs);
    };
    let name = |(at, it): (usize, &KnownStep)| ((it.step.model, Some(it.step.number)), at);
    let places: FxHashMap<_, _> = steps.iter().enumerate().map(name).collect();
    visit_launches(contents, span, Need::Outline, |launch| {
        if let Some(&at) = places.get(&(launch.graph, launch.step)) {
            // The step has its budget already.
            logs[at].log.add(launch, 0, true);
        }
        watch(launch);
    })?;
    Ok(logs)
}

/// Visits the launches that start in a span, and some of those that only reach into it.
pub fn visit_launches(
    contents: &Contents,
    span: Span,
    need: Need,
    mut visit: impl FnMut(&Launch<'_>),
) -> Result<(), FileError> {
    let need = |launch: &Launch<'_>| match launch {
        _ if launch.start > span.end => Need::NothingMore,
        _ if launch.end < span.start => Need::Outline,
        _ => need,
    };
    let visit = |launch: &Launch<'_>| {
        if launch.end >= span.start {
            visit(launch);
        }
        ControlFlow::Continue(())
    };
    if let Some(indexed) = contents.indexed()
        && let Some(index) = indexed.index()?
    {
        return indexed.fetch(index, span.start, need, visit);
    }
    contents.scan_launches(until_needless(need, visit)).map(drop)
}
