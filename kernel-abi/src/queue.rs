//! The task queues and the node table inside a superkernel's device args.
//!
//! ```text
//! args:   | ArgsHeader | Cube queue x 4 | Vector queue x 4 | counters | NodeInfo ... | EventConfig |
//! queue:  | count u32 | capacity u32 | Task | Task | ... |
//! ```
//!
//! The four copies of a queue are alike. The args have no version, so [`Sections::read`] checks
//! every size that it can: that is the only guard against a new layout.

use core::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{ArgsHeader, EventConfig};

const QUEUE_HEADER_BYTES: usize = 8;

/// `SkTaskType`.
pub mod task_type {
    /// Runs a node's kernel.
    pub const FUNC: u8 = 0;
    /// Synchronises cores.
    pub const SYNC: u8 = 1;
    /// Fetches the code of a node to come.
    pub const PRELOAD: u8 = 2;
    /// Stores a value for a waiter outside the superkernel.
    pub const EVENT_NOTIFY: u8 = 3;
    /// Spins until a value is stored from outside.
    pub const EVENT_WAIT: u8 = 4;
    /// Rearms such a value.
    pub const EVENT_RESET: u8 = 5;
}

/// The [`Task::index`] of a task that belongs to no node.
pub const NO_NODE: u32 = u32::MAX;
/// A bit of [`Task::debug_options`]: the cache is flushed before the kernel.
pub const FLUSH_BEFORE: u64 = 0x04;
/// A bit of [`Task::debug_options`]: the cache is flushed after the kernel.
pub const FLUSH_AFTER: u64 = 0x20;

/// CANN's `TaskInfo`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Task {
    /// Its node.
    pub index: u32,
    /// One of [`task_type`].
    pub task_type: u8,
    /// A kernel's `SkKernelType`.
    pub kernel_type: u8,
    /// The blocks that run a kernel.
    pub num_blocks: u8,
    entry_count: u8,
    /// A kernel's addresses; or first, the value of an event.
    pub entries: [u64; 4],
    /// See [`FLUSH_BEFORE`] and [`FLUSH_AFTER`].
    pub debug_options: u64,
    /// Early-start bits, or how an event wait compares.
    pub extra_info: u64,
    /// A kernel's device args, the kind of a sync, or the address of an event's value.
    pub args: u64,
    rest: u64,
}
crate::assert_layout!(Task, 72, task_type @ 4, num_blocks @ 6, entries @ 8, debug_options @ 40, extra_info @ 48, args @ 56);

/// CANN's `SkDfxInfo`. It is all zero for a node that is no kernel.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct NodeInfo {
    binary: u64,
    /// The handle of the kernel before fusion.
    pub function: u64,
    sizes_and_entries: [u64; 9],
    /// The blocks that it was compiled for.
    pub num_blocks: u32,
    rest: [u32; 19],
}
crate::assert_layout!(NodeInfo, 168, function @ 8, num_blocks @ 88);

/// Which check some args failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayoutError {
    /// They are shorter than a header, or not 8-byte aligned.
    Header,
    /// Their length is not the one in their header.
    TotalSize,
    /// The node table and the config do not end them.
    NodeTable,
    /// A queue lies outside its part of them, or its size does not fit its count of tasks.
    Queue,
    /// A queue runs a kernel that the node table lacks.
    UnknownNode,
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Header => "they have no aligned header",
            Self::TotalSize => "their size is not the one in their header",
            Self::NodeTable => "their node table and event config are not at their end",
            Self::Queue => "a task queue is misplaced, or its tasks have another size",
            Self::UnknownNode => "a task queue runs a node that they do not list",
        })
    }
}

impl core::error::Error for LayoutError {}

/// The parts of device args whose whole layout has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Sections<'a> {
    /// The header.
    pub header: &'a ArgsHeader,
    /// What every Cube core runs, in order.
    pub cube: &'a [Task],
    /// What every Vector core runs, in order.
    pub vector: &'a [Task],
    /// The nodes, by id.
    pub nodes: &'a [NodeInfo],
    /// The config.
    pub config: &'a EventConfig,
}

