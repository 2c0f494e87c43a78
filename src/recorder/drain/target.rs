//! How far a catch-up must read one slot.
//!
//! A busy device never stops announcing, so the target is fixed at the first sound look at the
//! slot. If that shows 100 records, the catch-up is done with the slot once 100 are consumed,
//! though a later pass may show 130. Only those 100 can be given up as lost.

use super::io::{Io, Scratch};
use super::retries::Attempt;
use super::slot::{LatestHeader, Slot};
use crate::device::DeviceResult;

/// A count of consumed records; `None` until the slot has been read without a failure.
#[derive(Clone, Copy, Default)]
pub struct Target(Option<u64>);

impl Target {
    pub fn is_reached(self, slot: &Slot) -> bool {
        self.0.is_some_and(|end| slot.position().consumed >= end)
    }

    /// Whether more than the slot's newest record may be announced, and not consumed.
    pub fn is_far(self, slot: &Slot) -> bool {
        self.0.is_none_or(|end| end.saturating_sub(slot.position().consumed) > 1)
    }

    /// Makes one attempt at a slot, unless there is no need.
    pub fn attempt(
        &mut self,
        slot: &mut Slot,
        io: &mut Io,
        scratch: &mut Scratch,
        attempt: &Attempt,
    ) -> DeviceResult {
        // A slot that has filled meanwhile is read on, or its core would stay blind.
        if self.is_reached(slot) && !slot.awaits_refill() {
            return Ok(());
        }
        let end = self.0.unwrap_or(slot.position().announced);
        // Asked first, since reading a ring may take in a newer header than `end` is from.
        let header = slot.latest_header();
        let give_up_before = attempt.gives_up.then_some(end);
        slot.read_and_refill(io, scratch, give_up_before)?;
        if self.0.is_none() {
            self.0 = match header {
                LatestHeader::Sound => Some(end),
                LatestHeader::Ignored => None,
                // It is the read that has found the end, and it leaves the newest record.
                LatestHeader::CorruptOffset => Some(slot.position().announced),
            };
        }
        Ok(())
    }
}
