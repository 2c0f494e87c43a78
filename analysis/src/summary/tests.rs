use std::sync::Arc;

use skprof_formats::data::{
    Anchor, Chip, DeviceTime, HostEvent, HostEventKind, HostTime, Recording, WallTime,
};
use skprof_formats::simulated as testing;
use skprof_formats::simulated::{Detail, RankRecording, WithHost};
use skprof_sim::job::{Job, Stall};
use skprof_sim::{Plants, Workload};

use super::*;
use crate::input::Contents;
use crate::measure::Filter;
use crate::measure::simulated::{self, node, parent};
use crate::{FindingKind, Rank};

fn summarize_with(recordings: Vec<Recording>, request: Request) -> Summary {
    let request = Request { slowest: 10, several_ranks: recordings.len() > 1, ..request };
    let mut summarizer = Summarizer::default();
    for (rank, mut recording) in (0..).map(Rank).zip(recordings) {
        recording.header.process.rank = Some(rank);
        summarizer.add(
            RankReading::of(
                Contents::Records(recording.into()),
                RankLabel { rank, origin: None },
                &request,
            )
            .unwrap(),
        );
    }
    summarizer.finish(&request).unwrap().0
}

fn anchor(device_ns: u64, host_ns: u64, error_ns: u64) -> Anchor {
    Anchor {
        device: DeviceTime::from_ns(device_ns),
        host: HostTime::from_ns(host_ns),
        wall: WallTime::from_ns(host_ns + (1 << 60)),
        error_ns,
    }
}

pub(super) fn summarize(recordings: impl Into<Vec<Recording>>) -> Summary {
    summarize_with(recordings.into(), Request::default())
}

#[test]
fn a_launch_is_measured_by_the_definitions() {
    let summary = summarize([simulated::of_records([
        node(0, 0, (0, 1), 110, 150),
        node(2, 0, (0, 1), 170, 190),
        parent(0, (0, 1), 100, 200),
        node(1, 25, (0, 2), 120, 130),
        node(2, 25, (0, 2), 170, 190),
        parent(25, (0, 2), 101, 199),
        node(1, 26, (1, 2), 130, 160),
        node(2, 26, (1, 2), 170, 190),
        parent(26, (1, 2), 102, 198),
    ])]);
    let stats = &summary.superkernels[0].stats;
    assert_eq!((stats.times.total_ns, stats.overlap_ns, stats.tail_ns), (100, 30, 10));
    let nodes = stats.nodes.iter().map(|it| (it.times.total_ns, it.wait.total_ns, it.overlap_ns));
    assert_eq!(nodes.collect::<Vec<_>>(), [(40, 10, 30), (40, 0, 30), (20, 10, 0)]);
    let vector = stats.nodes[1].vector.as_ref().unwrap();
    assert_eq!((vector.imbalance, vector.straggler), (1.5, CoreId(26)));
}

#[test]
fn totals_and_steps_are_the_simulators() {
    let workload = Workload { models: 2, concurrent: true, ..Workload::default() };
    let summary = summarize([simulated::of(&workload, 6)]);
    let total_ns: u64 = workload.launches(6).map(|it| it.end_ns - it.start_ns).sum();
    assert_eq!((summary.complete, summary.launches, summary.total_ns), (true, 96, total_ns));
    assert_eq!((summary.superkernels.len(), summary.families.len()), (32, 8));
    let steps = summary.models.iter().map(|it| (it.steps, it.whole_steps, it.launches_per_step));
    assert_eq!(steps.collect::<Vec<_>>(), [(3, 3, 16); 2]);
}

#[test]
fn a_clean_workload_has_no_findings() {
    for (seed, chip) in (1..9).zip(Chip::ALL.into_iter().cycle()) {
        let (back_to_back, concurrent) = (seed & 2 != 0, seed & 4 != 0);
        let workload = Workload { chip, seed, back_to_back, concurrent, ..Workload::default() };
        let other = Workload { seed: seed + 100, ..workload.clone() };
        let summary = summarize([workload, other].map(|it| simulated::of(&it, seed * 2)));
        assert!(summary.findings.is_empty(), "{:#?}", summary.findings);
    }
}

