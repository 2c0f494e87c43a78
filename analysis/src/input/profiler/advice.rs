//! What to tell a user who gave a part of the profiler's output that is not read.

use std::path::Path;

use skprof_formats::data::FileError;

use super::folder::{Maker, ProfileFolder, best_table};
use super::names;
use crate::input::place::Place;
use crate::input::unread::{Unread, UnreadCause};

const ANY_TABLE: &str = "give the kernel_details.csv, the op_summary_*.csv or the database \
    (ascend_pytorch_profiler_*.db, msprof_*.db) that the profiler wrote beside it, or their folder";

/// The error for one of the profiler's files that holds no table of kernels.
pub fn other_file(place: &Place) -> FileError {
    let folder = ProfileFolder::around(place.folder());
    let table = match &folder {
        Some(folder) => best_table(&folder.path, true),
        None => best_table(&Path::new(".").join(place.folder()), false),
    };
    let remedy = match (table, folder) {
        (Some(table), _) => format!("give {}", table.display()),
        (None, Some(folder)) if !folder.has_output() => {
            format!("{}, and give that folder", parse(folder.maker, &folder.path))
        }
        (None, _) => ANY_TABLE.into(),
    };
    let cause = "it is one of the profiler's files that skprof does not read";
    FileError::new(&place.path, cause, remedy)
}

/// Whether a file that is no input is the profiler's, by its name or by where it lies.
pub fn is_other_file(place: &Place) -> bool {
    let name = place.stem();
    let is_input = names::is_table(&name) || place.recorder_device().is_some();
    names::is_other_file(&name) || !is_input && ProfileFolder::around(place.folder()).is_some()
}

/// The ranks of the folders in which no table was found.
pub fn without_tables(folders: &[ProfileFolder]) -> Vec<Unread> {
    let is_rank = |folder: &&ProfileFolder| folder.rank.is_some() || folder.device().is_some();
    let folders: Vec<_> = folders.iter().filter(is_rank).collect();
    let unparsed: Vec<_> = folders.iter().filter(|folder| !folder.has_output()).collect();
    let unread = |folder: &&ProfileFolder| {
        let path = &folder.path;
        let (cause, error) = if let Some(table) = best_table(path, true) {
            let cause = "its table of kernels is not in the part that was given";
            (
                UnreadCause::Unreadable,
                FileError::new(path, cause, format!("give {}", table.display())),
            )
        } else if folder.has_output() {
            let cause = "it has no kernel_details.csv, op_summary_*.csv or database of kernels";
            let remedy = "profile the NPU while the model runs, or copy the whole folder";
            (UnreadCause::Unreadable, FileError::new(path, cause, remedy))
        } else {
            // One command parses all the folders in a folder.
            let siblings = unparsed.iter().filter(|other| other.path.parent() == path.parent());
            let target = path.parent().filter(|_| siblings.count() > 1).unwrap_or(path);
            let cause = "the profiler's data is not parsed yet";
            (UnreadCause::NotParsed, FileError::new(path, cause, parse(folder.maker, target)))
        };
        Unread { device: folder.device(), ..Unread::new(cause, error).within(Some(folder)) }
    };
    folders.iter().map(unread).collect()
}

fn parse(maker: Maker, folder: &Path) -> String {
    let folder = crate::arguments::shell_word(folder);
    if maker == Maker::Msprof {
        format!("parse it with `msprof --export=on --output={folder}`")
    } else {
        let script = "import sys, torch_npu; torch_npu.profiler.profiler.analyse(sys.argv[1])";
        format!("parse it with `python3 -c '{script}' {folder}`")
    }
}
