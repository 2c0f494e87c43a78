//! The profiler's `ascend_pytorch_profiler_*.db` and `msprof_*.db`, as the rows of its CSV.
//!
//! ```text
//! TASK ── globalTaskId ─┬─ COMPUTE_TASK_INFO ── TASK_PMU_INFO            a row for each kernel
//!  │                    └─ COMMUNICATION_TASK_INFO ── COMMUNICATION_OP   one for each collective
//!  └── connectionId ── CANN_API ── (by time) ── STEP_TIME                its step
//! ```
//!
//! Other tasks, such as copies, events and the parts of a collective, have no row in the CSV either.
//! Releases differ in their tables and columns, so all but a few are optional.

mod by_id;
mod connection;
mod metrics;
mod steps;
#[cfg(test)]
pub mod tests;

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, FileError, Rank, Span};

use self::by_id::ById;
use self::connection::{Cell, Database, Log};
use self::steps::{Launched, Steps};
use super::texts::{Description, Texts, meaningful};
use super::{Kernel, KernelTable, NO_GRAPH};
use crate::input::content::{Reading, refusal};
use crate::input::place::Place;

/// How every SQLite file begins.
pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// The columns without which a database is not the profiler's.
const REQUIRED: [(&str, &[&str]); 2] =
    [("STRING_IDS", &["id", "value"]), ("TASK", &["startNs", "endNs", "globalTaskId"])];

/// The types of task that run a kernel.
const KERNEL_TYPES: [&str; 2] = ["KERNEL_AICORE", "KERNEL_AIVEC"];

/// Reads the tasks, and the rank if the database states exactly one.
pub fn read(place: &Place) -> Result<(KernelTable, Option<Rank>), FileError> {
    let database = Database::open(place)?;
    let read = || {
        if let Some(lacking) = lacking(&database)? {
            return Err(refusal(
                format!(
                    "it is an SQLite database without the profiler's tasks: it has no {lacking}"
                ),
                "give an ascend_pytorch_profiler_*.db or an msprof_*.db of a run that profiled the NPU",
            ));
        }
        Ok((TableReader::new(&database)?.read()?, stated_rank(&database)?))
    };
    read().reading(&place.path)
}

/// Whether a database is sound, and of some other kind.
pub fn is_foreign(place: &Place) -> bool {
    Database::open(place).is_ok_and(|database| matches!(lacking(&database), Ok(Some(_))))
}

/// The first required table or column that is missing, in words.
fn lacking(database: &Database) -> io::Result<Option<String>> {
    for (table, required) in REQUIRED {
        let columns = database.columns(table)?;
        if columns.is_empty() {
            return Ok(Some(format!("table {table}")));
        }
        let is_missing = |name: &&&str| !columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some(column) = required.iter().find(is_missing) {
            return Ok(Some(format!("column {table}.{column}")));
        }
    }
    Ok(None)
}

/// msprof writes -1, which is no rank.
fn stated_rank(database: &Database) -> io::Result<Option<Rank>> {
    let mut ranks = Vec::new();
    database.scan("RANK_DEVICE_MAP", ["rankId"], |[rank]| {
        ranks.extend(rank.integer().map(Rank));
        Ok(())
    })?;
    ranks.dedup();
    Ok(<[Rank; 1]>::try_from(ranks).ok().map(|[rank]| rank))
}

fn span(start: Cell<'_>, end: Cell<'_>) -> Option<Span> {
    let (start, end) = (DeviceTime::from_ns(start.integer()?), DeviceTime::from_ns(end.integer()?));
    (start <= end).then_some(Span { start, end })
}

/// `STRING_IDS`: the text that every other table refers to by number.
struct Strings(ById<Box<[u8]>>);

impl Strings {
    fn read(database: &Database) -> io::Result<Self> {
        let mut strings = Vec::new();
        database.scan("STRING_IDS", ["id", "value"], |[id, value]| {
            strings.extend(id.integer().zip(value.text().and_then(meaningful).map(Box::from)));
            Ok(())
        })?;
        Ok(Self(ById::new(strings)))
    }

    fn get(&self, id: Option<i64>) -> Option<&[u8]> {
        self.0.get(id?).map(|text| &**text)
    }

    fn id_of(&self, text: &str) -> Option<i64> {
        self.0.iter().find(|(_, it)| **it == *text.as_bytes()).map(|&(id, _)| id)
    }
}

/// A row as far as its description tells; `None` for a marker.
type Described = Result<Option<Kernel>, &'static str>;