#[test]
fn findings_are_where_they_were_planted() {
    for chip in Chip::ALL {
        let workload = Workload { chip, plants: Plants::assorted(chip, 53), ..Workload::default() };
        let mut recording = simulated::of(&workload, 10);
        let graph = testing::workload_graph(&workload.graphs()[0]);
        recording.header.names.models.values_mut().next().unwrap().graph = Some(graph.into());
        let summary = summarize([recording]);
        let mut found: Vec<_> = summary
            .findings
            .iter()
            .map(|it| (it.kind, it.place.operator.as_deref(), it.place.core.map(|core| core.0)))
            .collect();
        found.sort_unstable();
        use FindingKind::*;
        let planted = [
            (Outlier, Some("clear_ops"), None),
            (LongWait, Some("MlaPrologV3"), None),
            (Straggler, None, workload.plants.straggler),
            (IdleCores, Some("MoeGatingTopK"), None),
            (NoOverlap, Some("QuantBatchMatmulV3"), None),
        ];
        assert_eq!(found, planted);
        assert!(summary.findings.is_sorted_by(|a, b| a.stake_per_step_ns >= b.stake_per_step_ns));
        let outlier = workload.launches(10).nth(53).unwrap();
        let id = format!("r0.sk{}@{}", outlier.sk_id, outlier.start_ns - workload.start_ns);
        assert_eq!((summary.slowest[0].launch.to_string(), summary.slowest[0].step), (id, 4));
    }
}

#[test]
fn the_slow_rank_and_its_family_are_named() {
    let rank = |seed| {
        let slower = (seed == 2).then(|| ("SparseFlashAttention".into(), 15));
        let plants = Plants { slower, ..Plants::default() };
        // A longer recording must not make a rank look slow.
        simulated::of(&Workload { seed, plants, ..Workload::default() }, 8 - seed)
    };
    let summary = summarize([0, 1, 2, 3].map(rank));
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert_eq!((finding.kind, finding.place.rank), (FindingKind::SlowRank, Some(Rank(2))));
    assert!(
        matches!(finding.facts, FindingFacts::SlowRank { rank: Rank(2), ratio, .. } if ratio > 1.05)
    );
    assert_eq!(finding.title, "Rank 2 is slow");
    assert!(summary.family_name(finding.place.family.as_ref().unwrap()).contains("SparseFlash"));
    assert!(summary.collectives.unwrap().by_durations, "there are no anchors");
}

#[test]
fn with_anchors_the_late_rank_is_found_although_its_counter_is_far_behind() {
    let rank = |(seed, start_ns, host_ns): (u64, u64, u64)| {
        let workload = Workload { seed, start_ns, ..Workload::default() };
        let anchor = anchor(start_ns, host_ns, 500);
        let mut recording = simulated::of(&workload, 6);
        recording.header.anchors = vec![anchor];
        recording.header.process.host = Some("one".into());
        recording
    };
    let summary = summarize(
        [(1, 31_560_000_000, 5_000_000_000), (2, 20_000_000_000, 5_001_600_000)].map(rank),
    );
    let rows = &summary.collectives.as_ref().unwrap().rows;
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert_eq!((row.last_rank, row.last_share, row.count), (Rank(1), 1.0, 6));
        assert!((row.lag.p50_ns.unwrap() - 1.6e6).abs() < 5e3);
    }
    assert_eq!(
        (summary.findings[0].kind, summary.findings[0].place.rank),
        (FindingKind::LateRank, Some(Rank(1)))
    );
}

