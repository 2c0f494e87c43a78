//! Turns what the recorder learns into whole chunks.

use serde::Serialize;
use zerocopy::IntoBytes;

use super::chunk::{FileHeader, Header, Identity, VERSION, kind};
use super::{calls, codec, host};
use crate::data::{
    Anchor, Chip, DeviceInfo, Gap, HostEvent, HostEventKind, Names, ProcessInfo, Record, Snapshot,
    Span, Window,
};
use crate::meta::ModelMeta;

/// A chunk of records ends once it is this large. It is the unit of damage and of seeking.
pub const CHUNK_BYTES: usize = 128 * 1024;
const RUN_RECORDS: usize = 4096;
const CHUNK_SUPERKERNELS: usize = 256;
const CHUNK_HOST_EVENTS: usize = 16_384;

/// Gathers the bytes that are to be appended to a capture.
pub struct Encoder {
    chip: Chip,
    /// Whole chunks.
    ready: Vec<u8>,
    /// The open chunk of records: its header so far, and room for its payload.
    open: Header,
    payload: Box<[u8]>,
    /// The time and the number of the records since [`Self::take_extent`].
    extent: Option<(Span, u64)>,
}

impl Encoder {
    /// Starts a file.
    pub fn new(chip: Chip, process: &ProcessInfo, device: &DeviceInfo) -> Self {
        let payload = vec![0; CHUNK_BYTES + (RUN_RECORDS + 1) * codec::MAX_ITEM_BYTES].into();
        let mut encoder = Self {
            chip,
            ready: FileHeader::new(VERSION).as_bytes().into(),
            open: Header::default(),
            payload,
            extent: None,
        };
        encoder.identity(process, device);
        encoder
    }

    /// Says whose records these are.
    pub fn identity(&mut self, process: &ProcessInfo, device: &DeviceInfo) {
        self.json(kind::IDENTITY, &Identity { process: process.clone(), device: device.clone() });
    }

    /// Adds consecutive records of one core.
    pub fn records(&mut self, records: &[Record]) {
        for run in records.chunks(RUN_RECORDS) {
            let open = &mut self.open;
            let span = run.iter().map(Record::span).fold(run[0].span(), Span::union);
            open.set_span(if open.count == 0 { span } else { span.union(open.span()) });
            let (so_far, count) = self.extent.unwrap_or((span, 0));
            self.extent = Some((so_far.union(span), count + run.len() as u64));
            open.count += run.len() as u32;
            let encode = match self.chip {
                Chip::Arch2201 => codec::encode_run::<{ Chip::Arch2201.ns_per_tick() }>,
                Chip::Arch3510 => codec::encode_run::<{ Chip::Arch3510.ns_per_tick() }>,
            };
            open.len = encode(run, &mut self.payload, open.len as usize) as u32;
            if open.len as usize >= CHUNK_BYTES {
                self.end_records();
            }
        }
    }

    /// The time and the number of the records that were added since the last call.
    pub fn take_extent(&mut self) -> Option<(Span, u64)> {
        self.extent.take()
    }

    /// Ends the open chunk of records early.
    pub fn end_records(&mut self) {
        let open = std::mem::take(&mut self.open);
        if open.count > 0 {
            Header { kind: kind::RECORDS, arch: self.chip.arch(), ..open }
                .frame(&self.payload[..open.len as usize], &mut self.ready);
        }
    }

    /// Adds names. They replace earlier ones with the same ids.
    pub fn names(&mut self, names: &Names) {
        for model in ModelMeta::list(names) {
            for some in model.superkernels.chunks(CHUNK_SUPERKERNELS) {
                self.json(
                    kind::NAMES,
                    &ModelMeta {
                        index: model.index,
                        id: model.id.clone(),
                        superkernels: some.into(),
                        graph: None,
                    },
                );
            }
            // In a chunk of its own, so that damage to it costs no names.
            if model.graph.is_some() {
                self.json(kind::NAMES, &ModelMeta { superkernels: Vec::new(), ..model });
            }
        }
    }

    /// Adds gaps.
    pub fn gaps(&mut self, gaps: &[Gap]) {
        if !gaps.is_empty() {
            self.json(kind::GAPS, &gaps);
        }
    }

    /// Adds a window. It replaces an earlier one with its index.
    pub fn window(&mut self, window: &Window) {
        self.json(kind::WINDOW, window);
    }

    /// Adds a clock anchor.
    pub fn anchor(&mut self, anchor: &Anchor) {
        self.json(kind::ANCHOR, anchor);
    }

    /// Says why the capture was saved.
    pub fn snapshot(&mut self, snapshot: &Snapshot) {
        self.json(kind::SNAPSHOT, snapshot);
    }

    /// Adds host events.
    pub fn host_events(&mut self, events: &[HostEvent]) {
        let (calls, others): (Vec<_>, Vec<_>) =
            events.iter().partition(|event| matches!(event.kind, HostEventKind::Call { .. }));
        for some in others.chunks(CHUNK_HOST_EVENTS) {
            self.compressed(host_header(kind::HOST, some), &host::encode(some));
        }
        for some in calls.chunks(CHUNK_HOST_EVENTS) {
            self.compressed(host_header(kind::CALLS, some), &calls::encode(some));
        }
    }

    /// Says that nothing is missing up to here. A later window may follow.
    pub fn end(&mut self) {
        self.end_records();
        Header { kind: kind::END, ..Header::default() }.frame(&[], &mut self.ready);
    }

    /// The whole chunks so far. Write them, then clear them.
    pub fn ready(&mut self) -> &mut Vec<u8> {
        &mut self.ready
    }

    fn json(&mut self, kind: u16, value: &impl Serialize) {
        // Plain data with string keys always serialises.
        self.compressed(
            Header { kind, ..Header::default() },
            &serde_json::to_vec(value).unwrap_or_default(),
        );
    }

    fn compressed(&mut self, header: Header, plain: &[u8]) {
        header.frame(&lz4_flex::compress_prepend_size(plain), &mut self.ready);
    }
}

fn host_header(kind: u16, events: &[&HostEvent]) -> Header {
    Header {
        kind,
        count: events.len() as u32,
        first_ns: events.iter().map(|event| event.time.ns()).min().unwrap_or(0),
        last_ns: events.iter().map(|event| event.end().ns()).max().unwrap_or(0),
        ..Header::default()
    }
}
