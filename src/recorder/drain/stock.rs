//! Follows a slot of the stock protocol: reads new records, and empties it when it may.
//!
//! Only a slot that is full and read to its end is emptied while kernels may run. Such a slot sees
//! no store, so no cache line that is written back later can undo the reset.

use std::time::Instant;

use skprof_formats::data::GapCause;
use skprof_formats::validate::{Validator, may_be_late};
use skprof_kernel_abi::stock::{self, FIRST_RECORD, Fill, RECORD_BYTES, RawRecord, SlotHeader};
use zerocopy::FromBytes;

use super::slot::{COPY_RECORDS, Io, LATE_RECORD_LIMIT, Position, Slot, Stall};
use crate::device::DeviceResult;
use crate::recorder::settings::{BufferMode, Settings, Start};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The kernel may be appending.
    Live,
    /// Full and read to its end.
    Spent,
    /// Full to the kernel and zeroed: arming it takes one store.
    Parked,
}

struct Corruption {
    since: Instant,
    /// The kernel takes the offset to mean full.
    blocks_kernel: bool,
    stated: bool,
}

pub struct StockSlot {
    validator: Validator,
    slot_bytes: u32,
    capacity: u32,
    state: State,
    /// Records of earlier fillings.
    earlier: u64,
    /// Records that the offset shows, and records dealt with.
    count: u32,
    next: u32,
    /// The newest record as last read. A line can be evicted between a record's stores, so it is
    /// accepted only when it reads the same twice or another follows it.
    held: Option<RawRecord>,
    stall: Option<Stall>,
    corruption: Option<Corruption>,
    /// How often it may still be emptied in this window.
    refills: u32,
    /// The next refill is the one that opens the window, and hides nothing.
    opening: bool,
    /// The ledger knows that the slot is full.
    stated: bool,
    /// The kernel was built with our header, and found no ring.
    ring_capable: bool,
}

impl StockSlot {
    pub fn new(validator: Validator, settings: &Settings) -> Self {
        Self {
            validator,
            slot_bytes: settings.slot_bytes,
            capacity: stock::capacity(settings.slot_bytes),
            state: if settings.start == Start::Launch { State::Live } else { State::Parked },
            earlier: 0,
            count: 0,
            next: 0,
            held: None,
            stall: None,
            corruption: None,
            refills: 0,
            opening: false,
            stated: false,
            ring_capable: false,
        }
    }

    fn copy<'s>(
        &self,
        io: &Io,
        first: u32,
        count: u32,
        scratch: &'s mut [u64],
    ) -> DeviceResult<&'s [RawRecord]> {
        io.copy(self.validator.core(), FIRST_RECORD + first * RECORD_BYTES, count, scratch)
    }

    /// The position before which a record that looks late has been waited for long enough.
    fn overdue_before(&self, io: &Io, scratch: &mut [u64]) -> DeviceResult<u64> {
        let Some(stall) = self.stall.filter(|stall| stall.since.elapsed() >= LATE_RECORD_LIMIT)
        else {
            return Ok(0);
        };
        // Zeros that nothing follows may be a wrong offset's doing, and the kernel may yet write there.
        let followed = self.room() == Some(0)
            || self
                .copy(io, self.count - 1, 1, scratch)?
                .iter()
                .any(|raw| self.validator.check(raw).is_some());
        Ok(if followed { stall.announced } else { 0 })
    }

    fn read_records(
        &mut self,
        io: &mut Io,
        scratch: &mut [u64],
        give_up_before: u64,
    ) -> DeviceResult {
        self.stall.take_if(|stall| stall.announced <= self.earlier + u64::from(self.next));
        let late_before = give_up_before.max(self.overdue_before(io, scratch)?);
        // Nonsense is no late line, so it only has to be seen at a second poll.
        let nonsense_before = late_before.max(self.stall.map_or(0, |stall| stall.announced));
        // One record tells whether a stall is over.
        let mut wanted = if self.stall.is_some() { 1 } else { COPY_RECORDS };
        let mut rereads = if self.count == self.capacity || give_up_before > 0 { 2 } else { 0 };
        while self.next < self.count {
            let mut copied =
                self.copy(io, self.next, wanted.min(self.count - self.next), scratch)?;
            wanted = COPY_RECORDS;
            let mut unconfirmed = None;
            if let [rest @ .., newest] = copied
                && self.next + copied.len() as u32 == self.count
                && self.held != Some(*newest)
                && self.validator.check(newest).is_some()
            {
                (copied, unconfirmed) = (rest, Some(*newest));
            }
            while let Some(invalid) = self.accept(io, &mut copied) {
                let position = self.earlier + u64::from(self.next);
                if position >= if may_be_late(invalid) { late_before } else { nonsense_before } {
                    if self.stall.is_none_or(|stall| stall.announced <= position) {
                        self.stall = Some(Stall {
                            announced: self.position().announced,
                            since: Instant::now(),
                        });
                    }
                    return Ok(());
                }
                io.output.lose(self.validator.core(), GapCause::Rejected, Some(1));
                self.next += 1;
            }
            if unconfirmed.is_some() {
                self.held = unconfirmed;
                // Waiting for the next poll would keep a full slot blind, or a closing window open.
                if rereads == 0 {
                    break;
                }
                rereads -= 1;
            }
        }
        Ok(())
    }

    /// Delivers the valid records at the front of `copied`, and takes off the invalid one after them.
    fn accept<'s>(&mut self, io: &mut Io, copied: &mut &'s [RawRecord]) -> Option<&'s RawRecord> {
        let validator = self.validator;
        io.records.extend(copied.iter().map_while(|raw| validator.check(raw)));
        let valid = io.records.len();
        io.deliver();
        self.next += valid as u32;
        *copied = &copied[valid..];
        copied.split_off_first()
    }

    /// With no offset to trust, the tag tells where the records end.
    fn salvage(&mut self, io: &mut Io, scratch: &mut [u64]) -> DeviceResult {
        let mut wanted = 1;
        while self.next < self.capacity {
            let mut copied =
                self.copy(io, self.next, wanted.min(self.capacity - self.next), scratch)?;
            let ended = self.accept(io, &mut copied).is_some();
            self.count = self.count.max(self.next);
            if ended {
                break;
            }
            wanted = (wanted * 8).min(COPY_RECORDS);
        }
        if let Some(corruption) = &mut self.corruption {
            if !std::mem::replace(&mut corruption.stated, true) {
                io.output.lose(self.validator.core(), GapCause::CorruptOffset, None);
            }
            if corruption.blocks_kernel
                && self.refills > 0
                && corruption.since.elapsed() >= LATE_RECORD_LIMIT
            {
                self.state = State::Spent;
            }
        }
        Ok(())
    }

    /// Zeroes the records. The offset must follow in a call of its own, or the kernel could append
    /// to a slot that is still being zeroed.
    fn zero(&mut self, io: &Io) -> DeviceResult {
        if self.state == State::Spent {
            io.output.heartbeat.beat();
            io.access.zero_from(self.validator.core(), FIRST_RECORD)?;
            self.earlier += u64::from(self.count);
            (self.count, self.next, self.held, self.stall, self.corruption) =
                (0, 0, None, None, None);
            self.state = State::Parked;
        }
        Ok(())
    }

    fn arm(&mut self, io: &Io) -> DeviceResult {
        self.zero(io)?;
        io.access.write(self.validator.core(), 0, &0u32.to_le_bytes())?;
        self.state = State::Live;
        Ok(())
    }

    /// Deals with a slot that the kernel sees as full, in an open window.
    fn refill(&mut self, io: &mut Io) -> DeviceResult {
        let (core, was_stated) = (self.validator.core(), std::mem::replace(&mut self.stated, true));
        if self.refills == 0 {
            if !was_stated {
                io.output.slot_is_full(core);
            }
            return Ok(());
        }
        let armed = self.arm(io);
        if !(std::mem::take(&mut self.opening) && armed.is_ok() || was_stated) {
            io.output.lose(core, GapCause::Recycled, None);
        }
        armed.map(|()| (self.refills, self.stated) = (self.refills - 1, false))
    }
}

