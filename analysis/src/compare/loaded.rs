//! One side of one rank, read once.

use skprof_formats::data::FileError;

use super::fusion::{FilteredRows, Fused};
use super::rank::RankTimes;
use crate::input::{Contents, Input, TaskList};
use crate::{Filter, Warning, WarningKind};

pub struct Loaded {
    pub times: RankTimes,
    /// Its rows, if it is a table of the profiler.
    tasks: Option<TaskList>,
    pub warnings: Vec<Warning>,
}

impl Loaded {
    pub fn of(input: &Input, filter: &Filter) -> Result<Self, FileError> {
        let contents = input.contents()?;
        let about_input = |it| Warning::about(WarningKind::Input, &input.path, it);
        let warnings = contents.warnings.iter().map(about_input).collect();
        let times = RankTimes::of(&contents, input.rank, filter)?;
        let tasks = match contents {
            Contents::Tasks(tasks) => Some(tasks),
            Contents::Records(_) => None,
        };
        Ok(Self { times, tasks, warnings })
    }

    fn rows(&self) -> Option<FilteredRows<'_>> {
        let RankTimes { rows_in_time, ran, .. } = &self.times;
        Some(FilteredRows { list: self.tasks.as_ref()?, in_time: rows_in_time, ran })
    }

    /// Its rows, if it is a table of the profiler without superkernels.
    pub fn unfused(&self) -> Option<FilteredRows<'_>> {
        self.rows().filter(|rows| !rows.list.table.kernels.iter().any(|row| row.is_superkernel))
    }

    pub fn fused(&self) -> Fused {
        match self.rows() {
            Some(rows) => Fused::of_rows(rows, self.times.rank),
            None => Fused::of_rank(&self.times),
        }
    }
}
