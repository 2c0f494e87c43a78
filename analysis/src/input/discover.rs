//! From a user's paths to the files worth reading.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skprof_formats::data::{FileError, IoContext, RecordingKind};
use walkdir::WalkDir;

use super::candidate::Candidate;
use super::content::Reading;
use super::place::Place;
use super::{Input, OpenOptions, rank, sniff};
use crate::{Warning, WarningKind};

/// The recordings that some paths hold.
pub struct Found {
    /// At least one, in order of rank.
    pub inputs: Vec<Input>,
    pub warnings: Vec<Warning>,
}

/// Finds the recordings in files and folder trees, reading only the start of each file.
pub fn discover(paths: &[PathBuf], options: &OpenOptions) -> Result<Found, FileError> {
    let mut candidates = Vec::new();
    let mut warnings = Vec::new();
    for path in paths {
        let kind = if path == Path::new("-") {
            None
        } else {
            Some(fs::metadata(path).cannot("read", path)?.file_type())
        };
        let place = match kind {
            Some(kind) if kind.is_dir() => {
                candidates.extend(search(path, options, &mut warnings)?);
                continue;
            }
            Some(kind) if kind.is_file() => Place::file(path.clone()),
            Some(kind) if kind.is_block_device() || kind.is_char_device() => {
                return Err(sniff::foreign("a device")).reading(path);
            }
            _ => Place::pipe(path)?,
        };
        candidates.push(Candidate::recognise(place, true, options)?);
    }
    // A file reached twice, by a link or by two arguments, is one recording.
    let mut seen = HashSet::new();
    candidates.retain(|candidate| {
        let file = fs::metadata(candidate.place.on_disk());
        file.map_or(true, |file| seen.insert((file.dev(), file.ino())))
    });
    if let Some(table) = candidates.iter().find(|it| is_table(it))
        && !candidates.iter().all(is_table)
    {
        return Err(FileError::new(
            &table.place.path,
            "a profiler CSV cannot be read together with recordings",
            "give it alone, or compare the two with `skprof diff`",
        ));
    }
    let identified: Vec<_> = match <[_; 1]>::try_from(candidates) {
        Ok([only]) => vec![identify(only, true)],
        Err(several) => several.into_par_iter().map(|it| identify(it, false)).collect(),
    };
    let mut candidates = Vec::new();
    for result in identified {
        let (parts, warning) = result?;
        candidates.extend(parts);
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
    }
    let mut places = HashSet::new();
    let is_repeat =
        |it: &&Candidate| it.process.rank.is_some() && !places.insert((it.process.rank, it.device));
    if let Some(repeat) = candidates.iter().find(is_repeat) {
        warnings.push(Warning::about(WarningKind::Input, &repeat.place.path,
            "another recording has the same rank and device, so ranks were numbered anew; give one run at a time"));
    }
    let is_stated = candidates.iter().any(|it| it.process.rank.is_some());
    let inputs = rank::assign(candidates, options);
    if let Some(moved) = inputs.iter().find(|it| is_stated && it.rank != it.process_rank) {
        let message = format!(
            "the devices of a process share its rank, so ranks were numbered anew: device {} of rank {} is now rank {}; \
             exported tables keep the stated rank",
            moved.device, moved.process_rank, moved.rank
        );
        warnings.push(Warning::new(WarningKind::Input, message));
    }
    Ok(Found { inputs, warnings })
}

/// The recordings in a chosen file, with their processes and devices, and perhaps a warning.
fn identify(
    mut file: Candidate,
    alone: bool,
) -> Result<(Vec<Candidate>, Option<Warning>), FileError> {
    let warning = match file.read_meta() {
        Err(error) if file.kind == RecordingKind::Dump => return Err(error),
        Err(error) => {
            let message = format!("{}; traces were read without it", error.cause);
            Some(Warning::about(WarningKind::Input, &error.path, message))
        }
        Ok(()) => None,
    };
    Ok((file.split(alone)?, warning))
}

