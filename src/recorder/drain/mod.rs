//! Reads a device's buffer: the slot headers first, then only the new bytes.
//!
//! All work is done in passes. A pass copies every slot's header, and then visits each slot:
//!
//! ```text
//!  device ── header, new bytes ──▶ reader ── valid records, gaps ──▶ Output
//!     ▲                            │    ▲
//!     └──── zeroes, offset ────────┤    │ what to copy, wait for, give up or empty
//!                what it saw, when ▼    │
//!                               state machine
//! ```
//!
//! [`stock`] and [`ring`] each have a reader and a state machine. A poll is one pass, when [`pace`]
//! says so. A catch-up repeats passes until it has all that was announced, or [`retries`] run out.
//! The latter is no error: what is still missing is left to later polls, or counted as lost.
//!
//! | Word | Meaning |
//! |---|---|
//! | announced | The slot's header counts the record. Its bytes may still be in the core's cache |
//! | parked | The header says full, so that the kernel stores nothing |
//! | to arm | To reset the header of a zeroed slot, so that the kernel stores again |
//! | a window | A stretch of time that is recorded. What is read outside one is dropped |
//! | a filling | What a stock slot takes between being armed and being full |
//! | a refill | Zeroing and arming a full slot, for the kernel to fill it again |
//! | blind | Of a core whose slot is full or parked: what it does is not recorded |

mod io;
mod pace;
mod position;
mod retries;
mod ring;
mod slot;
mod stock;
mod target;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skprof_formats::data::{CoreId, GapCause, Record};
use skprof_formats::validate::Validator;
use skprof_kernel_abi as abi;
use zerocopy::IntoBytes;

use self::io::{Io, Scratch};
pub use self::pace::LONGEST_POLL_INTERVAL;
use self::pace::Pace;
use self::position::COPY_RECORDS;
pub use self::retries::LateRecords;
use self::retries::Retries;
use self::slot::Slot;
use self::target::Target;
use super::output::Output;
use super::settings::{BufferMode, Settings, Start};
use super::worker::Heartbeat;
use crate::device::{Buffer, DeviceResult, Thread};

/// Between full polls, no fewer unread records than this are worth a copy of their own.
const SMALLEST_EARLY_COPY: u32 = 256;

/// What each slot of a new buffer starts with, after zeroing.
pub fn first_header(settings: &Settings) -> Vec<u8> {
    match (settings.buffer, settings.start) {
        (BufferMode::Ring, _) => abi::ring::Header::new(settings.slot_bytes).as_bytes().into(),
        (_, Start::Launch) => Vec::new(),
        _ => abi::stock::parked_offset(settings.slot_bytes).as_bytes().into(),
    }
}

/// What a poll has read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Polled {
    /// Every slot.
    All,
    /// At most the slots that are nearly full, since no full poll was due.
    BetweenFullPolls,
    /// Nothing, since no context is left to reach the device through.
    Unreachable,
}

/// How a slot is left once it has been emptied.
#[derive(Clone, Copy)]
pub enum AfterEmptying {
    /// The kernel stores nothing, until a window opens.
    Parked,
    /// The kernel stores again.
    Armed,
}

/// Follows every slot of one buffer.
pub struct Drain {
    /// The buffer.
    pub buffer: Arc<Buffer>,
    /// Whose thread this is running on.
    pub thread: Thread,
    /// No graph has had the address yet, so all that the slots will hold belongs to a window.
    pub is_new: bool,
    heartbeat: Heartbeat,
    /// One for each core, in order.
    slots: Vec<Slot>,
    pace: Pace,
    // These are kept between passes, so that a poll allocates nothing.
    headers: Vec<u8>,
    scratch: Scratch,
    records: Vec<Record>,
}

impl Drain {
    /// Starts on a buffer that was set up with [`first_header`].
    pub fn new(buffer: Arc<Buffer>, settings: &Settings, heartbeat: Heartbeat) -> Self {
        let slots: Vec<_> = Validator::for_slots(buffer.chip, true)
            .map(|validator| Slot::new(validator, settings))
            .collect();
        let must_keep_up = settings.buffer != BufferMode::Once;
        let capacity = must_keep_up.then(|| abi::stock::capacity(settings.slot_bytes));
        Self {
            buffer,
            thread: Thread::Ours,
            is_new: true,
            heartbeat,
            pace: Pace::new(slots.len(), capacity, Instant::now()),
            headers: vec![0; slots.iter().map(Slot::header_bytes).sum()],
            scratch: Scratch::new(),
            records: Vec::with_capacity(COPY_RECORDS as usize),
            slots,
        }
    }

    /// Reads the headers, then visits every slot. One slot's failure does not stop the others.
    fn pass(
        &mut self,
        output: &mut Output,
        mut visit: impl FnMut(&mut Slot, &mut Io, &mut Scratch) -> DeviceResult,
    ) -> DeviceResult {
        self.heartbeat.beat();
        let access = self.buffer.enter(self.thread)?;
        let header_bytes = self.headers.len() / self.slots.len();
        access.read_headers(header_bytes, &mut self.headers)?;
        // A superkernel is registered before it runs, so every announced record has its name now.
        output.update_names();
        let mut io = Io {
            access: &access,
            output,
            heartbeat: &self.heartbeat,
            records: &mut self.records,
            headers_read_at: Instant::now(),
        };
        let mut result = Ok(());
        for (slot, header) in self.slots.iter_mut().zip(self.headers.chunks(header_bytes)) {
            slot.observe(header, &mut io);
            let visited = visit(slot, &mut io, &mut self.scratch);
            if visited.is_ok() && slot.is_read_to_end() {
                io.output.note_read_to_end(slot.core());
            }
            result = result.and(visited);
        }
        result
    }

