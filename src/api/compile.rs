//! What the graph compiler calls for each superkernel. All of it works with profiling off.

use skprof_formats::data::{KernelType, Name};
use skprof_formats::shape;

use super::handover::Preload;
use super::process::process;
use crate::device::ProfilerStrings;
use crate::error::{Error, ErrorKind};
use crate::os;
use crate::recorder::{self, Node};

/// The name that CANN gives a superkernel, from its scope and its first and last kernels.
///
/// ```
/// use skprof::{Node, superkernel_name};
///
/// let nodes = [Node::other(), Node::kernel("Add", 8), Node::kernel("Gelu", 8), Node::other()];
/// assert_eq!(superkernel_name(7, "mlp", &nodes), b"sk_7_mlp_start_Add_end_Gelu");
/// assert_eq!(superkernel_name(0, "", &nodes[..2]), b"sk_0__start_Add_end_Add");
/// assert_eq!(superkernel_name(65535, "", &nodes[..1]), b"sk_65535_no_kernel_scope_");
/// ```
pub fn superkernel_name(scope_id: u16, scope_name: impl AsRef<[u8]>, nodes: &[Node]) -> Vec<u8> {
    let prefix = format!("sk_{scope_id}_");
    let scope = scope_name.as_ref();
    let kernels = || nodes.iter().filter_map(|node| node.name);
    match kernels().next().zip(kernels().next_back()) {
        Some((first, last)) => {
            [prefix.as_bytes(), scope, b"_start_", first, b"_end_", last].concat()
        }
        None => [prefix.as_bytes(), b"no_kernel_scope_", scope].concat(),
    }
}

/// Registers a superkernel's names and patches its device args, on the calling thread's device.
/// Call it before the args are given to the runtime, which copies them.
///
/// With profiling off, or if profiling fails, the launch is left disabled and the call succeeds.
/// It fails only for args that cannot be patched, which stay untouched, and on a thread with no
/// device. The names are registered in any case.
pub fn register_superkernel(
    model_id: impl AsRef<[u8]>,
    scope_id: u16,
    name: impl AsRef<[u8]>,
    nodes: &[Node],
    mut device_args: Option<&mut [u8]>,
) -> Result<(), Error> {
    let process = process();
    let start = os::host_time();
    let recorder = process.recorder();
    let uses_device = device_args.is_some();
    let result = recorder::register(
        &process.registry,
        recorder.as_deref(),
        &process.log(),
        (model_id.as_ref(), scope_id, name.as_ref()),
        nodes,
        device_args.as_deref_mut(),
    );
    if result.is_ok()
        && let Some(preload) = Preload::find()
    {
        return preload.register(model_id.as_ref(), scope_id, name.as_ref(), nodes, device_args);
    }
    if uses_device {
        process.note_launch_built(recorder.is_some());
    }
    if let Some(recorder) = recorder {
        if uses_device && result.is_ok() {
            process.note_device_use();
        }
        recorder.shared.host.own_range("skprof_register_superkernel", start);
    }
    result
}

/// The index of a model, which is registered if it is new. Indices count up from 0.
pub fn register_model(model_id: impl AsRef<[u8]>) -> Result<u16, Error> {
    match process().registry.model_index(&Name::new(model_id)) {
        Some(index) => Ok(index.0),
        None => Err(Error::new(ErrorKind::InvalidArgument, "the table of 65,535 models is full")),
    }
}

/// Says that a model's graph has been destroyed, so that its names need not stay in memory.
///
/// They go once its last records have been read and 16 later models have been released. Its id and
/// its index stay. An id that is not registered is ignored.
pub fn release_model(model_id: impl AsRef<[u8]>) -> Result<(), Error> {
    let model_id = Name::new(model_id);
    process().registry.release(&model_id, std::time::Instant::now());
    match Preload::find() {
        Some(preload) => preload.call_with_text(c"skprof_release_model", &model_id),
        None => Ok(()),
    }
}

/// Merges the shape blobs of a superkernel's nodes, in their order before fusion, into its own.
///
/// A blob that is shorter than it claims is left out, and so is the node that would cross 800
/// tensors with all that follow it. Either is logged.
pub fn merge_shape_blobs(
    name: impl AsRef<[u8]>,
    entry_type: Option<KernelType>,
    num_blocks: u32,
    blobs: &[&[u8]],
) -> Vec<u8> {
    let process = process();
    let name = name.as_ref();
    let strings = ProfilerStrings(process.msprof().ok());
    let merged = shape::merge(name, entry_type, num_blocks, blobs, &strings);
    let warn = |count: usize, what| {
        if count > 0 {
            process.log().warn_of_shapes(format_args!("{}: {count} {what}", Name::new(name)));
        }
    };
    warn(merged.undersized, "shape blobs are shorter than they claim, and were left out");
    warn(merged.over_cap, "tensors were left out, since the profiler takes at most 800");
    merged.bytes
}
