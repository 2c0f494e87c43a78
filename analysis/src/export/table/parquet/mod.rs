//! A table as Parquet.
//!
//! The `parquet` crate writes the file, and the columns of times and flags. The others are
//! dictionaries, which it would fill with a hash of every cell: see `dictionary.rs`.

mod column;
mod dictionary;
mod runs;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;

use self::column::{Chunk, Values};
use super::{Cell, Cells, Column, PARTITION_COLUMNS, Sink, Table, Type};

/// Rows in a row group, but for the rest of a launch. A group in the making takes about 12 MB.
const GROUP_ROWS: usize = 1 << 17;
/// Reading records is as much work as encoding them, so further threads would only wait.
const MOST_ENCODERS: usize = 2;
/// Times rise slowly and never repeat, so they are stored as differences.
const TIME_COLUMNS: [&str; 2] = ["start_ns", "wall_ns"];

/// A Parquet file.
pub struct ParquetTable<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    skipped: usize,
    columns: Vec<Column>,
    /// The row group in the making.
    values: Vec<Values>,
    rows: usize,
    /// The threads that may encode finished row groups meanwhile, and those that do.
    most_encoders: usize,
    encoders: VecDeque<JoinHandle<Result<Vec<Chunk>>>>,
}

impl<W: Write + Send> ParquetTable<W> {
    /// A file of `table`. A partition leaves out the columns that its path holds.
    pub fn new(out: W, table: Table, is_partition: bool, threads: usize) -> io::Result<Self> {
        let skipped = if is_partition { PARTITION_COLUMNS } else { 0 };
        let columns = table.columns().split_off(skipped);
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for name in TIME_COLUMNS {
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        let writer = schema(table, &columns).and_then(|schema| {
            SerializedFileWriter::new(out, schema.into(), properties.build().into())
        });
        Ok(Self {
            writer: writer.map_err(cause)?,
            skipped,
            values: columns.iter().map(Values::new).collect(),
            columns,
            rows: 0,
            most_encoders: threads.saturating_sub(1).min(MOST_ENCODERS),
            encoders: VecDeque::new(),
        })
    }

    fn count_rows(&mut self, count: usize) -> io::Result<()> {
        self.rows += count;
        if self.rows < GROUP_ROWS { Ok(()) } else { self.end_group().map_err(cause) }
    }

    fn end_group(&mut self) -> Result<()> {
        let empty = self.columns.iter().map(Values::new).collect();
        let values = Arc::new(std::mem::replace(&mut self.values, empty));
        self.rows = 0;
        let descriptors = self.writer.schema_descr().columns().to_vec();
        let properties = self.writer.properties().clone();
        let encode = move || -> Result<Vec<Chunk>> {
            values
                .iter()
                .zip(&descriptors)
                .map(|(it, column)| it.encode(column, &properties))
                .collect()
        };
        self.write_encoded(self.most_encoders.saturating_sub(1))?;
        match (self.most_encoders > 0).then(|| Builder::new().spawn(encode.clone())) {
            Some(Ok(encoder)) => self.encoders.push_back(encoder),
            _ => {
                self.write_encoded(0)?;
                self.write_group(encode()?)?;
            }
        }
        Ok(())
    }

    /// Waits for the oldest row groups and writes them, until only so many are left.
    fn write_encoded(&mut self, left: usize) -> Result<()> {
        while self.encoders.len() > left
            && let Some(encoder) = self.encoders.pop_front()
        {
            self.write_group(encoder.join().unwrap_or_else(|panic| resume_unwind(panic))?)?;
        }
        Ok(())
    }

    fn write_group(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for Chunk { bytes, description } in chunks {
            group.append_column(&bytes, description)?;
        }
        group.close().map(drop)
    }
}

fn schema(table: Table, columns: &[Column]) -> Result<Schema> {
    let field = |&(name, kind): &Column| {
        let (physical, logical) = match kind {
            Type::Integer => (Physical::INT64, None),
            Type::Real => (Physical::DOUBLE, None),
            Type::Flag => (Physical::BOOLEAN, None),
            Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Schema::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    Schema::group_type_builder(table.name()).with_fields(fields).build()
}

/// The error of the output itself where there is one, since its kind tells a closed pipe.
fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => inner.downcast().map_or_else(io::Error::other, |it| *it),
        other => io::Error::other(other),
    }
}

impl<W: Write + Send> Sink for ParquetTable<W> {
    fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        for (&cell, values) in cells[self.skipped..].iter().zip(&mut self.values) {
            values.add(1, Cells::Same(cell));
        }
        self.count_rows(1)
    }

