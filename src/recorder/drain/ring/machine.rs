//! What to do with a ring slot. There is no I/O and no clock here.
//!
//! Every position is either delivered or counted as lost, once. This is the way of the next one:
//!
//! ```text
//!   announced ──── the head is over a lap ahead ────▶ lost: overrun
//!       │                                                  ▲
//!       ▼ copied                                           │ the head is over a lap ahead now
//!   checked ── invalid ──▶ the head is read again ─────────┤
//!     │  ▲                          │                      │ waited 1 s, or told to give up
//!     │  └── next poll ── waiting ◀─┘ otherwise            ▼
//!     ▼ valid                                         lost: rejected
//!   delivered
//! ```
//!
//! # A lap, by example
//!
//! A ring has four entries. The host has consumed 1 record, and the head says 7.
//!
//! ```text
//!   index      0   1   2   3
//!   position   4   5   6   3
//! ```
//!
//! Positions 1 and 2 are gone: an overrun of 2. Position 3 is copied, and then 4 to 6, since a
//! copy cannot wrap. If the kernel meanwhile writes 7 over 3, that entry fails its check, the new
//! head says 8, and the overrun grows to 3.

use std::time::Instant;

use skprof_formats::data::{CoreId, GapCause, Record};
use skprof_formats::validate::Validator;
use skprof_kernel_abi::ring::{self, Entry, FIRST_SEQUENCE, Header};

use crate::recorder::drain::position::{
    COPY_RECORDS, Position, RecordWait, has_waited_too_long, is_before,
};

/// Whether a kernel that knows nothing of rings has run on the slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StockKernel {
    NotSeen,
    Unreported,
    /// Reported in this window.
    Reported,
}

/// One read of the announced entries, which may take several copies.
pub struct Read {
    /// Where it ends. It does not chase a head that moves meanwhile.
    end: u64,
    /// An invalid entry before this position is no longer waited for.
    reject_before: Option<u64>,
    is_waiting: bool,
}

/// What a read needs done next.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// So many overwritten entries have been stepped over: count them as lost.
    ReportOverrun { count: u64 },
    /// Copy these entries, for [`RingSlot::accept_valid`].
    Copy { index: u32, count: u32 },
}

/// What becomes of an invalid entry.
#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    /// This read is over. A later one tries it again.
    Wait,
    /// It has been stepped over: count it as lost.
    Lost(GapCause),
}

/// The host's knowledge of one ring.
pub struct RingSlot {
    validator: Validator,
    slot_bytes: u32,
    capacity: u64,
    position: Position,
    wait: Option<RecordWait>,
    /// Since when the header has made no sense.
    bad_header_since: Option<Instant>,
    stock_kernel: StockKernel,
}

/// The sequence number of the record at a position.
fn sequence(position: u64) -> u32 {
    FIRST_SEQUENCE.wrapping_add(position as u32)
}

impl RingSlot {
    /// A ring as set-up leaves it.
    pub fn new(validator: Validator, slot_bytes: u32) -> Self {
        Self {
            validator,
            slot_bytes,
            capacity: ring::capacity(slot_bytes).into(),
            position: Position::default(),
            wait: None,
            bad_header_since: None,
            stock_kernel: StockKernel::NotSeen,
        }
    }

