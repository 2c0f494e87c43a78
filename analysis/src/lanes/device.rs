//! Draws steps, their launches and gaps, and the typical step beside them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{DeviceTime, Span, SuperkernelKey};
use skprof_formats::units::signed;

use super::atlas::RankMap;
use super::bars::{Band, Bar, BarKind, LabelId, Tracks};
use super::lane::Sketch;
use super::survey::{FullStep, KnownStep, overlap};
use crate::explain::{Labels, LoggedStep, PartLabel, Piece, Typical, UNFUSED};
use crate::input::Contents;
use crate::measure::Launch;
use crate::{LaunchId, PartKind};

const MOST_STEP_TRACKS: usize = 3;
const MOST_TRACKS: usize = 8;
/// A gap of so many times its typical length has room for more than its name says.
const UNUSUAL_GAP_FACTOR: f64 = 1.5;

pub fn draw_steps(sketch: &mut Sketch<'_>, map: &RankMap, steps: &[KnownStep]) {
    let mut tracks = Tracks::new(MOST_STEP_TRACKS);
    let mut labels = FxHashMap::default();
    for known @ &KnownStep { step, is_whole, is_slow } in steps {
        let kind = if is_slow { BarKind::SlowStep } else { BarKind::Step };
        let label = *labels
            .entry((step.model, kind))
            .or_insert_with(|| sketch.label(kind, &map.model(known)));
        let bar = Bar {
            number: Some(step.number),
            typical_ns: map.survey.typicals.plain.get(&step.model).map(|it| it.time_ns),
            is_partial: !is_whole,
            is_slow,
            ..sketch.bar(label, step.span)
        };
        // Steps that take turns overlap a little, and still belong in one row.
        let core = label.between(bar.start_ns, bar.end_ns() - bar.duration_ns / 8);
        sketch.add(Band::Steps, tracks.take(&core), bar);
    }
}

/// What the logs of steps do not say.
#[derive(Default)]
pub struct Extras {
    partial: FxHashSet<(SuperkernelKey, DeviceTime)>,
    /// The profiler's tasks that are in no step.
    setup: Vec<Piece>,
}

impl Extras {
    pub fn add(&mut self, launch: &Launch<'_>) {
        if !launch.complete {
            self.partial.insert((launch.key(), launch.start));
        }
        if launch.step.is_none() {
            let span = Span { start: launch.start, end: launch.end };
            let stream = launch.task.and_then(|task| task.stream);
            self.setup.push(Piece::unfused(launch.key(), span, stream));
        }
    }
}

pub struct Painter<'a, 's> {
    sketch: &'a mut Sketch<'s>,
    map: &'a RankMap,
    contents: &'a Contents,
    extras: Extras,
    /// The counter's stretch that is drawn.
    shown: Span,
    /// Of each superkernel, since working out a family's name is slow.
    launch_labels: FxHashMap<SuperkernelKey, LabelId>,
    /// With their streams. They get their tracks once all are there.
    launches: Vec<(Bar, Option<u32>)>,
}

impl<'a, 's> Painter<'a, 's> {
    pub fn new(
        sketch: &'a mut Sketch<'s>,
        map: &'a RankMap,
        contents: &'a Contents,
        extras: Extras,
    ) -> Self {
        let shown = map.way.span(sketch.from_ns, sketch.to_ns);
        Self {
            sketch,
            map,
            contents,
            extras,
            shown,
            launch_labels: FxHashMap::default(),
            launches: Vec::new(),
        }
    }

    pub fn draw(mut self, steps: &[KnownStep], logs: Vec<LoggedStep>, with_typical: bool) {
        let survey = &self.map.survey;
        for (at, logged) in logs.into_iter().enumerate() {
            let full = survey.fill(logged);
            self.step(&full, steps[at].is_whole);
            if let Some(typical) = full.typical.filter(|_| with_typical && steps[at].is_whole) {
                let next = steps.get(at + 1).map(|it| it.step.span.start);
                self.typical_step(
                    &full,
                    typical,
                    next.filter(|&it| it >= full.logged.step.span.end),
                );
            }
        }
        for piece in std::mem::take(&mut self.extras.setup) {
            self.launch(&piece, &survey.labels, None);
        }
        let other_work = survey.unfused.iter().flat_map(|it| it.other_work());
        for &span in other_work.filter(|&&it| overlap(it, self.shown)) {
            let label = self.sketch.label(BarKind::Kernel, "other work");
            self.launches.push((self.sketch.bar(label, span), None));
        }
        self.put_on_tracks();
    }

    fn step(&mut self, full: &FullStep<'_>, is_whole: bool) {
        let FullStep { logged, labels, typical } = full;
        if let Some(span) = logged.between().filter(|it| it.start < it.end) {
            let typical_ns =
                typical.and_then(|it| it.between_ns).filter(|_| logged.log.pieces_before == 0);
            self.gap(span, labels.between_steps(logged.step.model), typical_ns, true);
        }
        let pieces: Vec<_> = match typical {
            Some(typical) => typical.beside(logged).collect(),
            None => logged.log.pieces.iter().map(|piece| (piece, None)).collect(),
        };
        for (piece, usual) in pieces {
            if piece.gap_ns > 0 && overlap(piece.gap(), self.shown) {
                self.gap(
                    piece.gap(),
                    labels.gap_before(piece.key),
                    usual.map(|it| it.gap_ns),
                    is_whole,
                );
            }
            self.launch(piece, labels, usual.map(|it| it.launch_ns));
        }
    }

