//! Single steps: the slowest, and one that was asked for.

use serde::{Deserialize, Serialize};
use skprof_formats::units::{runs, time};

use crate::{CauseRow, LaunchId, Part, PartKind, Rank, ScopeId, Summary};

/// A step that took longer than is usual for its model.
///
/// A step that is slow on several ranks is listed once, as the step of the rank that caused it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowStep {
    /// The rank.
    pub rank: Rank,
    /// The model's id.
    pub model: String,
    /// The step's number on that rank.
    pub step: u32,
    /// From the end of the step before, if that is known.
    pub period_ns: Option<u64>,
    /// From its first start to its last end.
    pub duration_ns: u64,
    /// Its period over the model's median on that rank. Without a period, its time over the median.
    pub excess_ns: f64,
    /// The part that grew most.
    pub cause: StepCause,
    /// The ranks on which the same part grew at the same time.
    pub other_ranks: Vec<Rank>,
    /// The ranks that waited for it.
    pub waiting_ranks: Vec<Rank>,
    /// It grew by far more than the model's steps vary by.
    pub stands_out: bool,
    /// The growth of the time before it, if that is greater still than a cause inside it.
    pub also_between_ns: Option<f64>,
    /// One rank for all that its own is known to keep in step with. Only such ranks' stalls add up.
    #[serde(skip)]
    pub(crate) group: Rank,
    /// The steps of the other and the waiting ranks.
    #[serde(skip)]
    pub(crate) joined_steps: Vec<StepName>,
}

/// A step as users know it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StepName {
    pub rank: Rank,
    pub model: String,
    pub step: u32,
}

impl StepName {
    pub fn new(rank: Rank, model: &str, step: u32) -> Self {
        Self { rank, model: model.into(), step }
    }
}

/// So many of some slow `steps`, which like the result have the worst first.
///
/// A server that is often idle would fill any list. So those that stand out for another reason are
/// chosen first.
pub(crate) fn leading_steps(steps: &[SlowStep], most: usize) -> impl Iterator<Item = &SlowStep> {
    let is_ordinary = |step: &SlowStep| !step.stands_out || step.cause.may_be_idle;
    let mut places = Vec::from_iter(0..steps.len());
    places.sort_by_key(|&place| is_ordinary(&steps[place]));
    places.truncate(most);
    places.sort_unstable();
    places.into_iter().map(|place| &steps[place])
}

impl Summary {
    /// So many of the slowest steps to show first, the worst first.
    ///
    /// One that stands out is chosen before any that may only have followed an idle time.
    pub fn leading_steps(&self, most: usize) -> Vec<&SlowStep> {
        leading_steps(&self.slowest_steps, most).collect()
    }
}

/// The part of a slow step that grew most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepCause {
    /// Which sort of part it is.
    pub kind: StepCauseKind,
    /// Its time less that in the typical step.
    pub excess_ns: f64,
    /// Its time.
    pub duration_ns: u64,
    /// That is under a quarter of what the step time grew by: many parts are a little longer.
    pub is_spread: bool,
    /// If it is spread, like parts that together have half of the growth, with that as their time.
    pub mostly: Option<Part>,
    /// The scope id of `launch`.
    pub superkernel: ScopeId,
    /// The launch that grew, or the one that follows what did.
    pub launch: LaunchId,
    /// That launch's operator, if it is one of the profiler's unfused kernels.
    pub kernel: Option<String>,
    /// The part of the launch that grew most.
    pub node: Option<CauseRow>,
    /// The unfused kernels that the graph has in the gap, or between steps.
    pub in_graph: Option<String>,
    /// What grew in there and by how much, if the profiler's table of the same run shows that.
    pub profiled: Option<Part>,
    /// The application's range that fits the stall best.
    pub host_range: Option<HostCover>,
    /// The call into CANN's runtime that fits it best.
    pub host_call: Option<HostCover>,
    /// The time in it in which the profiler saw tasks of no step of this model, such as a prefill.
    pub other_work_ns: u64,
    /// It is time between steps that nothing accounts for. The server may have had nothing to do.
    pub may_be_idle: bool,
}

/// The kinds of [`StepCause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepCauseKind {
    /// A launch.
    Launch,
    /// The time before a launch in which nothing of the step ran.
    Gap,
    /// The time from the end of the step before.
    BetweenSteps,
}

/// A range or a call on the host that lasted through at least half of a stall.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostCover {
    /// Its name.
    pub name: String,
    /// Its thread's id.
    pub thread: u32,
    /// Its whole time.
    pub duration_ns: u64,
    /// The time that it shares with the stall, over the time that either takes.
    pub fit: f64,
}

impl HostCover {
    /// Whether it can account for the stall. A range around the whole serving loop covers all.
    pub(crate) fn fits(&self) -> bool {
        const LEAST_FIT: f64 = 0.25;
        self.fit >= LEAST_FIT
    }
}

impl StepCause {
    /// Whether other work, with the pauses between its tasks, can account for it.
    pub(crate) fn is_other_work(&self) -> bool {
        const LEAST_SHARE: f64 = 0.25;
        self.other_work_ns as f64 >= self.excess_ns * LEAST_SHARE
    }

