//! Which records of a stock slot to copy, deliver, wait for and give up. There is no I/O and no
//! clock here.
//!
//! # The order of calls
//!
//! ```text
//! record_to_probe ─▶ begin_read ─▶ next_copy ─▶ hold_back_newest ─▶ accept_valid ◀─────┐
//!                                   │    ▲                           │    │ invalid    │ rejected
//!                              none ▼    └──── end_copy ◀── all valid┘    ▼            │
//!                                  over ◀───────────── wait ───────── judge_invalid ───┘
//! ```
//!
//! With a corrupt offset, `next_unannounced` and `accept_unannounced` then take turns until the
//! search is over.
//!
//! # A read, by example
//!
//! The offset announces five records. The cache line of `c` has not reached memory.
//!
//! | Poll | Copied | Delivered | Why no more |
//! |---|---|---|---|
//! | 1 | `a b 0 d e` | `a b` | `c` reads as zeros: a [`RecordWait`] begins |
//! | 2 | `0` | | One record shows that it goes on |
//! | 3 | `c`, then `d e` | `c d` | `e` is the newest, and may be half written |
//! | 4 | `e` | `e` | It has read the same twice |
//!
//! Had `c` stayed zeros for a second, with `e` valid after it, it would have been counted as
//! rejected and stepped over.

use std::ops::Range;
use std::time::Instant;

use skprof_formats::data::{CoreId, Record};
use skprof_formats::validate::{Validator, may_be_late};
use skprof_kernel_abi::stock::RawRecord;

use crate::recorder::drain::position::{COPY_RECORDS, Position, RecordWait, is_before};

/// One reread confirms a newest record that was whole, and another one that was half written.
const URGENT_REREADS: u32 = 2;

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

/// The records between two zeroings of a slot, and how far the host has come in them.
pub struct Filling {
    validator: Validator,
    capacity: u32,
    /// Records of earlier fillings.
    earlier_records: u64,
    /// Records that the offset shows.
    announced: u32,
    /// Records delivered or counted as lost, which is also the index of the next.
    consumed: u32,
    /// The newest record as last read. A line can be evicted between a record's stores, so it is
    /// accepted only when it reads the same twice or another follows it.
    newest: Option<RawRecord>,
    wait: Option<RecordWait>,
}

impl Filling {
    /// The first one of a slot that holds so many records.
    pub fn first(validator: Validator, capacity: u32) -> Self {
        Self {
            validator,
            capacity,
            earlier_records: 0,
            announced: 0,
            consumed: 0,
            newest: None,
            wait: None,
        }
    }

    /// The one that follows when the slot is zeroed.
    pub fn following(&self) -> Self {
        let earlier_records = self.position().announced;
        Self { earlier_records, ..Self::first(self.validator, self.capacity) }
    }

    pub fn core(&self) -> CoreId {
        self.validator.core()
    }

    pub fn position(&self) -> Position {
        Position {
            announced: self.earlier_records + u64::from(self.announced),
            consumed: self.earlier_records + u64::from(self.consumed),
        }
    }

    /// Records that the kernel can still append.
    pub fn room(&self) -> u32 {
        self.capacity - self.announced
    }

    pub fn is_empty(&self) -> bool {
        self.announced == 0
    }

    pub fn is_full_and_read(&self) -> bool {
        self.consumed == self.capacity
    }

    /// Whether an offset may show so many records. It cannot take back those that were consumed.
    pub fn can_have(&self, count: u32) -> bool {
        count >= self.consumed
    }

    /// Notes that the offset shows so many records.
    pub fn announce(&mut self, count: u32) {
        self.announced = count;
    }

    /// The wait that the next record is in, if any.
    fn wait(&self) -> Option<RecordWait> {
        self.wait.filter(|wait| wait.covers(self.position().consumed))
    }

