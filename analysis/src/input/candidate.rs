//! A file that holds a recording, as far as its name and first bytes tell.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skprof_formats::data::{Chip, FileError, IoContext, ProcessInfo, RecordingKind, Span};
use skprof_formats::meta::{self, DeviceMeta};
use skprof_formats::{capture, gm};

use super::content::{self, Content, DUMP_ALLOWANCE, GZIP_ALLOWANCE, Reading, refusal};
use super::kernels::{Header, KernelTable, database};
use super::place::Place;
use super::profiler::{ProfileFolder, TableSource, names};
use super::{OpenOptions, sidecar, sniff};

/// A gzipped capture is unpacked to learn its rank. So many stay unpacked for their reading,
/// each with an open file, until they take so many bytes together.
const KEPT_CAPTURES: usize = 256;
const KEPT_CAPTURE_BYTES: u64 = 4 << 30;

/// A file that was recognised.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub place: Place,
    pub kind: RecordingKind,
    /// It is a table of the profiler, and no CSV.
    pub is_database: bool,
    /// The user gave its own path, and not a folder's.
    pub is_named: bool,
    /// The profiler's folder that it lies in.
    pub profile: Option<ProfileFolder>,
    /// The device, if the file or its name says.
    pub device: Option<i32>,
    pub process: ProcessInfo,
    pub bytes: u64,
    /// The `sk_meta.json` that describes it.
    pub meta: Option<PathBuf>,
    /// What that says of its device and of its run, once it is read.
    pub described: Option<DeviceMeta>,
    pub run: Option<meta::Run>,
    /// Why nothing can be read from it.
    pub fault: Option<FileError>,
    /// A table's part for this device, once its devices are known.
    pub table: Option<Table>,
    /// A gzipped capture, if it is kept unpacked.
    pub unpacked: Option<Arc<File>>,
}

/// One device's part of a table of the profiler.
#[derive(Clone, Debug)]
pub struct Table {
    pub source: Arc<TableSource>,
    pub span: Span,
    /// Kept to save reading them again, and always if the source has other devices too.
    pub rows: Option<Arc<KernelTable>>,
}

impl Table {
    pub fn rows(&self) -> Result<Arc<KernelTable>, FileError> {
        match &self.rows {
            Some(rows) => Ok(rows.clone()),
            None => Ok(Arc::new(self.source.read()?.0)),
        }
    }
}

/// Recognises files, and remembers what several of them share.
pub struct Recogniser<'a> {
    options: &'a OpenOptions,
    /// By folder.
    profiles: HashMap<PathBuf, Option<ProfileFolder>>,
    /// The size of each capture that is kept unpacked.
    kept_bytes: Vec<u64>,
}

impl<'a> Recogniser<'a> {
    pub fn new(options: &'a OpenOptions) -> Self {
        Self { options, profiles: HashMap::new(), kept_bytes: Vec::new() }
    }

    /// Recognises a file. One that the user `named` gets the benefit of the doubt.
    pub fn recognise(&mut self, place: Place, named: bool) -> Result<Candidate, FileError> {
        let path = place.path.clone();
        let mut file = Candidate::examine(place, named).reading(&path)?;
        file.is_named = named;
        if !file.place.is_pipe() {
            file.profile = self.profile_around(file.place.folder());
        }
        let is_original = file.place.recorder_device().is_some();
        file.meta = match file.kind {
            RecordingKind::Dump => {
                self.options.meta.clone().or_else(|| sidecar::beside(&file.place))
            }
            RecordingKind::Trace if is_original => sidecar::beside(&file.place),
            RecordingKind::Capture if file.process.run_id.is_some() => sidecar::beside(&file.place),
            _ => None,
        };
        if let Some(unpacked) = &file.unpacked {
            self.kept_bytes.push(unpacked.metadata().cannot("read", &path)?.len());
            let total_bytes: u64 = self.kept_bytes.iter().sum();
            let is_over = self.kept_bytes.len() > KEPT_CAPTURES || total_bytes > KEPT_CAPTURE_BYTES;
            if is_over && self.kept_bytes.len() > 1 {
                file.unpacked = None;
            }
        }
        if file.device.is_none() {
            // An error here comes up again if the file is chosen.
            let _ = file.read_meta();
        }
        Ok(file)
    }

    /// The profiler's folder that `folder` is, or is a part of.
    pub fn profile_around(&mut self, folder: &Path) -> Option<ProfileFolder> {
        self.profiles.entry(folder.into()).or_insert_with(|| ProfileFolder::around(folder)).clone()
    }
}

impl Candidate {
    fn new(place: Place, kind: RecordingKind, bytes: u64) -> Self {
        Self {
            device: number_after("device", &place.stem()),
            place,
            kind,
            is_database: false,
            is_named: false,
            profile: None,
            process: ProcessInfo::default(),
            bytes,
            meta: None,
            described: None,
            run: None,
            fault: None,
            table: None,
            unpacked: None,
        }
    }

    /// A file with the name of an input that holds nothing readable.
    pub fn unreadable(place: Place, kind: RecordingKind, error: FileError) -> Self {
        let is_database = place.stem().ends_with(".db");
        Self { fault: Some(error), is_database, ..Self::new(place, kind, 0) }
    }

