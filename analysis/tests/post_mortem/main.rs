//! Recordings that end in mid-launch, against what the simulator knows to have happened.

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
fn a_hang_on_one_core_is_named_with_those_that_finished_and_those_that_wait() {
    let [mut placed, mut waits] = [0; 2];
    for seed in 0..60 {
        let truth = job(seed, 1);
        let fault = Fault::drawn(&truth, seed);
        let mut ranks = fault.recordings(&truth, Detail::Queues);
        hang(&mut ranks, 0);
        let summary = summarize(&ranks);
        let found = &summary.unfinished[0];
        assert_is_launch(found, &truth, &fault);
        assert_eq!((found.fate, found.node), (LaunchFate::Hang, Some(fault.node)), "seed {seed}");
        match found.unplaced_blocks {
            0 => assert_eq!(found.cores, [fault.core], "seed {seed}"),
            blocks => assert_eq!((blocks, found.cores.len()), (1, 0), "seed {seed}"),
        }
        placed += found.cores.len();
        let events = &fault.launch(&truth).events;
        let runners = events.iter().filter(|it| it.node_id == fault.node.0);
        let others: BTreeSet<_> = runners.map(|it| CoreId(it.core)).collect();
        let others: Vec<_> = others.into_iter().filter(|&core| core != fault.core).collect();
        assert_eq!(found.finished_cores, others, "seed {seed}");
        for group in &found.waiting {
            let (awaited, next) = group.waits_for.zip(group.next_node).expect("queues tell");
            assert!(fault.node <= awaited && awaited < next, "seed {seed}: {group:?}");
            assert!(!group.cores.contains(&fault.core));
            waits += 1;
        }
        assert!(summary.opening().unwrap().is_failure);
    }
    assert!(placed >= 45 && waits >= 20, "{placed} cores placed, {waits} groups waiting");
}

#[test]
fn the_truth_is_among_the_readings_whatever_the_caches_hold() {
    let [mut cases, mut visible] = [0; 2];
    for seed in 100..160 {
        let truth = job(seed, 1);
        let fault = Fault::drawn(&truth, seed);
        for cache in [Cache::HoldsNothing, Cache::HoldsNewest, Cache::HoldsSome(seed)] {
            for detail in [Detail::Names, Detail::Queues] {
                let mut ranks = fault.recordings(&truth, detail);
                cache.withhold(&mut ranks);
                hang(&mut ranks, 0);
                let summary = summarize(&ranks);
                let case = format!("seed {seed}, {cache:?}, {detail:?}: {}", text(&summary));
                let sk_id = ScopeId(fault.launch(&truth).sk_id.into());
                cases += 1;
                if fault.has_records(&truth, &ranks) {
                    let found = &summary.unfinished[0];
                    assert_eq!(found.superkernel, sk_id, "{case}");
                    assert!(has_true_reading(found, &fault), "{case}\n{fault:?}");
                    if found.node == Some(fault.node) && found.unplaced_blocks == 0 {
                        assert!(found.cores.contains(&fault.core), "{case}");
                    }
                    visible += 1;
                } else {
                    assert!(summary.unfinished.iter().all(|it| it.node.is_none()), "{case}");
                    let stop = &summary.stops[0];
                    let is_next_step = fault.launch(&truth).position == 0;
                    assert_eq!(stop.next_superkernel, (!is_next_step).then_some(sk_id), "{case}");
                }
            }
        }
    }
    assert!(visible > cases / 2 && visible < cases, "{visible} of {cases}");
}

#[test]
fn with_every_newest_record_withheld_both_readings_are_told() {
    let truth = job(1, 1);
    let fault = Fault::in_operator(&truth, 0, "DequantSwigluQuant");
    let mut ranks = fault.recordings(&truth, Detail::Queues);
    Cache::HoldsNewest.withhold(&mut ranks);
    hang(&mut ranks, 0);
    let summary = summarize(&ranks);
    let readings = &summary.unfinished[0].readings;
    let nodes: Vec<_> = readings.iter().map(|it| it.node).collect();
    assert_eq!(nodes, [Some(NodeId(0)), Some(fault.node)]);
    assert_eq!(readings[1].cores, [fault.core]);
    let expected = format!("may instead be at node 1 (DequantSwigluQuant) on core {}.", fault.core);
    assert!(text(&summary).contains(&expected), "{}", text(&summary));
}

