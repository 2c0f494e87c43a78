//! How far the host has come in a slot, whatever its protocol.
//!
//! ```text
//!   delivered or counted as lost | announced, not yet read | not written yet
//! 0                           consumed                 announced
//! ```

use std::time::{Duration, Instant};

/// Records in one copy: large enough to hide the call, small enough to stay in the CPU's cache.
pub const COPY_RECORDS: u32 = 2048;
/// How long a record may stay invisible. The longest kernels seen take 6 ms.
pub const LATE_RECORD_LIMIT: Duration = Duration::from_secs(1);

/// How far a slot has come. Both count from set-up, over all of its fillings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// Records that its header has shown.
    pub announced: u64,
    /// Records delivered or counted as lost.
    pub consumed: u64,
}

impl Position {
    /// Records that are announced, and neither delivered nor lost.
    pub fn unread(self) -> u64 {
        self.announced - self.consumed
    }
}

/// A wait for an invalid record to become valid.
///
/// One wait covers every record that was announced when it began, since they have all had the
/// same time to arrive. So a hundred bad records in a row cost one second, and not a hundred.
#[derive(Clone, Copy, Debug)]
pub struct RecordWait {
    /// The position after the last record that it covers.
    pub end: u64,
    pub since: Instant,
}

impl RecordWait {
    pub fn covers(&self, position: u64) -> bool {
        position < self.end
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        has_waited_too_long(self.since, now)
    }
}

/// Whether something that has been invalid from `since` to `now` can no longer be merely late.
pub fn has_waited_too_long(since: Instant, now: Instant) -> bool {
    now.saturating_duration_since(since) >= LATE_RECORD_LIMIT
}

/// Whether `position` comes before `limit`, if there is one.
pub fn is_before(position: u64, limit: Option<u64>) -> bool {
    limit.is_some_and(|limit| position < limit)
}
