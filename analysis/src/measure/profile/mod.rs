//! The statistics of one recording, from one pass over its launches.

mod cause;
mod outliers;
mod pass;
mod slowest;
mod tallies;
mod tally;
mod yardstick;

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, FileError, Gap, SuperkernelKey};

pub use self::cause::{Cause, NodePart, Parts};
pub use self::outliers::Outliers;
use self::pass::{Census, Totals};
use self::slowest::Contender;
pub use self::slowest::Slow;
pub use self::tallies::{Tallier, Tallies};
pub use self::tally::{NodeTally, SideTally, Straggler, Tally};
use self::yardstick::{Yardstick, Yardsticks};
use super::cores::Cores;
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
    /// Each core's records in the whole recording, and its contests in the wanted launches.
    pub cores: Cores,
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
    ///
    /// Of their parts it may have only the medians.
    pub fn usual(&self, key: SuperkernelKey) -> &Tally {
        self.whole.get(&key).unwrap_or_else(|| &self.superkernels[&key])
    }

    /// The same of any superkernel; `None` if the filters do not want it.
    pub fn usual_if_wanted(&self, key: SuperkernelKey) -> Option<&Tally> {
        self.whole.get(&key).or_else(|| self.superkernels.get(&key))
    }

    /// Like [`Self::of`], while `watch` sees every launch, or its outline, and whether it is wanted.
    pub fn watching(
        recording: &impl LaunchSource,
        filter: &Filter,
        slowest: usize,
        watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Self, FileError> {
        let mut census = Census::new(recording, filter, slowest);
        let Totals { wanted, whole, mut cores, damage } = census.take(recording, watch)?;
        let whole = whole.0.into_iter().filter(|it| it.tally.time.count() > 0);
        let whole: BTreeMap<_, _> = whole.map(|it| (it.key, it.tally)).collect();
        for counted in &wanted.0 {
            let contests = (0..=u16::MAX).map(CoreId).zip(&counted.contests);
            for (core, count) in contests {
                cores.of(core).contests += count;
            }
        }

        let judged = wanted.0.iter().filter(|_| slowest > 0);
        let mut usual: BTreeMap<_, _> = judged.clone().map(|it| (it.key, &it.tally)).collect();
        usual.extend(whole.iter().map(|(&key, tally)| (key, tally)));
        let yardsticks = Yardsticks::new(recording, usual);
        let contenders = judged.filter_map(|it| {
            let seen = census.wanted.get(it.ordinal)?;
            let Yardstick { usual, least_ns } = yardsticks.of(it.key, seen.steps)?;
            let times = &it.tally.time;
            Some(Contender { key: it.key, usual, least_ns, times, longest: &seen.longest })
        });
        Ok(Self {
            outliers: contenders.clone().filter_map(|it| outliers::of(recording, it)).collect(),
            slowest: slowest::rank(recording, contenders, slowest),
            superkernels: wanted.0.into_iter().map(|it| (it.key, it.tally)).collect(),
            partial_launches: census.partial_launches,
            flaws: census.flaws,
            damage,
            cores,
            whole,
        })
    }
}
