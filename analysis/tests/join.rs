//! A recording together with the profiler's output, of the same simulated run and of others.

mod simulated;

use std::path::Path;

use serde_json::Value;
use simulated::{Files, summarize_folder};
use skprof_analysis::{
    CautionKind, Destination, ExportFormat, ExportOptions, OpenOptions, PartKind, Run, Summary,
    SummaryOptions, Table, Warnings,
};
use skprof_sim::job::{Job, Plant, Stall, Truth, Work};

fn job(seed: u64) -> Truth {
    Job { ranks: 2, batch_sizes: vec![16], steps: 12, ..Job::seeded(seed) }.run()
}

fn both(recorded: &Truth, profiled: &Truth) -> Summary {
    let folder = tempfile::tempdir().unwrap();
    Files::Recorded.write(recorded, folder.path());
    Files::Profiler.write(profiled, folder.path());
    summarize_folder(folder.path(), &SummaryOptions::default())
}

fn cautions(summary: &Summary) -> Vec<CautionKind> {
    summary.cautions.iter().map(|caution| caution.kind).collect()
}

fn export(folder: &Path, format: ExportFormat, options: &ExportOptions) -> String {
    let out = tempfile::NamedTempFile::new().unwrap();
    let run = Run::open([folder], &OpenOptions::default(), &()).unwrap();
    run.export(format, options, &Destination::Path(out.path().into()), &()).unwrap();
    std::fs::read_to_string(out.path()).unwrap()
}

#[test]
fn the_join_keeps_launches_and_periods_and_fills_the_gaps() {
    let truth = job(1);
    let [alone, joined] =
        [Files::Recorded, Files::Joined].map(|it| it.summarize(&truth, &SummaryOptions::default()));
    assert_eq!(cautions(&joined), []);
    assert_eq!(joined.launches, alone.launches);
    assert_eq!(joined.joins.iter().map(|it| it.agreeing_launches).sum::<u64>(), alone.launches);

    let [alone, joined] = [&alone.models[0], &joined.models[0]];
    assert_eq!(
        (joined.period.total_ns, joined.busy_share),
        (alone.period.total_ns, alone.busy_share)
    );
    let budget = joined.budget;
    assert_eq!(
        budget.compute_ns + budget.communication_ns + budget.unseen_ns,
        joined.times.total_ns
    );
    // What is left unseen is the pauses between tasks.
    assert!(budget.unseen_ns * 2 < alone.budget.unseen_ns, "{budget:?}");
}

#[test]
fn either_may_cover_only_some_steps() {
    let whole = job(2);
    let mut short = whole.clone();
    for rank in &mut short.ranks {
        rank.tasks.retain(|task| task.step.is_some_and(|step| (5..9).contains(&step)));
        rank.launches.retain(|launch| (5..9).contains(&launch.step));
    }
    let launches = short.ranks[0].launches.len() as u64;
    for summary in [both(&whole, &short), both(&short, &whole)] {
        assert_eq!(cautions(&summary), []);
        assert!(
            summary.joins.iter().all(|it| it.agreeing_launches == launches),
            "{:?}",
            summary.joins
        );
        // The first of the four lacks the time before it.
        assert_eq!(summary.models[0].account.as_ref().unwrap().steps, 2 * 3);
    }
}

#[test]
fn another_run_of_the_same_graphs_is_not_joined() {
    let recorded = job(3);
    // One more rank draws other jitter, and changes nothing else.
    let mut other = Job { ranks: 3, ..recorded.job.clone() }.run();
    other.ranks.pop();
    let summary = both(&recorded, &other);
    assert_eq!(cautions(&summary), [CautionKind::NotJoined]);
    assert!(summary.joins.iter().all(|it| !it.is_joined));
    assert!(!summary.models[0].account.as_ref().unwrap().is_joined);
}

#[test]
fn a_launch_on_which_they_differ_is_named() {
    let recorded = job(4);
    let mut profiled = recorded.clone();
    let tasks = profiled.ranks[1].tasks.iter_mut();
    let task = tasks.filter(|it| matches!(it.work, Work::Superkernel(_))).nth(40).unwrap();
    task.end_ns += 30_000;
    let summary = both(&recorded, &profiled);
    assert_eq!(cautions(&summary), [CautionKind::JoinDisagrees]);
    assert_eq!(Vec::from_iter(summary.joins.iter().map(|it| it.disagreeing_launches)), [0, 1]);
    let id = summary.joins[1].first_disagreeing.unwrap();
    assert_eq!(id.sk_id().0, u32::from(recorded.ranks[1].launches[40].sk_id));
}

