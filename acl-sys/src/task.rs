//! `aclmdlRITaskParams`: one task of a graph.
//!
//! ```text
//! | type | ... | blob @24 | blob size @32 | ... | union @72, 128 bytes |
//!
//! kernel:             function @72, args @88, is host args @96, args size @104, blocks @112
//! event:              event @72
//! value write, wait:  device address @72, value @80
//! ```

use std::mem::offset_of;

/// `aclmdlRITaskType`: a task whose params cannot be read.
pub const DEFAULT: u32 = 0;
/// `aclmdlRITaskType`.
pub const KERNEL: u32 = 1;
/// `aclmdlRITaskType`.
pub const EVENT_RECORD: u32 = 2;
/// `aclmdlRITaskType`.
pub const EVENT_WAIT: u32 = 3;
/// `aclmdlRITaskType`.
pub const EVENT_RESET: u32 = 4;
/// `aclmdlRITaskType`.
pub const VALUE_WRITE: u32 = 5;
/// `aclmdlRITaskType`.
pub const VALUE_WAIT: u32 = 6;

/// The params, with the union laid out as for a kernel.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Params {
    /// Its `aclmdlRITaskType`.
    pub task_type: u32,
    before_blob: [u32; 5],
    /// The host address of its shape blob, or 0.
    pub blob: usize,
    /// The bytes in the blob.
    pub blob_size: usize,
    before_union: [u64; 4],
    /// A kernel's function, an event, or the device address of a value.
    pub subject: u64,
    config_or_value: u64,
    /// The address of a kernel's args.
    pub args: usize,
    /// Non-zero if that is a host address.
    pub is_host_args: u32,
    padding: u32,
    /// The bytes in the args.
    pub args_size: usize,
    /// A kernel's blocks.
    pub num_blocks: u32,
    rest: [u32; 21],
}

const _: () = {
    assert!(size_of::<Params>() == 200);
    assert!(offset_of!(Params, blob) == 24);
    assert!(offset_of!(Params, subject) == 72);
    assert!(offset_of!(Params, args) == 88);
    assert!(offset_of!(Params, is_host_args) == 96);
    assert!(offset_of!(Params, args_size) == 104);
    assert!(offset_of!(Params, num_blocks) == 112);
};
