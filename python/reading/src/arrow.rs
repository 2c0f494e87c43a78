//! The library's batches as Arrow's, with the types that Parquet exports have.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use skprof_analysis::{BatchColumn, Cells, ColumnType, Table, TableBatch, Value};
use skprof_formats::units::signed;

pub fn schema(table: Table) -> Schema {
    let field = |(name, kind)| {
        let data_type = match kind {
            ColumnType::Integer => DataType::Int64,
            ColumnType::Real => DataType::Float64,
            ColumnType::Flag => DataType::Boolean,
            ColumnType::Text => DataType::Utf8,
        };
        Field::new(name, data_type, true)
    };
    Schema::new(table.columns().into_iter().map(field).collect::<Vec<_>>())
}

/// Converts one table's batches.
pub struct Converter {
    pub schema: SchemaRef,
    columns: Vec<ColumnConverter>,
}

impl Converter {
    pub fn new(table: Table) -> Self {
        let column = |(_, kind)| ColumnConverter { kind, constant: None };
        Self {
            schema: schema(table).into(),
            columns: table.columns().into_iter().map(column).collect(),
        }
    }

    pub fn convert(&mut self, batch: TableBatch) -> Result<RecordBatch, ArrowError> {
        let columns = self.columns.iter_mut().zip(batch.columns);
        let arrays = columns.map(|(converter, column)| converter.convert(column, batch.rows));
        RecordBatch::try_new(self.schema.clone(), arrays.collect())
    }
}

struct ColumnConverter {
    kind: ColumnType,
    /// The latest column that had one cell throughout. Such as `rank` and `host` are a third of a
    /// table's bytes, so later batches share its array.
    constant: Option<(BatchColumn, ArrayRef)>,
}

impl ColumnConverter {
    fn convert(&mut self, column: BatchColumn, rows: usize) -> ArrayRef {
        if let Some((earlier, array)) = &self.constant
            && earlier.constant() == column.constant()
            && array.len() >= rows
        {
            return array.slice(0, rows);
        }
        let array = match self.kind {
            ColumnType::Integer => integers(&column, rows),
            ColumnType::Real => reals(&column, rows),
            ColumnType::Flag => flags(&column, rows),
            ColumnType::Text => texts(&column, rows),
        };
        if column.constant().is_some() {
            self.constant = Some((column, array.clone()));
        }
        array
    }
}

fn integers(column: &BatchColumn, rows: usize) -> ArrayRef {
    let mut array = Int64Builder::with_capacity(rows);
    let mut converted = Vec::new();
    column.for_each(|rows, cells| match cells {
        Cells::Same(cell) => match integer(cell) {
            Some(number) => array.append_value_n(number, rows),
            None => array.append_nulls(rows),
        },
        Cells::Numbers(numbers) => {
            converted.clear();
            converted.extend(numbers.iter().copied().map(signed));
            array.append_slice(&converted);
        }
        Cells::Picked { .. } => array.extend((0..rows).map(|row| integer(cells.of_row(row)))),
    });
    Arc::new(array.finish())
}

fn reals(column: &BatchColumn, rows: usize) -> ArrayRef {
    let mut array = Float64Builder::with_capacity(rows);
    column.for_each(|rows, cells| array.extend((0..rows).map(|row| real(cells.of_row(row)))));
    Arc::new(array.finish())
}

fn flags(column: &BatchColumn, rows: usize) -> ArrayRef {
    let mut array = BooleanBuilder::with_capacity(rows);
    column.for_each(|rows, cells| match cells {
        Cells::Same(Some(Value::Flag(flag))) => array.append_n(rows, flag),
        _ => (0..rows).for_each(|row| array.append_option(flag(cells.of_row(row)))),
    });
    Arc::new(array.finish())
}

fn texts(column: &BatchColumn, rows: usize) -> ArrayRef {
    let mut array = StringBuilder::with_capacity(rows, column.text_bytes());
    column.for_each(|rows, cells| match cells {
        Cells::Same(Some(Value::Text(text))) => array.append_value_n(text, rows),
        _ => (0..rows).for_each(|row| match cells.of_row(row) {
            Some(Value::Text(text)) => array.append_value(text),
            _ => array.append_null(),
        }),
    });
    Arc::new(array.finish())
}

fn integer(cell: Option<Value<'_>>) -> Option<i64> {
    if let Some(Value::Number(number)) = cell { Some(signed(number)) } else { None }
}

fn real(cell: Option<Value<'_>>) -> Option<f64> {
    if let Some(Value::Real(number)) = cell { Some(number) } else { None }
}

fn flag(cell: Option<Value<'_>>) -> Option<bool> {
    if let Some(Value::Flag(flag)) = cell { Some(flag) } else { None }
}
