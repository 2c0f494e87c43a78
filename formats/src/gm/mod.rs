//! Reads a GM dump: a raw image of the device buffer, slots back to back.

mod geometry;
mod slots;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use self::geometry::Geometry;
use self::slots::Dump;
use crate::data::*;
use crate::meta::Meta;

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
    let numbered = device_in_name(path);
    let devices = meta.map_or(&[][..], |meta| &meta.devices);
    let entry = devices.iter().find(|device| Some(device.info.id) == numbered).or(devices.first());
    let mut device = entry.map(|entry| entry.info.clone()).unwrap_or_default();
    device.id = numbered.unwrap_or(device.id);
    if let Some(soc) = soc {
        device.soc = soc.into();
        device.arch = None;
    }
    let geometry = choose_geometry(path, bytes.as_ref(), &device, &mut warnings)?;
    if device.chip() != Some(geometry.chip) {
        device.soc.clear();
        device.arch = Some(geometry.chip.arch());
    }
    device.core_size = geometry.slot_bytes;

    let cut = bytes.as_ref().len() < geometry.bytes();
    let mut dump = Dump::new(bytes, geometry);
    let recycled = entry
        .and_then(|entry| entry.recorded.as_ref())
        .is_some_and(|tally| tally.loss.gaps.contains_key(&GapCause::Recycled));
    let survey = dump.survey(recycled);
    let names = meta.map(Meta::names).unwrap_or_default();
    let unnamed =
        survey.superkernels.iter().filter(|&&key| names.superkernel(key).is_none()).count();
    if meta.is_none() {
        warnings.push(
            "there is no sk_meta.json for this dump, so names are placeholders; give one with \
             --meta"
                .into(),
        );
    } else if unnamed > 0 {
        warnings.push(format!(
            "the metadata lacks {unnamed} of the dump's superkernels, so their names are \
             placeholders; check that it is from the same run"
        ));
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
        snapshot: None,
        cut,
        warnings,
        records: survey.records,
        span: dump.span(),
    };
    Ok(Recording { header, source: Arc::new(dump) })
}

/// The 3 of `sk_gm_device_3.bin`.
fn device_in_name(path: &Path) -> Option<i32> {
    let stem = path.file_name()?.to_str()?.split('.').next()?;
    let (_, number) = stem.rsplit_once("device_")?;
    number.parse().ok()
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
    let size_tells = || geometry.bytes() == dump.len() && !Chip::ALL.into_iter().any(fits_another);
    if chip.is_none() && !size_tells() {
        return Err(FileError::new(path, "the dump's size does not tell its chip", NAME_THE_CHIP));
    }
    if chip != Some(geometry.chip) {
        let stated = if chip.is_some() {
            format!("does not fit {}", device.soc)
        } else {
            "comes with no chip".into()
        };
        warnings.push(format!(
            "the dump {stated}; by its size it has {found}, and was read as architecture {}; \
             check --soc or --meta",
            geometry.chip.arch()
        ));
    } else if let Some(stated) = stated_bytes.filter(|&stated| stated != geometry.slot_bytes) {
        warnings.push(format!(
            "the dump does not fit its metadata's slots of {} KiB, and was read as {found}; check \
             that both are from the same run",
            stated / 1024
        ));
    }
    if dump.len() < geometry.bytes() {
        warnings.push(format!(
            "the dump is cut: it has {} of the {} bytes of {found}; the whole records were read; \
             copy it again to get the rest",
            dump.len(),
            geometry.bytes()
        ));
    } else if dump.len() > geometry.bytes() {
        warnings.push(format!(
            "the dump is {} bytes longer than the {found} in its metadata; those bytes were left \
             out",
            dump.len() - geometry.bytes()
        ));
    }
    Ok(geometry)
}
