//! A server's steps, by phase and batch size.

use serde::Serialize;

use super::{RangeTimes, Times};

/// The batches of one phase and size, on all ranks. Steps that have no phase share the last row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PhaseRow {
    /// Such as `prefill` or `decode`.
    pub phase: Option<String>,
    /// The requests in each batch.
    pub batch_size: Option<u32>,
    /// How many batches the hosts submitted, and how long that took, whatever the filters.
    pub host: Option<RangeTimes>,
    /// The tokens of all those batches, if they were counted.
    pub tokens: Option<u64>,
    /// Their whole steps, in order of model. There are none if the batches ran no superkernel.
    pub models: Vec<PhaseSteps>,
}

/// The whole steps of one model in one phase, at one batch size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PhaseSteps {
    /// The model's id.
    pub model: String,
    /// How many there are, on all ranks.
    pub whole_steps: u64,
    /// From a step's first start to its last end.
    #[serde(flatten)]
    pub times: Times,
    /// From the end of the step before, of any phase, to a step's own end.
    pub period: Times,
}
