//! One column of a row group, from its cells to its bytes.

use std::iter::repeat_n;

use bytes::Bytes;
use parquet::column::writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer};
use parquet::data_type::{BoolType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use skprof_formats::units::signed;

use super::TIME_COLUMNS;
use super::dictionary::Dictionary;
use crate::export::Value;
use crate::export::table::{Cells, Column, Type};

/// A column that is ready to be appended to a row group.
pub struct Chunk {
    pub bytes: Bytes,
    pub description: ColumnCloseResult,
}

/// A column in the making.
pub enum Values {
    Dictionary(Dictionary),
    Times(Plain<i64>),
    Reals(Plain<f64>),
    Flags(Plain<bool>),
}

impl Values {
    pub fn new(&(name, kind): &Column) -> Self {
        match kind {
            Type::Integer if TIME_COLUMNS.contains(&name) => Self::Times(Plain::default()),
            Type::Integer | Type::Text => Self::Dictionary(Dictionary::default()),
            Type::Real => Self::Reals(Plain::default()),
            Type::Flag => Self::Flags(Plain::default()),
        }
    }

    /// Adds the cells of so many rows, each of the column's type or null.
    #[inline]
    pub fn add(&mut self, count: usize, cells: Cells<'_>) {
        match (self, cells) {
            (Self::Dictionary(dictionary), _) => dictionary.add(count, cells),
            (Self::Times(times), Cells::Numbers(numbers)) => {
                times.levels.extend(repeat_n(1, count));
                times.values.extend(numbers.iter().copied().map(signed));
            }
            (Self::Times(times), Cells::Same(Some(Value::Number(it)))) => {
                times.add(count, signed(it))
            }
            (Self::Reals(reals), Cells::Same(Some(Value::Real(it)))) => reals.add(count, it),
            (Self::Flags(flags), Cells::Same(Some(Value::Flag(it)))) => flags.add(count, it),
            (
                Self::Times(Plain { levels, .. })
                | Self::Reals(Plain { levels, .. })
                | Self::Flags(Plain { levels, .. }),
                Cells::Same(_),
            ) => levels.extend(repeat_n(0, count)),
            (values, _) => (0..count).for_each(|row| values.add(1, Cells::Same(cells.of_row(row)))),
        }
    }

    pub fn encode(
        &self,
        column: &ColumnDescPtr,
        properties: &WriterPropertiesPtr,
    ) -> Result<Chunk> {
        let mut out = TrackedWrite::new(Vec::new());
        let pages = SerializedPageWriter::new(&mut out);
        let description = match self {
            Self::Dictionary(dictionary) => dictionary.encode(column, pages),
            Self::Times(times) => times.encode::<Int64Type>(column, properties, pages),
            Self::Reals(reals) => reals.encode::<DoubleType>(column, properties, pages),
            Self::Flags(flags) => flags.encode::<BoolType>(column, properties, pages),
        }?;
        // Readers want an index of pages for all columns or for none.
        let description =
            ColumnCloseResult { column_index: None, offset_index: None, ..description };
        Ok(Chunk { bytes: out.into_inner()?.into(), description })
    }
}

/// Values that the `parquet` crate encodes.
#[derive(Default)]
pub struct Plain<T> {
    /// For each row, 1 if it has a value and 0 if it is null.
    levels: Vec<i16>,
    values: Vec<T>,
}

impl<T: Clone> Plain<T> {
    fn add(&mut self, count: usize, value: T) {
        self.levels.extend(repeat_n(1, count));
        self.values.extend(repeat_n(value, count));
    }

    fn encode<Kind: DataType<T = T>>(
        &self,
        column: &ColumnDescPtr,
        properties: &WriterPropertiesPtr,
        pages: SerializedPageWriter<'_, Vec<u8>>,
    ) -> Result<ColumnCloseResult> {
        let writer = get_column_writer(column.clone(), properties.clone(), Box::new(pages));
        let mut writer = get_typed_column_writer::<Kind>(writer);
        writer.write_batch(&self.values, Some(&self.levels), None)?;
        writer.close()
    }
}
