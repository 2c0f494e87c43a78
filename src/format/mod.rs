//! The files and blobs that skprof writes, and their readers.

#[cfg(feature = "cli")]
pub mod blocks;
