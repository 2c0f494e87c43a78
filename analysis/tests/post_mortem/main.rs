//! Recordings that end in mid-launch, against what the simulator knows to have happened.

mod cores;
mod no_hang;
mod ranks;
mod stopped;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skprof_analysis::{
    AwaitedKind, CoreId, LaunchFate, LossCause, NodeId, OpenOptions, Rank, Run, SnapshotReason,
    Summary, SummaryOptions, Unfinished,
};
use skprof_formats::data::{
    DeviceTime, Exception, Gap, GapCause, Name, Record, SaveReason, ScopeId, WallTime,
};
use skprof_formats::simulated::{self, Detail, RankRecording};
use skprof_sim::Workload;
use skprof_sim::job::{Job, Stall, Truth, Work};
use stopped::{Cache, Fault, SILENT_NS, cut, hang, save, summarize, summarize_traces};

fn job(seed: u64, ranks: usize) -> Truth {
    Job { ranks, steps: 6, layers: 1, batch_sizes: vec![8], ..Job::seeded(seed) }.run()
}

fn text(summary: &Summary) -> String {
    let opening = summary.opening().unwrap();
    format!("{}\n{}", opening.title, opening.sentences.join("\n"))
}

fn assert_is_launch(found: &Unfinished, truth: &Truth, fault: &Fault) {
    let launch = fault.launch(truth);
    assert_eq!(found.rank, Rank(fault.rank as u32));
    assert_eq!(found.superkernel, ScopeId(launch.sk_id.into()));
    assert_eq!(found.step, Some(launch.step as u32 + 1));
}

/// Whether a reading has the true node, and the true core or a block that may be on it.
fn has_true_reading(found: &Unfinished, fault: &Fault) -> bool {
    let mut readings = found.readings.iter().filter(|it| it.node == Some(fault.node));
    readings.any(|it| it.cores.contains(&fault.core) || it.unplaced_blocks > 0)
}

#[test]
fn a_slow_step_leads_with_its_cause_on_whichever_rank_noticed() {
    let healthy = Job { steps: 24, ..job(5, 3).job };
    let model = healthy.run().models.remove(0);
    let fused =
        model.tasks.iter().enumerate().filter(|it| matches!(it.1.work, Work::Superkernel(_)));
    let task = fused.map(|(at, _)| at).nth(2).unwrap();
    let stall = Stall { rank: 2, step: 17, task, duration_ns: 900_000 };
    let truth = Job { stall: Some(stall), ..healthy }.run();
    // The recorder may take a step to begin and end some launches earlier.
    for (origin, shift) in [(0, 0), (2, 0), (2, 3)] {
        let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
        let step = &truth.ranks[origin].steps[17].launches;
        let launches = &truth.ranks[origin].launches[step.start - shift..step.end - shift];
        let end_ns = launches.iter().map(|it| it.end_ns).max().unwrap();
        let step_ns = end_ns - launches[0].start_ns;
        let reason =
            SaveReason::SlowStep { model: Name::new(&model.id), step_ns, usual_ns: 400_000 };
        save(&mut ranks, origin, reason, 0);
        for rank in &mut ranks {
            rank.snapshot.as_mut().unwrap().device_time = Some(DeviceTime::from_ns(end_ns));
        }
        let summary = summarize(&ranks);
        let reason = &summary.snapshot.as_ref().unwrap().reason;
        let SnapshotReason::SlowStep { step, explanation: Some(slow), .. } = reason else {
            panic!("{reason:?}");
        };
        assert!((slow.cause.excess_ns / stall.duration_ns as f64 - 1.0).abs() < 0.05, "{slow:?}");
        assert_eq!((*step, slow.rank, slow.step), (Some(18), Rank(2), 18));
        let text = text(&summary);
        assert!(text.starts_with(&format!("Slow step on rank {origin}: step 18")), "{text}");
        assert!(text.contains("a gap of") && text.contains("ranks 0-1 waited"), "{text}");
    }
}

#[test]
fn the_answer_is_the_same_with_an_index_and_without() {
    for seed in 0..4 {
        let truth = Job { steps: 30, ..job(seed, 2).job }.run();
        let fault = Fault::drawn(&truth, seed);
        let mut ranks = fault.recordings(&truth, Detail::Queues);
        Cache::HoldsSome(seed).withhold(&mut ranks);
        hang(&mut ranks, 0);
        let [folder, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for rank in &ranks {
            rank.write_capture(folder.path()).unwrap();
        }
        let mut options = OpenOptions::default();
        options.cache = Some(cache.path().into());
        let indexed = [(); 2].map(|()| {
            let run = Run::open([folder.path()], &options, &()).unwrap();
            run.summary(&SummaryOptions::default(), &()).unwrap()
        });
        assert_eq!(std::fs::read_dir(cache.path().join("index")).unwrap().count(), 2);

        // So few records get no index. Only the numbers of steps and launches then differ.
        for (recording, rank) in ranks.iter_mut().zip(&truth.ranks) {
            let from = DeviceTime::from_ns(rank.steps[24].start_ns);
            for records in &mut recording.cores {
                records.retain(|it| it.start >= from);
            }
        }
        let scanned = summarize(&ranks);
        assert!(scanned.ranks.iter().all(|it| it.records < 1 << 14));
        let answer = |summary: &Summary| {
            let mut unfinished = summary.unfinished.clone();
            for launch in &mut unfinished {
                (launch.launch, launch.step) = (None, None);
            }
            let next: Vec<_> = summary.stops.iter().map(|it| it.next_superkernel).collect();
            format!("{unfinished:?} {next:?} {:?}", summary.missed_collective)
        };
        assert_eq!(text(&indexed[0]), text(&indexed[1]));
        assert_eq!(answer(&indexed[1]), answer(&scanned));
    }
}
