//! When each core runs each kernel.

use std::ops::Range;

use fastrand::Rng;
use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;

use crate::{Event, Graph, KINDS, Launch, PerKind, Superkernel, Workload};

/// Time between superkernels, in which a real device runs the kernels that were not fused.
const UNFUSED_NS: u64 = 40_000;
/// By this time after a launch begins, every block has started.
const ENTRY_NS: u64 = 150;
/// From the end of the last node to the end of the launch.
const EXIT_NS: u64 = 160;
const OUTLIER_NS: u64 = 2_000_000;

/// The endless sequence of a workload's launches.
pub struct Schedule {
    workload: Workload,
    graphs: Vec<Graph>,
    cores: PerKind<Vec<u16>>,
    rng: Rng,
    launched: u64,
    /// When the cores are free.
    free_ns: PerKind<u64>,
}

impl Schedule {
    /// Starts at the first launch of step 0.
    pub fn new(workload: &Workload) -> Self {
        Self {
            workload: workload.clone(),
            graphs: workload.graphs(),
            cores: PerKind::from_fn(|kind| workload.cores(kind)),
            rng: Rng::with_seed(workload.seed ^ (workload.die << 32)),
            launched: 0,
            free_ns: PerKind::from_fn(|_| workload.start_ns),
        }
    }

    fn begin_ns(&self, step: u64, position: usize, blocks: PerKind<u8>) -> u64 {
        let workload = &self.workload;
        let awaited = KINDS.into_iter().filter(|&kind| !workload.concurrent || blocks[kind] > 0);
        let free_ns = awaited.map(|kind| self.free_ns[kind]).fold(workload.start_ns, u64::max);
        if workload.back_to_back {
            free_ns
        } else if position == 0 {
            free_ns.max(workload.start_ns + step * workload.step_ns())
        } else {
            free_ns + UNFUSED_NS
        }
    }
}

impl Iterator for Schedule {
    type Item = Launch;

    fn next(&mut self) -> Option<Launch> {
        let per_step = self.workload.superkernels as u64;
        let step = self.launched.checked_div(per_step)?;
        let position = (self.launched % per_step) as usize;
        let model = (step % self.graphs.len() as u64) as usize;
        let superkernel = &self.graphs[model].superkernels[position];
        let begin_ns = self.begin_ns(step, position, superkernel.blocks);

        let placed = PerKind::from_fn(|kind| {
            place(&self.cores[kind], superkernel.blocks[kind].into(), &mut self.rng)
        });
        let mut log = LaunchLog {
            workload: &self.workload,
            rng: &mut self.rng,
            placed,
            events: Vec::with_capacity(256),
        };
        let is_outlier = self.workload.plants.outlier == Some(self.launched);
        let end_ns = log.run_nodes(superkernel, begin_ns, is_outlier) + EXIT_NS;
        log.close(superkernel, begin_ns..end_ns);

        for kind in KINDS {
            if superkernel.blocks[kind] > 0 {
                self.free_ns[kind] = end_ns;
            }
        }
        self.launched += 1;
        let tick_ns = self.workload.chip.ns_per_tick();
        Some(Launch {
            step,
            model,
            position,
            sk_id: superkernel.id,
            start_ns: begin_ns / tick_ns * tick_ns,
            end_ns: end_ns / tick_ns * tick_ns,
            events: log.events,
        })
    }
}

/// The core of each block. A launch that needs fewer cores than there are may land on any of them.
fn place(cores: &[u16], blocks: usize, rng: &mut Rng) -> Vec<u16> {
    let first = if blocks < cores.len() { rng.usize(..cores.len()) } else { 0 };
    cores.iter().cycle().skip(first).take(blocks).copied().collect()
}

/// The events of one launch, as they are made.
struct LaunchLog<'a> {
    workload: &'a Workload,
    rng: &'a mut Rng,
    /// The core of each block.
    placed: PerKind<Vec<u16>>,
    events: Vec<Event>,
}