impl<'a> Sections<'a> {
    /// Checks `args`, which must be of exactly their own length.
    pub fn read(args: &'a [u8]) -> Result<Self, LayoutError> {
        let (header, _) = ArgsHeader::ref_from_prefix(args).map_err(|_| LayoutError::Header)?;
        if header.total_size != args.len() as u64 {
            return Err(LayoutError::TotalSize);
        }
        let [cube_size, vector_size, cube_at, vector_at, _counters_at, nodes_at] =
            header.sections.map(|number| number as usize);

        let (rest, config) =
            EventConfig::ref_from_suffix(args).map_err(|_| LayoutError::NodeTable)?;
        let (queues, nodes) = rest.split_at_checked(nodes_at).ok_or(LayoutError::NodeTable)?;
        let nodes = <[NodeInfo]>::ref_from_bytes(nodes).map_err(|_| LayoutError::NodeTable)?;
        let is_consistent = rest.len() == header.event_config_offset as usize
            && nodes.len() == header.node_count as usize;
        if !is_consistent {
            return Err(LayoutError::NodeTable);
        }

        let cube = queue(queues, cube_at, cube_size).ok_or(LayoutError::Queue)?;
        let vector = queue(queues, vector_at, vector_size).ok_or(LayoutError::Queue)?;
        let sections = Self { header, cube, vector, nodes, config };
        if sections.kernels().any(|task| task.index >= header.node_count) {
            return Err(LayoutError::UnknownNode);
        }
        Ok(sections)
    }

    /// The tasks that run kernels. A mixed kernel has one in each queue.
    pub fn kernels(&self) -> impl Iterator<Item = &'a Task> + use<'a> {
        self.cube.iter().chain(self.vector).filter(|task| task.task_type == task_type::FUNC)
    }
}

fn queue(args: &[u8], offset: usize, size: usize) -> Option<&[Task]> {
    if offset < size_of::<ArgsHeader>() {
        return None;
    }
    let bytes = args.get(offset..offset.checked_add(size)?)?;
    let (count, _) = u32::read_from_prefix(bytes).ok()?;
    let tasks = <[Task]>::ref_from_bytes(bytes.get(QUEUE_HEADER_BYTES..)?).ok()?;
    (tasks.len() == count as usize).then_some(tasks)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An empty Cube queue at 48, a Vector queue of one kernel at 56, one node at 136, the config.
    fn args() -> [u64; 42] {
        let mut words = [0; 42];
        let header = ArgsHeader {
            sections: [8, 80, 48, 56, 136, 136],
            event_config_offset: 304,
            node_count: 1,
            identity: 0,
            total_size: 336,
        };
        header.write_to_prefix(words.as_mut_bytes()).unwrap();
        words[56 / 8] = 1;
        words[(136 + 8) / 8] = 0xF00;
        words
    }

    #[test]
    fn sound_args_give_their_queues_and_nodes() {
        let words = args();
        let sections = Sections::read(words.as_bytes()).unwrap();
        assert_eq!((sections.cube.len(), sections.vector.len()), (0, 1));
        assert_eq!(sections.nodes[0].function, 0xF00);
    }

    #[test]
    fn each_wrong_number_is_refused() {
        for (offset, value, error) in [
            (0, 16, LayoutError::Queue),
            (4, 72, LayoutError::Queue),
            (8, 0, LayoutError::Queue),
            (12, 64, LayoutError::Queue),
            (12, u32::MAX, LayoutError::Queue),
            (20, 128, LayoutError::NodeTable),
            (20, u32::MAX, LayoutError::NodeTable),
            (24, 296, LayoutError::NodeTable),
            (28, 2, LayoutError::NodeTable),
            (40, 344, LayoutError::TotalSize),
            (56, 2, LayoutError::Queue),
            (64, 1, LayoutError::UnknownNode),
        ] {
            let mut words = args();
            value.write_to_prefix(&mut words.as_mut_bytes()[offset..]).unwrap();
            assert_eq!(Sections::read(words.as_bytes()).unwrap_err(), error, "at {offset}");
        }
        assert_eq!(Sections::read(&args().as_bytes()[..40]).unwrap_err(), LayoutError::Header);
    }
}
