//! Serves records that lie core by core, as in a dump or in memory, in rough order of time.

use std::ops::{ControlFlow, Range, RangeInclusive};

use crate::data::{Batch, CoreId, DeviceTime, Extent, FileError, Record, Source, Span};

/// Records in a block. A scan's reader holds back about one block for each core.
pub const BLOCK_RECORDS: usize = 512;

/// Some consecutive records of one core.
#[derive(Clone, Debug)]
struct Block {
    core: CoreId,
    /// Where the records are, in terms that the owner of the index chooses.
    place: Range<usize>,
    /// The earliest start in this block and the core's later ones.
    floor: DeviceTime,
    span: Span,
    records: u32,
}

/// A block that a scan should read next.
pub struct Selected {
    /// Its core.
    pub core: CoreId,
    /// What [`BlockIndex::push`] was told of where it is.
    pub place: Range<usize>,
    /// No record of a later block starts before this.
    pub horizon: DeviceTime,
}

/// The blocks of a recording, ordered so that a scan's horizon rises steadily.
#[derive(Debug, Default)]
pub struct BlockIndex {
    blocks: Vec<Block>,
}

impl BlockIndex {
    /// Adds a block. Give each core's blocks together and in order, then call [`Self::finish`].
    pub fn push(&mut self, place: Range<usize>, records: &[Record]) {
        let Some(first) = records.first() else { return };
        let span = records.iter().map(Record::span).fold(first.span(), Span::union);
        let records = records.len() as u32;
        self.blocks.push(Block { core: first.core, place, floor: span.start, span, records });
    }

    /// Interleaves the cores.
    pub fn finish(&mut self) {
        for at in (1..self.blocks.len()).rev() {
            let Block { core, floor, .. } = self.blocks[at];
            let before = &mut self.blocks[at - 1];
            if before.core == core {
                before.floor = before.floor.min(floor);
            }
        }
        self.blocks.sort_by_key(|block| block.floor);
    }

    /// From the earliest start to the latest end.
    pub fn span(&self) -> Option<Span> {
        let start = self.blocks.first()?.floor;
        let end = self.blocks.iter().map(|block| block.span.end).max()?;
        Some(Span { start, end })
    }

    /// Every block.
    pub fn extents(&self) -> Vec<Extent> {
        let extent = |it: &Block| Extent { start: it.span.start, records: it.records, checksum: 0 };
        self.blocks.iter().map(extent).collect()
    }

    /// The blocks that may overlap `range`.
    pub fn select(&self, range: RangeInclusive<DeviceTime>) -> impl Iterator<Item = Selected> {
        let (from, to) = range.into_inner();
        let mut wanted = self
            .blocks
            .iter()
            .take_while(move |block| block.floor <= to)
            .filter(move |block| block.span.end >= from && block.span.start <= to)
            .peekable();
        std::iter::from_fn(move || {
            let block = wanted.next()?;
            let horizon = wanted.peek().map_or(DeviceTime::MAX, |next| next.floor);
            Some(Selected { core: block.core, place: block.place.clone(), horizon })
        })
    }
}

/// Records held in memory, in any order to begin with.
pub struct MemorySource {
    cores: Vec<Vec<Record>>,
    index: BlockIndex,
}

impl MemorySource {
    /// Takes the records of each core, indexed by core id, and restores the order of writing.
    pub fn new(mut cores: Vec<Vec<Record>>) -> Self {
        let mut index = BlockIndex::default();
        for records in &mut cores {
            if !records.is_sorted_by_key(|record| record.end) {
                records.sort_by_key(|record| (record.end, record.is_superkernel(), record.start));
            }
            for (number, block) in records.chunks(BLOCK_RECORDS).enumerate() {
                let first = number * BLOCK_RECORDS;
                index.push(first..first + block.len(), block);
            }
        }
        index.finish();
        Self { cores, index }
    }

    /// From the earliest start to the latest end.
    pub fn span(&self) -> Option<Span> {
        self.index.span()
    }
}

impl Source for MemorySource {
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        for Selected { core, place, horizon } in self.index.select(range) {
            let records = &self.cores[core.index()][place];
            if visit(Batch { records, horizon, damage: None }).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn extents(&self) -> Vec<Extent> {
        self.index.extents()
    }
}
