//! A timeline in Perfetto's own protobuf format.
//!
//! A recording is one packet sequence, with interned names and with times as differences. Events
//! are put together from encoded pieces, ordered so that the few bytes that vary come last:
//!
//! ```text
//! packet { sequence, flags, event { type, name, arguments | block, track }, time }
//! ```

mod proto;
mod stream;

use std::io::{self, Write};

use prost::Message;
use prost::encoding::{encode_varint, encoded_len_varint};
use rustc_hash::FxHashMap;

use self::proto::*;
use self::stream::Stream;
use super::timeline::canvas::{Args, Bar, Canvas, Flow, LabelId, Track, TrackId, TrackKind, Value};

/// The encoded keys of the fields that events are put together from.
mod key {
    pub const PACKET: u8 = 1 << 3 | 2;
    pub const TIMESTAMP: u8 = 8 << 3;
    pub const TRACK_EVENT: u8 = 11 << 3 | 2;
    pub const TRACK_UUID: u8 = 11 << 3;
    pub const COUNTER_VALUE: [u8; 2] = [0x80 | (30 << 3 & 0x7F), 30 >> 4];
    pub const TIMESTAMP_CLOCK_ID: [u8; 2] = [0x80 | (58 << 3 & 0x7F) as u8, 58 >> 4];
}

/// One table of interned strings.
#[derive(Default)]
struct Table {
    ids: FxHashMap<String, u64>,
    unwritten: Vec<Interned>,
}

impl Table {
    fn id(&mut self, text: &str) -> u64 {
        self.ids.get(text).copied().unwrap_or_else(|| {
            let iid = self.ids.len() as u64 + 1;
            self.ids.insert(text.into(), iid);
            self.unwritten.push(Interned { iid, name: text.into() });
            iid
        })
    }
}

/// What belongs to one packet sequence.
#[derive(Default)]
struct Sequence {
    id: u32,
    /// The encoded fields that every event's packet starts with.
    head: Vec<u8>,
    now_ns: u64,
    names: Table,
    keys: Table,
    values: Table,
    /// The encoded event that begins a bar, by label.
    labels: Vec<Vec<u8>>,
    /// The encoded `block` argument, by block.
    blocks: Vec<Vec<u8>>,
}

/// A `.pftrace` file.
pub struct PerfettoTrace<W> {
    stream: Stream<W>,
    clock: String,
    is_wall: bool,
    tracks: u32,
    sequence: Sequence,
    end: Vec<u8>,
    counter: Vec<u8>,
}

impl<W: Write> PerfettoTrace<W> {
    /// A trace with a sentence about its `clock`, which may be the wall clock.
    pub fn new(out: W, clock: &str, is_wall: bool) -> Self {
        let bare = |r#type| TrackEvent { r#type, ..TrackEvent::default() }.encode_to_vec();
        Self {
            stream: Stream::new(out),
            clock: clock.into(),
            is_wall,
            tracks: 0,
            sequence: Sequence::default(),
            end: bare(TYPE_SLICE_END),
            counter: bare(TYPE_COUNTER),
        }
    }

    fn packet(&mut self, packet: TracePacket) {
        let packet = TracePacket { trusted_packet_sequence_id: self.sequence.id, ..packet };
        prost::encoding::message::encode(1, &packet, &mut self.stream.bytes);
    }

    fn annotations(&mut self, args: &Args<'_>, are_shared: bool) -> Vec<DebugAnnotation> {
        let annotation = |&(key, value): &(&str, Value<'_>)| {
            let mut it =
                DebugAnnotation { name_iid: self.sequence.keys.id(key), ..Default::default() };
            match value {
                Value::Number(number) => it.uint_value = Some(number),
                Value::Flag(flag) => it.bool_value = Some(flag),
                Value::Text(text) if are_shared => {
                    it.string_value_iid = Some(self.sequence.values.id(text))
                }
                Value::Text(text) => it.string_value = Some(text.into()),
            }
            it
        };
        let annotations = args.iter().map(annotation).collect();
        let Sequence { names, keys, values, .. } = &mut self.sequence;
        let interned = InternedData {
            event_names: std::mem::take(&mut names.unwritten),
            debug_annotation_names: std::mem::take(&mut keys.unwritten),
            debug_annotation_string_values: std::mem::take(&mut values.unwritten),
        };
        if interned.encoded_len() > 0 {
            let (interned_data, sequence_flags) = (Some(interned), SEQ_NEEDS_INCREMENTAL_STATE);
            self.packet(TracePacket { interned_data, sequence_flags, ..Default::default() });
        }
        annotations
    }
}

/// Writes the packet of an event whose fields, but for its track, are `shared` and `own`.
#[inline(always)]
fn event(
    out: &mut Vec<u8>,
    (head, now_ns): (&[u8], &mut u64),
    (shared, own): (&[u8], &[u8]),
    track: TrackId,
    ns: u64,
) {
    // Differences cannot be negative, so an earlier event names the absolute clock.
    let (time, clock) = match ns.checked_sub(*now_ns) {
        Some(delta) => {
            *now_ns = ns;
            (delta, &[][..])
        }
        None => (
            ns,
            &[key::TIMESTAMP_CLOCK_ID[0], key::TIMESTAMP_CLOCK_ID[1], CLOCK_BOOTTIME as u8][..],
        ),
    };
    let event = shared.len() + own.len() + 1 + encoded_len_varint(track.0.into());
    let packet = head.len()
        + 1
        + encoded_len_varint(event as u64)
        + event
        + clock.len()
        + 1
        + encoded_len_varint(time);
    out.push(key::PACKET);
    encode_varint(packet as u64, out);
    out.extend_from_slice(head);
    out.push(key::TRACK_EVENT);
    encode_varint(event as u64, out);
    out.extend_from_slice(shared);
    out.extend_from_slice(own);
    out.push(key::TRACK_UUID);
    encode_varint(track.0.into(), out);
    out.extend_from_slice(clock);
    out.push(key::TIMESTAMP);
    encode_varint(time, out);
}

