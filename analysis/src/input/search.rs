//! The files worth reading in a folder tree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext, RecordingKind};
use skprof_formats::meta;
use walkdir::WalkDir;

use super::candidate::{Candidate, Recogniser};
use super::discover::Finds;
use super::kernels::database;
use super::place::Place;
use super::profiler::{ProfileFolder, advice, names};
use super::snapshots::{self, SnapshotFinds};
use super::unread::{Unread, UnreadCause};
use super::{rank, sidecar};
use crate::{Warning, WarningKind, index};

/// The recordings and the profiler's tables in a tree. It may have only unread ranks.
///
/// Snapshots below the root are noted, and not entered.
pub fn search(root: &Path, recogniser: &mut Recogniser<'_>) -> Result<Finds, FileError> {
    let mut tree = Tree::default();
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut snapshots = SnapshotFinds::default();
    let is_snapshot = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_type().is_dir() && snapshots::id_of(entry.path()).is_some()
    };
    let mut entries =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible);
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if is_snapshot(&entry) => {
                snapshots.folders.push(entry.into_path());
                entries.skip_current_dir();
            }
            Ok(entry) if entry.file_type().is_file() => {
                tree.add_file(Place::file(entry.into_path()), recogniser);
            }
            Ok(entry) if entry.file_type().is_dir() => {
                tree.profiles.extend(recogniser.profile_around(entry.path()));
            }
            Ok(_) => {}
            Err(error) => {
                let place = Place::file(error.path().unwrap_or(root).into());
                // Loops and dangling links hide nothing, unless they have an input's name.
                if let Some(error) = error.into_io_error()
                    && let Err(error) = Err::<(), _>(error).cannot("read", &place.path)
                {
                    tree.add_failure(place, error, recogniser);
                }
            }
        }
    }
    tree.metadata
        .retain(|meta| !snapshots.claim(meta, tree.recordings.contains_key(meta.folder())));
    // A process that has saved nothing takes nothing away from the profiler's tables.
    let has_only_tables = snapshots.folders.is_empty() && !tree.tables.is_empty();
    if tree.recordings.is_empty() && (snapshots.is_empty() || has_only_tables) {
        return tree.into_tables(root);
    }
    Ok(Finds { snapshots, ..tree.into_recordings() })
}

/// All that a walk met.
#[derive(Default)]
struct Tree {
    /// By folder.
    recordings: BTreeMap<PathBuf, Vec<Candidate>>,
    tables: Vec<Candidate>,
    profiles: BTreeSet<ProfileFolder>,
    /// Each `sk_meta.json`.
    metadata: Vec<Place>,
    /// Folders, and files with a recorder's name, that cannot be read.
    broken: Vec<FileError>,
    /// The first of the profiler's files that are not read.
    other_file: Option<Place>,
}

impl Tree {
    fn add_file(&mut self, place: Place, recogniser: &mut Recogniser<'_>) {
        if place.stem() == meta::FILE_NAME {
            return self.metadata.push(place);
        }
        if index::is_index(&place.path) {
            return;
        }
        match recogniser.recognise(place.clone(), false) {
            Ok(file) if file.is_database && is_other_database(&file) => {
                self.other_file.get_or_insert(place);
            }
            Ok(file) if file.is_table() => self.tables.push(file),
            Ok(file) => self.recordings.entry(place.folder().into()).or_default().push(file),
            Err(error) => self.add_failure(place, error, recogniser),
        }
    }

    fn add_failure(&mut self, place: Place, error: FileError, recogniser: &mut Recogniser<'_>) {
        if place.path.is_dir() || place.recorder_device().is_some() {
            self.broken.push(error);
        } else if names::is_table(&place.stem()) {
            let profile = recogniser.profile_around(place.folder());
            let file = Candidate::unreadable(place, RecordingKind::Kernels, error);
            self.tables.push(Candidate { profile, ..file });
        } else if names::is_other_file(&place.stem()) {
            self.other_file.get_or_insert(place);
        }
    }

