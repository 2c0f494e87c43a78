//! Decides when to poll next. There is no I/O and no clock here.
//!
//! A full poll reads every slot, and comes four times in the time that the fastest core needs to
//! fill one. Between full polls, a slot that must be emptied is looked at ever more often as it
//! nears full. At 1,000 records a second with room for 80, that is after 40 ms, then 20, then 10.

use std::time::{Duration, Instant};

/// The time between full polls when no slot can overflow through our fault.
pub const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(50);
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_micros(250);
const SHORTEST_WAIT: Duration = Duration::from_micros(40);
/// Full polls in the time that the fastest core needs to fill its slot.
const POLLS_PER_FILLING: f64 = 4.0;
/// Steps come in bursts, so a rate rises at once and fades only in about so many seconds.
const FADING_SECONDS: f64 = 0.25;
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

    /// Notes a full poll that began at `began`, and each slot's announced records since set-up.
    pub fn note_full_poll(&mut self, began: Instant, announced: impl IntoIterator<Item = u64>) {
        let elapsed = (began - self.last_full_poll).max(Duration::from_micros(1));
        let seconds = elapsed.as_secs_f64();
        let share_kept = (1.0 - seconds / FADING_SECONDS).max(0.0);
        let mut fastest = BURST_RATE;
        for (rate, announced) in self.rates.iter_mut().zip(announced) {
            let measured = announced.saturating_sub(rate.announced) as f64 / seconds;
            let faded = rate.records_per_second * share_kept;
            *rate = FillRate { announced, records_per_second: measured.max(faded) };
            fastest = fastest.max(rate.records_per_second);
        }
        self.last_full_poll = began;
        let interval = match self.capacity {
            Some(capacity) => {
                let seconds_to_fill = f64::from(capacity) / fastest;
                Duration::from_secs_f64(seconds_to_fill / POLLS_PER_FILLING)
            }
            None => LONGEST_POLL_INTERVAL,
        };
        self.interval = interval.clamp(SHORTEST_POLL_INTERVAL, LONGEST_POLL_INTERVAL);
    }

    /// The time until the next full poll, or half the time until some slot needs emptying.
    /// `rooms` has the records that each slot can still take, if it must be emptied after them.
    pub fn time_to_next_poll(
        &self,
        rooms: impl IntoIterator<Item = Option<u32>>,
        now: Instant,
    ) -> Duration {
        let mut wait = (self.last_full_poll + self.interval).saturating_duration_since(now);
        for (room, rate) in rooms.into_iter().zip(&self.rates) {
            let Some(room) = room else { continue };
            // The record after the last that fits is the first to be lost.
            let seconds_to_loss = f64::from(room + 1) / rate.records_per_second.max(IDLE_RATE);
            wait = wait.min(Duration::from_secs_f64(seconds_to_loss / 2.0));
        }
        wait.max(SHORTEST_WAIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TENTH_SECOND: Duration = Duration::from_millis(100);

    /// Two slots, of which the second has got so many records in a tenth of a second.
    fn after_a_poll(capacity: Option<u32>, records: u64) -> (Pace, Instant) {
        let start = Instant::now();
        let mut pace = Pace::new(2, capacity, start);
        assert!(pace.full_poll_is_due(start));
        let now = start + TENTH_SECOND;
        pace.note_full_poll(now, [0, records]);
        (pace, now)
    }

    fn wait_us(pace: &Pace, rooms: [Option<u32>; 2], now: Instant) -> u64 {
        (pace.time_to_next_poll(rooms, now).as_secs_f64() * 1e6).round() as u64
    }

    #[test]
    fn full_polls_come_four_times_in_a_filling_within_limits() {
        for (capacity, records, expected_us) in [
            (Some(9000), 90_000, 2500),
            // A core that has been idle or slow may start a burst at any moment.
            (Some(9000), 0, 10_000),
            (Some(9000), 9_000_000, 250),
            (Some(131_000), 0, 50_000),
            (None, 9_000_000, 50_000),
        ] {
            let (pace, now) = after_a_poll(capacity, records);
            assert_eq!(wait_us(&pace, [None; 2], now), expected_us);
            assert!(!pace.full_poll_is_due(now + Duration::from_micros(expected_us - 1)));
            assert!(pace.full_poll_is_due(now + Duration::from_micros(expected_us + 1)));
        }
    }

    #[test]
    fn a_rate_fades_after_a_burst() {
        let (mut pace, mut now) = after_a_poll(Some(9000), 90_000);
        let waits = [(); 3].map(|()| {
            now += TENTH_SECOND;
            pace.note_full_poll(now, [0, 90_000]);
            wait_us(&pace, [None; 2], now)
        });
        assert_eq!(waits, [4167, 6944, 10_000]);
    }

    #[test]
    fn a_slot_is_looked_at_ever_more_often_as_it_nears_full() {
        let (pace, now) = after_a_poll(None, 100);
        let waits = [999, 79, 39, 19, 0].map(|room| wait_us(&pace, [None, Some(room)], now));
        assert_eq!(waits, [50_000, 40_000, 20_000, 10_000, 500]);
        assert_eq!(wait_us(&pace, [Some(9), Some(79)], now), 10_000, "an idle core may wake");
    }

    #[test]
    fn the_thread_always_sleeps_a_little() {
        let (pace, now) = after_a_poll(Some(9000), 90_000);
        assert_eq!(wait_us(&pace, [None, Some(0)], now), 40);
        assert_eq!(wait_us(&pace, [None; 2], now + TENTH_SECOND), 40);
    }
}
