//! One recording, boiled down to the times of each superkernel.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{FileError, ModelIndex, NodeId, Rank, ScopeId, SuperkernelKey};

use super::Evidence;
use super::steps::{FirstRuns, RunSteps, StepReader};
use crate::input::{Contents, TaskKernel};
use crate::measure::{self, Distribution, Family, Filter, Profile, Tally, operator};

/// The models of a recording.
pub struct RankTimes {
    pub rank: Rank,
    pub evidence: Evidence,
    pub models: Vec<Model>,
    pub steps: RunSteps,
    /// Each superkernel that was launched, and whether the filter wants it.
    pub ran: FxHashMap<SuperkernelKey, bool>,
    /// For each row of the profiler, whether the filter wants its time.
    pub rows_in_time: Vec<bool>,
}

pub struct Model {
    pub id: String,
    /// In the order of a step.
    pub units: Vec<Unit>,
}

/// A superkernel.
#[derive(Clone)]
pub struct Unit {
    /// Its scope id, unless it comes from a CSV.
    pub id: Option<ScopeId>,
    /// What it is, if it comes from one.
    pub kernel: Option<TaskKernel>,
    pub name: String,
    pub family: Family,
    /// The operator of each node by id; empty if no node has a name.
    pub operators: BTreeMap<NodeId, String>,
    pub tally: Tally,
    /// The waits that no node follows.
    pub tail: Distribution,
    /// The filter wants it. The others are still needed, to tell which is which.
    pub is_wanted: bool,
}

impl RankTimes {
    /// Times every superkernel, in the steps and times that the filter wants.
    pub fn of(contents: &Contents, rank: Rank, filter: &Filter) -> Result<Self, FileError> {
        let mut evidence = Evidence::NONE;
        let mut tails = FxHashMap::<SuperkernelKey, Distribution>::default();
        let mut ran = FxHashMap::default();
        let mut rows_in_time = Vec::new();
        let mut selection = filter.select(contents);
        let mut steps = StepReader::new(contents);
        let profile = Profile::watching(contents, &filter.of_times(), 0, |launch, is_in_time| {
            steps.add(launch, is_in_time);
            if launch.task.is_some() {
                rows_in_time.push(is_in_time);
            }
            if is_in_time {
                ran.entry(launch.key()).or_insert_with(|| selection.keeps_superkernel(launch));
            }
            if is_in_time && launch.complete {
                evidence.launches += 1;
                tails.entry(launch.key()).or_default().add(launch.tail_ns());
            }
        })?;
        evidence.partial_launches = profile.partial_launches;
        evidence.complete = evidence.partial_launches == 0
            && profile.flaws.stray_records == 0
            && !contents.cut
            && contents.gaps.is_empty()
            && profile.damage.is_empty();

        let (steps, runs) = steps.finish(rank, evidence.complete, &ran);

        let mut units = BTreeMap::<ModelIndex, Vec<(SuperkernelKey, Unit)>>::new();
        let originals = contents.names.originals();
        for (key, tally) in profile.superkernels {
            let tail = tails.remove(&key).unwrap_or_default();
            let unit = Unit::of(contents, key, tally, tail, ran.get(&key) == Some(&true));
            let model = originals.get(&key.model).copied().unwrap_or(key.model);
            units.entry(model).or_default().push((key, unit));
        }
        let model = |(index, mut units): (ModelIndex, Vec<(SuperkernelKey, Unit)>)| {
            put_in_order_of(&runs, &mut units);
            let units = units.into_iter().map(|(_, unit)| unit).collect();
            Model { id: contents.names.model_label(index).into(), units }
        };
        let models = units.into_iter().map(model).collect();
        Ok(Self { rank, evidence, models, steps, ran, rows_in_time })
    }

    pub fn kernels(&self) -> impl Iterator<Item = &TaskKernel> {
        self.models.iter().flat_map(|model| &model.units).filter_map(|unit| unit.kernel.as_ref())
    }
}

/// Sorts units as one step ran them; those that it lacks come last.
fn put_in_order_of(runs: &FirstRuns, units: &mut [(SuperkernelKey, Unit)]) {
    units.sort_by_key(|(key, _)| (!runs.contains_key(key), runs.get(key).map(|span| span.start)));
    // Streams race, so which of two that start together is first differs between runs.
    let race = |(early, _): &(SuperkernelKey, Unit), (late, _): &(SuperkernelKey, Unit)| {
        let (Some(early), Some(late)) = (runs.get(early), runs.get(late)) else { return false };
        late.start - early.start < early.duration_ns().min(late.duration_ns()) / 2
    };
    for racers in units.chunk_by_mut(race) {
        racers.sort_by_key(|&(key, _)| key.sk_id);
    }
}

impl Unit {
    fn of(
        contents: &Contents,
        key: SuperkernelKey,
        tally: Tally,
        tail: Distribution,
        is_wanted: bool,
    ) -> Self {
        let names = &contents.names;
        let kernel = contents.tasks().map(|tasks| tasks.kernels[&key].clone());
        let nodes = names.superkernel(key).into_iter().flat_map(|it| &it.nodes);
        let named = nodes.filter(|node| *node.name != format!("node_{}", node.id));
        Self {
            id: kernel.is_none().then_some(key.sk_id),
            kernel,
            name: names.superkernel_label(key).into(),
            family: Family::of(names, key),
            operators: named.map(|node| (node.id, operator(&node.name).into())).collect(),
            tally,
            tail,
            is_wanted,
        }
    }

    /// Its time in steps. Set-up has none.
    pub fn weight_ns(&self) -> u64 {
        let is_setup = self.kernel.as_ref().is_some_and(|kernel| kernel.is_setup);
        if is_setup { 0 } else { self.tally.time.total_ns() }
    }

    /// The tensors of one of the profiler's kernels. Those of a superkernel are all its nodes', and
    /// change with the scope, so they are left out.
    pub fn shapes(&self) -> Option<String> {
        let form = &self.kernel.as_ref()?.form;
        form.shapes.text().filter(|_| !form.is_superkernel)
    }

    /// Whether it is one of the profiler's kernels outside a graph, whose order means nothing.
    pub fn is_eager(&self) -> bool {
        self.kernel.as_ref().is_some_and(|kernel| !kernel.has_place)
    }
}

/// The first and last operator in a name of the form `…_start_<first>_end_<last>`.
pub fn ends(name: &str) -> Option<[String; 2]> {
    Some(measure::ends(name)?.1.map(String::from))
}

/// The part of a model's id that a CSV has too: `48` of `48_1`.
pub fn model_number(id: &str) -> &str {
    id.split('_').next().unwrap_or(id)
}

/// `RmsNorm` and `rms_norm` are one operator.
pub fn simplified(operator: &str) -> String {
    operator.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
