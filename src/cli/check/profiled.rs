//! Watches the folder into which the user's command has CANN's profiler write.
//!
//! The profiler makes a folder for each process and run, a *profile*. Our capture comes into it when
//! the run stops, and the table when it is parsed. Each is read alone, so that no table is set
//! against the capture of another run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use skprof_analysis::{Level, Summary};
use walkdir::WalkDir;

use super::summary;

/// Profiles may lie inside a folder for each host or rank.
const MOST_DEPTH: usize = 3;
/// A profile that has not grown for this long is not being written.
const QUIET: Duration = Duration::from_secs(3);

pub struct Profiled<'a> {
    folder: &'a Path,
    /// These are of other runs, and prove nothing.
    old: BTreeSet<PathBuf>,
    new: BTreeMap<PathBuf, Profile>,
    /// Once one is parsed, later ones are not waited for. A schedule may repeat without end.
    is_closed: bool,
}

struct Profile {
    bytes: u64,
    /// A process that only launches others leaves a folder too, which never gets a table.
    has_device: bool,
    changed: Instant,
    /// It is read once it is quiet.
    read: Option<anyhow::Result<Summary>>,
}

impl<'a> Profiled<'a> {
    pub fn from_now(folder: &'a Path) -> Self {
        Self { folder, old: profiles_in(folder), new: BTreeMap::new(), is_closed: false }
    }

    /// Finds and reads what is new.
    pub fn look(&mut self, now: Instant) {
        if !self.is_closed {
            for path in profiles_in(self.folder).difference(&self.old) {
                self.new.entry(path.clone()).or_insert_with(|| Profile::of(path, now));
            }
        }
        for (path, profile) in &mut self.new {
            let found = Profile::of(path, now);
            if found.bytes != profile.bytes {
                *profile = found;
            } else if now.duration_since(profile.changed) >= QUIET {
                profile.has_device = found.has_device;
                profile.read.get_or_insert_with(|| summary(path));
            }
        }
        self.is_closed = self.parsed().count() > 0;
    }

    /// The summary of each profile that has its table.
    pub fn parsed(&self) -> impl Iterator<Item = &Summary> {
        self.new.values().filter_map(Profile::parsed)
    }

    /// What is still waited for, in words.
    pub fn lack(&self) -> Option<String> {
        let is_awaited =
            |it: &Profile| it.parsed().is_none() && (it.has_device || it.read.is_none());
        let Some((path, profile)) = self.new.iter().find(|(_, it)| is_awaited(it)) else {
            let folder = self.folder.display();
            return (!self.is_closed).then(|| {
                format!("no new profile came into {folder}; give --profiled the profiler's folder")
            });
        };
        let path = path.display();
        Some(match &profile.read {
            None => format!("{path} is still being written"),
            Some(Err(error)) => format!("{error:#}"),
            Some(Ok(_)) => format!(
                "{path} has no readable table of kernels; parse it with \
                 `torch_npu.profiler.profiler.analyse` or `msprof --export=on`"
            ),
        })
    }
}

impl Profile {
    fn of(path: &Path, now: Instant) -> Self {
        let mut profile = Self { bytes: 0, has_device: false, changed: now, read: None };
        for entry in WalkDir::new(path).follow_links(true).into_iter().flatten() {
            profile.bytes += entry.metadata().map_or(0, |it| it.len());
            // The profiler's `device_0`, or our `sk_capture_device_0.skcap`.
            profile.has_device |= entry.file_name().to_string_lossy().contains("device_");
        }
        profile
    }

    /// It may still lack our capture, which comes first or never.
    fn parsed(&self) -> Option<&Summary> {
        let summary = self.read.as_ref()?.as_ref().ok()?;
        (summary.level == Level::Kernel || !summary.joins.is_empty()).then_some(summary)
    }
}

/// Those of torch_npu and of msprof, by their names. The first holds one of the second.
fn profiles_in(folder: &Path) -> BTreeSet<PathBuf> {
    let mut profiles = BTreeSet::new();
    let mut entries = WalkDir::new(folder).max_depth(MOST_DEPTH).follow_links(true).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let name = entry.file_name().to_string_lossy();
        let has_its_name = name.ends_with("_ascend_pt") || name.starts_with("PROF_");
        if entry.depth() > 0 && entry.file_type().is_dir() && has_its_name {
            profiles.insert(entry.into_path());
            entries.skip_current_dir();
        }
    }
    profiles
}

