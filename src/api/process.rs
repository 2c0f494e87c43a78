//! The state that a process has one of, and the hooks that end its recording in time.

use std::panic::catch_unwind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, RwLock, TryLockError};
use std::time::Duration;

use skprof_formats::data::{Rank, UnrecordedCause};

use super::library::Library;
use crate::device::{
    Acl, DeviceLife, Driver, Ending, FailedTask, Listener, Msprof, ProfilerCommand, TaskFailures,
};
use crate::error::{Error, ErrorKind};
use crate::os::{self, AwakeTime, ForkLocal, lock};
use crate::recorder::{
    Gate, Log, LogLevel, LogSink, Recorder, Registry, STUCK_AFTER, Settings, ThreadBuffer,
};

static PROCESS: ForkLocal<Process> = ForkLocal::new();
/// Whether host events are wanted.
pub static GATE: Gate = Gate::new();
/// A device buffer was asked for, here or in a process that this one was forked from.
static DEVICE_USED: AtomicBool = AtomicBool::new(false);
/// This process must not record: it is exiting, or its parent had a device when it forked.
/// The lock of `turn` orders it: an exit sets it and then takes that lock, and init reads it within.
static MUST_NOT_RECORD: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Process {
    pub registry: Arc<Registry>,
    logger: RwLock<Option<Box<LogSink>>>,
    recorder: Mutex<Option<Arc<Recorder>>>,
    /// Held through init and shutdown.
    turn: Mutex<()>,
    /// The latest reason for staying off that was logged.
    logged_failure: Mutex<Option<String>>,
    acl: Library<Arc<Acl>>,
    msprof: Library<Msprof>,
    /// The hooks outlive a shutdown, so a later init finds them in place.
    has_hooks: AtomicBool,
    has_failure_hook: AtomicBool,
    /// The rank that the application has set.
    rank: Mutex<Option<Rank>>,
    /// Launches that have been built. A recorder that starts later has none of them.
    /// It is used under the lock of `recorder`, so that one built during a start is counted once.
    launches_built: AtomicU64,
    /// The profiler may have been running when we registered, and has sent no start since.
    expects_replay: AtomicBool,
}

/// This process's state.
pub fn process() -> &'static Process {
    extern "C" fn in_child() {
        PROCESS.forget();
        GATE.reset();
        MUST_NOT_RECORD.store(DEVICE_USED.load(Relaxed), Relaxed);
    }
    PROCESS.get_or_make(|| {
        os::on_fork_in_child(in_child);
        Process::default()
    })
}

/// Lends the calling thread's buffer of host events, if there is a recorder.
#[inline]
pub fn with_thread_buffer(work: impl FnOnce(&mut ThreadBuffer)) {
    let join = || process().recorder().map(|recorder| recorder.shared.host.join());
    GATE.with_buffer(join, work);
}

extern "C" fn at_exit() {
    MUST_NOT_RECORD.store(true, Relaxed);
    // The failures have been logged. A forked child finds no state, or only its own.
    let _ = catch_unwind(|| PROCESS.get().map(Process::shutdown));
}

impl Process {
    /// The recorder, while profiling is on.
    pub fn recorder(&self) -> Option<Arc<Recorder>> {
        lock(&self.recorder).clone()
    }

    /// Where lines go: the application's logger, or else standard error from warnings up.
    pub fn log(&'static self) -> Log {
        Log(Arc::new(|level, line| {
            // Only a change of logger holds this for writing, and only for a moment.
            match self.logger.read().as_deref() {
                Ok(Some(logger)) => logger(level, line),
                _ if level >= LogLevel::Warning => {
                    os::write_to_stderr(&format!("skprof: {line}\n"))
                }
                _ => {}
            }
        }))
    }

    /// Replaces the logger once no thread is in the old one.
    pub fn set_logger(&self, logger: Option<Box<LogSink>>) -> Result<(), Error> {
        let since = AwakeTime::now();
        loop {
            match self.logger.try_write() {
                Ok(mut slot) => {
                    *slot = logger;
                    break Ok(());
                }
                Err(TryLockError::WouldBlock) if since.elapsed() < STUCK_AFTER => {
                    std::thread::sleep(Duration::from_micros(100))
                }
                Err(_) => {
                    break Err(Error::new(
                        ErrorKind::Timeout,
                        "a thread is still in the old log callback",
                    ));
                }
            }
        }
    }

    pub fn acl(&self) -> Result<&Arc<Acl>, Error> {
        self.acl
            .get(|| Acl::load().map(Arc::new))
            .map_err(|message| Error::new(ErrorKind::NoDevice, message))
    }

    pub fn msprof(&self) -> Result<&Msprof, String> {
        self.msprof.get(Msprof::load)
    }