#[test]
fn a_record_that_must_be_in_a_cache_singles_out_its_core() {
    let truth = job(1, 1);
    let fault = Fault::in_operator(&truth, 0, "MoeGatingTopK");
    let mut ranks = fault.recordings(&truth, Detail::Queues);
    Cache::HoldsNewest.withhold(&mut ranks);
    hang(&mut ranks, 0);
    let summary = summarize(&ranks);
    let found = &summary.unfinished[0];
    assert_eq!((found.node, &found.cores[..]), (Some(fault.node), &[fault.core][..]));
    let events = fault.launch(&truth).events.iter();
    let runners = events.filter(|it| it.node_id == fault.node.0).count();
    assert_eq!((found.doubtful_cores.len(), found.finished_cores.len()), (runners - 1, 0));
}

#[test]
fn a_node_that_no_core_reports_may_wait_for_its_event() {
    let truth = job(1, 1);
    let fault = Fault::in_operator(&truth, 0, "MoeInitRoutingV3");
    let events = fault.launch(&truth).events.iter().filter(|it| it.node_id < fault.node.0);
    let last_ns = events.map(|it| it.end_ticks).max().unwrap() * truth.job.chip.ns_per_tick();
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    cut(&mut ranks[0], last_ns);
    hang(&mut ranks, 0);
    let summary = summarize(&ranks);
    let found = &summary.unfinished[0];
    assert_eq!((found.node, found.finished_cores.len()), (Some(fault.node), 0));
    assert_eq!(found.readings[0].events[0].kind, AwaitedKind::Event);
    assert!(text(&summary).contains("It may not have begun, for want of an event"));
}

#[test]
fn a_stock_trace_one_core_short_names_it_and_asks_for_no_larger_slot() {
    for seed in 0..12 {
        let truth = job(seed, 1);
        let operator =
            ["SparseFlashAttention", "GroupedMatmul", "MoeGatingTopK"][seed as usize % 3];
        let fault = Fault::in_operator(&truth, 0, operator);
        let summary = summarize_traces(&fault.recordings(&truth, Detail::Names));
        let found = &summary.unfinished[0];
        assert_is_launch(found, &truth, &fault);
        assert_eq!((found.node, &found.cores[..]), (Some(fault.node), &[fault.core][..]));
        assert_eq!((found.fate, found.operator.as_deref()), (LaunchFate::Unknown, Some(operator)));
        assert!(found.waiting.iter().all(|it| it.waits_for.is_none()));
        let remedies: Vec<_> = summary.losses.iter().map(|it| (it.cause, &*it.remedy)).collect();
        assert_eq!(remedies, [(LossCause::PartialLaunches, "")], "seed {seed}");
    }
}

#[test]
fn a_dump_one_core_short_names_it() {
    const SLOT_BYTES: usize = 64 << 10;
    let workload = Workload { superkernels: 2, ..Workload::default() };
    let (mut image, meta) = simulated::dump(&workload, 4, SLOT_BYTES as u32);
    let cores = simulated::records_by_core(&workload, 4);
    let lost: &[Record; 2] = cores[3].last_chunk().unwrap();
    let slot = &mut image[3 * SLOT_BYTES..][..SLOT_BYTES];
    let end = u32::from_le_bytes(*slot.first_chunk().unwrap());
    let offset = end - 2 * skprof_kernel_abi::stock::RECORD_BYTES;
    slot[..4].copy_from_slice(&offset.to_le_bytes());
    slot[offset as usize..].fill(0);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sk_gm_device_0.bin"), image).unwrap();
    std::fs::write(folder.path().join("sk_meta.json"), meta.to_json()).unwrap();

    let summary = stopped::summarize_folder(folder.path());
    let [found] = &summary.unfinished[..] else { panic!("{:?}", summary.unfinished) };
    assert_eq!((found.superkernel, found.node), (lost[0].sk_id, Some(lost[0].node_id)));
    assert_eq!(found.cores, [CoreId(3)]);
}

#[test]
fn a_hang_in_the_first_step_needs_no_complete_launch() {
    let truth = Job { steps: 1, ..job(1, 1).job }.run();
    let fault = Fault::in_operator(&truth, 0, "MoeInitRoutingV3");
    for detail in [Detail::Nodes, Detail::Queues] {
        let summary = summarize(&fault.recordings(&truth, detail));
        let found = &summary.unfinished[0];
        assert_eq!(found.node, Some(fault.node));
        assert_eq!(found.cores, [fault.core]);
    }
}

