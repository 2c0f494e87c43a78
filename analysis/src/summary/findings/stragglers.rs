//! Cores that hold up whatever they run.

use std::collections::BTreeMap;

use skprof_formats::data::Names;
use skprof_formats::units::ratio;

use super::{Detection, FindingFacts, HABIT, LEAST_SHARE};
use crate::measure::cores::CONTEST_BLOCKS;
use crate::measure::profile::Straggler;
use crate::measure::{KINDS, Profile};
use crate::path::{Saving, Spot};
use crate::{CoreId, CoreKind, FindingPlace, NodeId, Rank};

/// The cores of one rank that end last in most of the nodes that they run.
pub fn straggling_cores(rank: Rank, names: &Names, profile: &Profile) -> Vec<Detection> {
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
        let nodes = profile.cores.0.get(core.index())?.contests;
        let is_habit = times_last >= HABIT && ratio(times_last as f64, nodes as f64) >= 0.75;
        let is_costly = last.lag_ns as f64 > total_ns * LEAST_SHARE;
        let lag_ns = last.lag_ns as f64 / times_last as f64;
        (is_habit && is_costly).then(|| Detection {
            facts: FindingFacts::StragglingCore {
                rank,
                kind,
                core,
                times_last,
                nodes,
                lag_ns,
                starts_late: last.starts_late(),
            },
            stake_ns: last.lag_ns,
            place: FindingPlace { rank: Some(rank), core: Some(core), ..FindingPlace::default() },
            alike: 0,
            savings: savings(names, profile, core, kind),
        })
    };
    lasts.into_iter().filter_map(detection).collect()
}

/// Where a straggler loses its time.
pub(super) fn spot_of(last: Straggler, node: NodeId) -> Spot {
    if last.starts_late() { Spot::LateStart(node) } else { Spot::Node(node) }
}

/// What one core costs in each node.
fn savings(names: &Names, profile: &Profile, core: CoreId, kind: CoreKind) -> Vec<Saving> {
    let mut savings = Vec::new();
    for (key, tally) in &profile.superkernels {
        for (&id, node) in &tally.nodes {
            let stragglers = node.sides[kind as usize].stragglers.iter();
            savings.extend(stragglers.filter(|it| it.core == core).map(|last| Saving {
                model: names.model_label(key.model).into(),
                superkernel: key.sk_id,
                spot: spot_of(*last, id),
                change_ns: -ratio(last.lag_ns as f64, node.time.count() as f64),
                total_ns: last.lag_ns,
            }));
        }
    }
    savings
}

/// One detection for each core, however many ranks have it: that of the rank where it costs most.
pub fn over_ranks(detections: Vec<Detection>) -> Vec<Detection> {
    let mut by_core: BTreeMap<Option<CoreId>, Vec<Detection>> = BTreeMap::new();
    for detection in detections {
        by_core.entry(detection.place.core).or_default().push(detection);
    }
    let worst = |alike: Vec<Detection>| {
        let ranks = alike.iter().filter_map(|it| it.place.rank).collect();
        let mut worst = alike.into_iter().max_by_key(|it| it.stake_ns)?;
        worst.place.ranks = super::if_several(ranks);
        Some(worst)
    };
    by_core.into_values().filter_map(worst).collect()
}
