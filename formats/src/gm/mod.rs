//! Reads a GM dump: a raw image of the device buffer, slots back to back.

mod geometry;
#[cfg(test)]
mod tests;

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::path::Path;

use skprof_kernel_abi::stock::{self, FIRST_RECORD, Fill, RECORD_BYTES, RawRecord, SlotHeader};
use skprof_kernel_abi::{RECORD_TAG, ring};
use zerocopy::FromBytes;

use super::blocks::{BLOCK_RECORDS, BlockIndex};
use super::meta::Meta;
use super::validate::{self, Validator};
use crate::data::*;
use geometry::Geometry;

/// Whether these are the bytes, whole or cut, of a dump of either chip.
pub fn looks_like(dump: &[u8]) -> bool {
    Geometry::best(dump, None, None).is_some()
}

/// Opens the dump at `path`, whose content is `bytes`. `soc` outranks the chip in `meta`. With
/// several devices in `meta`, the number that ends the file's name chooses one.
pub fn open(
    path: &Path,
    bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    meta: Option<&Meta>,
    soc: Option<&str>,
) -> Result<Recording, FileError> {
    let mut warnings = Vec::new();
    let numbered = path
        .file_name()
        .and_then(|name| name.to_str()?.split('.').next()?.rsplit_once("device_")?.1.parse().ok());
    let devices = meta.map_or(&[][..], |meta| &meta.devices);
    let entry = devices.iter().find(|device| Some(device.info.id) == numbered).or(devices.first());
    let mut device = entry.map(|entry| entry.info.clone()).unwrap_or_default();
    device.id = numbered.unwrap_or(device.id);
    if let Some(soc) = soc {
        (device.soc, device.arch) = (soc.into(), None);
    }
    let geometry = choose_geometry(path, bytes.as_ref(), &device, &mut warnings)?;
    if device.chip() != Some(geometry.chip) {
        (device.soc, device.arch) = (String::new(), Some(geometry.chip.arch()));
    }
    device.core_size = geometry.slot_bytes;

    let cut = bytes.as_ref().len() < geometry.bytes();
    let mut dump = Dump::new(bytes, geometry);
    let recycled = entry
        .and_then(|entry| entry.recorded.as_ref())
        .is_some_and(|tally| tally.loss.gaps.contains_key(&GapCause::Recycled));
    let survey = dump.survey(recycled);
    let names = meta.map(Meta::names).unwrap_or_default();
    let unnamed = survey
        .superkernels
        .iter()
        .filter(|&&(model, sk_id)| names.superkernel(model, sk_id).is_none())
        .count();
    if meta.is_none() {
        warnings.push("there is no sk_meta.json for this dump, so names are placeholders; give one with --meta".into());
    } else if unnamed > 0 {
        warnings.push(format!("the metadata lacks {unnamed} of the dump's superkernels, so their names are placeholders; check that it is from the same run"));
    }
    let header = RecordingHeader {
        path: path.into(),
        kind: RecordingKind::Dump,
        process: meta.map(|meta| meta.process.clone()).unwrap_or_default(),
        device,
        names,
        gaps: survey.gaps,
        windows: Vec::new(),
        anchors: Vec::new(),
        cut,
        warnings,
        records: survey.records,
        span_ns: dump.index.span_ns(),
    };
    Ok(Recording { header, source: Box::new(dump) })
}

