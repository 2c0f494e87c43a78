//! What really happened in a job. Every time is on its rank's counter.

use std::ops::Range;

use super::{Clock, ClockReading, Job, Model, Planted, Work};
use crate::Launch;

/// A job that has run.
#[derive(Clone, Debug)]
pub struct Truth {
    /// What was asked for.
    pub job: Job,
    /// A graph for each batch size.
    pub models: Vec<Model>,
    /// What each rank did.
    pub ranks: Vec<Rank>,
    /// Where its problem is, if it has one.
    pub planted: Option<Planted>,
}

/// What one rank did.
#[derive(Clone, Debug)]
pub struct Rank {
    /// Its launches in order of start. A launch's `step` is a position in `steps`.
    pub launches: Vec<Launch>,
    /// Its decode steps.
    pub steps: Vec<Step>,
    /// What the ordinary profiler sees, in order of start.
    pub tasks: Vec<Task>,
    /// Its clocks.
    pub clock: Clock,
    /// Its clocks as its host read them, before the first task and after the last.
    pub readings: Vec<ClockReading>,
}

/// One replay of a graph.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its model's position.
    pub model: usize,
    /// Which step of that model it is, from 1.
    pub number: u32,
    /// A prefill lies between it and the step before.
    pub follows_prefill: bool,
    /// The first start of its tasks, which is a little before that of its launches.
    pub start_ns: u64,
    /// The last end of its tasks, the unfused ones included.
    pub end_ns: u64,
    /// Its positions in [`Rank::launches`].
    pub launches: Range<usize>,
}

/// One row of the ordinary profiler.
#[derive(Clone, Debug)]
pub struct Task {
    /// What it ran.
    pub work: Work,
    /// Its position in [`Rank::steps`]; `None` in a prefill.
    pub step: Option<usize>,
    /// The server's pass, from 1. Each prefill and each decode step is one.
    pub pass: u32,
    /// Its position in its graph; in a prefill, a running number.
    pub id: u32,
    /// Its stream.
    pub stream_id: u32,
    /// Its start.
    pub start_ns: u64,
    /// Its end.
    pub end_ns: u64,
}
