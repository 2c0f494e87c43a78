//! The live feed: validated batches for subscribers, who can never hold up a drain.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skprof_formats::data::Record;

use crate::error::{Error, ErrorKind};
use crate::os::lock;

/// Consecutive records of one core: at most 2,048, in the order that it wrote them.
#[derive(Clone, Debug)]
pub struct LiveBatch {
    device: i32,
    records: Arc<[Record]>,
}

impl LiveBatch {
    /// The device's user id.
    pub fn device(&self) -> i32 {
        self.device
    }

    /// The records.
    pub fn records(&self) -> &[Record] {
        &self.records
    }
}

#[derive(Debug, Default)]
struct Missed {
    batches: AtomicU64,
    records: AtomicU64,
}

/// A queue of batches. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscription {
    queue: Receiver<LiveBatch>,
    missed: Arc<Missed>,
}

impl Subscription {
    /// The next batch. Fails with [`ErrorKind::Timeout`] if none comes in time, and with
    /// [`ErrorKind::Disabled`] once skprof has shut down and the queue is empty.
    pub fn next(&self, timeout: Duration) -> Result<LiveBatch, Error> {
        self.queue.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => Error::new(ErrorKind::Timeout, "no batch came in time"),
            RecvTimeoutError::Disconnected => {
                Error::new(ErrorKind::Disabled, "skprof has shut down")
            }
        })
    }

    /// The batches so far that found the queue full. The files still have them.
    pub fn missed_batches(&self) -> u64 {
        self.missed.batches.load(Relaxed)
    }

    /// The records in those batches.
    pub fn missed_records(&self) -> u64 {
        self.missed.records.load(Relaxed)
    }
}

/// The subscribers.
#[derive(Default)]
pub struct Feed(Mutex<Vec<(SyncSender<LiveBatch>, Arc<Missed>)>>);

impl Feed {
    /// Adds a queue with room for so many batches.
    pub fn subscribe(&self, capacity: usize) -> Subscription {
        let ((sender, queue), missed) = (mpsc::sync_channel(capacity), Arc::<Missed>::default());
        lock(&self.0).push((sender, missed.clone()));
        Subscription { queue, missed }
    }

    /// Offers records to every queue.
    pub fn publish(&self, device: i32, records: &[Record]) {
        let mut batch = None;
        lock(&self.0).retain(|(sender, missed)| {
            match sender.try_send(
                batch.get_or_insert_with(|| LiveBatch { device, records: records.into() }).clone(),
            ) {
                Ok(()) => true,
                Err(TrySendError::Disconnected(_)) => false,
                Err(TrySendError::Full(_)) => {
                    missed.batches.fetch_add(1, Relaxed);
                    missed.records.fetch_add(records.len() as u64, Relaxed);
                    true
                }
            }
        });
    }

    /// Ends every subscription.
    pub fn close(&self) {
        lock(&self.0).clear();
    }
}
