//! What is drawn of a step is what `summary --step N` says of it.

use super::*;
use crate::lanes::view::MOST_PIXELS;
use crate::lanes::{Selection, path, selected};
use crate::{PartKind, StepDetail};

fn detail_of(summary: &Summary, model: &str) -> StepDetail {
    summary.step.iter().find(|it| it.model == model).unwrap().clone()
}

#[test]
fn a_steps_bars_are_the_summarys_parts() {
    let (truth, number) = stalled();
    for files in ALL_FILES {
        let opened = Opened::of(&truth, files);
        let step = opened.step(None, number);
        let detail = detail_of(&opened.summary_of_step(number), &step.name.model);
        assert_eq!((step.name.rank, detail.rank), (STALLED_RANK, STALLED_RANK), "{files:?}");
        assert_eq!((step.period_ns, step.duration_ns), (detail.period_ns, detail.duration_ns));
        assert_eq!(
            step.typical_duration_ns.map(f64::round),
            Some(detail.typical_duration_ns.round())
        );

        let (map, known) = opened.atlas.step(&step.name).unwrap();
        let (from, to) = map.place(known.period());
        let lane = opened.lane(detail.rank, (from, to), MOST_PIXELS);
        let drawn = bars(&lane, &[Band::Device, Band::Gaps]);
        let pixel_ns = (to - from) / i64::from(MOST_PIXELS) + 1;
        let mut gaps = 0;
        for part in detail.parts.iter().filter(|it| it.part.total_ns > 2 * pixel_ns) {
            let is_launch = matches!(
                part.part.kind,
                PartKind::Superkernel | PartKind::Kernel | PartKind::Communication
            );
            let is_it = |(bar, kind, name): &&(Bar, BarKind, String)| {
                // A launch is drawn whole, though its part is what no earlier one covers.
                let has_time = match part.part.kind {
                    _ if is_launch => {
                        bar.launch == part.launch && bar.duration_ns >= part.part.total_ns
                    }
                    PartKind::BetweenSteps if files == Files::Joined => {
                        bar.duration_ns >= part.part.total_ns
                    }
                    _ => bar.duration_ns == part.part.total_ns,
                };
                has_time && *kind == part.part.kind.into() && *name == part.part.name
            };
            let (bar, ..) = drawn
                .iter()
                .find(is_it)
                .unwrap_or_else(|| panic!("{files:?}: {part:?} is not drawn"));
            gaps += u32::from(!is_launch);
            if matches!(part.part.kind, PartKind::Gap | PartKind::Idle)
                && bar.duration_ns > STALL_NS as i64 / 2
            {
                assert_eq!(bar.typical_ns.map(f64::round), part.typical_ns.map(f64::round));
            }
        }
        assert!(gaps > 5, "{files:?}");

        let typical = bars(&lane, &[Band::Typical]);
        for part in detail.parts.iter().filter(|it| it.typical_ns > Some(3.0 * pixel_ns as f64)) {
            let is_it = |(bar, _, name): &(Bar, _, String)| {
                *name == part.part.name
                    && (bar.duration_ns as f64 - part.typical_ns.unwrap()).abs() <= 1.0
            };
            assert!(typical.iter().any(is_it), "{files:?}: {part:?} is not in the typical step");
        }
    }
}

#[test]
fn the_cause_is_the_summarys_on_every_rank_and_marks_the_stall() {
    let (truth, number) = stalled();
    for files in ALL_FILES {
        let mut opened = Opened::of(&truth, files);
        let expected = opened.summary_of_step(number).slowest_steps.remove(0);
        assert!(
            opened.outline().places.iter().any(|it| it.why == "slow" && it.name == expected.name())
        );
        // The second time it is a step that the first read did not explain, as when hundreds are slow.
        for _ in 0..2 {
            for rank in (0..3).map(Rank) {
                let cause = opened.step(Some(rank), number).cause.unwrap();
                assert_eq!(
                    (cause.name.rank, &cause.text),
                    (STALLED_RANK, &expected.describe()),
                    "{files:?}"
                );
                let lane = opened.lane(STALLED_RANK, (cause.from, cause.to), 1000);
                let is_marked = |(bar, ..): &(Bar, _, _)| {
                    (bar.end_ns() - cause.to).abs() < 5000 && bar.duration_ns as u64 > STALL_NS / 2
                };
                assert!(bars(&lane, &[Band::Gaps]).iter().any(is_marked), "{files:?}");
            }
            opened.atlas.slow_steps.clear();
        }
        let typical = opened.outline().places.into_iter().find(|it| it.why == "typical").unwrap();
        assert!(opened.step(Some(typical.name.rank), typical.name.step).cause.is_none());
    }
}

#[test]
fn a_slow_step_outside_the_filter_is_still_laid_on_the_rank_that_caused_it() {
    let (truth, number) = stalled();
    let mut opened = Opened::of(&truth, Files::Captures);
    let filter = Filter { steps: vec![1..=number - 1], ..Filter::default() };
    let asked = SummaryOptions { filter, ..SummaryOptions::default() };
    let run = &opened.run;
    (_, opened.atlas) = summary::with_atlas(run, run.inputs(), &asked, &()).unwrap();
    assert_eq!(opened.step(Some(Rank(0)), number).cause.unwrap().name.rank, STALLED_RANK);
}

