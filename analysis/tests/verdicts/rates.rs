//! How often the gate trips on like runs, and on a step that is 5% slower.

use fastrand::Rng;
use rayon::prelude::*;
use skprof_analysis::{Comparison, Verdict};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::Job;

use crate::runs::{Saved, Timeline, noise};

const SLOWDOWN: f64 = 1.05;
const SLOWED_ROW: usize = 300;

#[derive(Clone, Copy, Debug)]
enum Scenario {
    /// Ten steps of 637 superkernels. Each launch has 3% noise, and each step this much on top.
    Wide { step_noise: f64 },
    /// The same with no such noise, where only one superkernel gets slower, and by this factor.
    OneRow { slowdown: f64 },
    /// The profiler's tables of a simulated server: 4 ranks, and 36 steps of 3 batch sizes.
    ServerTables,
    /// Captures of the same, cut down to 2 ranks and one layer.
    ServerCaptures,
}

impl Scenario {
    /// Runs of one `job` differ in their noise and, in a server, their devices, ids and traffic.
    fn run(self, job: u64, seed: u64, is_slower: bool) -> Saved {
        let job = Job { seed, ..Job::seeded(job) };
        let if_slower = |factor: f64| if is_slower { factor } else { 1.0 };
        let slowdown = if_slower(SLOWDOWN);
        match self {
            Self::Wide { step_noise } => wide(seed, step_noise, |_| slowdown),
            Self::OneRow { slowdown } => {
                wide(seed, 0.0, |at| if at == SLOWED_ROW { if_slower(slowdown) } else { 1.0 })
            }
            Self::ServerTables => server(&job, slowdown, true),
            Self::ServerCaptures => server(&Job { ranks: 2, layers: 1, ..job }, slowdown, false),
        }
    }
}

/// `slowdown` gives the factor of the superkernel at each position.
fn wide(seed: u64, step_noise: f64, slowdown: impl Fn(usize) -> f64) -> Saved {
    let superkernel =
        |at: u32| format!("Op{}:{}", char::from(b'A' + (at % 8) as u8), 20 + at % 8 * 15);
    let step = (0..637).map(superkernel).collect::<Vec<_>>().join(" ");
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..));
    let mut timeline = Timeline::default();
    for _ in 0..10 {
        let common = noise(step_noise, &mut rng);
        let mut slowdowns = (0..).map(&slowdown);
        let factor = || common * slowdowns.next().unwrap() * noise(0.03, &mut rng);
        timeline.step(48, &step, 300, factor);
    }
    Saved::file(timeline.csv())
}

fn server(job: &Job, slowdown: f64, as_tables: bool) -> Saved {
    let mut truth = job.run();
    let stretch =
        |time: &mut u64, zero: u64| *time = zero + ((*time - zero) as f64 * slowdown) as u64;
    for rank in &mut truth.ranks {
        let zero_ns = rank.tasks[0].start_ns;
        for task in &mut rank.tasks {
            stretch(&mut task.start_ns, zero_ns);
            stretch(&mut task.end_ns, zero_ns);
        }
        let zero_ticks = zero_ns / job.chip.ns_per_tick();
        for event in rank.launches.iter_mut().flat_map(|launch| &mut launch.events) {
            stretch(&mut event.start_ticks, zero_ticks);
            stretch(&mut event.end_ticks, zero_ticks);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    if as_tables {
        for rank in 0..job.ranks {
            truth.write_profiler_folder(rank, folder.path()).unwrap();
        }
    } else {
        for rank in RankRecording::all(&truth, Detail::Nodes) {
            rank.write_capture(folder.path()).unwrap();
        }
    }
    Saved::folder(folder)
}

/// What the gate did with some pairs of runs.
#[derive(Debug, Default)]
struct Outcomes {
    tripped: u64,
    /// It could judge too little.
    failed: u64,
    /// Some row regressed by CANN's rule.
    with_regressed_row: u64,
}

impl Outcomes {
    fn of(comparison: &Comparison) -> Self {
        let gate = comparison.gate();
        Self {
            tripped: gate.as_ref().is_ok_and(|gate| gate.tripped).into(),
            failed: gate.is_err().into(),
            with_regressed_row: (comparison.count(Verdict::Regressed) > 0).into(),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            tripped: self.tripped + other.tripped,
            failed: self.failed + other.failed,
            with_regressed_row: self.with_regressed_row + other.with_regressed_row,
        }
    }
}

/// The outcomes of so many like pairs, and of as many whose second run is slower.
fn measure(scenario: Scenario, pairs: u64) -> (Outcomes, Outcomes) {
    let trial = |job: u64| {
        let base = scenario.run(job, 3 * job, false);
        let like = scenario.run(job, 3 * job + 1, false);
        let slower = scenario.run(job, 3 * job + 2, true);
        (Outcomes::of(&like.against(&base)), Outcomes::of(&slower.against(&base)))
    };
    let trials = (0..pairs).into_par_iter().map(trial);
    trials.reduce(Default::default, |a, b| (a.0.and(b.0), a.1.and(b.1)))
}

#[test]
fn noisy_rows_do_not_trip_the_gate_and_a_slower_step_does() {
    let (like, slower) = measure(Scenario::Wide { step_noise: 0.0 }, 12);
    assert!(like.with_regressed_row >= 6, "the noise is too small to test anything: {like:?}");
    assert_eq!((like.tripped, like.failed, slower.tripped), (0, 0, 12));
}

#[test]
fn one_much_slower_row_stands_out_among_hundreds() {
    let (like, slower) = measure(Scenario::OneRow { slowdown: 1.5 }, 3);
    assert_eq!((like.tripped, slower.tripped), (0, 3));
}

#[test]
fn a_rough_server_trips_the_gate_only_when_it_is_slower() {
    for (scenario, pairs) in [(Scenario::ServerTables, 6), (Scenario::ServerCaptures, 2)] {
        let (like, slower) = measure(scenario, pairs);
        assert_eq!((like.tripped, like.failed, slower.tripped), (0, 0, pairs), "{scenario:?}");
    }
}

fn print_rates(scenario: Scenario, pairs: u64) -> (Outcomes, Outcomes) {
    let (like, slower) = measure(scenario, pairs);
    println!("{scenario:?}, {pairs} pairs\n  like    {like:?}\n  slower  {slower:?}");
    (like, slower)
}

#[test]
#[ignore = "takes minutes; it gives the figures in docs/diff.md"]
fn many_pairs_of_wide_steps() {
    let (like, slower) = print_rates(Scenario::Wide { step_noise: 0.0 }, 1000);
    assert!(like.tripped <= 10);
    assert_eq!(slower.tripped, 1000);

    let noisier = [0.01, 0.03].map(|step_noise| Scenario::Wide { step_noise });
    let one_row = [1.1, 1.2].map(|slowdown| Scenario::OneRow { slowdown });
    for scenario in noisier.into_iter().chain(one_row) {
        assert!(print_rates(scenario, 200).0.tripped <= 2);
    }
}

#[test]
#[ignore = "takes minutes; it gives the figures in docs/diff.md"]
fn many_pairs_of_servers() {
    let found = [Scenario::ServerTables, Scenario::ServerCaptures].map(|it| print_rates(it, 200));
    for (like, slower) in found {
        assert!(like.tripped <= 2);
        assert_eq!(slower.tripped + slower.failed, 200, "a slower run passed");
    }
}
