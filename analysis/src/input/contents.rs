//! What an input holds.

use std::ops::Deref;

use skprof_formats::data::{Recording, RecordingHeader};

use super::TaskList;
use crate::index::Indexed;

/// An open input of either sort. It reads as its header.
pub enum Contents {
    /// What the cores logged.
    Records(Indexed),
    /// The rows of the profiler.
    Tasks(TaskList),
}

impl Contents {
    pub fn recording(&self) -> Option<&Recording> {
        match self {
            Self::Records(indexed) => Some(&indexed.recording),
            Self::Tasks(_) => None,
        }
    }

    pub fn tasks(&self) -> Option<&TaskList> {
        match self {
            Self::Records(_) => None,
            Self::Tasks(tasks) => Some(tasks),
        }
    }

    /// Lets go of the records or the rows.
    pub fn into_header(self) -> RecordingHeader {
        match self {
            Self::Records(indexed) => indexed.recording.header,
            Self::Tasks(tasks) => tasks.header,
        }
    }
}

impl Deref for Contents {
    type Target = RecordingHeader;

    fn deref(&self) -> &RecordingHeader {
        match self {
            Self::Records(recording) => recording,
            Self::Tasks(tasks) => &tasks.header,
        }
    }
}

impl Deref for TaskList {
    type Target = RecordingHeader;

    fn deref(&self) -> &RecordingHeader {
        &self.header
    }
}
