//! A device's recent past in memory, for snapshots.

use std::sync::{Arc, Mutex};

use skprof_formats::data::{Chip, DeviceInfo, DeviceTime, FileError, ModelIndex, Record};
use skprof_formats::meta::Tally;
use skprof_formats::{capture, layout};

use super::{Note, SectionEnd, Sink, SinkError};
use crate::os::{self, lock};
use crate::recorder::flight::{Excerpt, Past, Piece};
use crate::recorder::folder::Folder;
use crate::recorder::registry::Registry;
use crate::recorder::settings::Keep;
use crate::recorder::shared::Shared;

/// A device's past, which another thread can still save when the dump thread is stuck.
#[derive(Clone)]
pub struct SharedPast {
    chip: Chip,
    device: DeviceInfo,
    /// Held only to add a piece or to clone the list.
    past: Arc<Mutex<Past>>,
}

impl SharedPast {
    pub fn new(chip: Chip, device: DeviceInfo) -> Self {
        let mut past = Past::default();
        past.last_ends = vec![DeviceTime::ZERO; chip.slots().into()];
        Self { chip, device, past: Arc::new(past.into()) }
    }

    /// All of it, as of the latest piece.
    pub fn excerpt(&self) -> Excerpt {
        let past = lock(&self.past).clone();
        let silence_ns = past.silence_ns(os::host_time());
        Excerpt {
            chip: self.chip,
            device: self.device.clone(),
            past,
            silence_ns,
            open_gaps: Vec::new(),
        }
    }
}

/// The sink that writes nothing, and cannot fail.
pub struct MemorySink {
    shared: Arc<Shared>,
    keep: Keep,
    kept: SharedPast,
    encoder: capture::Encoder,
    /// The next piece, whose chunks the encoder has.
    open: Piece,
    open_models: Vec<ModelIndex>,
    last_ends: Vec<DeviceTime>,
    /// The number of the section's first piece.
    section_start: u64,
}

impl MemorySink {
    pub fn new(shared: Arc<Shared>, keep: Keep, kept: SharedPast) -> Self {
        let mut encoder = capture::Encoder::new(kept.chip, &shared.process(), &kept.device);
        // Each excerpt gets a head of its own.
        encoder.ready().clear();
        Self {
            shared,
            keep,
            encoder,
            open: Piece { begins_poll: true, ..Piece::default() },
            open_models: Vec::new(),
            last_ends: vec![DeviceTime::ZERO; kept.chip.slots().into()],
            section_start: 0,
            kept,
        }
    }

    fn note_models(&mut self, records: &[Record]) {
        let Some(first) = records.first() else { return };
        // Nearly every batch is of one model, which this finds out without a branch.
        let differing_bits = records.iter().fold(0, |bits, it| bits | (it.model.0 ^ first.model.0));
        let to_look_at = if differing_bits == 0 { &records[..1] } else { records };
        for run in to_look_at.chunk_by(|a, b| a.model == b.model) {
            if !self.open_models.contains(&run[0].model) {
                self.open_models.push(run[0].model);
            }
        }
    }

    /// Adds what is in hand to the past, if there is anything.
    fn close_piece(&mut self) {
        if let Some((span, records)) = self.encoder.take_extent() {
            self.open.span = Some(span);
            self.open.records = records;
        }
        self.encoder.end_records();
        let chunks = self.encoder.ready();
        if chunks.is_empty() && self.open.gaps.is_empty() && self.open.anchors.is_empty() {
            return;
        }
        let next =
            Piece { number: self.open.number + 1, stretch: self.open.stretch, ..Piece::default() };
        let registry = &self.shared.registry;
        let piece = Piece {
            added_at: os::host_time(),
            chunks: chunks[..].into(),
            dropped_host_events: self.shared.host.loss().dropped,
            models: self.open_models.drain(..).filter_map(|index| registry.model(index)).collect(),
            ..std::mem::replace(&mut self.open, next)
        };
        chunks.clear();
        let mut past = lock(&self.kept.past);
        past.last_ends.clone_from(&self.last_ends);
        past.add(piece, &self.keep);
    }
}

impl Sink for MemorySink {
    // Each piece takes the names that it needs.
    fn update_names(&mut self, _: &Registry) {}

    fn add_records(&mut self, records: &[Record]) -> Result<(), SinkError> {
        self.encoder.records(records);
        self.note_models(records);
        if let Some(last) = records.last() {
            self.last_ends[last.core.index()] = last.end;
        }
        if self.encoder.ready().len() >= capture::CHUNK_BYTES {
            self.close_piece();
        }
        Ok(())
    }

    fn add_note(&mut self, note: Note) {
        match note {
            Note::Gaps(gaps) => self.open.gaps.extend(gaps),
            Note::Window(window) => {
                lock(&self.kept.past).window_numbers.insert(self.open.stretch, window.index);
            }
            Note::Anchor(anchor) => self.open.anchors.push(anchor),
            Note::HostEvents(events) => self.encoder.host_events(events),
        }
    }

    // An excerpt has the identity of the moment at which it is written.
    fn restate_identity(&mut self) {}

    fn commit(&mut self) -> Result<(), SinkError> {
        self.close_piece();
        self.open.begins_poll = true;
        Ok(())
    }

    fn end(&mut self) -> Result<(), SinkError> {
        self.commit()?;
        self.open.stretch += 1;
        self.last_ends.fill(DeviceTime::ZERO);
        let mut past = lock(&self.kept.past);
        past.last_ends.clear();
        past.stretch = self.open.stretch;
        Ok(())
    }

    fn reopen(&mut self) -> Result<(), SinkError> {
        lock(&self.kept.past).last_ends.clone_from(&self.last_ends);
        Ok(())
    }

    fn salvage(&mut self) -> u64 {
        self.close_piece();
        0
    }

    fn begin_section(&mut self) {
        self.section_start = self.open.number;
    }

    fn copy_section(
        &self,
        folder: &Folder,
        section: SectionEnd,
        progress: &dyn Fn(),
    ) -> Result<Tally, FileError> {
        let mut excerpt = self.kept.excerpt();
        excerpt.past.begin_at(self.section_start);
        excerpt.open_gaps = section.outstanding_gaps;
        let frame = excerpt.frame(&self.shared, None);
        let name = layout::capture(excerpt.device.id);
        folder.replace(&name, |out| excerpt.write(&frame, out, progress))?;
        Ok(frame.tally)
    }
}
