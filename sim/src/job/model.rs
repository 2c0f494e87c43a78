//! A graph for one batch size, as the compiler leaves it.

use std::sync::Arc;

use fastrand::Rng;
use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::queue::Sections;
use zerocopy::IntoBytes;

use super::layer::{HEAD, Item, LAYER, Section};
use super::{Job, Purpose, jitter, queues};
use crate::graph::MAIN_STREAM;
use crate::layer::{KernelTemplate, TaskTemplate};
use crate::{KernelType, Node, Superkernel, Tensor, args, names};

const SIDE_KERNEL_STREAM: u32 = 14;
const SIDE_SUPERKERNEL_STREAM: u32 = 15;

/// The graph of one batch size. All ranks run the same.
#[derive(Clone, Debug)]
pub struct Model {
    /// Its id, such as `48_1`.
    pub id: String,
    /// The tokens in one of its steps.
    pub batch_size: u32,
    /// Its superkernels in graph order.
    pub superkernels: Vec<Compiled>,
    /// Its tasks after fusion, in graph order. A task's id is its position.
    pub tasks: Vec<ModelTask>,
}

/// One task of a graph.
#[derive(Clone, Debug)]
pub struct ModelTask {
    /// Its stream.
    pub stream_id: u32,
    /// What it runs.
    pub work: Work,
}

impl ModelTask {
    /// Whether it is off the main stream. It then waits for the main stream's tasks before it, and
    /// nothing but the end of the step waits for it.
    pub fn is_on_side_stream(&self) -> bool {
        self.stream_id != MAIN_STREAM
    }
}

/// What a task runs.
#[derive(Clone, Debug)]
pub enum Work {
    /// The superkernel at this position in [`Model::superkernels`].
    Superkernel(usize),
    /// A kernel that was not fused.
    Kernel(Arc<Node>),
}

/// A superkernel with its task queues.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Its names and blocks. Each node that is no kernel waits for an event.
    pub superkernel: Superkernel,
    /// Its device args, as words so that they are aligned.
    pub device_args: Vec<u64>,
    pub(super) section: Section,
    /// The queues keep its streams from running side by side.
    pub(super) is_serialised: bool,
    pub(super) heavy_block: Option<HeavyBlock>,
}

/// A block that has more to do than the others of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct HeavyBlock {
    pub node: u32,
    pub kind: CoreKind,
    pub block: u8,
}

impl Compiled {
    /// The queues and the node table in its device args.
    pub fn sections(&self) -> Sections<'_> {
        Sections::read(self.device_args.as_bytes()).expect("the simulator's own args are sound")
    }

    pub(super) fn build_args(&mut self, job: &Job) {
        let nodes = &self.superkernel.nodes;
        let mut queues = queues::build(nodes, self.is_serialised);
        if job.early_start {
            queues::start_early(&mut queues);
        }
        self.device_args = args::with_queues(job.chip, &queues, nodes);
    }

    /// The kernel with this node id.
    pub(super) fn node(&self, id: u32) -> &Node {
        self.superkernel.nodes[id as usize].as_ref().expect("the node is a kernel")
    }

    pub(super) fn node_mut(&mut self, id: u32) -> &mut Node {
        self.superkernel.nodes[id as usize].as_mut().expect("the node is a kernel")
    }

    /// The time of its longest chain of kernels, without jitter or synchronisation.
    pub(super) fn nominal_ns(&self) -> u64 {
        let kernels: Vec<_> = self.superkernel.nodes.iter().flatten().collect();
        let stages = kernels.chunk_by(|_, next| next.beside);
        stages.filter_map(|stage| stage.iter().map(|node| node.block_ns).max()).sum()
    }
}

/// The job's models. Their device args are still to be built.
pub fn all(job: &Job) -> Vec<Model> {
    let mut items = LAYER.repeat(job.layers);
    items.extend(job.long_superkernel_nodes.map(|nodes| Item::Fused(Section::Long(nodes))));
    items.extend(HEAD);
    let mut scope_ids = ScopeIds { rng: Purpose::ScopeIds.rng(job.seed), next: 0 };
    let model = |(position, &batch_size)| model(job, position, batch_size, &items, &mut scope_ids);
    job.batch_sizes.iter().enumerate().map(model).collect()
}

