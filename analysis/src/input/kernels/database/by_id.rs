//! Joins tables by id, faster than SQLite does it row by row.

use std::cell::Cell;

/// Values by a database's ids. Finding them in order of id, as most tables ask, needs no search.
pub struct ById<T> {
    entries: Vec<(i64, T)>,
    /// The place of the last one that was found.
    latest: Cell<usize>,
}

impl<T> ById<T> {
    /// Of several entries with one id, the first counts.
    pub fn new(mut entries: Vec<(i64, T)>) -> Self {
        entries.sort_by_key(|&(id, _)| id);
        entries.dedup_by_key(|&mut (id, _)| id);
        Self { entries, latest: Cell::new(0) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(i64, T)> {
        self.entries.iter()
    }

    pub fn get(&self, id: i64) -> Option<&T> {
        let latest = self.latest.get();
        let at = match self.entries.get(latest..) {
            Some([(same, _), ..]) if *same == id => latest,
            Some([_, (next, _), ..]) if *next == id => latest + 1,
            Some([(before, _), (after, _), ..]) if *before < id && id < *after => return None,
            _ => self.entries.binary_search_by_key(&id, |&(id, _)| id).ok()?,
        };
        self.latest.set(at);
        Some(&self.entries[at].1)
    }
}
