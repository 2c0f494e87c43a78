//! What a sweep finds. This is the schema of `skprof sweep --json`.

use std::path::PathBuf;

use serde::Serialize;

use crate::{Certainty, Measure, Verdict};

/// Variants of one job, ranked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// The label that the others are set against.
    pub base: String,
    /// The models that all runs have, and that the ranking rests on.
    pub models: Vec<SweptModel>,
    /// The first run's other models, which some run lacks or has too few steps of.
    pub left_out_models: Vec<String>,
    /// The fastest first, the base included. Those that cannot be compared come last.
    pub variants: Vec<Variant>,
    /// The files of all runs, which a report must not replace.
    #[serde(skip)]
    pub(crate) files: Vec<PathBuf>,
}

/// A model of a [`Sweep`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SweptModel {
    /// Its id in the first run.
    pub model: String,
    /// Its share of that run's steps, which is its weight in every run.
    pub weight: f64,
}

/// The runs with one label.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variant {
    /// The label.
    pub label: String,
    /// Its runs, but for any that has no whole step of the first run's models.
    pub runs: usize,
    /// Its runs that have none.
    pub left_out_runs: usize,
    /// Nothing is known to be missing from its runs.
    pub complete: bool,
    /// The time that its numbers are about.
    pub judged: Measure,
    /// Why it is that one, in words.
    pub reason: String,
    /// What the verdict leaves unsaid, in words.
    pub cautions: Vec<String>,
    /// The mean of its runs' medians.
    pub p50_ns: Option<u64>,
    /// The same of their 90th percentiles.
    pub p90_ns: Option<u64>,
    /// The median of each of [`Sweep::models`], as a mean over its runs.
    pub model_p50_ns: Vec<Option<u64>>,
    /// Its `p50_ns` minus the base's; negative is faster. `None` if it cannot be compared.
    pub change_ns: Option<i64>,
    /// Where the true change lies. The base has none.
    pub certainty: Option<Certainty>,
    /// What it means.
    pub verdict: Verdict,
}
