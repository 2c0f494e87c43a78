//! The framing of a capture.
//!
//! ```text
//! file:  | magic 8 | version u32 | CRC of those u32 | chunk | chunk | ...
//! chunk: | "SKCH" | kind u16 | arch u16 | len u32 | count u32 | first_ns u64 | last_ns u64 |
//!        | CRC of payload u32 | CRC of the 36 bytes before u32 | payload of len bytes |
//! ```

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::data::{DeviceInfo, DeviceTime, ProcessInfo, Span};

pub const MAGIC: [u8; 8] = *b"\x89SKCAP\r\n";
pub const VERSION: u32 = 1;
pub const SYNC: [u8; 4] = *b"SKCH";

pub mod kind {
    pub const IDENTITY: u16 = 1;
    pub const NAMES: u16 = 2;
    pub const RECORDS: u16 = 3;
    pub const GAPS: u16 = 4;
    pub const WINDOW: u16 = 5;
    pub const ANCHOR: u16 = 6;
    pub const HOST: u16 = 7;
    pub const END: u16 = 8;
    pub const CALLS: u16 = 9;
    pub const SNAPSHOT: u16 = 10;
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct FileHeader {
    pub magic: [u8; 8],
    pub version: u32,
    pub crc: u32,
}
const _: () = assert!(size_of::<FileHeader>() == 16);

impl FileHeader {
    pub fn new(version: u32) -> Self {
        let header = Self { magic: MAGIC, version, crc: 0 };
        Self { crc: crc32fast::hash(&header.as_bytes()[..12]), ..header }
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    pub sync: [u8; 4],
    pub kind: u16,
    /// In each chunk of records, so that they survive the loss of the identity chunk.
    pub arch: u16,
    pub len: u32,
    /// Records or host events.
    pub count: u32,
    /// Their earliest start, on the device's counter or the host's clock.
    pub first_ns: u64,
    /// Their latest end.
    pub last_ns: u64,
    pub payload_crc: u32,
    pub crc: u32,
}
pub const HEADER_BYTES: usize = size_of::<Header>();
const _: () = assert!(HEADER_BYTES == 40);

impl Header {
    pub fn own_crc(&self) -> u32 {
        crc32fast::hash(&self.as_bytes()[..HEADER_BYTES - 4])
    }

    /// The time that a chunk of records covers.
    pub fn span(&self) -> Span {
        Span { start: DeviceTime::from_ns(self.first_ns), end: DeviceTime::from_ns(self.last_ns) }
    }

    /// Sets that.
    pub fn set_span(&mut self, span: Span) {
        self.first_ns = span.start.ns();
        self.last_ns = span.end.ns();
    }

    /// Appends a whole chunk to `out`.
    pub fn frame(mut self, payload: &[u8], out: &mut Vec<u8>) {
        self.sync = SYNC;
        self.len = payload.len() as u32;
        self.payload_crc = crc32fast::hash(payload);
        self.crc = self.own_crc();
        out.extend_from_slice(self.as_bytes());
        out.extend_from_slice(payload);
    }
}

/// The payload of an identity chunk.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub process: ProcessInfo,
    pub device: DeviceInfo,
}
