//! One pass over one recording. Ranks are read in parallel, and pooled afterwards.

use std::collections::BTreeMap;

use skprof_formats::data::{FileError, ModelIndex, RecordingHeader};

use super::collectives::Arrivals;
use super::cores::Cores;
use super::losses::Circumstances;
use super::ranges::RangeTally;
use super::rows::LaunchDetail;
use super::steps::StepTally;
use crate::input::{Contents, RankLabel};
use crate::measure::{Filter, LaunchId, Profile};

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
    /// The model that stands for the profiler's tasks outside any graph.
    pub(super) outside_graphs: Option<ModelIndex>,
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
        let mut detail = None;
        let mut steps: BTreeMap<ModelIndex, StepTally> = BTreeMap::new();
        let Request { filter, slowest, .. } = request;
        let profile = Profile::watching(&contents, filter, *slowest, |launch, wanted| {
            cores.add(launch, wanted);
            steps.entry(launch.model).or_default().add(launch, wanted);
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
        for tally in steps.values_mut() {
            tally.close();
        }
        let (circumstances, outside_graphs) = match &contents {
            Contents::Records(recording) => (Circumstances::of(recording)?, None),
            Contents::Tasks(tasks) => (Circumstances::default(), tasks.outside_graphs),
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
            outside_graphs,
        })
    }
}
