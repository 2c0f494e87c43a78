//! What one scan has learnt of a recording, so that no question needs a second.
//!
//! An *index* holds the outline of every launch: its times, its step, its verdict and its nodes,
//! but not its records. Only those who draw or export records go back to the recording, and only
//! to the launches that they want.
//!
//! ```text
//! recording --build.rs--> index (file.rs, rows.rs) --> outlines, tallies --> summary, diff
//!     |                     ^ store.rs: beside it, in the cache, or temporary
//!     '-----------------------fetch.rs--> the records of a few launches --> export, report
//! ```
//!
//! It is only ever a cache. `origin.rs` says whether one still holds, and without one a plain scan
//! gives the same launches.

mod answer;
mod build;
mod cache;
mod fetch;
mod file;
mod origin;
mod rows;
mod store;
mod tallying;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustix::process::{Resource, getrlimit};
use skprof_formats::data::{FileError, Recording, RecordingHeader};

pub use self::answer::AnswerPlace;
pub use self::cache::hash_of;
pub use self::fetch::Need;
pub use self::file::Index;
pub use self::origin::Stamp;
pub use self::store::{CaptureFile, Preparation};
use crate::measure::Pace;
use crate::measure::profile::Tallies;
use crate::{Control, threads};

/// Of an index's file.
const EXTENSION: &str = "skidx";
/// A recording with fewer records is scanned in a millisecond.
const LEAST_RECORDS: u64 = 1 << 14;

/// Whether a file has the name of an index.
pub fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// Opens a plain file, and nothing else: opening a pipe would wait for its writer.
fn open_plain_file(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// A write beyond `ulimit -f` would kill the process.
fn largest_file() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// A recording that gets an index when it first needs one. It reads as its header.
pub struct Indexed {
    pub recording: Recording,
    /// Where an index may be kept. Without one, it is temporary.
    capture_file: Option<CaptureFile>,
    pace: Pace,
    /// That of the call that opened it.
    pub control: Control,
    /// The recordings that are read at the same time, which share the threads.
    concurrent_inputs: usize,
    index: IndexCell,
    /// Where they are kept, if it is asked again and again.
    yardsticks: Option<YardstickCell>,
}

/// The place of a recording's index. It holds `None` once it is clear that there will be none.
type IndexCell = Arc<OnceLock<Option<Index>>>;
/// Packed, they take an eighth of the memory.
type YardstickCell = Arc<OnceLock<Box<[u8]>>>;

/// What all questions about a recording that stays open have in common.
#[derive(Default)]
pub struct Shared {
    index: IndexCell,
    yardsticks: YardstickCell,
}

impl Indexed {
    pub fn new(
        recording: Recording,
        capture_file: Option<CaptureFile>,
        concurrent_inputs: usize,
    ) -> Self {
        let is_small = recording.records < LEAST_RECORDS;
        let index = Arc::new(if is_small { OnceLock::from(None) } else { OnceLock::new() });
        let pace = Pace::of(&recording);
        Self {
            pace,
            recording,
            capture_file,
            control: Control::default(),
            concurrent_inputs,
            index,
            yardsticks: None,
        }
    }

    /// Has it share its index with all others of the same recording that were given `shared`.
    pub fn sharing(mut self, shared: &Shared) -> Self {
        if self.records >= LEAST_RECORDS {
            self.index = shared.index.clone();
        }
        Self { yardsticks: Some(shared.yardsticks.clone()), ..self }
    }

    /// Keeps what later questions need of the tallies of all launches, if there will be any.
    pub fn keep_yardsticks(&self, whole: &Tallies) {
        if let Some(cell) = self.yardsticks.as_ref().filter(|cell| cell.get().is_none())
            && let Ok(bytes) = postcard::to_stdvec(&whole.as_yardsticks())
        {
            let _ = cell.set(bytes.into());
        }
    }

    /// What was kept so. It saves a question about some steps from adding up all the others.
    pub fn yardsticks(&self) -> Option<Tallies> {
        postcard::from_bytes(self.yardsticks.as_ref()?.get()?).ok()
    }

    /// The threads that work on it.
    pub fn threads(&self) -> usize {
        threads::share(self.concurrent_inputs)
    }

    /// Its index, which is made now if need be. `None` if it is small, or nothing can be written.
    pub fn index(&self) -> Result<Option<&Index>, FileError> {
        if self.index.get().is_none() {
            let _ = self.index.set(store::find_or_build(self)?);
        }
        Ok(self.index.get().and_then(Option::as_ref))
    }

    /// Its index, if that costs no scan.
    pub fn ready_index(&self) -> Option<&Index> {
        if self.index.get().is_none() {
            let _ = self.index.set(Some(store::find_current(self)?));
        }
        self.index.get()?.as_ref()
    }
}

#[cfg(test)]
impl From<Recording> for Indexed {
    fn from(recording: Recording) -> Self {
        Self::new(recording, None, 1)
    }
}

impl Deref for Indexed {
    type Target = RecordingHeader;

    fn deref(&self) -> &RecordingHeader {
        &self.recording
    }
}
