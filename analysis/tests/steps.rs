//! Where a simulated job's steps go, and why one was slow, against what really happened.

mod simulated;

use simulated::{Files, summarize_folder};
use skprof_analysis::{
    CautionKind, FindingFacts, FindingKind, PartKind, Rank, StepCauseKind, Summary, SummaryOptions,
};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Plant, Stall, Truth, Work};

const STALL_NS: u64 = 30_000_000;
/// The position of each graph's third superkernel. An unfused attention kernel comes before it.
const PROJECTION: usize = 4;

fn summarize(files: Files, truth: &Truth) -> Summary {
    files.summarize(truth, &SummaryOptions::default())
}

/// A job of one graph in which rank 2 stalls before a task, in a step that follows no prefill.
fn stalled(seed: u64, task: usize) -> (Truth, u32) {
    let job = Job { batch_sizes: vec![8], steps: 16, ..Job::seeded(seed) };
    let healthy = job.run();
    let step = (6..).find(|&at| !healthy.ranks[0].steps[at].follows_prefill).unwrap();
    let stall = Stall { rank: 2, step, task, duration_ns: STALL_NS };
    (Job { stall: Some(stall), ..job }.run(), step as u32 + 1)
}

fn assert_near(actual: f64, expected: f64, share: f64) {
    assert!((actual - expected).abs() <= expected.abs() * share, "{actual} is not {expected}");
}

#[test]
fn each_models_parts_add_up_to_its_periods() {
    let truth = Job::seeded(3).run();
    for files in Files::ALL {
        let summary = summarize(files, &truth);
        let graphs: Vec<_> = summary.models.iter().filter(|it| it.model != "eager").collect();
        assert_eq!(graphs.len(), 3);
        for model in &graphs {
            let account = model.account.as_ref().unwrap();
            let sum_ns: i64 = account.parts.iter().map(|part| part.total_ns).sum();
            assert_eq!(sum_ns as u64, model.period.total_ns, "{files:?}");
            assert_eq!(account.is_joined, files == Files::Joined);
            assert_eq!(model.network, graphs[0].model, "{files:?}");
        }
        let eager = summary.models.iter().find(|it| it.model == "eager");
        assert!(eager.is_none_or(|it| it.network == "eager"));
    }
}

#[test]
fn gaps_are_named_by_the_graph_and_timed_by_the_profiler() {
    let truth = Job { batch_sizes: vec![16], ..Job::seeded(1) }.run();
    let mean_ns = |files, kind, name: &str| {
        let summary = summarize(files, &truth);
        let model = summary.models.iter().find(|it| it.model != "eager").unwrap();
        let account = model.account.as_ref().unwrap();
        let part = account.parts.iter().find(|it| it.kind == kind && it.name == name);
        part.unwrap_or_else(|| panic!("{name} in {account:#?}")).total_ns as f64
            / account.steps as f64
    };
    let attention = "FusedInferAttentionScore";
    let true_ns = 2.0 * 37_000.0;
    assert_near(mean_ns(Files::Profiler, PartKind::Kernel, attention), true_ns, 0.1);
    assert_near(mean_ns(Files::Joined, PartKind::Kernel, attention), true_ns, 0.1);
    assert_near(mean_ns(Files::Recorded, PartKind::Gap, attention), true_ns, 0.2);
    assert!(mean_ns(Files::Stock, PartKind::Gap, "") > true_ns);
}

#[test]
fn a_stall_is_followed_from_the_waiting_ranks_to_its_gap() {
    for (seed, files) in (0..).zip(Files::ALL) {
        let (truth, step) = stalled(seed, PROJECTION);
        let summary = summarize(files, &truth);
        let slow = &summary.slowest_steps[0];
        assert_eq!((slow.rank, slow.step, slow.cause.kind), (Rank(2), step, StepCauseKind::Gap));
        assert_eq!(slow.waiting_ranks, [0, 1, 3].map(Rank), "{files:?}");
        assert_near(slow.excess_ns, STALL_NS as f64, 0.01);
        let model = &truth.models[0];
        let Work::Superkernel(position) = model.tasks[PROJECTION].work else { panic!() };
        assert_eq!(
            slow.cause.superkernel.0,
            u32::from(model.superkernels[position].superkernel.id)
        );
        // The other ranks' long collectives are no findings of their own.
        let kinds: Vec<_> = summary.findings.iter().map(|it| it.kind).collect();
        assert_eq!(kinds, [FindingKind::Stall], "{files:?}");
    }
}

