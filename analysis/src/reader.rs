//! One recording's records and launches, for callers with questions of their own.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;

use skprof_formats::data::{ALL_TIME, Gap, Recording};
use skprof_formats::units::counted;

use crate::error::Failure;
use crate::measure::Launches;
use crate::{
    DeviceTime, Error, Input, Launch, LaunchId, NodeId, Observer, Record, Warning, WarningKind,
};

/// An open recording. It can be gone through any number of times, from any thread.
///
/// What it visits is lent and not given, so that no record is allocated or copied.
///
/// A GM dump is mapped into memory. If its file shrinks meanwhile, the process gets SIGBUS.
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

    /// The stretches in which the recording says that records are missing, as when a slot filled.
    /// [`Summary::losses`](crate::Summary::losses) has their causes, and loss that is only inferred.
    pub fn gap_count(&self) -> u64 {
        self.recording.gaps.len() as u64
    }

    /// Visits every record, until `visit` breaks. `observer` is warned of the damage that it met.
    pub fn for_each_batch(
        &self,
        observer: &dyn Observer,
        mut visit: impl FnMut(RecordBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut damage = Vec::new();
        let scanned = self.recording.source.scan(ALL_TIME, &mut |batch| {
            damage.extend(batch.damage);
            visit(RecordBatch {
                records: batch.records,
                horizon: batch.horizon,
                damaged: batch.damage.is_some(),
            })
        });
        self.warn_of_damage(&damage, observer);
        Ok(scanned.map_err(Failure::from)?)
    }

    /// Visits every launch in order of start, until `visit` breaks.
    ///
    /// Every record but a stray is in exactly one launch: one that fits nowhere makes a partial
    /// launch. A stray is a node's record that lies outside its own launch, and is left out.
    /// `observer` is warned of strays, and of the damage that it met.
    pub fn for_each_launch(
        &self,
        observer: &dyn Observer,
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let launches = Launches::of(&self.recording).map_err(Failure::from)?;
        let mut strays = 0;
        let scanned = launches.scan(|launch| {
            strays += launch.flaws.stray_records;
            visit(launch)
        });
        self.warn_of_damage(&scanned.map_err(Failure::from)?, observer);
        if strays > 0 {
            self.warn_of_missing(strays, "each lies outside its launch", observer);
        }
        Ok(())
    }

    fn warn_of_damage(&self, damage: &[Gap], observer: &dyn Observer) {
        if !damage.is_empty() {
            let records = damage.iter().filter_map(|gap| gap.lost).sum();
            self.warn_of_missing(records, "part of the file is damaged", observer);
        }
    }

    fn warn_of_missing(&self, records: u64, cause: &str, observer: &dyn Observer) {
        let records = counted(records, "record");
        let message =
            format!("left out {records}, as {cause}; copy the file again from its source");
        observer.warning(Warning::about(WarningKind::Input, &self.recording.path, message));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Warnings;
    use crate::measure::simulated::{node, of_records, parent};

    #[test]
    fn a_stray_is_in_no_launch_and_is_warned_of() {
        let records = [node(0, 0, (0, 1), 1000, 9000), parent(0, (0, 1), 5000, 9500)];
        let reader = Reader { recording: of_records(records) };
        let warnings = Warnings::default();
        let mut visited = Vec::new();
        let scanned = reader.for_each_launch(&warnings, |launch| {
            visited.extend_from_slice(launch.records);
            ControlFlow::Continue(())
        });
        scanned.unwrap();
        assert_eq!(visited, records[1..]);
        let [warning] = &warnings.take()[..] else { panic!("not one warning") };
        assert!(warning.message.starts_with("left out 1 record,"), "{warning}");
    }
}
