//! The flags that make a call nearly free while nothing is recorded.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{Membership, ThreadBuffer};
use crate::os::lock;

/// What the application's threads look at before they do any work for us.
#[derive(Default)]
pub struct Gate {
    /// Bit 0 says whether host events are wanted. The other bits number the log that wants
    /// them, and are 0 if there is none.
    log: AtomicU32,
    /// Some device can still record, so runtime calls would have device work beside them.
    calls_are_useful: AtomicBool,
    /// A profiler run is warming up, and its true start comes with no callback.
    awaits_profiler: AtomicBool,
}

impl Gate {
    /// A gate with no log behind it.
    pub const fn new() -> Self {
        Self {
            log: AtomicU32::new(0),
            calls_are_useful: AtomicBool::new(false),
            awaits_profiler: AtomicBool::new(false),
        }
    }

    /// All that a call costs while nothing is recorded.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.log.load(Relaxed) & 1 != 0
    }

    /// Whether runtime calls are wanted.
    #[cfg(skprof_preload)]
    #[inline]
    pub fn wants_calls(&self) -> bool {
        self.is_open() && self.calls_are_useful.load(Relaxed)
    }

    /// Says whether some device can still record.
    pub fn set_calls_are_useful(&self, useful: bool) {
        self.calls_are_useful.store(useful, Relaxed);
    }

    /// Whether a profiler run is warming up.
    #[inline]
    pub fn awaits_profiler(&self) -> bool {
        self.awaits_profiler.load(Relaxed)
    }

    /// Says whether one is.
    pub fn set_awaits_profiler(&self, awaits: bool) {
        self.awaits_profiler.store(awaits, Relaxed);
    }

    /// Opens or closes it for the log with this number, and says whether it was open.
    pub(super) fn set(&self, log: u32, open: bool) -> bool {
        self.log.swap(log << 1 | u32::from(open), Relaxed) & 1 != 0
    }

    /// Closes it and forgets its log.
    pub fn reset(&self) {
        self.log.store(0, Relaxed);
        self.set_calls_are_useful(false);
        self.set_awaits_profiler(false);
    }

    /// Lends the calling thread's buffer. On a thread's first call, `join` must call
    /// [`super::HostLog::join`] on this gate's log.
    #[inline]
    pub fn with_buffer(
        &self,
        join: impl FnOnce() -> Option<Membership>,
        work: impl FnOnce(&mut ThreadBuffer),
    ) {
        thread_local!(static MEMBERSHIP: RefCell<Option<Membership>> = const { RefCell::new(None) });
        let log = self.log.load(Relaxed) >> 1;
        // A thread that is already destroying its locals records nothing.
        let _ = MEMBERSHIP.try_with(|cell| {
            let Ok(mut membership) = cell.try_borrow_mut() else { return };
            if membership.as_ref().is_none_or(|it| it.log != log) {
                *membership = join();
            }
            if let Some(membership) = &*membership {
                work(&mut lock(&membership.thread.buffer));
            }
        });
    }
}
