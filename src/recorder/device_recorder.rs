//! All that is done for one device, on its dump thread: polls, windows, and the end of a buffer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skprof_formats::data::{DeviceInfo, FileError, GapCause, SuperkernelKey};
use skprof_formats::layout;
use skprof_formats::meta::{DeviceMeta, Tally};
use skprof_formats::trigger::Written;

use super::drain::{AfterEmptying, Drain, LONGEST_POLL_INTERVAL, LateRecords, Polled};
use super::flight::{self, Excerpt};
use super::folder::Folder;
use super::image;
use super::output::Output;
use super::settings::Start;
use super::shared::Shared;
use super::sink::{SharedPast, SinkError};
use super::worker::{Heartbeat, Routine};
use crate::device::{ArgsPlace, Buffer, DeviceError, DeviceResult, Ending, Thread};
use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};

const ANCHOR_INTERVAL: Duration = Duration::from_secs(5);
/// Full polls that come quicker than this share a write, so that chunks stay large.
const COMMIT_INTERVAL: Duration = Duration::from_millis(25);
/// Each poll in a row that fails makes the next wait this much longer.
const BACKOFF_STEP: Duration = Duration::from_micros(200);
/// A few failures are to be expected, for instance while a graph is being captured.
const FAILED_POLLS_TO_WARN_OF: u32 = 20;

/// The state of a dump thread: a device's drain, while it has a buffer, and its output.
pub struct DeviceRecorder {
    shared: Arc<Shared>,
    device: DeviceInfo,
    heartbeat: Heartbeat,
    drain: Option<Drain>,
    /// Where records go.
    pub output: Output,
    /// The totals as other threads see them.
    published: Arc<Mutex<Tally>>,
    in_profiler_run: bool,
    last_commit: Instant,
    last_anchor: Instant,
    /// When the latest flush that succeeded began.
    flushed_as_of: Option<Instant>,
    failed_polls_in_a_row: u32,
}

impl DeviceRecorder {
    /// One with no buffer yet.
    pub fn new(
        shared: Arc<Shared>,
        device: DeviceInfo,
        heartbeat: Heartbeat,
        output: Output,
        published: Arc<Mutex<Tally>>,
    ) -> Self {
        Self {
            shared,
            device,
            heartbeat,
            drain: None,
            output,
            published,
            in_profiler_run: false,
            last_commit: Instant::now(),
            last_anchor: Instant::now(),
            flushed_as_of: None,
            failed_polls_in_a_row: 0,
        }
    }

    /// Follows a new buffer, with the window that is wanted, if any.
    pub fn attach(&mut self, buffer: Arc<Buffer>, window: Option<u32>) -> Result<(), Error> {
        // There is an old one only if this thread was stuck when its device closed.
        if self.drain.is_some() {
            let _ = self.retire();
        }
        self.drain = Some(Drain::new(buffer, &self.shared.settings, self.heartbeat.clone()));
        if window.is_none() {
            self.output.finish();
        }
        let opened = self.set_window(window);
        if let Some(drain) = &mut self.drain {
            drain.is_new = false;
        }
        opened
    }

    fn buffer(&self) -> Option<Arc<Buffer>> {
        Some(self.drain.as_ref()?.buffer.clone())
    }

    /// Runs `work` if there is a buffer, and reports its failure or that of the output.
    fn with_drain(
        &mut self,
        work: impl FnOnce(&mut Drain, &mut Output) -> DeviceResult,
    ) -> Result<(), Error> {
        self.output.check()?;
        let Some(drain) = &mut self.drain else { return Ok(()) };
        let buffer = drain.buffer.clone();
        let temporary_context = match drain.thread {
            Thread::Ours => buffer.context_of_last_resort(),
            Thread::Borrowed => None,
        };
        let result = work(drain, &mut self.output);
        drop(temporary_context);
        self.output.check()?;
        result.map_err(|error| {
            Error::new(ErrorKind::Device, format!("device {}: {error}", self.device.id))
        })
    }

    /// Opens the window with this number, or with `None` closes the one that is open.
    pub fn set_window(&mut self, window: Option<u32>) -> Result<(), Error> {
        match (window, self.output.is_open()) {
            (Some(number), false) => {
                self.output.ask_for_window(number)?;
                self.with_drain(open_window)
            }
            (None, true) => self.with_drain(close_window),
            (Some(_), true) | (None, false) => self.output.check(),
        }
    }

    /// What the latest window holds. A device that has no buffer took no part in it.
    pub fn latest_window(&self) -> Written {
        let mut written = Written { id: self.device.id, ..Written::default() };
        if self.drain.is_some() {
            let (window, loss) = self.output.latest_window();
            written.loss = loss;
            if let Some(window) = window {
                written.window = Some(window.index);
                written.records = window.records;
            }
        }
        written
    }

    /// Writes all that the device had announced at `asked_at`. Callers that ask together share
    /// one flush.
    pub fn flush_as_of(&mut self, asked_at: Instant) -> Result<(), Error> {
        if self.flushed_as_of > Some(asked_at) {
            // The caller's host events may have come since.
            self.output.commit();
            return self.output.check();
        }
        let began = Instant::now();
        self.catch_up(LateRecords::Keep)?;
        self.flushed_as_of = Some(began);
        Ok(())
    }

