//! Draws a device's launches: merged lanes, busy counters and cores.

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreId, CoreKind, Record};

use super::busy::Busy;
use super::canvas::{Bar, Canvas, Flow, LabelId, Track, TrackId, TrackKind};
use super::edges::{Edge, Edges, Role};
use super::labels::Labels;
use super::row::Row;
use super::stretch::END_OF_TIME_NS;
use super::{Lanes, Order, kind_name};
use crate::export::{Subject, Value};
use crate::growing::at_index;
use crate::measure::{KINDS, Launch, LaunchId};

/// The busy counters' step in a whole recording. Every change would double the events.
const COUNTER_STEP_NS: u64 = 1024;
/// Their step where the point is a small file: a few values for a typical node.
const MERGED_COUNTER_STEP_NS: u64 = 4096;

/// What one launch's bar says beyond its label.
struct BarDetails {
    id: LaunchId,
    step: Option<u32>,
    flow: Option<u64>,
}

pub struct Device<'a> {
    subject: &'a Subject<'a>,
    lanes: Lanes,
    group: TrackId,
    labels: Labels<'a>,
    chosen: Row,
    launches: Row,
    nodes: [Row; 2],
    core_groups: [Option<TrackId>; 2],
    /// By kind and core.
    cores: [Vec<Option<Row>>; 2],
    edges: Edges,
    notes: FxHashMap<u32, BarDetails>,
    next_notes: u32,
    busy: Busy,
}

impl<'a> Device<'a> {
    pub fn new(
        canvas: &mut impl Canvas,
        subject: &'a Subject<'a>,
        group: TrackId,
        lanes: Lanes,
    ) -> Self {
        let step_ns = match (subject.cut.stretches(), lanes) {
            (Some(_), _) => 1,
            (None, Lanes::All) => COUNTER_STEP_NS,
            (None, Lanes::Merged) => MERGED_COUNTER_STEP_NS,
        };
        Self {
            subject,
            lanes,
            group,
            labels: Labels::new(&subject.recording.names),
            chosen: Row::new(group, "Chosen launches", Order::Chosen as u32),
            launches: Row::new(group, "Superkernels", Order::Launches as u32),
            nodes: KINDS
                .map(|kind| Row::new(group, kind_name(kind), Order::Cube as u32 + kind as u32)),
            core_groups: [None; 2],
            cores: Default::default(),
            edges: Edges::default(),
            notes: FxHashMap::default(),
            next_notes: 0,
            busy: Busy::new(canvas, group, step_ns),
        }
    }

    /// Draws the next launch in order of start, perhaps at the head of an arrow.
    pub fn add(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        flow: Option<u64>,
    ) -> io::Result<()> {
        let Subject { recording, clock, cut, .. } = *self.subject;
        let start_ns = clock.place(launch.start);
        let end_ns = clock.place(launch.end);
        self.release(canvas, start_ns)?;

        let id = LaunchId::of(recording, launch);
        if cut.is_chosen(recording, launch) {
            let label = canvas.label(&id.to_string(), &[]);
            let track = self.chosen.place(canvas, start_ns, end_ns);
            self.edges.push_bar(Bar { start_ns, end_ns, track, label }, Role::Plain);
        }
        let step = launch.step.filter(|_| cut.counts_steps());
        self.next_notes = self.next_notes.wrapping_add(1);
        self.notes.insert(self.next_notes, BarDetails { id, step, flow });
        let label = self.labels.launch(canvas, launch);
        let track = self.launches.place(canvas, start_ns, end_ns);
        self.edges.push_bar(Bar { start_ns, end_ns, track, label }, Role::Launch(self.next_notes));

        for node in launch.nodes {
            for (kind, side) in KINDS.into_iter().filter_map(|kind| Some((kind, node.on(kind)?))) {
                let start_ns = clock.place(side.start);
                let end_ns = clock.place(side.end);
                let label = self.labels.part(canvas, launch, node.id, side.blocks);
                let track = self.nodes[kind as usize].place(canvas, start_ns, end_ns);
                self.edges.push_bar(Bar { start_ns, end_ns, track, label }, Role::Plain);
            }
        }
        for part in launch.records.split_inclusive(Record::is_superkernel) {
            match part.split_last() {
                Some((parent, nodes)) if parent.is_superkernel() => {
                    self.add_part(canvas, launch, parent, nodes);
                }
                _ => {
                    for node in part {
                        self.add_part(canvas, launch, node, &[]);
                    }
                }
            }
        }
        Ok(())
    }

