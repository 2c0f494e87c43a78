//! Where a drain's findings go: the ledger, the files, the feed and the log.

use std::collections::BTreeSet;
use std::sync::Arc;

use skprof_formats::data::{
    Anchor, Chip, DeviceInfo, FileError, Gap, GapCause, HostEvent, Loss, Record, Window,
};
use skprof_formats::meta::Tally;

use super::files::{Files, Mark, Stop};
use super::folder::Folder;
use super::ledger::Ledger;
use super::log::LogLevel;
use super::settings::MAX_SLOT_KIB;
use super::shared::Shared;
use super::worker::Heartbeat;
use crate::error::Error;

/// A device's output. It outlives the device's resets.
pub struct Output {
    /// The recorder's services.
    pub shared: Arc<Shared>,
    /// The device.
    pub device: DeviceInfo,
    /// Shows callers that the drain is alive.
    pub heartbeat: Heartbeat,
    files: Files,
    ledger: Ledger,
    /// Where the part that the next profiler run gets begins, and the gaps that reach into it.
    section: (Mark, Vec<Gap>),
    /// The latest anchor, and the latest window that was closed.
    anchor: Option<Anchor>,
    closed_window: Option<Window>,
    window_announced: bool,
    /// The first core to fill, until it has been warned of.
    first_full: Option<u16>,
    warned: BTreeSet<GapCause>,
    ring_suggested: bool,
    /// Why recording has ended for good.
    stopped: Option<(Gap, Error)>,
}

impl Output {
    /// Creates the device's files.
    pub fn create(
        shared: Arc<Shared>,
        chip: Chip,
        device: DeviceInfo,
        heartbeat: Heartbeat,
    ) -> Result<Self, FileError> {
        let mut files = Files::create(shared.clone(), chip, device.clone())?;
        files.capture.host_events(&shared.host.thread_names());
        let section = (files.mark(), Vec::new());
        Ok(Self {
            shared,
            device,
            heartbeat,
            files,
            ledger: Ledger::default(),
            section,
            anchor: None,
            closed_window: None,
            window_announced: false,
            first_full: None,
            warned: BTreeSet::new(),
            ring_suggested: false,
            stopped: None,
        })
    }

    /// Whether records are wanted.
    pub fn is_open(&self) -> bool {
        self.ledger.is_open()
    }

