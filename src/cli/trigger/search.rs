//! Finds the processes under a folder, by their metadata.

use std::fs;
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext};
use skprof_formats::layout;
use skprof_formats::meta::{self, DeviceMeta, Meta};
use skprof_formats::trigger::{HOLD_PREFIX, Request};
use walkdir::WalkDir;

use super::exchange::{Ending, files_with};

/// An output folder, and what its metadata says.
pub struct Process {
    pub folder: PathBuf,
    pub label: String,
    /// Why it is not worth asking.
    pub obstacle: Option<Ending>,
    /// The highest number that a window has there, or that another trigger is about to give one.
    pub latest_window: u32,
}

impl Process {
    fn read(folder: &Path, wants_past: bool) -> Self {
        let Meta { process, run, devices, .. } = match Meta::read(&folder.join(meta::FILE_NAME)) {
            Ok(meta) => meta,
            Err(error) => {
                let obstacle = Some(Ending::NotRecorded(error.to_string()));
                let label = folder.display().to_string();
                return Self { folder: folder.into(), label, obstacle, latest_window: 0 };
            }
        };
        let rank = process.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
        let pid = process.pid.unwrap_or(0);
        let label = format!("{rank}pid {pid} on {}", process.host.unwrap_or_default());
        let obstacle = match &run {
            Some(run) if !run.finished => {
                wrong_mode(run, wants_past).map(|why| Ending::NotRecorded(why.into()))
            }
            _ => Some(Ending::Finished),
        };
        let latest_window = match &run {
            Some(run) if run.start != "launch" => latest_window(folder, run, &devices),
            _ => 0,
        };
        Self { folder: folder.into(), label, obstacle, latest_window }
    }
}

/// Why a live process cannot give what is wanted.
fn wrong_mode(run: &meta::Run, wants_past: bool) -> Option<&'static str> {
    match (wants_past, run.flight_recorder.is_some()) {
        (true, true) => None,
        (true, false) => Some("it keeps no past; run it with `record --keep 10s` or SKPROF_KEEP"),
        (false, true) => Some("it keeps its past in memory; give --last to save that"),
        (false, false) => (run.start == "launch")
            .then_some("it records from its first launch; run it with SKPROF_START=manual"),
    }
}

fn latest_window(folder: &Path, run: &meta::Run, devices: &[DeviceMeta]) -> u32 {
    // A device is ahead of its process after a reset in mid-window.
    let tallies = devices.iter().filter_map(|device| device.recorded.as_ref());
    let of_devices = tallies.flat_map(|tally| &tally.windows).map(|window| window.index);
    let holds = files_with::<Request>(HOLD_PREFIX, folder);
    let of_triggers = holds.iter().filter_map(|(_, request)| request.window);
    of_devices.chain(of_triggers).fold(run.latest_window, u32::max)
}

fn output_folders(root: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(root).max_depth(8).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || !layout::is_snapshot(entry.file_name()))
        .flatten()
        .filter(|entry| entry.file_name() == meta::FILE_NAME && entry.file_type().is_file())
        .filter_map(|entry| Some(entry.path().parent()?.into()))
        .collect()
}

/// Every process under `root`: at least one.
pub fn find(root: &Path, wants_past: bool) -> Result<Vec<Process>, FileError> {
    let folders = output_folders(root);
    if !root.exists() {
        return Err(FileError::new(
            root,
            "there is no such folder",
            "check the path, or wait: it appears when the server fuses its first graph",
        ));
    }
    fs::read_dir(root).cannot("list", root)?;
    if folders.is_empty() {
        return Err(FileError::new(
            root,
            "there is no sk_meta.json under it",
            "give the folder that SKPROF_DIR names, by default sk_meta in the server's working folder",
        ));
    }
    Ok(folders.iter().map(|folder| Process::read(folder, wants_past)).collect())
}
