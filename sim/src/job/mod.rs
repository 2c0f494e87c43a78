//! A tensor-parallel LLM server, as rough as the device. It tests what skprof concludes.
//!
//! ```text
//! Job --compile--> a Model for each batch size, with task queues in its device args
//!     --plant----> at most one problem, and where it is
//!     --run------> Truth: each rank's launches, steps and tasks --> the profiler's folder
//! ```
//!
//! A healthy job has much that only looks like a problem:
//!
//! - Most superkernels have one stream, so their Cube and Vector nodes must take turns.
//! - A node's work outlasts its recorded end. With early start, its time holds a wait.
//! - Blocks wait for cores that another stream holds.
//! - The second Vector cores idle in a 1:1 node of a 1:2 superkernel.
//! - Scope ids are out of graph order. Graphs take turns, and prefills come between them.
//! - Kernels jitter by 3%, and rarely by up to 35% more. Collectives wait for the last rank.
//!
//! ```
//! use skprof_sim::job::{Job, Plant};
//!
//! let truth = Job { plant: Some(Plant::SlowRank), ..Job::seeded(7) }.run();
//! let slow_rank = truth.planted.unwrap().rank.unwrap();
//! assert_eq!(truth.ranks[slow_rank].steps.len(), 36);
//! ```

mod clock;
mod device;
mod execution;
mod jitter;
mod layer;
mod model;
mod plant;
mod profiler;
mod queues;
mod rounds;
mod server;
#[cfg(test)]
mod tests;
mod truth;

use fastrand::Rng;
use skprof_kernel_abi::Chip;

pub use self::clock::{Clock, ClockReading};
pub use self::model::{Compiled, Model, ModelTask, Work};
pub use self::plant::{Plant, Planted, SuperkernelPlace};
pub use self::truth::{Rank, Step, Task, Truth};

/// What to simulate. A decode step has about 1,300 records for each layer and rank.
#[derive(Clone, Debug)]
pub struct Job {
    /// Chooses everything that is not given here.
    pub seed: u64,
    /// The chip family. The part is its largest.
    pub chip: Chip,
    /// The devices, all on one host.
    pub ranks: usize,
    /// The transformer layers. Each has nine superkernels and five unfused kernels.
    pub layers: usize,
    /// The decode steps of all graphs together.
    pub steps: usize,
    /// There is a graph for each of these.
    pub batch_sizes: Vec<u32>,
    /// The graphs are compiled with the option `early_start`.
    pub early_start: bool,
    /// Each graph ends in one more superkernel, of so many nodes.
    pub long_superkernel_nodes: Option<usize>,
    /// The profiler is told where steps begin, as a server never does.
    pub profiler_steps: bool,
    /// What is wrong with it.
    pub plant: Option<Plant>,
    /// An operator that was made faster or slower. All else stays as it is, the jitter too.
    pub retimed: Option<Retimed>,
    /// A pause on one rank in one step.
    pub stall: Option<Stall>,
}

/// An operator whose kernels all take another time.
#[derive(Clone, Copy, Debug)]
pub struct Retimed {
    /// Its name.
    pub operator: &'static str,
    /// Its new time over its old.
    pub factor: f64,
}

/// A time in which one rank starts nothing.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// The rank.
    pub rank: usize,
    /// The step's position in [`Rank::steps`].
    pub step: usize,
    /// The position in [`Model::tasks`] of the task that starts late.
    pub task: usize,
    /// Its length.
    pub duration_ns: u64,
}

impl Job {
    /// A small healthy job. The seed also chooses its chip, whether it starts nodes early, and
    /// whether it has a long superkernel.
    pub fn seeded(seed: u64) -> Self {
        let mut rng = Purpose::Job.rng(seed);
        Self {
            seed,
            chip: if rng.bool() { Chip::Arch2201 } else { Chip::Arch3510 },
            ranks: 4,
            layers: 2,
            steps: 36,
            batch_sizes: vec![8, 16, 32],
            early_start: rng.u8(..3) == 0,
            long_superkernel_nodes: (rng.u8(..4) == 0).then(|| rng.usize(12..40)),
            profiler_steps: false,
            plant: None,
            retimed: None,
            stall: None,
        }
    }

    /// The name of the simulated part.
    pub fn soc(&self) -> &'static str {
        crate::part::soc(self.chip)
    }

    /// Runs it.
    ///
    /// # Panics
    ///
    /// If it has no rank or no batch size, or a plant and no layer or step to put it in.
    pub fn run(&self) -> Truth {
        assert!(self.ranks > 0, "a job needs a rank");
        assert!(!self.batch_sizes.is_empty(), "a job needs a batch size");
        let mut models = model::all(self);
        let rounds = rounds::plan(self);
        let planted = self.plant.map(|plant| plant.choose_place(self, &mut models, &rounds));
        for compiled in models.iter_mut().flat_map(|model| &mut model.superkernels) {
            compiled.build_args(self);
        }
        let ranks = server::serve(self, &models, &rounds, planted.as_ref());
        Truth { job: self.clone(), models, ranks, planted }
    }
}

/// Each purpose has random numbers of its own, so a plant changes neither graphs nor steps.
#[derive(Clone, Copy)]
enum Purpose {
    Job,
    ScopeIds,
    Rounds,
    Plant,
    Devices,
    Timing,
}

impl Purpose {
    fn rng(self, seed: u64) -> Rng {
        let scrambled = Rng::with_seed(seed).u64(..);
        Rng::with_seed(scrambled ^ Rng::with_seed(self as u64).u64(..))
    }
}
