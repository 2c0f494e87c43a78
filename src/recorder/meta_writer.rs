//! The thread that keeps `sk_meta.json` current and passes host events to the captures.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skprof_formats::data::{HostEvent, ProcessInfo};
use skprof_formats::meta::{self, DeviceMeta, HostLoss, Meta, ModelMeta, Run};

use super::device_handle::DeviceHandle;
use super::folder::Folder;
use super::registry::NamesCopy;
use super::settings::{BufferMode, Settings, Start};
use super::shared::Shared;
use super::worker::Routine;
use crate::error::Error;
use crate::os::lock;

const ROUND: Duration = Duration::from_millis(100);
/// The file holds every name, so it is not rewritten for each change of a count.
const COUNTS_INTERVAL: Duration = Duration::from_secs(5);
/// Slots fill one by one, and unused ones never do. So they count as spent after this silence.
const QUIET_WHEN_SPENT: Duration = Duration::from_secs(1);

/// The devices that have been set up, in order.
pub type DeviceHandles = Arc<Mutex<Vec<Arc<DeviceHandle>>>>;

/// The metadata of a run that has no devices or names yet.
pub fn blank_meta(settings: &Settings, process: ProcessInfo) -> Meta {
    let run = Run { start: settings.start.name().into(), ..Run::default() };
    Meta {
        version: meta::VERSION,
        process,
        run: Some(run),
        devices: Vec::new(),
        models: Vec::new(),
    }
}

/// Collects host events and queues them for every device's capture.
pub fn forward_host_events(shared: &Shared, handles: &[Arc<DeviceHandle>], stopped: bool) {
    // Until there is a capture, living threads keep theirs.
    if handles.is_empty() {
        return shared.host.shed();
    }
    let events: Arc<[HostEvent]> = shared.host.collect(stopped).into();
    if events.is_empty() {
        return;
    }
    let recording: Vec<_> = handles.iter().filter(|handle| handle.is_recording()).collect();
    let refused =
        recording.iter().filter(|handle| !handle.offer_host_events(events.clone())).count();
    if refused > 0 || recording.is_empty() {
        shared.host.lose(HostLoss { dropped: events.len() as u64, unbalanced: 0 });
    }
}

/// The state of the metadata thread.
pub struct MetaWriter {
    shared: Arc<Shared>,
    handles: DeviceHandles,
    names_copy: NamesCopy,
    names_changed: bool,
    /// The devices as last written.
    written: Vec<DeviceMeta>,
    /// The unrecorded superkernels as last written.
    written_unrecorded: u64,
    /// The records of all devices, and when that number last changed.
    progress: (u64, Instant),
    last_round: Instant,
    last_write: Instant,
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
            names_copy: NamesCopy::default(),
            names_changed: false,
            written: Vec::new(),
            written_unrecorded: 0,
            progress: (0, now),
            last_round: now,
            last_write: now,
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
        if records != self.progress.0 {
            self.progress = (records, Instant::now());
        }
        let settings = &self.shared.settings;
        settings.start == Start::Launch
            && settings.buffer == BufferMode::Once
            && tallies().all(|tally| !tally.loss.full_slots.is_empty())
            && self.progress.1.elapsed() >= QUIET_WHEN_SPENT
    }

    /// Writes `sk_meta.json` with these devices into any folder of ours.
    pub fn write_into(
        &mut self,
        folder: &Folder,
        devices: Vec<DeviceMeta>,
        finished: bool,
    ) -> Result<(), Error> {
        self.names_changed |= self.names_copy.update(&self.shared.registry).is_some();
        let blank = blank_meta(&self.shared.settings, self.shared.process());
        let run = blank.run.clone().map(|run| Run {
            finished,
            unrecorded_superkernels: self.shared.unrecorded.total(),
            unrecorded_causes: self.shared.unrecorded.causes(),
            host_events: self.shared.host.loss(),
            ..run
        });
        let json = Meta { run, devices, models: ModelMeta::list(&self.names_copy.names), ..blank }
            .to_json();
        folder.replace(meta::FILE_NAME, |file| file.write_all(&json)).map_err(Error::of_file)
    }

    /// Brings the output folder's `sk_meta.json` up to date.
    pub fn write(&mut self, finished: bool) -> Result<(), Error> {
        let (began, devices) = (Instant::now(), self.devices());
        let unrecorded = self.shared.unrecorded.total();
        self.finished |= finished;
        let result = self.write_into(&self.shared.folder.clone(), devices.clone(), self.finished);
        (self.last_write, self.write_took) = (Instant::now(), began.elapsed());
        match &result {
            Ok(()) => {
                self.written = devices;
                self.written_unrecorded = unrecorded;
                self.names_changed = false;
            }
            Err(error) if !std::mem::replace(&mut self.warned, true) => {
                self.shared.log.warn(format_args!("the metadata is out of date: {error}"))
            }
            Err(_) => {}
        }
        result
    }
}

impl Routine for MetaWriter {
    fn tick(&mut self) -> Duration {
        if let Some(rest) = ROUND.checked_sub(self.last_round.elapsed()) {
            return rest;
        }
        self.last_round = Instant::now();
        let handles = lock(&self.handles).clone();
        forward_host_events(&self.shared, &handles, false);

        self.names_changed |= self.names_copy.update(&self.shared.registry).is_some();
        let devices = self.devices();
        let is_useful = !devices.is_empty() && !self.slots_are_spent(&devices);
        self.shared.host.gate.set_calls_are_useful(is_useful);
        let news = |device: &DeviceMeta| {
            device
                .recorded
                .as_ref()
                .map(|tally| (tally.closed, tally.loss.gaps.len(), tally.loss.full_slots.len()))
        };
        let has_news = self.names_changed
            || self.written_unrecorded != self.shared.unrecorded.total()
            || devices.iter().map(news).ne(self.written.iter().map(news));
        let has_counts = devices
            .iter()
            .map(|device| &device.recorded)
            .ne(self.written.iter().map(|device| &device.recorded));
        let age = self.last_write.elapsed();
        if age >= 50 * self.write_took && (has_news || has_counts && age >= COUNTS_INTERVAL) {
            // `write` has warned.
            let _ = self.write(false);
        }
        ROUND
    }
}