#[test]
fn the_path_is_the_summarys_from_whichever_rank_it_is_asked() {
    let (truth, number) = stalled();
    for files in ALL_FILES {
        let opened = Opened::of(&truth, files);
        let name = opened.step(Some(Rank(1)), number).name;
        let paths = opened.summary_of_step(number).critical_paths.unwrap();
        let expected = paths.iter().find(|it| it.model == name.model).unwrap();
        let answer = path(&opened.atlas, name).unwrap();
        assert_eq!((answer.joined_ranks as u64, expected.joined_ranks), (3, 3), "{files:?}");
        assert_eq!(answer.ranks[0].0, STALLED_RANK);
        assert_eq!(
            answer.ranks,
            Vec::from_iter(expected.ranks.iter().map(|it| (it.rank, it.total_ns)))
        );
        for lane in &answer.lanes {
            let legs = expected.example.iter().filter(|leg| leg.rank == lane.rank);
            let legs =
                legs.map(|leg| (leg.part.kind.into(), leg.part.name.clone(), leg.part.total_ns));
            let drawn = bars(lane, &[Band::Path])
                .into_iter()
                .map(|(bar, kind, name)| (kind, name, bar.duration_ns));
            assert_eq!(Vec::from_iter(drawn), Vec::from_iter(legs), "{files:?}");
        }

        // Over all ranks, each leg begins where the last has ended, as far as the clocks agree.
        let mut legs: Vec<_> =
            answer.lanes.iter().flat_map(|it| bars(it, &[Band::Path])).map(|it| it.0).collect();
        legs.sort_by_key(|bar| bar.start_ns);
        assert!(
            legs.windows(2).all(|it| (it[1].start_ns - it[0].end_ns()).abs() < 10_000),
            "{files:?}"
        );
    }
}

#[test]
fn a_leg_inside_a_superkernel_leads_to_the_launch_that_is_drawn_there() {
    let (truth, number) = stalled();
    for files in [Files::Captures, Files::Joined] {
        let opened = Opened::of(&truth, files);
        let name = opened.step(Some(STALLED_RANK), number).name;
        let mut leading = 0;
        for lane in path(&opened.atlas, name).unwrap().lanes {
            let legs = bars(&lane, &[Band::Path]);
            let stretch = (legs[0].0.start_ns, legs[legs.len() - 1].0.end_ns());
            let launches = bars(&opened.lane(lane.rank, stretch, MOST_PIXELS), &[Band::Device]);
            for (leg, kind, _) in legs {
                let holds_it = |launch: &Bar| {
                    launch.start_ns <= leg.start_ns + 1 && leg.end_ns() <= launch.end_ns() + 1
                };
                match (kind, leg.launch) {
                    (BarKind::Gap | BarKind::BetweenSteps, launch) => assert_eq!(launch, None),
                    (BarKind::Node, launch) => {
                        assert!(launch.is_some() && leg.number.is_some(), "{files:?}");
                        assert!(launches.iter().any(|it| it.0.launch == launch && holds_it(&it.0)));
                        leading += 1;
                    }
                    _ => {}
                }
            }
        }
        assert!(leading > 10, "{files:?}: {leading}");
    }
}

#[test]
fn the_path_crosses_to_no_rank_that_went_on_without_the_stalled_one() {
    let (truth, number) = stalled();
    let healthy = small_job().run();
    let opened = Opened::changed(&truth, Files::Captures, |at, rank| {
        if at != STALLED_RANK.0 as usize {
            *rank = RankRecording::all(&healthy, Detail::Queues).nth(at).unwrap();
        }
    });
    let joined_ranks = |rank, number| {
        path(&opened.atlas, opened.step(Some(rank), number).name).unwrap().joined_ranks
    };
    assert_eq!(joined_ranks(STALLED_RANK, number - 1), 3);
    assert_eq!([joined_ranks(STALLED_RANK, number), joined_ranks(Rank(0), number)], [1, 2]);
}

#[test]
fn a_selection_keeps_what_is_shown() {
    let (truth, number) = stalled();
    // Rank 1 lacks the first step, and so numbers the others differently.
    let second_step_ns = truth.ranks[1].steps[1].start_ns;
    let opened = Opened::changed(&truth, Files::Captures, |at, rank| {
        for records in rank.cores.iter_mut().filter(|_| at == 1) {
            records.retain(|it| it.start.ns() >= second_step_ns);
        }
    });
    let step = opened.step(Some(STALLED_RANK), number);
    let of_step = Selection {
        rank: Some(STALLED_RANK),
        model: Some(step.name.model),
        step: Some(number),
        ..Selection::default()
    };
    assert_eq!(
        selected(&opened.atlas, of_step).unwrap().steps,
        [number..=number, number - 1..=number - 1]
    );

    let of_time = Selection {
        ranks: vec![Rank(1)],
        from: Some(step.from),
        to: Some(step.to),
        ..Selection::default()
    };
    let filter = selected(&opened.atlas, of_time).unwrap();
    let kept =
        opened.run.summary(&SummaryOptions { filter, ..SummaryOptions::default() }, &()).unwrap();
    let shown = bars(&opened.lane(Rank(1), (step.from, step.to), MOST_PIXELS), &[Band::Device]);
    assert_eq!(
        kept.launches,
        shown.iter().filter(|(bar, ..)| bar.start_ns + bar.duration_ns > step.from).count() as u64
    );
    assert_eq!(kept.ranks.len(), 1);

    let (bar, ..) = shown.iter().max_by_key(|(bar, ..)| bar.duration_ns).unwrap();
    let (from, to) = (Some(bar.start_ns + 10), Some(bar.start_ns + 20));
    let inside = Selection { ranks: vec![Rank(1)], from, to, ..Selection::default() };
    let filter = selected(&opened.atlas, inside).unwrap();
    let kept = opened.run.summary(&SummaryOptions { filter, ..SummaryOptions::default() }, &());
    assert!(kept.unwrap().launches >= 1, "the launch on the screen was left out");

    let before = Selection { from: Some(-9_000_000), to: Some(-8_000_000), ..Selection::default() };
    assert!(selected(&opened.atlas, before).is_err());
}
