//! Detail by zoom, clocks, loss, host events and the bounds of an answer.

use proptest::prelude::*;
use skprof_formats::data::{
    CallArguments, DeviceTime, Gap, GapCause, HostEvent, HostEventKind, HostTime,
};

use super::*;
use crate::lanes::bars::{LabelId, merged};
use crate::lanes::view::{MOST_PIXELS, MOST_RANKS};
use crate::lanes::{path, questions_for_step};

fn bands(lane: &Lane) -> Vec<Band> {
    let mut bands: Vec<_> =
        lane.rows.iter().map(|row| row.band).filter(|&it| it != Band::Loss).collect();
    bands.dedup();
    bands
}

#[test]
fn detail_follows_the_zoom_down_to_each_cores_records() {
    use Band::*;
    // The longer job has an index, and the shorter is scanned.
    for steps in [4, 14] {
        let truth = Job { ranks: 1, steps, ..small_job() }.run();
        let opened = Opened::of(&truth, Files::Captures);
        let whole = (0, opened.atlas.length_ns());
        let coarse = opened.lane(Rank(0), whole, 100);
        assert_eq!(bands(&coarse), [Steps]);
        assert_eq!(bars(&coarse, &[Steps]).iter().map(|it| it.0.count).sum::<u64>(), steps as u64);
        assert_eq!(
            bands(&opened.lane(Rank(0), whole, 45 * steps as u32)),
            [Steps, Gaps, Device, Typical]
        );
        if steps > 4 {
            let wide = opened.lane(Rank(0), whole, MOST_PIXELS);
            assert_eq!(bands(&wide), [Steps, Gaps, Device, Typical, Cube, Vector]);
        }
        let step = opened.step(None, 3);
        let of_step = opened.lane(Rank(0), (step.from, step.to), 400);
        assert_eq!(bands(&of_step), [Steps, Gaps, Device, Typical, Cube, Vector, Blocks, Cores]);

        let (launch, ..) =
            bars(&of_step, &[Device]).into_iter().max_by_key(|it| it.0.duration_ns).unwrap();
        let fine = opened.lane(Rank(0), (launch.start_ns, launch.end_ns()), MOST_PIXELS);
        assert_eq!(fine.limits.finest_ns, 0.0);
        let mut drawn = Vec::new();
        for row in fine.rows.iter().filter(|row| row.band == Cores) {
            let own = row.bars.iter().filter(|bar| bar.launch == launch.launch);
            drawn.extend(
                own.map(|bar| (row.track, bar.number.unwrap(), bar.start_ns, bar.duration_ns)),
            );
        }
        let recording = RankRecording::all(&truth, Detail::Queues).next().unwrap();
        let zero = recording.cores.iter().flatten().map(|it| it.start).min().unwrap();
        let records = recording.cores.iter().flatten().filter(|it| {
            let is_inside =
                (launch.start_ns..launch.end_ns()).contains(&(it.start.since(zero) as i64));
            is_inside && !it.is_superkernel() && it.sk_id == launch.launch.unwrap().sk_id()
        });
        let expected = records.map(|it| {
            (it.core.index(), it.node_id.0, it.start.since(zero) as i64, it.duration_ns() as i64)
        });
        assert!(drawn.len() > 20);
        assert_eq!(drawn, Vec::from_iter(expected));
    }
}

#[test]
fn the_profilers_tasks_have_streams_and_no_cores() {
    let opened = Opened::of(&small_job().run(), Files::Profiler);
    let step = opened.step(None, 5);
    let lane = opened.lane(Rank(0), (step.from, step.to), MOST_PIXELS);
    assert_eq!(bands(&lane), [Band::Steps, Band::Gaps, Band::Device, Band::Typical]);
    let streams: Vec<_> = lane.rows.iter().filter(|row| row.band == Band::Device).collect();
    let (of_collectives, streams) = streams.split_last().unwrap();
    assert!(streams.len() > 1 && streams.iter().all(|row| row.name.starts_with("stream ")));
    assert_eq!(of_collectives.name, "no stream");
}

