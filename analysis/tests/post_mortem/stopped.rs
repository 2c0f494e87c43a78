//! Simulated jobs in which a core stops, as their recordings would be.
//!
//! A job runs to its end. Then all is taken out that could not have happened without that core.

use std::path::Path;

use fastrand::Rng;
use skprof_analysis::{CoreId, NodeId, OpenOptions, Run, Summary, SummaryOptions};
use skprof_formats::data::{DeviceTime, Record, SaveReason, Snapshot, WallTime};
use skprof_formats::simulated::{Detail, RankRecording, records_on};
use skprof_kernel_abi::CoreKind;
use skprof_kernel_abi::queue::{Task, task_type};
use skprof_sim::Launch;
use skprof_sim::job::{Compiled, Truth, Work};

pub const SILENT_NS: u64 = 10_000_000_000;

/// A core that never finishes a node, in the last step.
#[derive(Debug)]
pub struct Fault {
    pub rank: usize,
    /// The launch's position among those of its rank.
    at: usize,
    pub node: NodeId,
    pub core: CoreId,
}

impl Fault {
    /// One in any launch that runs alone.
    pub fn drawn(truth: &Truth, seed: u64) -> Self {
        Self::drawn_among(truth, seed, |rank, at| runs_alone(truth, rank, at))
    }

    /// One in a launch of a side stream, beside which the main stream goes on for a while.
    pub fn on_side_stream(truth: &Truth, seed: u64) -> Self {
        let is_wanted = |rank: usize, at| is_on_side_stream(truth, &truth.ranks[rank].launches[at]);
        Self::drawn_among(truth, seed, is_wanted)
    }

    fn drawn_among(truth: &Truth, seed: u64, is_wanted: impl Fn(usize, usize) -> bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rank = rng.usize(..truth.ranks.len());
        let wanted = last_step(truth, rank).filter(|&at| is_wanted(rank, at));
        let at = rng.choice(Vec::from_iter(wanted)).unwrap();
        let record = rng.choice(nodes(truth, rank, at)).unwrap();
        Self { rank, at, node: record.node_id, core: record.core }
    }

    /// One in the first node of an operator, on the core of block 5.
    pub fn in_operator(truth: &Truth, rank: usize, operator: &str) -> Self {
        let find = |at| {
            let is_wanted =
                |it: &Record| it.block == 5 && operator_of(truth, rank, at, it.node_id) == operator;
            let record = nodes(truth, rank, at).into_iter().find(is_wanted)?;
            Some(Self { rank, at, node: record.node_id, core: record.core })
        };
        last_step(truth, rank).find_map(find).unwrap()
    }

    pub fn launch<'a>(&self, truth: &'a Truth) -> &'a Launch {
        &truth.ranks[self.rank].launches[self.at]
    }

    /// Whether its launch has left any record.
    pub fn has_records(&self, truth: &Truth, ranks: &[RankRecording]) -> bool {
        let launch = self.launch(truth);
        let mut records = ranks[self.rank].cores.iter().flatten();
        records.any(|it| it.sk_id.0 == u32::from(launch.sk_id) && it.start.ns() >= launch.start_ns)
    }

    pub fn recordings(&self, truth: &Truth, detail: Detail) -> Vec<RankRecording> {
        let mut ranks: Vec<_> = RankRecording::all(truth, detail).collect();
        let is_stuck = |it: &Record| (it.node_id, it.core) == (self.node, self.core);
        stop(truth, &mut ranks[self.rank], self.rank, self.at, is_stuck);
        wait_for(truth, &mut ranks, self.rank, (self.at, Some(self.node)));
        ranks
    }
}

fn last_step(truth: &Truth, rank: usize) -> std::ops::Range<usize> {
    truth.ranks[rank].steps.last().unwrap().launches.clone()
}

fn runs_alone(truth: &Truth, rank: usize, at: usize) -> bool {
    let launches = &truth.ranks[rank].launches;
    let own = &launches[at];
    launches.iter().filter(|it| it.start_ns < own.end_ns && own.start_ns < it.end_ns).count() == 1
        && !is_on_side_stream(truth, own)
}

