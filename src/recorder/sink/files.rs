//! A device's capture and trace: growing in the output folder, and copied in part for the profiler.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::data::{Chip, DeviceInfo, FileError, Names, Record};
use skprof_formats::meta::Tally;
use skprof_formats::{capture, layout, trace};

use super::{Note, Renewed, SectionEnd, Sink, SinkError};
use crate::recorder::folder::{Folder, GrowingFile};
use crate::recorder::registry::{Registry, StoredModel, Version};
use crate::recorder::settings::Start;
use crate::recorder::shared::Shared;

/// Capture bytes to gather for one write.
const WRITE_BYTES: usize = 128 * 1024;
/// A trace is fifty times as large as its capture. So that hundreds of triggers fit the budget, it
/// takes no further window once one part in so many is used.
const BUDGET_PER_TRACE: u64 = 8;

/// One file, and the bytes that are on their way there.
struct Encoded<E> {
    encoder: E,
    file: GrowingFile,
    /// Where in the file the section begins.
    section_start: u64,
}

impl<E> Encoded<E> {
    fn new(encoder: E, file: GrowingFile) -> Self {
        Self { encoder, section_start: file.len(), file }
    }
}

/// The sink that writes a capture, and a trace if the settings ask for one.
pub struct FileSink {
    shared: Arc<Shared>,
    chip: Chip,
    device: DeviceInfo,
    /// The names that the capture has.
    names_seen: Version,
    /// The models that had names when the section began. It has those of any later ones itself.
    section_models: Vec<Arc<StoredModel>>,
    /// The names of the models that the trace has had records of.
    trace_names: Names,
    capture: Encoded<capture::Encoder>,
    trace: Option<Encoded<trace::Encoder>>,
    /// A trace that takes no further window.
    ended_trace: Option<Encoded<trace::Encoder>>,
    /// Records that the capture file does not have yet.
    unwritten_records: u64,
    /// Records that it will never have.
    dropped_records: u64,
    /// The device's set-up got as far as a write.
    is_in_use: bool,
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // The files of a set-up that failed would be in the way of the next.
        if !self.is_in_use {
            self.capture.file.remove();
            if let Some(trace) = &self.trace {
                trace.file.remove();
            }
        }
    }
}

impl FileSink {
    /// Creates the files, valid and empty.
    pub fn create(shared: Arc<Shared>, chip: Chip, device: DeviceInfo) -> Result<Self, FileError> {
        shared.keep_folder()?;
        let capture = create_capture(&shared, chip, &device)?;
        let mut sink = Self {
            shared,
            chip,
            device,
            names_seen: Version::default(),
            section_models: Vec::new(),
            trace_names: Names::default(),
            capture,
            trace: None,
            ended_trace: None,
            unwritten_records: 0,
            dropped_records: 0,
            is_in_use: false,
        };
        if sink.shared.settings.json {
            sink.trace = Some(create_trace(&sink.shared, &sink.device)?);
        }
        Ok(sink)
    }

    /// Gives a file's bytes back to the budget.
    fn note_freed(&self, bytes: u64) {
        self.shared.disk_freed.fetch_add(bytes, Relaxed);
    }

    fn end_trace_if_large(&mut self) {
        let settings = &self.shared.settings;
        if settings.start == Start::Manual
            && self.shared.disk_used() > settings.disk_bytes / BUDGET_PER_TRACE
            && self.trace.as_ref().is_some_and(|trace| trace.file.len() > 0)
        {
            self.ended_trace = self.trace.take();
            self.shared.log.warn(format_args!(
                "device {}: to spare the disk budget, later windows go into the capture alone; \
                 `skprof replay` makes a trace of it",
                self.device.id
            ));
        }
    }

