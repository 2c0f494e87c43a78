//! What the command's processes recorded, from the metadata that is new under the output folder.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use skprof_formats::capture;
use skprof_formats::data::{FileError, Loss, ProcessInfo, UnrecordedCause};
use skprof_formats::meta::{Meta, SnapshotCounts, run_id_in};

use super::folder::Pattern;
use crate::os;

/// How long workers that outlive the command get to finish their files.
const WORKER_WAIT: Duration = Duration::from_secs(2);

/// The metadata files that were there before the command, each with its run's id.
pub struct Earlier(HashMap<PathBuf, Option<String>>);

impl Earlier {
    /// Notes what is there now.
    pub fn note(pattern: &Pattern) -> Self {
        let with_id = |path: PathBuf| {
            let id = run_id_in(&path);
            (path, id)
        };
        Self(pattern.metadata_files().into_iter().map(with_id).collect())
    }

    /// The path does not tell, since a script may clear the folder and ranks and pids recur.
    fn has(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|id| *id == run_id_in(path))
    }
}

/// What became of a process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It closed its files.
    Finished,
    /// It is gone, and did not close them.
    Died,
    /// It has outlived the command.
    Running,
    /// It has not closed them, and is on another host.
    Elsewhere,
}

/// The totals of one metadata file, without the name tables that make it large.
pub struct Process {
    path: PathBuf,
    pub info: ProcessInfo,
    pub fate: Fate,
    /// The value of `SKPROF_START`.
    pub start: String,
    pub devices: Vec<i32>,
    pub superkernels: u64,
    pub records: u64,
    /// Of all devices together.
    pub loss: Loss,
    pub needed_slot_kib: Option<u64>,
    pub unrecorded: BTreeMap<UnrecordedCause, u64>,
    pub dropped_host_events: u64,
    /// What became of its events, if it kept its records in memory.
    pub flight_recorder: Option<SnapshotCounts>,
}

impl Process {
    /// The folder that it records into.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether its counts are from some time before its end, with no capture to mend them from.
    pub fn has_stale_counts(&self) -> bool {
        self.flight_recorder.is_some() && self.fate != Fate::Finished
    }

    /// Takes the counts from the captures, since an unfinished process's metadata lags behind.
    fn with_counts_of_captures(mut self) -> Self {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        let open = |path: PathBuf| capture::open(&path, File::open(&path).ok()?).ok();
        let mut records = 0;
        for capture in
            paths.filter(|path| path.extension() == Some("skcap".as_ref())).filter_map(open)
        {
            let models = capture.names.models.values();
            let superkernels = models.map(|model| model.superkernels.len() as u64).sum();
            self.superkernels = self.superkernels.max(superkernels);
            records += capture.records;
            if let Err(at) = self.devices.binary_search(&capture.device.id) {
                self.devices.insert(at, capture.device.id);
            }
        }
        self.records = self.records.max(records);
        self
    }

    fn read(path: &Path, fate_if_unfinished: Fate) -> Result<Self, FileError> {
        let meta = Meta::read(path)?;
        let run = meta.run.unwrap_or_default();
        let mut process = Self {
            path: path.into(),
            info: meta.process,
            fate: if run.finished { Fate::Finished } else { fate_if_unfinished },
            start: run.start,
            devices: meta.devices.iter().map(|device| device.info.id).collect(),
            superkernels: meta.models.iter().map(|model| model.superkernels.len() as u64).sum(),
            records: 0,
            loss: Loss::default(),
            needed_slot_kib: None,
            unrecorded: run.unrecorded_causes,
            dropped_host_events: run.host_events.dropped,
            flight_recorder: run.flight_recorder,
        };
        process.devices.sort_unstable();
        for tally in meta.devices.into_iter().filter_map(|device| device.recorded) {
            process.records = process.records.saturating_add(tally.records);
            process.needed_slot_kib = process.needed_slot_kib.max(tally.needed_slot_kib);
            add_loss(&mut process.loss, &tally.loss);
        }
        Ok(process)
    }
}

impl Fate {
    /// That of a process which has not closed its files.
    pub fn of_unfinished(process: &ProcessInfo) -> Self {
        if process.host.as_ref().is_some_and(|host| *host != os::host_name()) {
            Self::Elsewhere
        } else if process.pid.is_some_and(is_running) {
            Self::Running
        } else {
            Self::Died
        }
    }
}

fn add_loss(total: &mut Loss, more: &Loss) {
    total.counted_records = total.counted_records.saturating_add(more.counted_records);
    total.uncounted_gaps = total.uncounted_gaps.saturating_add(more.uncounted_gaps);
    for (&cause, &gaps) in &more.gaps {
        let sum = total.gaps.entry(cause).or_default();
        *sum = sum.saturating_add(gaps);
    }
}

fn is_running(pid: u32) -> bool {
    let Some(id) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return false };
    // An orphan that has died stays a zombie until PID 1 reaps it, which in a container may be never.
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let is_zombie = String::from_utf8_lossy(&status).contains("\nState:\tZ");
    test_kill_process(id) != Err(Errno::SRCH) && !is_zombie
}

/// What is under the output folder when the command has ended.
#[derive(Default)]
pub struct Recordings {
    /// The new ones, by rank and pid.
    pub processes: Vec<Process>,
    /// New metadata that cannot be read.
    pub unreadable: Vec<FileError>,
    /// How many were there before.
    pub earlier: u64,
}

impl Recordings {
    fn add(&mut self, read: Result<Process, FileError>) {
        match read {
            Ok(process) => self.processes.push(process),
            Err(error) => self.unreadable.push(error),
        }
    }
}

/// Reads the new metadata, one file at a time, and waits a little for workers that still run.
pub fn gather(pattern: &Pattern, earlier: &Earlier) -> Recordings {
    let deadline = Instant::now() + WORKER_WAIT;
    let mut found = Recordings::default();
    let mut unfinished = Vec::new();
    for path in pattern.metadata_files() {
        if earlier.has(&path) {
            found.earlier += 1;
            continue;
        }
        match Process::read(&path, Fate::Running) {
            Ok(process) if process.fate != Fate::Finished => unfinished.push(process),
            read => found.add(read),
        }
    }

    let any_runs =
        || unfinished.iter().any(|process| Fate::of_unfinished(&process.info) == Fate::Running);
    while any_runs() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    for process in unfinished {
        // In this order, one that finishes and exits meanwhile is not taken to have died.
        let fate = Fate::of_unfinished(&process.info);
        found.add(Process::read(&process.path, fate).map(Process::with_counts_of_captures));
    }
    found.processes.sort_by_key(|process| (process.info.rank, process.info.pid));
    found
}
