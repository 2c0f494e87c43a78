//! How far two equal ranks' typical times can differ by chance.
//!
//! A prefill's kernel may run twice in a whole recording. Its median is then as unsteady as a launch
//! is, and a rank that is 6% slower in it may only have been unlucky.

use skprof_formats::units::ratio;

use crate::measure::Distribution;

/// The standard deviation of real kernels' times, as a share of their median.
const USUAL_DEVIATION: f64 = 0.03;
/// That counts for so many launches, so it decides only while few have been seen.
const USUAL_WEIGHT: f64 = 4.0;
/// For a normal distribution.
const DEVIATIONS_IN_A_MAD: f64 = 1.48;
/// A median's standard error over a mean's, times the root of 2 because both ranks have one.
const ERROR_FACTOR: f64 = 1.25 * std::f64::consts::SQRT_2;
/// Every family of every rank is tried, and tails are heavy.
const STANDARD_ERRORS: f64 = 4.0;

/// How much the launches of a family vary.
#[derive(Default)]
pub struct Jitter {
    /// Each superkernel's deviation as a share of its median, times its weight.
    weighted_deviations: f64,
    /// Each superkernel's launches but one.
    weight: f64,
}

impl Jitter {
    /// Adds the times of launches that do the same work.
    pub fn add(&mut self, times: &Distribution) {
        let weight = times.count().saturating_sub(1) as f64;
        let deviation = DEVIATIONS_IN_A_MAD * ratio(times.mad(), times.median());
        self.weighted_deviations += weight * deviation;
        self.weight += weight;
    }

    /// The excess that chance could give some launches, from the sum of their usual times' squares.
    pub fn doubt_ns(&self, usual_squares: f64) -> f64 {
        let deviations = self.weighted_deviations + USUAL_WEIGHT * USUAL_DEVIATION;
        let deviation = deviations / (self.weight + USUAL_WEIGHT);
        STANDARD_ERRORS * ERROR_FACTOR * deviation * usual_squares.sqrt()
    }
}