/// The device and the graph of a collective, which only its tasks state.
#[derive(Clone, Copy, Default)]
struct Whereabouts {
    device: Option<u32>,
    model: Option<u32>,
}

/// A table being read.
struct TableReader<'a> {
    database: &'a Database,
    strings: Strings,
    steps: Steps,
    table: KernelTable,
    texts: Texts,
    first_skip: Option<String>,
    /// One for each kernel.
    launched: Vec<Launched>,
    /// The replays of a graph share their calls, which therefore say nothing of their steps.
    replays_share_calls: bool,
    /// By `opId`.
    collectives: FxHashMap<i64, Whereabouts>,
}

impl<'a> TableReader<'a> {
    fn new(database: &'a Database) -> io::Result<Self> {
        let has_models = database.columns("TASK")?.iter().any(|column| column == "modelId");
        Ok(Self {
            database,
            strings: Strings::read(database)?,
            steps: Steps::read(database)?,
            table: KernelTable { has_models, ..KernelTable::default() },
            texts: Texts::default(),
            first_skip: None,
            launched: Vec::new(),
            replays_share_calls: false,
            collectives: FxHashMap::default(),
        })
    }

    fn read(mut self) -> io::Result<KernelTable> {
        let has_kernels = KERNEL_TYPES.iter().any(|it| self.strings.id_of(it).is_some());
        if has_kernels && self.database.columns("COMPUTE_TASK_INFO")?.is_empty() {
            let cause = "it has kernels and no table COMPUTE_TASK_INFO, which names them";
            return Err(refusal(cause, "export it again, or give the profiler's CSV"));
        }
        let ids = self.read_kernels()?;
        metrics::add(self.database, &self.strings, &mut self.table.kernels, ids)?;
        self.read_collectives()?;
        self.number_steps();
        self.table.sort();
        match self.database.log {
            Log::Absent => {}
            Log::Applied => self.table.warnings.push(
                "it was read with the changes in its -wal file; if the profiler is still parsing, \
                 read it again later"
                    .into(),
            ),
            Log::Unusable => {
                self.table.cut = true;
                let message = "its -wal file is unfinished or damaged, so rows may be missing";
                self.table.warnings.push(message.into());
            }
        }
        self.table.finish(self.texts, self.first_skip)
    }

    /// The different descriptions in `COMPUTE_TASK_INFO`, and which one each task has.
    fn descriptions(&mut self) -> io::Result<(Vec<Described>, ById<u32>)> {
        let columns = [
            "globalTaskId",
            "name",
            "opType",
            "taskType",
            "inputShapes",
            "outputShapes",
            "inputDataTypes",
            "outputDataTypes",
        ];
        let mut descriptions = Vec::new();
        let mut places = FxHashMap::default();
        let mut of_task = Vec::new();
        self.database.scan("COMPUTE_TASK_INFO", columns, |[id, cells @ ..]| {
            let strings = cells.map(Cell::integer::<i64>);
            let place = *places.entry(strings).or_insert_with(|| {
                let [name, operator, core, input_shapes, output_shapes, input_types, output_types] =
                    strings.map(|id| self.strings.get(id));
                descriptions.push(self.texts.kernel(Description {
                    name,
                    operator,
                    core,
                    input_shapes,
                    output_shapes,
                    input_types,
                    output_types,
                }));
                descriptions.len() as u32 - 1
            });
            of_task.extend(id.integer().map(|id| (id, place)));
            Ok(())
        })?;
        Ok((descriptions, ById::new(of_task)))
    }

    /// The `opId` of each task that is part of a collective.
    fn parts_of_collectives(&self) -> io::Result<ById<i64>> {
        let mut parts = Vec::new();
        self.database.scan("COMMUNICATION_TASK_INFO", ["globalTaskId", "opId"], |[task, op]| {
            parts.extend(task.integer().zip(op.integer()));
            Ok(())
        })?;
        Ok(ById::new(parts))
    }

