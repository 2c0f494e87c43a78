//! Accounts for a device's windows, records and gaps.
//!
//! A lost record has no time of its own, so a gap is placed between the records around it:
//!
//! ```text
//! core 0   ▇▇▇ ▇▇▇ ░░░░░░░░░░░ ▇▇▇ ▇▇▇      `lose`: from the end of the record before,
//!                 └── a gap ──────┘          to the end of the record after
//! core 1   ▇▇▇ ▇▇▇ ▇▇▇ ░░░░░░░░░░░░░░░      `lose_rest`: no record ends it
//!                     └── endless ───▶
//!          └────────── window ───────┘      from the first start to the last end
//! ```
//!
//! An endless gap ends with the window in which it starts. So it must start inside that window,
//! and is held back until the window has a record to say where that is.
//!
//! When recording ends for good, one gap stands for all cores. Cores are read one after another,
//! and a failed write takes records and gaps with it. So the gap starts where the core that was
//! furthest behind stood at the last commit:
//!
//! ```text
//! core 0   ▇▇▇ ▇▇▇ ▇▇▇ ▇▇▇│▒▒▒ ▒▒▒          ▒ was in the write that failed
//! core 1   ▇▇▇ ▇▇▇│░░░ ░░░ ░░░ ░░░          ░ was never read
//! core 2                  │                 was idle whenever it was read
//!                 └── `lose_all_from_now` ───▶
//! ```

use skprof_formats::data::{CoreId, DeviceTime, Gap, GapCause, Loss, Record, Window};
use skprof_formats::meta::Tally;

use super::core_progress::CoreProgress;

/// Windows that `sk_meta.json` lists.
const LISTED_WINDOWS: usize = 100;

struct OpenWindow {
    number: u32,
    cores: Vec<CoreProgress>,
    records: u64,
    first_start: Option<DeviceTime>,
    last_end: DeviceTime,
    /// Gaps that hold for all the rest of it.
    lasting_gaps: Vec<Gap>,
    /// [`Ledger::take_announcement`] has given it out.
    is_announced: bool,
}

/// The same counts, over three spans of time.
#[derive(Default)]
struct Counts {
    /// Since set-up.
    total: Tally,
    /// Since [`Ledger::begin_section`].
    section: Tally,
    /// In the latest window.
    window_loss: Loss,
}

impl Counts {
    fn tallies(&mut self) -> [&mut Tally; 2] {
        [&mut self.total, &mut self.section]
    }

    fn losses(&mut self) -> [&mut Loss; 3] {
        [&mut self.total.loss, &mut self.section.loss, &mut self.window_loss]
    }

    fn add_gap(&mut self, gap: &Gap) {
        for loss in self.losses() {
            loss.add(gap);
        }
    }

    /// The end of the latest closed window that holds records.
    fn previous_end(&self) -> Option<DeviceTime> {
        self.total.windows.last()?.to
    }
}

/// What has been recorded and lost: in all, in the latest window, and in the current section.
/// A section is the part of a recording that one profiler run gets.
#[derive(Default)]
pub struct Ledger {
    open: Option<OpenWindow>,
    /// The latest window, once it is closed and if it holds records.
    closed: Option<Window>,
    /// The number of the latest closed window that holds records; 0 if none does.
    latest_number: u32,
    counts: Counts,
    /// Gaps that the sink does not have yet.
    unsent_gaps: Vec<Gap>,
    /// The sink has kept each record that ended before this, or a gap that holds it.
    kept_until: DeviceTime,
    /// The gap with which recording has ended for good.
    final_gap: Option<Gap>,
}

impl Ledger {
    /// The records so far.
    pub fn records(&self) -> u64 {
        self.counts.total.records
    }

    /// The totals so far, with the open window.
    pub fn total(&self) -> Tally {
        let mut tally = self.counts.total.clone();
        if let Some(window) = self.window() {
            tally.windows.push(Window { to: None, ..window });
        }
        tally
    }

    /// The open window as if it ended now, if it holds records.
    pub fn window(&self) -> Option<Window> {
        let open = self.open.as_ref().filter(|open| open.records > 0)?;
        Some(Window {
            index: open.number,
            from: open.first_start?,
            to: Some(open.last_end),
            records: open.records,
        })
    }

    /// The latest window, open or closed, if it holds records.
    pub fn latest_window(&self) -> Option<Window> {
        self.window().or(self.closed)
    }

    /// The loss of the latest window.
    pub fn window_loss(&self) -> &Loss {
        &self.counts.window_loss
    }

    /// Notes that a window has been asked for. If it fails to open, the one before is not the latest.
    pub fn forget_latest_window(&mut self) {
        self.closed = None;
        self.counts.window_loss = Loss::default();
    }

    /// Notes that the sink has nothing of the earlier windows.
    pub fn forget_totals(&mut self) {
        self.counts = Counts::default();
    }

