//! The statistics of one recording, from one pass over its launches.

mod cause;
mod outliers;
mod slowest;
mod tally;
mod yardstick;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use skprof_formats::data::{FileError, Gap, SuperkernelKey};

pub use self::cause::{Cause, NodePart, Parts};
pub use self::outliers::Outliers;
pub use self::slowest::Slow;
use self::slowest::{Contender, Longest};
pub use self::tally::{NodeTally, SideTally, Straggler, Tally};
use self::yardstick::{Yardstick, Yardsticks};
use super::overlap::OverlapMeter;
use super::{Filter, FlawCounts, Launch, LaunchSource};

/// What the wanted launches of one recording add up to.
#[derive(Debug)]
pub struct Profile {
    /// The superkernels.
    pub superkernels: BTreeMap<SuperkernelKey, Tally>,
    /// The launches that exceed their own median most, the slowest first.
    pub slowest: Vec<Slow>,
    /// The outliers of each superkernel that has any, if any slow launches were asked for.
    pub outliers: Vec<Outliers>,
    /// The partial launches of the whole recording, wanted or not.
    pub partial_launches: u64,
    /// The flaws of the whole recording's launches.
    pub flaws: FlawCounts,
    /// The damage that was met, beyond the recording's known gaps.
    pub damage: Vec<Gap>,
    /// The superkernels over the whole recording, if the filter chose only some of its time.
    whole: BTreeMap<SuperkernelKey, Tally>,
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
    pub fn usual(&self, key: SuperkernelKey) -> &Tally {
        self.whole.get(&key).unwrap_or_else(|| &self.superkernels[&key])
    }

    /// The same of any superkernel; `None` if the filters do not want it.
    pub fn usual_if_wanted(&self, key: SuperkernelKey) -> Option<&Tally> {
        self.whole.get(&key).or_else(|| self.superkernels.get(&key))
    }

    /// Like [`Self::of`], while `watch` sees every launch and whether it is wanted.
    pub fn watching(
        recording: &impl LaunchSource,
        filter: &Filter,
        slowest: usize,
        mut watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Self, FileError> {
        let mut selection = filter.select(recording);
        let mut meter = OverlapMeter::default();
        let mut by_ordinal: Vec<Option<Wanted>> = Vec::new();
        let mut partial_launches = 0;
        let mut flaws = FlawCounts::default();
        let mut whole = BTreeMap::new();
        let needs_whole = slowest > 0 && !filter.keeps_all_times();
        let damage = recording.scan_launches(|launch| {
            let is_wanted = selection.keeps(launch);
            watch(launch, is_wanted);
            flaws.add(launch.flaws);
            if !launch.complete {
                partial_launches += 1;
            }
            if needs_whole && launch.complete && selection.keeps_superkernel(launch) {
                let tally = whole.entry(launch.key()).or_insert_with(Tally::small);
                tally.add(launch, meter.measure(launch.nodes));
            }
            if is_wanted {
                if by_ordinal.len() <= launch.ordinal {
                    by_ordinal.resize_with(launch.ordinal + 1, || None);
                }
                let wanted =
                    by_ordinal[launch.ordinal].get_or_insert_with(|| Wanted::new(launch.key()));
                wanted.steps += u64::from(
                    wanted.last_step.replace(launch.step_or_zero()) != Some(launch.step_or_zero()),
                );
                if launch.complete {
                    wanted.tally.add(launch, meter.measure(launch.nodes));
                    wanted.longest.offer(launch, slowest);
                } else {
                    wanted.tally.partial_launches += 1;
                    wanted.tally.ambiguous_launches += u64::from(launch.is_ambiguous());
                }
            }
            ControlFlow::Continue(())
        })?;
        let judged = by_ordinal.iter().flatten().filter(|_| slowest > 0);
        let mut usual: BTreeMap<_, _> = judged.clone().map(|it| (it.key, &it.tally)).collect();
        usual.extend(whole.iter().map(|(&key, tally)| (key, tally)));
        let yardsticks = Yardsticks::new(recording, usual);
        let contenders = judged.filter_map(|it| {
            let Yardstick { usual, least_ns } = yardsticks.of(it.key, it.steps)?;
            Some(Contender {
                key: it.key,
                usual,
                least_ns,
                times: &it.tally.time,
                longest: &it.longest,
            })
        });
        let outliers = contenders.clone().filter_map(|it| outliers::of(recording, it)).collect();
        let slowest = slowest::rank(recording, contenders, slowest);
        let superkernels = by_ordinal.into_iter().flatten().map(|it| (it.key, it.tally)).collect();
        Ok(Self { superkernels, slowest, outliers, partial_launches, flaws, damage, whole })
    }
}

/// The wanted launches of one superkernel.
struct Wanted {
    key: SuperkernelKey,
    tally: Tally,
    longest: Longest,
    /// The steps that they are in.
    steps: u64,
    last_step: Option<u32>,
}

impl Wanted {
    fn new(key: SuperkernelKey) -> Self {
        Self { key, tally: Tally::small(), longest: Longest::default(), steps: 0, last_step: None }
    }
}
