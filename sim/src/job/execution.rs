//! One launch of a superkernel on all ranks, run from the task queues in its device args.
//!
//! All cores of a kind run the same queue, so each kind has one place in it and each block only a
//! clock. A kind runs until it needs a signal that has not been sent, and then the other kind has
//! its turn. That order does not depend on time, so all ranks take each task together, and a
//! collective can look at when every rank arrives.
//!
//! ```text
//! plain:        | node 0 |.. barrier | node 1 |..        `..` is work that outlasts its record
//! early start:  | node 0 | waits...... node 1 |..
//! ```

use std::collections::VecDeque;

use fastrand::Rng;
use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::queue::{Task, task_type};
use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;

use super::device::Device;
use super::jitter::{self, scaled};
use super::layer::is_collective;
use super::model::{Compiled, HeavyBlock};
use super::plant::HEAVY_BLOCK_FACTOR;
use super::queues::{EarlyStep, Sync, other};
use crate::{Event, KINDS, KernelType, Node, PerKind};

/// The blocks of a launch start within this time, if their cores are free.
const START_SPREAD_NS: u64 = 150;
/// To fetch a task, or to write a record.
const TASK_NS: u64 = 40;
const BARRIER_NS: u64 = 250;
const SIGNAL_NS: u64 = 150;
/// The time of a block that only synchronises.
const IDLE_BLOCK_NS: u64 = 200;
/// Work outlasts its record by a tenth of its time, and at most by this.
const MOST_OUTLASTING_NS: u64 = 800;

/// One node of one rank takes longer in this launch.
#[derive(Clone, Copy)]
pub struct Delay {
    pub rank: usize,
    pub node: u32,
    pub extra_ns: u64,
}

/// What is the same for all ranks in one launch.
pub struct Execution<'a> {
    pub compiled: &'a Compiled,
    /// What all times of kernels are multiplied by.
    pub slowness: f64,
    pub delay: Option<Delay>,
    pub rng: &'a mut Rng,
}

/// One rank's part in a launch.
struct Share<'a> {
    device: &'a mut Device,
    sides: PerKind<Side>,
    /// The mean time of each node's blocks in this launch. Both kinds of core have the same.
    work_ns: Vec<u64>,
    events: Vec<Event>,
}

/// The cores of one kind.
struct Side {
    blocks: Vec<Block>,
    /// When each signal arrives that this side has sent and the other has not yet awaited.
    signals_ns: VecDeque<u64>,
    /// With early start, what the next kernel waits for inside its recorded time.
    held_until_ns: u64,
}

#[derive(Clone, Copy)]
struct Block {
    core: u16,
    entered_ns: u64,
    /// Where its scalar unit is, which reads the counter.
    clock_ns: u64,
    /// When the work that it has issued is really done.
    drained_ns: u64,
}