#[test]
fn ranks_share_the_axis_as_far_as_their_clocks_are_known() {
    let truth = small_job().run();
    let ways = [
        (Files::Captures, "on the wall clock, within"),
        (Files::StockTraces, "by the ends of their collectives"),
    ];
    for (files, words) in ways {
        let opened = Opened::of(&truth, files);
        assert!(
            opened.atlas.alignment.as_ref().unwrap().contains(words),
            "{:?}",
            opened.atlas.alignment
        );
        let step = opened.step(None, 9);
        let last_meeting_ns = |rank| {
            let nodes = bars(
                &opened.lane(Rank(rank), (step.from, step.to), 2000),
                &[Band::Cube, Band::Vector],
            );
            nodes
                .iter()
                .filter(|it| it.1 == BarKind::Communication)
                .map(|it| it.0.end_ns())
                .max()
                .unwrap()
        };
        assert!(
            (1..3).all(|rank| last_meeting_ns(rank).abs_diff(last_meeting_ns(0)) < 10_000),
            "{files:?}"
        );
    }

    // A rank of another job shares no rhythm with these.
    let other = Job { seed: 77, layers: 3, ..small_job() }.run();
    let stranger = RankRecording::all(&other, Detail::Names).next().unwrap();
    let swap = |at, rank: &mut RankRecording| {
        if at == 1 {
            (rank.cores, rank.names) = (stranger.cores.clone(), stranger.names.clone());
        }
    };
    let mixed = Opened::changed(&truth, Files::StockTraces, swap).outline();
    assert_eq!(Vec::from_iter(mixed.ranks.iter().map(|it| it.group.0)), [0, 1, 0]);
    assert!(mixed.alignment.unwrap().contains("nothing aligns rank 1"));
    let pair = Job { ranks: 2, ..small_job() }.run();
    let apart = Opened::changed(&pair, Files::StockTraces, swap).outline();
    assert!(apart.alignment.unwrap().contains("times cannot be compared between lanes"));
}

#[test]
fn lost_records_are_drawn_as_loss_and_never_as_idle() {
    let truth = Job { ranks: 1, ..small_job() }.run();
    let launches = &truth.ranks[0].steps[7];
    let third_ns = (launches.end_ns - launches.start_ns) / 3;
    let [from, to] =
        [launches.start_ns + third_ns, launches.end_ns - third_ns].map(DeviceTime::from_ns);
    for is_stated in [true, false] {
        let opened = Opened::changed(&truth, Files::Captures, |_, rank| {
            rank.cores
                .iter_mut()
                .for_each(|records| records.retain(|it| it.end <= from || to <= it.end));
            let gap = Gap { cause: GapCause::Overrun, core: None, from, to: Some(to), lost: None };
            rank.gaps.extend(is_stated.then_some(gap));
        });
        let step = opened.step(None, 8);
        assert!(!step.is_whole);
        assert!(path(&opened.atlas, step.name).unwrap().lanes.is_empty());
        let way = &opened.atlas.ranks[0].way;
        let (from_ns, to_ns) = (way.place(from), way.place(to));
        let lane = opened.lane(Rank(0), (step.from, step.to), 4000);
        let middle_ns = i64::midpoint(from_ns, to_ns);
        let gaps = bars(&lane, &[Band::Gaps]);
        let (_, kind, _) =
            gaps.iter().find(|(it, ..)| (it.start_ns..it.end_ns()).contains(&middle_ns)).unwrap();
        assert_eq!(*kind, BarKind::Unknown, "{is_stated}");
        if is_stated {
            for lane in [lane, opened.lane(Rank(0), (0, opened.atlas.length_ns()), 100)] {
                let lost = bars(&lane, &[Band::Loss])
                    .into_iter()
                    .map(|(it, kind, _)| (it.start_ns, it.end_ns(), kind));
                assert_eq!(Vec::from_iter(lost), [(from_ns, to_ns, BarKind::Lost)]);
            }
        }
    }
}