    fn take_turn(&self) -> Result<MutexGuard<'_, ()>, Error> {
        os::lock_within(&self.turn, 4 * STUCK_AFTER).ok_or_else(|| {
            Error::new(ErrorKind::Timeout, "another thread is still starting or stopping skprof")
        })
    }

    pub fn init(&'static self) -> Result<(), Error> {
        if self.recorder().is_some() {
            return Ok(());
        }
        let _turn = self.take_turn()?;
        if self.recorder().is_some() {
            return Ok(());
        }
        self.start_recorder().inspect_err(|error| self.log_failure_to_start(error))
    }

    /// A compiler calls init for every superkernel, so the same reason is logged only once.
    fn log_failure_to_start(&'static self, error: &Error) {
        if error.kind() == ErrorKind::Disabled {
            return;
        }
        let reason = error.to_string();
        let logged_before = lock(&self.logged_failure).replace(reason.clone());
        if logged_before.as_ref() != Some(&reason) {
            self.log().say(LogLevel::Error, format_args!("profiling is off: {reason}"));
        }
    }

    fn start_recorder(&'static self) -> Result<(), Error> {
        let off = |why| Error::new(ErrorKind::Disabled, format!("profiling is off: {why}"));
        let rank = *lock(&self.rank);
        let settings = match rank {
            Some(rank) => Settings::from_env_with_rank(rank)?,
            None => Settings::from_env()?,
        };
        let Some(settings) = settings else {
            return Err(off("set ASCEND_PROF_SK_ON or SKPROF_SLOT_KIB to the KiB for each core"));
        };
        if MUST_NOT_RECORD.load(Relaxed) {
            return Err(off("this process is exiting, or was forked from one that used a device"));
        }
        self.acl.forget_failure();
        self.msprof.forget_failure();
        let acl = self.acl()?;
        let log = self.log();
        let modes = format!(
            "{} KiB a core, start {}, buffer {}",
            settings.slot_bytes / 1024,
            settings.start.name(),
            settings.buffer.name()
        );
        let recorder =
            Recorder::start(settings, acl.clone(), self.registry.clone(), log.clone(), &GATE)?;
        log.say(
            LogLevel::Info,
            format_args!("recording into {} ({modes})", recorder.folder().display()),
        );
        let earlier = {
            let mut slot = lock(&self.recorder);
            *slot = Some(recorder.clone());
            self.launches_built.load(Relaxed)
        };
        if earlier > 0 {
            recorder.shared.unrecorded.add(UnrecordedCause::BuiltEarlier, earlier);
            log.warn(format_args!(
                "{earlier} superkernels were built before this recording began, \
                 and are not in it; call skprof_init first"
            ));
        }
        if !self.has_hooks.swap(true, Relaxed) {
            self.install_hooks(acl, &log);
        }
        if recorder.shared.settings.keep.is_some_and(|keep| keep.save_on.exception)
            && !self.has_failure_hook.swap(true, Relaxed)
            && let Err(error) = acl.follow_task_failures::<Hooks>()
        {
            log.warn(format_args!("an exception will save no snapshot: {error}"));
        }
        Ok(())
    }

    /// Asks to be told of the process's exit, of device resets and of profiler runs.
    fn install_hooks(&self, acl: &Acl, log: &Log) {
        os::stay_loaded();
        os::at_exit(at_exit);
        for error in acl.follow_devices::<Hooks>() {
            log.warn(format_args!(
                "{error}; call skprof_shutdown before resetting a device or finalising ACL"
            ));
        }
        let profiler_has_run = self.msprof().is_ok_and(|msprof| msprof.path() != Path::new(""));
        self.expects_replay.store(profiler_has_run, Relaxed);
        // This comes last, since the profiler may replay a start at once on another thread.
        match self.msprof().map(|msprof| msprof.listen::<Hooks>()) {
            Ok(true) => {}
            Ok(false) => log.warn(
                "profiler runs are not followed: MsprofRegisterCallback is missing or failed",
            ),
            Err(message) => log.warn(format_args!("profiler runs are not followed: {message}")),
        }
    }

    pub fn set_rank(&self, rank: Rank) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        *lock(&self.rank) = Some(rank);
        match self.recorder() {
            Some(recorder) => recorder.set_rank(rank),
            None => Ok(()),
        }
    }

    /// Counts a launch that has been built. A recorder may have started since it found none.
    pub fn note_launch_built(&self, found_recorder: bool) {
        let recorder = lock(&self.recorder);
        self.launches_built.fetch_add(1, Relaxed);
        if !found_recorder && let Some(recorder) = &*recorder {
            recorder.shared.unrecorded.add(UnrecordedCause::BuiltEarlier, 1);
        }
    }

    /// Call this when a registration has used a device.
    pub fn note_device_use(&self) {
        if !DEVICE_USED.swap(true, Relaxed) {
            // The runtime makes some of its statics on first use. This handler runs before those die.
            os::at_exit(at_exit);
        }
    }

    pub fn shutdown(&self) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        // It stays in place meanwhile, so that a reset on another thread still waits for the drain.
        let Some(recorder) = self.recorder() else { return Ok(()) };
        let result = recorder.shutdown();
        GATE.reset();
        *lock(&self.recorder) = None;
        result
    }
}

struct Hooks;

fn with_recorder(work: impl FnOnce(&Process, &Recorder)) {
    if let Some(process) = PROCESS.get()
        && let Some(recorder) = process.recorder()
    {
        work(process, &recorder);
    }
}

impl DeviceLife for Hooks {
    fn before_open(device: i32) {
        with_recorder(|_, recorder| recorder.before_device_opens(device));
    }

    fn before_reset(device: i32) {
        with_recorder(|_, recorder| recorder.before_context_ends(device, Ending::Reset));
    }

    fn after_reset(device: i32) {
        with_recorder(|_, recorder| recorder.after_context_ended(device, Ending::Reset));
    }

    fn at_finalize() {
        // The failures have been logged, and the runtime must be told of none.
        with_recorder(|_, recorder| drop(recorder.retire_devices()));
    }
}

impl TaskFailures for Hooks {
    fn task_failed(task: FailedTask) {
        with_recorder(|_, recorder| recorder.save_for_exception(task));
    }
}

impl Listener for Hooks {
    fn command(mut command: ProfilerCommand) {
        with_recorder(|process, recorder| {
            // A replay, which comes on a thread with no context, may name only the last device.
            if let ProfilerCommand::Start(switch) = &mut command
                && process.expects_replay.swap(false, Relaxed)
                && process.acl().is_ok_and(|acl| acl.current_context().is_err())
            {
                switch.devices.clear();
            }
            let run_folder = process.msprof().map(Msprof::path).unwrap_or_default();
            recorder.follow_profiler(command, &run_folder);
        });
    }
}
