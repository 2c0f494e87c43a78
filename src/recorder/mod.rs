//! The recorder: a buffer and a dump thread for each device, and the windows that they record.
//!
//! Calls from the application queue jobs for those threads and wait for them within bounds. They
//! hold no lock meanwhile, so a registration never waits for a drain.

mod clerk;
mod device_life;
mod drain;
mod feed;
mod files;
mod folder;
mod host;
mod ledger;
mod log;
mod output;
mod profiler;
mod registration;
mod registry;
mod runs;
mod session;
mod settings;
mod setup;
mod shared;
#[cfg(feature = "cli")]
pub mod simulation;
mod station;
#[cfg(all(test, feature = "cli"))]
mod tests;
mod trigger;
mod unrecorded;
mod warm_up;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

pub use feed::{LiveBatch, Subscription};
#[cfg(skprof_preload)]
pub use host::Call;
pub use host::{BufferedKind, Gate, HostLog, ThreadBuffer};
pub use log::{Log, LogLevel, LogSink};
#[cfg(skprof_preload)]
pub use registration::register_names;
pub use registration::{Node, register};
pub use registry::{NO_MODEL, Registry};
pub use settings::{Settings, Start};
pub use worker::PATIENCE;

use skprof_formats::meta::DeviceMeta;

use crate::device::{Driver, ProfilerCommand};
use crate::error::Error;
use crate::os::lock;
use clerk::{Clerk, Stations};
use session::Session;
use shared::Shared;
use station::Station;
use worker::{Pending, Pulse, Worker};

/// Who wants a window open, apart from the profiler. It is open while anyone does.
#[derive(Clone, Copy)]
pub enum Holder {
    /// The application; or nobody, recording from the first launch.
    Application,
    /// `skprof trigger`.
    Trigger,
}

#[derive(Default)]
struct Control {
    held: [bool; 2],
    runs: runs::Runs,
    deliveries: BTreeMap<u64, profiler::Delivery>,
    closed: bool,
}

impl Control {
    fn wants_window(&self, start: Start, logical_id: Option<i32>) -> bool {
        !self.closed
            && (self.held.contains(&true)
                || start == Start::Profiler && self.runs.are_active_on(logical_id))
    }
}

