//! The times of each model's whole steps, rank by rank.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, Rank, Span, SuperkernelKey};

use super::outline::{Outline, Role};
use super::{Measure, Sample, StepTimes, pair};
use crate::compare::certainty::Estimate;
use crate::input::{Contents, natural};
use crate::measure::{Distribution, Launch};
use crate::steps::{Step, StepSize, StepTracker};
use crate::summary::StepTally;

/// When each superkernel first ran in one step.
pub type FirstRuns = FxHashMap<SuperkernelKey, Span>;

/// One model's steps on one rank.
pub struct RankSteps {
    pub rank: Rank,
    /// By measure.
    times: [Distribution; 2],
}

impl RankSteps {
    pub fn times(&self, measure: Measure) -> &Distribution {
        &self.times[measure as usize]
    }

    /// The times of all these ranks. They run their steps together, so eight ranks with ten steps
    /// each are no surer than one.
    pub fn pool(ranks: &[Self], measure: Measure) -> (StepTimes, Sample) {
        let mut all = Distribution::default();
        let mut estimates = Vec::new();
        for times in ranks.iter().map(|rank| &rank.times[measure as usize]) {
            all.merge(times);
            estimates.extend(Estimate::of(times));
        }
        let estimate = Estimate::mean_of_dependent(&estimates);
        (StepTimes::of(&all), Sample { p50_ns: all.quantile(0.5), estimate })
    }
}

/// One model of a run.
pub struct ModelSteps {
    pub outline: Outline,
    /// The filter wants some of its superkernels.
    pub is_wanted: bool,
    /// Those that have a whole step.
    pub ranks: Vec<RankSteps>,
}

impl ModelSteps {
    /// The rank with the longest median, of those with enough steps if there are any.
    pub fn slowest_rank(&self, measure: Measure) -> Option<&RankSteps> {
        self.ranks.iter().max_by_key(|rank| {
            let times = &rank.times[measure as usize];
            (Estimate::of(times).is_some(), times.median() as u64)
        })
    }
}

/// The models of one rank, or of several, in order of id.
#[derive(Default)]
pub struct RunSteps {
    pub models: Vec<ModelSteps>,
}

impl RunSteps {
    /// Adds other ranks.
    pub fn merge(&mut self, other: Self) {
        for model in other.models {
            match self.position(&model.outline.id) {
                Ok(at) => {
                    let own = &mut self.models[at];
                    own.outline.merge(model.outline);
                    own.is_wanted |= model.is_wanted;
                    own.ranks.extend(model.ranks);
                }
                Err(at) => self.models.insert(at, model),
            }
        }
    }

    fn position(&self, id: &str) -> Result<usize, usize> {
        self.models.binary_search_by(|model| natural::order(&model.outline.id, id))
    }

    /// Every model that has a counterpart in `base`, after that counterpart.
    pub fn counterparts<'a>(&'a self, base: &'a Self) -> Vec<(&'a ModelSteps, &'a ModelSteps)> {
        let [bases, news] =
            [base, self].map(|run| run.models.iter().map(|it| &it.outline).collect::<Vec<_>>());
        let partners = pair(&bases, &news).into_iter().zip(&self.models);
        partners.filter_map(|(partner, model)| Some((&base.models[partner?], model))).collect()
    }

    /// Those of [`Self::counterparts`] whose steps are to be judged.
    pub fn pair_with<'a>(&'a self, base: &'a Self) -> Vec<(&'a ModelSteps, &'a ModelSteps)> {
        let counts = |model: &ModelSteps| model.outline.role == Role::Main && model.outline.has_run;
        let mut pairs = self.counterparts(base);
        pairs.retain(|(base, new)| counts(base) && counts(new));
        pairs
    }
}

/// Follows the steps of one input as its launches stream by.
pub struct StepReader<'a> {
    contents: &'a Contents,
    tracker: StepTracker<'a, OpenStepRuns>,
    models: BTreeMap<ModelIndex, Seen>,
}

#[derive(Default)]
struct OpenStepRuns {
    is_wanted: bool,
    runs: FirstRuns,
}

#[derive(Default)]
struct Seen {
    tally: StepTally,
    /// Its fullest step, wanted or not.
    fullest: (StepSize, FirstRuns),
}

