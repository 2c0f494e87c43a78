//! The nodes of an execution trace, and the order that they were seen to run in.

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreId, DeviceTime, NodeId, ScopeId, SuperkernelKey};

use super::tensors::Tensors;
use crate::error::Failure;
use crate::export::{Exported, Subject, Value};
use crate::measure::{Launch, LaunchId, operator, short_superkernel};

pub const PROCESS: u64 = 1;
pub const THREAD: u64 = 2;

/// What all runs of a superkernel or kernel share.
#[derive(Default)]
pub struct Definition {
    pub name: String,
    pub full_name: String,
    pub model: String,
    pub sk_id: ScopeId,
    /// `None` for a superkernel.
    pub node_id: Option<NodeId>,
    pub stream: u32,
    pub inputs: Tensors,
    pub outputs: Tensors,
}

/// A launch, or a kernel's run in one. Ids rise, and dependencies have lower ones.
pub struct Node<'a> {
    pub id: u64,
    /// The launch of a kernel; [`THREAD`] for a launch.
    pub parent: u64,
    pub dependencies: &'a [u64],
    pub definition: &'a Definition,
    pub launch: LaunchId,
    pub complete: bool,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The time that no child covers, so that a replay counts nothing twice.
    pub own_ns: u64,
}

impl<'a> Node<'a> {
    /// The attributes that both forms add to Chakra's own, given the launch's id as text.
    pub fn facts(&self, launch: &'a str) -> impl Iterator<Item = (&'static str, Value<'a>)> {
        let definition = self.definition;
        let facts = [
            ("full_name", Value::Text(&definition.full_name)),
            ("model", Value::Text(&definition.model)),
            ("sk_id", Value::Number(definition.sk_id.0.into())),
            ("launch", Value::Text(launch)),
            ("complete", Value::Flag(self.complete)),
            ("start_ns", Value::Number(self.start_ns)),
            ("duration_ns", Value::Number(self.duration_ns)),
            ("exclusive_ns", Value::Number(self.own_ns)),
        ];
        facts
            .into_iter()
            .chain(definition.node_id.map(|id| ("node_id", Value::Number(id.0.into()))))
    }
}

struct Graph<'a> {
    subject: &'a Subject<'a>,
    definitions: FxHashMap<(SuperkernelKey, NodeId), Rc<Definition>>,
    tensors: u64,
    last_id: u64,
    /// By core: the last node that ran there.
    on_core: FxHashMap<CoreId, u64>,
    /// The end and id of the node that ends last so far.
    latest: Option<(DeviceTime, u64)>,
}

/// Visits the nodes of the wanted launches, each launch before its kernels.
pub fn scan(
    subject: &Subject<'_>,
    mut visit: impl FnMut(&Node<'_>) -> io::Result<()>,
) -> Result<Exported, Failure> {
    let mut graph = Graph {
        subject,
        definitions: FxHashMap::default(),
        tensors: 0,
        last_id: THREAD,
        on_core: FxHashMap::default(),
        latest: None,
    };
    subject.scan(|launch| graph.add(launch, &mut visit))
}

impl Graph<'_> {
    fn add(
        &mut self,
        launch: &Launch<'_>,
        visit: &mut impl FnMut(&Node<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let id = self.last_id + 1;
        self.last_id = id + launch.nodes.len() as u64;
        let dependencies = self.dependencies(launch, id);
        let waits_ns: u64 = launch.nodes.iter().map(|node| node.wait_ns).sum();
        let whole = Node {
            id,
            parent: THREAD,
            dependencies: &dependencies[0],
            definition: &self.definition(launch, NodeId::SUPERKERNEL),
            launch: LaunchId::of(self.subject.recording, launch),
            complete: launch.complete,
            start_ns: self.subject.clock.place(launch.start),
            duration_ns: launch.duration_ns(),
            own_ns: if launch.nodes.is_empty() {
                launch.duration_ns()
            } else {
                waits_ns + launch.tail_ns()
            },
        };
        visit(&whole)?;
        for ((run, dependencies), id) in launch.nodes.iter().zip(&dependencies[1..]).zip(id + 1..) {
            visit(&Node {
                id,
                parent: whole.id,
                dependencies,
                definition: &self.definition(launch, run.id),
                start_ns: self.subject.clock.place(run.start),
                duration_ns: run.duration_ns(),
                own_ns: run.duration_ns(),
                ..whole
            })?;
        }
        Ok(())
    }

    /// For the launch with the id `first`, and then each kernel: the nodes that ran just before
    /// it on its cores, and the last one to end before it began. Records do not show data flow.
    fn dependencies(&mut self, launch: &Launch<'_>, first: u64) -> Vec<Vec<u64>> {
        let mut all = vec![Vec::new(); 1 + launch.nodes.len()];
        let mut depend = |id: u64, on: u64| {
            let list: &mut Vec<u64> = &mut all[(id - first) as usize];
            if on < id && list.last() != Some(&on) {
                list.push(on);
            }
        };
        let ids: FxHashMap<NodeId, u64> =
            launch.nodes.iter().map(|it| it.id).zip(first + 1..).collect();
        for record in launch.records {
            let last = self.on_core.entry(record.core).or_insert(first);
            depend(first, *last);
            *last = first.max(*last);
            if let Some(&id) = ids.get(&record.node_id) {
                depend(id, *last);
                *last = id;
            }
        }
        if let Some((_, id)) = self.latest.filter(|&(end, _)| end <= launch.start) {
            depend(first, id);
        }
        let mut ends: Vec<_> = launch.nodes.iter().map(|it| it.end).zip(first + 1..).collect();
        ends.sort_unstable();
        for (run, id) in launch.nodes.iter().zip(first + 1..) {
            let over = ends.partition_point(|&(end, _)| end <= run.start);
            let before = ends[..over].last().map(|&(_, on)| on).filter(|&on| on < id);
            depend(id, before.unwrap_or(first));
        }
        self.latest = self.latest.max(Some((launch.end, ends.last().map_or(first, |it| it.1))));
        for list in &mut all {
            list.sort_unstable();
            list.dedup();
        }
        all
    }

    fn definition(&mut self, launch: &Launch<'_>, node_id: NodeId) -> Rc<Definition> {
        let recording = self.subject.recording;
        let key = launch.key();
        let names = &recording.names;
        let define = || {
            let node_id = Some(node_id).filter(|&id| id != NodeId::SUPERKERNEL);
            let node = node_id.and_then(|id| names.node(key, id));
            let full_name = match node_id {
                Some(id) => names.node_label(key, id),
                None => names.superkernel_label(key),
            };
            let tensors = node.map_or(&[][..], |node| &node.tensors);
            let device = recording.device.id;
            let inputs =
                Tensors::new(tensors.iter().filter(|it| !it.output), device, &mut self.tensors);
            let outputs =
                Tensors::new(tensors.iter().filter(|it| it.output), device, &mut self.tensors);
            Rc::new(Definition {
                name: if node_id.is_some() {
                    operator(&full_name)
                } else {
                    short_superkernel(&full_name)
                }
                .into(),
                full_name: full_name.to_string(),
                model: names.model_label(key.model).into(),
                sk_id: key.sk_id,
                node_id,
                stream: node.and_then(|node| node.stream_id).unwrap_or(0),
                inputs,
                outputs,
            })
        };
        self.definitions.entry((key, node_id)).or_insert_with(define).clone()
    }
}
