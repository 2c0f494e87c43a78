//! All that is done for one device, on its dump thread: polls, windows, and the end of a buffer.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skprof_formats::data::{FileError, GapCause};
use skprof_formats::layout;
use skprof_formats::meta::{DeviceMeta, Tally};

use super::drain::{Drain, LONGEST_POLL_INTERVAL, LateRecords, Polled};
use super::files::Stop;
use super::folder::Folder;
use super::output::Output;
use super::settings::Start;
use super::worker::Routine;
use crate::device::{Buffer, DeviceResult, Ending, Thread};
use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};

const ANCHOR_INTERVAL: Duration = Duration::from_secs(5);

/// A device's drain, while it has a buffer, and its output.
pub struct DeviceRecorder {
    drain: Option<Drain>,
    /// Where records go.
    pub output: Output,
    /// The totals as other threads see them.
    published: Arc<Mutex<Tally>>,
    in_profiler_run: bool,
    last_commit: Instant,
    last_anchor: Instant,
    /// Polls in a row that have failed.
    failures: u32,
}

impl DeviceRecorder {
    /// A recorder with no buffer yet.
    pub fn new(output: Output, published: Arc<Mutex<Tally>>) -> Self {
        Self {
            drain: None,
            output,
            published,
            in_profiler_run: false,
            last_commit: Instant::now(),
            last_anchor: Instant::now(),
            failures: 0,
        }
    }

    /// Follows a new buffer.
    pub fn attach(&mut self, buffer: Arc<Buffer>, open: bool) -> Result<(), Error> {
        // There is an old one only if this thread was stuck when its device closed.
        if self.is_attached() {
            let _ = self.retire();
        }
        self.drain =
            Some(Drain::new(buffer, &self.output.shared.settings, self.output.heartbeat.clone()));
        if !open {
            self.output.finish();
        }
        let opened = self.set_window(open);
        self.drain.iter_mut().for_each(|drain| drain.is_new = false);
        opened
    }

    /// Whether the device has a buffer. It has none after a reset.
    pub fn is_attached(&self) -> bool {
        self.drain.is_some()
    }

    /// Runs `work` if there is a buffer, and reports its failure or that of the files.
    fn with_drain(
        &mut self,
        work: impl FnOnce(&mut Drain, &mut Output) -> DeviceResult,
    ) -> Result<(), Error> {
        self.output.check()?;
        let result = self.drain.as_mut().map_or(Ok(()), |drain| {
            let buffer = drain.buffer.clone();
            let _context = (drain.thread == Thread::Own).then(|| buffer.context_of_last_resort());
            work(drain, &mut self.output)
        });
        self.output.check()?;
        result.map_err(|error| {
            Error::new(ErrorKind::Device, format!("device {}: {error}", self.output.device.id))
        })
    }

    /// Opens or closes the window.
    pub fn set_window(&mut self, open: bool) -> Result<(), Error> {
        if open == self.output.is_open() {
            return self.output.check();
        }
        self.with_drain(
            |drain, output| {
                if open { open_window(drain, output) } else { close_window(drain, output) }
            },
        )
    }

