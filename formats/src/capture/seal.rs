//! Lets a fuzzer past the checksums and the compression.

use zerocopy::IntoBytes;

use super::chunk::{FileHeader, Header, VERSION, kind};
use super::codec;
use crate::data::Chip;

/// Makes a capture of pieces that each start with a kind and a count, and end in `0xFE 0xFE`.
pub fn seal(bytes: &[u8]) -> Vec<u8> {
    let (mut capture, mut start) = (FileHeader::new(VERSION).as_bytes().to_vec(), 0);
    for end in memchr::memmem::find_iter(bytes, b"\xFE\xFE") {
        let [kind, count, payload @ ..] = &bytes[std::mem::replace(&mut start, end + 2)..end]
        else {
            continue;
        };
        let chip = Chip::ALL[usize::from(count & 1)];
        let mut header = Header {
            kind: (*kind).into(),
            arch: chip.arch(),
            count: (*count).into(),
            ..Header::default()
        };
        if header.kind == kind::RECORDS {
            let (padded, mut records, mut at) =
                ([payload, &[0; codec::MAX_ITEM_BYTES]].concat(), Vec::new(), Some(0));
            while let Some(from) = at.filter(|&at| at < payload.len()) {
                at = codec::decode_run(&padded, from, chip, &mut records);
            }
            header.count = records.len() as u32;
            header.first_ns = records.iter().map(|record| record.start_ns).min().unwrap_or(0);
            header.last_ns = records.iter().map(|record| record.end_ns).max().unwrap_or(0);
            header.frame(payload, &mut capture);
        } else {
            header.frame(&lz4_flex::compress_prepend_size(payload), &mut capture);
        }
    }
    capture
}
