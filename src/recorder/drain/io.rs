//! The device and the output, as a slot's reader uses them.

use std::time::Instant;

use skprof_formats::data::{CoreId, Record};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::position::COPY_RECORDS;
use crate::device::{Access, DeviceResult};
use crate::recorder::output::Output;
use crate::recorder::worker::Heartbeat;

/// Room for one copy. It is made of words, so that it is aligned for records of either protocol.
pub struct Scratch(Vec<u64>);

impl Scratch {
    pub fn new() -> Self {
        // Stock records are the larger ones.
        let bytes = (COPY_RECORDS * skprof_kernel_abi::stock::RECORD_BYTES) as usize;
        Self(vec![0; bytes / size_of::<u64>()])
    }
}

/// What a reader works with during one pass over the slots.
pub struct Io<'a> {
    pub access: &'a Access<'a>,
    pub output: &'a mut Output,
    pub heartbeat: &'a Heartbeat,
    /// Validated records that are yet to be delivered.
    pub records: &'a mut Vec<Record>,
    /// When this pass read the slots' headers.
    pub headers_read_at: Instant,
}

impl Io<'_> {
    /// Hands the validated records to the output.
    pub fn deliver(&mut self) {
        self.heartbeat.beat();
        self.output.deliver(self.records);
        self.records.clear();
    }

    /// Copies `count` items from `offset` in a slot.
    pub fn copy<'s, T: FromBytes + IntoBytes + Immutable>(
        &self,
        core: CoreId,
        offset: u32,
        count: u32,
        scratch: &'s mut Scratch,
    ) -> DeviceResult<&'s [T]> {
        let bytes = &mut scratch.0.as_mut_bytes()[..count as usize * size_of::<T>()];
        self.heartbeat.beat();
        self.access.read(core, offset, bytes)?;
        // This cannot fail: the bytes are aligned, and are a whole number of items.
        Ok(<[T]>::ref_from_bytes(bytes).unwrap_or_default())
    }
}
