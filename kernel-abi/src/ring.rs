//! skprof's ring protocol, as the host reads it. The writer is `include/skprof_kernel.h`.
//!
//! ```text
//! | Header ... | Entry | Entry | ... | room for one stock record |
//! 0            64      96            slot_bytes - 64             slot_bytes
//! ```
//!
//! The kernel overwrites the oldest entry and counts what it has written. It reads nothing that the
//! host writes after set-up, so it never waits and no cache needs invalidating. An entry carries a
//! 48-bit check of its content *and its sequence number*: one that is stale, overwritten, half
//! written back or torn by the copy fails it, whatever order lines arrive in.
//!
//! `stock_offset` leaves a stock kernel room for exactly one record, outside the ring. A change in
//! it tells the host that the kernel was built without the header.
//!
//! Change [`MAGIC`] when any of this changes: kernels that do not know it use the stock protocol.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::stock::{RECORD_BYTES, RawRecord};

/// Marks a slot as a ring.
pub const MAGIC: u32 = u32::from_le_bytes(*b"SKR1");
/// Where the first entry starts.
pub const FIRST_ENTRY: u32 = 64;
/// Bytes in an entry. Two fill a cache line and none spans two.
pub const ENTRY_BYTES: u32 = size_of::<Entry>() as u32;

/// Entries that fit in a slot.
pub const fn capacity(slot_bytes: u32) -> u32 {
    slot_bytes.saturating_sub(2 * FIRST_ENTRY) / ENTRY_BYTES
}

/// The start of a ring slot.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// The offset that a stock kernel sees.
    pub stock_offset: u32,
    /// [`MAGIC`].
    pub magic: u32,
    /// The sequence number of the next entry. It wraps.
    pub head: u32,
    /// The complement of `head`, which exposes a torn read.
    pub not_head: u32,
    /// The index of the next entry, kept so that the kernel need not divide.
    pub position: u32,
    padding: u32,
}
crate::assert_layout!(Header, 24, magic @ 4, head @ 8, not_head @ 12, position @ 16);

/// The sequence number of a ring's first entry. It is close to the wrap, so that every run crosses
/// it at once and not only those that last for days.
pub const FIRST_SEQUENCE: u32 = 0u32.wrapping_sub(1000);

impl Header {
    /// The header of an empty ring.
    pub fn new(slot_bytes: u32) -> Self {
        Self {
            stock_offset: slot_bytes - RECORD_BYTES,
            magic: MAGIC,
            head: FIRST_SEQUENCE,
            not_head: !FIRST_SEQUENCE,
            ..Self::default()
        }
    }

    /// `head`, unless the header is torn or damaged.
    pub fn checked_head(&self) -> Option<u32> {
        (self.magic == MAGIC && self.head == !self.not_head).then_some(self.head)
    }

    /// Whether a stock kernel has run on this slot.
    pub fn saw_stock_kernel(&self, slot_bytes: u32) -> bool {
        self.stock_offset == slot_bytes
    }
}

/// One record in a ring.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Entry {
    /// Model index in bits 0-15, scope id in 16-31, node id in 32-63.
    pub ids: u64,
    /// The counter before the node.
    pub start_ticks: u64,
    /// The counter after the node.
    pub end_ticks: u64,
    /// Block in bits 0-7, block count in 8-15, the check in 16-63.
    pub seal: u64,
}
crate::assert_layout!(Entry, 32, start_ticks @ 8, end_ticks @ 16, seal @ 24);

impl Entry {
    /// The record, if this is the whole entry with that sequence number.
    #[inline]
    pub fn open(&self, sequence: u32) -> Option<RawRecord> {
        let mix = |state: u64, word: u64| {
            let product = (state ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            product ^ product >> 32
        };
        let seed = u64::from(sequence) << 32 | 1 << 16 | self.seal & 0xFFFF;
        let check = mix(mix(mix(mix(0, seed), self.ids), self.start_ticks), self.end_ticks);
        (check >> 16 == self.seal >> 16).then_some(RawRecord {
            model: crate::tagged_model(self.ids as u16),
            sk_id: u32::from((self.ids >> 16) as u16),
            node_id: (self.ids >> 32) as u32,
            block: self.seal as u8,
            blocks: (self.seal >> 8) as u8,
            unwritten: [0; 6],
            start_ticks: self.start_ticks,
            end_ticks: self.end_ticks,
        })
    }
}
