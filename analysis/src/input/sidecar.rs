//! The `sk_meta.json` that goes with a recording.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use skprof_formats::data::{
    ALL_TIME, DeviceTime, FileError, Gap, GapCause, ProcessInfo, Recording, RecordingHeader,
};
use skprof_formats::meta::{self, DeviceMeta, Meta};
use skprof_formats::units::counted;

use super::candidate::Candidate;
use super::content::{self, GZIP_ALLOWANCE, Reading};
use super::place::Place;
use super::profiler::ProfileFolder;
use super::unread::{Unread, UnreadCause};

const MAX_BYTES: u64 = 512 << 20;

/// The metadata without its names, which are nearly all of it.
#[derive(Deserialize)]
pub struct Outline {
    #[serde(default)]
    pub process: ProcessInfo,
    pub run: Option<meta::Run>,
    pub devices: Vec<DeviceMeta>,
}

impl From<Meta> for Outline {
    fn from(Meta { process, run, devices, .. }: Meta) -> Self {
        Self { process, run, devices }
    }
}

/// The metadata in a file's folder, gzipped or not.
pub fn beside(place: &Place) -> Option<PathBuf> {
    let plain = place.folder().join(meta::FILE_NAME);
    let gzipped = plain.with_extension("json.gz");
    [plain, gzipped].into_iter().find(|path| !place.is_pipe() && path.is_file())
}

pub fn read(path: &Path) -> Result<Meta, FileError> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return Meta::read(path);
    }
    let content = Place::file(path.into()).content(GZIP_ALLOWANCE)?;
    let mut bytes = Vec::new();
    content.take(MAX_BYTES).read_to_end(&mut bytes).reading(path)?;
    Meta::parse(path, &bytes)
}

/// Reads only what `T` has fields for.
pub fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let text = content::text(Place::file(path.into()).content(GZIP_ALLOWANCE)?);
    let mut bytes = Vec::new();
    text.take(MAX_BYTES).read_to_end(&mut bytes).reading(path)?;
    serde_json::from_slice(&bytes).map_err(|error| {
        FileError::new(path, format!("it is not skprof metadata: {error}"), "copy it again")
    })
}

/// The rank of metadata that has no recording beside it, if there should be one.
///
/// A process that compiled no superkernel, such as a launcher, owes none. Nor does one whose
/// recordings are among the `others`.
pub fn unread(meta: &Place, others: &[Candidate]) -> Option<Unread> {
    let Outline { process, run, devices } = parse(&meta.path).ok()?;
    let is_its_own = |file: &Candidate| {
        file.meta.as_ref() == Some(&meta.path) || file.process.run_id == process.run_id
    };
    let run = run.filter(|_| !others.iter().any(is_its_own))?;
    let tallies = devices.iter().filter_map(|device| device.recorded.as_ref());
    let records = tallies.fold(0, |sum, tally| tally.records.saturating_add(sum));
    let (cause, what, remedy) = if records > 0 {
        let what =
            format!("it counts {}, and no recording is beside it", counted(records, "record"));
        (UnreadCause::Unreadable, what, "copy the whole folder")
    } else if run.unrecorded_superkernels > 0 {
        let superkernels = counted(run.unrecorded_superkernels, "superkernel");
        let commonest = run.unrecorded_causes.iter().max_by_key(|&(_, count)| count);
        let remedy = commonest.map_or("see the process's log", |(cause, _)| cause.explanation());
        (UnreadCause::NotSetUp, format!("its process left {superkernels} unrecorded"), remedy)
    } else {
        return None;
    };
    let profile = ProfileFolder::around(meta.folder());
    let unread =
        Unread::new(cause, FileError::new(&meta.path, what, remedy)).within(profile.as_ref());
    Some(Unread { stated: process.rank.or(unread.stated), ..unread })
}

/// Sets a capture that seems whole against what its own windows and the metadata count.
///
/// Each chunk has a checksum, which says nothing of a chunk that is gone or doubled, or of a copy
/// that was made before the last window.
pub fn check_count(
    capture: &mut RecordingHeader,
    device: Option<&DeviceMeta>,
    run: Option<&meta::Run>,
) {
    use GapCause::{Damaged, DiskBudget, WriteFailed};
    let is_flawed = |gap: &Gap| matches!(gap.cause, Damaged | DiskBudget | WriteFailed);
    if capture.cut || capture.gaps.iter().any(is_flawed) {
        return;
    }
    let records = capture.records;
    let in_windows = capture.windows.iter().map(|it| it.records).reduce(u64::saturating_add);
    // The capture of a live process may have grown since its metadata was read.
    let is_finished = run.is_some_and(|run| run.finished);
    let tally = device.and_then(|device| device.recorded.as_ref());
    let tally = tally.filter(|it| records < it.records || is_finished && records > it.records);
    let (expected, witness) = match (tally, in_windows) {
        (Some(tally), _) => (tally.records, format!("{} counts", meta::FILE_NAME)),
        (None, Some(expected)) if expected != records => (expected, "its windows count".into()),
        _ => return,
    };
    let why = if records < expected {
        "it is an old copy, or a part is missing"
    } else {
        "a part is doubled"
    };
    capture.warnings.push(format!("it holds {records} records where {witness} {expected}: {why}"));
    if tally.is_some_and(|tally| !tally.closed) {
        capture.cut = true;
    } else {
        capture.gaps.push(Gap::timeless(Damaged, Some(expected.saturating_sub(records))));
    }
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
