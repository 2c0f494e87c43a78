//! Outliers, which make one finding for each family however often they recur.

use std::collections::BTreeMap;

use super::{Detection, FindingFacts};
use crate::explain::Wait;
use crate::measure::profile::Outliers;
use crate::path::{Saving, Spot};
use crate::{CauseKind, FindingPlace, OutlierTotal, Rank, SlowRow};

/// The outliers of all ranks.
#[derive(Default)]
pub struct OutlierPool(Vec<Batch>);

/// Those of one superkernel on one rank.
struct Batch {
    count: u64,
    excess_ns: f64,
    least_ns: f64,
    worst: SlowRow,
    /// Some were waits for another rank. The others are still counted, but which is worst is unknown.
    had_waits: bool,
}

/// Those of one family.
struct Group {
    count: u64,
    excess_by_rank_ns: BTreeMap<Rank, f64>,
    worst: SlowRow,
    savings: Vec<Saving>,
}

impl OutlierPool {
    /// Adds the outliers of one superkernel on one rank, with the row of the worst.
    pub fn add(&mut self, found: &Outliers, worst: SlowRow) {
        let Outliers { count, excess_ns, least_ns, .. } = *found;
        self.0.push(Batch { count, excess_ns, least_ns, worst, had_waits: false });
    }

    pub fn total(&self) -> OutlierTotal {
        OutlierTotal {
            count: self.0.iter().map(|batch| batch.count).sum(),
            excess_ns: self.0.iter().map(|batch| batch.excess_ns).sum::<f64>() as u64,
        }
    }

    /// A wait for another rank's slow step is no loss of a rank's own.
    pub fn leave_out(&mut self, waits: &[Wait]) {
        let mut by_place = BTreeMap::<_, Vec<&Wait>>::new();
        for wait in waits {
            by_place.entry((wait.launch.rank(), wait.launch.sk_id())).or_default().push(wait);
        }
        for batch in &mut self.0 {
            let place = (batch.worst.launch.rank(), batch.worst.superkernel);
            for wait in by_place.get(&place).into_iter().flatten() {
                batch.leave_out(wait);
            }
        }
        self.0.retain(|batch| batch.count > 0);
    }

    pub fn into_detections(self) -> impl Iterator<Item = Detection> + use<> {
        let mut families = BTreeMap::<String, Group>::new();
        for batch in self.0.into_iter().filter(|batch| !batch.had_waits) {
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
    fn leave_out(&mut self, wait: &Wait) {
        let is_far_enough = wait.excess_ns >= self.least_ns || wait.launch == self.worst.launch;
        if wait.model == self.worst.model && is_far_enough {
            self.count = self.count.saturating_sub(1);
            self.excess_ns = (self.excess_ns - wait.excess_ns).max(0.0);
            self.had_waits = true;
        }
    }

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
