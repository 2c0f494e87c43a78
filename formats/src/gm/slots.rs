//! The records in a dump's slots, and the gaps between them.

use std::ops::{ControlFlow, Range, RangeInclusive};

use rustc_hash::FxHashSet;
use skprof_kernel_abi::stock::{self, FIRST_RECORD, Fill, RECORD_BYTES, RawRecord, SlotHeader};
use skprof_kernel_abi::{RECORD_TAG, ring};
use zerocopy::FromBytes;

use super::geometry::Geometry;
use crate::blocks::{BLOCK_RECORDS, BlockIndex, Selected};
use crate::data::*;
use crate::validate::{self, Validator};

/// How one slot's records lie.
enum Layout {
    Stock,
    /// The oldest entry's index and sequence number.
    Ring {
        position: usize,
        sequence: u32,
    },
}

struct Slot {
    validator: Validator,
    layout: Layout,
}

pub struct Dump<B> {
    bytes: B,
    geometry: Geometry,
    slots: Vec<Slot>,
    index: BlockIndex,
}

/// What one pass over a dump learns.
#[derive(Default)]
pub struct Survey {
    pub records: u64,
    pub gaps: Vec<Gap>,
    pub superkernels: FxHashSet<SuperkernelKey>,
}

/// What a slot's header says: its records, and the causes of loss before and after them.
struct SlotContents {
    count: usize,
    before: Option<GapCause>,
    after: Option<GapCause>,
}

impl SlotContents {
    fn unreadable(cause: GapCause) -> Self {
        Self { count: 0, before: None, after: Some(cause) }
    }
}

impl<B: AsRef<[u8]>> Dump<B> {
    pub fn new(bytes: B, geometry: Geometry) -> Self {
        let begins_with_our_tag = |core: u16| {
            let slot = geometry.slot(bytes.as_ref(), CoreId(core));
            let stored = slot.get(FIRST_RECORD as usize..).unwrap_or_default();
            RawRecord::read_from_prefix(stored)
                .is_ok_and(|(raw, _)| validate::tag(&raw) == RECORD_TAG)
        };
        let tagged = (0..geometry.chip.slots()).any(begins_with_our_tag);
        let slots = Validator::for_slots(geometry.chip, tagged)
            .map(|validator| Slot { validator, layout: Layout::Stock })
            .collect();
        Self { bytes, geometry, slots, index: BlockIndex::default() }
    }

    /// The time that its records cover, once it is surveyed.
    pub fn span(&self) -> Option<Span> {
        self.index.span()
    }

    fn bytes_of(&self, core: CoreId) -> &[u8] {
        self.geometry.slot(self.bytes.as_ref(), core)
    }

    /// Visits the places of a slot that the dump has, each with its record if that is valid.
    #[inline]
    fn decode(&self, core: CoreId, places: Range<usize>, mut visit: impl FnMut(Option<Record>)) {
        let bytes = self.bytes_of(core);
        let Slot { validator, layout } = &self.slots[core.index()];
        match *layout {
            Layout::Stock => {
                let first = FIRST_RECORD as usize + places.start * RECORD_BYTES as usize;
                let stored = bytes.get(first..).unwrap_or_default();
                let (records, _) = stored.as_chunks::<{ RECORD_BYTES as usize }>();
                for &record in records.iter().take(places.len()) {
                    visit(validator.check(&zerocopy::transmute!(record)));
                }
            }
            Layout::Ring { position, sequence } => {
                let stored = bytes.get(ring::FIRST_ENTRY as usize..).unwrap_or_default();
                let (entries, _) = stored.as_chunks::<{ ring::ENTRY_BYTES as usize }>();
                let capacity = ring::capacity(self.geometry.slot_bytes) as usize;
                let record_at = |place: usize| {
                    let entry = *entries.get((position + place) % capacity)?;
                    let entry: ring::Entry = zerocopy::transmute!(entry);
                    validator.check(&entry.open(sequence.wrapping_add(place as u32))?)
                };
                for place in places {
                    visit(record_at(place));
                }
            }
        }
    }

