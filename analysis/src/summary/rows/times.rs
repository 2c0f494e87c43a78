//! Statistics of some times.

use serde::Serialize;

use crate::measure::Distribution;

/// Statistics of some times. Without any, all but the total are null.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Times {
    /// Their sum.
    pub total_ns: u64,
    /// The shortest.
    pub min_ns: Option<u64>,
    /// The median.
    pub p50_ns: Option<f64>,
    /// The 90th percentile.
    pub p90_ns: Option<f64>,
    /// The 99th percentile.
    pub p99_ns: Option<f64>,
    /// The longest.
    pub max_ns: Option<u64>,
}

/// Drops the noise of floating point: interpolation at these percentiles gives hundredths.
pub(crate) fn tidy(ns: f64) -> f64 {
    (ns * 100.0).round() / 100.0
}

impl Times {
    pub(crate) fn of(times: &Distribution) -> Self {
        let [p50_ns, p90_ns, p99_ns] = [0.5, 0.9, 0.99].map(|q| times.quantile(q).map(tidy));
        Self {
            total_ns: times.total_ns(),
            min_ns: times.min_ns(),
            p50_ns,
            p90_ns,
            p99_ns,
            max_ns: times.max_ns(),
        }
    }
}