    /// Goes through `TASK`, and returns the `globalTaskId` of each kernel.
    fn read_kernels(&mut self) -> io::Result<Vec<i64>> {
        let (descriptions, description_of) = self.descriptions()?;
        let collective_of = self.parts_of_collectives()?;
        let mut ids = Vec::new();
        let mut latest_calls = FxHashMap::default();
        let mut described_ids = Vec::new();
        let columns = [
            "globalTaskId",
            "startNs",
            "endNs",
            "deviceId",
            "modelId",
            "streamId",
            "taskId",
            "connectionId",
        ];
        self.database.scan(
            "TASK",
            columns,
            |[id, start, end, device, model, stream, task, call]| {
                let Some(id) = id.integer() else { return Ok(()) };
                let device = device.integer();
                let model = model.integer().filter(|&model| model != NO_GRAPH);
                let ran = span(start, end);
                let call = call.integer();
                let launched = self.steps.launched(call);
                if let (None, Some(ran)) = (model, ran) {
                    self.steps.note(launched, ran);
                }
                let Some(&description) = description_of.get(id) else {
                    if let Some(&op) = collective_of.get(id) {
                        self.collectives.insert(op, Whereabouts { device, model });
                    }
                    return Ok(());
                };
                described_ids.push(id);
                let (stream, task) = (stream.integer(), task.integer());
                if model.is_some() && launched != Launched::Unknown {
                    let before = latest_calls.insert((device, model, stream, task), call);
                    self.replays_share_calls |= before == Some(call);
                }
                let placed = |kernel| Kernel { device, model, stream, task, ..kernel };
                let described = descriptions[description as usize].map(|it| it.map(placed));
                if self.add(described, ran, launched, ("task", id))? {
                    ids.push(id);
                }
                Ok(())
            },
        )?;
        self.count_lost_tasks(&description_of, described_ids);
        Ok(ids)
    }

    /// Counts the descriptions that no task has. Sound files have tasks without a description, so
    /// the reverse tells nothing.
    fn count_lost_tasks(&mut self, described: &ById<u32>, mut found: Vec<i64>) {
        found.sort_unstable();
        let mut found = found.into_iter().peekable();
        for &(id, _) in described.iter() {
            while found.next_if(|&it| it < id).is_some() {}
            if found.peek() != Some(&id) {
                self.table.skipped += 1;
                self.first_skip.get_or_insert_with(|| format!("task {id} has no times"));
            }
        }
    }

    fn read_collectives(&mut self) -> io::Result<()> {
        let only_device = self.table.kernels.first().and_then(|kernel| kernel.device);
        let only_device = only_device
            .filter(|&device| self.table.kernels.iter().all(|it| it.device == Some(device)));
        let columns =
            ["opId", "opName", "opType", "startNs", "endNs", "deviceId", "connectionId", "count"];
        let database = self.database;
        database.scan(
            "COMMUNICATION_OP",
            columns,
            |[id, name, operator, start, end, device, call, count]| {
                // The elements that it carries tell a small collective from a large one.
                let shape = count.integer::<u64>().map(|count| count.to_string());
                let id = id.integer().unwrap_or(-1);
                let of_tasks = self.collectives.get(&id).copied().unwrap_or_default();
                let device = device.integer().or(of_tasks.device).or(only_device);
                let described = self.texts.kernel(Description {
                    name: self.strings.get(name.integer()),
                    operator: self.strings.get(operator.integer()),
                    core: Some(b"COMMUNICATION"),
                    input_shapes: shape.as_deref().map(str::as_bytes),
                    ..Description::default()
                });
                let placed = |kernel| Kernel { device, model: of_tasks.model, ..kernel };
                let launched = self.steps.launched(call.integer());
                let described = described.map(|it| it.map(placed));
                self.add(described, span(start, end), launched, ("collective", id)).map(drop)
            },
        )
    }

    /// Adds a row or counts it as skipped, and says whether it was added.
    fn add(
        &mut self,
        described: Described,
        ran: Option<Span>,
        launched: Launched,
        (what, id): (&str, i64),
    ) -> io::Result<bool> {
        let fault = match (described, ran) {
            (Ok(None), _) => return Ok(false),
            (Ok(Some(kernel)), Some(Span { start, end })) => {
                self.table.push(Kernel { start, end, ..kernel })?;
                self.launched.push(launched);
                return Ok(true);
            }
            (Ok(Some(_)), None) => "has no valid start and end",
            (Err(fault), _) => fault,
        };
        self.table.skipped += 1;
        self.first_skip.get_or_insert_with(|| format!("{what} {id} {fault}"));
        Ok(false)
    }

    fn number_steps(&mut self) {
        if self.steps.are_absent() {
            return;
        }
        let step_of = self.steps.finder();
        for (kernel, &launched) in self.table.kernels.iter_mut().zip(&self.launched) {
            // The call of a graph's task can be the one that was captured, long before.
            let is_captured = kernel.model.is_some()
                && (self.replays_share_calls || launched == Launched::OutsideSteps);
            let launched = if is_captured { Launched::Unknown } else { launched };
            kernel.step = step_of(launched, kernel.start);
        }
    }
}
