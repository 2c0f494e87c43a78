//! The slowest launches.

use serde::Serialize;
use skprof_formats::data::Names;

use super::tidy;
use crate::measure::operator;
use crate::measure::profile::Cause;
use crate::{CoreId, LaunchId, NodeId, Rank, ScopeId, SuperkernelKey};

/// A launch that took longer than is usual for its superkernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowRow {
    /// The launch.
    pub launch: LaunchId,
    /// The model's id.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: ScopeId,
    /// Its family's id.
    pub family: String,
    /// The tensors of one of the profiler's kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shapes: Option<String>,
    /// The step of its model, from 1, or the profiler's `Step Id`.
    pub step: u32,
    /// The launch time.
    pub duration_ns: u64,
    /// Of its superkernel on its rank, whatever steps, windows or time were chosen. With too few
    /// launches, of those with the same operators and shapes.
    pub median_ns: f64,
    /// Its time less that median.
    pub excess_ns: f64,
    /// The part that grew most, if that explains a tenth of the excess.
    pub cause: Option<CauseRow>,
    /// The rank whose slow step it is known to have waited for.
    pub waited_for: Option<Rank>,
}

/// The part of a slow launch that grew most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CauseRow {
    /// Which part it is.
    pub kind: CauseKind,
    /// The node, or the one after the wait, or the one before the tail.
    pub node: NodeId,
    /// That node's operator.
    pub operator: String,
    /// It is time in which no node runs.
    pub wait: bool,
    /// The core that ended the node or the tail.
    pub core: Option<CoreId>,
    /// Its time less its median.
    pub excess_ns: f64,
}

/// The parts of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// A node.
    Node,
    /// The wait before a node.
    Wait,
    /// The wait after the last node.
    Tail,
}

impl CauseRow {
    pub(crate) fn of(names: &Names, key: SuperkernelKey, cause: Cause) -> Self {
        Self {
            kind: cause.kind,
            node: cause.node,
            operator: operator(&names.node_label(key, cause.node)).into(),
            wait: cause.kind != CauseKind::Node,
            core: cause.core,
            excess_ns: tidy(cause.excess_ns),
        }
    }

    /// The part, in words.
    pub fn describe(&self) -> String {
        let operator = &self.operator;
        match (self.kind, self.core) {
            (CauseKind::Node, _) => operator.clone(),
            (CauseKind::Wait, _) => format!("the wait before {operator}"),
            (CauseKind::Tail, Some(core)) => format!("the tail on core {core}, after {operator}"),
            (CauseKind::Tail, None) => format!("the tail after {operator}"),
        }
    }
}

/// All launches that lie far outside their superkernel's spread, but for waits for another rank.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct OutlierTotal {
    /// How many there are, on all ranks.
    pub count: u64,
    /// Their times less their medians, added up.
    pub excess_ns: u64,
}
