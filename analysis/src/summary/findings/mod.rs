//! What is worth a look, ranked by the time at stake. docs/summary.md lists the thresholds.

mod facts;
mod outliers;
mod patterns;
mod ranks;
mod stalls;
mod stragglers;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use self::facts::{Detection, FindingFacts};
pub use self::outliers::OutlierPool;
pub use self::patterns::patterns;
pub use self::ranks::slow_and_late_ranks;
pub use self::stalls::stalls;
pub use self::stragglers::{over_ranks, straggling_cores};
use crate::path::Exemplars;
use crate::{Finding, FindingKind, Rank, Summary};

/// A pattern that costs less than this share of the launch time is not worth a line.
const LEAST_SHARE: f64 = 0.005;
/// Anything shorter than this in a launch is the ordinary cost of synchronising.
const LEAST_NS: f64 = 2_000.0;
/// So many launches in a row are no coincidence.
const HABIT: u64 = 5;
/// The most findings of one kind, so that one kind cannot bury the others.
const MOST_OF_A_KIND: usize = 20;

fn if_several(ranks: Vec<Rank>) -> Vec<Rank> {
    if ranks.len() > 1 { ranks } else { Vec::new() }
}

/// The findings that are kept, the most at stake first.
pub fn ranked(
    mut detections: Vec<Detection>,
    summary: &Summary,
    exemplars: &Exemplars,
) -> Vec<Finding> {
    detections.sort_by_key(|detection| Reverse(detection.stake_ns));
    let mut counts: BTreeMap<FindingKind, usize> = BTreeMap::new();
    detections.retain(|detection| {
        let count = counts.entry(detection.facts.kind()).or_default();
        *count += 1;
        *count <= MOST_OF_A_KIND
    });
    let finding = |detection: Detection| {
        let on_path_ns = detection.stake_ns as f64 * exemplars.share_on_path(&detection.savings);
        let stake_per_step_ns = on_path_ns / steps_seen(&detection, summary);
        (on_path_ns, words::finding(detection, stake_per_step_ns.round() as u64, summary))
    };
    // A model that ran two steps may have more at stake in each than one that ran all day.
    let mut findings: Vec<_> = detections.into_iter().map(finding).collect();
    findings.sort_by(|(a_ns, _), (b_ns, _)| b_ns.total_cmp(a_ns));
    findings.into_iter().map(|(_, finding)| finding).collect()
}

/// The steps that a detection's stake was counted over: those of the models that it is about, or of
/// all if it names none. One at least.
///
/// Only complete launches have a stake, so after a loss a step counts by their share.
fn steps_seen(detection: &Detection, summary: &Summary) -> f64 {
    let savings = detection.savings.iter();
    let superkernels: BTreeSet<_> = savings.map(|it| (&it.model, it.superkernel)).collect();
    let models = superkernels.iter().map(|&(model, _)| model);
    let models: BTreeSet<_> = models.chain(&detection.place.model).collect();
    let is_its_model = |model: &String| models.is_empty() || models.contains(model);
    let steps: u64 =
        summary.models.iter().filter(|row| is_its_model(&row.model)).map(|row| row.steps).sum();

    let mut complete = 0;
    let mut all = 0;
    for row in summary.superkernels.iter().filter(|row| is_its_model(&row.model)) {
        if superkernels.is_empty() || superkernels.contains(&(&row.model, row.id)) {
            complete += row.stats.launches;
            all += row.stats.launches + row.stats.partial_launches;
        }
    }
    let complete_share = if complete > 0 { complete as f64 / all as f64 } else { 1.0 };
    (steps as f64 * complete_share).max(1.0)
}

impl Summary {
    /// So many findings to show first, the most at stake first.
    ///
    /// The worst of every kind is chosen before the second of any, so that no kind hides another.
    pub fn leading_findings(&self, most: usize) -> Vec<&Finding> {
        let findings = &self.findings;
        let is_repeat =
            |place: usize| findings[..place].iter().any(|it| it.kind == findings[place].kind);
        let mut places: Vec<usize> = (0..findings.len()).collect();
        places.sort_by_key(|&place| is_repeat(place));
        places.truncate(most);
        places.sort_unstable();
        places.into_iter().map(|place| &self.findings[place]).collect()
    }
}