    /// Writes all that the device has announced.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.catch_up(LateRecords::Keep)
    }

    fn catch_up(&mut self, late_records: LateRecords) -> Result<(), Error> {
        self.with_drain(|drain, output| {
            let result =
                if output.is_open() { drain.catch_up(output, late_records) } else { Ok(()) };
            output.update_names();
            output.commit();
            result
        })
    }

    /// Reads and then empties every slot. No kernel may be running.
    pub fn empty_slots(&mut self) -> Result<(), Error> {
        self.with_drain(|drain, output| {
            let was_open = output.is_open();
            let read = if was_open { close_window(drain, output) } else { Ok(()) };
            let park = !was_open && output.shared.settings.start != Start::Launch;
            let emptied = read.and_then(|()| drain.empty(output, park));
            emptied.and(if was_open { open_window(drain, output) } else { Ok(()) })
        })
    }

    /// Drains the tail on the calling thread, which is about to end a context. False if that
    /// thread cannot reach the buffer. Either way the context is not used again.
    pub fn drain_before(&mut self, ending: Ending) -> bool {
        let Some(buffer) = self.drain.as_ref().map(|drain| drain.buffer.clone()) else {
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
        let Some(buffer) = self.drain.as_ref().map(|drain| drain.buffer.clone()) else { return };
        // A caller that gave up waiting has revoked it, and the device may have closed since.
        if !buffer.is_revoked() {
            let _context = buffer.contexts.make_temporary();
            self.drain_tail(&buffer, Thread::Own);
        }
    }

    fn drain_tail(&mut self, buffer: &Buffer, thread: Thread) {
        self.set_thread(thread);
        // What fails is a gap.
        let _ = self.catch_up(LateRecords::GiveUp);
        self.set_thread(Thread::Own);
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
        if buffer.is_reachable(Thread::Own) || !buffer.contexts.are_gone() {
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
        let result = self.set_window(false);
        if let Some(drain) = self.drain.take() {
            drain.buffer.revoke();
        }
        self.output.finish();
        result.and(self.output.check())
    }

    /// Notes that a profiler run has begun on this device.
    pub fn begin_profiler_run(&mut self) {
        // Recording from the first launch, a run gets all that came since the one before it.
        if !std::mem::replace(&mut self.in_profiler_run, true)
            && self.output.shared.settings.start != Start::Launch
        {
            let _ = self.flush();
            self.output.begin_section();
        }
    }

    /// Copies the run's part of the files into `folder`. Unless the run `goes_on`, the next
    /// run's part starts here.
    pub fn deliver_profiler_run(
        &mut self,
        folder: Option<&Folder>,
        goes_on: bool,
    ) -> Option<Result<DeviceMeta, Error>> {
        // The copy cannot be added to later, so whatever is not read now must be a gap in it.
        let _ = self.catch_up(LateRecords::GiveUp);
        let copied = folder.map(|folder| self.output.copy_section(folder));
        if !goes_on {
            self.in_profiler_run = false;
            self.output.begin_section();
        }
        Some(
            copied?
                .map(|tally| DeviceMeta { info: self.output.device.clone(), recorded: Some(tally) })
                .map_err(Error::of_file),
        )
    }

    /// Writes a raw image of the buffer. Zeros become holes, so the file takes what was recorded.
    pub fn save_image(&mut self) -> Result<(), Error> {
        const PIECE: u32 = 64 * 1024;
        let Some(Drain { buffer, .. }) = &self.drain else { return Ok(()) };
        let mut piece = vec![0; PIECE as usize];
        let saved =
            self.output.shared.folder.replace(&layout::image(self.output.device.id), |file| {
                let access = buffer.enter(Thread::Own).map_err(io::Error::other)?;
                let mut at = 0;
                for core in 0..buffer.chip.slots() {
                    for offset in (0..buffer.slot_bytes).step_by(PIECE as usize) {
                        self.output.heartbeat.beat();
                        access.read(core, offset, &mut piece).map_err(io::Error::other)?;
                        if piece.iter().any(|&byte| byte != 0) {
                            file.write_all_at(&piece, at)?;
                        }
                        at += u64::from(PIECE);
                    }
                }
                file.set_len(at)
            });
        saved.map_err(Error::of_file)
    }
}

fn open_window(drain: &mut Drain, output: &mut Output) -> DeviceResult {
    // What came before the window is read and dropped, which also finds the slots that are full.
    if !drain.is_new {
        let _ = drain.catch_up(output, LateRecords::Keep);
    }
    output.open_window(drain.buffer.chip.slots());
    output.add_anchor(drain.buffer.anchor());
    drain.begin_window(output)
}

fn close_window(drain: &mut Drain, output: &mut Output) -> DeviceResult {
    let result = drain.catch_up(output, LateRecords::GiveUp);
    output.add_anchor(drain.buffer.anchor());
    output.close_window();
    result
}

impl Routine for DeviceRecorder {
    fn tick(&mut self) -> Duration {
        let Some(drain) = self.drain.as_mut().filter(|_| self.output.check().is_ok()) else {
            return LONGEST_POLL_INTERVAL;
        };
        let (began_ns, records_before) = (os::host_clock_ns(), self.output.records());
        let polled = drain.poll(&mut self.output);
        self.failures = if polled.is_ok() { 0 } else { self.failures.saturating_add(1) };
        if let (Err(error), 20) = (polled, self.failures) {
            self.output.shared.log.warn(format_args!(
                "device {}: {error}, again and again; polls go on, and what they miss is counted",
                self.output.device.id
            ));
        }
        if self.output.is_open() && self.last_anchor.elapsed() >= ANCHOR_INTERVAL {
            self.last_anchor = Instant::now();
            self.output.add_anchor(drain.buffer.anchor());
        }
        if polled != Ok(Polled::UrgentOnly) {
            // Quick full polls share a write, so that chunks stay large.
            if self.last_commit.elapsed() >= LONGEST_POLL_INTERVAL / 2 {
                self.last_commit = Instant::now();
                self.output.commit();
                self.after_job();
            }
            if self.output.records() > records_before {
                self.output.shared.host.own_range("skprof drain", began_ns);
            }
        }
        let backoff = (Duration::from_micros(200) * self.failures).min(LONGEST_POLL_INTERVAL);
        self.drain.as_ref().map_or(LONGEST_POLL_INTERVAL, Drain::rest).max(backoff)
    }

    fn after_job(&mut self) {
        *lock(&self.published) = self.output.tally();
    }

    fn after_panic(&mut self) {
        self.drain = None;
        let error = FileError::new(
            self.output.shared.folder.path(),
            "skprof has hit a bug",
            "report it with the message above",
        );
        self.output.stop(Stop { cause: GapCause::Abandoned, error });
        self.after_job();
    }
}
