//! The C API. `include/skprof.h` is generated from these files; its conventions are in
//! `cbindgen.toml`, and `guard` is the one place that applies them.
#![allow(unsafe_code, reason = "pointers from C")]
#![allow(non_camel_case_types, reason = "these are the C names")]
#![allow(
    clippy::missing_safety_doc,
    reason = "the header's conventions are each function's contract"
)]

mod compile;
mod control;
mod feed;
mod guard;
mod lookup;
mod ranges;