#[test]
fn a_core_whose_records_were_lost_is_not_held_to_be_behind() {
    let truth = job(1, 1);
    let fault = Fault::in_operator(&truth, 0, "clear_ops");
    let mut ranks = fault.recordings(&truth, Detail::Queues);
    let lost = CoreId(fault.core.0 ^ 1);
    let from = DeviceTime::from_ns(fault.launch(&truth).start_ns);
    ranks[0].cores[lost.index()].retain(|it| it.end <= from);
    ranks[0].gaps.push(Gap {
        cause: GapCause::Recycled,
        core: Some(lost),
        from,
        to: None,
        lost: None,
    });
    hang(&mut ranks, 0);
    let summary = summarize(&ranks);
    let found = &summary.unfinished[0];
    assert_eq!((found.node, &found.unrecorded_cores[..]), (Some(fault.node), &[lost][..]));
    assert!(has_true_reading(found, &fault));
    assert!(text(&summary).contains(&format!("Records of core {lost} were lost")));
}

#[test]
fn an_exception_leads_with_its_launch_and_the_core_that_the_runtime_blames() {
    let mut without_records = 0;
    for seed in 200..230 {
        let truth = job(seed, 2);
        let fault = Fault::drawn(&truth, seed);
        let superkernel = ScopeId(fault.launch(&truth).sk_id.into());
        for cache in [Cache::HoldsNothing, Cache::HoldsNewest] {
            let mut ranks = fault.recordings(&truth, Detail::Queues);
            cache.withhold(&mut ranks);
            let exception = Exception {
                code: 507_035,
                model: Some(Name::new(&truth.models[0].id)),
                superkernel: Some(superkernel),
                cores: vec![fault.core],
                ..Exception::default()
            };
            save(&mut ranks, fault.rank, SaveReason::Exception(exception), 1_000_000);
            let summary = summarize(&ranks);
            let case = format!("seed {seed}, {cache:?}: {}", text(&summary));
            let found = &summary.unfinished[0];
            let expected = (Rank(fault.rank as u32), superkernel, LaunchFate::Exception);
            assert_eq!((found.rank, found.superkernel, found.fate), expected, "{case}");
            assert!(has_true_reading(found, &fault), "{case}");
            if found.readings.iter().all(|it| it.unplaced_blocks == 0) {
                assert!(found.readings.iter().all(|it| it.cores == [fault.core]), "{case}");
            }
            let title = format!("Exception 507035 (Vector exception) on rank {}\n", fault.rank);
            assert!(text(&summary).starts_with(&title), "{case}");
            without_records += usize::from(found.launch.is_none());
        }
    }
    assert!(without_records > 0);
}

#[test]
fn the_rank_that_never_reached_the_collective_is_named_and_no_other() {
    let [mut cases, mut named] = [0; 2];
    for seed in 300..340 {
        let truth = job(seed, 3);
        let fault = Fault::drawn(&truth, seed);
        let culprit = [Rank(fault.rank as u32)];
        for cache in [Cache::HoldsNothing, Cache::HoldsNewest, Cache::HoldsSome(seed)] {
            let mut ranks = fault.recordings(&truth, Detail::Queues);
            cache.withhold(&mut ranks);
            // The first to notice is one that only waits.
            hang(&mut ranks, (fault.rank + 1) % 3);
            let summary = summarize(&ranks);
            let case = format!("seed {seed}, {cache:?}: {}\n{fault:?}", text(&summary));
            cases += 1;
            let Some(missed) = summary.missed_collective.as_ref() else { continue };
            if !missed.absent_ranks.is_empty() {
                assert_eq!(missed.absent_ranks, culprit, "{case}");
                assert!(text(&summary).contains(&format!("Rank {} never reached", fault.rank)));
                let first = summary.unfinished.first().filter(|it| it.node.is_some());
                if fault.has_records(&truth, &ranks) {
                    assert_eq!(first.map(|it| it.rank), Some(culprit[0]), "{case}");
                }
                named += 1;
            }
        }
    }
    assert!(named * 10 >= cases * 7, "{named} of {cases}");
}

