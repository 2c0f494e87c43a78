use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use skprof_formats::blocks::MemorySource;
use skprof_formats::data::*;

use super::canvas::{Args, Bar, Flow, LabelId};
use super::*;
use crate::clock::{Base, ClockBasis, Timeline};
use crate::export::Cut;
use crate::index::Indexed;
use crate::measure::{Filter, LaunchId, Profile, simulated};

/// A bar as a viewer would show it: track, name, start, end, depth.
type Seen = (String, String, u64, u64, usize);

/// Reads edges as Perfetto does: sorted by time, ties as written, an end closing the newest bar.
#[derive(Default)]
struct Viewer {
    tracks: Vec<String>,
    labels: Vec<String>,
    edges: Vec<(u64, TrackId, Option<String>)>,
    flows: BTreeMap<u64, Vec<u64>>,
    values: Vec<(u64, f64)>,
    exported: Exported,
}

impl Canvas for &mut Viewer {
    fn start_recording(&mut self) {}

    fn track(&mut self, track: Track<'_>) -> TrackId {
        self.tracks.push(track.name.into());
        TrackId(self.tracks.len() as u32)
    }

    fn label(&mut self, name: &str, _: &Args<'_>) -> LabelId {
        self.labels.push(name.into());
        LabelId(self.labels.len() as u32 - 1)
    }

    fn passing_label(&mut self, name: &str) -> LabelId {
        self.label(name, &[])
    }

    fn begin_block(&mut self, bar: Bar, _: u8) {
        self.begin(bar, &[], None);
    }

    fn begin(&mut self, bar: Bar, _: &Args<'_>, flow: Option<Flow>) {
        let name = self.labels[bar.label.0 as usize].clone();
        self.edges.push((bar.start_ns, bar.track, Some(name)));
        if let Some(Flow::From(id) | Flow::To(id)) = flow {
            self.flows.entry(id).or_default().insert(0, bar.start_ns);
        }
    }

    fn end(&mut self, track: TrackId, ns: u64) {
        self.edges.push((ns, track, None));
    }

    fn count(&mut self, _: TrackId, _: u64, _: u32) {}

    fn measure(&mut self, _: TrackId, ns: u64, value: f64) {
        self.values.push((ns, value));
    }

    fn spill(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}

impl Viewer {
    fn of(recordings: &[Indexed], filter: &Filter) -> Self {
        Self::of_cut(recordings, &Cut::all(filter))
    }

    fn of_cut(recordings: &[Indexed], cut: &Cut<'_>) -> Self {
        let mut viewer = Self::default();
        let mut exported = Exported::default();
        let mut drawing = Drawing::new(&mut viewer, Lanes::All);
        let timeline = Timeline::new(
            &recordings.iter().map(|it| ClockBasis::of(it)).collect::<Vec<_>>(),
            Base::Auto,
        )
        .unwrap();
        for (recording, clock) in recordings.iter().zip(&timeline.clocks) {
            let subject = Subject {
                recording,
                join: None,
                rank: Rank(0),
                label: "",
                clock,
                cut,
                progress: &drop,
            };
            exported.add(&drawing.add(&subject).unwrap());
        }
        viewer.exported = exported;
        viewer.edges.sort_by_key(|edge| edge.0);
        viewer
    }

