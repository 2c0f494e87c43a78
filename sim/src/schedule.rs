//! When each core runs each kernel.

use fastrand::Rng;
use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;

use crate::{Graph, Workload};

/// What one core logs about one node or superkernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    /// The physical core.
    pub core: u16,
    /// The node, or [`WHOLE_SUPERKERNEL`].
    pub node_id: u32,
    /// The core's block.
    pub block: u8,
    /// The blocks on this kind of core.
    pub blocks: u8,
    /// The counter at the start.
    pub start_ticks: u64,
    /// The counter at the end.
    pub end_ticks: u64,
}

/// One execution of a superkernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The step, from 0, counted over all models.
    pub step: u64,
    /// The model's position in [`Workload::graphs`].
    pub model: usize,
    /// The superkernel's position in its graph.
    pub position: usize,
    /// The superkernel's scope id.
    pub sk_id: u16,
    /// The earliest start.
    pub start_ns: u64,
    /// The latest end.
    pub end_ns: u64,
    /// What the cores log, each core's in the order that it logs them.
    pub events: Vec<Event>,
}

/// The endless sequence of a workload's launches.
pub struct Schedule {
    workload: Workload,
    graphs: Vec<Graph>,
    cores: [Vec<u16>; 2],
    rng: Rng,
    launched: u64,
    /// When the Cube and the Vector cores are free.
    free_ns: [u64; 2],
}

/// Time between superkernels, in which a real device runs the kernels that were not fused.
const UNFUSED_NS: u64 = 40_000;

impl Schedule {
    /// Starts at the first launch of step 0.
    pub fn new(workload: &Workload) -> Self {
        Self {
            workload: workload.clone(),
            graphs: workload.graphs(),
            cores: [CoreKind::Cube, CoreKind::Vector].map(|kind| workload.cores(kind)),
            rng: Rng::with_seed(workload.seed ^ workload.die << 32),
            launched: 0,
            free_ns: [workload.start_ns; 2],
        }
    }

    fn begin_ns(&self, step: u64, position: usize, blocks: [u8; 2]) -> u64 {
        let workload = &self.workload;
        let waits_for = |kind: &usize| !workload.concurrent || blocks[*kind] > 0;
        let free_ns = (0..2).filter(waits_for).map(|kind| self.free_ns[kind]).max().unwrap_or(0);
        match (workload.back_to_back, position) {
            (true, _) => free_ns,
            (false, 0) => free_ns.max(workload.start_ns + step * workload.step_ns()),
            (false, _) => free_ns + UNFUSED_NS,
        }
    }
}

impl Iterator for Schedule {
    type Item = Launch;

    fn next(&mut self) -> Option<Launch> {
        let per_step = self.workload.superkernels as u64;
        let (step, position) =
            (self.launched.checked_div(per_step)?, (self.launched % per_step) as usize);
        let model = (step % self.graphs.len() as u64) as usize;
        let superkernel = &self.graphs[model].superkernels[position];
        let begin_ns = self.begin_ns(step, position, superkernel.blocks);
        let (rng, plants, tick_ns) =
            (&mut self.rng, &self.workload.plants, self.workload.chip.ns_per_tick());

        // A launch that needs fewer cores than there are may land on any of them.
        let placed = [0, 1].map(|kind| {
            let (cores, blocks) = (&self.cores[kind], usize::from(superkernel.blocks[kind]));
            let first = if blocks < cores.len() { rng.usize(..cores.len()) } else { 0 };
            cores.iter().cycle().skip(first).take(blocks).copied().collect::<Vec<_>>()
        });
        let mut events = Vec::with_capacity(256);
        let mut log = |kind: usize, block: u8, blocks, node_id, start_ns: u64, end_ns: u64| {
            let core = placed[kind][usize::from(block)];
            events.push(Event {
                core,
                node_id,
                block,
                blocks,
                start_ticks: start_ns / tick_ns,
                end_ticks: end_ns / tick_ns,
            });
        };

        let (mut ready_ns, mut done_ns) = (begin_ns, begin_ns + 150);
        for (node_id, node) in superkernel.nodes.iter().enumerate() {
            let Some(node) = node else { continue };
            if !node.beside {
                ready_ns = done_ns + rng.u64(100..200);
            }
            ready_ns += node.wait_ns;
            let is_outlier =
                plants.outlier == Some(self.launched) && node_id + 1 == superkernel.nodes.len();
            let mean_ns =
                node.block_ns * rng.u64(990..=1010) / 1000 + if is_outlier { 2_000_000 } else { 0 };
            for (kind, blocks) in node.blocks.into_iter().enumerate() {
                for block in 0..blocks {
                    let slow = plants.straggler == Some(placed[kind][usize::from(block)]);
                    let start_ns = ready_ns + rng.u64(..80);
                    let end_ns = start_ns
                        + mean_ns * (rng.u64(9_700..=10_300) + if slow { 3_000 } else { 0 })
                            / 10_000;
                    log(kind, block, blocks, node_id as u32, start_ns, end_ns);
                    done_ns = done_ns.max(end_ns);
                }
            }
        }

        // Block 0 is first in and last out, so that back-to-back launches touch on a core.
        let end_ns = done_ns + 160;
        for (kind, blocks) in superkernel.blocks.into_iter().enumerate() {
            for block in 0..blocks {
                let (late, early) =
                    if block == 0 { (0, 0) } else { (rng.u64(..150), rng.u64(..120)) };
                log(kind, block, blocks, WHOLE_SUPERKERNEL, begin_ns + late, end_ns - early);
                self.free_ns[kind] = end_ns;
            }
        }
        self.launched += 1;
        let [start_ns, end_ns] = [begin_ns, end_ns].map(|ns| ns / tick_ns * tick_ns);
        Some(Launch { step, model, position, sk_id: superkernel.id, start_ns, end_ns, events })
    }
}

#[cfg(test)]
mod tests {
    use skprof_kernel_abi::Chip;

    use super::*;
    use crate::Plants;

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
            let (mut last_end, mut last_launch_end, mut first_start) =
                ([0; 108], [0; 108], [u64::MAX; 108]);
            for event in workload.launches(3).flat_map(|launch| launch.events) {
                let core = usize::from(event.core);
                if event.node_id == WHOLE_SUPERKERNEL {
                    assert!(
                        (last_launch_end[core]..=first_start[core]).contains(&event.start_ticks)
                    );
                    (last_launch_end[core], first_start[core]) = (event.end_ticks, u64::MAX);
                } else {
                    assert!(event.start_ticks >= last_end[core]);
                    first_start[core] = first_start[core].min(event.start_ticks);
                }
                assert!(event.end_ticks >= last_end[core]);
                last_end[core] = event.end_ticks;
            }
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
