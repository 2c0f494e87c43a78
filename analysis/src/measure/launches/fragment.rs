//! Records of one superkernel that seem to be one launch.

use skprof_formats::data::{DeviceTime, Record};

use crate::measure::launch::most_blocks;

/// A set of (core kind, block) pairs. A launch has each of its lanes once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Lanes([u64; 8]);

fn lane(record: &Record) -> usize {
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

/// Some *parts* of one superkernel. A part is one core's nodes and then its superkernel record.
#[derive(Debug, Default)]
pub struct Fragment {
    pub ordinal: usize,
    pub start: DeviceTime,
    pub end: DeviceTime,
    /// The parts, one after another.
    pub records: Vec<Record>,
    /// Nodes whose superkernel record is missing.
    pub loose: Vec<Record>,
    pub blocks: [u8; 2],
    /// It holds a core's first records in a window, so earlier nodes may be missing.
    pub opens_window: bool,
    /// It holds parts of more than one launch.
    pub tangled: bool,
    lanes: Lanes,
    loose_lanes: Lanes,
}

/// How many of the latest launches a part is tried against when some parts are missing.
const CANDIDATES: usize = 128;

impl Fragment {
    pub fn new(ordinal: usize, capacity: usize) -> Self {
        Self {
            ordinal,
            start: DeviceTime::MAX,
            records: Vec::with_capacity(capacity),
            ..Self::default()
        }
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

    fn has_room_for(&self, parent: &Record) -> bool {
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
            self.cover(node.start, node.end);
        }
        self.loose.extend_from_slice(nodes);
    }

    fn agrees_on_blocks(&self, other: &Self) -> bool {
        self.blocks.iter().zip(other.blocks).all(|(&a, b)| a == b || a == 0 || b == 0)
    }

    /// Whether the two could be halves of one launch.
    pub fn complements(&self, other: &Self) -> bool {
        let all = |it: &Self| it.lanes.union(it.loose_lanes);
        self.agrees_on_blocks(other) && !all(self).meets(all(other))
    }

    /// Takes everything out of `other`.
    pub fn absorb(&mut self, other: &mut Self) {
        self.tangled |=
            other.tangled || self.lanes.meets(other.lanes) || !self.agrees_on_blocks(other);
        self.opens_window |= other.opens_window;
        self.lanes = self.lanes.union(other.lanes);
        self.loose_lanes = self.loose_lanes.union(other.loose_lanes);
        self.blocks = most_blocks(self.blocks, other.blocks);
        self.cover(other.start, other.end);
        self.records.append(&mut other.records);
        self.loose.append(&mut other.loose);
    }

    /// Whether every block's superkernel record is there, on the kinds of core in use.
    pub fn has_all_blocks(&self, kinds: [bool; 2]) -> bool {
        let is_full = |kind: usize| match self.blocks[kind] {
            0 => !kinds[kind],
            blocks => self.lanes.count(kind) == u32::from(blocks),
        };
        !self.records.is_empty() && is_full(0) && is_full(1)
    }

    /// Each part with its superkernel record.
    pub fn parts(&self) -> impl Iterator<Item = (&[Record], &Record)> {
        let parts = self.records.split_inclusive(Record::is_superkernel);
        parts.filter_map(|part| Some((part, part.last()?)))
    }

    /// Separates launches that overlap in time, and returns them in order of start.
    ///
    /// If every lane occurs equally often, nothing suggests loss, and the n-th parts of all lanes
    /// are one launch however skewed they are. Otherwise counting would pair parts of different
    /// launches ever after the loss, so time decides.
    pub fn untangle(&self) -> Vec<Self> {
        let mut parts: Vec<_> = self.parts().collect();
        parts.sort_by_key(|(_, parent)| (parent.start, parent.end, parent.core));
        let mut counts = [0; 512];
        for (_, parent) in &parts {
            counts[lane(parent)] += 1;
        }
        let most = counts.into_iter().max().unwrap_or(0);
        let balanced = counts.iter().all(|&count| count == 0 || count == most)
            && parts.iter().all(|(_, it)| it.blocks == self.blocks[it.kind as usize]);
        counts.fill(0);
        let mut launches: Vec<Self> = Vec::new();
        for (part, parent) in parts {
            let place = if balanced {
                counts[lane(parent)] += 1;
                counts[lane(parent)] - 1
            } else {
                (launches.len().saturating_sub(CANDIDATES)..launches.len())
                    .find(|&at| launches[at].runs_with(parent))
                    .unwrap_or(launches.len())
            };
            if place == launches.len() {
                launches.push(Self::new(self.ordinal, 0));
            }
            launches[place].add_part(part, parent);
        }
        if launches.is_empty() {
            launches.push(Self::new(self.ordinal, 0));
        }
        for node in &self.loose {
            let after = launches.partition_point(|launch| launch.start <= node.start);
            launches[after.saturating_sub(1)].add_loose(std::slice::from_ref(node));
        }
        for launch in &mut launches {
            launch.opens_window = self.opens_window;
        }
        launches
    }

    /// Whether a part that starts no earlier fits in, and shares half of the shorter one's time.
    fn runs_with(&self, parent: &Record) -> bool {
        let shorter = parent.duration_ns().min(self.end - self.start);
        let shared_end = self.end.min(parent.end);
        let shares_half =
            parent.start <= shared_end && shared_end - parent.start >= shorter.div_ceil(2);
        shares_half && self.has_room_for(parent)
    }
}
