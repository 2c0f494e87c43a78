//! A superkernel's task queues: the order that the device enforces inside it.

use serde::{Deserialize, Serialize};

use super::NodeId;

/// What the cores of each kind run, in order.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Queues {
    /// The tasks of every Cube core.
    pub cube: Vec<QueueTask>,
    /// The tasks of every Vector core.
    pub vector: Vec<QueueTask>,
}

/// One task of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum QueueTask {
    /// Runs a node.
    Kernel {
        /// The node.
        node: NodeId,
        /// The blocks of this queue that run it.
        blocks: u8,
        /// The steps of synchronisation that the kernel performs itself, inside its recorded time.
        #[serde(default, skip_serializing_if = "is_default")]
        early_start: EarlyStartBits,
        /// The cache is flushed before it, inside its recorded time.
        #[serde(default, skip_serializing_if = "is_default")]
        flush_before: bool,
        /// The same, after it.
        #[serde(default, skip_serializing_if = "is_default")]
        flush_after: bool,
    },
    /// Fetches the code of a node to come. It orders nothing.
    Prefetch {
        /// The node.
        node: NodeId,
    },
    /// Synchronises cores.
    Sync {
        /// For a wait, the node after it; else the node before it.
        node: NodeId,
        /// Who waits for whom.
        kind: SyncKind,
        /// With early start, the one step that this task performs.
        #[serde(default, skip_serializing_if = "is_default")]
        early_start: EarlyStartBits,
        /// With early start, the first block that performs it. Those below do so in their kernel.
        #[serde(default, skip_serializing_if = "is_default")]
        from_block: u8,
    },
    /// Block 0 spins until something outside the superkernel stores a value.
    EventWait(EventValue),
    /// Block 0 stores a value for a waiter outside.
    EventNotify(EventValue),
    /// Block 0 rearms such a value.
    EventReset(EventValue),
    /// A task of a later CANN or a later skprof. What it orders is unknown.
    #[serde(other)]
    Other,
}

/// CANN's bits for the steps of an early start.
///
/// | Step | Cube | Vector |
/// |---|---|---|
/// | Arrive at own barrier | 0x01 | 0x10 |
/// | Wait at own barrier | 0x02 | 0x20 |
/// | Signal the other kind | 0x04 | 0x40 |
/// | Wait for the other kind | 0x08 | 0x80 |
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct EarlyStartBits(pub u8);

/// The kinds of [`QueueTask::Sync`]. The n-th signal of a direction pairs with its n-th wait.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncKind {
    /// A barrier of all cores. The n-th in one queue is the n-th in the other.
    AllBarrier,
    /// A barrier of the Cube cores.
    CubeBarrier,
    /// A barrier of the Vector cores.
    VectorBarrier,
    /// Cube signals Vector.
    CubeSignals,
    /// Vector signals Cube.
    VectorSignals,
    /// Vector waits for Cube's signal.
    VectorWaits,
    /// Cube waits for Vector's signal.
    CubeWaits,
    /// A kind of a later CANN or a later skprof.
    #[serde(other)]
    Other,
}

/// A value in device memory that stands for an event.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct EventValue {
    /// The task's own node; none if the compiler added it to release or rearm another stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeId>,
    /// Where the value is. The event's other end has the same address.
    pub address: u64,
    /// What is stored or waited for.
    pub value: u64,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