    /// Notes that recording goes on after all, with the next window.
    pub fn resume(&mut self) {
        self.final_gap = None;
    }

    /// Opens a window on so many cores. It gets the `number` that was asked for, unless an earlier
    /// one has that or a higher one, as after a reset.
    pub fn open_window(&mut self, cores: u16, number: u32) {
        self.counts.window_loss = Loss::default();
        self.closed = None;
        self.open = Some(OpenWindow {
            number: number.max(self.latest_number.saturating_add(1)),
            cores: vec![CoreProgress::default(); cores.into()],
            records: 0,
            first_start: None,
            last_end: DeviceTime::ZERO,
            lasting_gaps: Vec::new(),
            is_announced: false,
        });
    }

    /// The start of the open window: once, as soon as it has one. A capture then knows its window
    /// even if the process dies in it.
    pub fn take_announcement(&mut self) -> Option<Window> {
        let window = self.window()?;
        let open = self.open.as_mut().filter(|open| !open.is_announced)?;
        open.is_announced = true;
        Some(Window { to: None, records: 0, ..window })
    }

    /// Closes the window, and returns it if it holds records.
    pub fn close_window(&mut self) -> Option<Window> {
        self.unsent_gaps = self.outstanding_gaps();
        self.closed = self.window();
        self.open = None;
        let window = self.closed?;
        self.latest_number = window.index;
        for tally in self.counts.tallies() {
            if tally.windows.len() == LISTED_WINDOWS {
                tally.windows.remove(0);
            }
            tally.windows.push(window);
        }
        Some(window)
    }

    /// Counts consecutive records of one core, and returns the gap that they close.
    pub fn add(&mut self, records: &[Record]) -> Option<Gap> {
        let open = self.open.as_mut()?;
        let first = records.first()?;
        let last = records.last()?;
        let core = &mut open.cores[first.core.index()];
        if core.last_end.is_none() {
            // Only a core's first batch can hold its earliest start. That need not be the first
            // record's, since a superkernel's own record follows those of its nodes.
            let starts = records.iter().map(|record| record.start);
            open.first_start = starts.chain(open.first_start).min();
        }
        core.last_end = Some(last.end);
        open.last_end = open.last_end.max(last.end);
        open.records += records.len() as u64;
        for tally in self.counts.tallies() {
            tally.records += records.len() as u64;
        }

        let gap = core.gap.take()?;
        let from = gap.from.max(self.counts.previous_end().unwrap_or(DeviceTime::ZERO));
        Some(Gap { from, to: Some(first.end.max(from)), ..gap })
    }

    /// Notes that all has been read that a core's slot has announced.
    pub fn note_read_to_end(&mut self, core: CoreId) {
        let Some(open) = &mut self.open else { return };
        let Some(state) = open.cores.get_mut(core.index()) else { return };
        state.note_read_to_end(open.last_end);
    }

    /// Notes that the sink has kept all that it was given.
    pub fn note_committed(&mut self) {
        let settled_until = match &self.open {
            Some(open) => open.cores.iter().map(CoreProgress::settled_until).min(),
            None => self.counts.previous_end(),
        };
        self.kept_until = self.kept_until.max(settled_until.unwrap_or(DeviceTime::ZERO));
    }

    /// Notes loss on a core, which its next record ends. Nothing is lost outside a window.
    pub fn lose(&mut self, core: CoreId, cause: GapCause, lost: Option<u64>) {
        let Some(open) = &mut self.open else { return };
        let Some(state) = open.cores.get_mut(core.index()) else { return };
        // More of the same, with no record in between, is the same gap.
        if let Some(gap) = &mut state.gap
            && gap.cause == cause
            && gap.lost.is_some() == lost.is_some()
        {
            let more = lost.unwrap_or(0);
            gap.lost = gap.lost.map(|count| count + more);
            for loss in self.counts.losses() {
                loss.counted_records += more;
            }
            return;
        }
        let from = state.last_end.unwrap_or(DeviceTime::ZERO);
        let gap = Gap { cause, core: Some(core), from, to: None, lost };
        if let Some(old) = state.gap.replace(gap) {
            // The new gap covers the same time, so the old one only keeps its cause and count.
            self.unsent_gaps.push(Gap { to: Some(old.from), ..old });
        }
        self.counts.add_gap(&gap);
    }

    /// Notes loss on a core that lasts to the end of the window.
    pub fn lose_rest(&mut self, core: CoreId, cause: GapCause) {
        let Some(open) = &self.open else { return };
        let Some(state) = open.cores.get(core.index()) else { return };
        let from = state.last_end.unwrap_or(DeviceTime::ZERO);
        let gap = Gap { cause, core: Some(core), from, to: None, lost: None };
        self.add_lasting_gap(self.start_within_window(gap));
    }