    /// What grew, and what else went on, in words.
    pub fn describe(&self) -> String {
        let launch = self.kernel.clone().unwrap_or(format!("superkernel {}", self.superkernel));
        let took = time(self.duration_ns as f64);
        // Otherwise a part that is always long would seem to be all delay.
        const TELLING_SHARE: f64 = 0.1;
        let usual_ns = self.duration_ns as f64 - self.excess_ns;
        let usually = match usual_ns > self.duration_ns as f64 * TELLING_SHARE {
            true => format!(" (usually {})", time(usual_ns)),
            false => String::new(),
        };
        let mut text = match (self.kind, &self.node) {
            (StepCauseKind::Launch, Some(node)) => {
                format!("{} grew by {} in {launch}", node.describe(), time(node.excess_ns))
            }
            (StepCauseKind::Launch, None) => format!("{launch} grew by {}", time(self.excess_ns)),
            (StepCauseKind::Gap, _) => format!("a gap of {took}{usually} before {launch}"),
            (StepCauseKind::BetweenSteps, _) => format!("{took} between steps{usually}"),
        };
        match (&self.profiled, &self.in_graph) {
            (Some(part), _) if part.kind == PartKind::Idle => {
                text += ", in which the device was idle"
            }
            (Some(part), _) => {
                text += &format!(", in which {} grew by {}", part.name, time(part.total_ns as f64));
            }
            (None, Some(kernels)) if self.kind == StepCauseKind::Gap => {
                text += &format!(", where the graph has {kernels}");
            }
            (None, _) => {}
        }
        let covers = [&self.host_range, &self.host_call].into_iter().flatten();
        let names: Vec<_> = covers.map(|cover| format!("`{}`", cover.name)).collect();
        if !names.is_empty() {
            text += &format!(", while the host was in {}", names.join(" and "));
        }
        if self.other_work_ns > 0 {
            text +=
                &format!(", in which other kernels ran for {}", time(self.other_work_ns as f64));
        }
        text
    }
}

impl SlowStep {
    pub(crate) fn name(&self) -> StepName {
        StepName::new(self.rank, &self.model, self.step)
    }

    /// Whether it is that step, or stands for it.
    pub(crate) fn includes(&self, step: &StepName) -> bool {
        self.name() == *step || self.joined_steps.contains(step)
    }

    /// Its cause, and what it did to the other ranks, in words.
    pub fn describe(&self) -> String {
        let ranks = |ranks: &[Rank]| {
            let plural = if ranks.len() > 1 { "s" } else { "" };
            format!("rank{plural} {}", runs(ranks.iter().map(|rank| rank.0)))
        };
        let mut text = self.cause.describe();
        if self.cause.is_spread {
            let what =
                self.cause.mostly.as_ref().map_or("many parts grew a little".into(), |part| {
                    format!("{} grew by {} in all", part.describe(), time(part.total_ns as f64))
                });
            text = format!("{what}; most of all, {text}");
        }
        if let Some(ns) = self.also_between_ns {
            text += &format!("; the time before it grew by {} too", time(ns));
        }
        if self.cause.may_be_idle && self.stands_out {
            text += "; it cannot be told from an idle server";
        }
        if !self.other_ranks.is_empty() {
            text += &format!("; likewise on {}", ranks(&self.other_ranks));
            if self.stands_out
                && self.cause.kind == StepCauseKind::Gap
                && self.cause.profiled.is_none()
                && self.cause.kernel.is_none()
            {
                text += ", any of which may have held up the others in there";
            }
        }
        if !self.waiting_ranks.is_empty() {
            text += &format!("; {} waited for it", ranks(&self.waiting_ranks));
        }
        text
    }
}

/// One step against its model's typical step on the same rank.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepDetail {
    /// The rank: of several, the one that caused the step to be slow, or else the first.
    pub rank: Rank,
    /// The model's id.
    pub model: String,
    /// The step's number.
    pub step: u32,
    /// From the end of the step before, if that is known.
    pub period_ns: Option<u64>,
    /// From its first start to its last end.
    pub duration_ns: u64,
    /// The median period.
    pub typical_period_ns: Option<f64>,
    /// The median step time.
    pub typical_duration_ns: f64,
    /// In order of time. They add up to its period or, without one, to its time.
    pub parts: Vec<StepPart>,
}

/// One part of one step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepPart {
    /// The part. Where launches overlap, the earlier has the time.
    #[serde(flatten)]
    pub part: Part,
    /// Its median time; `None` if the typical step does not have it.
    pub typical_ns: Option<f64>,
    /// The launch, or the one that follows the gap.
    pub launch: Option<LaunchId>,
    /// The part of the launch that grew most.
    pub node: Option<CauseRow>,
}

impl StepPart {
    /// Its time less the typical one.
    pub fn growth_ns(&self) -> f64 {
        self.part.total_ns as f64 - self.typical_ns.unwrap_or(0.0)
    }
}