    /// Writes all that the capture has in hand, or else drops it.
    fn write_capture(&mut self) -> Result<(), SinkError> {
        self.is_in_use = true;
        self.capture.encoder.end_records();
        let written = match self.shared.spend_disk(self.capture.encoder.ready().len()) {
            Ok(()) => self.append_ready_chunks(),
            Err(error) => Err(error),
        };
        if written.is_err() {
            self.capture.encoder.ready().clear();
            self.dropped_records += self.unwritten_records;
        }
        self.unwritten_records = 0;
        written
    }

    /// Writes the capture's whole chunks without asking the budget.
    fn append_ready_chunks(&mut self) -> Result<(), SinkError> {
        let ready = self.capture.encoder.ready();
        if ready.is_empty() {
            return Ok(());
        }
        let written = self.capture.file.append(ready, b"");
        ready.clear();
        Ok(written?)
    }

    fn fetch_trace_names(&mut self, records: &[Record]) {
        for run in records.chunk_by(|a, b| a.model == b.model) {
            if !self.trace_names.models.contains_key(&run[0].model)
                && let Some(model) = self.shared.registry.model(run[0].model)
            {
                self.trace_names.models.extend(model.names().models);
            }
        }
    }

    fn write_trace(&mut self) -> Result<(), SinkError> {
        if let Some(Encoded { encoder, file, .. }) = &mut self.trace
            && let Some(piece) = encoder.take()
        {
            self.shared.spend_disk(piece.len())?;
            file.append(piece, trace::CLOSE)?;
        }
        Ok(())
    }

    fn copy_capture(&self, out: &mut File, notes: &[Note], progress: &dyn Fn()) -> io::Result<()> {
        let mut encoder = capture::Encoder::new(self.chip, &self.shared.process(), &self.device);
        for model in &self.section_models {
            encoder.names(&model.names());
        }
        out.write_all(encoder.ready())?;
        encoder.ready().clear();
        self.capture.file.copy_from(self.capture.section_start, out, progress)?;
        for &note in notes {
            encode_note(&mut encoder, note);
        }
        encoder.end();
        out.write_all(encoder.ready())
    }
}

fn create_capture(
    shared: &Shared,
    chip: Chip,
    device: &DeviceInfo,
) -> Result<Encoded<capture::Encoder>, FileError> {
    let mut encoder = capture::Encoder::new(chip, &shared.process(), device);
    let head = std::mem::take(encoder.ready());
    let file = shared.folder.create_growing(&layout::capture(device.id), &head, b"")?;
    Ok(Encoded::new(encoder, file))
}

fn create_trace(
    shared: &Shared,
    device: &DeviceInfo,
) -> Result<Encoded<trace::Encoder>, FileError> {
    let file = shared.folder.create_growing(&layout::trace(device.id), b"", trace::EMPTY)?;
    Ok(Encoded::new(trace::Encoder::default(), file))
}

fn encode_note(encoder: &mut capture::Encoder, note: Note) {
    match note {
        Note::Gaps(gaps) => encoder.gaps(gaps),
        Note::Window(window) => encoder.window(&window),
        Note::Anchor(anchor) => encoder.anchor(&anchor),
        Note::HostEvents(events) => encoder.host_events(events),
    }
}

fn copy_trace(
    source: &Encoded<trace::Encoder>,
    out: &mut File,
    progress: &dyn Fn(),
) -> io::Result<()> {
    if source.section_start == source.file.len() {
        return out.write_all(trace::EMPTY);
    }
    // The file's first event comes after the opening bracket, and any other after a separator.
    let lead_in = if source.section_start == 0 { "[".len() } else { trace::SEPARATOR.len() };
    out.write_all(b"[")?;
    source.file.copy_from(source.section_start + lead_in as u64, out, progress)?;
    out.write_all(trace::CLOSE)
}

impl Sink for FileSink {
    fn update_names(&mut self, registry: &Registry) {
        let before = self.names_seen;
        let changed = registry.changed_since(&mut self.names_seen);
        for model in &changed {
            self.capture.encoder.names(&model.names_since(before));
            self.trace_names.models.remove(&model.index);
        }
        if let Some(trace) = self.trace.as_mut().filter(|_| self.names_seen != before) {
            trace.encoder.forget_names();
            self.trace_names.models.retain(|&index, _| registry.model(index).is_some());
        }
    }