fn search(
    root: &Path,
    options: &OpenOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Candidate>, FileError> {
    let mut folders = BTreeMap::<PathBuf, Vec<Candidate>>::new();
    let mut broken = Vec::new();
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
    {
        let place = match entry {
            Ok(entry) if entry.file_type().is_file() => Place::file(entry.into_path()),
            Ok(_) => continue,
            Err(error) => {
                let place = Place::file(error.path().unwrap_or(root).into());
                // Loops and dangling links hide nothing, unless they have a recording's name.
                if let Some(error) = error.into_io_error()
                    && (place.path.is_dir() || place.recorder_device().is_some())
                {
                    broken.extend(Err::<(), _>(error).cannot("read", &place.path).err());
                }
                continue;
            }
        };
        let folder = place.folder().to_owned();
        let expected = place.recorder_device().is_some();
        match Candidate::recognise(place, false, options) {
            Ok(candidate) => folders.entry(folder).or_default().push(candidate),
            Err(error) if expected => broken.push(error),
            Err(_) => {}
        }
    }
    // A profiler run's folder tells of the same kernels in up to three ways.
    let preference = |file: &Candidate| {
        (!is_table(file), is_table(file) && file.place.stem().contains("kernel_details"))
    };
    let best = folders.values().flatten().map(preference).max();
    for files in folders.values_mut() {
        files.retain(|file| Some(preference(file)) == best);
    }
    if best.is_some_and(|(recording, _)| !recording) {
        warnings
            .extend(broken.drain(..).map(|error| Warning::of_error(WarningKind::Input, &error)));
    }
    if best.is_none() {
        return Err(broken.into_iter().next().unwrap_or_else(|| {
            FileError::new(
                root,
                "there is no capture, trace JSON, GM dump or profiler CSV in this folder or below",
                "record with `skprof record -o DIR -- COMMAND`, and give that folder",
            )
        }));
    }
    let mut chosen: Vec<_> = folders.into_values().flat_map(|it| richest(it, warnings)).collect();
    for error in broken {
        // A rank whose only file is unreadable stays in the results, as one that lost everything.
        let place = Place::file(error.path.clone());
        let device = place.recorder_device();
        let covers = |it: &Candidate| it.device == device && it.place.folder() == place.folder();
        if device.is_none() || chosen.iter().any(covers) {
            warnings.push(Warning::of_error(WarningKind::Input, &error));
        } else {
            chosen.push(Candidate::unreadable(place, &error));
        }
    }
    Ok(chosen)
}

fn is_table(file: &Candidate) -> bool {
    file.kind == RecordingKind::Kernels
}

/// Of one folder's files, the richest of each device.
fn richest(mut files: Vec<Candidate>, warnings: &mut Vec<Warning>) -> Vec<Candidate> {
    let original = |file: &Candidate| file.place.recorder_device().is_some();
    // Without its metadata a dump has no names, which a trace has.
    let wealth =
        |file: &Candidate| (file.kind != RecordingKind::Dump || file.meta.is_some(), file.kind);
    let is_plain = |file: &Candidate| file.place.path.extension().is_none_or(|it| it != "gz");
    files.sort_by_key(|file| Reverse((wealth(file), original(file), is_plain(file), file.bytes)));
    let has_originals = files.iter().any(original);
    let mut kept: Vec<Candidate> = Vec::new();
    for file in files {
        if file.device.is_none() && has_originals {
            let message = "left out, as it names no device; give its path to read it";
            warnings.push(Warning::about(WarningKind::Input, &file.place.path, message));
            continue;
        }
        // Renamed files of one kind, such as rank0.json and rank1.json, are recordings of their own.
        let replaces = |other: &Candidate| {
            other.device == file.device
                && match (&other.process.run_id, &file.process.run_id) {
                    (Some(one), Some(another)) if one != another => false,
                    _ => {
                        wealth(other) > wealth(&file)
                            || original(other)
                            || other.place.stem() == file.place.stem()
                    }
                }
        };
        if !kept.iter().any(replaces) {
            kept.push(file);
        }
    }
    kept
}
