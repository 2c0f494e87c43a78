//! Follows one compile of a graph, which stays on its thread. Several may run at once.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use skprof_formats::data::{
    FusedInto, GraphTaskKind, ModelIndex, Name, NodeId, ScopeId, UnrecordedCause,
};
use skprof_kernel_abi::DeviceArgs;
use skprof_kernel_abi::queue::Sections;

use super::notes::{KernelKey, KernelNames, Notes};
use super::{exit, hidden_replays, models};
use crate::api::{self, process};
use crate::device::{Acl, DeviceError, Handle};
use crate::error::ErrorKind;
use crate::os::host_time;
use crate::recorder::{self, Fusion, Node, Recorder};

/// How the name of each of CANN's prebuilt entries begins.
pub const ENTRY_PREFIX: &str = "sk_entry_";
const CONSTANT_ENTRY_PREFIX: &str = "sk_constant_entry_";
/// An entry records only if its name has this.
const RECORDING_SUFFIX: &str = "_dump_profiling";
/// The suffixes that follow it, in their order.
const LATER_SUFFIXES: [&str; 3] = ["_op_trace", "_early_start", "_simt"];
/// Stands in a superkernel's name for a scope or a kernel that could not be found out.
const UNKNOWN: &[u8] = b"unknown";

thread_local!(static COMPILE: RefCell<Option<Compile>> = const { RefCell::new(None) });
/// The compiles of all threads. While there is none, a replay need not look at its thread's.
/// Relaxed will do, since a thread cares only for its own, and always sees its own writes.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// The kinds of function that a superkernel's task may launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// One that logs each node, if its args say where.
    Recording,
    /// One that has such a twin, and does not log.
    Plain,
    /// One that was compiled at run time, and has no twin.
    Constant,
}

