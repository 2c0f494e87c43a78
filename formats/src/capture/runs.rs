//! Decodes a chunk of records a few runs at a time.
//!
//! A whole chunk is 700 KB once decoded, and would push all else out of a core's cache.

use super::chunk::Header;
use super::codec::{MAX_ITEM_BYTES, decode_run};
use crate::data::{Chip, Record, Span};

/// A batch ends with the run that makes it this long.
const BATCH_RECORDS: usize = 1024;

/// The runs of a chunk whose checksum holds.
pub struct Runs<'a> {
    header: &'a Header,
    padded: &'a [u8],
    at: usize,
    /// The records that the header promises, and that have not been given out.
    pub unread: u32,
}

impl<'a> Runs<'a> {
    pub fn of(header: &'a Header, payload: &'a mut Vec<u8>) -> Self {
        payload.resize(payload.len() + MAX_ITEM_BYTES, 0);
        Self { header, padded: payload, at: 0, unread: header.count }
    }

    fn has_bytes_after(&self, at: usize) -> bool {
        at + MAX_ITEM_BYTES < self.padded.len()
    }

    /// Whether all has been given out, and was as the header says.
    pub fn is_done(&self) -> bool {
        self.unread == 0 && !self.has_bytes_after(self.at)
    }

    /// Puts the next batch into `records`. `None` if there is none that agrees with the header.
    pub fn next(&mut self, records: &mut Vec<Record>) -> Option<()> {
        let chip = Chip::from_arch(self.header.arch)?;
        let mut at = self.at;
        records.clear();
        while self.has_bytes_after(at) && records.len() < BATCH_RECORDS {
            at = decode_run(self.padded, at, chip, records)?;
        }
        let unread = self.unread.checked_sub(records.len().try_into().ok()?)?;
        let stated = self.header.span();
        let covered = records.iter().map(Record::span).fold(stated, Span::union);
        let ends_in_step = (unread > 0) == self.has_bytes_after(at);
        (covered == stated && ends_in_step).then(|| {
            self.at = at;
            self.unread = unread;
        })
    }
}
