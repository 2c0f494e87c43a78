//! What it takes to live in someone else's process. The `unsafe` calls to libc are here.
#![allow(unsafe_code, reason = "calls to libc")]

mod awake;
#[cfg(any(skprof_preload, test))]
mod finisher;
mod fork;
mod guard;
mod loader;
mod reserve;
mod signals;
mod sync;

use std::ffi::CStr;
use std::time::{SystemTime, UNIX_EPOCH};

use skprof_formats::data::{HostTime, WallTime};

pub use awake::{AwakeTime, SharedAwakeTime};
#[cfg(any(skprof_preload, test))]
pub use finisher::Finisher;
pub use fork::{ForkLocal, on_fork_in_child};
pub use guard::or_default_on_panic;
#[cfg(skprof_preload)]
pub use loader::next_definition;
pub use loader::{LoadedObject, stay_loaded};
pub use reserve::Reservation;
#[cfg(feature = "cli")]
pub use signals::set_of;
pub use signals::{spawn, without_io_signals, write_to_stderr};
pub use sync::{lock, lock_within};

/// `CLOCK_MONOTONIC_RAW`, the clock that CANN's profiler puts host events on.
#[inline]
pub fn host_time() -> HostTime {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    HostTime::from_ns(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
}

/// The wall clock. One that is set before the Unix epoch reads as the epoch.
pub fn wall_time() -> WallTime {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    WallTime::from_ns(since_epoch.as_nanos() as u64)
}

/// The calling thread's id.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

fn text_from(fill: impl FnOnce(&mut [u8; 256])) -> String {
    let mut bytes = [0; 256];
    fill(&mut bytes);
    CStr::from_bytes_until_nul(&bytes)
        .map(|text| text.to_string_lossy().into_owned())
        .unwrap_or_default()
}

/// The name that the operating system has for the calling thread.
pub fn thread_name() -> String {
    text_from(|bytes| {
        // SAFETY: the call writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, bytes.as_mut_ptr()) };
    })
}

/// The host's name.
pub fn host_name() -> String {
    text_from(|bytes| {
        // SAFETY: the call writes no more than the length that it is given.
        unsafe { libc::gethostname(bytes.as_mut_ptr().cast(), bytes.len() - 1) };
    })
}

/// Runs `handler` at `exit`, before the destructors of everything that exists by now.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: `stay_loaded` keeps the handler's code mapped.
    unsafe { libc::atexit(handler) };
}
