//! A table as Parquet.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Schema;
use rustc_hash::FxHashMap;

use super::{Cell, Column, PARTITION_COLUMNS, Sink, Table, Type};
use crate::export::Value;

/// Rows in a row group, which is all that is held in memory: about 35 MB.
const GROUP_ROWS: usize = 1 << 17;

/// One column of the row group in the making. Only the list of its type is used.
#[derive(Default)]
struct Values {
    /// For each row, 1 if it has a value and 0 if it is null.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

/// A Parquet file.
pub struct ParquetTable<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    skipped: usize,
    columns: Vec<(Type, Values)>,
    /// The row group's texts, so that rows share them.
    texts: FxHashMap<String, ByteArray>,
    rows: usize,
}

impl<W: Write + Send> ParquetTable<W> {
    /// A file of `table`. A partition leaves out the columns that its path holds.
    pub fn new(out: W, table: Table, is_partition: bool) -> io::Result<Self> {
        let skipped = if is_partition { PARTITION_COLUMNS } else { 0 };
        let columns = &table.columns()[skipped..];
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for name in ["start_ns", "wall_ns"] {
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        let writer = schema(table, columns).and_then(|schema| {
            SerializedFileWriter::new(out, schema.into(), properties.build().into())
        });
        let columns = columns.iter().map(|&(_, kind)| (kind, Values::default())).collect();
        Ok(Self {
            writer: writer.map_err(cause)?,
            skipped,
            columns,
            texts: FxHashMap::default(),
            rows: 0,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        let mut columns = self.columns.iter_mut();
        while let (Some(mut writer), Some((kind, values))) = (group.next_column()?, columns.next())
        {
            values.write(*kind, &mut writer)?;
            writer.close()?;
        }
        self.texts.clear();
        self.rows = 0;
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

impl Values {
    fn write(&mut self, kind: Type, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let levels = Some(&self.levels[..]);
        match kind {
            Type::Integer => writer.typed::<Int64Type>().write_batch(&self.integers, levels, None),
            Type::Real => writer.typed::<DoubleType>().write_batch(&self.reals, levels, None),
            Type::Flag => writer.typed::<BoolType>().write_batch(&self.flags, levels, None),
            Type::Text => writer.typed::<ByteArrayType>().write_batch(&self.texts, levels, None),
        }?;
        self.levels.clear();
        self.integers.clear();
        self.reals.clear();
        self.flags.clear();
        self.texts.clear();
        Ok(())
    }
}

impl<W: Write + Send> Sink for ParquetTable<W> {
    fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        for (cell, (_, values)) in cells[self.skipped..].iter().zip(&mut self.columns) {
            values.levels.push(cell.is_some().into());
            match *cell {
                None => {}
                Some(Value::Number(it)) => values.integers.push(it.try_into().unwrap_or(i64::MAX)),
                Some(Value::Real(it)) => values.reals.push(it),
                Some(Value::Flag(it)) => values.flags.push(it),
                Some(Value::Text(it)) => {
                    let previous = values.texts.last().filter(|last| last.data() == it.as_bytes());
                    let shared = previous.or_else(|| self.texts.get(it)).cloned();
                    values.texts.push(shared.unwrap_or_else(|| {
                        self.texts.entry(it.into()).or_insert(it.into()).clone()
                    }));
                }
            }
        }
        self.rows += 1;
        if self.rows < GROUP_ROWS { Ok(()) } else { self.write_group().map_err(cause) }
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group().map_err(cause)?;
        }
        self.writer.close().map(drop).map_err(cause)
    }
}
