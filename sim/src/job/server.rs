//! Takes all ranks through a job's prefills and decode steps, task by task.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use super::device::Device;
use super::execution::{Delay, Execution};
use super::jitter::{self, scaled};
use super::layer::{PREFILL_LAYER, PREFILL_TOKENS, is_link_task};
use super::model::unfused_kernel;
use super::plant::{LATE_RANK_NS, SLOW_CORE_FACTOR, SLOW_RANK_FACTOR, STALL_NS};
use super::rounds::Round;
use super::{
    Compiled, Job, Model, Plant, Planted, Purpose, Rank, Step, SuperkernelPlace, Task, Work,
};
use crate::graph::MAIN_STREAM;
use crate::{Event, KINDS, Launch, Node};

/// From one task of a graph to the next.
const GRAPH_GAP_NS: u64 = 1_400;
/// The same outside a graph, where the host launches each.
const EAGER_GAP_NS: u64 = 15_000;
/// The profiler sees a superkernel start this long before its first block does.
const DISPATCH_NS: u64 = 300;
/// The scheduler's time between two passes, for which all ranks wait.
const SCHEDULER_NS: u64 = 300_000;
/// Each rank's host then takes up to this long. The first collective of a step absorbs it.
const HOST_SKEW_NS: u64 = 40_000;
/// A graph's first step has cold caches.
const FIRST_STEP_FACTOR: f64 = 1.02;

/// Runs the rounds, and returns what each rank did.
pub fn serve(
    job: &Job,
    models: &[Model],
    rounds: &[Round],
    planted: Option<&Planted>,
) -> Vec<Rank> {
    let mut server = Server::new(job, planted);
    server.read_clocks();
    for round in rounds {
        if let Some(tokens) = round.prefill_tokens {
            server.prefill(tokens);
        }
        server.decode(round, &models[round.model]);
    }
    server.read_clocks();
    for rank in &mut server.ranks {
        rank.tasks.sort_by_key(|task| task.start_ns);
    }
    server.ranks
}

/// Its vectors are by rank, and its times count from the start of the job.
struct Server<'a> {
    job: &'a Job,
    planted: Option<&'a Planted>,
    rng: Rng,
    devices: Vec<Device>,
    ranks: Vec<Rank>,
    /// When the main stream is done with its tasks so far.
    ready_ns: Vec<u64>,
    /// When all ranks are done with all of theirs.
    idle_ns: u64,
    passes: u32,
    eager_tasks: u32,
}

/// A task, but for its times.
struct Order<'a> {
    work: &'a Work,
    step: Option<usize>,
    id: u32,
    stream_id: u32,
}

impl<'a> Server<'a> {
    fn new(job: &'a Job, planted: Option<&'a Planted>) -> Self {
        let rng = &mut Purpose::Devices.rng(job.seed);
        let mut devices: Vec<_> = (0..job.ranks).map(|_| Device::new(job.chip, rng)).collect();
        match planted {
            Some(&Planted { plant: Plant::SlowRank, rank: Some(rank), .. }) => {
                devices[rank].slowness *= SLOW_RANK_FACTOR;
            }
            Some(&Planted {
                plant: Plant::StragglingCore,
                rank: Some(rank),
                core: Some(core),
                ..
            }) => devices[rank].core(core).slowness *= SLOW_CORE_FACTOR,
            _ => {}
        }
        let rank = |device: &Device| Rank {
            launches: Vec::new(),
            steps: Vec::new(),
            tasks: Vec::new(),
            clock: device.clock,
            readings: Vec::new(),
        };
        Self {
            job,
            planted,
            rng: Purpose::Timing.rng(job.seed),
            ranks: devices.iter().map(rank).collect(),
            devices,
            ready_ns: vec![0; job.ranks],
            idle_ns: 0,
            passes: 0,
            eager_tasks: 0,
        }
    }

    fn read_clocks(&mut self) {
        let now_ns = self.idle_ns.next_multiple_of(self.job.chip.ns_per_tick());
        for rank in &mut self.ranks {
            rank.readings.push(rank.clock.read(now_ns, &mut self.rng));
        }
    }

