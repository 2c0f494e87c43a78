//! The thread that keeps `sk_meta.json` current and passes host events to the captures.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use skprof_formats::data::ProcessInfo;
use skprof_formats::meta::{self, DeviceMeta, Meta, ModelMeta, SnapshotCounts};

use super::device_handle::{DeviceHandles, forward_host_events};
use super::folder::Folder;
use super::host::OpenRanges;
use super::registry::{StoredModel, Version};
use super::settings::{BufferMode, Settings, Start};
use super::shared::Shared;
use super::worker::Routine;
use crate::error::Error;
use crate::os::lock;

const ROUND_INTERVAL: Duration = Duration::from_millis(100);
/// The file holds every name, so it is not rewritten for each change of a count.
const COUNTS_INTERVAL: Duration = Duration::from_secs(5);
/// A flight recorder runs for weeks, so for counts alone it writes no more than this in a second.
const FLIGHT_COUNTS_BYTES_A_SECOND: u64 = 20_000;
/// Of its own accord, the thread spends at most one part in so many on writing the file.
const REST_PER_WRITE_TIME: u32 = 50;
/// Slots fill one by one, and unused ones never do. So they count as spent after this silence.
const QUIET_WHEN_SPENT: Duration = Duration::from_secs(1);
/// The file lists the latest models, until they have this many superkernels: about 100 MB of JSON.
const MOST_LISTED_SUPERKERNELS: usize = 65_536;

/// The metadata of a run that has no devices or names yet.
pub fn blank_meta(settings: &Settings, process: ProcessInfo) -> Meta {
    let run = meta::Run {
        start: settings.start.name().into(),
        flight_recorder: settings.keep.map(|_| SnapshotCounts::default()),
        ..meta::Run::default()
    };
    Meta {
        version: meta::VERSION,
        process,
        run: Some(run),
        devices: Vec::new(),
        models: Vec::new(),
    }
}

/// The state of the metadata thread.
pub struct MetaWriter {
    shared: Arc<Shared>,
    handles: DeviceHandles,
    /// The names as last written.
    written_names: Version,
    /// The devices as last written.
    written: Vec<DeviceMeta>,
    /// The unrecorded superkernels as last written.
    written_unrecorded: u64,
    /// The snapshots as last written.
    written_snapshots: SnapshotCounts,
    /// The size of the latest file.
    written_bytes: u64,
    /// The records of all devices.
    records: u64,
    records_changed_at: Instant,
    last_round: Instant,
    last_write: Instant,
    /// When the latest write that succeeded began.
    written_as_of: Option<Instant>,
    write_took: Duration,
    warned: bool,
    finished: bool,
}

impl MetaWriter {
    /// A writer whose folder has the blank metadata.
    pub fn new(shared: Arc<Shared>, handles: DeviceHandles) -> Self {
        let now = Instant::now();
        Self {
            shared,
            handles,
            written_names: Version::default(),
            written: Vec::new(),
            written_unrecorded: 0,
            written_snapshots: SnapshotCounts::default(),
            written_bytes: 0,
            records: 0,
            records_changed_at: now,
            last_round: now,
            last_write: now,
            written_as_of: None,
            write_took: Duration::ZERO,
            warned: false,
            finished: false,
        }
    }

    fn devices(&self) -> Vec<DeviceMeta> {
        lock(&self.handles).iter().map(|handle| handle.meta()).collect()
    }

    /// Whether the one window of the default mode has nothing more to give. A server may run for
    /// weeks after that, and its runtime calls alone would fill the disk budget.
    fn slots_are_spent(&mut self, devices: &[DeviceMeta]) -> bool {
        let tallies = || devices.iter().filter_map(|device| device.recorded.as_ref());
        let records = tallies().map(|tally| tally.records).sum();
        if records != self.records {
            self.records = records;
            self.records_changed_at = Instant::now();
        }
        let settings = &self.shared.settings;
        settings.start == Start::Launch
            && settings.buffer == BufferMode::Once
            && tallies().all(|tally| !tally.loss.full_slots.is_empty())
            && self.records_changed_at.elapsed() >= QUIET_WHEN_SPENT
    }

    /// Writes `sk_meta.json` with these devices into any folder of ours.
    pub fn write_into(
        &mut self,
        folder: &Folder,
        devices: Vec<DeviceMeta>,
        finished: bool,
    ) -> Result<(), Error> {
        let (listed, unlisted) = self.models_to_list();
        let mut meta = blank_meta(&self.shared.settings, self.shared.process());
        meta.devices = devices;
        if let Some(run) = &mut meta.run {
            run.finished = finished;
            run.latest_window = self.shared.latest_window.load(Relaxed);
            run.unrecorded_superkernels = self.shared.unrecorded.total();
            run.unrecorded_causes = self.shared.unrecorded.causes();
            run.unlisted_models = unlisted;
            run.flight_recorder = self.shared.settings.keep.map(|_| self.snapshots());
            run.host_events = self.shared.host.loss();
        }
        let models = || listed.iter().flat_map(|model| ModelMeta::list(&model.names()));
        let written = folder.replace(meta::FILE_NAME, |file| meta.write_with_models(models, file));
        self.written_bytes =
            written.map_err(Error::of_file)?.metadata().map_or(0, |file| file.len());
        Ok(())
    }

