//! Follows a ring slot. Every sequence number is either delivered or counted as lost, once.

use std::time::Instant;

use skprof_formats::data::GapCause;
use skprof_formats::validate::Validator;
use skprof_kernel_abi::ring::{self, ENTRY_BYTES, Entry, FIRST_ENTRY, FIRST_SEQUENCE, Header};
use zerocopy::{FromBytes, IntoBytes};

use super::slot::{COPY_RECORDS, Io, LATE_RECORD_LIMIT, Position, Slot, Stall};
use crate::device::DeviceResult;
use crate::recorder::settings::Settings;

pub struct RingSlot {
    validator: Validator,
    slot_bytes: u32,
    capacity: u64,
    at: Position,
    stall: Option<Stall>,
    /// Since when the header has made no sense.
    unreadable: Option<Instant>,
    saw_stock_kernel: bool,
    stock_kernel_stated: bool,
}

impl RingSlot {
    pub fn new(validator: Validator, slot_bytes: u32) -> Self {
        let capacity = ring::capacity(slot_bytes).into();
        Self {
            validator,
            slot_bytes,
            capacity,
            at: Position::default(),
            stall: None,
            unreadable: None,
            saw_stock_kernel: false,
            stock_kernel_stated: false,
        }
    }

    /// Whether the kernel has written, or is known to be about to write, over the next entry.
    fn is_overwritten(&self) -> bool {
        self.at.announced > self.at.consumed + self.capacity
    }

    fn skip(&mut self, io: &mut Io, cause: GapCause, count: u64) {
        io.deliver();
        io.output.lose(self.validator.core(), cause, Some(count));
        self.at.consumed += count;
    }

    /// Reads one copy's worth. False if it ends at an entry that has to be waited for.
    fn read_some(
        &mut self,
        io: &mut Io,
        scratch: &mut [u64],
        end: u64,
        give_up_before: u64,
    ) -> DeviceResult<bool> {
        let (core, index) = (self.validator.core(), self.at.consumed % self.capacity);
        let count = (end - self.at.consumed).min(self.capacity - index).min(COPY_RECORDS.into());
        let mut entries: &[Entry] =
            io.copy(core, FIRST_ENTRY + index as u32 * ENTRY_BYTES, count as u32, scratch)?;
        let mut head_is_fresh = false;
        loop {
            let (first, validator) = (sequence(self.at.consumed), self.validator);
            let numbered = entries.iter().enumerate();
            io.records.extend(numbered.map_while(|(n, entry)| {
                validator.check(&entry.open(first.wrapping_add(n as u32))?)
            }));
            let valid = io.records.len();
            self.at.consumed += valid as u64;
            io.deliver();
            let Some(rest) = entries.get(valid + 1..) else { return Ok(true) };
            entries = rest;

            // The kernel may have lapped us during the copy. Only a head read after it can tell.
            if !std::mem::replace(&mut head_is_fresh, true) {
                let mut header = Header::default();
                io.access.read(core, 0, header.as_mut_bytes())?;
                self.observe(header.as_bytes());
            }
            if self.is_overwritten() {
                self.skip(io, GapCause::Overrun, 1);
            } else if self.at.consumed < give_up_before {
                self.skip(io, GapCause::Rejected, 1);
            } else {
                if self.stall.is_none_or(|stall| stall.announced <= self.at.consumed) {
                    self.stall = Some(Stall { announced: end, since: Instant::now() });
                }
                return Ok(false);
            }
        }
    }
}

/// The sequence number of the record at a position.
fn sequence(position: u64) -> u32 {
    FIRST_SEQUENCE.wrapping_add(position as u32)
}

impl Slot for RingSlot {
    fn observe(&mut self, header: &[u8]) -> bool {
        let Ok(header) = Header::read_from_bytes(header) else { return false };
        self.saw_stock_kernel |= header.saw_stock_kernel(self.slot_bytes);
        let advance =
            header.checked_head().map(|head| head.wrapping_sub(sequence(self.at.announced)));
        match advance.filter(|&advance| advance <= i32::MAX as u32) {
            Some(advance) => {
                (self.at.announced, self.unreadable) =
                    (self.at.announced + u64::from(advance), None)
            }
            None => drop(self.unreadable.get_or_insert_with(Instant::now)),
        }
        self.unreadable.is_none()
    }

    fn read(&mut self, io: &mut Io, scratch: &mut [u64], give_up_before: u64) -> DeviceResult {
        let (core, end) = (self.validator.core(), self.at.announced);
        if !io.output.is_open() {
            self.at.consumed = end;
            return Ok(());
        }
        if self.saw_stock_kernel && !std::mem::replace(&mut self.stock_kernel_stated, true) {
            io.output.lose(core, GapCause::StockKernel, None);
        }
        let overdue = self
            .stall
            .filter(|stall| stall.since.elapsed() >= LATE_RECORD_LIMIT)
            .map_or(0, |stall| stall.announced);
        while self.at.consumed < end {
            if self.is_overwritten() {
                self.skip(
                    io,
                    GapCause::Overrun,
                    self.at.announced - self.capacity - self.at.consumed,
                );
            } else if !self.read_some(io, scratch, end, give_up_before.max(overdue))? {
                break;
            }
        }
        if self.unreadable.is_some_and(|since| since.elapsed() >= LATE_RECORD_LIMIT) {
            io.output.lose(core, GapCause::CorruptOffset, None);
        }
        Ok(())
    }

    fn position(&self) -> Position {
        self.at
    }

    fn begin_window(&mut self, _: &Settings) {
        self.stock_kernel_stated = false;
    }
}