#[test]
fn stock_traces_show_whose_records_end_before_the_collective() {
    let truth = job(2, 4);
    let fault = Fault::in_operator(&truth, 2, "SparseFlashAttention");
    let summary = summarize_traces(&fault.recordings(&truth, Detail::Names));
    let missed = summary.missed_collective.as_ref().unwrap();
    assert_eq!(missed.absent_ranks, [Rank(2)]);
    assert_eq!(missed.waiting_ranks, [0, 1, 3].map(Rank));
    assert_eq!(missed.operator, "aiv_all_reduce_float");
    assert!(text(&summary).contains("The records of rank 2 end before the collective"));
}

#[test]
fn a_rank_whose_host_never_launches_the_step_is_named() {
    let truth = job(3, 3);
    for detail in [Detail::Names, Detail::Queues] {
        let mut ranks: Vec<_> = RankRecording::all(&truth, detail).collect();
        let first = truth.ranks[1].steps[5].launches.start;
        stopped::wait_for(&truth, &mut ranks, 1, (first, None));
        cut(&mut ranks[1], truth.ranks[1].steps[4].end_ns);
        hang(&mut ranks, 0);
        let summary = summarize(&ranks);
        assert_eq!(summary.missed_collective.as_ref().unwrap().absent_ranks, [Rank(1)]);
        let stop = &summary.stops[0];
        assert_eq!((stop.rank, stop.step, stop.ends_step), (Rank(1), 5, Some(true)));
        assert!(text(&summary).contains("its host has not launched"), "{}", text(&summary));
    }
}

#[test]
fn an_idle_replica_is_not_the_rank_that_others_wait_for() {
    let truth = job(3, 3);
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    stopped::wait_for(&truth, &mut ranks, 1, (truth.ranks[1].steps[5].launches.start, None));
    cut(&mut ranks[1], truth.ranks[1].steps[2].end_ns);
    hang(&mut ranks, 0);
    let summary = summarize(&ranks);
    assert!(summary.missed_collective.as_ref().unwrap().absent_ranks.is_empty());
    assert!(text(&summary).contains("Whether one never reached it cannot be told"));
}

#[test]
fn a_healthy_job_cut_at_any_instant_is_no_hang() {
    let mut in_launch = 0;
    for seed in 400..406 {
        let truth = job(seed, 2);
        let mut rng = fastrand::Rng::with_seed(seed);
        for round in 0..12 {
            let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
            let at = rng.usize(20..truth.ranks[0].launches.len());
            for (recording, rank) in ranks.iter_mut().zip(&truth.ranks) {
                let launch = &rank.launches[at];
                cut(recording, rng.u64(launch.start_ns..launch.end_ns));
            }
            [Cache::HoldsNothing, Cache::HoldsNewest][round % 2].withhold(&mut ranks);
            let plain = if round % 3 == 0 { summarize_traces(&ranks) } else { summarize(&ranks) };
            assert!(plain.unfinished.iter().all(|it| it.fate == LaunchFate::Unknown));
            assert!(plain.stops.is_empty());
            if let Some(opening) = plain.opening() {
                let text = text(&plain);
                assert!(!opening.is_failure && text.contains("or only the recording"), "{text}");
                assert!(!text.contains("never") && !text.to_lowercase().contains("hang"), "{text}");
            }
            in_launch += usize::from(!plain.unfinished.is_empty());

            save(&mut ranks, 0, SaveReason::Trigger, 40_000_000);
            let saved = summarize(&ranks);
            assert!(saved.unfinished.iter().all(|it| it.fate == LaunchFate::CutOff));
            assert_eq!(text(&saved), "Saved by skprof trigger\n");
            assert!(saved.missed_collective.is_none() && !saved.opening().unwrap().is_failure);
        }
    }
    assert!(in_launch > 30, "{in_launch}");
}

#[test]
fn whole_recordings_and_full_slots_leave_nothing_unfinished() {
    let truth = Job { steps: 80, ..job(1, 1).job }.run();
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Names).collect();
    assert!(summarize(&ranks).opening().is_none());

    let capacity = skprof_kernel_abi::stock::capacity(64 << 10) as usize;
    for rank in &mut ranks {
        for records in rank.cores.iter_mut().filter(|it| it.len() > capacity) {
            records.truncate(capacity);
            let Record { core, end: from, .. } = records[capacity - 1];
            let cause = GapCause::SlotFull;
            rank.gaps.push(Gap { cause, core: Some(core), from, to: None, lost: None });
        }
    }
    let causes = [LossCause::SlotFull, LossCause::SlotFullInferred];
    for (summary, cause) in [summarize(&ranks), summarize_traces(&ranks)].iter().zip(causes) {
        assert!(summary.unfinished.is_empty() && summary.opening().is_none());
        assert_eq!(summary.losses[0].cause, cause);
    }
}

