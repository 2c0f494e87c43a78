//! Global state that a forked child does not inherit.
//!
//! A child gets our locks as they were, possibly held, and none of the threads that would release
//! them. So it forgets the state, without dropping it, and starts anew.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A global that is made on first use and is never dropped.
pub struct ForkLocal<T>(AtomicPtr<T>, PhantomData<T>);

impl<T: Sync> ForkLocal<T> {
    /// One with no value yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// The value, if there is one.
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or comes from a leaked box.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    /// The value. Threads that race may each call `make`; no lock is taken that a fork could copy.
    pub fn get_or_make(&self, make: impl FnOnce() -> T) -> &'static T {
        if let Some(value) = self.get() {
            return value;
        }
        let ours = Box::into_raw(Box::new(make()));
        let winner = self
            .0
            .compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire)
            .map_or_else(
                |theirs| {
                    // SAFETY: `ours` came from a box above and was not shared.
                    drop(unsafe { Box::from_raw(ours) });
                    theirs
                },
                |_| ours,
            );
        // SAFETY: as in `get`.
        unsafe { &*winner }
    }

    /// Leaks the value, so that the next use makes another.
    pub fn forget(&self) {
        self.0.store(ptr::null_mut(), Ordering::Release);
    }
}

/// Runs `handler` in the child of every later `fork`. It may do no more than store to atomics.
pub fn on_fork_in_child(handler: extern "C" fn()) {
    // SAFETY: registering has no precondition.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
