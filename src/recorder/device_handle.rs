//! A device as other threads see it: its dump thread, its buffer and its totals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use skprof_formats::data::{Chip, DeviceInfo, Gap, GapCause, HostEvent};
use skprof_formats::meta::{DeviceMeta, Tally};

use super::device_recorder::DeviceRecorder;
use super::output::Output;
use super::shared::Shared;
use super::sink::FileSink;
use super::worker::{Heartbeat, Worker};
use crate::device::Buffer;
use crate::error::{Error, ErrorKind};
use crate::os::lock;

/// One device. It outlives the device's resets.
pub struct DeviceHandle {
    /// The device.
    pub info: DeviceInfo,
    /// Its dump thread.
    pub worker: Worker<DeviceRecorder>,
    /// The buffer that new launches get; none between a reset and the next set-up.
    pub buffer: Mutex<Option<Arc<Buffer>>>,
    published: Arc<Mutex<Tally>>,
    /// A caller gave up waiting for the tail.
    abandoned: AtomicBool,
    /// Each queued job of host events holds a reference.
    host_tickets: Arc<()>,
    shared: Arc<Shared>,
}

impl DeviceHandle {
    /// Creates the device's files and starts its thread.
    pub fn start(shared: Arc<Shared>, chip: Chip, info: DeviceInfo) -> Result<Self, Error> {
        let sink = FileSink::create(shared.clone(), chip, info.clone()).map_err(Error::of_file)?;
        let output = Output::new(shared.clone(), chip, &info, Box::new(sink));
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
            published,
            abandoned: false.into(),
            host_tickets: Arc::default(),
            shared,
        })
    }

    /// Whether a window is open, as of the thread's latest job or poll.
    pub fn is_recording(&self) -> bool {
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
        self.worker.submit(move |recorder| recorder.retire_if_following(&buffer));
    }

    /// Queues host events for the capture, and says whether there was room. A thread that is stuck
    /// must have room left for the jobs that stop it.
    pub fn offer_host_events(&self, events: Arc<[HostEvent]>) -> bool {
        const MOST_QUEUED: usize = 16;
        let ticket = self.host_tickets.clone();
        Arc::strong_count(&ticket) <= MOST_QUEUED
            && self
                .worker
                .submit(move |recorder| {
                    recorder.output.add_host_events(&events);
                    drop(ticket);
                })
                .is_queued()
    }

    /// The device's entry in `sk_meta.json`.
    pub fn meta(&self) -> DeviceMeta {
        let mut tally = lock(&self.published).clone();
        if self.abandoned.load(Relaxed) && !tally.closed {
            tally.loss.add(&Gap {
                cause: GapCause::Abandoned,
                core: None,
                from_ns: 0,
                to_ns: None,
                lost: None,
            });
        }
        DeviceMeta { info: self.info.clone(), recorded: Some(tally) }
    }

    /// Passes on the outcome of a wait for the thread. If it ran out, says what that abandons.
    pub fn outcome<T>(&self, waited: Result<T, Error>) -> Result<T, Error> {
        let timed_out = waited.as_ref().err().filter(|error| error.kind() == ErrorKind::Timeout);
        if let (false, Some(error)) = (self.abandoned.swap(timed_out.is_some(), Relaxed), timed_out)
        {
            let records = lock(&self.published).records;
            self.shared.log.warn(format_args!("device {}: {error}; its files have {records} records, and the unknown number after them is abandoned", self.info.id));
        }
        waited
    }
}
