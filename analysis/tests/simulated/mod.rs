//! Simulated jobs, as the files that a user would have of them.

use std::path::Path;

use skprof_analysis::{OpenOptions, Run, Summary, SummaryOptions};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::Truth;

/// What the user has of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Files {
    /// Captures of `skprof record`, with queues, graphs and clock anchors.
    Recorded,
    /// Records and names alone, as the stock recorder has them.
    Stock,
    /// The ordinary profiler's folder.
    Profiler,
    /// The captures and the profiler's folder together.
    Joined,
}

impl Files {
    pub const ALL: [Self; 4] = [Self::Recorded, Self::Stock, Self::Profiler, Self::Joined];

    pub fn summarize(self, truth: &Truth, options: &SummaryOptions) -> Summary {
        let folder = tempfile::tempdir().unwrap();
        self.write(truth, folder.path());
        summarize_folder(folder.path(), options)
    }

    pub fn write(self, truth: &Truth, folder: &Path) {
        match self {
            Self::Recorded => {
                for rank in RankRecording::all(truth, Detail::Queues) {
                    rank.write_capture(folder).unwrap();
                }
            }
            Self::Stock => {
                for mut rank in RankRecording::all(truth, Detail::Names) {
                    rank.anchors.clear();
                    rank.write_capture(folder).unwrap();
                }
            }
            Self::Profiler => {
                for rank in 0..truth.ranks.len() {
                    truth.write_profiler_folder(rank, folder).unwrap();
                }
            }
            Self::Joined => {
                Self::Recorded.write(truth, folder);
                Self::Profiler.write(truth, folder);
            }
        }
    }
}

pub fn summarize_folder(folder: &Path, options: &SummaryOptions) -> Summary {
    Run::open([folder], &OpenOptions::default(), &()).unwrap().summary(options, &()).unwrap()
}
