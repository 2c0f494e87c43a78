//! An output folder that is this run's alone, and the two ways in which we write files there.
//!
//! Every file is created exclusively, which also refuses a symbolic link planted under its name.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::{layout, meta, trigger};

use crate::os::{self, lock};

const MOST_RUNS_IN_A_FOLDER: u32 = 100_000;
/// Bytes that are copied between two signs of progress.
const COPY_PIECE_BYTES: u64 = 4 << 20;

/// A folder in which we created `sk_meta.json`. If it has to move, so do its clones.
#[derive(Clone, Debug)]
pub struct Folder {
    wanted: PathBuf,
    path: Arc<Mutex<PathBuf>>,
}

/// What [`Folder::keep`] has found.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    /// It has our metadata.
    Intact,
    /// That had been removed, and is there again.
    Renewed,
    /// Another process has the folder now, so we have a new one.
    Moved,
}

/// Creates a file under a name that is free.
pub fn create(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).open(path)?;
    if file.as_raw_fd() > libc::STDERR_FILENO {
        return Ok(file);
    }
    leave_standard_descriptor(file).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Moves a new file off the descriptor of a standard stream that the host has closed. Whatever the
/// process prints would go into it.
fn leave_standard_descriptor(file: File) -> io::Result<File> {
    // A clone gets a descriptor above those three.
    let mut moved = file.try_clone()?;
    drop(file);
    // Another thread may have printed already.
    moved.set_len(0)?;
    moved.rewind()?;
    Ok(moved)
}