#[test]
fn a_slow_unfused_kernel_is_the_cause_of_its_gap() {
    const EXTRA_NS: u64 = 2_000_000;
    let stall = Stall { rank: 0, step: 6, task: 4, duration_ns: EXTRA_NS };
    let mut truth = Job { ranks: 1, stall: Some(stall), ..job(5).job }.run();
    let cause = |truth: &Truth| {
        let summary = both(truth, truth);
        let slow = summary.slowest_steps.into_iter().find(|it| it.step == 7).unwrap();
        let part = slow.cause.profiled.unwrap();
        assert_eq!(summary.findings[0].advice.is_some(), part.kind == PartKind::Idle);
        (part.kind, part.name)
    };
    assert_eq!(cause(&truth), (PartKind::Idle, String::new()));
    let before = truth.ranks[0].tasks.iter_mut().find(|it| (it.step, it.id) == (Some(6), 3));
    before.unwrap().end_ns += EXTRA_NS;
    assert_eq!(cause(&truth), (PartKind::Kernel, "FusedInferAttentionScore".into()));
}

#[test]
fn a_timeline_has_the_unfused_kernels_between_the_superkernels() {
    let folder = tempfile::tempdir().unwrap();
    Files::Joined.write(&Job { ranks: 1, steps: 3, ..job(6).job }.run(), folder.path());
    let mut options = ExportOptions::default();
    options.filter.steps = vec![2..=2];
    let trace: Value =
        serde_json::from_str(&export(folder.path(), ExportFormat::Json, &options)).unwrap();
    let events = trace.as_array().unwrap();
    let start_us = |event: &Value| event["ts"].as_f64().unwrap();
    let named =
        |name: &str| Vec::from_iter(events.iter().filter(|it| it["name"] == name).map(start_us));
    let first = |name| named(name).into_iter().fold(f64::INFINITY, f64::min);
    assert_eq!(named("FusedInferAttentionScore").len(), 2);
    assert!(first("SparseFlashAttention") < first("FusedInferAttentionScore"));
    assert!(first("FusedInferAttentionScore") < first("QuantBatchMatmulV3"));
}

#[test]
fn the_steps_table_has_the_summarys_steps() {
    let truth = job(7);
    let mut options = ExportOptions::default();
    options.table = Table::Steps;
    for files in Files::ALL {
        let folder = tempfile::tempdir().unwrap();
        files.write(&truth, folder.path());
        let summary = summarize_folder(folder.path(), &SummaryOptions::default());
        let model = summary.models.iter().find(|it| it.model != "eager").unwrap();
        let text = export(folder.path(), ExportFormat::Csv, &options);
        let mut lines = text.lines().map(|line| Vec::from_iter(line.split(',')));
        let titles = lines.next().unwrap();
        let column = |name| titles.iter().position(|&it| it == name).unwrap();
        let rows: Vec<_> = lines.filter(|row| row[column("model")] == model.model).collect();
        let sum = |name| rows.iter().map(|row| row[column(name)].parse().unwrap_or(0)).sum::<u64>();
        assert_eq!(rows.len(), 2 * 12, "{files:?}");
        assert!(rows.iter().all(|row| row[column("complete")] == "true"));
        assert_eq!(sum("duration_ns"), model.times.total_ns);
        assert_eq!(sum("period_ns"), model.period.total_ns);
        assert_eq!(sum("unseen_ns"), model.budget.unseen_ns, "{files:?}");
    }
}

#[test]
fn a_damaged_table_among_recordings_is_not_passed_over_in_silence() {
    let folder = tempfile::tempdir().unwrap();
    Files::Recorded.write(&Job { ranks: 1, steps: 2, ..job(8).job }.run(), folder.path());
    std::fs::write(folder.path().join("kernel_details.csv"), "damaged").unwrap();
    let warnings = Warnings::default();
    Run::open([folder.path()], &OpenOptions::default(), &warnings).unwrap();
    assert!(warnings.take()[0].to_string().contains("kernel_details.csv: it is not joined"));
}

#[test]
fn ranks_that_meet_only_in_unfused_collectives_are_tied_by_the_table() {
    let mut truth = Job { plant: Some(Plant::SlowRank), ranks: 3, ..job(9).job }.run();
    let slow = truth.planted.as_ref().unwrap().rank.unwrap() as u32;
    // Under another name, the fused collectives are none.
    let superkernels = truth.models.iter_mut().flat_map(|model| &mut model.superkernels);
    for node in superkernels.flat_map(|it| it.superkernel.nodes.iter_mut().flatten()) {
        node.name = node.name.replace("all_reduce", "sum");
    }
    let folder = tempfile::tempdir().unwrap();
    Files::Stock.write(&truth, folder.path());
    Files::Profiler.write(&truth, folder.path());
    let mut options = SummaryOptions::default();
    options.critical_path = true;
    let summary = summarize_folder(folder.path(), &options);
    let row = &summary.collectives.unwrap().rows[0];
    assert!(row.is_before_superkernel && row.last_rank.0 == slow, "{row:?}");
    assert_eq!(summary.critical_paths.unwrap()[0].joined_ranks, 3);
}
