//! One step, once it is over.

use skprof_formats::data::{ModelIndex, Rank, Span};

use super::Budget;

/// One step of one model on one rank.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub rank: Rank,
    pub model: ModelIndex,
    /// The profiler's `Step Id`, or else a count of the model's steps from 1.
    pub number: u32,
    /// From its first start to its last end.
    pub span: Span,
    /// From the end of the step before to its own end. `None` if that step is not known.
    pub period_ns: Option<u64>,
    pub budget: Budget,
    pub size: StepSize,
    pub wholeness: Wholeness,
}

/// How much ran in a step. The fuller step is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepSize {
    /// The different superkernels, or the profiler's kernels.
    pub superkernels: u64,
    pub launches: u64,
}

/// Whether all of a step is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wholeness {
    Whole,
    /// A launch in it is partial, or it is a replay that lacks some of its graph's tasks.
    Partial,
    /// All its launches are complete, but others may be missing without a trace, as at the edge of
    /// a window. It is whole if it has its model's usual size, which only all steps together show.
    IfOfUsualSize,
}
