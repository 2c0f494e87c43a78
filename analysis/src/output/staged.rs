//! A file that has no name until it is whole, so that nothing stays if the process is killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".skprof-";
/// Before the umask.
const MODE: u32 = 0o666;

pub struct Staged {
    file: File,
    path: PathBuf,
    /// Some file systems, such as NFS, have no files without a name.
    hidden_name: Option<TempPath>,
}

impl Staged {
    /// An empty file that can be read and written, and that a commit puts at `path`.
    pub fn for_path(path: &Path) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let nameless = open(folder_of(path), flags, Mode::from_raw_mode(MODE)).map(File::from);
        if let Some(file) = nameless.ok().filter(|file| fs::metadata(link_to(file)).is_ok()) {
            return Ok(Self { file, path: path.into(), hidden_name: None });
        }
        let permissions = Permissions::from_mode(MODE);
        let named =
            Builder::new().prefix(PREFIX).permissions(permissions).tempfile_in(folder_of(path));
        let (file, hidden_name) = named?.into_parts();
        Ok(Self { file, path: path.into(), hidden_name: Some(hidden_name) })
    }

    /// Whether it is the name that one has on a file system without nameless files.
    pub fn is_hidden_name(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts it in the place of whatever has its path.
    pub fn commit(self) -> io::Result<()> {
        // A link cannot replace a file, as a rename does.
        let link =
            |name: &Path| Ok(linkat(CWD, link_to(&self.file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        let hidden_name = match self.hidden_name {
            Some(name) => name,
            None => {
                Builder::new().prefix(PREFIX).make_in(folder_of(&self.path), link)?.into_temp_path()
            }
        };
        hidden_name.persist(&self.path).map_err(|failure| failure.error)
    }
}

/// The folder that a path lies in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one path by which a user without privileges can give a nameless file a name.
fn link_to(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
