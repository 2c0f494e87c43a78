//! Why a piece of the recent past was saved.

use serde::{Deserialize, Serialize};

use super::{CoreId, DeviceTime, HostTime, Name, ProcessInfo, ScopeId, WallTime};

/// One event that made every process of a job save its recent past.
///
/// All their captures state it alike, but for `own_silence_ns`. So its times, its device and its cores are those of
/// `origin`, which need not be the process of the capture.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// What follows `snapshot-` in the folder's name. Ids sort by time.
    pub id: String,
    /// What happened.
    pub reason: SaveReason,
    /// The process in which it happened; `None` for `skprof trigger`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ProcessInfo>,
    /// The user id of the device on which it happened, if it did on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<i32>,
    /// When it was noticed, on the wall clock.
    #[serde(rename = "wall_ns")]
    pub wall: WallTime,
    /// The same on the `CLOCK_MONOTONIC_RAW` of the origin's host.
    #[serde(rename = "host_ns", skip_serializing_if = "Option::is_none")]
    pub host: Option<HostTime>,
    /// On the device's counter: the end of a slow step, or of the last record before a hang.
    #[serde(rename = "device_ns", skip_serializing_if = "Option::is_none")]
    pub device_time: Option<DeviceTime>,
    /// For how long this capture's device had given no record when it was saved. It is measured on
    /// that host's own clock, so it needs no anchor, and no other host's clock can spoil it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_silence_ns: Option<u64>,
}

/// What saved a snapshot. A model is given by its id, such as `48_1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SaveReason {
    /// `skprof trigger --last`.
    Trigger,
    /// A call from the application.
    Application {
        /// The reason that it gave.
        text: Name,
    },
    /// A step took much longer than its model's recent ones.
    SlowStep {
        /// The model.
        model: Name,
        /// The step's time.
        step_ns: u64,
        /// The median of the recent ones.
        usual_ns: u64,
    },
    /// The runtime reported a failed task.
    Exception(Exception),
    /// A launch or a replay had begun, and no record came.
    Hang {
        /// The model, if it is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<Name>,
        /// For how long none had come.
        silent_ns: u64,
    },
    /// A reason that a later version of skprof wrote.
    #[default]
    #[serde(other)]
    Other,
}

/// What the runtime said of a failed task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exception {
    /// The runtime's error code, such as 507015.
    pub code: u32,
    /// The task's id.
    pub task_id: u32,
    /// Its stream's id.
    pub stream_id: u32,
    /// The model of the task, if it is known to be a superkernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Name>,
    /// Its id in that model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superkernel: Option<ScopeId>,
    /// The cores that the runtime blames; empty if it names none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cores: Vec<CoreId>,
}

/// Of one device's silence in a hang, the part that another must share to have hung with it.
pub fn shared_hang_ns(silent_ns: u64) -> u64 {
    silent_ns / 2
}

impl SaveReason {
    /// Whether the device has stopped, so that the process may not last much longer.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Exception(_) | Self::Hang { .. })
    }

    /// The id of the model that it names.
    pub fn model(&self) -> Option<&Name> {
        match self {
            Self::SlowStep { model, .. } => Some(model),
            Self::Exception(Exception { model, .. }) | Self::Hang { model, .. } => model.as_ref(),
            Self::Trigger | Self::Application { .. } | Self::Other => None,
        }
    }
}

impl Snapshot {
    /// For an event that was noticed at this time, from which it gets its id.
    pub fn new(reason: SaveReason, wall: WallTime) -> Self {
        Self { id: crate::layout::snapshot_id(&reason, wall), reason, wall, ..Self::default() }
    }

    /// Whether the event happened in this process, so that its host time is on that one's clock.
    pub fn began_in(&self, process: &ProcessInfo) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.run_id == process.run_id)
    }
}
