//! Decides when to poll next.

use std::time::{Duration, Instant};

use super::slot::Slot;

/// The time between full polls when no slot can overflow through our fault.
pub const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(50);
const SHORTEST: Duration = Duration::from_micros(40);
/// Records a second that an idle core is assumed to be able to start at: five times the busiest
/// core of a real decode.
const BURST_RATE: f64 = 225_000.0;

pub struct Pace {
    /// Records in a slot, if they must be read in time.
    capacity: Option<u32>,
    /// Each slot's announced records at the last full poll, and its recent records a second.
    slots: Vec<(u64, f64)>,
    last_full_poll: Instant,
    interval: Duration,
}

impl Pace {
    pub fn new(slots: usize, capacity: Option<u32>) -> Self {
        Self {
            capacity,
            slots: vec![(0, 0.0); slots],
            last_full_poll: Instant::now(),
            interval: Duration::ZERO,
        }
    }

    pub fn full_poll_is_due(&self) -> bool {
        self.last_full_poll.elapsed() >= self.interval
    }

    /// Notes a full poll that began at `began`.
    pub fn measure(&mut self, began: Instant, slots: &[Box<dyn Slot>]) {
        let seconds = (began - self.last_full_poll).as_secs_f64().max(1e-6);
        // A rate rises at once and fades in about half a second, since steps come in bursts.
        let kept = (1.0 - 4.0 * seconds).max(0.0);
        let mut fastest = BURST_RATE;
        for ((seen, rate), slot) in self.slots.iter_mut().zip(slots) {
            let announced = slot.position().announced;
            *rate = (announced.saturating_sub(*seen) as f64 / seconds).max(*rate * kept);
            (*seen, fastest) = (announced, fastest.max(*rate));
        }
        self.last_full_poll = began;
        let quarter = self.capacity.map_or(LONGEST_POLL_INTERVAL, |capacity| {
            Duration::from_secs_f64(f64::from(capacity) / 4.0 / fastest)
        });
        self.interval = quarter.clamp(Duration::from_micros(250), LONGEST_POLL_INTERVAL);
    }

    /// The time until the next full poll, or half the time until some slot needs emptying.
    pub fn rest(&self, slots: &[Box<dyn Slot>]) -> Duration {
        // A nearly full slot of an idle core is looked at now and then, and not all the time.
        let until_full = slots
            .iter()
            .zip(&self.slots)
            .filter_map(|(slot, &(_, rate))| Some(f64::from(slot.room()? + 1) / rate.max(500.0)));
        let halfway = Duration::from_secs_f64(until_full.fold(1.0, f64::min) / 2.0);
        self.interval.saturating_sub(self.last_full_poll.elapsed()).min(halfway).max(SHORTEST)
    }
}
