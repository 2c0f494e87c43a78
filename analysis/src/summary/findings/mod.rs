//! What is worth a look, ranked by the time at stake. docs/summary.md lists the thresholds.

mod facts;
mod patterns;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, CoreKind, Rank};
use skprof_formats::units::ratio;

pub use self::facts::{Detection, FindingFacts};
pub use self::patterns::patterns;
use super::cores::{CONTEST_BLOCKS, Cores};
use super::rows::{Collectives, Finding, FindingKind, FindingPlace, RankRow, SlowRow, Summary};
use crate::measure::profile::Straggler;
use crate::measure::{Distribution, KINDS, Profile};

/// A pattern that costs less than this share of the launch time is not worth a line.
const LEAST_SHARE: f64 = 0.005;
/// Anything shorter than this in a launch is the ordinary cost of synchronising.
const LEAST_NS: f64 = 2_000.0;
/// So many launches in a row are no coincidence.
const HABIT: u64 = 5;
/// The most findings of one kind, so that one kind cannot bury the others.
const MOST_OF_A_KIND: usize = 5;

/// A slow launch, if it lies far outside the spread of its superkernel's `times`.
pub fn outlier(slow: &SlowRow, times: &Distribution) -> Option<Detection> {
    let least_ns = (slow.median_ns / 2.0).max(10.0 * times.mad()).max(5_000.0);
    if times.count() < 3 || slow.excess_ns < least_ns {
        return None;
    }
    let cause = slow.cause.as_ref();
    Some(Detection {
        facts: FindingFacts::Outlier {
            launch: slow.launch,
            step: slow.step,
            duration_ns: slow.duration_ns,
            median_ns: slow.median_ns,
            cause: cause.cloned(),
        },
        stake_ns: slow.excess_ns as u64,
        place: FindingPlace {
            family: Some(slow.family.clone()),
            superkernel: Some(slow.superkernel),
            model: Some(slow.model.clone()),
            node: cause.map(|it| it.node),
            operator: cause.map(|it| it.operator.clone()),
            launch: Some(slow.launch),
            rank: Some(slow.launch.rank()),
            core: None,
        },
        alike: 0,
    })
}

/// The cores of one rank that end last in most of the nodes that they run.
pub fn straggling_cores(rank: Rank, profile: &Profile, cores: &Cores) -> Vec<Detection> {
    let mut lasts: BTreeMap<(CoreId, CoreKind), Straggler> = BTreeMap::new();
    let mut total_ns = 0.0;
    for tally in profile.superkernels.values() {
        total_ns += tally.time.total_ns() as f64;
        let sides = tally.nodes.values().flat_map(|node| node.sides.iter().zip(KINDS));
        for (side, kind) in sides.filter(|(side, _)| side.blocks >= CONTEST_BLOCKS) {
            for &straggler in &side.stragglers {
                lasts.entry((straggler.core, kind)).or_default().add(straggler);
            }
        }
    }
    let detection = |((core, kind), last): ((CoreId, CoreKind), Straggler)| {
        let times_last = u64::from(last.times);
        let nodes = cores.0.get(core.index())?.contests;
        let is_habit = times_last >= HABIT && ratio(times_last as f64, nodes as f64) >= 0.75;
        let is_costly = last.lag_ns as f64 > total_ns * LEAST_SHARE;
        let lag_ns = last.lag_ns as f64 / times_last as f64;
        (is_habit && is_costly).then(|| Detection {
            facts: FindingFacts::StragglingCore { rank, kind, core, times_last, nodes, lag_ns },
            stake_ns: last.lag_ns,
            place: FindingPlace { rank: Some(rank), core: Some(core), ..FindingPlace::default() },
            alike: 0,
        })
    };
    lasts.into_iter().filter_map(detection).collect()
}

/// A rank that is clearly slower than the median rank in a family.
pub fn slow_rank(row: &RankRow) -> Option<Detection> {
    let family = row.slowest().filter(|it| it.launches >= 3 && it.ratio >= 1.05)?;
    let stake_ns = row.excess_ns.max(family.excess_ns());
    (stake_ns > row.total_ns as f64 * LEAST_SHARE).then(|| Detection {
        facts: FindingFacts::SlowRank {
            rank: row.rank,
            typical_ns: family.typical_ns,
            ratio: family.ratio,
        },
        stake_ns: stake_ns as u64,
        place: FindingPlace {
            rank: Some(row.rank),
            family: Some(family.family.clone()),
            ..FindingPlace::default()
        },
        alike: 0,
    })
}

/// A rank that the others wait for at most collectives, by more than the clocks' error.
pub fn late_rank(collectives: &Collectives) -> Option<Detection> {
    let least_ns = LEAST_NS + collectives.error_ns? as f64;
    let mut late: BTreeMap<Rank, (Distribution, u64)> = BTreeMap::new();
    for row in collectives.rows.iter().filter(|row| row.last_share >= 0.75) {
        if let Some(lag_ns) = row.lag.p50_ns.filter(|&ns| ns > least_ns) {
            let (lags, stake_ns) = late.entry(row.last_rank).or_default();
            lags.add(lag_ns as u64);
            // A rank that is late at one collective of a step may be just as late at the next
            // without costing more, so the worst one stands for the step.
            *stake_ns = row.lag.total_ns.max(*stake_ns);
        }
    }
    let (rank, (lags, stake_ns)) = late.into_iter().max_by_key(|(_, (lags, _))| lags.count())?;
    let late_at = lags.count();
    let collectives = collectives.rows.len() as u64;
    (late_at * 2 > collectives).then(|| Detection {
        facts: FindingFacts::LateRank { rank, late_at, collectives, lag_ns: lags.median() },
        stake_ns,
        place: FindingPlace { rank: Some(rank), ..FindingPlace::default() },
        alike: 0,
    })
}

/// The findings that are shown, the most at stake first.
pub fn ranked(mut detections: Vec<Detection>, summary: &Summary) -> Vec<Finding> {
    detections.sort_by_key(|detection| Reverse(detection.stake_ns));
    let mut counts: BTreeMap<FindingKind, usize> = BTreeMap::new();
    detections.retain(|detection| {
        let count = counts.entry(detection.facts.kind()).or_default();
        *count += 1;
        *count <= MOST_OF_A_KIND
    });
    detections.into_iter().map(|detection| words::finding(detection, summary)).collect()
}
