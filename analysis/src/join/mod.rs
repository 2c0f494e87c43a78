//! Joins a recording with the profiler's table of the same device and run.
//!
//! The recording sees inside superkernels, and the profiler sees what runs between them. Launches,
//! steps and periods stay the recording's. The profiler only says what its gaps held.

mod align;
mod check;
mod unfused;

use std::ops::ControlFlow;

use skprof_formats::data::{FileError, Span};

use self::align::{Alignment, Occurrence};
use self::check::Recorded;
pub use self::unfused::Unfused;
use crate::input::{Kernel, TaskList};
use crate::measure::LaunchSource;
use crate::measure::naming::scope_id;
use crate::{Input, JoinRow};

/// The first launches of only so many windows are tried against every row.
const MOST_OPENERS: usize = 16;

/// The profiler's tasks, and their way onto the recording's counter.
pub struct Join {
    pub tasks: TaskList,
    alignment: Alignment,
}

/// How well the two agree, and the join if they are of one run.
pub struct Attempt {
    pub row: JoinRow,
    pub join: Option<Join>,
}

impl Join {
    /// Joins an input's open recording with its companion; `None` if it has none.
    pub fn attempt(
        input: &Input,
        recording: &impl LaunchSource,
    ) -> Result<Option<Attempt>, FileError> {
        let Some(companion) = &input.companion else { return Ok(None) };
        let tasks = companion.task_list()?;
        let file = companion.path.to_string_lossy().into();
        let rows = superkernel_rows(&tasks);
        let recorded = complete_launches(recording)?;
        let openers = &recorded.openers[..recorded.openers.len().min(MOST_OPENERS)];
        let Some(alignment) = Alignment::find(&rows, &recorded.launches, openers) else {
            return Ok(Some(Attempt { row: check::unjoined(recording, file), join: None }));
        };
        let row = recorded.check(recording, file, &rows, &alignment);
        Ok(Some(Attempt { join: row.is_joined.then_some(Self { tasks, alignment }), row }))
    }

    /// One of the profiler's spans, on the recording's counter.
    pub fn place(&self, span: Span) -> Span {
        self.alignment.place(span)
    }
}

fn superkernel_rows(tasks: &TaskList) -> Vec<Occurrence> {
    let rows = tasks.table.kernels.iter().filter(|row| row.is_superkernel);
    let sighting = |row: &Kernel| {
        let id = scope_id(tasks.table.text(row.name))?;
        Some(Occurrence { id, span: Span { start: row.start, end: row.end } })
    };
    rows.filter_map(sighting).collect()
}

fn complete_launches(recording: &impl LaunchSource) -> Result<Recorded, FileError> {
    let mut recorded = Recorded::default();
    let mut window = None;
    recording.scan_launches(|launch| {
        if launch.complete {
            if window.replace(launch.window) != Some(launch.window) {
                recorded.openers.push(recorded.launches.len());
            }
            let span = Span { start: launch.start, end: launch.end };
            recorded.launches.push(Occurrence { id: launch.sk_id, span });
        }
        ControlFlow::Continue(())
    })?;
    Ok(recorded)
}
