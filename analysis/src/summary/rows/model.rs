//! A model's steps.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Times;
use crate::input::EAGER;
use crate::{Budget, Rank, ScopeId, StepAccount};

/// A model's steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelRow {
    /// The model's id.
    pub model: String,
    /// The most steps that a rank has, whole or not.
    pub steps: u64,
    /// The steps of all ranks that lack nothing. Only they are timed.
    pub whole_steps: u64,
    /// The other steps of all ranks.
    pub left_out_steps: u64,
    /// The longest of those.
    pub longest_left_out: Option<LeftOutStep>,
    /// The launches in a usual step.
    pub launches_per_step: u64,
    /// The share of those steps in which a launch was running.
    pub busy_share: f64,
    /// From a step's first start to its last end.
    #[serde(flatten)]
    pub times: Times,
    /// From the end of the step before to a step's own end, where the step before is known.
    pub period: Times,
    /// The whole steps' time, split three ways. It adds up to their total.
    pub budget: Budget,
    /// Where the whole steps' time goes; `None` if there is none.
    pub account: Option<StepAccount>,
    /// The id of the first model that runs the same network, as at another batch size, or its own.
    pub network: String,
    /// The gap before each superkernel, in the mean whole step.
    #[serde(skip)]
    pub(crate) mean_gaps_ns: BTreeMap<ScopeId, f64>,
}

impl ModelRow {
    /// Whether it is the profiler's work outside any graph, such as prefills.
    pub fn is_outside_graphs(&self) -> bool {
        self.model.starts_with(EAGER)
    }
}

/// A step that is not whole.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOutStep {
    /// Its rank.
    pub rank: Rank,
    /// Its number.
    pub step: u32,
    /// From the first start to the last end of what was recorded of it.
    pub duration_ns: u64,
}