fn note_step(models: &mut BTreeMap<ModelIndex, Seen>, step: Step, notes: OpenStepRuns) {
    let seen = models.entry(step.model).or_default();
    if step.size > seen.fullest.0 {
        seen.fullest = (step.size, notes.runs);
    }
    seen.tally.add(step, notes.is_wanted);
}

impl<'a> StepReader<'a> {
    pub fn new(contents: &'a Contents) -> Self {
        Self { contents, tracker: StepTracker::new(contents), models: BTreeMap::new() }
    }

    /// A step counts whole if any of its launches is wanted.
    pub fn add(&mut self, launch: &Launch<'_>, is_wanted: bool) {
        let done = |step, notes| note_step(&mut self.models, step, notes);
        if let Some(notes) = self.tracker.add(launch, done) {
            notes.is_wanted |= is_wanted;
            notes.runs.entry(launch.key()).or_insert(Span { start: launch.start, end: launch.end });
        }
    }

    /// The steps, and when each superkernel ran in its model's fullest one.
    ///
    /// `ran` has each superkernel that was launched, and whether the filter wants it.
    pub fn finish(
        self,
        rank: Rank,
        is_complete: bool,
        ran: &FxHashMap<SuperkernelKey, bool>,
    ) -> (RunSteps, FirstRuns) {
        let Self { contents, tracker, models: mut seen } = self;
        tracker.finish(|step, notes| note_step(&mut seen, step, notes));

        let mut models = outline_models(contents, ran);
        let mut all_runs = FirstRuns::default();
        for (index, Seen { mut tally, fullest: (_, runs) }) in seen {
            let Some(model) = models.get_mut(&*contents.names.model_label(index)) else { continue };
            if !is_complete {
                tally.note_loss();
            }
            let times: [Distribution; 2] = tally.whole_times().into();
            if times[Measure::StepTime as usize].count() > 0 {
                model.ranks.push(RankSteps { rank, times });
            }
            let first = runs.iter().min_by_key(|&(key, span)| (span.start, key));
            let last = runs.iter().max_by_key(|&(key, span)| (span.end, key));
            if let (Some((&first, _)), Some((&last, _)), None) = (first, last, contents.tasks()) {
                let all: Vec<_> = runs.keys().copied().collect();
                model.outline.set_step(&contents.names, &all, [first, last]);
            }
            all_runs.extend(runs);
        }
        let mut models: Vec<_> = models.into_values().collect();
        models.sort_by(|a, b| natural::order(&a.outline.id, &b.outline.id));
        (RunSteps { models }, all_runs)
    }
}

/// By id, every model that is named or that ran, with no steps yet.
fn outline_models(
    contents: &Contents,
    ran: &FxHashMap<SuperkernelKey, bool>,
) -> BTreeMap<String, ModelSteps> {
    let names = &contents.names;
    let named = names.models.iter().flat_map(|(&model, it)| {
        it.superkernels.keys().map(move |&sk_id| SuperkernelKey { model, sk_id })
    });
    let unnamed = ran.keys().copied().filter(|&key| names.superkernel(key).is_none());
    let kernels = contents.tasks().map(|tasks| &tasks.kernels);
    let has_graphs = kernels.is_some_and(|kernels| kernels.values().any(|it| it.has_place));
    let blank = Outline::new(contents);

    let mut models = BTreeMap::new();
    for key in named.chain(unnamed) {
        let role = match kernels.and_then(|kernels| kernels.get(&key)) {
            Some(kernel) if kernel.is_setup => Role::Setup,
            Some(kernel) if has_graphs && !kernel.has_place => Role::BesideGraphs,
            _ => Role::Main,
        };
        let model = models.entry(names.model_label(key.model).into()).or_insert_with_key(|id| {
            let mut outline = blank.clone();
            outline.id.clone_from(id);
            outline.role = role;
            ModelSteps { outline, is_wanted: false, ranks: Vec::new() }
        });
        // A graph's step may hold kernels that are outside the graph.
        model.outline.role = model.outline.role.min(role);
        model.outline.add(contents, key);
        model.outline.has_run |= ran.contains_key(&key);
        model.is_wanted |= ran.get(&key) == Some(&true);
    }
    models
}