    /// Draws one core's record, with `nodes` inside it as far as they fit.
    fn add_part(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        parent: &Record,
        nodes: &[Record],
    ) {
        let outer = self.bar(canvas, launch, parent, None);
        self.push(outer, parent, false, &outer);
        let mut free = parent.start;
        let mut misfits = Vec::new();
        for node in nodes {
            if node.start < free || node.end > parent.end {
                misfits.push(node);
                continue;
            }
            free = node.end;
            let inner = self.bar(canvas, launch, node, Some(outer.track));
            self.push(inner, node, false, &outer);
            self.push(inner, node, true, &outer);
        }
        self.push(outer, parent, true, &outer);
        for node in misfits {
            self.add_part(canvas, launch, node, &[]);
        }
    }

    #[inline(always)]
    fn bar(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        record: &Record,
        track: Option<TrackId>,
    ) -> Bar {
        let clock = self.subject.clock;
        let start_ns = clock.place(record.start);
        let end_ns = clock.place(record.end);
        if self.lanes == Lanes::Merged {
            // It will only be counted.
            return Bar { start_ns, end_ns, track: self.group, label: LabelId(0) };
        }
        let label = self.labels.part(canvas, launch, record.node_id, record.blocks);
        let track = track.unwrap_or_else(|| {
            self.core_row(canvas, record.kind, record.core).place(canvas, start_ns, end_ns)
        });
        Bar { start_ns, end_ns, track, label }
    }

    #[inline]
    fn push(&mut self, bar: Bar, record: &Record, is_end: bool, outer: &Bar) {
        let busies = (!record.is_superkernel()).then_some(record.kind);
        if self.lanes == Lanes::All || busies.is_some() {
            self.edges.push(bar, Role::Block { block: record.block, busies }, is_end, outer);
        }
    }

    #[inline]
    fn core_row(&mut self, canvas: &mut impl Canvas, kind: CoreKind, core: CoreId) -> &mut Row {
        let rows = &mut self.cores[kind as usize];
        let group = &mut self.core_groups[kind as usize];
        at_index(rows, core.index()).get_or_insert_with(|| {
            let group = *group.get_or_insert_with(|| core_group(canvas, self.group, kind));
            Row::new(group, format!("{} {core}", kind_name(kind)), core_order(kind, core))
        })
    }

    /// An empty row for a core's gaps, just below the core; `None` if that is not drawn.
    pub fn gap_row(&self, core: CoreId) -> Option<Row> {
        let is_drawn = |kind: &CoreKind| {
            self.cores[*kind as usize].get(core.index()).is_some_and(Option::is_some)
        };
        let kind = KINDS.into_iter().find(is_drawn)?;
        let name = format!("{} {core} gaps", kind_name(kind));
        Some(Row::new(self.core_groups[kind as usize]?, name, core_order(kind, core) + 1))
    }

    fn release(&mut self, canvas: &mut impl Canvas, horizon_ns: u64) -> io::Result<()> {
        let draws_cores = self.lanes == Lanes::All;
        self.edges.release(horizon_ns, |edge| {
            self.busy.advance(canvas, edge.ns());
            let &Edge { bar, role, is_end, .. } = edge;
            if let Role::Block { busies, .. } = role {
                if let Some(kind) = busies {
                    self.busy.change(kind, is_end);
                }
                if !draws_cores {
                    return canvas.spill();
                }
            }
            match role {
                _ if is_end => canvas.end(bar.track, bar.end_ns),
                Role::Block { block, .. } => canvas.begin_block(bar, block),
                Role::Plain => canvas.begin(bar, &[], None),
                Role::Launch(number) => begin_launch(canvas, bar, self.notes.remove(&number)),
            }
            canvas.spill()
        })
    }

    /// Draws what was held back, and returns how many extra lanes the cores needed.
    pub fn finish(&mut self, canvas: &mut impl Canvas) -> io::Result<u64> {
        self.release(canvas, END_OF_TIME_NS)?;
        self.busy.write(canvas);
        Ok(self.cores.iter().flatten().flatten().map(Row::extra_lanes).sum())
    }
}

fn begin_launch(canvas: &mut impl Canvas, bar: Bar, notes: Option<BarDetails>) {
    let Some(BarDetails { id, step, flow }) = notes else { return canvas.begin(bar, &[], None) };
    let id = id.to_string();
    let mut args = vec![("launch", Value::Text(&id))];
    args.extend(step.map(|step| ("step", Value::Number(step.into()))));
    canvas.begin(bar, &args, flow.map(Flow::To));
}

fn core_group(canvas: &mut impl Canvas, device: TrackId, kind: CoreKind) -> TrackId {
    canvas.track(Track {
        kind: TrackKind::Group,
        parent: Some(device),
        name: &format!("{} cores", kind_name(kind)),
        order: Row::track_order(core_order(kind, CoreId(0))),
    })
}

/// Even numbers, to leave room for the core's gaps.
fn core_order(kind: CoreKind, core: CoreId) -> u32 {
    Order::Cores as u32 + 2 * ((kind as u32) << u16::BITS | u32::from(core.0))
}
