//! Takes events from any thread to the one that saves snapshots.

use std::sync::Mutex;

use skprof_formats::data::{DeviceTime, SaveReason, Snapshot};
use skprof_formats::meta::{SkipCause, SnapshotCounts};

use crate::os::{self, lock};
use crate::recorder::shared::Shared;

/// Bounds the queue while that thread is writing, or stuck.
const MOST_QUEUED: usize = 64;

/// This process's events that have not been looked at, and what became of the others.
#[derive(Default)]
pub struct Events {
    queue: Mutex<Vec<Snapshot>>,
    pub counts: Mutex<SnapshotCounts>,
}

impl Events {
    pub fn take(&self) -> Vec<Snapshot> {
        std::mem::take(&mut lock(&self.queue))
    }

    /// Counts an event that gets no snapshot.
    pub fn skip(&self, cause: SkipCause) {
        *lock(&self.counts).skipped.entry(cause).or_default() += 1;
    }
}

impl Shared {
    /// Reports that something has happened in this process just now. It waits for nothing.
    pub fn report(&self, reason: SaveReason, device: Option<i32>, device_time: Option<DeviceTime>) {
        // A flood of other events must not crowd out the process's last.
        let most = if reason.is_failure() { 2 * MOST_QUEUED } else { MOST_QUEUED };
        let event = Snapshot {
            origin: Some(self.process()),
            device,
            host: Some(os::host_time()),
            device_time,
            ..Snapshot::new(reason, os::wall_time())
        };
        let mut queue = lock(&self.events.queue);
        if queue.len() < most {
            queue.push(event);
        } else {
            self.events.skip(SkipCause::RateLimit);
        }
    }
}
