//! The closing lines of a flight recorder's run: its snapshots, and the events that got none.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use skprof_formats::layout;
use skprof_formats::meta::{self, Meta, SkipCause};
use skprof_formats::units::counted;

use super::recordings::Process;
use crate::cli::terminal::shell_word;
use crate::recorder::why_saved;

const MOST_LISTED: usize = 10;

/// A line for each of the latest snapshots, and the command that reads the last.
pub fn lines(processes: &[Process]) -> Vec<String> {
    let snapshots = find(processes);
    let mut lines = Vec::new();
    let unlisted = snapshots.len().saturating_sub(MOST_LISTED);
    if unlisted > 0 {
        lines.push(format!("{}, and then:", counted(unlisted as u64, "earlier snapshot")));
    }
    for (name, folders) in snapshots.iter().skip(unlisted) {
        let why = why(&folders[0]).unwrap_or("its sk_meta.json cannot be read".into());
        lines.push(format!("{name} ({} of {} processes): {why}", folders.len(), processes.len()));
    }
    lines.extend(not_kept(processes));
    lines.push(match snapshots.last_key_value() {
        Some((name, folders)) => format!("next: skprof summary {}", input(name, folders)),
        None => "no snapshot was saved, so no record is on disk; while the server runs, \
                 `skprof trigger --last` saves one"
            .into(),
    });
    lines
}

/// Each snapshot's folders by their name. A process that has died may not have counted its last.
fn find(processes: &[Process]) -> BTreeMap<String, Vec<PathBuf>> {
    let mut snapshots = BTreeMap::<_, Vec<_>>::new();
    for process in processes {
        for entry in fs::read_dir(process.folder()).into_iter().flatten().flatten() {
            if let Ok(name) = entry.file_name().into_string()
                && layout::id_of_snapshot(&name).is_some()
            {
                snapshots.entry(name).or_default().push(entry.path());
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
    ];
    let happened = numbers.into_iter().filter(|&(number, ..)| number > 0);
    happened.map(|(number, noun, what)| format!("{} {what}", counted(number, noun))).collect()
}

/// A word that a shell turns into these folders, which all have this name.
fn input(name: &str, folders: &[PathBuf]) -> String {
    let first = &folders[0];
    let holds_all = |above: &&Path| folders.iter().all(|folder| folder.starts_with(above));
    let common = first.ancestors().find(holds_all).unwrap_or(first);
    let depth = |path: &Path| path.iter().count();
    if folders.len() == 1 || folders.iter().any(|folder| depth(folder) != depth(first)) {
        return folders.iter().map(shell_word).collect::<Vec<_>>().join(" ");
    }
    let between = "*/".repeat(depth(first) - depth(common) - 1);
    format!("{}/{between}{}", shell_word(common), shell_word(Path::new(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranks_of_a_snapshot_are_named_by_a_pattern_where_one_fits() {
        let input =
            |folders: &[&str]| input("s", &Vec::from_iter(folders.iter().map(PathBuf::from)));
        assert_eq!(input(&["/run/1/s"]), "/run/1/s");
        assert_eq!(input(&["/run/a/1/s", "/run/b/1/s"]), "/run/*/*/s");
        assert_eq!(input(&["/run/s", "/run/2/s"]), "/run/s /run/2/s");
    }
}
