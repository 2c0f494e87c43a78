//! The payload of a chunk of host events, before compression.
//!
//! ```text
//! | Stored | Stored | ... as many as the chunk counts | JSON array of the names |
//! ```

use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::data::{HostEvent, HostEventKind as Kind};

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Stored {
    time_ns: u64,
    /// A duration, the bits of a counter's value, or a device id.
    value: u64,
    thread: u32,
    /// The kind in the low 8 bits, and an index into the names above them.
    kind_and_name: u32,
}
const _: () = assert!(size_of::<Stored>() == 24);

// The stored kinds.
const RANGE: u8 = 1;
const OWN_RANGE: u8 = 2;
const MARK: u8 = 3;
const COUNTER: u8 = 4;
const GRAPH_LAUNCH: u8 = 5;
const THREAD_NAME: u8 = 6;

/// The names that a chunk's events refer to by index.
#[derive(Default)]
pub struct NameTable<'a> {
    names: Vec<&'a str>,
    indices: FxHashMap<&'a str, u32>,
}

impl<'a> NameTable<'a> {
    /// The index of a name, which is added if it is new.
    pub fn index_of(&mut self, name: &'a str) -> u32 {
        *self.indices.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() as u32 - 1
        })
    }

    /// Ends a payload with the names.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.extend(serde_json::json!(self.names).to_string().bytes());
    }
}

/// Encodes fewer than 2^24 events, none of which is a call.
pub fn encode(events: &[&HostEvent]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut names = NameTable::default();
    for event in events {
        let (kind, value) = match event.kind {
            Kind::Range { end } => (RANGE, end.since(event.time)),
            Kind::OwnRange { end } => (OWN_RANGE, end.since(event.time)),
            Kind::Mark => (MARK, 0),
            Kind::Counter(value) => (COUNTER, value.to_bits()),
            Kind::GraphLaunch { device } => (GRAPH_LAUNCH, device as u64),
            Kind::ThreadName => (THREAD_NAME, 0),
            Kind::Call { .. } => continue,
        };
        let name = names.index_of(&event.name);
        out.extend_from_slice(
            Stored {
                time_ns: event.time.ns(),
                value,
                thread: event.thread,
                kind_and_name: name << 8 | u32::from(kind),
            }
            .as_bytes(),
        );
    }
    names.append_to(&mut out);
    out
}

/// The events of known kinds, or `None` if the bytes are no such payload.
#[cfg(feature = "read")]
pub fn decode(payload: &[u8], count: usize) -> Option<Vec<HostEvent>> {
    let (stored, names) = payload.split_at_checked(count.checked_mul(size_of::<Stored>())?)?;
    let names: Vec<std::sync::Arc<str>> = serde_json::from_slice(names).ok()?;
    let mut events = Vec::with_capacity(count);
    for bytes in stored.chunks_exact(size_of::<Stored>()) {
        let Stored { time_ns, value, thread, kind_and_name } =
            Stored::read_from_bytes(bytes).ok()?;
        let time = crate::data::HostTime::from_ns(time_ns);
        let kind = match kind_and_name as u8 {
            RANGE => Kind::Range { end: time.checked_add(value)? },
            OWN_RANGE => Kind::OwnRange { end: time.checked_add(value)? },
            MARK => Kind::Mark,
            COUNTER => Kind::Counter(f64::from_bits(value)),
            GRAPH_LAUNCH => Kind::GraphLaunch { device: value as i32 },
            THREAD_NAME => Kind::ThreadName,
            _ => continue,
        };
        events.push(HostEvent {
            thread,
            time,
            name: names.get(kind_and_name as usize >> 8)?.clone(),
            kind,
        });
    }
    Some(events)
}
