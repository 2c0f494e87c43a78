//! Where the recorder's messages go.

use std::fmt::Display;
use std::sync::Arc;

use skprof_formats::data::printable;

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// What skprof is doing.
    Info = 1,
    /// Records are, or may be, lost.
    Warning = 2,
    /// Recording cannot go on.
    Error = 3,
}

/// A receiver of lines.
pub type LogSink = dyn Fn(LogLevel, &str) + Send + Sync;

/// Tags lines as the stock recorder does, and passes them on.
#[derive(Clone)]
pub struct Log(pub Arc<LogSink>);

impl Log {
    /// Logs a line about recording.
    pub fn say(&self, level: LogLevel, message: impl Display) {
        self.0(level, &printable(&format!("[sk time profiling] {message}")));
    }

    /// Logs a warning about recording.
    pub fn warn(&self, message: impl Display) {
        self.say(LogLevel::Warning, message);
    }

    /// Logs a warning about shape blobs.
    pub fn warn_of_shapes(&self, message: impl Display) {
        self.0(LogLevel::Warning, &printable(&format!("[sk shape profiling] {message}")));
    }
}
