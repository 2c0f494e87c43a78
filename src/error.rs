//! The error of the recording API.

use skprof_formats::data::FileError;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Profiling is off.
    Disabled,
    /// An environment variable has a value that skprof does not take.
    InvalidSetting,
    /// An argument makes no sense.
    InvalidArgument,
    /// The device args are short, misaligned or from CANN 9.0.
    BadDeviceArgs,
    /// The ACL runtime is missing, or the calling thread has no device.
    NoDevice,
    /// A device call failed.
    Device,
    /// A file could not be written, or the disk budget is used up.
    Io,
    /// The wait ran out.
    Timeout,
    /// A bug in skprof, or the system refused a thread.
    Internal,
}

/// A failure, with a message that gives the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn of_file(error: FileError) -> Self {
        Self::new(ErrorKind::Io, error)
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
