//! Which of the tables that were found are read, so that each device's tasks count once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use skprof_formats::data::{FileError, Rank};

use super::TableSource;
use super::folder::device_above;
use crate::input::candidate::{Candidate, Table};
use crate::input::discover::Finds;
use crate::input::kernels::KernelTable;
use crate::input::unread::{Unread, UnreadCause};
use crate::{Warning, WarningKind};

/// Finding a table's devices means reading it. Tables stay in memory for their next use until
/// they have this many rows together, and the rest are read again.
const KEPT_ROWS: usize = 1 << 20;

/// Reads the tables, and gives a candidate for each device.
///
/// A file that the user named must be readable. Any other that is not becomes an unread rank,
/// unless another form of its table lies beside it.
pub fn read_tables(files: Vec<Candidate>) -> Result<Finds, FileError> {
    let kept_rows = AtomicUsize::new(0);
    let read = |sources| Choice::new(&kept_rows).read(sources);
    let results: Vec<_> = match <[_; 1]>::try_from(alternatives(files)) {
        Ok([only]) => vec![read(only)],
        // Even for nothing, the pool would start all its threads.
        Err(none) if none.is_empty() => Vec::new(),
        Err(several) => several.into_par_iter().map(read).collect(),
    };
    let mut finds = Finds::default();
    for result in results {
        finds.append(result?);
    }
    Ok(finds)
}

/// The groups of tables that may tell of the same tasks: those of one profiler's folder, or else
/// of one folder. The best of each group comes first.
fn alternatives(files: Vec<Candidate>) -> Vec<Vec<TableSource>> {
    let mut by_folder = BTreeMap::<PathBuf, Vec<_>>::new();
    for source in TableSource::group(files) {
        let file = &source.files[0];
        let folder = file.profile.as_ref().map_or(file.place.folder(), |profile| &profile.path);
        by_folder.entry(folder.into()).or_default().push(source);
    }
    let mut groups = Vec::new();
    for mut sources in by_folder.into_values() {
        sources.sort_by_key(|source| {
            let is_renamed = !super::names::is_table(&source.files[0].place.stem());
            (source.name.form, is_renamed, Reverse(source.name.exported))
        });
        let ranks: BTreeSet<_> = sources.iter().filter_map(|source| source.name.rank).collect();
        let best = sources[0].name.clone();
        let mut by_rank = BTreeMap::<_, Vec<_>>::new();
        for source in sources {
            // A poorer form that names no rank is likely a copy of one that does.
            let rank = source.name.rank.or(best.rank.filter(|_| best.form < source.name.form));
            by_rank.entry(rank.filter(|_| ranks.len() > 1)).or_default().push(source);
        }
        groups.extend(by_rank.into_values());
    }
    groups
}

/// The reading of one group.
struct Choice<'a> {
    kept_rows: &'a AtomicUsize,
    finds: Finds,
    /// The tables that have been read.
    taken: Vec<Arc<TableSource>>,
    /// Those that could not be.
    failed: Vec<(Arc<TableSource>, FileError)>,
}

impl<'a> Choice<'a> {
    fn new(kept_rows: &'a AtomicUsize) -> Self {
        Self { kept_rows, finds: Finds::default(), taken: Vec::new(), failed: Vec::new() }
    }

    fn read(mut self, sources: Vec<TableSource>) -> Result<Finds, FileError> {
        for source in sources.into_iter().map(Arc::new) {
            if self.passes_over(&source) {
                continue;
            }
            match source.read() {
                Ok((table, rank)) => self.take(source, table, rank),
                Err(error) if source.files[0].is_named => return Err(error),
                Err(error) => self.failed.push((source, error)),
            }
        }
        for (source, error) in std::mem::take(&mut self.failed) {
            self.note_failure(&source, error);
        }
        Ok(self.finds)
    }

    /// Whether names alone show that a table has nothing to add.
    fn passes_over(&mut self, source: &TableSource) -> bool {
        let file = &source.files[0];
        let Some(best) = self.taken.first().filter(|_| !file.is_named) else { return false };
        if best.name.form < source.name.form {
            // The profiler always writes several forms. Elsewhere it may be another rank's.
            if file.profile.is_none() {
                let why = format!("as {} is beside it", best.files[0].place.stem());
                self.leave_out(source, &why);
            }
            return true;
        }
        let is_older = file.profile.is_some() && self.taken.iter().any(|it| it.is_like(source));
        if is_older {
            self.leave_out(source, "as a newer export is beside it");
        }
        is_older
    }

    fn take(&mut self, source: Arc<TableSource>, table: KernelTable, stated: Option<Rank>) {
        let file = &source.files[0];
        let kept_before = self.kept_rows.fetch_add(table.kernels.len(), Ordering::Relaxed);
        let tables = table.by_device();
        let keeps = kept_before < KEPT_ROWS || tables.len() > 1;
        let of_folder = file.profile.as_ref().and_then(|profile| profile.rank);
        for table in tables {
            let device = table.kernels.first().and_then(|kernel| kernel.device?.try_into().ok());
            let mut part = Candidate {
                device: device.or_else(|| device_above(&file.place)),
                bytes: source.files.iter().map(|file| file.bytes).sum(),
                ..file.clone()
            };
            part.process.rank = of_folder.or(stated).or(source.name.rank);
            let span = table.span().unwrap_or_default();
            let rows = keeps.then(|| Arc::new(table));
            part.table = Some(Table { source: source.clone(), span, rows });
            match self.finds.files.iter().find(|other| repeats(&part, other)) {
                Some(other) => {
                    let why = format!("as {} has the same device's tasks", other.place.stem());
                    self.leave_out(&source, &why);
                }
                None => self.finds.files.push(part),
            }
        }
        self.taken.push(source);
    }

    fn note_failure(&mut self, source: &TableSource, error: FileError) {
        let file = &source.files[0];
        // Renamed files of one form, such as a.csv and b.csv, are ranks of their own.
        let stands_in = |other: &&Arc<TableSource>| {
            other.name.form != source.name.form || other.is_like(source)
        };
        if let Some(other) = self.taken.iter().find(stands_in) {
            let message = format!("{}; read {} instead", error.cause, other.path().display());
            self.finds.warnings.push(Warning::about(WarningKind::Input, &error.path, message));
        } else if file.profile.is_none() || self.finds.unread.is_empty() {
            let mut unread =
                Unread::new(UnreadCause::Unreadable, error).within(file.profile.as_ref());
            unread.stated = unread.stated.or(source.name.rank);
            self.finds.unread.push(unread);
        }
    }

    fn leave_out(&mut self, source: &TableSource, why: &str) {
        let message = format!("left out, {why}; give its path alone to read it");
        let warning = Warning::about(WarningKind::Input, source.path(), message);
        if self.finds.warnings.last() != Some(&warning) {
            self.finds.warnings.push(warning);
        }
    }
}

/// Whether two parts of one group are of the same device in the same run.
fn repeats(part: &Candidate, other: &Candidate) -> bool {
    let (Some(own), Some(others)) = (&part.table, &other.table) else { return false };
    // Names with different times can also be those of ranks that were copied into one folder.
    let is_exported_again =
        own.source.is_like(&others.source) && own.span.start == others.span.start;
    let devices_differ = part.device.zip(other.device).is_some_and(|(own, others)| own != others);
    !devices_differ && (part.profile.is_some() || is_exported_again)
}
