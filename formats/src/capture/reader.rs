//! Opens a capture, whole, cut, damaged or still growing.
//!
//! Opening reads each chunk's header and the small chunks. Records are checked and decoded only
//! when a scan wants their time. The file is not mapped: its writer may truncate it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::{ControlFlow, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use zerocopy::{FromBytes, IntoBytes};

use super::chunk::{FileHeader, HEADER_BYTES, Header, Identity, MAGIC, SYNC, VERSION, kind};
use super::revisions::Revisions;
use super::runs::Runs;
use super::{calls, host};
use crate::data::*;

const FIRST_CHUNK: u64 = size_of::<FileHeader>() as u64;
/// The largest chunk of records, 12 times what the recorder writes.
const MAX_RECORDS_BYTES: u32 = 4 << 20;
/// The largest other chunk, before and after decompression.
const MAX_CHUNK_BYTES: u32 = 256 << 20;
/// The most that all names, gaps, windows and anchors may decompress to.
const MAX_NOTES_BYTES: u64 = 1 << 30;

/// Where a capture's bytes are.
pub trait Storage: Send + Sync + 'static {
    /// The number of bytes now.
    fn size(&self) -> io::Result<u64>;
    /// Fills `into` from `offset`.
    fn fill(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
}

impl Storage for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn fill(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }
}

impl Storage for Vec<u8> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn fill(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(offset as usize..).unwrap_or_default(), into)
    }
}

fn header_in(bytes: &[u8]) -> Option<Header> {
    let (header, _) = Header::read_from_prefix(bytes).ok()?;
    (header.sync == SYNC && header.crc == header.own_crc()).then_some(header)
}

/// The first sound header anywhere in `bytes`, and its offset.
fn first_header_in(bytes: &[u8]) -> Option<(usize, Header)> {
    let mut offsets = memchr::memmem::find_iter(bytes, &SYNC);
    offsets.find_map(|offset| Some((offset, header_in(&bytes[offset..])?)))
}

/// Whether a file that starts with these bytes is a capture, or else an archive that holds one.
pub fn looks_like(head: &[u8]) -> bool {
    let shared = head.len().min(MAGIC.len());
    let has_magic = shared > 0 && head[..shared] == MAGIC[..shared];
    // The start may be what is damaged.
    has_magic || first_header_in(head).is_some()
}

#[derive(Clone, Copy)]
struct Chunk {
    payload_at: u64,
    header: Header,
}

struct Chunks<S> {
    path: PathBuf,
    storage: S,
    records: Vec<Chunk>,
    host: Vec<Chunk>,
    revisions: Revisions,
}

/// Opens the capture at `path`, whose bytes are in `storage`.
pub fn open(path: &Path, storage: impl Storage) -> Result<Recording, FileError> {
    let size = storage.size().cannot("read", path)?;
    let mut chunks = Chunks::new(path, storage);
    let mut notes = Notes::default();
    let mut head = [0; FIRST_CHUNK as usize];
    if size >= FIRST_CHUNK {
        chunks.storage.fill(0, &mut head).cannot("read", path)?;
        let FileHeader { version, .. } = zerocopy::transmute!(head);
        if FileHeader::new(version).as_bytes() != head {
            notes.damaged_bytes += FIRST_CHUNK;
        } else if version > VERSION {
            return Err(FileError::new(
                path,
                format!(
                    "it is a capture of version {version}, and this skprof reads up to {VERSION}"
                ),
                "upgrade skprof",
            ));
        }
    }

    let mut at = FIRST_CHUNK;
    let mut closed = false;
    // For each stretch of unreadable bytes, the number of chunks of records before it.
    let mut holes = Vec::new();
    while let Some((found_at, header)) = chunks.next_header(at, size)? {
        if found_at > at {
            notes.damaged_bytes += found_at - at;
            holes.push(chunks.records.len());
        }
        let chunk = Chunk { payload_at: found_at + HEADER_BYTES as u64, header };
        at = chunk.payload_at + u64::from(header.len);
        closed = header.kind == kind::END;
        if at > size {
            break;
        }
        match header.kind {
            kind::RECORDS => chunks.records.push(chunk),
            kind::HOST | kind::CALLS => chunks.host.push(chunk),
            kind::IDENTITY..=kind::ANCHOR | kind::SNAPSHOT => {
                let plain = chunks.decompress(&chunk)?;
                notes.plain_bytes += plain.as_ref().map_or(0, Vec::len) as u64;
                if notes.plain_bytes > MAX_NOTES_BYTES {
                    return Err(FileError::new(
                        path,
                        "its names and gaps are over the limit of 1 GiB",
                        "record a shorter window",
                    ));
                }
                if plain.and_then(|json| notes.add(&chunk, &json)).is_none() {
                    notes.damaged_bytes += u64::from(header.len);
                    // Gaps are the only notes whose loss could make missing records look present.
                    if header.kind == kind::GAPS {
                        holes.push(chunks.records.len());
                    }
                }
            }
            _ => {}
        }
    }
    let cut = !closed || at != size;
    Ok(notes.into_recording(chunks, &holes, cut))
}

