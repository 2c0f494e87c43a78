//! The folder through which a job's processes tell each other of events.
//!
//! Each notice is a file with the next number, and is created exclusively. So of several ranks that
//! announce at once, one succeeds, and the others read its notice before they try again.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use skprof_formats::data::{FileError, IoContext, Snapshot};
use skprof_formats::{layout, trigger};

use crate::recorder::folder::create_whole;

const NOTICES_KEPT: u64 = 32;

/// What became of an announcement.
#[derive(Debug, PartialEq, Eq)]
pub enum Posted {
    Done,
    /// Another process has announced something since the last reading.
    Overtaken,
}

/// One process's view of the notices.
pub struct Board {
    folder: PathBuf,
    /// The notices that are there, and need no reading. `None` until the folder has been listed.
    seen: Option<BTreeSet<u64>>,
    highest: u64,
}

impl Board {
    /// The board of the job under `job_folder`. What is on it already happened before our time.
    pub fn new(job_folder: &Path) -> Self {
        let folder = job_folder.join(layout::NOTICES);
        let mut board = Self { folder, seen: None, highest: 0 };
        board.read();
        board
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.json"))
    }

    /// The notices that are new.
    pub fn read(&mut self) -> Vec<Snapshot> {
        // After a failure, the old notices must not pass for new ones.
        let Ok(present) = numbers_in(&self.folder) else { return Vec::new() };
        self.highest = present.last().copied().unwrap_or(0);
        let mut seen = self.seen.take().unwrap_or_else(|| present.clone());
        seen.retain(|number| present.contains(number));
        let mut notices = Vec::new();
        for &number in present.iter().rev().take(NOTICES_KEPT as usize).rev() {
            // One that cannot be read may be about to get its content.
            if !seen.contains(&number)
                && let Some(notice) = trigger::read::<Snapshot>(&self.path(number))
            {
                seen.insert(number);
                notices.push(notice);
            }
        }
        self.seen = Some(seen);
        // The id becomes a part of a path.
        notices.retain(|notice| layout::is_snapshot_id(&notice.id));
        notices
    }

    /// Announces an event, unless there is a notice that [`Self::read`] has not seen.
    pub fn post(&mut self, snapshot: &Snapshot) -> Result<Posted, FileError> {
        let number = self.highest.saturating_add(1);
        let path = self.path(number);
        fs::create_dir_all(&self.folder).cannot("create", &self.folder)?;
        let json = serde_json::to_vec(snapshot).map_err(io::Error::from);
        match json.and_then(|json| create_whole(&path, &json)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Posted::Overtaken),
            created => created.cannot("create", &path)?,
        };
        self.highest = number;
        if let Some(seen) = &mut self.seen {
            seen.insert(number);
        }
        if let Some(old) = number.checked_sub(NOTICES_KEPT) {
            // If it stays, it is too old to be read.
            let _ = fs::remove_file(self.path(old));
        }
        Ok(Posted::Done)
    }
}

fn numbers_in(folder: &Path) -> io::Result<BTreeSet<u64>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        entries => entries?,
    };
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
    Ok(entries.flatten().filter_map(number).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(kind: &str) -> Snapshot {
        Snapshot { id: format!("20261231-054015-123456-{kind}"), ..Snapshot::default() }
    }

    #[test]
    fn of_two_that_announce_at_once_one_must_read_first() {
        let job = tempfile::tempdir().unwrap();
        let [mut first, mut second] = [(); 2].map(|()| Board::new(job.path()));
        assert_eq!(first.post(&notice("a")).unwrap(), Posted::Done);
        assert_eq!(second.post(&notice("b")).unwrap(), Posted::Overtaken);
        assert_eq!(second.read(), [notice("a")]);
        assert_eq!(second.post(&notice("b")).unwrap(), Posted::Done);
        assert_eq!(
            [first.read(), first.read(), second.read()],
            [vec![notice("b")], vec![], vec![]]
        );
        assert_eq!(Board::new(job.path()).read(), []);
    }

    #[test]
    fn old_notices_stay_old_though_the_first_listing_fails() {
        let job = tempfile::tempdir().unwrap();
        let mut writer = Board::new(job.path());
        writer.post(&notice("old")).unwrap();
        let aside = job.path().join("aside");
        fs::rename(&writer.folder, &aside).unwrap();
        fs::write(&writer.folder, "no folder").unwrap();
        let mut reader = Board::new(job.path());
        fs::remove_file(&writer.folder).and_then(|()| fs::rename(&aside, &writer.folder)).unwrap();
        assert_eq!(reader.read(), []);
        writer.post(&notice("new")).unwrap();
        assert_eq!(reader.read(), [notice("new")]);
    }

    #[test]
    fn it_stays_small_and_survives_being_wiped() {
        let job = tempfile::tempdir().unwrap();
        let [mut writer, mut reader] = [(); 2].map(|()| Board::new(job.path()));
        for number in 0..100 {
            writer.post(&notice(&format!("n{number}"))).unwrap();
        }
        assert_eq!(fs::read_dir(&writer.folder).unwrap().count(), 32);
        assert_eq!(reader.read().len(), 32);
        fs::remove_dir_all(&writer.folder).unwrap();
        writer.read();
        for id in ["../elsewhere", "again"] {
            writer.post(&notice(id)).unwrap();
        }
        assert_eq!(reader.read(), [notice("again")]);
    }
}