#[test]
fn a_stall_between_steps_is_blamed_only_on_a_range_or_call_that_fits_it() {
    const STALL_NS: u64 = 30_000_000;
    let stall = Stall { rank: 0, step: 5, task: 0, duration_ns: STALL_NS };
    let job =
        Job { ranks: 1, batch_sizes: vec![8], steps: 10, stall: Some(stall), ..Job::seeded(1) };
    let truth = job.run();
    let start_ns = truth.ranks[0].steps[5].start_ns;
    let summarize_during = |spans: &[(&str, u64)]| {
        let event = |&(name, length_ns): &(&str, u64)| {
            // The anchor puts the step's start at one minute.
            let end = HostTime::from_ns(60_000_000_000);
            let kind = match name.starts_with("aclrt") {
                true => HostEventKind::Call { end, arguments: Default::default() },
                false => HostEventKind::Range { end },
            };
            HostEvent {
                thread: 1,
                time: HostTime::from_ns(end.ns() - length_ns),
                name: name.into(),
                kind,
            }
        };
        let mut recording = RankRecording::all(&truth, Detail::Names).next().unwrap().open();
        recording.header.anchors = vec![anchor(start_ns, 60_000_000_000, 0)];
        recording.source = Arc::new(WithHost(recording.source, spans.iter().map(event).collect()));
        summarize(vec![recording])
    };
    let serve = ("serve", 100 * STALL_NS);

    let advice = |spans: &[(&str, u64)]| summarize_during(spans).findings.remove(0).advice.unwrap();
    let step = ("decode", STALL_NS);
    assert!(advice(&[step]).starts_with("Shorten `decode`"));
    assert!(!advice(&[step, ("aclrtSynchronizeStream", STALL_NS * 9 / 10)]).contains("Shorten"));

    let summary = summarize_during(&[serve]);
    assert!(summary.slowest_steps[0].cause.may_be_idle && summary.findings.is_empty());

    let summary =
        summarize_during(&[serve, ("collect", STALL_NS), ("aclrtMemcpy", STALL_NS * 2 / 3)]);
    assert!(summary.slowest_steps[0].describe().ends_with("in `collect` and `aclrtMemcpy`"));
    assert!(summary.findings[0].advice.as_ref().unwrap().starts_with("Shorten `collect`"));

    let summary = summarize_during(&[("aclrtSynchronizeStream", STALL_NS)]);
    assert!(summary.findings[0].advice.as_ref().unwrap().starts_with("See what the host did"));
}

#[test]
fn launches_are_grouped_by_the_range_that_runs_or_announces_them() {
    let workload = Workload::default();
    let step_ns = workload.step_ns();
    let group = |events: Vec<HostEvent>| {
        let mut recording = simulated::of(&workload, 4);
        recording.header.anchors = vec![anchor(workload.start_ns, step_ns, 0)];
        recording.source = Arc::new(WithHost(recording.source, events));
        let summary =
            summarize_with(vec![recording], Request { ranges: true, ..Request::default() });
        let mut rows: Vec<_> =
            summary.ranges.unwrap().into_iter().map(|it| (it.name, it.count)).collect();
        rows.sort();
        rows
    };
    let event = |name: &str, time_ns, kind| HostEvent {
        thread: 1,
        time: HostTime::from_ns(time_ns),
        name: name.into(),
        kind,
    };
    let range = |name, from_ns, end_ns| {
        event(name, from_ns, HostEventKind::Range { end: HostTime::from_ns(end_ns) })
    };
    let expected = [("(outside any range)", 16), ("decode", 32), ("prefill", 16)]
        .map(|(name, count)| (name.to_owned(), count));
    let running = vec![
        range("prefill", step_ns, 2 * step_ns - 1),
        range("decode", 2 * step_ns, 4 * step_ns - 1),
    ];
    assert_eq!(group(running), expected);
    // The host queues the first step, and while that runs, three more.
    let graph = |time_ns| event("48_1", time_ns, HostEventKind::GraphLaunch { device: 0 });
    let mut queued = vec![range("prefill", 0, 10), range("decode", step_ns + 10, step_ns + 40)];
    queued.extend([5, step_ns + 20, step_ns + 30, step_ns + 50].map(graph));
    assert_eq!(group(queued), expected);
}

