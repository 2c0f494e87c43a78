//! Superkernels pooled over ranks.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{Graph, Node, NodeId, Rank, ScopeId, Superkernel, SuperkernelKey};
use skprof_formats::units::ratio;

use super::counters::CounterMeans;
use super::rows::Setup;
use crate::explain::{Labels, OperatorCounts};
use crate::input::{Shapes, TaskKernel};
use crate::measure::{Family, Tally, operator};
use crate::order::Awaits;

/// A superkernel of one model, on all ranks on which it has the same operators.
pub struct Member {
    /// Its names on the first such rank.
    pub known: Arc<Superkernel>,
    /// Its model's graph there.
    pub graph: Option<Arc<Graph>>,
    /// What its nodes wait for there.
    pub awaits: Awaits,
    pub name: String,
    /// What it is, if its launches are the profiler's tasks.
    pub kernel: Option<TaskKernel>,
    pub tally: Tally,
    pub counters: CounterMeans,
    /// The time that its share is made of. See [`Contribution::counted_launches`].
    pub counted_ns: f64,
    pub first_rank: Rank,
    /// The rank with its slowest launch.
    pub slowest_rank: Rank,
}

/// One rank's launches of a superkernel.
pub struct Contribution<'a> {
    pub rank: Rank,
    pub key: SuperkernelKey,
    pub tally: &'a Tally,
    pub kernel: Option<&'a TaskKernel>,
    pub counters: Option<&'a CounterMeans>,
    /// The launches that count for its share, each at the mean time. After a loss they are those of
    /// whole steps, since small launches survive more often. Otherwise they are all.
    pub counted_launches: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberKey {
    pub sk_id: ScopeId,
    /// The model's id.
    pub model: String,
    /// The family's number.
    pub family: usize,
    /// Ranks number the profiler's kernels apart, so one id may stand for different shapes.
    shapes: Option<Shapes>,
}

#[derive(Default)]
pub struct Pool {
    numbers: FxHashMap<Family, usize>,
    /// Each family's id, by number.
    pub family_ids: Vec<String>,
    pub members: BTreeMap<MemberKey, Member>,
}

impl Member {
    pub fn is_setup(&self) -> bool {
        self.kernel.as_ref().is_some_and(|kernel| kernel.is_setup)
    }

    pub fn shapes(&self) -> Option<&Shapes> {
        self.kernel.as_ref().map(|kernel| &kernel.form.shapes)
    }

    pub fn node(&self, id: NodeId) -> (String, Option<&Node>) {
        let node = self.known.node(id);
        let name = node.map(|node| node.name.to_string()).filter(|name| !name.is_empty());
        (name.unwrap_or_else(|| format!("node_{id}")), node)
    }

    pub fn operator(&self, id: NodeId) -> String {
        operator(&self.node(id).0).into()
    }

    /// A node's place in its family.
    pub fn position(&self, id: NodeId) -> NodeId {
        Family::position(&self.known.nodes, id)
    }
}

impl Pool {
    /// Adds one rank's launches of a superkernel, and returns its family's number.
    pub fn add(&mut self, labels: &Labels, contribution: Contribution<'_>) -> usize {
        let names = &labels.names;
        let Contribution { rank, key, tally, kernel, counters, counted_launches } = contribution;
        let family = *self.numbers.entry(Family::of(names, key)).or_insert_with_key(|it| {
            self.family_ids.push(it.id());
            self.family_ids.len() - 1
        });
        let model = names.model_label(key.model).into();
        let shapes = kernel.map(|kernel| kernel.form.shapes.clone());
        let member = self
            .members
            .entry(MemberKey { sk_id: key.sk_id, model, family, shapes })
            .or_insert_with(|| {
                let model = names.models.get(&key.model);
                let known = model.and_then(|it| it.superkernels.get(&key.sk_id));
                let graph = model.and_then(|it| it.graph.clone());
                let name = names.superkernel_label(key).into();
                Member {
                    known: known.cloned().unwrap_or_default(),
                    graph,
                    awaits: labels.awaits(key),
                    name,
                    kernel: kernel.cloned(),
                    tally: Tally::default(),
                    counters: CounterMeans::default(),
                    counted_ns: 0.0,
                    first_rank: rank,
                    slowest_rank: rank,
                }
            });
        if tally.time.max_ns() > member.tally.time.max_ns() {
            member.slowest_rank = rank;
        }
        member.tally.merge(tally, |id| id);
        if let Some(counters) = counters {
            member.counters.merge(counters);
        }
        let counted = ratio(counted_launches as f64, tally.time.count() as f64);
        member.counted_ns += tally.time.total_ns() as f64 * counted;
        family
    }

    /// The set-up work, if there is some and it is not all that there is.
    pub fn setup(&self) -> Option<Setup> {
        let members = self.members.values().filter(|member| member.is_setup());
        let is_apart = (1..self.members.len()).contains(&members.clone().count());
        let times = members.map(|member| &member.tally.time);
        is_apart.then(|| Setup {
            launches: times.clone().map(|times| times.count()).sum(),
            total_ns: times.map(|times| times.total_ns()).fold(0, u64::saturating_add),
        })
    }

    /// The operators that each model runs.
    pub fn operators_by_model(&self) -> BTreeMap<&str, OperatorCounts> {
        let mut models = BTreeMap::<&str, OperatorCounts>::new();
        for (key, member) in &self.members {
            let counts = models.entry(&key.model).or_default();
            for &id in member.tally.nodes.keys() {
                *counts.entry(member.operator(id)).or_default() += 1;
            }
        }
        models
    }

    pub fn families(&self) -> impl Iterator<Item = (&Family, usize)> {
        self.numbers.iter().map(|(family, &number)| (family, number))
    }

    pub fn total_ns(&self) -> u64 {
        self.members.values().fold(0, |sum, it| sum.saturating_add(it.tally.time.total_ns()))
    }
}
