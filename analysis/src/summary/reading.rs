//! One pass over one recording. Ranks are read in parallel, and pooled afterwards.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{FileError, ModelIndex, RecordingHeader, SuperkernelKey};

use super::collectives::Arrivals;
use super::counters::CounterMeans;
use super::losses::Circumstances;
use super::post_mortem::{Ending, SlowStepFinder, Trail};
use super::ranges::{PhaseTally, RangeReader, RangeTally};
use super::rows::{JoinRow, LaunchDetail};
use super::steps::{StepNotes, StepTally};
use crate::explain::{Evidence, Keeper, Labels, LoggedStep, RankSteps};
use crate::input::{Contents, Counters, RankLabel};
use crate::join::{Attempt, Unfused};
use crate::lanes::Survey;
use crate::measure::{Filter, LaunchId, Profile};
use crate::steps::{Step, StepTracker};

/// What to summarise.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The launches to look at.
    pub filter: Filter,
    /// How many of the slowest launches, and of the slowest steps, to list.
    pub slowest: usize,
    /// A launch to describe node by node.
    pub launch: Option<LaunchId>,
    /// Whether to group launches by host range.
    pub ranges: bool,
    /// Whether there are several ranks to compare.
    pub several_ranks: bool,
    /// Whether to survey each rank for the timeline.
    pub surveys: bool,
}

/// All that a summary needs of one recording.
pub struct RankReading {
    pub(super) label: RankLabel,
    pub(super) header: RecordingHeader,
    pub(super) profile: Arc<Profile>,
    pub(super) steps: BTreeMap<ModelIndex, StepTally>,
    pub(super) ranges: Option<RangeTally>,
    pub(super) phases: PhaseTally,
    pub(super) arrivals: Arrivals,
    pub(super) launch: Option<LaunchDetail>,
    pub(super) circumstances: Circumstances,
    pub(super) labels: Arc<Labels>,
    pub(super) explained: RankSteps,
    pub(super) join: Option<JoinRow>,
    /// Where the compiler's folders would lie.
    pub(super) folder: Option<PathBuf>,
    pub(super) counters: FxHashMap<SuperkernelKey, CounterMeans>,
    pub(super) ending: Ending,
    pub(super) survey: Option<Survey>,
}

impl RankReading {
    /// Reads the recording of the rank that users know as `label`.
    #[cfg(test)]
    pub fn of(contents: Contents, label: RankLabel, request: &Request) -> Result<Self, FileError> {
        Self::joined(contents, None, label, request)
    }

    /// Reads a recording, after an attempt to join it with the profiler's table if there is one.
    pub fn joined(
        contents: Contents,
        attempt: Option<Attempt>,
        label: RankLabel,
        request: &Request,
    ) -> Result<Self, FileError> {
        let labels = Arc::new(Labels::of(&contents));
        let join = attempt.as_ref().and_then(|attempt| attempt.join.as_ref());
        let unfused = join.map(|join| Unfused::of(join, &labels));
        let mut ranges = match contents.recording() {
            Some(recording) if request.ranges => RangeReader::of(recording)?,
            _ => None,
        };
        let fullest_labels = unfused.as_ref().map_or(&labels, |it| &it.labels);
        let arrivals = RefCell::new(request.several_ranks.then(|| Arrivals::of(fullest_labels)));
        let mut counters = FxHashMap::<_, CounterMeans>::default();
        let mut detail = None;
        let mut steps: BTreeMap<ModelIndex, StepTally> = BTreeMap::new();
        let Request { filter, slowest, .. } = request;
        let mut keeper = Keeper::new(*slowest);
        let mut trail = Trail::default();
        let mut slow_step = SlowStepFinder::default();
        let mut all_steps = Vec::new();
        let mut phases = PhaseTally::default();
        let mut tally_step = |step: Step, StepNotes { is_wanted, log, phase }| {
            all_steps.extend(request.surveys.then_some(step));
            if let Some(phase) = phase {
                phases.add(phase, &step);
            }
            slow_step.offer(&contents, &step);
            let logged = Arc::new(LoggedStep { step, log });
            let joined = unfused.as_ref().and_then(|unfused| unfused.fill(&logged));
            steps.entry(step.model).or_default().add_logged(&logged, joined.as_ref(), is_wanted);
            if let (Some(arrivals), Some(joined)) = (&mut *arrivals.borrow_mut(), &joined) {
                arrivals.add_joined(joined, &contents.names.model_label(step.model), is_wanted);
            }
            keeper.offer(&logged, joined);
        };
        let mut tracker = StepTracker::<StepNotes>::new(&contents);
        let profile = Profile::watching(&contents, filter, *slowest, |launch, wanted| {
            trail.add(launch);
            let phase = ranges.as_mut().and_then(|ranges| ranges.add(launch, wanted));
            if let Some((notes, compute_ns)) = tracker.add_metered(launch, &mut tally_step) {
                notes.is_wanted |= wanted;
                notes.phase = notes.phase.take().or_else(|| phase.cloned());
                notes.log.add(launch, compute_ns, wanted);
            }
            if let Some(row) =
                launch.task.filter(|row| wanted && row.counters != Counters::default())
            {
                counters.entry(launch.key()).or_default().add(&row.counters, launch.duration_ns());
            }
            if let Some(arrivals) = arrivals.borrow_mut().as_mut().filter(|_| launch.complete) {
                arrivals.add(launch, wanted);
            }
            if wanted && request.launch.is_some_and(|id| id.is(&contents, launch)) {
                detail.get_or_insert_with(|| LaunchDetail::of(&contents, launch));
            }
        })?;
        tracker.finish(tally_step);
        let profile = Arc::new(profile);
        for (&model, steps) in &mut steps {
            steps.name_parts(model, &labels, unfused.as_ref().map(|it| &*it.labels));
        }
        let evidence = Evidence {
            contents: &contents,
            labels: &labels,
            unfused: unfused.as_ref(),
            profile: &profile,
            filter,
            is_whole: &|step| steps[&step.model].is_whole(step),
            has_peers: request.several_ranks,
            keeps_typicals: request.surveys,
        };
        let mut explained = RankSteps::of(keeper, &evidence)?;
        let mut survey = None;
        if request.surveys {
            let typicals = std::mem::take(&mut explained.typicals);
            let made = Survey::of(&evidence, labels.clone(), all_steps, typicals)?;
            if filter.keeps_all_launches() {
                made.profile.get_or_init(|| profile.clone());
            }
            survey = Some(Survey { unfused, ..made });
        }
        let ending =
            Ending::of(&contents, &labels, &profile, &trail, slow_step, request.several_ranks)?;
        let ranges = ranges.map(RangeReader::finish).transpose()?;
        let circumstances = contents.recording().map(Circumstances::of).transpose()?;
        let header = contents.into_header();
        let arrivals = arrivals.into_inner().unwrap_or_default();
        Ok(Self {
            label,
            header,
            profile,
            steps,
            ranges,
            phases,
            arrivals,
            launch: detail,
            circumstances: circumstances.unwrap_or_default(),
            labels,
            explained,
            join: attempt.map(|attempt| attempt.row),
            folder: None,
            counters,
            ending,
            survey,
        })
    }
}