    fn begin_pass(&mut self) {
        self.passes += 1;
        let scheduled_ns = self.idle_ns + jitter::GAP.apply(SCHEDULER_NS, &mut self.rng);
        self.ready_ns.fill_with(|| scheduled_ns + self.rng.u64(..HOST_SKEW_NS));
        if let Some(&Planted { plant: Plant::LateRank, rank: Some(rank), .. }) = self.planted {
            self.ready_ns[rank] += LATE_RANK_NS;
        }
    }

    fn prefill(&mut self, tokens: u32) {
        self.begin_pass();
        let factor = f64::from(tokens / PREFILL_TOKENS);
        let kernels =
            PREFILL_LAYER.map(|it| Arc::new(unfused_kernel(self.job, it, tokens, factor)));
        for kernel in kernels.iter().cycle().take(kernels.len() * self.job.layers) {
            let starts_ns = self.starts_ns(EAGER_GAP_NS);
            let times_ns = self.run_kernel(kernel, &starts_ns);
            let work = &Work::Kernel(kernel.clone());
            let order = Order { work, step: None, id: self.eager_tasks, stream_id: MAIN_STREAM };
            self.finish_task(&order, &times_ns);
            self.eager_tasks += 1;
        }
    }

    fn decode(&mut self, round: &Round, model: &Model) {
        self.begin_pass();
        let earlier = &self.ranks[0];
        let step = earlier.steps.len();
        let first_launch = earlier.launches.len();
        let first_task = earlier.tasks.len();
        let previous = earlier.steps.iter().rfind(|step| step.model == round.model);
        let number = previous.map_or(1, |step| step.number + 1);

        for (id, task) in (0..).zip(&model.tasks) {
            if let Some(stall) =
                self.job.stall.filter(|it| (it.step, it.task) == (step, id as usize))
            {
                self.ready_ns[stall.rank] += stall.duration_ns;
            }
            if let Work::Superkernel(position) = task.work
                && let Some(planted @ Planted { plant: Plant::Stall, rank: Some(rank), .. }) =
                    self.planted
                && is_planted_launch(planted, &model.superkernels[position], step, round.model)
            {
                self.ready_ns[*rank] += STALL_NS;
            }
            let starts_ns = self.starts_ns(GRAPH_GAP_NS);
            let times_ns = match task.work {
                Work::Kernel(ref kernel) => self.run_kernel(kernel, &starts_ns),
                Work::Superkernel(position) => {
                    let place = LaunchPlace { step, model: round.model, position };
                    let slowness = if number == 1 { FIRST_STEP_FACTOR } else { 1.0 };
                    self.launch(&model.superkernels[position], place, slowness, &starts_ns)
                }
            };
            let order = Order { work: &task.work, step: Some(step), id, stream_id: task.stream_id };
            self.finish_task(&order, &times_ns);
        }

        for rank in &mut self.ranks {
            rank.launches[first_launch..].sort_by_key(|launch| launch.start_ns);
            let tasks = &rank.tasks[first_task..];
            rank.steps.push(Step {
                model: round.model,
                number,
                follows_prefill: round.prefill_tokens.is_some(),
                start_ns: tasks[0].start_ns,
                end_ns: tasks.iter().map(|task| task.end_ns).fold(0, u64::max),
                launches: first_launch..rank.launches.len(),
            });
        }
    }

    /// When each rank starts its next task.
    fn starts_ns(&mut self, gap_ns: u64) -> Vec<u64> {
        self.ready_ns.iter().map(|ns| ns + jitter::GAP.apply(gap_ns, &mut self.rng)).collect()
    }

