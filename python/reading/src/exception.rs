//! Failures as the exceptions of `skprof._analysis.errors`.

use std::any::Any;
use std::path::PathBuf;

use pyo3::prelude::*;
use skprof_analysis::{Error, ErrorKind};

/// An exception that is yet to be made, which takes the interpreter.
pub struct Failure {
    class: &'static str,
    path: Option<PathBuf>,
    cause: String,
    remedy: Option<String>,
}

impl Failure {
    /// One that is the fault of no file and no option.
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { class: "Error", path: None, cause: cause.into(), remedy: Some(remedy.into()) }
    }

    pub fn of_options(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { class: "OptionsError", ..Self::new(cause, remedy) }
    }

    pub fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Self::new(format!("skprof has a bug: {message}"), "report it, with the inputs if you can")
    }

    /// The same words as the exception's.
    pub fn message(&self) -> String {
        let place = self.path.iter().map(|path| format!("{}: ", path.display()));
        let remedy = self.remedy.iter().map(|remedy| format!("; {remedy}"));
        place.chain([self.cause.clone()]).chain(remedy).collect()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            class: match error.kind() {
                ErrorKind::File | ErrorKind::ClosedPipe => "FileError",
                ErrorKind::Options => "OptionsError",
                _ => "Error",
            },
            path: error.path().map(Into::into),
            cause: error.cause().into(),
            remedy: error.remedy().map(Into::into),
        }
    }
}

impl From<Failure> for PyErr {
    fn from(Failure { class, path, cause, remedy }: Failure) -> Self {
        Python::attach(|py| {
            let errors = py.import("skprof._analysis.errors");
            let exception = errors.and_then(|it| it.call_method1(class, (cause, path, remedy)));
            exception.map_or_else(|error| error, PyErr::from_value)
        })
    }
}
