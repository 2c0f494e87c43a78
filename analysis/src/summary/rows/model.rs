//! A model's steps.

use serde::Serialize;

use super::Times;

/// A model's steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelRow {
    /// The model's id.
    pub model: String,
    /// The most steps that a rank has, whole or not.
    pub steps: u64,
    /// The steps of all ranks that have the usual launches, all complete. Only they are timed.
    pub whole_steps: u64,
    /// The launches in a usual step.
    pub launches_per_step: u64,
    /// The share of those steps in which a launch was running.
    pub busy_share: f64,
    /// From a step's first start to its last end.
    #[serde(flatten)]
    pub times: Times,
}
