//! The files that make up one export of one table.

use std::path::Path;

use skprof_formats::data::{FileError, Rank};

use super::names::TableName;
use crate::input::candidate::Candidate;
use crate::input::content::{self, GZIP_ALLOWANCE};
use crate::input::kernels::{KernelTable, database};

/// A CSV, the slices of one, or a database.
#[derive(Debug)]
pub struct TableSource {
    /// In order of slice. There is at least one.
    pub files: Vec<Candidate>,
    /// That of the last file.
    pub name: TableName,
}

impl TableSource {
    /// Puts slices together. Each slice has the time of its own writing, so in order of time an
    /// export lasts as long as the slices' numbers rise.
    pub fn group(files: Vec<Candidate>) -> Vec<Self> {
        let mut files: Vec<_> = files.into_iter().map(|file| (name_of(&file), file)).collect();
        files.sort_by_cached_key(|(name, file)| {
            let series = (file.place.folder().to_owned(), name.series.clone());
            (series, name.exported, name.slice, file.place.path.clone())
        });
        // A gzipped copy comes just after its original.
        files.dedup_by(|(_, copy), (_, kept)| {
            copy.place.folder() == kept.place.folder() && copy.place.stem() == kept.place.stem()
        });
        let mut sources: Vec<Self> = Vec::new();
        for (name, file) in files {
            match sources.last_mut() {
                Some(source)
                    if source.is_series_of(file.place.folder(), &name)
                        && source.name.slice.is_some()
                        && source.name.slice < name.slice =>
                {
                    source.files.push(file);
                    source.name = name;
                }
                _ => sources.push(Self { files: vec![file], name }),
            }
        }
        sources
    }

    /// The first file, which stands for all.
    pub fn path(&self) -> &Path {
        &self.files[0].place.path
    }

    /// Whether another is an export of the same table, as far as names tell.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_series_of(other.files[0].place.folder(), &other.name)
    }

    fn is_series_of(&self, folder: &Path, name: &TableName) -> bool {
        self.files[0].place.folder() == folder && self.name.series == name.series
    }

    /// The rows, and the rank if a database states it. A bad slice spoils no other.
    pub fn read(&self) -> Result<(KernelTable, Option<Rank>), FileError> {
        if self.name.slice.is_none() {
            return read_file(&self.files[0]);
        }
        let mut slices = Vec::new();
        let mut errors = Vec::new();
        for file in &self.files {
            match read_file(file) {
                Ok((mut slice, _)) => {
                    for warning in &mut slice.warnings {
                        *warning = format!("in {}: {warning}", file.place.stem());
                    }
                    slices.push(slice);
                }
                Err(error) => errors.push(error),
            }
        }
        if slices.is_empty() {
            return Err(errors.swap_remove(0));
        }
        let mut table = KernelTable::join(slices);
        let mut faults: Vec<_> = errors.iter().map(|it| format!("left out {it}")).collect();
        let numbers = self.files.iter().filter_map(|file| name_of(file).slice);
        if let Some((missing, _)) = (0..).zip(numbers).find(|(expected, it)| expected != it) {
            faults.push(format!("slice {missing} of its table is missing; give all the slices"));
        } else if self.files.len() == 1 {
            table.warnings.push("it is only the first slice of a table; give all there are".into());
        }
        table.cut |= !faults.is_empty();
        table.warnings.append(&mut faults);
        Ok((table, None))
    }
}

fn name_of(file: &Candidate) -> TableName {
    TableName::new(&file.place.stem(), file.is_database)
}

fn read_file(file: &Candidate) -> Result<(KernelTable, Option<Rank>), FileError> {
    if let Some(fault) = &file.fault {
        return Err(fault.clone());
    }
    if file.is_database {
        return database::read(&file.place);
    }
    let mut content = file.place.content(GZIP_ALLOWANCE)?;
    let mut table = KernelTable::read(&mut content, &file.place.path)?;
    if content.cut && !table.cut {
        table.cut = true;
        table.warnings.push(content::CUT.into());
    }
    Ok((table, None))
}