#[test]
fn steps_are_split_by_the_one_phase_that_announces_them() {
    let workload = Workload::default();
    let step_ns = workload.step_ns();
    let batches: [(&[&str], Option<f64>); 6] = [
        (&["decode batch=10", "decode"], Some(10.0)),
        (&["decode batch=2"], Some(2.0)),
        (&["decode batch=2"], Some(4.0)),
        (&["decode batch=2", "draft batch=2"], None),
        (&["decode batch=many"], Some(99.0)),
        (&["decode batch=2"], None),
    ];
    let mut events = Vec::new();
    for (step, (ranges, tokens)) in (0..).zip(batches) {
        // The host is a step ahead of the device.
        let at = |ns| HostTime::from_ns(step * step_ns + ns);
        let mut add = |name: &str, ns, kind| {
            events.push(HostEvent { thread: 1, time: at(ns), name: name.into(), kind });
        };
        if let Some(tokens) = tokens {
            add("tokens", 20, HostEventKind::Counter(tokens));
        }
        add("48_1", 30, HostEventKind::GraphLaunch { device: 0 });
        for name in ranges {
            add(name, 10, HostEventKind::Range { end: at(40) });
        }
    }
    let mut recording = simulated::of(&workload, 6);
    recording.header.anchors = vec![anchor(workload.start_ns, step_ns, 0)];
    recording.source = Arc::new(WithHost(recording.source, events));
    let summary = summarize_with(vec![recording], Request { ranges: true, ..Request::default() });

    let phases = summary.phases.unwrap();
    let rows = phases.iter().map(|it| {
        let batches = it.host.as_ref().map(|host| host.count);
        let steps = it.models.first().map(|model| model.whole_steps);
        (it.phase.as_deref().zip(it.batch_size), batches, it.tokens, steps)
    });
    let expected = [
        (Some(("decode", 2)), Some(4), Some(6), Some(3)),
        (Some(("decode", 10)), Some(1), Some(10), Some(1)),
        (Some(("draft", 2)), Some(1), None, None),
        (None, None, None, Some(2)),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    let steps = || phases.iter().flat_map(|it| &it.models);
    let model = &summary.models[0];
    assert_eq!(steps().map(|it| it.times.total_ns).sum::<u64>(), model.times.total_ns);
    assert_eq!(steps().map(|it| it.period.total_ns).sum::<u64>(), model.period.total_ns);
}

#[test]
fn ranges_that_are_read_period_by_period_hold_the_launches_that_start_in_them() {
    let launch_starts_ns = (0..400).map(|launch| 5_000_000 * launch + 1000);
    let launch = |ns| simulated::parent(0, (0, 1), ns, ns + 900);
    let mut recording = simulated::of_records(launch_starts_ns.clone().map(launch));
    recording.header.anchors = vec![anchor(0, 0, 0)];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut spans: Vec<(u64, u64)> = (0..300)
        .map(|_| (rng.u64(..2_000_000_000), rng.u64(..1 << 30) >> rng.u32(..12)))
        .map(|(start_ns, length_ns)| (start_ns, start_ns + length_ns))
        .collect();
    spans.sort_by_key(|&(_, end_ns)| end_ns);
    let range = |(number, &(start_ns, end_ns)): (usize, &(u64, u64))| HostEvent {
        thread: 1,
        time: HostTime::from_ns(start_ns),
        name: number.to_string().into(),
        kind: HostEventKind::Range { end: HostTime::from_ns(end_ns) },
    };
    let events = spans.iter().enumerate().map(range).collect();
    recording.source = Arc::new(WithHost(recording.source, events));
    let summary = summarize_with(vec![recording], Request { ranges: true, ..Request::default() });
    let rows = summary.ranges.unwrap();
    for (number, &(start_ns, end_ns)) in spans.iter().enumerate() {
        let inside = launch_starts_ns.clone().filter(|ns| (start_ns..=end_ns).contains(ns));
        let row = rows.iter().find(|row| row.name == number.to_string()).unwrap();
        assert_eq!(row.count, inside.count() as u64, "range {number}");
    }
}

#[test]
fn a_range_has_its_own_times_once_for_each_process() {
    let workload = Workload::default();
    let device = |_| {
        let mut recording = simulated::of(&workload, 1);
        recording.header.anchors = vec![anchor(workload.start_ns, 1 << 30, 0)];
        recording.header.process.run_id = Some("one process".into());
        let range = |(from_ns, length_ns): (u64, u64)| HostEvent {
            thread: 1,
            time: HostTime::from_ns(from_ns),
            name: "tokenize".into(),
            kind: HostEventKind::Range { end: HostTime::from_ns(from_ns + length_ns) },
        };
        let events = [(1000, 100), (2000, 300)].map(range).into();
        recording.source = Arc::new(testing::WithHost(recording.source, events));
        recording
    };
    let request = Request { ranges: true, ..Request::default() };
    let rows = summarize_with((0..2).map(device).collect(), request).ranges.unwrap();
    let row = rows.iter().find(|row| row.name == "tokenize").unwrap();
    let host = row.host.as_ref().unwrap();
    assert_eq!((row.count, host.count, host.times.total_ns), (0, 2, 400));
}

#[test]
fn filters_choose_launches_and_change_no_id() {
    let plants = Plants { outlier: Some(37), ..Plants::default() };
    let workload = Workload { models: 2, plants, ..Workload::default() };
    let with = |filter| {
        summarize_with(vec![simulated::of(&workload, 8)], Request { filter, ..Request::default() })
    };
    let (all, none) = (with(Filter::default()), Filter::default);
    let family = all.slowest[0].family.clone();
    for (filter, launches) in [
        (Filter { models: vec!["48".into()], ..none() }, 64),
        (Filter { steps: vec![2..=3], ..none() }, 64),
        (Filter { names: vec!["swiglu".into()], ..none() }, 16),
        (Filter { families: vec![family], ..none() }, 16),
        (Filter { time_ns: Some(1..=u64::MAX), ..none() }, 127),
    ] {
        let some = with(filter);
        assert_eq!((some.launches, some.records), (launches, all.records));
        assert_eq!(some.slowest[0].launch, all.slowest[0].launch);
    }
    assert_eq!(with(Filter { windows: vec![2..=2], ..none() }).launches, 0);
}

#[test]
fn overflow_is_inferred_in_a_trace() {
    let workload = Workload::default();
    let mut cores = testing::records_by_core(&workload, 50);
    for records in &mut cores {
        records.truncate(1638);
    }
    let full = cores.iter().filter(|records| records.len() == 1638).count();
    let mut recording = simulated::of_some(&workload, cores);
    recording.header.kind = RecordingKind::Trace;
    let summary = summarize([recording]);
    let [loss] = &summary.losses[..] else { panic!("{:#?}", summary.losses) };
    assert_eq!(
        (summary.complete, loss.cause, loss.cores.len()),
        (false, LossCause::SlotFullInferred, full)
    );
    assert_eq!(loss.suggested_slot_kib, Some(128));
    assert!(loss.remedy.starts_with("set ASCEND_PROF_SK_ON=128 or more"), "{}", loss.remedy);
}

#[test]
fn an_outlier_stands_out_in_a_step_of_its_own() {
    let plants = Plants { outlier: Some(53), ..Plants::default() };
    let workload = Workload { plants, ..Workload::default() };
    let [all, one] = [vec![], vec![4..=4]].map(|steps| {
        let request =
            Request { filter: Filter { steps, ..Filter::default() }, ..Request::default() };
        summarize_with(vec![simulated::of(&workload, 10)], request)
    });
    assert_eq!((one.launches, one.findings[0].kind), (16, FindingKind::Outlier));
    assert_eq!(one.findings[0].evidence, all.findings[0].evidence);
}

proptest::proptest! {
    #[test]
    fn nonsense_is_never_summarised_as_more_than_it_is(records in simulated::nonsense()) {
        let summary = summarize([&records, &records].map(|it| simulated::of_records(it.clone())));
        proptest::prop_assert_eq!(summary.complete, summary.partial_launches == 0);
        for stats in summary.superkernels.iter().map(|it| &it.stats) {
            proptest::prop_assert!(stats.share <= 1.0 && stats.times.min_ns <= stats.times.max_ns);
        }
    }
}

#[test]
fn recordings_of_one_device_at_different_times_are_cautioned_about() {
    const SECOND_NS: u64 = 1_000_000_000;
    let workload = Workload::default();
    let has_caution = |(second_begins_s, origin): (u64, Option<&str>)| {
        let process = |(rank, begins_s): (u32, u64)| {
            let mut recording = simulated::of(&workload, 1);
            recording.header.process.host = Some("one".into());
            recording.header.process.rank = Some(Rank(rank));
            let at = |second: u64| Anchor {
                wall: WallTime::from_ns((begins_s + second) * SECOND_NS),
                ..anchor(workload.start_ns + second * SECOND_NS, second * SECOND_NS, 0)
            };
            recording.header.anchors = vec![at(0), at(10)];
            recording
        };
        let request = Request { several_ranks: true, ..Request::default() };
        let mut summarizer = Summarizer::default();
        for (rank, begins_s) in [(0, 100), (1, second_begins_s)] {
            let contents = Contents::Records(process((rank, begins_s)).into());
            let label = RankLabel { rank: Rank(rank), origin: origin.map(Into::into) };
            summarizer.add(RankReading::of(contents, label, &request).unwrap());
        }
        let (summary, ..) = summarizer.finish(&request).unwrap();
        summary.cautions.iter().any(|it| it.kind == crate::CautionKind::SeveralStarts)
    };
    let cases = [(105, Some("a pid")), (111, Some("a pid")), (111, None)];
    assert_eq!(cases.map(has_caution), [false, true, false]);
}
