//! Draws the application's ranges and its calls into the runtime, thread by thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    DeviceTime, FileError, HostEvent, HostEventKind, HostTime, Recording, Span,
};

use super::axis::first_where;
use super::bars::{Band, BarKind, Tracks};
use super::lane::Sketch;
use crate::clock::{Base, Clock, ClockBasis, Timeline};

/// Further threads share the tracks of the last.
const MOST_THREADS: usize = 4;
const MOST_DEPTH: usize = 4;

/// The threads of a recording's process that have something to draw.
#[derive(Default)]
pub struct Threads {
    /// With their names, the busiest first.
    busiest: Vec<(u32, String)>,
    count: usize,
    /// `None` without anchors.
    clock: Option<Clock>,
}

/// skprof's own ranges, and counters, are left to the exports.
fn band_of(event: &HostEvent) -> Option<Band> {
    match event.kind {
        HostEventKind::Range { .. } | HostEventKind::Mark => Some(Band::Ranges),
        HostEventKind::Call { .. } | HostEventKind::GraphLaunch { .. } => Some(Band::Calls),
        _ => None,
    }
}

impl Threads {
    pub fn of(recording: &Recording) -> Result<Self, FileError> {
        let mut names = FxHashMap::default();
        let mut events = FxHashMap::<u32, u64>::default();
        recording.source.scan_host(&mut |batch| {
            for event in batch.events {
                if event.kind == HostEventKind::ThreadName {
                    names.insert(event.thread, event.name.clone());
                } else if band_of(event).is_some() {
                    *events.entry(event.thread).or_default() += 1;
                }
            }
            ControlFlow::Continue(())
        })?;
        let mut ids = Vec::from_iter(events.keys().copied());
        ids.sort_by_key(|id| (Reverse(events[id]), *id));
        let name = |&id: &u32| (id, format!("{} {id}", names.get(&id).map_or("thread", |it| it)));
        let mut clock = None;
        if !recording.anchors.is_empty() {
            clock = Timeline::new(&[ClockBasis::of(recording)], Base::Auto)?.clocks.pop();
        }
        Ok(Self {
            busiest: ids.iter().take(MOST_THREADS).map(name).collect(),
            count: ids.len(),
            clock,
        })
    }

    pub fn are_drawn(&self) -> bool {
        self.count > 0 && self.clock.is_some()
    }

    /// Whether there are events, and no anchors to say when they happened on the device.
    pub fn lack_anchors(&self) -> bool {
        self.count > 0 && self.clock.is_none()
    }

    pub fn draw(
        &self,
        sketch: &mut Sketch<'_>,
        recording: &Recording,
        span: Span,
    ) -> Result<(), FileError> {
        let Some(clock) = self.clock.as_ref().filter(|_| self.count > 0) else { return Ok(()) };
        let on_device = |time| clock.host_to_device(time).unwrap_or_default();
        let on_host = |time: DeviceTime| {
            HostTime::from_ns(first_where(|ns| on_device(HostTime::from_ns(ns)) >= time))
        };
        let (from, to) = (on_host(span.start), on_host(span.end));

        let mut by_thread = BTreeMap::<_, Vec<_>>::new();
        recording.source.scan_host_near(from..=to, &mut |batch| {
            for event in batch.events.iter().filter(|it| it.time <= to && from <= it.end()) {
                let Some(band) = band_of(event) else { continue };
                let label = match (event.kind, band) {
                    (HostEventKind::GraphLaunch { .. }, _) => {
                        sketch.label(BarKind::Call, &format!("launch graph {}", event.name))
                    }
                    (_, Band::Calls) => sketch.label(BarKind::Call, &event.name),
                    _ => sketch.label(BarKind::Range, &event.name),
                };
                let start = on_device(event.time);
                let span = Span { start, end: start.saturating_add(event.end().since(event.time)) };
                let own = self.busiest.iter().position(|(id, _)| *id == event.thread);
                let thread = own.unwrap_or(self.busiest.len() - 1);
                by_thread.entry((band, thread)).or_default().push(sketch.bar(label, span));
            }
            ControlFlow::Continue(())
        })?;

        for ((band, thread), mut bars) in by_thread {
            // Ranges are stored as they end, so of two equal ones the later is the outer.
            bars.reverse();
            bars.sort_by_key(|bar| (bar.start_ns, Reverse(bar.duration_ns)));
            let is_shared = thread == MOST_THREADS - 1 && self.count > MOST_THREADS;
            let name = if is_shared { "other threads" } else { &self.busiest[thread].1 };
            sketch.name(band, thread * MOST_DEPTH, name);
            let mut tracks = Tracks::new(if band == Band::Ranges { MOST_DEPTH } else { 1 });
            for bar in bars {
                sketch.add(band, thread * MOST_DEPTH + tracks.take(&bar), bar);
            }
        }
        Ok(())
    }
}
