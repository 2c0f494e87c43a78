//! The folder into which the user's command has CANN's profiler write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skprof_analysis::{Level, LossCause, Summary};

use super::{files_under, summary};

/// The profiler makes a folder for each process, perhaps inside one for each host or rank.
const MOST_DEPTH: usize = 3;

/// What comes into the folder from now on. What is there already is of another run, and proves nothing.
pub struct Profiled<'a> {
    folder: &'a Path,
    old: BTreeSet<PathBuf>,
}

impl<'a> Profiled<'a> {
    pub fn from_now(folder: &'a Path) -> Self {
        Self { folder, old: files_under(folder, MOST_DEPTH).collect() }
    }

    fn new_folders(&self) -> Vec<PathBuf> {
        let is_old = |path: &Path| path == self.folder || self.old.contains(path);
        let is_outermost = |path: &Path| path.parent().is_some_and(is_old);
        let paths = files_under(self.folder, MOST_DEPTH);
        paths.filter(|path| !is_old(path) && is_outermost(path) && path.is_dir()).collect()
    }

    pub fn summary(&self) -> anyhow::Result<Summary> {
        let folders = self.new_folders();
        anyhow::ensure!(!folders.is_empty(), "the profiler made no new folder");
        summary(&folders)
    }

    /// Whether every rank has its table. It may still lack our capture, which comes first or never.
    pub fn is_parsed(&self) -> bool {
        let Ok(summary) = self.summary() else { return false };
        let has_tables =
            summary.level == Level::Kernel || summary.joins.len() == summary.ranks.len();
        has_tables && summary.losses.iter().all(|loss| loss.cause != LossCause::NotParsed)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use skprof_formats::simulated::{Detail, RankRecording};
    use skprof_sim::job::Job;

    use super::*;

    #[test]
    fn only_a_new_profile_counts_and_only_once_every_rank_is_parsed() {
        let truth = Job { ranks: 2, steps: 4, batch_sizes: vec![8], ..Job::seeded(1) }.run();
        // Gives each rank's table.
        let profile = |parent: &Path| {
            let write = |(number, rank): (usize, RankRecording)| {
                let raw = truth.write_profiler_folder(number, parent).unwrap();
                rank.write_capture(&raw).unwrap();
                raw.with_file_name("ASCEND_PROFILER_OUTPUT").join("kernel_details.csv")
            };
            Vec::from_iter(RankRecording::all(&truth, Detail::Queues).enumerate().map(write))
        };
        let folder = tempfile::tempdir().unwrap();
        profile(&folder.path().join("old"));
        let profiled = Profiled::from_now(folder.path());
        assert!(!profiled.is_parsed());

        let tables = profile(&folder.path().join("new"));
        let table = fs::read(&tables[1]).unwrap();
        fs::remove_file(&tables[1]).unwrap();
        assert!(!profiled.is_parsed());

        fs::write(&tables[1], table).unwrap();
        assert!(profiled.is_parsed());
        assert_eq!(profiled.summary().unwrap().joins.len(), 2);
    }
}
