//! Reads a ring slot. [`RingSlot`] decides; this does the I/O.

mod machine;
#[cfg(test)]
mod tests;

use std::time::Instant;

use skprof_formats::data::GapCause;
use skprof_kernel_abi::ring::{ENTRY_BYTES, Entry, FIRST_ENTRY, Header};
use zerocopy::IntoBytes;

pub use self::machine::RingSlot;
use self::machine::{Action, Fate, Read};
use super::io::{Io, Scratch};
use crate::device::DeviceResult;

/// Reads up to the head, or up to an entry that has to be waited for.
pub fn read(
    slot: &mut RingSlot,
    io: &mut Io,
    scratch: &mut Scratch,
    give_up_before: Option<u64>,
) -> DeviceResult {
    if !io.output.is_open() {
        slot.skip_to_head();
        return Ok(());
    }
    let core = slot.core();
    if slot.take_stock_kernel_report() {
        io.output.lose(core, GapCause::StockKernel, None);
    }
    let mut read = slot.begin_read(give_up_before, io.headers_read_at);
    while let Some(action) = slot.next_action(&read) {
        match action {
            Action::ReportOverrun { count } => io.output.lose(core, GapCause::Overrun, Some(count)),
            Action::Copy { index, count } => {
                let entries = io.copy(core, FIRST_ENTRY + index * ENTRY_BYTES, count, scratch)?;
                take_entries(slot, io, &mut read, entries)?;
            }
        }
    }
    if slot.has_corrupt_header(io.headers_read_at) {
        io.output.lose(core, GapCause::CorruptOffset, None);
    }
    Ok(())
}

/// Delivers or loses the entries of one copy, up to one that has to be waited for.
fn take_entries(
    slot: &mut RingSlot,
    io: &mut Io,
    read: &mut Read,
    mut entries: &[Entry],
) -> DeviceResult {
    let mut head_is_newer_than_copy = false;
    loop {
        let invalid = slot.accept_valid(&mut entries, io.records);
        io.deliver();
        if invalid.is_none() {
            return Ok(());
        }
        // The kernel may have lapped us during the copy. Only a head read after it can tell.
        if !head_is_newer_than_copy {
            let mut header = Header::default();
            io.access.read(slot.core(), 0, header.as_mut_bytes())?;
            slot.observe(&header, Instant::now());
            head_is_newer_than_copy = true;
        }
        match slot.judge_invalid(read, Instant::now()) {
            Fate::Wait => return Ok(()),
            Fate::Lost(cause) => io.output.lose(slot.core(), cause, Some(1)),
        }
    }
}
