//! Which snapshot is read. Each is one moment of a job, with a folder in that of every process:
//!
//! ```text
//! run/4101/sk_meta.json  snapshot-A/  snapshot-B/
//! run/4102/sk_meta.json  snapshot-A/  snapshot-B/
//! run/4103/sk_meta.json  snapshot-A/                  with B, this rank is unread
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use skprof_formats::data::{FileError, ProcessInfo};
use skprof_formats::units::counted;
use skprof_formats::{layout, meta};

use super::candidate::Recogniser;
use super::discover::Finds;
use super::place::Place;
use super::unread::{Unread, UnreadCause};
use super::{rank, search, sidecar};
use crate::{Warning, WarningKind};

const LISTED_IDS: usize = 5;

/// The id in the name of a snapshot's folder.
pub fn id_of(folder: &Path) -> Option<&str> {
    layout::id_of_snapshot(folder.file_name()?.to_str()?)
}

/// The output folder of the process whose recording lies in `folder`.
pub fn process_folder(folder: &Path) -> &Path {
    id_of(folder).and(folder.parent()).unwrap_or(folder)
}

/// What a search has met of processes that keep their records in memory.
#[derive(Default)]
pub struct SnapshotFinds {
    /// The folders of snapshots.
    pub folders: Vec<PathBuf>,
    /// The ids of those that the user gave by path.
    pub named: BTreeSet<String>,
    /// The output folders of processes that have no snapshot at all.
    pub without_any: Vec<PathBuf>,
}

impl SnapshotFinds {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.without_any.is_empty()
    }

    pub fn append(&mut self, mut other: Self) {
        self.folders.append(&mut other.folders);
        self.named.append(&mut other.named);
        self.without_any.append(&mut other.without_any);
    }

    /// Takes the metadata of such a process, and tells whether it was that.
    pub fn claim(&mut self, meta: &Place, has_recordings: bool) -> bool {
        let folder = meta.folder();
        if self.folders.iter().any(|it| it.parent() == Some(folder)) {
            return true;
        }
        let is_keeping = |it: Description| it.is_keeping() && id_of(folder).is_none();
        let is_claimed = !has_recordings && Description::at(folder).is_some_and(is_keeping);
        self.without_any.extend(is_claimed.then(|| folder.into()));
        is_claimed
    }
}

/// What is needed here of a process's metadata.
#[derive(Deserialize)]
struct Description {
    #[serde(default)]
    process: ProcessInfo,
    #[serde(default)]
    run: RunDescription,
    devices: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunDescription {
    finished: bool,
    flight_recorder: Option<IgnoredAny>,
}

impl Description {
    fn at(folder: &Path) -> Option<Self> {
        sidecar::parse(&sidecar::beside(&Place::file(folder.join(meta::FILE_NAME)))?).ok()
    }