/// Writes a hidden file beside `path`, and hands it to `place` to give it that name.
fn stage(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
    place: fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<File> {
    let staged =
        path.with_file_name(format!(".skprof-{}-{:x}", os::thread_id(), os::host_time().ns()));
    let mut file = create(&staged)?;
    let result = os::without_io_signals(|| write(&mut file)).and_then(|()| place(&staged, path));
    // It is gone already if it was renamed.
    let _ = fs::remove_file(&staged);
    result.map(|()| file)
}

/// Creates a file that has its content from the moment that it has its name.
pub fn create_whole(path: &Path, content: &[u8]) -> io::Result<File> {
    // A link fails if the name is taken, but not every file system has links.
    let place = |staged: &Path, path: &Path| {
        if fs::hard_link(staged, path).is_ok() {
            return Ok(());
        }
        create(path)?;
        fs::rename(staged, path)
    };
    stage(path, |file| file.write_all_at(content, 0), place)
}

/// Whether this metadata names a run, and not the given one.
fn is_of_another_run(meta: &Path, run_id: &str) -> bool {
    meta::run_id_in(meta).is_some_and(|found| found != run_id)
}

impl Folder {
    /// Takes `wanted`, or a new folder inside it if another run has been there, by creating
    /// `sk_meta.json` with this content.
    pub fn claim(wanted: &Path, first_meta: &[u8]) -> Result<Self, FileError> {
        // The application may change its working folder later.
        let wanted = std::path::absolute(wanted).cannot("use", wanted)?;
        let pid = std::process::id();
        for attempt in 0..MOST_RUNS_IN_A_FOLDER {
            let folder = match attempt {
                0 => wanted.clone(),
                1 => wanted.join(pid.to_string()),
                _ => wanted.join(format!("{pid}-{attempt}")),
            };
            let claimed = Self::try_claim(&folder, folder == wanted, first_meta);
            let is_taken =
                matches!(&claimed, Err(error) if error.kind() == ErrorKind::AlreadyExists);
            // If `wanted` is a file, no name inside it will do better.
            if is_taken && wanted.is_dir() {
                continue;
            }
            claimed.cannot("write into", &folder)?;
            return Ok(Self { wanted, path: Arc::new(folder.into()) });
        }
        Err(FileError::new(
            wanted,
            "it holds too many earlier runs",
            "remove some or set SKPROF_DIR",
        ))
    }

    fn try_claim(folder: &Path, may_exist: bool, first_meta: &[u8]) -> io::Result<()> {
        fs::DirBuilder::new().recursive(may_exist).create(folder)?;
        if fs::read_dir(folder)?
            .flatten()
            .any(|entry| layout::is_output(entry.file_name().as_bytes()))
        {
            return Err(ErrorKind::AlreadyExists.into());
        }
        create_whole(&folder.join(meta::FILE_NAME), first_meta).map(drop)
    }

    /// Gives up a folder in which nothing has been recorded, so that it can be claimed again.
    pub fn release(&self) {
        // If it stays, the next claim gets a folder inside this one.
        let _ = fs::remove_file(self.path().join(meta::FILE_NAME));
    }

    /// Where it is.
    pub fn path(&self) -> PathBuf {
        lock(&self.path).clone()
    }

    /// Makes sure that the folder is still that of the run with this id. Someone may have wiped it.
    pub fn keep(&self, run_id: &str, blank_meta: impl Fn() -> Vec<u8>) -> Result<Claim, FileError> {
        let folder = self.path();
        let meta = folder.join(meta::FILE_NAME);
        if trigger::is_absent(&meta) {
            match fs::create_dir_all(&folder).and_then(|()| create_whole(&meta, &blank_meta())) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => return created.map(|_| Claim::Renewed).cannot("write into", &folder),
            }
        }
        if !is_of_another_run(&meta, run_id) {
            return Ok(Claim::Intact);
        }
        let moved = Self::claim(&self.wanted, &blank_meta())?;
        let mut path = lock(&self.path);
        if *path != folder {
            // Another thread of ours was quicker.
            drop(path);
            moved.release();
            return Ok(Claim::Intact);
        }
        *path = moved.path();
        Ok(Claim::Moved)
    }

    /// Writes a file that appears whole, in place of any earlier one of ours.
    pub fn replace(
        &self,
        name: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<File, FileError> {
        let path = self.path().join(name);
        stage(&path, write, |staged, path| fs::rename(staged, path)).cannot("write", &path)
    }

    /// Creates a file that grows, and is valid at all times.
    pub fn create_growing(
        &self,
        name: &str,
        content: &[u8],
        tail: &'static [u8],
    ) -> Result<GrowingFile, FileError> {
        let path = self.path().join(name);
        let file = create_whole(&path, &[content, tail].concat()).cannot("create", &path)?;
        Ok(GrowingFile {
            file,
            identity: identity_at(&path),
            path,
            len: content.len() as u64,
            tail,
            reserved: os::Reservation::default(),
        })
    }
}

/// The device and the number of what has this name.
fn identity_at(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata().ok().map(|named| (named.dev(), named.ino()))
}

/// A file whose content is followed by a tail, such as a closing bracket.
pub struct GrowingFile {
    file: File,
    /// As its path gave it when it was new. On some file systems the descriptor gives another.
    identity: Option<(u64, u64)>,
    path: PathBuf,
    len: u64,
    tail: &'static [u8],
    reserved: os::Reservation,
}

impl GrowingFile {
    /// The bytes before the tail.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Writes `bytes`, which end in `tail`, over the old tail. On failure the file is as before.
    pub fn append(&mut self, bytes: &[u8], tail: &'static [u8]) -> Result<(), FileError> {
        let written = os::without_io_signals(|| {
            self.reserved.cover(&self.file, self.len + bytes.len() as u64);
            self.file.write_all_at(bytes, self.len)
        });
        if written.is_ok() {
            self.len += (bytes.len() - tail.len()) as u64;
            self.tail = tail;
        } else {
            // This needs no new space. If it fails all the same, readers salvage the whole events.
            let _ = os::without_io_signals(|| {
                self.file.write_all_at(self.tail, self.len)?;
                self.file.set_len(self.len + self.tail.len() as u64)
            });
        }
        written.cannot("write", &self.path)
    }

    /// Whether it has been removed, moved away or cut short by someone else.
    pub fn is_gone(&self) -> bool {
        trigger::is_absent(&self.path) || self.is_in_place() == Some(false) || self.is_cut()
    }

    /// `None` if that cannot be found out. While the file is open, no other can have its number.
    fn is_in_place(&self) -> Option<bool> {
        Some(self.identity? == identity_at(&self.path)?)
    }

    fn is_cut(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() < self.len)
    }

    /// Removes it, unless another file has its name by now.
    pub fn remove(&self) {
        if self.is_in_place() == Some(true) {
            // If it stays, the next attempt to create it says so.
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Gives back the space that was reserved for growth.
    pub fn trim(&mut self) {
        self.reserved.release(&self.file);
    }

    /// Takes bytes off the end of a file that has no tail.
    pub fn shorten(&mut self, bytes: u64) {
        if self.file.set_len(self.len - bytes).is_ok() {
            self.len -= bytes;
        }
    }

    /// Copies the content from `offset` on, calling `progress` now and then.
    pub fn copy_from(&self, offset: u64, out: &mut File, progress: &dyn Fn()) -> io::Result<()> {
        let mut file = &self.file;
        file.seek(io::SeekFrom::Start(offset))?;
        let mut left = self.len.saturating_sub(offset);
        while left > 0 {
            let copied = io::copy(&mut file.take(left.min(COPY_PIECE_BYTES)), out)?;
            if copied == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            left -= copied;
            progress();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_used_folder_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("sk_prof_device_0.json"), "stock").unwrap();
        let [first, second] =
            [b"1", b"2"].map(|content| Folder::claim(root.path(), content).unwrap());
        assert_eq!(
            [&first, &second].map(|folder| fs::read(folder.path().join("sk_meta.json")).unwrap()),
            [b"1", b"2"]
        );
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 3);
        assert_eq!(fs::read(root.path().join("sk_prof_device_0.json")).unwrap(), b"stock");
    }

    #[test]
    fn nothing_is_written_through_a_planted_link() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder::claim(&root.path().join("out"), b"").unwrap();
        let victim = root.path().join("victim");
        fs::write(&victim, "safe").unwrap();
        for name in ["grows", "replaced"] {
            std::os::unix::fs::symlink(&victim, folder.path().join(name)).unwrap();
        }
        assert!(folder.create_growing("grows", b"x", b"").is_err());
        folder.replace("replaced", |file| file.write_all_at(b"new", 0)).unwrap();
        assert_eq!(fs::read(victim).unwrap(), b"safe");
    }

    #[test]
    fn a_file_in_the_way_is_an_error_that_names_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(Folder::claim(file.path(), b"").unwrap_err().path, file.path());
    }
}
