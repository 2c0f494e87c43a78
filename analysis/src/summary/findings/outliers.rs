//! Outliers, which make one finding for each family however often they recur.

use std::collections::{BTreeMap, BTreeSet};

use super::{Detection, FindingFacts};
use crate::path::{Saving, Spot};
use crate::{CauseKind, FindingPlace, LaunchId, OutlierTotal, Rank, SlowRow};

/// The outliers of all ranks.
#[derive(Default)]
pub struct OutlierPool(Vec<Batch>);

/// Those of one superkernel on one rank.
struct Batch {
    count: u64,
    excess_ns: f64,
    worst: SlowRow,
}

/// Those of one family.
struct Group {
    count: u64,
    excess_by_rank_ns: BTreeMap<Rank, f64>,
    worst: SlowRow,
    savings: Vec<Saving>,
}

impl OutlierPool {
    /// Adds so many outliers of one superkernel on one rank, with their excess in all.
    pub fn add(&mut self, count: u64, excess_ns: f64, worst: SlowRow) {
        self.0.push(Batch { count, excess_ns, worst });
    }

    pub fn total(&self) -> OutlierTotal {
        OutlierTotal {
            count: self.0.iter().map(|batch| batch.count).sum(),
            excess_ns: self.0.iter().map(|batch| batch.excess_ns).sum::<f64>() as u64,
        }
    }

    /// In `waits`, ranks waited for another's slow step. That is no loss of their own.
    pub fn leave_out(&mut self, waits: &BTreeMap<LaunchId, Rank>) {
        let place = |launch: &LaunchId| (launch.rank(), launch.sk_id());
        let places: BTreeSet<_> = waits.keys().map(place).collect();
        self.0.retain(|batch| !places.contains(&place(&batch.worst.launch)));
    }

    pub fn into_detections(self) -> impl Iterator<Item = Detection> + use<> {
        let mut families = BTreeMap::<String, Group>::new();
        for batch in self.0 {
            let group = families.entry(batch.worst.family.clone()).or_insert_with(|| Group {
                count: 0,
                excess_by_rank_ns: BTreeMap::new(),
                worst: batch.worst.clone(),
                savings: Vec::new(),
            });
            group.add(batch);
        }
        families.into_values().map(Group::into_detection)
    }
}

impl Batch {
    fn saving(&self) -> Saving {
        let spot = self.worst.cause.as_ref().map_or(Spot::Tail, |cause| match cause.kind {
            CauseKind::Node => Spot::Node(cause.node),
            CauseKind::Wait => Spot::WaitBefore(cause.node),
            CauseKind::Tail => Spot::Tail,
        });
        Saving {
            model: self.worst.model.clone(),
            superkernel: self.worst.superkernel,
            spot,
            change_ns: self.excess_ns / self.count as f64,
            total_ns: self.excess_ns as u64,
        }
    }
}

impl Group {
    fn add(&mut self, batch: Batch) {
        self.count += batch.count;
        self.savings.push(batch.saving());
        *self.excess_by_rank_ns.entry(batch.worst.launch.rank()).or_default() += batch.excess_ns;
        if batch.worst.excess_ns > self.worst.excess_ns {
            self.worst = batch.worst;
        }
    }

    fn excess_ns(&self) -> f64 {
        self.excess_by_rank_ns.values().sum()
    }

    fn into_detection(self) -> Detection {
        let excess_ns = self.excess_ns();
        let Self { count, excess_by_rank_ns, worst, savings } = self;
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
            savings,
        }
    }
}
