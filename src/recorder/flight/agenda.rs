//! Decides which events get a snapshot, and when it is written. There is no I/O and no clock here.
//!
//! A slow step or a hang is seen by every rank at once. The first to announce it names it, and to
//! the others their own event is then the same one. A snapshot that another rank has announced is
//! always saved and never announced again, so nothing echoes. It counts against this rank's
//! allowance too, so the rate is limited for the job as a whole.
//!
//! A process's first exception is saved whatever came before, since only its own snapshot names it.
//! Nor is a hang subject to the rate: it may be the last event, and hangs cannot come quickly.

use std::collections::VecDeque;
use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;
use skprof_formats::data::{HostTime, SaveReason, Snapshot, shared_hang_ns};
use skprof_formats::meta::SkipCause;

use crate::recorder::settings::Keep;

const SECOND_NS: u64 = 1_000_000_000;
/// How long after an event its snapshot is written, so that it shows what followed.
const AFTER_NS: u64 = 250_000_000;
/// The snapshots of one kind that may come in quick succession.
const BURST: u64 = 3;
const MOST_WAITING: usize = 16;
const REMEMBERED: usize = 32;

/// A snapshot that is to be written.
#[derive(Clone)]
pub struct Planned {
    pub snapshot: Snapshot,
    /// When this process learnt of the event. Clocks of other hosts are not compared with ours.
    pub noticed: HostTime,
    /// The event happened in this process.
    pub is_own: bool,
}

/// The snapshots that wait, and those that came lately.
pub struct Agenda {
    keep: Keep,
    waiting: VecDeque<Planned>,
    written: VecDeque<Planned>,
    /// For each kind of reason, when its whole allowance will be back.
    rested_at: FxHashMap<Discriminant<SaveReason>, HostTime>,
    has_had_exception: bool,
}

impl Agenda {
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            waiting: VecDeque::new(),
            written: VecDeque::new(),
            rested_at: FxHashMap::default(),
            has_had_exception: false,
        }
    }

    /// The time in which a kind earns one more snapshot. Quicker ones would repeat the same past.
    fn interval_ns(&self) -> u64 {
        self.keep.time_ns.max(SECOND_NS)
    }

    fn rested_at(&self, reason: &SaveReason) -> HostTime {
        self.rested_at.get(&discriminant(reason)).copied().unwrap_or(HostTime::ZERO)
    }

    fn is_first_exception(&self, own: &SaveReason) -> bool {
        is_exception(own) && !self.has_had_exception
    }

    /// Whether this is an exception, and all ranks have just been told of another rank's.
    pub fn follows_foreign_exception(&self, own: &SaveReason, noticed: HostTime) -> bool {
        let is_foreign = |it: &Planned| !it.is_own && is_exception(&it.snapshot.reason);
        let recent = self.written.iter().filter(|it| noticed.since(it.noticed) < SECOND_NS);
        is_exception(own) && self.waiting.iter().chain(recent).any(is_foreign)
    }

    /// Says whether an event of this process, noticed at that time, gets a snapshot of its own.
    pub fn judge(&self, reason: &SaveReason, noticed: HostTime) -> Result<(), SkipCause> {
        if self.is_first_exception(reason) {
            return Ok(());
        }
        let is_alike = |earlier: &&Planned| are_alike(&earlier.snapshot.reason, reason);
        let is_recent = |earlier: &Planned| noticed.since(earlier.noticed) < self.echo_ns(earlier);
        if self.waiting.iter().any(|earlier| is_alike(&earlier))
            || self.written.iter().filter(is_alike).any(is_recent)
        {
            return Err(SkipCause::SameEvent);
        }
        let is_too_soon = self.rested_at(reason).since(noticed) > (BURST - 1) * self.interval_ns();
        if is_too_soon && !is_hang(reason) { Err(SkipCause::RateLimit) } else { Ok(()) }
    }

    /// For how long after an event that has been written, one like it is still the same.
    fn echo_ns(&self, earlier: &Planned) -> u64 {
        match (&earlier.snapshot.reason, earlier.is_own) {
            // A device that stopped any later is not taken for hung in what has been written.
            (SaveReason::Hang { .. }, _) => shared_hang_ns(self.keep.hang_after_ns),
            // Each task that fails with it has a callback.
            (SaveReason::Exception(_), true) => SECOND_NS,
            // What has been written lacks this process's own failure.
            (SaveReason::Exception(_), false) => 0,
            // What has been written ends before this call.
            (SaveReason::Application { .. }, _) => 0,
            (_, true) => 0,
            (_, false) => SECOND_NS,
        }
    }

    /// Takes on a snapshot: one of ours that was judged fit, or another rank's.
    pub fn add(&mut self, planned: Planned) -> Result<(), SkipCause> {
        let mut known = self.waiting.iter().chain(&self.written);
        if known.any(|other| other.snapshot.id == planned.snapshot.id) {
            return Err(SkipCause::SameEvent);
        }
        let reason = &planned.snapshot.reason;
        let is_own_hang = planned.is_own && is_hang(reason);
        if planned.is_own && self.is_first_exception(reason) {
            self.has_had_exception = true;
        } else if self.waiting.len() >= MOST_WAITING && !is_own_hang {
            return Err(SkipCause::RateLimit);
        }
        let exhausted = planned.noticed.saturating_add(BURST * self.interval_ns());
        let rested_at = self.rested_at(reason).max(planned.noticed) + self.interval_ns();
        self.rested_at.insert(discriminant(reason), rested_at.min(exhausted));
        // The process may have only moments left.
        if is_exception(reason) {
            self.waiting.push_front(planned);
        } else {
            self.waiting.push_back(planned);
        }
        Ok(())
    }

    /// Whether the application has asked for one that still waits.
    pub fn awaits_application(&self) -> bool {
        let is_asked = |it: &Planned| matches!(it.snapshot.reason, SaveReason::Application { .. });
        self.waiting.iter().any(is_asked)
    }

    /// The next snapshot to write, if its time has come by `now`.
    pub fn take_due(&mut self, now: HostTime) -> Option<Planned> {
        let is_due = |planned: &Planned| {
            // After an exception the whole job is usually torn down.
            let is_urgent = is_exception(&planned.snapshot.reason);
            is_urgent || now.since(planned.noticed) >= AFTER_NS
        };
        let planned = self.waiting.pop_front_if(|planned| is_due(planned))?;
        if self.written.len() == REMEMBERED {
            self.written.pop_front();
        }
        self.written.push_back(planned.clone());
        Some(planned)
    }
}

