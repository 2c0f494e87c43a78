//! Builds task queues that enforce the order of a superkernel's nodes.
//!
//! A node that another needs is followed by a barrier of its own kind of core, and by a signal if
//! the other runs on the other kind. For a Vector node 0 and a Cube node 1 on one stream:
//!
//! ```text
//! Vector:  preload 0 | run 0 | barrier | signal
//! Cube:    preload 1 |                   wait for the signal | run 1
//! ```

use std::ops::Range;

use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::queue::{FLUSH_AFTER, Task, task_type};

use crate::{KINDS, Node, PerKind};

/// Where the values of events lie in device memory.
const EVENT_ADDRESS: u64 = 0x12C0_0000_0000;

/// What a sync task does, seen from its own queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sync {
    Barrier,
    Signal,
    AwaitSignal,
}

impl Sync {
    /// CANN's number for it in the queue of a kind.
    fn number(self, kind: CoreKind) -> u64 {
        match (self, kind) {
            (Self::Barrier, CoreKind::Cube) => 1,
            (Self::Barrier, CoreKind::Vector) => 2,
            (Self::Signal, CoreKind::Cube) => 3,
            (Self::Signal, CoreKind::Vector) => 4,
            (Self::AwaitSignal, CoreKind::Vector) => 5,
            (Self::AwaitSignal, CoreKind::Cube) => 6,
        }
    }

    /// What a task in the queue of a kind does, if it is a sync.
    pub fn of(task: &Task, kind: CoreKind) -> Option<Self> {
        let all = [Self::Barrier, Self::Signal, Self::AwaitSignal];
        let is_sync = task.task_type == task_type::SYNC;
        all.into_iter().find(|sync| is_sync && sync.number(kind) == task.args)
    }

    fn task(self, kind: CoreKind, node: usize) -> Task {
        let mut task = task_of(node, task_type::SYNC);
        task.args = self.number(kind);
        task
    }
}

/// A step of synchronisation that, with early start, a kernel takes by itself.
#[derive(Clone, Copy)]
pub enum EarlyStep {
    Arrive = 0x1,
    WaitAtBarrier = 0x2,
    Signal = 0x4,
    AwaitSignal = 0x8,
}

impl EarlyStep {
    pub fn bit(self, kind: CoreKind) -> u64 {
        match kind {
            CoreKind::Cube => self as u64,
            CoreKind::Vector => (self as u64) << 4,
        }
    }
}

pub fn other(kind: CoreKind) -> CoreKind {
    match kind {
        CoreKind::Cube => CoreKind::Vector,
        CoreKind::Vector => CoreKind::Cube,
    }
}

/// The queues of these nodes. If they are serialised, a second stream waits for the first.
pub fn build(nodes: &[Option<Node>], is_serialised: bool) -> PerKind<Vec<Task>> {
    let stages = stages(nodes, is_serialised);
    let mut queues = PerKind::<Vec<Task>>::default();
    let uses = |stage: &Range<usize>, kind| stage.clone().any(|id| runs_on(&nodes[id], kind));
    for (position, stage) in stages.iter().enumerate() {
        let previous = position.checked_sub(1).map(|before| &stages[before]);
        let next = stages.get(position + 1);
        for kind in KINDS {
            let queue = &mut queues[kind];
            let Some(id) = stage.clone().find(|&id| runs_on(&nodes[id], kind)) else { continue };
            if let Some(node) = &nodes[id] {
                queue.push(kernel_task(id, task_type::PRELOAD, node, kind));
            }
            if previous.is_some_and(|previous| uses(previous, other(kind))) {
                queue.push(Sync::AwaitSignal.task(kind, id));
            }
            queue.push(match &nodes[id] {
                Some(node) => kernel_task(id, task_type::FUNC, node, kind),
                None => event_wait(id),
            });
            if let Some(next) = next {
                queue.push(Sync::Barrier.task(kind, id));
                if uses(next, other(kind)) {
                    queue.push(Sync::Signal.task(kind, id));
                }
            }
        }
    }
    queues
}

