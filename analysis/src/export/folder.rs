//! Exports that are a file for each recording, in a folder that other machines may share.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};

use super::plan::Plan;
use super::source::Source;
use super::{Exported, Subject};
use crate::Destination;
use crate::error::Failure;
use crate::output::Output;

/// Writes each recording to the file that `name` gives it within `root`.
pub fn write<S: Source>(
    plan: &Plan<'_, S>,
    root: &Path,
    name: impl Fn(&Subject<'_, S>) -> PathBuf + Sync,
    write: impl Fn(&mut Output, &Subject<'_, S>) -> Result<Exported, Failure> + Sync,
) -> Result<Exported, Failure> {
    if root.exists() && !root.is_dir() {
        return Err(
            FileError::new(root, "this export is a folder of files", "give -o a folder").into()
        );
    }
    fs::create_dir_all(root).cannot("create", root)?;
    plan.in_parallel(|subject| {
        let name = name(subject);
        create_folders(root, name.parent().unwrap_or(Path::new("")))?;
        plan.write_file(&Destination::Path(root.join(name)), |out| write(out, subject))
    })
}

/// Makes `root/inner`, and refuses a link on the way, which another user could have planted.
fn create_folders(root: &Path, inner: &Path) -> Result<(), FileError> {
    let mut folder = root.to_owned();
    for part in inner {
        folder.push(part);
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if folder.is_symlink() || !folder.is_dir() {
                    let remedy = "move it away or give -o another folder";
                    return Err(FileError::new(
                        folder,
                        "it is a link or a file, not a folder",
                        remedy,
                    ));
                }
            }
            made => made.cannot("create", &folder)?,
        }
    }
    Ok(())
}

/// The place of a recording's rows in a partitioned table, with a warning if it is shared.
///
/// The name is that of the recording, so a second export replaces the first and nobody else's.
#[cfg(feature = "parquet")]
pub fn partition<S: Source>(plan: &Plan<'_, S>, root: &Path, subject: &Subject<'_, S>) -> PathBuf {
    use crate::{Warning, WarningKind};

    let table = plan.options.table;
    let recording = subject.recording;
    let process = &recording.process;
    let start_ns = recording.span.unwrap_or_default().start.ns();
    let identity = format!("{:?} {:?} {start_ns}", process.host, process.run_id);
    let name = format!("part-{:08x}.parquet", crc32fast::hash(identity.as_bytes()));
    let folder = format!("{}/rank={}/device={}", table.name(), subject.rank, recording.device.id);
    let mut files = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
    let is_another = |file: fs::DirEntry| {
        file.file_name() != *name && file.path().extension().is_some_and(|it| it == "parquet")
    };
    if files.any(is_another) {
        let message = "it also holds another recording, which queries will add to this one; \
            give each run its own folder and each process its own RANK";
        plan.observer.warning(Warning::about(WarningKind::Output, &root.join(&folder), message));
    }
    Path::new(&folder).join(name)
}