impl Entry {
    fn named(name: &[u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok()?;
        if name.starts_with(ENTRY_PREFIX) {
            Some(if name.contains(RECORDING_SUFFIX) { Self::Recording } else { Self::Plain })
        } else {
            name.starts_with(CONSTANT_ENTRY_PREFIX).then_some(Self::Constant)
        }
    }
}

struct Compile {
    acl: Arc<Acl>,
    model: Handle,
    model_id: String,
    names: KernelNames,
    /// Empty if the walk failed.
    notes: Notes,
    walk_failure: Option<DeviceError>,
    /// The entry that the compiler last looked up.
    latest_entry: Option<(Handle, Entry)>,
    /// The model's index and its device, once one of its superkernels records.
    recorded: Option<(ModelIndex, i32)>,
}

impl Drop for Compile {
    fn drop(&mut self) {
        UNDER_WAY.fetch_sub(1, Relaxed);
    }
}

/// Lends the calling thread's compile, if it has one.
fn with_slot<T>(work: impl FnOnce(&mut Option<Compile>) -> Option<T>) -> Option<T> {
    COMPILE.try_with(|slot| work(&mut *slot.try_borrow_mut().ok()?)).ok()?
}

fn with_compile<T>(work: impl FnOnce(&mut Compile) -> T) -> Option<T> {
    with_slot(|slot| slot.as_mut().map(work))
}

/// The recorder, which starts now unless it has. A reason for staying off is logged once.
fn recorder() -> Option<Arc<Recorder>> {
    static SAID_BY_PID: AtomicU32 = AtomicU32::new(0);
    if let Err(error) = api::init() {
        // Being off is no news to a compiler that links skprof, so `init` logs only the rest.
        let pid = std::process::id();
        if error.kind() == ErrorKind::Disabled && SAID_BY_PID.swap(pid, Relaxed) != pid {
            process().log().warn(format_args!("superkernels are left unrecorded: {error}"));
        }
        return None;
    }
    exit::finish_files_at_quick_exit();
    process().recorder()
}

/// The compiler has begun on a model, which the runtime knows by this id.
pub fn begin(model: Handle, runtime_id: u32) {
    if let Some(earlier) = with_slot(Option::take) {
        earlier.store_graph();
    }
    hidden_replays::note_compile(model);
    let model_id = models::next_model_id(runtime_id);
    let Ok(acl) = process().acl().cloned() else { return };
    let mut names = KernelNames::default();
    let (notes, walk_failure) = match Notes::take(&acl, model, &mut names) {
        Ok(notes) => (notes, None),
        Err(error) => (Notes::default(), Some(error)),
    };
    // The handle may be that of a model whose destruction was hidden from us.
    if walk_failure.is_none() && !notes.has_superkernels() {
        models::forget(model);
    }
    UNDER_WAY.fetch_add(1, Relaxed);
    let compile = Compile {
        acl,
        model,
        model_id,
        names,
        notes,
        walk_failure,
        latest_entry: None,
        recorded: None,
    };
    with_slot(|slot| slot.replace(compile));
}

/// The calling thread is done with any compile of this model.
#[inline]
pub fn finish(model: Handle) {
    if UNDER_WAY.load(Relaxed) > 0
        && let Some(compile) = with_slot(|slot| slot.take_if(|compile| compile.model == model))
    {
        compile.store_graph();
    }
}

/// The name of the entry to ask for in place of `asked`, if that is an entry and can be recorded.
pub fn recording_twin(asked: &CStr) -> Option<CString> {
    if Entry::named(asked.to_bytes())? != Entry::Plain {
        return None;
    }
    with_compile(|_| ())?;
    recorder()?;
    let name = asked.to_str().ok()?;
    let later = LATER_SUFFIXES.iter().find_map(|suffix| name.find(suffix));
    let (before, after) = name.split_at(later.unwrap_or(name.len()));
    CString::new([before, RECORDING_SUFFIX, after].concat()).ok()
}

/// A look-up has given the function with this name.
pub fn note_entry(function: Handle, name: &CStr) {
    if let Some(entry) = Entry::named(name.to_bytes()) {
        with_compile(|compile| compile.latest_entry = Some((function, entry)));
    }
}

/// What kind of entry a function is; `None` for any other kernel.
pub fn superkernel_entry(function: Handle) -> Option<Entry> {
    match with_compile(|compile| compile.latest_entry).flatten() {
        Some((latest, entry)) if latest == function => Some(entry),
        _ => Entry::named(&process().acl().ok()?.function_name(function).ok()?),
    }
}

/// A task has been disabled.
pub fn note_removed(task: Handle) {
    with_compile(|compile| compile.notes.remove(task));
}

/// A task is being made to write, or wait for, the value at this address.
pub fn note_value(task: Handle, kind: GraphTaskKind, address: u64) {
    with_compile(|compile| compile.notes.set_value(task, kind, address));
}

/// A task is being made a superkernel. Enables it in `args`, or leaves them as they are.
pub fn set_superkernel(task: Handle, entry: Entry, args: &mut [u8]) {
    note_removed(task);
    let Some(recorder) = recorder() else { return };
    let start = host_time();
    recorder.enable_or_count(|| {
        let outcome = with_compile(|compile| {
            let outcome = compile.enable(&recorder, task, entry, args);
            compile.notes.place(task, outcome.ok().flatten());
            outcome.map(drop)
        });
        outcome.unwrap_or(Err(UnrecordedCause::UnseenCompile))
    });
    recorder.shared.host.own_range("skprof: register a superkernel", start);
}

/// A kernel node, as the args and the notes give it.
struct FoundNode {
    /// `None` if the runtime would not say.
    name: Option<Arc<Name>>,
    num_blocks: u32,
    /// Its position in the notes.
    noted: Option<usize>,
}

impl Compile {
    /// Returns the superkernel's scope id, or `None` if the recorder had no buffer for it.
    fn enable(
        &mut self,
        recorder: &Recorder,
        task: Handle,
        entry: Entry,
        args: &mut [u8],
    ) -> Result<Option<ScopeId>, UnrecordedCause> {
        if entry == Entry::Constant {
            return Err(UnrecordedCause::ConstantCodegen);
        }
        let sections = Sections::read(args).map_err(|_| UnrecordedCause::UnknownArgs)?;
        if entry == Entry::Plain {
            return Err(UnrecordedCause::NoRecordingEntry);
        }
        let config = *sections.config;
        // A compiler that links skprof has registered it already, with this same recorder.
        let is_registered = config.enabled != 0;
        if is_registered && !recorder.has_buffer_at(config.buffer) {
            return Err(UnrecordedCause::OtherRecorder);
        }

        let identity = sections.header.identity;
        let scope_id = api::decode_cond(identity).scope_id;
        let nodes = self.find_nodes(&sections, task, scope_id);
        let model_index = if is_registered {
            Some(ModelIndex(config.model as u16))
        } else {
            let model_index = self.register_names(recorder, &sections, scope_id, &nodes);
            // The recorder has counted and logged what kept it from giving a buffer.
            let Ok(Some(config)) = recorder.config(model_index, scope_id) else { return Ok(None) };
            process().note_device_use();
            // CANN's exception handler looks the identity word up in CANN's own table.
            DeviceArgs::new(args)
                .map_err(|_| UnrecordedCause::UnknownArgs)?
                .patch(identity, config);
            model_index
        };
        if self.recorded.is_none() {
            self.recorded = model_index.zip(recorder.current_device().ok());
        }
        Ok(Some(ScopeId(scope_id.into())))
    }

