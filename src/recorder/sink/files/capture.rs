//! A device's capture in the output folder.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::capture::{END_BYTES, Encoder};
use skprof_formats::data::{Chip, DeviceInfo, FileError, Record};
use skprof_formats::layout;

use crate::recorder::folder::{Folder, GrowingFile};
use crate::recorder::registry::{Registry, StoredModel, Version};
use crate::recorder::shared::Shared;
use crate::recorder::sink::{Note, SinkError};

/// Bytes to gather for one write.
const WRITE_BYTES: usize = 128 * 1024;

/// The file, and the bytes that are on their way there.
pub struct CaptureFile {
    shared: Arc<Shared>,
    chip: Chip,
    device: DeviceInfo,
    encoder: Encoder,
    file: GrowingFile,
    /// The names that it has, in the file or in hand.
    names_seen: Version,
    /// Those that the file has.
    names_written: Version,
    /// Where in the file the section begins.
    section_start: u64,
    /// The models that had names when the section began. It has those of any later ones itself.
    section_models: Vec<Arc<StoredModel>>,
    /// The file is gone, and the last attempt to make it anew failed.
    is_lacking: bool,
    /// The file's last chunk is an end chunk.
    has_end_chunk: bool,
    /// Records that the file does not have yet.
    unwritten_records: u64,
    /// Records that it will never have.
    dropped_records: u64,
    is_in_use: bool,
}

impl CaptureFile {
    /// Creates it, valid and empty.
    pub fn create(shared: Arc<Shared>, chip: Chip, device: DeviceInfo) -> Result<Self, FileError> {
        let mut encoder = Encoder::new(chip, &shared.process(), &device);
        let head = std::mem::take(encoder.ready());
        let file = shared.folder.create_growing(&layout::capture(device.id), &head, b"")?;
        Ok(Self {
            shared,
            chip,
            device,
            encoder,
            section_start: file.len(),
            file,
            names_seen: Version::default(),
            names_written: Version::default(),
            section_models: Vec::new(),
            is_lacking: false,
            has_end_chunk: false,
            unwritten_records: 0,
            dropped_records: 0,
            is_in_use: false,
        })
    }

