//! One pass over one recording. Ranks are read in parallel, and pooled afterwards.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{FileError, ModelIndex, RecordingHeader, SuperkernelKey};

use super::collectives::Arrivals;
use super::cores::Cores;
use super::counters::CounterMeans;
use super::losses::Circumstances;
use super::ranges::RangeTally;
use super::rows::LaunchDetail;
use super::steps::{StepNotes, StepTally};
use crate::input::{Contents, Counters, RankLabel, TaskKernel};
use crate::measure::{Filter, LaunchId, Profile};
use crate::steps::{Step, StepTracker};

/// What to summarise.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The launches to look at.
    pub filter: Filter,
    /// How many of the slowest launches to list.
    pub slowest: usize,
    /// A launch to describe node by node.
    pub launch: Option<LaunchId>,
    /// Whether to group launches by host range, which holds the ranges in memory.
    pub ranges: bool,
    /// Whether there are several ranks to compare.
    pub several_ranks: bool,
}

/// All that a summary needs of one recording.
pub struct RankReading {
    pub(super) label: RankLabel,
    pub(super) header: RecordingHeader,
    pub(super) profile: Profile,
    pub(super) cores: Cores,
    pub(super) steps: BTreeMap<ModelIndex, StepTally>,
    pub(super) ranges: Option<RangeTally>,
    pub(super) arrivals: Arrivals,
    pub(super) launch: Option<LaunchDetail>,
    pub(super) circumstances: Circumstances,
    /// What the profiler's tasks ran. A recording has none.
    pub(super) kernels: FxHashMap<SuperkernelKey, TaskKernel>,
    pub(super) counters: FxHashMap<SuperkernelKey, CounterMeans>,
}

impl RankReading {
    /// Reads the recording of the rank that users know as `label`.
    pub fn of(contents: Contents, label: RankLabel, request: &Request) -> Result<Self, FileError> {
        let mut ranges = match contents.recording() {
            Some(recording) if request.ranges => RangeTally::of(recording)?,
            _ => None,
        };
        let mut arrivals = request.several_ranks.then(|| Arrivals::of(&contents.names));
        let mut cores = Cores::default();
        let mut counters = FxHashMap::<_, CounterMeans>::default();
        let mut detail = None;
        let mut steps: BTreeMap<ModelIndex, StepTally> = BTreeMap::new();
        let mut tally_step =
            |step: Step, notes| steps.entry(step.model).or_default().add(step, notes);
        let mut tracker = StepTracker::<StepNotes>::new(&contents);
        let Request { filter, slowest, .. } = request;
        let profile = Profile::watching(&contents, filter, *slowest, |launch, wanted| {
            cores.add(launch, wanted);
            if let Some(notes) = tracker.add(launch, &mut tally_step).filter(|_| wanted) {
                notes.is_wanted = true;
                // The profiler loses no kernel more often than another.
                if launch.task.is_none() {
                    *notes.wanted_launches.entry(launch.key()).or_default() += 1;
                }
            }
            if let Some(row) =
                launch.task.filter(|row| wanted && row.counters != Counters::default())
            {
                counters.entry(launch.key()).or_default().add(&row.counters, launch.duration_ns());
            }
            if let Some(ranges) = &mut ranges {
                ranges.add(launch, wanted);
            }
            if let Some(arrivals) = arrivals.as_mut().filter(|_| wanted && launch.complete) {
                arrivals.add(launch);
            }
            if wanted && request.launch.is_some_and(|id| id.is(&contents, launch)) {
                detail.get_or_insert_with(|| LaunchDetail::of(&contents, launch));
            }
        })?;
        tracker.finish(tally_step);
        let (circumstances, kernels) = match &contents {
            Contents::Records(recording) => (Circumstances::of(recording)?, FxHashMap::default()),
            Contents::Tasks(tasks) => (Circumstances::default(), tasks.kernels.clone()),
        };
        let header = contents.into_header();
        let arrivals = arrivals.unwrap_or_default();
        Ok(Self {
            label,
            header,
            profile,
            cores,
            steps,
            ranges,
            arrivals,
            launch: detail,
            circumstances,
            kernels,
            counters,
        })
    }
}
