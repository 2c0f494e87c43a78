//! What to do with a slot of the stock protocol. There is no I/O and no clock here.
//!
//! ```text
//!           armed, or seen to be     full, and read to its end
//!   Parked ─────────────▶ Live ────────────────────────────────▶ Spent
//!     ▲                   │  ▲                                   ▲   │
//!     │        bad offset ▼  │ sound offset                      │   │
//!     │                  Corrupt ────────────────────────────────┘   │
//!     │                      blocks the kernel for 1 s,              │
//!     │                      and may be refilled                     │
//!     └─────────────────────────── zeroed ───────────────────────────┘
//! ```
//!
//! Only a spent slot is emptied while kernels may run. It sees no store, so no cache line that is
//! written back later can undo the reset. When no kernel runs, any slot can be made spent.
//!
//! A write that reports a failure may have armed the slot all the same. An offset short of full
//! shows that it has. A full one shows nothing, as the kernel may have filled the slot since. So
//! the slot is zeroed again before the next attempt.
//!
//! # A read, by example
//!
//! The offset announces five records. The cache line of `c` has not reached memory.
//!
//! | Poll | Copied | Delivered | Why no more |
//! |---|---|---|---|
//! | 1 | `a b 0 d e` | `a b` | `c` reads as zeros: a [`Stall`] begins |
//! | 2 | `0` | | One record shows that it goes on |
//! | 3 | `c`, then `d e` | `c d` | `e` is the newest, and may be half written |
//! | 4 | `e` | `e` | It has read the same twice |
//!
//! Had `c` stayed zeros for a second, with `e` valid after it, it would have been counted as
//! rejected and stepped over.

use std::ops::Range;
use std::time::Instant;

use skprof_formats::data::{CoreId, GapCause, Record};
use skprof_formats::validate::{Validator, may_be_late};
use skprof_kernel_abi::stock::{self, Fill, RECORD_BYTES, RawRecord};

use crate::recorder::drain::position::{
    COPY_RECORDS, Position, Stall, has_waited_too_long, is_before,
};
use crate::recorder::settings::{BufferMode, Start};

/// One reread confirms a newest record that was whole, and another one that was half written.
const URGENT_REREADS: u32 = 2;

#[derive(Clone, Copy)]
enum State {
    /// Full to the kernel, with nothing to read.
    Parked(Contents),
    /// The kernel may be appending.
    Live,
    /// The same, but the offset makes no sense.
    Corrupt(Corruption),
    /// Full to the kernel, and read to its end.
    Spent,
}

/// What a parked slot holds.
#[derive(Clone, Copy)]
enum Contents {
    /// Arming it takes one store.
    Zeros,
    /// An attempt to arm it has failed, perhaps with effect. Records of a filling that we missed
    /// would pass for those of the next one whose cache lines are late.
    Unknown,
}

#[derive(Clone, Copy)]
struct Corruption {
    since: Instant,
    /// The kernel takes the offset to mean full.
    blocks_kernel: bool,
    is_reported: bool,
}

/// The records between two zeroings of the slot.
#[derive(Default)]
struct Filling {
    /// Records that the offset shows.
    announced: u32,
    /// Records delivered or counted as lost, which is also the index of the next.
    consumed: u32,
    /// The newest record as last read. A line can be evicted between a record's stores, so it is
    /// accepted only when it reads the same twice or another follows it.
    newest: Option<RawRecord>,
    stall: Option<Stall>,
}

/// How often the slot may still be emptied in this window.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RefillsLeft {
    None,
    One,
    Unlimited,
}

/// What the output is owed for the time in which the slot is full and its core is blind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlindTime {
    /// Nothing, if it can be armed at once: that time lies before the window.
    BeforeWindow,
    /// A gap, once the slot is full.
    Unreported,
    /// Nothing more until it has been armed.
    Reported,
}

/// One read of the announced records, which may take several copies.
pub struct Read {
    /// A record before this position that may be late is no longer waited for. That is one whose
    /// model word or end time is zero.
    reject_late_before: Option<u64>,
    /// The same for one that is whole and makes no sense.
    reject_nonsense_before: Option<u64>,
    /// The most records for the next copy.
    copy_size: u32,
    /// How often the newest record may be read again, rather than left to the next poll.
    rereads_left: u32,
    /// The newest record, if the latest copy was the first to show it like this.
    unconfirmed: Option<RawRecord>,
    is_over: bool,
}

/// What becomes of an invalid record.
#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    /// End this read. A later one tries it again.
    Wait,
    /// It has been stepped over: count it as lost.
    Rejected,
}

