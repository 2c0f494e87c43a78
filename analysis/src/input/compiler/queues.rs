//! `sk_task_queue.json`. It lacks the values of events and the bits of early start.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};
use skprof_formats::data::{Model, NodeId, QueueTask, Queues, ScopeId};
use skprof_kernel_abi::queue::{self as abi, task_type};

#[derive(Deserialize)]
pub struct File {
    scopes: Vec<Scope>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    scope_id: ScopeId,
    task_queues: Both,
}

#[derive(Deserialize)]
struct Both {
    aic: Option<Queue>,
    aiv: Option<Queue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Queue {
    task_que: Option<Tasks>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tasks {
    #[serde(default)]
    task_infos: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    node_index: u32,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    num_blocks: u8,
    #[serde(deserialize_with = "hexadecimal")]
    args: u64,
    #[serde(default)]
    debug_options: u64,
}

fn hexadecimal<'a, D: Deserializer<'a>>(input: D) -> Result<u64, D::Error> {
    let text = String::deserialize(input)?;
    u64::from_str_radix(text.trim_start_matches("0x"), 16).map_err(de::Error::custom)
}

impl File {
    /// Gives a model's superkernels the queues that they lack: all of them, or none and a cause.
    pub fn add_to(self, model: &mut Model) -> Result<(), String> {
        let mut found = Vec::new();
        for Scope { scope_id, task_queues } in self.scopes {
            let Some(known) = model.superkernels.get(&scope_id) else { continue };
            let queues = Queues { cube: tasks(task_queues.aic), vector: tasks(task_queues.aiv) };
            let mut run: Vec<_> =
                queues.cube.iter().chain(&queues.vector).filter_map(kernel).collect();
            run.sort_unstable();
            if known.nodes.iter().any(|node| run.binary_search(&node.id).is_err()) {
                return Err(format!("superkernel {scope_id} was recorded with other nodes"));
            }
            found.push((scope_id, queues));
        }
        for (id, queues) in found {
            if let Some(known) = model.superkernels.get_mut(&id).filter(|it| it.queues.is_none()) {
                Arc::make_mut(known).queues = Some(Box::new(queues));
            }
        }
        Ok(())
    }
}

fn kernel(task: &QueueTask) -> Option<NodeId> {
    match *task {
        QueueTask::Kernel { node, .. } => Some(node),
        _ => None,
    }
}

fn tasks(queue: Option<Queue>) -> Vec<QueueTask> {
    let tasks = queue.and_then(|queue| queue.task_que).into_iter().flat_map(|it| it.task_infos);
    tasks.map(|task| skprof_formats::queues::task(&task.as_on_the_device())).collect()
}

impl Task {
    fn as_on_the_device(&self) -> abi::Task {
        let mut task = abi::Task::default();
        task.index = self.node_index;
        task.task_type = match &*self.kind {
            "FUNC" => task_type::FUNC,
            "SYNC" => task_type::SYNC,
            "PRELOAD" => task_type::PRELOAD,
            "EVENT_NOTIFY" => task_type::EVENT_NOTIFY,
            "EVENT_WAIT" => task_type::EVENT_WAIT,
            "EVENT_RESET" => task_type::EVENT_RESET,
            _ => u8::MAX,
        };
        task.num_blocks = self.num_blocks;
        task.args = self.args;
        task.debug_options = self.debug_options;
        task
    }
}
