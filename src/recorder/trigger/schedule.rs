//! When a trigger's window opens and closes. There is no I/O and no clock here.
//!
//! ```text
//!             a fresh request             its time has come
//!   Watching ────────────────▶ Waiting ─────────────────────▶ Recording
//!      ▲                                                          │
//!      └── its duration is over, its command leaves, or shutdown ─┘
//! ```

use std::time::{Duration, Instant};

use skprof_formats::trigger::{MAX_DURATION_MS, Request};

/// How often the folder is looked at.
pub const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// Clocks of other hosts differ, so a start further ahead than this is not waited for.
const LONGEST_LEAD_MS: u64 = 1_000;
/// A request this old was left behind by a command that was killed.
const STALE_MS: u64 = 600_000;

/// How far the latest request has come.
pub enum Schedule {
    Watching,
    Waiting { request: Request, open_at: Instant },
    Recording { close_at: Instant },
}

/// What is due.
#[derive(Debug)]
pub enum Action {
    /// Look for a request, and give any to [`Schedule::accept`].
    Look,
    /// Open a window, and call [`Schedule::note_opened`].
    Open(Request),
    /// Call [`Schedule::end`], and close the window.
    Close,
}

impl Schedule {
    pub fn due(&self, now: Instant) -> Option<Action> {
        match *self {
            Self::Watching => Some(Action::Look),
            Self::Waiting { request, open_at } => (open_at <= now).then_some(Action::Open(request)),
            Self::Recording { close_at } => (close_at <= now).then_some(Action::Close),
        }
    }

    /// The time until something may be due.
    pub fn rest(&self, now: Instant) -> Duration {
        match *self {
            Self::Watching => LOOK_INTERVAL,
            Self::Waiting { open_at: next, .. } | Self::Recording { close_at: next } => {
                next.saturating_duration_since(now).min(LOOK_INTERVAL)
            }
        }
    }

    /// Takes on a request that was found `now`, when the wall clock read `wall_ms`. False if it
    /// is stale.
    pub fn accept(&mut self, request: Request, now: Instant, wall_ms: u64) -> bool {
        if wall_ms.saturating_sub(request.at_ms) >= STALE_MS {
            return false;
        }
        let lead_ms = request.at_ms.saturating_sub(wall_ms).min(LONGEST_LEAD_MS);
        *self = Self::Waiting { request, open_at: now + Duration::from_millis(lead_ms) };
        true
    }

    /// Notes that the window has opened.
    pub fn note_opened(&mut self, request: Request, now: Instant) {
        let duration = Duration::from_millis(request.duration_ms.min(MAX_DURATION_MS));
        *self = Self::Recording { close_at: now + duration };
    }

    /// Drops the request. Returns whether there is a window to close.
    pub fn end(&mut self) -> bool {
        matches!(std::mem::replace(self, Self::Watching), Self::Recording { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WALL_MS: u64 = 1_000_000;

    fn accepted(at_ms: u64, now: Instant) -> Schedule {
        let mut schedule = Schedule::Watching;
        schedule.accept(Request { at_ms, duration_ms: 200, ..Request::default() }, now, WALL_MS);
        schedule
    }

    #[test]
    fn a_window_opens_on_time_and_lasts_its_duration_from_when_it_did() {
        let start = Instant::now();
        let after = |ms| start + Duration::from_millis(ms);
        let mut schedule = accepted(WALL_MS + 100, start);
        assert!(schedule.due(after(99)).is_none());
        assert_eq!(schedule.rest(start), LOOK_INTERVAL);
        assert_eq!(schedule.rest(after(99)), Duration::from_millis(1));
        let Some(Action::Open(request)) = schedule.due(after(100)) else { panic!("not due") };

        schedule.note_opened(request, after(130));
        assert!(schedule.due(after(329)).is_none());
        assert!(matches!(schedule.due(after(330)), Some(Action::Close)));
        assert!(schedule.end());
        assert!(matches!(schedule.due(after(330)), Some(Action::Look)));
    }

    #[test]
    fn a_late_request_opens_at_once_and_a_stale_one_never() {
        let now = Instant::now();
        assert!(matches!(accepted(WALL_MS - STALE_MS + 1, now).due(now), Some(Action::Open(_))));
        assert!(matches!(accepted(WALL_MS - STALE_MS, now).due(now), Some(Action::Look)));
    }

    #[test]
    fn a_far_start_and_an_endless_duration_are_cut_short() {
        let now = Instant::now();
        let mut schedule = accepted(u64::MAX, now);
        let due = schedule.due(now + Duration::from_millis(LONGEST_LEAD_MS));
        let Some(Action::Open(request)) = due else { panic!("not due") };
        schedule.note_opened(Request { duration_ms: u64::MAX, ..request }, now);
        let due = schedule.due(now + Duration::from_millis(MAX_DURATION_MS));
        assert!(matches!(due, Some(Action::Close)));
    }

    #[test]
    fn a_request_that_still_waits_at_shutdown_has_no_window_to_close() {
        let now = Instant::now();
        let mut schedule = accepted(WALL_MS, now);
        assert!(!schedule.end());
        assert!(matches!(schedule.due(now), Some(Action::Look)));
    }
}