#[test]
fn time_before_a_step_may_be_an_idle_server() {
    let (mut truth, step) = stalled(4, 0);
    truth.ranks = vec![truth.ranks.swap_remove(2)];
    let summary = summarize(Files::Recorded, &truth);
    let slow = &summary.slowest_steps[0];
    assert_eq!((slow.step, slow.cause.kind), (step, StepCauseKind::BetweenSteps));
    assert!(slow.stands_out && slow.cause.may_be_idle);
    assert!(slow.describe().contains("idle server"));
}

#[test]
fn a_rank_that_others_waited_for_between_steps_was_not_idle() {
    let (truth, step) = stalled(4, 0);
    let summary = summarize(Files::Stock, &truth);
    let slow = &summary.slowest_steps[0];
    assert_eq!(
        (slow.rank, slow.step, slow.cause.kind),
        (Rank(2), step, StepCauseKind::BetweenSteps)
    );
    assert!(!slow.cause.may_be_idle);
    assert_eq!(summary.findings[0].kind, FindingKind::Stall);
}

#[test]
fn the_culprit_is_found_without_anchors_when_ranks_lost_different_steps() {
    let (mut truth, step) = stalled(5, PROJECTION);
    for (rank, lost) in truth.ranks.iter_mut().zip([&[0, 1][..], &[3], &[2, 13], &[]]) {
        rank.launches.retain(|launch| !lost.contains(&launch.step));
    }
    let folder = tempfile::tempdir().unwrap();
    for mut rank in RankRecording::all(&truth, Detail::Names) {
        rank.anchors.clear();
        rank.write_capture(folder.path()).unwrap();
    }
    let summary = summarize_folder(folder.path(), &SummaryOptions::default());

    let slow = &summary.slowest_steps[0];
    // That rank counts only the steps that it kept.
    assert_eq!((slow.rank, slow.step, slow.cause.kind), (Rank(2), step - 1, StepCauseKind::Gap));
    assert_eq!(slow.waiting_ranks, [0, 1, 3].map(Rank));
    let caution = summary.cautions.iter().find(|it| it.kind == CautionKind::StepsMissing);
    assert!(caution.unwrap().message.contains("ranks 1-2"), "{caution:?}");
}

#[test]
fn a_late_rank_is_followed_to_the_time_before_its_steps() {
    let truth = Job { plant: Some(Plant::LateRank), ..Job::seeded(2) }.run();
    let summary = summarize(Files::Stock, &truth);
    assert!(summary.collectives.as_ref().unwrap().by_durations);
    let FindingFacts::LateRank { rank, ref longer_part, .. } = summary.findings[0].facts else {
        panic!("{:#?}", summary.findings)
    };
    assert_eq!(Some(rank.0 as usize), truth.planted.unwrap().rank);
    assert_eq!(longer_part.as_ref().unwrap().kind, PartKind::BetweenSteps);
    assert!(summary.findings[0].advice.as_ref().unwrap().contains("taskset"));
}

#[test]
fn a_prefill_between_steps_is_other_work_and_no_stall() {
    let truth = Job { ranks: 1, batch_sizes: vec![8], ..Job::seeded(1) }.run();
    let summary = summarize(Files::Joined, &truth);
    let slow = &summary.slowest_steps[0];
    assert!(truth.ranks[0].steps[slow.step as usize - 1].follows_prefill);
    assert!(slow.cause.other_work_ns > 0 && !slow.cause.may_be_idle);
    assert!(summary.findings.is_empty());
}

#[test]
fn one_step_is_set_against_the_typical_one_on_the_rank_that_caused_it() {
    let (truth, step) = stalled(6, PROJECTION);
    let mut options = SummaryOptions::default();
    options.filter.steps = vec![step..=step];
    let summary = Files::Recorded.summarize(&truth, &options);
    let [detail] = &summary.step[..] else { panic!("{:?}", summary.step) };
    assert_eq!(detail.rank, Rank(2));
    let sum_ns: i64 = detail.parts.iter().map(|it| it.part.total_ns).sum();
    assert_eq!(Some(sum_ns as u64), detail.period_ns);
    let grown: Vec<_> = detail.parts.iter().filter(|it| it.growth_ns() > 1e6).collect();
    assert_eq!(grown.len(), 1);
    assert_eq!(grown[0].part.name, "FusedInferAttentionScore");
    assert_near(grown[0].growth_ns(), STALL_NS as f64, 0.01);
}
