//! How sure a change is: Yuen's test, which is Welch's t-test on trimmed means.
//!
//! A fifth of the times at each end is set aside, so that a cold first step, a prefill or a stall
//! neither makes a change nor hides one. A test of ranks would do that too, but with ten times a
//! side it cannot get sure enough to pick one row out of thousands.

use std::ops::Add;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::measure::Distribution;

/// One run's times do not show how much runs differ, so a smaller change may be no more than that.
pub const LIKE_RUNS_SHARE: f64 = 0.025;
/// Fewer times say nothing of their own spread.
const LEAST_TIMES: u64 = 3;
/// One time in so many is set aside at each end.
const TRIM_ONE_IN: u64 = 5;
/// Past this, Student's distribution no longer changes.
const MOST_DEGREES_OF_FREEDOM: f64 = 1000.0;

/// Where a true change lies.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Certainty {
    /// The lower end of the confidence interval.
    pub low_ns: i64,
    /// Its upper end.
    pub high_ns: i64,
    /// How often such an interval holds the truth, as in 0.99.
    pub confidence: f64,
    /// How often noise alone would give so large a change, either way.
    pub p_value: f64,
}

impl Certainty {
    /// The interval around `change`. It is widened to hold `p50_change_ns`, which users see.
    pub(crate) fn of(change: Estimate, p50_change_ns: f64, confidence: f64) -> Self {
        let quantile = 0.5 + confidence / 2.0;
        let reach_ns = change.scatter().map_or(0.0, |scatter| scatter.inverse_cdf(quantile));
        Self {
            low_ns: (change.mean_ns - reach_ns).min(p50_change_ns).round() as i64,
            high_ns: (change.mean_ns + reach_ns).max(p50_change_ns).round() as i64,
            confidence,
            p_value: change.p_value(),
        }
    }

    /// The same, but for changes that would leave less than no time at all.
    pub(crate) fn within(self, base_ns: f64) -> Self {
        Self { low_ns: self.low_ns.max(-base_ns.round() as i64), ..self }
    }

    /// Whether the interval rules out that nothing changed.
    pub fn excludes_zero(&self) -> bool {
        self.low_ns > 0 || self.high_ns < 0
    }
}

/// How often noise would give so large a change, if the runs differed by no more than like runs
/// do. It is 1 with too few times.
///
/// Trimming ten times leaves six, which seldom prove anything to one part in a million. So this is
/// the surer of the tests with and without it, doubled for having two tries.
pub fn chance_of_change(base: &Distribution, new: &Distribution) -> f64 {
    let p_value = |estimate: fn(&Distribution) -> Option<Estimate>| {
        let (Some(base), Some(new)) = (estimate(base), estimate(new)) else { return 1.0 };
        let change = new.since(base);
        let excess_ns = change.mean_ns.abs() - LIKE_RUNS_SHARE * base.mean_ns;
        Estimate { mean_ns: excess_ns.max(0.0), ..change }.p_value()
    };
    let surer = p_value(Estimate::of).min(p_value(|times| Estimate::trimmed_by(times, 0)));
    (2.0 * surer).min(1.0)
}

/// A typical time, and how far off it may be. Independent ones add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub mean_ns: f64,
    /// The square of its standard error.
    pub variance: f64,
    /// The sum of variance² / degrees of freedom over its parts, as Satterthwaite's formula needs.
    doubt: f64,
}

impl Estimate {
    pub fn new(mean_ns: f64, variance: f64, degrees_of_freedom: f64) -> Self {
        Self { mean_ns, variance, doubt: variance * variance / degrees_of_freedom }
    }

    /// The trimmed mean, if there are enough times.
    pub fn of(times: &Distribution) -> Option<Self> {
        Self::trimmed_by(times, times.count() / TRIM_ONE_IN)
    }

