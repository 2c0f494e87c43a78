//! Writes trace JSON in the stock recorder's dialect, one event a line.
//!
//! All that a name contributes to an event is escaped once. An event is then a few copies and two
//! numbers, with no allocation, lock or floating point.

mod templates;

use std::io::Write;

use crate::data::{CoreKind, Names, Record};
use templates::{Template, Templates};

/// A trace with no events. Viewers reject `[]` too, and today's scripts expect this.
pub const EMPTY: &[u8] = b"[{}]";
/// What follows the last event.
pub const CLOSE: &[u8] = b"]\n";
/// What comes before each event but the first, which has `[`.
pub const SEPARATOR: &[u8] = b",\n";

/// Text to gather for one write. The kernel fills its cache in larger units for larger writes.
const PIECE_BYTES: usize = 1 << 20;
/// More than an event takes, apart from its template.
const FIXED_BYTES: usize = 192;
/// Records whose templates are looked up together, so that the cache misses overlap.
const GROUP: usize = 32;

/// A short text that is copied with one fixed-size move.
#[derive(Clone, Copy)]
struct Snippet<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Snippet<N> {
    #[cold]
    fn new(text: std::fmt::Arguments) -> Self {
        let mut bytes = [0; N];
        let mut rest = &mut bytes[..];
        // Each caller's longest text fits.
        let _ = rest.write_fmt(text);
        let len = N - rest.len();
        Self { bytes, len }
    }
}

/// A place in the buffer with room for one event.
struct Cursor<'a> {
    buffer: &'a mut [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.put_some(bytes, bytes.len());
    }

    /// Copies all of `bytes` and keeps the first `len`.
    #[inline(always)]
    fn put_some(&mut self, bytes: &[u8], len: usize) {
        self.buffer[self.at..self.at + bytes.len()].copy_from_slice(bytes);
        self.at += len;
    }

    #[inline(always)]
    fn put_u8(&mut self, value: u8) {
        const TABLE: [[u8; 4]; 256] = {
            let mut table = [[0; 4]; 256];
            let mut value = 0;
            while value < 256 {
                let [a, b, c] = [
                    b'0' + (value / 100) as u8,
                    b'0' + (value / 10 % 10) as u8,
                    b'0' + (value % 10) as u8,
                ];
                table[value] = if value < 10 {
                    [c, 0, 0, 1]
                } else if value < 100 {
                    [b, c, 0, 2]
                } else {
                    [a, b, c, 3]
                };
                value += 1;
            }
            table
        };
        let digits = &TABLE[usize::from(value)];
        self.put_some(digits, usize::from(digits[3]));
    }

    /// Prints nanoseconds as microseconds. `high` remembers all but the last eight digits, which
    /// change ten times a second.
    #[inline(always)]
    fn put_micros(&mut self, ns: u64, high: &mut (u64, Snippet<16>)) {
        let upper = ns / 100_000_000;
        let digits = eight_digits((ns % 100_000_000) as u32);
        let mut zeros = 0;
        if upper == 0 {
            zeros = (digits | 1 << 32).trailing_zeros() / 8;
        } else {
            if high.0 != upper {
                *high = (upper, Snippet::new(format_args!("{upper}")));
            }
            self.put_some(&high.1.bytes, high.1.len);
        }
        let text = digits | 0x3030_3030_3030_3030;
        self.put_some(&(text >> (8 * zeros)).to_le_bytes(), 5 - zeros as usize);
        self.put(&((text >> 40 << 8) as u32 | u32::from(b'.')).to_le_bytes());
    }
}

/// The decimal digits of `value`, one to a byte, the first in the lowest. Each step splits every
/// lane in two, dividing by a multiplication that is exact over the lane's range.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = (fours * 5243) >> 19 & 0x7F_0000_007F;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (twos - tens * 10) << 8
}

/// Turns records into the text of a trace, piece by piece.
pub struct Encoder {
    templates: Templates,
    buffer: Vec<u8>,
    len: usize,
    /// Whether a piece has been taken, so that the array is open.
    opened: bool,
    /// The latest core, and the text from `pid` to `ts` for it.
    track: (Option<(u16, CoreKind)>, Snippet<40>),
    start_digits: (u64, Snippet<16>),
    duration_digits: (u64, Snippet<16>),
}

