//! One core's slot, as the drain sees it whatever its protocol.

use skprof_formats::data::CoreId;
use skprof_formats::validate::Validator;
use skprof_kernel_abi as abi;
use zerocopy::FromBytes;

use super::AfterEmptying;
use super::io::{Io, Scratch};
use super::position::Position;
use super::ring::{self, RingSlot};
use super::stock::{self, StockSlot};
use crate::device::DeviceResult;
use crate::recorder::settings::{BufferMode, Settings};

/// What a slot's latest header says of how many records there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LatestHeader {
    /// The position comes from it.
    Sound,
    /// A ring's header made no sense, as when it is read torn. The position is an earlier one's.
    Ignored,
    /// A stock slot's offset makes no sense. Only reading the records shows where they end.
    CorruptOffset,
}

/// A slot's state machine, paired with the reader that does its I/O.
pub enum Slot {
    Stock(StockSlot),
    Ring(RingSlot),
}

impl Slot {
    pub fn new(validator: Validator, settings: &Settings) -> Self {
        let Settings { slot_bytes, start, buffer, .. } = *settings;
        match buffer {
            BufferMode::Ring => Self::Ring(RingSlot::new(validator, slot_bytes)),
            BufferMode::Once | BufferMode::Recycle => {
                Self::Stock(StockSlot::new(validator, slot_bytes, start, buffer))
            }
        }
    }

    pub fn core(&self) -> CoreId {
        match self {
            Self::Stock(slot) => slot.core(),
            Self::Ring(slot) => slot.core(),
        }
    }

    pub fn header_bytes(&self) -> usize {
        match self {
            Self::Stock(_) => size_of::<abi::stock::SlotHeader>(),
            Self::Ring(_) => size_of::<abi::ring::Header>(),
        }
    }

    pub fn position(&self) -> Position {
        match self {
            Self::Stock(slot) => slot.position(),
            Self::Ring(slot) => slot.position(),
        }
    }

    /// Records until the slot is full, if it has to be emptied then.
    pub fn room_until_refill(&self) -> Option<u32> {
        match self {
            Self::Stock(slot) => slot.room_until_refill(),
            Self::Ring(_) => None,
        }
    }

    /// Whether its core records nothing until we empty it.
    pub fn awaits_refill(&self) -> bool {
        match self {
            Self::Stock(slot) => slot.awaits_refill(),
            Self::Ring(_) => false,
        }
    }

    /// What the latest header was good for.
    pub fn latest_header(&self) -> LatestHeader {
        match self {
            Self::Stock(slot) if slot.is_corrupt() => LatestHeader::CorruptOffset,
            Self::Ring(slot) if !slot.has_sound_header() => LatestHeader::Ignored,
            Self::Stock(_) | Self::Ring(_) => LatestHeader::Sound,
        }
    }

    /// Whether the latest header shows nothing that is yet to be read.
    pub fn is_read_to_end(&self) -> bool {
        self.latest_header() == LatestHeader::Sound && self.position().unread() == 0
    }

    /// Takes in the header that this pass has read.
    pub fn observe(&mut self, header: &[u8], io: &mut Io) {
        match self {
            Self::Stock(slot) => {
                let Ok(header) = abi::stock::SlotHeader::read_from_bytes(header) else { return };
                slot.observe(header.offset, io.headers_read_at);
                if header.mark == abi::stock::RING_CAPABLE {
                    io.output.note_ring_capable_kernel();
                }
            }
            Self::Ring(slot) => {
                let Ok(header) = abi::ring::Header::read_from_bytes(header) else { return };
                slot.observe(&header, io.headers_read_at);
            }
        }
    }

    /// Reads what is new, and arms a stock slot if it is full and the open window wants that. A
    /// ring needs no arming. An invalid record before position `give_up_before` is not waited for;
    /// with `None`, each gets its usual time.
    pub fn read_and_refill(
        &mut self,
        io: &mut Io,
        scratch: &mut Scratch,
        give_up_before: Option<u64>,
    ) -> DeviceResult {
        match self {
            Self::Stock(slot) => stock::read_and_refill(slot, io, scratch, give_up_before),
            Self::Ring(slot) => ring::read(slot, io, scratch, give_up_before),
        }
    }

    /// Notes that a window has opened. The next [`Self::read_and_refill`] arms the slot.
    pub fn begin_window(&mut self) {
        match self {
            Self::Stock(slot) => slot.begin_window(),
            Self::Ring(slot) => slot.begin_window(),
        }
    }

    /// Does the slow part of arming ahead of it, so that all slots start together.
    pub fn prepare_to_arm(&mut self, io: &Io) -> DeviceResult {
        match self {
            Self::Stock(slot) if slot.may_be_refilled() => stock::zero(slot, io),
            Self::Stock(_) | Self::Ring(_) => Ok(()),
        }
    }

    /// Empties the slot. No kernel may be running.
    pub fn empty(&mut self, io: &Io, after: AfterEmptying) -> DeviceResult {
        match self {
            Self::Stock(slot) => stock::empty(slot, io, after),
            Self::Ring(_) => Ok(()),
        }
    }
}
