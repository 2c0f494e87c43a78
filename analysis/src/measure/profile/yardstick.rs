//! What a launch is set against, to tell whether it was slow.
//!
//! That is the other launches of its own superkernel or kernel, with two exceptions:
//!
//! - A short recording has one or two launches of each. Then its *siblings* stand in: those with
//!   the same operators and shapes, which are mostly the same place in other layers.
//! - Where shapes are unknown, a long launch may only have had larger tensors. Then it must be
//!   longer than tensors could well explain, and must not come round step after step.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, NodeId, SuperkernelKey, Tensor};

use super::Tally;
use crate::input::Shapes;
use crate::measure::{Family, LaunchSource};

/// Fewer launches than this have no spread to speak of.
pub const LEAST_LAUNCHES: u64 = 3;
/// Where shapes are unknown, so many launches must show what is usual.
const LEAST_LAUNCHES_OF_ANY_SHAPE: u64 = 6;
/// A model's last projection can take a hundred times as long as those in its layers.
const BEYOND_TENSORS: f64 = 200.0;
/// Collectives differ less in size, and are where a rank's stall shows.
const BEYOND_MESSAGES: f64 = 20.0;

/// What one superkernel's launches are set against.
#[derive(Clone, Copy)]
pub struct Yardstick<'a> {
    pub usual: &'a Tally,
    /// No shorter launch can be called slow.
    pub least_ns: f64,
}

/// The yardsticks of one recording.
pub struct Yardsticks<'a, Source> {
    source: &'a Source,
    own: BTreeMap<SuperkernelKey, &'a Tally>,
    /// For each superkernel with too few launches, a position in `siblings`.
    kin: FxHashMap<SuperkernelKey, usize>,
    siblings: Vec<Tally>,
}

/// What siblings have in common.
#[derive(PartialEq, Eq, Hash)]
enum Kinship<'a> {
    Nodes { model: ModelIndex, family: Family, nodes: Vec<(NodeId, Vec<&'a [u32]>)> },
    Form { family: Family, shapes: &'a Shapes },
    Operator { model: ModelIndex, family: Family },
}

impl<'a, Source: LaunchSource> Yardsticks<'a, Source> {
    /// `own` has each superkernel's launches in the whole recording.
    pub fn new(source: &'a Source, own: BTreeMap<SuperkernelKey, &'a Tally>) -> Self {
        let mut this = Self { source, own, kin: FxHashMap::default(), siblings: Vec::new() };
        let is_rare = |tally: &Tally| tally.time.count() < LEAST_LAUNCHES;
        if !this.own.values().any(|tally| is_rare(tally)) {
            return this;
        }
        let mut groups = FxHashMap::<_, Vec<SuperkernelKey>>::default();
        for &key in this.own.keys().filter(|&&key| !is_setup(source, key)) {
            groups.entry(kinship(source, key)).or_default().push(key);
        }
        for group in groups.into_values().filter(|group| group.len() > 1) {
            let mut rare = group.iter().filter(|key| is_rare(this.own[key])).peekable();
            if rare.peek().is_some() {
                this.kin.extend(rare.map(|&key| (key, this.siblings.len())));
                let mut all = Tally::default();
                for key in &group {
                    all.merge(this.own[key], |id| id);
                }
                this.siblings.push(all);
            }
        }
        this
    }

    /// The yardstick of a superkernel that ran in so many `steps`; `None` if nothing can be said.
    pub fn of(&self, key: SuperkernelKey, steps: u64) -> Option<Yardstick<'_>> {
        let own = *self.own.get(&key).filter(|_| !is_setup(self.source, key))?;
        let kernel = self.source.task_kernel(key);
        let by_own = Yardstick { usual: own, least_ns: 0.0 };
        let is_uniform = kernel.is_none_or(|kernel| kernel.is_uniform());
        let Some(&at) = self.kin.get(&key) else {
            return if is_uniform { Some(by_own) } else { self.of_any_shape(key, own, steps) };
        };
        let siblings = &self.siblings[at];
        // What is long each time it runs is not like its siblings after all.
        let shortest_ns = own.time.min_ns()? as f64;
        let is_apart = own.time.count() > 1 && shortest_ns > 2.0 * siblings.time.median();
        let by_siblings = match has_shapes(self.source, key) {
            _ if is_apart => None,
            true => Some(Yardstick { usual: siblings, least_ns: 0.0 }),
            false => self.of_any_shape(key, siblings, steps),
        };
        by_siblings.or(is_uniform.then_some(by_own))
    }

    /// A yardstick of launches that may differ in shape, if it shows one of the superkernel's.
    fn of_any_shape<'t>(
        &self,
        key: SuperkernelKey,
        usual: &'t Tally,
        steps: u64,
    ) -> Option<Yardstick<'t>> {
        let times = &usual.time;
        let longest_ns = self.own[&key].time.max_ns()? as f64;
        if times.count() < LEAST_LAUNCHES_OF_ANY_SHAPE
            || longest_ns < BEYOND_MESSAGES * times.median()
        {
            return None;
        }
        let has_collective = self.source.has_collective(key);
        let factor = if has_collective { BEYOND_MESSAGES } else { BEYOND_TENSORS };
        let least_ns = factor * times.median();
        let far = times.values().filter(|&(ns, _)| ns as f64 >= least_ns);
        let far: u64 = far.map(|(_, count)| count).sum();
        let is_habit = far > 1 && 2 * far > steps;
        (longest_ns >= least_ns && !is_habit).then_some(Yardstick { usual, least_ns })
    }
}

fn is_setup(source: &impl LaunchSource, key: SuperkernelKey) -> bool {
    source.task_kernel(key).is_some_and(|kernel| kernel.is_setup)
}

fn has_shapes(source: &impl LaunchSource, key: SuperkernelKey) -> bool {
    match source.task_kernel(key) {
        Some(kernel) => !kernel.form.shapes.is_empty(),
        None => (source.names.superkernel(key))
            .is_some_and(|known| known.nodes.iter().any(|node| !node.tensors.is_empty())),
    }
}

fn kinship(source: &impl LaunchSource, key: SuperkernelKey) -> Kinship<'_> {
    let model = key.model;
    let family = || Family::of(&source.names, key);
    match source.task_kernel(key) {
        Some(kernel) if kernel.form.shapes.is_empty() => {
            Kinship::Operator { model, family: family() }
        }
        Some(kernel) => Kinship::Form { family: family(), shapes: &kernel.form.shapes },
        None => {
            let nodes = source.names.superkernel(key).into_iter().flat_map(|it| &it.nodes);
            let nodes = nodes.map(|node| (node.id, node.tensors.iter().map(shape).collect()));
            Kinship::Nodes { model, family: family(), nodes: nodes.collect() }
        }
    }
}

fn shape(tensor: &Tensor) -> &[u32] {
    &tensor.shape
}