    fn catch_up(&mut self, late_records: LateRecords) -> Result<(), Error> {
        self.read_and_commit(|drain, output| drain.catch_up(output, late_records))
    }

    /// Runs `read` if a window is open, and commits in any case.
    fn read_and_commit(
        &mut self,
        read: impl FnOnce(&mut Drain, &mut Output) -> DeviceResult,
    ) -> Result<(), Error> {
        self.with_drain(|drain, output| {
            let result = if output.is_open() { read(drain, output) } else { Ok(()) };
            output.update_names();
            output.commit();
            result
        })
    }

    /// Reads and then empties every slot. No kernel may be running.
    pub fn empty_slots(&mut self) -> Result<(), Error> {
        let between_windows = match self.shared.settings.start {
            Start::Launch => AfterEmptying::Armed,
            Start::Manual | Start::Profiler => AfterEmptying::Parked,
        };
        self.with_drain(|drain, output| {
            if !output.is_open() {
                return drain.empty(output, between_windows);
            }
            // Nothing is emptied that could not be read, but the window goes on in any case.
            let emptied = close_window(drain, output)
                .and_then(|()| drain.empty(output, AfterEmptying::Armed));
            let reopened = open_window(drain, output);
            emptied.and(reopened)
        })
    }

    /// Drains the tail on the calling thread, which is about to end a context. False if that
    /// thread cannot reach the buffer. Either way the context is not used again.
    pub fn drain_before(&mut self, ending: Ending) -> bool {
        let Some(buffer) = self.buffer() else {
            return true;
        };
        buffer.contexts.offer_callers();
        let is_reachable = buffer.is_reachable(Thread::Borrowed);
        if is_reachable {
            self.drain_tail(&buffer, Thread::Borrowed);
        }
        buffer.contexts.begin(ending);
        is_reachable || buffer.contexts.are_drained()
    }

    /// Drains the tail of a device that is open, though we know no live context of it.
    pub fn drain_through_new_context(&mut self) {
        let Some(buffer) = self.buffer() else { return };
        // A caller that gave up waiting has revoked it, and the device may have closed since.
        if !buffer.is_revoked() {
            let _context = buffer.contexts.make_temporary();
            self.drain_tail(&buffer, Thread::Ours);
        }
    }

    fn drain_tail(&mut self, buffer: &Buffer, thread: Thread) {
        self.set_thread(thread);
        // What fails is a gap.
        let _ = self.catch_up(LateRecords::GiveUp);
        self.set_thread(Thread::Ours);
        if self.output.is_open() {
            self.output.add_anchor(buffer.anchor());
        }
        buffer.contexts.set_drained(true);
    }

    fn set_thread(&mut self, thread: Thread) {
        if let Some(drain) = &mut self.drain {
            drain.thread = thread;
        }
    }

    /// Says whether the device may have outlived the context that ended, and retires it if not.
    pub fn resume_or_retire(&mut self) -> bool {
        let Some(Drain { buffer, .. }) = &self.drain else { return false };
        // Trying them shows which contexts are dead.
        if buffer.is_reachable(Thread::Ours) || !buffer.contexts.are_gone() {
            return true;
        }
        if buffer.contexts.default_is_active() {
            // Kernels that were still running may have logged more.
            buffer.contexts.set_drained(false);
            return true;
        }
        // A failure of the files has been logged.
        let _ = self.retire();
        false
    }

    /// Retires `buffer`, unless a new one has taken its place.
    pub fn retire_if_following(&mut self, buffer: &Arc<Buffer>) {
        if self.drain.as_ref().is_some_and(|drain| Arc::ptr_eq(&drain.buffer, buffer)) {
            let _ = self.retire();
        }
    }

    /// Drains the tail and finishes the files. No device call follows.
    pub fn retire(&mut self) -> Result<(), Error> {
        let result = self.set_window(None);
        if let Some(drain) = self.drain.take() {
            drain.buffer.revoke();
        }
        self.output.finish();
        result.and(self.output.check())
    }

    /// Notes that a profiler run has begun on this device.
    pub fn begin_profiler_run(&mut self) {
        if self.in_profiler_run {
            return;
        }
        self.in_profiler_run = true;
        // Recording from the first launch, a run gets all that came since the one before it.
        if self.shared.settings.start != Start::Launch {
            let _ = self.catch_up(LateRecords::Keep);
            self.output.begin_section();
        }
    }

    /// Copies the run's part of the recording into `folder`, if there is one, and says what it
    /// holds. Unless the run `goes_on`, the next run's part starts here.
    pub fn deliver_profiler_run(
        &mut self,
        folder: Option<&Folder>,
        goes_on: bool,
    ) -> Result<Option<DeviceMeta>, Error> {
        // The copy cannot be added to later, so whatever is not read now must be a gap in it.
        let _ = self.catch_up(LateRecords::GiveUp);
        let progress = || self.heartbeat.beat();
        let copied = folder.map(|folder| self.output.copy_section(folder, &progress));
        if !goes_on {
            self.in_profiler_run = false;
            self.output.begin_section();
        }
        let Some(copied) = copied else { return Ok(None) };
        let tally = copied.map_err(Error::of_file)?;
        Ok(Some(DeviceMeta { info: self.device.clone(), recorded: Some(tally) }))
    }

