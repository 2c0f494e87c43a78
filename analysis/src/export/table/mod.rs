//! Records, nodes, launches, steps or tasks as rows. Times are integer nanoseconds.

mod batch;
mod csv;
#[cfg(feature = "parquet")]
mod parquet;
mod records;
mod rows;
mod steps;
mod tasks;

use std::io;

pub use self::batch::{BatchColumn, Batches, TableBatch};
pub use self::csv::CsvTable;
#[cfg(feature = "parquet")]
pub use self::parquet::ParquetTable;
pub use self::rows::write;
pub use self::steps::write_steps;
pub use self::tasks::write_tasks;

/// What a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// One core's part in a node or a launch.
    Records,
    /// A node in a launch.
    Nodes,
    /// A launch.
    Launches,
    /// A row of the profiler's CSV or database.
    Tasks,
    /// A step.
    Steps,
}

/// The type of a column. Any cell may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A signed 64-bit integer, since Spark turns unsigned ones into decimals.
    Integer,
    /// A 64-bit floating-point number.
    Real,
    /// True or false.
    Flag,
    /// UTF-8.
    Text,
}

/// A column's name and type.
pub type Column = (&'static str, Type);

/// A cell; `None` is null.
pub type Cell<'a> = Option<super::Value<'a>>;

/// The columns that every row starts with, and that a partitioned table keeps in its paths.
#[cfg(feature = "parquet")]
pub const PARTITION_COLUMNS: usize = 2;

/// One column's cells in some rows.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// Every row has this one.
    Same(Cell<'a>),
    /// A number for each row.
    Numbers(&'a [u64]),
    /// For each row, its place among a few choices.
    Picked {
        /// The choices.
        choices: &'a [Cell<'a>],
        /// The places.
        picks: &'a [u32],
    },
}

impl<'a> Cells<'a> {
    /// The cell of one of the rows.
    #[inline]
    pub fn of_row(self, row: usize) -> Cell<'a> {
        match self {
            Self::Same(cell) => cell,
            Self::Numbers(numbers) => rows::number(numbers[row]),
            Self::Picked { choices, picks } => choices[picks[row] as usize],
        }
    }
}

/// A table file in the making.
pub trait Sink {
    /// Adds a row, with a cell of the right type for each of [`Table::columns`].
    fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()>;
    /// Adds so many rows, column by column.
    fn rows(&mut self, count: usize, columns: &[Cells<'_>]) -> io::Result<()> {
        let mut cells = Vec::new();
        (0..count).try_for_each(|row| {
            cells.clear();
            cells.extend(columns.iter().map(|column| column.of_row(row)));
            self.row(&cells)
        })
    }

    /// Ends the file.
    fn finish(self) -> io::Result<()>;
}
