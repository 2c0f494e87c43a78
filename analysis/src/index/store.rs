//! Finds a capture's index, or makes one and keeps it.

use std::cell::LazyCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use skprof_formats::data::{DeviceTime, FileError, IoContext};

use super::build::{BuildError, Builder};
use super::cache::{Cache, note_use};
use super::origin::{Fingerprint, Origin, Stamp};
use super::{EXTENSION, Index, Indexed, LEAST_RECORDS};
use crate::OpenOptions;
use crate::output::Staged;

/// An index is kept only if its capture is at least so many times as large. With the answers that
/// are kept too, that makes a tenth.
const LEAST_FACTOR: u64 = 11;

/// A capture's file, and the places where its index may be.
#[derive(Clone)]
pub struct CaptureFile {
    capture: PathBuf,
    stamp: Stamp,
    cache: Option<Cache>,
}

impl CaptureFile {
    /// Call this before the capture is read, so that no write can fall between the two unseen.
    pub fn of(capture: &Path, options: &OpenOptions) -> Option<Self> {
        Some(Self {
            capture: capture.into(),
            stamp: Stamp::of(&fs::metadata(capture).ok()?),
            cache: Cache::of(options),
        })
    }

    fn beside(&self) -> PathBuf {
        self.capture.with_added_extension(EXTENSION)
    }

    fn in_cache(&self) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.place_of(&self.capture))
    }

    fn most_bytes(&self) -> u64 {
        self.stamp.bytes / LEAST_FACTOR
    }
}

/// What some places hold for a capture.
enum Found {
    Current(Index),
    /// Its resume point holds.
    Outgrown(Index),
    Nothing,
}

impl Found {
    /// The index that a new one can go on from.
    fn earlier(&self) -> Option<&Index> {
        match self {
            Self::Current(index) | Self::Outgrown(index) => Some(index),
            Self::Nothing => None,
        }
    }
}

/// A capture as it is now.
struct Search<'a> {
    indexed: &'a Indexed,
    capture_file: &'a CaptureFile,
    origin: Origin,
}

impl<'a> Search<'a> {
    fn of(indexed: &'a Indexed) -> Option<Self> {
        let capture_file = indexed.capture_file.as_ref()?;
        let fingerprint = Fingerprint::of(&indexed.recording, DeviceTime::MAX);
        Some(Self {
            indexed,
            capture_file,
            origin: Origin { stamp: capture_file.stamp, fingerprint },
        })
    }

    /// Looks beside the capture, and then in the cache.
    fn everywhere(&self) -> Found {
        let places = [self.capture_file.beside()].into_iter().chain(self.capture_file.in_cache());
        let is_undamaged = LazyCell::new(|| self.is_undamaged());
        // Two files with one fingerprint have the same records, unless either is damaged.
        let is_alike = |index: &Index| index.scanned().damage.is_empty() && *is_undamaged;
        let is_sound = |index: &Index| index.is_sound(self.indexed.threads());
        let mut outgrown = Vec::new();
        for index in places.filter_map(|place| Index::open(&place)) {
            let Some(origin) = index.trailer.origin else { continue };
            if origin.fingerprint != self.origin.fingerprint {
                outgrown.push((index, origin.stamp.bytes));
            } else if (origin.stamp == self.origin.stamp || is_alike(&index)) && is_sound(&index) {
                if Some(&index.path) == self.capture_file.in_cache().as_ref() {
                    note_use(&index.file);
                }
                return Found::Current(index);
            }
        }
        outgrown.sort_by_key(|&(_, capture_bytes)| capture_bytes);
        let goes_on = |index: &Index| self.continues(index) && is_alike(index) && is_sound(index);
        outgrown
            .into_iter()
            .map(|(index, _)| index)
            .rfind(goes_on)
            .map_or(Found::Nothing, Found::Outgrown)
    }

    fn continues(&self, index: &Index) -> bool {
        index.trailer.resume_point.as_ref().is_some_and(|resume_point| {
            let until = resume_point.checkpoint.depends_until;
            resume_point.fingerprint == Fingerprint::of(&self.indexed.recording, until)
        })
    }

