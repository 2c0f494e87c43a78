//! Records of one superkernel that seem to be one launch.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use skprof_formats::data::{CoreId, DeviceTime, NodeId, Record, Span};

use super::stored_records;
use crate::measure::launch::most_blocks;
use crate::measure::packed::Packed;

/// A trace's times were rounded, so two that were equal may differ by this.
pub const ROUNDING_NS: u64 = 10;
/// The blocks that a record can number, on both kinds of core.
pub const LANES: usize = 512;

/// A set of (core kind, block) pairs. A launch has each of its lanes once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Lanes([u64; LANES / 64]);

pub fn lane(record: &Record) -> usize {
    (record.kind as usize) << 8 | usize::from(record.block)
}

impl Lanes {
    fn has(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 != 0
    }

    fn insert(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn meets(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(ours, theirs)| ours & theirs != 0)
    }

    fn count(&self, kind: usize) -> u32 {
        self.0[kind * 4..][..4].iter().map(|word| word.count_ones()).sum()
    }
}

/// A core's first part in a window, as far as one piece of the recording shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FirstPart {
    pub core: CoreId,
    pub start: DeviceTime,
}

impl FirstPart {
    pub fn of(parent: &Record) -> Self {
        Self { core: parent.core, start: parent.start }
    }
}

/// Some *parts* of one superkernel. A part is one core's nodes and then its superkernel record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fragment {
    pub ordinal: usize,
    pub start: DeviceTime,
    pub end: DeviceTime,
    /// The parts, one after another.
    #[serde(with = "stored_records")]
    pub records: Vec<Record>,
    /// Nodes whose superkernel record is missing.
    #[serde(with = "stored_records")]
    pub loose: Vec<Record>,
    /// Nodes that lie outside the superkernel record of their own core, which no device writes.
    #[serde(with = "stored_records")]
    pub strays: Vec<Record>,
    pub blocks: [u8; 2],
    /// It holds a core's first records in a window, so earlier nodes may be missing.
    pub opens_window: bool,
    /// It holds parts of more than one launch.
    pub tangled: bool,
    /// Some of its parts may belong to another launch.
    pub ambiguous: bool,
    /// It is a whole launch beyond doubt. Nothing joins it, and judging it takes no records.
    pub is_settled: bool,
    /// What stands for its records, once it has let go of them.
    pub packed: Option<Box<[u8]>>,
    packed_records: usize,
    lanes: Lanes,
    loose_lanes: Lanes,
    highest_loose: BTreeMap<CoreId, NodeId>,
}

impl Fragment {
    pub fn new(ordinal: usize, capacity: usize) -> Self {
        Self {
            ordinal,
            start: DeviceTime::MAX,
            records: Vec::with_capacity(capacity),
            ..Self::default()
        }
    }

    /// Its records of all sorts.
    pub fn len(&self) -> usize {
        self.records.len() + self.loose.len() + self.strays.len() + self.packed_records
    }

    pub fn heap_bytes(&self) -> usize {
        let records = self.records.capacity() + self.loose.capacity() + self.strays.capacity();
        records * size_of::<Record>() + self.packed.as_deref().map_or(0, <[u8]>::len)
    }

    pub fn replace_records(&mut self, packed: Packed<'_>) {
        self.packed = Some(packed.0.into());
        self.packed_records = std::mem::take(&mut self.records).len();
    }

    /// Whether it has block 0, for each kind of core.
    pub fn first_blocks(&self) -> [bool; 2] {
        [self.lanes.has(0), self.lanes.has(LANES / 2)]
    }

    pub fn has_first_block(&self) -> bool {
        self.first_blocks().contains(&true)
    }

    /// Whether it shares time with a stretch. Zero lengths count as one nanosecond.
    pub fn overlaps(&self, start: DeviceTime, end: DeviceTime) -> bool {
        (start < self.end && self.start < end)
            || (self.start..self.end).contains(&start)
            || start == self.start
    }

    fn cover(&mut self, start: DeviceTime, end: DeviceTime) {
        self.start = self.start.min(start);
        self.end = self.end.max(end);
    }

    pub fn has_room_for(&self, parent: &Record) -> bool {
        let blocks = self.blocks[parent.kind as usize];
        !self.lanes.has(lane(parent)) & (blocks == 0 || blocks == parent.blocks)
    }

