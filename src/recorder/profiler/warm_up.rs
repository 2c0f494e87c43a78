//! Tells a profiler run's warm-up from its active steps.
//!
//! The profiler sends the same commands for `aclprofWarmup` as for a start, and none for the
//! `aclprofStart` that follows. Only its folder differs: `start_info` is written at the true start.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

fn entries_named(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().as_bytes().starts_with(prefix.as_bytes()))
        .map(|entry| entry.path())
}

/// Whether the run in this folder has yet to reach its active steps. A folder that is not laid out
/// as expected says nothing, and it is better to record a warm-up than to record nothing.
pub fn is_warming_up(run_folder: &Path) -> bool {
    let devices: Vec<_> = entries_named(run_folder, "device_").collect();
    let has_started = |folder: &PathBuf| entries_named(folder, "start_info").next().is_some();
    !devices.is_empty() && !devices.iter().any(has_started)
}
