//! Times a device's silence, and tells whether a replay has gone unanswered.
//!
//! A poll hears of a record up to 50 ms late, and the next replay is often announced sooner. So the
//! host's time of the last record is estimated from above: it is no later than the poll, nor than
//! a clock anchor says, nor than the estimate for an earlier record plus the device's time since.

use std::sync::Arc;

use skprof_formats::data::{Anchor, DeviceTime, HostTime};

/// A longer time between two polls is one in which the process was stopped, or copies failed.
const LONGEST_POLL_NS: u64 = 500_000_000;
/// The device's counter is taken to lose at most one part in so many against the host's clock.
const MOST_DRIFT: u64 = 10_000;

/// The latest replay that the host has announced.
struct Replay {
    model_id: Arc<str>,
    at: HostTime,
}

/// How far a device has come by the end of a poll.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The latest end so far, if the poll brought records or found loss.
    pub heard_until: Option<DeviceTime>,
    pub steps_begun: u64,
    /// Some core's last records may be lost.
    pub may_lack_last: bool,
}

/// What one device has been asked, and when it was last heard.
#[derive(Default)]
pub struct Silence {
    last_poll: Option<HostTime>,
    /// The last poll that brought records.
    heard_at: HostTime,
    latest_end: DeviceTime,
    /// The host's time of that end, or later.
    ended_by: Option<HostTime>,
    anchor: Option<Anchor>,
    silent_ns: u64,
    replay: Option<Replay>,
    replays: u64,
    unanswered_ns: Option<u64>,
}

impl Silence {
    pub fn announce(&mut self, model_id: Arc<str>, at: HostTime) {
        self.replays += 1;
        // Events of several threads come in no order.
        if self.replay.as_ref().is_none_or(|latest| latest.at <= at) {
            self.replay = Some(Replay { model_id, at });
        }
    }

    pub fn note_anchor(&mut self, anchor: Anchor) {
        self.anchor = Some(anchor);
    }

    /// Notes a poll that read every slot.
    pub fn note_poll(&mut self, now: HostTime, progress: Progress) {
        let previous = self.last_poll.replace(now).unwrap_or(now);
        let passed_ns = now.since(previous).min(LONGEST_POLL_NS);
        self.silent_ns += passed_ns;
        if let Some(latest_end) = progress.heard_until {
            let by_earlier =
                self.ended_by.map(|host| at_the_latest(latest_end, self.latest_end, host));
            let by_anchor = self.anchor.map(|anchor| {
                at_the_latest(
                    latest_end,
                    anchor.device,
                    anchor.host.saturating_add(anchor.error_ns),
                )
            });
            self.ended_by = by_earlier.into_iter().chain(by_anchor).chain([now]).min();
            self.latest_end = latest_end;
            self.heard_at = now;
            self.silent_ns = 0;
            self.unanswered_ns = None;
        }
        let waited_ns = self.unanswered_ns.map_or(0, |ns| ns + passed_ns);
        self.unanswered_ns = self.is_unanswered(progress).then_some(waited_ns);
    }

    fn is_unanswered(&self, progress: Progress) -> bool {
        let Some(replay) = &self.replay else { return false };
        // The estimate trusts the counter's rate, so the count must agree.
        let follows_last_record = Some(replay.at) > self.ended_by
            && self.replays > progress.steps_begun
            && !progress.may_lack_last;
        replay.at > self.heard_at || follows_last_record
    }

    /// For how long polls have brought no record.
    pub fn silent_ns(&self) -> u64 {
        self.silent_ns
    }

    /// The model of a replay that no record has followed, and for how long none has.
    pub fn unanswered(&self) -> Option<(&str, u64)> {
        Some((&self.replay.as_ref()?.model_id, self.unanswered_ns?))
    }
}

/// The latest that the host's clock can have read at `time`, if it read `host` at `known`.
fn at_the_latest(time: DeviceTime, known: DeviceTime, host: HostTime) -> HostTime {
    let drift_ns = time.ns().abs_diff(known.ns()) / MOST_DRIFT;
    host.saturating_add(time.since(known) + drift_ns).saturating_sub(known.since(time))
}
