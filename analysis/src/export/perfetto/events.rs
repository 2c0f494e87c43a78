//! The packets of track events, put together from pieces that are encoded once.
//!
//! The few bytes that vary come last, so that the rest compresses to one back-reference:
//!
//! ```text
//! packet { sequence, flags, event { type, name, arguments | block, track }, time }
//!          `------------------ opening ------------------'  `vary'
//! ```

use prost::Message;
use prost::encoding::{bytes, uint32, uint64};

use super::proto::{
    CLOCK_BOOTTIME, SEQ_NEEDS_INCREMENTAL_STATE, TRACE_PACKET, TracePacket, TrackEvent,
};
use crate::export::timeline::canvas::TrackId;

const PACKET_TIMESTAMP: u32 = 8;
const PACKET_TRACK_EVENT: u32 = 11;
const PACKET_TIMESTAMP_CLOCK_ID: u32 = 58;
const EVENT_TRACK_UUID: u32 = 11;

/// In a packet shorter than this, each length takes one byte.
const SHORT_PACKET: usize = 128;
/// The most that a short packet has after its opening: varying fields, the track and the time.
const LONGEST_TAIL: usize = VaryingFields::BYTES + 6 + 11;

/// The start of the packets of many events.
pub struct Opening {
    fields: Vec<u8>,
    /// A short packet as far as `fields`, with lengths to be filled in; and that part's length.
    short: Option<([u8; SHORT_PACKET], usize)>,
}

/// The few bytes of an event's fields that its opening does not hold.
#[derive(Clone, Copy, Default)]
pub struct VaryingFields {
    bytes: [u8; Self::BYTES],
    len: usize,
}

impl VaryingFields {
    const BYTES: usize = 12;

    /// `None` if the fields are too long.
    pub fn new(fields: &TrackEvent) -> Option<Self> {
        let mut varying = Self { len: fields.encoded_len(), ..Self::default() };
        fields.encode(&mut &mut varying.bytes[..]).ok().map(|()| varying)
    }
}

/// Writes the events of one packet sequence.
pub struct Events {
    /// The fields that every packet starts with.
    head: Vec<u8>,
    /// The sequence's clock, which packets advance by their time.
    now_ns: u64,
}

impl Events {
    pub fn new(sequence: u32) -> Self {
        let head = TracePacket {
            trusted_packet_sequence_id: sequence,
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            ..Default::default()
        };
        Self { head: head.encode_to_vec(), now_ns: 0 }
    }

    pub fn opening(&self, fields: &TrackEvent) -> Opening {
        let fields = fields.encode_to_vec();
        let mut packet = self.head.clone();
        let mut start = Vec::new();
        bytes::encode(PACKET_TRACK_EVENT, &fields, &mut packet);
        bytes::encode(TRACE_PACKET, &packet, &mut start);
        let len = start.len();
        start.resize(SHORT_PACKET, 0);
        let short = start.try_into().ok().filter(|_| len + LONGEST_TAIL <= SHORT_PACKET);
        Opening { fields, short: short.map(|bytes| (bytes, len)) }
    }

    /// Writes one of the events that make up most of a file.
    #[inline(always)]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        opening: &Opening,
        varying: &VaryingFields,
        track: TrackId,
        ns: u64,
    ) {
        let (Some((start, len)), Some(delta_ns)) = (&opening.short, ns.checked_sub(self.now_ns))
        else {
            return self.write_any(out, opening, &varying.bytes[..varying.len], track, ns);
        };
        self.now_ns = ns;
        // Copies of a fixed size are a few instructions, and others a call.
        let base = out.len();
        out.extend_from_slice(start);
        let packet = &mut out[base..][..SHORT_PACKET];
        packet[*len..][..VaryingFields::BYTES].copy_from_slice(&varying.bytes);
        let event_end = put_number(packet, len + varying.len, EVENT_TRACK_UUID, track.0.into());
        let end = put_number(packet, event_end, PACKET_TIMESTAMP, delta_ns);
        let event_start = len - opening.fields.len();
        packet[event_start - 1] = (event_end - event_start) as u8;
        packet[1] = (end - 2) as u8;
        out.truncate(base + end);
    }

    /// Writes an event of any length at any time.
    #[inline(never)]
    pub fn write_any(
        &mut self,
        out: &mut Vec<u8>,
        opening: &Opening,
        varying: &[u8],
        track: TrackId,
        ns: u64,
    ) {
        let mut event = [&opening.fields, varying].concat();
        let mut packet = self.head.clone();
        uint32::encode(EVENT_TRACK_UUID, &track.0, &mut event);
        bytes::encode(PACKET_TRACK_EVENT, &event, &mut packet);
        let time = match ns.checked_sub(self.now_ns) {
            Some(delta_ns) => {
                self.now_ns = ns;
                delta_ns
            }
            // A difference cannot be negative, so an earlier event names the absolute clock.
            None => {
                uint32::encode(PACKET_TIMESTAMP_CLOCK_ID, &CLOCK_BOOTTIME, &mut packet);
                ns
            }
        };
        uint64::encode(PACKET_TIMESTAMP, &time, &mut packet);
        bytes::encode(TRACE_PACKET, &packet, out);
    }
}

/// Puts a varint field, whose number is below 16, at `at`, and returns its end.
#[inline(always)]
fn put_number(packet: &mut [u8], mut at: usize, field: u32, mut value: u64) -> usize {
    packet[at] = (field << 3) as u8;
    while value >= 0x80 {
        at += 1;
        packet[at] = value as u8 | 0x80;
        value >>= 7;
    }
    packet[at + 1] = value as u8;
    at + 2
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::proto::DebugAnnotation;
    use super::*;

    proptest! {
        #[test]
        fn the_quick_way_writes_the_same_bytes(
            (sequence, track, value) in any::<(u32, u32, u64)>(),
            times in prop::collection::vec((any::<u64>(), 0..64u32), 4),
            text in "a{0,130}",
        ) {
            let (mut quick, mut plain) = (Events::new(sequence), Events::new(sequence));
            let debug_annotations = vec![DebugAnnotation { string_value: Some(text), ..Default::default() }];
            let opening = quick.opening(&TrackEvent { debug_annotations, ..Default::default() });
            let varying = TrackEvent { counter_value: Some(value), ..Default::default() };
            let (mut ours, mut expected) = (Vec::new(), Vec::new());
            for ns in times.into_iter().map(|(ns, shift)| ns >> shift) {
                quick.write(&mut ours, &opening, &VaryingFields::new(&varying).unwrap(), TrackId(track), ns);
                plain.write_any(&mut expected, &opening, &varying.encode_to_vec(), TrackId(track), ns);
            }
            prop_assert_eq!(ours, expected);
        }
    }
}
