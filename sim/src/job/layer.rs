//! The tasks of a decode step and of a prefill, around the superkernels of [`crate::layer`].

use self::Item::{Fused, SideFused, SideUnfused, Unfused};
use crate::KernelType::{Cube, Mix12, Vector};
use crate::layer::Width::{Full, Half};
use crate::layer::{self, KernelTemplate, SuperkernelTemplate, TaskTemplate, kernel};

/// Which superkernel of the layer something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Prolog,
    Attention,
    Projection,
    AllReduce,
    Routing,
    Experts,
    SharedExpert,
    Gate,
    Combine,
    /// It follows the last layer, and has so many nodes.
    Long(usize),
}

/// One task of a graph.
#[derive(Clone, Copy)]
pub enum Item {
    Fused(Section),
    Unfused(KernelTemplate),
    /// On a stream of its own, beside the main stream's next tasks.
    SideFused(Section),
    SideUnfused(KernelTemplate),
}

const CAST: KernelTemplate = kernel("Cast", Vector, Half, 2_800);
const ATTENTION: KernelTemplate = kernel("FusedInferAttentionScore", Mix12, Full, 37_000);
const HCOM_ALL_REDUCE: KernelTemplate = kernel("hcom_allReduce_", Vector, Half, 36_000);
const HCOM_ALL_GATHER: KernelTemplate = kernel("hcom_allGather_", Vector, Half, 36_000);

/// The side tasks hold Cube cores that `Gate` needs, and Vector cores that `Combine` needs.
pub const LAYER: [Item; 14] = [
    Fused(Section::Prolog),
    Unfused(CAST),
    Fused(Section::Attention),
    Unfused(ATTENTION),
    Fused(Section::Projection),
    Fused(Section::AllReduce),
    Unfused(CAST),
    Fused(Section::Routing),
    Unfused(CAST),
    Fused(Section::Experts),
    SideUnfused(kernel("MatMulV2", Cube, Half, 4_000)),
    SideFused(Section::SharedExpert),
    Fused(Section::Gate),
    Fused(Section::Combine),
];

/// What follows the layers.
pub const HEAD: [Item; 2] =
    [Unfused(kernel("MatMulV2", Cube, Full, 45_000)), Unfused(HCOM_ALL_GATHER)];

/// The tokens for which [`PREFILL_LAYER`] gives times.
pub const PREFILL_TOKENS: u32 = 128;
pub const PREFILL_LAYER: [KernelTemplate; 6] = [
    kernel("AddRmsNormBias", Vector, Full, 9_000),
    kernel("MatMulV3", Cube, Full, 40_000),
    ATTENTION,
    HCOM_ALL_REDUCE,
    kernel("GroupedMatmul", Mix12, Full, 90_000),
    CAST,
];

const SHARED_EXPERT: SuperkernelTemplate = SuperkernelTemplate {
    entry: Vector,
    width: Half,
    tasks: &[TaskTemplate::Next(kernel("SwiGlu", Vector, Half, 12_000))],
};

/// A long superkernel repeats these.
const LONG: SuperkernelTemplate = SuperkernelTemplate {
    entry: Mix12,
    width: Full,
    tasks: &[
        TaskTemplate::Next(kernel("RmsNorm", Vector, Half, 2_600)),
        TaskTemplate::Next(kernel("MatMulV3", Cube, Full, 5_200)),
        TaskTemplate::Next(kernel("Gelu", Vector, Full, 1_900)),
    ],
};

impl Section {
    pub fn template(self) -> SuperkernelTemplate {
        match self {
            Self::Prolog => layer::PROLOG,
            Self::Attention => layer::ATTENTION,
            Self::Projection => layer::PROJECTION,
            Self::AllReduce => layer::ALL_REDUCE,
            Self::Routing => layer::ROUTING,
            Self::Experts => layer::EXPERTS,
            Self::SharedExpert => SHARED_EXPERT,
            Self::Gate => layer::GATE,
            Self::Combine => layer::COMBINE,
            Self::Long(_) => LONG,
        }
    }

    /// Its tasks. Only two sections keep their second stream.
    pub fn tasks(self) -> Vec<TaskTemplate> {
        let tasks = self.template().tasks.iter().copied();
        let on_one_stream = |task: TaskTemplate| task.kernel().map_or(task, TaskTemplate::Next);
        match self {
            Self::Projection => tasks.collect(),
            Self::Experts => {
                let mut tasks: Vec<_> = tasks.collect();
                if let TaskTemplate::Next(first) = &mut tasks[0] {
                    // In a 1:2 entry, this leaves every second Vector core idle.
                    first.kernel_type = crate::KernelType::Mix11;
                }
                tasks
            }
            Self::Long(nodes) => tasks.cycle().take(nodes).collect(),
            _ => tasks.map(on_one_stream).collect(),
        }
    }
}

/// Whether an operator waits for the other ranks.
pub fn is_collective(operator: &str) -> bool {
    is_link_task(operator) || operator == "aiv_all_reduce_float"
}

/// Whether it is a collective that takes no core.
pub fn is_link_task(operator: &str) -> bool {
    operator.starts_with("hcom_")
}
