//! Finds the chip and the slot size of a dump, which has no header to say them.

use skprof_kernel_abi::ring;
use skprof_kernel_abi::stock::{FIRST_RECORD, Fill, RawRecord, SlotHeader};
use zerocopy::FromBytes;

use crate::data::{Chip, CoreId};
use crate::validate::Validator;

/// Slots come in multiples of this, up to 5 MiB.
const SLOT_STEP: u32 = 64 * 1024;
const MOST_SLOT_STEPS: u32 = 80;

/// How a dump is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub chip: Chip,
    pub slot_bytes: u32,
}

impl Geometry {
    /// The size of a whole dump.
    pub fn bytes(self) -> usize {
        usize::from(self.chip.slots()) * self.slot_bytes as usize
    }

    /// As much of a slot as the dump has.
    pub fn slot(self, dump: &[u8], core: CoreId) -> &[u8] {
        let rest = dump.get(core.index() * self.slot_bytes as usize..).unwrap_or_default();
        &rest[..rest.len().min(self.slot_bytes as usize)]
    }

    /// The geometry that the size of a whole dump implies.
    pub fn of_size(chip: Chip, len: usize) -> Option<Self> {
        let geometry =
            Self { chip, slot_bytes: (len / usize::from(chip.slots())).try_into().ok()? };
        let is_whole_kib = geometry.slot_bytes > 0 && geometry.slot_bytes.is_multiple_of(1024);
        (geometry.bytes() == len && is_whole_kib).then_some(geometry)
    }

    /// Slots that start as a used slot does, less those that start as no slot does.
    pub fn evidence(self, dump: &[u8]) -> i32 {
        let weigh = |validator: Validator| {
            let slot = self.slot(dump, validator.core());
            let (header, _) = SlotHeader::read_from_prefix(slot).ok()?;
            let first = RawRecord::read_from_prefix(&slot[FIRST_RECORD as usize..]).ok();
            Some(match Fill::of(header.offset, self.slot_bytes) {
                _ if header.mark == ring::MAGIC => 1,
                Fill::Parked => 1,
                Fill::Records(0) => 0,
                Fill::Records(_) => {
                    first.and_then(|(raw, _)| validator.check(&raw)).is_some().into()
                }
                Fill::Corrupt => -1,
            })
        };
        Validator::for_slots(self.chip, false).filter_map(weigh).sum()
    }

    /// The geometry that explains the dump best. What the user stated wins a tie, then what the
    /// size implies. Another chip than the stated one must fit the size exactly.
    pub fn best(dump: &[u8], chip: Option<Chip>, slot_bytes: Option<u32>) -> Option<Self> {
        let chips = chip.as_ref().map_or(&Chip::ALL[..], std::slice::from_ref);
        let stated = chip.zip(slot_bytes).map(|(chip, slot_bytes)| Self { chip, slot_bytes });
        let by_size =
            chips.iter().chain(&Chip::ALL).filter_map(|&chip| Self::of_size(chip, dump.len()));
        let if_cut = chips.iter().flat_map(|&chip| {
            (1..=MOST_SLOT_STEPS).map(move |steps| Self { chip, slot_bytes: steps * SLOT_STEP })
        });
        let if_cut =
            if_cut.filter(|geometry| geometry.bytes() > dump.len() && geometry.evidence(dump) > 0);
        let best = stated
            .into_iter()
            .chain(by_size)
            .chain(if_cut)
            .min_by_key(|geometry| -geometry.evidence(dump))?;
        let is_as_stated = Some(best) == stated && best.bytes() == dump.len();
        (is_as_stated || best.evidence(dump) >= 0).then_some(best)
    }
}