/// Whether a search for records that no offset announces needs another copy.
#[derive(Debug, PartialEq, Eq)]
pub enum Search {
    GoesOn,
    IsOver,
}

/// What to do with the slot after a read in an open window.
#[derive(Debug, PartialEq, Eq)]
pub enum Refill {
    Nothing,
    /// Report that its core records no more in this window.
    ReportFull,
    /// Try to arm it, and then call [`StockSlot::end_refill`].
    Arm,
}

/// The host's knowledge of one slot.
pub struct StockSlot {
    validator: Validator,
    slot_bytes: u32,
    capacity: u32,
    /// The most refills that a window gets.
    most_refills: RefillsLeft,
    state: State,
    /// Records of earlier fillings.
    earlier_records: u64,
    filling: Filling,
    refills_left: RefillsLeft,
    blind_time: BlindTime,
}

impl StockSlot {
    /// A slot as set-up leaves it with these settings.
    pub fn new(validator: Validator, slot_bytes: u32, start: Start, mode: BufferMode) -> Self {
        let most_refills = match (mode, start) {
            (BufferMode::Recycle, _) => RefillsLeft::Unlimited,
            // By default nothing is written to a device after set-up.
            (_, Start::Launch) => RefillsLeft::None,
            (_, Start::Manual | Start::Profiler) => RefillsLeft::One,
        };
        let state = match start {
            Start::Launch => State::Live,
            Start::Manual | Start::Profiler => State::Parked(Contents::Zeros),
        };
        Self {
            validator,
            slot_bytes,
            capacity: stock::capacity(slot_bytes),
            most_refills,
            state,
            earlier_records: 0,
            filling: Filling::default(),
            refills_left: RefillsLeft::None,
            blind_time: BlindTime::Unreported,
        }
    }

    pub fn core(&self) -> CoreId {
        self.validator.core()
    }

    pub fn position(&self) -> Position {
        Position {
            announced: self.earlier_records + u64::from(self.filling.announced),
            consumed: self.earlier_records + u64::from(self.filling.consumed),
        }
    }

    /// Whether the kernel may be appending.
    pub fn takes_records(&self) -> bool {
        matches!(self.state, State::Live | State::Corrupt(_))
    }

    pub fn is_corrupt(&self) -> bool {
        matches!(self.state, State::Corrupt(_))
    }

    /// Whether it is full to the kernel, and may hold old records.
    pub fn needs_zeroing(&self) -> bool {
        matches!(self.state, State::Spent | State::Parked(Contents::Unknown))
    }

    pub fn has_unread_records(&self) -> bool {
        self.takes_records() && self.filling.consumed < self.filling.announced
    }

    pub fn may_be_refilled(&self) -> bool {
        self.refills_left != RefillsLeft::None
    }

    /// Records until the slot is full, if it has to be emptied then.
    pub fn room_until_refill(&self) -> Option<u32> {
        let room = if self.takes_records() { self.capacity - self.filling.announced } else { 0 };
        self.may_be_refilled().then_some(room)
    }

    /// Takes in the header's offset.
    pub fn observe(&mut self, offset: u32, now: Instant) {
        let blocks_kernel = offset > self.slot_bytes - RECORD_BYTES;
        match (&mut self.state, Fill::of(offset, self.slot_bytes)) {
            (State::Live | State::Corrupt(_), Fill::Records(count))
                if count >= self.filling.consumed =>
            {
                self.state = State::Live;
                self.filling.announced = count;
            }
            (State::Live, _) => {
                self.state =
                    State::Corrupt(Corruption { since: now, blocks_kernel, is_reported: false });
            }
            (State::Corrupt(corruption), _) => corruption.blocks_kernel = blocks_kernel,
            // The store that armed it reported a failure and took effect all the same.
            (State::Parked(_), Fill::Records(count)) if count < self.capacity => {
                self.state = State::Live;
                self.filling.announced = count;
                self.blind_time = BlindTime::Unreported;
                self.spend_refill();
            }
            (State::Parked(_) | State::Spent, _) => {}
        }
    }

    fn spend_refill(&mut self) {
        if self.refills_left == RefillsLeft::One {
            self.refills_left = RefillsLeft::None;
        }
    }

    /// The stall that the next record is in, if any.
    fn stall(&self) -> Option<Stall> {
        self.filling.stall.filter(|stall| stall.covers(self.position().consumed))
    }

