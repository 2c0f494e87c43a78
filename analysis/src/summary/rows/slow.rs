//! The slowest launches.

use serde::Serialize;

use crate::{LaunchId, NodeId, ScopeId};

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
    /// The step of its model, from 1.
    pub step: u32,
    /// The launch time.
    pub duration_ns: u64,
    /// Of its superkernel on its rank, whatever steps, windows or time were chosen.
    pub median_ns: f64,
    /// Its time less that median.
    pub excess_ns: f64,
    /// The node or wait that grew most.
    pub cause: Option<CauseRow>,
}

/// The part of a slow launch that grew most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CauseRow {
    /// The node's id.
    pub node: NodeId,
    /// The node's operator.
    pub operator: String,
    /// It is the wait before the node, and not the node.
    pub wait: bool,
    /// Its time less its median.
    pub excess_ns: f64,
}

impl CauseRow {
    /// The node or the wait, in words.
    pub fn describe(&self) -> String {
        format!("{}{}", if self.wait { "the wait before " } else { "" }, self.operator)
    }
}
