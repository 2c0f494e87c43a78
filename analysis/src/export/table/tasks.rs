//! The profiler's tasks as rows. What only cores could tell is null.

use rustc_hash::FxHashMap;

use super::Type::{Flag, Integer, Real, Text};
use super::rows::{FAMILY_ID, FamilyTexts, common_cells, number, text};
use super::{Cell, Column, Sink, Table};
use crate::error::Failure;
use crate::export::{Exported, Subject, Value};
use crate::input::{Counter, Kernel, TaskList};
use crate::measure::LaunchId;

const DESCRIPTION: [Column; 14] = [
    ("family", Text),
    ("collective", Flag),
    ("name", Text),
    ("operator", Text),
    ("superkernel", Flag),
    ("shapes", Text),
    ("core_type", Text),
    ("input_shapes", Text),
    ("input_types", Text),
    ("output_shapes", Text),
    ("output_types", Text),
    ("stream", Integer),
    ("task_id", Integer),
    ("profiler_step", Integer),
];

/// The columns of [`Table::Tasks`] after the common ones.
pub fn columns() -> Vec<Column> {
    let counters = Counter::ALL.iter().map(|counter| (counter.name(), Real));
    DESCRIPTION.into_iter().chain(counters).chain([FAMILY_ID]).collect()
}

/// What is too costly to work out for every row of a kernel.
struct Texts {
    family: FamilyTexts,
    shapes: Option<String>,
}

/// Writes [`Table::Tasks`] or [`Table::Launches`], which begin alike, for one device.
pub fn write_tasks(
    sink: &mut impl Sink,
    table: Table,
    subject: &Subject<'_, TaskList>,
) -> Result<Exported, Failure> {
    let list = subject.recording;
    let width = table.columns().len();
    let mut known = FxHashMap::default();
    subject.scan(|launch| {
        let Some(task) = launch.task else { return Ok(()) };
        let key = launch.key();
        let form = &list.kernels[&key].form;
        let texts = known.entry(key).or_insert_with(|| Texts {
            family: FamilyTexts::of(&list.names, key),
            shapes: form.shapes.text(),
        });
        let id = LaunchId::of(list, launch).to_string();
        let model = list.names.model_label(key.model);
        let step = launch.step;

        let mut cells = Vec::with_capacity(width);
        cells.extend(common_cells(subject, launch, (&id, &model), step)(launch.start, launch.end));
        cells.extend([
            text(&texts.family.name),
            Some(Value::Flag(form.is_communication || texts.family.has_collective)),
            text(list.table.text(task.name)),
        ]);
        if table == Table::Tasks {
            cells.extend([
                text(&form.operator),
                Some(Value::Flag(form.is_superkernel)),
                texts.shapes.as_deref().and_then(text),
            ]);
            cells.extend(as_in_the_file(list, task));
        }
        cells.resize(width - 1, None);
        cells.push(text(&texts.family.id));
        sink.row(&cells)
    })
}

/// The cells from `core_type` on.
fn as_in_the_file<'a>(list: &'a TaskList, task: &'a Kernel) -> impl Iterator<Item = Cell<'a>> {
    let texts =
        [task.core, task.input_shapes, task.input_types, task.output_shapes, task.output_types];
    let texts = texts.into_iter().map(|index| text(list.table.text(index?)));
    let ids = [task.stream, task.task, task.step].into_iter().map(|id| number(id?));
    let counters = Counter::ALL.iter().map(|&counter| task.counters.get(counter).map(Value::Real));
    texts.chain(ids).chain(counters)
}
