//! The rule by which CANN's tuning scripts judge a change, kept so that verdicts agree.

use serde::Serialize;

use super::certainty::{Certainty, Estimate};
use crate::measure::Distribution;

/// No smaller change counts.
const LEAST_CHANGE_NS: f64 = 1000.0;
/// Nor does a smaller share of the base.
const LEAST_NOISE: f64 = 0.03;
/// That of the interval beside a verdict.
const CONFIDENCE: f64 = 0.99;

/// What a change did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Slower by more than the noise.
    Regressed,
    /// Faster by more than the noise.
    Beneficial,
    /// Within the noise.
    Neutral,
    /// Too few occurrences to tell.
    InsufficientEvidence,
}

impl Verdict {
    /// Every verdict, the most pressing first.
    pub(crate) const ALL: [Self; 4] =
        [Self::Regressed, Self::Beneficial, Self::Neutral, Self::InsufficientEvidence];

    /// Its name, as in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Beneficial => "beneficial",
            Self::Neutral => "neutral",
            Self::InsufficientEvidence => "insufficient_evidence",
        }
    }

    /// Whether it says that something changed.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Regressed | Self::Beneficial)
    }

    /// Whether the period regressed, and this verdict on the step does not say so.
    pub(crate) fn hides_longer_period(self, period: Self) -> bool {
        period == Self::Regressed && self != Self::Regressed
    }
}

/// The times of one side. Without occurrences there are none.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparedTimes {
    /// Occurrences.
    pub count: u64,
    /// The shortest.
    pub min_ns: Option<u64>,
    /// The median.
    pub p50_ns: Option<u64>,
    /// The longest.
    pub max_ns: Option<u64>,
    /// The median distance from the median.
    pub mad_ns: Option<u64>,
}

/// Two sides, and the verdict on them.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Before.
    pub base: ComparedTimes,
    /// After.
    pub new: ComparedTimes,
    /// The new median minus the base's; negative is faster. 0 if a side has none.
    pub change_ns: i64,
    /// The least change, either way, that counts.
    pub threshold_ns: u64,
    /// What it means.
    pub verdict: Verdict,
}

impl Change {
    /// Judges the step from `base` to `new`.
    pub(super) fn of(base: &Distribution, new: &Distribution) -> Self {
        let base = Sample::of(base);
        let new = Sample::of(new);
        let noise = LEAST_NOISE.max(base.noise()).max(new.noise());
        let threshold = LEAST_CHANGE_NS.max(noise * base.p50);
        let change = if base.count.min(new.count) == 0 { 0.0 } else { new.p50 - base.p50 };
        // Medians are multiples of half a nanosecond, so the margin only undoes rounding.
        let verdict = match change.abs() + 1e-3 >= threshold {
            _ if !base.suffices() || !new.suffices() => Verdict::InsufficientEvidence,
            true if change > 0.0 => Verdict::Regressed,
            true => Verdict::Beneficial,
            false => Verdict::Neutral,
        };
        Self {
            base: base.times(),
            new: new.times(),
            change_ns: change.round() as i64,
            threshold_ns: threshold.round() as u64,
            verdict,
        }
    }

    /// How sure it is, given the times that it was made of. That has no part in the verdict.
    pub(super) fn certainty(&self, base: &Distribution, new: &Distribution) -> Option<Certainty> {
        let change = Estimate::of(new)?.since(Estimate::of(base)?);
        Some(Certainty::of(change, self.change_ns as f64, CONFIDENCE).within(base.median()))
    }

    /// The change as a percentage of the base.
    pub fn percent(&self) -> Option<f64> {
        let base_ns = self.new.p50_ns.and(self.base.p50_ns).filter(|&ns| ns > 0)?;
        Some(100.0 * self.change_ns as f64 / base_ns as f64)
    }
}

struct Sample {
    count: u64,
    min: u64,
    max: u64,
    p50: f64,
    mad: f64,
}

impl Sample {
    fn of(times: &Distribution) -> Self {
        Self {
            count: times.count(),
            min: times.min_ns().unwrap_or(0),
            max: times.max_ns().unwrap_or(0),
            p50: times.median(),
            mad: times.mad(),
        }
    }

    fn noise(&self) -> f64 {
        if self.p50 > 0.0 { 2.0 * self.mad / self.p50 } else { 0.0 }
    }

    fn suffices(&self) -> bool {
        let reach = (3.0 * self.mad).max(LEAST_NOISE * self.p50).max(LEAST_CHANGE_NS);
        let furthest = (self.p50 - self.min as f64).max(self.max as f64 - self.p50);
        self.count > 3 || self.count == 3 && furthest <= reach + 1e-3
    }

    fn times(&self) -> ComparedTimes {
        let known = |ns: u64| (self.count > 0).then_some(ns);
        ComparedTimes {
            count: self.count,
            min_ns: known(self.min),
            p50_ns: known(self.p50.round() as u64),
            max_ns: known(self.max),
            mad_ns: known(self.mad.round() as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn verdict(base_us: &[f64], new_us: &[f64]) -> Verdict {
        let times =
            |us: &[f64]| super::super::distribution(us.iter().map(|us| (us * 1e3).round() as u64));
        Change::of(&times(base_us), &times(new_us)).verdict
    }

    #[test]
    fn a_change_must_reach_three_percent_and_one_microsecond() {
        let from_100 = [97.0, 97.001, 102.999, 103.0].map(|us| verdict(&[100.0; 3], &[us; 3]));
        assert_eq!(from_100, [Beneficial, Neutral, Neutral, Regressed]);
        assert_eq!([10.999, 11.0].map(|us| verdict(&[10.0; 3], &[us; 3])), [Neutral, Regressed]);
    }

    #[test]
    fn the_noise_of_either_side_raises_the_bar() {
        let noisy = [90.0, 95.0, 100.0, 105.0, 110.0];
        assert_eq!([109.9, 110.0].map(|us| verdict(&noisy, &[us; 3])), [Neutral, Regressed]);
        assert_eq!([111.0, 112.0].map(|us| verdict(&[us; 3], &noisy)), [Neutral, Beneficial]);
    }

    #[test]
    fn few_or_scattered_occurrences_prove_nothing() {
        assert_eq!(verdict(&[100.0; 2], &[200.0; 9]), InsufficientEvidence);
        assert_eq!(verdict(&[100.0; 9], &[]), InsufficientEvidence);
        assert_eq!(verdict(&[100.0, 100.0, 103.001], &[200.0; 3]), InsufficientEvidence);
        assert_eq!(verdict(&[100.0, 100.0, 103.0], &[200.0; 3]), Regressed);
        assert_eq!(verdict(&[100.0, 100.0, 100.0, 150.0], &[200.0; 3]), Regressed);
    }
}
