//! Reads a device's buffer: the slot headers first, then only the new bytes.

mod pace;
mod ring;
mod slot;
mod stock;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skprof_formats::data::{GapCause, Record};
use skprof_formats::validate::Validator;
use skprof_kernel_abi as abi;
use zerocopy::IntoBytes;

use super::output::Output;
use super::settings::{BufferMode, Settings, Start};
use crate::device::{Buffer, DeviceResult, Thread};
pub use pace::LONGEST_POLL_INTERVAL;
use slot::{COPY_RECORDS, Io, Slot};

/// What each slot of a new buffer starts with, after zeroing.
pub fn first_header(settings: &Settings) -> Vec<u8> {
    match (settings.buffer, settings.start) {
        (BufferMode::Ring, _) => abi::ring::Header::new(settings.slot_bytes).as_bytes().into(),
        (_, Start::Launch) => Vec::new(),
        _ => abi::stock::parked_offset(settings.slot_bytes).as_bytes().into(),
    }
}

/// What to do about records that are announced but not valid yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LateRecords {
    /// Wait a moment, then leave them to later polls.
    Keep,
    /// Wait somewhat longer, then count them as lost.
    GiveUp,
}

/// Follows every slot of one buffer.
pub struct Drain {
    /// The buffer.
    pub buffer: Arc<Buffer>,
    /// Whose thread this is running on.
    pub thread: Thread,
    /// No graph has had the address yet, so all that the slots will hold belongs to a window.
    pub is_new: bool,
    slots: Vec<Box<dyn Slot>>,
    pace: pace::Pace,
    headers: Vec<u8>,
    scratch: Vec<u64>,
    records: Vec<Record>,
}

impl Drain {
    /// Starts on a buffer that was set up with [`first_header`].
    pub fn new(buffer: Arc<Buffer>, settings: &Settings) -> Self {
        let is_ring = settings.buffer == BufferMode::Ring;
        let slot = |validator| -> Box<dyn Slot> {
            if is_ring {
                Box::new(ring::RingSlot::new(validator, settings.slot_bytes))
            } else {
                Box::new(stock::StockSlot::new(validator, settings))
            }
        };
        let slots: Vec<_> = Validator::for_slots(buffer.chip, true).map(slot).collect();
        let header_bytes = if is_ring {
            size_of::<abi::ring::Header>()
        } else {
            size_of::<abi::stock::SlotHeader>()
        };
        let capacity = (settings.buffer != BufferMode::Once)
            .then(|| abi::stock::capacity(settings.slot_bytes));
        Self {
            buffer,
            thread: Thread::Own,
            is_new: true,
            pace: pace::Pace::new(slots.len(), capacity),
            headers: vec![0; slots.len() * header_bytes],
            scratch: vec![0; (COPY_RECORDS * abi::stock::RECORD_BYTES / 8) as usize],
            records: Vec::with_capacity(COPY_RECORDS as usize),
            slots,
        }
    }

    /// Reads the headers, then visits every slot, saying whether its header was understood. One
    /// slot's failure does not stop the others.
    fn pass(
        &mut self,
        output: &mut Output,
        mut visit: impl FnMut(&mut dyn Slot, bool, &mut Io, &mut [u64]) -> DeviceResult,
    ) -> DeviceResult {
        output.heartbeat.beat();
        let access = self.buffer.enter(self.thread)?;
        let width = self.headers.len() / self.slots.len();
        access.read_headers(width, &mut self.headers)?;
        output.update_names();
        let mut io = Io { access: &access, output, records: &mut self.records };
        let mut result = Ok(());
        for (slot, header) in self.slots.iter_mut().zip(self.headers.chunks(width)) {
            let understood = slot.observe(header);
            result = result.and(visit(&mut **slot, understood, &mut io, &mut self.scratch));
        }
        result
    }

