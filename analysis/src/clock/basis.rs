//! What clocks need to know of a recording.

use std::path::PathBuf;

use skprof_formats::data::{Anchor, DeviceInfo, RecordingHeader, Span};

/// What places one recording on a timeline. It is small, so that of every rank can be held at once.
#[derive(Clone, Debug)]
pub struct ClockBasis {
    /// The file, beside which the profiler's clock files may lie.
    pub path: PathBuf,
    pub host: Option<String>,
    pub device: DeviceInfo,
    pub anchors: Vec<Anchor>,
    /// From the earliest start to the latest end; `None` without records.
    pub span: Option<Span>,
}

impl ClockBasis {
    pub fn of(header: &RecordingHeader) -> Self {
        Self {
            path: header.path.clone(),
            host: header.process.host.clone(),
            device: header.device.clone(),
            anchors: header.anchors.clone(),
            span: header.span,
        }
    }
}