    /// A process without a device, such as a launcher, has nothing to save.
    fn is_keeping(&self) -> bool {
        self.run.flight_recorder.is_some() && !self.devices.is_empty()
    }
}

/// Adds the files of one snapshot to `finds`: the `wanted` one, that given by path, or the one
/// that [leads](layout::leading_snapshot).
///
/// Returns the ids of the others, the newest first. `root` stands for the inputs in messages.
pub fn choose(
    finds: &mut Finds,
    wanted: Option<&str>,
    root: &Path,
    recogniser: &mut Recogniser<'_>,
) -> Result<Vec<String>, FileError> {
    let SnapshotFinds { folders, named, without_any } = std::mem::take(&mut finds.snapshots);
    let mut by_id = BTreeMap::<&str, Vec<&PathBuf>>::new();
    for folder in &folders {
        by_id.entry(id_of(folder).unwrap_or_default()).or_default().push(folder);
    }
    let mut ids: Vec<&str> = by_id.keys().copied().collect();
    let leading = layout::leading_snapshot(&ids);
    ids.reverse();
    let wanted = wanted.map(|id| id.strip_prefix(layout::SNAPSHOT_PREFIX).unwrap_or(id));
    let newest_of_kind = |kind| ids.iter().copied().find(|id| layout::is_of_kind(id, kind));
    let wanted = wanted.map(|word| newest_of_kind(word).unwrap_or(word));
    let Some(id) = wanted.or(named.last().map(String::as_str)).or(leading) else {
        finds.unread.extend(without_any.iter().map(|folder| lacking(folder, None, root)));
        return Ok(Vec::new());
    };
    let chosen = by_id.get(id).ok_or_else(|| no_such_snapshot(root, id, &ids))?;
    if ids.len() > 1 && wanted.is_none() && named.len() != 1 {
        let which = if id == ids[0] { "the newest" } else { "the failure before the newest" };
        let message = format!("it has {} snapshots, and {which} is read: {id}", ids.len());
        let message = format!("{message}; --snapshot ID chooses another");
        finds.warnings.push(Warning::about(WarningKind::Input, root, message));
    }

    leave_out_other_recordings(finds);
    for folder in chosen {
        match search::search(folder, recogniser) {
            Ok(found) if found.files.is_empty() && found.unread.is_empty() => {
                finds.unread.push(without_recording(folder));
            }
            Ok(found) => finds.append(found),
            Err(error) => finds.unread.push(Unread::new(UnreadCause::Unreadable, error)),
        }
    }
    let with_it: BTreeSet<_> = chosen.iter().map(|it| process_folder(it)).collect();
    let processes = folders.iter().map(|it| process_folder(it));
    let processes: BTreeSet<_> = processes.chain(without_any.iter().map(|it| &**it)).collect();
    let mut ranks: BTreeSet<_> = finds.files.iter().filter_map(rank::stated).collect();
    for folder in processes.difference(&with_it) {
        let unread = lacking(folder, Some(id), root);
        // A process that was started again has left an earlier folder with the same rank.
        if unread.stated.is_none_or(|rank| ranks.insert(rank)) {
            finds.unread.push(unread);
        }
    }
    Ok(ids.into_iter().filter(|&other| other != id).map(Into::into).collect())
}

/// Recordings that merely lie in the same tree are of another time.
fn leave_out_other_recordings(finds: &mut Finds) {
    let others: Vec<_> = finds.files.extract_if(.., |it| !it.is_table() && !it.is_named).collect();
    if let Some(first) = others.first() {
        let count = counted(others.len() as u64, "recording");
        let message = format!("{count} outside the snapshot left out; give the path to read one");
        finds.warnings.push(Warning::about(WarningKind::Input, &first.place.path, message));
    }
}

/// The rank of a snapshot's folder that holds only the folders of other snapshots or processes.
fn without_recording(folder: &Path) -> Unread {
    let cause = "it is named as a snapshot, and has no recording of its own";
    let error = FileError::new(folder, cause, "give a folder inside it, or rename it");
    Unread::new(UnreadCause::Unreadable, error)
}

/// The rank of a process that lacks the snapshot `id`, where any other has one.
fn lacking(folder: &Path, id: Option<&str>, root: &Path) -> Unread {
    let description = Description::at(folder);
    let is_finished = description.as_ref().is_some_and(|it| it.run.finished);
    let (cause, remedy) = match id {
        Some(id) => (
            format!("its process has no snapshot {id}"),
            "see its log and its sk_meta.json for the cause, or choose another with --snapshot"
                .into(),
        ),
        None if is_finished => (
            "its process kept its records in memory, and ended without saving a snapshot".into(),
            format!("next time, run `skprof trigger {} --last` while it runs", root.display()),
        ),
        None => (
            "its process keeps its records in memory, and has saved no snapshot yet".into(),
            format!("save one with `skprof trigger {} --last`", root.display()),
        ),
    };
    let unread = Unread::new(UnreadCause::NoSnapshot, FileError::new(folder, cause, remedy));
    Unread { stated: description.and_then(|it| it.process.rank).or(unread.stated), ..unread }
}

fn no_such_snapshot(root: &Path, id: &str, ids: &[&str]) -> FileError {
    let newest = ids[..ids.len().min(LISTED_IDS)].join(", ");
    let remedy = match ids.len() {
        0 => "give the folder that `skprof record --keep` wrote to, or leave --snapshot out".into(),
        1..=LISTED_IDS => format!("choose one of {newest}"),
        all => format!("choose one of its {all}; the newest are {newest}"),
    };
    FileError::new(root, format!("it has no snapshot {id}"), remedy)
}