    fn gap(
        &mut self,
        span: Span,
        part: PartLabel,
        typical_ns: Option<f64>,
        is_of_whole_step: bool,
    ) {
        // A step's launches can be missing without a trace, but the profiler's rows only at its ends.
        let may_lack_launches = !is_of_whole_step && self.contents.tasks().is_none();
        let is_unusual =
            typical_ns.is_none_or(|ns| span.duration_ns() as f64 > UNUSUAL_GAP_FACTOR * ns);
        let is_doubtful = may_lack_launches && (is_unusual || part.kind == PartKind::Idle);
        let is_unknown = is_doubtful || self.map.survey.holes.touch(span);
        let label = match is_unknown {
            true => self.sketch.label(BarKind::Unknown, ""),
            false => self.sketch.part(&part),
        };
        let bar = Bar { typical_ns, ..self.sketch.bar(label, span) };
        self.sketch.add(Band::Gaps, 0, bar);
    }

    fn launch(&mut self, piece: &Piece, labels: &Labels, typical_ns: Option<f64>) {
        if !overlap(piece.span, self.shown) {
            return;
        }
        let label = self.launch_label(piece.key, labels);
        let id = LaunchId::at(self.contents, piece.key.sk_id, piece.span.start);
        let bar = Bar {
            typical_ns,
            launch: (piece.key.model != UNFUSED).then_some(id),
            is_partial: self.extras.partial.contains(&(piece.key, piece.span.start)),
            ..self.sketch.bar(label, piece.span)
        };
        self.launches.push((bar, piece.stream));
    }

    fn launch_label(&mut self, key: SuperkernelKey, labels: &Labels) -> LabelId {
        *self.launch_labels.entry(key).or_insert_with(|| self.sketch.part(&labels.launch(key)))
    }

    /// Lays the median parts end to end from the step's start, until the `next` step begins.
    fn typical_step(&mut self, full: &FullStep<'_>, typical: &Typical, next: Option<DeviceTime>) {
        let FullStep { logged, labels, .. } = full;
        let before = typical.beside(logged).take(logged.log.pieces_before);
        let before_ns: f64 = before.filter_map(|(_, usual)| Some(usual?.own_ns)).sum();
        let between_ns = typical.between_ns.filter(|_| logged.step.period_ns.is_some());
        let between_ns = between_ns.unwrap_or(0.0).max(0.0);

        let mut parts =
            vec![(self.sketch.part(&labels.between_steps(logged.step.model)), between_ns)];
        for piece in &typical.pieces {
            if piece.gap_ns > 0.0 {
                parts.push((self.sketch.part(&labels.gap_before(piece.key)), piece.gap_ns));
            }
            parts.push((self.launch_label(piece.key, labels), piece.own_ns));
        }
        let start_ns = self.map.way.place(logged.step.span.start);
        let room_ns = next.map_or(i64::MAX, |it| signed(it.since(logged.step.span.start)));
        let mut offset_ns = -before_ns - between_ns;
        for (label, ns) in parts.into_iter().filter(|&(_, ns)| ns > 0.0) {
            let own_start_ns = start_ns.saturating_add(offset_ns as i64);
            if offset_ns as i64 >= room_ns {
                break;
            }
            let bar = label.between(own_start_ns, own_start_ns.saturating_add(ns.round() as i64));
            self.sketch.add(Band::Typical, 0, bar);
            offset_ns += ns;
        }
    }

    /// The profiler's tasks go by stream, and a recording's launches wherever there is room.
    fn put_on_tracks(self) {
        let Self { sketch, mut launches, contents, .. } = self;
        launches.sort_by_key(|(bar, _)| bar.start_ns);
        let streams = match contents.tasks() {
            Some(_) => tracks_of_streams(&launches),
            None => BTreeMap::new(),
        };
        for (stream, &track) in &streams {
            let name = stream.map_or("no stream".into(), |id| format!("stream {id}"));
            let is_shared = track == MOST_TRACKS - 1 && streams.len() > MOST_TRACKS;
            sketch.name(Band::Device, track, if is_shared { "other streams" } else { &name });
        }
        let mut tracks = Tracks::new(MOST_TRACKS);
        let mut covered_ns = i64::MIN;
        for (bar, stream) in launches {
            let track = streams.get(&stream).copied().unwrap_or_else(|| tracks.take(&bar));
            let is_beside = covered_ns > bar.start_ns.saturating_add(bar.duration_ns / 2);
            sketch.add(Band::Device, track, Bar { is_beside, ..bar });
            covered_ns = covered_ns.max(bar.end_ns());
        }
    }
}

/// The busiest streams get a track each, in order of id. It is empty if no stream is known.
fn tracks_of_streams(launches: &[(Bar, Option<u32>)]) -> BTreeMap<Option<u32>, usize> {
    let mut busy_ns = BTreeMap::<_, i64>::new();
    for (bar, stream) in launches {
        let total_ns = busy_ns.entry(*stream).or_default();
        *total_ns = total_ns.saturating_add(bar.duration_ns);
    }
    if busy_ns.keys().all(Option::is_none) {
        return BTreeMap::new();
    }
    let mut streams = Vec::from_iter(busy_ns.keys().copied());
    if streams.len() > MOST_TRACKS {
        streams.sort_by_key(|stream| -busy_ns[stream]);
    }
    let with_own_track = if streams.len() > MOST_TRACKS { MOST_TRACKS - 1 } else { streams.len() };
    streams[..with_own_track].sort_by_key(|&stream| (stream.is_none(), stream));
    streams.into_iter().enumerate().map(|(at, stream)| (stream, at.min(MOST_TRACKS - 1))).collect()
}