/// The ids of nodes that run side by side, each on its kind of core. A stage needs the one before.
fn stages(nodes: &[Option<Node>], is_serialised: bool) -> Vec<Range<usize>> {
    let mut stages: Vec<Range<usize>> = Vec::new();
    for (id, node) in nodes.iter().enumerate() {
        let is_beside = !is_serialised && node.as_ref().is_some_and(|node| node.beside);
        match stages.last_mut() {
            Some(stage) if is_beside => stage.end += 1,
            _ => stages.push(id..id + 1),
        }
    }
    stages
}

fn runs_on(node: &Option<Node>, kind: CoreKind) -> bool {
    match node {
        Some(node) => node.blocks[kind] > 0,
        None => kind == CoreKind::Vector,
    }
}

fn task_of(node: usize, task_type: u8) -> Task {
    let mut task = Task::default();
    task.index = node as u32;
    task.task_type = task_type;
    task
}

fn kernel_task(id: usize, task_type: u8, node: &Node, kind: CoreKind) -> Task {
    let mut task = task_of(id, task_type);
    task.kernel_type = node.kernel_type as u8;
    task.num_blocks = node.blocks[kind];
    if task_type == task_type::FUNC {
        task.debug_options = FLUSH_AFTER;
    }
    task
}

fn event_wait(id: usize) -> Task {
    const UNTIL_EQUAL: u64 = 1;
    let mut task = task_of(id, task_type::EVENT_WAIT);
    task.args = EVENT_ADDRESS + 64 * id as u64;
    task.entries[0] = 1;
    task.extra_info = UNTIL_EQUAL;
    task
}

/// Hands the syncs that follow a kernel to the kernels around them.
///
/// The sync tasks stay, each with its one step, for the blocks that sit that kernel out.
pub fn start_early(queues: &mut PerKind<Vec<Task>>) {
    let tasks = queues.cube.iter().chain(&queues.vector);
    let node_count = tasks.map(|task| task.index as usize + 1).max().unwrap_or(0);
    let mut steps_by_node = vec![0; node_count];
    for kind in KINDS {
        queues[kind] = share_syncs(&queues[kind], kind, &mut steps_by_node);
    }
    // Both halves of a mixed kernel carry the bits of both.
    for task in queues.cube.iter_mut().chain(&mut queues.vector) {
        if task.task_type == task_type::FUNC {
            task.extra_info = steps_by_node[task.index as usize];
        }
    }
}

fn share_syncs(queue: &[Task], kind: CoreKind, steps_by_node: &mut [u64]) -> Vec<Task> {
    let is_node = |task: &&Task| matches!(task.task_type, task_type::FUNC | task_type::EVENT_WAIT);
    let is_kernel = |task: &&Task| task.task_type == task_type::FUNC;
    let mut share = |mut sync: Task, step: EarlyStep, kernel: Option<&Task>| {
        sync.extra_info = step.bit(kind);
        if let Some(kernel) = kernel {
            sync.kernel_type = kernel.kernel_type;
            sync.num_blocks = kernel.num_blocks;
            steps_by_node[kernel.index as usize] |= sync.extra_info;
        }
        sync
    };
    let mut shared = Vec::new();
    for (position, &task) in queue.iter().enumerate() {
        let before = queue[..position].iter().rfind(is_node).filter(is_kernel);
        let after = queue[position..].iter().find(is_node).filter(is_kernel);
        match (Sync::of(&task, kind), before, after) {
            (Some(Sync::Barrier), Some(_), _) => {
                shared.push(share(task, EarlyStep::Arrive, before));
                shared.push(share(task, EarlyStep::WaitAtBarrier, after));
            }
            (Some(Sync::Signal), Some(_), Some(_)) => {
                shared.push(share(task, EarlyStep::Signal, after));
            }
            (Some(Sync::AwaitSignal), Some(_), Some(_)) => {
                shared.push(share(task, EarlyStep::AwaitSignal, after));
            }
            _ => shared.push(task),
        }
    }
    shared
}