impl Default for Encoder {
    fn default() -> Self {
        let digits = (0, Snippet { bytes: [0; 16], len: 0 });
        Self {
            templates: Templates::default(),
            buffer: Vec::new(),
            len: 0,
            opened: false,
            track: (None, Snippet { bytes: [0; 40], len: 0 }),
            start_digits: digits,
            duration_digits: digits,
        }
    }
}

impl Encoder {
    /// Call this when the name tables have changed.
    pub fn forget_names(&mut self) {
        self.templates = Templates::default();
    }

    /// Encodes records from the front of `records` until a piece is ready, and says if one is.
    pub fn fill(&mut self, records: &mut &[Record], names: &Names) -> bool {
        while !records.is_empty() && self.len < PIECE_BYTES {
            let (group, rest) = records.split_at(records.len().min(GROUP));
            let mut templates = [Template::default(); GROUP];
            let room = self.templates.look_up(group, names, &mut templates) + GROUP * FIXED_BYTES;
            if self.buffer.len() < self.len + room {
                self.buffer.resize(self.len + 2 * room, 0);
            }
            self.encode(group, &templates);
            *records = rest;
        }
        self.len >= PIECE_BYTES
    }

    fn encode(&mut self, records: &[Record], templates: &[Template]) {
        let mut out = Cursor { buffer: &mut self.buffer, at: self.len };
        for (record, template) in records.iter().zip(templates) {
            if self.track.0 != Some((record.core, record.kind)) {
                let text =
                    format_args!(r#","pid":"{}","tid":{},"ts":"#, record.kind.label(), record.core);
                self.track = (Some((record.core, record.kind)), Snippet::new(text));
            }
            let (name, args) = self.templates.text(template);
            out.put(b",\n{\"ph\":\"X\",\"name\":\"[");
            out.put_u8(record.block);
            out.put(b"/");
            out.put_u8(record.blocks);
            out.put(name);
            out.put_some(&self.track.1.bytes, self.track.1.len);
            out.put_micros(record.start_ns, &mut self.start_digits);
            out.put(b",\"dur\":");
            out.put_micros(record.duration_ns(), &mut self.duration_digits);
            out.put(args);
        }
        self.len = out.at;
    }

    /// Takes the text so far, followed by [`CLOSE`]; nothing if there is no new event. The next
    /// piece belongs where that `CLOSE` starts.
    pub fn take(&mut self) -> Option<&[u8]> {
        let len = std::mem::take(&mut self.len);
        if len == 0 {
            return None;
        }
        self.buffer[len..][..CLOSE.len()].copy_from_slice(CLOSE);
        let mut first = 0;
        if !std::mem::replace(&mut self.opened, true) {
            first = SEPARATOR.len() - 1;
            self.buffer[first] = b'[';
        }
        Some(&self.buffer[first..len + CLOSE.len()])
    }
}

/// Writes a trace to a stream.
#[cfg(feature = "cli")]
pub struct Writer<W> {
    encoder: Encoder,
    out: W,
}

#[cfg(feature = "cli")]
impl<W: Write> Writer<W> {
    /// A writer that does its own buffering.
    pub fn new(out: W) -> Self {
        Self { encoder: Encoder::default(), out }
    }

    /// Adds events.
    pub fn write(&mut self, mut records: &[Record], names: &Names) -> std::io::Result<()> {
        while self.encoder.fill(&mut records, names) {
            self.write_piece()?;
        }
        Ok(())
    }

    fn write_piece(&mut self) -> std::io::Result<()> {
        self.encoder
            .take()
            .map_or(Ok(()), |piece| self.out.write_all(&piece[..piece.len() - CLOSE.len()]))
    }

    /// Closes the array.
    pub fn finish(mut self) -> std::io::Result<W> {
        self.write_piece()?;
        self.out.write_all(if self.encoder.opened { CLOSE } else { EMPTY })?;
        Ok(self.out)
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests;