    /// Fails if recording has ended for good.
    pub fn check(&self) -> Result<(), Error> {
        self.stopped.as_ref().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// Whether the files can take more. They are finished between windows.
    fn is_writable(&self) -> bool {
        self.stopped.is_none() && !self.ledger.total.closed
    }

    /// The records so far.
    pub fn records(&self) -> u64 {
        self.ledger.total.records
    }

    /// The totals so far, with the open window.
    pub fn tally(&self) -> Tally {
        let mut tally = self.ledger.total.clone();
        tally.windows.extend(self.ledger.window().map(|window| Window { to_ns: None, ..window }));
        tally
    }

    /// The latest window if it holds records, and its loss.
    pub fn latest_window(&self) -> (Option<Window>, Loss) {
        (self.ledger.window().or(self.closed_window), self.ledger.window_loss.clone())
    }

    /// Opens a window on so many cores, unless the files can take no more.
    pub fn open_window(&mut self, cores: u16) {
        if std::mem::take(&mut self.ledger.total.closed) {
            self.files.reopen().unwrap_or_else(|stop| self.stop(stop));
        }
        if self.stopped.is_some() {
            return;
        }
        self.ledger.open_window(cores);
        (self.window_announced, self.closed_window) = (false, None);
        self.warned.remove(&GapCause::SlotFull);
    }

    /// Closes the window and finishes the files.
    pub fn close_window(&mut self) {
        self.commit();
        if !self.is_open() {
            return;
        }
        self.closed_window = self.ledger.close_window();
        self.closed_window.iter().for_each(|window| self.files.capture.window(window));
        self.finish();
    }

    /// Call this between reading slot headers and reading records, so that they all have names.
    pub fn update_names(&mut self) {
        if self.is_writable() {
            self.files.update_names();
        }
    }

    /// Takes consecutive records of one core.
    pub fn deliver(&mut self, records: &[Record]) {
        if self.is_open() && !records.is_empty() {
            // The gap goes first, so that no crash can leave the records after it without it.
            self.files.capture.gaps(self.ledger.add(records).as_slice());
            self.shared.feed.publish(self.device.id, records);
            if let Err(stop) = self.files.add(records) {
                self.stop(stop);
            }
        }
    }

    /// Notes loss on a core, which its next record ends.
    pub fn lose(&mut self, core: u16, cause: GapCause, lost: Option<u64>) {
        self.ledger.lose(core, cause, lost);
        let remedy = match cause {
            GapCause::Overrun => format!("; raise {}", self.shared.settings.slot_variable),
            _ => String::new(),
        };
        let problem = match cause {
            GapCause::Overrun => "the ring overwrote records before they were read",
            GapCause::Rejected => "a record never became valid and was stepped over",
            GapCause::CorruptOffset => "the slot's header is corrupt, so records may be missing",
            GapCause::StockKernel => {
                "a kernel built without skprof_kernel.h ran on a ring and is not recorded; set SKPROF_BUFFER=recycle or rebuild it"
            }
            GapCause::Abandoned => "the last records could not be copied and were abandoned",
            _ => return,
        };
        if self.is_open() && self.warned.insert(cause) {
            self.shared.log.warn(format_args!(
                "device {} core {core}: {problem}{remedy}. sk_meta.json counts further cases",
                self.device.id
            ));
        }
    }

    /// Notes a kernel that was built for a ring and fell back to the stock protocol.
    pub fn note_ring_capable_kernel(&mut self) {
        if !std::mem::replace(&mut self.ring_suggested, true) {
            let line = format_args!(
                "device {}: the kernel was built with skprof_kernel.h, so SKPROF_BUFFER=ring would record it without gaps",
                self.device.id
            );
            self.shared.log.say(LogLevel::Info, line);
        }
    }

    /// Notes that a core records no more in this window.
    pub fn slot_is_full(&mut self, core: u16) {
        self.ledger.lose_rest(Some(core), GapCause::SlotFull);
        if self.warned.insert(GapCause::SlotFull) {
            self.first_full = Some(core);
        }
    }

    /// Estimates the slot size that was needed, and gives the window's one warning.
    fn advise_on_full_slots(&mut self) {
        let Some(factor) = self.ledger.overflow_factor() else { return };
        let slot_kib = u64::from(self.device.core_size / 1024);
        // A quarter more than the estimate, and at least double: nobody knows when the run ends.
        let needed_kib =
            ((slot_kib as f64 * (1.25 * factor).clamp(2.0, 1e9)) as u64).next_multiple_of(64);
        for tally in [&mut self.ledger.total, &mut self.ledger.section] {
            tally.needed_slot_kib = tally.needed_slot_kib.max(Some(needed_kib));
        }
        let Some(core) = self.first_full.take() else { return };
        let seen_ms = self.ledger.window().map_or(0, |window| {
            window.to_ns.unwrap_or(0).saturating_sub(window.from_ns) / 1_000_000
        });
        let variable = self.shared.settings.slot_variable;
        let advice = if needed_kib <= MAX_SLOT_KIB.into() {
            format!(
                "{variable}={needed_kib} (now {slot_kib}) would have been enough for the {seen_ms} ms seen so far. For longer runs"
            )
        } else {
            format!("No {variable} (at most {MAX_SLOT_KIB}) would have been enough:")
        };
        // Tuning guides search the log for the first half of this sentence. It is an error, since
        // CANN's logger drops warnings at its default level.
        self.shared.log.say(LogLevel::Error, format_args!(
            "device {} core {core} buffer is full, stop dump the time of nodes. {advice} record a window with SKPROF_START=manual, or set SKPROF_BUFFER=recycle",
            self.device.id
        ));
    }

    /// Says again whose records these are, also in a capture that was finished.
    pub fn restate_identity(&mut self) -> Result<(), Error> {
        self.check()?;
        if std::mem::take(&mut self.ledger.total.closed) {
            // Reopening begins with the identity.
            self.files.reopen().unwrap_or_else(|stop| self.stop(stop));
            self.finish();
        } else {
            self.files.capture.identity(&self.shared.process(), &self.device);
            self.commit();
        }
        self.check()
    }

    /// Adds a clock anchor.
    pub fn add_anchor(&mut self, anchor: Option<Anchor>) {
        if let Some(anchor) = anchor.filter(|_| self.is_writable()) {
            self.files.capture.anchor(&anchor);
            self.anchor = Some(anchor);
        }
    }

    /// Adds host events.
    pub fn add_host_events(&mut self, events: &[HostEvent]) {
        if self.is_writable() {
            self.files.capture.host_events(events);
        }
    }

    /// Writes all that is in hand.
    pub fn commit(&mut self) {
        if !self.is_writable() {
            return;
        }
        self.advise_on_full_slots();
        if self.is_open()
            && self.shared.unrecorded.total() > 0
            && !self.ledger.window_loss.gaps.contains_key(&GapCause::NotSetUp)
        {
            self.ledger.lose_launches(GapCause::NotSetUp);
        }
        self.files.capture.gaps(&self.ledger.take_gaps());
        // So that a capture knows its window even if the process dies in it.
        if let Some(window) = self.ledger.window().filter(|_| !self.window_announced) {
            self.files.capture.window(&Window { to_ns: None, records: 0, ..window });
            self.window_announced = true;
        }
        match self.files.commit() {
            Ok(()) => self.ledger.uncommitted_ns = None,
            Err(stop) => self.stop(stop),
        }
    }

    /// Finishes the files. A later window goes on after them.
    pub fn finish(&mut self) {
        self.update_names();
        self.commit();
        if self.is_writable() {
            match self.files.end() {
                Ok(()) => self.ledger.total.closed = true,
                Err(error) => self.stop(error.into()),
            }
        }
    }

    /// Ends recording for good, and says so in the log and in as much of the capture as will fit.
    pub fn stop(&mut self, Stop { cause, error }: Stop) {
        if self.stopped.is_some() {
            return;
        }
        // It may be only the trace that failed. If not, the records in hand are taken back below.
        let _ = self.files.write_capture();
        self.ledger.retract(self.files.dropped);
        let gap = self.ledger.lose_rest(None, cause);
        self.closed_window = self.ledger.close_window();
        self.closed_window.iter().for_each(|window| self.files.capture.window(window));
        self.files.capture.gaps(&self.ledger.take_gaps());
        self.ledger.total.closed = self.files.end().is_ok();
        self.shared.log.say(
            LogLevel::Error,
            format_args!(
                "device {} records no more, and its files are valid up to here: {error}",
                self.device.id
            ),
        );
        self.stopped = Some((gap, Error::of_file(error)));
    }

    /// Starts the part that the next profiler run gets. Commit first.
    pub fn begin_section(&mut self) {
        let mut gaps = self.ledger.begin_section();
        if let Some((gap, _)) = &self.stopped {
            self.ledger.section.loss.add(gap);
            gaps.push(*gap);
        }
        self.section = (self.files.mark(), gaps);
    }

    /// Writes that part into `folder`, and says what it holds. Commit first.
    pub fn copy_section(&self, folder: &Folder) -> Result<Tally, FileError> {
        let mut tally = Tally { closed: true, ..self.ledger.section.clone() };
        let earlier: u64 = tally.windows.iter().map(|window| window.records).sum();
        let open = self
            .ledger
            .window()
            .map(|window| Window { records: tally.records.saturating_sub(earlier), ..window });
        tally.windows.extend(open);
        self.files.copy_since(self.section.0, folder, &|| self.heartbeat.beat(), |capture| {
            capture.gaps(
                &[self.section.1.clone(), self.ledger.placed_gaps(), self.ledger.unclosed_gaps()]
                    .concat(),
            );
            open.iter().for_each(|window| capture.window(window));
            self.anchor.iter().for_each(|anchor| capture.anchor(anchor));
            capture.host_events(&self.shared.host.thread_names());
        })?;
        Ok(tally)
    }
}