fn is_on_side_stream(truth: &Truth, launch: &Launch) -> bool {
    let model = &truth.models[launch.model];
    model.tasks.iter().filter(|task| task.is_on_side_stream()).any(|task| {
        matches!(task.work, Work::Superkernel(at) if model.superkernels[at].superkernel.id == launch.sk_id)
    })
}

fn nodes(truth: &Truth, rank: usize, at: usize) -> Vec<Record> {
    let records = records_on(truth.job.chip, &truth.ranks[rank].launches[at]);
    records.filter(|it| !it.is_superkernel()).collect()
}

fn compiled(truth: &Truth, rank: usize, at: usize) -> &Compiled {
    let launch = &truth.ranks[rank].launches[at];
    let all = &truth.models[launch.model].superkernels;
    all.iter().find(|it| it.superkernel.id == launch.sk_id).unwrap()
}

fn operator_of(truth: &Truth, rank: usize, at: usize, node: NodeId) -> &'static str {
    compiled(truth, rank, at).superkernel.nodes[node.0 as usize].as_ref().unwrap().operator
}

/// Stops all other ranks in the first collective after the launch and node in which `absent` is.
pub fn wait_for(
    truth: &Truth,
    ranks: &mut [RankRecording],
    absent: usize,
    (from, after): (usize, Option<NodeId>),
) {
    let collective = |at| {
        let ids = nodes(truth, absent, at).into_iter().map(|it| it.node_id);
        let mut ahead = ids.filter(|&id| at > from || Some(id) > after);
        let node = ahead.find(|&id| operator_of(truth, absent, at, id).contains("all_reduce"))?;
        Some((truth.ranks[absent].launches[at].sk_id, node))
    };
    // Without one, they wait in the unfused collective that ends the step.
    let Some((sk_id, node)) = (from..last_step(truth, absent).end).find_map(collective) else {
        return;
    };
    for (rank, recording) in ranks.iter_mut().enumerate().filter(|&(rank, _)| rank != absent) {
        let at = last_step(truth, rank).find(|&at| truth.ranks[rank].launches[at].sk_id == sk_id);
        stop(truth, recording, rank, at.unwrap(), |it| it.node_id == node);
    }
}

/// Leaves of a launch what its queues allow if some nodes never end, and nothing of later ones.
fn stop(
    truth: &Truth,
    recording: &mut RankRecording,
    rank: usize,
    at: usize,
    is_stuck: impl Fn(&Record) -> bool,
) {
    let stuck: Vec<_> = nodes(truth, rank, at).into_iter().filter(is_stuck).collect();
    let sections = compiled(truth, rank, at).sections();
    let queues = [sections.cube, sections.vector];
    let reached = reach(queues, &stuck);
    let happens = |record: &Record| {
        let (queue, reached) = (queues[record.kind as usize], reached[record.kind as usize]);
        let is_behind_its_core =
            stuck.iter().any(|it| it.core == record.core && it.node_id <= record.node_id);
        let is_reached = match record.is_superkernel() {
            true => reached == queue.len(),
            false => queue[..reached].iter().any(|task| runs(task, record.node_id)),
        };
        is_reached && !is_behind_its_core
    };
    let launch = &truth.ranks[rank].launches[at];
    let later = &truth.ranks[rank].launches[at + 1..];
    let ends = records_on(truth.job.chip, launch).filter(Record::is_superkernel);
    let held: Vec<_> = ends.filter(|end| !happens(end)).collect();
    let finds_core_held =
        |record: &Record| held.iter().any(|it| it.core == record.core && it.start <= record.start);
    for records in &mut recording.cores {
        records.retain(|record| {
            let is_of = |it: &Launch| {
                record.sk_id.0 == u32::from(it.sk_id) && record.start.ns() >= it.start_ns
            };
            let runs_beside = |it: &Launch| {
                it.step == launch.step
                    && is_on_side_stream(truth, it) != is_on_side_stream(truth, launch)
                    && it.start_ns < launch.end_ns
                    && !finds_core_held(record)
            };
            match later.iter().find(|it| is_of(it)) {
                Some(other) => runs_beside(other),
                None => !is_of(launch) || happens(record),
            }
        });
    }
}

fn runs(task: &Task, node: NodeId) -> bool {
    task.task_type == task_type::FUNC && task.index == node.0
}