/// The process as the capture last describes it, since its rank may be set at any time. This reads
/// only the headers of the other chunks.
pub fn latest_process(
    path: &Path,
    storage: impl Storage,
) -> Result<Option<ProcessInfo>, FileError> {
    let size = storage.size().cannot("read", path)?;
    let chunks = Chunks::new(path, storage);
    let mut latest = None;
    let mut at = FIRST_CHUNK;
    while let Some((found_at, header)) = chunks.next_header(at, size)? {
        let chunk = Chunk { payload_at: found_at + HEADER_BYTES as u64, header };
        at = chunk.payload_at + u64::from(header.len);
        if header.kind == kind::IDENTITY
            && at <= size
            && let Some(json) = chunks.decompress(&chunk)?
            && let Ok(identity) = serde_json::from_slice::<Identity>(&json)
        {
            latest = Some(identity.process);
        }
    }
    Ok(latest)
}

/// What the small chunks say.
#[derive(Default)]
struct Notes {
    identity: Option<Identity>,
    names: Names,
    revisions: Revisions,
    gaps: Vec<Gap>,
    windows: BTreeMap<u32, Window>,
    anchors: Vec<Anchor>,
    snapshot: Option<Snapshot>,
    plain_bytes: u64,
    damaged_bytes: u64,
}

impl Notes {
    fn add(&mut self, chunk: &Chunk, json: &[u8]) -> Option<()> {
        fn parse<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
            serde_json::from_slice(json).ok()
        }
        match chunk.header.kind {
            kind::IDENTITY => self.identity = Some(parse(json)?),
            kind::NAMES => {
                self.revisions.add_names(parse(json)?, chunk.payload_at, &mut self.names)
            }
            kind::GAPS => self.gaps.extend(parse::<Vec<Gap>>(json)?),
            kind::WINDOW => {
                let window: Window = parse(json)?;
                self.windows.insert(window.index, window);
            }
            kind::SNAPSHOT => self.snapshot = Some(parse(json)?),
            _ => self.anchors.push(parse(json)?),
        }
        Some(())
    }

    fn into_recording(
        mut self,
        mut chunks: Chunks<impl Storage>,
        holes: &[usize],
        cut: bool,
    ) -> Recording {
        let headers = || chunks.records.iter().map(|chunk| &chunk.header);
        for &before in holes {
            let last = before.checked_sub(1).map(|last| &chunks.records[last]);
            let from = last.map_or(DeviceTime::ZERO, |last| last.header.span().start);
            let to = chunks.records.get(before).map(|next| next.header.span().end.max(from));
            self.gaps.push(Gap { cause: GapCause::Damaged, core: None, from, to, lost: None });
        }
        let mut warnings = Vec::new();
        if self.damaged_bytes > 0 {
            warnings.push(format!(
                "{} bytes of the capture are damaged and were skipped; the rest was read",
                self.damaged_bytes
            ));
            if holes.is_empty() {
                // No record is missing, but a damaged file must not pass for a complete one.
                self.gaps.push(Gap::timeless(GapCause::Damaged, Some(0)));
            }
        }
        if !self.revisions.is_empty() {
            warnings.push(
                "scope ids were given other kernels in the middle of the capture; launches of the \
                 last moments before that are under the new names"
                    .into(),
            );
        }
        if cut {
            warnings.push(
                "the capture is cut short or still being written; every whole chunk was read"
                    .into(),
            );
        }
        let Identity { process, device } = self.identity.unwrap_or_else(|| Identity {
            process: ProcessInfo::default(),
            device: DeviceInfo {
                arch: headers().next().map(|header| header.arch),
                ..DeviceInfo::default()
            },
        });
        self.anchors.sort_by_key(|anchor| anchor.host);
        let header = RecordingHeader {
            path: chunks.path.clone(),
            kind: RecordingKind::Capture,
            process,
            device,
            names: self.names,
            gaps: self.gaps,
            windows: self.windows.into_values().collect(),
            anchors: self.anchors,
            snapshot: self.snapshot,
            cut,
            warnings,
            records: headers().map(|header| u64::from(header.count)).sum(),
            span: headers().map(Header::span).reduce(Span::union),
        };
        chunks.revisions = self.revisions;
        Recording { header, source: Arc::new(chunks) }
    }
}

impl<S: Storage> Chunks<S> {
    fn new(path: &Path, storage: S) -> Self {
        let revisions = Revisions::default();
        Self { path: path.into(), storage, records: Vec::new(), host: Vec::new(), revisions }
    }

    /// The first sound header at or after `at`, and where it is.
    fn next_header(&self, mut at: u64, size: u64) -> Result<Option<(u64, Header)>, FileError> {
        let mut window = vec![0; HEADER_BYTES];
        while at + HEADER_BYTES as u64 <= size {
            window.truncate((size - at).try_into().unwrap_or(usize::MAX));
            self.storage.fill(at, &mut window).cannot("read", &self.path)?;
            if let Some((offset, header)) = first_header_in(&window) {
                return Ok(Some((at + offset as u64, header)));
            }
            at += (window.len() - HEADER_BYTES + 1) as u64;
            window.resize((2 * window.len()).min(1 << 20), 0);
        }
        Ok(None)
    }