    pub fn core(&self) -> CoreId {
        self.validator.core()
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether the latest header made sense.
    pub fn has_sound_header(&self) -> bool {
        self.bad_header_since.is_none()
    }

    /// Whether the header has made no sense for longer than a torn read explains.
    pub fn has_corrupt_header(&self, now: Instant) -> bool {
        self.bad_header_since.is_some_and(|since| has_waited_too_long(since, now))
    }

    /// Takes in the header.
    pub fn observe(&mut self, header: &Header, now: Instant) {
        if self.stock_kernel == StockKernel::NotSeen && header.saw_stock_kernel(self.slot_bytes) {
            self.stock_kernel = StockKernel::Unreported;
        }
        if let Some(advance) = self.advance_of_head(header) {
            self.position.announced += u64::from(advance);
            self.bad_header_since = None;
        } else if self.bad_header_since.is_none() {
            self.bad_header_since = Some(now);
        }
    }

    fn advance_of_head(&self, header: &Header) -> Option<u32> {
        let advance = header.checked_head()?.wrapping_sub(sequence(self.position.announced));
        // Sequence numbers wrap, so a head that went back looks like one that is very far ahead.
        (advance <= u32::MAX / 2).then_some(advance)
    }

    /// Whether a stock kernel is to be reported now. That is so once in a window.
    pub fn take_stock_kernel_report(&mut self) -> bool {
        let is_due = self.stock_kernel == StockKernel::Unreported;
        if is_due {
            self.stock_kernel = StockKernel::Reported;
        }
        is_due
    }

    /// Notes that a window has opened.
    pub fn begin_window(&mut self) {
        if self.stock_kernel == StockKernel::Reported {
            self.stock_kernel = StockKernel::Unreported;
        }
    }

    /// Passes over what the kernel has written while no window was open.
    pub fn skip_to_head(&mut self) {
        self.position.consumed = self.position.announced;
    }

    /// How many unread entries the kernel is known to have written over.
    fn overwritten(&self) -> u64 {
        self.position.unread().saturating_sub(self.capacity)
    }

    /// Plans a read. An invalid entry before position `give_up_before` is not waited for.
    pub fn begin_read(&self, give_up_before: Option<u64>, now: Instant) -> Read {
        let overdue = self.wait.filter(|wait| wait.is_overdue(now));
        Read {
            end: self.position.announced,
            // The later of the two. `None` is less than any `Some`.
            reject_before: give_up_before.max(overdue.map(|wait| wait.end)),
            is_waiting: false,
        }
    }

    /// What to do next, until the read is over.
    pub fn next_action(&mut self, read: &Read) -> Option<Action> {
        if read.is_waiting || self.position.consumed >= read.end {
            return None;
        }
        let overwritten = self.overwritten();
        if overwritten > 0 {
            self.position.consumed += overwritten;
            return Some(Action::ReportOverrun { count: overwritten });
        }
        let index = self.position.consumed % self.capacity;
        let unread = read.end - self.position.consumed;
        let before_wrap = self.capacity - index;
        let count = unread.min(before_wrap).min(COPY_RECORDS.into());
        Some(Action::Copy { index: index as u32, count: count as u32 })
    }

    /// Moves the valid entries at the front of `copied` to `records`. Takes off and returns the
    /// invalid one after them.
    pub fn accept_valid<'c>(
        &mut self,
        copied: &mut &'c [Entry],
        records: &mut Vec<Record>,
    ) -> Option<&'c Entry> {
        let validator = self.validator;
        let first_sequence = sequence(self.position.consumed);
        let before = records.len();
        records.extend(copied.iter().enumerate().map_while(|(index, entry)| {
            let raw = entry.open(first_sequence.wrapping_add(index as u32))?;
            validator.check(&raw)
        }));
        let valid = records.len() - before;
        self.position.consumed += valid as u64;
        *copied = &copied[valid..];
        copied.split_off_first()
    }

    /// Decides about the next entry, which was invalid. Observe a header newer than the copy first.
    pub fn judge_invalid(&mut self, read: &mut Read, now: Instant) -> Fate {
        let position = self.position.consumed;
        let cause = if self.overwritten() > 0 {
            GapCause::Overrun
        } else if is_before(position, read.reject_before) {
            GapCause::Rejected
        } else {
            if !self.wait.is_some_and(|wait| wait.covers(position)) {
                self.wait = Some(RecordWait { end: read.end, since: now });
            }
            read.is_waiting = true;
            return Fate::Wait;
        };
        self.position.consumed += 1;
        Fate::Lost(cause)
    }
}