    /// Does what is due, if anything.
    pub fn poll(&mut self, output: &mut Output) -> DeviceResult<Polled> {
        if !self.buffer.contexts.any_is_usable() {
            return Ok(Polled::Unreachable);
        }
        let began = Instant::now();
        if self.pace.full_poll_is_due(began) {
            let result =
                self.pass(output, |slot, io, scratch| slot.read_and_refill(io, scratch, None));
            let announced = self.slots.iter().map(|slot| slot.position().announced);
            self.pace.note_full_poll(began, announced);
            return result.map(|()| Polled::All);
        }
        let some_slot_needs_watching =
            self.slots.iter().any(|slot| slot.room_until_refill().is_some());
        if some_slot_needs_watching {
            self.pass(output, |slot, io, scratch| {
                if is_urgent(slot) { slot.read_and_refill(io, scratch, None) } else { Ok(()) }
            })?;
        }
        Ok(Polled::BetweenFullPolls)
    }

    /// The time until the next poll.
    pub fn time_to_next_poll(&self) -> Duration {
        if self.buffer.contexts.any_is_usable() {
            let rooms = self.slots.iter().map(Slot::room_until_refill);
            self.pace.time_to_next_poll(rooms, Instant::now())
        } else {
            LONGEST_POLL_INTERVAL
        }
    }

    /// Reads all that is announced by now. It does not chase what a busy device adds meanwhile.
    pub fn catch_up(&mut self, output: &mut Output, late_records: LateRecords) -> DeviceResult {
        self.read_towards(&mut vec![Target::default(); self.slots.len()], output, late_records)
    }

    /// Catches up, and returns the cores that still owe more than their newest record.
    pub fn catch_up_and_list_laggards(&mut self, output: &mut Output) -> DeviceResult<Vec<CoreId>> {
        if self.buffer.contexts.are_gone_and_drained() {
            return Ok(Vec::new());
        }
        let mut targets = vec![Target::default(); self.slots.len()];
        self.read_towards(&mut targets, output, LateRecords::Keep)?;
        let slots = self.slots.iter().zip(targets);
        let laggards = slots.filter(|(slot, target)| target.is_far(slot));
        Ok(laggards.map(|(slot, _)| slot.core()).collect())
    }

    fn read_towards(
        &mut self,
        targets: &mut [Target],
        output: &mut Output,
        late_records: LateRecords,
    ) -> DeviceResult {
        if self.buffer.contexts.are_gone_and_drained() {
            return Ok(());
        }
        let mut result = Ok(());
        for attempt in Retries::new(late_records) {
            result = self.pass(output, |slot, io, scratch| {
                targets[slot.core().index()].attempt(slot, io, scratch, &attempt)
            });
            if result.is_ok() && self.cores_behind(targets).next().is_none() {
                return Ok(());
            }
            std::thread::sleep(attempt.pause_after);
        }
        if late_records == LateRecords::GiveUp {
            for core in self.cores_behind(targets) {
                output.lose(core, GapCause::Abandoned, None);
            }
        }
        result
    }

    fn cores_behind(&self, targets: &[Target]) -> impl Iterator<Item = CoreId> {
        let slots = self.slots.iter().zip(targets);
        slots.filter(|(slot, target)| !target.is_reached(slot)).map(|(slot, _)| slot.core())
    }

    /// Arms the slots for the window that `output` has just opened. Polls retry what fails.
    pub fn begin_window(&mut self, output: &mut Output) -> DeviceResult {
        for slot in &mut self.slots {
            slot.begin_window();
        }
        // What fails here is tried again by the arming.
        let _ = self.pass(output, |slot, io, _| slot.prepare_to_arm(io));
        let mut headers_were_read = false;
        let armed = self.pass(output, |slot, io, scratch| {
            headers_were_read = true;
            slot.read_and_refill(io, scratch, None)
        });
        // A slot that was visited has reported its own failure to arm.
        if !headers_were_read {
            for slot in self.slots.iter().filter(|slot| slot.awaits_refill()) {
                output.lose(slot.core(), GapCause::Recycled, None);
            }
        }
        armed
    }

    /// Empties every slot. No kernel may be running.
    pub fn empty(&mut self, output: &mut Output, after: AfterEmptying) -> DeviceResult {
        // No later poll may do this, so it is worth a second attempt.
        self.pass(output, |slot, io, _| slot.empty(io, after).or_else(|_| slot.empty(io, after)))
    }
}

/// Whether a slot cannot wait for the next full poll. Its core is blind from the moment that it
/// fills until it has been read and emptied, so little must be left to read by then.
fn is_urgent(slot: &Slot) -> bool {
    let Some(room) = slot.room_until_refill() else { return false };
    room == 0 || slot.position().unread() > u64::from(room.max(SMALLEST_EARLY_COPY))
}
