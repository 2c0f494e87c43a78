//! Lets a fuzzer past the checksums and the compression.

use zerocopy::IntoBytes;

use super::chunk::{FileHeader, Header, VERSION, kind};
use super::codec;
use crate::data::{Chip, Record, Span};

const END_OF_PIECE: &[u8] = b"\xFE\xFE";

/// Makes a capture of pieces that each start with a kind and a count, and end in `0xFE 0xFE`.
pub fn seal(bytes: &[u8]) -> Vec<u8> {
    let mut capture = FileHeader::new(VERSION).as_bytes().to_vec();
    let mut start = 0;
    for end in memchr::memmem::find_iter(bytes, END_OF_PIECE) {
        let piece = &bytes[start..end];
        start = end + END_OF_PIECE.len();
        let [kind, count, payload @ ..] = piece else { continue };
        let chip = Chip::ALL[usize::from(count & 1)];
        let mut header = Header {
            kind: (*kind).into(),
            arch: chip.arch(),
            count: (*count).into(),
            ..Header::default()
        };
        if header.kind == kind::RECORDS {
            let records = leading_records(payload, chip);
            header.count = records.len() as u32;
            header
                .set_span(records.iter().map(Record::span).reduce(Span::union).unwrap_or_default());
            header.frame(payload, &mut capture);
        } else {
            header.frame(&lz4_flex::compress_prepend_size(payload), &mut capture);
        }
    }
    capture
}

/// The records of a payload, as far as it decodes.
fn leading_records(payload: &[u8], chip: Chip) -> Vec<Record> {
    let padded = [payload, &[0; codec::MAX_ITEM_BYTES]].concat();
    let mut records = Vec::new();
    let mut at = 0;
    while at < payload.len() {
        let Some(next) = codec::decode_run(&padded, at, chip, &mut records) else { break };
        at = next;
    }
    records
}
