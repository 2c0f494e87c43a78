//! Passes what a drain finds to those who want it.
//!
//! ```text
//!                  ┌─▶ Ledger     counts it, and places the gaps
//! drain ─▶ Output ─┼─▶ Sink       keeps it
//!                  ├─▶ Feed       offers the records to subscribers
//!                  ├─▶ Lookout    watches for a slow step or a hang
//!                  └─▶ Messages   tells the user of loss
//! ```
//!
//! [`Phase`] says in which order the ledger and the sink are told of a window's edges, and
//! [`Section`] cuts out the part that a profiler run gets.

mod lookout;
mod messages;
mod section;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use skprof_formats::data::{
    Anchor, Chip, CoreId, DeviceInfo, FileError, Gap, GapCause, HostEvent, Loss, Record, Window,
};
use skprof_formats::meta::Tally;

use self::lookout::Lookout;
use self::messages::Messages;
use self::section::Section;
use super::folder::Folder;
use super::shared::Shared;
use super::sink::{Note, Renewed, Sink, SinkError};
use super::window::{Ledger, Operation, Phase, Request};
use crate::error::Error;

/// A device's output. It outlives the device's resets.
pub struct Output {
    shared: Arc<Shared>,
    device_id: i32,
    cores: u16,
    phase: Phase,
    /// The number for the next window that opens.
    asked_number: u32,
    ledger: Ledger,
    sink: Box<dyn Sink>,
    /// While a window is open, if anything is to be watched for.
    lookout: Option<Lookout>,
    messages: Messages,
    section: Section,
    /// Why recording has ended.
    failure: Option<Error>,
    /// It was the disk, which may have room again once files have been removed.
    disk_has_failed: bool,
}

impl Output {
    /// An output into a new sink, with no window open.
    pub fn new(
        shared: Arc<Shared>,
        chip: Chip,
        device: &DeviceInfo,
        mut sink: Box<dyn Sink>,
    ) -> Self {
        sink.add_note(Note::HostEvents(&shared.host.thread_names()));
        Self {
            messages: Messages::new(shared.log.clone(), device.id, &shared.settings),
            shared,
            device_id: device.id,
            cores: chip.slots(),
            phase: Phase::Idle,
            asked_number: 1,
            ledger: Ledger::default(),
            sink,
            lookout: None,
            section: Section::default(),
            failure: None,
            disk_has_failed: false,
        }
    }

    /// Whether records are wanted.
    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    /// Fails if recording has ended for good.
    pub fn check(&self) -> Result<(), Error> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// The records so far.
    pub fn records(&self) -> u64 {
        self.ledger.records()
    }

    /// The totals so far, with the open window.
    pub fn tally(&self) -> Tally {
        Tally { closed: self.phase.is_whole(), ..self.ledger.total() }
    }

    /// The latest window if it holds records, and its loss.
    pub fn latest_window(&self) -> (Option<Window>, Loss) {
        (self.ledger.latest_window(), self.ledger.window_loss().clone())
    }

    /// Takes consecutive records of one core. Outside a window they are dropped.
    pub fn deliver(&mut self, records: &[Record]) {
        if !self.is_open() || records.is_empty() {
            return;
        }
        // The gap goes first, so that no crash can leave the records after it without it.
        if let Some(gap) = self.ledger.add(records) {
            self.sink.add_note(Note::Gaps(&[gap]));
        }
        self.shared.feed.publish(self.device_id, records);
        if let Some(lookout) = &mut self.lookout {
            lookout.watch.see(records);
        }
        if let Err(error) = self.sink.add_records(records) {
            self.stop(error);
        }
    }

    /// Notes loss on a core, which its next record ends.
    pub fn lose(&mut self, core: CoreId, cause: GapCause, lost: Option<u64>) {
        if self.is_open() {
            self.ledger.lose(core, cause, lost);
            self.messages.warn_of_loss(core, cause);
        }
        // Such a kernel is silent for good, and all is well with it.
        self.lookout.take_if(|_| cause == GapCause::StockKernel);
        if let Some(lookout) = &mut self.lookout {
            lookout.watch.lose(core);
        }
    }

    /// Notes that kernels may have been running when the window opened.
    pub fn note_late_start(&mut self) {
        if let Some(lookout) = &mut self.lookout {
            lookout.watch.join_late();
        }
    }

    /// Notes that a poll has read every slot.
    pub fn note_full_poll(&mut self) {
        if let Some(lookout) = &mut self.lookout {
            lookout.conclude();
        }
    }

    /// The gaps that the sink would still have to get if the window closed now.
    pub fn outstanding_gaps(&self) -> Vec<Gap> {
        self.ledger.outstanding_gaps()
    }

    /// Notes that all has been read that a core's slot has announced.
    pub fn note_read_to_end(&mut self, core: CoreId) {
        self.ledger.note_read_to_end(core);
    }

    /// Notes that a core records no more in this window.
    pub fn slot_is_full(&mut self, core: CoreId) {
        self.ledger.lose_rest(core, GapCause::SlotFull);
        self.messages.note_full_slot(core);
    }

    /// Notes a kernel that was built for a ring and fell back to the stock protocol.
    pub fn note_ring_capable_kernel(&mut self) {
        self.messages.suggest_ring();
    }

    /// Call this between reading slot headers and reading records, so that they all have names.
    pub fn update_names(&mut self) {
        if self.phase.is_writable() {
            self.sink.update_names(&self.shared.registry);
        }
    }

