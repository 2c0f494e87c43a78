//! The payload of a chunk of runtime calls, before compression.
//!
//! ```text
//! | Stored | Stored | ... as many as the chunk counts | JSON array of the functions' names |
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::host::NameTable;
use crate::data::{CallArguments, HostEvent, HostEventKind};

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Stored {
    time_ns: u64,
    duration_ns: u64,
    bytes: u64,
    thread: u32,
    name: u32,
    stream_id: u32,
    blocks: u32,
    status: i32,
    copy_kind: u16,
    /// Which arguments the call has.
    present: u16,
}
const _: () = assert!(size_of::<Stored>() == 48);

const HAS_BYTES: u16 = 1;
const HAS_STREAM: u16 = 2;
const HAS_BLOCKS: u16 = 4;
const HAS_COPY_KIND: u16 = 8;

/// Encodes events, all of which are calls.
pub fn encode(events: &[&HostEvent]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut names = NameTable::default();
    for event in events {
        let HostEventKind::Call { end, arguments } = event.kind else { continue };
        let CallArguments { bytes, stream_id, blocks, copy_kind, status } = arguments;
        let present = bytes.map_or(0, |_| HAS_BYTES)
            | stream_id.map_or(0, |_| HAS_STREAM)
            | blocks.map_or(0, |_| HAS_BLOCKS)
            | copy_kind.map_or(0, |_| HAS_COPY_KIND);
        let stored = Stored {
            time_ns: event.time.ns(),
            duration_ns: end.since(event.time),
            bytes: bytes.unwrap_or(0),
            thread: event.thread,
            name: names.index_of(&event.name),
            stream_id: stream_id.unwrap_or(0),
            blocks: blocks.unwrap_or(0),
            status,
            copy_kind: copy_kind.unwrap_or(0),
            present,
        };
        out.extend_from_slice(stored.as_bytes());
    }
    names.append_to(&mut out);
    out
}

/// The calls, or `None` if the bytes are no such payload.
#[cfg(feature = "read")]
pub fn decode(payload: &[u8], count: usize) -> Option<Vec<HostEvent>> {
    let (stored, names) = payload.split_at_checked(count.checked_mul(size_of::<Stored>())?)?;
    let names: Vec<std::sync::Arc<str>> = serde_json::from_slice(names).ok()?;
    let decode_one = |bytes: &[u8]| {
        let stored = Stored::read_from_bytes(bytes).ok()?;
        let has = |bit: u16| stored.present & bit != 0;
        let arguments = CallArguments {
            bytes: has(HAS_BYTES).then_some(stored.bytes),
            stream_id: has(HAS_STREAM).then_some(stored.stream_id),
            blocks: has(HAS_BLOCKS).then_some(stored.blocks),
            copy_kind: has(HAS_COPY_KIND).then_some(stored.copy_kind),
            status: stored.status,
        };
        let time = crate::data::HostTime::from_ns(stored.time_ns);
        let end = time.checked_add(stored.duration_ns)?;
        Some(HostEvent {
            thread: stored.thread,
            time,
            name: names.get(stored.name as usize)?.clone(),
            kind: HostEventKind::Call { end, arguments },
        })
    };
    stored.chunks_exact(size_of::<Stored>()).map(decode_one).collect()
}
