//! Draws the profiler's tasks, with a row for each stream. Nothing is known of their cores.

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::SuperkernelKey;

use super::canvas::{Args, Bar, Canvas, LabelId, TrackId};
use super::row::Row;
use crate::export::{Subject, Value};
use crate::input::{Kernel, TaskList};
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
    subject: &'a Subject<'a, TaskList>,
    group: TrackId,
    rows: FxHashMap<Lane, Row>,
    labels: FxHashMap<SuperkernelKey, LabelId>,
}

impl<'a> Streams<'a> {
    pub fn new(subject: &'a Subject<'a, TaskList>, group: TrackId) -> Self {
        Self { subject, group, rows: FxHashMap::default(), labels: FxHashMap::default() }
    }

    /// Draws the next task in order of start.
    pub fn add(&mut self, canvas: &mut impl Canvas, launch: &Launch<'_>) -> io::Result<()> {
        let Subject { recording: list, cut, .. } = *self.subject;
        let Some(task) = launch.task else { return Ok(()) };
        let id = LaunchId::of(list, launch).to_string();
        if cut.is_chosen(list, launch) {
            let label = canvas.label(&id, &[]);
            self.draw(canvas, Lane::Chosen, task, label, &[]);
        }

        let number = |name, value: Option<u32>| Some((name, Value::Number(value?.into())));
        let mut args = vec![
            ("launch", Value::Text(&id)),
            ("full_name", Value::Text(list.table.text(task.name))),
        ];
        args.extend(number("step", Some(launch.step).filter(|_| !list.is_setup(launch.model))));
        args.extend(number("task_id", task.task));
        args.extend(task.core.map(|core| ("core_type", Value::Text(list.table.text(core)))));
        args.extend(task.counters.iter().map(|(it, ratio)| (it.name(), Value::Real(ratio))));
        let lane = match task.stream {
            Some(stream) => Lane::Stream(stream),
            None if list.kernels[&launch.key()].form.is_communication => Lane::Collectives,
            None => Lane::Tasks,
        };
        let label = self.label(canvas, launch.key());
        self.draw(canvas, lane, task, label, &args);
        canvas.spill()
    }

    fn label(&mut self, canvas: &mut impl Canvas, key: SuperkernelKey) -> LabelId {
        let list = self.subject.recording;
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
        task: &Kernel,
        label: LabelId,
        args: &Args<'_>,
    ) {
        let row = self.rows.entry(lane).or_insert_with(|| match lane {
            Lane::Chosen => Row::new(self.group, "Chosen launches", 1),
            Lane::Tasks => Row::new(self.group, "Tasks", 2),
            Lane::Collectives => Row::new(self.group, "Collectives", 3),
            Lane::Stream(id) => Row::new(self.group, format!("Stream {id}"), id.saturating_add(4)),
        });
        let (start_ns, end_ns) = (task.start.ns(), task.end.ns());
        let track = row.append(canvas, start_ns, end_ns);
        canvas.begin(Bar { start_ns, end_ns, track, label }, args, None);
        canvas.end(track, end_ns);
    }
}
