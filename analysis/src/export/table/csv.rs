//! A table as CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

use super::{Cell, Sink, Table};
use crate::export::Value;

/// A CSV file with a header row.
pub struct CsvTable<W: Write> {
    writer: csv::Writer<W>,
    row: csv::ByteRecord,
}

impl<W: Write> CsvTable<W> {
    /// Writes the header.
    pub fn new(out: W, table: Table) -> io::Result<Self> {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        writer.write_record(table.columns().iter().map(|(name, _)| name)).map_err(cause)?;
        Ok(Self { writer, row: csv::ByteRecord::new() })
    }
}

/// The error of the output itself, whose kind tells a closed pipe.
fn cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> Sink for CsvTable<W> {
    fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        self.row.clear();
        for cell in cells {
            match *cell {
                None => self.row.push_field(b""),
                Some(Value::Number(it)) => {
                    self.row.push_field(itoa::Buffer::new().format(it).as_bytes())
                }
                Some(Value::Real(it)) => self.row.push_field(format!("{it:?}").as_bytes()),
                Some(Value::Flag(it)) => self.row.push_field(if it { b"true" } else { b"false" }),
                Some(Value::Text(it)) => self.row.push_field(inert(it).as_bytes()),
            }
        }
        self.writer.write_byte_record(&self.row).map_err(cause)
    }

    fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// `text` with an apostrophe wherever a spreadsheet could see a formula begin. Some also start a
/// cell after a semicolon, a tab or a line break, whatever the quotes say.
fn inert(text: &str) -> Cow<'_, str> {
    const BREAKS: [char; 4] = [';', '\t', '\r', '\n'];
    let is_formula = |cell: &str| {
        let first = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        first.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    if !is_formula(text) && !text.bytes().any(|byte| BREAKS.contains(&byte.into())) {
        return text.into();
    }
    let guard = |cell| [if is_formula(cell) { "'" } else { "" }, cell];
    let lead = if text.starts_with(&BREAKS[1..]) { "'" } else { "" };
    std::iter::once(lead).chain(text.split_inclusive(BREAKS).flat_map(guard)).collect()
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_part_of_a_cell_can_be_a_formula() {
        assert_eq!(
            ["=1+1", "+A1", "-2", " @SUM(A1)", "＝1"].map(inert),
            ["'=1+1", "'+A1", "'-2", "' @SUM(A1)", "'＝1"]
        );
        assert_eq!(["a;=1", "\t=1", "a\n\"=1"].map(inert), ["a;'=1", "'\t'=1", "a\n'\"=1"]);
        assert_eq!(["a+b", "a;b", ""].map(inert), ["a+b", "a;b", ""]);
    }
}
