//! Serves records that lie core by core, as in a dump or in memory, in rough order of time.

use std::ops::{ControlFlow, Range, RangeInclusive};

use crate::data::{Batch, FileError, Record, Source};

/// Records in a block. A scan's reader holds back about one block for each core.
pub const BLOCK_RECORDS: usize = 512;

/// Some consecutive records of one core.
#[derive(Clone, Debug)]
struct Block {
    core: u16,
    /// Where the records are, in terms that the owner of the index chooses.
    place: Range<usize>,
    /// The earliest start in this block and the core's later ones.
    floor_ns: u64,
    last_end_ns: u64,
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
        let (floor_ns, last_end_ns) = records.iter().fold((u64::MAX, 0), |(start, end), record| {
            (start.min(record.start_ns), end.max(record.end_ns))
        });
        self.blocks.push(Block { core: first.core, place, floor_ns, last_end_ns });
    }

    /// Interleaves the cores.
    pub fn finish(&mut self) {
        for at in (1..self.blocks.len()).rev() {
            let Block { core, floor_ns, .. } = self.blocks[at];
            let before = &mut self.blocks[at - 1];
            if before.core == core {
                before.floor_ns = before.floor_ns.min(floor_ns);
            }
        }
        self.blocks.sort_by_key(|block| block.floor_ns);
    }

    /// The earliest start and the latest end.
    pub fn span_ns(&self) -> Option<(u64, u64)> {
        Some((
            self.blocks.first()?.floor_ns,
            self.blocks.iter().map(|block| block.last_end_ns).max()?,
        ))
    }

    /// The core, place and horizon of each block that may overlap `range_ns`.
    pub fn select(
        &self,
        range_ns: RangeInclusive<u64>,
    ) -> impl Iterator<Item = (u16, Range<usize>, u64)> {
        let (from, to) = range_ns.into_inner();
        let mut wanted = self
            .blocks
            .iter()
            .take_while(move |block| block.floor_ns <= to)
            .filter(move |block| block.last_end_ns >= from)
            .peekable();
        std::iter::from_fn(move || {
            let block = wanted.next()?;
            Some((
                block.core,
                block.place.clone(),
                wanted.peek().map_or(u64::MAX, |next| next.floor_ns),
            ))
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
            if !records.is_sorted_by_key(|record| record.end_ns) {
                records.sort_by_key(|record| {
                    (record.end_ns, record.is_superkernel(), record.start_ns)
                });
            }
            for (number, block) in records.chunks(BLOCK_RECORDS).enumerate() {
                let first = number * BLOCK_RECORDS;
                index.push(first..first + block.len(), block);
            }
        }
        index.finish();
        Self { cores, index }
    }

    /// The earliest start and the latest end.
    pub fn span_ns(&self) -> Option<(u64, u64)> {
        self.index.span_ns()
    }
}

impl Source for MemorySource {
    fn scan(
        &self,
        range_ns: RangeInclusive<u64>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let _ = self.index.select(range_ns).try_for_each(|(core, place, horizon_ns)| {
            visit(Batch {
                records: &self.cores[usize::from(core)][place],
                horizon_ns,
                damage: None,
            })
        });
        Ok(())
    }
}
