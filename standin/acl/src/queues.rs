//! The two task queues in a superkernel's args.
//!
//! ```text
//! | header | Cube queue x 4 | Vector queue x 4 | counters | dfx entries | event config |
//!
//! a queue:  | count u32 | capacity u32 | tasks of 72 bytes |
//! ```

use skprof_kernel_abi::{ArgsHeader, CoreKind};
use zerocopy::FromBytes;

pub const FUNC: u8 = 0;
pub const SYNC: u8 = 1;
pub const PRELOAD: u8 = 2;
pub const EVENT_NOTIFY: u8 = 3;
pub const EVENT_WAIT: u8 = 4;
pub const EVENT_RESET: u8 = 5;

const FIRST_TASK: usize = 8;

/// CANN's `TaskInfo`.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct QueueTask {
    pub node: u32,
    pub task_type: u8,
    pub kernel_type: u8,
    pub blocks: u8,
    _entry_count: u8,
    /// A kernel's code, or first an event's value.
    pub entries: [u64; 4],
    pub debug_options: u64,
    /// Early-start bits, or how a wait compares.
    pub extra: u64,
    /// A kernel's args, an event's address, or the kind of a SYNC.
    pub args: u64,
    _rest: [u32; 2],
}
const _: () = assert!(size_of::<QueueTask>() == 72);

impl QueueTask {
    /// Whether it is one half of a kernel that is in both queues.
    pub fn is_mixed(&self) -> bool {
        matches!(self.kernel_type, 5 | 6)
    }
}

/// The first copy of a queue, if it lies inside the args.
pub fn read_queue(args: &[u8], kind: CoreKind) -> Option<Vec<QueueTask>> {
    let (header, _) = ArgsHeader::read_from_prefix(args).ok()?;
    let [_, _, cube_offset, vector_offset, ..] = header.sections;
    let offset = if kind == CoreKind::Cube { cube_offset } else { vector_offset };
    let queue = args.get(offset as usize..)?;
    let (count, _) = u32::read_from_prefix(queue).ok()?;
    let tasks = queue.get(FIRST_TASK..FIRST_TASK + count as usize * size_of::<QueueTask>())?;
    tasks.chunks(size_of::<QueueTask>()).map(|task| QueueTask::read_from_bytes(task).ok()).collect()
}
