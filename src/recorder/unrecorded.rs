//! Counts the superkernels that were left disabled, and keeps the log from repeating itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use skprof_formats::data::UnrecordedCause;

use crate::os::lock;

/// The most different messages that are logged.
const MOST_COMPLAINTS: usize = 64;

/// The superkernels whose launches are missing from the recording.
#[derive(Default)]
pub struct Unrecorded {
    /// The sum of `causes`, which dump threads read at every poll. It grows after them, so whoever
    /// reads it and then takes their lock finds them at least as new, with no ordering of its own.
    total: AtomicU64,
    causes: Mutex<BTreeMap<UnrecordedCause, u64>>,
    complaints: Mutex<BTreeSet<String>>,
}

impl Unrecorded {
    /// Counts superkernels.
    pub fn add(&self, cause: UnrecordedCause, superkernels: u64) {
        *lock(&self.causes).entry(cause).or_default() += superkernels;
        self.total.fetch_add(superkernels, Relaxed);
    }

    /// Their number.
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// Their number for each cause.
    pub fn causes(&self) -> BTreeMap<UnrecordedCause, u64> {
        lock(&self.causes).clone()
    }

    /// Whether this message has yet to be logged. It is taken to be from now on.
    pub fn is_news(&self, message: &str) -> bool {
        let mut complaints = lock(&self.complaints);
        complaints.len() < MOST_COMPLAINTS && complaints.insert(message.into())
    }
}
