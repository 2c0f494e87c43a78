//! The event that saved a snapshot.

use serde::Serialize;

use crate::{CoreId, Rank, ScopeId, SlowStep};

/// Why the recordings were saved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotRow {
    /// What follows `snapshot-` in its folders' names.
    pub id: String,
    /// What happened.
    pub reason: SnapshotReason,
    /// The rank on which it happened; `None` for a trigger, and if that rank was not read.
    pub rank: Option<Rank>,
    /// When it was noticed, since the Unix epoch.
    pub wall_ns: u64,
    /// The ids of the other snapshots that were found and not read, the newest first.
    pub others: Vec<String>,
}

/// What saved a snapshot.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SnapshotReason {
    /// `skprof trigger --last`.
    Trigger,
    /// A call from the application.
    #[non_exhaustive]
    Application {
        /// The reason that it gave.
        text: String,
    },
    /// A step took much longer than its model's recent ones.
    #[non_exhaustive]
    SlowStep {
        /// The model's id.
        model: String,
        /// The step's time, as the recorder measured it.
        step_ns: u64,
        /// The usual time.
        usual_ns: u64,
        /// The step's number in the snapshot, if it is there.
        step: Option<u32>,
        /// Its cause, as the step of the rank that caused it.
        explanation: Option<Box<SlowStep>>,
    },
    /// The runtime reported a failed task.
    #[non_exhaustive]
    Exception {
        /// The runtime's error code.
        code: u32,
        /// The task's id.
        task_id: u32,
        /// Its stream's id.
        stream_id: u32,
        /// Its scope id, if it is known to be a superkernel.
        superkernel: Option<ScopeId>,
        /// The cores that the runtime blames.
        cores: Vec<CoreId>,
    },
    /// A launch or a replay had begun, and no record came.
    #[non_exhaustive]
    Hang {
        /// For how long none had come.
        silent_ns: u64,
        /// Records came again before the snapshot ended.
        resumed: bool,
    },
    /// A reason that a later version of skprof wrote.
    Other,
}