    /// Does what is due, if anything, and says whether that was a full poll.
    pub fn poll(&mut self, output: &mut Output) -> DeviceResult<bool> {
        if !self.buffer.contexts.any_is_usable() {
            return Ok(false);
        }
        let (began, full) = (Instant::now(), self.pace.full_poll_is_due());
        if !full && self.slots.iter().all(|slot| slot.room().is_none()) {
            return Ok(false);
        }
        let result = self.pass(output, |slot, _, io, scratch| {
            // Between full polls, only keep short what a nearly full slot will leave to read.
            let at = slot.position();
            let pressing = slot.room().is_some_and(|room| {
                room == 0 || at.announced - at.consumed > u64::from(room).max(256)
            });
            if full || pressing { slot.read(io, scratch, 0) } else { Ok(()) }
        });
        if full {
            self.pace.measure(began, &self.slots);
        }
        result.map(|()| full)
    }

    /// The time until the next poll.
    pub fn rest(&self) -> Duration {
        if self.buffer.contexts.any_is_usable() {
            self.pace.rest(&self.slots)
        } else {
            LONGEST_POLL_INTERVAL
        }
    }

    /// Reads all that is announced by now. It does not chase what a busy device adds meanwhile.
    pub fn catch_up(&mut self, output: &mut Output, late_records: LateRecords) -> DeviceResult {
        if self.buffer.contexts.are_gone_and_drained() {
            return Ok(());
        }
        let limit = Duration::from_millis(if late_records == LateRecords::Keep { 50 } else { 200 });
        let mut targets = vec![None::<u64>; self.slots.len()];
        let reached = |slot: &dyn Slot, target: Option<u64>| {
            target.is_some_and(|target| slot.position().consumed >= target)
        };
        let (mut result, mut waited, mut last_attempts) = (Ok(()), Duration::ZERO, 3);
        while last_attempts > 0 {
            let give_up = waited >= limit && late_records == LateRecords::GiveUp;
            last_attempts -= u32::from(waited >= limit);
            let mut each_target = targets.iter_mut();
            result = self.pass(output, |slot, understood, io, scratch| {
                let Some(target) = each_target
                    .next()
                    .filter(|target| !reached(slot, **target) || slot.room() == Some(0))
                else {
                    return Ok(());
                };
                let announced = slot.position().announced;
                slot.read(io, scratch, if give_up { target.unwrap_or(announced) } else { 0 })?;
                *target = target.or(understood.then_some(announced));
                Ok(())
            });
            if result.is_ok()
                && self.slots.iter().zip(&targets).all(|(slot, &target)| reached(&**slot, target))
            {
                return Ok(());
            }
            // The pauses add up to the limit, whatever time the copies and the formatting take.
            let pause =
                (waited / 2).max(Duration::from_micros(50)).min(limit.saturating_sub(waited));
            std::thread::sleep(pause);
            waited += pause;
        }
        for (core, (slot, target)) in (0..).zip(self.slots.iter().zip(targets)) {
            if late_records == LateRecords::GiveUp && !reached(&**slot, target) {
                output.lose(core, GapCause::Abandoned, None);
            }
        }
        result
    }

    /// Arms the slots for the window that `output` has just opened. Polls retry what fails.
    pub fn begin_window(&mut self, output: &mut Output) -> DeviceResult {
        self.slots.iter_mut().for_each(|slot| slot.begin_window(&output.shared.settings));
        let _ = self.pass(output, |slot, _, io, _| slot.prepare(io));
        let mut visited = false;
        let armed = self.pass(output, |slot, _, io, scratch| {
            visited = true;
            slot.read(io, scratch, 0)
        });
        for (core, slot) in (0..).zip(&self.slots) {
            if !visited && slot.room() == Some(0) {
                output.lose(core, GapCause::Recycled, None);
            }
        }
        armed
    }

    /// Empties every slot, and parks it or not. No kernel may be running.
    pub fn empty(&mut self, output: &mut Output, park: bool) -> DeviceResult {
        self.pass(output, |slot, _, io, _| slot.empty(io, park).or_else(|_| slot.empty(io, park)))
    }
}
