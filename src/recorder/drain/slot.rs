//! What the drain asks of a slot, whatever its protocol.

use std::time::{Duration, Instant};

use skprof_formats::data::Record;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::device::{Access, DeviceResult};
use crate::recorder::output::Output;
use crate::recorder::settings::Settings;

/// Records in one copy: large enough to hide the call, small enough to stay in the CPU's cache.
pub const COPY_RECORDS: u32 = 2048;
/// How long a record may stay invisible. The longest kernels seen take 6 ms.
pub const LATE_RECORD_LIMIT: Duration = Duration::from_secs(1);

/// What a slot works with.
pub struct Io<'a> {
    pub access: &'a Access<'a>,
    pub output: &'a mut Output,
    /// Validated records that are yet to be delivered.
    pub records: &'a mut Vec<Record>,
}

impl Io<'_> {
    pub fn deliver(&mut self) {
        self.output.deliver(self.records);
    }

    /// Copies `count` items from `offset` in a slot.
    pub fn copy<'s, T: FromBytes + IntoBytes + Immutable>(
        &self,
        core: u16,
        offset: u32,
        count: u32,
        scratch: &'s mut [u64],
    ) -> DeviceResult<&'s [T]> {
        let bytes = &mut scratch.as_mut_bytes()[..count as usize * size_of::<T>()];
        self.output.heartbeat.beat();
        self.access.read(core, offset, bytes)?;
        // The words are aligned for any item, and the length is a multiple of its size.
        Ok(<[T]>::ref_from_bytes(bytes).unwrap_or_default())
    }
}

/// An invalid record was met while the slot had announced `announced` records.
#[derive(Clone, Copy)]
pub struct Stall {
    pub announced: u64,
    pub since: Instant,
}

/// How far a slot has come. Both count from set-up, over all of its fillings.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// Records that its header has shown.
    pub announced: u64,
    /// Records delivered or counted as lost.
    pub consumed: u64,
}

/// One core's slot, as the host follows it.
pub trait Slot: Send {
    /// Takes in the header. False if it could not be understood and should be read again.
    fn observe(&mut self, header: &[u8]) -> bool;

    /// Reads what is new. An invalid record before position `give_up_before` is not waited for.
    fn read(&mut self, io: &mut Io, scratch: &mut [u64], give_up_before: u64) -> DeviceResult;

    fn position(&self) -> Position;

    /// Records until the slot is full, if it has to be emptied then.
    fn room(&self) -> Option<u32> {
        None
    }

    /// Notes that a window has opened. The next [`Self::read`] arms the slot.
    fn begin_window(&mut self, settings: &Settings);

    /// Does the slow part of arming ahead of it, so that all slots start together.
    fn prepare(&mut self, _io: &mut Io) -> DeviceResult {
        Ok(())
    }

    /// Empties the slot, and leaves it parked or not. No kernel may be running.
    fn empty(&mut self, _io: &mut Io, _park: bool) -> DeviceResult {
        Ok(())
    }
}
