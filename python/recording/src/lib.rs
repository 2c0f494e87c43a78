//! `skprof._recording`: Python's way to the process's one recorder.
//!
//! It holds no recorder. It finds the C API of whichever copy of skprof the process has, and does
//! nothing while there is none. `python/skprof/_recording.pyi` describes each function for Python.

mod direct;
mod library;
mod range;
mod search;
mod text;

#[pyo3::pymodule]
mod _recording {
    use pyo3::prelude::*;

    use crate::library::{Control, Library};
    use crate::search::{self, Effort};
    use crate::text::{Text, say_once};

    #[pymodule_init]
    fn add_ranges(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::direct::add_ranges(module)
    }

    /// Marks this instant on the calling thread.
    #[pyfunction]
    #[pyo3(signature = (name, /))]
    fn mark(name: &Bound<'_, PyAny>) {
        if let Some(library) = search::recording(name.py()) {
            library.mark(Text::of(name).as_c_str());
        }
    }

    /// Sets a counter's value.
    #[pyfunction]
    #[pyo3(signature = (name, value, /))]
    fn counter(name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) {
        let Some(library) = search::recording(name.py()) else { return };
        match value.extract() {
            Ok(value) => library.counter(Text::of(name).as_c_str(), value),
            Err(_) => say_once("a counter's value is not a number, so it is left out"),
        }
    }

    /// Gives the process its rank, in place of any that the environment has.
    #[pyfunction]
    #[pyo3(signature = (rank, /))]
    fn set_rank(rank: &Bound<'_, PyAny>) {
        match rank.extract() {
            Ok(number) => search::set_rank(rank.py(), number),
            Err(_) => say_once("the rank is not set; give a whole number from 0 to 4294967295"),
        }
    }

    /// Saves the recent past of every rank, and says whether the request was taken.
    #[pyfunction]
    #[pyo3(signature = (reason, /))]
    fn snapshot(reason: &Bound<'_, PyAny>) -> bool {
        let Some(library) = search::library(reason.py(), Effort::Afresh) else { return false };
        let text = Text::of(reason);
        let text = text.as_c_str();
        reason.py().detach(|| library.save_snapshot(text))
    }

    /// Writes all that has been recorded so far.
    #[pyfunction]
    fn flush(py: Python<'_>) {
        control(py, Control::Flush);
    }

    #[pyfunction]
    fn init(py: Python<'_>) -> bool {
        control(py, Control::Init)
    }

    #[pyfunction]
    fn start(py: Python<'_>) -> bool {
        control(py, Control::Start)
    }

    #[pyfunction]
    fn stop(py: Python<'_>) -> bool {
        control(py, Control::Stop)
    }

    /// These wait for devices and disks, so other threads run meanwhile.
    fn control(py: Python<'_>, call: Control) -> bool {
        let library = search::library(py, Effort::Afresh);
        library.is_some_and(|library| py.detach(|| library.control(call)))
    }

    #[pyfunction]
    fn is_recording(py: Python<'_>) -> bool {
        search::recording(py).is_some()
    }

    #[pyfunction]
    fn is_preloaded(py: Python<'_>) -> bool {
        search::library(py, Effort::IfDue).is_some_and(Library::is_preload)
    }

    #[pyfunction]
    fn take_compiled_graph(py: Python<'_>) -> Option<u64> {
        search::library(py, Effort::IfDue)?.take_compiled_graph()
    }

    /// It keeps the interpreter, since getting that back could delay every step by milliseconds.
    /// The price is that other threads wait with it, the one time that it opens a window.
    #[pyfunction]
    fn before_replay(py: Python<'_>, graph: u64) {
        if let Some(library) = search::library(py, Effort::IfDue) {
            library.before_replay(graph);
        }
    }

    #[pyfunction]
    fn after_replay(py: Python<'_>, graph: u64) {
        if let Some(library) = search::library(py, Effort::IfDue) {
            library.after_replay(graph);
        }
    }

    #[pyfunction]
    #[pyo3(name = "say_once")]
    fn say(line: &Bound<'_, PyAny>) {
        say_once(&Text::of(line).as_c_str().to_string_lossy());
    }
}