/// How many tasks of each queue its free cores get through.
fn reach(queues: [&[Task]; 2], stuck: &[Record]) -> [usize; 2] {
    const BARRIERS: [u64; 2] = [1, 2];
    const SIGNALS: [u64; 2] = [3, 4];
    const AWAITS: [u64; 2] = [6, 5];
    /// With early start, to arrive at a barrier holds nobody.
    const ARRIVALS: [u64; 2] = [0x1, 0x10];
    let is_sync = |task: &Task, number| task.task_type == task_type::SYNC && task.args == number;
    let mut reached = [0; 2];
    loop {
        let before = reached;
        for kind in [CoreKind::Cube, CoreKind::Vector] {
            let (own, other) = (kind as usize, 1 - kind as usize);
            let Some(task) = queues[own].get(reached[own]) else { continue };
            let done = |side: usize| queues[side][..reached[side]].iter();
            let count = |side, number| done(side).filter(|it| is_sync(it, number)).count();
            let lacks_a_core = stuck
                .iter()
                .any(|it| it.kind == kind && done(own).any(|task| runs(task, it.node_id)));
            let is_barrier = is_sync(task, BARRIERS[own]) && task.extra_info != ARRIVALS[own];
            let lacks_signal = is_sync(task, AWAITS[own])
                && count(other, SIGNALS[other]) == count(own, AWAITS[own]);
            let is_held = is_barrier && lacks_a_core || lacks_signal;
            reached[own] += usize::from(!is_held);
        }
        if reached == before {
            return reached;
        }
    }
}

/// Which cores' newest records never reach the recorder.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::enum_variant_names, reason = "they read as sentences")]
pub enum Cache {
    HoldsNothing,
    HoldsNewest,
    /// Those of about half of the cores, by this seed.
    HoldsSome(u64),
}

impl Cache {
    pub fn withhold(self, ranks: &mut [RankRecording]) {
        let mut rng = match self {
            Self::HoldsNothing => return,
            Self::HoldsNewest => None,
            Self::HoldsSome(seed) => Some(Rng::with_seed(seed)),
        };
        for records in ranks.iter_mut().flat_map(|rank| &mut rank.cores) {
            if rng.as_mut().is_none_or(Rng::bool) {
                records.pop();
            }
        }
    }
}

/// Ends a recording at an instant.
pub fn cut(recording: &mut RankRecording, ns: u64) {
    for records in &mut recording.cores {
        records.retain(|it| it.end.ns() <= ns);
    }
}

/// Makes the recordings a snapshot of an event that was noticed so long after the last record.
pub fn save(ranks: &mut [RankRecording], origin: usize, reason: SaveReason, after_ns: u64) {
    let own = &ranks[origin];
    let last = own.cores.iter().flatten().map(|it| it.end).max().unwrap_or(DeviceTime::ZERO);
    let anchor = own.anchors[0];
    let snapshot = Snapshot {
        id: "1".into(),
        origin: (reason != SaveReason::Trigger).then(|| own.process()),
        device: Some(origin as i32),
        reason,
        wall: WallTime::from_ns(anchor.wall.ns() + last.since(anchor.device) + after_ns),
        host: None,
        device_time: Some(last),
        own_silence_ns: None,
    };
    for rank in ranks {
        rank.save_as(snapshot.clone());
    }
}

pub fn hang(ranks: &mut [RankRecording], origin: usize) {
    save(ranks, origin, SaveReason::Hang { model: None, silent_ns: SILENT_NS }, SILENT_NS);
}

pub fn summarize(ranks: &[RankRecording]) -> Summary {
    summarize_files(ranks, RankRecording::write_capture)
}

pub fn summarize_traces(ranks: &[RankRecording]) -> Summary {
    summarize_files(ranks, RankRecording::write_trace)
}

fn summarize_files(
    ranks: &[RankRecording],
    write: fn(&RankRecording, &Path) -> std::io::Result<()>,
) -> Summary {
    let folder = tempfile::tempdir().unwrap();
    for rank in ranks {
        write(rank, folder.path()).unwrap();
    }
    summarize_folder(folder.path())
}

pub fn summarize_folder(folder: &Path) -> Summary {
    let run = Run::open([folder], &OpenOptions::default(), &()).unwrap();
    run.summary(&SummaryOptions::default(), &()).unwrap()
}
