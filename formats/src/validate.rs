//! Decides whether bytes from a slot are a whole record.
//!
//! Cache lines reach memory in any order, and half of all records span two. Slots start zeroed, so
//! a part that has not arrived reads as zeros, and each part has a field that cannot be zero.

use skprof_kernel_abi::RECORD_TAG;
use skprof_kernel_abi::stock::RawRecord;

use crate::data::{Chip, CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Record, ScopeId};

/// Checks the records of one core.
#[derive(Clone, Copy, Debug)]
pub struct Validator {
    core: CoreId,
    kind: CoreKind,
    ns_per_tick: u64,
    /// Times stay below 2^63 ns, which is what other programs can hold.
    max_ticks: u64,
    /// The bits of the model word that must equal the tag. The stock recorder sets none.
    tag_mask: u32,
}

impl Validator {
    /// One validator for each slot of a chip.
    pub fn for_slots(chip: Chip, tagged: bool) -> impl Iterator<Item = Self> {
        let ns_per_tick = chip.ns_per_tick();
        let tag_mask = if tagged { u32::MAX } else { 0 };
        chip.cores().map(move |(core, kind)| Self {
            core: CoreId(core),
            kind,
            ns_per_tick,
            max_ticks: i64::MAX as u64 / ns_per_tick,
            tag_mask,
        })
    }

    /// The core.
    pub fn core(&self) -> CoreId {
        self.core
    }

    /// The record, if it is whole and sound.
    #[inline]
    pub fn check(&self, raw: &RawRecord) -> Option<Record> {
        self.is_sound(raw).then(|| self.record(raw))
    }

    /// Appends the records at the front of `raws` that are whole and sound, and counts them.
    pub fn append_sound(&self, raws: &[RawRecord], records: &mut Vec<Record>) -> usize {
        // Two passes are quicker than one, since the second knows its length and has no branch.
        let sound = raws.iter().take_while(|raw| self.is_sound(raw)).count();
        records.extend(raws[..sound].iter().map(|raw| self.record(raw)));
        sound
    }

    #[inline]
    fn is_sound(&self, raw: &RawRecord) -> bool {
        (tag(raw) ^ RECORD_TAG) & self.tag_mask == 0
            && raw.blocks != 0
            && raw.start_ticks != 0
            && raw.start_ticks <= raw.end_ticks
            && raw.end_ticks <= self.max_ticks
    }

    #[inline]
    fn record(&self, raw: &RawRecord) -> Record {
        Record {
            start: DeviceTime::from_ns(raw.start_ticks * self.ns_per_tick),
            end: DeviceTime::from_ns(raw.end_ticks * self.ns_per_tick),
            sk_id: ScopeId(raw.sk_id),
            node_id: NodeId(raw.node_id),
            model: ModelIndex(raw.model as u16),
            core: self.core,
            block: raw.block,
            blocks: raw.blocks,
            kind: self.kind,
        }
    }
}

/// The upper half of the model word.
pub fn tag(raw: &RawRecord) -> u32 {
    (raw.model >> 32) as u32
}

/// Whether an invalid record could be a valid one of which a part has yet to arrive.
pub fn may_be_late(raw: &RawRecord) -> bool {
    raw.model == 0 || raw.end_ticks == 0
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;

    fn raw() -> RawRecord {
        RawRecord {
            model: skprof_kernel_abi::tagged_model(0),
            blocks: 1,
            start_ticks: 5,
            end_ticks: 5,
            ..RawRecord::default()
        }
    }

    fn check(raw: &RawRecord) -> Option<Record> {
        Validator::for_slots(Chip::Arch2201, true).next().unwrap().check(raw)
    }

    #[test]
    fn a_record_with_zero_ids_and_no_length_is_valid() {
        assert_eq!(
            check(&raw()).map(|record| (record.start.ns(), record.end.ns())),
            Some((100, 100))
        );
    }

    #[test]
    fn either_half_of_every_split_is_late() {
        for split in [8, 16, 24, 32] {
            for missing in [0..split, split..40] {
                let mut raw = raw();
                raw.as_mut_bytes()[missing].fill(0);
                assert!(check(&raw).is_none() && may_be_late(&raw));
            }
        }
    }

    #[test]
    fn a_record_that_no_late_line_could_mend_is_not_waited_for() {
        for raw in [
            RawRecord { end_ticks: 4, ..raw() },
            RawRecord { end_ticks: u64::MAX, ..raw() },
            RawRecord { model: 7, ..raw() },
        ] {
            assert!(check(&raw).is_none() && !may_be_late(&raw));
        }
    }
}
