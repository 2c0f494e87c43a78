//! Compares one capture with the truth.
//!
//! A stated gap is no excuse by itself. It must have a cause that the plan can bring about, and
//! hold no record that was delivered; and a record that it hides must be one that could be lost.
//! Only the gap that ends a recording may hold delivered records: see [`Captured::kept_until`].

use std::collections::HashSet;

use skprof_formats::data::{CoreId, DeviceTime, Gap, GapCause, Record, Recording, Window};
use skprof_formats::simulated;
use skprof_kernel_abi::{ring, stock};

use crate::plan::{CORES, SLOT_BYTES};
use crate::truth::{Flushed, Written};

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

    /// How far every core is known to have been kept: through each window but the last, and to the
    /// latest flush. The gap that ends a recording starts where the core that was furthest behind
    /// stood, so it starts no earlier than this.
    fn kept_until(&self, written: &[Written]) -> DeviceTime {
        let delivered: HashSet<&Record> = self.records.iter().collect();
        // A failed call can put an idle core in a gap, and so behind all others for good.
        let is_kept =
            |it: &&Written| it.flushed == Flushed::BeforeFaults && delivered.contains(&it.record);
        let kept_on = |core: CoreId| {
            let mut latest_first = written.iter().rev().filter(|it| it.record.core == core);
            latest_first.find(is_kept).map(|it| it.record.end)
        };
        let flushed_until = CORES.into_iter().map(CoreId).map(kept_on).min().flatten();
        let earlier_windows_end = self.windows.iter().rev().nth(1).and_then(|window| window.to);
        flushed_until.max(earlier_windows_end).unwrap_or(DeviceTime::ZERO)
    }

    /// Whether a gap says of records that were delivered that they may be missing.
    fn contradicts(&self, gap: &Gap, written: &[Written]) -> bool {
        if gap.core.is_none() && gap.to.is_none() {
            return gap.from < self.kept_until(written);
        }
        let reach = self.reach(gap);
        let is_inside = |record: &Record| {
            gap.core.is_none_or(|core| core == record.core)
                && gap.from < record.end
                && record.end < reach
        };
        self.records.iter().any(is_inside)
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
    /// A snapshot may be taken while some are, though they would have come.
    pub ends_before_late_records: bool,
    pub closes_unannounced: bool,
    pub has_disabled_superkernels: bool,
}

impl Hazards<'_> {
    pub fn capacity(&self) -> u32 {
        if self.buffer == "ring" { ring::capacity(SLOT_BYTES) } else { stock::capacity(SLOT_BYTES) }
    }

    fn refills_slots(&self) -> bool {
        self.buffer == "recycle" || self.buffer == "once" && self.windows_open_late
    }

    fn can_cause(&self, gap: &Gap, written: &[Written]) -> bool {
        let fills = || {
            let on_its_core = written.iter().filter(|it| Some(it.record.core) == gap.core);
            on_its_core.map(|it| it.earlier + 1).max() >= Some(self.capacity())
        };
        match gap.cause {
            GapCause::SlotFull => self.buffer == "once" && fills(),
            GapCause::Recycled => {
                gap.core.is_some() && self.refills_slots() && (fills() || self.calls_fail)
            }
            GapCause::Overrun => self.buffer == "ring" && fills(),
            GapCause::Rejected => gap.core.is_some() && (self.records_are_late || self.calls_fail),
            // Only a panic abandons all cores at once.
            GapCause::Abandoned => {
                let ends_a_snapshot = self.ends_before_late_records && gap.to.is_none();
                gap.core.is_some()
                    && (self.calls_fail || self.closes_unannounced || ends_a_snapshot)
            }
            GapCause::WriteFailed => gap.core.is_none() && self.disk_fills,
            GapCause::NotSetUp => {
                self.has_disabled_superkernels && gap.to == Some(DeviceTime::ZERO)
            }
            _ => false,
        }
    }

    /// Whether its slot can have had no room for a record.
    fn can_overflow(&self, missing: &Missing<'_>) -> bool {
        let capacity = self.capacity();
        if self.buffer == "ring" {
            let lapping = missing.following.get(capacity as usize - 1);
            return lapping.is_some_and(|it| it.record.core == missing.truth.record.core);
        }
        // Unless records are dropped or rejected, a slot is full only after whole fillings.
        let has_whole_fillings = missing.delivered_earlier.is_multiple_of(capacity);
        let may_lack_records = self.windows_open_late || self.records_are_late;
        missing.truth.earlier >= capacity && (has_whole_fillings || may_lack_records)
    }

    /// Whether the drain can have failed to read a record, or to arm its slot.
    fn can_miss(&self, truth: &Written) -> bool {
        truth.went_with_the_device
            || self.records_are_late
            || self.calls_fail && truth.flushed != Flushed::BeforeFaults
    }

    fn can_lose(&self, missing: &Missing<'_>) -> bool {
        let can_fail_to_write = self.disk_fills && missing.truth.flushed == Flushed::No;
        self.can_overflow(missing) || self.can_miss(missing.truth) || can_fail_to_write
    }

    /// Whether a record can lie in a gap that is written only when the core's next record ends it.
    /// That of a slot which stays full is written at once.
    fn can_lose_in_an_open_gap(&self, missing: &Missing<'_>) -> bool {
        let slot_goes_on = self.buffer == "ring" || self.refills_slots();
        slot_goes_on && self.can_overflow(missing) || self.can_miss(missing.truth)
    }
}

/// A record that was written, and that the capture lacks.
struct Missing<'a> {
    truth: &'a Written,
    /// The records that were written after it, on any later core too.
    following: &'a [Written],
    /// The records before it, of its core and its buffer, that the capture has.
    delivered_earlier: u32,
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
        if !hazards.can_cause(gap, written) || captured.contradicts(gap, written) {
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
    let mut delivered_earlier = 0;
    let mut stated = 0;
    for (at, truth) in written.iter().enumerate() {
        let record = &truth.record;
        if truth.earlier == 0 {
            delivered_earlier = 0;
        }
        if delivered.peek() == Some(&record) {
            delivered_earlier += 1;
            previous = delivered.next();
            continue;
        }
        let is_neighbour = |other: &&Record| other.core == record.core;
        let before = previous.filter(is_neighbour);
        let after = delivered.peek().copied().filter(is_neighbour);
        if let Some(&repeated) = after.filter(|&after| before == Some(after)) {
            return Err(Failure::Invented(repeated));
        }

        let missing = Missing { truth, following: &written[at + 1..], delivered_earlier };
        // After a core's last record, a cut capture lacks what was not flushed, and any open gap.
        let is_cut_off = captured.is_cut
            && after.is_none()
            && (truth.flushed == Flushed::No || hazards.can_lose_in_an_open_gap(&missing));
        let is_owed = truth.is_owed && !is_cut_off;
        // Between two records of one core and one window, whatever is missing was owed.
        let is_hole = before.zip(after).is_some_and(|(a, b)| captured.share_a_window(a, b));
        if !is_owed && !is_hole {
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
        if !hazards.can_lose(&missing) {
            return Err(Failure::NeedlessLoss(*record));
        }
        stated += 1;
    }
    delivered.next().map_or(Ok(stated), |&record| Err(Failure::Invented(record)))
}