    fn add_records(&mut self, mut records: &[Record]) -> Result<(), SinkError> {
        self.capture.encoder.records(records);
        self.unwritten_records += records.len() as u64;
        if self.capture.encoder.ready().len() >= WRITE_BYTES {
            self.write_capture()?;
        }
        if self.trace.is_some() {
            self.fetch_trace_names(records);
        }
        while let Some(trace) = &mut self.trace {
            let is_full = trace.encoder.fill(&mut records, &self.trace_names);
            if !is_full {
                break;
            }
            self.write_trace()?;
        }
        Ok(())
    }

    fn add_note(&mut self, note: Note) {
        encode_note(&mut self.capture.encoder, note);
    }

    fn restate_identity(&mut self) {
        self.capture.encoder.identity(&self.shared.process(), &self.device);
    }

    fn commit(&mut self) -> Result<(), SinkError> {
        self.write_capture()?;
        self.write_trace()
    }

    fn end(&mut self) -> Result<(), SinkError> {
        if let Some(trace) = &mut self.trace {
            trace.file.trim();
        }
        self.capture.encoder.end();
        // The budget keeps a reserve for the end, and for the notes that say why it came.
        self.shared.disk_spent.fetch_add(capture::END_BYTES, Relaxed);
        let written = self.append_ready_chunks();
        self.capture.file.trim();
        written
    }

    fn renew(&mut self) -> Result<Renewed, FileError> {
        let mut renewed = Renewed::Nothing;
        let trace = self.trace.as_ref().or(self.ended_trace.as_ref());
        if let Some(old) = trace.map(|trace| &trace.file).filter(|file| file.is_gone()) {
            self.shared.keep_folder()?;
            old.remove();
            let new = create_trace(&self.shared, &self.device)?;
            self.note_freed(old.len());
            self.trace = Some(new);
            self.ended_trace = None;
            renewed = Renewed::Trace;
        }
        if self.capture.file.is_gone() {
            self.shared.keep_folder()?;
            self.capture.file.remove();
            let new = create_capture(&self.shared, self.chip, &self.device)?;
            self.note_freed(self.capture.file.len());
            self.capture = new;
            self.names_seen = Version::default();
            self.section_models.clear();
            self.add_note(Note::HostEvents(&self.shared.host.thread_names()));
            renewed = Renewed::Capture;
        }
        if renewed != Renewed::Nothing {
            self.dropped_records = 0;
        }
        self.end_trace_if_large();
        Ok(renewed)
    }

    fn check(&self) -> Result<(), FileError> {
        if !self.capture.file.is_gone() {
            return Ok(());
        }
        let path = self.shared.folder.path().join(layout::capture(self.device.id));
        Err(FileError::new(path, "it was removed, and the window with it", "record another"))
    }

    fn reopen(&mut self) -> Result<(), SinkError> {
        // Another chunk after the end chunk makes a capture that stops now read as cut. If there
        // is no room even for that, the end chunk has to go.
        self.restate_identity();
        let written = self.write_capture();
        if written.is_err() {
            self.capture.file.shorten(capture::END_BYTES);
        }
        written
    }

    fn salvage(&mut self) -> u64 {
        // It may be only the trace that failed. If not, this counts the records in hand as dropped.
        let _ = self.write_capture();
        self.dropped_records
    }

    fn begin_section(&mut self) {
        self.section_models = self.shared.registry.models();
        self.capture.section_start = self.capture.file.len();
        if let Some(trace) = &mut self.trace {
            trace.section_start = trace.file.len();
        }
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
        let device = self.device.id;
        folder.replace(&layout::capture(device), |out| self.copy_capture(out, &notes, progress))?;
        if let Some(trace) = &self.trace {
            folder.replace(&layout::trace(device), |out| copy_trace(trace, out, progress))?;
        }
        Ok(section.tally)
    }
}
