//! From a user's paths to the files worth reading.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skprof_formats::data::{FileError, IoContext, RecordingKind};

use super::candidate::{Candidate, Recogniser};
use super::content::Reading;
use super::kernels::database;
use super::place::Place;
use super::profiler::{self, advice, runs};
use super::search::search;
use super::snapshots::{self, SnapshotFinds};
use super::unread::{self, Unread};
use super::{Input, OpenOptions, companions, rank, sniff};
use crate::{Warning, WarningKind, index};

/// The recordings that some paths hold.
pub struct Found {
    /// At least one, in order of rank.
    pub inputs: Vec<Input>,
    /// In order of rank.
    pub unread: Vec<Unread>,
    /// The runs of the profiler that lie beside the newest, and are left out.
    pub earlier_runs: usize,
    /// The ids of the snapshots that are left out, the newest first.
    pub other_snapshots: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// What has been found so far.
#[derive(Default)]
pub struct Finds {
    pub files: Vec<Candidate>,
    pub unread: Vec<Unread>,
    pub snapshots: SnapshotFinds,
    pub warnings: Vec<Warning>,
}

impl Finds {
    pub fn append(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.unread.append(&mut other.unread);
        self.snapshots.append(other.snapshots);
        self.warnings.append(&mut other.warnings);
    }

    /// A file reached twice, by a link or by two arguments, is one recording.
    fn drop_repeats(&mut self) {
        let mut seen = HashSet::new();
        let mut is_new = |path: &Path| {
            fs::metadata(path).map_or(true, |file| seen.insert((file.dev(), file.ino())))
        };
        self.files.retain(|file| is_new(file.place.on_disk()));
        // Beside recordings, a rank that has only a table is not read.
        let has_recordings = !self.files.iter().all(Candidate::is_table);
        let inputs = self.files.iter().filter(|file| !(has_recordings && file.is_table()));
        let read: HashSet<_> = inputs.filter_map(|it| Some(&it.profile.as_ref()?.path)).collect();
        self.unread
            .retain(|unread| !read.contains(&unread.error.path) && is_new(&unread.error.path));
    }
}

/// Finds the recordings in files and folder trees. Of all but the profiler's tables, it reads
/// only the start.
pub fn discover(paths: &[PathBuf], options: &OpenOptions) -> Result<Found, FileError> {
    let mut recogniser = Recogniser::new(options);
    let mut finds = Finds::default();
    let mut asks_for_tables = false;
    if let Some(index) = paths.first().filter(|_| paths.iter().all(|path| index::is_index(path))) {
        return Err(FileError::new(
            index,
            "it is an index",
            "give the capture that it lies beside",
        ));
    }
    // A shell's pattern for captures may match their indexes too.
    for path in paths.iter().filter(|path| !index::is_index(path)) {
        let found = look_at(path, &mut recogniser)?;
        asks_for_tables |=
            found.snapshots.is_empty() && found.files.iter().all(Candidate::is_table);
        finds.append(found);
    }
    let root = paths.first().map_or(Path::new(""), PathBuf::as_path);
    let other_snapshots =
        snapshots::choose(&mut finds, options.snapshot.as_deref(), root, &mut recogniser)?;
    finds.drop_repeats();
    let (tables, recordings): (Vec<_>, Vec<_>) =
        std::mem::take(&mut finds.files).into_iter().partition(Candidate::is_table);
    let mut tables = profiler::read_tables(tables)?;
    if recordings.is_empty() {
        finds.append(std::mem::take(&mut tables));
    } else {
        finds.append(identify(recordings)?);
    }
    let earlier_runs = runs::keep_newest(&mut finds);
    let Finds { files, mut unread, mut warnings, .. } = finds;
    if files.is_empty() {
        return Err(unread.swap_remove(0).error);
    }

    let mut places = HashSet::new();
    let is_repeat =
        |it: &&Candidate| it.process.rank.is_some() && !places.insert((it.process.rank, it.device));
    if let Some(repeat) = files.iter().find(is_repeat) {
        warnings.push(Warning::about(WarningKind::Input, &repeat.place.path,
            "another recording has the same rank and device, so ranks were numbered anew; give one run at a time"));
    }
    let is_stated = files.iter().any(|it| it.process.rank.is_some());
    let mut inputs = rank::assign(files, &mut unread, options);
    warnings.extend(
        tables.unread.iter().map(|it| companions::not_joined(&it.error.path, &it.error.cause)),
    );
    let of_tables = companions::attach(&mut inputs, tables, options);
    // Sound ones that merely lie among recordings may be anyone's.
    warnings.extend(of_tables.into_iter().filter(|_| asks_for_tables));
    if let Some(moved) = inputs.iter().find(|it| is_stated && it.rank != it.process_rank) {
        let message = format!(
            "the devices of a process share its rank, so ranks were numbered anew: device {} of rank {} is now rank {}; \
             exported tables keep the stated rank",
            moved.device, moved.process_rank, moved.rank
        );
        warnings.push(Warning::new(WarningKind::Input, message));
    }
    warnings.extend(unread::warnings(&unread));
    Ok(Found { inputs, unread, earlier_runs, other_snapshots, warnings })
}

/// What one argument holds: at least one file, unread rank or sign of snapshots.
fn look_at(path: &Path, recogniser: &mut Recogniser<'_>) -> Result<Finds, FileError> {
    let kind = if path == Path::new("-") {
        None
    } else {
        Some(fs::metadata(path).cannot("read", path)?.file_type())
    };
    if kind.is_some_and(|kind| kind.is_dir())
        && let Some(id) = snapshots::id_of(path)
    {
        let mut finds = Finds::default();
        finds.snapshots.folders.push(path.into());
        finds.snapshots.named.insert(id.into());
        return Ok(finds);
    }
    let place = match kind {
        Some(kind) if kind.is_dir() => return search(path, recogniser),
        Some(kind) if kind.is_file() => Place::file(path.into()),
        Some(kind) if kind.is_block_device() || kind.is_char_device() => {
            return Err(sniff::foreign("a device")).reading(path);
        }
        _ => Place::pipe(path)?,
    };
    let is_other_file = || !place.is_pipe() && advice::is_other_file(&place);
    match recogniser.recognise(place.clone(), true) {
        Ok(file) if file.is_database && is_other_file() && database::is_foreign(&place) => {
            Err(advice::other_file(&place))
        }
        Ok(file) => Ok(Finds { files: vec![file], ..Finds::default() }),
        Err(error) if is_other_file() || error.cause.ends_with(sniff::PROFILER_FILE) => {
            Err(advice::other_file(&place))
        }
        Err(error) => Err(error),
    }
}

/// Learns the processes and devices of recordings.
fn identify(mut files: Vec<Candidate>) -> Result<Finds, FileError> {
    let results: Vec<_> = match &mut files[..] {
        [only] => vec![only.read_meta()],
        several => several.par_iter_mut().map(Candidate::read_meta).collect(),
    };
    let mut warnings = Vec::new();
    for (file, result) in files.iter_mut().zip(results) {
        file.process.rank = file.process.rank.or(file.profile.as_ref().and_then(|it| it.rank));
        let Err(error) = result else { continue };
        if file.kind == RecordingKind::Dump {
            return Err(error);
        }
        let what = if file.kind == RecordingKind::Capture { "captures" } else { "traces" };
        let message = format!("{}; {what} were read without it", error.cause);
        let warning = Warning::about(WarningKind::Input, &error.path, message);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    Ok(Finds { files, warnings, ..Finds::default() })
}