impl<W: Write> Canvas for PerfettoTrace<W> {
    const COUNTER_STEP_NS: u64 = 1024;

    fn start_recording(&mut self) {
        let id = self.sequence.id + 1;
        let head = TracePacket {
            trusted_packet_sequence_id: id,
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            ..Default::default()
        };
        self.sequence = Sequence { id, head: head.encode_to_vec(), ..Sequence::default() };
        // Every sequence starts from zero, since Perfetto refuses snapshots that go back in time.
        let ids =
            [CLOCK_BOOTTIME, CLOCK_OWN].into_iter().chain(self.is_wall.then_some(CLOCK_REALTIME));
        let clock =
            |clock_id| Clock { clock_id, timestamp: 0, is_incremental: clock_id == CLOCK_OWN };
        self.packet(TracePacket {
            clock_snapshot: Some(ClockSnapshot { clocks: ids.map(clock).collect() }),
            sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED,
            trace_packet_defaults: Some(TracePacketDefaults { timestamp_clock_id: CLOCK_OWN }),
            ..Default::default()
        });
        for block in 0..=u8::MAX {
            let debug_annotations =
                self.annotations(&[("block", Value::Number(block.into()))], true);
            let event = TrackEvent { debug_annotations, ..Default::default() };
            self.sequence.blocks.push(event.encode_to_vec());
        }
    }

    fn track(&mut self, Track { kind, parent, name, order }: Track<'_>) -> TrackId {
        self.tracks += 1;
        let is_group = matches!(kind, TrackKind::Group | TrackKind::Process);
        let descriptor = TrackDescriptor {
            uuid: self.tracks.into(),
            name: name.into(),
            parent_uuid: parent.map(|parent| parent.0.into()),
            counter: (kind == TrackKind::Counter).then_some(()),
            child_ordering: if is_group { ORDERING_EXPLICIT } else { 0 },
            sibling_order_rank: order.try_into().unwrap_or(i32::MAX),
            description: if kind == TrackKind::Process {
                self.clock.clone()
            } else {
                String::new()
            },
        };
        self.packet(TracePacket { track_descriptor: Some(descriptor), ..Default::default() });
        TrackId(self.tracks)
    }

    fn label(&mut self, name: &str, args: &Args<'_>) -> LabelId {
        let name_iid = self.sequence.names.id(name);
        let debug_annotations = self.annotations(args, true);
        let event = TrackEvent {
            r#type: TYPE_SLICE_BEGIN,
            name_iid,
            debug_annotations,
            ..Default::default()
        };
        self.sequence.labels.push(event.encode_to_vec());
        LabelId(self.sequence.labels.len() as u32 - 1)
    }

    #[inline]
    fn begin_block(&mut self, bar: Bar, block: u8) {
        let Sequence { head, now_ns, labels, blocks, .. } = &mut self.sequence;
        let fields = (&*labels[bar.label.0 as usize], &*blocks[usize::from(block)]);
        event(&mut self.stream.bytes, (head, now_ns), fields, bar.track, bar.start_ns);
    }

    fn begin(&mut self, bar: Bar, args: &Args<'_>, flow: Option<Flow>) {
        let mut own =
            TrackEvent { debug_annotations: self.annotations(args, false), ..Default::default() };
        match flow {
            Some(Flow::From(id)) => own.flow_ids = Some(id),
            Some(Flow::To(id)) => own.terminating_flow_ids = Some(id),
            None => {}
        }
        let Sequence { head, now_ns, labels, .. } = &mut self.sequence;
        let fields = (&*labels[bar.label.0 as usize], &*own.encode_to_vec());
        event(&mut self.stream.bytes, (head, now_ns), fields, bar.track, bar.start_ns);
    }

    #[inline]
    fn end(&mut self, track: TrackId, ns: u64) {
        let Sequence { head, now_ns, .. } = &mut self.sequence;
        event(&mut self.stream.bytes, (head, now_ns), (&self.end, &[]), track, ns);
    }

    fn count(&mut self, track: TrackId, ns: u64, value: u32) {
        let mut own = [key::COUNTER_VALUE[0], key::COUNTER_VALUE[1], 0, 0, 0, 0, 0];
        encode_varint(value.into(), &mut &mut own[2..]);
        let own = &own[..2 + encoded_len_varint(value.into())];
        let Sequence { head, now_ns, .. } = &mut self.sequence;
        event(&mut self.stream.bytes, (head, now_ns), (&self.counter, own), track, ns);
    }

    fn measure(&mut self, track: TrackId, ns: u64, value: f64) {
        let own =
            TrackEvent { double_counter_value: Some(value), ..Default::default() }.encode_to_vec();
        let Sequence { head, now_ns, .. } = &mut self.sequence;
        event(&mut self.stream.bytes, (head, now_ns), (&self.counter, &own), track, ns);
    }

    #[inline]
    fn spill(&mut self) -> io::Result<()> {
        self.stream.spill()
    }

    fn finish(mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
