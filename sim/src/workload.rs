//! What to simulate.

use skprof_kernel_abi::{Chip, CoreKind};

use crate::layer::{LAYER, TaskTemplate};
use crate::{Graph, Launch, Node, PerKind, Schedule, Superkernel, names, part};

/// A seeded decode on one device.
#[derive(Clone, Debug)]
pub struct Workload {
    /// The chip family. The part is its largest: 24 or 36 Cube cores.
    pub chip: Chip,
    /// Chooses the jitter, the hashes in names, the scope ids and the cores of small launches.
    pub seed: u64,
    /// Which of a job's devices this is. They run the same graphs, each with its own jitter.
    pub die: u64,
    /// Superkernels in a model. A GLM step has 637 and takes 50 ms; fewer take less.
    pub superkernels: usize,
    /// Models, which take turns step by step and share their scope ids.
    pub models: usize,
    /// Start each launch on the tick on which the one before it ends.
    pub back_to_back: bool,
    /// Run each Cube-only superkernel beside the Vector-only one that follows it.
    pub concurrent: bool,
    /// The counter at the start of the first step.
    pub start_ns: u64,
    /// What is wrong with it.
    pub plants: Plants,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            chip: Chip::Arch2201,
            seed: 1,
            die: 0,
            superkernels: 16,
            models: 1,
            back_to_back: false,
            concurrent: false,
            start_ns: 3 * 86_400 * 1_000_000_000,
            plants: Plants::default(),
        }
    }
}

/// Performance problems to plant. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Plants {
    /// In this launch, counted from 0, the last kernel takes 2 ms more.
    pub outlier: Option<u64>,
    /// This operator always waits 12 us more before it starts.
    pub wait_before: Option<String>,
    /// This core takes 30% longer over everything.
    pub straggler: Option<u16>,
    /// This operator runs on two blocks and takes four times as long.
    pub narrow: Option<String>,
    /// This operator, which could run beside the one before it, runs after it.
    pub serial: Option<String>,
    /// This operator takes so many percent longer.
    pub slower: Option<(String, u32)>,
}

impl Plants {
    /// One problem of each kind but `slower`, each in another superkernel of the layer.
    pub fn assorted(chip: Chip, outlier: u64) -> Self {
        Self {
            outlier: Some(outlier),
            wait_before: Some("MlaPrologV3".into()),
            straggler: Some(part::cores(chip, CoreKind::Cube)[7]),
            narrow: Some("MoeGatingTopK".into()),
            serial: Some("QuantBatchMatmulV3".into()),
            slower: None,
        }
    }
}

impl Workload {
    /// The name of the simulated part.
    pub fn soc(&self) -> &'static str {
        part::soc(self.chip)
    }

    /// The cores of one kind that the part has.
    pub fn cores(&self, kind: CoreKind) -> Vec<u16> {
        part::cores(self.chip, kind)
    }

    /// The time from the start of one step to the next, unless a step overruns it.
    pub fn step_ns(&self) -> u64 {
        self.superkernels as u64 * 78_500
    }

    /// The models, as the graph compiler would leave them.
    pub fn graphs(&self) -> Vec<Graph> {
        (0..self.models).map(|model| self.graph(model)).collect()
    }

    /// The launches of the first `steps` steps.
    pub fn launches(&self, steps: u64) -> impl Iterator<Item = Launch> + use<> {
        Schedule::new(self).take_while(move |launch| launch.step < steps)
    }

    fn graph(&self, model: usize) -> Graph {
        // Scope ids are sparse, as far as their 16 bits allow.
        let id_stride = if self.superkernels < 32_000 { 2 } else { 1 };
        let first_id = self.seed % 5;
        // Each model starts elsewhere in the layer, so that one id names different kernels.
        let templates = LAYER.iter().cycle().skip(3 * model).take(self.superkernels);
        let superkernels = (0..).zip(templates).map(|(position, template)| {
            let id = (first_id + position * id_stride) as u16;
            let nodes = template.tasks.iter().map(|&task| self.node(task)).collect();
            Superkernel::new(id, template.entry.blocks(self.chip, template.width), nodes)
        });
        Graph { id: names::model_id(model), superkernels: superkernels.collect() }
    }

    fn node(&self, task: TaskTemplate) -> Option<Node> {
        let mut node = Node::new(task.kernel()?, self.chip, self.seed);
        let operator = node.operator;
        let is_planted = |plant: &Option<String>| plant.as_deref() == Some(operator);
        node.beside = matches!(task, TaskTemplate::Beside(_));
        node.is_serialised = is_planted(&self.plants.serial);
        if is_planted(&self.plants.wait_before) {
            node.wait_ns = 12_000;
        }
        if is_planted(&self.plants.narrow) {
            node.blocks = PerKind::from_fn(|kind| node.blocks[kind].min(2));
            node.block_ns *= 4;
        }
        if let Some((slow_operator, percent)) = &self.plants.slower
            && slow_operator == operator
        {
            node.block_ns = node.block_ns * (100 + u64::from(*percent)) / 100;
        }
        Some(node)
    }
}
