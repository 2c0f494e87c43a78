//! Decides when to poll next. There is no I/O and no clock here.
//!
//! A full poll reads every slot, and comes four times in the time that the fastest core needs to
//! fill one. Between full polls, a slot that must be emptied is looked at ever more often as it
//! nears full. At 1,000 records a second with room for 80, that is after 40 ms, then 20, then 10.

use std::time::{Duration, Instant};

use super::slot::Slot;

/// The time between full polls when no slot can overflow through our fault.
pub const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(50);
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_micros(250);
const SHORTEST_REST: Duration = Duration::from_micros(40);
/// Records a second that an idle core is assumed to be able to start at: five times the busiest
/// core of a real decode.
const BURST_RATE: f64 = 225_000.0;
/// Records a second that any core is taken to write, so that a nearly full slot of an idle core is
/// still looked at now and then.
const IDLE_RATE: f64 = 500.0;

/// How fast one slot fills.
#[derive(Clone, Copy, Default)]
struct FillRate {
    /// Its announced records at the last full poll.
    announced: u64,
    records_per_second: f64,
}

/// The schedule of one buffer's polls.
pub struct Pace {
    /// Records in a slot, if they must be read in time.
    capacity: Option<u32>,
    rates: Vec<FillRate>,
    last_full_poll: Instant,
    interval: Duration,
}

impl Pace {
    /// A pace whose first full poll is due at once.
    pub fn new(slots: usize, capacity: Option<u32>, now: Instant) -> Self {
        Self {
            capacity,
            rates: vec![FillRate::default(); slots],
            last_full_poll: now,
            interval: Duration::ZERO,
        }
    }

    pub fn full_poll_is_due(&self, now: Instant) -> bool {
        now >= self.last_full_poll + self.interval
    }

    /// Notes a full poll that began at `began`.
    pub fn note_full_poll(&mut self, began: Instant, slots: &[Slot]) {
        let seconds = (began - self.last_full_poll).as_secs_f64().max(1e-6);
        // A rate rises at once and fades in about half a second, since steps come in bursts.
        let share_kept = (1.0 - 4.0 * seconds).max(0.0);
        let mut fastest = BURST_RATE;
        for (rate, slot) in self.rates.iter_mut().zip(slots) {
            let announced = slot.position().announced;
            let measured = announced.saturating_sub(rate.announced) as f64 / seconds;
            let faded = rate.records_per_second * share_kept;
            *rate = FillRate { announced, records_per_second: measured.max(faded) };
            fastest = fastest.max(rate.records_per_second);
        }
        self.last_full_poll = began;
        let interval = match self.capacity {
            Some(capacity) => Duration::from_secs_f64(f64::from(capacity) / 4.0 / fastest),
            None => LONGEST_POLL_INTERVAL,
        };
        self.interval = interval.clamp(SHORTEST_POLL_INTERVAL, LONGEST_POLL_INTERVAL);
    }

    /// The time until the next full poll, or half the time until some slot needs emptying.
    pub fn rest(&self, slots: &[Slot], now: Instant) -> Duration {
        let mut rest = (self.last_full_poll + self.interval).saturating_duration_since(now);
        let seconds_until_full = slots.iter().zip(&self.rates).filter_map(|(slot, rate)| {
            Some(f64::from(slot.room()? + 1) / rate.records_per_second.max(IDLE_RATE))
        });
        if let Some(soonest) = seconds_until_full.reduce(f64::min) {
            rest = rest.min(Duration::from_secs_f64(soonest / 2.0));
        }
        rest.max(SHORTEST_REST)
    }
}
