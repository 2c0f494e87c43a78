//! A record as the live feed gives it.

use skprof_formats::data::{self, CoreKind, NodeId};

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
    pub const SUPERKERNEL: u32 = NodeId::SUPERKERNEL.0;

    /// Whether the record spans a whole superkernel rather than one node.
    pub fn is_superkernel(&self) -> bool {
        self.node_id == Self::SUPERKERNEL
    }

    /// The end minus the start.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// The recorder's own record in plain numbers.
    pub(crate) fn of(record: &data::Record) -> Self {
        Self {
            start_ns: record.start.ns(),
            end_ns: record.end.ns(),
            sk_id: record.sk_id.0,
            node_id: record.node_id.0,
            model: record.model.0,
            core: record.core.0,
            block: record.block,
            blocks: record.blocks,
            kind: record.kind,
        }
    }
}