    /// This reads the whole capture for its checksums, unless that has been done before.
    fn is_undamaged(&self) -> bool {
        let CaptureFile { capture, cache, .. } = self.capture_file;
        let cache = cache.as_ref();
        if cache.is_some_and(|cache| cache.has_checked(capture, &self.origin)) {
            return true;
        }
        let is_intact = self.indexed.recording.source.is_intact();
        if let Some(cache) = cache.filter(|_| is_intact) {
            cache.note_checked(capture, &self.origin);
        }
        is_intact
    }

    /// Makes the index in a staged file, and gives that its name if it has at most `most_bytes`.
    fn build(&self, found: &Found, staged: Staged, most_bytes: u64) -> Result<Index, BuildError> {
        let Self { indexed, origin, .. } = *self;
        let builder =
            Builder { indexed, origin: Some(origin), outgrown: found.earlier(), most_bytes };
        let mut index = builder.build(staged.file().try_clone()?, staged.path())?;
        if index.file.metadata()?.len() <= most_bytes {
            staged.commit()?;
            index.is_kept = true;
        }
        Ok(index)
    }

    fn build_in_cache(&self, found: &Found) -> Result<Index, BuildError> {
        let cache =
            self.capture_file.cache.as_ref().ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let staged = cache.stage(&cache.place_of(&self.capture_file.capture))?;
        let index =
            self.build(found, staged, self.capture_file.most_bytes().min(cache.most_bytes))?;
        cache.trim();
        Ok(index)
    }
}

/// The index that needs no scan, if there is one.
pub fn find_current(indexed: &Indexed) -> Option<Index> {
    match Search::of(indexed)?.everywhere() {
        Found::Current(index) => Some(index),
        _ => None,
    }
}

/// `None` if neither the cache nor a temporary file can be written.
pub fn find_or_build(indexed: &Indexed) -> Result<Option<Index>, FileError> {
    let if_written = |built| match built {
        Ok(index) => Ok(Some(index)),
        Err(BuildError::Reading(error)) => Err(error),
        Err(BuildError::Writing(_)) => Ok(None),
    };
    let mut found = Found::Nothing;
    if let Some(search) = Search::of(indexed) {
        found = match search.everywhere() {
            Found::Current(index) => return Ok(Some(index)),
            other => other,
        };
        if let Some(index) = if_written(search.build_in_cache(&found))? {
            return Ok(Some(index));
        }
    }
    let Ok(file) = tempfile::tempfile() else { return Ok(None) };
    let builder =
        Builder { indexed, origin: None, outgrown: found.earlier(), most_bytes: u64::MAX };
    if_written(builder.build(file, &std::env::temp_dir()))
}

/// What came of preparing one recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preparation {
    /// Its index was written beside it.
    Written,
    /// The index beside it still holds.
    UpToDate,
    /// It is no capture, or it came through a pipe. Nothing else can show that it is unchanged.
    NoCaptureFile,
    /// It has so few records that a scan is as quick.
    TooShort,
    /// Its index would be over an eleventh of its size, as when launches have only a few records each.
    IndexTooLarge,
}

impl Indexed {
    /// Makes sure that its index lies beside it.
    pub fn prepare(&self) -> Result<Preparation, FileError> {
        let Some(search) = Search::of(self) else { return Ok(Preparation::NoCaptureFile) };
        if self.records < LEAST_RECORDS {
            return Ok(Preparation::TooShort);
        }
        let place = search.capture_file.beside();
        let found = search.everywhere();
        // A copy's index is made anew, or each new reader would check all the capture's bytes.
        if let Found::Current(index) = &found
            && index.path == place
            && index.trailer.origin == Some(search.origin)
        {
            return Ok(Preparation::UpToDate);
        }
        let staged = Staged::for_path(&place).cannot("write", &place)?;
        // It tells much of what the capture does. Some file systems have no permissions to set.
        let capture = fs::metadata(&search.capture_file.capture);
        let _ = capture.and_then(|capture| staged.file().set_permissions(capture.permissions()));
        match search.build(&found, staged, search.capture_file.most_bytes()) {
            Ok(index) if index.is_kept => Ok(Preparation::Written),
            Ok(_) => Ok(Preparation::IndexTooLarge),
            Err(BuildError::Reading(error)) => Err(error),
            Err(BuildError::Writing(error)) => Err(error).cannot("write", &place),
        }
    }
}
