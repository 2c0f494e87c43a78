//! One rank's cores: how fast each is, and until when it is busy.

use fastrand::Rng;
use skprof_kernel_abi::{Chip, CoreKind};

use super::{Clock, jitter};
use crate::{PerKind, part};

/// Healthy dies differ in speed by up to this, either way.
const DIE_SPREAD: f64 = 0.01;
/// So do the healthy cores of a die.
const CORE_SPREAD: f64 = 0.005;

#[derive(Clone, Copy)]
pub struct Core {
    /// What its times are multiplied by.
    pub slowness: f64,
    pub free_ns: u64,
}

pub struct Device {
    pub chip: Chip,
    pub clock: Clock,
    /// What the times of its kernels are multiplied by, but for collectives.
    pub slowness: f64,
    ids: PerKind<Vec<u16>>,
    /// By id.
    cores: Vec<Core>,
}

impl Device {
    pub fn new(chip: Chip, rng: &mut Rng) -> Self {
        let core = |_| Core { slowness: jitter::within(CORE_SPREAD, rng), free_ns: 0 };
        Self {
            chip,
            cores: (0..chip.slots()).map(core).collect(),
            ids: PerKind::from_fn(|kind| part::cores(chip, kind)),
            clock: Clock::new(chip, rng),
            slowness: jitter::within(DIE_SPREAD, rng),
        }
    }

    /// The counter, so long after the job began.
    pub fn ticks(&self, job_ns: u64) -> u64 {
        self.clock.counter_ns(job_ns) / self.chip.ns_per_tick()
    }

    pub fn core(&mut self, id: u16) -> &mut Core {
        &mut self.cores[usize::from(id)]
    }

    /// The core of each block of a task that is dispatched now.
    ///
    /// A task that needs all cores has them in order. A smaller one starts anywhere, and takes
    /// those that are free first.
    pub fn place(&self, kind: CoreKind, blocks: u8, now_ns: u64, rng: &mut Rng) -> Vec<u16> {
        let mut ids = self.ids[kind].clone();
        if usize::from(blocks) < ids.len() {
            let first = rng.usize(..ids.len());
            ids.rotate_left(first);
            ids.sort_by_key(|&id| self.cores[usize::from(id)].free_ns.max(now_ns));
            ids.truncate(blocks.into());
        }
        ids
    }
}
