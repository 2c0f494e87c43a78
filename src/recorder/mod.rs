//! The recorder: a buffer and a dump thread for each device, and the windows that they record.
//!
//! Calls from the application queue jobs for those threads and wait for them within bounds. They
//! hold no lock meanwhile, so a registration never waits for a drain.
//!
//! ```text
//! application's threads │ one dump thread for each device
//!                       │
//! Recorder ─▶ DeviceHandle ── jobs ─▶ DeviceRecorder ─▶ Drain ─▶ Output ─▶ Sink
//! ```
//!
//! `docs/recorder.md` has a map of the modules, and draws the state machines.

mod device_handle;
mod device_life;
mod device_recorder;
mod drain;
mod feed;
mod flight;
mod folder;
mod host;
mod image;
mod log;
#[cfg(test)]
mod made_up;
mod meta_writer;
mod output;
mod profiler;
mod record;
mod registration;
mod registry;
mod settings;
mod setup;
mod shared;
#[cfg(any(test, feature = "cli"))]
pub mod simulation;
mod sink;
#[cfg(test)]
mod tests;
mod trigger;
mod unrecorded;
mod watch;
mod window;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

pub use feed::{LiveBatch, Subscription};
#[cfg(feature = "cli")]
pub use flight::why as why_saved;
pub use host::{BufferedKind, Gate, ThreadBuffer};
#[cfg(skprof_preload)]
pub use host::{Call, Fusion};
pub use log::{Log, LogLevel, LogSink};
pub use record::Record;
#[cfg(skprof_preload)]
pub use registration::register_names;
pub use registration::{Node, register};
pub use registry::{Registry, StoredSuperkernel};
#[cfg(feature = "cli")]
pub use settings::parse_time;
pub use settings::{Settings, Start};
pub use window::Requester;
pub use worker::STUCK_AFTER;

use skprof_formats::data::Rank;
use skprof_formats::meta::DeviceMeta;

use crate::device::{Driver, ProfilerCommand};
use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};
use device_handle::{DeviceHandle, DeviceHandles};
use device_recorder::DeviceRecorder;
use flight::Saver;
use host::OpenRanges;
use meta_writer::MetaWriter;
use shared::Shared;
use window::Demand;
use worker::{Heartbeat, PendingJob, Worker};

/// What the application, triggers and the profiler have asked for.
struct Control {
    demand: Demand,
    /// What each profiler run that is still under way has been given, by its number.
    deliveries: BTreeMap<u64, profiler::Delivery>,
}

/// One process's recording.
pub struct Recorder {
    /// The settings, the folder, the feed and host events.
    pub shared: Arc<Shared>,
    driver: Arc<dyn Driver>,
    /// Taken before `handles` where both are.
    control: Mutex<Control>,
    handles: DeviceHandles,
    /// Held while a buffer is set up, so that no device gets two.
    setup_turn: Mutex<()>,
    meta_writer: Worker<MetaWriter>,
    /// With `SKPROF_KEEP`.
    saver: Option<Worker<Saver>>,
    trigger_watcher: OnceLock<Worker<trigger::TriggerWatcher>>,
}

impl Recorder {
    /// Claims the output folder and starts the threads that no device needs.
    pub fn start(
        settings: Settings,
        driver: Arc<dyn Driver>,
        registry: Arc<Registry>,
        log: Log,
        gate: &'static Gate,
    ) -> Result<Arc<Self>, Error> {
        let first_meta = meta_writer::blank_meta(&settings, settings.process.clone()).to_json();
        let folder =
            folder::Folder::claim(&settings.folder, &first_meta).map_err(Error::of_file)?;
        let shared = Arc::new(Shared::new(settings, folder.clone(), registry, log, gate));
        let started = os::or_default_on_panic(|| Some(Self::start_threads(shared, driver)));
        let bug = || {
            Error::new(
                ErrorKind::Internal,
                "skprof has hit a bug; report it with the message above",
            )
        };
        started.unwrap_or_else(|| Err(bug())).inspect_err(|_| folder.release())
    }

