//! Lets a thread that is closing a device stop our calls to it, and wait for those under way.
//!
//! A flag alone would not do: a thread could pass the check, and then call during the reset.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::os::AwakeTime;

/// A call that takes longer than this is stuck, and the application must not be held up by it.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The calls to one device.
#[derive(Default)]
pub struct Calls {
    forbidden: AtomicBool,
    under_way: AtomicUsize,
}

/// Lends what makes a call, for as long as the call is under way.
pub struct Permit<'a, T: ?Sized> {
    calls: &'a Calls,
    lent: &'a T,
}

impl Calls {
    /// A permit to use `lent`, unless calls are forbidden.
    pub fn permit<'a, T: ?Sized>(&'a self, lent: &'a T) -> Option<Permit<'a, T>> {
        // Counting comes before checking, and `forbid` does the reverse, so one sees the other.
        // That takes SeqCst on all four: anything weaker lets a load pass the write before it.
        self.under_way.fetch_add(1, SeqCst);
        let permit = Permit { calls: self, lent };
        (!self.are_forbidden()).then_some(permit)
    }

    /// Gives no further permit, and waits for those that are out.
    pub fn forbid(&self) {
        if self.forbidden.swap(true, SeqCst) {
            return;
        }
        let since = AwakeTime::now();
        while self.under_way.load(SeqCst) > 0 && since.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Whether [`Self::forbid`] has been called.
    pub fn are_forbidden(&self) -> bool {
        self.forbidden.load(SeqCst)
    }
}

impl<T: ?Sized> Deref for Permit<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.lent
    }
}

impl<T: ?Sized> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.calls.under_way.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forbidding_waits_for_a_call_that_has_passed_the_check() {
        let calls = Calls::default();
        let call_has_ended = AtomicBool::new(false);
        let permit = calls.permit(&call_has_ended).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                calls.forbid();
                assert!(call_has_ended.load(SeqCst));
            });
            while !calls.are_forbidden() {
                std::thread::yield_now();
            }
            assert!(calls.permit(&()).is_none());
            // Time for a `forbid` that does not wait to show it.
            std::thread::sleep(Duration::from_millis(20));
            permit.store(true, SeqCst);
            drop(permit);
        });
    }
}