    pub fn is_table(&self) -> bool {
        self.kind == RecordingKind::Kernels
    }

    fn examine(place: Place, named: bool) -> io::Result<Self> {
        let bytes = fs::metadata(place.on_disk())?.len();
        let mut content = Content::open(place.on_disk(), GZIP_ALLOWANCE)?;
        let mut head = Vec::new();
        content.by_ref().take(sniff::HEAD_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Err(refusal(
                if content.cut { content::CUT } else { "the file is empty" },
                "check that the process ended normally and that its disk had room, then record again",
            ));
        }
        if is_capture(&place, &head) {
            let mut file = Self::new(place, RecordingKind::Capture, bytes);
            // A capture begins with its identity, unless that is damaged.
            if let Some(start) =
                capture::open(&file.place.path, head).ok().filter(|it| !it.device.soc.is_empty())
            {
                file.device = Some(start.device.id);
                file.process =
                    file.latest_process(content.is_gzipped()).unwrap_or(start.header.process);
            }
            return Ok(file);
        }
        if head.starts_with(database::MAGIC) {
            return Ok(Self {
                is_database: true,
                ..Self::new(place, RecordingKind::Kernels, bytes)
            });
        }
        let expected = named || place.recorder_device().is_some();
        let text = sniff::text_of(&head)?;
        let size = if content.is_gzipped() { place.stated_size()? } else { bytes };
        let may_be_trace = || match sniff::describe_json(&text) {
            sniff::TRACE => true,
            sniff::PROFILER_FILE => false,
            _ => expected && !names::is_other_file(&place.stem()),
        };
        let kind = if sniff::is_json(&text) && may_be_trace() {
            RecordingKind::Trace
        } else if sniff::is_raw(&head) && is_dump(&place, &head, size, expected) {
            RecordingKind::Dump
        } else if Header::find(&text).is_some() {
            RecordingKind::Kernels
        } else {
            return Err(sniff::foreign(sniff::describe(&text)));
        };
        Ok(Self::new(place, kind, bytes))
    }

    /// The process of a capture. An error here comes up again when the file is opened.
    fn latest_process(&mut self, is_gzipped: bool) -> Option<ProcessInfo> {
        let unpacked = self.place.unpacked(GZIP_ALLOWANCE).ok()?;
        if is_gzipped {
            self.unpacked = unpacked.try_clone().ok().map(Arc::new);
        }
        capture::latest_process(&self.place.path, unpacked).ok()?
    }

    /// The bytes of a capture.
    pub fn capture_file(&self) -> Result<File, FileError> {
        match &self.unpacked {
            Some(unpacked) => unpacked.try_clone().cannot("read", &self.place.path),
            None => self.place.unpacked(GZIP_ALLOWANCE),
        }
    }

    /// Learns the process and the device from the metadata, if there is any.
    pub fn read_meta(&mut self) -> Result<(), FileError> {
        let Some(path) = self.meta.as_ref().filter(|_| self.described.is_none()) else {
            return Ok(());
        };
        let is_capture = self.kind == RecordingKind::Capture;
        let meta: sidecar::Outline =
            if is_capture { sidecar::parse(path)? } else { sidecar::read(path)?.into() };
        // A capture describes itself, and may have been moved beside another run's metadata.
        if is_capture && meta.process.run_id != self.process.run_id {
            return Ok(());
        }
        self.device = self.device.or(meta.devices.first().map(|device| device.info.id));
        self.described = meta.devices.into_iter().find(|it| Some(it.info.id) == self.device);
        if self.described.is_some() {
            self.run = meta.run;
            if !is_capture {
                self.process = meta.process;
            }
        }
        Ok(())
    }
}

/// A capture whose start is damaged still shows a chunk, though perhaps only far into it.
fn is_capture(place: &Place, head: &[u8]) -> bool {
    let has_records = || {
        let Ok(file) = place.unpacked(GZIP_ALLOWANCE) else { return false };
        capture::open(&place.path, file).is_ok_and(|capture| capture.records > 0)
    };
    !sniff::is_announced(head)
        && (capture::looks_like(head) || place.stem().ends_with(".skcap") && has_records())
}

/// A dump has no magic. Mostly its first slot shows what it is; if that is unused, its size does.
fn is_dump(place: &Place, head: &[u8], size: u64, expected: bool) -> bool {
    let fits = |chip: Chip| size > 0 && size.is_multiple_of(u64::from(chip.slots()) << 16);
    gm::looks_like(head)
        || Chip::ALL.into_iter().any(fits) && head.iter().all(|&byte| byte == 0)
        || (expected || Chip::ALL.into_iter().any(fits))
            && place.mapped(DUMP_ALLOWANCE).is_ok_and(|all| gm::looks_like(&all))
}

/// The number after the last `word` in `text` that has one, as in `rank3`, `rank_3` or `RANK-3`.
pub fn number_after<T: std::str::FromStr>(word: &str, text: &str) -> Option<T> {
    let text = text.to_ascii_lowercase();
    text.rmatch_indices(word).find_map(|(at, _)| {
        if text[..at].ends_with(|c: char| c.is_ascii_alphabetic()) {
            return None;
        }
        let rest = &text[at + word.len()..];
        let rest = rest.strip_prefix(['_', '-', '=']).unwrap_or(rest);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}
