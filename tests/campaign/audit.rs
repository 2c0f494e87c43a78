//! Compares one capture with the truth.
//!
//! A stated gap is no excuse by itself. It must have a cause that the plan can bring about, and
//! hold no record that was delivered; and a record that it hides must be one that could be lost.

use skprof_formats::data::{DeviceTime, Gap, GapCause, Record, Recording, Window};
use skprof_formats::simulated;
use skprof_kernel_abi::{ring, stock};

use crate::plan::SLOT_BYTES;
use crate::truth::{Owed, Written};

/// What a capture holds.
#[derive(Clone)]
pub struct Captured {
    /// Core after core.
    pub records: Vec<Record>,
    pub gaps: Vec<Gap>,
    pub windows: Vec<Window>,
    pub is_cut: bool,
}

impl Captured {
    pub fn of(recording: &Recording) -> Self {
        Self {
            records: simulated::scan_by_core(recording),
            gaps: recording.gaps.clone(),
            windows: recording.windows.clone(),
            is_cut: recording.cut,
        }
    }

    /// The latest end of a record that a gap can stand for.
    fn reach(&self, gap: &Gap) -> DeviceTime {
        let next_window = self.windows.iter().find(|window| window.from > gap.from);
        match (gap.to, gap.core, next_window) {
            (Some(to), ..) => to,
            (None, Some(_), Some(next)) => next.from,
            _ => DeviceTime::MAX,
        }
    }

    /// Whether two records lie in one window, and in no other.
    fn share_a_window(&self, first: &Record, second: &Record) -> bool {
        let holds = |window: &Window, record: &Record| {
            (window.from..=window.to.unwrap_or(DeviceTime::MAX)).contains(&record.end)
        };
        let mut windows = self.windows.iter().filter(|it| holds(it, first) || holds(it, second));
        windows.next().is_some_and(|it| holds(it, first) && holds(it, second))
            && windows.next().is_none()
    }
}

/// What could go wrong for a device in one run.
#[derive(Clone, Copy)]
pub struct Hazards<'a> {
    pub buffer: &'a str,
    /// A window may find a slot part full. Even `once` then empties it when it has filled.
    pub windows_open_late: bool,
    pub calls_fail: bool,
    pub disk_fills: bool,
    /// A window may close while a record is only half in memory.
    pub records_are_late: bool,
    pub closes_unannounced: bool,
    pub has_disabled_superkernels: bool,
}

impl Hazards<'_> {
    fn capacity(&self) -> u32 {
        if self.buffer == "ring" { ring::capacity(SLOT_BYTES) } else { stock::capacity(SLOT_BYTES) }
    }

    fn can_cause(&self, gap: &Gap, written: &[Written]) -> bool {
        let fills = || {
            let on_its_core = written.iter().filter(|it| Some(it.record.core) == gap.core);
            on_its_core.map(|it| it.earlier + 1).max() >= Some(self.capacity())
        };
        match gap.cause {
            GapCause::SlotFull => self.buffer == "once" && fills(),
            GapCause::Recycled => self.buffer != "ring" && (fills() || self.calls_fail),
            GapCause::Overrun => self.buffer == "ring" && fills(),
            GapCause::Rejected => self.records_are_late || self.calls_fail,
            GapCause::Abandoned => self.calls_fail || self.closes_unannounced,
            GapCause::WriteFailed => self.disk_fills,
            GapCause::NotSetUp => {
                self.has_disabled_superkernels && gap.to == Some(DeviceTime::ZERO)
            }
            _ => false,
        }
    }

    /// `following` are the records that were written after it, on any later core too.
    fn can_lose(&self, lost: &Written, following: &[Written]) -> bool {
        let capacity = self.capacity();
        let is_overflow = if self.buffer == "ring" {
            let lapping = following.get(capacity as usize - 1);
            lapping.is_some_and(|it| it.record.core == lost.record.core)
        } else {
            lost.earlier >= capacity
        };
        is_overflow
            || lost.went_with_the_device
            || self.calls_fail
            || self.disk_fills
            || self.records_are_late
    }
}

/// How a capture fails the audit.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// No gap states that it is missing.
    SilentLoss(Record),
    /// A gap states it, but nothing in the plan could have cost it.
    NeedlessLoss(Record),
    /// It was never written, or comes twice, or out of order.
    Invented(Record),
    /// Nothing in the plan causes it, or it holds records that were delivered.
    FalseGap(Gap),
}

/// Checks a capture, and returns how many owed records are missing, each rightly and stated.
pub fn audit(
    captured: &Captured,
    written: &[Written],
    hazards: Hazards<'_>,
) -> Result<u64, Failure> {
    let missing = audit_records(captured, written, hazards)?;
    for gap in &captured.gaps {
        let reach = captured.reach(gap);
        let is_inside = |record: &Record| {
            Some(record.core) == gap.core && gap.from < record.end && record.end < reach
        };
        if !hazards.can_cause(gap, written) || captured.records.iter().any(is_inside) {
            return Err(Failure::FalseGap(*gap));
        }
    }
    Ok(missing)
}

fn audit_records(
    captured: &Captured,
    written: &[Written],
    hazards: Hazards<'_>,
) -> Result<u64, Failure> {
    let mut delivered = captured.records.iter().peekable();
    let mut previous: Option<&Record> = None;
    let mut missing = 0;
    for (at, truth) in written.iter().enumerate() {
        let record = &truth.record;
        if delivered.peek() == Some(&record) {
            previous = delivered.next();
            continue;
        }
        let is_neighbour = |other: &&Record| other.core == record.core;
        let before = previous.filter(is_neighbour);
        let after = delivered.peek().copied().filter(is_neighbour);
        if let Some(&repeated) = after.filter(|&after| before == Some(after)) {
            return Err(Failure::Invented(repeated));
        }

        let is_owed = if captured.is_cut {
            // A cut capture lacks the gap that a ring or a recycled slot was in at the time.
            let has_overflowed = truth.earlier >= hazards.capacity() && after.is_none();
            let may_be_recycled =
                hazards.buffer != "once" || hazards.windows_open_late && has_overflowed;
            truth.owed == Owed::Always && !may_be_recycled
        } else {
            // Between two records of one core and one window, whatever is missing was owed.
            let is_hole = before.zip(after).is_some_and(|(a, b)| captured.share_a_window(a, b));
            truth.owed != Owed::No || is_hole
        };
        if !is_owed {
            continue;
        }
        // An endless gap starts no earlier than its window's first record, so there it may start
        // after a record that it stands for, though not after the core's next in the capture.
        let starts_in_time = |gap: &Gap| {
            let opens_a_window = captured.windows.iter().any(|window| window.from == gap.from);
            gap.from <= record.end || opens_a_window && after.is_none_or(|it| gap.from < it.end)
        };
        let states_it = |gap: &Gap| {
            gap.core.is_none_or(|core| core == record.core)
                && starts_in_time(gap)
                && record.end <= captured.reach(gap)
        };
        if !captured.gaps.iter().any(states_it) {
            return Err(Failure::SilentLoss(*record));
        }
        if !hazards.can_lose(truth, &written[at + 1..]) {
            return Err(Failure::NeedlessLoss(*record));
        }
        missing += 1;
    }
    delivered.next().map_or(Ok(missing), |&record| Err(Failure::Invented(record)))
}
