//! One of the given runs, as it was found at one time.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skprof_formats::data::printable;
use skprof_formats::layout;

use super::bad_question;
use super::listing::Listing;
use crate::error::Failure;
use crate::index::hash_of;
use crate::input::Hold;
use crate::memo::Memos;
use crate::{Error, Filter, Observer, OpenOptions, Run, Warning, Warnings};

/// The snapshots that stay open, beside the newest.
const OPEN_SNAPSHOTS: usize = 8;

/// A run, and what finding and reading it had to say.
pub struct Opened {
    pub run: Run,
    warnings: Mutex<BTreeSet<String>>,
}

impl Opened {
    pub fn warnings(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note<'a>(&self, warnings: impl IntoIterator<Item = &'a Warning>) {
        self.warnings().extend(warnings.into_iter().map(words_of));
    }
}

pub fn words_of(warning: &Warning) -> String {
    printable(&warning.to_string()).into_owned()
}

pub struct Source {
    paths: Vec<PathBuf>,
    options: OpenOptions,
    hold: Arc<Hold>,
    /// From just before it was opened. A pipe has none, as it can be read only once.
    listing: Option<Listing>,
    /// What a command would read: with snapshots, the one that was asked for or that leads.
    found: Result<Arc<Opened>, Error>,
    /// Of the files that it reads, which need not lie under `paths`.
    files_state: Option<u64>,
    /// The newest first.
    snapshots: Vec<String>,
    other_snapshots: Memos,
}

impl Source {
    pub fn open(
        paths: &[PathBuf],
        options: OpenOptions,
        hold: &Arc<Hold>,
        observer: &dyn Observer,
    ) -> Self {
        let is_lasting =
            |path: &PathBuf| path != "-" && (path.is_dir() || path.is_file() || !path.exists());
        let listing = paths.iter().all(is_lasting).then(|| Listing::of(paths));
        let mut found = open(paths, &options, hold);
        let mut snapshots = Vec::new();
        if let Ok((run, _)) = &found
            && let Some(id) = snapshot_of(run).filter(|_| listing.is_some())
        {
            snapshots = [std::slice::from_ref(&id), run.other_snapshots()].concat();
            snapshots.sort_unstable_by(|a, b| b.cmp(a));
            if snapshots.len() > 1 && options.snapshot.is_none() {
                // Named, it comes without the warning that there are others, which the page lists.
                found = open(paths, &OpenOptions { snapshot: Some(id), ..options.clone() }, hold);
            }
        }
        Self {
            files_state: found.as_ref().ok().map(|(run, _)| run.state_of_files()),
            found: found.map(|(run, warnings)| Arc::new(opened(run, warnings, observer))),
            paths: paths.into(),
            options,
            hold: hold.clone(),
            listing,
            snapshots,
            other_snapshots: Memos::of_count(OPEN_SNAPSHOTS),
        }
    }

    /// Whether opening it again might find something else.
    pub fn may_have_changed(&self) -> bool {
        let Some(listing) = &self.listing else { return false };
        // What kept it from being opened may have passed.
        let Ok(found) = &self.found else { return true };
        let run = &found.run;
        if self.files_state != Some(run.state_of_files()) {
            return true;
        }
        let is_whole = run.unread(&Filter::default()).next().is_none();
        let read: Option<HashSet<&Path>> = is_whole.then(|| run.files().collect());
        let is_read = |path: &Path| read.as_ref().is_none_or(|read| read.contains(path));
        Listing::of(&self.paths).differs_from(listing, is_read)
    }

    /// The same for two that give the same answers.
    pub fn state(&self) -> u64 {
        let found = self.found.as_ref().map(|it| it.run.held_state()).map_err(Error::to_string);
        hash_of((found, &self.snapshots))
    }

    pub fn snapshots(&self) -> &[String] {
        &self.snapshots
    }

    /// The whole id of the snapshot that a command would read.
    pub fn opened_snapshot(&self) -> Option<String> {
        snapshot_of(&self.found.as_ref().ok()?.run)
    }

    /// Its run, or that of one of its snapshots.
    pub fn run(&self, snapshot: Option<&str>) -> Result<Arc<Opened>, Failure> {
        let found = self.found.clone()?;
        let Some(id) = snapshot.filter(|&id| snapshot_of(&found.run).as_deref() != Some(id)) else {
            return Ok(found);
        };
        if !self.snapshots.iter().any(|it| it == id) {
            return Err(bad_question(format!("there is no snapshot {id}; choose another")));
        }
        self.other_snapshots.get(id, || {
            let options = OpenOptions { snapshot: Some(id.into()), ..self.options.clone() };
            let (run, warnings) = open(&self.paths, &options, &self.hold)?;
            Ok(opened(run, warnings, &()))
        })
    }
}

fn open(
    paths: &[PathBuf],
    options: &OpenOptions,
    hold: &Arc<Hold>,
) -> Result<(Run, Vec<Warning>), Error> {
    let warnings = Warnings::default();
    let run = Run::open(paths, options, &warnings)?;
    Ok((run.held_in(hold), warnings.take()))
}

fn opened(run: Run, warnings: Vec<Warning>, observer: &dyn Observer) -> Opened {
    for warning in &warnings {
        observer.warning(warning.clone());
    }
    let opened = Opened { run, warnings: Mutex::default() };
    opened.note(&warnings);
    opened
}

/// The id of the snapshot that a run is.
pub fn snapshot_of(run: &Run) -> Option<String> {
    let folder = run.inputs()[0].path.parent()?;
    layout::id_of_snapshot(folder.file_name()?.to_str()?).map(Into::into)
}
