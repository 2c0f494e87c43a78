//! What all of a recorder's threads share.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, Mutex};

use skprof_formats::data::{FileError, GapCause, ProcessInfo};

use super::feed::Feed;
use super::flight::Events;
use super::folder::{Claim, Folder};
use super::host::{Gate, HostLog};
use super::log::Log;
use super::meta_writer::blank_meta;
use super::registry::Registry;
use super::settings::Settings;
use super::sink::SinkError;
use super::unrecorded::Unrecorded;
use crate::os::lock;

/// The part of the disk budget that is kept for the chunks that begin and end captures.
const DISK_RESERVE: u64 = 64 * 1024;

/// The settings, the folder, and the services that take no lock for long.
///
/// Its counts and flags are relaxed where they publish no other data. A caller that needs one in
/// the metadata queues a job afterwards, and the queue orders the two.
pub struct Shared {
    /// How to record.
    pub settings: Settings,
    /// Who records, with any rank that has been set since the settings were read.
    pub process: Mutex<ProcessInfo>,
    /// Where to.
    pub folder: Folder,
    /// The name tables.
    pub registry: Arc<Registry>,
    /// Where messages go.
    pub log: Log,
    /// Subscribers.
    pub feed: Feed,
    /// Host events.
    pub host: HostLog,
    /// What may deserve a snapshot.
    pub events: Events,
    /// Bytes written to captures and traces.
    pub disk_spent: AtomicU64,
    /// Those of them whose files have been removed since.
    disk_freed: AtomicU64,
    /// The folder has been claimed again, and has only blank metadata.
    pub meta_is_blank: AtomicBool,
    /// The number of the latest window that was asked for.
    pub latest_window: AtomicU32,
    /// The folder has a raw image of a buffer.
    pub has_saved_image: AtomicBool,
    /// Superkernels that were left disabled, whose launches are missing.
    pub unrecorded: Unrecorded,
}

impl Shared {
    /// The services of a recorder that has recorded nothing yet.
    pub fn new(
        settings: Settings,
        folder: Folder,
        registry: Arc<Registry>,
        log: Log,
        gate: &'static Gate,
    ) -> Self {
        Self {
            process: Mutex::new(settings.process.clone()),
            settings,
            folder,
            registry,
            log,
            feed: Feed::default(),
            host: HostLog::new(gate),
            events: Events::default(),
            disk_spent: AtomicU64::new(0),
            disk_freed: AtomicU64::new(0),
            meta_is_blank: AtomicBool::new(false),
            latest_window: AtomicU32::new(0),
            has_saved_image: AtomicBool::new(false),
            unrecorded: Unrecorded::default(),
        }
    }

    /// Who records.
    pub fn process(&self) -> ProcessInfo {
        lock(&self.process).clone()
    }

    /// Claims the output folder again if it has been wiped, or else another if it has been taken.
    pub fn keep_folder(&self) -> Result<(), FileError> {
        let run_id = self.settings.process.run_id.as_deref().unwrap_or_default();
        let claim =
            self.folder.keep(run_id, || blank_meta(&self.settings, self.process()).to_json())?;
        if claim != Claim::Intact {
            // Release, so that the writer who clears this replaces the blank file, and not the reverse.
            self.meta_is_blank.store(true, Release);
        }
        match claim {
            Claim::Intact => {}
            Claim::Renewed => self.log.warn(format_args!(
                "the output folder {} was wiped and is claimed again; \
                 what was recorded there is not written again",
                self.folder.path().display()
            )),
            Claim::Moved => self.log.warn(format_args!(
                "another process has taken the output folder, so new files go into {}",
                self.folder.path().display()
            )),
        }
        Ok(())
    }

    /// The bytes that our captures and traces take now.
    pub fn disk_used(&self) -> u64 {
        self.disk_spent.load(Relaxed).saturating_sub(self.disk_freed.load(Relaxed))
    }

    /// Gives a removed file's bytes back to the budget.
    pub fn free_disk(&self, bytes: u64) {
        self.disk_freed.fetch_add(bytes, Relaxed);
    }

    /// Takes bytes out of the disk budget.
    pub fn spend_disk(&self, bytes: usize) -> Result<(), SinkError> {
        let budget = self.settings.disk_bytes;
        let spend = |spent: u64| {
            let total = spent + bytes as u64;
            (total + DISK_RESERVE <= budget + self.disk_freed.load(Relaxed)).then_some(total)
        };
        if self.disk_spent.fetch_update(Relaxed, Relaxed, spend).is_ok() {
            return Ok(());
        }
        let error = FileError::new(
            self.folder.path(),
            format!("the disk budget of {} MiB is used up", budget >> 20),
            "raise SKPROF_DISK_MIB, record shorter windows, or move its files away before the next one",
        );
        Err(SinkError { cause: GapCause::DiskBudget, error })
    }
}
