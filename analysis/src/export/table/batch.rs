//! A table as batches in memory, for a reader on another thread.
//!
//! A batch keeps cells as they came, repeats and all. Spelling them out is as much work as reading
//! the records, and so is left to the caller, who may do it on either thread.

use std::io;
use std::ops::{ControlFlow, Range};

use super::{Cell, Cells, Sink, Table};
use crate::export::Value;

/// A batch ends with the launch that brings it to so many rows, or to so much text spelt out.
const BATCH_ROWS: usize = 1 << 16;
const BATCH_TEXT_BYTES: usize = 16 << 20;

/// Some rows of a table.
pub struct TableBatch {
    /// How many. There is at least one.
    pub rows: usize,
    /// One for each of [`Table::columns`].
    pub columns: Vec<BatchColumn>,
}

/// One column's cells in a [`TableBatch`].
#[derive(Default)]
pub struct BatchColumn {
    /// In order, each with its number of rows.
    stretches: Vec<(usize, Stretch)>,
    choices: Vec<Kept>,
    picks: Vec<u32>,
    numbers: Vec<u64>,
    /// The texts of all that is [`Kept`], back to back.
    texts: String,
    text_bytes: usize,
}

/// [`Cells`], with places in a [`BatchColumn`] for what those borrow.
enum Stretch {
    Same(Kept),
    Numbers { first: usize },
    Picked { choices: Range<usize>, first: usize },
}

/// A [`Cell`] likewise.
enum Kept {
    Text(Range<usize>),
    Other(Cell<'static>),
}

impl BatchColumn {
    /// The length of all its rows' texts together.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    /// The cell that all its rows are known to have.
    pub fn constant(&self) -> Option<Cell<'_>> {
        match &self.stretches[..] {
            [(_, Stretch::Same(kept))] => Some(kept.cell(&self.texts)),
            _ => None,
        }
    }

    /// Visits its cells in order, so many rows at a time.
    pub fn for_each(&self, mut visit: impl FnMut(usize, Cells<'_>)) {
        let all_choices: Vec<_> = self.choices.iter().map(|kept| kept.cell(&self.texts)).collect();
        for &(rows, ref stretch) in &self.stretches {
            let cells = match stretch {
                Stretch::Same(kept) => Cells::Same(kept.cell(&self.texts)),
                Stretch::Numbers { first } => Cells::Numbers(&self.numbers[*first..][..rows]),
                Stretch::Picked { choices, first } => Cells::Picked {
                    choices: &all_choices[choices.clone()],
                    picks: &self.picks[*first..][..rows],
                },
            };
            visit(rows, cells);
        }
    }

    #[inline]
    fn add_same(&mut self, rows: usize, cell: Cell<'_>) {
        self.text_bytes += rows * text_bytes(cell);
        match (self.stretches.last_mut(), cell) {
            (Some((earlier, Stretch::Same(kept))), _) if kept.cell(&self.texts) == cell => {
                *earlier += rows;
            }
            // A stretch for each row would take five times the memory of its number.
            (Some((1, _) | (_, Stretch::Numbers { .. })), Some(Value::Number(it))) if rows == 1 => {
                self.add_numbers(&[it]);
            }
            _ => self.stretches.push((rows, Stretch::Same(Kept::new(cell, &mut self.texts)))),
        }
    }

    #[inline]
    fn add_numbers(&mut self, numbers: &[u64]) {
        match self.stretches.last_mut() {
            Some((earlier, Stretch::Numbers { .. })) => *earlier += numbers.len(),
            _ => {
                self.stretches.push((numbers.len(), Stretch::Numbers { first: self.numbers.len() }))
            }
        }
        self.numbers.extend(numbers);
    }

    fn add(&mut self, rows: usize, cells: Cells<'_>) {
        match cells {
            Cells::Same(cell) => self.add_same(rows, cell),
            Cells::Numbers(numbers) => self.add_numbers(numbers),
            Cells::Picked { choices, picks } => {
                let places = self.choices.len()..self.choices.len() + choices.len();
                let stretch = Stretch::Picked { choices: places, first: self.picks.len() };
                self.stretches.push((rows, stretch));
                self.choices.extend(choices.iter().map(|&cell| Kept::new(cell, &mut self.texts)));
                self.picks.extend(picks);
                let lengths = picks.iter().map(|&pick| text_bytes(choices[pick as usize]));
                self.text_bytes += lengths.sum::<usize>();
            }
        }
    }
}

fn text_bytes(cell: Cell<'_>) -> usize {
    if let Some(Value::Text(text)) = cell { text.len() } else { 0 }
}

impl Kept {
    fn new(cell: Cell<'_>, texts: &mut String) -> Self {
        Self::Other(match cell {
            None => None,
            Some(Value::Number(number)) => Some(Value::Number(number)),
            Some(Value::Real(number)) => Some(Value::Real(number)),
            Some(Value::Flag(flag)) => Some(Value::Flag(flag)),
            Some(Value::Text(text)) => {
                texts.push_str(text);
                return Self::Text(texts.len() - text.len()..texts.len());
            }
        })
    }

    #[inline]
    fn cell<'a>(&self, texts: &'a str) -> Cell<'a> {
        match self {
            Self::Text(place) => Some(Value::Text(&texts[place.clone()])),
            Self::Other(cell) => *cell,
        }
    }
}

impl TableBatch {
    fn empty(width: usize) -> Self {
        Self { rows: 0, columns: (0..width).map(|_| BatchColumn::default()).collect() }
    }
}

/// A table that is handed over a batch at a time.
pub struct Batches<'a> {
    batch: TableBatch,
    take: &'a mut dyn FnMut(TableBatch) -> ControlFlow<()>,
}

impl<'a> Batches<'a> {
    pub fn new(table: Table, take: &'a mut dyn FnMut(TableBatch) -> ControlFlow<()>) -> Self {
        Self { batch: TableBatch::empty(table.columns().len()), take }
    }

    fn count_rows(&mut self, count: usize) -> io::Result<()> {
        self.batch.rows += count;
        let text_bytes: usize = self.batch.columns.iter().map(BatchColumn::text_bytes).sum();
        let has_room = self.batch.rows < BATCH_ROWS && text_bytes < BATCH_TEXT_BYTES;
        if has_room { Ok(()) } else { self.hand_over() }
    }

    fn hand_over(&mut self) -> io::Result<()> {
        let next = TableBatch::empty(self.batch.columns.len());
        match (self.take)(std::mem::replace(&mut self.batch, next)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Sink for Batches<'_> {
    fn row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        for (&cell, column) in cells.iter().zip(&mut self.batch.columns) {
            column.add_same(1, cell);
        }
        self.count_rows(1)
    }

    fn rows(&mut self, count: usize, columns: &[Cells<'_>]) -> io::Result<()> {
        for (&cells, column) in columns.iter().zip(&mut self.batch.columns) {
            column.add(count, cells);
        }
        self.count_rows(count)
    }

    fn finish(mut self) -> io::Result<()> {
        if self.batch.rows > 0 { self.hand_over() } else { Ok(()) }
    }
}
