//! Finds and opens whatever a user gives: captures, GM dumps, trace JSON and the profiler's tables.
//!
//! [`discover()`] reads only the start of each file, and each [`Input`] is opened on its own, so that
//! hundreds of ranks need not be in memory together.

mod candidate;
mod companions;
pub mod compiler;
mod content;
mod contents;
mod decimal;
mod discover;
mod hold;
mod kernels;
pub mod natural;
pub mod parallel;
mod place;
mod profiler;
mod rank;
mod search;
mod sidecar;
mod snapshots;
mod sniff;
pub mod state;
#[cfg(test)]
mod tests;
mod trace;
mod unread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use contents::Contents;
pub use discover::discover;
pub use hold::Hold;
pub use kernels::{
    Counter, Counters, EAGER, Form, Forms, Kernel, KernelTable, Shapes, TaskKernel, TaskList,
};
pub use rank::RankLabel;
pub use unread::{Unread, UnreadCause};

use skprof_formats::blocks::MemorySource;
use skprof_formats::data::{
    Chip, DeviceTime, FileError, Gap, GapCause, Names, Rank, Record, Recording, RecordingHeader,
    RecordingKind,
};
use skprof_formats::units::counted;
use skprof_formats::{capture, gm};

use self::candidate::Candidate;
use self::content::{DUMP_ALLOWANCE, GZIP_ALLOWANCE};
use self::hold::Held;
use crate::control::Watch;
use crate::index::{CaptureFile, Indexed};
use crate::{Control, Error, ErrorKind, Observer, Warning, WarningKind, threads};

/// The warning about a recording without records.
pub const NO_EVENTS: &str = "No events. Likely causes: no window was opened; no superkernel ran while recording was on; \
    recording was off when the graph was compiled; or the superkernels were built with \
    constant code generation, which never records";

/// What the user says about dumps, which do not describe themselves, and where indexes are kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenOptions {
    /// The `sk_meta.json` to use in place of the one beside a dump.
    pub meta: Option<PathBuf>,
    /// The SoC name, such as `Ascend910B2`, which outranks what files say.
    pub soc: Option<String>,
    /// The folder in whose `index` folder each capture's index is kept for later questions. By
    /// default there is none. Answers are the same whatever it holds, and if it cannot be written.
    pub cache: Option<PathBuf>,
    /// The most that the indexes in the cache take together. By default, 4 GiB.
    pub cache_bytes: u64,
    /// The id of the snapshot to read, where folders hold several. By default, the one whose own
    /// folder was given, or else the newest.
    pub snapshot: Option<String>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { meta: None, soc: None, cache: None, cache_bytes: 4 << 30, snapshot: None }
    }
}

impl OpenOptions {
    pub(crate) fn check(&self) -> Result<(), Error> {
        match &self.soc {
            Some(soc) if Chip::from_soc(soc).is_none() => {
                let remedy =
                    "give a name that starts with Ascend910B, Ascend910_93, Ascend950 or Ascend350";
                let cause = format!("the SoC {soc} is unknown");
                Err(Error::new(ErrorKind::Options, cause).with_remedy(remedy))
            }
            _ => Ok(()),
        }
    }
}

/// The kinds of file that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputKind {
    /// A `.skcap` file.
    Capture,
    /// A raw image of the device buffer.
    Dump,
    /// Trace JSON, which has no loss markers.
    Trace,
    /// A CSV file of CANN's profiler: a row for each task, and nothing about cores.
    ProfilerCsv,
    /// The profiler's SQLite database, which has the same rows.
    ProfilerDatabase,
}

/// One device's recording, found and not yet read.
#[derive(Clone, Debug)]
pub struct Input {
    /// The file.
    pub(crate) path: PathBuf,
    /// What kind of file it is.
    pub(crate) kind: RecordingKind,
    /// Its number, which no other input found with it has.
    pub(crate) rank: Rank,
    /// The rank of its process, which with `device` tells it apart whatever was found with it.
    /// The same as `rank` unless the devices of a process share a stated rank.
    pub(crate) process_rank: Rank,
    /// The rank that its file or its path states.
    stated_rank: Option<Rank>,
    /// The device's id; 0 if nothing says.
    pub(crate) device: i32,
    pub(crate) label: RankLabel,
    /// The file's size.
    pub(crate) bytes: u64,
    /// The profiler's table of the same device, if it is a recording and one was found with it.
    pub(crate) companion: Option<Box<Input>>,
    /// The inputs that a question reads, which share the threads.
    pub(crate) concurrent_inputs: usize,
    /// Where it stays open between questions, if anywhere.
    held: Option<Held>,
    /// That of the call that reads it.
    control: Control,
    file: Candidate,
    options: OpenOptions,
}