    /// Adds a part, which ends in `parent`.
    #[inline]
    pub fn add_part(&mut self, part: &[Record], parent: &Record) {
        self.tangled |= !self.has_room_for(parent);
        self.lanes.insert(lane(parent));
        self.blocks[parent.kind as usize] = parent.blocks;
        self.cover(parent.start, parent.end);
        self.records.extend_from_slice(part);
    }

    pub fn add_loose(&mut self, nodes: &[Record]) {
        for node in nodes {
            self.loose_lanes.insert(lane(node));
            self.note_loose(node.core, node.node_id);
            self.cover(node.start, node.end);
        }
        self.loose.extend_from_slice(nodes);
    }

    fn note_loose(&mut self, core: CoreId, node: NodeId) {
        let highest = self.highest_loose.entry(core).or_insert(node);
        *highest = node.max(*highest);
    }

    /// Adds a stray, and the time of the superkernel record that it should lie in.
    pub fn add_stray(&mut self, node: Record, parent: Span) {
        self.cover(parent.start, parent.end);
        self.strays.push(node);
    }

    fn agrees_on_blocks(&self, other: &Self) -> bool {
        self.blocks.iter().zip(other.blocks).all(|(&a, b)| a == b || a == 0 || b == 0)
    }

    /// Whether the two could be halves of one launch.
    pub fn complements(&self, other: &Self) -> bool {
        let all = |it: &Self| it.lanes.union(it.loose_lanes);
        !(self.is_settled || other.is_settled)
            && self.agrees_on_blocks(other)
            && !all(self).meets(all(other))
    }

    /// Whether `late` is nothing but the next nodes of a launch that has not ended here.
    pub fn goes_on_in(&self, late: &Self) -> bool {
        let is_next = |node: &Record| Some(&node.node_id) > self.highest_loose.get(&node.core);
        !self.loose.is_empty()
            && late.len() == late.loose.len()
            && !self.lanes.meets(late.loose_lanes)
            && late.loose.iter().all(is_next)
    }

    /// Takes everything out of `other`.
    pub fn absorb(&mut self, other: &mut Self) {
        self.tangled |=
            other.tangled || self.lanes.meets(other.lanes) || !self.agrees_on_blocks(other);
        self.opens_window |= other.opens_window;
        self.ambiguous |= other.ambiguous;
        self.lanes = self.lanes.union(other.lanes);
        self.loose_lanes = self.loose_lanes.union(other.loose_lanes);
        for (&core, &node) in &other.highest_loose {
            self.note_loose(core, node);
        }
        self.blocks = most_blocks(self.blocks, other.blocks);
        self.cover(other.start, other.end);
        self.records.append(&mut other.records);
        self.loose.append(&mut other.loose);
        self.strays.append(&mut other.strays);
    }

    /// Whether every block's superkernel record is there, on the kinds of core in use.
    pub fn has_all_blocks(&self, kinds: [bool; 2]) -> bool {
        let is_full = |kind: usize| match self.blocks[kind] {
            0 => !kinds[kind],
            blocks => self.lanes.count(kind) == u32::from(blocks),
        };
        let has_parts = self.records.len() + self.packed_records > 0;
        has_parts && is_full(0) && is_full(1)
    }

    /// Each part with its superkernel record.
    pub fn parts(&self) -> impl Iterator<Item = (&[Record], &Record)> {
        let parts = self.records.split_inclusive(Record::is_superkernel);
        parts.filter_map(|part| Some((part, part.last()?)))
    }

    /// From the earliest start to the latest end of its superkernel records.
    pub fn span_of_parts(&self) -> Option<Span> {
        self.parts().map(|(_, parent)| parent.span()).reduce(Span::union)
    }

    /// Moves the strays out of its loose nodes, so that they no longer stretch it.
    pub fn set_strays_aside(&mut self) {
        if self.loose.is_empty() {
            return;
        }
        let Some(span) = self.span_of_parts() else { return };
        let place = |record: &Record| (record.core, lane(record));
        let parents: FxHashMap<_, _> =
            self.parts().map(|(_, parent)| (place(parent), parent.span())).collect();
        let is_stray = |node: &mut Record| {
            parents.get(&place(node)).is_some_and(|&parent| !holds(parent, node.span()))
        };
        self.strays.extend(self.loose.extract_if(.., is_stray));
        let span = self.loose.iter().map(Record::span).fold(span, Span::union);
        self.start = span.start;
        self.end = span.end;
    }
}

/// Whether one stretch lies within another, but for rounding.
pub fn holds(outer: Span, inner: Span) -> bool {
    outer.start.since(inner.start) <= ROUNDING_NS && inner.end.since(outer.end) <= ROUNDING_NS
}