fn choose_geometry(
    path: &Path,
    dump: &[u8],
    device: &DeviceInfo,
    warnings: &mut Vec<String>,
) -> Result<Geometry, FileError> {
    const NAME_THE_CHIP: &str =
        "name the chip with --soc, such as Ascend910B3 or Ascend950PR_9599, or give --meta";
    let chip = device.chip();
    if chip.is_none() && !device.soc.is_empty() {
        return Err(FileError::new(
            path,
            format!("its SoC {:?} is none that skprof knows", device.soc),
            NAME_THE_CHIP,
        ));
    }
    let stated_bytes = Some(device.core_size).filter(|&bytes| bytes >= 1024);
    let geometry = Geometry::best(dump, chip, stated_bytes).ok_or_else(|| {
        FileError::new(
            path,
            format!("its {} bytes do not divide into slots of records", dump.len()),
            "check that it is a raw image of the whole device buffer",
        )
    })?;
    let found = format!("{} slots of {} KiB", geometry.chip.slots(), geometry.slot_bytes / 1024);
    // The two chips' counters differ twentyfold, so a guess must be the only one that fits.
    let fits_another = |other: Chip| {
        other != geometry.chip
            && Geometry::of_size(other, dump.len())
                .is_some_and(|it| it.evidence(dump) >= geometry.evidence(dump))
    };
    if chip.is_none() && (geometry.bytes() != dump.len() || Chip::ALL.into_iter().any(fits_another))
    {
        return Err(FileError::new(path, "the dump's size does not tell its chip", NAME_THE_CHIP));
    }
    if chip != Some(geometry.chip) {
        let stated = if chip.is_some() {
            format!("does not fit {}", device.soc)
        } else {
            "comes with no chip".into()
        };
        warnings.push(format!("the dump {stated}; by its size it has {found}, and was read as architecture {}; check --soc or --meta", geometry.chip.arch()));
    } else if let Some(stated) = stated_bytes.filter(|&stated| stated != geometry.slot_bytes) {
        warnings.push(format!("the dump does not fit its metadata's slots of {} KiB, and was read as {found}; check that both are from the same run", stated / 1024));
    }
    if dump.len() < geometry.bytes() {
        warnings.push(format!("the dump is cut: it has {} of the {} bytes of {found}; the whole records were read; copy it again to get the rest", dump.len(), geometry.bytes()));
    } else if dump.len() > geometry.bytes() {
        warnings.push(format!("the dump is {} bytes longer than the {found} in its metadata; those bytes were left out", dump.len() - geometry.bytes()));
    }
    Ok(geometry)
}

/// How one slot's records lie.
enum Layout {
    Stock,
    /// The oldest entry's index and sequence number.
    Ring {
        position: usize,
        sequence: u32,
    },
}

struct Dump<B> {
    bytes: B,
    geometry: Geometry,
    slots: Vec<(Validator, Layout)>,
    index: BlockIndex,
}

#[derive(Default)]
struct Survey {
    records: u64,
    gaps: Vec<Gap>,
    superkernels: rustc_hash::FxHashSet<(u16, u32)>,
}

/// What a slot's header says: its records, and the causes of loss before and after them.
struct Extent {
    count: usize,
    before: Option<GapCause>,
    after: Option<GapCause>,
}

impl<B: AsRef<[u8]>> Dump<B> {
    fn new(bytes: B, geometry: Geometry) -> Self {
        let first_record = |(core, _)| {
            RawRecord::read_from_prefix(
                geometry.slot(bytes.as_ref(), core).get(FIRST_RECORD as usize..)?,
            )
            .ok()
        };
        let tagged = geometry
            .chip
            .cores()
            .filter_map(first_record)
            .any(|(raw, _)| validate::tag(&raw) == RECORD_TAG);
        let slots = Validator::for_slots(geometry.chip, tagged)
            .map(|validator| (validator, Layout::Stock))
            .collect();
        Self { bytes, geometry, slots, index: BlockIndex::default() }
    }

    /// Visits the places of a slot that the dump has, each with its record if that is valid.
    #[inline]
    fn decode(&self, core: u16, places: Range<usize>, mut visit: impl FnMut(Option<Record>)) {
        let (slot, (validator, layout)) =
            (self.geometry.slot(self.bytes.as_ref(), core), &self.slots[usize::from(core)]);
        match *layout {
            Layout::Stock => {
                let stored = slot
                    .get(FIRST_RECORD as usize + places.start * RECORD_BYTES as usize..)
                    .unwrap_or_default();
                for &bytes in
                    stored.as_chunks::<{ RECORD_BYTES as usize }>().0.iter().take(places.len())
                {
                    visit(validator.check(&zerocopy::transmute!(bytes)));
                }
            }
            Layout::Ring { position, sequence } => {
                let entries = slot
                    .get(ring::FIRST_ENTRY as usize..)
                    .unwrap_or_default()
                    .as_chunks::<{ ring::ENTRY_BYTES as usize }>()
                    .0;
                let capacity = ring::capacity(self.geometry.slot_bytes) as usize;
                for place in places {
                    let entry = entries
                        .get((position + place) % capacity)
                        .map(|&bytes| -> ring::Entry { zerocopy::transmute!(bytes) });
                    visit(entry.and_then(|entry| {
                        validator.check(&entry.open(sequence.wrapping_add(place as u32))?)
                    }));
                }
            }
        }
    }