impl Execution<'_> {
    /// Runs the launch, which each rank dispatches at its own time. Returns each rank's events.
    pub fn run(&mut self, devices: &mut [Device], dispatch_ns: &[u64]) -> Vec<Vec<Event>> {
        let dispatches = devices.iter_mut().zip(dispatch_ns);
        let mut shares: Vec<_> = dispatches.map(|(device, &ns)| self.enter(device, ns)).collect();
        self.draw_work(&mut shares);

        let sections = self.compiled.sections();
        let mut queues = PerKind { cube: sections.cube, vector: sections.vector };
        while !queues.cube.is_empty() || !queues.vector.is_empty() {
            let left = queues.cube.len() + queues.vector.len();
            for kind in KINDS {
                while let [task, rest @ ..] = queues[kind]
                    && shares[0].can_take(task, kind)
                {
                    self.take(task, kind, &mut shares);
                    queues[kind] = rest;
                }
            }
            assert!(queues.cube.len() + queues.vector.len() < left, "the queues deadlock");
        }
        shares.into_iter().map(Share::leave).collect()
    }

    fn enter<'d>(&mut self, device: &'d mut Device, dispatch_ns: u64) -> Share<'d> {
        let sides = PerKind::from_fn(|kind| {
            let count = self.compiled.superkernel.blocks[kind];
            let cores = device.place(kind, count, dispatch_ns, self.rng);
            let block = |core| {
                let free_ns = device.core(core).free_ns;
                let entered_ns = dispatch_ns.max(free_ns) + self.rng.u64(..START_SPREAD_NS);
                Block { core, entered_ns, clock_ns: entered_ns, drained_ns: entered_ns }
            };
            let blocks = cores.into_iter().map(block).collect();
            Side { blocks, signals_ns: VecDeque::new(), held_until_ns: dispatch_ns }
        });
        Share { device, sides, work_ns: Vec::new(), events: Vec::with_capacity(256) }
    }

    fn draw_work(&mut self, shares: &mut [Share<'_>]) {
        for node in &self.compiled.superkernel.nodes {
            let block_ns = node.as_ref().map_or(0, |node| scaled(node.block_ns, self.slowness));
            // A collective is bound by the links, which all ranks share.
            let is_shared = node.as_ref().is_some_and(|node| is_collective(node.operator));
            let shared_ns = is_shared.then(|| jitter::KERNEL.apply(block_ns, self.rng));
            for share in shares.iter_mut() {
                let own_ns = scaled(block_ns, share.device.slowness);
                let work_ns = shared_ns.unwrap_or_else(|| jitter::KERNEL.apply(own_ns, self.rng));
                share.work_ns.push(work_ns);
            }
        }
        if let Some(delay) = self.delay {
            shares[delay.rank].work_ns[delay.node as usize] += delay.extra_ns;
        }
    }

    fn take(&mut self, task: &Task, kind: CoreKind, shares: &mut [Share<'_>]) {
        if task.task_type == task_type::FUNC {
            let node = self.compiled.node(task.index);
            if is_collective(node.operator) {
                meet(shares, kind, task.num_blocks);
            }
            for share in shares {
                self.run_kernel(task, node, kind, share);
            }
            return;
        }
        for share in shares {
            if let Some(sync) = Sync::of(task, kind) {
                share.synchronise(sync, task, kind);
            } else if task.task_type == task_type::EVENT_WAIT {
                let wait_ns = self.compiled.node(task.index + 1).wait_ns;
                let spinner = &mut share.sides[kind].blocks[0];
                spinner.clock_ns += TASK_NS + jitter::KERNEL.apply(wait_ns, self.rng);
            } else {
                for block in &mut share.sides[kind].blocks[..task.num_blocks.into()] {
                    block.clock_ns += TASK_NS;
                }
            }
        }
    }

    fn run_kernel(&mut self, task: &Task, node: &Node, kind: CoreKind, share: &mut Share<'_>) {
        let has_idle_seconds =
            node.kernel_type == KernelType::Mix11 && task.num_blocks > node.blocks.cube;
        let mean_ns = share.work_ns[task.index as usize];
        let side = &mut share.sides[kind];
        for (number, block) in (0..task.num_blocks).zip(&mut side.blocks) {
            let mut factor = share.device.core(block.core).slowness;
            factor *= jitter::BLOCK.factor(self.rng);
            let this_block = HeavyBlock { node: task.index, kind, block: number };
            if self.compiled.heavy_block == Some(this_block) {
                factor *= HEAVY_BLOCK_FACTOR;
            }
            let is_idle = has_idle_seconds && number % 2 == 1;
            let work_ns = scaled(if is_idle { IDLE_BLOCK_NS } else { mean_ns }, factor);

            let start_ns = block.clock_ns + TASK_NS;
            let end_ns = start_ns.max(side.held_until_ns) + work_ns;
            block.clock_ns = end_ns;
            block.drained_ns = end_ns + (work_ns / 10).min(MOST_OUTLASTING_NS);
            share.events.push(Event {
                core: block.core,
                node_id: task.index,
                block: number,
                blocks: task.num_blocks,
                start_ticks: share.device.ticks(start_ns),
                end_ticks: share.device.ticks(end_ns),
            });
        }
    }
}

/// Holds the next kernel of every rank, inside its recorded time, until the last has arrived.
fn meet(shares: &mut [Share<'_>], kind: CoreKind, blocks: u8) {
    let arrival_ns = |share: &Share<'_>| {
        let side = &share.sides[kind];
        let clocks = side.blocks[..blocks.into()].iter().map(|block| block.clock_ns);
        clocks.fold(side.held_until_ns, u64::max)
    };
    let last_ns = shares.iter().map(arrival_ns).fold(0, u64::max);
    for share in shares {
        share.sides[kind].held_until_ns = last_ns;
    }
}

impl Share<'_> {
    fn can_take(&self, task: &Task, kind: CoreKind) -> bool {
        let needs_signal = Sync::of(task, kind) == Some(Sync::AwaitSignal);
        !needs_signal || !self.sides[other(kind)].signals_ns.is_empty()
    }

    fn synchronise(&mut self, sync: Sync, task: &Task, kind: CoreKind) {
        let until_ns = match sync {
            // To arrive holds nobody. The task that waits at the barrier follows.
            Sync::Barrier if task.extra_info == EarlyStep::Arrive.bit(kind) => return,
            Sync::Barrier => self.sides[kind].drained_ns() + BARRIER_NS,
            Sync::Signal => {
                let side = &mut self.sides[kind];
                side.signals_ns.push_back(side.drained_ns() + SIGNAL_NS);
                return;
            }
            Sync::AwaitSignal => {
                let signal_ns = self.sides[other(kind)].signals_ns.pop_front();
                signal_ns.expect("the task is taken only once its signal is sent")
            }
        };
        // With early start, the blocks of the next kernel go on and wait inside it.
        let starts_early = task.extra_info != 0;
        let going_on = if starts_early { task.num_blocks.into() } else { 0 };
        let side = &mut self.sides[kind];
        side.held_until_ns = side.held_until_ns.max(until_ns);
        for block in &mut side.blocks[going_on..] {
            block.clock_ns = block.clock_ns.max(until_ns);
        }
    }

    /// Logs the superkernel's own events, and frees the cores.
    fn leave(mut self) -> Vec<Event> {
        for kind in KINDS {
            let blocks = &self.sides[kind].blocks;
            for (number, block) in (0..).zip(blocks) {
                let end_ns = block.clock_ns + TASK_NS;
                self.device.core(block.core).free_ns = end_ns.max(block.drained_ns);
                self.events.push(Event {
                    core: block.core,
                    node_id: WHOLE_SUPERKERNEL,
                    block: number,
                    blocks: blocks.len() as u8,
                    start_ticks: self.device.ticks(block.entered_ns),
                    end_ticks: self.device.ticks(end_ns),
                });
            }
        }
        self.events
    }
}

impl Side {
    /// When all of its blocks are here with their work done.
    fn drained_ns(&self) -> u64 {
        let times = self.blocks.iter().map(|block| block.clock_ns.max(block.drained_ns));
        times.fold(self.held_until_ns, u64::max)
    }
}