#[cfg(test)]
mod tests {
    use std::fs;

    use skprof_formats::simulated::{Detail, RankRecording};
    use skprof_sim::job::Job;

    use super::*;
    use crate::cli::check::judge;
    use crate::cli::doctor::Findings;

    /// Writes the profiles of two ranks, and gives the folders of their raw data.
    fn profile(parent: &Path) -> Vec<PathBuf> {
        let truth = Job { ranks: 2, steps: 4, batch_sizes: vec![8], ..Job::seeded(1) }.run();
        let write = |(number, rank): (usize, RankRecording)| {
            let raw = truth.write_profiler_folder(number, parent).unwrap();
            rank.write_capture(&raw).unwrap();
            raw
        };
        RankRecording::all(&truth, Detail::Queues).enumerate().map(write).collect()
    }

    fn table_beside(raw: &Path) -> PathBuf {
        raw.with_file_name("ASCEND_PROFILER_OUTPUT").join("kernel_details.csv")
    }

    /// What it lacks if nothing more is written.
    fn lack_when_quiet(profiled: &mut Profiled<'_>) -> Option<String> {
        profiled.look(Instant::now());
        profiled.look(Instant::now() + QUIET);
        profiled.lack()
    }

    fn problems(profiled: &Profiled<'_>) -> Vec<String> {
        let mut findings = Findings::default();
        for summary in profiled.parsed() {
            judge::joins(summary, &mut findings);
        }
        assert_eq!(profiled.parsed().count(), 2);
        findings.lines.into_iter().filter(|line| line.starts_with("problem")).collect()
    }

    #[test]
    fn only_new_profiles_count_and_only_once_each_is_parsed_and_quiet() {
        let folder = tempfile::tempdir().unwrap();
        profile(&folder.path().join("old"));
        let mut profiled = Profiled::from_now(folder.path());
        fs::create_dir(folder.path().join("no profile")).unwrap();
        fs::create_dir(folder.path().join("launcher_1_2_ascend_pt")).unwrap();
        assert!(lack_when_quiet(&mut profiled).unwrap().starts_with("no new profile"));

        let elsewhere = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), folder.path().join("linked")).unwrap();
        let raw = profile(elsewhere.path());
        let table = table_beside(&raw[1]);
        let rows = fs::read(&table).unwrap();
        fs::remove_file(&table).unwrap();
        assert!(lack_when_quiet(&mut profiled).unwrap().contains("has no readable table"));

        fs::write(&table, rows).unwrap();
        profiled.look(Instant::now());
        assert!(profiled.lack().unwrap().ends_with("is still being written"));

        fs::create_dir_all(folder.path().join("PROF_later/device_0")).unwrap();
        assert_eq!(lack_when_quiet(&mut profiled), None);
        assert_eq!(problems(&profiled), [""; 0]);
    }

    #[test]
    fn a_table_of_only_the_first_launches_is_a_problem() {
        let folder = tempfile::tempdir().unwrap();
        let mut profiled = Profiled::from_now(folder.path());
        let table = table_beside(&profile(folder.path())[1]);
        let text = fs::read_to_string(&table).unwrap();
        let rows = Vec::from_iter(text.split_inclusive('\n'));
        fs::write(&table, rows[..rows.len() / 3].concat()).unwrap();
        assert_eq!(lack_when_quiet(&mut profiled), None);
        let found = problems(&profiled);
        assert!(found.len() == 1 && found[0].contains("rank 1: the table covers"), "{found:?}");
    }

    #[test]
    fn one_rank_without_our_capture_is_a_problem() {
        let folder = tempfile::tempdir().unwrap();
        let mut profiled = Profiled::from_now(folder.path());
        fs::remove_dir_all(&profile(folder.path())[1]).unwrap();
        assert_eq!(lack_when_quiet(&mut profiled), None);
        let found = problems(&profiled);
        assert!(found.len() == 1 && found[0].contains("rank 1: "), "{found:?}");
    }
}
