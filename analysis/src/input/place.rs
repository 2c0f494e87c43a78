//! Where an input's bytes are, and the ways to get at them.
#![allow(unsafe_code, reason = "mapping a file")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use skprof_formats::data::{FileError, IoContext};
use tempfile::{NamedTempFile, TempPath};

use super::content::{Content, Reading};

/// The start of each name that a recorder gives a device's file.
const RECORDER_PREFIXES: [&str; 4] =
    ["sk_prof_device_", "sk_event_dev_device_", "sk_capture_device_", "sk_gm_device_"];
const RECORDER_SUFFIXES: [&str; 4] = [".json", ".tmp.json", ".skcap", ".bin"];

/// A file, or what came through a pipe.
#[derive(Clone, Debug)]
pub struct Place {
    /// What the user calls it.
    pub path: PathBuf,
    /// A copy of what came through a pipe, which can be read only once.
    spool: Option<Arc<TempPath>>,
}

impl Place {
    pub fn file(path: PathBuf) -> Self {
        Self { path, spool: None }
    }

    /// Copies a pipe, or standard input for `-`, to a temporary file.
    pub fn pipe(path: &Path) -> Result<Self, FileError> {
        let mut spool = NamedTempFile::new().cannot("write into", &std::env::temp_dir())?;
        if path == Path::new("-") {
            copy(io::stdin(), path, spool.as_file_mut())?;
        } else {
            copy(File::open(path).cannot("read", path)?, path, spool.as_file_mut())?;
        }
        Ok(Self { path: path.into(), spool: Some(Arc::new(spool.into_temp_path())) })
    }

    /// The regular file to read.
    pub fn on_disk(&self) -> &Path {
        self.spool.as_deref().map_or(&self.path, |spool| spool)
    }

    pub fn is_pipe(&self) -> bool {
        self.spool.is_some()
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Its name without `.gz`.
    pub fn stem(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".gz").unwrap_or(&name).into()
    }

    /// The device of a file that still has the name that a recorder gave it.
    pub fn recorder_device(&self) -> Option<i32> {
        let stem = self.stem();
        let rest = RECORDER_PREFIXES.iter().find_map(|prefix| stem.strip_prefix(prefix))?;
        RECORDER_SUFFIXES.iter().find_map(|suffix| rest.strip_suffix(suffix)?.parse().ok())
    }

    /// Its unpacked bytes as a stream. See [`Content::open`] for the `allowance`.
    pub fn content(&self, allowance: u64) -> Result<Content, FileError> {
        Content::open(self.on_disk(), allowance).reading(&self.path)
    }

    /// Its unpacked bytes as a file, which is a temporary one if it is gzipped.
    pub fn unpacked(&self, allowance: u64) -> Result<File, FileError> {
        let content = self.content(allowance)?;
        if !content.is_gzipped() {
            return File::open(self.on_disk()).cannot("read", &self.path);
        }
        let mut file = tempfile::tempfile().cannot("write into", &std::env::temp_dir())?;
        copy(content, &self.path, &mut file)?;
        Ok(file)
    }

    /// Writes its unpacked bytes to a temporary file.
    pub fn unpack_into(&self, file: &mut File, allowance: u64) -> Result<(), FileError> {
        copy(self.content(allowance)?, &self.path, file)
    }

    /// Its unpacked bytes in memory.
    pub fn mapped(&self, allowance: u64) -> Result<Mmap, FileError> {
        let file = self.unpacked(allowance)?;
        // SAFETY: only dumps are mapped. A dump is written once and never changed in place.
        unsafe { Mmap::map(&file) }.cannot("map", &self.path)
    }

    /// The unpacked size that a gzip file's trailer states, modulo 4 GiB.
    pub fn stated_size(&self) -> io::Result<u64> {
        let file = File::open(self.on_disk())?;
        let mut size = [0; 4];
        file.read_exact_at(&mut size, file.metadata()?.len().saturating_sub(4))?;
        Ok(u32::from_le_bytes(size).into())
    }
}

/// Copies to a temporary file, and blames each error on the side that had it.
fn copy(mut from: impl Read, path: &Path, to: &mut File) -> Result<(), FileError> {
    let mut buffer = Vec::with_capacity(1 << 20);
    while from.by_ref().take(1 << 20).read_to_end(&mut buffer).reading(path)? > 0 {
        to.write_all(&buffer).cannot("write into", &std::env::temp_dir())?;
        buffer.clear();
    }
    Ok(())
}
