//! One rank's bars: first all of them, and then as many as an answer has room for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use skprof_formats::data::{Rank, Span};
use skprof_formats::units::signed;

use super::axis::Way;
use super::bars::{Band, Bar, BarKind, LabelId, merged};
use crate::explain::PartLabel;

/// Of an answer's lanes, which leaves some room in a megabyte.
const MOST_BYTES: usize = 900_000;
const LONGEST_NAME_CHARS: usize = 160;

/// A lane in the making. It keeps every bar that reaches into its stretch of the axis.
pub struct Sketch<'a> {
    pub rank: Rank,
    pub way: &'a Way,
    pub from_ns: i64,
    pub to_ns: i64,
    pub limits: Limits,
    labels: Vec<Label>,
    label_ids: FxHashMap<Label, LabelId>,
    tracks: BTreeMap<(Band, usize), Track>,
}

/// The zooms that a lane is good for, each as the time of a pixel.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Limits {
    /// A shorter pixel would show more. It is 0 if there is no more.
    pub finest_ns: f64,
    /// With a longer pixel, its nodes are too small to show.
    pub nodes_ns: f64,
    /// The same of its cores.
    pub cores_ns: f64,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Label {
    pub kind: BarKind,
    pub name: String,
}

#[derive(Default)]
struct Track {
    name: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Lane {
    pub rank: Rank,
    pub limits: Limits,
    pub labels: Vec<Label>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub band: Band,
    pub track: usize,
    /// Of a thread, a stream or a core.
    pub name: String,
    /// In order of start.
    pub bars: Vec<Bar>,
}

impl<'a> Sketch<'a> {
    pub fn new(rank: Rank, way: &'a Way, from_ns: i64, to_ns: i64) -> Self {
        Self {
            rank,
            way,
            from_ns,
            to_ns,
            limits: Limits::default(),
            labels: Vec::new(),
            label_ids: FxHashMap::default(),
            tracks: BTreeMap::new(),
        }
    }

    pub fn label(&mut self, kind: BarKind, name: &str) -> LabelId {
        *self.label_ids.entry(Label { kind, name: clipped(name) }).or_insert_with_key(|label| {
            self.labels.push(label.clone());
            LabelId(self.labels.len() - 1)
        })
    }

    pub fn part(&mut self, part: &PartLabel) -> LabelId {
        self.label(part.kind.into(), &part.name)
    }

    /// A bar for a span of the counter. It keeps its length, however the clocks drift.
    pub fn bar(&self, label: LabelId, span: Span) -> Bar {
        let start_ns = self.way.place(span.start);
        label.between(start_ns, start_ns.saturating_add(signed(span.duration_ns())))
    }

    pub fn shows(&self, bar: &Bar) -> bool {
        bar.start_ns <= self.to_ns && self.from_ns <= bar.end_ns()
    }

    pub fn add(&mut self, band: Band, track: usize, bar: Bar) {
        if self.shows(&bar) {
            self.tracks.entry((band, track)).or_default().bars.push(bar);
        }
    }

    /// Names a track, which is then there even if it stays empty.
    pub fn name(&mut self, band: Band, track: usize, name: &str) {
        self.tracks.entry((band, track)).or_default().name = clipped(name);
    }

    fn lane(&self, pixel_ns: f64) -> Lane {
        let mut lane =
            Lane { rank: self.rank, limits: self.limits, labels: Vec::new(), rows: Vec::new() };
        let mut used = FxHashMap::default();
        for (&(band, track), Track { name, bars: all }) in &self.tracks {
            let mut bars = match band {
                // Merged, the gaps between small launches would look like one long gap.
                Band::Gaps => Vec::from_iter(
                    all.iter().copied().filter(|it| it.duration_ns as f64 >= pixel_ns),
                ),
                _ => merged(all, pixel_ns),
            };
            if bars.len() < all.len() {
                lane.limits.finest_ns = lane.limits.finest_ns.max(pixel_ns);
            }
            for bar in &mut bars {
                bar.label = *used.entry(bar.label).or_insert_with(|| {
                    lane.labels.push(self.labels[bar.label.0].clone());
                    LabelId(lane.labels.len() - 1)
                });
            }
            lane.rows.push(Row { band, track, name: name.clone(), bars });
        }
        lane
    }
}

fn clipped(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME_CHARS) {
        Some((at, _)) => format!("{}…", &name[..at]),
        None => name.into(),
    }
}

/// The lanes with a pixel of this time, or of as much longer as it takes to fit in an answer.
pub fn finish(mut sketches: Vec<Sketch<'_>>, mut pixel_ns: f64) -> Vec<Lane> {
    for track in sketches.iter_mut().flat_map(|it| it.tracks.values_mut()) {
        track.bars.sort_by_key(|bar| bar.start_ns);
    }
    let length_ns = |it: &Sketch<'_>| it.to_ns.saturating_sub(it.from_ns) as f64;
    let longest_ns = sketches.iter().map(length_ns).fold(0.0, f64::max);
    loop {
        let lanes: Vec<_> = sketches.iter().map(|it| it.lane(pixel_ns)).collect();
        let bytes = serde_json::to_vec(&lanes).map_or(0, |json| json.len());
        if bytes <= MOST_BYTES || pixel_ns > longest_ns {
            return lanes;
        }
        // With a shorter pixel, one row alone can have too many bars.
        let fitting_ns = longest_ns / (MOST_BYTES / 32) as f64;
        pixel_ns = (pixel_ns * (bytes as f64 / MOST_BYTES as f64).clamp(1.5, 4.0))
            .max(fitting_ns)
            .max(1.0);
    }
}
