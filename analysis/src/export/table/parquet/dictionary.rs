//! A column of integers or of texts, as a page of its different values and a page of their numbers.
//!
//! A value that a launch's hundreds of records share is looked up once, and that makes an export
//! several times as fast as with a writer that takes cell after cell.

use std::iter::repeat_n;

use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;
use skprof_formats::units::signed;

use super::runs;
use crate::export::Value;
use crate::export::table::{Cell, Cells};

/// Stands for a null among the numbers of values.
const NULL: u32 = u32::MAX;
/// Integers below this, such as cores and blocks, are looked up in a table.
const SMALL: usize = 256;
/// The footer holds the bounds of every row group, so longer texts are left out of it.
const LONGEST_BOUND: usize = 256;

pub struct Dictionary {
    /// The page of values.
    plain: Vec<u8>,
    /// Each value's number. Only the map of the column's type is used.
    integers: FxHashMap<u64, u32>,
    texts: FxHashMap<Box<str>, u32>,
    small_integers: Vec<u32>,
    /// For each row, its value's number.
    rows: Vec<u32>,
    /// The numbers of the choices at hand.
    choices: Vec<u32>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self {
            plain: Vec::new(),
            integers: FxHashMap::default(),
            texts: FxHashMap::default(),
            small_integers: vec![NULL; SMALL],
            rows: Vec::new(),
            choices: Vec::new(),
        }
    }
}

impl Dictionary {
    /// Adds the cells of so many rows.
    #[inline]
    pub fn add(&mut self, count: usize, cells: Cells<'_>) {
        let mut rows = std::mem::take(&mut self.rows);
        match cells {
            _ if count == 0 => {}
            Cells::Same(cell) => rows.extend(repeat_n(self.number_of(cell), count)),
            Cells::Numbers(integers) => rows.extend(integers.iter().map(|&it| self.of_integer(it))),
            Cells::Picked { choices, picks } => {
                // Readers take the dictionary's bounds for exact, so it has only what is picked.
                self.choices.clear();
                self.choices.resize(choices.len(), NULL);
                for &pick in picks {
                    self.choices[pick as usize] = 0;
                }
                for (at, &choice) in choices.iter().enumerate() {
                    if self.choices[at] != NULL {
                        self.choices[at] = self.number_of(choice);
                    }
                }
                rows.extend(picks.iter().map(|&pick| self.choices[pick as usize]));
            }
        }
        self.rows = rows;
    }

    fn len(&self) -> u32 {
        (self.integers.len() + self.texts.len()) as u32
    }

    fn number_of(&mut self, cell: Cell<'_>) -> u32 {
        match cell {
            Some(Value::Number(integer)) => self.of_integer(integer),
            Some(Value::Text(text)) => self.of_text(text),
            _ => NULL,
        }
    }

    #[inline]
    fn of_integer(&mut self, integer: u64) -> u32 {
        let known = match self.small_integers.get(integer as usize) {
            Some(&number) => number,
            None => self.integers.get(&integer).copied().unwrap_or(NULL),
        };
        if known == NULL { self.add_integer(integer) } else { known }
    }

    fn add_integer(&mut self, integer: u64) -> u32 {
        let number = self.len();
        self.integers.insert(integer, number);
        if let Some(small) = self.small_integers.get_mut(integer as usize) {
            *small = number;
        }
        self.plain.extend(signed(integer).to_le_bytes());
        number
    }

    fn of_text(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.texts.get(text) {
            return number;
        }
        let number = self.len();
        self.texts.insert(text.into(), number);
        self.plain.extend((text.len() as u32).to_le_bytes());
        self.plain.extend(text.bytes());
        number
    }

    /// Writes its two pages, and describes them.
    pub fn encode(
        &self,
        column: &ColumnDescPtr,
        mut pages: impl PageWriter,
    ) -> Result<ColumnCloseResult> {
        let nulls = self.rows.iter().filter(|&&number| number == NULL).count();
        let data = self.data_page(nulls);
        let compress = |bytes: &[u8]| snap::raw::Encoder::new().compress_vec(bytes);
        let values = Page::DictionaryPage {
            buf: compress(&self.plain)?.into(),
            num_values: self.len(),
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let numbers = Page::DataPage {
            buf: compress(&data)?.into(),
            num_values: self.rows.len() as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let values = pages.write_page(CompressedPage::new(values, self.plain.len()))?;
        let numbers = pages.write_page(CompressedPage::new(numbers, data.len()))?;
        pages.close()?;

        let bytes_written = values.bytes_written + numbers.bytes_written;
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.rows.len() as i64)
            .set_total_compressed_size(bytes_written as i64)
            .set_total_uncompressed_size(
                (values.uncompressed_size + numbers.uncompressed_size) as i64,
            )
            .set_dictionary_page_offset(Some(values.offset as i64))
            .set_data_page_offset(numbers.offset as i64)
            .set_statistics(self.statistics(column.physical_type(), nulls as u64))
            .build()?;
        Ok(ColumnCloseResult {
            bytes_written,
            rows_written: self.rows.len() as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }

    /// `| bytes of the levels u32 | levels | bits of a number u8 | the numbers that are not null |`
    fn data_page(&self, nulls: usize) -> Vec<u8> {
        let mut levels = Vec::new();
        let mut present = Vec::new();
        if nulls == 0 {
            runs::put_run(&mut levels, 1, self.rows.len(), 1);
        } else {
            let has_value: Vec<_> = self.rows.iter().map(|&it| u32::from(it != NULL)).collect();
            runs::put(&mut levels, &has_value, 1);
            present.extend(self.rows.iter().filter(|&&number| number != NULL));
        }
        let bits = self.len().saturating_sub(1).max(1).ilog2() + 1;
        let mut page = [&(levels.len() as u32).to_le_bytes(), &levels[..], &[bits as u8]].concat();
        runs::put(&mut page, if nulls == 0 { &self.rows } else { &present }, bits);
        page
    }

    /// Readers skip the row groups whose bounds rule a query out.
    fn statistics(&self, kind: Physical, nulls: u64) -> Statistics {
        if kind == Physical::INT64 {
            let integers = || self.integers.keys().copied().map(signed);
            return Statistics::int64(integers().min(), integers().max(), None, Some(nulls), false);
        }
        let bounds = self.texts.keys().min().zip(self.texts.keys().max());
        let bounds = bounds.filter(|(least, most)| least.len().max(most.len()) <= LONGEST_BOUND);
        let bytes = |text: &str| ByteArray::from(text);
        let (least, most) = bounds.map(|(least, most)| (bytes(least), bytes(most))).unzip();
        Statistics::byte_array(least, most, None, Some(nulls), false)
    }
}
