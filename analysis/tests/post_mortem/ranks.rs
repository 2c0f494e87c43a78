//! The rank that the others wait for.

use skprof_formats::data::{ModelIndex, Superkernel};

use super::*;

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
fn a_rank_that_lists_one_model_more_is_still_named() {
    let truth = job(2, 4);
    let fault = Fault::in_operator(&truth, 2, "SparseFlashAttention");
    let mut ranks = fault.recordings(&truth, Detail::Queues);
    let earlier = Name::new("1_1").into();
    ranks[2].names.insert(ModelIndex(9), &earlier, Superkernel::default().into());
    hang(&mut ranks, 0);
    assert_eq!(summarize(&ranks).missed_collective.unwrap().absent_ranks, [Rank(2)]);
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
fn a_replica_that_serves_on_is_not_blamed_even_without_anchors() {
    let truth = job(2, 3);
    let fault = Fault::in_operator(&truth, 1, "SparseFlashAttention");
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    ranks[1] = fault.recordings(&truth, Detail::Queues).swap_remove(1);
    hang(&mut ranks, 1);
    for (number, rank) in ranks.iter_mut().enumerate() {
        rank.anchors.clear();
        if number != 1 {
            rank.snapshot.as_mut().unwrap().own_silence_ns = Some(1_000_000);
        }
    }
    let summary = summarize(&ranks);
    assert!(summary.missed_collective.is_none() && summary.stops.is_empty(), "{}", text(&summary));
    assert_is_launch(&summary.unfinished[0], &truth, &fault);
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
