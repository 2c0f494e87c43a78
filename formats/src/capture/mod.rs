//! The capture file, `.skcap`: append-only, checksummed and self-contained.
//!
//! `docs/formats.md` is the specification. A new kind of chunk or a new JSON field keeps
//! the version, since readers skip what they do not know; any other change raises it.

mod calls;
mod chunk;
mod codec;
mod host;
#[cfg(feature = "read")]
mod reader;
#[cfg(feature = "read")]
mod revisions;
#[cfg(feature = "read")]
mod runs;
#[cfg(feature = "simulated")]
mod seal;
#[cfg(test)]
mod tests;
mod writer;

#[cfg(feature = "read")]
pub use reader::{latest_process, looks_like, open};
#[cfg(feature = "simulated")]
pub use seal::seal;
pub use writer::{CHUNK_BYTES, Encoder};

/// The size of the chunk that ends a capture.
pub const END_BYTES: u64 = chunk::HEADER_BYTES as u64;
