//! What a comparison finds of a step. This is the schema of `steps` in `skprof diff --json`.

use serde::Serialize;
use skprof_formats::data::Rank;

use crate::measure::Distribution;
use crate::{Certainty, Verdict};

/// One model's steps in both runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepChange {
    /// The model's id in the new run.
    pub model: String,
    /// Its id in the base run.
    pub base_model: String,
    /// The time that the verdict is about.
    pub judged: Measure,
    /// Why it is that one, in words.
    pub reason: String,
    /// What the verdict leaves unsaid, in words.
    pub cautions: Vec<String>,
    /// That time over all ranks. Its verdict is also `regressed` if that of the worst rank is.
    #[serde(flatten)]
    pub change: TimeChange,
    /// From a step's first start to its last end.
    pub step_time: TimeChange,
    /// From the end of the step before to a step's own end.
    pub period: TimeChange,
    /// The judged time on each run's slowest rank, if there are several.
    pub worst_rank: Option<WorstRank>,
    /// Whether the two models share most of their operators.
    #[serde(skip)]
    pub(crate) is_same_work: bool,
}

impl StepChange {
    /// Whether the period regressed, though the verdict is another. That may be a slower host or an
    /// idle server, and nothing tells which.
    pub fn hides_longer_period(&self) -> bool {
        self.change.verdict.hides_longer_period(self.period.verdict)
    }
}

/// The ways to time a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// From its first start to its last end.
    StepTime,
    /// From the end of the step before to its own end.
    Period,
}

impl Measure {
    /// In the order of every array that is indexed by measure.
    pub(crate) const ALL: [Self; 2] = [Self::StepTime, Self::Period];

    /// Its name in words.
    pub fn label(self) -> &'static str {
        match self {
            Self::StepTime => "step time",
            Self::Period => "period",
        }
    }
}

/// One time of a step in both runs.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct TimeChange {
    /// Before.
    pub base: StepTimes,
    /// After.
    pub new: StepTimes,
    /// The new median minus the base's; negative is faster. 0 if a side has none.
    pub change_ns: i64,
    /// Where the true change lies, if each side has three steps on some rank.
    pub certainty: Option<Certainty>,
    /// What it means.
    pub verdict: Verdict,
}

/// The slowest rank of each run, by median.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstRank {
    /// That of the new run.
    pub rank: Rank,
    /// That of the base run.
    pub base_rank: Rank,
    /// Their times.
    #[serde(flatten)]
    pub change: TimeChange,
}

/// The times of some whole steps. Without any, all but the count are null.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct StepTimes {
    /// The steps of all ranks.
    pub count: u64,
    /// The shortest.
    pub min_ns: Option<u64>,
    /// The median.
    pub p50_ns: Option<u64>,
    /// The 90th percentile.
    pub p90_ns: Option<u64>,
    /// The longest.
    pub max_ns: Option<u64>,
}

impl StepTimes {
    pub(super) fn of(times: &Distribution) -> Self {
        let [p50_ns, p90_ns] = [0.5, 0.9].map(|q| times.quantile(q).map(|ns| ns.round() as u64));
        Self {
            count: times.count(),
            min_ns: times.min_ns(),
            p50_ns,
            p90_ns,
            max_ns: times.max_ns(),
        }
    }
}
