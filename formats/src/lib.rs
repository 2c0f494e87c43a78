//! skprof's plain data, and the files and blobs that it writes, with their readers.
//!
//! The runtime and the analysis meet here and nowhere else. The files are stable, and
//! `docs/formats.md` specifies them. This crate is a part of skprof and has no stable interface.

pub mod data;

#[cfg(feature = "read")]
pub mod blocks;
pub mod capture;
#[cfg(feature = "read")]
pub mod gm;
pub mod layout;
pub mod meta;
pub mod queues;
pub mod shape;
#[cfg(feature = "simulated")]
pub mod simulated;
pub mod trace;
pub mod trigger;
#[cfg(feature = "read")]
pub mod units;
pub mod validate;
