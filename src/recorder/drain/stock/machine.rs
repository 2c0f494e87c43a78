//! When a slot of the stock protocol takes records, and when to empty it. There is no I/O and no
//! clock here. Its [`Filling`] decides about the records themselves.
//!
//! ```text
//!   `note_armed`, or an offset with room   full, and read to its end;
//!   Parked ─────────────────▶ Live ─────── or `note_closed_to_kernel` ──────▶ Spent
//!     ▲                       │  ▲                                            ▲   │
//!     │            bad offset ▼  │ sound offset                               │   │
//!     │                      Corrupt ─────────────────────────────────────────┘   │
//!     │                          blocks the kernel for 1 s, and may be refilled;  │
//!     │                          or `note_closed_to_kernel`                       │
//!     └────────────────────────────── `note_zeroed` ──────────────────────────────┘
//! ```
//!
//! Only a spent slot is emptied while kernels may run. It sees no store, so no cache line that is
//! written back later can undo the reset. When no kernel runs, any slot can be made spent.
//!
//! A write that reports a failure may have armed the slot all the same. An offset short of full
//! shows that it has. A full one shows nothing, as the kernel may have filled the slot since. So
//! the slot is zeroed again before the next attempt.
//!
//! # The order of calls
//!
//! | When | Calls |
//! |---|---|
//! | A window opens | `begin_window` |
//! | A pass has read the header | `observe` |
//! | It reads the slot | `end_window` if none is open; a read of the [`Filling`]; `end_read` |
//! | Then, in an open window | `plan_refill`. If that says to arm: an arming, and `end_refill` |
//! | No kernel runs, and it is emptied | `note_closed_to_kernel` if it `takes_records`; a zeroing or an arming |
//!
//! A zeroing ends in `note_zeroed`, and is left out unless the slot `needs_zeroing`. An arming is a
//! zeroing and then the write of the offset, which ends in `note_armed` or `note_failure_to_arm`.

use std::time::Instant;

use skprof_formats::data::{CoreId, GapCause};
use skprof_formats::validate::Validator;
use skprof_kernel_abi::stock::{self, Fill, RECORD_BYTES};

use super::filling::Filling;
use crate::recorder::drain::position::{Position, has_waited_too_long};
use crate::recorder::settings::{BufferMode, Start};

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
    /// The records that it holds now.
    pub filling: Filling,
    slot_bytes: u32,
    /// The most refills that a window gets.
    most_refills: RefillsLeft,
    state: State,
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
            filling: Filling::first(validator, stock::capacity(slot_bytes)),
            slot_bytes,
            most_refills,
            state,
            refills_left: RefillsLeft::None,
            blind_time: BlindTime::Unreported,
        }
    }

    pub fn core(&self) -> CoreId {
        self.filling.core()
    }

    pub fn position(&self) -> Position {
        self.filling.position()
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
        self.takes_records() && self.position().unread() > 0
    }

    pub fn may_be_refilled(&self) -> bool {
        self.refills_left != RefillsLeft::None
    }

    /// Records until the slot is full, if it has to be emptied then.
    pub fn room_until_refill(&self) -> Option<u32> {
        let room = if self.takes_records() { self.filling.room() } else { 0 };
        self.may_be_refilled().then_some(room)
    }

    /// Takes in the header's offset.
    pub fn observe(&mut self, offset: u32, now: Instant) {
        let blocks_kernel = offset > self.slot_bytes - RECORD_BYTES;
        match (&mut self.state, Fill::of(offset, self.slot_bytes)) {
            (State::Live | State::Corrupt(_), Fill::Records(count))
                if self.filling.can_have(count) =>
            {
                self.state = State::Live;
                self.filling.announce(count);
            }
            (State::Live, _) => {
                self.state =
                    State::Corrupt(Corruption { since: now, blocks_kernel, is_reported: false });
            }
            (State::Corrupt(corruption), _) => corruption.blocks_kernel = blocks_kernel,
            // The store that armed it reported a failure and took effect all the same.
            (State::Parked(_), Fill::Records(count))
                if count < stock::capacity(self.slot_bytes) =>
            {
                self.state = State::Live;
                self.filling.announce(count);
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

    /// Whether the kernel takes it for full, and the window may empty it. It may have unread records.
    pub fn awaits_refill(&self) -> bool {
        self.room_until_refill() == Some(0)
    }

    /// Notes that all has been read that can be for now. Returns a gap to report.
    pub fn end_read(&mut self, now: Instant) -> Option<GapCause> {
        match self.state {
            State::Live if self.filling.is_full_and_read() => {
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
        self.filling = self.filling.following();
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
        let is_empty = !is_blind && self.filling.is_empty();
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
