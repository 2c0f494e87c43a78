//! A file that holds a recording, as far as its name and first bytes tell.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::content::{self, Content, GZIP_ALLOWANCE, Reading, refusal};
use super::kernels::{Header, KernelTable};
use super::sniff;
use crate::data::{FileError, IoContext, ProcessInfo, RecordingKind};

/// The start of each name that a recorder gives a device's file.
const RECORDER_PREFIXES: [&str; 4] =
    ["sk_prof_device_", "sk_event_dev_device_", "sk_capture_device_", "sk_gm_device_"];
const RECORDER_SUFFIXES: [&str; 4] = [".json", ".tmp.json", ".skcap", ".bin"];

/// Where an input's bytes are.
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
        let mut pipe: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).cannot("read", path)?)
        };
        let mut spool =
            tempfile::NamedTempFile::new().cannot("write into", &std::env::temp_dir())?;
        io::copy(&mut pipe, spool.as_file_mut()).cannot("copy", path)?;
        Ok(Self { path: path.into(), spool: Some(Arc::new(spool.into_temp_path())) })
    }

    /// The regular file to read.
    pub fn on_disk(&self) -> &Path {
        self.spool.as_deref().map_or(&self.path, |spool| spool)
    }

    /// Its unpacked bytes.
    pub fn content(&self, allowance: u64) -> Result<Content, FileError> {
        Content::open(self.on_disk(), allowance).reading(&self.path)
    }

    /// The file's name without `.gz`.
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
}

/// A file that was recognised.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub place: Place,
    pub kind: RecordingKind,
    /// The device, if the file or its name says.
    pub device: Option<i32>,
    pub process: ProcessInfo,
    pub bytes: u64,
    /// The `sk_meta.json` that describes it.
    pub meta: Option<PathBuf>,
    /// Why nothing can be read from it.
    pub fault: Option<String>,
    /// A CSV's rows for this device, if finding its devices meant reading them.
    pub table: Option<Arc<KernelTable>>,
}

impl Candidate {
    /// Recognises a file. One that the user `named` gets the benefit of the doubt.
    pub fn recognise(place: Place, named: bool) -> Result<Self, FileError> {
        let path = place.path.clone();
        Self::examine(place, named).reading(&path)
    }

    /// A file with a recorder's name that holds nothing readable.
    pub fn unreadable(place: Place, error: &FileError) -> Self {
        Self {
            device: place.recorder_device(),
            place,
            kind: RecordingKind::Trace,
            process: ProcessInfo::default(),
            bytes: 0,
            meta: None,
            fault: Some(format!("{}; {}", error.cause, error.remedy)),
            table: None,
        }
    }

    fn examine(place: Place, named: bool) -> io::Result<Self> {
        let bytes = fs::metadata(place.on_disk())?.len();
        let mut content = Content::open(place.on_disk(), GZIP_ALLOWANCE)?;
        let mut head = Vec::new();
        content.by_ref().take(sniff::HEAD_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Err(refusal(
                "the file is empty",
                "check that the process ended normally and that its disk had room, then record again",
            ));
        }
        let expected = named || place.recorder_device().is_some();
        let text = sniff::text_of(&head)?;
        let kind =
            if sniff::is_json(&text) && (expected || sniff::describe_json(&text) == sniff::TRACE) {
                RecordingKind::Trace
            } else if Header::find(&text).is_some() {
                RecordingKind::Kernels
            } else {
                return Err(sniff::foreign(sniff::describe(&text)));
            };
        let device = number_after("device", &place.stem());
        Ok(Self {
            place,
            kind,
            device,
            process: ProcessInfo::default(),
            bytes,
            meta: None,
            fault: None,
            table: None,
        })
    }

    /// A CSV's rows.
    pub fn kernels(&self) -> Result<Arc<KernelTable>, FileError> {
        if let Some(table) = &self.table {
            return Ok(table.clone());
        }
        let mut content = self.place.content(GZIP_ALLOWANCE)?;
        let mut table = KernelTable::read(&mut content, &self.place.path)?;
        if content.cut && !std::mem::replace(&mut table.cut, true) {
            table.warnings.push(content::CUT.into());
        }
        Ok(Arc::new(table))
    }

    /// One candidate for each device in the file. Only a CSV can hold several, and the rows of
    /// such a one, or of one that is `alone`, are kept to save reading them again.
    pub fn split(self, alone: bool) -> Result<Vec<Self>, FileError> {
        if self.kind != RecordingKind::Kernels {
            return Ok(vec![self]);
        }
        let tables = Arc::unwrap_or_clone(self.kernels()?).by_device();
        let keep = alone || tables.len() > 1;
        let part = |table: KernelTable| Self {
            device: table.kernels.first().and_then(|kernel| kernel.device?.try_into().ok()),
            table: keep.then(|| Arc::new(table)),
            ..self.clone()
        };
        Ok(tables.into_iter().map(part).collect())
    }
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
