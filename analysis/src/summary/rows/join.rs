//! A recording against the profiler's table of the same device.

use serde::Serialize;

use crate::{LaunchId, Rank};

/// How well one rank's launches agree with the profiler's rows of superkernels.
///
/// Only the time that both cover is compared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JoinRow {
    /// The rank.
    pub rank: Rank,
    /// The profiler's file.
    pub file: String,
    /// They are of one run, so unfused kernels have the profiler's times. Otherwise it is not used.
    pub is_joined: bool,
    /// The launches that have a row at the same time and of like length.
    pub agreeing_launches: u64,
    /// The launches that have no such row.
    pub disagreeing_launches: u64,
    /// The first of those.
    pub first_disagreeing: Option<LaunchId>,
    /// The rows that have no complete launch.
    pub unrecorded_rows: u64,
    /// The median of a row's time less its launch's: what it takes to start and end a task.
    pub overhead_ns: Option<f64>,
}

impl JoinRow {
    /// Why they are not joined, if they are not.
    pub(crate) fn refusal(&self) -> Option<String> {
        let why = match self.overhead_ns {
            _ if self.is_joined => return None,
            None => "it names none of the recorded superkernels",
            Some(_) => "its superkernels run at other times, so it seems to be of another run",
        };
        let Self { file, rank, .. } = self;
        Some(format!("{file} is not joined to rank {rank}: {why}; `skprof diff` compares two runs"))
    }
}
