//! The profiler's `kernel_details.csv` and `op_summary_*.csv`, also after a spreadsheet.

use std::io::{self, Cursor, Read};

use csv::ByteRecord;
use skprof_formats::data::{DeviceTime, Span};

use super::column::{self, Column, Mark, bare};
use super::header::{self, Header};
use super::texts::{Description, Texts, meaningful};
use super::{Counters, Kernel, KernelTable, NO_GRAPH, WALL_CLOCK_NS};
use crate::input::content::{self, refusal};
use crate::input::{decimal, sniff};

const MAX_ROW_BYTES: u64 = 1 << 20;
const ORIGINAL: &str = "use the file as the profiler wrote it, or import its columns as text";

pub fn read(bytes: impl Read) -> io::Result<KernelTable> {
    let mut text = content::text(bytes);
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
    let mut rows = SheetReader::new(header.clone());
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

/// The mark in a row's start and in its duration, where its meaning is not plain.
type Doubts = [Option<Mark>; 2];

/// A table being read.
struct SheetReader {
    header: Header,
    table: KernelTable,
    texts: Texts,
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

impl SheetReader {
    fn new(header: Header) -> Self {
        Self {
            table: KernelTable { has_models: header.model.is_some(), ..KernelTable::default() },
            texts: Texts::default(),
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
                self.table.push(kernel)?;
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
        let cell = |column: Option<usize>| row.get(column?).and_then(meaningful);
        let description = Description {
            name: cell(Some(name)),
            operator: cell(self.header.operator),
            core: cell(self.header.core),
            input_shapes: cell(self.header.input_shapes),
            output_shapes: cell(self.header.output_shapes),
            input_types: cell(self.header.input_types),
            output_types: cell(self.header.output_types),
        };
        let Some(described) = self.texts.kernel(description)? else { return Ok(None) };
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
            device: id(self.header.device),
            // A spreadsheet may show 4294967295 as 4.29E+09.
            model: id(self.header.model).filter(|&model| model < NO_GRAPH - NO_GRAPH / 100),
            stream: id(self.header.stream),
            task: id(self.header.task),
            step: id(self.header.step),
            counters,
            ..described
        };
        Ok(Some((kernel, [from.doubtful, length.doubtful])))
    }

    fn finish(mut self) -> io::Result<KernelTable> {
        self.settle_doubts()?;
        self.table.sort();
        self.check_starts()?;
        if self.table.cut {
            self.table.warnings.push("the file is cut short within its last row".into());
        }
        self.table.finish(self.texts, self.first_skip)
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

    /// Looks for signs that the starts, which must be in order, went through a spreadsheet. Those on
    /// the wall clock have 16 digits before the point, and it keeps 15.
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
        let is_padded = all(|ns| ns % 10_000 == 0) && (self.start_digits == 16 || collides);
        if self.start_digits < 16 || is_padded {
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
