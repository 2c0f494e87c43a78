//! The launch, the node and the cores of a failure.

use super::*;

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
fn a_hang_on_a_side_stream_leads_though_the_main_stream_went_on() {
    let mut overtaken = 0;
    for seed in 0..40 {
        let truth = job(seed, 1);
        let fault = Fault::on_side_stream(&truth, seed);
        let mut ranks = fault.recordings(&truth, Detail::Queues);
        let last = ranks[0].cores.iter().flatten().max_by_key(|it| it.end).unwrap();
        overtaken += u32::from(last.sk_id.0 != u32::from(fault.launch(&truth).sk_id));
        hang(&mut ranks, 0);
        let summary = summarize(&ranks);
        let case = format!("seed {seed}, {fault:?}: {}", text(&summary));
        if fault.has_records(&truth, &ranks) {
            let found = summary.unfinished.first().expect(&case);
            assert_eq!(found.superkernel.0, u32::from(fault.launch(&truth).sk_id), "{case}");
            assert_eq!(found.fate, LaunchFate::Hang, "{case}");
            assert!(has_true_reading(found, &fault), "{case}");
        }
    }
    assert!(overtaken >= 10, "the main stream had the last record only {overtaken} times");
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