    fn into_tables(mut self, root: &Path) -> Result<Finds, FileError> {
        for profile in self.tables.iter().filter_map(|table| table.profile.as_ref()) {
            self.profiles.remove(profile);
        }
        let mut finds = Finds { files: self.tables, ..Finds::default() };
        finds.unread = advice::without_tables(&Vec::from_iter(self.profiles));
        if finds.files.is_empty() && finds.unread.is_empty() {
            if !self.broken.is_empty() {
                return Err(self.broken.swap_remove(0));
            }
            finds.unread = self.metadata.iter().filter_map(|it| sidecar::unread(it, &[])).collect();
            if finds.unread.is_empty() {
                return Err(nothing_in(root, self.other_file));
            }
        }
        for error in self.broken {
            finds.add_broken(error);
        }
        Ok(finds)
    }

    fn into_recordings(self) -> Finds {
        let mut finds = Finds::default();
        let broken_folders: Vec<_> = self.broken.iter().map(|it| it.path.parent()).collect();
        let mut without_files = self.metadata;
        without_files.retain(|meta| {
            !self.recordings.contains_key(meta.folder())
                && !broken_folders.contains(&Some(meta.folder()))
        });
        for files in self.recordings.into_values() {
            finds.files.extend(richest(files, &mut finds.warnings));
        }
        for error in self.broken {
            // A rank whose only file is unreadable stays in the results, as one that lost everything.
            let place = Place::file(error.path.clone());
            let device = place.recorder_device();
            let covers =
                |it: &Candidate| it.device == device && it.place.folder() == place.folder();
            if device.is_none() || finds.files.iter().any(covers) {
                finds.add_broken(error);
            } else {
                let profile = ProfileFolder::around(place.folder());
                let file = Candidate::unreadable(place, RecordingKind::Trace, error);
                finds.files.push(Candidate { profile, ..file });
            }
        }
        let silent = without_files.iter().filter_map(|meta| sidecar::unread(meta, &finds.files));
        finds.unread.extend(silent);
        finds.unread.extend(unrecorded_ranks(self.profiles, &finds));
        finds.files.extend(self.tables);
        finds
    }
}

impl Finds {
    /// Notes a file that is not needed, or a folder that may be a rank's.
    fn add_broken(&mut self, error: FileError) {
        let is_in = |profile: &ProfileFolder| {
            error.path.canonicalize().is_ok_and(|path| path.starts_with(&profile.path))
        };
        let profiles = self.files.iter().map(|file| &file.profile);
        let is_known =
            profiles.chain(self.unread.iter().map(|it| &it.profile)).flatten().any(is_in);
        if error.path.is_dir() && !is_known && !error.path.ends_with("lost+found") {
            self.unread.push(Unread::new(UnreadCause::Unreadable, error));
        } else {
            self.warnings.push(Warning::of_error(WarningKind::Input, &error));
        }
    }
}

/// The profiler keeps dozens of databases for its own use, and a tree may hold anyone's.
fn is_other_database(file: &Candidate) -> bool {
    let name = file.place.stem();
    let is_internal = file.profile.is_some() && file.place.folder().ends_with("sqlite");
    !names::is_table(&name)
        && (is_internal || names::is_other_file(&name) || database::is_foreign(&file.place))
}

/// Where recordings lie in the profiler's folders: the ranks that have a folder and none.
fn unrecorded_ranks(profiles: BTreeSet<ProfileFolder>, finds: &Finds) -> Vec<Unread> {
    if finds.files.iter().all(|file| file.profile.is_none()) {
        return Vec::new();
    }
    let mut known: BTreeSet<_> = finds.files.iter().map(rank::stated).collect();
    known.extend(finds.files.iter().map(|file| file.profile.as_ref()?.rank));
    known.extend(finds.unread.iter().map(|unread| unread.stated));
    let is_missing =
        |profile: &&ProfileFolder| profile.rank.is_some() && known.insert(profile.rank);
    let unread = |profile: &ProfileFolder| {
        let cause = "it holds no recording, as other ranks' folders do";
        let error = FileError::new(&profile.path, cause, "see that process's log for the cause");
        Unread::new(UnreadCause::Unreadable, error).within(Some(profile))
    };
    profiles.iter().filter(is_missing).map(unread).collect()
}

fn nothing_in(root: &Path, other_file: Option<Place>) -> FileError {
    match other_file.filter(advice::is_other_file) {
        Some(place) => advice::other_file(&place),
        None => FileError::new(
            root,
            "there is no capture, trace JSON, GM dump or profiler's table in this folder or below",
            "record with `skprof record -o DIR -- COMMAND`, and give that folder",
        ),
    }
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