    /// Reads a payload of at most `limit` bytes into `into`. False if it is damaged.
    fn payload(&self, chunk: &Chunk, limit: u32, into: &mut Vec<u8>) -> Result<bool, FileError> {
        if chunk.header.len > limit {
            return Ok(false);
        }
        into.resize(chunk.header.len as usize, 0);
        self.storage.fill(chunk.payload_at, into).cannot("read", &self.path)?;
        Ok(crc32fast::hash(into) == chunk.header.payload_crc)
    }

    fn decompress(&self, chunk: &Chunk) -> Result<Option<Vec<u8>>, FileError> {
        let mut packed = Vec::new();
        if !self.payload(chunk, MAX_CHUNK_BYTES, &mut packed)? {
            return Ok(None);
        }
        // LZ4 cannot expand more than 255 times, so a larger claim is refused before allocating.
        let limit = (MAX_CHUNK_BYTES as usize).min(packed.len() * 255);
        let sized =
            lz4_flex::block::uncompressed_size(&packed).ok().filter(|&(size, _)| size <= limit);
        Ok(sized.and_then(|(size, block)| lz4_flex::decompress(block, size).ok()))
    }
}

/// Each chunk with the earliest start of all that follow it, on the clock of their kind.
fn with_horizons<'a>(
    chunks: impl DoubleEndedIterator<Item = &'a Chunk>,
) -> impl Iterator<Item = (&'a Chunk, u64)> {
    let mut horizon_ns = u64::MAX;
    let backwards = chunks.rev().map(|chunk| {
        let after_ns = horizon_ns;
        horizon_ns = horizon_ns.min(chunk.header.first_ns);
        (chunk, after_ns)
    });
    backwards.collect::<Vec<_>>().into_iter().rev()
}

/// The gap that a damaged chunk of records leaves.
fn loss_of(header: &Header, records: u32) -> Gap {
    let Span { start, end } = header.span();
    let lost = Some(records.into());
    Gap { cause: GapCause::Damaged, core: None, from: start, to: Some(end.max(start)), lost }
}

impl<S: Storage> Source for Chunks<S> {
    fn scan(
        &self,
        range: RangeInclusive<DeviceTime>,
        visit: &mut dyn FnMut(Batch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let wanted = self.records.iter().filter(|chunk| {
            let span = chunk.header.span();
            span.start <= *range.end() && span.end >= *range.start()
        });
        let mut payload = Vec::new();
        let mut records = Vec::new();
        'chunks: for (chunk, horizon_ns) in with_horizons(wanted) {
            let header = &chunk.header;
            let horizon = DeviceTime::from_ns(horizon_ns);
            let mut lost = header.count;
            if self.payload(chunk, MAX_RECORDS_BYTES, &mut payload)? {
                let mut runs = Runs::of(header, &mut payload);
                while runs.next(&mut records).is_some() {
                    self.revisions.apply(chunk.payload_at, &mut records);
                    let is_done = runs.is_done();
                    let horizon = if is_done { horizon } else { horizon.min(header.span().start) };
                    if visit(Batch { records: &records, horizon, damage: None }).is_break() {
                        return Ok(());
                    }
                    if is_done {
                        continue 'chunks;
                    }
                }
                lost = runs.unread;
            }
            let damage = Some(loss_of(header, lost));
            if visit(Batch { records: &[], horizon, damage }).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn extents(&self) -> Vec<Extent> {
        let extent = |Chunk { header, .. }: &Chunk| Extent {
            start: header.span().start,
            records: header.count,
            checksum: header.payload_crc,
        };
        self.records.iter().map(extent).collect()
    }

    fn is_intact(&self) -> bool {
        let mut payload = Vec::new();
        let holds = |chunk| self.payload(chunk, MAX_RECORDS_BYTES, &mut payload).unwrap_or(false);
        self.records.iter().all(holds)
    }

    fn scan_host_near(
        &self,
        range: RangeInclusive<HostTime>,
        visit: &mut dyn FnMut(HostBatch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let wanted = self.host.iter().filter(|Chunk { header, .. }| {
            header.first_ns <= range.end().ns() && header.last_ns >= range.start().ns()
        });
        for (chunk, horizon_ns) in with_horizons(wanted) {
            let decode =
                if chunk.header.kind == kind::CALLS { calls::decode } else { host::decode };
            let events = self
                .decompress(chunk)?
                .and_then(|plain| decode(&plain, chunk.header.count as usize));
            let lost = if events.is_none() { chunk.header.count.into() } else { 0 };
            let events = &events.unwrap_or_default();
            let horizon = HostTime::from_ns(horizon_ns);
            if visit(HostBatch { events, horizon, lost }).is_break() {
                break;
            }
        }
        Ok(())
    }
}
