//! One launch of a superkernel, which interprets the queues in its args.
//!
//! All cores of a kind run the same queue, so each kind has one place in its queue, and each core
//! only a clock. A kind runs until it has to wait, and then the other gets its turn.

use std::collections::{HashSet, VecDeque};

use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;
use skprof_kernel_abi::{Chip, CoreKind};
use skprof_sim::{AclResult, Event};

use crate::functions::{Functions, Layout};
use crate::kernel::{self, mix};
use crate::queues::{self, QueueTask, read_queue};
use crate::replay::{Flags, Progress, violation};

const TASK_NS: u64 = 60;
const SYNC_NS: u64 = 400;
const CACHE_FLUSH_NS: u64 = 100;
const CACHE_FLUSH_BITS: u64 = 0x04 | 0x20;
/// The early-start steps that arrive at a barrier and do not wait there.
const ARRIVE_BITS: u64 = 0x01 | 0x10;

struct Core {
    id: u16,
    clock_ns: u64,
}

/// The cores of one kind.
struct Side {
    queue: Vec<QueueTask>,
    next: usize,
    /// By block.
    cores: Vec<Core>,
    /// When each signal was sent that the other side has yet to wait for.
    signals_ns: VecDeque<u64>,
    /// With early start, what the next kernel waits for inside its recorded time.
    held_until_ns: u64,
}

impl Side {
    fn new(args: &[u8], chip: Chip, kind: CoreKind, count: usize, now_ns: u64) -> AclResult<Self> {
        let queue =
            read_queue(args, kind).ok_or_else(|| violation("a queue is outside its args"))?;
        let ids = chip.cores().filter(|&(_, other)| other == kind).take(count);
        let cores: Vec<_> = ids.map(|(id, _)| Core { id, clock_ns: now_ns }).collect();
        if cores.len() < count || (count == 0 && !queue.is_empty()) {
            return Err(violation("a superkernel needs cores that it does not have"));
        }
        Ok(Self { queue, next: 0, cores, signals_ns: VecDeque::new(), held_until_ns: 0 })
    }

    fn task(&self) -> Option<QueueTask> {
        self.queue.get(self.next).copied()
    }

    fn latest_ns(&self) -> u64 {
        self.cores.iter().map(|core| core.clock_ns).fold(self.held_until_ns, u64::max)
    }

    /// Makes the cores wait. With early start, the blocks of the next kernel leave it to that.
    fn hold(&mut self, sync: &QueueTask, until_ns: u64) {
        let first_waiting = if sync.extra == 0 { 0 } else { sync.blocks.into() };
        for core in self.cores.iter_mut().skip(first_waiting) {
            core.clock_ns = core.clock_ns.max(until_ns);
        }
        self.held_until_ns = self.held_until_ns.max(until_ns);
    }
}

pub struct Superkernel {
    chip: Chip,
    start_ns: u64,
    /// Cube, then Vector.
    sides: [Side; 2],
    /// Mixed nodes of which one half has run.
    half_done: HashSet<u32>,
    events: Vec<Event>,
}

impl Superkernel {
    pub fn new(
        args: &[u8],
        chip: Chip,
        layout: Layout,
        blocks: usize,
        start_ns: u64,
    ) -> AclResult<Self> {
        let cubes = blocks * layout.cubes_per_block;
        let vectors = blocks * layout.vectors_per_block;
        let sides = [
            Side::new(args, chip, CoreKind::Cube, cubes, start_ns + TASK_NS)?,
            Side::new(args, chip, CoreKind::Vector, vectors, start_ns + TASK_NS)?,
        ];
        Ok(Self { chip, start_ns, sides, half_done: HashSet::new(), events: Vec::new() })
    }

    /// Runs until it ends or both sides wait.
    pub fn advance(&mut self, functions: &Functions, flags: &mut Flags) -> AclResult<Progress> {
        let mut progress = Progress::Blocked;
        loop {
            let cubes_moved = self.step(0, functions, flags)?;
            let vectors_moved = self.step(1, functions, flags)?;
            if !cubes_moved && !vectors_moved {
                break;
            }
            progress = Progress::Moved;
        }
        let done = self.sides.iter().all(|side| side.task().is_none());
        Ok(if done { Progress::Done } else { progress })
    }

    /// The time at which it ended, and what a recording entry logs.
    pub fn finish(mut self) -> (u64, Vec<Event>) {
        let ns_per_tick = self.chip.ns_per_tick();
        let mut end_ns = self.start_ns;
        for side in &self.sides {
            for (block, core) in side.cores.iter().enumerate() {
                end_ns = end_ns.max(core.clock_ns);
                self.events.push(Event {
                    core: core.id,
                    node_id: WHOLE_SUPERKERNEL,
                    block: block as u8,
                    blocks: side.cores.len() as u8,
                    start_ticks: self.start_ns / ns_per_tick,
                    end_ticks: core.clock_ns / ns_per_tick,
                });
            }
        }
        (end_ns, self.events)
    }

