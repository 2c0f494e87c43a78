//! Puts snapshots on disk, and keeps this process's own within the budget.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use skprof_formats::data::{FileError, IoContext, SaveReason, Snapshot};
use skprof_formats::meta::{self, DeviceMeta, SkipCause};
use skprof_formats::{layout, trigger};

use super::excerpt::{Excerpt, Frame};
use crate::os::{self, lock};
use crate::recorder::folder;
use crate::recorder::meta_writer::blank_meta;
use crate::recorder::shared::Shared;

/// Bounds the list, where snapshots are so small that the budget does not.
const MOST_SNAPSHOTS: usize = 1000;
/// A job may stall and go on many times a week, so only its latest hangs outlast other snapshots.
const PROTECTED_HANGS: usize = 3;

/// A snapshot on disk.
pub struct Saved {
    pub path: PathBuf,
    pub devices: Vec<DeviceMeta>,
}

/// Why there is none.
pub struct NotSaved {
    pub cause: SkipCause,
    pub error: FileError,
}

impl From<FileError> for NotSaved {
    fn from(error: FileError) -> Self {
        Self { cause: SkipCause::WriteFailed, error }
    }
}

/// The files of one snapshot.
struct Files {
    captures: Vec<(Excerpt, Frame)>,
    meta: Vec<u8>,
    devices: Vec<DeviceMeta>,
}

impl Files {
    fn new(shared: &Shared, snapshot: &Snapshot, excerpts: Vec<Excerpt>) -> Self {
        let mut meta = blank_meta(&shared.settings, shared.process());
        let dropped_earlier = excerpts.iter().map(|it| it.past.earlier_dropped_host_events).min();
        let mut captures = Vec::new();
        for excerpt in excerpts {
            let frame = excerpt.frame(shared, Some(snapshot));
            let recorded = Some(frame.tally.clone());
            meta.devices.push(DeviceMeta { info: excerpt.device.clone(), recorded });
            captures.push((excerpt, frame));
        }
        if let Some(run) = &mut meta.run {
            run.finished = true;
            run.flight_recorder = None;
            run.snapshot = Some(snapshot.clone());
            run.host_events.dropped =
                shared.host.loss().dropped.saturating_sub(dropped_earlier.unwrap_or(0));
            run.unrecorded_superkernels = shared.unrecorded.total();
            run.unrecorded_causes = shared.unrecorded.causes();
        }
        Self { captures, meta: meta.to_json(), devices: meta.devices }
    }

    fn chunk_bytes(&self) -> u64 {
        self.captures.iter().map(|(excerpt, _)| excerpt.chunk_bytes()).sum()
    }

    fn bytes(&self) -> u64 {
        let frames: u64 = self.captures.iter().map(|(_, frame)| frame.bytes()).sum();
        frames + self.chunk_bytes() + self.meta.len() as u64
    }

    /// Leaves the newest part of each device's past, so that all fit into `budget`.
    fn shortened(self, shared: &Shared, snapshot: &Snapshot, budget: u64) -> Self {
        let room = budget.saturating_sub(self.bytes() - self.chunk_bytes());
        let share = room / self.captures.len().max(1) as u64;
        let mut excerpts: Vec<_> = self.captures.into_iter().map(|(excerpt, _)| excerpt).collect();
        for excerpt in &mut excerpts {
            excerpt.past.shrink_to(share);
        }
        Self::new(shared, snapshot, excerpts)
    }

    fn write(&self, folder: &Path, progress: &dyn Fn()) -> io::Result<()> {
        for (excerpt, frame) in &self.captures {
            let mut file = folder::create(&folder.join(layout::capture(excerpt.device.id)))?;
            excerpt.write(frame, &mut file, progress)?;
        }
        folder::create(&folder.join(meta::FILE_NAME))?.write_all(&self.meta)
    }
}

/// A snapshot that counts against the budget.
struct Kept {
    path: PathBuf,
    bytes: u64,
    device_ids: Vec<i32>,
    reason: SaveReason,
}