    /// The bars on the tracks whose names start with `prefix`, sorted.
    fn bars(&self, prefix: &str) -> Vec<Seen> {
        let (mut open, mut bars) = (vec![Vec::new(); self.tracks.len()], Vec::new());
        for (ns, TrackId(id), name) in self.edges.iter().cloned() {
            let (stack, track) = (&mut open[id as usize - 1], &self.tracks[id as usize - 1]);
            if let Some(name) = name {
                stack.push((name, ns));
            } else {
                let (name, start_ns) = stack.pop().unwrap();
                bars.push((track.clone(), name, start_ns, ns, stack.len()));
            }
        }
        assert!(open.iter().all(Vec::is_empty));
        bars.retain(|bar| bar.0.starts_with(prefix));
        bars.sort();
        bars
    }
}

fn seen(track: &str, name: &str, start_ns: u64, end_ns: u64, depth: usize) -> Seen {
    (track.into(), name.into(), start_ns, end_ns, depth)
}

fn record(sk_id: u32, node_id: u32, start_ns: u64, end_ns: u64) -> Record {
    Record { sk_id: ScopeId(sk_id), ..simulated::node(node_id, 0, (0, 1), start_ns, end_ns) }
}

fn event(name: &str, time_ns: u64, kind: HostEventKind) -> HostEvent {
    HostEvent { thread: 7, time: HostTime::from_ns(time_ns), name: name.into(), kind }
}

fn range(name: &str, start_ns: u64, end_ns: u64) -> HostEvent {
    event(name, start_ns, HostEventKind::Range { end: HostTime::from_ns(end_ns) })
}

/// One core's recording of model `48_1`, on a host whose clock equals the counter.
fn recording(records: Vec<Record>, events: Vec<HostEvent>) -> Indexed {
    let mut recording = simulated::of_records(records.clone());
    recording.header.names.insert(ModelIndex(0), &Name::new("48_1").into(), Default::default());
    recording.header.anchors = vec![Anchor {
        device: DeviceTime::ZERO,
        host: HostTime::ZERO,
        wall: WallTime::ZERO,
        error_ns: 0,
    }];
    recording.source = Arc::new(skprof_formats::simulated::WithHost(
        Arc::new(MemorySource::new(vec![records])),
        events,
    ));
    recording.into()
}

/// Steps of two launches, from 1000 to 1090, 1100 to 1190, and so on.
fn steps(count: u64) -> Vec<Record> {
    let launch =
        |n: u64| record(1 + n as u32 % 2, NodeId::SUPERKERNEL.0, 1000 + 50 * n, 1040 + 50 * n);
    (0..2 * count).map(launch).collect()
}

proptest! {
    #[test]
    fn any_records_but_strays_are_seen_as_they_are(
        items in prop::collection::vec((1..3u32, 0..3u32, 0..60u64, 0..12u64), 0..80),
        scale in prop::sample::select(vec![1, 1 << 56]),
    ) {
        let records: Vec<_> = items.into_iter().map(|(sk_id, node, start, length)| {
            record(sk_id, node.wrapping_sub(1), start * scale, (start + length / 2 * length / 3) * scale)
        }).collect();
        let name = |it: &Record| match it.is_superkernel() {
            true => format!("sk_{}", it.sk_id),
            false => format!("node_{}", it.node_id),
        };
        let mut unseen: Vec<_> = records.iter().map(|it| (name(it), it.start.ns(), it.end.ns())).collect();
        let recordings = [recording(records, Vec::new())];
        for (_, name, start_ns, end_ns, _) in Viewer::of(&recordings, &Filter::default()).bars("Cube 0") {
            let bar = (name, start_ns, end_ns);
            let at = unseen.iter().position(|record| *record == bar);
            unseen.swap_remove(at.expect("each bar is a record"));
        }
        let profile = Profile::of(&recordings[0], &Filter::default(), 0).unwrap();
        prop_assert_eq!(unseen.len() as u64, profile.flaws.stray_records);
        prop_assert!(unseen.iter().all(|(name, ..)| name.starts_with("node")));
    }

    #[test]
    fn any_host_ranges_are_seen_as_they_are(items in prop::collection::vec((0..40u64, 0..10u64), 0..60)) {
        let named = items.iter().enumerate().map(|(n, &(start, length))| (n.to_string(), start, start + length));
        let mut expected: Vec<_> = named.collect();
        let events = expected.iter().map(|(name, start, end)| range(name, *start, *end)).collect();
        let bars = Viewer::of(&[recording(steps(1), events)], &Filter::default()).bars("thread 7");
        let mut found: Vec<_> = bars.into_iter().map(|it| (it.1, it.2, it.3)).collect();
        expected.sort();
        found.sort();
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn host_ranges_nest_on_a_named_thread_even_when_they_start_together() {
    let events = vec![
        range("inner", 10, 20),
        range("twin", 10, 20),
        event("mark", 25, HostEventKind::Mark),
        event("queue", 26, HostEventKind::Counter(2.5)),
        range("outer", 10, 30),
        event("worker", 99, HostEventKind::ThreadName),
    ];
    let viewer = Viewer::of(&[recording(steps(1), events)], &Filter::default());
    let expected =
        [("inner", 10, 20, 2), ("mark", 25, 25, 1), ("outer", 10, 30, 0), ("twin", 10, 20, 1)];
    assert_eq!(viewer.bars("worker"), expected.map(|it| seen("worker 7", it.0, it.1, it.2, it.3)));
    assert_eq!(viewer.values, [(26, 2.5)]);
}

#[test]
fn a_range_around_the_whole_run_is_kept_when_the_rest_cannot_wait_for_it() {
    let mut events: Vec<_> = (0..140_000).map(|n| range("step", 2 * n, 2 * n + 1)).collect();
    events.push(range("run", 0, 300_000));
    let bars = Viewer::of(&[recording(steps(1), events)], &Filter::default()).bars("thread 7");
    assert_eq!(bars.iter().filter(|it| (it.3 - it.2, it.4) == (1, 0)).count(), 140_000);
    assert_eq!(bars.last(), Some(&seen("thread 7, overlapping", "run", 0, 300_000, 0)));
}

#[test]
fn arrows_go_in_order_when_the_host_runs_ahead_and_a_filter_does_not_shift_them() {
    let launch = |id, ns, device| event(id, ns, HostEventKind::GraphLaunch { device });
    let events = vec![
        launch("48_1", 900, 0),
        launch("48_1", 905, 1),
        launch("49_1", 906, 0),
        launch("48", 910, 0),
        launch("48_1", 1150, 0),
        event("queue", 20, HostEventKind::Counter(2.0)),
        event("queue", 10, HostEventKind::Counter(1.0)),
        range("step", 1090, 1200),
        range("all", 0, 5000),
    ];
    let recordings = [recording(steps(4), events)];
    let arrows = |viewer: &Viewer| viewer.flows.values().cloned().collect::<Vec<_>>();
    let whole = Viewer::of(&recordings, &Filter::default());
    assert_eq!(arrows(&whole), [[900, 1000], [910, 1100], [1150, 1200]]);

    let second = Viewer::of(&recordings, &Filter { steps: vec![2..=2], ..Filter::default() });
    assert_eq!(arrows(&second), [[910, 1100]]);
    let bars: Vec<_> = second.bars("thread").into_iter().map(|it| (it.1, it.2, it.3)).collect();
    assert!(bars.contains(&("(clipped) all".into(), 1100, 1190)), "{bars:?}");
    assert!(bars.contains(&("step".into(), 1090, 1200)), "{bars:?}");
    assert_eq!(second.values, [(1100, 2.0)]);
}

#[test]
fn the_threads_of_a_process_with_two_devices_are_drawn_once() {
    let events = [range("both", 20, 30), range("later", 20, 40)];
    let mut recordings = [1, 2].map(|count| recording(steps(1), events[..count].into()));
    for indexed in &mut recordings {
        indexed.recording.header.process.run_id = Some("run".into());
    }
    let bars = Viewer::of(&recordings, &Filter::default()).bars("thread");
    assert_eq!(bars, [seen("thread 7", "both", 20, 30, 0), seen("thread 7", "later", 20, 40, 0)]);
}

#[test]
fn gaps_are_joined_for_the_device_and_end_with_their_window() {
    let mut indexed = recording(steps(4), Vec::new());
    let at = DeviceTime::from_ns;
    let gap = |cause, core, from_ns, to_ns: Option<u64>| Gap {
        cause,
        core: Some(CoreId(core)),
        from: at(from_ns),
        to: to_ns.map(at),
        lost: None,
    };
    indexed.recording.header.gaps = vec![
        gap(GapCause::Recycled, 0, 1040, Some(1090)),
        gap(GapCause::Recycled, 5, 0, Some(1050)),
        gap(GapCause::SlotFull, 5, 1140, None),
    ];
    indexed.recording.header.windows =
        vec![Window { index: 1, from: at(1000), to: Some(at(1190)), records: 4 }];
    indexed.recording.header.cut = true;
    let viewer = Viewer::of(&[indexed], &Filter::default());
    let expected = [
        ("file cut short", 1390, 1390),
        ("gap: recycled", 1000, 1090),
        ("gap: slot full", 1140, 1190),
    ];
    assert_eq!(viewer.bars("Gaps"), expected.map(|it| seen("Gaps", it.0, it.1, it.2, 0)));
    assert_eq!(viewer.bars("Cube 0 gaps"), [seen("Cube 0 gaps", "gap: recycled", 1040, 1090, 0)]);
}

#[test]
fn names_beyond_those_that_are_remembered_are_drawn_all_the_same() {
    const NAMES: u64 = 5000;
    let ranges = (0..NAMES).map(|n| range(&format!("request {n}"), 10 * n, 10 * n + 5));
    let count = |n| event(&format!("queue {n}"), 10 * n + 7, HostEventKind::Counter(0.5));
    let events = ranges.chain((0..NAMES).map(count)).collect();
    let viewer = Viewer::of(&[recording(steps(1), events)], &Filter::default());
    let bars = viewer.bars("thread");
    assert_eq!(bars.len() + viewer.values.len(), 2 * NAMES as usize);
    assert!(bars.contains(&seen("thread 7", "request 4999", 49_990, 49_995, 0)));
    assert!(bars.contains(&seen("thread 7", "queue 4999 = 0.5", 49_997, 49_997, 0)));
}

#[test]
fn counters_that_cannot_begin_with_their_earlier_value_are_warned_of() {
    for (names, is_warned) in [(1024, false), (1025, true)] {
        let count = |n| event(&format!("queue {n}"), 10, HostEventKind::Counter(0.5));
        let recordings = [recording(steps(2), (0..names).map(count).collect())];
        let viewer = Viewer::of(&recordings, &Filter { steps: vec![2..=2], ..Filter::default() });
        assert_eq!(viewer.values.len(), 1024);
        let mut warnings = viewer.exported.warnings();
        assert_eq!(warnings.any(|it| it.to_string().contains("1,024 counters")), is_warned);
    }
}

#[test]
fn a_neighbour_that_began_long_before_is_context_with_an_index_and_without() {
    const SECOND_NS: u64 = 1_000_000_000;
    const APART_NS: u64 = 100_000;
    let short = |n: u64| record(1, NodeId::SUPERKERNEL.0, n * APART_NS, n * APART_NS + 40);
    let long = Record { sk_id: ScopeId(2), ..simulated::parent(1, (0, 1), 50, 2 * SECOND_NS) };
    let chosen = short(SECOND_NS / APART_NS);
    for has_index in [false, true] {
        let records = (1..20_000).map(short).chain([long]);
        let recordings = [Indexed::from(simulated::of_records(records))];
        assert!(!has_index || recordings[0].index().unwrap().is_some());
        let filter = Filter::default();
        let ids = [LaunchId::at(&recordings[0], chosen.sk_id, chosen.start)];
        let cut = Cut::around(&filter, &ids, vec![chosen.span()], true, true);
        let viewer = Viewer::of_cut(&recordings, &cut);
        assert_eq!(viewer.exported.launches, 2);
        assert_eq!(viewer.bars("Cube 1"), [seen("Cube 1", "sk_2", 50, 2 * SECOND_NS, 0)]);
    }
}
