//! A device's trace JSON in the output folder. The capture goes on whatever becomes of it.

use std::io::Write;
use std::sync::Arc;

use skprof_formats::data::{FileError, Names, Record};
use skprof_formats::layout;
use skprof_formats::trace::{CLOSE, EMPTY, Encoder, SEPARATOR};

use crate::recorder::folder::{Folder, GrowingFile};
use crate::recorder::registry::{Registry, StoredModel};
use crate::recorder::settings::Start;
use crate::recorder::shared::Shared;
use crate::recorder::sink::SinkError;

/// A trace is fifty times as large as its capture. So that hundreds of triggers fit the budget, one
/// that nobody asked for takes no further window once one part in so many is used.
const BUDGET_PER_TRACE: u64 = 8;

/// A file that takes records, and the bytes that are on their way there.
struct Growing {
    encoder: Encoder,
    file: GrowingFile,
    /// Where in the file the section begins.
    section_start: u64,
}

enum State {
    /// None was asked for.
    Absent,
    Growing(Box<Growing>),
    /// It takes no further window.
    Closed(GrowingFile),
    /// It is gone, and the last attempt to make it anew failed.
    Lacking,
}

/// The trace, if there is one.
pub struct TraceFile {
    shared: Arc<Shared>,
    device_id: i32,
    state: State,
    /// The names of the models that it has had records of in this window.
    names: Names,
}

impl TraceFile {
    /// One that ignores all that it is given, until [`Self::create`].
    pub fn absent(shared: Arc<Shared>, device_id: i32) -> Self {
        Self { shared, device_id, state: State::Absent, names: Names::default() }
    }

    /// Creates the file, valid and empty.
    pub fn create(&mut self) -> Result<(), FileError> {
        let file = self.shared.folder.create_growing(&layout::trace(self.device_id), b"", EMPTY)?;
        let growing = Growing { encoder: Encoder::default(), section_start: file.len(), file };
        self.state = State::Growing(Box::new(growing));
        Ok(())
    }

    fn file(&self) -> Option<&GrowingFile> {
        match &self.state {
            State::Growing(growing) => Some(&growing.file),
            State::Closed(file) => Some(file),
            State::Absent | State::Lacking => None,
        }
    }

    pub fn remove(&self) {
        if let Some(file) = self.file() {
            file.remove();
        }
    }

    /// Lets go of the names of models that have changed or are gone.
    pub fn forget_names(&mut self, changed: &[Arc<StoredModel>], registry: &Registry) {
        for model in changed {
            self.names.models.remove(&model.index);
        }
        if let State::Growing(growing) = &mut self.state {
            growing.encoder.forget_names();
            self.names.models.retain(|&index, _| registry.model(index).is_some());
        }
    }

    fn fetch_names(&mut self, records: &[Record]) {
        for run in records.chunk_by(|a, b| a.model == b.model) {
            if !self.names.models.contains_key(&run[0].model)
                && let Some(model) = self.shared.registry.model(run[0].model)
            {
                self.names.models.extend(model.names_without_graph().models);
            }
        }
    }

    pub fn add_records(&mut self, mut records: &[Record]) -> Result<(), SinkError> {
        if matches!(self.state, State::Growing(_)) {
            self.fetch_names(records);
        }
        while let State::Growing(growing) = &mut self.state {
            let is_full = growing.encoder.fill(&mut records, &self.names);
            if !is_full {
                break;
            }
            self.write()?;
        }
        Ok(())
    }

    /// Writes all that is in hand.
    pub fn write(&mut self) -> Result<(), SinkError> {
        if let State::Growing(growing) = &mut self.state
            && let Some(piece) = growing.encoder.take()
        {
            self.shared.spend_disk(piece.len())?;
            growing.file.append(piece, CLOSE)?;
        }
        Ok(())
    }

    /// Follows a window.
    pub fn end(&mut self) {
        if let State::Growing(growing) = &mut self.state {
            growing.file.trim();
        }
        self.names = Names::default();
    }

    /// Makes the file anew if someone has removed or replaced it, and says whether they just had.
    pub fn renew(&mut self) -> bool {
        let gone = self.file().filter(|file| file.is_gone());
        if let Some(file) = gone {
            file.remove();
            self.shared.free_disk(file.len());
        }
        let was_gone = gone.is_some();
        let was_lacking = matches!(self.state, State::Lacking);
        if was_gone || was_lacking {
            self.state = State::Lacking;
            let created = self.shared.keep_folder().and_then(|()| self.create());
            if let Err(error) = created
                && !was_lacking
            {
                self.shared.log.warn(format_args!(
                    "device {}: windows go into the capture alone until the trace can be made \
                     anew: {error}",
                    self.device_id
                ));
            }
        }
        was_gone
    }

    /// Takes no further window, if that would crowd out the capture.
    pub fn close_if_large(&mut self) {
        let settings = &self.shared.settings;
        let crowds_out = settings.start == Start::Manual
            && !settings.json_is_explicit
            && self.shared.disk_used() > settings.disk_bytes / BUDGET_PER_TRACE;
        self.state = match std::mem::replace(&mut self.state, State::Absent) {
            State::Growing(growing) if crowds_out && growing.file.len() > 0 => {
                self.shared.log.warn(format_args!(
                    "device {}: to spare the disk budget, later windows go into the capture \
                     alone; `skprof replay` makes a trace of it",
                    self.device_id
                ));
                State::Closed(growing.file)
            }
            unchanged => unchanged,
        };
    }

    pub fn begin_section(&mut self) {
        if let State::Growing(growing) = &mut self.state {
            growing.section_start = growing.file.len();
        }
    }

    /// Writes the section so far into `folder`, as a whole trace.
    pub fn copy_section(&self, folder: &Folder, progress: &dyn Fn()) -> Result<(), FileError> {
        let State::Growing(growing) = &self.state else { return Ok(()) };
        let Growing { file, section_start, .. } = &**growing;
        folder.replace(&layout::trace(self.device_id), |out| {
            if *section_start == file.len() {
                return out.write_all(EMPTY);
            }
            // The file's first event comes after the opening bracket, and any other after a separator.
            let lead_in = if *section_start == 0 { "[".len() } else { SEPARATOR.len() };
            out.write_all(b"[")?;
            file.copy_from(section_start + lead_in as u64, out, progress)?;
            out.write_all(CLOSE)
        })?;
        Ok(())
    }
}