    fn rows(&mut self, count: usize, columns: &[Cells<'_>]) -> io::Result<()> {
        for (&cells, values) in columns[self.skipped..].iter().zip(&mut self.values) {
            values.add(count, cells);
        }
        self.count_rows(count)
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group().map_err(cause)?;
        }
        self.write_encoded(0).map_err(cause)?;
        self.writer.close().map(drop).map_err(cause)
    }
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::file::statistics::Statistics;
    use parquet::record::Field;

    use super::*;
    use crate::export::Value;

    /// Runs of any length, of nulls, of a few values and of many.
    fn cell(kind: Type, column: usize, row: usize, texts: &[String]) -> Cell<'_> {
        let run = row / [1, 3, 8, 9, 1000, usize::MAX][column % 6];
        let value = fastrand::Rng::with_seed(run as u64).usize(..[2, 300, 90_000][column % 3]);
        let is_null = column % 4 == 1 && value.is_multiple_of(5) || column == 14;
        (!is_null).then(|| match kind {
            Type::Integer => Value::Number((value as u64) << (column % 2 * 30)),
            Type::Real => Value::Real(value as f64 / 8.0),
            Type::Flag => Value::Flag(value.is_multiple_of(2)),
            Type::Text => Value::Text(&texts[value]),
        })
    }

    #[test]
    fn the_parquet_crate_reads_back_every_cell_and_the_bounds_of_each_group() {
        const ROWS: usize = GROUP_ROWS + 1001;
        let texts: Vec<_> = (0..90_000).map(|number| format!("层{number}")).collect();
        let columns = Table::Records.columns();
        let cells = |row| -> Vec<_> {
            columns.iter().enumerate().map(|(at, &(_, kind))| cell(kind, at, row, &texts)).collect()
        };
        let write = |threads| {
            let mut file = Vec::new();
            let mut table = ParquetTable::new(&mut file, Table::Records, false, threads).unwrap();
            (0..ROWS).for_each(|row| table.row(&cells(row)).unwrap());
            table.finish().unwrap();
            file
        };
        let file = write(3);
        assert!(file == write(1));

        let reader = SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
        let field = |cell: Cell<'_>| match cell {
            None => Field::Null,
            Some(Value::Number(number)) => Field::Long(number as i64),
            Some(Value::Real(number)) => Field::Double(number),
            Some(Value::Flag(flag)) => Field::Bool(flag),
            Some(Value::Text(text)) => Field::Str(text.into()),
        };
        assert_eq!(reader.metadata().file_metadata().num_rows(), ROWS as i64);
        for (number, row) in reader.get_row_iter(None).unwrap().enumerate() {
            let read = row.unwrap().into_columns().into_iter().map(|(_, field)| field);
            assert!(read.eq(cells(number).into_iter().map(field)), "row {number}");
        }
        for (at, chunk) in reader.metadata().row_group(1).columns().iter().enumerate() {
            let own = || (GROUP_ROWS..ROWS).map(|row| cell(columns[at].1, at, row, &texts));
            let statistics = chunk.statistics().unwrap();
            assert_eq!(
                statistics.null_count_opt(),
                Some(own().filter(Option::is_none).count() as u64)
            );
            if let Statistics::Int64(bounds) = statistics {
                let number = |cell| if let Field::Long(it) = field(cell) { Some(it) } else { None };
                assert_eq!(bounds.min_opt().copied(), own().filter_map(number).min());
                assert_eq!(bounds.max_opt().copied(), own().filter_map(number).max());
            }
        }
    }
}