    fn start_threads(shared: Arc<Shared>, driver: Arc<dyn Driver>) -> Result<Arc<Self>, Error> {
        let start = shared.settings.start;
        let handles = DeviceHandles::default();
        let meta_writer = Worker::spawn(
            "skprof-meta".into(),
            Heartbeat::default(),
            MetaWriter::new(shared.clone(), handles.clone()),
        )?;
        let saver = shared.settings.keep.map(|keep| {
            let heartbeat = Heartbeat::default();
            let saver = Saver::new(shared.clone(), handles.clone(), heartbeat.clone(), keep);
            Worker::spawn("skprof-save".into(), heartbeat, saver)
        });
        let control = Control { demand: Demand::new(start), deliveries: BTreeMap::new() };
        let recorder = Arc::new(Self {
            shared,
            driver,
            control: Mutex::new(control),
            handles,
            setup_turn: Mutex::default(),
            meta_writer,
            saver: saver.transpose()?,
            trigger_watcher: OnceLock::new(),
        });
        if start != Start::Launch || recorder.saver.is_some() {
            let trigger_watcher = Worker::spawn(
                "skprof-trigger".into(),
                Heartbeat::default(),
                trigger::TriggerWatcher::new(Arc::downgrade(&recorder)),
            )?;
            recorder.trigger_watcher.get_or_init(|| trigger_watcher);
        }
        recorder.update_windows()?;
        Ok(recorder)
    }

    /// The output folder.
    pub fn folder(&self) -> PathBuf {
        self.shared.folder.path()
    }

    /// Each device with what it has recorded and lost.
    pub fn devices(&self) -> Vec<DeviceMeta> {
        self.handles().iter().map(|handle| handle.meta()).collect()
    }

    fn handles(&self) -> Vec<Arc<DeviceHandle>> {
        lock(&self.handles).clone()
    }

    fn handle(&self, device: i32) -> Option<Arc<DeviceHandle>> {
        lock(&self.handles).iter().find(|handle| handle.info.id == device).cloned()
    }

    fn handles_of(&self, devices: &profiler::Devices) -> Vec<Arc<DeviceHandle>> {
        lock(&self.handles)
            .iter()
            .filter(|handle| devices.include(handle.info.logical_id))
            .cloned()
            .collect()
    }

    /// Runs a job on several dump threads at once.
    fn ask_each<T: Send + 'static>(
        &self,
        handles: &[Arc<DeviceHandle>],
        job: impl FnOnce(&mut DeviceRecorder) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Vec<Result<T, Error>> {
        let pending = handles.iter().map(|handle| handle.worker.submit(job.clone())).collect();
        wait_for(handles, pending)
    }

    /// The same, keeping only the first failure.
    fn on_each(
        &self,
        handles: &[Arc<DeviceHandle>],
        job: impl FnOnce(&mut DeviceRecorder) -> Result<(), Error> + Clone + Send + 'static,
    ) -> Result<(), Error> {
        self.ask_each(handles, job).into_iter().collect()
    }

    fn forward_host_events(&self, open_ranges: OpenRanges) {
        device_handle::forward_host_events(&self.shared, &self.handles(), open_ranges);
    }

    fn write_meta(&self) -> Result<(), Error> {
        let asked_at = Instant::now();
        self.meta_writer.submit(move |writer| writer.write_as_of(asked_at)).wait().flatten()
    }

    /// Makes each device's window agree with who wants one.
    fn update_windows(&self) -> Result<(), Error> {
        // Jobs are queued under the lock, so that the last word reaches each device last.
        let mut control = lock(&self.control);
        let handles = self.handles();
        let recording = control.demand.window(None).is_some();
        self.shared.latest_window.store(control.demand.latest_number(), Relaxed);
        let was_recording = self.shared.host.set_recording(recording);
        if was_recording && !recording {
            self.forward_host_events(OpenRanges::Close);
        }
        let pending = handles.iter().map(|handle| {
            let window = control.demand.window(handle.info.logical_id);
            handle.worker.submit(move |device| device.set_window(window))
        });
        let pending = pending.collect();
        drop(control);
        wait_for(&handles, pending).into_iter().collect()
    }

