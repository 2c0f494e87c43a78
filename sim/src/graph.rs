//! A compiled model: names, block counts, shapes and device args.

use fastrand::Rng;
use skprof_kernel_abi::{ArgsHeader, CoreKind, EventConfig};
use zerocopy::IntoBytes;

use crate::Workload;
use crate::layer::{AIC, AIV, LAYER, MIX_1_1, Task};

/// One model.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Its id, such as `48_1`.
    pub id: String,
    /// Its superkernels in the order of a step.
    pub superkernels: Vec<Superkernel>,
}

/// One superkernel.
#[derive(Clone, Debug)]
pub struct Superkernel {
    /// Its scope id.
    pub id: u16,
    /// Its name.
    pub name: String,
    /// Its Cube and its Vector blocks.
    pub blocks: [u8; 2],
    /// Its tasks; `None` for one that is no kernel.
    pub nodes: Vec<Option<Node>>,
}

/// One fused kernel.
#[derive(Clone, Debug)]
pub struct Node {
    /// The operator, such as `MatMulV3`.
    pub operator: &'static str,
    /// The kernel's name.
    pub name: String,
    /// Its `SkKernelType`.
    pub kernel_type: u8,
    /// Its Cube and its Vector blocks.
    pub blocks: [u8; 2],
    /// It runs on a second stream, beside the kernel before it.
    pub beside: bool,
    /// The time that it waits, beyond the usual, before it starts.
    pub wait_ns: u64,
    /// The mean time of a block.
    pub block_ns: u64,
}

impl Graph {
    pub(crate) fn compile(workload: &Workload, model: usize) -> Self {
        let cubes = workload.cores(CoreKind::Cube).len() as u32;
        let blocks = |kernel_type, quarters: u32| {
            let count = (cubes * quarters / 4) as u8;
            match kernel_type {
                AIC => [count, 0],
                AIV => [0, (cubes * quarters / 2) as u8],
                MIX_1_1 => [count, count],
                _ => [count, 2 * count],
            }
        };
        let plants = &workload.plants;
        let node = |task: &Task| {
            let (Task::Run(operator, kernel_type, quarters, ns)
            | Task::Beside(operator, kernel_type, quarters, ns)) = *task
            else {
                return None;
            };
            let planted = |plant: &Option<String>| plant.as_deref() == Some(operator);
            let percent = plants
                .slower
                .as_ref()
                .filter(|(slow, _)| slow == operator)
                .map_or(0, |slow| slow.1);
            let (most, factor) = if planted(&plants.narrow) { (2, 4) } else { (u8::MAX, 1) };
            Some(Node {
                operator,
                name: kernel_name(operator, workload.seed),
                kernel_type,
                blocks: blocks(kernel_type, quarters).map(|count| count.min(most)),
                beside: matches!(task, Task::Beside(..)) && !planted(&plants.serial),
                wait_ns: if planted(&plants.wait_before) { 12_000 } else { 0 },
                block_ns: ns * factor * (100 + u64::from(percent)) / 100,
            })
        };
        let stride = if workload.superkernels < 32_000 { 2 } else { 1 };
        let superkernels = (0..workload.superkernels).map(|at| {
            let (entry, quarters, tasks) = LAYER[(at + 3 * model) % LAYER.len()];
            let nodes: Vec<_> = tasks.iter().map(node).collect();
            let names: Vec<_> = nodes.iter().flatten().map(|node| &node.name).collect();
            let id = (at as u64 * stride + workload.seed % 5) as u16;
            let name =
                format!("sk_{id}_full_model_start_{}_end_{}", names[0], names[names.len() - 1]);
            Superkernel { id, name, blocks: blocks(entry, quarters), nodes }
        });
        Self { id: format!("{}_1", 48 + model), superkernels: superkernels.collect() }
    }
}

/// Built-in operators get a hash and a process id, which change from run to run.
fn kernel_name(operator: &str, seed: u64) -> String {
    if !operator.starts_with(|c: char| c.is_ascii_uppercase()) {
        return operator.into();
    }
    let mut rng = Rng::with_seed(
        operator.bytes().fold(seed, |sum, byte| sum.wrapping_mul(131).wrapping_add(byte.into())),
    );
    let hash: String = (0..64).map(|_| rng.digit(16)).collect();
    let suffix = if operator.contains("MatMul") { "__kernel0" } else { "" };
    format!("static_kernel_{operator}_{hash}_{}_d0{suffix}", 2_480_000 + seed % 10_000)
}

impl Superkernel {
    /// Fresh device args, as words so that they are aligned.
    pub fn device_args(&self) -> Vec<u64> {
        let total = 256 + 168 * self.nodes.len() + size_of::<EventConfig>();
        let header = ArgsHeader {
            event_config_offset: (total - size_of::<EventConfig>()) as u32,
            node_count: self.nodes.len() as u32,
            total_size: total as u64,
            ..ArgsHeader::default()
        };
        let mut words = vec![0u64; total / 8];
        words.as_mut_bytes()[..size_of::<ArgsHeader>()].copy_from_slice(header.as_bytes());
        words
    }
}

impl Node {
    /// The block count that it was compiled for.
    pub fn num_blocks(&self) -> u32 {
        u32::from(if self.blocks[0] > 0 { self.blocks[0] } else { self.blocks[1] })
    }

    /// The stream that it was on before fusion.
    pub fn stream_id(&self) -> u32 {
        12 + u32::from(self.beside)
    }

    /// Its shape blob: activations in and out, and weights for a kernel with a Cube part.
    pub fn shape_blob(&self) -> Vec<u8> {
        const BF16: u32 = 27;
        const INT8: u32 = 2;
        let tensor = |output, format, data_type, rows, columns| {
            [output, format, data_type, rows, columns, 0, 0, 0, 0, 0, 0]
        };
        let mut tensors = vec![tensor(0, 2, BF16, 16, 6144)];
        if self.blocks[0] > 0 {
            tensors.extend([tensor(0, 29, INT8, 6144, 2048), tensor(1, 2, BF16, 16, 2048)]);
        } else {
            tensors.push(tensor(1, 2, BF16, 16, 6144));
        }
        let mut header = [0u32; 12];
        (header[1], header[11]) = (self.num_blocks(), tensors.len() as u32);
        [header.as_bytes(), tensors.as_bytes()].concat()
    }
}