fn is_exception(reason: &SaveReason) -> bool {
    matches!(reason, SaveReason::Exception(_))
}

fn is_hang(reason: &SaveReason) -> bool {
    matches!(reason, SaveReason::Hang { .. })
}

fn are_alike(a: &SaveReason, b: &SaveReason) -> bool {
    match (a, b) {
        (SaveReason::Application { .. }, _) => a == b,
        _ => discriminant(a) == discriminant(b),
    }
}

#[cfg(test)]
mod tests {
    use skprof_formats::data::{Exception, Name, WallTime};

    use super::*;
    use crate::recorder::made_up;

    fn at(ms: u64) -> HostTime {
        HostTime::from_ns(ms * 1_000_000)
    }

    fn slow() -> SaveReason {
        SaveReason::SlowStep { model: Name::new("m"), step_ns: 2, usual_ns: 1 }
    }

    fn planned(reason: SaveReason, ms: u64, is_own: bool) -> Planned {
        let snapshot = Snapshot::new(reason, WallTime::from_ns(at(ms).ns()));
        Planned { snapshot, noticed: at(ms), is_own }
    }

    /// An event of our own, after all that was due has been written.
    fn offer(agenda: &mut Agenda, reason: SaveReason, ms: u64) -> Result<(), SkipCause> {
        while agenda.take_due(at(ms)).is_some() {}
        agenda.judge(&reason, at(ms))?;
        agenda.add(planned(reason, ms, true))
    }

    #[test]
    fn a_storm_gets_three_snapshots_and_then_one_in_each_kept_time() {
        let mut agenda = Agenda::new(made_up::keep());
        let saved = (0..35).filter(|second| offer(&mut agenda, slow(), second * 1000).is_ok());
        assert_eq!(saved.collect::<Vec<_>>(), [0, 1, 2, 10, 20, 30]);
        assert_eq!(offer(&mut agenda, slow(), 35_000), Err(SkipCause::RateLimit));
        let exception = SaveReason::Exception(Exception::default());
        assert_eq!(offer(&mut agenda, exception, 35_000), Ok(()));
    }

