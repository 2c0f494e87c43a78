//! What an exception handler asks.

use std::ffi::{c_char, c_int};

use skprof_formats::data::NodeId;

use super::guard::{EMPTY, invalid, optional_text, or_default_on_panic, put, put_sized, status};
use crate::api;

/// The number of registered models.
///
/// This and the look-ups below work with profiling off and from an exception callback. The strings
/// that they return are never null, are empty for what is unknown, and last until the process ends.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_model_count() -> usize {
    or_default_on_panic(api::model_count)
}

/// The id of the model with this index.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_find_model(index: u16) -> *const c_char {
    or_default_on_panic(|| api::model_name(index).map(|id| id.as_c_ptr())).unwrap_or(EMPTY)
}

/// The name of a superkernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_find_superkernel(
    model_id: *const c_char,
    scope_id: u16,
) -> *const c_char {
    // SAFETY: the header's conventions.
    let model_id = unsafe { optional_text(model_id) };
    or_default_on_panic(|| Some(api::lend_superkernel(model_id?, scope_id)?.name.as_c_ptr()))
        .unwrap_or(EMPTY)
}

/// The name of a kernel node. `num_blocks`, unless it is null, gets its block count or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_find_node(
    model_id: *const c_char,
    scope_id: u16,
    node_id: u32,
    num_blocks: *mut u32,
) -> *const c_char {
    let found = or_default_on_panic(|| {
        // SAFETY: the header's conventions.
        let model_id = unsafe { optional_text(model_id) }?;
        let superkernel = api::lend_superkernel(model_id, scope_id)?;
        superkernel.node(NodeId(node_id)).map(|node| (node.name.as_c_ptr(), node.num_blocks))
    });
    let (name, blocks) = found.unwrap_or((EMPTY, 0));
    // SAFETY: the header's conventions. It is optional, so null is no failure.
    let _ = unsafe { put(num_blocks, blocks, "num_blocks") };
    name
}

/// Logs each model's index and id, at the error level.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_log_models() {
    or_default_on_panic(api::log_models);
}

/// A core kind: Cube (AIC).
pub const SKPROF_CORE_CUBE: u8 = 0;
/// A core kind: Vector (AIV).
pub const SKPROF_CORE_VECTOR: u8 = 1;
const _: () = assert!(
    crate::CoreKind::Cube as u8 == SKPROF_CORE_CUBE
        && crate::CoreKind::Vector as u8 == SKPROF_CORE_VECTOR
);

/// Gives the kind of a physical core on the named SoC, or with null on this machine's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_core_kind(soc: *const c_char, core: u32, kind: *mut u8) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let soc = optional_text(soc).map(String::from_utf8_lossy);
        let found = core.try_into().ok().and_then(|core| api::core_kind(soc.as_deref(), core));
        let Some(found) = found else {
            return Err(invalid(format_args!("the chip is unknown or has no core {core}")));
        };
        put(kind, found as u8, "kind")
    })
}

/// What a core's COND register says of the superkernel that it is running.
#[repr(C)]
pub struct skprof_cond {
    /// The model's index.
    pub model_index: u16,
    /// The superkernel's scope id. From task 256 on, the kernel spills the task into it.
    pub scope_id: u16,
    /// The low 8 bits of the task's index.
    pub task: u16,
    /// 0 initial, 1 entry started, 2 op started, 3 op finished, 4 entry finished.
    pub state: u16,
}

/// Splits a COND word, or the identity word of device args. `size` is `sizeof(skprof_cond)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_decode_cond(
    word: u64,
    out: *mut skprof_cond,
    size: usize,
) -> c_int {
    let api::Cond { model_index, scope_id, task, state } = api::decode_cond(word);
    let cond = skprof_cond { model_index, scope_id, task: task.into(), state: state.into() };
    // SAFETY: the header's conventions.
    status(|| unsafe { put_sized(out, size, &cond) })
}
