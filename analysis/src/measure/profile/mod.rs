//! The statistics of one recording, from one pass over its launches.

mod slowest;
mod tally;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use skprof_formats::data::{FileError, Gap};

use self::slowest::Longest;
pub use self::slowest::Slow;
pub use self::tally::{NodeTally, SideTally, Straggler, Tally};
use super::overlap::OverlapMeter;
use super::{Filter, Launch, LaunchSource};

/// What the wanted launches of one recording add up to.
#[derive(Debug)]
pub struct Profile {
    /// The superkernels by model index and scope id.
    pub superkernels: BTreeMap<(u16, u32), Tally>,
    /// The launches that exceed their own median most, the slowest first.
    pub slowest: Vec<Slow>,
    /// The partial launches of the whole recording, wanted or not.
    pub partial_launches: u64,
    /// The damage that was met, beyond the recording's known gaps.
    pub damage: Vec<Gap>,
    /// The superkernels over the whole recording, if the filter chose only some of its time.
    whole: BTreeMap<(u16, u32), Tally>,
}

impl Profile {
    /// Reads a recording, and keeps its `slowest` slowest launches.
    pub fn of(
        recording: &impl LaunchSource,
        filter: &Filter,
        slowest: usize,
    ) -> Result<Self, FileError> {
        Self::watching(recording, filter, slowest, |_, _| {})
    }

    /// What is usual for one of [`Self::superkernels`]: its launches in the whole recording.
    pub fn usual(&self, identity: (u16, u32)) -> &Tally {
        self.whole.get(&identity).unwrap_or_else(|| &self.superkernels[&identity])
    }

    /// Like [`Self::of`], while `watch` sees every launch and whether it is wanted.
    pub fn watching(
        recording: &impl LaunchSource,
        filter: &Filter,
        slowest: usize,
        mut watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Self, FileError> {
        let (mut selection, mut meter) = (filter.select(recording), OverlapMeter::default());
        let mut by_key: Vec<Option<(_, Tally, Longest)>> = Vec::new();
        let (mut partial_launches, mut whole) = (0, BTreeMap::new());
        let is_cut = slowest > 0 && !filter.keeps_all_times();
        let damage = recording.scan_launches(|launch| {
            let wanted = selection.keeps(launch);
            watch(launch, wanted);
            partial_launches += u64::from(!launch.complete);
            if is_cut && launch.complete && selection.keeps_superkernel(launch) {
                let tally = whole.entry((launch.model, launch.sk_id)).or_insert_with(Tally::small);
                tally.add(launch, meter.measure(launch.nodes));
            }
            if wanted {
                if by_key.len() <= launch.key {
                    by_key.resize_with(launch.key + 1, || None);
                }
                let (_, tally, longest) = by_key[launch.key].get_or_insert_with(|| {
                    ((launch.model, launch.sk_id), Tally::small(), Longest::default())
                });
                if launch.complete {
                    tally.add(launch, meter.measure(launch.nodes));
                    longest.offer(launch, slowest);
                } else {
                    tally.partial_launches += 1;
                }
            }
            ControlFlow::Continue(())
        })?;
        let all = by_key.iter().flatten().map(|(identity, tally, longest)| {
            (*identity, whole.get(identity).unwrap_or(tally), longest)
        });
        let slowest = slowest::rank(recording, all, slowest);
        let superkernels = by_key.into_iter().flatten().map(|(id, tally, _)| (id, tally)).collect();
        Ok(Self { superkernels, slowest, partial_launches, damage, whole })
    }
}
