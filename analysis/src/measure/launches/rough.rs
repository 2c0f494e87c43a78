//! Holds launch building against the rough simulator's truth, with and without loss.
//!
//! `docs/verification.md` has the figures of the long run.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreId, DeviceTime, Gap, GapCause, Record, Recording};
use skprof_formats::simulated::{Detail, RankRecording, records_on};
use skprof_kernel_abi::stock::capacity;
use skprof_sim::job::{Job, Plant, Truth};

use super::Launches;
use crate::input::{OpenOptions, discover};

/// How a rank's records reach the analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum File {
    CaptureWithQueues,
    CaptureWithNames,
    StockTrace,
}

/// What is lost on the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Nothing,
    /// Recording begins and ends in the middle of launches.
    Edges,
    /// Slots of 64 KiB fill. A trace does not say so.
    FullSlots,
    /// Cores lose runs of up to 300 records. Only a capture can say when.
    Gaps,
}

#[derive(Clone, Copy, Debug, Default)]
struct Score {
    /// The true launches that have all their records in the file.
    whole: u64,
    /// Complete launches that have exactly the records of a true one.
    equal: u64,
    /// Other complete launches.
    false_ones: u64,
    /// Whole launches that were called ambiguous.
    ambiguous: u64,
    /// Whole launches that were called partial, since a gap or an edge may have cut them.
    partial: u64,
}

impl Harm {
    fn apply(self, rank: &mut RankRecording, truth: &Truth, rng: &mut Rng) {
        match self {
            Self::Nothing => {}
            Self::Edges => {
                let launches = &truth.ranks[0].launches;
                let third = launches.len() / 3;
                let [from, to] = [rng.usize(..third), rng.usize(2 * third..launches.len())]
                    .map(|at| rng.u64(launches[at].start_ns..=launches[at].end_ns))
                    .map(DeviceTime::from_ns);
                for records in &mut rank.cores {
                    records.retain(|record| (from..=to).contains(&record.end));
                }
            }
            Self::FullSlots => {
                let room = capacity(64 * 1024) as usize;
                for records in rank.cores.iter_mut().filter(|records| records.len() >= room) {
                    records.truncate(room);
                    rank.gaps.push(gap_after(&records[room - 1], GapCause::SlotFull, None));
                }
            }
            Self::Gaps => {
                for _ in 0..rng.usize(1..200) {
                    let core = CoreId(rng.u16(..truth.job.chip.slots()));
                    let records = &mut rank.cores[core.index()];
                    let lost = rng.usize(1..=300) >> rng.u32(..8);
                    if lost > 0 && records.len() > lost + 2 {
                        let at = rng.usize(1..records.len() - lost);
                        records.drain(at..at + lost);
                        let to = Some(records[at].end);
                        rank.gaps.push(gap_after(&records[at - 1], GapCause::Overrun, to));
                    }
                }
            }
        }
    }
}

fn gap_after(last: &Record, cause: GapCause, to: Option<DeviceTime>) -> Gap {
    Gap { cause, core: Some(last.core), from: last.end, to, lost: None }
}

impl File {
    fn detail(self) -> Detail {
        if self == Self::CaptureWithQueues { Detail::Queues } else { Detail::Names }
    }

    fn open(self, rank: &RankRecording) -> Recording {
        if self != Self::StockTrace {
            return rank.open();
        }
        let folder = tempfile::tempdir().unwrap();
        rank.write_trace(folder.path()).unwrap();
        let found = discover(&[folder.path().into()], &OpenOptions::default()).unwrap();
        found.inputs[0].open().unwrap()
    }
}

/// What a true launch's records were found in.
#[derive(Clone, Copy, Default)]
struct Found {
    records: usize,
    is_equal: bool,
    is_ambiguous: bool,
}

/// What tells a record from all others, whatever index a file gives its model.
fn identity(record: &Record) -> (CoreId, DeviceTime, DeviceTime) {
    (record.core, record.start, record.end)
}

