//! What a model runs, in terms that outlast a change of ids, scopes or the kind of input.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use skprof_formats::data::{Names, SuperkernelKey};

use crate::compare::rank::{ends, simplified};
use crate::input::Contents;
use crate::measure::Family;

/// What a model is to its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A graph, or all the work of a run without graphs. Only its steps are judged.
    #[default]
    Main,
    /// The work between the replays of graphs, which follows the traffic.
    BesideGraphs,
    Setup,
}

/// What lies between the first start and the last end of a step. A later one holds more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// A recording has the first superkernel to the last.
    #[default]
    Superkernels,
    Replay,
    /// The profiler's `Step Id` also takes in the work around a replay.
    StatedStep,
}

/// How much of a step one run's step time covers, against another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Same,
    Less,
    More,
    /// Other kernels, and it is not known whether more.
    Other,
}

impl Sight {
    /// That of a sum of two step times.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Same, only) | (only, Self::Same) => only,
            _ if self == other => self,
            _ => Self::Other,
        }
    }
}

/// One model of one run.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub id: String,
    pub role: Role,
    /// A capture also names graphs that did not run, which shows the place of those that did.
    pub has_run: bool,
    pub operators: BTreeSet<String>,
    /// A hash of each kernel's tensors, where they are known. They tell batch sizes apart.
    pub shapes: BTreeSet<u64>,
    reach: Reach,
    /// The families that open and close a step, each with its number of superkernels.
    edges: Vec<(Family, usize)>,
    /// The kernels in a step's superkernels.
    fused_kernels: usize,
}

impl Outline {
    /// An empty one, for a model of this input.
    pub fn new(contents: &Contents) -> Self {
        let reach = match contents.tasks() {
            None => Reach::Superkernels,
            Some(tasks) if tasks.table.kernels.iter().any(|row| row.step.is_some()) => {
                Reach::StatedStep
            }
            Some(_) => Reach::Replay,
        };
        Self { reach, ..Self::default() }
    }

    /// Adds one of its superkernels, or one of the profiler's kernels.
    pub fn add(&mut self, contents: &Contents, key: SuperkernelKey) {
        let names = &contents.names;
        let nodes = names.superkernel(key).map_or(&[][..], |known| &known.nodes);
        let operators = match ends(&names.superkernel_label(key)) {
            Some(ends) if nodes.is_empty() => ends.into(),
            _ => Family::of(names, key).operators,
        };
        self.operators.extend(operators.iter().map(|operator| simplified(operator)));

        for node in nodes.iter().filter(|node| !node.tensors.is_empty()) {
            self.add_shapes(&node.tensors);
        }
        // The tensors of a superkernel's row change with its scope.
        if let Some(kernel) = contents.tasks().and_then(|tasks| tasks.kernels.get(&key))
            && kernel.has_place
            && !kernel.form.is_superkernel
            && !kernel.form.shapes.is_empty()
        {
            self.add_shapes(&kernel.form.shapes);
        }
    }

    fn add_shapes(&mut self, tensors: &impl Hash) {
        self.shapes.insert(FxBuildHasher.hash_one(tensors));
    }

    /// Takes the superkernels of a recorded step, with the one that starts first and ends last.
    pub fn set_step(&mut self, names: &Names, all: &[SuperkernelKey], edges: [SuperkernelKey; 2]) {
        let families: Vec<Family> = all.iter().map(|&key| Family::of(names, key)).collect();
        self.fused_kernels = families.iter().map(|family| family.operators.len()).sum();
        let counted = |key| {
            let family = Family::of(names, key);
            let count = families.iter().filter(|&it| *it == family).count();
            (family, count)
        };
        self.edges = edges.map(counted).into();
    }

    /// Adds what another rank knows of the model.
    pub fn merge(&mut self, other: Self) {
        self.has_run |= other.has_run;
        self.operators.extend(other.operators);
        self.shapes.extend(other.shapes);
        if other.fused_kernels > self.fused_kernels {
            self.fused_kernels = other.fused_kernels;
            self.edges = other.edges;
        }
    }

    /// Whether most operators of one are also the other's.
    pub fn is_same_work(&self, other: &Self) -> bool {
        share_in_common(&self.operators, &other.operators) > 0.5
    }

    pub fn sight_against(&self, base: &Self) -> Sight {
        let mut order = self.reach.cmp(&base.reach);
        if order == Ordering::Equal {
            // Streams race, so with the same kernels the edges may differ by chance.
            let is_alike =
                self.fused_kernels == base.fused_kernels && self.operators == base.operators;
            if self.reach != Reach::Superkernels || self.edges == base.edges || is_alike {
                return Sight::Same;
            }
            order = self.fused_kernels.cmp(&base.fused_kernels);
        }
        match order {
            Ordering::Less => Sight::Less,
            Ordering::Equal => Sight::Other,
            Ordering::Greater => Sight::More,
        }
    }
}

/// The share of the smaller set that is also in the larger; 0 if one is empty.
pub fn share_in_common<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> f64 {
    let smaller = a.len().min(b.len());
    skprof_formats::units::ratio(a.intersection(b).count() as f64, smaller as f64)
}
