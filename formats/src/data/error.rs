//! The error of anything to do with a user's file.

use std::io;
use std::path::{Path, PathBuf};

/// A file, what is wrong with it, and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {cause}; {remedy}", path.display())]
pub struct FileError {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong, with no full stop.
    pub cause: String,
    /// What to do, in the imperative, with no full stop.
    pub remedy: String,
}

impl FileError {
    /// An error about `path`.
    pub fn new(
        path: impl AsRef<Path>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { path: path.as_ref().into(), cause: cause.into(), remedy: remedy.into() }
    }
}

/// Turns an I/O error into a [`FileError`].
pub trait IoContext<T> {
    /// Says that we cannot `verb` (such as `read`) the file at `path`.
    fn cannot(self, verb: &str, path: &Path) -> Result<T, FileError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T, FileError> {
        use io::ErrorKind::*;
        self.map_err(|error| {
            let remedy = match error.kind() {
                NotFound | NotADirectory | IsADirectory => "check the path",
                PermissionDenied | ReadOnlyFilesystem => {
                    "check its permissions or choose another place"
                }
                StorageFull | QuotaExceeded | FileTooLarge => {
                    "free some space or choose another disk"
                }
                AlreadyExists => "move it away or choose another place",
                _ if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    "raise the limit on open files"
                }
                _ => "check the file and its disk",
            };
            FileError::new(path, format!("cannot {verb} it: {error}"), remedy)
        })
    }
}
