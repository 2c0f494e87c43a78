//! What is left of one rank's steps once its file is closed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use skprof_formats::data::{FileError, ModelIndex, Rank};

use super::growth::{Explainer, Suspect, stands_out};
use super::habit::Routine;
use super::keeper::Kept;
use super::typical::Typical;
use super::{Beats, Keeper, Labels, LoggedStep, Sample, host};
use crate::StepDetail;
use crate::input::Contents;
use crate::join::Unfused;
use crate::measure::launch_id::rank;
use crate::measure::{Distribution, Filter, Profile};
use crate::steps::Step;

/// The typical steps of only so many of a rank's models are set against other ranks'.
const MOST_ROUTINES: usize = 2;

#[derive(Default)]
pub struct RankSteps {
    pub rank: Rank,
    pub(super) suspects: Vec<Suspect>,
    pub(super) routines: Vec<Routine>,
    pub step_ends: Beats,
    /// The one step of each model that the filter asks for, if it asks for one.
    pub details: Vec<StepDetail>,
    /// By model id. It is empty if the filter chose only some of the time.
    pub long_steps: BTreeMap<String, LongSteps>,
    /// Some whole steps of each model.
    pub samples: BTreeMap<ModelIndex, Vec<Arc<LoggedStep>>>,
    /// It is empty unless [`Evidence::keeps_typicals`].
    pub typicals: Typicals,
}

/// The typical step of each model that has one.
#[derive(Default)]
pub struct Typicals {
    pub plain: BTreeMap<ModelIndex, Typical>,
    /// With the profiler's kernels.
    pub joined: BTreeMap<ModelIndex, Typical>,
}

/// All of a model's steps whose step time stands out, though only some are kept and explained.
#[derive(Clone, Copy, Default)]
pub struct LongSteps {
    pub count: u64,
    pub excess_ns: f64,
}

impl LongSteps {
    fn of(times: &Distribution, typical: &Typical) -> Self {
        let mut long = Self::default();
        for (ns, count) in times.values() {
            let excess_ns = ns as f64 - typical.time_ns;
            if stands_out(excess_ns, typical) {
                long.count += count;
                long.excess_ns += excess_ns * count as f64;
            }
        }
        long
    }
}

/// What a rank's first pass has left.
pub struct Evidence<'a> {
    pub contents: &'a Contents,
    pub labels: &'a Labels,
    /// The profiler's kernels, if its table of the same run was given.
    pub unfused: Option<&'a Unfused>,
    pub profile: &'a Profile,
    pub filter: &'a Filter,
    pub is_whole: &'a dyn Fn(&Step) -> bool,
    pub has_peers: bool,
    /// Other steps will be set against the typical ones later.
    pub keeps_typicals: bool,
}

impl RankSteps {
    pub fn of(keeper: Keeper, evidence: &Evidence<'_>) -> Result<Self, FileError> {
        let &Evidence { contents, labels, unfused, profile, filter, is_whole, has_peers, .. } =
            evidence;
        let Kept { models, mut slow, step_ends } = keeper.finish();
        slow.retain(|it| is_whole(&it.step));
        let mut typicals = BTreeMap::new();
        let mut samples = BTreeMap::new();
        let whole_steps = |sample: &Sample| -> Vec<_> {
            sample.steps().iter().filter(|it| is_whole(&it.step)).cloned().collect()
        };
        for (&index, model) in &models {
            let sample = whole_steps(&model.sample);
            // A lone step is its own median, and the profiler's may have a million launches.
            let is_asked_for = filter.only_step().is_some() || has_peers;
            if sample.len() > 1 || (is_asked_for && !sample.is_empty()) {
                typicals.insert(index, Typical::of(model, &sample));
            }
            samples.insert(index, sample);
        }

        let explainer = Explainer { header: contents, labels, profile };
        let judged = slow.iter().filter_map(|it| Some((&**it, typicals.get(&it.step.model)?)));
        let suspects = judged.clone().filter_map(|(step, usual)| explainer.suspect(step, usual));
        let mut suspects: Vec<_> = suspects.collect();
        host::cover(contents, unfused, &mut suspects)?;
        let asked_for =
            judged.filter(|(it, _)| it.is_wanted() && filter.only_step() == Some(it.step.number));
        let joined_typical = |index: ModelIndex| {
            let model = &models[&index];
            Typical::of(model, &whole_steps(&model.joined_sample))
        };
        let joined_detail = |logged: &LoggedStep| {
            let unfused = unfused?;
            let typical = joined_typical(logged.step.model);
            let joined = unfused.fill_period(logged)?;
            Some(Explainer { labels: &unfused.labels, ..explainer }.detail(&joined, &typical))
        };
        let detail =
            |(step, usual)| joined_detail(step).unwrap_or_else(|| explainer.detail(step, usual));
        let details = asked_for.map(detail).collect();

        let mut busiest: Vec<_> = typicals.iter().filter(|_| has_peers).collect();
        busiest.sort_by_key(|(_, typical)| Reverse(typical.steps));
        busiest.truncate(MOST_ROUTINES);
        let routine = |(model, typical): (&ModelIndex, _)| {
            Routine::of(*model, typical, &samples[model], labels)
        };
        let routines = busiest.into_iter().map(routine).collect();
        let long = |(model, typical): (&ModelIndex, _)| {
            (labels.names.model_label(*model).into(), LongSteps::of(&models[model].times, typical))
        };
        let long_steps = typicals.iter().filter(|_| filter.keeps_all_times()).map(long).collect();
        let mut kept = Typicals::default();
        if evidence.keeps_typicals {
            let joined = typicals.keys().filter(|_| unfused.is_some());
            kept.joined = joined.map(|&index| (index, joined_typical(index))).collect();
            kept.plain = typicals;
        }
        Ok(Self {
            rank: rank(contents),
            suspects,
            routines,
            step_ends,
            details,
            long_steps,
            samples,
            typicals: kept,
        })
    }

    /// A rank of which only some steps are asked about, after its first pass.
    pub fn of_some<'a>(
        steps: impl Iterator<Item = (&'a LoggedStep, &'a Typical)>,
        explainer: &Explainer<'_>,
        contents: &Contents,
        unfused: Option<&Unfused>,
    ) -> Result<Self, FileError> {
        let suspects = steps.filter_map(|(step, usual)| explainer.suspect(step, usual));
        let mut suspects: Vec<_> = suspects.collect();
        host::cover(contents, unfused, &mut suspects)?;
        Ok(Self { rank: rank(contents), suspects, ..Self::default() })
    }
}
