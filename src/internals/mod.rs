//! Private parts, opened to this repository's benchmarks, fault campaign and fuzzer.
//!
//! Nothing here is stable: it changes with any release.

pub mod fuzz;

pub use crate::data::{ALL_TIME, Gap, GapCause, Names, Recording};
pub use crate::format::meta::Meta;
pub use crate::format::{capture, gm, trace};
pub use crate::input::{Options, discover};
pub use crate::recorder::simulation::compile;
pub use crate::testing::{
    device, dump, names, records, records_by_core, scan_by_core, write_capture,
};
