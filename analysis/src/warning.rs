//! What a call carried on past.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use skprof_formats::data::FileError;

use crate::Observer;

/// Something that a call carried on past, and that the user should hear.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// The file or folder, if it is about one.
    pub path: Option<PathBuf>,
    /// The matter in words, without the path.
    pub message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// An input is damaged, incomplete, ambiguous or left out.
    Input,
    /// An option has no effect on these inputs, or not the usual one.
    Options,
    /// A profiler's clock files could not be used.
    Clock,
    /// The output may mislead whoever reads it.
    Output,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, path: None, message: message.into() }
    }

    pub(crate) fn about(kind: WarningKind, path: &Path, message: impl Into<String>) -> Self {
        Self { kind, path: Some(path.into()), message: message.into() }
    }

    /// An error that did not stop the work.
    pub(crate) fn of_error(kind: WarningKind, error: &FileError) -> Self {
        Self::about(kind, &error.path, format!("{}; {}", error.cause, error.remedy))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        f.write_str(&self.message)
    }
}

/// An [`Observer`] that keeps the warnings, also those of a call that then fails.
#[derive(Debug, Default)]
pub struct Warnings(Mutex<Vec<Warning>>);

impl Warnings {
    /// The warnings since the last call of this, in order.
    pub fn take(&self) -> Vec<Warning> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Warning>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Warnings {
    fn warning(&self, warning: Warning) {
        self.lock().push(warning);
    }
}
