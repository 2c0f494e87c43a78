//! The folders that CANN's profiler leaves, as users have them.
//!
//! ```text
//! <worker>_<pid>_<time>_ascend_pt/         torch_npu: one for each process and run
//!   profiler_info_<rank>.json
//!   ASCEND_PROFILER_OUTPUT/                absent until the folder is parsed
//!     kernel_details.csv  ascend_pytorch_profiler_<rank>.db
//!   PROF_<n>_<time>_<id>/                  msprof makes just this
//!     device_<n>/  msprof_<time>.db
//!     mindstudio_profiler_output/op_summary[_slice_<n>]_<time>.csv
//! ```

pub mod advice;
mod choice;
mod folder;
pub mod names;
pub mod runs;
mod source;
#[cfg(test)]
mod tests;

pub use self::choice::read_tables;
pub use self::folder::ProfileFolder;
pub use self::source::TableSource;