    /// Reads a slot's header.
    fn extent(&mut self, core: CoreId) -> SlotContents {
        let slot_bytes = self.geometry.slot_bytes;
        let Ok((header, stored)) = SlotHeader::read_from_prefix(self.bytes_of(core)) else {
            return SlotContents::unreadable(GapCause::Damaged);
        };
        if header.mark == ring::MAGIC {
            return self.ring_extent(core);
        }
        let present = stored.len() / RECORD_BYTES as usize;
        let (count, after) = match Fill::of(header.offset, slot_bytes) {
            Fill::Parked => (0, None),
            Fill::Records(count) if count as usize > present => (present, Some(GapCause::Damaged)),
            Fill::Records(count) => {
                let is_full = count == stock::capacity(slot_bytes);
                (count as usize, is_full.then_some(GapCause::SlotFull))
            }
            Fill::Corrupt => (self.leading_records(core, present), Some(GapCause::CorruptOffset)),
        };
        SlotContents { count, before: None, after }
    }

    fn ring_extent(&mut self, core: CoreId) -> SlotContents {
        let slot_bytes = self.geometry.slot_bytes;
        let Ok((header, _)) = ring::Header::read_from_prefix(self.bytes_of(core)) else {
            return SlotContents::unreadable(GapCause::Damaged);
        };
        let Some(head) = header.checked_head() else {
            return SlotContents::unreadable(GapCause::CorruptOffset);
        };
        let capacity = ring::capacity(slot_bytes);
        let written = head.wrapping_sub(ring::FIRST_SEQUENCE);
        let count = written.min(capacity);
        let position = (header.position % capacity + capacity - count) as usize;
        let sequence = head.wrapping_sub(count);
        self.slots[core.index()].layout = Layout::Ring { position, sequence };
        SlotContents {
            count: count as usize,
            before: (written > capacity).then_some(GapCause::Overrun),
            after: header.saw_stock_kernel(slot_bytes).then_some(GapCause::StockKernel),
        }
    }

    /// How many of a slot's first `places` are valid, up to the first that is not.
    fn leading_records(&self, core: CoreId, places: usize) -> usize {
        let mut count = 0;
        let mut is_unbroken = true;
        self.decode(core, 0..places, |record| {
            is_unbroken &= record.is_some();
            if is_unbroken {
                count += 1;
            }
        });
        count
    }

    /// Validates every record once, to learn the gaps and to index the blocks.
    pub fn survey(&mut self, recycled: bool) -> Survey {
        let mut survey = Survey::default();
        for core in 0..self.geometry.chip.slots() {
            self.survey_slot(CoreId(core), recycled, &mut survey);
        }
        self.index.finish();
        survey
    }

    fn survey_slot(&mut self, core: CoreId, recycled: bool, survey: &mut Survey) {
        let SlotContents { count, before, after } = self.extent(core);
        let gap = |cause, from, lost| Gap { cause, core: Some(core), from, to: None, lost };
        let before = before.or((recycled && count > 0).then_some(GapCause::Recycled));
        // The next valid record ends it.
        let mut open_gap = before.map(|cause| gap(cause, DeviceTime::ZERO, None));
        let mut last_end = DeviceTime::ZERO;
        let mut block = Vec::with_capacity(BLOCK_RECORDS);
        for first in (0..count).step_by(BLOCK_RECORDS) {
            let places = first..count.min(first + BLOCK_RECORDS);
            block.clear();
            self.decode(core, places.clone(), |record| match record {
                Some(record) => {
                    if let Some(gap) = open_gap.take() {
                        survey.gaps.push(Gap { to: Some(record.end.max(gap.from)), ..gap });
                    }
                    last_end = record.end;
                    block.push(record);
                }
                None => {
                    let gap = open_gap.get_or_insert(gap(GapCause::Rejected, last_end, Some(0)));
                    gap.lost = gap.lost.map(|lost| lost + 1);
                }
            });
            // Block 0 takes part in every launch, so this sees every superkernel at little cost.
            let leaders = block.iter().filter(|record| record.block == 0);
            survey.superkernels.extend(leaders.map(Record::key));
            survey.records += block.len() as u64;
            self.index.push(places, &block);
        }
        survey.gaps.extend(open_gap);
        survey.gaps.extend(after.map(|cause| gap(cause, last_end, None)));
    }
}

impl<B: AsRef<[u8]> + Send + Sync> Source for Dump<B> {
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let mut records = Vec::with_capacity(BLOCK_RECORDS);
        for Selected { core, place, horizon } in self.index.select(range) {
            records.clear();
            self.decode(core, place, |record| records.extend(record));
            if visit(Batch { records: &records, horizon, damage: None }).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn extents(&self) -> Vec<crate::data::Extent> {
        self.index.extents()
    }
}