    /// Whether the device's set-up got as far as a write.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    pub fn remove(&self) {
        self.file.remove();
    }

    pub fn dropped_records(&self) -> u64 {
        self.dropped_records
    }

    pub fn forget_dropped_records(&mut self) {
        self.dropped_records = 0;
    }

    /// Adds the names that it lacks, and returns their models. `None` if the registry is unchanged.
    pub fn update_names(&mut self, registry: &Registry) -> Option<Vec<Arc<StoredModel>>> {
        let before = self.names_seen;
        let changed = registry.changed_since(&mut self.names_seen);
        for model in &changed {
            self.encoder.names(&model.names_since(before));
        }
        (self.names_seen != before).then_some(changed)
    }

    pub fn add_records(&mut self, records: &[Record]) -> Result<(), SinkError> {
        self.encoder.records(records);
        self.unwritten_records += records.len() as u64;
        if self.encoder.ready().len() >= WRITE_BYTES { self.write() } else { Ok(()) }
    }

    pub fn add_note(&mut self, note: Note) {
        encode_note(&mut self.encoder, note);
    }

    pub fn restate_identity(&mut self) {
        self.encoder.identity(&self.shared.process(), &self.device);
    }

    /// Writes all that is in hand, or else drops it.
    pub fn write(&mut self) -> Result<(), SinkError> {
        self.is_in_use = true;
        self.encoder.end_records();
        let written = match self.shared.spend_disk(self.encoder.ready().len()) {
            Ok(()) => self.append_ready_chunks(),
            Err(error) => Err(error),
        };
        if written.is_err() {
            self.encoder.ready().clear();
            self.dropped_records += self.unwritten_records;
            self.names_seen = self.names_written;
        }
        self.unwritten_records = 0;
        written
    }

    /// Writes the whole chunks without asking the budget.
    fn append_ready_chunks(&mut self) -> Result<(), SinkError> {
        let ready = self.encoder.ready();
        if ready.is_empty() {
            return Ok(());
        }
        let written = self.file.append(ready, b"");
        ready.clear();
        if written.is_ok() {
            self.names_written = self.names_seen;
            self.has_end_chunk = false;
        } else {
            self.names_seen = self.names_written;
        }
        Ok(written?)
    }

    /// Says that nothing is missing up to here.
    pub fn end(&mut self) -> Result<(), SinkError> {
        self.encoder.end();
        // The budget keeps a reserve for the end, and for the notes that say why it came.
        self.shared.disk_spent.fetch_add(END_BYTES, Relaxed);
        let written = self.append_ready_chunks();
        self.has_end_chunk |= written.is_ok();
        self.file.trim();
        written
    }

    /// Goes on after an end.
    pub fn reopen(&mut self) -> Result<(), SinkError> {
        // Another chunk after the end chunk makes a capture that stops now read as cut. If there
        // is no room even for that, the end chunk has to go.
        self.restate_identity();
        let written = self.write();
        if written.is_err() && std::mem::take(&mut self.has_end_chunk) {
            self.file.shorten(END_BYTES);
        }
        written
    }

    /// Fails if someone has removed the file.
    pub fn check(&self) -> Result<(), FileError> {
        if !self.file.is_gone() {
            return Ok(());
        }
        let path = self.shared.folder.path().join(layout::capture(self.device.id));
        Err(FileError::new(path, "it was removed, and the window with it", "record another"))
    }

    /// Makes the file anew if someone has removed it, and says whether they had.
    pub fn renew(&mut self) -> Result<bool, FileError> {
        if !self.file.is_gone() {
            return Ok(false);
        }
        let new = self.create_again().inspect_err(|error| self.warn_once_of_lack(error))?;
        self.shared.free_disk(self.file.len());
        *self = Self { is_in_use: self.is_in_use, ..new };
        self.add_note(Note::HostEvents(&self.shared.host.thread_names()));
        Ok(true)
    }

    fn create_again(&self) -> Result<Self, FileError> {
        self.shared.keep_folder()?;
        self.file.remove();
        Self::create(self.shared.clone(), self.chip, self.device.clone())
    }

    fn warn_once_of_lack(&mut self, error: &FileError) {
        if !std::mem::replace(&mut self.is_lacking, true) {
            self.shared.log.warn(format_args!(
                "device {}: no window is recorded until the capture can be made anew: {error}",
                self.device.id
            ));
        }
    }

    pub fn begin_section(&mut self) {
        self.section_models = self.shared.registry.models();
        self.section_start = self.file.len();
    }

    /// Writes the section so far into `folder`, as a whole capture that ends with these notes.
    pub fn copy_section(
        &self,
        folder: &Folder,
        notes: &[Note],
        progress: &dyn Fn(),
    ) -> Result<(), FileError> {
        folder.replace(&layout::capture(self.device.id), |out| {
            let mut encoder = Encoder::new(self.chip, &self.shared.process(), &self.device);
            for model in &self.section_models {
                encoder.names(&model.names());
            }
            out.write_all(encoder.ready())?;
            encoder.ready().clear();
            self.file.copy_from(self.section_start, out, progress)?;
            for &note in notes {
                encode_note(&mut encoder, note);
            }
            encoder.end();
            out.write_all(encoder.ready())
        })?;
        Ok(())
    }
}

fn encode_note(encoder: &mut Encoder, note: Note) {
    match note {
        Note::Gaps(gaps) => encoder.gaps(gaps),
        Note::Window(window) => encoder.window(&window),
        Note::Anchor(anchor) => encoder.anchor(&anchor),
        Note::HostEvents(events) => encoder.host_events(events),
    }
}
