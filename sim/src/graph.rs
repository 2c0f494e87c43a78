//! A compiled model: names, block counts, shapes and device args.

use skprof_kernel_abi::Chip;

use crate::layer::KernelTemplate;
use crate::{KernelType, PerKind, Tensor, args, names, tensor};

/// The stream that most kernels are on.
pub const MAIN_STREAM: u32 = 12;
/// The stream of a node that runs beside another.
pub const SECOND_STREAM: u32 = 13;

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
    /// The blocks that it is launched with.
    pub blocks: PerKind<u8>,
    /// Its tasks; `None` for one that is no kernel.
    pub nodes: Vec<Option<Node>>,
}

/// One kernel.
#[derive(Clone, Debug)]
pub struct Node {
    /// The operator, such as `MatMulV3`.
    pub operator: &'static str,
    /// The kernel's name.
    pub name: String,
    /// The cores that it runs on.
    pub kernel_type: KernelType,
    /// Its blocks.
    pub blocks: PerKind<u8>,
    /// It runs on a second stream, beside the kernel before it.
    pub beside: bool,
    /// Although it could, fusion runs it after that kernel.
    pub is_serialised: bool,
    /// The time that it waits, beyond the usual, before it starts.
    pub wait_ns: u64,
    /// The mean time of a block.
    pub block_ns: u64,
    /// Its inputs and outputs.
    pub tensors: Vec<Tensor>,
}

impl Superkernel {
    pub(crate) fn new(id: u16, blocks: PerKind<u8>, nodes: Vec<Option<Node>>) -> Self {
        Self { id, name: names::superkernel(id, &nodes), blocks, nodes }
    }

    /// Fresh device args without task queues, as words so that they are aligned.
    pub fn device_args(&self) -> Vec<u64> {
        args::without_queues(self.nodes.len())
    }
}

impl Node {
    /// A kernel on the main stream with nothing wrong with it. The seed chooses its name.
    pub(crate) fn new(template: KernelTemplate, chip: Chip, seed: u64) -> Self {
        const TOKENS: u32 = 16;
        const FEATURES: u32 = 6144;
        let blocks = template.kernel_type.blocks(chip, template.width);
        Self {
            operator: template.operator,
            name: names::kernel(template.operator, seed),
            kernel_type: template.kernel_type,
            blocks,
            beside: false,
            is_serialised: false,
            wait_ns: 0,
            block_ns: template.block_ns,
            tensors: Tensor::of_kernel(blocks.cube > 0, TOKENS, FEATURES),
        }
    }

    /// The block count that it was compiled for.
    pub fn num_blocks(&self) -> u32 {
        match self.kernel_type {
            KernelType::Vector => self.blocks.vector.into(),
            _ => self.blocks.cube.into(),
        }
    }

    /// The stream that it was on before fusion.
    pub fn stream_id(&self) -> u32 {
        if self.beside { SECOND_STREAM } else { MAIN_STREAM }
    }

    /// Its shape blob.
    pub fn shape_blob(&self) -> Vec<u8> {
        tensor::blob(self.num_blocks(), &self.tensors)
    }
}
