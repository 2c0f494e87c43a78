//! The `sk_meta.json` that goes with a dump or a trace.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use skprof_formats::data::{ALL_TIME, FileError, Gap, GapCause, Recording};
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
    let (content, mut bytes) = (Place::file(path.into()).content(GZIP_ALLOWANCE)?, Vec::new());
    content.take(512 << 20).read_to_end(&mut bytes).reading(path)?;
    Meta::parse(path, &bytes)
}

/// Tells a trace what it cannot say itself: its chip, and what the recorder knew to be lost.
pub fn annotate(trace: &mut Recording, device: &DeviceMeta) -> Result<(), FileError> {
    trace.header.device = device.info.clone();
    let Some(tally) = &device.recorded else { return Ok(()) };
    let mut last_end_ns = [0; 256];
    if !tally.loss.full_slots.is_empty() {
        trace.source.scan(ALL_TIME, &mut |batch| {
            for record in batch.records {
                last_end_ns[usize::from(record.core)] = record.end_ns;
            }
            ControlFlow::Continue(())
        })?;
    }
    for &core in &tally.loss.full_slots {
        let from_ns = last_end_ns.get(usize::from(core)).copied().unwrap_or(0);
        let (cause, core) = (GapCause::SlotFull, Some(core));
        trace.header.gaps.push(Gap { cause, core, from_ns, to_ns: None, lost: None });
    }
    // Only a capture says when the other gaps were, so here they cover no time.
    let timeless = |cause, lost| Gap { cause, core: None, from_ns: 0, to_ns: Some(0), lost };
    let mut counted = Some(tally.loss.counted_records).filter(|&records| records > 0);
    for &cause in tally.loss.gaps.keys().filter(|&&cause| cause != GapCause::SlotFull) {
        trace.header.gaps.push(timeless(cause, counted.take()));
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
                .push(timeless(GapCause::Damaged, Some(tally.records - trace.records)));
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
