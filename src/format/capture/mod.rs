//! The capture file, `.skcap`: append-only, checksummed and self-contained.
//!
//! `docs/formats.md` is the specification. A new kind of chunk or a new JSON field keeps
//! [`chunk::VERSION`], since readers skip what they do not know; any other change raises it.

mod calls;
mod chunk;
mod codec;
mod host;
#[cfg(feature = "cli")]
mod reader;
#[cfg(feature = "internals")]
mod seal;
#[cfg(all(test, feature = "cli"))]
mod tests;
mod writer;

#[cfg(feature = "cli")]
pub use reader::{latest_process, looks_like, open};
#[cfg(feature = "internals")]
pub use seal::seal;
pub use writer::Encoder;

/// The size of the chunk that ends a capture.
pub const END_BYTES: u64 = chunk::HEADER_BYTES as u64;
