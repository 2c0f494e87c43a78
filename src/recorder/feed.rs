//! The live feed: validated batches for subscribers, who can never hold up a drain.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError, bounded};
use skprof_formats::data;

use super::Record;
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

impl Drop for Subscription {
    fn drop(&mut self) {
        // The channel would keep them until the next batch is published, which may be never.
        for _ in 0..self.queue.len() {
            let _ = self.queue.try_recv();
        }
    }
}

/// Our end of a subscription.
struct Subscriber {
    queue: Sender<LiveBatch>,
    missed: Arc<Missed>,
}

impl Subscriber {
    /// Queues a batch, or counts it as missed. False if the subscription has been dropped.
    fn offer(&self, batch: &LiveBatch) -> bool {
        match self.queue.try_send(batch.clone()) {
            Ok(()) => true,
            Err(TrySendError::Disconnected(_)) => false,
            Err(TrySendError::Full(_)) => {
                self.missed.batches.fetch_add(1, Relaxed);
                self.missed.records.fetch_add(batch.records.len() as u64, Relaxed);
                true
            }
        }
    }
}

/// The subscribers.
#[derive(Default)]
pub struct Feed(Mutex<Vec<Subscriber>>);

impl Feed {
    /// Adds a queue with room for so many batches.
    pub fn subscribe(&self, capacity: usize) -> Subscription {
        let (sender, receiver) = bounded(capacity);
        let missed = Arc::<Missed>::default();
        lock(&self.0).push(Subscriber { queue: sender, missed: missed.clone() });
        Subscription { queue: receiver, missed }
    }

    /// Offers records to every queue.
    pub fn publish(&self, device: i32, records: &[data::Record]) {
        let mut subscribers = lock(&self.0);
        if subscribers.is_empty() {
            return;
        }
        let batch = LiveBatch { device, records: records.iter().map(Record::of).collect() };
        subscribers.retain(|subscriber| subscriber.offer(&batch));
    }

    /// Ends every subscription.
    pub fn close(&self) {
        lock(&self.0).clear();
    }
}

#[cfg(test)]
mod tests {
    use skprof_formats::simulated;
    use skprof_sim::Workload;

    use super::*;

    #[test]
    fn unsubscribing_frees_the_queued_batches_at_once() {
        let feed = Feed::default();
        let [gone, staying] = [(); 2].map(|()| feed.subscribe(4));
        feed.publish(0, &simulated::records_by_core(&Workload::default(), 1)[0]);
        let batch = staying.next(Duration::ZERO).unwrap();
        assert_eq!(Arc::strong_count(&batch.records), 2);
        drop(gone);
        assert_eq!(Arc::strong_count(&batch.records), 1);
    }
}