    /// The mean of all but so many times at each end.
    fn trimmed_by(times: &Distribution, trimmed: u64) -> Option<Self> {
        let count = times.count();
        if count < LEAST_TIMES {
            return None;
        }
        let mut middle = Vec::new();
        let mut seen = 0;
        for (ns, repeats) in times.values() {
            let kept = (seen + repeats).min(count - trimmed).saturating_sub(seen.max(trimmed));
            if kept > 0 {
                middle.push((ns as f64, kept as f64));
            }
            seen += repeats;
        }
        let mean_ns = weighted_mean(&middle);

        // For the spread, each time that was set aside counts as the nearest that was kept.
        middle.first_mut()?.1 += trimmed as f64;
        middle.last_mut()?.1 += trimmed as f64;
        let centre_ns = weighted_mean(&middle);
        let squares: f64 = middle.iter().map(|(ns, count)| count * (ns - centre_ns).powi(2)).sum();
        let kept = (count - 2 * trimmed) as f64;
        Some(Self::new(mean_ns, squares / (kept * (kept - 1.0)), kept - 1.0))
    }

    /// The mean of estimates that err together, and so is no surer than one of them.
    pub fn mean_of_dependent(all: &[Self]) -> Option<Self> {
        let mean = |part: fn(&Self) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
        (!all.is_empty()).then(|| {
            Self::new(mean(|it| it.mean_ns), mean(|it| it.variance), mean(Self::degrees_of_freedom))
        })
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self {
            mean_ns: self.mean_ns * factor,
            variance: self.variance * factor.powi(2),
            doubt: self.doubt * factor.powi(4),
        }
    }

    /// The change from `base` to this.
    pub fn since(self, base: Self) -> Self {
        self + base.scaled(-1.0)
    }

    /// How its error is distributed; `None` if each side's times are all the same.
    fn scatter(&self) -> Option<StudentsT> {
        StudentsT::new(0.0, self.variance.sqrt(), self.degrees_of_freedom()).ok()
    }

    /// How often noise alone would put it so far from zero.
    fn p_value(&self) -> f64 {
        match self.scatter() {
            Some(scatter) => 2.0 * scatter.sf(self.mean_ns.abs()),
            None if self.mean_ns.abs() < 0.5 => 1.0,
            None => 0.0,
        }
    }

    fn degrees_of_freedom(&self) -> f64 {
        if self.doubt > 0.0 {
            (self.variance * self.variance / self.doubt).clamp(1.0, MOST_DEGREES_OF_FREEDOM)
        } else {
            MOST_DEGREES_OF_FREEDOM
        }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            mean_ns: self.mean_ns + other.mean_ns,
            variance: self.variance + other.variance,
            doubt: self.doubt + other.doubt,
        }
    }
}

fn weighted_mean(values: &[(f64, f64)]) -> f64 {
    let total: f64 = values.iter().map(|(value, weight)| value * weight).sum();
    total / values.iter().map(|(_, weight)| weight).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(base_us: &[u64], new_us: &[u64]) -> Estimate {
        let [base, new] = [base_us, new_us]
            .map(|us| Estimate::of(&us.iter().map(|us| us * 1000).collect()).unwrap());
        new.since(base)
    }

    /// The expected numbers are those of SciPy's `ttest_ind(equal_var=False, trim=0.2)`.
    #[test]
    fn it_is_yuens_test() {
        let base = [98, 99, 100, 100, 100, 101, 102, 103, 104, 900];
        let change = change(&base, &[90, 103, 104, 106, 107, 109, 112]);
        let found = Certainty::of(change, change.mean_ns, 0.99);
        assert_eq!((found.low_ns, found.high_ns), (-1127, 10_727));
        assert!((found.p_value - 0.024_236_228).abs() < 1e-6, "{found:?}");
    }

    #[test]
    fn times_without_spread_are_certain() {
        let of = |new_us| Certainty::of(change(&[10; 3], &[new_us; 3]), 0.0, 0.99).p_value;
        assert_eq!([10, 11].map(of), [1.0, 0.0]);
    }
}
