//! The record of the drain, the files, replay and analysis.

use skprof_kernel_abi::CoreKind;

use super::{CoreId, DeviceTime, ModelIndex, NodeId, ScopeId, Span, SuperkernelKey};

/// One core's part in a node or in a whole superkernel, validated.
///
/// Its fields are those of the device's own record. They are frozen: none is ever added, so it may
/// be built and matched in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Record {
    /// When the core began.
    pub start: DeviceTime,
    /// When it was done, which is never before that.
    pub end: DeviceTime,
    /// The superkernel.
    pub sk_id: ScopeId,
    /// The node, or [`NodeId::SUPERKERNEL`].
    pub node_id: NodeId,
    /// The superkernel's model.
    pub model: ModelIndex,
    /// The core.
    pub core: CoreId,
    /// This core's block.
    pub block: u8,
    /// Blocks of this node or superkernel on this kind of core.
    pub blocks: u8,
    /// The kind of the core.
    pub kind: CoreKind,
}

impl Record {
    /// Whether the record spans a whole superkernel rather than one node.
    #[inline]
    pub fn is_superkernel(&self) -> bool {
        self.node_id == NodeId::SUPERKERNEL
    }

    /// Its superkernel.
    #[inline]
    pub fn key(&self) -> SuperkernelKey {
        SuperkernelKey { model: self.model, sk_id: self.sk_id }
    }

    /// From its start to its end.
    #[inline]
    pub fn span(&self) -> Span {
        Span { start: self.start, end: self.end }
    }

    /// The end minus the start.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }
}
