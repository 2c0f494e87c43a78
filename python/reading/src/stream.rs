//! A table as Arrow's C stream.
//!
//! A consumer calls the stream from C, on any thread, with or without the interpreter. Only the
//! thread that asked for it hears signals and shows progress. Another might wait for the
//! interpreter while its holder waits for that thread, so it asks only if the table's end has
//! something to say.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use skprof_analysis::{ExportOptions, Run};
use skprof_formats::data::printable;

use crate::arrow;
use crate::call::{Call, Waited};
use crate::exception::Failure;
use crate::relay::{self, Opener, Parcel};

/// A table that is read anew for each stream.
#[pyclass(frozen, module = "skprof._reading")]
pub struct Table {
    run: Arc<Run>,
    options: ExportOptions,
}

impl Table {
    pub fn new(run: Arc<Run>, options: ExportOptions) -> Result<Self, Failure> {
        run.check_table(&options)?;
        Ok(Self { run, options })
    }
}

#[pymethods]
impl Table {
    fn name(&self) -> &'static str {
        self.options.table.name()
    }

    /// Each column's name, and that of its Arrow type.
    fn columns(&self) -> Vec<(String, String)> {
        let schema = arrow::schema(self.options.table);
        schema.fields().iter().map(|it| (it.name().clone(), it.data_type().to_string())).collect()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(arrow::schema(self.options.table));
        let schema = schema.expect("the C interface has all four types");
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// It waits for the first batch. What fails before that is then an exception of our own, and
    /// not the consumer's, which keeps only the words.
    fn stream<'py>(&self, audience: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyCapsule>> {
        let run = self.run.clone();
        let options = self.options.clone();
        let (mut packer, opener) = relay::between_threads(options.table);
        let mut call = Call::start(move |observer, give| {
            run.stream_table(&options, observer, &mut |batch| give(packer.pack(batch)))
        })?;
        let stream = Stream {
            first: call.next(&audience)?,
            call: Ok(call),
            opener,
            audience: Some(audience.clone().unbind()),
            home: thread::current().id(),
        };
        let stream = FFI_ArrowArrayStream::new(Box::new(stream));
        PyCapsule::new_with_value(audience.py(), stream, c"arrow_array_stream")
    }
}

struct Stream {
    first: Option<Parcel>,
    /// Or why it failed. That is said again and again, or a cut table would pass for a whole one.
    call: Result<Call<Parcel>, String>,
    opener: Opener,
    /// `None` after the last batch. Dropping it takes its progress off the screen.
    audience: Option<Py<PyAny>>,
    /// The thread that asked for it.
    home: ThreadId,
}

impl Stream {
    fn next_parcel(&mut self) -> Result<Option<Parcel>, String> {
        let call = self.call.as_mut().map_err(|message| message.clone())?;
        let Some(audience) = &self.audience else { return Ok(None) };
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        if thread::current().id() == self.home {
            let next = |py: Python<'_>| call.next(audience.bind(py)).map_err(|it| it.to_string());
            return Python::try_attach(next).unwrap_or_else(|| Err("Python has ended".into()));
        }
        call.check_process().map_err(|failure| failure.message())?;
        let outcome = loop {
            match call.wait() {
                Waited::Result(parcel) => return Ok(Some(parcel)),
                Waited::NotYet => {}
                Waited::Over(outcome) => break outcome,
            }
        };
        if call.has_warnings() {
            let tell =
                |py: Python<'_>| call.tell_warnings(audience.bind(py)).map_err(|it| it.to_string());
            Python::try_attach(tell).transpose()?;
        }
        outcome.map(|()| None).map_err(|failure| failure.message())
    }

    fn dismiss_audience(&mut self) {
        let audience = self.audience.take();
        if thread::current().id() == self.home {
            Python::try_attach(|_| drop(audience));
        }
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = catch_unwind(AssertUnwindSafe(|| {
            let converted = self.next_parcel()?.map(|parcel| self.opener.open(parcel));
            converted.transpose().map_err(|error| error.to_string())
        }));
        let next = next.unwrap_or_else(|panic| Err(Failure::of_panic(panic).message()));
        if !matches!(next, Ok(Some(_))) {
            self.dismiss_audience();
        }
        if let Err(message) = &next {
            self.call = Err(message.clone());
        }
        // Arrow aborts on a NUL in a message, and this escapes it.
        next.map_err(|message| ArrowError::ExternalError(printable(&message).into())).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.opener.schema()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.dismiss_audience();
    }
}