    fn snapshots(&self) -> SnapshotCounts {
        lock(&self.shared.events.counts).clone()
    }

    /// The models for the file, and the number of the others.
    fn models_to_list(&self) -> (Vec<Arc<StoredModel>>, u64) {
        let mut models = self.shared.registry.models();
        let all = models.len();
        // An image of the buffer has no names but these.
        if !self.shared.has_saved_image.load(Relaxed) {
            let mut superkernels = 0;
            let latest = models.iter().rev().take_while(|model| {
                let has_room = superkernels < MOST_LISTED_SUPERKERNELS;
                superkernels += model.superkernel_count();
                has_room
            });
            let listed = latest.count();
            models.drain(..all - listed);
        }
        let unlisted = (all - models.len()) as u64 + self.shared.registry.models_let_go();
        (models, unlisted)
    }

    /// Has the output folder's `sk_meta.json` say what was so at `asked_at`, or later. Callers that
    /// ask together share one write.
    pub fn write_as_of(&mut self, asked_at: Instant) -> Result<(), Error> {
        if self.written_as_of > Some(asked_at) { Ok(()) } else { self.write() }
    }

    fn write(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        let devices = self.devices();
        let unrecorded = self.shared.unrecorded.total();
        let names = self.shared.registry.version();
        let snapshots = self.snapshots();
        let folder = self.shared.folder.clone();
        let kept = self.shared.keep_folder().map_err(Error::of_file);
        // Acquire, so that the write below comes after any blank file whose flag this clears.
        self.shared.meta_is_blank.swap(false, Acquire);
        let result = kept.and_then(|()| self.write_into(&folder, devices.clone(), self.finished));
        self.last_write = Instant::now();
        self.write_took = began.elapsed();
        match &result {
            Ok(()) => {
                self.written_as_of = Some(began);
                self.written = devices;
                self.written_unrecorded = unrecorded;
                self.written_names = names;
                self.written_snapshots = snapshots;
            }
            Err(error) if !self.warned => {
                self.warned = true;
                self.shared.log.warn(format_args!("the metadata is out of date: {error}"));
            }
            Err(_) => {}
        }
        result
    }

    /// Writes it, saying from now on that the process has finished recording.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.finished = true;
        self.write()
    }

    fn write_is_due(&self, devices: &[DeviceMeta]) -> bool {
        let age = self.last_write.elapsed();
        if age < REST_PER_WRITE_TIME * self.write_took {
            return false;
        }
        let snapshots = self.snapshots();
        let has_news = self.shared.meta_is_blank.load(Relaxed)
            || self.written_names != self.shared.registry.version()
            || self.written_snapshots.saved != snapshots.saved
            || self.written_unrecorded != self.shared.unrecorded.total()
            || devices.iter().map(Outline::of).ne(self.written.iter().map(Outline::of));
        let tallies = devices.iter().map(|device| &device.recorded);
        let counts_changed = tallies.ne(self.written.iter().map(|device| &device.recorded));
        let counts_changed = counts_changed || self.written_snapshots != snapshots;
        has_news || (counts_changed && age >= self.counts_interval())
    }

    fn counts_interval(&self) -> Duration {
        if self.shared.settings.keep.is_none() {
            return COUNTS_INTERVAL;
        }
        COUNTS_INTERVAL.max(Duration::from_secs(self.written_bytes / FLIGHT_COUNTS_BYTES_A_SECOND))
    }
}

/// The part of a device's entry in which a change is worth a write at once.
#[derive(PartialEq)]
struct Outline {
    closed: bool,
    causes_of_loss: usize,
    full_slots: usize,
}

impl Outline {
    fn of(device: &DeviceMeta) -> Option<Self> {
        let tally = device.recorded.as_ref()?;
        Some(Self {
            closed: tally.closed,
            causes_of_loss: tally.loss.gaps.len(),
            full_slots: tally.loss.full_slots.len(),
        })
    }
}

impl Routine for MetaWriter {
    fn tick(&mut self) -> Duration {
        if let Some(rest) = ROUND_INTERVAL.checked_sub(self.last_round.elapsed()) {
            return rest;
        }
        self.last_round = Instant::now();
        let handles = lock(&self.handles).clone();
        forward_host_events(&self.shared, &handles, OpenRanges::Keep);

        self.shared.registry.let_go_of_released(Instant::now());
        let devices = self.devices();
        let can_still_record = !devices.is_empty() && !self.slots_are_spent(&devices);
        self.shared.host.gate.set_calls_are_useful(can_still_record);
        if self.write_is_due(&devices) {
            // `write` has warned.
            let _ = self.write();
        }
        ROUND_INTERVAL
    }
}