impl Input {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What kind of file it is.
    pub fn kind(&self) -> InputKind {
        match self.kind {
            RecordingKind::Capture => InputKind::Capture,
            RecordingKind::Dump => InputKind::Dump,
            RecordingKind::Trace => InputKind::Trace,
            RecordingKind::Kernels if self.file.is_database => InputKind::ProfilerDatabase,
            RecordingKind::Kernels => InputKind::ProfilerCsv,
        }
    }

    /// Whether it is a table of the profiler, with [`Self::tasks`], or has a [`Self::reader`].
    pub fn has_tasks(&self) -> bool {
        self.kind == RecordingKind::Kernels
    }

    /// Its number, which no other input of its run has: the stated rank, where that will do.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The device's id; 0 if nothing says.
    pub fn device(&self) -> i32 {
        self.device
    }

    fn new(file: Candidate, rank: Rank, label: RankLabel, options: &OpenOptions) -> Self {
        Self {
            path: file.place.path.clone(),
            kind: file.kind,
            rank,
            process_rank: rank,
            stated_rank: None,
            device: file.device.unwrap_or(0),
            label,
            bytes: file.bytes,
            companion: None,
            concurrent_inputs: 1,
            held: None,
            control: Control::default(),
            file,
            options: options.clone(),
        }
    }

    /// The same input for a call that can be cancelled.
    pub(crate) fn under(&self, control: &Control) -> Self {
        Self { control: control.clone(), ..self.clone() }
    }

    /// What follows one reading of it, and stops that.
    pub(crate) fn watch(&self) -> Watch {
        Watch::new(&self.control, &self.path, self.bytes)
    }