impl Kept {
    /// Removes the files that we wrote, and the folder if that leaves it empty.
    fn remove(&self) -> io::Result<()> {
        let captures = self.device_ids.iter().map(|&id| layout::capture(id));
        for name in captures.chain([meta::FILE_NAME.into()]) {
            match fs::remove_file(self.path.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        // If it stays, it holds nothing of ours.
        let _ = fs::remove_dir(&self.path);
        Ok(())
    }
}

/// This process's snapshots, from the oldest. Nothing else is ever removed.
#[derive(Default)]
pub struct Shelf(Vec<Kept>);

impl Shelf {
    /// Writes a snapshot, whose folder appears whole.
    pub fn put(
        &mut self,
        shared: &Shared,
        snapshot: &Snapshot,
        excerpts: Vec<Excerpt>,
        progress: &dyn Fn(),
    ) -> Result<Saved, NotSaved> {
        let budget = shared.settings.disk_bytes;
        let mut files = Files::new(shared, snapshot, excerpts);
        if files.bytes() > budget {
            files = files.shortened(shared, snapshot, budget);
        }
        shared.keep_folder()?;
        let output = shared.folder.path();
        let bytes = files.bytes();
        if bytes > budget || !self.make_room(shared, budget - bytes) {
            let cause = format!("the disk budget of {} MiB has no room for it", budget >> 20);
            let error = FileError::new(output, cause, "raise SKPROF_DISK_MIB");
            return Err(NotSaved { cause: SkipCause::DiskBudget, error });
        }

        let path = output.join(layout::snapshot(&snapshot.id));
        let staged = output.join(layout::staged_snapshot(&snapshot.id));
        fs::create_dir(&staged).cannot("create", &staged)?;
        let written = os::without_io_signals(|| files.write(&staged, progress));
        if let Err(error) = written.and_then(|()| fs::rename(&staged, &path)).cannot("write", &path)
        {
            // If it stays, it is hidden.
            let _ = fs::remove_dir_all(&staged);
            return Err(error.into());
        }
        shared.disk_spent.fetch_add(bytes, Relaxed);
        let device_ids = files.devices.iter().map(|device| device.info.id).collect();
        self.0.push(Kept {
            path: path.clone(),
            bytes,
            device_ids,
            reason: snapshot.reason.clone(),
        });
        Ok(Saved { path, devices: files.devices })
    }

    /// Removes some until the rest take no more than `bytes`. False if too few will go.
    fn make_room(&mut self, shared: &Shared, bytes: u64) -> bool {
        // One that the user has moved or removed is ours no longer, even if a link leads to it.
        self.0.retain(|kept| !trigger::is_absent(&kept.path) && !kept.path.is_symlink());
        let mut stuck = Vec::new();
        while self.bytes() > bytes || self.0.len() >= MOST_SNAPSHOTS {
            let Some(at) = self.next_to_go(&stuck) else { return false };
            if self.0[at].remove().is_ok() {
                self.0.remove(at);
                lock(&shared.events.counts).removed += 1;
            } else {
                stuck.push(self.0[at].path.clone());
            }
        }
        true
    }

    fn bytes(&self) -> u64 {
        self.0.iter().map(|kept| kept.bytes).sum()
    }

    /// The place of the oldest. Exceptions and the latest hangs go last, since they are what the
    /// user has been waiting for.
    fn next_to_go(&self, stuck: &[PathBuf]) -> Option<usize> {
        let is_hang = |at: &usize| matches!(self.0[*at].reason, SaveReason::Hang { .. });
        let mut hangs = (0..self.0.len()).filter(is_hang);
        let oldest_protected_hang = hangs.nth_back(PROTECTED_HANGS - 1).unwrap_or(0);
        let is_protected = |at: &usize| match self.0[*at].reason {
            SaveReason::Exception(_) => true,
            _ => is_hang(at) && *at >= oldest_protected_hang,
        };
        (0..self.0.len()).filter(|&at| !stuck.contains(&self.0[at].path)).min_by_key(is_protected)
    }
}
