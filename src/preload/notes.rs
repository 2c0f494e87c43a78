//! Notes of a graph as it was before fusion, and of what the compiler then did to it.
//!
//! The compiler disables tasks, which frees their shape blobs, before it sets the superkernel that
//! replaces them. So all that will be wanted is copied first.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_acl_sys::task;
use skprof_formats::data::{FusedInto, Graph, GraphTask, GraphTaskKind, Name, Placement, ScopeId};
use skprof_formats::shape::Blob;

use super::scopes::{Marker, ScopeNumber, Scopes};
use crate::device::{Acl, DeviceResult, Handle};

/// A marker's args are the scope's name in this many bytes.
const SCOPE_NAME_BYTES: usize = 256;

/// The names of kernels, each of which is asked for once.
#[derive(Default)]
pub struct KernelNames(FxHashMap<Handle, Arc<Name>>);

impl KernelNames {
    /// The name of the kernel with this handle.
    pub fn of(&mut self, acl: &Acl, function: Handle) -> DeviceResult<Arc<Name>> {
        Ok(match self.0.entry(function) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(Name::new(acl.function_name(function)?).into()).clone()
            }
        })
    }
}

/// What tells one kernel task from another, in the graph and in a superkernel's args.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelKey {
    /// The device address of its args.
    pub args: u64,
    /// The kernel's handle.
    pub function: Handle,
}

/// One task.
pub struct NotedTask {
    /// What will be stored of it.
    pub stored: GraphTask,
    /// A kernel's shape blob.
    pub blob: Vec<u8>,
    /// A kernel's scope name.
    pub scope_name: Option<Rc<[u8]>>,
    handle: Handle,
    role: Role,
}

enum Role {
    Kernel(KernelKey),
    Marker(Marker, Option<ScopeNumber>),
    /// The record, wait or reset of this event.
    Event(Handle),
    Other,
}

/// One graph.
#[derive(Default)]
pub struct Notes {
    /// In order of sequence.
    tasks: Vec<NotedTask>,
    positions: FxHashMap<Handle, usize>,
    /// The kernels that no superkernel has yet, with their positions. Several share a key only if
    /// the application gave them the same device args.
    unclaimed: BTreeSet<(KernelKey, usize)>,
    placements: Vec<Placement>,
}

impl Notes {
    /// Walks a model's graph. One failure fails all, since a missed marker would make names wrong.
    pub fn take(acl: &Acl, model: Handle, names: &mut KernelNames) -> DeviceResult<Self> {
        let mut notes = Self::default();
        let mut scopes = Scopes::default();
        for stream in acl.streams_of(model)? {
            let stream_id = acl.stream_id(stream)?;
            let handles = acl.tasks_of(stream)?;
            notes.tasks.reserve(handles.len());
            for handle in handles {
                notes.tasks.push(note_task(acl, handle, stream_id, names, &mut scopes)?);
            }
        }
        // Each stream's tasks are in order already, and a stable sort merges such runs.
        notes.tasks.sort_by_key(|task| task.stored.sequence);
        notes.link(scopes);
        Ok(notes)
    }

    /// Goes through the tasks in order, to give kernels their scopes and waits their records.
    fn link(&mut self, mut scopes: Scopes) {
        let mut latest_records = FxHashMap::default();
        self.positions.reserve(self.tasks.len());
        for (position, task) in self.tasks.iter_mut().enumerate() {
            self.positions.insert(task.handle, position);
            match (&task.role, task.stored.kind) {
                (&Role::Kernel(key), _) => {
                    task.scope_name = Some(scopes.current_name());
                    self.unclaimed.insert((key, position));
                }
                (&Role::Marker(marker, Some(scope)), _) => scopes.pass(marker, scope),
                (&Role::Event(event), GraphTaskKind::EventRecord) => {
                    latest_records.insert(event, task.stored.sequence);
                }
                (Role::Event(event), GraphTaskKind::EventWait) => {
                    task.stored.waits_for = latest_records.get(event).copied();
                }
                _ => {}
            }
        }
    }

    /// Whether an earlier compile has left superkernels in the graph. They are kernels here.
    pub fn has_superkernels(&self) -> bool {
        let mut names = self.tasks.iter().filter_map(|task| task.stored.name.as_ref());
        names.any(|name| name.starts_with(super::compile::ENTRY_PREFIX))
    }

    fn stored_mut(&mut self, handle: Handle) -> Option<&mut GraphTask> {
        Some(&mut self.tasks[*self.positions.get(&handle)?].stored)
    }

