//! The file behind `-o`: it appears whole or not at all, and is never one of the inputs.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::layout;
use tempfile::TempPath;

use crate::os::Reservation;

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
    /// Opens `path`, or standard output for `-`.
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self, FileError> {
        let stream = |file| Self {
            file,
            path: path.into(),
            staging: None,
            written: 0,
            reserved: Reservation::default(),
        };
        if path == Path::new("-") {
            return io::stdout()
                .as_fd()
                .try_clone_to_owned()
                .map(|fd| stream(fd.into()))
                .cannot("write", path);
        }
        if let Ok(old) = fs::metadata(path) {
            let is_old = |input: &Path| {
                fs::metadata(input).is_ok_and(|it| (it.dev(), it.ino()) == (old.dev(), old.ino()))
            };
            // A recording's other files are inputs too, though only the richest of them is read.
            let is_recorded =
                path.file_name().is_some_and(|name| layout::is_output(name.as_encoded_bytes()));
            let sibling = |input: &Path| input.with_file_name(path.file_name().unwrap_or_default());
            if inputs
                .into_iter()
                .any(|input| is_old(input) || is_recorded && is_old(&sibling(input)))
            {
                return Err(FileError::new(
                    path,
                    "the output is also an input",
                    "give -o another name",
                ));
            }
            if old.is_dir() {
                return Err(FileError::new(path, "the output is a folder", "give -o a file name"));
            }
            // Pipes and devices such as /dev/null cannot be replaced. Other links are replaced, not followed.
            let is_link = path.is_symlink();
            if path.starts_with("/dev/fd")
                || path == Path::new("/dev/stdout")
                || !(old.is_file() || is_link)
            {
                return OpenOptions::new()
                    .append(true)
                    .open(path)
                    .map(stream)
                    .cannot("write", path);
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
        Ok(Self { staging: Some(staging), ..stream(file) })
    }

    /// Puts the finished file in its place.
    pub fn commit(mut self) -> Result<(), FileError> {
        self.reserved.release(&self.file);
        match self.staging {
            Some(staging) => staging
                .persist(&self.path)
                .map_err(|failure| failure.error)
                .cannot("write", &self.path),
            None => Ok(()),
        }
    }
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
