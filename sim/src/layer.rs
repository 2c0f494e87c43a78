//! The eight superkernels of one transformer layer. A model repeats them.
//!
//! On a 24-core part they give 144 records a superkernel, a median launch near 20 us and an
//! all-reduce in one of four, as public profiles of a GLM decode do. Left alone they are healthy:
//! waits are short, every kernel uses half of its cores or more, and Cube overlaps Vector.

use skprof_kernel_abi::{Chip, CoreKind};

use self::KernelType::{Cube, Mix11, Mix12, Vector};
use self::TaskTemplate::{Beside, EventWait, Next};
use self::Width::{Full, Half, ThreeQuarters};
use crate::{PerKind, part};

/// The cores that a kernel runs on, with the numbers of CANN's `SkKernelType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelType {
    /// Cube cores only.
    Cube = 1,
    /// Vector cores only.
    Vector = 2,
    /// One Vector core for each Cube core.
    Mix11 = 5,
    /// Two Vector cores for each Cube core.
    Mix12 = 6,
}

impl From<KernelType> for u32 {
    fn from(kernel_type: KernelType) -> Self {
        kernel_type as u32
    }
}

impl KernelType {
    pub(crate) fn blocks(self, chip: Chip, width: Width) -> PerKind<u8> {
        let cubes = width.of(part::core_count(chip, CoreKind::Cube));
        match self {
            Cube => PerKind { cube: cubes, vector: 0 },
            Vector => PerKind { cube: 0, vector: 2 * cubes },
            Mix11 => PerKind { cube: cubes, vector: cubes },
            Mix12 => PerKind { cube: cubes, vector: 2 * cubes },
        }
    }
}

/// The share of the cores that a kernel is launched on.
#[derive(Clone, Copy)]
pub enum Width {
    Half,
    ThreeQuarters,
    Full,
}

impl Width {
    fn of(self, cores: u8) -> u8 {
        match self {
            Half => cores / 2,
            ThreeQuarters => cores / 4 * 3,
            Full => cores,
        }
    }
}

/// A kernel, on any chip.
#[derive(Clone, Copy)]
pub struct KernelTemplate {
    pub operator: &'static str,
    pub kernel_type: KernelType,
    pub width: Width,
    /// The mean time of a block.
    pub block_ns: u64,
}

pub const fn kernel(
    operator: &'static str,
    kernel_type: KernelType,
    width: Width,
    block_ns: u64,
) -> KernelTemplate {
    KernelTemplate { operator, kernel_type, width, block_ns }
}

/// A task of a superkernel.
#[derive(Clone, Copy)]
pub enum TaskTemplate {
    /// A kernel that follows the tasks before it.
    Next(KernelTemplate),
    /// A kernel on a second stream, beside the one before it.
    Beside(KernelTemplate),
    /// A wait, which takes a node id and writes no record.
    EventWait,
}

impl TaskTemplate {
    pub fn kernel(self) -> Option<KernelTemplate> {
        match self {
            Next(kernel) | Beside(kernel) => Some(kernel),
            EventWait => None,
        }
    }
}

/// A superkernel, on any chip.
#[derive(Clone, Copy)]
pub struct SuperkernelTemplate {
    pub entry: KernelType,
    pub width: Width,
    pub tasks: &'static [TaskTemplate],
}

pub const LAYER: [SuperkernelTemplate; 8] =
    [PROLOG, ATTENTION, PROJECTION, ALL_REDUCE, ROUTING, EXPERTS, GATE, COMBINE];

pub const PROLOG: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix12,
    width: Full,
    tasks: &[
        Next(kernel("AddRmsNormBias", Vector, Half, 3_800)),
        Beside(kernel("MatMulV3", Cube, Full, 4_400)),
        EventWait,
        Next(kernel("MlaPrologV3", Mix12, Full, 24_000)),
    ],
};

pub const ATTENTION: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix12,
    width: Full,
    tasks: &[
        Next(kernel("_triton_rope_siso", Vector, Half, 2_900)),
        Beside(kernel("TransposeBatchMatMul", Cube, Half, 3_300)),
        Next(kernel("SparseFlashAttention", Mix12, Full, 38_000)),
    ],
};

pub const PROJECTION: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix11,
    width: Full,
    tasks: &[
        Next(kernel("DynamicQuant", Vector, Half, 6_500)),
        Beside(kernel("QuantBatchMatmulV3", Cube, Full, 13_000)),
    ],
};

pub const ALL_REDUCE: SuperkernelTemplate = SuperkernelTemplate {
    entry: Vector,
    width: Half,
    tasks: &[Next(kernel("aiv_all_reduce_float", Vector, Half, 17_000))],
};

pub const ROUTING: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix12,
    width: Full,
    tasks: &[
        Next(kernel("AddRmsNormBias", Vector, Half, 3_800)),
        Beside(kernel("MatMulV3", Cube, Half, 4_600)),
        Next(kernel("MoeGatingTopK", Vector, Half, 4_200)),
        EventWait,
        Next(kernel("MoeInitRoutingV3", Vector, Full, 8_000)),
    ],
};

pub const EXPERTS: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix12,
    width: Full,
    tasks: &[
        Next(kernel("GroupedMatmul", Mix12, Full, 36_000)),
        Next(kernel("DequantSwigluQuant", Vector, ThreeQuarters, 9_000)),
        Beside(kernel("GroupedMatmul", Cube, Full, 21_000)),
        EventWait,
        Next(kernel("clear_ops", Mix12, Full, 2_400)),
    ],
};

pub const GATE: SuperkernelTemplate = SuperkernelTemplate {
    entry: Cube,
    width: Full,
    tasks: &[Next(kernel("MatMulV3", Cube, Full, 1_200))],
};

pub const COMBINE: SuperkernelTemplate = SuperkernelTemplate {
    entry: Vector,
    width: ThreeQuarters,
    tasks: &[
        Next(kernel("MoeFinalizeRoutingV2", Vector, ThreeQuarters, 4_100)),
        Next(kernel("aiv_all_reduce_float", Vector, ThreeQuarters, 14_000)),
        Next(kernel("Add", Vector, Half, 1_700)),
    ],
};
