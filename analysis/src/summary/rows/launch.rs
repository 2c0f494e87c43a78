//! One launch, node by node.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{CoreId, Counter, LaunchId, NodeId, ScopeId};

/// One launch, node by node. Times count from its start.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchDetail {
    /// The launch.
    pub id: LaunchId,
    /// The model's id.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: ScopeId,
    /// Its superkernel's name.
    pub name: String,
    /// The step of its model, from 1, or the profiler's `Step Id`. Set-up is in none, and has 0.
    pub step: u32,
    /// Every block is there and no gap cuts it.
    pub complete: bool,
    /// The launch time.
    pub duration_ns: u64,
    /// The time in which one node ran on Cube while another ran on Vector.
    pub overlap_ns: u64,
    /// The wait after the last node.
    pub tail_ns: u64,
    /// In order of start.
    pub nodes: Vec<NodeDetail>,
    /// What else its row says, if it is a task of the profiler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskDetail>,
}

/// One row of the profiler. What the file does not say is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskDetail {
    /// Its `Task ID`.
    pub id: Option<u32>,
    /// Its `Stream ID`.
    pub stream: Option<u32>,
    /// What it ran on, such as `MIX_AIC` or `AI_CPU`.
    pub core: Option<String>,
    /// Its tensors, as in `BF16[16,64] -> BF16[16,8]`.
    pub shapes: Option<String>,
    /// Its pipe ratios and cache misses.
    pub counters: BTreeMap<Counter, f64>,
}

/// One node in one launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeDetail {
    /// The node's id.
    pub id: NodeId,
    /// The node's operator.
    pub operator: String,
    /// Its earliest start, from the start of the launch.
    pub start_ns: u64,
    /// The node time.
    pub duration_ns: u64,
    /// The time just before it that no node covers.
    pub wait_ns: u64,
    /// The time at its start in which it only waits for a node that it needs.
    pub inner_wait_ns: u64,
    /// The overlap within its time.
    pub overlap_ns: u64,
    /// Its part on Cube cores, if it has one.
    pub cube: Option<CoreKindDetail>,
    /// Its part on Vector cores, if it has one.
    pub vector: Option<CoreKindDetail>,
}

/// One node on one kind of core, in one launch.
///
/// Of a task of the profiler only the times are measured, and the rest are placeholders.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoreKindDetail {
    /// Its earliest start, from the start of the launch.
    pub start_ns: u64,
    /// From that to its latest end.
    pub duration_ns: u64,
    /// The time at its start in which its blocks only wait for another node.
    pub inner_wait_ns: u64,
    /// The blocks that were recorded.
    pub blocks: u32,
    /// The longest block's time over the mean.
    pub imbalance: f64,
    /// The core that ended last.
    pub straggler: Option<CoreId>,
}
