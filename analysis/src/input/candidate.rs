//! A file that holds a recording, as far as its name and first bytes tell.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use skprof_formats::data::{Chip, FileError, ProcessInfo, RecordingKind};
use skprof_formats::meta::DeviceMeta;
use skprof_formats::{capture, gm};

use super::content::{self, Content, DUMP_ALLOWANCE, GZIP_ALLOWANCE, Reading, refusal};
use super::kernels::{Header, KernelTable};
use super::place::Place;
use super::{OpenOptions, sidecar, sniff};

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
    /// What that says of its device, once it is read.
    pub described: Option<DeviceMeta>,
    /// Why nothing can be read from it.
    pub fault: Option<String>,
    /// A CSV's rows for this device, if finding its devices meant reading them.
    pub table: Option<Arc<KernelTable>>,
}

impl Candidate {
    fn new(place: Place, kind: RecordingKind, bytes: u64) -> Self {
        Self {
            device: number_after("device", &place.stem()),
            place,
            kind,
            process: ProcessInfo::default(),
            bytes,
            meta: None,
            described: None,
            fault: None,
            table: None,
        }
    }

    /// Recognises a file. One that the user `named` gets the benefit of the doubt.
    pub fn recognise(place: Place, named: bool, options: &OpenOptions) -> Result<Self, FileError> {
        let path = place.path.clone();
        let mut file = Self::examine(place, named).reading(&path)?;
        let is_original = file.place.recorder_device().is_some();
        file.meta = match file.kind {
            RecordingKind::Dump => options.meta.clone().or_else(|| sidecar::beside(&file.place)),
            RecordingKind::Trace if is_original => sidecar::beside(&file.place),
            _ => None,
        };
        if file.device.is_none() {
            // An error here comes up again if the file is chosen.
            let _ = file.read_meta();
        }
        Ok(file)
    }

    /// A file with a recorder's name that holds nothing readable.
    pub fn unreadable(place: Place, error: &FileError) -> Self {
        let fault = Some(format!("{}; {}", error.cause, error.remedy));
        Self { fault, ..Self::new(place, RecordingKind::Trace, 0) }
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
        if capture::looks_like(&head) {
            let mut file = Self::new(place, RecordingKind::Capture, bytes);
            // A capture begins with its identity, unless that is damaged.
            if let Some(start) =
                capture::open(&file.place.path, head).ok().filter(|it| !it.device.soc.is_empty())
            {
                file.device = Some(start.device.id);
                file.process = file.latest_process().unwrap_or(start.header.process);
            }
            return Ok(file);
        }
        let expected = named || place.recorder_device().is_some();
        let text = sniff::text_of(&head)?;
        let size = if content.is_gzipped() { place.stated_size()? } else { bytes };
        let kind =
            if sniff::is_json(&text) && (expected || sniff::describe_json(&text) == sniff::TRACE) {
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
    fn latest_process(&self) -> Option<ProcessInfo> {
        let unpacked = self.place.unpacked(GZIP_ALLOWANCE).ok()?;
        capture::latest_process(&self.place.path, unpacked).ok()?
    }

    /// Learns the process and the device from the metadata, if there is any.
    pub fn read_meta(&mut self) -> Result<(), FileError> {
        let Some(path) = self.meta.as_ref().filter(|_| self.described.is_none()) else {
            return Ok(());
        };
        let meta = sidecar::read(path)?;
        self.device = self.device.or(meta.devices.first().map(|device| device.info.id));
        self.described = meta.devices.into_iter().find(|it| Some(it.info.id) == self.device);
        if self.described.is_some() {
            self.process = meta.process;
        }
        Ok(())
    }

    /// A CSV's rows.
    pub fn kernels(&self) -> Result<Arc<KernelTable>, FileError> {
        if let Some(table) = &self.table {
            return Ok(table.clone());
        }
        let mut content = self.place.content(GZIP_ALLOWANCE)?;
        let mut table = KernelTable::read(&mut content, &self.place.path)?;
        if content.cut && !table.cut {
            table.cut = true;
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
