//! The profiler's `kernel_details.csv` and `op_summary_*.csv`, also after a spreadsheet.

mod column;
mod counters;
mod header;
mod list;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use csv::ByteRecord;
use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, DeviceTime, FileError, Span};

use self::column::{Column, Mark, bare};
pub use self::counters::{Counter, Counters};
pub use self::header::Header;
pub use self::list::TaskList;
use super::content::{self, Reading, refusal};
use super::{decimal, sniff};

/// The `Model ID` of a task outside any graph.
const NO_GRAPH: u32 = u32::MAX;
/// Kernels that only mark where a superkernel's scope begins and ends.
const MARKERS: [&str; 2] = ["sk_scope_kernel_", "sk_placeholder_kernel"];
/// Starts on the wall clock have 16 digits before the point, and a spreadsheet keeps 15.
const WALL_CLOCK_NS: u64 = 10u64.pow(18);
const MAX_ROW_BYTES: u64 = 1 << 20;
const MAX_DEVICES: usize = 1024;
const ORIGINAL: &str = "use the file as the profiler wrote it, or import its columns as text";

/// One row: one run of a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub start: DeviceTime,
    pub end: DeviceTime,
    /// Its name, as an index into [`KernelTable::texts`].
    pub name: u32,
    /// Its operator's type, likewise. Without a type, its name.
    pub operator: u32,
    pub is_superkernel: bool,
    pub kind: CoreKind,
    pub device: Option<u32>,
    /// Its graph; `None` outside one, or without the column.
    pub model: Option<u32>,
    pub stream: Option<u32>,
    pub task: Option<u32>,
    pub step: Option<u32>,
    /// Its `Input Shapes` and `Output Shapes`, as indices into [`KernelTable::texts`].
    pub input_shapes: Option<u32>,
    pub output_shapes: Option<u32>,
    /// Its `Input Data Types` and `Output Data Types`, likewise.
    pub input_types: Option<u32>,
    pub output_types: Option<u32>,
    /// Its `Accelerator Core` or `Task Type`, likewise, such as `MIX_AIC` or `COMMUNICATION`.
    pub core: Option<u32>,
    pub counters: Counters,
}

/// The rows of a profiler CSV.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelTable {
    /// In order of start, without markers.
    pub kernels: Vec<Kernel>,
    /// Names, types and shapes, each once.
    pub texts: Arc<[Box<str>]>,
    /// Whether the file tells graphs from eager runs.
    pub has_models: bool,
    /// Rows that could not be read.
    pub skipped: u64,
    /// The file ends within a row.
    pub cut: bool,
    /// What the user should hear about this file, without its path.
    pub warnings: Vec<String>,
}

impl KernelTable {
    /// Reads a CSV. `path` is only for messages.
    pub fn read(bytes: impl Read, path: &Path) -> Result<Self, FileError> {
        read(bytes).reading(path)
    }

    /// A table for each device. The first inherits the warnings.
    pub fn by_device(mut self) -> Vec<Self> {
        let mut devices = BTreeMap::<_, Vec<_>>::new();
        for kernel in std::mem::take(&mut self.kernels) {
            devices.entry(kernel.device).or_default().push(kernel);
        }
        let part = |kernels| {
            let warnings = std::mem::take(&mut self.warnings);
            Self { kernels, warnings, ..self.clone() }
        };
        devices.into_values().map(part).collect()
    }

    /// A name, a type or some shapes.
    pub fn text(&self, index: u32) -> &str {
        &self.texts[index as usize]
    }
}

