//! The flags that make a call nearly free while nothing is recorded.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{Membership, ThreadBuffer};
use crate::os::lock;

/// The bit of [`Gate::log`] that says whether host events are wanted.
const OPEN_BIT: u32 = 1;
/// Closed, and with a number that no log has.
const NO_LOG: u32 = 0;

/// What the application's threads look at before they do any work for us.
///
/// Its flags are relaxed, since they publish no data: a thread that finds the gate open reaches the
/// log and its buffer only through locks.
#[derive(Default)]
pub struct Gate {
    /// [`OPEN_BIT`], and above it the number of the log behind the gate. They share a word so that
    /// they change together.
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
            log: AtomicU32::new(NO_LOG),
            calls_are_useful: AtomicBool::new(false),
            awaits_profiler: AtomicBool::new(false),
        }
    }

    /// All that a call costs while nothing is recorded.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.log.load(Relaxed) & OPEN_BIT != 0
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
        let open_bit = if open { OPEN_BIT } else { 0 };
        let before = self.log.swap((log << 1) | open_bit, Relaxed);
        before & OPEN_BIT != 0
    }

    /// Closes it and forgets its log.
    pub fn reset(&self) {
        self.log.store(NO_LOG, Relaxed);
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
        thread_local! {
            static MEMBERSHIP: RefCell<Option<Membership>> = const { RefCell::new(None) };
        }
        let log = self.log.load(Relaxed) >> 1;
        // A thread that is already destroying its locals records nothing.
        let _ = MEMBERSHIP.try_with(|cell| {
            let Ok(mut membership) = cell.try_borrow_mut() else { return };
            if membership.as_ref().is_none_or(|membership| membership.log != log) {
                *membership = join();
            }
            if let Some(membership) = &*membership {
                work(&mut lock(&membership.thread.buffer));
            }
        });
    }
}