    /// Notes, once in a window, loss that cuts no launch since whole launches are missing.
    pub fn lose_launches(&mut self, cause: GapCause) {
        if self.open.is_some() && !self.counts.window_loss.gaps.contains_key(&cause) {
            self.add_lasting_gap(Gap::timeless(cause, None));
        }
    }

    /// Notes that recording ends for good, and that the sink could not keep so many records.
    pub fn lose_all_from_now(&mut self, cause: GapCause, records_not_kept: u64) {
        for tally in self.counts.tallies() {
            tally.records = tally.records.saturating_sub(records_not_kept);
        }
        if let Some(open) = &mut self.open {
            open.records = open.records.saturating_sub(records_not_kept);
        }
        let mut gap = Gap { cause, core: None, from: self.kept_until, to: None, lost: None };
        // A core that was never read may have begun before the window's first record. An endless
        // gap cannot start there, so that part is stated apart.
        if let Some(window) = self.latest_window()
            && gap.from < window.from
        {
            self.unsent_gaps.push(Gap { to: Some(window.from), ..gap });
            gap.from = window.from;
        }
        self.add_lasting_gap(gap);
        self.final_gap = Some(gap);
    }

    fn add_lasting_gap(&mut self, gap: Gap) {
        if let Some(open) = &mut self.open {
            open.lasting_gaps.push(gap);
        }
        self.unsent_gaps.push(gap);
        self.counts.add_gap(&gap);
    }

    /// Moves the start of an endless gap into the open window, or else after every earlier one.
    fn start_within_window(&self, gap: Gap) -> Gap {
        let earliest = match self.window() {
            Some(window) => window.from,
            None => self.counts.previous_end().unwrap_or(DeviceTime::ZERO),
        };
        Gap { from: gap.from.max(earliest), ..gap }
    }

    /// The gaps that the sink does not have yet, with what is known of their window by now.
    fn placed_unsent_gaps(&self) -> Vec<Gap> {
        let place = |&gap: &Gap| {
            let may_move = gap.to.is_none() && self.open.is_some();
            if may_move { self.start_within_window(gap) } else { gap }
        };
        self.unsent_gaps.iter().map(place).collect()
    }

    /// The gaps that no record has closed yet.
    fn unclosed_gaps(&self) -> Vec<Gap> {
        let Some(open) = &self.open else { return Vec::new() };
        let gaps = open.cores.iter().filter_map(|core| core.gap);
        gaps.map(|gap| self.start_within_window(gap)).collect()
    }

    /// Every gap that the sink would still have to get if the window closed now.
    pub fn outstanding_gaps(&self) -> Vec<Gap> {
        [self.placed_unsent_gaps(), self.unclosed_gaps()].concat()
    }

    /// Takes the gaps for the sink. They wait until their window has a start or has closed.
    pub fn take_gaps(&mut self) -> Vec<Gap> {
        if self.open.is_some() && self.window().is_none() {
            return Vec::new();
        }
        let gaps = self.placed_unsent_gaps();
        self.unsent_gaps.clear();
        gaps
    }

    /// Starts a section. Returns the gaps that the sink got earlier and that reach into it.
    pub fn begin_section(&mut self) -> Vec<Gap> {
        let mut inherited = match &self.open {
            Some(open) => open.lasting_gaps.clone(),
            None => Vec::new(),
        };
        inherited.extend(self.final_gap);
        self.counts.section = Tally::default();
        for gap in inherited.iter().chain(&self.unclosed_gaps()) {
            self.counts.section.loss.add(gap);
        }
        inherited
    }

    /// The part of the open window that lies in the section.
    pub fn window_in_section(&self) -> Option<Window> {
        let section = &self.counts.section;
        let in_closed_windows: u64 = section.windows.iter().map(|window| window.records).sum();
        let records = section.records.saturating_sub(in_closed_windows);
        Some(Window { records, ..self.window()? })
    }

    /// The section's totals as if it ended now.
    pub fn section(&self) -> Tally {
        let mut tally = Tally { closed: true, ..self.counts.section.clone() };
        tally.windows.extend(self.window_in_section());
        tally
    }

    /// How many times longer the window has lasted than its first slot took to fill, if one has.
    pub fn overflow_factor(&self) -> Option<f64> {
        let open = self.open.as_ref()?;
        let full_slots = open.lasting_gaps.iter().filter(|gap| gap.cause == GapCause::SlotFull);
        let first_full = full_slots.map(|gap| gap.from).min()?;
        match open.first_start {
            Some(start) if start < first_full && start < open.last_end => {
                Some((open.last_end - start) as f64 / (first_full - start) as f64)
            }
            // It was full from the start, which says nothing of how fast it fills.
            _ => Some(1.0),
        }
    }

    /// Notes a slot size that would have been enough. The largest is kept.
    pub fn note_needed_slot_kib(&mut self, kib: u64) {
        for tally in self.counts.tallies() {
            tally.needed_slot_kib = tally.needed_slot_kib.max(Some(kib));
        }
    }
}
