//! Finishes the files of a process that leaves by `_exit`, which runs no exit handler.
//!
//! Every worker that Python forks leaves that way. But so may a signal handler, which can take no
//! lock, and the child of a `vfork`, which shares our memory. So a thread of ours does the work,
//! and `_exit` only wakes it and waits.
#![allow(unsafe_code, reason = "a C function")]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::api;
use crate::os::{Finisher, ForkLocal};

/// The exiting thread may hold a lock that ours needs.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The process that has the thread; 0 if none has. A forked child has none of its parent's threads.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FINISHER: ForkLocal<OnceLock<Finisher>> = ForkLocal::new();

/// Call this once the recorder has started.
pub fn finish_files_at_quick_exit() {
    let pid = std::process::id();
    if OWNER.swap(pid, SeqCst) == pid {
        return;
    }
    FINISHER.forget();
    // The failures have been logged.
    let finisher = Finisher::spawn(|| drop(api::shutdown()));
    // Without the thread, such an exit leaves a capture that reads as cut.
    if let Ok(finisher) = finisher {
        FINISHER.get_or_make(OnceLock::new).get_or_init(|| finisher);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn _exit(status: c_int) -> ! {
    if OWNER.load(SeqCst) == std::process::id()
        && let Some(finisher) = FINISHER.get().and_then(OnceLock::get)
    {
        finisher.finish_within(LONGEST_WAIT);
    }
    unsafe extern "C" {
        /// The same function under its other name. Looking one up is not safe in a signal handler.
        safe fn _Exit(status: c_int) -> !;
    }
    _Exit(status)
}
