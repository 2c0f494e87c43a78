//! The files and blobs that skprof writes, and their readers.

#[cfg(feature = "cli")]
pub mod blocks;
pub mod capture;
#[cfg(feature = "cli")]
pub mod gm;
pub mod layout;
pub mod meta;
pub mod queues;
pub mod shape;
pub mod trace;
pub mod trigger;
pub mod validate;