    /// Reads all that the device has announced, and takes its past up to there.
    pub fn excerpt(&mut self, past: &SharedPast) -> Excerpt {
        self.output.add_anchor(self.drain.as_ref().and_then(|drain| drain.buffer.anchor()));
        let mut laggards = Vec::new();
        let read = self.read_and_commit(|drain, output| {
            laggards = drain.catch_up_and_list_laggards(output)?;
            Ok(())
        });
        let mut excerpt = past.excerpt();
        if read.is_ok() {
            excerpt.open_gaps = self.output.outstanding_gaps();
            // Later polls may still get their records, but the excerpt ends here.
            excerpt.abandon_tails_of(laggards);
        } else {
            excerpt.abandon_tail();
        }
        excerpt
    }

    /// The superkernel whose device args are there, if they can be read and are one's.
    pub fn superkernel_with_args(&self, args: ArgsPlace) -> Option<SuperkernelKey> {
        flight::superkernel_with_args(&self.drain.as_ref()?.buffer, args)
    }

    /// Writes a raw image of the buffer.
    pub fn save_image(&mut self) -> Result<(), Error> {
        let Some(buffer) = self.buffer() else { return Ok(()) };
        self.shared.has_saved_image.store(true, Relaxed);
        let name = layout::image(self.device.id);
        let saved =
            self.shared.folder.replace(&name, |file| image::write(&buffer, file, &self.heartbeat));
        saved.map(drop).map_err(Error::of_file)
    }

    fn note_failed_poll(&mut self, error: DeviceError) {
        self.failed_polls_in_a_row = self.failed_polls_in_a_row.saturating_add(1);
        if self.failed_polls_in_a_row == FAILED_POLLS_TO_WARN_OF {
            self.shared.log.warn(format_args!(
                "device {}: {error}, again and again; polls go on, and what they miss is counted",
                self.device.id
            ));
        }
    }

    fn add_anchor_if_due(&mut self) {
        if let Some(drain) = &self.drain
            && self.output.is_open()
            && self.last_anchor.elapsed() >= ANCHOR_INTERVAL
        {
            self.last_anchor = Instant::now();
            self.output.add_anchor(drain.buffer.anchor());
        }
    }

    fn commit_if_due(&mut self) {
        if self.last_commit.elapsed() >= COMMIT_INTERVAL {
            self.last_commit = Instant::now();
            self.output.commit();
            self.publish_totals();
        }
    }

    fn publish_totals(&self) {
        *lock(&self.published) = self.output.tally();
    }
}

fn open_window(drain: &mut Drain, output: &mut Output) -> DeviceResult {
    // What came before the window is read and dropped, which also finds the slots that are full.
    if !drain.is_new {
        let _ = drain.catch_up(output, LateRecords::Keep);
    }
    output.open_window();
    if !drain.is_new {
        output.note_late_start();
    }
    output.add_anchor(drain.buffer.anchor());
    drain.begin_window(output)
}

fn close_window(drain: &mut Drain, output: &mut Output) -> DeviceResult {
    let result = drain.catch_up(output, LateRecords::GiveUp);
    output.add_anchor(drain.buffer.anchor());
    output.finish();
    result
}

impl Routine for DeviceRecorder {
    fn tick(&mut self) -> Duration {
        let Some(drain) = &mut self.drain else { return LONGEST_POLL_INTERVAL };
        if self.output.check().is_err() {
            return LONGEST_POLL_INTERVAL;
        }
        let began = os::host_time();
        let records_before = self.output.records();
        let polled = drain.poll(&mut self.output);
        match polled {
            Ok(_) => self.failed_polls_in_a_row = 0,
            Err(error) => self.note_failed_poll(error),
        }
        if polled == Ok(Polled::All) {
            self.output.note_full_poll();
        }
        self.add_anchor_if_due();
        // A poll between full ones may be for a slot that is about to fill, with no time for a write.
        if polled != Ok(Polled::BetweenFullPolls) {
            self.commit_if_due();
            if self.output.records() > records_before {
                self.shared.host.own_range("skprof drain", began);
            }
        }
        let backoff = (BACKOFF_STEP * self.failed_polls_in_a_row).min(LONGEST_POLL_INTERVAL);
        let wait = self.drain.as_ref().map_or(LONGEST_POLL_INTERVAL, Drain::time_to_next_poll);
        wait.max(backoff)
    }

    fn after_job(&mut self) {
        self.publish_totals();
    }

    fn after_panic(&mut self) {
        // The drain may have stopped halfway through anything, so it reads no more.
        self.drain = None;
        let error = FileError::new(
            self.shared.folder.path(),
            "skprof has hit a bug",
            "report it with the message above",
        );
        self.output.stop(SinkError { cause: GapCause::Abandoned, error });
        self.publish_totals();
    }
}
