//! The closing lines of a flight recorder's run: its snapshots, and the events that got none.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use skprof_formats::layout;
use skprof_formats::meta::{self, Meta, SkipCause};
use skprof_formats::units::counted;

use super::recordings::Process;
use crate::recorder::why_saved;

const MOST_LISTED: usize = 10;

/// A line for each of the latest snapshots, and the command that reads the leading one of `inputs`.
pub fn lines(processes: &[Process], inputs: &str) -> Vec<String> {
    let snapshots = find(processes);
    let mut lines = Vec::new();
    let unlisted = snapshots.len().saturating_sub(MOST_LISTED);
    if unlisted > 0 {
        lines.push(format!("{}, and then:", counted(unlisted as u64, "earlier snapshot")));
    }
    for (id, folders) in snapshots.iter().skip(unlisted) {
        let name = layout::snapshot(id);
        let why = why(&folders[0]).unwrap_or("its sk_meta.json cannot be read".into());
        lines.push(format!("{name} ({} of {} processes): {why}", folders.len(), processes.len()));
    }
    lines.extend(not_kept(processes));
    let ids = Vec::from_iter(snapshots.keys().map(String::as_str));
    lines.push(match layout::leading_snapshot(&ids) {
        Some(id) => format!("next: skprof summary {inputs} --snapshot {id}"),
        None => "no snapshot was saved, so no record is on disk; while the server runs, \
                 `skprof trigger --last` saves one"
            .into(),
    });
    lines
}

/// Each snapshot's folders by its id. A process that has died may not have counted its last.
fn find(processes: &[Process]) -> BTreeMap<String, Vec<PathBuf>> {
    let mut snapshots = BTreeMap::<_, Vec<_>>::new();
    for process in processes {
        for entry in fs::read_dir(process.folder()).into_iter().flatten().flatten() {
            if let Ok(name) = entry.file_name().into_string()
                && let Some(id) = layout::id_of_snapshot(&name)
            {
                snapshots.entry(id.to_owned()).or_default().push(entry.path());
            }
        }
    }
    snapshots
}

fn why(folder: &Path) -> Option<String> {
    Some(why_saved(&Meta::read(&folder.join(meta::FILE_NAME)).ok()?.run?.snapshot?))
}

fn not_kept(processes: &[Process]) -> Vec<String> {
    let counts = || processes.iter().filter_map(|process| process.flight_recorder.as_ref());
    let skipped = |cause| {
        counts().filter_map(|it| it.skipped.get(&cause).copied()).fold(0, u64::saturating_add)
    };
    let removed = counts().map(|it| it.removed).fold(0, u64::saturating_add);
    let numbers = [
        (removed, "snapshot", "made room for later ones; --disk-mib keeps more"),
        (skipped(SkipCause::RateLimit), "event", "came too soon after others to be saved"),
        (skipped(SkipCause::DiskBudget), "snapshot", "did not fit; raise --disk-mib"),
        (skipped(SkipCause::WriteFailed), "snapshot", "could not be written"),
        (skipped(SkipCause::NoDevice), "event", "came before any superkernel was built"),
    ];
    let happened = numbers.into_iter().filter(|&(number, ..)| number > 0);
    let bound = if processes.iter().any(Process::has_stale_counts) { "at least " } else { "" };
    happened
        .map(|(number, noun, what)| format!("{bound}{} {what}", counted(number, noun)))
        .collect()
}
