//! The critical path.

use serde::Serialize;

use crate::{NodeId, Part, Rank, ScopeId, WhatIf};

/// What a model's steps wait for, from their start to their end, over a sample of whole steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CriticalPath {
    /// The model's id.
    pub model: String,
    /// The rank whose steps these are, and on which the path ends.
    pub rank: Rank,
    /// The ranks that the path could cross to, and that one.
    pub joined_ranks: u64,
    /// The steps in the sample.
    pub steps: u64,
    /// Whether it is of their periods. Otherwise it is of their step times.
    pub is_of_periods: bool,
    /// The sum of those, and of the parts.
    pub total_ns: u64,
    /// The part of it in which a launch waited for something that is not known. Work that ran
    /// meanwhile may be on the true path.
    pub unexplained_ns: u64,
    /// The order inside superkernels is that of their task queues. Otherwise times suggest it.
    pub knows_queues: bool,
    /// The order of launches is that of the model's graph. Otherwise streams or times suggest it.
    pub knows_graph: bool,
    /// The longest first.
    pub parts: Vec<Part>,
    /// The same time by rank, the most first.
    pub ranks: Vec<RankOnPath>,
    /// What fusion put in turn on the path without need; `None` if the graph is unknown.
    pub serialised: Option<Vec<Serialised>>,
    /// The number of the step of median length.
    pub example_step: u32,
    /// Its path, in order of time.
    pub example: Vec<PathLeg>,
    /// What the supposed changes would do, if any were given.
    pub prediction: Option<Prediction>,
}

/// The time that the path spends on one rank.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct RankOnPath {
    /// The rank.
    pub rank: Rank,
    /// The time, in all the steps.
    pub total_ns: u64,
}

/// One stretch of one step's path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PathLeg {
    /// What it is.
    #[serde(flatten)]
    pub part: Part,
    /// Its rank.
    pub rank: Rank,
    /// The superkernel that it is in, or comes before; `None` for a kernel of a joined table.
    pub superkernel: Option<ScopeId>,
    /// The node that runs, or that waits.
    pub node: Option<NodeId>,
}

/// Two nodes that take turns on the path, though the program needs no order between them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Serialised {
    /// The id of their superkernels' family.
    pub family: String,
    /// One of those superkernels.
    pub superkernel: ScopeId,
    /// Their ids in it, in the order in which they run.
    pub nodes: [NodeId; 2],
    /// Their operators.
    pub operators: [String; 2],
    /// One needs only Cube cores and the other only Vector cores, so they could run side by side.
    pub on_different_cores: bool,
    /// The time of the shorter, in all the steps: the most that running them together could save.
    pub total_ns: u64,
}

/// The mean step time, as it is and as it would be.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// What is supposed, all together.
    pub what_if: Vec<WhatIf>,
    /// One of the operators runs in this model's steps.
    pub applies: bool,
    /// As it is. With a joined table, that includes the unfused kernels at the step's ends.
    pub step_ns: f64,
    /// As it would be.
    pub new_step_ns: f64,
    /// The mean period as it is, if the steps have one.
    pub period_ns: Option<f64>,
    /// The difference, which is the period's too.
    pub change_ns: f64,
    /// An operator also runs unfused, where a recording does not see it. Those runs are not changed.
    pub also_runs_unseen: bool,
    /// Without task queues or streams, nodes that overlap may only be waiting for each other. This
    /// is the difference in that case, if it is another.
    pub change_if_overlap_is_waiting_ns: Option<f64>,
}
