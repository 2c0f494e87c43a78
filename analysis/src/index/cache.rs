//! The folder of indexes. Any number of processes use it at once, with no lock.
//!
//! A file appears whole, by a rename, and is never written to again. So a reader that has one open
//! is not harmed when it is replaced or removed.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::origin::Origin;
use super::{EXTENSION, is_index, open_plain_file};
use crate::OpenOptions;
use crate::output::Staged;

/// Of a file with the hash of the origin that a capture had when it was last found undamaged.
const CHECKED: &str = "checked";
const ANSWER: &str = "answer";
/// What the smallest file is taken to cost.
const LEAST_FILE_BYTES: u64 = 4096;

/// A staged file that has not been written to for this long has lost its process.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    pub most_bytes: u64,
}

impl Cache {
    /// `None` if the options ask for none.
    pub fn of(options: &OpenOptions) -> Option<Self> {
        let folder = options.cache.as_ref()?.join("index");
        Some(Self { folder, most_bytes: options.cache_bytes })
    }

    fn path_of(&self, subject: impl Hash, extension: &str) -> PathBuf {
        self.folder.join(format!("{:016x}.{extension}", hash_of(subject)))
    }

    /// Where the index of a capture is, by whichever path that was reached.
    pub fn place_of(&self, capture: &Path) -> PathBuf {
        self.path_of(capture.canonicalize().unwrap_or_else(|_| capture.into()), EXTENSION)
    }

    /// Where one of the answers is about the run that begins with a capture.
    pub fn place_of_answer(&self, capture: &Path, number: u64) -> PathBuf {
        self.path_of((self.place_of(capture), number), ANSWER)
    }

    /// A new file that will be at `place`. Others may not look at what the user has recorded.
    pub fn stage(&self, place: &Path) -> io::Result<Staged> {
        self.create_folder()?;
        Staged::for_path(place)
    }

    fn create_folder(&self) -> io::Result<()> {
        if let Some(root) = self.folder.parent().filter(|root| !root.exists()) {
            fs::create_dir_all(root)?;
            // Other users' workers load the preload from there, whatever our umask is.
            fs::set_permissions(root, Permissions::from_mode(0o755))?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)
    }

    fn place_of_check(&self, capture: &Path) -> PathBuf {
        self.place_of(capture).with_extension(CHECKED)
    }

    pub fn has_checked(&self, capture: &Path, origin: &Origin) -> bool {
        let Some(file) = open_plain_file(&self.place_of_check(capture)) else { return false };
        note_use(&file);
        let mut noted = [0; size_of::<u64>()];
        file.read_exact_at(&mut noted, 0).is_ok() && u64::from_le_bytes(noted) == hash_of(origin)
    }

    pub fn note_checked(&self, capture: &Path, origin: &Origin) {
        // Without it the capture is only checked again.
        let _ = self.stage(&self.place_of_check(capture)).and_then(|staged| {
            staged.file().write_all_at(&hash_of(origin).to_le_bytes(), 0)?;
            staged.commit()
        });
        self.trim();
    }

    /// Removes the files that were used longest ago, until the rest are within the bound.
    pub fn trim(&self) {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let Ok(file) = entry.metadata() else { continue };
            let Ok(used) = file.modified() else { continue };
            if is_index(&path) || path.extension().is_some_and(|it| it == CHECKED || it == ANSWER) {
                files.push((used, file.len().max(LEAST_FILE_BYTES), path));
            } else if Staged::is_hidden_name(&path)
                && used.elapsed().is_ok_and(|it| it > ABANDONED_AFTER)
            {
                let _ = fs::remove_file(path);
            }
        }
        files.sort_unstable();
        let mut total_bytes = 0u64;
        for (_, bytes, path) in files.iter().rev() {
            total_bytes = total_bytes.saturating_add(*bytes);
            if total_bytes > self.most_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Makes a file of the cache the last to be removed.
pub fn note_use(file: &File) {
    // A cache that cannot be written is not trimmed either.
    let _ = file.set_modified(SystemTime::now());
}

/// A hash that is the same in every process.
pub fn hash_of(subject: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(subject)
}
