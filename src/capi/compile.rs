//! What the graph compiler calls for each superkernel.

use std::ffi::{c_char, c_int, c_void};

use skprof_formats::data::KernelType;

use super::guard::{
    check_output, copy_for_caller, invalid, optional_text, put, slice, slice_mut, status, text,
};
use crate::api;
use crate::error::Error;
use crate::recorder::Node;

/// One task of a superkernel; its id is its index. Zero the struct, then set what you know.
#[repr(C)]
pub struct skprof_node {
    /// The kernel's name, or null for a task that is no kernel.
    pub name: *const c_char,
    /// The blocks that it was compiled for.
    pub num_blocks: u32,
    /// Its SkKernelType, from 1 to 6; 0 or 255 if not given. The trace shows it only with a stream.
    pub kernel_type: u32,
    /// The stream that it was on before fusion. To give stream 0, set `has_stream_id` too.
    pub stream_id: u32,
    /// Non-zero if `stream_id` is given even though it is 0.
    pub has_stream_id: u32,
    /// Its shape blob, or null. Its shapes and data types are kept.
    pub shape_blob: *const c_void,
    /// The bytes in `shape_blob`.
    pub shape_blob_size: usize,
    /// Must be zero. Later fields take its place, so that the struct's size never changes.
    pub reserved: [u64; 4],
}

/// Some bytes that the caller lends.
#[repr(C)]
pub struct skprof_blob {
    /// The bytes, or null.
    pub data: *const c_void,
    /// How many.
    pub size: usize,
}

fn kernel_type(code: u32) -> Result<Option<KernelType>, Error> {
    /// Those of a zeroed struct and of CANN's default.
    const NOT_GIVEN: [u32; 2] = [0, 255];
    let known = skprof_formats::data::kernel_type(code);
    if known.is_none() && !NOT_GIVEN.contains(&code) {
        return Err(invalid(format_args!("{code} is no SkKernelType")));
    }
    Ok(known)
}

/// A node with no blob has a null one, whatever size comes with it.
unsafe fn blob<'a>(data: *const c_void, size: usize) -> Result<&'a [u8], Error> {
    if data.is_null() {
        return Ok(&[]);
    }
    // SAFETY: the caller's.
    unsafe { slice(data.cast(), size, "a shape blob") }
}

unsafe fn node<'a>(given: &skprof_node) -> Result<Node<'a>, Error> {
    if given.reserved != [0; 4] {
        return Err(invalid(
            "a skprof_node was not zeroed, or uses a field that this version of skprof lacks",
        ));
    }
    // SAFETY: the caller's.
    let Some(name) = (unsafe { optional_text(given.name) }) else { return Ok(Node::other()) };
    // SAFETY: the caller's.
    let shape_blob = unsafe { blob(given.shape_blob, given.shape_blob_size) }?;
    let mut node = Node::kernel(name, given.num_blocks).shape_blob(shape_blob);
    if let Some(kernel_type) = kernel_type(given.kernel_type)? {
        node = node.kernel_type(kernel_type);
    }
    if given.stream_id != 0 || given.has_stream_id != 0 {
        node = node.stream_id(given.stream_id);
    }
    Ok(node)
}

unsafe fn nodes<'a>(nodes: *const skprof_node, count: usize) -> Result<Vec<Node<'a>>, Error> {
    // SAFETY: the caller's.
    unsafe { slice(nodes, count, "nodes")?.iter().map(|given| node(given)).collect() }
}

/// Gives the name that CANN has for a superkernel, from its scope and its first and last kernels.
/// Release it with skprof_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_superkernel_name(
    scope_id: u16,
    scope_name: *const c_char,
    nodes: *const skprof_node,
    node_count: usize,
    name: *mut *mut c_char,
) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let made = api::superkernel_name(
            scope_id,
            text(scope_name, "scope_name")?,
            &self::nodes(nodes, node_count)?,
        );
        check_output(name, "name")?;
        put(name, copy_for_caller(&made)?.cast(), "name")
    })
}

/// Registers a superkernel's names and patches its device args (which may be null), on the calling
/// thread's device. Call it before the args are given to the runtime, which copies them.
///
/// With profiling off, or if profiling fails, the launch is left disabled and the call succeeds.
/// SKPROF_BAD_DEVICE_ARGS leaves the args untouched, and SKPROF_NO_DEVICE leaves the launch
/// disabled; after either, the names are registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_register_superkernel(
    model_id: *const c_char,
    scope_id: u16,
    name: *const c_char,
    nodes: *const skprof_node,
    node_count: usize,
    device_args: *mut c_void,
    device_args_size: usize,
) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let args = if device_args.is_null() {
            None
        } else {
            Some(slice_mut(device_args.cast(), device_args_size, "device_args")?)
        };
        api::register_superkernel(
            text(model_id, "model_id")?,
            scope_id,
            text(name, "name")?,
            &self::nodes(nodes, node_count)?,
            args,
        )
    })
}

/// Gives the index of a model, which is registered if it is new. Indices count up from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_register_model(model_id: *const c_char, index: *mut u16) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let registered = api::register_model(text(model_id, "model_id")?)?;
        put(index, registered, "index")
    })
}

/// Merges the shape blobs of a superkernel's nodes, in their order before fusion, into its own.
/// `entry_type` is an SkKernelType. Release the result with skprof_free once the runtime has it.
///
/// A blob that is shorter than it claims is left out, and so is the node that would cross 800
/// tensors with all that follow it. Either is logged, and the call succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_merge_shape_blobs(
    name: *const c_char,
    entry_type: u32,
    num_blocks: u32,
    blobs: *const skprof_blob,
    blob_count: usize,
    merged: *mut *mut c_void,
    merged_size: *mut usize,
) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let blobs: Result<Vec<_>, _> = slice(blobs, blob_count, "blobs")?
            .iter()
            .map(|given| blob(given.data, given.size))
            .collect();
        let bytes = api::merge_shape_blobs(
            text(name, "name")?,
            kernel_type(entry_type)?,
            num_blocks,
            &blobs?,
        );
        check_output(merged, "merged")?;
        put(merged_size, bytes.len(), "merged_size")?;
        put(merged, copy_for_caller(&bytes)?.cast(), "merged")
    })
}

/// Says that a model's graph has been destroyed, so that its names need not stay in memory. They go
/// once its last records have been read and 16 later models have been released. Its id and its
/// index stay, and so does any string that a look-up has returned. An unknown id is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_release_model(model_id: *const c_char) -> c_int {
    // SAFETY: the header's conventions.
    status(|| api::release_model(unsafe { text(model_id, "model_id") }?))
}