impl LaunchLog<'_> {
    /// Logs the nodes, and returns when the last of them ends.
    fn run_nodes(&mut self, superkernel: &Superkernel, begin_ns: u64, is_outlier: bool) -> u64 {
        let mut ready_ns = begin_ns;
        let mut done_ns = begin_ns + ENTRY_NS;
        for (node_id, node) in superkernel.nodes.iter().enumerate() {
            let Some(node) = node else { continue };
            if !node.beside || node.is_serialised {
                ready_ns = done_ns + self.rng.u64(100..200);
            }
            ready_ns += node.wait_ns;
            let mut mean_ns = node.block_ns * self.rng.u64(990..=1010) / 1000;
            let is_last = node_id + 1 == superkernel.nodes.len();
            if is_outlier && is_last {
                mean_ns += OUTLIER_NS;
            }
            for kind in KINDS {
                let blocks = node.blocks[kind];
                for block in 0..blocks {
                    let start_ns = ready_ns + self.rng.u64(..80);
                    let end_ns = start_ns + self.block_ns(kind, block, mean_ns);
                    self.log(kind, block, blocks, node_id as u32, start_ns..end_ns);
                    done_ns = done_ns.max(end_ns);
                }
            }
        }
        done_ns
    }

    fn block_ns(&mut self, kind: CoreKind, block: u8, mean_ns: u64) -> u64 {
        let mut basis_points = self.rng.u64(9_700..=10_300);
        if self.workload.plants.straggler == Some(self.placed[kind][usize::from(block)]) {
            basis_points += 3_000;
        }
        mean_ns * basis_points / 10_000
    }

    /// Logs the superkernel's own events.
    fn close(&mut self, superkernel: &Superkernel, launch_ns: Range<u64>) {
        for kind in KINDS {
            let blocks = superkernel.blocks[kind];
            for block in 0..blocks {
                let mut block_ns = launch_ns.clone();
                // Block 0 is first in and last out, so that back-to-back launches touch on a core.
                if block > 0 {
                    block_ns.start += self.rng.u64(..ENTRY_NS);
                    block_ns.end -= self.rng.u64(..120);
                }
                self.log(kind, block, blocks, WHOLE_SUPERKERNEL, block_ns);
            }
        }
    }

    fn log(&mut self, kind: CoreKind, block: u8, blocks: u8, node_id: u32, time_ns: Range<u64>) {
        let tick_ns = self.workload.chip.ns_per_tick();
        self.events.push(Event {
            core: self.placed[kind][usize::from(block)],
            node_id,
            block,
            blocks,
            start_ticks: time_ns.start / tick_ns,
            end_ticks: time_ns.end / tick_ns,
        });
    }
}

#[cfg(test)]
mod tests {
    use skprof_kernel_abi::Chip;

    use super::*;
    use crate::Plants;
    use crate::launch::assert_cores_are_orderly;

    #[test]
    fn a_core_does_one_thing_at_a_time_and_nodes_lie_in_their_superkernel() {
        for (chip, tight) in [(Chip::Arch2201, false), (Chip::Arch3510, true)] {
            let workload = Workload {
                chip,
                models: 2,
                back_to_back: tight,
                concurrent: tight,
                plants: Plants::assorted(chip, 9),
                ..Workload::default()
            };
            assert_cores_are_orderly(workload.launches(3).flat_map(|launch| launch.events));
        }
    }

    #[test]
    fn a_full_size_step_matches_public_profiles() {
        let workload = Workload { superkernels: 637, ..Workload::default() };
        let launches: Vec<_> = workload.launches(2).collect();
        assert_eq!((launches[637].start_ns - launches[0].start_ns) / 1_000_000, 50);
        let mut times: Vec<_> =
            launches.iter().map(|launch| launch.end_ns - launch.start_ns).collect();
        times.sort_unstable();
        assert!((17_000..23_000).contains(&times[637]) && (58_000..70_000).contains(&times[1260]));
    }
}
