//! The part of a stream that is being parsed.

use std::io::{self, Read};

use crate::input::content::refusal;

/// Small enough to stay in a core's cache between the read and the parse.
const FIRST_BYTES: usize = 128 << 10;
/// The longest event, and the most that may come before `traceEvents`.
pub const MAX_BYTES: usize = 16 << 20;

/// A buffer that slides along a stream, and grows for an event that does not fit.
pub struct Window<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Where the buffer starts in the stream.
    base: u64,
}

impl<R: Read> Window<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: vec![0; FIRST_BYTES], start: 0, end: 0, base: 0 }
    }

    /// The bytes that are read and not yet consumed.
    pub fn text(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Where [`Self::text`] starts in the stream.
    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    /// Makes it hold so many bytes from the next read on.
    pub fn widen(&mut self, bytes: usize) {
        self.buffer.resize(self.buffer.len().max(bytes), 0);
    }

    /// Reads more; `false` at the end of the stream.
    pub fn extend(&mut self) -> io::Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.base = self.offset();
        self.end -= self.start;
        self.start = 0;
        if self.end >= MAX_BYTES {
            return Err(refusal(
                format!("the JSON value at byte {} is longer than 16 MiB", self.base),
                "give a trace that a superkernel recorder wrote",
            ));
        }
        if self.end > self.buffer.len() / 2 {
            self.buffer.resize((2 * self.buffer.len()).min(MAX_BYTES), 0);
        }
        // Filling the buffer bounds how often a long event is parsed from its start.
        let before = self.end;
        while self.end < self.buffer.len() {
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.end > before)
    }

    /// Consumes bytes while `skip` holds, and returns the next; `None` at the end of the stream.
    pub fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> io::Result<Option<u8>> {
        loop {
            self.consume(self.text().iter().take_while(|&&byte| skip(byte)).count());
            if !self.text().is_empty() || !self.extend()? {
                return Ok(self.text().first().copied());
            }
        }
    }
}