fn read(bytes: impl Read) -> io::Result<KernelTable> {
    let mut text = content::text(bytes)?;
    let mut head = Vec::new();
    text.by_ref().take(sniff::HEAD_BYTES).read_to_end(&mut head)?;
    let header = Header::find(&head).ok_or_else(|| sniff::foreign(sniff::describe(&head)))?;
    let mut reader = header::reader(
        Cursor::new(&head[header.offset..]).chain(text).take(0),
        header.separator,
        header.line_end,
    );
    let mut next = |row: &mut ByteRecord| {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let line = header.line + reader.position().line();
        let more = reader.read_byte_record(row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
        if reader.get_ref().limit() == 0 {
            return Err(refusal(
                format!("the row at line {line} is longer than 1 MiB"),
                "check it for a quote that is never closed",
            ));
        }
        Ok(more)
    };
    let mut row = ByteRecord::new();
    next(&mut row)?;
    let mut rows = Rows::new(header.clone());
    while next(&mut row)? {
        if !is_remark(&row, &rows.header) {
            rows.push(&row)?;
        }
    }
    rows.finish()
}

/// Whether a row is blank, a header again, a line of units or a total, and so no damaged kernel.
fn is_remark(row: &ByteRecord, header: &Header) -> bool {
    let first = row.iter().map(bare).find(|cell| !cell.is_empty()).unwrap_or_default();
    !row.as_slice().iter().any(u8::is_ascii_digit)
        || row.get(header.start).is_some_and(|start| bare(start).ends_with(b"(us)"))
        || ["total", "合计", "总计"].iter().any(|word| first.eq_ignore_ascii_case(word.as_bytes()))
}

/// `hcom_allReduce_` of `hcom_allReduce__868_3_1`, which is the type that such a row would have.
fn without_counters(name: &[u8]) -> &[u8] {
    let end = memchr::memmem::find(name, b"__").filter(|_| name.starts_with(b"hcom_"));
    end.map_or(name, |end| &name[..=end])
}

/// The profiler quotes shapes twice, so one pair is left in the cell.
fn unquoted(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(cell)
}

/// The mark in a row's start and in its duration, where its meaning is not plain.
type Doubts = [Option<Mark>; 2];

/// A table being read.
struct Rows {
    header: Header,
    table: KernelTable,
    texts: Vec<Box<str>>,
    indices: FxHashMap<Box<[u8]>, u32>,
    starts: Column,
    durations: Column,
    /// One for each kernel.
    doubts: Vec<Doubts>,

    first_skip: Option<String>,
    /// The cells of the last row that was read.
    last_width: usize,
    /// The most digits that any start has.
    start_digits: usize,
}

impl Rows {
    fn new(header: Header) -> Self {
        Self {
            table: KernelTable { has_models: header.model.is_some(), ..KernelTable::default() },
            texts: Vec::new(),
            indices: FxHashMap::default(),
            starts: Column::default(),
            durations: Column::default(),
            doubts: Vec::new(),

            first_skip: None,
            last_width: header.width,
            start_digits: 0,
            header,
        }
    }

    fn push(&mut self, row: &ByteRecord) -> io::Result<()> {
        let line = self.header.line + row.position().map_or(0, csv::Position::line);
        self.table.cut = row.len() < self.last_width.min(self.header.width);
        match self.kernel(row) {
            Ok(None) => {}
            Ok(Some((kernel, doubts))) => {
                self.table
                    .kernels
                    .try_reserve(1)
                    .map_err(|_| refusal("its rows do not fit in memory", "profile fewer steps"))?;
                self.table.kernels.push(kernel);
                self.doubts.push(doubts);
                self.last_width = row.len();
            }
            Err(why) => {
                self.table.skipped += 1;
                self.first_skip.get_or_insert_with(|| format!("line {line} {why}"));
            }
        }
        Ok(())
    }

    /// `None` for a marker.
    fn kernel(&mut self, row: &ByteRecord) -> Result<Option<(Kernel, Doubts)>, String> {
        let Header { width, name, start, duration, .. } = self.header;
        // A row's last cell may have been cut, and surplus cells shift the columns.
        let short = row.len() < width && row.len() <= name.max(start).max(duration) + 1;
        if short || row.iter().skip(width).any(|cell| !bare(cell).is_empty()) {
            return Err(format!("has {} cells where the header has {width}", row.len()));
        }
        let cell = |column: Option<usize>| {
            let cell = row.get(column?)?.trim_ascii();
            (!cell.is_empty() && cell != b"N/A").then_some(cell)
        };
        let name = cell(Some(name)).or(cell(self.header.operator)).ok_or("has no name")?;
        if MARKERS.iter().any(|marker| name.starts_with(marker.as_bytes())) {
            return Ok(None);
        }
        let shown = |column| {
            String::from_utf8_lossy(bare(&row[column])).chars().take(40).collect::<String>()
        };
        let from = (self.starts.read(&row[start]))
            .ok_or_else(|| format!("has the start time \"{}\"", shown(start)))?;
        let length = (self.durations.read(&row[duration]))
            .ok_or_else(|| format!("has the duration \"{}\"", shown(duration)))?;
        let Span { start, end } = decimal::span(from.picoseconds, length.picoseconds)
            .ok_or("has a time beyond the year 2262")?;
        self.start_digits = self.start_digits.max(self.starts.digits());

        let operator = cell(self.header.operator);
        let is_superkernel = match operator {
            Some(operator) => operator.eq_ignore_ascii_case(b"SuperKernel"),
            None => name.starts_with(b"sk_") && memchr::memmem::find(name, b"_start_").is_some(),
        };
        let id = |column| cell(column).and_then(column::id);
        let mut counters = Counters::default();
        for &(counter, column) in &self.header.counters {
            if let Some(thousandths) = cell(Some(column)).and_then(column::thousandths) {
                counters.set(counter, thousandths);
            }
        }
        let kernel = Kernel {
            start,
            end,
            name: self.intern(name),
            operator: self.intern(operator.unwrap_or_else(|| without_counters(name))),
            is_superkernel,
            kind: match cell(self.header.core) {
                Some(b"AI_CORE" | b"MIX_AIC") => CoreKind::Cube,
                _ => CoreKind::Vector,
            },
            device: id(self.header.device),
            // A spreadsheet may show 4294967295 as 4.29E+09.
            model: id(self.header.model).filter(|&model| model < NO_GRAPH - NO_GRAPH / 100),
            stream: id(self.header.stream),
            task: id(self.header.task),
            step: id(self.header.step),
            input_shapes: cell(self.header.input_shapes).map(|it| self.intern(unquoted(it))),
            output_shapes: cell(self.header.output_shapes).map(|it| self.intern(unquoted(it))),
            input_types: cell(self.header.input_types).map(|it| self.intern(it)),
            output_types: cell(self.header.output_types).map(|it| self.intern(it)),
            core: cell(self.header.core).map(|it| self.intern(it)),
            counters,
        };
        Ok(Some((kernel, [from.doubtful, length.doubtful])))
    }

    fn intern(&mut self, text: &[u8]) -> u32 {
        if let Some(&index) = self.indices.get(text) {
            return index;
        }
        let index = self.texts.len() as u32;
        self.texts.push(String::from_utf8_lossy(text).into());
        self.indices.insert(text.into(), index);
        index
    }

    fn finish(mut self) -> io::Result<KernelTable> {
        let devices: BTreeSet<_> = self.table.kernels.iter().map(|kernel| kernel.device).collect();
        if devices.len() > MAX_DEVICES {
            return Err(refusal("it names more than 1,024 devices", "check its Device_id column"));
        }

        self.settle_doubts()?;
        self.table.kernels.sort_by_key(|kernel| (kernel.start, kernel.stream, kernel.task));
        self.check_starts()?;
        let mut table = KernelTable { texts: self.texts.into(), ..self.table };
        match self.first_skip {
            Some(first) if table.kernels.is_empty() => {
                return Err(refusal(format!("none of its rows can be read: {first}"), ORIGINAL));
            }
            Some(first) => {
                table.warnings.push(format!("skipped {} row(s): {first}", table.skipped))
            }
            None if table.kernels.is_empty() => {
                return Err(refusal(
                    "it has a header and no kernels",
                    "profile while the model runs",
                ));
            }
            None => {}
        }
        if table.cut {
            table.warnings.push("the file is cut short within its last row".into());
        }

        Ok(table)
    }

    fn settle_doubts(&mut self) -> io::Result<()> {
        let separator = self.header.separator;
        for (kernel, &[start, duration]) in self.table.kernels.iter_mut().zip(&self.doubts) {
            let settle = |ns: u64, doubt: Option<Mark>, own: &Column, other: &Column| {
                let Some(mark) = doubt else { return Ok(ns) };
                let factor = own.factor(mark, other, separator).ok_or_else(|| {
                    let mark = if mark == Mark::Comma { ',' } else { '.' };
                    let cell = format!("{}{mark}{:03}", ns / 1000, ns % 1000);
                    refusal(
                        format!(
                            "it is unclear whether \"{cell}\" has a decimal or a thousands mark"
                        ),
                        "save it with decimal points and no thousands marks",
                    )
                });
                factor.map(|factor| ns * factor)
            };
            let start_ns = settle(kernel.start.ns(), start, &self.starts, &self.durations)?;
            let length_ns =
                settle(kernel.end - kernel.start, duration, &self.durations, &self.starts)?;
            kernel.start = DeviceTime::from_ns(start_ns);
            kernel.end = kernel.start + length_ns;
        }
        Ok(())
    }

    /// Looks for signs that the starts, which must be in order, went through a spreadsheet.
    fn check_starts(&mut self) -> io::Result<()> {
        let kernels = &self.table.kernels;
        if kernels.is_empty() || kernels[0].start.ns() < WALL_CLOCK_NS {
            return Ok(());
        }
        // A few starts can be round by chance.
        let all = |round: fn(u64) -> bool| {
            kernels.len() > 4 && kernels.iter().all(|it| round(it.start.ns()))
        };
        // A number format can pad the lost digits with zeros, but a stream's tasks cannot overlap.
        let collide = |[a, b]: [&Kernel; 2]| a.stream == b.stream && b.start < a.end;
        let collides = kernels.windows(2).any(|pair| collide([&pair[0], &pair[1]]));
        if self.start_digits < 16
            || all(|ns| ns % 10_000 == 0) && (self.start_digits == 16 || collides)
        {
            return Err(refusal(
                "a spreadsheet has rounded its start times to 15 digits or fewer, which loses 10 us or more",
                ORIGINAL,
            ));
        }
        if self.start_digits < 19 && all(|ns| matches!(ns % 1000, 0 | 200 | 250 | 500 | 750 | 800))
        {
            self.table.warnings.push(
                "its start times are rounded to 0.25 us or more, so a span over several rows may be off by as much".into(),
            );
        }
        Ok(())
    }
}