#[test]
fn a_core_that_is_silent_for_whole_steps_has_lost_records_and_holds_nothing_up() {
    let truth = job(1, 1);
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Names).collect();
    ranks[0].cores[3].retain(|it| it.end.ns() <= truth.ranks[0].steps[2].end_ns);
    let summary = summarize_traces(&ranks);
    assert!(summary.unfinished.is_empty(), "{:?}", summary.unfinished);
    assert!(summary.losses[0].remedy.contains("raise ASCEND_PROF_SK_ON"));
}

/// The summary of a stock trace of 8 cores, after `spoil` has had each one's events.
fn summarize_stock_trace(launches: u64, spoil: impl Fn(u64, &mut Vec<Value>)) -> Summary {
    let mut all = Vec::new();
    for block in 0..8 {
        let event = |name: &str, start: u64, duration: u64, args: Value| {
            let name = format!("[{block}/8]{name}");
            json!({"ph": "X", "name": name, "pid": "AIV", "tid": 25 + block, "ts": start, "dur": duration, "args": args})
        };
        let mut events = Vec::new();
        for start in (0..launches).map(|launch| 1000 + 100 * launch) {
            for node in 0..3 {
                let args = json!({"modelId": "48_1", "skId": 2, "nodeId": node});
                events.push(event(&format!("Op{node}"), start + 1 + 10 * node, 8, args));
            }
            events.push(event(" sk_2_main", start, 32, json!({"modelId": "48_1", "skId": 2})));
        }
        spoil(block, &mut events);
        all.extend(events);
    }
    let folder = tempfile::tempdir().unwrap();
    let text = Value::from(all).to_string();
    std::fs::write(folder.path().join("sk_prof_device_0.json"), text).unwrap();
    stopped::summarize_folder(folder.path())
}

#[test]
fn nearly_full_slots_that_end_in_mid_launch_are_a_loss_and_no_post_mortem() {
    let launches = (u64::from(skprof_kernel_abi::stock::capacity(64 << 10)) - 1) / 4;
    for (short_blocks, lacking) in [(3, 1), (8, 2)] {
        let summary = summarize_stock_trace(launches, |block, events| {
            if block < short_blocks {
                events.truncate(events.len() - lacking);
            }
        });
        assert_eq!(summary.losses[0].cause, LossCause::SlotFullInferred, "{short_blocks}");
        assert!(summary.unfinished.is_empty() && summary.opening().is_none(), "{short_blocks}");
    }
}

#[test]
fn an_open_launch_does_not_explain_other_partial_ones() {
    let summary = summarize_stock_trace(50, |block, events| match block {
        2 => drop(events.drain(40..120)),
        5 => events.truncate(events.len() - 2),
        _ => {}
    });
    assert_eq!(summary.unfinished.len(), 1);
    assert!(summary.losses[0].remedy.contains("raise ASCEND_PROF_SK_ON"));
}

#[test]
fn a_window_is_told_briefly_only_if_it_closed_right_after_its_last_record() {
    let truth = job(1, 1);
    let fault = Fault::in_operator(&truth, 0, "GroupedMatmul");
    for (closed_after_ns, is_usual) in [(Some(0), true), (Some(SILENT_NS), false), (None, false)] {
        let mut rank = fault.recordings(&truth, Detail::Queues).remove(0);
        let mut closing = rank.anchors.pop().unwrap();
        if let Some(ns) = closed_after_ns {
            closing.device = closing.device.saturating_add(ns);
            closing.host = closing.host.saturating_add(ns);
            closing.wall = WallTime::from_ns(closing.wall.ns() + ns);
            rank.anchors.push(closing);
        }
        let folder = tempfile::tempdir().unwrap();
        rank.write_capture(folder.path()).unwrap();
        let device = json!({"id": 0, "soc": truth.job.soc(), "core_size": 0});
        let meta =
            json!({"process": rank.process(), "run": {"start": "manual"}, "devices": [device]});
        std::fs::write(folder.path().join("sk_meta.json"), meta.to_string()).unwrap();
        let opening = stopped::summarize_folder(folder.path()).opening().unwrap();
        assert_eq!(opening.title.contains("as is usual"), is_usual, "{opening:?}");
        assert_eq!(opening.sentences.len() == 1, is_usual, "{opening:?}");
        assert!(!opening.is_failure);
    }
}

