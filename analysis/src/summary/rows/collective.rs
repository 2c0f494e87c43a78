//! Who is waited for.

use serde::Serialize;

use super::Times;
use crate::measure::Distribution;
use crate::{NodeId, Rank, ScopeId};

/// Who is waited for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Collectives {
    /// The clock and its error bound, in words.
    pub clock: String,
    /// The most that two ranks' times are off by their anchors; null without anchors.
    pub error_ns: Option<u64>,
    /// The anchors are missing or too coarse, so lags are differences of time in the collective.
    pub by_durations: bool,
    /// How far a lag may be off, whichever way it was found.
    #[serde(skip)]
    pub(crate) lag_error_ns: u64,
    /// The ranks that were compared.
    pub ranks: Vec<Rank>,
    /// Only the first part of a long recording was compared.
    pub sampled: bool,
    /// Occurrences that were not found on every rank, and are in no row.
    pub unmatched: u64,
    /// The largest total lag first.
    pub rows: Vec<CollectiveRow>,
}

/// One collective of a graph, over its occurrences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CollectiveRow {
    /// As on the first rank.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: ScopeId,
    /// It is an unfused collective of a joined table, and runs before that superkernel.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_before_superkernel: bool,
    /// The node's id.
    pub node: NodeId,
    /// The node's operator.
    pub operator: String,
    /// The occurrences that were found on every rank.
    pub count: u64,
    /// The rank that arrived last most often.
    pub last_rank: Rank,
    /// The share of occurrences in which it did.
    pub last_share: f64,
    /// The last arrival less the median of the others.
    pub lag: Times,
    /// The rank that had the largest lag.
    pub max_lag_rank: Rank,
    /// What speaks for `last_rank` being late by habit.
    #[serde(skip)]
    pub(crate) habit: Habit,
}

/// The occurrences of a collective in which its usual last rank was last.
#[derive(Clone, Debug)]
pub(crate) struct Habit {
    /// The ranks that took part.
    pub ranks: usize,
    /// Its lags in them.
    pub lags: Distribution,
    /// The sum of the parts of those that the others spent waiting, and so are not seen again.
    pub absorbed_ns: u64,
    /// The median time that it ran in its step since the collective before.
    pub lead_in_ns: f64,
}
