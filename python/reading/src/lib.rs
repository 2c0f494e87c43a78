//! The analysis library as the Python module `skprof._reading`.
//!
//! It is private to `skprof._analysis`, which is what users call. Options arrive as the texts of
//! the command's flags, and answers leave as the JSON that the command prints.

mod arrow;
mod call;
mod exception;
mod listener;
mod options;
mod relay;
mod run;
mod stream;

#[pyo3::pymodule]
mod _reading {
    use pyo3::prelude::*;
    use skprof_analysis::arguments;
    use skprof_formats::{data, units};

    #[pymodule_export]
    use crate::run::{Run, diff, open, sweep};
    #[pymodule_export]
    use crate::stream::Table;

    /// The names of the filters.
    #[pyfunction]
    fn filters() -> Vec<&'static str> {
        arguments::FILTERS.into()
    }

    /// A time as the command shows it.
    #[pyfunction]
    fn time(ns: f64) -> String {
        units::time(ns)
    }

    /// A number of things, as in `2 launches`.
    #[pyfunction]
    fn counted(number: u64, thing: &str) -> String {
        units::counted(number, thing)
    }

    /// A text that is safe to show on a terminal.
    #[pyfunction]
    fn printable(text: &str) -> String {
        data::printable(text).into()
    }

    /// Makes a call that panics. No input is known to, and the checks must see what comes of it.
    #[pyfunction]
    fn panic(audience: Bound<'_, PyAny>, message: String) -> PyResult<()> {
        crate::call::once(audience, move |_| panic!("{message}"))
    }
}
