//! A device's capture and trace: growing in the output folder, and copied in part for the profiler.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::data::{Chip, DeviceInfo, FileError, GapCause, Record};
use skprof_formats::{capture, layout, trace};

use super::folder::{Folder, GrowingFile};
use super::registry::NamesCopy;
use super::shared::Shared;

/// Capture bytes to gather for one write.
const WRITE_BYTES: usize = 128 * 1024;

/// Why nothing more can be written.
pub struct Stop {
    /// The cause for the gap.
    pub cause: GapCause,
    /// The explanation for the user.
    pub error: FileError,
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self { cause: GapCause::WriteFailed, error }
    }
}

/// A place in both files.
#[derive(Clone, Copy)]
pub struct Mark {
    capture: u64,
    trace: u64,
}

/// The files, and the bytes that are on their way there.
pub struct Files {
    shared: Arc<Shared>,
    chip: Chip,
    device: DeviceInfo,
    names_copy: NamesCopy,
    /// Takes everything but records, which go through [`Self::add`].
    pub capture: capture::Encoder,
    capture_file: GrowingFile,
    trace: Option<(trace::Encoder, GrowingFile)>,
    /// Records that the capture file does not have yet.
    unwritten: u64,
    /// Records that it will never have.
    pub dropped: u64,
}

impl Files {
    /// Creates the files, valid and empty.
    pub fn create(shared: Arc<Shared>, chip: Chip, device: DeviceInfo) -> Result<Self, FileError> {
        let mut capture = capture::Encoder::new(chip, &shared.process(), &device);
        let head = std::mem::take(capture.ready());
        let capture_file = shared.folder.create_growing(&layout::capture(device.id), &head, b"")?;
        let trace_file = shared
            .settings
            .json
            .then(|| shared.folder.create_growing(&layout::trace(device.id), b"", trace::EMPTY))
            .transpose()?;
        let trace = trace_file.map(|file| (trace::Encoder::default(), file));
        Ok(Self {
            shared,
            chip,
            device,
            names_copy: NamesCopy::default(),
            capture,
            capture_file,
            trace,
            unwritten: 0,
            dropped: 0,
        })
    }

    /// Learns the names that have been registered since the last call.
    pub fn update_names(&mut self) {
        if let Some(added) = self.names_copy.update(&self.shared.registry) {
            self.capture.names(&added);
            self.trace.iter_mut().for_each(|(encoder, _)| encoder.forget_names());
        }
    }

    /// Adds consecutive records of one core.
    pub fn add(&mut self, mut records: &[Record]) -> Result<(), Stop> {
        self.capture.records(records);
        self.unwritten += records.len() as u64;
        if self.capture.ready().len() >= WRITE_BYTES {
            self.write_capture()?;
        }
        while self
            .trace
            .as_mut()
            .is_some_and(|(encoder, _)| encoder.fill(&mut records, &self.names_copy.names))
        {
            self.write_trace()?;
        }
        Ok(())
    }

    /// Writes all that is in hand.
    pub fn commit(&mut self) -> Result<(), Stop> {
        self.write_capture()?;
        self.write_trace()
    }

    /// Writes the capture's part of it.
    pub fn write_capture(&mut self) -> Result<(), Stop> {
        self.capture.end_records();
        let len = self.capture.ready().len();
        let written = self.shared.spend_disk(len).and_then(|()| Ok(self.write_notes()?));
        self.capture.ready().clear();
        let records = std::mem::take(&mut self.unwritten);
        written.inspect_err(|_| self.dropped += records)
    }

    /// Writes the capture's whole chunks outside the budget, which keeps a reserve for last words.
    fn write_notes(&mut self) -> Result<(), FileError> {
        let ready = self.capture.ready();
        let written = if ready.is_empty() { Ok(()) } else { self.capture_file.append(ready, b"") };
        ready.clear();
        written
    }

    /// Writes the end chunk, with any others that are ready.
    pub fn end(&mut self) -> Result<(), FileError> {
        self.trace.iter_mut().for_each(|(_, file)| file.trim());
        self.capture.end();
        self.shared.disk_spent.fetch_add(capture::END_BYTES, Relaxed);
        let written = self.write_notes();
        self.capture_file.trim();
        written
    }

    /// Follows the end chunk with another, so that a capture which stops now reads as cut. If
    /// there is no room even for that, the end chunk has to go.
    pub fn reopen(&mut self) -> Result<(), Stop> {
        self.capture.identity(&self.shared.process(), &self.device);
        self.write_capture().inspect_err(|_| self.capture_file.shorten(capture::END_BYTES))
    }

    fn write_trace(&mut self) -> Result<(), Stop> {
        if let Some((encoder, file)) = &mut self.trace
            && let Some(piece) = encoder.take()
        {
            self.shared.spend_disk(piece.len())?;
            file.append(piece, trace::CLOSE)?;
        }
        Ok(())
    }

    /// The end of what has been written.
    pub fn mark(&self) -> Mark {
        Mark {
            capture: self.capture_file.len(),
            trace: self.trace.as_ref().map_or(0, |(_, file)| file.len()),
        }
    }

    /// Writes whole files into `folder` with what follows `mark`. `notes` adds to the capture.
    pub fn copy_since(
        &self,
        mark: Mark,
        folder: &Folder,
        progress: &dyn Fn(),
        notes: impl FnOnce(&mut capture::Encoder),
    ) -> Result<(), FileError> {
        folder.replace(&layout::capture(self.device.id), |out| {
            let mut encoder =
                capture::Encoder::new(self.chip, &self.shared.process(), &self.device);
            encoder.names(&self.names_copy.names);
            out.write_all(&std::mem::take(encoder.ready()))?;
            self.capture_file.copy_from(mark.capture, out, progress)?;
            notes(&mut encoder);
            encoder.end();
            out.write_all(encoder.ready())
        })?;
        let Some((_, file)) = &self.trace else { return Ok(()) };
        folder.replace(&layout::trace(self.device.id), |out| {
            if mark.trace == file.len() {
                return out.write_all(trace::EMPTY);
            }
            out.write_all(b"[")?;
            file.copy_from(
                mark.trace + if mark.trace == 0 { 1 } else { trace::SEPARATOR.len() as u64 },
                out,
                progress,
            )?;
            out.write_all(trace::CLOSE)
        })
    }
}
