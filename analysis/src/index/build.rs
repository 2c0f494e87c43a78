//! Makes an index, from nothing or from that of the same capture when it was shorter.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use skprof_formats::data::{DeviceTime, FileError};

use super::file::{Block, HEAD, ResumePoint, Section, Trailer};
use super::origin::{Fingerprint, Origin};
use super::rows::RowCoder;
use super::{Index, Indexed};
use crate::measure::profile::Tallies;
use crate::measure::{Event, Launch, Launches};

/// A block ends once it is this large. It then fits in a core's cache, and has some 8,000 launches.
const BLOCK_BYTES: usize = if cfg!(test) { 2 << 10 } else { 512 << 10 };

/// Why there is no index.
pub enum BuildError {
    /// The recording cannot be read.
    Reading(FileError),
    /// The index cannot be written.
    Writing(io::Error),
}

impl From<FileError> for BuildError {
    fn from(error: FileError) -> Self {
        Self::Reading(error)
    }
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Writing(error)
    }
}

/// What an index is made of.
pub struct Builder<'a> {
    pub indexed: &'a Indexed,
    pub origin: Option<Origin>,
    /// An index whose resume point holds for the recording.
    pub outgrown: Option<&'a Index>,
    /// The size up to which it is worth adding tallies.
    pub most_bytes: u64,
}

impl Builder<'_> {
    /// Writes the index to an empty file, which messages call `path`.
    pub fn build(&self, file: File, path: &Path) -> Result<Index, BuildError> {
        let index = Index { file, path: path.into(), trailer: Trailer::default(), is_kept: false };
        let mut writer = Writer::new(index)?;
        writer.index.trailer.origin = self.origin;
        if let Some(outgrown) = self.outgrown {
            writer.copy_settled_blocks(outgrown)?;
        }
        self.scan(&mut writer)?;
        // A cancelled search for a cut looks like one that found none, and a piece is then missing.
        self.indexed.control.check(&self.indexed.path)?;
        self.add_tallies(&mut writer)?;
        let trailer = writer.index.trailer.to_bytes()?;
        writer.append(&trailer)?;
        Ok(writer.index)
    }

    fn scan(&self, writer: &mut Writer) -> Result<(), BuildError> {
        let Indexed { recording, pace, .. } = self.indexed;
        let resume_point = self.outgrown.and_then(|index| index.trailer.resume_point.as_ref());
        let from = resume_point.map(|resume_point| resume_point.checkpoint.clone());
        let mut written = Ok(());
        let launches = Launches::at(recording, *pace)?;
        let scanned = launches.scan_outlines(from, self.indexed.threads(), |event| {
            written = match event {
                Event::Outline(outline) => writer.add(outline),
                Event::Checkpoint(checkpoint) => writer.end_block().map(|()| {
                    writer.index.trailer.resume_point = Some(ResumePoint {
                        blocks: writer.index.trailer.blocks.len(),
                        fingerprint: Fingerprint::of(recording, checkpoint.depends_until),
                        checkpoint: *checkpoint,
                    });
                }),
            };
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written?;
        let lost_thread = || io::Error::other("a thread of the scan ended early");
        writer.index.trailer.scanned = scanned.ok_or_else(lost_thread)?;
        Ok(writer.end_block()?)
    }

    /// Tallies the blocks before the checkpoint, which a longer capture will have too.
    fn add_tallies(&self, writer: &mut Writer) -> Result<(), BuildError> {
        let index = &writer.index;
        let Some(resume_point) =
            index.trailer.resume_point.as_ref().filter(|_| writer.bytes < self.most_bytes)
        else {
            return Ok(());
        };
        let (earlier, tallied_blocks) = match self.outgrown {
            Some(outgrown) => outgrown.stored_tallies()?,
            None => (Tallies::default(), 0),
        };
        let blocks = tallied_blocks..resume_point.blocks;
        let tallies = index.tally(earlier, blocks, |_| true, self.indexed.threads())?;
        let bytes = postcard::to_stdvec(&tallies).map_err(io::Error::other)?;
        // The trailer grows by the place of the section.
        let trailer_bytes = index.trailer.to_bytes()?.len() + size_of::<Section>();
        if writer.bytes + (bytes.len() + trailer_bytes) as u64 <= self.most_bytes {
            writer.index.trailer.tallies = Some(writer.append(&bytes)?);
        }
        Ok(())
    }
}

/// An index in the making. What has been written of it can be read.
struct Writer {
    index: Index,
    bytes: u64,
    /// The block at hand.
    rows: Vec<u8>,
    coder: RowCoder,
    launches: u64,
    first_start: DeviceTime,
    last_start: DeviceTime,
}

impl Writer {
    fn new(index: Index) -> io::Result<Self> {
        let mut writer = Self {
            index,
            bytes: 0,
            rows: Vec::new(),
            coder: RowCoder::default(),
            launches: 0,
            first_start: DeviceTime::MAX,
            last_start: DeviceTime::ZERO,
        };
        writer.append(HEAD)?;
        Ok(writer)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Section> {
        if self.bytes + bytes.len() as u64 > super::largest_file() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.index.file.write_all(bytes)?;
        let at = self.bytes;
        self.bytes += bytes.len() as u64;
        Ok(Section { at, bytes: bytes.len() as u64, checksum: crc32fast::hash(bytes) })
    }

    fn copy_settled_blocks(&mut self, outgrown: &Index) -> Result<(), BuildError> {
        let settled =
            outgrown.trailer.resume_point.as_ref().map_or(0, |resume_point| resume_point.blocks);
        let mut buffer = Vec::new();
        for block in outgrown.trailer.blocks.iter().take(settled) {
            outgrown.read(block.rows, &mut buffer)?;
            let rows = self.append(&buffer)?;
            self.index.trailer.blocks.push(Block { rows, ..*block });
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, outline: &Launch<'_>) -> io::Result<()> {
        self.coder.put(outline, &mut self.rows);
        self.launches += 1;
        self.first_start = self.first_start.min(outline.start);
        self.last_start = self.last_start.max(outline.start);
        if self.rows.len() < BLOCK_BYTES { Ok(()) } else { self.end_block() }
    }

    fn end_block(&mut self) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut rows = std::mem::take(&mut self.rows);
        let block = Block {
            rows: self.append(&rows)?,
            launches: std::mem::take(&mut self.launches),
            first_start: std::mem::replace(&mut self.first_start, DeviceTime::MAX),
            last_start: std::mem::take(&mut self.last_start),
        };
        self.index.trailer.blocks.push(block);
        self.coder = RowCoder::default();
        rows.clear();
        self.rows = rows;
        Ok(())
    }
}
