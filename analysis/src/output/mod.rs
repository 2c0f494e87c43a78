//! Outputs, which appear whole or not at all, and never replace an input.

mod reserve;

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::layout;
use tempfile::TempPath;

use self::reserve::Reservation;

/// Where an export, a report or a replay goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// A file, or a folder for an export of several files. A file appears whole or not at all, and
    /// never replaces an input. A pipe or a device is written to as it is.
    Path(PathBuf),
    /// The process's standard output.
    Stdout,
}

/// An unbuffered output. Dropping it without [`Output::commit`] leaves the old file alone.
pub struct Output {
    file: File,
    path: PathBuf,
    /// Where the bytes are until the commit. Streams have no such place.
    staging: Option<TempPath>,
    written: u64,
    reserved: Reservation,
}

impl Output {
    /// Opens a destination, unless that is one of the `inputs`.
    pub fn create<'a>(
        destination: &Destination,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self, FileError> {
        let Destination::Path(path) = destination else {
            let name = Path::new("-");
            let stdout = io::stdout().as_fd().try_clone_to_owned().cannot("write", name)?;
            return Ok(Self::direct(stdout.into(), name));
        };
        if let Ok(old) = fs::metadata(path) {
            if inputs.into_iter().any(|input| would_replace(path, &old, input)) {
                let cause = "the output is also an input";
                return Err(FileError::new(path, cause, "give -o another name"));
            }
            if old.is_dir() {
                return Err(FileError::new(path, "the output is a folder", "give -o a file name"));
            }
            if is_stream(path, &old) {
                let file = OpenOptions::new().append(true).open(path).cannot("write", path)?;
                return Ok(Self::direct(file, path));
            }
        }
        let folder =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::metadata(folder).cannot("write into", folder)?;
        let staged = tempfile::Builder::new()
            .prefix(".skprof-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        let (file, staging) = staged.cannot("write", path)?.into_parts();
        Ok(Self { staging: Some(staging), ..Self::direct(file, path) })
    }

    fn direct(file: File, path: &Path) -> Self {
        Self {
            file,
            path: path.into(),
            staging: None,
            written: 0,
            reserved: Reservation::default(),
        }
    }

    /// Puts the finished file in its place.
    pub fn commit(self) -> Result<(), FileError> {
        self.reserved.release(&self.file, self.written);
        match self.staging {
            Some(staging) => staging
                .persist(&self.path)
                .map_err(|failure| failure.error)
                .cannot("write", &self.path),
            None => Ok(()),
        }
    }
}

/// Whether the `old` file at `path` is `input`, or another file of the same recording. Those are
/// inputs too, though only the richest of them is read.
fn would_replace(path: &Path, old: &Metadata, input: &Path) -> bool {
    let is_old = |other: &Path| {
        fs::metadata(other).is_ok_and(|it| (it.dev(), it.ino()) == (old.dev(), old.ino()))
    };
    let recorded_name = path.file_name().filter(|name| layout::is_output(name.as_encoded_bytes()));
    is_old(input) || recorded_name.is_some_and(|name| is_old(&input.with_file_name(name)))
}

/// Pipes and devices such as /dev/null cannot be replaced. Other links are replaced, not followed.
fn is_stream(path: &Path, old: &Metadata) -> bool {
    let is_descriptor = path.starts_with("/dev/fd") || path == Path::new("/dev/stdout");
    let is_replaceable = old.is_file() || path.is_symlink();
    is_descriptor || !is_replaceable
}

impl Write for Output {
    /// Errors keep their kind, and name the file and the remedy.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.staging.is_some() {
            self.reserved.cover(&self.file, self.written + bytes.len() as u64);
        }
        let result = self.file.write(bytes).inspect(|&len| self.written += len as u64);
        let kind = result.as_ref().map_or_else(io::Error::kind, |_| io::ErrorKind::Other);
        result.cannot("write", &self.path).map_err(|error| io::Error::new(kind, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
