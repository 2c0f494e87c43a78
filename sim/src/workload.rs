//! What to simulate.

use skprof_kernel_abi::{Chip, CoreKind};

use crate::{Graph, Launch, Schedule};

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
            straggler: chip
                .cores()
                .filter(|&(_, kind)| kind == CoreKind::Cube)
                .nth(7)
                .map(|(core, _)| core),
            narrow: Some("MoeGatingTopK".into()),
            serial: Some("QuantBatchMatmulV3".into()),
            slower: None,
        }
    }
}

impl Workload {
    /// The name of the simulated part.
    pub fn soc(&self) -> &'static str {
        match self.chip {
            Chip::Arch2201 => "Ascend910B2",
            Chip::Arch3510 => "Ascend950PR_9599",
        }
    }

    /// The cores of one kind that the part has.
    pub fn cores(&self, kind: CoreKind) -> Vec<u16> {
        let cubes = if self.chip == Chip::Arch2201 { 24 } else { 36 };
        let present = if kind == CoreKind::Cube { cubes } else { 2 * cubes };
        self.chip
            .cores()
            .filter(|&(_, its)| its == kind)
            .map(|(core, _)| core)
            .take(present)
            .collect()
    }

    /// The time from the start of one step to the next, unless a step overruns it.
    pub fn step_ns(&self) -> u64 {
        self.superkernels as u64 * 78_500
    }

    /// The models, as the graph compiler would leave them.
    pub fn graphs(&self) -> Vec<Graph> {
        (0..self.models).map(|model| Graph::compile(self, model)).collect()
    }

    /// The launches of the first `steps` steps.
    pub fn launches(&self, steps: u64) -> impl Iterator<Item = Launch> + use<> {
        Schedule::new(self).take_while(move |launch| launch.step < steps)
    }
}