    /// Asks for a window, or stops asking. When one closes, its files are whole.
    pub fn request_window(&self, requester: Requester, is_wanted: bool) -> Result<(), Error> {
        if matches!(requester, Requester::Application) {
            self.offer_callers_context();
        }
        lock(&self.control).demand.set(requester, is_wanted);
        let updated = self.update_windows();
        if is_wanted {
            return updated;
        }
        let written = self.write_meta();
        updated.and(written)
    }

    /// Gives the process a rank, in `sk_meta.json` and in every capture.
    pub fn set_rank(&self, rank: Rank) -> Result<(), Error> {
        lock(&self.shared.process).rank = Some(rank);
        let restated = self.on_each(&self.handles(), |device| device.output.restate_identity());
        restated.and(self.write_meta())
    }

    /// Writes all that the devices have announced, and the snapshots that the application asked for.
    pub fn flush(&self) -> Result<(), Error> {
        let asked_at = Instant::now();
        self.offer_callers_context();
        let saved = self.on_saver(Saver::hurry_for_application);
        self.on_every_device(move |device| device.flush_as_of(asked_at)).and(saved)
    }

    /// Reads and then empties every slot. No kernel may be running.
    pub fn empty_slots(&self) -> Result<(), Error> {
        self.on_every_device(DeviceRecorder::empty_slots)
    }

    /// Saves a raw image of each device's buffer.
    pub fn save_images(&self) -> Result<(), Error> {
        self.on_every_device(DeviceRecorder::save_image)
    }

    /// Runs a job that the application has asked for. The metadata follows even if it fails.
    fn on_every_device(
        &self,
        job: impl FnOnce(&mut DeviceRecorder) -> Result<(), Error> + Clone + Send + 'static,
    ) -> Result<(), Error> {
        self.offer_callers_context();
        self.forward_host_events(OpenRanges::Keep);
        let done = self.on_each(&self.handles(), job);
        done.and(self.write_meta())
    }

    /// Drains every device's tail and makes no further device call, until one is set up anew.
    pub fn retire_devices(&self) -> Result<(), Error> {
        self.offer_callers_context();
        self.forward_host_events(OpenRanges::Keep);
        let handles = self.handles();
        // They stay in place meanwhile, so that a reset on another thread waits for this drain.
        let buffers: Vec<_> = handles
            .iter()
            .filter_map(|handle| Some((handle, lock(&handle.buffer).clone()?)))
            .collect();
        let retired = self.on_each(&handles, DeviceRecorder::retire);
        for (handle, buffer) in &buffers {
            handle.withdraw(buffer);
        }
        retired.and(self.write_meta())
    }

    /// Finishes every file and ends every thread. Buffers stay, since built graphs write to them.
    pub fn shutdown(&self) -> Result<(), Error> {
        if let Some(trigger_watcher) = self.trigger_watcher.get() {
            let _ = trigger_watcher.submit(trigger::TriggerWatcher::close_window).wait();
            trigger_watcher.quit();
        }
        self.offer_callers_context();
        lock(&self.control).demand.shut_down();
        let closed = self.update_windows();
        // A profiler run whose stop never came gets its files now.
        self.follow_profiler(ProfilerCommand::Finalize, Path::new(""));
        let retired = self.retire_devices();
        let saved = self.on_saver(Saver::hurry);
        if let Some(saver) = &self.saver {
            saver.quit();
        }
        let finished = self.meta_writer.submit(MetaWriter::finish).wait().flatten();
        for handle in self.handles() {
            handle.worker.quit();
        }
        self.meta_writer.quit();
        self.shared.feed.close();
        closed.and(retired).and(saved).and(finished)
    }
}

fn wait_for<T: 'static>(
    handles: &[Arc<DeviceHandle>],
    pending: Vec<PendingJob<Result<T, Error>>>,
) -> Vec<Result<T, Error>> {
    handles
        .iter()
        .zip(pending)
        .map(|(handle, pending)| handle.note_wait(pending.wait()).flatten())
        .collect()
}
