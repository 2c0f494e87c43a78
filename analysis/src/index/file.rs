//! An index as a file. Only its trailer is held in memory.
//!
//! ```text
//! | magic 8 | version 8 | block of rows | block | ... | tallies? | trailer | its bytes u32 | its CRC u32 |
//! ```
//!
//! The trailer says where the other sections are, and has their checksums. The format is no promise:
//! the version is the checksum of the source, and any other build makes its own index.

use std::fs::File;
use std::io;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skprof_formats::data::{DeviceTime, FileError, Span};

use super::origin::{Fingerprint, Origin};
use super::rows::RowCoder;
use crate::measure::profile::Tallies;
use crate::measure::{Checkpoint, Launch, Scanned};
use crate::threads;
use crate::varint::Numbers;

pub const HEAD: &[u8] = concat!("SKINDEX\n", env!("SKPROF_SOURCE_CHECKSUM")).as_bytes();
const FOOT_BYTES: u64 = 8;
/// Sections are checked in pieces of this size.
const CHECK_BYTES: usize = 256 << 10;

/// Some bytes of the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Section {
    pub at: u64,
    pub bytes: u64,
    pub checksum: u32,
}

/// Some thousands of launches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Block {
    pub rows: Section,
    pub launches: u64,
    /// The earliest and the latest of their starts.
    pub first_start: DeviceTime,
    pub last_start: DeviceTime,
}

/// Where the index of a longer recording can go on from.
#[derive(Serialize, Deserialize)]
pub struct ResumePoint {
    /// The blocks before the checkpoint.
    pub blocks: usize,
    /// Of the recording, as far as the checkpoint depends on it.
    pub fingerprint: Fingerprint,
    pub checkpoint: Checkpoint,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trailer {
    /// `None` if the recording is no file of its own.
    pub origin: Option<Origin>,
    pub blocks: Vec<Block>,
    pub scanned: Scanned,
    pub resume_point: Option<ResumePoint>,
    /// Of the blocks before the checkpoint, if there is room for them.
    pub tallies: Option<Section>,
}

/// An open index.
pub struct Index {
    pub(super) file: File,
    /// What messages call it.
    pub(super) path: PathBuf,
    pub(super) trailer: Trailer,
    /// It has a name, under which it will be found again.
    pub(super) is_kept: bool,
}

impl Trailer {
    /// The end of the file.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let checksum = crc32fast::hash(&bytes);
        bytes.extend(length.to_le_bytes());
        bytes.extend(checksum.to_le_bytes());
        Ok(bytes)
    }

    fn read(file: &File) -> Option<Self> {
        let read = |at: u64, bytes: u64| {
            let mut buffer = vec![0; bytes as usize];
            file.read_exact_at(&mut buffer, at).ok().map(|()| buffer)
        };
        if read(0, HEAD.len() as u64)? != HEAD {
            return None;
        }
        let foot_at = file.metadata().ok()?.len().checked_sub(FOOT_BYTES)?;
        let foot = read(foot_at, FOOT_BYTES)?;
        let length = u64::from(u32::from_le_bytes(*foot.first_chunk()?));
        let bytes = read(foot_at.checked_sub(length)?, length)?;
        let is_sound = crc32fast::hash(&bytes) == u32::from_le_bytes(*foot.last_chunk()?);
        is_sound.then(|| postcard::from_bytes(&bytes).ok())?
    }
}

impl Index {
    /// Reads the trailer. `None` unless that is sound, and of this version.
    pub(super) fn open(path: &Path) -> Option<Self> {
        let file = super::open_plain_file(path)?;
        Some(Self { trailer: Trailer::read(&file)?, file, path: path.into(), is_kept: true })
    }

    /// Whether the checksums of all its sections hold.
    pub(super) fn is_sound(&self, threads: usize) -> bool {
        let rows = self.trailer.blocks.iter().map(|block| block.rows);
        let sections: Vec<Section> = rows.chain(self.trailer.tallies).collect();
        let threads = threads.min(sections.len());
        let check_share = |first: usize| {
            let mut buffer = vec![0; CHECK_BYTES];
            let mut own = sections.iter().skip(first).step_by(threads);
            own.all(|section| self.checksum(section, &mut buffer).ok() == Some(section.checksum))
        };
        !threads::map(0..threads, check_share).contains(&false)
    }

    fn checksum(&self, section: &Section, buffer: &mut [u8]) -> io::Result<u32> {
        let mut checksum = crc32fast::Hasher::new();
        for done in (0..section.bytes).step_by(buffer.len()) {
            let length = (section.bytes - done).min(buffer.len() as u64);
            let piece = &mut buffer[..length as usize];
            self.file.read_exact_at(piece, section.at.saturating_add(done))?;
            checksum.update(piece);
        }
        Ok(checksum.finalize())
    }

    pub(super) fn read(&self, section: Section, into: &mut Vec<u8>) -> Result<(), FileError> {
        into.resize(section.bytes as usize, 0);
        let refuse = |cause: String| FileError::new(&self.path, cause, "ask again");
        let read = self.file.read_exact_at(into, section.at);
        read.map_err(|error| refuse(format!("cannot read the index: {error}")))?;
        if crc32fast::hash(into) != section.checksum {
            return Err(refuse("another program wrote over the index while it was read".into()));
        }
        Ok(())
    }

    /// What the scan knew at its end.
    pub fn scanned(&self) -> &Scanned {
        &self.trailer.scanned
    }

    /// Visits every outline in order of start.
    pub fn scan(&self, visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>) -> Result<(), FileError> {
        self.scan_from(0, visit)
    }

    /// The same from some block on.
    pub(super) fn scan_from(
        &self,
        first_block: usize,
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let mut buffer = Vec::new();
        for block in &self.trailer.blocks[first_block..] {
            self.read(block.rows, &mut buffer)?;
            if self.visit_rows(&buffer, |outline| visit(outline)).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Visits the outlines in one block's bytes.
    #[inline]
    pub(super) fn visit_rows<'a>(
        &self,
        rows: &'a [u8],
        mut visit: impl FnMut(&Launch<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut rows = Numbers(rows);
        let mut coder = RowCoder::default();
        while let Some(outline) = coder.take(&mut rows, &self.scanned().superkernels) {
            visit(&outline)?;
        }
        ControlFlow::Continue(())
    }

    /// The tallies that it stores, and the number of blocks that they are of.
    pub(super) fn stored_tallies(&self) -> Result<(Tallies, usize), FileError> {
        let (Some(section), Some(resume_point)) =
            (self.trailer.tallies, &self.trailer.resume_point)
        else {
            return Ok(Default::default());
        };
        let mut bytes = Vec::new();
        self.read(section, &mut bytes)?;
        Ok(postcard::from_bytes(&bytes).map(|it| (it, resume_point.blocks)).unwrap_or_default())
    }

    /// The blocks that may have a launch which starts in a span.
    pub(super) fn blocks_in(&self, starts: Span) -> Range<usize> {
        let blocks = &self.trailer.blocks;
        let meets = |it: &Block| it.first_start <= starts.end && it.last_start >= starts.start;
        let first = blocks.iter().position(meets).unwrap_or(0);
        first..blocks.iter().rposition(meets).map_or(0, |last| last + 1)
    }
}
