//! Reads a slot of the stock protocol, and empties it. [`machine`] and [`filling`] decide; this
//! does the I/O.

mod filling;
mod machine;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::time::Instant;

use skprof_formats::data::GapCause;
use skprof_kernel_abi::stock::{self, FIRST_RECORD, RECORD_BYTES, RawRecord};

use self::filling::{Fate, Search};
use self::machine::Refill;
pub use self::machine::StockSlot;
use super::AfterEmptying;
use super::io::{Io, Scratch};
use super::position::COPY_RECORDS;
use crate::device::DeviceResult;

/// Reads what is new, and refills the slot if it is full and a window wants that.
pub fn read_and_refill(
    slot: &mut StockSlot,
    io: &mut Io,
    scratch: &mut Scratch,
    give_up_before: Option<u64>,
) -> DeviceResult {
    if !io.output.is_open() {
        slot.end_window();
    }
    read(slot, io, scratch, give_up_before)?;
    // A failure of the files may have closed the window by now.
    if io.output.is_open() { refill(slot, io) } else { Ok(()) }
}

fn read(
    slot: &mut StockSlot,
    io: &mut Io,
    scratch: &mut Scratch,
    give_up_before: Option<u64>,
) -> DeviceResult {
    if slot.has_unread_records() {
        read_announced(slot, io, scratch, give_up_before)?;
    }
    if slot.is_corrupt() {
        read_unannounced(slot, io, scratch)?;
    }
    if let Some(cause) = slot.end_read(io.headers_read_at) {
        io.output.lose(slot.core(), cause, None);
    }
    Ok(())
}

fn copy<'s>(
    slot: &StockSlot,
    io: &Io,
    indices: Range<u32>,
    scratch: &'s mut Scratch,
) -> DeviceResult<&'s [RawRecord]> {
    let offset = FIRST_RECORD + indices.start * RECORD_BYTES;
    io.copy(slot.core(), offset, indices.end - indices.start, scratch)
}

/// Reads up to the offset, or up to a record that has to be waited for.
fn read_announced(
    slot: &mut StockSlot,
    io: &mut Io,
    scratch: &mut Scratch,
    give_up_before: Option<u64>,
) -> DeviceResult {
    let now = io.headers_read_at;
    let awaits_refill = slot.awaits_refill();
    let probed = match slot.filling.record_to_probe(awaits_refill, now) {
        Some(index) => copy(slot, io, index..index + 1, scratch)?.first().copied(),
        None => None,
    };
    let mut read = slot.filling.begin_read(give_up_before, probed.as_ref(), awaits_refill, now);
    while let Some(indices) = slot.filling.next_copy(&mut read) {
        let copied = copy(slot, io, indices, scratch)?;
        let mut unchecked = slot.filling.hold_back_newest(&mut read, copied);
        loop {
            let invalid = slot.filling.accept_valid(&mut unchecked, io.records);
            io.deliver();
            let Some(invalid) = invalid else { break };
            match slot.filling.judge_invalid(&read, invalid, Instant::now()) {
                Fate::Wait => return Ok(()),
                Fate::Rejected => io.output.lose(slot.core(), GapCause::Rejected, Some(1)),
            }
        }
        slot.filling.end_copy(&mut read);
    }
    Ok(())
}

/// With no offset to trust, reads on until a record is invalid.
fn read_unannounced(slot: &mut StockSlot, io: &mut Io, scratch: &mut Scratch) -> DeviceResult {
    // Most polls find nothing new, so copies start small.
    let mut copy_size = 1;
    while let Some(indices) = slot.filling.next_unannounced(copy_size) {
        let copied = copy(slot, io, indices, scratch)?;
        let search = slot.filling.accept_unannounced(copied, io.records);
        io.deliver();
        if search == Search::IsOver {
            break;
        }
        copy_size = (copy_size * 8).min(COPY_RECORDS);
    }
    Ok(())
}

fn refill(slot: &mut StockSlot, io: &mut Io) -> DeviceResult {
    match slot.plan_refill() {
        Refill::Nothing => Ok(()),
        Refill::ReportFull => {
            io.output.slot_is_full(slot.core());
            Ok(())
        }
        Refill::Arm => {
            let armed = arm(slot, io);
            if let Some(cause) = slot.end_refill() {
                io.output.lose(slot.core(), cause, None);
            }
            armed
        }
    }
}

/// Zeroes the records of a slot that needs it, and leaves its offset alone.
pub fn zero(slot: &mut StockSlot, io: &Io) -> DeviceResult {
    if slot.needs_zeroing() {
        io.heartbeat.beat();
        io.access.zero_from(slot.core(), FIRST_RECORD)?;
        slot.note_zeroed();
    }
    Ok(())
}

/// Lets the kernel append again. The offset goes last and in a call of its own, or the kernel
/// could append to a slot that is still being zeroed.
fn arm(slot: &mut StockSlot, io: &Io) -> DeviceResult {
    zero(slot, io)?;
    let written = write_offset(slot, io, 0);
    match written {
        Ok(()) => slot.note_armed(),
        Err(_) => slot.note_failure_to_arm(),
    }
    written
}

/// Empties the slot however full it is. No kernel may be running.
pub fn empty(slot: &mut StockSlot, io: &Io, after: AfterEmptying) -> DeviceResult {
    if slot.takes_records() {
        // The offset goes first, so that a failure below leaves a slot that no kernel appends to.
        write_offset(slot, io, stock::parked_offset(io.access.buffer.slot_bytes))?;
        slot.note_closed_to_kernel();
    }
    match after {
        AfterEmptying::Parked => zero(slot, io),
        AfterEmptying::Armed => arm(slot, io),
    }
}

fn write_offset(slot: &StockSlot, io: &Io, offset: u32) -> DeviceResult {
    io.access.write(slot.core(), 0, &offset.to_le_bytes())
}
