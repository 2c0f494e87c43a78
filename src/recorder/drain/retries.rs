//! How long a catch-up goes on trying. There is no I/O and no clock here.
//!
//! Each pause is half of all before it, and together they make up a limit. Three last attempts
//! follow at once. Only pauses count, so slow copies or formatting take no time from a late record.
//!
//! ```text
//! attempt 50 µs attempt 50 µs attempt 50 µs attempt 75 µs ... (limit) attempt attempt attempt
//! ```

use std::time::Duration;

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
/// More than one, so that a copy which happens to fail does not cost a slot its tail.
const LAST_ATTEMPTS: u32 = 3;

/// What to do about records that are announced but not valid yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LateRecords {
    /// Wait a moment, then leave them to later polls.
    Keep,
    /// Wait somewhat longer, then count them as lost.
    GiveUp,
}

/// One pass over the slots.
pub struct Attempt {
    /// Whether it counts invalid records as lost.
    pub gives_up: bool,
    /// How long to wait if it does not finish the job.
    pub pause_after: Duration,
}

/// The attempts of one catch-up.
pub struct Retries {
    late_records: LateRecords,
    waited: Duration,
    last_attempts_left: u32,
}

impl Retries {
    pub fn new(late_records: LateRecords) -> Self {
        Self { late_records, waited: Duration::ZERO, last_attempts_left: LAST_ATTEMPTS }
    }
}

impl Iterator for Retries {
    type Item = Attempt;

    fn next(&mut self) -> Option<Attempt> {
        let limit = match self.late_records {
            LateRecords::Keep => Duration::from_millis(50),
            LateRecords::GiveUp => Duration::from_millis(200),
        };
        if self.waited < limit {
            let pause = (self.waited / 2).max(SHORTEST_PAUSE).min(limit - self.waited);
            self.waited += pause;
            return Some(Attempt { gives_up: false, pause_after: pause });
        }
        self.last_attempts_left = self.last_attempts_left.checked_sub(1)?;
        let gives_up = self.late_records == LateRecords::GiveUp;
        Some(Attempt { gives_up, pause_after: Duration::ZERO })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_add_up_to_the_limit_and_only_attempts_after_it_give_up() {
        for (late_records, limit_ms, giving_up) in
            [(LateRecords::Keep, 50, 0), (LateRecords::GiveUp, 200, 3)]
        {
            let patient = Retries::new(late_records).take_while(|attempt| !attempt.gives_up);
            let waited: Duration = patient.map(|attempt| attempt.pause_after).sum();
            assert_eq!(waited, Duration::from_millis(limit_ms));
            let last = Retries::new(late_records).filter(|attempt| attempt.gives_up);
            assert_eq!(last.count(), giving_up);
        }
    }
}
