//! The safe Rust API: the process's one recorder, behind plain functions.

mod compile;
mod control;
mod handover;
mod library;
mod lookup;
mod process;
mod ranges;

pub use compile::{
    merge_shape_blobs, register_model, register_superkernel, release_model, superkernel_name,
};
pub use control::{
    Stats, empty_slots, flush, init, is_enabled, output_dir, save_gm_image, save_snapshot,
    set_logger, set_rank, shutdown, start, stats, stop, subscribe,
};
pub use lookup::{
    Cond, core_kind, decode_cond, find_model, find_node, find_superkernel, log_models, model_count,
};
pub(crate) use lookup::{lend_superkernel, model_name};
#[cfg(skprof_preload)]
pub(crate) use process::{GATE, process, with_thread_buffer};
pub(crate) use ranges::is_recording_host;
pub use ranges::{
    RangeGuard, counter, graph_launch, mark, name_thread, range, range_pop, range_push,
};
