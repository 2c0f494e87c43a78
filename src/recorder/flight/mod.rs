//! The flight recorder: keeps the recent past in memory, and saves it when something happens.
//!
//! ```text
//! Watch, the application, the runtime ─▶ Events ─▶ Agenda ◀─▶ Board ◀─▶ other ranks
//!                                                    │
//! drain ─▶ MemorySink ─▶ Past ── a clone ─▶ Excerpt ─┴─▶ Shelf ─▶ snapshot-<id>/
//! └──────── dump thread ───────┘            └──── the Saver's thread ────┘
//! ```

mod agenda;
mod board;
mod events;
mod excerpt;
mod failed_task;
mod past;
mod saver;
mod shelf;
mod words;

use std::time::Duration;

use skprof_formats::data::{Exception, Name, SaveReason, Snapshot};

use self::agenda::Planned;
pub use self::events::Events;
pub use self::excerpt::Excerpt;
pub use self::failed_task::superkernel_with_args;
pub use self::past::{Past, Piece};
pub use self::saver::Saver;
use self::shelf::Saved;
#[cfg(feature = "cli")]
pub use self::words::why;
use super::Recorder;
use super::worker::Worker;
use crate::device::FailedTask;
use crate::error::{Error, ErrorKind};
use crate::os;

/// The longest that the runtime's callback waits to learn which superkernel failed.
const LONGEST_LOOK_UP: Duration = Duration::from_secs(1);
/// The longest that it then waits for the snapshot.
const LONGEST_EXCEPTION_WAIT: Duration = Duration::from_secs(9);
/// Bounds a notice, and the queue of events.
const MOST_REASON_BYTES: usize = 4096;

impl Recorder {
    fn saver(&self) -> Result<&Worker<Saver>, Error> {
        self.saver.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::Disabled,
                "no past is kept; set SKPROF_KEEP to a time, such as 10s",
            )
        })
    }

    /// Asks for a snapshot on every rank, and does not wait for it.
    pub fn save_snapshot(&self, reason: &[u8]) -> Result<(), Error> {
        let saver = self.saver()?;
        let text = Name::new(&reason[..reason.len().min(MOST_REASON_BYTES)]);
        self.shared.report(SaveReason::Application { text }, None, None);
        saver.wake();
        Ok(())
    }

    /// Writes a snapshot of this process alone, now.
    pub(super) fn save_for_trigger(&self, snapshot: Snapshot) -> Result<Saved, Error> {
        let planned = Planned { snapshot, noticed: os::host_time(), is_own: false };
        let saved = self.saver()?.submit(move |saver| saver.save(&planned)).wait().flatten();
        // The snapshot is whole without it, and the writer warns of a failure.
        let _ = self.write_meta();
        saved
    }

    /// Runs a job on the saver's thread, if there is one.
    pub(super) fn on_saver(&self, job: fn(&mut Saver)) -> Result<(), Error> {
        match &self.saver {
            Some(saver) => saver.submit(job).wait(),
            None => Ok(()),
        }
    }

    /// Saves a snapshot for a task that has failed, within a bounded time.
    ///
    /// This runs in the runtime's callback, where a device call may deadlock. So our own threads
    /// make them all.
    pub fn save_for_exception(&self, failed: FailedTask) {
        let Ok(saver) = self.saver() else { return };
        if !self.shared.settings.keep.is_some_and(|keep| keep.save_on.exception) {
            return;
        }
        let key = failed.args.zip(self.handle(failed.device)).and_then(|(args, handle)| {
            let job = handle.worker.submit(move |device| device.superkernel_with_args(args));
            job.wait_at_most(LONGEST_LOOK_UP).ok()?
        });
        let model = key.and_then(|key| self.shared.registry.model_id(key.model));
        let exception = Exception {
            code: failed.code,
            task_id: failed.task_id,
            stream_id: failed.stream_id,
            model: model.as_deref().cloned(),
            superkernel: key.map(|key| key.sk_id),
            cores: failed.cores,
        };
        self.shared.report(SaveReason::Exception(exception), Some(failed.device), None);
        if let Err(error) = saver.submit(Saver::hurry).wait_at_most(LONGEST_EXCEPTION_WAIT) {
            self.shared
                .log
                .warn(format_args!("an exception's snapshot is not on disk yet: {error}"));
        }
    }
}