    /// The index of a record that [`Self::begin_read`] needs to see.
    ///
    /// Zeros that nothing follows may be a wrong offset's doing, and the kernel may yet write
    /// there. So an overdue stall ends only if the last announced record is valid.
    pub fn record_to_probe(&self, now: Instant) -> Option<u32> {
        let is_overdue = self.stall()?.is_overdue(now);
        if is_overdue && !self.awaits_refill() {
            self.filling.announced.checked_sub(1)
        } else {
            None
        }
    }

    /// Whether the kernel takes it for full, and the window may empty it.
    pub fn awaits_refill(&self) -> bool {
        self.room_until_refill() == Some(0)
    }

    /// Plans a read. An invalid record before position `give_up_before` is not waited for.
    pub fn begin_read(
        &mut self,
        give_up_before: Option<u64>,
        probed: Option<&RawRecord>,
        now: Instant,
    ) -> Read {
        // A stall that the read has moved past is forgotten.
        let stall = self.stall();
        self.filling.stall = stall;
        let kernel_is_past_it =
            self.awaits_refill() || probed.is_some_and(|raw| self.validator.check(raw).is_some());
        let overdue = stall.filter(|stall| kernel_is_past_it && stall.is_overdue(now));
        let reject_late_before = extend_over(give_up_before, overdue);
        // Waiting for the next poll would keep a full slot blind, or a closing window open.
        let is_urgent = self.filling.announced == self.capacity || give_up_before.is_some();
        Read {
            reject_late_before,
            // A late cache line leaves zeros. A record that is invalid without any will not be
            // mended by waiting, so it gets one more look, in case the copy tore it.
            reject_nonsense_before: extend_over(reject_late_before, stall),
            // One record tells whether a stall is over.
            copy_size: if stall.is_some() { 1 } else { COPY_RECORDS },
            rereads_left: if is_urgent { URGENT_REREADS } else { 0 },
            unconfirmed: None,
            is_over: false,
        }
    }

    /// The indices of the records to copy next, until the read is over.
    pub fn next_copy(&self, read: &mut Read) -> Option<Range<u32>> {
        if read.is_over {
            return None;
        }
        let indices = self.next_records(read.copy_size, self.filling.announced);
        read.copy_size = COPY_RECORDS;
        indices
    }

    /// The indices of at most so many records to look for, whatever the offset says.
    pub fn next_unannounced(&self, most: u32) -> Option<Range<u32>> {
        self.next_records(most, self.capacity)
    }

    fn next_records(&self, most: u32, end: u32) -> Option<Range<u32>> {
        let first = self.filling.consumed;
        (first < end).then(|| first..end.min(first + most))
    }

