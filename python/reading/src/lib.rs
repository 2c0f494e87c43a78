//! The analysis library as the Python module `skprof._reading`.

#[pyo3::pymodule]
mod _reading {}
