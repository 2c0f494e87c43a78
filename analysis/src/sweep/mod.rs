//! Ranks variants of one job by their step, against the first.
//!
//! Batch sizes are never pooled, and traffic differs between runs. So each run is boiled down to
//! one number: its models' medians, mixed in the shares that they have in the very first run.

mod notes;
mod ranking;
mod result;

use skprof_formats::data::FileError;

use self::ranking::Ranking;
pub use self::result::{Sweep, SweptModel, Variant};
use crate::compare::steps::{ModelSteps, RankSteps, RunSteps};
use crate::compare::{Measure, RankTimes};
use crate::error::Failure;
use crate::input::parallel;
use crate::observer::Progress;
use crate::{Error, ErrorKind, Filter, Input, Observer, Run, Stage};

/// What [`Run::sweep`] is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepOptions {
    /// The ranks and steps to look at, and the models by what the first run has. By default, all.
    pub filter: Filter,
}

/// A run, after its one reading.
struct Reading {
    steps: RunSteps,
    is_complete: bool,
}

/// A run's counterparts of the models that are swept.
type Counterparts<'a> = Vec<&'a ModelSteps>;

/// The runs with one label.
#[derive(Default)]
struct Group<'a> {
    label: &'a str,
    runs: Vec<Counterparts<'a>>,
    left_out_runs: usize,
    lacks_data: bool,
}

pub(crate) fn of_runs(
    runs: &[(&str, &Run)],
    options: &SweepOptions,
    observer: &dyn Observer,
) -> Result<Sweep, Failure> {
    let Some(&(base_label, first)) = runs.first() else {
        let error = Error::new(ErrorKind::Options, "there is no variant");
        return Err(error.with_remedy("give at least one labelled run").into());
    };
    let readings = read(runs, &options.filter, observer)?;
    let (models, left_out_models) = choose_models(&readings);
    if models.is_empty() {
        let cause = "it has no whole step of a model that the other runs have too";
        let remedy = "sweep runs of the same models, with filters that leave some steps";
        return Err(FileError::new(first.path(), cause, remedy).into());
    }
    let steps =
        |model: &ModelSteps| RankSteps::pool(&model.ranks, Measure::StepTime).0.count as f64;
    let all_steps: f64 = models.iter().map(|model| steps(model)).sum();
    let weights: Vec<f64> = models.iter().map(|model| steps(model) / all_steps).collect();

    let groups = group(runs, &readings, &models);
    let ranking = Ranking::new(&groups, &weights);
    let mut variants: Vec<_> = groups.iter().map(|group| ranking.variant(group)).collect();
    variants.sort_by_key(|variant| (variant.change_ns.is_none(), variant.change_ns));
    let swept = |(model, &weight): (&&ModelSteps, &f64)| SweptModel {
        model: model.outline.id.clone(),
        weight,
    };
    Ok(Sweep {
        base: base_label.into(),
        models: models.iter().zip(&weights).map(swept).collect(),
        left_out_models,
        variants,
        files: runs.iter().flat_map(|(_, run)| run.files()).map(Into::into).collect(),
    })
}

/// Reads each input once, and keeps only its steps.
fn read(
    runs: &[(&str, &Run)],
    filter: &Filter,
    observer: &dyn Observer,
) -> Result<Vec<Reading>, Failure> {
    let mut inputs = Vec::new();
    let mut owners = Vec::new();
    let mut readings = Vec::new();
    for (at, (_, run)) in runs.iter().enumerate() {
        inputs.extend(run.wanted(filter, observer)?);
        owners.resize(inputs.len(), at);
        let is_complete = run.unread(filter).next().is_none();
        readings.push(Reading { steps: RunSteps::default(), is_complete });
    }
    parallel::read_together(&mut inputs);
    let read_one = |input: &Input, contents| {
        let RankTimes { steps, evidence, .. } = RankTimes::of(&contents, input.rank, filter)?;
        Ok((steps, evidence.complete))
    };
    let progress = Progress::begin(observer, Stage::Reading, parallel::total_bytes(&inputs));
    let mut owners = owners.into_iter();
    for round in parallel::rounds(&inputs) {
        let ranks = parallel::read_each(round, &progress, observer, Input::contents, read_one)?;
        for ((steps, is_complete), owner) in ranks.into_iter().zip(&mut owners) {
            readings[owner].steps.merge(steps);
            readings[owner].is_complete &= is_complete;
        }
    }
    Ok(readings)
}

/// The wanted models of the first run that a run has whole steps of, each with its counterpart.
fn timed_pairs<'a>(first: &'a Reading, run: &'a Reading) -> Vec<(&'a ModelSteps, &'a ModelSteps)> {
    let mut pairs = run.steps.pair_with(&first.steps);
    pairs.retain(|(base, new)| base.is_wanted && !base.ranks.is_empty() && !new.ranks.is_empty());
    pairs
}

/// The first run's models that are swept, and the ids of the others.
///
/// Every run must have a model, or a variant could win by lacking the slowest. A run that has none
/// at all has no say.
fn choose_models(readings: &[Reading]) -> (Vec<&ModelSteps>, Vec<String>) {
    let pairs = readings.iter().map(|run| timed_pairs(&readings[0], run));
    let pairs: Vec<_> = pairs.filter(|pairs| !pairs.is_empty()).collect();
    let all: Vec<&ModelSteps> = pairs.iter().take(1).flatten().map(|&(base, _)| base).collect();
    let common = |suffices: fn(&ModelSteps) -> bool| {
        let is_everywhere = |model: &&ModelSteps| {
            let is_it = |(base, new): &(&ModelSteps, &ModelSteps)| {
                base.outline.id == model.outline.id && suffices(new)
            };
            pairs.iter().all(|pairs| pairs.iter().any(is_it))
        };
        all.iter().copied().partition::<Vec<_>, _>(is_everywhere)
    };
    let mut found = common(|it| RankSteps::pool(&it.ranks, Measure::StepTime).1.estimate.is_some());
    if found.0.is_empty() {
        found = common(|_| true);
    }
    (found.0, found.1.iter().map(|model| model.outline.id.clone()).collect())
}

/// The runs by label, in order of first mention.
fn group<'a>(
    runs: &[(&'a str, &Run)],
    readings: &'a [Reading],
    models: &[&ModelSteps],
) -> Vec<Group<'a>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for (&(label, _), reading) in runs.iter().zip(readings) {
        let at = groups.iter().position(|group| group.label == label).unwrap_or_else(|| {
            groups.push(Group { label, ..Group::default() });
            groups.len() - 1
        });
        let pairs = timed_pairs(&readings[0], reading);
        let counterpart = |model: &&ModelSteps| {
            pairs.iter().find(|(base, _)| base.outline.id == model.outline.id).map(|&(_, new)| new)
        };
        match models.iter().map(counterpart).collect() {
            Some(counterparts) => groups[at].runs.push(counterparts),
            None => groups[at].left_out_runs += 1,
        }
        groups[at].lacks_data |= !reading.is_complete;
    }
    groups
}
