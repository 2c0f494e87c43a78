//! Draws host threads: ranges, runtime calls, marks, graph launches and counters.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use skprof_formats::data::{
    CallArguments, FileError, HostEvent, HostEventKind, HostTime, Recording,
};

use super::canvas::{Bar, Canvas, Flow, LabelId, Track, TrackId, TrackKind};
use super::flows::Flows;
use super::row::Row;
use super::stretch::END_OF_TIME_NS;
use super::{Shown, Stretch};
use crate::error::Failure;
use crate::export::{Exported, Subject, Value};

/// A range that stays open holds all later events back. Past this many they are drawn anyway,
/// and that range gets a lane of its own.
const MAX_WAITING: usize = 1 << 17;

/// Names may all differ, as when each has a request's id. Only so many are remembered.
const MOST_LABELS: usize = 1 << 12;
/// Counters of further names get no track. Each of their values is drawn as a mark.
const MOST_COUNTERS: usize = 1 << 10;

/// What has to be known before the first event is drawn.
#[derive(Default)]
pub struct Survey {
    thread_names: HashMap<u32, Arc<str>>,
    first_start: Option<HostTime>,
    /// The first and last end, which is when an event is stored; `None` without events.
    pub ends: Option<RangeInclusive<HostTime>>,
    /// Events in damaged places.
    pub lost: u64,
}