    /// Runs a side's next task. False if it has none or must wait.
    fn step(&mut self, side: usize, functions: &Functions, flags: &mut Flags) -> AclResult<bool> {
        let Some(task) = self.sides[side].task() else { return Ok(false) };
        let first_clock_ns = &mut self.sides[side].cores[0].clock_ns;
        match task.task_type {
            queues::FUNC => self.run_kernel(side, &task, functions)?,
            queues::PRELOAD => {}
            queues::SYNC => {
                if !self.synchronize(side, &task)? {
                    return Ok(false);
                }
            }
            queues::EVENT_NOTIFY | queues::EVENT_RESET => {
                *first_clock_ns += TASK_NS;
                flags.write(task.args, task.entries[0], *first_clock_ns)?;
            }
            queues::EVENT_WAIT => {
                let reached = flags.reached_at(task.args, task.entries[0], task.extra as u32)?;
                let Some(time_ns) = reached else { return Ok(false) };
                *first_clock_ns = time_ns.max(*first_clock_ns) + TASK_NS;
            }
            _ => return Err(violation("a queue holds a task of no known type")),
        }
        self.sides[side].next += 1;
        Ok(true)
    }

    fn run_kernel(&mut self, side: usize, task: &QueueTask, functions: &Functions) -> AclResult {
        let function = functions.at_code(task.entries[0]);
        let function = function.ok_or_else(|| violation("a queue jumps to no kernel's code"))?;
        // A mixed kernel has its result only when both of its halves have run.
        let is_first_half = task.is_mixed() && self.half_done.insert(task.node);
        if !is_first_half {
            kernel::compute(function, task.args)?;
        }

        let flushes = u64::from((task.debug_options & CACHE_FLUSH_BITS).count_ones());
        let longest_ns = kernel::duration_ns(function)?;
        let ns_per_tick = self.chip.ns_per_tick();
        let side = &mut self.sides[side];
        let cores = side.cores.get_mut(..task.blocks.into());
        let cores = cores.ok_or_else(|| violation("a node has more blocks than its entry"))?;
        for (block, core) in cores.iter_mut().enumerate() {
            // Cores and launches differ by up to an eighth, so that statistics have a spread.
            let saved_ns = mix(core.clock_ns, core.id.into()) % (longest_ns / 8 + 1);
            let busy_ns = longest_ns - saved_ns + flushes * CACHE_FLUSH_NS;
            let end_ns = core.clock_ns.max(side.held_until_ns) + busy_ns;
            self.events.push(Event {
                core: core.id,
                node_id: task.node,
                block: block as u8,
                blocks: task.blocks,
                start_ticks: core.clock_ns / ns_per_tick,
                end_ticks: end_ns / ns_per_tick,
            });
            core.clock_ns = end_ns + TASK_NS;
        }
        Ok(())
    }

    /// False if the side must wait.
    fn synchronize(&mut self, side: usize, task: &QueueTask) -> AclResult<bool> {
        let [cubes, vectors] = &mut self.sides;
        let (own, other) = if side == 0 { (cubes, vectors) } else { (vectors, cubes) };
        match (task.args, side) {
            // The barrier of all cores. Whichever side finds both there takes both past it.
            (0, _) => {
                let arrived = |task: QueueTask| task.task_type == queues::SYNC && task.args == 0;
                if other.task().is_some_and(arrived) {
                    other.next += 1;
                } else if !other.cores.is_empty() {
                    return Ok(false);
                }
                let until_ns = own.latest_ns().max(other.latest_ns()) + SYNC_NS;
                own.hold(task, until_ns);
                other.hold(task, until_ns);
            }
            // The barrier of one side.
            (1, 0) | (2, 1) => {
                if task.extra & ARRIVE_BITS == 0 {
                    own.hold(task, own.latest_ns() + SYNC_NS);
                }
            }
            // A signal to the other side.
            (3, 0) | (4, 1) => own.signals_ns.push_back(own.latest_ns()),
            // A wait for the other side's signal.
            (6, 0) | (5, 1) => {
                let Some(sent_ns) = other.signals_ns.pop_front() else { return Ok(false) };
                own.hold(task, sent_ns + SYNC_NS);
            }
            _ => return Err(violation("a SYNC is of no known kind, or in the wrong queue")),
        }
        Ok(true)
    }
}
