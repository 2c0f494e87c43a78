//! Full slots in trace JSON, which has no loss marker. A full slot holds a telltale number of
//! records.

use std::ops::ControlFlow;

use skprof_formats::data::{
    ALL_TIME, CoreId, DeviceTime, FileError, Gap, GapCause, Recording, RecordingHeader,
    RecordingKind,
};
use skprof_kernel_abi::stock::{RECORD_BYTES, capacity};

use crate::growing::at_index;

/// Slot sizes are multiples of this many KiB.
pub const SLOT_STEP_KIB: u32 = 64;
pub const LARGEST_SLOT_KIB: u32 = 5120;

/// Whether slots may have filled without the file saying so. Only skprof's metadata names the
/// buffer, and it also states every full slot.
pub fn may_hide_full_slots(header: &RecordingHeader) -> bool {
    header.kind == RecordingKind::Trace && header.device.buffer.is_none()
}

/// The size of a slot.
#[derive(Clone, Copy)]
pub struct SlotSize {
    pub kib: u32,
    /// The records that fill it.
    pub records: u64,
}

impl SlotSize {
    /// The smallest that holds so many records.
    pub fn holding(records: u64) -> Option<Self> {
        let bytes = u32::try_from(records).ok()?.checked_mul(RECORD_BYTES)?;
        let kib = bytes.div_ceil(SLOT_STEP_KIB * 1024).max(1) * SLOT_STEP_KIB;
        (kib <= LARGEST_SLOT_KIB).then(|| Self { kib, records: capacity(kib * 1024).into() })
    }

    /// The fewest records that a trace has of a full slot. The stock recorder leaves a few out.
    pub fn nearly_full(self) -> u64 {
        self.records - (self.records / 100).min(100)
    }
}

#[derive(Clone, Copy, Default)]
struct Core {
    records: u64,
    last_end: DeviceTime,
}

/// A gap for each core whose slot seems to have filled.
pub fn inferred_gaps(recording: &Recording) -> Result<Vec<Gap>, FileError> {
    if !may_hide_full_slots(recording) {
        return Ok(Vec::new());
    }
    let mut cores = Vec::<Core>::new();
    recording.source.scan(ALL_TIME, &mut |batch| {
        for run in batch.records.chunk_by(|a, b| a.core == b.core) {
            let last = &run[run.len() - 1];
            let core = at_index(&mut cores, last.core.index());
            core.records += run.len() as u64;
            core.last_end = last.end;
        }
        ControlFlow::Continue(())
    })?;
    let most = cores.iter().map(|core| core.records).max().unwrap_or(0);
    let Some(slot) = SlotSize::holding(most) else { return Ok(Vec::new()) };
    let full = (0..).map(CoreId).zip(&cores).filter(|(_, it)| it.records >= slot.nearly_full());

    // A near miss may be chance, unless a core also falls silent while others go on.
    let span = recording.span.unwrap_or_default();
    let is_silent = |core: &Core| span.end.since(core.last_end) > span.duration_ns() / 100;
    if most < slot.records && !full.clone().any(|(_, core)| is_silent(core)) {
        return Ok(Vec::new());
    }
    let gap = |(id, core): (CoreId, &Core)| Gap {
        cause: GapCause::SlotFull,
        core: Some(id),
        from: core.last_end,
        to: None,
        lost: None,
    };
    Ok(full.map(gap).collect())
}
