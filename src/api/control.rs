//! Turning recording on and off, and asking how it is going.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::data::{Name, Rank};

use super::handover::Preload;
use super::process::process;
use crate::error::{Error, ErrorKind};
use crate::os;
use crate::recorder::{LogLevel, Recorder, Requester, Subscription};

/// Reads the environment, and starts the recorder if `SKPROF_SLOT_KIB` or `ASCEND_PROF_SK_ON` asks
/// for it. Any thread may call it any number of times.
///
/// It fails if profiling stays off. The caller can ignore that: a cause other than
/// [`ErrorKind::Disabled`] has been logged, and registration works either way.
pub fn init() -> Result<(), Error> {
    if let Some(preload) = Preload::find() {
        return preload.call(c"skprof_init");
    }
    process().init()
}

/// Whether [`init`] has succeeded and [`shutdown`] has not been called since.
pub fn is_enabled() -> bool {
    if let Some(preload) = Preload::find() {
        return preload.is_enabled();
    }
    process().recorder().is_some()
}

fn recorder() -> Result<Arc<Recorder>, Error> {
    process().recorder().ok_or_else(|| {
        Error::new(
            ErrorKind::Disabled,
            "profiling is off; set SKPROF_SLOT_KIB, or run under `skprof record`, and call skprof_init",
        )
    })
}

/// Runs the call with this C name, and shows it on its thread's track.
fn timed(name: &CStr, call: impl FnOnce(&Recorder) -> Result<(), Error>) -> Result<(), Error> {
    if let Some(preload) = Preload::find() {
        return preload.call(name);
    }
    let recorder = recorder()?;
    let start = os::host_time();
    let result = call(&recorder);
    recorder.shared.host.own_range(&name.to_string_lossy(), start);
    result
}

/// Opens a window on every device, and returns once their slots are armed.
pub fn start() -> Result<(), Error> {
    timed(c"skprof_start", |recorder| recorder.request_window(Requester::Application, true))
}

/// Closes the window, unless the profiler or a trigger holds it open too. Its files are then whole.
pub fn stop() -> Result<(), Error> {
    timed(c"skprof_stop", |recorder| recorder.request_window(Requester::Application, false))
}

/// Writes every record that the devices have made visible, and `sk_meta.json`. With profiling off
/// it does nothing.
pub fn flush() -> Result<(), Error> {
    if is_enabled() { timed(c"skprof_flush", Recorder::flush) } else { Ok(()) }
}

/// Reads and then empties every slot, losing nothing.
///
/// The caller promises that no superkernel is running on any device and that none starts before
/// this returns. If one does, records are lost without being counted.
pub fn empty_slots() -> Result<(), Error> {
    timed(c"skprof_empty_slots", Recorder::empty_slots)
}

/// Saves a raw image of each device's buffer as `sk_gm_device_<n>.bin`.
pub fn save_gm_image() -> Result<(), Error> {
    timed(c"skprof_save_gm_image", Recorder::save_images)
}

/// Saves the recent past of every rank as a snapshot, with the first 4 KiB of this reason.
///
/// It returns at once. The snapshot is written a moment later, or by the next [`flush`], unless
/// too many have been asked for. Without `SKPROF_KEEP` it fails with [`ErrorKind::Disabled`].
pub fn save_snapshot(reason: impl AsRef<[u8]>) -> Result<(), Error> {
    match Preload::find() {
        Some(preload) => preload.call_with_text(c"skprof_save_snapshot", &Name::new(reason)),
        None => recorder()?.save_snapshot(reason.as_ref()),
    }
}

/// Drains every device, finishes the files and ends skprof's threads. It also happens at exit.
/// Names stay, and so do device buffers, since built graphs go on writing to them.
pub fn shutdown() -> Result<(), Error> {
    if let Some(preload) = Preload::find() {
        return preload.call(c"skprof_shutdown");
    }
    process().shutdown()
}

/// Gives the process its rank, in place of any that the environment has. It works at any time,
/// also after recording has begun. Only the name of a folder that is already in use stays as it is.
pub fn set_rank(rank: u32) -> Result<(), Error> {
    if let Some(preload) = Preload::find() {
        return preload.set_rank(rank);
    }
    process().set_rank(Rank(rank))
}

/// The folder that is being recorded into.
pub fn output_dir() -> Option<PathBuf> {
    if let Some(preload) = Preload::find() {
        return preload.output_dir();
    }
    process().recorder().map(|recorder| recorder.folder())
}

/// Subscribes to validated batches, through a queue with room for `capacity` (1 to 65,536).
pub fn subscribe(capacity: usize) -> Result<Subscription, Error> {
    if !(1..=65_536).contains(&capacity) {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "a subscription's capacity must be from 1 to 65,536 batches",
        ));
    }
    if Preload::find().is_some() {
        return Err(Error::new(
            ErrorKind::Disabled,
            "skprof's preload has this process's recorder; call its own skprof_subscribe, which dlsym finds",
        ));
    }
    Ok(recorder()?.shared.feed.subscribe(capacity))
}

/// Sends skprof's lines to `logger`, or with `None` to standard error. It is called from any
/// thread, and must not call skprof. Once this returns, no thread is in the old logger.
#[allow(clippy::type_complexity, reason = "an alias would be one more public name")]
pub fn set_logger(logger: Option<Box<dyn Fn(LogLevel, &str) + Send + Sync>>) -> Result<(), Error> {
    let has_logger = logger.is_some();
    process().set_logger(logger)?;
    match Preload::find() {
        Some(preload) => preload.log_through_this_copy(has_logger),
        None => Ok(()),
    }
}

/// Totals over all devices, as of their latest polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Devices that have been given a buffer.
    pub devices: u64,
    /// Records written.
    pub records: u64,
    /// Records known to be missing.
    pub lost_records: u64,
    /// Gaps that hide an unknown number of further records.
    pub uncounted_gaps: u64,
    /// Slots that filled and stayed full.
    pub full_slots: u64,
    /// Bytes written to captures and traces.
    pub bytes_written: u64,
    /// Superkernels that a failure left disabled.
    pub unrecorded_superkernels: u64,
    /// Host events that came faster than they could be stored.
    pub dropped_host_events: u64,
    /// Pops with no push, and ranges that a stop or the end of their thread closed.
    pub unbalanced_ranges: u64,
}

/// The totals; all zero with profiling off.
pub fn stats() -> Stats {
    if let Some(preload) = Preload::find() {
        return preload.stats();
    }
    let Some(recorder) = process().recorder() else { return Stats::default() };
    let shared = &recorder.shared;
    let host_loss = shared.host.loss();
    let mut stats = Stats {
        bytes_written: shared.disk_spent.load(Relaxed),
        unrecorded_superkernels: shared.unrecorded.total(),
        dropped_host_events: host_loss.dropped,
        unbalanced_ranges: host_loss.unbalanced,
        ..Stats::default()
    };
    for tally in recorder.devices().into_iter().filter_map(|device| device.recorded) {
        stats.devices += 1;
        stats.records += tally.records;
        stats.lost_records += tally.loss.counted_records;
        stats.uncounted_gaps += tally.loss.uncounted_gaps;
        stats.full_slots += tally.loss.full_slots.len() as u64;
    }
    stats
}
