//! The eight superkernels of one transformer layer. A model repeats them.
//!
//! On a 24-core part they give 144 records a superkernel, a median launch near 20 us and an
//! all-reduce in one of four, as public profiles of a GLM decode do. Left alone they are healthy:
//! waits are short, every kernel uses half of its cores or more, and Cube overlaps Vector.

/// `SkKernelType` numbers.
pub const AIC: u8 = 1;
pub const AIV: u8 = 2;
pub const MIX_1_1: u8 = 5;
pub const MIX_1_2: u8 = 6;

/// A task of a superkernel.
#[derive(Clone, Copy)]
pub enum Task {
    /// A kernel: operator, type, quarters of its cores that it uses, and nanoseconds.
    Run(&'static str, u8, u32, u64),
    /// The same, on a second stream beside the kernel before it.
    Beside(&'static str, u8, u32, u64),
    /// A wait, which takes a node id and writes no record.
    Sync,
}

/// A superkernel: its entry type, the quarters of the cores that it takes, and its tasks.
pub type Template = (u8, u32, &'static [Task]);

use Task::{Beside, Run, Sync};

pub const LAYER: [Template; 8] = [
    (
        MIX_1_2,
        4,
        &[
            Run("AddRmsNormBias", AIV, 2, 3_800),
            Beside("MatMulV3", AIC, 4, 4_400),
            Sync,
            Run("MlaPrologV3", MIX_1_2, 4, 24_000),
        ],
    ),
    (
        MIX_1_2,
        4,
        &[
            Run("_triton_rope_siso", AIV, 2, 2_900),
            Beside("TransposeBatchMatMul", AIC, 2, 3_300),
            Run("SparseFlashAttention", MIX_1_2, 4, 38_000),
        ],
    ),
    (
        MIX_1_1,
        4,
        &[Run("DynamicQuant", AIV, 2, 6_500), Beside("QuantBatchMatmulV3", AIC, 4, 13_000)],
    ),
    (AIV, 2, &[Run("aiv_all_reduce_float", AIV, 2, 17_000)]),
    (
        MIX_1_2,
        4,
        &[
            Run("AddRmsNormBias", AIV, 2, 3_800),
            Beside("MatMulV3", AIC, 2, 4_600),
            Run("MoeGatingTopK", AIV, 2, 4_200),
            Sync,
            Run("MoeInitRoutingV3", AIV, 4, 8_000),
        ],
    ),
    (
        MIX_1_2,
        4,
        &[
            Run("GroupedMatmul", MIX_1_2, 4, 36_000),
            Run("DequantSwigluQuant", AIV, 3, 9_000),
            Beside("GroupedMatmul", AIC, 4, 21_000),
            Sync,
            Run("clear_ops", MIX_1_2, 4, 2_400),
        ],
    ),
    (AIC, 4, &[Run("MatMulV3", AIC, 4, 1_200)]),
    (
        AIV,
        3,
        &[
            Run("MoeFinalizeRoutingV2", AIV, 3, 4_100),
            Run("aiv_all_reduce_float", AIV, 3, 14_000),
            Run("Add", AIV, 2, 1_700),
        ],
    ),
];
