//! One device's recording, whatever file it came from.

use std::ops::{ControlFlow, Deref, RangeInclusive};
use std::path::PathBuf;
use std::sync::Arc;

use super::{
    Anchor, DeviceInfo, DeviceTime, FileError, Gap, HostEvent, HostTime, Names, ProcessInfo,
    Record, Snapshot, Span, Window,
};

/// The range that leaves nothing out of a scan.
pub const ALL_TIME: RangeInclusive<DeviceTime> = DeviceTime::ZERO..=DeviceTime::MAX;

/// The kinds of file that hold records, from the poorest to the richest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordingKind {
    /// A CSV file of the profiler: a row for each kernel, and nothing about cores.
    Kernels,
    /// Trace JSON, which has no loss markers.
    Trace,
    /// A raw image of the device buffer.
    Dump,
    /// A `.skcap` file.
    Capture,
}

/// A recording's header, and a way to stream its records. It reads as its header.
#[derive(Clone)]
pub struct Recording {
    /// Everything about it that fits in memory.
    pub header: RecordingHeader,
    /// The records and host events.
    pub source: Arc<dyn Source>,
}

impl Deref for Recording {
    type Target = RecordingHeader;

    fn deref(&self) -> &RecordingHeader {
        &self.header
    }
}

/// What is known of a recording once it is open. It holds neither records nor the file.
#[derive(Clone)]
pub struct RecordingHeader {
    /// The file.
    pub path: PathBuf,
    /// What kind of file it is.
    pub kind: RecordingKind,
    /// Who recorded it.
    pub process: ProcessInfo,
    /// What was recorded.
    pub device: DeviceInfo,
    /// The names of the ids in its records.
    pub names: Names,
    /// The loss known on opening. A scan may find more.
    pub gaps: Vec<Gap>,
    /// Its windows that hold records, in order. Only captures have them.
    pub windows: Vec<Window>,
    /// Clock anchors in order of time. Only captures have them.
    pub anchors: Vec<Anchor>,
    /// Why it was saved, if it is a snapshot.
    pub snapshot: Option<Snapshot>,
    /// The file ends early, or is still being written.
    pub cut: bool,
    /// What the user should hear about this file, without its path.
    pub warnings: Vec<String>,
    /// The records in it.
    pub records: u64,
    /// From the earliest start to the latest end; `None` without records.
    pub span: Option<Span>,
}

/// A piece of a scan.
///
/// It holds runs of records from any cores. Each core's records come in the order that the core
/// wrote them, within a batch and across batches: by end time, nodes before their superkernel.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The records.
    pub records: &'a [Record],
    /// No record in a later batch starts before this. After the last, it is the end of time.
    pub horizon: DeviceTime,
    /// Damage found here in place of records.
    pub damage: Option<Gap>,
}

/// A piece of a scan of host events.
#[derive(Clone, Copy, Debug)]
pub struct HostBatch<'a> {
    /// The events.
    pub events: &'a [HostEvent],
    /// No event in a later batch begins before this. After the last, it is the end of time.
    pub horizon: HostTime,
    /// Events that were here but are damaged.
    pub lost: u64,
}

/// Some records that a source reads together.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Extent {
    /// Their earliest start.
    pub start: DeviceTime,
    /// How many they are.
    pub records: u32,
    /// The checksum that the file states for them; 0 if it has none.
    pub checksum: u32,
}

/// Streams a recording, any number of times, in bounded memory.
pub trait Source: Send + Sync {
    /// Visits every record that overlaps `range`, and perhaps others near it.
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError>;

    /// All its records, in the units that it reads them in. This reads none of them.
    fn extents(&self) -> Vec<Extent>;

    /// Whether the file has checksums of its records, and all of them hold. This decodes nothing.
    fn is_intact(&self) -> bool {
        false
    }

    /// Visits the host events. Every capture of a process holds those of the time it was open.
    fn scan_host(
        &self,
        visit: &mut dyn FnMut(HostBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        self.scan_host_near(HostTime::from_ns(0)..=HostTime::from_ns(u64::MAX), visit)
    }

    /// Visits every host event that overlaps `range`, and perhaps others near it.
    fn scan_host_near(
        &self,
        _range: RangeInclusive<HostTime>,
        _visit: &mut dyn FnMut(HostBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        Ok(())
    }
}
