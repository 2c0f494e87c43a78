//! Why a call failed.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use skprof_formats::data::FileError;

/// Why a call failed. It displays as `file: cause; remedy`, without the parts that it lacks.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    cause: String,
    remedy: Option<String>,
}

/// What a program can tell of an [`Error`] without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file cannot be read or written, or does not hold what is needed.
    File,
    /// The options ask for what the inputs do not have, or contradict each other.
    Options,
    /// Whoever was reading the output has stopped.
    ClosedPipe,
    /// The library was built without a feature that is needed.
    Unsupported,
    /// The caller stopped it, with [`Control::cancel`](crate::Control::cancel).
    Cancelled,
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file or folder at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What is wrong, with no full stop.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to do about it, if the cause does not make that plain.
    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, path: None, cause: cause.into(), remedy: None }
    }

    pub(crate) fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        f.write_str(&self.cause)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "; {remedy}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// What `?` carries inside the library.
///
/// It keeps the conversions from other crates' errors off [`Error`], where they would be public.
#[derive(Debug)]
pub(crate) struct Failure(Error);

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<FileError> for Failure {
    fn from(FileError { path, cause, remedy }: FileError) -> Self {
        Self(Error { kind: ErrorKind::File, path: Some(path), cause, remedy: Some(remedy) })
    }
}

impl From<io::Error> for Failure {
    /// An output's errors pass through writers as `io::Error`, with the file's name inside.
    fn from(error: io::Error) -> Self {
        let is_closed_pipe = error.kind() == io::ErrorKind::BrokenPipe;
        let mut failure = match error.downcast::<FileError>() {
            Ok(error) => Self::from(error),
            Err(error) => Self(Error::new(ErrorKind::File, error.to_string())),
        };
        if is_closed_pipe {
            failure.0.kind = ErrorKind::ClosedPipe;
        }
        failure
    }
}
