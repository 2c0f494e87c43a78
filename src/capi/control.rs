//! Turning recording on and off, and asking how it is going.

use std::ffi::{c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use skprof_formats::data::Name;

use super::guard::{copy_for_caller, invalid, or_default_on_panic, put, put_sized, status, text};
use crate::api;
use crate::error::{Error, ErrorKind};

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn skprof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Reads the environment, and starts the recorder if SKPROF_SLOT_KIB or ASCEND_PROF_SK_ON asks for
/// it. Any thread may call it any number of times. It fails if profiling stays off, which the
/// caller can ignore: a cause other than SKPROF_DISABLED has been logged, and registration works
/// either way.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_init() -> c_int {
    status(api::init)
}

/// 1 if skprof_init has succeeded and skprof_shutdown has not been called since, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_is_enabled() -> c_int {
    or_default_on_panic(api::is_enabled).into()
}

/// Opens a window on every device, and returns once their slots are armed.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_start() -> c_int {
    status(api::start)
}

/// Closes the window, unless the profiler or a trigger holds it open too. Its files are then whole.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_stop() -> c_int {
    status(api::stop)
}

/// Writes every record that the devices have made visible, and sk_meta.json. With profiling off it
/// does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_flush() -> c_int {
    status(api::flush)
}

/// Reads and then empties every slot, losing nothing. The caller promises that no superkernel is
/// running on any device and that none starts before this returns.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_empty_slots() -> c_int {
    status(api::empty_slots)
}

/// Saves a raw image of each device's buffer in the output folder.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_save_gm_image() -> c_int {
    status(api::save_gm_image)
}

/// Saves the recent past of every rank as a snapshot, with the first 4 KiB of this reason. It
/// returns at once. The snapshot is written a moment later, or by the next skprof_flush, unless too
/// many have been asked for. Without SKPROF_KEEP it returns SKPROF_DISABLED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_save_snapshot(reason: *const c_char) -> c_int {
    // SAFETY: the header's conventions.
    status(|| api::save_snapshot(unsafe { text(reason, "reason") }?))
}

/// Drains every device, finishes the files and ends skprof's threads. It also happens at exit, and
/// is harmless when off. Names stay, and so do device buffers, which built graphs go on writing to.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_shutdown() -> c_int {
    status(api::shutdown)
}

/// Gives the process its rank, in place of any that the environment has. It works at any time,
/// also after recording has begun. Only the name of a folder that is already in use stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_set_rank(rank: u32) -> c_int {
    status(|| api::set_rank(rank))
}

/// Gives the folder that is being recorded into. Release it with skprof_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_output_dir(path: *mut *mut c_char) -> c_int {
    status(|| {
        let folder =
            api::output_dir().ok_or_else(|| Error::new(ErrorKind::Disabled, "profiling is off"))?;
        if path.is_null() {
            return Err(invalid("path is null"));
        }
        // SAFETY: the header's conventions.
        unsafe { put(path, copy_for_caller(folder.as_os_str().as_bytes())?.cast(), "path") }
    })
}

/// Releases what skprof has given to the caller. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_free(memory: *mut c_void) {
    // SAFETY: it is null or came from `copy_for_caller`.
    unsafe { libc::free(memory) };
}

/// A log level: what skprof is doing.
pub const SKPROF_LOG_INFO: c_int = 1;
/// A log level: records are, or may be, lost.
pub const SKPROF_LOG_WARNING: c_int = 2;
/// A log level: recording cannot go on.
pub const SKPROF_LOG_ERROR: c_int = 3;
const _: () = {
    use crate::LogLevel::*;
    assert!(
        Info as c_int == SKPROF_LOG_INFO
            && Warning as c_int == SKPROF_LOG_WARNING
            && Error as c_int == SKPROF_LOG_ERROR
    );
};

/// Receives one line, with no newline, from any thread. It must not throw or call skprof.
pub type skprof_log_callback =
    Option<unsafe extern "C" fn(level: c_int, line: *const c_char, user_data: *mut c_void)>;

/// Sends skprof's lines to a callback; with null, warnings and errors go to standard error. Once
/// this returns no thread is in the old callback, so call it with null before the logger dies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_set_log_callback(
    callback: skprof_log_callback,
    user_data: *mut c_void,
) -> c_int {
    let Some(callback) = callback else { return status(|| api::set_logger(None)) };
    // As a number, it can go to other threads.
    let user_data = user_data.expose_provenance();
    let logger = move |level: crate::LogLevel, line: &str| {
        let line = Name::new(line);
        let user_data = std::ptr::with_exposed_provenance_mut(user_data);
        // SAFETY: the caller gave both, for use from any thread. The line outlives the call.
        unsafe { callback(level as c_int, line.as_c_ptr(), user_data) };
    };
    status(|| api::set_logger(Some(Box::new(logger))))
}

/// Totals over all devices, as of their latest polls.
#[repr(C)]
pub struct skprof_stats {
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

/// Gives the totals; all zero with profiling off. `size` is `sizeof(skprof_stats)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_get_stats(out: *mut skprof_stats, size: usize) -> c_int {
    status(|| {
        let api::Stats {
            devices,
            records,
            lost_records,
            uncounted_gaps,
            full_slots,
            bytes_written,
            unrecorded_superkernels,
            dropped_host_events,
            unbalanced_ranges,
        } = api::stats();
        let stats = skprof_stats {
            devices,
            records,
            lost_records,
            uncounted_gaps,
            full_slots,
            bytes_written,
            unrecorded_superkernels,
            dropped_host_events,
            unbalanced_ranges,
        };
        // SAFETY: the header's conventions.
        unsafe { put_sized(out, size, &stats) }
    })
}
