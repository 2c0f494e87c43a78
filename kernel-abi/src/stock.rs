//! The write protocol of CANN's own kernels: append until the slot is full, then drop.
//!
//! ```text
//! | offset u32 | mark u32 | RawRecord | RawRecord | ... | unused |
//! 0            4          8           48                  slot_bytes
//! ```
//!
//! A core reads `offset` (0 means 8), stores a record there if it fits, and then stores the new
//! offset. Nothing orders those stores on their way to memory.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Where the first record of a slot starts.
pub const FIRST_RECORD: u32 = 8;
/// Bytes in a record.
pub const RECORD_BYTES: u32 = size_of::<RawRecord>() as u32;
/// The node id of the record that spans the whole superkernel.
pub const WHOLE_SUPERKERNEL: u32 = u32::MAX;
/// What a kernel built with `skprof_kernel.h` leaves in `mark` when it finds no ring there.
pub const RING_CAPABLE: u32 = u32::from_le_bytes(*b"SKHD");

/// CANN's `SkKernelEventCoreBuf`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct SlotHeader {
    /// Where the next record goes.
    pub offset: u32,
    /// Unused by stock kernels.
    pub mark: u32,
}
crate::assert_layout!(SlotHeader, 8, offset @ 0, mark @ 4);

/// CANN's `SkKernelEventRecord`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct RawRecord {
    /// The config's `model`: an index in the low 16 bits.
    pub model: u64,
    /// The config's `sk_id`.
    pub sk_id: u32,
    /// The node's position in the task list, or [`WHOLE_SUPERKERNEL`].
    pub node_id: u32,
    /// This core's block.
    pub block: u8,
    /// Blocks of this node on this kind of core.
    pub blocks: u8,
    /// Never stored by the kernel.
    pub unwritten: [u8; 6],
    /// The counter before the node.
    pub start_ticks: u64,
    /// The counter after the node.
    pub end_ticks: u64,
}
crate::assert_layout!(RawRecord, 40, sk_id @ 8, node_id @ 12, block @ 16, blocks @ 17, start_ticks @ 24, end_ticks @ 32);

/// Records that fit in a slot.
pub const fn capacity(slot_bytes: u32) -> u32 {
    slot_bytes.saturating_sub(FIRST_RECORD) / RECORD_BYTES
}

/// The offset of a parked slot: full to a kernel, and odd, so that no kernel can have left it.
///
/// A huge value would not do: the kernel adds 40 to it in 32 bits.
pub const fn parked_offset(slot_bytes: u32) -> u32 {
    slot_bytes - 1
}

/// What a slot's offset says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// This many records have been stored.
    Records(u32),
    /// The host has parked the slot.
    Parked,
    /// Neither a kernel nor the host writes such an offset.
    Corrupt,
}

impl Fill {
    /// Interprets an offset.
    pub const fn of(offset: u32, slot_bytes: u32) -> Self {
        if offset == 0 {
            Self::Records(0)
        } else if offset == parked_offset(slot_bytes) {
            Self::Parked
        } else if offset <= slot_bytes && offset % RECORD_BYTES == FIRST_RECORD {
            Self::Records(offset / RECORD_BYTES)
        } else {
            Self::Corrupt
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacities_match_the_stock_kernel() {
        assert_eq!([64, 1024, 5120].map(|kib| capacity(kib * 1024)), [1638, 26214, 131071]);
    }

    #[test]
    fn offsets_are_classified() {
        let fills =
            [0, 8, 48, 65528, 65535, 49, 65568, u32::MAX].map(|offset| Fill::of(offset, 65536));
        use Fill::*;
        assert_eq!(
            fills,
            [Records(0), Records(0), Records(1), Records(1638), Parked, Corrupt, Corrupt, Corrupt]
        );
    }
}
