//! What launches are exported from: a recording of cores, or the profiler's tasks.

use std::ops::ControlFlow;

use skprof_formats::data::{DeviceTime, FileError, Gap};

use super::table::{self, Sink, Table};
use super::timeline::{Canvas, Drawing};
use super::{Exported, Subject};
use crate::Input;
use crate::error::Failure;
use crate::index::Indexed;
use crate::input::TaskList;
use crate::measure::{Launch, LaunchSource, Launches};

pub type Visit<'a> = &'a mut dyn FnMut(&Launch<'_>) -> ControlFlow<()>;

/// An open input.
pub trait Source: LaunchSource + Send + Sync + Sized {
    /// It holds the profiler's tasks. They are in memory, and on the wall clock already.
    const IS_TASKS: bool;

    fn open(input: &Input) -> Result<Self, FileError>;

    /// Itself, if it holds the profiler's tasks.
    fn as_tasks(&self) -> Option<&TaskList> {
        None
    }

    /// A function that visits launches in order of start, from a time on or from before it, and
    /// returns the damage that it met.
    fn scanner(
        &self,
    ) -> Result<impl Fn(DeviceTime, Visit<'_>) -> Result<Vec<Gap>, FileError>, FileError>;

    /// Adds it to a timeline.
    fn draw(
        subject: &Subject<'_, Self>,
        drawing: &mut Drawing<impl Canvas>,
    ) -> Result<Exported, Failure>;

    /// Adds its rows to a table.
    fn tabulate(
        subject: &Subject<'_, Self>,
        table: Table,
        sink: &mut impl Sink,
    ) -> Result<Exported, Failure>;
}

impl Source for Indexed {
    const IS_TASKS: bool = false;

    fn open(input: &Input) -> Result<Self, FileError> {
        input.indexed()
    }

    fn scanner(
        &self,
    ) -> Result<impl Fn(DeviceTime, Visit<'_>) -> Result<Vec<Gap>, FileError>, FileError> {
        let launches = Launches::of(&self.recording)?;
        Ok(move |from, visit: Visit<'_>| launches.scan_near(from..=DeviceTime::MAX, visit))
    }

    fn draw(
        subject: &Subject<'_>,
        drawing: &mut Drawing<impl Canvas>,
    ) -> Result<Exported, Failure> {
        drawing.add(subject)
    }

    fn tabulate(
        subject: &Subject<'_>,
        table: Table,
        sink: &mut impl Sink,
    ) -> Result<Exported, Failure> {
        match table {
            Table::Steps => table::write_steps(sink, subject),
            _ => table::write(sink, table, subject),
        }
    }
}

impl Source for TaskList {
    const IS_TASKS: bool = true;

    fn open(input: &Input) -> Result<Self, FileError> {
        input.task_list()
    }

    fn as_tasks(&self) -> Option<&TaskList> {
        Some(self)
    }

    fn scanner(
        &self,
    ) -> Result<impl Fn(DeviceTime, Visit<'_>) -> Result<Vec<Gap>, FileError>, FileError> {
        Ok(|_, visit: Visit<'_>| self.scan_launches(visit))
    }

    fn draw(
        subject: &Subject<'_, Self>,
        drawing: &mut Drawing<impl Canvas>,
    ) -> Result<Exported, Failure> {
        drawing.add_tasks(subject)
    }

    fn tabulate(
        subject: &Subject<'_, Self>,
        table: Table,
        sink: &mut impl Sink,
    ) -> Result<Exported, Failure> {
        match table {
            Table::Steps => table::write_steps(sink, subject),
            _ => table::write_tasks(sink, table, subject),
        }
    }
}
