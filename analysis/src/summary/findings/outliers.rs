//! Outliers, which make one finding for each family however often they recur.

use std::collections::BTreeMap;

use super::{Detection, FindingFacts};
use crate::{FindingPlace, OutlierTotal, Rank, SlowRow};

/// The outliers of all ranks.
#[derive(Default)]
pub struct OutlierPool {
    /// By family id.
    families: BTreeMap<String, Group>,
}

struct Group {
    count: u64,
    excess_by_rank_ns: BTreeMap<Rank, f64>,
    worst: SlowRow,
}

impl OutlierPool {
    /// Adds so many outliers of one superkernel on one rank, with their excess in all.
    pub fn add(&mut self, count: u64, excess_ns: f64, worst: SlowRow) {
        let group = self.families.entry(worst.family.clone()).or_insert_with(|| Group {
            count: 0,
            excess_by_rank_ns: BTreeMap::new(),
            worst: worst.clone(),
        });
        group.count += count;
        *group.excess_by_rank_ns.entry(worst.launch.rank()).or_default() += excess_ns;
        if worst.excess_ns > group.worst.excess_ns {
            group.worst = worst;
        }
    }

    pub fn total(&self) -> OutlierTotal {
        OutlierTotal {
            count: self.families.values().map(|group| group.count).sum(),
            excess_ns: self.families.values().map(Group::excess_ns).sum::<f64>() as u64,
        }
    }

    pub fn into_detections(self) -> impl Iterator<Item = Detection> {
        self.families.into_values().map(Group::into_detection)
    }
}

impl Group {
    fn excess_ns(&self) -> f64 {
        self.excess_by_rank_ns.values().sum()
    }

    fn into_detection(self) -> Detection {
        let excess_ns = self.excess_ns();
        let Self { count, excess_by_rank_ns, worst } = self;
        let cause = worst.cause.as_ref();
        Detection {
            stake_ns: excess_by_rank_ns.values().copied().fold(0.0, f64::max) as u64,
            place: FindingPlace {
                family: Some(worst.family),
                superkernel: Some(worst.superkernel),
                model: Some(worst.model),
                node: cause.map(|it| it.node),
                operator: cause.map(|it| it.operator.clone()),
                launch: Some(worst.launch),
                rank: Some(worst.launch.rank()),
                ranks: super::if_several(excess_by_rank_ns.into_keys().collect()),
                core: cause.filter(|it| it.wait).and_then(|it| it.core),
            },
            facts: FindingFacts::Outlier {
                count,
                excess_ns,
                launch: worst.launch,
                step: worst.step,
                duration_ns: worst.duration_ns,
                median_ns: worst.median_ns,
                cause: worst.cause,
            },
            alike: 0,
        }
    }
}
