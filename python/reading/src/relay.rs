//! Which of a stream's two threads converts a batch.
//!
//! The consumer's does, unless it is behind. Then the library's does, rather than wait. That helps
//! a consumer that keeps every batch, whose time goes into faulting in new memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use skprof_analysis::{Table, TableBatch};

use crate::arrow::Converter;
use crate::call::RESULTS_AHEAD;

/// A batch on its way from the library to the consumer.
pub enum Parcel {
    Unconverted(TableBatch),
    Converted(Result<RecordBatch, ArrowError>),
}

/// The library's end.
pub struct Packer {
    converter: Converter,
    /// The parcels that are packed and not yet opened. It only steers, and so needs no ordering.
    on_their_way: Arc<AtomicUsize>,
}

/// The consumer's end.
pub struct Opener {
    converter: Converter,
    on_their_way: Arc<AtomicUsize>,
}

/// The two ends of one stream of a table.
pub fn between_threads(table: Table) -> (Packer, Opener) {
    let on_their_way = Arc::new(AtomicUsize::new(0));
    let packer = Packer { converter: Converter::new(table), on_their_way: on_their_way.clone() };
    (packer, Opener { converter: Converter::new(table), on_their_way })
}

impl Packer {
    /// Converts the batch if sending it would have to wait.
    pub fn pack(&mut self, batch: TableBatch) -> Parcel {
        let ahead = self.on_their_way.fetch_add(1, Ordering::Relaxed);
        if ahead < RESULTS_AHEAD {
            Parcel::Unconverted(batch)
        } else {
            Parcel::Converted(self.converter.convert(batch))
        }
    }
}

impl Opener {
    pub fn schema(&self) -> SchemaRef {
        self.converter.schema.clone()
    }

    /// Converts the batch unless that has been done.
    pub fn open(&mut self, parcel: Parcel) -> Result<RecordBatch, ArrowError> {
        self.on_their_way.fetch_sub(1, Ordering::Relaxed);
        match parcel {
            Parcel::Unconverted(batch) => self.converter.convert(batch),
            Parcel::Converted(converted) => converted,
        }
    }
}
