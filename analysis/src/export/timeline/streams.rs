//! Draws the profiler's tasks, with a row for each stream. Nothing is known of their cores.

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::SuperkernelKey;

use super::Stretch;
use super::canvas::{Args, Bar, Canvas, LabelId, TrackId};
use super::row::Row;
use crate::export::{Cut, Value};
use crate::input::TaskList;
use crate::measure::{Launch, LaunchId, short_superkernel};

/// A device's rows from the top.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Chosen,
    /// The tasks of a file that names no streams.
    Tasks,
    /// The profiler gives a collective as a whole no stream.
    Collectives,
    Stream(u32),
}

pub struct Streams<'a> {
    list: &'a TaskList,
    group: TrackId,
    rows: FxHashMap<Lane, Row>,
    labels: FxHashMap<SuperkernelKey, LabelId>,
}

impl<'a> Streams<'a> {
    pub fn new(list: &'a TaskList, group: TrackId) -> Self {
        Self { list, group, rows: FxHashMap::default(), labels: FxHashMap::default() }
    }

    /// Draws the next task of an input, in order of start.
    pub fn add(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        cut: &Cut<'_>,
    ) -> io::Result<()> {
        let id = LaunchId::of(self.list, launch).to_string();
        let stretch = Stretch { start_ns: launch.start.ns(), end_ns: launch.end.ns() };
        if cut.is_chosen(self.list, launch) {
            let label = canvas.label(&id, &[]);
            self.draw(canvas, Lane::Chosen, stretch, label, &[]);
        }
        self.add_at(canvas, launch, stretch, Some(&id))
    }

    /// Draws the next task at any place. That of a joined table has no `id`.
    pub fn add_at(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        stretch: Stretch,
        id: Option<&str>,
    ) -> io::Result<()> {
        let list = self.list;
        let Some(task) = launch.task else { return Ok(()) };
        let number = |name, value: Option<u32>| Some((name, Value::Number(value?.into())));
        let mut args = Vec::from_iter(id.map(|id| ("launch", Value::Text(id))));
        args.push(("full_name", Value::Text(list.table.text(task.name))));
        args.extend(number("step", launch.step));
        args.extend(number("task_id", task.task));
        args.extend(task.core.map(|core| ("core_type", Value::Text(list.table.text(core)))));
        args.extend(task.counters.iter().map(|(it, ratio)| (it.name(), Value::Real(ratio))));
        let lane = match task.stream {
            Some(stream) => Lane::Stream(stream),
            None if list.kernels[&launch.key()].form.is_communication => Lane::Collectives,
            None => Lane::Tasks,
        };
        let label = self.label(canvas, launch.key());
        self.draw(canvas, lane, stretch, label, &args);
        canvas.spill()
    }

    fn label(&mut self, canvas: &mut impl Canvas, key: SuperkernelKey) -> LabelId {
        let list = self.list;
        *self.labels.entry(key).or_insert_with(|| {
            let form = &list.kernels[&key].form;
            let model = list.names.model_label(key.model);
            let shapes = form.shapes.text();
            let mut args = vec![("model", Value::Text(&model))];
            args.extend(shapes.as_deref().map(|text| ("shapes", Value::Text(text))));
            match form.is_superkernel {
                true => canvas.label(&short_superkernel(&form.name), &args),
                false => canvas.label(&form.operator, &args),
            }
        })
    }

    fn draw(
        &mut self,
        canvas: &mut impl Canvas,
        lane: Lane,
        Stretch { start_ns, end_ns }: Stretch,
        label: LabelId,
        args: &Args<'_>,
    ) {
        let row = self.rows.entry(lane).or_insert_with(|| match lane {
            Lane::Chosen => Row::new(self.group, "Chosen launches", 1),
            Lane::Tasks => Row::new(self.group, "Tasks", 2),
            Lane::Collectives => Row::new(self.group, "Collectives", 3),
            Lane::Stream(id) => Row::new(self.group, format!("Stream {id}"), id.saturating_add(4)),
        });
        let track = row.append(canvas, start_ns, end_ns);
        canvas.begin(Bar { start_ns, end_ns, track, label }, args, None);
        canvas.end(track, end_ns);
    }
}
