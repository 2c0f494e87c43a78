//! One recording's records and launches, for callers with questions of their own.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;

use skprof_formats::data::{ALL_TIME, Recording};

use crate::error::Failure;
use crate::measure::Launches;
use crate::{DeviceTime, Error, Input, Launch, LaunchId, NodeId, Observer, Record};

/// An open recording. It can be gone through any number of times, from any thread.
///
/// What it visits is lent and not given, so that no record is allocated or copied.
pub struct Reader {
    recording: Recording,
}

/// Some records of any cores.
///
/// Each core's come in the order in which it wrote them, within a batch and across batches: by
/// end, and nodes before their superkernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RecordBatch<'a> {
    /// The records.
    pub records: &'a [Record],
    /// No record of a later batch starts before this.
    pub horizon: DeviceTime,
    /// Part of the file is damaged here, and its records are missing.
    pub damaged: bool,
}

impl Input {
    /// Opens it for its records and launches. The profiler's tables have [`Input::tasks`] instead.
    pub fn reader(&self, observer: &dyn Observer) -> Result<Reader, Error> {
        let recording = self.open().map_err(Failure::from)?;
        self.warn(&recording.warnings, observer);
        Ok(Reader { recording })
    }
}

impl Reader {
    /// The number of records that the file states. A damaged one may yield fewer.
    pub fn record_count(&self) -> u64 {
        self.recording.records
    }

    /// Whether the file ends early, or is still being written.
    pub fn is_cut(&self) -> bool {
        self.recording.cut
    }

    /// Visits every record, until `visit` breaks.
    pub fn for_each_batch(
        &self,
        mut visit: impl FnMut(RecordBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let scanned = self.recording.source.scan(ALL_TIME, &mut |batch| {
            visit(RecordBatch {
                records: batch.records,
                horizon: batch.horizon,
                damaged: batch.damage.is_some(),
            })
        });
        Ok(scanned.map_err(Failure::from)?)
    }

    /// Visits every launch in order of start, until `visit` breaks.
    ///
    /// Every record is in exactly one launch: one that fits nowhere makes a partial launch.
    pub fn for_each_launch(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let launches = Launches::of(&self.recording).map_err(Failure::from)?;
        launches.scan(visit).map_err(Failure::from)?;
        Ok(())
    }

    /// The id by which summaries and exports know one of its launches.
    pub fn launch_id(&self, launch: &Launch<'_>) -> LaunchId {
        LaunchId::of(&self.recording, launch)
    }

    /// The id of a launch's model, such as `48_1`; `model_<index>` if it is unknown.
    pub fn model_id(&self, launch: &Launch<'_>) -> Cow<'_, str> {
        self.recording.names.model_label(launch.model)
    }

    /// The name of a launch's superkernel; `sk_<id>` if it is unknown.
    pub fn superkernel_name(&self, launch: &Launch<'_>) -> Cow<'_, str> {
        self.recording.names.superkernel_label(launch.key())
    }

    /// The name of one of a launch's nodes; `node_<id>` if it is unknown.
    pub fn node_name(&self, launch: &Launch<'_>, node_id: NodeId) -> Cow<'_, str> {
        self.recording.names.node_label(launch.key(), node_id)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("path", &self.recording.path).finish_non_exhaustive()
    }
}
