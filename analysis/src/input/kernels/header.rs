//! Finds the header of a profiler CSV, below any title rows, and its separator.

use super::column::bare;
use super::counters::Counter;

/// How many lines may come before the header.
const MAX_TITLE_LINES: usize = 100;

/// Where the header is, and what is in which column.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Bytes before the header's line.
    pub offset: usize,
    /// Lines before it.
    pub line: u64,
    pub separator: u8,
    /// The byte that ends a line.
    pub line_end: u8,
    /// Columns, up to the last that has a title.
    pub width: usize,
    pub name: usize,
    pub start: usize,
    pub duration: usize,
    pub operator: Option<usize>,
    pub core: Option<usize>,
    pub device: Option<usize>,
    pub model: Option<usize>,
    pub stream: Option<usize>,
    pub task: Option<usize>,
    pub step: Option<usize>,
    pub input_shapes: Option<usize>,
    pub output_shapes: Option<usize>,
    pub input_types: Option<usize>,
    pub output_types: Option<usize>,
    pub counters: Vec<(Counter, usize)>,
}

impl Header {
    /// The header in the first part of a file.
    pub fn find(text: &[u8]) -> Option<Self> {
        let mut offset = 0;
        let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
        let lines = text.split_inclusive(|&byte| byte == line_end);
        for (line, titles) in (0..).zip(lines.take(MAX_TITLE_LINES)) {
            if let Some(header) = b",;\t|".iter().find_map(|&it| Self::parse(titles, it, line_end))
            {
                return Some(Self { offset, line, ..header });
            }
            offset += titles.len();
        }
        None
    }

    fn parse(line: &[u8], separator: u8, line_end: u8) -> Option<Self> {
        let simplify = |title: &[u8]| -> Vec<u8> {
            title
                .iter()
                .filter(|it| it.is_ascii_alphanumeric())
                .map(u8::to_ascii_lowercase)
                .collect()
        };
        let mut reader = reader(line, separator, line_end);
        let cells = reader.byte_records().next()?.ok()?;
        let titles: Vec<_> = cells.iter().map(simplify).collect();
        let mut titled = cells.iter().enumerate().filter(|(_, title)| !bare(title).is_empty());
        let column = |names: &[&str]| {
            names.iter().find_map(|name| titles.iter().position(|title| title == name.as_bytes()))
        };
        Some(Self {
            offset: 0,
            line: 0,
            separator,
            line_end,
            width: titled.next_back()?.0 + 1,
            name: column(&["opname", "name"])?,
            start: column(&["taskstarttimeus", "starttimeus"])?,
            duration: column(&["taskdurationus", "durationus"])?,
            operator: column(&["optype", "type"]),
            core: column(&["acceleratorcore", "tasktype"]),
            device: column(&["deviceid"]),
            model: column(&["modelid"]),
            stream: column(&["streamid"]),
            task: column(&["taskid"]),
            step: column(&["stepid"]),
            input_shapes: column(&["inputshapes"]),
            output_shapes: column(&["outputshapes"]),
            input_types: column(&["inputdatatypes"]),
            output_types: column(&["outputdatatypes"]),
            counters: (Counter::ALL.iter())
                .filter_map(|&it| Some((it, column(&[&it.name().replace('_', "")])?)))
                .collect(),
        })
    }
}

/// A reader of rows of any length. Its line numbers are right only if it ends lines on one byte.
pub fn reader<R: std::io::Read>(text: R, separator: u8, line_end: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::Any(line_end))
        .buffer_capacity(64 << 10)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}
