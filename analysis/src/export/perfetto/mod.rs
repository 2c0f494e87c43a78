//! A timeline in Perfetto's own protobuf format.
//!
//! A recording is one packet sequence, with interned names and with times as differences.

mod events;
mod proto;
mod stream;

use std::io::{self, Write};
use std::mem::take;

use prost::Message;
use rustc_hash::FxHashMap;

use self::events::{Events, Opening, VaryingFields};
use self::proto::*;
use self::stream::Stream;
use super::Value;
use super::timeline::canvas::{Args, Bar, Canvas, Flow, LabelId, Track, TrackId, TrackKind};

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
struct Sequence {
    id: u32,
    events: Events,
    names: Table,
    keys: Table,
    values: Table,
    /// The beginning of a bar, by label.
    labels: Vec<Opening>,
    passing_label: Option<LabelId>,
    end: Opening,
    counter: Opening,
    /// The `block` argument, by block.
    blocks: Vec<VaryingFields>,
}

impl Sequence {
    fn new(id: u32) -> Self {
        let events = Events::new(id);
        let [end, counter] = [TYPE_SLICE_END, TYPE_COUNTER]
            .map(|r#type| events.opening(&TrackEvent { r#type, ..Default::default() }));
        Self {
            id,
            events,
            names: Table::default(),
            keys: Table::default(),
            values: Table::default(),
            labels: Vec::new(),
            passing_label: None,
            end,
            counter,
            blocks: Vec::new(),
        }
    }
}

/// A `.pftrace` file.
pub struct PerfettoTrace<W> {
    stream: Stream<W>,
    clock: String,
    is_wall: bool,
    tracks: u32,
    sequence: Sequence,
}

impl<W: Write> PerfettoTrace<W> {
    /// A trace with a sentence about its `clock`, which may be the wall clock.
    pub fn new(out: W, clock: &str, is_wall: bool) -> Self {
        Self {
            stream: Stream::new(out),
            clock: clock.into(),
            is_wall,
            tracks: 0,
            sequence: Sequence::new(0),
        }
    }

    fn packet(&mut self, packet: TracePacket) {
        self.stream.push(&TracePacket { trusted_packet_sequence_id: self.sequence.id, ..packet });
    }

    /// An event with just these arguments. Their texts are interned if other bars share them.
    fn arguments(&mut self, args: &Args<'_>, are_shared: bool) -> TrackEvent {
        let Sequence { names, keys, values, .. } = &mut self.sequence;
        let annotation = |&(key, value): &(&str, Value<'_>)| {
            let mut it = DebugAnnotation { name_iid: keys.id(key), ..Default::default() };
            match value {
                Value::Number(number) => it.uint_value = Some(number),
                Value::Real(number) => it.double_value = Some(number),
                Value::Flag(flag) => it.bool_value = Some(flag),
                Value::Text(text) if are_shared => it.string_value_iid = Some(values.id(text)),
                Value::Text(text) => it.string_value = Some(text.into()),
            }
            it
        };
        let debug_annotations = args.iter().map(annotation).collect();
        let interned = InternedData {
            event_names: take(&mut names.unwritten),
            debug_annotation_names: take(&mut keys.unwritten),
            debug_annotation_string_values: take(&mut values.unwritten),
        };
        if interned.encoded_len() > 0 {
            self.packet(TracePacket {
                interned_data: Some(interned),
                sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
                ..Default::default()
            });
        }
        TrackEvent { debug_annotations, ..Default::default() }
    }

    fn set_counter(&mut self, track: TrackId, ns: u64, value: &TrackEvent) {
        let Sequence { events, counter, .. } = &mut self.sequence;
        let value = VaryingFields::new(value).expect("a number is short");
        events.write(&mut self.stream.bytes, counter, &value, track, ns);
    }
}

impl<W: Write> Canvas for PerfettoTrace<W> {
    fn start_recording(&mut self) {
        self.sequence = Sequence::new(self.sequence.id + 1);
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
            let argument = self.arguments(&[("block", Value::Number(block.into()))], true);
            self.sequence
                .blocks
                .push(VaryingFields::new(&argument).expect("a byte and the first key are short"));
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
        let event = TrackEvent { r#type: TYPE_SLICE_BEGIN, name_iid, ..self.arguments(args, true) };
        self.sequence.labels.push(self.sequence.events.opening(&event));
        LabelId(self.sequence.labels.len() as u32 - 1)
    }

    fn passing_label(&mut self, name: &str) -> LabelId {
        let Sequence { events, labels, passing_label, .. } = &mut self.sequence;
        let event =
            TrackEvent { r#type: TYPE_SLICE_BEGIN, name: name.into(), ..Default::default() };
        labels.push(events.opening(&event));
        if let Some(old) = passing_label {
            labels.swap_remove(old.0 as usize);
        }
        *passing_label.get_or_insert(LabelId(labels.len() as u32 - 1))
    }

    #[inline(always)]
    fn begin_block(&mut self, bar: Bar, block: u8) {
        let Sequence { events, labels, blocks, .. } = &mut self.sequence;
        let opening = &labels[bar.label.0 as usize];
        let varying = &blocks[usize::from(block)];
        events.write(&mut self.stream.bytes, opening, varying, bar.track, bar.start_ns);
    }

    fn begin(&mut self, bar: Bar, args: &Args<'_>, flow: Option<Flow>) {
        let mut varying = self.arguments(args, false);
        match flow {
            Some(Flow::From(id)) => varying.flow_ids = Some(id),
            Some(Flow::To(id)) => varying.terminating_flow_ids = Some(id),
            None => {}
        }
        let out = &mut self.stream.bytes;
        let opening = &self.sequence.labels[bar.label.0 as usize];
        match VaryingFields::new(&varying) {
            Some(varying) => {
                self.sequence.events.write(out, opening, &varying, bar.track, bar.start_ns)
            }
            None => self.sequence.events.write_any(
                out,
                opening,
                &varying.encode_to_vec(),
                bar.track,
                bar.start_ns,
            ),
        }
    }

    #[inline(always)]
    fn end(&mut self, track: TrackId, ns: u64) {
        let Sequence { events, end, .. } = &mut self.sequence;
        events.write(&mut self.stream.bytes, end, &VaryingFields::default(), track, ns);
    }

    fn count(&mut self, track: TrackId, ns: u64, value: u32) {
        self.set_counter(
            track,
            ns,
            &TrackEvent { counter_value: Some(value.into()), ..Default::default() },
        );
    }

    fn measure(&mut self, track: TrackId, ns: u64, value: f64) {
        self.set_counter(
            track,
            ns,
            &TrackEvent { double_counter_value: Some(value), ..Default::default() },
        );
    }

    #[inline]
    fn spill(&mut self) -> io::Result<()> {
        self.stream.spill()
    }

    fn finish(mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
