//! Packets, compressed a chunk at a time.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::proto::{TRACE_PACKET, TracePacket};

/// Perfetto asks for compressed packets under 512 KB.
const CHUNK_BYTES: usize = 256 << 10;
/// Level 1 gives a fifth more bytes, and level 3 only a twentieth fewer.
const LEVEL: Compression = Compression::new(2);

pub struct Stream<W> {
    out: W,
    /// Whole packets, each with its key and length.
    pub bytes: Vec<u8>,
}

impl<W: Write> Stream<W> {
    pub fn new(out: W) -> Self {
        Self { out, bytes: Vec::new() }
    }

    pub fn push(&mut self, packet: &TracePacket) {
        prost::encoding::message::encode(TRACE_PACKET, packet, &mut self.bytes);
    }

    #[inline]
    pub fn spill(&mut self) -> io::Result<()> {
        if self.bytes.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    #[cold]
    pub fn flush(&mut self) -> io::Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        let mut encoder = ZlibEncoder::new(Vec::new(), LEVEL);
        encoder.write_all(&self.bytes)?;
        let packet = TracePacket { compressed_packets: encoder.finish()?, ..Default::default() };
        self.bytes.clear();
        self.push(&packet);
        self.out.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }
}