/// One process's recording.
pub struct Recorder {
    /// The settings, the folder, the feed and host events.
    pub shared: Arc<Shared>,
    driver: Arc<dyn Driver>,
    /// Taken before `stations` where both are.
    control: Mutex<Control>,
    stations: Stations,
    setup_turn: Mutex<()>,
    clerk: Worker<Clerk>,
    watch: OnceLock<Worker<trigger::Watch>>,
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
        let folder = folder::Folder::claim(
            &settings.folder,
            &clerk::blank_meta(&settings, settings.process.clone()).to_json(),
        )
        .map_err(Error::of_file)?;
        let from_launch = settings.start == Start::Launch;
        let host = HostLog::new(gate);
        let shared = Arc::new(Shared {
            process: Mutex::new(settings.process.clone()),
            settings,
            folder,
            registry,
            log,
            feed: Default::default(),
            host,
            disk_spent: 0.into(),
            unrecorded: Default::default(),
        });
        let stations = Stations::default();
        let clerk = Worker::spawn(
            "skprof-clerk".into(),
            Pulse::default(),
            Clerk::new(shared.clone(), stations.clone()),
        )?;
        let control = Mutex::new(Control { held: [from_launch, false], ..Control::default() });
        let recorder = Arc::new(Self {
            shared,
            driver,
            control,
            stations,
            setup_turn: Mutex::default(),
            clerk,
            watch: OnceLock::new(),
        });
        if !from_launch {
            let watch = Worker::spawn(
                "skprof-trigger".into(),
                Pulse::default(),
                trigger::Watch::new(Arc::downgrade(&recorder)),
            )?;
            recorder.watch.get_or_init(|| watch);
        }
        recorder.update_windows().map(|()| recorder)
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.shared.folder.path()
    }

    /// Each device with what it has recorded and lost.
    pub fn devices(&self) -> Vec<DeviceMeta> {
        self.stations().iter().map(|station| station.meta()).collect()
    }

    fn stations(&self) -> Vec<Arc<Station>> {
        lock(&self.stations).clone()
    }

    fn station(&self, device: i32) -> Option<Arc<Station>> {
        lock(&self.stations).iter().find(|station| station.info.id == device).cloned()
    }

    fn stations_of(&self, devices: &runs::Devices) -> Vec<Arc<Station>> {
        lock(&self.stations)
            .iter()
            .filter(|station| devices.include(station.info.logical_id))
            .cloned()
            .collect()
    }

    /// Runs a job on several dump threads at once.
    fn ask_each<T: Send + 'static>(
        &self,
        stations: &[Arc<Station>],
        job: impl FnOnce(&mut Session) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Vec<Result<T, Error>> {
        wait_for(
            stations,
            stations.iter().map(|station| station.worker.submit(job.clone())).collect(),
        )
    }

    /// The same, keeping only the first failure.
    fn on_each(
        &self,
        stations: &[Arc<Station>],
        job: fn(&mut Session) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.ask_each(stations, job).into_iter().collect()
    }

    fn forward_host_events(&self, stopped: bool) {
        clerk::forward_host_events(&self.shared, &self.stations(), stopped);
    }

    fn write_meta(&self, finished: bool) -> Result<(), Error> {
        self.clerk.submit(move |clerk| clerk.write(finished)).wait().flatten()
    }

    /// Makes each device's window agree with who wants one.
    fn update_windows(&self) -> Result<(), Error> {
        // Jobs are queued under the lock, so that the last word reaches each device last.
        let control = lock(&self.control);
        let (start, stations) = (self.shared.settings.start, self.stations());
        let recording = control.wants_window(start, None);
        if self.shared.host.set_recording(recording) && !recording {
            self.forward_host_events(true);
        }
        let pending = stations.iter().map(|station| {
            let open = control.wants_window(start, station.info.logical_id);
            station.worker.submit(move |session| session.set_window(open))
        });
        let pending = pending.collect();
        drop(control);
        wait_for(&stations, pending).into_iter().collect()
    }

    /// Asks for a window, or stops asking. When one closes, its files are whole.
    pub fn hold(&self, holder: Holder, held: bool) -> Result<(), Error> {
        if matches!(holder, Holder::Application) {
            self.offer_callers_context();
        }
        lock(&self.control).held[holder as usize] = held;
        self.update_windows().and(if held { Ok(()) } else { self.write_meta(false) })
    }

    /// Gives the process a rank, in `sk_meta.json` and in every capture.
    pub fn set_rank(&self, rank: u32) -> Result<(), Error> {
        lock(&self.shared.process).rank = Some(rank);
        let restated = self.on_each(&self.stations(), |session| session.output.restate_identity());
        restated.and(self.write_meta(false))
    }

    /// Writes all that the devices have announced.
    pub fn flush(&self) -> Result<(), Error> {
        self.everywhere(Session::flush)
    }

    /// Reads and then empties every slot. No kernel may be running.
    pub fn empty_slots(&self) -> Result<(), Error> {
        self.everywhere(Session::empty_slots)
    }

    /// Saves a raw image of each device's buffer.
    pub fn save_images(&self) -> Result<(), Error> {
        self.everywhere(Session::save_image)
    }

    fn everywhere(&self, job: fn(&mut Session) -> Result<(), Error>) -> Result<(), Error> {
        self.offer_callers_context();
        self.forward_host_events(false);
        self.on_each(&self.stations(), job).and(self.write_meta(false))
    }

    /// Drains every device's tail and makes no further device call, until one is set up anew.
    pub fn retire_devices(&self) -> Result<(), Error> {
        self.offer_callers_context();
        self.forward_host_events(false);
        let stations = self.stations();
        // They stay in place meanwhile, so that a reset on another thread waits for this drain.
        let buffers: Vec<_> = stations
            .iter()
            .filter_map(|station| Some((station, lock(&station.buffer).clone()?)))
            .collect();
        let retired = self.on_each(&stations, Session::retire);
        buffers.iter().for_each(|(station, buffer)| station.withdraw(buffer));
        retired.and(self.write_meta(false))
    }

    /// Finishes every file and ends every thread. Buffers stay, since built graphs write to them.
    pub fn shutdown(&self) -> Result<(), Error> {
        if let Some(watch) = self.watch.get() {
            let _ = watch.submit(trigger::Watch::finish).wait();
            watch.quit();
        }
        self.offer_callers_context();
        lock(&self.control).closed = true;
        let closed = self.update_windows();
        // A profiler run whose stop never came gets its files now.
        self.follow_profiler(ProfilerCommand::Finalize, Path::new(""));
        let retired = self.retire_devices();
        let finished = self.write_meta(true);
        self.stations().iter().for_each(|station| station.worker.quit());
        self.clerk.quit();
        self.shared.feed.close();
        closed.and(retired).and(finished)
    }
}

fn wait_for<T>(
    stations: &[Arc<Station>],
    pending: Vec<Pending<Result<T, Error>>>,
) -> Vec<Result<T, Error>> {
    stations
        .iter()
        .zip(pending)
        .map(|(station, pending)| station.outcome(pending.wait()).flatten())
        .collect()
}