#[test]
fn an_idle_device_whose_last_launches_lost_records_has_not_hung() {
    let truth = job(1, 1);
    let launches = &truth.ranks[0].launches[truth.ranks[0].steps[5].launches.clone()];
    let within = launches[1].start_ns.midpoint(launches[1].end_ns);
    for from in [launches[0].end_ns, within].map(DeviceTime::from_ns) {
        let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
        cut(&mut ranks[0], from.ns());
        ranks[0].gaps.push(Gap {
            cause: GapCause::Recycled,
            core: None,
            from,
            to: None,
            lost: None,
        });
        save(&mut ranks, 0, SaveReason::Trigger, SILENT_NS);
        let summary = summarize(&ranks);
        assert!(!summary.opening().unwrap().is_failure, "{}", text(&summary));
    }
}

#[test]
fn a_file_that_ends_early_does_not_show_where_its_device_stopped() {
    let truth = job(2, 3);
    let fault = Fault::in_operator(&truth, 2, "SparseFlashAttention");
    let mut ranks = fault.recordings(&truth, Detail::Queues);
    hang(&mut ranks, 2);
    let folder = tempfile::tempdir().unwrap();
    for rank in &ranks {
        rank.write_capture(folder.path()).unwrap();
    }
    let path = folder.path().join(skprof_formats::layout::capture(2));
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();

    let summary = stopped::summarize_folder(folder.path());
    let text = text(&summary);
    let last = summary.unfinished.last().unwrap();
    assert_eq!((last.rank, last.fate), (Rank(2), LaunchFate::Unknown), "{text}");
    assert!(summary.missed_collective.iter().all(|it| it.absent_ranks.is_empty()), "{text}");
    assert!(text.contains("The file of rank 2 ends early"), "{text}");
}

#[test]
fn a_trigger_long_after_the_last_record_shows_a_hang_but_not_an_idle_server() {
    let truth = job(1, 1);
    let mut idle: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    Cache::HoldsNewest.withhold(&mut idle);
    save(&mut idle, 0, SaveReason::Trigger, SILENT_NS);
    assert!(!summarize(&idle).opening().unwrap().is_failure);

    let mut hung = Fault::in_operator(&truth, 0, "clear_ops").recordings(&truth, Detail::Queues);
    save(&mut hung, 0, SaveReason::Trigger, SILENT_NS);
    assert_eq!(summarize(&hung).unfinished[0].fate, LaunchFate::Hang);
}

#[test]
fn silence_between_launches_is_a_hang_only_where_a_graph_shows_the_step_to_go_on() {
    let truth = job(1, 1);
    let launch = &truth.ranks[0].launches[truth.ranks[0].steps[5].launches.start];
    for (detail, is_hang) in [(Detail::Names, false), (Detail::Queues, true)] {
        let mut ranks: Vec<_> = RankRecording::all(&truth, detail).collect();
        cut(&mut ranks[0], launch.end_ns);
        save(&mut ranks, 0, SaveReason::Trigger, SILENT_NS);
        assert_eq!(summarize(&ranks).opening().unwrap().is_failure, is_hang);
    }
}

#[test]
fn a_hang_that_ended_is_told_as_a_stall() {
    let truth = job(1, 2);
    let mut ranks = Fault::in_operator(&truth, 0, "clear_ops").recordings(&truth, Detail::Queues);
    save(&mut ranks, 0, SaveReason::Hang { model: None, silent_ns: 200_000 }, 0);
    let before = DeviceTime::from_ns(truth.ranks[0].steps[1].end_ns);
    ranks[0].snapshot.as_mut().unwrap().device_time = Some(before);
    ranks[1].anchors.clear();
    let summary = summarize(&ranks);
    assert_eq!(summary.unfinished[0].fate, LaunchFate::CutOff);
    assert!(text(&summary).ends_with("and then it went on\n"));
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
