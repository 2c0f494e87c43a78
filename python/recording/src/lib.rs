//! `skprof._recording`: Python's way to the process's one recorder.

#[pyo3::pymodule]
mod _recording {}
