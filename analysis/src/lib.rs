//! Opens skprof's recordings, and turns them into summaries, verdicts and exports.
//!
//! This crate is a part of the `skprof` command and has no stable interface.
#![allow(missing_docs, reason = "the command uses the modules' insides")]

pub mod analysis;
pub mod clock;
pub mod compare;
pub mod export;
pub mod input;
pub mod report;
