//! The capture file, `.skcap`: append-only, checksummed and self-contained.
//!
//! `docs/formats.md` is the specification. A new kind of chunk or a new JSON field keeps
//! [`chunk::VERSION`], since readers skip what they do not know; any other change raises it.

mod chunk;
mod codec;
mod host;
#[cfg(feature = "cli")]
mod reader;
#[cfg(all(test, feature = "cli"))]
mod tests;
mod writer;

#[cfg(feature = "cli")]
pub use reader::{Storage, looks_like, open};
pub use writer::Encoder;