impl Survey {
    pub fn of(recording: &Recording) -> Result<Self, FileError> {
        let mut survey = Self::default();
        recording.source.scan_host(&mut |batch| {
            survey.lost = survey.lost.saturating_add(batch.lost);
            for event in batch.events {
                if event.kind == HostEventKind::ThreadName {
                    survey.thread_names.insert(event.thread, event.name.clone());
                } else {
                    let end = event.end();
                    let ends = survey.ends.get_or_insert(end..=end);
                    *ends = end.min(*ends.start())..=end.max(*ends.end());
                    let first_start = survey.first_start.get_or_insert(event.time);
                    *first_start = event.time.min(*first_start);
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(survey)
    }
}

/// The arguments of a runtime call's bar.
fn call_args(call: &CallArguments) -> Vec<(&'static str, Value<'static>)> {
    const DIRECTIONS: [&str; 4] =
        ["host to host", "host to device", "device to host", "device to device"];
    let direction = call.copy_kind.and_then(|kind| DIRECTIONS.get(usize::from(kind)));
    let error = (call.status != 0).then_some(call.status.cast_unsigned());
    let args = [
        ("stream", call.stream_id.map(|id| Value::Number(id.into()))),
        ("bytes", call.bytes.map(Value::Number)),
        ("direction", direction.map(|text| Value::Text(text))),
        ("blocks", call.blocks.map(|blocks| Value::Number(blocks.into()))),
        ("error", error.map(|code| Value::Number(code.into()))),
    ];
    args.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

struct Thread {
    track: TrackId,
    /// The ends of the open bars, outermost first.
    open: Vec<u64>,
    /// The time of the last edge.
    now_ns: u64,
    /// For bars that do not nest with the others.
    others: Row,
}

enum Label {
    Shared(LabelId),
    Own(String),
}

struct Waiting {
    stretch: Stretch,
    thread: u32,
    label: Label,
    flow: Option<u64>,
    call: Option<CallArguments>,
}

pub struct Host<'a> {
    subject: &'a Subject<'a>,
    survey: Survey,
    rank: TrackId,
    group: Option<TrackId>,
    threads: BTreeMap<u32, Thread>,
    counters: HashMap<Arc<str>, TrackId>,
    /// Each counter's last time and value before the first time that is shown.
    opening_values: BTreeMap<Arc<str>, (HostTime, f64)>,
    /// Some counters had such a value, and found no room there.
    lacks_opening_values: bool,
    labels: HashMap<(&'static str, Arc<str>), LabelId>,
    waiting: Vec<Waiting>,
    /// How many waiting events make it worth sorting again.
    sort_at: usize,
}

impl<'a> Host<'a> {
    pub fn new(subject: &'a Subject<'a>, survey: Survey, rank: TrackId) -> Self {
        Self {
            subject,
            survey,
            rank,
            group: None,
            threads: BTreeMap::new(),
            counters: HashMap::new(),
            opening_values: BTreeMap::new(),
            lacks_opening_values: false,
            labels: HashMap::new(),
            waiting: Vec::new(),
            sort_at: 0,
        }
    }

    /// Draws the events in `shown`, but not those that end in `supplied`, a stretch of host time that
    /// another capture of the process has supplied. Notes in `exported` what it leaves out.
    pub fn draw(
        mut self,
        canvas: &mut impl Canvas,
        mut flows: Flows,
        shown: &Shown,
        supplied: Option<&RangeInclusive<HostTime>>,
        exported: &mut Exported,
    ) -> Result<(), Failure> {
        let recording = &self.subject.recording.recording;
        let mut written = Ok(());
        recording.source.scan_host(&mut |batch| {
            for event in batch.events {
                let is_wanted = match event.kind {
                    HostEventKind::GraphLaunch { device } => device == recording.device.id,
                    _ => !supplied.is_some_and(|ends| ends.contains(&event.end())),
                };
                if is_wanted {
                    self.add(canvas, event, flows.take(event), shown);
                }
            }
            written = match self.waiting.len() {
                length if length > MAX_WAITING => self.release(canvas, END_OF_TIME_NS),
                length if length > self.sort_at => self.release(canvas, self.place(batch.horizon)),
                _ => canvas.spill(),
            };
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written?;
        self.release(canvas, END_OF_TIME_NS)?;
        exported.lacks_opening_values = self.lacks_opening_values;
        for (name, (_, value)) in std::mem::take(&mut self.opening_values) {
            let track = self.counter(canvas, &name);
            canvas.measure(track, shown.start_ns().unwrap_or(0), value);
        }
        for thread in self.threads.values_mut() {
            thread.close(canvas, END_OF_TIME_NS);
        }
        Ok(())
    }

    fn place(&self, time: HostTime) -> u64 {
        let Subject { recording, clock, .. } = *self.subject;
        let placed = clock.place_host(time).unwrap_or_else(|| {
            let origin_ns = clock.place(recording.span.unwrap_or_default().start);
            time.since(self.survey.first_start.unwrap_or(time)).saturating_add(origin_ns)
        });
        placed.min(i64::MAX as u64)
    }

    fn add(
        &mut self,
        canvas: &mut impl Canvas,
        event: &HostEvent,
        flow: Option<u64>,
        shown: &Shown,
    ) {
        let prefix = match event.kind {
            HostEventKind::ThreadName => return,
            HostEventKind::GraphLaunch { .. } => "launch graph ",
            _ => "",
        };
        let whole = Stretch { start_ns: self.place(event.time), end_ns: self.place(event.end()) };
        let clipped = shown.clip(whole);
        if let HostEventKind::Counter(value) = event.kind {
            if clipped.is_some() {
                self.measure(canvas, event, value, whole);
            } else if shown.start_ns().is_some_and(|start_ns| whole.start_ns < start_ns) {
                self.note_opening_value(event, value);
            }
            return;
        }
        let stretch = match clipped {
            Some(clipped) if clipped.duration_ns() < whole.duration_ns() / 2 => clipped,
            None if flow.is_none() => return,
            _ => whole,
        };
        let prefix = if stretch == whole { prefix } else { "(clipped) " };
        let label = self.label(canvas, prefix, &event.name);
        let call = match event.kind {
            HostEventKind::Call { arguments, .. } => Some(arguments),
            _ => None,
        };
        self.waiting.push(Waiting { stretch, thread: event.thread, label, flow, call });
    }

    fn label(&mut self, canvas: &mut impl Canvas, prefix: &'static str, name: &Arc<str>) -> Label {
        let has_room = self.labels.len() < MOST_LABELS;
        let text = || format!("{prefix}{name}");
        match self.labels.entry((prefix, name.clone())) {
            Entry::Occupied(known) => Label::Shared(*known.get()),
            Entry::Vacant(new) if has_room => {
                Label::Shared(*new.insert(canvas.label(&text(), &[])))
            }
            Entry::Vacant(_) => Label::Own(text()),
        }
    }

    fn measure(&mut self, canvas: &mut impl Canvas, event: &HostEvent, value: f64, at: Stretch) {
        if self.counters.len() < MOST_COUNTERS || self.counters.contains_key(&event.name) {
            let track = self.counter(canvas, &event.name);
            canvas.measure(track, at.start_ns, value);
        } else {
            let label = Label::Own(format!("{} = {value}", event.name));
            let thread = event.thread;
            self.waiting.push(Waiting { stretch: at, thread, label, flow: None, call: None });
        }
    }

    fn note_opening_value(&mut self, event: &HostEvent, value: f64) {
        let values = &mut self.opening_values;
        match values.get(&event.name) {
            None if values.len() >= MOST_COUNTERS => self.lacks_opening_values = true,
            Some(&(time, _)) if time > event.time => {}
            _ => drop(values.insert(event.name.clone(), (event.time, value))),
        }
    }

    fn group(&mut self, canvas: &mut impl Canvas) -> TrackId {
        let is_aligned = self.subject.clock.error_ns().is_some();
        let name = if is_aligned { "host threads" } else { "host threads (own origin)" };
        let track = Track { kind: TrackKind::Process, parent: Some(self.rank), name, order: 0 };
        *self.group.get_or_insert_with(|| canvas.track(track))
    }

    fn counter(&mut self, canvas: &mut impl Canvas, name: &Arc<str>) -> TrackId {
        let parent = Some(self.group(canvas));
        let track = Track { kind: TrackKind::Counter, parent, name, order: i32::MAX as u32 };
        *self.counters.entry(name.clone()).or_insert_with(|| canvas.track(track))
    }

    fn thread(&mut self, canvas: &mut impl Canvas, id: u32) -> &mut Thread {
        let group = self.group(canvas);
        let order = 2 * self.threads.len() as u32 + 1;
        self.threads.entry(id).or_insert_with(|| {
            let name =
                format!("{} {id}", self.survey.thread_names.get(&id).map_or("thread", |it| it));
            let track = canvas.track(Track {
                kind: TrackKind::Bars,
                parent: Some(group),
                name: &name,
                order: Row::track_order(order),
            });
            let others = Row::new(group, format!("{name}, overlapping"), order + 1);
            Thread { track, open: Vec::new(), now_ns: 0, others }
        })
    }

    /// Draws the events that begin before `horizon_ns`.
    fn release(&mut self, canvas: &mut impl Canvas, horizon_ns: u64) -> io::Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        // Ranges are stored as they end, so of two equal ones the later is the outer.
        let ready = waiting.extract_if(.., |it| it.stretch.start_ns < horizon_ns);
        let mut ready: Vec<_> = ready.collect();
        ready.reverse();
        ready.sort_by_key(|it| (it.stretch.start_ns, Reverse(it.stretch.end_ns)));
        self.sort_at = 2 * waiting.len();
        self.waiting = waiting;
        for event in ready {
            self.thread(canvas, event.thread).draw(canvas, &event);
            canvas.spill()?;
        }
        Ok(())
    }
}

impl Thread {
    fn draw(&mut self, canvas: &mut impl Canvas, event: &Waiting) {
        let &Waiting { stretch: Stretch { start_ns, end_ns }, flow, .. } = event;
        self.close(canvas, start_ns);
        let nests =
            start_ns >= self.now_ns && self.open.last().is_none_or(|&outer| end_ns <= outer);
        let track = if nests { self.track } else { self.others.append(canvas, start_ns, end_ns) };
        let args = event.call.as_ref().map(call_args).unwrap_or_default();
        let label = match &event.label {
            Label::Shared(label) => *label,
            Label::Own(name) => canvas.passing_label(name),
        };
        canvas.begin(Bar { start_ns, end_ns, track, label }, &args, flow.map(Flow::From));
        if nests {
            self.now_ns = start_ns;
            self.open.push(end_ns);
        } else {
            canvas.end(track, end_ns);
        }
    }

    /// Ends the bars that are over by `ns`.
    fn close(&mut self, canvas: &mut impl Canvas, ns: u64) {
        while let Some(end_ns) = self.open.pop_if(|end_ns| *end_ns <= ns) {
            self.now_ns = end_ns;
            canvas.end(self.track, end_ns);
        }
    }
}