    #[test]
    fn earlier_stalls_do_not_cost_the_fatal_hang_its_snapshot() {
        let keep = Keep { time_ns: 600 * SECOND_NS, ..made_up::keep() };
        let mut agenda = Agenda::new(keep);
        let hang = SaveReason::Hang { model: None, silent_ns: keep.hang_after_ns };
        let apart_ms = keep.hang_after_ns / 1_000_000;
        let outcomes = [0, 1, 2, 3].map(|nth| offer(&mut agenda, hang.clone(), nth * apart_ms));
        assert_eq!(outcomes, [Ok(()); 4]);
        assert_eq!(offer(&mut agenda, hang, 3 * apart_ms + 1), Err(SkipCause::SameEvent));
    }

    #[test]
    fn a_hang_that_began_too_late_to_show_in_another_ranks_snapshot_gets_its_own() {
        let keep = made_up::keep();
        let mut agenda = Agenda::new(keep);
        let hang = SaveReason::Hang { model: None, silent_ns: keep.hang_after_ns };
        agenda.add(planned(hang.clone(), 0, false)).unwrap();
        let tenth_ms = keep.hang_after_ns / 10_000_000;
        let outcomes = [4, 7].map(|tenths| offer(&mut agenda, hang.clone(), tenths * tenth_ms));
        assert_eq!(outcomes, [Err(SkipCause::SameEvent), Ok(())]);
    }

    #[test]
    fn an_event_that_another_rank_has_announced_is_the_same_one() {
        let mut agenda = Agenda::new(made_up::keep());
        agenda.add(planned(slow(), 0, false)).unwrap();
        let outcomes = [100, 900, 1100].map(|ms| offer(&mut agenda, slow(), ms));
        assert_eq!(outcomes, [Err(SkipCause::SameEvent), Err(SkipCause::SameEvent), Ok(())]);
    }

    #[test]
    fn the_applications_reasons_are_told_apart_by_their_text() {
        let mut agenda = Agenda::new(made_up::keep());
        let outcomes = [(0, "a"), (1, "b"), (2, "a")].map(|(ms, text)| {
            offer(&mut agenda, SaveReason::Application { text: Name::new(text) }, ms)
        });
        assert_eq!(outcomes, [Ok(()), Ok(()), Err(SkipCause::SameEvent)]);
    }

    #[test]
    fn a_call_that_comes_after_another_ranks_snapshot_gets_its_own() {
        let mut agenda = Agenda::new(made_up::keep());
        let call = SaveReason::Application { text: Name::new("late") };
        agenda.add(planned(call.clone(), 0, false)).unwrap();
        let outcomes = [100, 300].map(|ms| offer(&mut agenda, call.clone(), ms));
        assert_eq!(outcomes, [Err(SkipCause::SameEvent), Ok(())]);
    }

    #[test]
    fn the_first_own_exception_is_saved_after_any_number_of_foreign_ones() {
        let mut agenda = Agenda::new(made_up::keep());
        let exception = SaveReason::Exception(Exception::default());
        assert!(!agenda.follows_foreign_exception(&exception, at(0)));
        for ms in 0..MOST_WAITING as u64 {
            agenda.add(planned(exception.clone(), ms, false)).unwrap();
        }
        assert_eq!(agenda.judge(&exception, at(20)), Ok(()));
        assert!(agenda.follows_foreign_exception(&exception, at(20)));
        assert_eq!(agenda.add(planned(exception.clone(), 20, true)), Ok(()));

        assert_eq!(offer(&mut agenda, exception.clone(), 30), Err(SkipCause::SameEvent));
        let follows = [30, 2000].map(|ms| agenda.follows_foreign_exception(&exception, at(ms)));
        assert_eq!(follows, [true, false]);
    }

    #[test]
    fn only_an_exception_is_written_without_waiting_for_what_follows() {
        let mut agenda = Agenda::new(made_up::keep());
        let exception = SaveReason::Exception(Exception::default());
        agenda.add(planned(slow(), 0, true)).unwrap();
        agenda.add(planned(exception.clone(), 1, false)).unwrap();
        let due = [1, 249, 250].map(|ms| agenda.take_due(at(ms)).map(|it| it.snapshot.reason));
        assert_eq!(due, [Some(exception), None, Some(slow())]);
    }
}
