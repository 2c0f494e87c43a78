//! A device's capture and trace: growing in the output folder, and copied in part for the profiler.

mod capture;
mod trace;

use std::sync::Arc;

use skprof_formats::data::{Chip, DeviceInfo, FileError, Record};
use skprof_formats::meta::Tally;

use self::capture::CaptureFile;
use self::trace::TraceFile;
use super::{Note, Renewed, SectionEnd, Sink, SinkError};
use crate::recorder::folder::Folder;
use crate::recorder::registry::Registry;
use crate::recorder::shared::Shared;

/// The sink that writes a capture, and a trace if the settings ask for one.
pub struct FileSink {
    shared: Arc<Shared>,
    capture: CaptureFile,
    trace: TraceFile,
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // The files of a set-up that failed would be in the way of the next.
        if !self.capture.is_in_use() {
            self.capture.remove();
            self.trace.remove();
        }
    }
}

impl FileSink {
    /// Creates the files, valid and empty.
    pub fn create(shared: Arc<Shared>, chip: Chip, device: DeviceInfo) -> Result<Self, FileError> {
        shared.keep_folder()?;
        let trace = TraceFile::absent(shared.clone(), device.id);
        let capture = CaptureFile::create(shared.clone(), chip, device)?;
        let mut sink = Self { shared, capture, trace };
        if sink.shared.settings.json {
            sink.trace.create()?;
        }
        Ok(sink)
    }
}

impl Sink for FileSink {
    fn update_names(&mut self, registry: &Registry) {
        if let Some(changed) = self.capture.update_names(registry) {
            self.trace.forget_names(&changed, registry);
        }
    }

    fn add_records(&mut self, records: &[Record]) -> Result<(), SinkError> {
        self.capture.add_records(records)?;
        self.trace.add_records(records)
    }

    fn add_note(&mut self, note: Note) {
        self.capture.add_note(note);
    }

    fn restate_identity(&mut self) {
        self.capture.restate_identity();
    }

    fn commit(&mut self) -> Result<(), SinkError> {
        self.capture.write()?;
        self.trace.write()
    }

    fn end(&mut self) -> Result<(), SinkError> {
        self.trace.end();
        self.capture.end()
    }

    fn renew(&mut self) -> Result<Renewed, FileError> {
        let trace_was_gone = self.trace.renew();
        let capture_was_gone = self.capture.renew()?;
        let renewed = match (capture_was_gone, trace_was_gone) {
            (true, _) => Renewed::Capture,
            (false, true) => Renewed::Trace,
            (false, false) => Renewed::Nothing,
        };
        if renewed != Renewed::Nothing {
            self.capture.forget_dropped_records();
        }
        self.trace.close_if_large();
        Ok(renewed)
    }

    fn check(&self) -> Result<(), FileError> {
        self.capture.check()
    }

    fn reopen(&mut self) -> Result<(), SinkError> {
        self.capture.reopen()
    }

    fn salvage(&mut self) -> u64 {
        // It may be only the trace that failed. If not, this counts the records in hand as dropped.
        let _ = self.capture.write();
        self.capture.dropped_records()
    }

    fn begin_section(&mut self) {
        self.capture.begin_section();
        self.trace.begin_section();
    }

    fn copy_section(
        &self,
        folder: &Folder,
        section: SectionEnd,
        progress: &dyn Fn(),
    ) -> Result<Tally, FileError> {
        let gaps = [section.inherited_gaps, section.outstanding_gaps].concat();
        let thread_names = self.shared.host.thread_names();
        let mut notes = vec![Note::Gaps(&gaps)];
        notes.extend(section.window.map(Note::Window));
        notes.extend(section.anchor.map(Note::Anchor));
        notes.push(Note::HostEvents(&thread_names));
        self.capture.copy_section(folder, &notes, progress)?;
        self.trace.copy_section(folder, progress)?;
        Ok(section.tally)
    }
}
