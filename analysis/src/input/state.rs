//! Numbers that change whenever a file does that a question may read.

use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::index::{Stamp, hash_of};

/// Beside a capture: the folders of the compiler, and of the profiler's clocks.
const FOLDERS_THAT_ARE_READ: [&str; 3] = ["model_", "device_", "host"];

pub fn of_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    let stamp = |path: &Path| hash_of((path, fs::metadata(path).ok().as_ref().map(Stamp::of)));
    hash_of(Vec::from_iter(paths.into_iter().map(|path| stamp(path.as_ref()))))
}

/// Of what is read beside the recordings in a folder.
pub fn beside(folder: &Path) -> u64 {
    let is_read = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() != 1 || FOLDERS_THAT_ARE_READ.iter().any(|it| name.starts_with(it.as_bytes()))
    };
    let walk = WalkDir::new(folder).min_depth(1).max_depth(2).follow_links(true);
    let entries = walk.sort_by_file_name().into_iter().filter_entry(is_read).flatten();
    of_files(entries.map(DirEntry::into_path))
}
