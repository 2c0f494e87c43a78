//! Whether one of a step's times changed.

use crate::compare::certainty::{Estimate, LIKE_RUNS_SHARE};
use crate::{Certainty, Verdict};

/// Repeats show how much runs differ, though roughly.
const LEAST_SHARE_OF_REPEATS: f64 = 0.01;
pub const LEAST_CHANGE_NS: f64 = 1000.0;

/// What one side's steps say of one of their times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// `None` without any step.
    pub p50_ns: Option<f64>,
    /// `None` with too few.
    pub estimate: Option<Estimate>,
}

impl Sample {
    /// The sum of independent samples, each with its weight. It knows only what they all know.
    pub fn weighted_sum(samples: impl Iterator<Item = (Self, f64)>) -> Self {
        let weighted = samples.map(|(sample, weight)| Self {
            p50_ns: sample.p50_ns.map(|ns| ns * weight),
            estimate: sample.estimate.map(|it| it.scaled(weight)),
        });
        let add = |a: Self, b: Self| Self {
            p50_ns: a.p50_ns.zip(b.p50_ns).map(|(a, b)| a + b),
            estimate: a.estimate.zip(b.estimate).map(|(a, b)| a + b),
        };
        weighted.reduce(add).unwrap_or_default()
    }
}

pub struct Judgement {
    pub change_ns: Option<i64>,
    pub certainty: Option<Certainty>,
    pub verdict: Verdict,
}

/// What a change must be, to count.
#[derive(Clone, Copy)]
pub struct Rule {
    confidence: f64,
    least_share: f64,
    /// What the spread between runs adds to the error of a change.
    between_runs: Estimate,
}

impl Rule {
    pub fn for_single_runs(confidence: f64) -> Self {
        Self { confidence, least_share: LIKE_RUNS_SHARE, between_runs: Estimate::default() }
    }

    pub fn for_repeats(confidence: f64, between_runs: Estimate) -> Self {
        Self { confidence, least_share: LEAST_SHARE_OF_REPEATS, between_runs }
    }

    pub fn judge(self, base: Sample, new: Sample) -> Judgement {
        let mut found =
            Judgement { change_ns: None, certainty: None, verdict: Verdict::InsufficientEvidence };
        let (Some(base_ns), Some(new_ns)) = (base.p50_ns, new.p50_ns) else { return found };
        let change_ns = new_ns - base_ns;
        found.change_ns = Some(change_ns.round() as i64);

        let (Some(base), Some(new)) = (base.estimate, new.estimate) else { return found };
        let change = new.since(base) + self.between_runs;
        let certainty = Certainty::of(change, change_ns, self.confidence).within(base_ns);
        found.certainty = Some(certainty);

        let reaches = |share: f64| change_ns.abs() >= LEAST_CHANGE_NS.max(share * base_ns);
        found.verdict = match certainty.excludes_zero() {
            true if reaches(self.least_share) && change_ns > 0.0 => Verdict::Regressed,
            true if reaches(self.least_share) => Verdict::Beneficial,
            false if reaches(LIKE_RUNS_SHARE) => Verdict::InsufficientEvidence,
            _ => Verdict::Neutral,
        };
        found
    }
}