    /// The files that opening it reads.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let slices = self.file.table.iter().flat_map(|table| &table.source.files);
        let slices = slices.map(|file| &*file.place.path);
        std::iter::once(&*self.path).chain(slices).chain(self.file.meta.as_deref())
    }

    fn no_records(&self) -> FileError {
        FileError::new(
            &self.path,
            "it is a table of the profiler, which holds no records of cores",
            "give a capture, a trace JSON or a GM dump, or read its tasks",
        )
    }

    /// Passes on what reading it had to say.
    pub(crate) fn warn(&self, messages: &[String], observer: &dyn Observer) {
        for message in messages {
            observer.warning(Warning::about(WarningKind::Input, &self.path, message));
        }
    }

    /// Opens it, whatever it holds.
    pub(crate) fn contents(&self) -> Result<Contents, FileError> {
        if self.kind != RecordingKind::Kernels {
            return self.indexed().map(Contents::Records);
        }
        self.task_list().map(Contents::Tasks)
    }

    /// Whether it is a capture, and no pipe. Nothing else can show that it is unchanged.
    pub(crate) fn is_capture_file(&self) -> bool {
        self.kind == RecordingKind::Capture && !self.file.place.is_pipe()
    }

    /// Opens it for its launches.
    pub(crate) fn indexed(&self) -> Result<Indexed, FileError> {
        let capture_file =
            || CaptureFile::of(&self.path, &self.options).filter(|_| self.is_capture_file());
        let watched = |recording, capture_file| {
            let recording = self.watch().over(recording);
            let mut indexed = Indexed::new(recording, capture_file, self.concurrent_inputs);
            indexed.control = self.control.clone();
            indexed
        };
        let Some(held) = self.held() else {
            let capture_file = capture_file();
            return Ok(watched(self.open()?, capture_file));
        };
        let open = held.recording(|| Ok((capture_file(), self.open()?)))?;
        Ok(watched(open.recording.clone(), open.capture_file.clone()).sharing(&open.shared))
    }

    /// Opens a table of the profiler.
    pub(crate) fn task_list(&self) -> Result<TaskList, FileError> {
        self.control.check(&self.path)?;
        let open = || {
            let mut tasks = TaskList::new(self.kernels()?, &self.path)?;
            self.identify(&mut tasks.header);
            Ok(tasks)
        };
        match self.held() {
            Some(held) => held.tasks(open),
            None => open(),
        }
    }

    /// Opens it for its records.
    pub(crate) fn open(&self) -> Result<Recording, FileError> {
        self.control.check(&self.path)?;
        let mut recording = match (&self.file.fault, self.kind) {
            (Some(fault), _) => self.lost(fault),
            (_, RecordingKind::Kernels) => return Err(self.no_records()),
            (_, RecordingKind::Trace) => self.open_trace()?,
            (_, RecordingKind::Dump) => self.open_dump()?,
            (_, RecordingKind::Capture) => self.open_capture()?,
        };
        self.identify(&mut recording.header);
        if let Some(folder) = self.folder() {
            compiler::enrich(&mut recording.header, folder);
        }
        if recording.records == 0 && recording.gaps.is_empty() && !recording.cut {
            recording.header.warnings.push(NO_EVENTS.into());
        }
        Ok(recording)
    }

    /// The folder that it, or its snapshot, lies in, unless it is a pipe.
    pub(crate) fn folder(&self) -> Option<&Path> {
        let folder = snapshots::process_folder(self.file.place.folder());
        // The folder of a bare name is empty, and could not be listed.
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        (!self.file.place.is_pipe()).then_some(folder)
    }

    /// Gives a header the rank and the device that were settled among all inputs.
    fn identify(&self, header: &mut RecordingHeader) {
        header.device.id = self.device;
        header.process = self.file.process.clone();
    }

    /// Whether the metadata of its run lies beside it and says that `SKPROF_START` was `manual`.
    pub(crate) fn was_started_manually(&self) -> bool {
        self.file.run.as_ref().is_some_and(|run| run.start == "manual")
    }

    /// The host events that its process dropped, as far as the metadata beside it says. Only a
    /// capture has any.
    pub(crate) fn dropped_host_events(&self) -> u64 {
        let run = self.file.run.as_ref().filter(|_| self.kind == RecordingKind::Capture);
        run.map_or(0, |run| run.host_events.dropped)
    }

    /// Reads the rows of a table of the profiler. Other kinds of input have none.
    pub(crate) fn kernels(&self) -> Result<Arc<KernelTable>, FileError> {
        let cause = "it is a recording of cores, which holds none of the profiler's tasks";
        let remedy = "read its records, or give the profiler's CSV or database";
        self.file.table.as_ref().ok_or_else(|| FileError::new(&self.path, cause, remedy))?.rows()
    }

    fn open_capture(&self) -> Result<Recording, FileError> {
        let Candidate { described, run, .. } = &self.file;
        let mut recording = capture::open(&self.path, self.file.capture_file()?)?;
        sidecar::check_count(&mut recording.header, described.as_ref(), run.as_ref());
        if self.dropped_host_events() > 0 {
            recording.header.warnings.push(format!(
                "its process dropped {}, so ranges, marks or calls are missing",
                counted(self.dropped_host_events(), "host event")
            ));
        }
        Ok(recording)
    }

    fn open_trace(&self) -> Result<Recording, FileError> {
        let mut content = self.file.place.content(GZIP_ALLOWANCE)?;
        content.watch = Some(self.watch());
        let mut recording =
            trace::read(&mut content, &self.path, threads::share(self.concurrent_inputs))?;
        if content.cut && !recording.cut {
            recording.header.cut = true;
            recording.header.warnings.push(content::CUT.into());
        }
        if let Some(device) = &self.file.described {
            sidecar::annotate(&mut recording, device)?;
        }
        if let Some(soc) = &self.options.soc {
            recording.header.device.soc = soc.clone();
            recording.header.device.arch = None;
        }
        Ok(recording)
    }

    fn open_dump(&self) -> Result<Recording, FileError> {
        let meta = self.file.meta.as_deref().map(sidecar::read).transpose()?;
        let bytes = self.file.place.mapped(DUMP_ALLOWANCE)?;
        gm::open(&self.path, bytes, meta.as_ref(), self.options.soc.as_deref())
    }

    fn lost(&self, fault: &FileError) -> Recording {
        let mut recording = in_memory(&self.path, self.kind, Vec::new(), Names::default());
        let gap = Gap {
            cause: GapCause::Damaged,
            core: None,
            from: DeviceTime::ZERO,
            to: None,
            lost: None,
        };
        recording.header.gaps.push(gap);
        recording.header.warnings.push(format!("{}; {}", fault.cause, fault.remedy));
        recording
    }
}

/// A recording of the records of each core, about which nothing else is known yet.
pub(crate) fn in_memory(
    path: &Path,
    kind: RecordingKind,
    cores: Vec<Vec<Record>>,
    names: Names,
) -> Recording {
    let records = cores.iter().map(|records| records.len() as u64).sum();
    let source = MemorySource::new(cores);
    let header = RecordingHeader {
        path: path.into(),
        kind,
        process: Default::default(),
        device: Default::default(),
        names,
        gaps: Vec::new(),
        windows: Vec::new(),
        anchors: Vec::new(),
        snapshot: None,
        cut: false,
        warnings: Vec::new(),
        records,
        span: source.span(),
    };
    Recording { header, source: Arc::new(source) }
}
