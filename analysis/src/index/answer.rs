//! The text of a few answers about a run of several captures.
//!
//! With short captures, most of a later summary is work for each rank's superkernels, which no index
//! saves. So the command keeps what it printed, for as long as none of the files changes.

use std::io::{Read, Write};
use std::path::PathBuf;

use super::cache::{Cache, hash_of, note_use};
use super::file::HEAD;
use crate::{Input, OpenOptions, Run};

/// A run has so many places for answers, and a question's hash picks one.
const PLACES: u64 = 4;
/// An answer is kept only if its captures are together so many times as large.
const LEAST_FACTOR: u64 = 500;

/// The place in the cache for the answer to one question.
#[doc(hidden)]
pub struct AnswerPlace<'a> {
    run: &'a Run,
    cache: Cache,
    path: PathBuf,
    question: u64,
    /// Of the question and the files, from before any of them was read.
    key: u64,
}

impl<'a> AnswerPlace<'a> {
    /// `None` unless there is a cache, and the run is several files of captures and nothing else.
    pub(crate) fn of(run: &'a Run, options: &OpenOptions, question: &str) -> Option<Self> {
        let cache = Cache::of(options)?;
        let is_lone_capture = |input: &Input| input.is_capture_file() && input.companion.is_none();
        if run.inputs().len() < 2 || !run.inputs().iter().all(is_lone_capture) {
            return None;
        }
        let question = hash_of(question);
        let path = cache.place_of_answer(&run.inputs()[0].path, question % PLACES);
        Some(Self { run, cache, path, question, key: key(run, question) })
    }

    /// The answer, if it is there and still holds.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut file = super::open_plain_file(&self.path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let seal = bytes.split_off(bytes.len().checked_sub(size_of::<u64>())?);
        (seal == self.seal(&bytes)).then(|| {
            note_use(&file);
            bytes
        })
    }

    /// Keeps an answer, if it can.
    pub fn write(&self, answer: &[u8]) {
        let capture_bytes: u64 = self.run.inputs().iter().map(|input| input.bytes).sum();
        let bytes = [answer, &self.seal(answer)].concat();
        let is_small =
            bytes.len() as u64 <= (capture_bytes / LEAST_FACTOR).min(super::largest_file());
        if is_small && key(self.run, self.question) == self.key {
            // Without it the question is only answered again.
            let _ = self.cache.stage(&self.path).and_then(|staged| {
                staged.file().write_all(&bytes)?;
                staged.commit()
            });
            self.cache.trim();
        }
    }

    fn seal(&self, answer: &[u8]) -> [u8; size_of::<u64>()] {
        hash_of((self.key, answer)).to_le_bytes()
    }
}

/// Covers what was found when the run was opened, and every file that a question may read.
fn key(run: &Run, question: u64) -> u64 {
    hash_of((HEAD, question, format!("{run:?}"), run.state_of_files()))
}