    /// The index of a record that [`Self::begin_read`] needs to see.
    ///
    /// Zeros that nothing follows may be a wrong offset's doing, and the kernel may yet write
    /// there. So an overdue wait ends only if the last announced record is valid, or if the slot
    /// awaits its refill.
    pub fn record_to_probe(&self, awaits_refill: bool, now: Instant) -> Option<u32> {
        let is_overdue = self.wait()?.is_overdue(now);
        if is_overdue && !awaits_refill { self.announced.checked_sub(1) } else { None }
    }

    /// Plans a read. An invalid record before position `give_up_before` is not waited for.
    pub fn begin_read(
        &mut self,
        give_up_before: Option<u64>,
        probed: Option<&RawRecord>,
        awaits_refill: bool,
        now: Instant,
    ) -> Read {
        // A wait that the read has moved past is forgotten.
        let wait = self.wait();
        self.wait = wait;
        let kernel_is_past_it =
            awaits_refill || probed.is_some_and(|raw| self.validator.check(raw).is_some());
        let overdue = wait.filter(|wait| kernel_is_past_it && wait.is_overdue(now));
        let reject_late_before = extend_over(give_up_before, overdue);
        // Waiting for the next poll would keep a full slot blind, or a closing window open.
        let is_urgent = self.announced == self.capacity || give_up_before.is_some();
        Read {
            reject_late_before,
            // A late cache line leaves zeros. A record that is invalid without any will not be
            // mended by waiting, so it gets one more look, in case the copy tore it.
            reject_nonsense_before: extend_over(reject_late_before, wait),
            // One record tells whether a wait is over.
            copy_size: if wait.is_some() { 1 } else { COPY_RECORDS },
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
        let indices = self.next_records(read.copy_size, self.announced);
        read.copy_size = COPY_RECORDS;
        indices
    }

    /// The indices of at most so many records to look for, whatever the offset says.
    pub fn next_unannounced(&self, most: u32) -> Option<Range<u32>> {
        self.next_records(most, self.capacity)
    }

    fn next_records(&self, most: u32, end: u32) -> Option<Range<u32>> {
        let first = self.consumed;
        (first < end).then(|| first..end.min(first + most))
    }

    /// Returns a copy without the slot's newest record, unless that has read the same before.
    pub fn hold_back_newest<'c>(
        &self,
        read: &mut Read,
        copied: &'c [RawRecord],
    ) -> &'c [RawRecord] {
        let reaches_newest = self.consumed + copied.len() as u32 == self.announced;
        if reaches_newest
            && let Some((newest, older)) = copied.split_last()
            && self.newest != Some(*newest)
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
        let valid = self.validator.append_sound(copied, records);
        self.consumed += valid as u32;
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
        let found = self.consumed + valid as u32;
        self.announced = self.announced.max(found);

        let is_confirmed = self.newest == Some(*last);
        let mut accepted = if is_confirmed { &copied[..valid] } else { older };
        self.accept_valid(&mut accepted, records);

        let more_may_follow = valid == copied.len() && found < self.capacity;
        if more_may_follow {
            return Search::GoesOn;
        }
        self.newest = Some(*last);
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
            self.consumed += 1;
            return Fate::Rejected;
        }
        if self.wait().is_none() {
            self.wait = Some(RecordWait { end: position.announced, since: now });
        }
        Fate::Wait
    }

    /// Notes that a copy has been dealt with to its end.
    pub fn end_copy(&mut self, read: &mut Read) {
        let Some(newest) = read.unconfirmed.take() else { return };
        self.newest = Some(newest);
        match read.rereads_left {
            0 => read.is_over = true,
            _ => read.rereads_left -= 1,
        }
    }
}

/// Extends a limit so that it takes in every record that a wait covers, if there is one.
fn extend_over(limit: Option<u64>, wait: Option<RecordWait>) -> Option<u64> {
    // `None` is less than any `Some`.
    limit.max(wait.map(|wait| wait.end))
}
