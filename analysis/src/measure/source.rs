//! Launches, whether they are rebuilt from records or are the profiler's tasks.

use std::ops::{ControlFlow, Deref};

use skprof_formats::data::{FileError, Gap, Recording, RecordingHeader, SuperkernelKey};

use super::{Family, Launch, Launches, is_collective, tasks};
use crate::index::{Indexed, Need};
use crate::input::{Contents, TaskKernel, TaskList};

/// An open input that has launches. It reads as its header.
pub trait LaunchSource: Deref<Target = RecordingHeader> {
    /// Visits every launch, or only its outline, in order of start. Returns the damage that it met.
    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError>;

    /// Itself, if it is a recording that can have an index.
    fn indexed(&self) -> Option<&Indexed> {
        None
    }

    /// What a key stands for, if the launches are the profiler's tasks.
    fn task_kernel(&self, _: SuperkernelKey) -> Option<&TaskKernel> {
        None
    }

    /// Whether a launch may wait for other ranks, by its operators or as the profiler says.
    fn has_collective(&self, key: SuperkernelKey) -> bool {
        self.task_kernel(key).is_some_and(|kernel| kernel.form.is_communication)
            || Family::of(&self.names, key).operators.iter().any(|it| is_collective(it))
    }
}

/// Ends a scan at the first launch that is not needed.
pub fn until_needless(
    mut need: impl FnMut(&Launch<'_>) -> Need,
    mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
) -> impl FnMut(&Launch<'_>) -> ControlFlow<()> {
    move |launch| match need(launch) {
        Need::NothingMore => ControlFlow::Break(()),
        _ => visit(launch),
    }
}

impl LaunchSource for Indexed {
    fn indexed(&self) -> Option<&Indexed> {
        Some(self)
    }

    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let Some(index) = self.index()? else { return self.recording.scan_launches(visit) };
        index.scan(visit)?;
        Ok(index.scanned().damage.clone())
    }
}

impl LaunchSource for Recording {
    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        Launches::of(self)?.scan(visit)
    }
}

impl LaunchSource for Contents {
    fn indexed(&self) -> Option<&Indexed> {
        match self {
            Self::Records(indexed) => Some(indexed),
            Self::Tasks(_) => None,
        }
    }

    fn task_kernel(&self, key: SuperkernelKey) -> Option<&TaskKernel> {
        self.tasks()?.kernels.get(&key)
    }

    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        match self {
            Self::Records(recording) => recording.scan_launches(visit),
            Self::Tasks(list) => list.scan_launches(visit),
        }
    }
}

impl LaunchSource for TaskList {
    fn scan_launches(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let _ = tasks::scan(self, visit);
        Ok(Vec::new())
    }
}
