//! The one record type of live recording, replay and analysis.

use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;

/// One core's part in a node or in a whole superkernel, validated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Record {
    /// The start on the device's counter.
    pub start_ns: u64,
    /// The end, never before the start.
    pub end_ns: u64,
    /// The superkernel's scope id.
    pub sk_id: u32,
    /// The node's index, or [`Record::SUPERKERNEL`].
    pub node_id: u32,
    /// The model's index.
    pub model: u16,
    /// The physical core id, which is also its slot.
    pub core: u16,
    /// This core's block.
    pub block: u8,
    /// Blocks of this node or superkernel on this kind of core.
    pub blocks: u8,
    /// The kind of the core.
    pub kind: CoreKind,
}

impl Record {
    /// The `node_id` of a record that spans a whole superkernel.
    pub const SUPERKERNEL: u32 = WHOLE_SUPERKERNEL;

    /// Whether the record spans a whole superkernel rather than one node.
    pub fn is_superkernel(&self) -> bool {
        self.node_id == Self::SUPERKERNEL
    }

    /// The end minus the start.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

/// The same fields, by which skprof's other crates make a [`Record`]. Users cannot make one, so
/// that it can gain fields.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each is documented on Record")]
pub struct RecordFields {
    pub start_ns: u64,
    pub end_ns: u64,
    pub sk_id: u32,
    pub node_id: u32,
    pub model: u16,
    pub core: u16,
    pub block: u8,
    pub blocks: u8,
    pub kind: CoreKind,
}

impl RecordFields {
    /// The fields of a record.
    #[inline]
    pub fn of(record: Record) -> Self {
        let Record { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind } = record;
        Self { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind }
    }

    /// The record with these fields.
    #[inline]
    pub fn into_record(self) -> Record {
        let Self { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind } = self;
        Record { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind }
    }
}
