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
        let has_prefix = FOLDERS_THAT_ARE_READ.iter().any(|it| name.starts_with(it.as_bytes()));
        entry.depth() != 1 || has_prefix && entry.file_type().is_dir()
    };
    let walk = WalkDir::new(folder).min_depth(1).max_depth(2).follow_links(true);
    let entries = walk.sort_by_file_name().into_iter().filter_entry(is_read).flatten();
    of_files(entries.map(DirEntry::into_path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compilers_files_count_and_a_log_with_such_a_name_does_not() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("model_48")).unwrap();
        let is_noticed = |name: &str| {
            let before = beside(folder.path());
            fs::write(folder.path().join(name), "text").unwrap();
            beside(folder.path()) != before
        };
        assert_eq!(["model_48/scopes.log", "model_server.log"].map(is_noticed), [true, false]);
    }
}
