//! A rank's three clocks. The simulation itself counts nanoseconds since the job began.

use fastrand::Rng;
use skprof_kernel_abi::Chip;

const HOST_AT_START_NS: u64 = 5 * 86_400 * 1_000_000_000;
const WALL_AT_START_NS: u64 = 1_789_567_953_000_000_000;
const LEAST_COUNTER_NS: u64 = 3 * 86_400 * 1_000_000_000;
/// The counters of two real dies were seen this far apart.
const COUNTER_SPREAD_NS: u64 = 11_560_000_000;
const READ_ERROR_NS: u64 = 750;

/// How a device's counter relates to its host's clocks. None of them drifts.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    counter_at_start_ns: u64,
}

/// One instant on three clocks, as a host reads it.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    /// The device's counter.
    pub counter_ns: u64,
    /// The host's `CLOCK_MONOTONIC_RAW`.
    pub host_ns: u64,
    /// The host's wall clock.
    pub wall_ns: u64,
    /// The most that the host's two are off.
    pub error_ns: u64,
}

impl Clock {
    pub(super) fn new(chip: Chip, rng: &mut Rng) -> Self {
        let counter_ns = LEAST_COUNTER_NS + rng.u64(..COUNTER_SPREAD_NS);
        Self { counter_at_start_ns: counter_ns.next_multiple_of(chip.ns_per_tick()) }
    }

    /// The counter, so long after the job began.
    pub(super) fn counter_ns(self, job_ns: u64) -> u64 {
        self.counter_at_start_ns + job_ns
    }

    /// The true wall time at which the counter reads this. It is the same for all ranks.
    pub fn wall_ns(self, counter_ns: u64) -> u64 {
        WALL_AT_START_NS + (counter_ns - self.counter_at_start_ns)
    }

    pub(super) fn read(self, job_ns: u64, rng: &mut Rng) -> ClockReading {
        let late_ns = rng.u64(..=READ_ERROR_NS);
        ClockReading {
            counter_ns: self.counter_ns(job_ns),
            host_ns: HOST_AT_START_NS + job_ns + late_ns,
            wall_ns: WALL_AT_START_NS + job_ns + late_ns,
            error_ns: READ_ERROR_NS,
        }
    }
}
