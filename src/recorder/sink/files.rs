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
/// A trace is fifty times as large as its capture. So that hundreds of triggers fit the budget, one
/// that nobody asked for takes no further window once one part in so many is used.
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
    /// The names that the capture has, in its file or in hand.
    names_seen: Version,
    /// Those that its file has.
    names_written: Version,
    /// The models that had names when the section began. It has those of any later ones itself.
    section_models: Vec<Arc<StoredModel>>,
    /// The names of the models that the trace has had records of in this window.
    trace_names: Names,
    capture: Encoded<capture::Encoder>,
    trace: Option<Encoded<trace::Encoder>>,
    /// A trace that takes no further window.
    ended_trace: Option<Encoded<trace::Encoder>>,
    /// The trace is gone, and the last attempt to make it anew failed.
    lacks_trace: bool,
    /// The same for the capture.
    lacks_capture: bool,
    /// The capture file's last chunk is an end chunk.
    has_end_chunk: bool,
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
            names_written: Version::default(),
            section_models: Vec::new(),
            trace_names: Names::default(),
            capture,
            trace: None,
            ended_trace: None,
            lacks_trace: false,
            lacks_capture: false,
            has_end_chunk: false,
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

    /// Lets go of a trace that someone has removed or replaced, and says whether there was one.
    fn drop_trace_if_gone(&mut self) -> bool {
        let is_gone = |trace: &mut Encoded<trace::Encoder>| trace.file.is_gone();
        let gone = self.trace.take_if(is_gone).or_else(|| self.ended_trace.take_if(is_gone));
        let Some(old) = gone else { return false };
        old.file.remove();
        self.note_freed(old.file.len());
        true
    }

    /// Makes the trace anew. If that fails, the capture goes on alone.
    fn renew_trace(&mut self) {
        let created =
            self.shared.keep_folder().and_then(|()| create_trace(&self.shared, &self.device));
        let has_warned = std::mem::replace(&mut self.lacks_trace, created.is_err());
        match created {
            Ok(trace) => self.trace = Some(trace),
            Err(_) if has_warned => {}
            Err(error) => self.shared.log.warn(format_args!(
                "device {}: windows go into the capture alone until the trace can be made anew: \
                 {error}",
                self.device.id
            )),
        }
    }

    fn renew_capture(&mut self) -> Result<(), FileError> {
        self.shared.keep_folder()?;
        self.capture.file.remove();
        let new = create_capture(&self.shared, self.chip, &self.device)?;
        self.note_freed(self.capture.file.len());
        self.capture = new;
        self.lacks_capture = false;
        self.has_end_chunk = false;
        self.names_seen = Version::default();
        self.names_written = Version::default();
        self.section_models.clear();
        self.add_note(Note::HostEvents(&self.shared.host.thread_names()));
        Ok(())
    }

    fn warn_of_lacking_capture(&mut self, error: &FileError) {
        if !std::mem::replace(&mut self.lacks_capture, true) {
            self.shared.log.warn(format_args!(
                "device {}: no window is recorded until the capture can be made anew: {error}",
                self.device.id
            ));
        }
    }

    fn end_trace_if_large(&mut self) {
        let settings = &self.shared.settings;
        if settings.start == Start::Manual
            && !settings.json_is_explicit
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
            self.names_seen = self.names_written;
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
        if written.is_ok() {
            self.names_written = self.names_seen;
            self.has_end_chunk = false;
        } else {
            self.names_seen = self.names_written;
        }
        Ok(written?)
    }

    fn fetch_trace_names(&mut self, records: &[Record]) {
        for run in records.chunk_by(|a, b| a.model == b.model) {
            if !self.trace_names.models.contains_key(&run[0].model)
                && let Some(model) = self.shared.registry.model(run[0].model)
            {
                self.trace_names.models.extend(model.names_without_graph().models);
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
        self.trace_names = Names::default();
        self.capture.encoder.end();
        // The budget keeps a reserve for the end, and for the notes that say why it came.
        self.shared.disk_spent.fetch_add(capture::END_BYTES, Relaxed);
        let written = self.append_ready_chunks();
        self.has_end_chunk |= written.is_ok();
        self.capture.file.trim();
        written
    }

    fn renew(&mut self) -> Result<Renewed, FileError> {
        let mut renewed = Renewed::Nothing;
        if self.drop_trace_if_gone() {
            renewed = Renewed::Trace;
        }
        if renewed == Renewed::Trace || self.lacks_trace {
            self.renew_trace();
        }
        if self.capture.file.is_gone() {
            self.renew_capture().inspect_err(|error| self.warn_of_lacking_capture(error))?;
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
        if written.is_err() && std::mem::take(&mut self.has_end_chunk) {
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
