//! Outputs, which appear whole or not at all, and never replace an input.

mod reserve;
mod staged;
mod terminal;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::layout;

use self::reserve::Reservation;
pub use self::staged::Staged;
use self::terminal::LineEscaper;
use crate::Control;

/// Where an export, a report or a replay goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// A file, or a folder for an export of several files. A file appears whole or not at all, and
    /// never replaces an input. A pipe or a device is written to as it is, and a terminal with its
    /// control characters escaped.
    Path(PathBuf),
    /// The process's standard output.
    Stdout,
}

/// An unbuffered output. Dropping it without [`Output::commit`] leaves the old file alone.
pub struct Output {
    file: File,
    path: PathBuf,
    /// Where the bytes are until the commit. Streams have no such place.
    staging: Option<Staged>,
    /// For a terminal.
    escaper: Option<LineEscaper>,
    written: u64,
    reserved: Reservation,
    /// Once this is cancelled, writes and the commit fail.
    pub control: Control,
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
        let folder = staged::folder_of(path);
        fs::metadata(folder).cannot("write into", folder)?;
        let staging = Staged::for_path(path).cannot("write", path)?;
        let file = staging.file().try_clone().cannot("write", path)?;
        Ok(Self { staging: Some(staging), ..Self::direct(file, path) })
    }

    fn direct(file: File, path: &Path) -> Self {
        Self {
            escaper: file.is_terminal().then(LineEscaper::default),
            file,
            path: path.into(),
            staging: None,
            written: 0,
            reserved: Reservation::default(),
            control: Control::default(),
        }
    }

    /// Puts the finished file in its place.
    pub fn commit(mut self) -> Result<(), FileError> {
        self.control.check(&self.path)?;
        if let Some(escaper) = &mut self.escaper {
            self.file.write_all(escaper.finish().as_bytes()).cannot("write", &self.path)?;
        }
        self.reserved.release(&self.file, self.written);
        self.staging.map_or(Ok(()), Staged::commit).cannot("write", &self.path)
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
        self.control.check(&self.path).map_err(io::Error::other)?;
        if self.staging.is_some() {
            self.reserved.cover(&self.file, self.written + bytes.len() as u64);
        }
        let result = match &mut self.escaper {
            Some(escaper) => {
                self.file.write_all(escaper.push(bytes).as_bytes()).map(|()| bytes.len())
            }
            None => self.file.write(bytes).inspect(|&len| self.written += len as u64),
        };
        let kind = result.as_ref().map_or_else(io::Error::kind, |_| io::ErrorKind::Other);
        result.cannot("write", &self.path).map_err(|error| io::Error::new(kind, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