impl Score {
    fn add(&mut self, recording: &Recording, truth: &Truth, owners: &Owners) {
        let true_launches = &truth.ranks[0].launches;
        let mut found = vec![Found::default(); true_launches.len()];
        let scan = Launches::of(recording).unwrap().scan(|launch| {
            let owners = Vec::from_iter(launch.records.iter().map(|it| owners[&identity(it)]));
            for &owner in &owners {
                found[owner].records += 1;
                found[owner].is_ambiguous |= launch.is_ambiguous();
            }
            if launch.complete {
                let real = &true_launches[owners[0]];
                let is_equal = owners.iter().all(|&owner| owner == owners[0])
                    && owners.len() == real.events.len()
                    && (launch.start.ns(), launch.end.ns()) == (real.start_ns, real.end_ns);
                found[owners[0]].is_equal |= is_equal;
                if !is_equal {
                    self.false_ones += 1;
                    let (seed, step, position) = (truth.job.seed, real.step, real.position);
                    println!("false: seed {seed}, step {step}, superkernel at {position}");
                }
            }
            ControlFlow::Continue(())
        });
        scan.unwrap();
        for (found, _) in
            found.iter().zip(true_launches).filter(|(a, b)| a.records == b.events.len())
        {
            self.whole += 1;
            match found {
                Found { is_equal: true, .. } => self.equal += 1,
                Found { is_ambiguous: true, .. } => self.ambiguous += 1,
                _ => self.partial += 1,
            }
        }
    }
}

/// The position of each record's true launch.
type Owners = FxHashMap<(CoreId, DeviceTime, DeviceTime), usize>;

fn owners(truth: &Truth) -> Owners {
    let mut owners = Owners::default();
    for (position, launch) in truth.ranks[0].launches.iter().enumerate() {
        owners.extend(records_on(truth.job.chip, launch).map(|it| (identity(&it), position)));
    }
    owners
}

/// Scores the first rank of each seed's job. Half of the jobs have a planted problem, and one in
/// fifty a superkernel of 2,000 nodes.
fn campaign(seeds: impl IntoIterator<Item = u64>) -> BTreeMap<(Harm, File), Score> {
    let mut scores = BTreeMap::<_, Score>::new();
    for seed in seeds {
        let plant = Plant::ALL.get(seed as usize % (2 * Plant::ALL.len())).copied();
        let mut job = Job { ranks: 2, steps: 48, plant, ..Job::seeded(seed) };
        if seed % 50 == 49 {
            job.long_superkernel_nodes = Some(2000);
            job.steps = 8;
        }
        let truth = job.run();
        let owners = owners(&truth);
        for harm in [Harm::Nothing, Harm::Edges, Harm::FullSlots, Harm::Gaps] {
            for file in [File::CaptureWithQueues, File::CaptureWithNames, File::StockTrace] {
                if (harm, file) != (Harm::Gaps, File::StockTrace) {
                    let mut rank = RankRecording::all(&truth, file.detail()).next().unwrap();
                    harm.apply(&mut rank, &truth, &mut Rng::with_seed(seed));
                    scores.entry((harm, file)).or_default().add(&file.open(&rank), &truth, &owners);
                }
            }
        }
    }
    scores
}

fn check(seeds: impl IntoIterator<Item = u64>) {
    let scores = campaign(seeds);
    for (case, score) in &scores {
        println!("{case:?}: {score:?}");
    }
    let lossless = scores[&(Harm::Nothing, File::StockTrace)].whole;
    for (&(harm, file), score) in &scores {
        assert_eq!(score.false_ones, 0, "{harm:?}, {file:?}");
        if harm == Harm::Nothing {
            assert_eq!(score.equal, score.whole, "{file:?}");
        } else {
            assert!(score.whole < lossless, "{harm:?} cut no launch");
            assert!(score.equal * 100 >= score.whole * 98, "{harm:?}, {file:?}");
        }
    }
}

#[test]
fn launches_are_the_rough_simulators() {
    // In these, an edge of the recording cuts the only launch of a superkernel.
    check([13, 79, 97]);
}

#[test]
#[ignore = "it takes minutes"]
fn launches_are_the_rough_simulators_over_200_seeds() {
    let first = std::env::var("FIRST_SEED").map_or(0, |it| it.parse().unwrap());
    check(first..first + 200);
}