    /// Returns a copy without the slot's newest record, unless that has read the same before.
    pub fn hold_back_newest<'c>(
        &self,
        read: &mut Read,
        copied: &'c [RawRecord],
    ) -> &'c [RawRecord] {
        let reaches_newest = self.filling.consumed + copied.len() as u32 == self.filling.announced;
        if reaches_newest
            && let Some((newest, older)) = copied.split_last()
            && self.filling.newest != Some(*newest)
            && self.validator.check(newest).is_some()
        {
            read.unconfirmed = Some(*newest);
            return older;
        }
        copied
    }

    /// Moves the valid records at the front of `copied` to `records`. Takes off and returns the
    /// invalid one after them.
    pub fn accept_valid<'c>(
        &mut self,
        copied: &mut &'c [RawRecord],
        records: &mut Vec<Record>,
    ) -> Option<&'c RawRecord> {
        let validator = self.validator;
        let before = records.len();
        records.extend(copied.iter().map_while(|raw| validator.check(raw)));
        let valid = records.len() - before;
        self.filling.consumed += valid as u32;
        *copied = &copied[valid..];
        copied.split_off_first()
    }

    /// Moves the valid records at the front of `copied` to `records`, with no offset to go by.
    /// The last of them stands for the newest, and is left unless it has read the same before.
    pub fn accept_unannounced(
        &mut self,
        copied: &[RawRecord],
        records: &mut Vec<Record>,
    ) -> Search {
        let valid = copied.iter().map_while(|raw| self.validator.check(raw)).count();
        let Some((last, older)) = copied[..valid].split_last() else { return Search::IsOver };
        // The records themselves show how many there are.
        let found = self.filling.consumed + valid as u32;
        self.filling.announced = self.filling.announced.max(found);

        let is_confirmed = self.filling.newest == Some(*last);
        let mut accepted = if is_confirmed { &copied[..valid] } else { older };
        self.accept_valid(&mut accepted, records);

        let more_may_follow = valid == copied.len() && found < self.capacity;
        if more_may_follow {
            return Search::GoesOn;
        }
        self.filling.newest = Some(*last);
        Search::IsOver
    }

    /// Decides about the next record, which was copied as `invalid`.
    pub fn judge_invalid(&mut self, read: &Read, invalid: &RawRecord, now: Instant) -> Fate {
        let position = self.position();
        let limit = if may_be_late(invalid) {
            read.reject_late_before
        } else {
            read.reject_nonsense_before
        };
        if is_before(position.consumed, limit) {
            self.filling.consumed += 1;
            return Fate::Rejected;
        }
        if self.stall().is_none() {
            self.filling.stall = Some(Stall { end: position.announced, since: now });
        }
        Fate::Wait
    }

    /// Notes that a copy has been dealt with to its end.
    pub fn end_copy(&mut self, read: &mut Read) {
        let Some(newest) = read.unconfirmed.take() else { return };
        self.filling.newest = Some(newest);
        match read.rereads_left {
            0 => read.is_over = true,
            _ => read.rereads_left -= 1,
        }
    }

    /// Notes that all has been read that can be for now. Returns a gap to report.
    pub fn end_read(&mut self, now: Instant) -> Option<GapCause> {
        match self.state {
            State::Live if self.filling.consumed == self.capacity => {
                self.state = State::Spent;
                None
            }
            State::Corrupt(corruption) => {
                // A kernel that has been blocked this long has no store under way.
                let is_quiet =
                    corruption.blocks_kernel && has_waited_too_long(corruption.since, now);
                self.state = if is_quiet && self.may_be_refilled() {
                    State::Spent
                } else {
                    State::Corrupt(Corruption { is_reported: true, ..corruption })
                };
                (!corruption.is_reported).then_some(GapCause::CorruptOffset)
            }
            State::Live | State::Parked(_) | State::Spent => None,
        }
    }

    /// Says what an open window needs done with the slot.
    pub fn plan_refill(&mut self) -> Refill {
        if self.takes_records() {
            Refill::Nothing
        } else if self.may_be_refilled() {
            Refill::Arm
        } else if self.blind_time == BlindTime::Reported {
            Refill::Nothing
        } else {
            self.blind_time = BlindTime::Reported;
            Refill::ReportFull
        }
    }

    /// Follows an attempt to arm the slot, whether it worked or not. Returns a gap to report.
    pub fn end_refill(&mut self) -> Option<GapCause> {
        let is_armed = self.takes_records();
        let owes_gap = match self.blind_time {
            BlindTime::BeforeWindow => !is_armed,
            BlindTime::Unreported => true,
            BlindTime::Reported => false,
        };
        self.blind_time = if is_armed { BlindTime::Unreported } else { BlindTime::Reported };
        if is_armed {
            self.spend_refill();
        }
        owes_gap.then_some(GapCause::Recycled)
    }

    /// Notes that the records of a slot that needed it have been zeroed.
    pub fn note_zeroed(&mut self) {
        self.earlier_records += u64::from(self.filling.announced);
        self.filling = Filling::default();
        self.state = State::Parked(Contents::Zeros);
    }

    /// Notes that the write which was to arm a parked slot has reported a failure.
    pub fn note_failure_to_arm(&mut self) {
        self.state = State::Parked(Contents::Unknown);
    }

    /// Notes that the offset of a parked slot has been reset.
    pub fn note_armed(&mut self) {
        self.state = State::Live;
    }

    /// Notes that the offset has been made to say full, while no kernel ran.
    pub fn note_closed_to_kernel(&mut self) {
        self.state = State::Spent;
    }

    /// Notes that a window has opened.
    pub fn begin_window(&mut self) {
        let is_blind = !self.takes_records();
        self.blind_time = if is_blind { BlindTime::BeforeWindow } else { BlindTime::Unreported };
        if let State::Corrupt(corruption) = &mut self.state {
            corruption.is_reported = false;
        }
        // The one refill is there to give the window a whole slot, which an empty one already is.
        // A part-full slot cannot be reset yet, and uses it once it has filled.
        let is_empty = !is_blind && self.filling.announced == 0;
        self.refills_left = match self.most_refills {
            RefillsLeft::One if is_empty => RefillsLeft::None,
            most => most,
        };
    }

    /// Notes that no window is open, so that a slot which fills stays full.
    pub fn end_window(&mut self) {
        self.refills_left = RefillsLeft::None;
    }
}

/// Extends a limit on waiting so that it takes in every record of a stall, if there is one.
fn extend_over(limit: Option<u64>, stall: Option<Stall>) -> Option<u64> {
    match (limit, stall) {
        (Some(limit), Some(stall)) => Some(limit.max(stall.end)),
        (None, Some(stall)) => Some(stall.end),
        (limit, None) => limit,
    }
}
