//! Recordings that only look as if their device had stopped.

use super::*;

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
    hung[0].anchors.clear();
    assert_eq!(summarize(&hung).unfinished[0].fate, LaunchFate::Hang);
}

#[test]
fn a_trigger_from_a_host_whose_clock_is_ahead_shows_no_hang() {
    let truth = job(1, 1);
    let mut ranks = Fault::in_operator(&truth, 0, "clear_ops").recordings(&truth, Detail::Queues);
    save(&mut ranks, 0, SaveReason::Trigger, 0);
    let snapshot = ranks[0].snapshot.as_mut().unwrap();
    snapshot.wall += SILENT_NS;
    assert_eq!(summarize(&ranks).unfinished[0].fate, LaunchFate::CutOff);
}

#[test]
fn an_idle_replica_does_not_make_a_stall_a_failure() {
    let truth = job(1, 2);
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    cut(&mut ranks[1], truth.ranks[1].steps[1].end_ns);
    save(&mut ranks, 0, SaveReason::Hang { model: None, silent_ns: 200_000 }, 0);
    let before = DeviceTime::from_ns(truth.ranks[0].steps[1].end_ns);
    ranks[0].snapshot.as_mut().unwrap().device_time = Some(before);
    let summary = summarize(&ranks);
    assert!(!summary.opening().unwrap().is_failure, "{}", text(&summary));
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
