//! Whether an index is still that of its recording.
//!
//! A capture states a checksum for each chunk of records. The *fingerprint* covers those, and all
//! else that launches depend on. What it cannot show is a chunk that no longer has its checksum. For
//! that there is the *stamp*: a file whose size and times are unchanged has not been written to.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use skprof_formats::data::{DeviceTime, Recording};

/// What the file system says of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// The device's number is left out, since each machine gives a shared disk its own.
    inode: u64,
    modified: (i64, i64),
    /// No program can set this one back.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            bytes: file.len(),
            inode: file.ino(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Of all that a recording's launches depend on before a time.
    pub fn of(recording: &Recording, until: DeviceTime) -> Self {
        let is_whole = until == DeviceTime::MAX;
        let counts = |time: DeviceTime| time < until || is_whole;
        let mut hasher = DefaultHasher::new();
        recording.names.hash(&mut hasher);
        recording.device.chip().map(|chip| chip.arch()).hash(&mut hasher);
        Vec::from_iter(recording.source.extents().iter().filter(|it| counts(it.start)))
            .hash(&mut hasher);
        Vec::from_iter(recording.gaps.iter().filter(|gap| counts(gap.from))).hash(&mut hasher);
        // The first window holds all that comes before it too.
        let windows = recording.windows.iter().enumerate();
        let windows = windows.filter(|&(at, window)| at == 0 || counts(window.from));
        Vec::from_iter(windows.map(|(_, window)| (window.index, window.from))).hash(&mut hasher);
        recording.span.filter(|_| is_whole).map(|span| span.end).hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// The capture that an index was made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub stamp: Stamp,
    pub fingerprint: Fingerprint,
}