    /// Runs an unfused kernel, and returns its time on each rank.
    fn run_kernel(&mut self, kernel: &Node, starts_ns: &[u64]) -> Vec<Range<u64>> {
        let rng = &mut self.rng;
        if is_link_task(kernel.operator) {
            let last_ns = starts_ns.iter().copied().fold(0, u64::max);
            let end_ns = last_ns + jitter::KERNEL.apply(kernel.block_ns, rng);
            return starts_ns.iter().map(|&ns| ns..end_ns + rng.u64(..DISPATCH_NS)).collect();
        }
        let run = |(device, &start_ns): (&mut Device, &u64)| {
            let work_ns = jitter::KERNEL.apply(scaled(kernel.block_ns, device.slowness), rng);
            let mut end_ns = start_ns;
            for kind in KINDS {
                for id in device.place(kind, kernel.blocks[kind], start_ns, rng) {
                    let core = device.core(id);
                    core.free_ns = core.free_ns.max(start_ns) + scaled(work_ns, core.slowness);
                    end_ns = end_ns.max(core.free_ns);
                }
            }
            start_ns..end_ns
        };
        self.devices.iter_mut().zip(starts_ns).map(run).collect()
    }

    /// Runs a superkernel, and returns its time on each rank as the profiler sees it.
    fn launch(
        &mut self,
        compiled: &Compiled,
        place: LaunchPlace,
        slowness: f64,
        starts_ns: &[u64],
    ) -> Vec<Range<u64>> {
        let delay = self.planted.and_then(|planted| delay(planted, compiled, place));
        let dispatch_ns: Vec<_> = starts_ns.iter().map(|ns| ns + DISPATCH_NS).collect();
        let mut execution = Execution { compiled, slowness, delay, rng: &mut self.rng };
        let logged = execution.run(&mut self.devices, &dispatch_ns);

        let mut times_ns = Vec::new();
        for (number, events) in logged.into_iter().enumerate() {
            let device = &mut self.devices[number];
            let free_ns = events.iter().map(|event| device.core(event.core).free_ns);
            times_ns.push(starts_ns[number]..free_ns.fold(0, u64::max));
            let launch = place.launch(compiled, events, self.job.chip.ns_per_tick());
            self.ranks[number].launches.push(launch);
        }
        times_ns
    }

    fn finish_task(&mut self, order: &Order<'_>, times_ns: &[Range<u64>]) {
        for (number, time_ns) in times_ns.iter().enumerate() {
            if order.stream_id == MAIN_STREAM {
                self.ready_ns[number] = time_ns.end;
            }
            self.idle_ns = self.idle_ns.max(time_ns.end);
            let rank = &mut self.ranks[number];
            rank.tasks.push(Task {
                work: order.work.clone(),
                step: order.step,
                pass: self.passes,
                id: order.id,
                stream_id: order.stream_id,
                start_ns: rank.clock.counter_ns(time_ns.start),
                end_ns: rank.clock.counter_ns(time_ns.end),
            });
        }
    }
}

/// Which launch of a rank something is.
#[derive(Clone, Copy)]
struct LaunchPlace {
    step: usize,
    model: usize,
    position: usize,
}

impl LaunchPlace {
    fn launch(self, compiled: &Compiled, events: Vec<Event>, tick_ns: u64) -> Launch {
        Launch {
            step: self.step as u64,
            model: self.model,
            position: self.position,
            sk_id: compiled.superkernel.id,
            start_ns: events.iter().map(|event| event.start_ticks).min().unwrap_or(0) * tick_ns,
            end_ns: events.iter().map(|event| event.end_ticks).max().unwrap_or(0) * tick_ns,
            events,
        }
    }
}

/// The planted outlier, if it is in this launch.
fn delay(planted: &Planted, compiled: &Compiled, place: LaunchPlace) -> Option<Delay> {
    if !is_planted_launch(planted, compiled, place.step, place.model) {
        return None;
    }
    Some(Delay { rank: planted.rank?, node: planted.node?, extra_ns: compiled.nominal_ns() })
}

/// Whether a plant is in this one launch.
fn is_planted_launch(planted: &Planted, compiled: &Compiled, step: usize, model: usize) -> bool {
    let superkernel = SuperkernelPlace { model, sk_id: compiled.superkernel.id };
    planted.step == Some(step) && planted.superkernels == [superkernel]
}