impl Slot for StockSlot {
    fn observe(&mut self, header: &[u8]) -> bool {
        let Ok(SlotHeader { offset, mark }) = SlotHeader::read_from_bytes(header) else {
            return false;
        };
        self.ring_capable = mark == stock::RING_CAPABLE;
        match (self.state, Fill::of(offset, self.slot_bytes)) {
            (State::Live, Fill::Records(count)) if count >= self.next => {
                (self.count, self.corruption) = (count, None)
            }
            (State::Live, _) => {
                let blocks_kernel = offset > self.slot_bytes - RECORD_BYTES;
                self.corruption
                    .get_or_insert(Corruption {
                        since: Instant::now(),
                        blocks_kernel,
                        stated: false,
                    })
                    .blocks_kernel = blocks_kernel;
            }
            // The store that armed it reported a failure and took effect all the same.
            (State::Parked, Fill::Records(count)) if count < self.capacity => {
                (self.state, self.count, self.stated) = (State::Live, count, false)
            }
            _ => {}
        }
        true
    }

    fn read(&mut self, io: &mut Io, scratch: &mut [u64], give_up_before: u64) -> DeviceResult {
        if !io.output.is_open() {
            self.refills = 0;
        }
        if self.ring_capable {
            io.output.note_ring_capable_kernel();
        }
        if self.state == State::Live {
            if self.next < self.count {
                self.read_records(io, scratch, give_up_before)?;
            }
            if self.corruption.is_some() {
                self.salvage(io, scratch)?;
            } else if self.next == self.capacity {
                self.state = State::Spent;
            }
        }
        if self.state != State::Live && io.output.is_open() { self.refill(io) } else { Ok(()) }
    }

    fn position(&self) -> Position {
        Position {
            announced: self.earlier + u64::from(self.count),
            consumed: self.earlier + u64::from(self.next),
        }
    }

    fn room(&self) -> Option<u32> {
        (self.refills > 0)
            .then(|| if self.state == State::Live { self.capacity - self.count } else { 0 })
    }

    fn begin_window(&mut self, settings: &Settings) {
        (self.opening, self.stated) = (self.state != State::Live, false);
        self.corruption.iter_mut().for_each(|corruption| corruption.stated = false);
        self.refills = match settings.buffer {
            BufferMode::Recycle => u32::MAX,
            // A part-full slot cannot be reset yet. It gets its whole size once it has filled.
            _ => u32::from(settings.may_write() && (self.opening || self.count > 0)),
        };
    }

    fn prepare(&mut self, io: &mut Io) -> DeviceResult {
        if self.refills > 0 { self.zero(io) } else { Ok(()) }
    }

    fn empty(&mut self, io: &mut Io, park: bool) -> DeviceResult {
        let core = self.validator.core();
        if self.state == State::Live {
            // Parked first, so that a failure below leaves a slot that no kernel appends to.
            io.access.write(core, 0, &stock::parked_offset(self.slot_bytes).to_le_bytes())?;
            self.state = State::Spent;
        }
        if park { self.zero(io) } else { self.arm(io) }
    }
}
