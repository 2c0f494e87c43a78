//! The tallies of all superkernels of one recording.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skprof_formats::data::SuperkernelKey;

use super::Tally;
use super::yardstick::LEAST_LAUNCHES;
use crate::growing::at_index;
use crate::measure::cores::is_contest;
use crate::measure::overlap::OverlapMeter;
use crate::measure::{Launch, Selection};

/// Some launches of one superkernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Counted {
    pub ordinal: usize,
    pub key: SuperkernelKey,
    pub tally: Tally,
    /// By core: the nodes of complete launches in which it could have ended last.
    pub contests: Vec<u64>,
}

/// In order of ordinal.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tallies(pub Vec<Counted>);

impl Tallies {
    /// Splits them by the remainder of their ordinal.
    pub fn deal(self, shares: usize) -> Vec<Self> {
        let mut dealt = vec![Self::default(); shares];
        for counted in self.0 {
            dealt[counted.ordinal % shares].0.push(counted);
        }
        dealt
    }

    /// Joins those of different superkernels.
    pub fn gather(shares: Vec<Self>) -> Self {
        let mut all: Vec<_> = shares.into_iter().flat_map(|share| share.0).collect();
        all.sort_unstable_by_key(|counted| counted.ordinal);
        Self(all)
    }

    /// Only what launches are set against, which is a small part.
    ///
    /// A model with a rare superkernel stays whole, since its siblings' tallies may be merged.
    pub fn as_yardsticks(&self) -> Self {
        let rare = self.0.iter().filter(|it| (1..LEAST_LAUNCHES).contains(&it.tally.time.count()));
        let with_rare = BTreeSet::from_iter(rare.map(|it| it.key.model));
        let yardstick = |counted: &Counted| {
            let Counted { ordinal, key, ref tally, .. } = *counted;
            let is_whole = with_rare.contains(&key.model);
            let tally = if is_whole { tally.clone() } else { tally.as_yardstick() };
            Counted { ordinal, key, tally, contests: Vec::new() }
        };
        Self(self.0.iter().map(yardstick).collect())
    }

    /// Those of the superkernels that are wanted.
    pub fn selected(mut self, selection: &mut Selection<'_>) -> Self {
        self.0.retain(|counted| selection.keeps_ordinal(counted.ordinal, counted.key));
        self
    }
}

/// Adds launches to tallies.
#[derive(Default)]
pub struct Tallier {
    by_ordinal: Vec<Option<Counted>>,
    meter: OverlapMeter,
}

impl Tallier {
    pub fn continuing(earlier: Tallies) -> Self {
        let mut tallier = Self::default();
        for counted in earlier.0 {
            let place = at_index(&mut tallier.by_ordinal, counted.ordinal);
            *place = Some(counted);
        }
        tallier
    }

    /// Adds a launch that has its nodes.
    pub fn add(&mut self, launch: &Launch<'_>) {
        let ordinal = launch.ordinal;
        let first =
            || Counted { ordinal, key: launch.key(), tally: Tally::small(), contests: Vec::new() };
        let Counted { tally, contests, .. } =
            at_index(&mut self.by_ordinal, ordinal).get_or_insert_with(first);
        if !launch.complete {
            tally.partial_launches += 1;
            tally.ambiguous_launches += u64::from(launch.is_ambiguous());
            return;
        }
        tally.add(launch, self.meter.measure(launch.nodes));
        for record in launch.records {
            *at_index(contests, record.core.index()) += u64::from(is_contest(record));
        }
        for run in launch.packed.into_iter().flat_map(|packed| packed.contests()) {
            let first_core = usize::from(run.first_core);
            let cores = first_core..first_core + usize::from(run.cores);
            contests.resize(contests.len().max(cores.end), 0);
            for count in &mut contests[cores] {
                *count = count.wrapping_add(run.contests);
            }
        }
    }

    pub fn finish(self) -> Tallies {
        Tallies(self.by_ordinal.into_iter().flatten().collect())
    }
}