#[test]
fn host_ranges_and_calls_lie_over_what_the_device_did_then() {
    let truth = Job { ranks: 2, ..small_job() }.run();
    let add_events = |at: usize, rank: &mut RankRecording| {
        let anchor = rank.anchors[0];
        let step = &truth.ranks[at].steps[4];
        let on_host = |ns: u64| HostTime::from_ns(anchor.host.ns() + ns - anchor.device.ns());
        let (time, end) = (on_host(step.start_ns), on_host(step.end_ns));
        let event = |name: &str, time, kind| HostEvent { thread: 7, time, name: name.into(), kind };
        rank.host_events = vec![
            event("worker", time, HostEventKind::ThreadName),
            event(
                "aclrtSynchronizeStream",
                time + 1000,
                HostEventKind::Call { end, arguments: CallArguments::default() },
            ),
            event("解码", time + 500, HostEventKind::Range { end }),
            event("serve", time, HostEventKind::Range { end }),
        ];
    };
    let opened = Opened::changed(&truth, Files::Captures, add_events);
    let step = opened.step(Some(Rank(1)), 5);
    let lane = opened.lane(Rank(1), (step.from, step.to), 1000);
    let rows = lane.rows.iter().filter(|row| matches!(row.band, Band::Ranges | Band::Calls));
    let rows =
        rows.map(|row| (row.band, row.track, &*row.name, &*lane.labels[row.bars[0].label.0].name));
    let expected = [
        (Band::Ranges, 0, "worker 7", "serve"),
        (Band::Ranges, 1, "", "解码"),
        (Band::Calls, 0, "worker 7", "aclrtSynchronizeStream"),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    let range = bars(&lane, &[Band::Ranges])[0].0;
    let way = &opened.atlas.ranks[1].way;
    let start_ns = way.place(DeviceTime::from_ns(truth.ranks[1].steps[4].start_ns));
    assert!(range.start_ns.abs_diff(start_ns) < 3000, "{} is not {start_ns}", range.start_ns);

    let unanchored = Opened::changed(&truth, Files::Captures, |at, rank| {
        add_events(at, rank);
        rank.anchors.clear();
    });
    let outline = unanchored.outline();
    assert!(outline.lacks_anchors && !outline.has_host);
}

#[test]
fn any_question_gets_under_a_megabyte_or_an_error() {
    let truth = Job { ranks: 1, steps: 40, ..small_job() }.run();
    let opened = Opened::of(&truth, Files::Captures);
    let ask = |ranks: Vec<Rank>, from, to, width| {
        view(&opened.atlas, ViewQuestion { ranks, open: Some(Rank(0)), from, to, width })
    };
    let length_ns = opened.atlas.length_ns();
    let one =
        serde_json::to_vec(&ask(vec![Rank(0)], 0, length_ns, u32::MAX).unwrap()).unwrap().len();
    assert!(one * MOST_RANKS > 2_000_000);
    let all = ask(vec![Rank(0); MOST_RANKS], 0, length_ns, u32::MAX).unwrap();
    assert!(serde_json::to_vec(&all).unwrap().len() < 1_000_000);
    let launches = bars(&all.lanes[0], &[Band::Device]).iter().map(|it| it.0.count).sum::<u64>();
    assert_eq!(launches, truth.ranks[0].launches.len() as u64);

    for (from, to, width) in
        [(i64::MIN, i64::MAX, 0), (i64::MAX - 1, i64::MAX, 9), (i64::MIN, i64::MIN + 1, 9)]
    {
        assert_eq!(ask(vec![Rank(0)], from, to, width).unwrap().lanes.len(), 1);
    }
    assert!(ask(vec![Rank(0); MOST_RANKS + 1], 0, 9, 9).is_err());
    assert!(ask(vec![Rank(1)], 0, 9, 9).is_err());
    assert!(ask(vec![Rank(0)], 9, 9, 9).is_err());
    assert!(step(&opened.atlas, StepQuestion { rank: None, model: None, step: 41 }).is_err());
}

#[test]
fn a_file_gets_the_stalled_ranks_cores_around_the_cause() {
    let (truth, number) = stalled();
    let opened = Opened::of(&truth, Files::Captures);
    let step = opened.step(None, number);
    let cause = step.cause.unwrap();
    let questions = questions_for_step(&opened.atlas, &step.name).unwrap();
    let views = questions.into_iter().filter(|(kind, _)| *kind == "lanes-view");
    let lanes = views.flat_map(|(_, it)| {
        view(&opened.atlas, serde_json::from_value(it).unwrap()).unwrap().lanes
    });
    let cores: Vec<_> = lanes
        .filter(|it| it.rank == STALLED_RANK)
        .flat_map(|it| bars(&it, &[Band::Cores]))
        .collect();
    assert!(cores.iter().any(|(bar, ..)| (cause.to..cause.to + 20_000).contains(&bar.start_ns)));
}

proptest! {
    #[test]
    fn merging_hides_no_slow_step_no_long_bar_and_no_pause(
        parts in prop::collection::vec((0..30i64, 0..60i64, prop::bool::weighted(0.05)), 1..200),
        pixel_ns in 1..40i64,
    ) {
        let mut end_ns = 0;
        let all = Vec::from_iter(parts.into_iter().map(|(gap_ns, ns, is_slow)| {
            end_ns += gap_ns + ns;
            Bar { is_slow, ..LabelId(0).between(end_ns - ns, end_ns) }
        }));
        let fewer = merged(&all, pixel_ns as f64);
        let mut rest = &all[..];
        for bar in &fewer {
            let members = rest.split_off(..bar.count as usize).unwrap();
            prop_assert_eq!((bar.start_ns, bar.end_ns()), (members[0].start_ns, members[members.len() - 1].end_ns()));
            prop_assert_eq!(bar.is_slow, members.iter().any(|it| it.is_slow));
            prop_assert!(members.len() == 1 || bar.duration_ns < 5 * pixel_ns);
            prop_assert!(members.windows(2).all(|it| it[1].start_ns - it[0].end_ns() < pixel_ns));
        }
        prop_assert!(rest.is_empty());
        prop_assert!(fewer.len() as i64 <= end_ns / pixel_ns + 2);
    }
}
