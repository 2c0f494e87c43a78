//! A device as other threads see it: its dump thread, its buffer and its totals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use skprof_formats::data::{Chip, DeviceInfo, DeviceTime, Gap, GapCause, HostEvent, HostEventKind};
use skprof_formats::meta::{DeviceMeta, HostLoss, Tally};

use super::device_recorder::DeviceRecorder;
use super::host::OpenRanges;
use super::output::Output;
use super::shared::Shared;
use super::sink::{FileSink, MemorySink, SharedPast, Sink};
use super::worker::{Heartbeat, Worker};
use crate::device::Buffer;
use crate::error::{Error, ErrorKind};
use crate::os::lock;

/// Bounds the jobs of host events in a dump thread's queue.
const MOST_HOST_TICKETS: usize = 16;

/// The devices that have been set up, by id.
pub type DeviceHandles = Arc<Mutex<Vec<Arc<DeviceHandle>>>>;

/// One device. It outlives the device's resets.
pub struct DeviceHandle {
    /// The device.
    pub info: DeviceInfo,
    /// Its dump thread.
    pub worker: Worker<DeviceRecorder>,
    /// The buffer that new launches get; none between a reset and the next set-up.
    pub buffer: Mutex<Option<Arc<Buffer>>>,
    /// Its recent past, if that is kept in memory.
    pub past: Option<SharedPast>,
    published: Arc<Mutex<Tally>>,
    /// A caller gave up waiting for the tail.
    abandoned: AtomicBool,
    /// Each queued job of host events holds a reference, so its count is their number.
    host_tickets: Arc<()>,
    shared: Arc<Shared>,
}

impl DeviceHandle {
    /// Creates the device's files and starts its thread.
    pub fn start(shared: Arc<Shared>, chip: Chip, info: DeviceInfo) -> Result<Self, Error> {
        let past = shared.settings.keep.map(|_| SharedPast::new(chip, info.clone()));
        let sink: Box<dyn Sink> = match shared.settings.keep.zip(past.clone()) {
            Some((keep, past)) => Box::new(MemorySink::new(shared.clone(), keep, past)),
            None => Box::new(
                FileSink::create(shared.clone(), chip, info.clone()).map_err(Error::of_file)?,
            ),
        };
        let output = Output::new(shared.clone(), chip, &info, sink);
        let heartbeat = Heartbeat::default();
        let published = Arc::<Mutex<Tally>>::default();
        let recorder = DeviceRecorder::new(
            shared.clone(),
            info.clone(),
            heartbeat.clone(),
            output,
            published.clone(),
        );
        let worker = Worker::spawn(format!("skprof-dump-{}", info.id), heartbeat, recorder)?;
        Ok(Self {
            info,
            worker,
            buffer: Mutex::default(),
            past,
            published,
            abandoned: false.into(),
            host_tickets: Arc::default(),
            shared,
        })
    }

    /// Whether a window is open, as of the thread's latest job or poll.
    fn is_recording(&self) -> bool {
        !lock(&self.published).closed
    }

    /// Forbids further use of a buffer, and gives it to no more launches.
    pub fn withdraw(&self, buffer: &Arc<Buffer>) {
        buffer.revoke();
        lock(&self.buffer).take_if(|current| Arc::ptr_eq(current, buffer));
    }

    /// Withdraws a buffer that is or may be gone. The dump thread finishes the files when it can,
    /// and states as a gap what it has not read.
    pub fn abandon(&self, buffer: &Arc<Buffer>) {
        self.withdraw(buffer);
        let buffer = buffer.clone();
        self.worker.submit(move |device| device.retire_if_following(&buffer));
    }

    /// Queues host events for the capture, and says whether there was room. A thread that is stuck
    /// must have room left for the jobs that stop it.
    fn offer_host_events(&self, events: Arc<[HostEvent]>) -> bool {
        let ticket = self.host_tickets.clone();
        if Arc::strong_count(&ticket) > MOST_HOST_TICKETS {
            return false;
        }
        let job = self.worker.submit(move |device| {
            device.output.add_host_events(&events);
            drop(ticket);
        });
        job.is_queued()
    }

    /// The device's entry in `sk_meta.json`.
    pub fn meta(&self) -> DeviceMeta {
        let mut tally = lock(&self.published).clone();
        if self.abandoned.load(Relaxed) && !tally.closed {
            tally.loss.add(&Gap {
                cause: GapCause::Abandoned,
                core: None,
                from: DeviceTime::ZERO,
                to: None,
                lost: None,
            });
        }
        DeviceMeta { info: self.info.clone(), recorded: Some(tally) }
    }

    /// Passes on the outcome of a wait for the thread. If it ran out, says what that abandons.
    pub fn note_wait<T>(&self, waited: Result<T, Error>) -> Result<T, Error> {
        if waited.as_ref().is_err_and(|error| error.kind() == ErrorKind::Disabled) {
            // The thread has ended, which says nothing new of its tail.
            return waited;
        }
        let timeout = waited.as_ref().err().filter(|error| error.kind() == ErrorKind::Timeout);
        let was_abandoned = self.abandoned.swap(timeout.is_some(), Relaxed);
        if let Some(error) = timeout
            && !was_abandoned
        {
            let records = lock(&self.published).records;
            self.shared.log.warn(format_args!(
                "device {}: {error}; its files have {records} records, \
                 and the unknown number after them is abandoned",
                self.info.id
            ));
        }
        waited
    }
}

/// Collects host events and queues them for every device's capture.
pub fn forward_host_events(
    shared: &Shared,
    handles: &[Arc<DeviceHandle>],
    open_ranges: OpenRanges,
) {
    // Until there is a capture, living threads keep theirs.
    if handles.is_empty() {
        shared.host.forget_exited_threads();
        return;
    }
    let events: Arc<[HostEvent]> = shared.host.collect(open_ranges).into();
    if events.is_empty() {
        return;
    }
    let mut some_took_them = false;
    let mut some_refused = false;
    for handle in handles.iter().filter(|handle| handle.is_recording()) {
        if handle.offer_host_events(events.clone()) {
            some_took_them = true;
        } else {
            some_refused = true;
        }
    }
    if some_refused || !some_took_them {
        // Only the user's events are a loss. Our span of a last drain always ends after the files.
        let is_the_users = |event: &&HostEvent| {
            !matches!(event.kind, HostEventKind::OwnRange { .. } | HostEventKind::ThreadName)
        };
        let dropped = events.iter().filter(is_the_users).count() as u64;
        shared.host.lose(HostLoss { dropped, unbalanced: 0 });
    }
}
