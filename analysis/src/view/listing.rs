//! The files under some paths at one time, by which a change is noticed.
//!
//! They are polled, since a shared disk tells nobody of what another machine writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::index::Stamp;

pub struct Listing(BTreeMap<PathBuf, Stamp>);

impl Listing {
    /// Like a search for inputs, it follows links and passes over hidden names.
    pub fn of(paths: &[PathBuf]) -> Self {
        let is_visible = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let walk =
            |path| WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_visible);
        let stamp = |entry: DirEntry| {
            let file = entry.metadata().ok().filter(|it| it.is_file())?;
            Some((entry.into_path(), Stamp::of(&file)))
        };
        Self(paths.iter().flat_map(walk).flatten().filter_map(stamp).collect())
    }

    /// Whether a file has come or gone, or one that `is_read` has changed.
    ///
    /// Any other file may be a log, or an input that had too little in it to be recognised. It
    /// counts each time that it doubles.
    pub fn differs_from(&self, other: &Self, is_read: impl Fn(&Path) -> bool) -> bool {
        let scale = |stamp: &Stamp| stamp.bytes.checked_ilog2();
        let has_changed = |(path, stamp): (&PathBuf, &Stamp)| match other.0.get(path) {
            Some(earlier) => earlier != stamp && (is_read(path) || scale(earlier) != scale(stamp)),
            None => true,
        };
        self.0.len() != other.0.len() || self.0.iter().any(has_changed)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_input_counts_at_every_change_and_a_log_when_it_doubles() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().to_owned()];
        let is_noticed = |name: &str, bytes: usize| {
            let before = Listing::of(&paths);
            fs::write(folder.path().join(name), vec![0; bytes]).unwrap();
            Listing::of(&paths).differs_from(&before, |path| path.ends_with("input"))
        };
        assert!(is_noticed("input", 1100) && is_noticed("input", 1101));
        assert!(is_noticed("log", 1100) && !is_noticed("log", 1101) && is_noticed("log", 2200));
        assert!(!is_noticed(".hidden", 1));
    }
}
