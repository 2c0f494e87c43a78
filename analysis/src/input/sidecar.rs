//! The `sk_meta.json` that goes with a dump or a trace.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use skprof_formats::data::{ALL_TIME, DeviceTime, FileError, Gap, GapCause, Recording};
use skprof_formats::meta::{self, DeviceMeta, Meta};

use super::content::{GZIP_ALLOWANCE, Reading};
use super::place::Place;

/// The metadata in a file's folder, gzipped or not.
pub fn beside(place: &Place) -> Option<PathBuf> {
    let plain = place.folder().join(meta::FILE_NAME);
    let gzipped = plain.with_extension("json.gz");
    let is_file = place.on_disk() == place.path;
    [plain, gzipped].into_iter().find(|path| is_file && path.is_file())
}

pub fn read(path: &Path) -> Result<Meta, FileError> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return Meta::read(path);
    }
    let content = Place::file(path.into()).content(GZIP_ALLOWANCE)?;
    let mut bytes = Vec::new();
    content.take(512 << 20).read_to_end(&mut bytes).reading(path)?;
    Meta::parse(path, &bytes)
}

/// Tells a trace what it cannot say itself: its chip, and what the recorder knew to be lost.
pub fn annotate(trace: &mut Recording, device: &DeviceMeta) -> Result<(), FileError> {
    trace.header.device = device.info.clone();
    let Some(tally) = &device.recorded else { return Ok(()) };
    let mut last_ends = [DeviceTime::ZERO; 256];
    if !tally.loss.full_slots.is_empty() {
        trace.source.scan(ALL_TIME, &mut |batch| {
            for record in batch.records {
                last_ends[record.core.index()] = record.end;
            }
            ControlFlow::Continue(())
        })?;
    }
    for &core in &tally.loss.full_slots {
        let from = last_ends.get(core.index()).copied().unwrap_or_default();
        let gap = Gap { cause: GapCause::SlotFull, core: Some(core), from, to: None, lost: None };
        trace.header.gaps.push(gap);
    }
    // Only a capture says when the other gaps were, so here they cover no time.
    let mut counted = Some(tally.loss.counted_records).filter(|&records| records > 0);
    for &cause in tally.loss.gaps.keys().filter(|&&cause| cause != GapCause::SlotFull) {
        trace.header.gaps.push(Gap::timeless(cause, counted.take()));
    }
    if trace.records < tally.records && !trace.cut {
        let has = |cause| tally.loss.gaps.contains_key(&cause);
        let why = if has(GapCause::DiskBudget) {
            ", because the disk budget ran out"
        } else if has(GapCause::WriteFailed) {
            ", because a write failed"
        } else if tally.closed {
            trace
                .header
                .gaps
                .push(Gap::timeless(GapCause::Damaged, Some(tally.records - trace.records)));
            ""
        } else {
            ""
        };
        trace.header.warnings.push(format!(
            "it holds {} of the {} records that {} counts{why}",
            trace.records,
            tally.records,
            meta::FILE_NAME
        ));
    }
    // The trace is valid JSON after every write, so it cannot show this itself.
    if !tally.closed && !trace.cut {
        trace.header.cut = true;
        let name = meta::FILE_NAME;
        trace
            .header
            .warnings
            .push(format!("{name} says that its process is still recording, or died"));
    }
    Ok(())
}
