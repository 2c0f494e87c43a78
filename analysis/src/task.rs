//! The rows of CANN's profiler, for callers with questions of their own.

use std::sync::Arc;

use skprof_formats::data::DeviceTime;

use crate::error::Failure;
use crate::input::KernelTable;
use crate::{Counters, Error, Input, Observer};

/// One row of the profiler: one run of a kernel. What the file does not say is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task<'a> {
    /// The kernel's name.
    pub name: &'a str,
    /// Its operator's type. Without a type, its name.
    pub operator: &'a str,
    /// Its start, on the profiler's clock.
    pub start: DeviceTime,
    /// Its end.
    pub end: DeviceTime,
    /// The `Model ID` of its graph; also `None` outside any graph.
    pub model: Option<u32>,
    /// Its `Stream ID`.
    pub stream: Option<u32>,
    /// Its `Task ID`.
    pub id: Option<u32>,
    /// The profiler's own `Step Id`.
    pub step: Option<u32>,
    /// Its `Input Shapes`, as in `16,6144;6144`.
    pub input_shapes: Option<&'a str>,
    /// Its `Output Shapes`, likewise.
    pub output_shapes: Option<&'a str>,
    /// Its `Input Data Types`, as in `FLOAT16;INT8`.
    pub input_types: Option<&'a str>,
    /// Its `Output Data Types`, likewise.
    pub output_types: Option<&'a str>,
    /// What it ran on: its `Accelerator Core` or `Task Type`, such as `MIX_AIC` or `AI_CPU`.
    pub core: Option<&'a str>,
    /// Its pipe ratios and cache misses.
    pub counters: Counters,
}

/// The tasks of one device.
#[derive(Clone, Debug)]
pub struct Tasks {
    table: Arc<KernelTable>,
}

impl Input {
    /// Reads the rows of the profiler's CSV or database. Other kinds of input have none, and are refused.
    pub fn tasks(&self, observer: &dyn Observer) -> Result<Tasks, Error> {
        let table = self.kernels().map_err(Failure::from)?;
        self.warn(&table.warnings, observer);
        Ok(Tasks { table })
    }
}

impl Tasks {
    /// The tasks in order of start, without those that only mark a scope.
    pub fn iter(&self) -> impl Iterator<Item = Task<'_>> {
        let table = &*self.table;
        table.kernels.iter().map(|row| Task {
            name: table.text(row.name),
            operator: table.text(row.operator),
            start: row.start,
            end: row.end,
            model: row.model,
            stream: row.stream,
            id: row.task,
            step: row.step,
            input_shapes: row.input_shapes.map(|text| table.text(text)),
            output_shapes: row.output_shapes.map(|text| table.text(text)),
            input_types: row.input_types.map(|text| table.text(text)),
            output_types: row.output_types.map(|text| table.text(text)),
            core: row.core.map(|text| table.text(text)),
            counters: row.counters,
        })
    }
}
