//! A clock that stands still while the process does, as under SIGSTOP, a debugger or a freezer.
//!
//! Waits are bounded on it. On any other clock, a thread that wakes from such a pause finds that
//! the one it waits for has been silent for all of it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::host_time;

/// The most that the clock advances between two readings. Whoever waits must read it more often.
const LONGEST_STEP_NS: u64 = 500_000_000;

static CLOCK: Clock = Clock::new();

struct Clock {
    last_reading_ns: AtomicU64,
    awake_ns: AtomicU64,
}

impl Clock {
    const fn new() -> Self {
        Self { last_reading_ns: AtomicU64::new(0), awake_ns: AtomicU64::new(0) }
    }

    /// Relaxed will do: no other data hangs on the time, and every difference of times saturates.
    fn read(&self, host_ns: u64) -> AwakeTime {
        let previous_ns = self.last_reading_ns.fetch_max(host_ns, Relaxed);
        let step_ns = host_ns.saturating_sub(previous_ns).min(LONGEST_STEP_NS);
        AwakeTime(self.awake_ns.fetch_add(step_ns, Relaxed) + step_ns)
    }
}

/// An instant on that clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AwakeTime(u64);

impl AwakeTime {
    /// Reads the clock. It takes no lock.
    pub fn now() -> Self {
        CLOCK.read(host_time().ns())
    }

    /// The time that has passed since.
    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }

    /// The time from `earlier` to this; none if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// An instant that one thread sets and others read.
#[derive(Default)]
pub struct SharedAwakeTime(AtomicU64);

impl SharedAwakeTime {
    /// Sets it.
    pub fn set(&self, time: AwakeTime) {
        self.0.store(time.0, Relaxed);
    }

    /// Reads it.
    pub fn get(&self) -> AwakeTime {
        AwakeTime(self.0.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_steps_count_in_full_and_a_pause_hardly_at_all() {
        let clock = Clock::new();
        let read = |host_ms: u64| clock.read(host_ms * 1_000_000);
        let start = read(7_000);
        let awake_ms = [7_200, 7_400, 7_300, 3_600_000, 3_600_100]
            .map(|host_ms| read(host_ms).since(start).as_millis());
        assert_eq!(awake_ms, [200, 400, 400, 900, 1000]);
    }
}