    /// The nodes by id; `None` for one that is no kernel.
    fn find_nodes(
        &mut self,
        sections: &Sections<'_>,
        host: Handle,
        scope_id: u16,
    ) -> Vec<Option<FoundNode>> {
        let mut kernel_args = vec![None; sections.nodes.len()];
        for task in sections.kernels() {
            kernel_args[task.index as usize] = Some(task.args);
        }
        let mut found = Vec::with_capacity(kernel_args.len());
        for ((node, info), args) in (0..).zip(sections.nodes).zip(kernel_args) {
            found.push(args.map(|args| {
                let key = KernelKey { function: info.function, args };
                let fused = FusedInto { superkernel: ScopeId(scope_id.into()), node: NodeId(node) };
                FoundNode {
                    name: self.names.of(&self.acl, info.function).ok(),
                    num_blocks: info.num_blocks,
                    noted: self.notes.claim(key, host, fused),
                }
            }));
        }
        found
    }

    /// Stores the superkernel's names, and returns its model's index.
    fn register_names(
        &self,
        recorder: &Recorder,
        sections: &Sections<'_>,
        scope_id: u16,
        found: &[Option<FoundNode>],
    ) -> Option<ModelIndex> {
        let noted = |node: &FoundNode| node.noted.map(|position| self.notes.task(position));
        let mut nodes = Vec::with_capacity(found.len());
        for found in found {
            let Some(found) = found else {
                nodes.push(Node::other());
                continue;
            };
            let name = found.name.as_deref().map_or(UNKNOWN, Name::bytes);
            let node = Node::kernel(name, found.num_blocks);
            nodes.push(match noted(found) {
                Some(task) => node.stream_id(task.stored.stream_id).shape_blob(&task.blob),
                None => node,
            });
        }

        let kernels = || found.iter().flatten();
        if kernels().any(|node| node.name.is_none() || node.noted.is_none()) {
            self.warn_of_missing_names(recorder);
        }
        let scope_name = kernels().find_map(|node| noted(node)?.scope_name.as_deref());
        let name = api::superkernel_name(scope_id, scope_name.unwrap_or(UNKNOWN), &nodes);
        let shared = &recorder.shared;
        let identity = (self.model_id.as_bytes(), scope_id, name.as_slice());
        recorder::register_names(&shared.registry, &shared.log, identity, &nodes, Some(sections))
    }

    fn warn_of_missing_names(&self, recorder: &Recorder) {
        let cause = match self.walk_failure {
            Some(error) => error.to_string(),
            None => "their kernels were not found in the graph".into(),
        };
        recorder.warn_once(&format!(
            "superkernels are recorded, but lack some names, streams, shapes or their graph: {cause}"
        ));
    }

    /// Ends the compile. Its notes are freed, and the graph stays if any of it is recorded.
    fn store_graph(mut self) {
        let Some((model_index, device)) = self.recorded else { return };
        let registry = &process().registry;
        if self.walk_failure.is_none() {
            registry.set_graph(model_index, std::mem::take(&mut self.notes).into_graph());
        }
        if let Some(model_id) = registry.model_id(model_index) {
            models::add_fusion(self.model, Fusion { model_id: (&**model_id).into(), device });
        }
    }
}