    /// Adds a clock anchor, if the device could give one.
    pub fn add_anchor(&mut self, anchor: Option<Anchor>) {
        if let Some(anchor) = anchor
            && self.phase.is_writable()
        {
            self.sink.add_note(Note::Anchor(anchor));
            self.section.note_anchor(anchor);
            if let Some(lookout) = &mut self.lookout {
                lookout.watch.note_anchor(anchor);
            }
        }
    }

    /// Adds host events.
    pub fn add_host_events(&mut self, events: &[HostEvent]) {
        if self.phase.is_writable() {
            self.sink.add_note(Note::HostEvents(events));
        }
        if let Some(lookout) = &mut self.lookout {
            lookout.note_replays(events);
        }
    }

    /// Gets ready for a window to which the process has given this number. Files that have been
    /// removed are made anew, and recording that had ended for lack of room then goes on.
    pub fn ask_for_window(&mut self, number: u32) -> Result<(), Error> {
        self.asked_number = number;
        self.ledger.forget_latest_window();
        if self.failure.is_some() && !self.disk_has_failed {
            return self.check();
        }
        let renewed = self.sink.renew().map_err(Error::of_file)?;
        if renewed == Renewed::Capture {
            self.ledger.forget_totals();
        }
        if renewed != Renewed::Nothing && self.failure.take().is_some() {
            self.ledger.resume();
            self.phase = Phase::Finished;
        }
        self.check()
    }

    /// Fails if someone has removed the capture.
    pub fn check_files(&self) -> Result<(), Error> {
        self.sink.check().map_err(Error::of_file)
    }

    /// Opens a window, unless the sink can take no more.
    pub fn open_window(&mut self) {
        self.carry_out(Request::Open);
    }

    /// Has the sink keep all that is in hand.
    pub fn commit(&mut self) {
        self.carry_out(Request::Commit);
    }

    /// Closes any window, and leaves the recording whole. A later window goes on after it.
    pub fn finish(&mut self) {
        let was_open = self.is_open();
        self.carry_out(Request::Finish);
        if was_open && let Err(error) = self.sink.check() {
            self.messages.report_lost_window(&error);
        }
    }

    /// Says again whose records these are, also in a recording that was finished.
    pub fn restate_identity(&mut self) -> Result<(), Error> {
        self.carry_out(Request::RestateIdentity);
        self.check()
    }

    fn carry_out(&mut self, request: Request) {
        for &operation in self.phase.plan(request) {
            if let Err(error) = self.perform(operation) {
                self.stop(error);
                return;
            }
            self.phase = self.phase.after(operation);
        }
    }

    fn perform(&mut self, operation: Operation) -> Result<(), SinkError> {
        match operation {
            Operation::Reopen => self.sink.reopen()?,
            Operation::OpenWindow => {
                self.ledger.open_window(self.cores, self.asked_number);
                self.messages.begin_window();
                self.lookout = Lookout::new(&self.shared, self.device_id, self.cores);
            }
            Operation::CloseWindow => self.close_window(),
            Operation::UpdateNames => self.sink.update_names(&self.shared.registry),
            Operation::StateIdentity => self.sink.restate_identity(),
            Operation::Commit => self.commit_sink()?,
            Operation::End => self.sink.end()?,
        }
        Ok(())
    }

    fn close_window(&mut self) {
        if let Some(lookout) = self.lookout.take() {
            lookout.finish();
        }
        if let Some(window) = self.ledger.close_window() {
            self.sink.add_note(Note::Window(window));
        }
    }

    fn commit_sink(&mut self) -> Result<(), SinkError> {
        if let Some(overflow_factor) = self.ledger.overflow_factor() {
            let needed_kib = self.messages.needed_slot_kib(overflow_factor);
            self.ledger.note_needed_slot_kib(needed_kib);
            self.messages.warn_of_full_slot(needed_kib, self.ledger.window());
        }
        if self.shared.unrecorded.total() > 0 {
            self.ledger.lose_launches(GapCause::NotSetUp);
        }
        self.sink.add_note(Note::Gaps(&self.ledger.take_gaps()));
        if let Some(window) = self.ledger.take_announcement() {
            self.sink.add_note(Note::Window(window));
        }
        self.sink.commit()?;
        self.ledger.note_committed();
        Ok(())
    }

    /// Ends recording for good, and says so in the log and in as much of the sink as will fit.
    pub fn stop(&mut self, SinkError { cause, error }: SinkError) {
        if self.failure.is_some() {
            return;
        }
        // It may be what has panicked.
        self.lookout = None;
        self.disk_has_failed = matches!(cause, GapCause::DiskBudget | GapCause::WriteFailed);
        let records_not_kept = self.sink.salvage();
        self.ledger.lose_all_from_now(cause, records_not_kept);
        self.close_window();
        self.sink.add_note(Note::Gaps(&self.ledger.take_gaps()));
        self.phase = Phase::Stopped { is_whole: self.sink.end().is_ok() };
        // The log comes last, since it is the application's code and may be what panicked.
        let reason = error.to_string();
        self.failure = Some(Error::of_file(error));
        self.messages.report_stop(&reason);
    }

    /// Starts the part that the next profiler run gets. Commit first.
    pub fn begin_section(&mut self) {
        self.section.begin(&mut self.ledger, &mut *self.sink);
    }

    /// Writes that part into `folder`, and says what it holds. Commit first.
    pub fn copy_section(&self, folder: &Folder, progress: &dyn Fn()) -> Result<Tally, FileError> {
        self.section.copy(&self.ledger, &*self.sink, folder, progress)
    }
}
