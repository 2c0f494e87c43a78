//! Launches that lie far outside their superkernel's spread.

use skprof_formats::data::SuperkernelKey;

use super::slowest::{self, Contender, Slow};
use super::yardstick::LEAST_LAUNCHES;
use crate::measure::{Distribution, LaunchSource};

/// An outlier exceeds the median by this much at least.
const LEAST_EXCESS_NS: f64 = 5_000.0;
/// And by so many times the median distance from the median.
const LEAST_DEVIATIONS: f64 = 10.0;
/// And by this share of the median.
const LEAST_SHARE: f64 = 0.5;
/// A collective waits for the other ranks, and so varies far more in a healthy run.
const LEAST_SHARE_WITH_COLLECTIVE: f64 = 3.0;
/// The profiler does not show whether a superkernel holds one. Its other nodes dilute the wait.
const LEAST_SHARE_WITH_UNKNOWN_NODES: f64 = 2.0 / 3.0;

/// The outliers among one rank's launches of one superkernel.
#[derive(Clone, Debug)]
pub struct Outliers {
    pub count: u64,
    /// Their times less the median, added up.
    pub excess_ns: f64,
    /// The least excess that makes a launch one of them.
    pub least_ns: f64,
    pub worst: Slow,
}

/// Counts from the distribution, since only the longest few launches are kept.
pub(super) fn of(recording: &impl LaunchSource, contender: Contender<'_>) -> Option<Outliers> {
    let usual = &contender.usual.time;
    let median_ns = usual.median();
    let most_ns = contender.times.max_ns()? as f64 - median_ns;
    if usual.count() < LEAST_LAUNCHES || most_ns < LEAST_EXCESS_NS.max(median_ns * LEAST_SHARE) {
        return None;
    }
    let least_ns = least_excess_ns(usual, least_share(recording, contender.key));
    let least_ns = least_ns.max(contender.least_ns - median_ns);
    if most_ns < least_ns {
        return None;
    }
    let worst = slowest::rank(recording, [contender].into_iter(), 1).pop()?;

    let excesses = contender.times.values().map(|(ns, count)| (ns as f64 - median_ns, count));
    let far = excesses.filter(|&(excess_ns, _)| excess_ns >= least_ns);
    let count = far.clone().map(|(_, count)| count).sum::<u64>();
    // The values may be rounded, and the worst launch is known exactly.
    let excess_ns = match count {
        0 | 1 => worst.excess_ns,
        _ => far.map(|(excess_ns, count)| excess_ns * count as f64).sum(),
    };
    Some(Outliers { count: count.max(1), excess_ns, least_ns, worst })
}

fn least_share(recording: &impl LaunchSource, key: SuperkernelKey) -> f64 {
    if recording.has_collective(key) {
        LEAST_SHARE_WITH_COLLECTIVE
    } else if recording.task_kernel(key).is_some_and(|kernel| kernel.form.is_superkernel) {
        LEAST_SHARE_WITH_UNKNOWN_NODES
    } else {
        LEAST_SHARE
    }
}

fn least_excess_ns(usual: &Distribution, share: f64) -> f64 {
    LEAST_EXCESS_NS.max(usual.median() * share).max(usual.mad() * LEAST_DEVIATIONS)
}
