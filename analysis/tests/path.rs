//! Critical paths and predictions, against the simulator run with the change.
//!
//! docs/verification.md has the figures that this prints:
//!
//! ```text
//! SEEDS=20 cargo test --release -p skprof-analysis --test path -- --nocapture
//! ```

mod simulated;

use simulated::Files;
use skprof_analysis::{CriticalPath, OpenOptions, PartKind, Rank, Run, SummaryOptions};
use skprof_sim::job::{Job, Plant, Retimed, Truth};

const MOST_ERROR_SHARE: f64 = 0.1;
/// A change of less than this in a step of about 700 us is none.
const NOTHING_NS: f64 = 100.0;

fn one_graph(seed: u64) -> Job {
    Job { batch_sizes: vec![16], steps: 12, ..Job::seeded(seed) }
}

fn path_of(files: Files, truth: &Truth, what_if: Option<&str>) -> CriticalPath {
    let mut options = SummaryOptions::default();
    options.critical_path = true;
    options.what_if.extend(what_if.map(|text| text.parse().unwrap()));
    let paths = files.summarize(truth, &options).critical_paths.unwrap();
    paths.into_iter().find(|path| path.model != "eager").unwrap()
}

fn mean_step_ns(truth: &Truth) -> f64 {
    let steps = &truth.ranks[0].steps;
    steps.iter().map(|step| (step.end_ns - step.start_ns) as f64).sum::<f64>() / steps.len() as f64
}

#[test]
fn the_path_adds_up_to_the_steps_exactly() {
    for (seed, files) in (0..).zip(Files::ALL) {
        let path = path_of(files, &one_graph(seed).run(), None);
        assert_eq!(path.joined_ranks, 4, "{files:?}");
        assert_eq!(path.knows_queues, matches!(files, Files::Recorded | Files::Joined));
        assert_eq!(path.parts.iter().map(|it| it.total_ns).sum::<i64>() as u64, path.total_ns);
        assert_eq!(path.ranks.iter().map(|it| it.total_ns).sum::<u64>(), path.total_ns);
    }
}

#[test]
fn the_path_runs_on_the_slow_rank() {
    let truth = Job { plant: Some(Plant::SlowRank), ..one_graph(1) }.run();
    let slow = Rank(truth.planted.as_ref().unwrap().rank.unwrap() as u32);
    for files in [Files::Recorded, Files::Stock] {
        let path = path_of(files, &truth, None);
        assert_eq!(path.ranks[0].rank, slow);
        // It ends on the first rank, and before the first collective the hosts decide.
        let legs = path.example.split(|leg| leg.part.kind == PartKind::Communication);
        let stretches: Vec<_> = legs.filter_map(|legs| Some(legs.last()?.rank)).collect();
        assert!(stretches[2..4].iter().all(|&rank| rank == slow), "{files:?}: {stretches:?}");
    }
}

#[test]
fn what_fusion_serialised_is_shown_only_where_it_did() {
    let pairs = |job: Job| {
        let path = path_of(Files::Recorded, &job.run(), None);
        let pairs = path.serialised.unwrap().into_iter().filter(|it| it.on_different_cores);
        pairs.map(|it| it.operators).collect::<Vec<_>>()
    };
    assert_eq!(pairs(one_graph(2)), Vec::<[String; 2]>::new());
    let serialised = pairs(Job { plant: Some(Plant::SerialisedNodes), ..one_graph(2) });
    assert_eq!(serialised.len(), 1);
}

const RECORDINGS: &[Files] = &[Files::Recorded, Files::Joined, Files::Stock];

/// Each operator with its change in percent, and the files that can predict it.
const CHANGES: [(&str, i32, &[Files]); 9] = [
    ("SparseFlashAttention", -20, RECORDINGS),
    ("GroupedMatmul", -20, RECORDINGS),
    ("MlaPrologV3", 30, RECORDINGS),
    ("aiv_all_reduce_float", -20, RECORDINGS),
    // Its neighbour takes over the path, so only part of the change is gained.
    ("QuantBatchMatmulV3", -80, RECORDINGS),
    // These run beside something longer.
    ("DynamicQuant", -20, RECORDINGS),
    ("DequantSwigluQuant", -50, RECORDINGS),
    // These are not fused.
    ("FusedInferAttentionScore", -20, &[Files::Profiler, Files::Joined]),
    ("Cast", -50, &[Files::Profiler, Files::Joined]),
];

#[test]
fn predictions_are_within_a_tenth_of_the_true_change() {
    let seeds: u64 = std::env::var("SEEDS").map_or(1, |it| it.parse().unwrap());
    let mut misses = Vec::new();
    for (operator, percent, sorts) in CHANGES {
        for &files in sorts {
            let mut worst = (0.0, 0.0);
            for seed in 0..seeds {
                let truth = one_graph(seed).run();
                let retimed = Retimed { operator, factor: 1.0 + f64::from(percent) / 100.0 };
                let changed = Job { retimed: Some(retimed), ..one_graph(seed) }.run();
                let true_ns = mean_step_ns(&changed) - mean_step_ns(&truth);
                let what_if = format!("{operator}={percent:+}%");
                let prediction = path_of(files, &truth, Some(&what_if)).prediction.unwrap();
                // Names alone cannot tell early start from overlap, and the prediction says so.
                if truth.job.early_start
                    && prediction.change_if_overlap_is_waiting_ns.is_some()
                    && files == Files::Stock
                {
                    continue;
                }
                let error_ns = (prediction.change_ns - true_ns).abs();
                if error_ns >= worst.0 {
                    worst = (error_ns, true_ns);
                }
                if error_ns > (true_ns.abs() * MOST_ERROR_SHARE).max(NOTHING_NS) {
                    misses.push(format!("{what_if}, {files:?}, seed {seed}"));
                }
            }
            println!(
                "{operator} {percent:+}%, {files:?}: off by {:.0} ns of {:.0}",
                worst.0, worst.1
            );
        }
    }
    assert_eq!(misses, Vec::<String>::new());
}

#[test]
fn an_operator_without_a_time_is_refused_and_not_called_off_the_path() {
    let folder = tempfile::tempdir().unwrap();
    Files::Recorded.write(&Job { ranks: 1, ..one_graph(1) }.run(), folder.path());
    let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
    let refusal = |text: &str| {
        let mut options = SummaryOptions::default();
        options.what_if = vec![text.parse().unwrap()];
        run.summary(&options, &()).unwrap_err().to_string()
    };
    assert!(refusal("Cast=-5%").contains("give the profiler's output"));
    assert!(refusal("matmul=-5%").contains("such as GroupedMatmul"));
}

#[test]
fn a_kernel_after_the_last_superkernel_is_part_of_the_predicted_step() {
    let truth = one_graph(1).run();
    let prediction = path_of(Files::Joined, &truth, Some("MatMulV2=-50%")).prediction.unwrap();
    let changed =
        Job { retimed: Some(Retimed { operator: "MatMulV2", factor: 0.5 }), ..one_graph(1) };
    let true_ns = mean_step_ns(&changed.run());
    assert!((prediction.new_step_ns / true_ns - 1.0).abs() < 0.02, "{prediction:?}, {true_ns}");
}
