//! Writes trace JSON in the stock recorder's dialect, one event a line.
//!
//! All that a name contributes to an event is escaped once. An event is then a few copies and two
//! numbers, with no allocation, lock or floating point.

mod digits;
mod templates;

use crate::data::{CoreId, CoreKind, Names, Record};
use digits::{Field, Micros, Snippet};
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
const FIXED_BYTES: usize = 2 * digits::FIELD_BYTES;
/// Records whose templates are looked up together, so that the cache misses overlap.
const GROUP: usize = 32;

/// Turns records into the text of a trace, piece by piece.
#[derive(Default)]
pub struct Encoder {
    templates: Templates,
    buffer: Vec<u8>,
    len: usize,
    /// Whether a piece has been taken, so that the array is open.
    opened: bool,
    /// The core of the latest event.
    core: Option<(CoreId, CoreKind)>,
    /// The text from `pid` to `ts` for that core.
    core_text: Snippet<32>,
    starts: Micros,
    durations: Micros,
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
        let mut out = &mut self.buffer[self.len..];
        let room = out.len();
        for (record, template) in records.iter().zip(templates) {
            if self.core != Some((record.core, record.kind)) {
                let text =
                    format!(r#","pid":"{}","tid":{},"ts":"#, record.kind.label(), record.core);
                self.core = Some((record.core, record.kind));
                self.core_text = Snippet::new(&text);
            }
            let (name, args) = self.templates.text(template);
            let mut head = Field::new(out);
            head.put(b",\n{\"ph\":\"X\",\"name\":\"[");
            head.put_small(record.block.into());
            head.put(b"/");
            head.put_small(record.blocks.into());
            let head_len = head.len();
            out = copy(name, &mut out[head_len..]);

            let mut times = Field::new(out);
            times.put_snippet(&self.core_text);
            times.put_micros(record.start.ns(), &mut self.starts);
            times.put(b",\"dur\":");
            times.put_micros(record.duration_ns(), &mut self.durations);
            let times_len = times.len();
            out = copy(args, &mut out[times_len..]);
        }
        self.len += room - out.len();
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
        if !self.opened {
            self.opened = true;
            first = SEPARATOR.len() - 1;
            self.buffer[first] = b'[';
        }
        Some(&self.buffer[first..len + CLOSE.len()])
    }
}

/// Copies `text` to the start of `out`, and returns what follows it.
#[inline(always)]
fn copy<'a>(text: &[u8], out: &'a mut [u8]) -> &'a mut [u8] {
    let (place, rest) = out.split_at_mut(text.len());
    place.copy_from_slice(text);
    rest
}

/// Writes a trace to a stream.
#[cfg(feature = "read")]
pub struct Writer<W> {
    encoder: Encoder,
    out: W,
}

#[cfg(feature = "read")]
impl<W: std::io::Write> Writer<W> {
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
        let Some(piece) = self.encoder.take() else { return Ok(()) };
        self.out.write_all(&piece[..piece.len() - CLOSE.len()])
    }

    /// Closes the array.
    pub fn finish(mut self) -> std::io::Result<W> {
        self.write_piece()?;
        self.out.write_all(if self.encoder.opened { CLOSE } else { EMPTY })?;
        Ok(self.out)
    }
}

#[cfg(test)]
mod tests;