    /// Notes that a task has left the graph.
    pub fn remove(&mut self, handle: Handle) {
        if let Some(task) = self.stored_mut(handle) {
            task.removed = true;
        }
    }

    /// Notes that a task now writes, or waits for, the value at this address.
    pub fn set_value(&mut self, handle: Handle, kind: GraphTaskKind, address: u64) {
        if let Some(task) = self.stored_mut(handle) {
            task.became = Some(kind);
            task.address = Some(address);
        }
    }

    /// Notes that a superkernel has taken a task's place.
    pub fn place(&mut self, handle: Handle, id: Option<ScopeId>) {
        if let Some(&mut GraphTask { sequence, stream_id, .. }) = self.stored_mut(handle) {
            self.placements.push(Placement { id, sequence, stream_id });
        }
    }

    /// Gives a node the kernel task that it was, and returns that task's position. Of several
    /// alike, it takes the first that is not before `host`, the superkernel's own task.
    pub fn claim(&mut self, key: KernelKey, host: Handle, node: FusedInto) -> Option<usize> {
        let from = self.positions.get(&host).copied().unwrap_or(0);
        let first_from = |from| self.unclaimed.range((key, from)..=(key, usize::MAX)).next();
        let &(_, position) = first_from(from).or_else(|| first_from(0))?;
        self.unclaimed.remove(&(key, position));
        self.tasks[position].stored.fused = Some(node);
        Some(position)
    }

    /// The task at a position that [`Self::claim`] gave.
    pub fn task(&self, position: usize) -> &NotedTask {
        &self.tasks[position]
    }

    /// What is kept of the notes.
    pub fn into_graph(mut self) -> Graph {
        let matters = |task: &NotedTask| {
            !matches!(task.role, Role::Marker(..)) || task.stored.became.is_some()
        };
        let store = |NotedTask { stored, blob, .. }| match stored.fused {
            Some(_) => GraphTask { name: None, num_blocks: None, removed: true, ..stored },
            None => {
                let tensors = Blob::parse(&blob).map(|blob| blob.tensors()).unwrap_or_default();
                GraphTask { tensors, ..stored }
            }
        };
        let mut tasks: Vec<_> = self.tasks.into_iter().filter(matters).map(store).collect();
        tasks.shrink_to_fit();
        self.placements.sort_by_key(|placement| placement.sequence);
        Graph { tasks, superkernels: self.placements }
    }
}

fn note_task(
    acl: &Acl,
    handle: Handle,
    stream_id: u32,
    names: &mut KernelNames,
    scopes: &mut Scopes,
) -> DeviceResult<NotedTask> {
    let info = acl.task(handle)?;
    let params = info.params;
    let kind = match params.task_type {
        task::KERNEL => GraphTaskKind::Kernel,
        task::EVENT_RECORD => GraphTaskKind::EventRecord,
        task::EVENT_WAIT => GraphTaskKind::EventWait,
        task::EVENT_RESET => GraphTaskKind::EventReset,
        task::VALUE_WRITE => GraphTaskKind::ValueWrite,
        task::VALUE_WAIT => GraphTaskKind::ValueWait,
        _ => GraphTaskKind::Other,
    };
    let mut stored = GraphTask { sequence: info.sequence, stream_id, kind, ..GraphTask::default() };
    let role = match kind {
        GraphTaskKind::Kernel => {
            let name = names.of(acl, params.subject)?;
            let args = params.args as u64;
            match Marker::of(name.as_bytes()) {
                Some(Marker::Placeholder) => Role::Marker(Marker::Placeholder, None),
                Some(marker) => {
                    let scope_name = acl.read_text(args, params.args_size.min(SCOPE_NAME_BYTES))?;
                    Role::Marker(marker, scopes.number(scope_name))
                }
                None => {
                    stored.name = Some(name);
                    stored.num_blocks = Some(params.num_blocks);
                    Role::Kernel(KernelKey { function: params.subject, args })
                }
            }
        }
        GraphTaskKind::EventRecord | GraphTaskKind::EventWait | GraphTaskKind::EventReset => {
            Role::Event(params.subject)
        }
        GraphTaskKind::ValueWrite | GraphTaskKind::ValueWait => {
            stored.address = Some(params.subject);
            Role::Other
        }
        GraphTaskKind::Other => Role::Other,
    };
    if matches!(role, Role::Marker(..)) {
        stored.kind = GraphTaskKind::Other;
    }
    Ok(NotedTask { stored, blob: info.blob, scope_name: None, handle, role })
}
