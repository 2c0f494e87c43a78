//! `sk_graph_origin.json`: a model's tasks before fusion.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use skprof_formats::data::{
    FusedInto, Graph, GraphTask, GraphTaskKind, Model, Name, Node, Placement,
};

use super::Scope;

#[derive(Deserialize)]
pub struct File {
    streams: Vec<Stream>,
}

#[derive(Deserialize)]
struct Stream {
    nodes: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    node_id: u32,
    node_type: String,
    /// It only marks where a scope begins or ends.
    #[serde(default)]
    is_scope_node: bool,
    task_info: Vec<Info>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    stream_id: u32,
    kernel_params: Option<KernelInfo>,
    event_params: Option<EventInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KernelInfo {
    func_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EventInfo {
    event_id: Option<String>,
}

impl File {
    /// The graph of a recorded model. A log says which scope took which task.
    pub fn into_graph(self, scopes: &[Scope], model: &Model) -> Result<Graph, String> {
        let mut graph = Graph { tasks: self.into_tasks(), superkernels: Vec::new() };
        for scope in scopes {
            let known = model.superkernels.get(&scope.id).filter(|it| !it.nodes.is_empty());
            let mut nodes: Vec<&Node> = known.iter().flat_map(|it| &it.nodes).collect();
            let mut placement = None;
            for id in &scope.tasks {
                let Ok(at) = graph.tasks.binary_search_by_key(id, |it| it.sequence) else {
                    continue;
                };
                let task = &mut graph.tasks[at];
                task.removed = true;
                if task.kind == GraphTaskKind::Kernel {
                    let id = known.map(|_| scope.id);
                    let &mut GraphTask { sequence, stream_id, .. } = task;
                    placement.get_or_insert(Placement { id, sequence, stream_id });
                    let is_it = |node: &&Node| task.name.as_deref() == Some(&node.name);
                    let node = nodes.iter().position(is_it).map(|at| nodes.remove(at).id);
                    task.fused = node.map(|node| FusedInto { superkernel: scope.id, node });
                }
            }
            if !nodes.is_empty() {
                return Err(format!("superkernel {} was recorded with other kernels", scope.id));
            }
            graph.superkernels.extend(placement);
        }
        graph.superkernels.sort_by_key(|placement| placement.sequence);
        Ok(graph)
    }

    fn into_tasks(self) -> Vec<GraphTask> {
        let mut all: Vec<_> = self.streams.into_iter().flat_map(|stream| stream.nodes).collect();
        all.retain(|task| !task.is_scope_node);
        all.sort_by_key(|task| task.node_id);
        let mut records = BTreeMap::new();
        let mut tasks = Vec::new();
        for task in all {
            let kind = kind(&task.node_type);
            let info = task.task_info.into_iter().next().unwrap_or_default();
            let event = info.event_params.and_then(|it| it.event_id);
            let record = event.as_ref().and_then(|event| records.get(event)).copied();
            records.extend(
                event.filter(|_| kind == GraphTaskKind::EventRecord).zip(Some(task.node_id)),
            );
            tasks.push(GraphTask {
                sequence: task.node_id,
                stream_id: info.stream_id,
                kind,
                name: info.kernel_params.map(|it| Arc::new(Name::new(it.func_name))),
                waits_for: record.filter(|_| kind == GraphTaskKind::EventWait),
                ..GraphTask::default()
            });
        }
        tasks
    }
}

fn kind(node_type: &str) -> GraphTaskKind {
    match node_type {
        "KERNEL" => GraphTaskKind::Kernel,
        "NOTIFY" => GraphTaskKind::EventRecord,
        "WAIT" => GraphTaskKind::EventWait,
        "RESET" => GraphTaskKind::EventReset,
        // Whatever else waits must not pass for a task that orders nothing.
        other if other.contains("WAIT") => GraphTaskKind::ValueWait,
        _ => GraphTaskKind::Other,
    }
}