fn model(job: &Job, position: usize, batch_size: u32, items: &[Item], ids: &mut ScopeIds) -> Model {
    let mut sections = Vec::new();
    let mut fuse = |section| {
        sections.push(section);
        Work::Superkernel(sections.len() - 1)
    };
    let leave = |template| {
        let factor = batch_factor(batch_size);
        Work::Kernel(unfused_kernel(job, template, batch_size, factor).into())
    };
    let task = |&item| match item {
        Item::Fused(section) => ModelTask { stream_id: MAIN_STREAM, work: fuse(section) },
        Item::Unfused(kernel) => ModelTask { stream_id: MAIN_STREAM, work: leave(kernel) },
        Item::SideFused(section) => {
            ModelTask { stream_id: SIDE_SUPERKERNEL_STREAM, work: fuse(section) }
        }
        Item::SideUnfused(kernel) => {
            ModelTask { stream_id: SIDE_KERNEL_STREAM, work: leave(kernel) }
        }
    };
    let tasks = items.iter().map(task).collect();
    let numbered = ids.take(sections.len()).into_iter().zip(sections);
    let superkernels = numbered.map(|(id, section)| superkernel(job, id, section, batch_size));
    Model { id: names::model_id(position), batch_size, superkernels: superkernels.collect(), tasks }
}

fn superkernel(job: &Job, id: u16, section: Section, batch_size: u32) -> Compiled {
    let template = section.template();
    let node = |task: TaskTemplate| {
        let mut node = sized_kernel(job, task.kernel()?, batch_size, batch_factor(batch_size));
        node.beside = matches!(task, TaskTemplate::Beside(_));
        if node.kernel_type == KernelType::Mix11 && template.entry == KernelType::Mix12 {
            node.blocks.vector *= 2;
        }
        Some(node)
    };
    let nodes = section.tasks().into_iter().map(node).collect();
    Compiled {
        superkernel: Superkernel::new(id, template.entry.blocks(job.chip, template.width), nodes),
        device_args: Vec::new(),
        section,
        is_serialised: false,
        heavy_block: None,
    }
}

/// A decode is bound by its weights, so twice the tokens take only a little longer.
fn batch_factor(batch_size: u32) -> f64 {
    0.8 + f64::from(batch_size) / 80.0
}

/// A kernel for so many tokens, which takes `factor` times as long as its template.
fn sized_kernel(job: &Job, template: KernelTemplate, tokens: u32, factor: f64) -> Node {
    let mut node = Node::new(template, job.chip, job.seed);
    // One operator takes different times only with different shapes.
    let features = (template.block_ns / 100 * 64) as u32;
    node.tensors = Tensor::of_kernel(node.blocks.cube > 0, tokens, features);
    let retimed = job.retimed.filter(|it| it.operator == template.operator);
    node.block_ns = jitter::scaled(template.block_ns, factor * retimed.map_or(1.0, |it| it.factor));
    node
}

/// The same, under the name that it has outside a superkernel.
pub fn unfused_kernel(job: &Job, template: KernelTemplate, tokens: u32, factor: f64) -> Node {
    Node { name: names::unfused(template.operator), ..sized_kernel(job, template, tokens, factor) }
}

/// The process's counter of scopes.
struct ScopeIds {
    rng: Rng,
    next: u16,
}

impl ScopeIds {
    /// The ids of one graph, in graph order.
    ///
    /// The compiler numbers the scopes and then splits some, and both halves get fresh ids.
    /// If it splits the second of 0, 1, 2, the graph has 0, 3, 4, 2.
    fn take(&mut self, count: usize) -> Vec<u16> {
        let mut ids: Vec<u16> = (0..count).map(|_| self.fresh()).collect();
        for halves in ids.chunks_exact_mut(2) {
            if self.rng.u8(..3) == 0 {
                halves.fill_with(|| self.fresh());
            }
        }
        ids
    }

    fn fresh(&mut self) -> u16 {
        let id = self.next;
        self.next = id.checked_add(1).expect("the job has too many superkernels for their ids");
        id
    }
}