    /// Reads a slot's header.
    fn extent(&mut self, core: u16) -> Extent {
        let slot_bytes = self.geometry.slot_bytes;
        let slot = self.geometry.slot(self.bytes.as_ref(), core);
        let lost = |cause| Extent { count: 0, before: None, after: Some(cause) };
        let Ok((header, stored)) = SlotHeader::read_from_prefix(slot) else {
            return lost(GapCause::Damaged);
        };
        if header.mark == ring::MAGIC {
            let Ok((header, _)) = ring::Header::read_from_prefix(slot) else {
                return lost(GapCause::Damaged);
            };
            let Some(head) = header.checked_head() else { return lost(GapCause::CorruptOffset) };
            let (capacity, written) =
                (ring::capacity(slot_bytes), head.wrapping_sub(ring::FIRST_SEQUENCE));
            let count = written.min(capacity);
            let position = (header.position % capacity + capacity - count) as usize;
            self.slots[usize::from(core)].1 =
                Layout::Ring { position, sequence: head.wrapping_sub(count) };
            let after = header.saw_stock_kernel(slot_bytes).then_some(GapCause::StockKernel);
            return Extent {
                count: count as usize,
                before: (written > capacity).then_some(GapCause::Overrun),
                after,
            };
        }
        let present = stored.len() / RECORD_BYTES as usize;
        let (count, after) = match Fill::of(header.offset, slot_bytes) {
            Fill::Parked => (0, None),
            Fill::Records(count) if count as usize > present => (present, Some(GapCause::Damaged)),
            Fill::Records(count) => (
                count as usize,
                (count == stock::capacity(slot_bytes)).then_some(GapCause::SlotFull),
            ),
            Fill::Corrupt => {
                let (mut sound, mut unbroken) = (0, true);
                self.decode(core, 0..present, |record| {
                    unbroken &= record.is_some();
                    sound += usize::from(unbroken);
                });
                (sound, Some(GapCause::CorruptOffset))
            }
        };
        Extent { count, before: None, after }
    }

    /// Validates every record once, to learn the gaps and to index the blocks.
    fn survey(&mut self, recycled: bool) -> Survey {
        let mut survey = Survey::default();
        let mut block = Vec::with_capacity(BLOCK_RECORDS);
        for core in 0..self.geometry.chip.slots() {
            let Extent { count, before, after } = self.extent(core);
            let gap =
                |cause, from_ns, lost| Gap { cause, core: Some(core), from_ns, to_ns: None, lost };
            let before = before.or((recycled && count > 0).then_some(GapCause::Recycled));
            let (mut open, mut last_end_ns) = (before.map(|cause| gap(cause, 0, None)), 0);
            for first in (0..count).step_by(BLOCK_RECORDS) {
                let places = first..count.min(first + BLOCK_RECORDS);
                block.clear();
                self.decode(core, places.clone(), |record| match record {
                    Some(record) => {
                        if let Some(gap) = open.take() {
                            survey
                                .gaps
                                .push(Gap { to_ns: Some(record.end_ns.max(gap.from_ns)), ..gap });
                        }
                        last_end_ns = record.end_ns;
                        block.push(record);
                    }
                    None => {
                        let gap = open.get_or_insert(gap(GapCause::Rejected, last_end_ns, Some(0)));
                        gap.lost = gap.lost.map(|lost| lost + 1);
                    }
                });
                // Block 0 takes part in every launch, so this sees every superkernel at little cost.
                let leaders = block.iter().filter(|record| record.block == 0);
                survey.superkernels.extend(leaders.map(|record| (record.model, record.sk_id)));
                survey.records += block.len() as u64;
                self.index.push(places, &block);
            }
            survey
                .gaps
                .extend(open.into_iter().chain(after.map(|cause| gap(cause, last_end_ns, None))));
        }
        self.index.finish();
        survey
    }
}

impl<B: AsRef<[u8]> + Send + Sync> Source for Dump<B> {
    fn scan(
        &self,
        range_ns: RangeInclusive<u64>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let mut records = Vec::with_capacity(BLOCK_RECORDS);
        let _ = self.index.select(range_ns).try_for_each(|(core, places, horizon_ns)| {
            records.clear();
            self.decode(core, places, |record| records.extend(record));
            visit(Batch { records: &records, horizon_ns, damage: None })
        });
        Ok(())
    }
}
