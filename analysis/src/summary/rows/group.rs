//! Where the time goes: by family, superkernel, node, operator and range.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Times;
use crate::measure::Distribution;
use crate::{Awaited, CoreId, Counter, NodeId, Rank, ScopeId};

/// What a family and a superkernel both have.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The complete launches, which all else here is of.
    pub launches: u64,
    /// The launches that were left out.
    pub partial_launches: u64,
    /// Their share of all launch time but set-up's. After a loss, that of whole steps.
    pub share: f64,
    /// They are set-up work, which is in no step and has no share.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub setup: bool,
    /// The launch times.
    #[serde(flatten)]
    pub times: Times,
    /// The total time in which one node ran on Cube while another ran on Vector.
    pub overlap_ns: u64,
    /// The sum of the waits after the last node.
    pub tail_ns: u64,
    /// The most blocks that it had on Cube cores.
    pub cube_blocks: u8,
    /// The most blocks that it had on Vector cores.
    pub vector_blocks: u8,
    /// The profiler's pipe ratios and cache misses, averaged over their time. Empty without any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<Counter, f64>,
    /// In order of id. In a family the id is the position.
    pub nodes: Vec<NodeRow>,
}

/// The work that ran before the first step and never again, such as loading weights and warm-up.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// Its launches.
    pub launches: u64,
    /// The sum of their times.
    pub total_ns: u64,
}

/// Superkernels with the same sequence of operators.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FamilyRow {
    /// Eight hex digits, the same in every run.
    pub id: String,
    /// Its operators, as in `GroupedMatmul*2+SwiGlu`.
    pub name: String,
    /// How many superkernels it has.
    pub superkernels: u64,
    /// Their launches.
    #[serde(flatten)]
    pub stats: Stats,
    /// Their launches in each model, if there are several. Batch sizes make those differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_model: Vec<FamilyInModel>,
    /// The launch times themselves, for drawing.
    #[serde(skip)]
    pub(crate) distribution: Distribution,
    /// What its name is made of.
    #[serde(skip)]
    pub(crate) operators: Vec<String>,
}

/// A family's launches in one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FamilyInModel {
    /// The model's id.
    pub model: String,
    /// The complete launches.
    pub launches: u64,
    /// Their times.
    #[serde(flatten)]
    pub times: Times,
}

/// One superkernel of one model, on all ranks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SuperkernelRow {
    /// The model's id.
    pub model: String,
    /// Its scope id.
    pub id: ScopeId,
    /// Its name, as the compiler gave it.
    pub name: String,
    /// That without hashes and process ids.
    pub short_name: String,
    /// Its family's id.
    pub family: String,
    /// The tensors of one of the profiler's kernels, as in `BF16[16,64] -> BF16[16,8]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shapes: Option<String>,
    /// What the profiler says that it ran on, such as `MIX_AIC` or `AI_CPU`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core: Option<String>,
    /// Its launches.
    #[serde(flatten)]
    pub stats: Stats,
    /// The first rank that has it, and the one with its slowest launch.
    #[serde(skip)]
    pub(crate) first_rank: Rank,
    #[serde(skip)]
    pub(crate) slowest_rank: Rank,
}

/// One node, over the complete launches of a superkernel or a family.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeRow {
    /// Its id, or in a family its position.
    pub id: NodeId,
    /// The node's operator.
    pub operator: String,
    /// Its kernel's name.
    pub name: String,
    /// The launches in which it ran.
    pub launches: u64,
    /// The node times.
    #[serde(flatten)]
    pub times: Times,
    /// The waits before it.
    pub wait: Times,
    /// What it waits for, if the task queues are known. In a family, as in one superkernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<Awaited>,
    /// The total time at its start in which it only waited for a node that it needs.
    pub inner_wait_ns: u64,
    /// Its total part of the launch times. An instant belongs to the running node that ends first.
    pub own_ns: u64,
    /// The total overlap within its time.
    pub overlap_ns: u64,
    /// Its part on Cube cores, if it has one.
    pub cube: Option<CoreKindRow>,
    /// Its part on Vector cores, if it has one.
    pub vector: Option<CoreKindRow>,
    /// As in `BF16[16,6144]`. Empty unless the input has shapes, and a family agrees on them.
    pub inputs: Vec<String>,
    /// Its outputs, likewise.
    pub outputs: Vec<String>,
}

/// A node on one kind of core.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoreKindRow {
    /// The most blocks that it had.
    pub blocks: u8,
    /// The longest block's time over the mean block's, averaged over launches.
    pub imbalance: f64,
    /// The core that ended last most often.
    pub straggler: CoreId,
    /// The share of launches in which that core did.
    pub straggler_share: f64,
}

/// The node times of an operator, or the launch times in a host range.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupRow {
    /// The operator or the range.
    pub name: String,
    /// How many times there are.
    pub count: u64,
    /// Their share: for an operator as in [`Stats::share`], for a range of all launch time.
    pub share: f64,
    /// The times.
    #[serde(flatten)]
    pub times: Times,
    /// A host range's own times, on the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<RangeTimes>,
}

/// How often a host range was open, and for how long, over the whole recordings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RangeTimes {
    /// How often, in all processes.
    pub count: u64,
    /// From its opening to its closing.
    #[serde(flatten)]
    pub times: Times,
}
