//! Accounts for a device's windows, records and gaps.

use skprof_formats::data::{Gap, GapCause, Loss, Record, Window};
use skprof_formats::meta::Tally;

/// Windows that `sk_meta.json` lists.
const LISTED_WINDOWS: usize = 100;

#[derive(Clone, Copy, Default)]
struct Core {
    /// The end of its latest record in this window.
    last_end_ns: u64,
    /// A gap that its next record will close.
    gap: Option<Gap>,
}

/// The open window.
struct Open {
    window: Window,
    last_ns: u64,
    /// Gaps that last to its end.
    standing: Vec<Gap>,
}

/// What has been recorded and lost, in all and since the last profiler run.
#[derive(Default)]
pub struct Ledger {
    cores: Vec<Core>,
    open: Option<Open>,
    windows_with_records: u32,
    /// Gaps that the capture does not have yet.
    unwritten: Vec<Gap>,
    /// The earliest end among the records since the last commit.
    pub uncommitted_ns: Option<u64>,
    /// Since set-up.
    pub total: Tally,
    /// Since [`Self::begin_section`].
    pub section: Tally,
    /// The loss of the latest window.
    pub window_loss: Loss,
}

impl Ledger {
    /// Whether records count.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Opens a window on so many cores.
    pub fn open_window(&mut self, cores: u16) {
        self.cores = vec![Core::default(); cores.into()];
        self.window_loss = Loss::default();
        let window = Window {
            index: self.windows_with_records + 1,
            from_ns: u64::MAX,
            to_ns: None,
            records: 0,
        };
        self.open = Some(Open { window, last_ns: 0, standing: Vec::new() });
    }

    /// The open window as if it ended now, if it holds records.
    pub fn window(&self) -> Option<Window> {
        self.open
            .as_ref()
            .filter(|open| open.window.records > 0)
            .map(|open| Window { to_ns: Some(open.last_ns), ..open.window })
    }

    /// Closes the window, and returns it if it holds records.
    pub fn close_window(&mut self) -> Option<Window> {
        let (window, unclosed) = (self.window(), self.unclosed_gaps());
        self.unwritten = [self.placed_gaps(), unclosed].concat();
        (self.open, self.cores) = (None, Vec::new());
        let window = window?;
        self.windows_with_records += 1;
        for tally in self.tallies() {
            tally.windows.drain(..tally.windows.len().saturating_sub(LISTED_WINDOWS - 1));
            tally.windows.push(window);
        }
        Some(window)
    }

    fn tallies(&mut self) -> [&mut Tally; 2] {
        [&mut self.total, &mut self.section]
    }

    fn losses(&mut self) -> [&mut Loss; 3] {
        [&mut self.total.loss, &mut self.section.loss, &mut self.window_loss]
    }

    /// Counts consecutive records of one core, and returns the gap that they close.
    pub fn add(&mut self, records: &[Record]) -> Option<Gap> {
        let (open, first, last) = (self.open.as_mut()?, records.first()?, records.last()?);
        let core = &mut self.cores[usize::from(first.core)];
        if core.last_end_ns == 0 {
            // Only a core's first run can hold its earliest start, or the superkernel around it.
            open.window.from_ns = records
                .iter()
                .fold(open.window.from_ns, |earliest, record| earliest.min(record.start_ns));
        }
        let floor_ns = self.total.windows.last().and_then(|earlier| earlier.to_ns).unwrap_or(0);
        let closed = core.gap.take().map(|gap| {
            let from_ns = gap.from_ns.max(floor_ns);
            Gap { from_ns, to_ns: Some(first.end_ns.max(from_ns)), ..gap }
        });
        self.uncommitted_ns =
            Some(self.uncommitted_ns.map_or(first.end_ns, |ns| ns.min(first.end_ns)));
        core.last_end_ns = last.end_ns;
        open.last_ns = open.last_ns.max(last.end_ns);
        open.window.records += records.len() as u64;
        self.tallies().into_iter().for_each(|tally| tally.records += records.len() as u64);
        closed
    }

    /// Takes back records that never reached the file.
    pub fn retract(&mut self, records: u64) {
        let counts = [&mut self.total.records, &mut self.section.records].into_iter();
        for count in counts.chain(self.open.as_mut().map(|open| &mut open.window.records)) {
            *count = count.saturating_sub(records);
        }
    }

    /// Notes loss on a core, which its next record ends.
    pub fn lose(&mut self, core: u16, cause: GapCause, lost: Option<u64>) {
        let Some(state) = self.cores.get_mut(usize::from(core)) else { return };
        match (&mut state.gap, lost) {
            (Some(Gap { cause: same, lost: Some(count), .. }), Some(more)) if *same == cause => {
                *count += more;
                self.losses().into_iter().for_each(|loss| loss.counted_records += more);
            }
            (Some(Gap { cause: same, lost: None, .. }), None) if *same == cause => {}
            _ => {
                let gap =
                    Gap { cause, core: Some(core), from_ns: state.last_end_ns, to_ns: None, lost };
                // The new gap covers the same time, so the old one only keeps its cause and count.
                self.unwritten.extend(
                    state.gap.replace(gap).map(|old| Gap { to_ns: Some(old.from_ns), ..old }),
                );
                self.losses().into_iter().for_each(|loss| loss.add(&gap));
            }
        }
    }

    /// Notes loss, on one core or on all, that lasts to the end of the window. Returns the gap.
    pub fn lose_rest(&mut self, core: Option<u16>, cause: GapCause) -> Gap {
        let latest_ns =
            self.uncommitted_ns.or(self.open.as_ref().map(|open| open.last_ns)).unwrap_or(0);
        let own_ns =
            core.and_then(|core| self.cores.get(usize::from(core))).map(|core| core.last_end_ns);
        let gap = self.within_window(Gap {
            cause,
            core,
            from_ns: own_ns.unwrap_or(latest_ns),
            to_ns: None,
            lost: None,
        });
        self.open.iter_mut().for_each(|open| open.standing.push(gap));
        self.unwritten.push(gap);
        self.losses().into_iter().for_each(|loss| loss.add(&gap));
        gap
    }

    /// Notes loss that cuts no launch, since whole launches are missing.
    pub fn lose_launches(&mut self, cause: GapCause) {
        let gap = Gap { cause, core: None, from_ns: 0, to_ns: Some(0), lost: None };
        self.open.iter_mut().for_each(|open| open.standing.push(gap));
        self.unwritten.push(gap);
        self.losses().into_iter().for_each(|loss| loss.add(&gap));
    }

    /// An endless gap starts in its own window, or else after every earlier one.
    fn within_window(&self, gap: Gap) -> Gap {
        let floor_ns =
            self.window().map(|window| window.from_ns).or_else(|| self.total.windows.last()?.to_ns);
        Gap { from_ns: gap.from_ns.max(floor_ns.unwrap_or(0)), ..gap }
    }

    /// The gaps that the capture does not have yet.
    pub fn placed_gaps(&self) -> Vec<Gap> {
        let place = |&gap: &Gap| {
            if gap.to_ns.is_none() && self.is_open() { self.within_window(gap) } else { gap }
        };
        self.unwritten.iter().map(place).collect()
    }

    /// Takes the gaps for the capture. They wait until their window has a start or has closed.
    pub fn take_gaps(&mut self) -> Vec<Gap> {
        if self.is_open() && self.window().is_none() {
            return Vec::new();
        }
        let gaps = self.placed_gaps();
        self.unwritten.clear();
        gaps
    }

    /// The gaps that no record has closed yet.
    pub fn unclosed_gaps(&self) -> Vec<Gap> {
        self.cores.iter().filter_map(|core| core.gap).map(|gap| self.within_window(gap)).collect()
    }

    /// Starts the section's tally anew. Returns the earlier gaps that reach into it.
    pub fn begin_section(&mut self) -> Vec<Gap> {
        let standing = self.open.as_ref().map(|open| open.standing.clone()).unwrap_or_default();
        self.section = Tally::default();
        standing.iter().chain(&self.unclosed_gaps()).for_each(|gap| self.section.loss.add(gap));
        standing
    }

    /// How many times longer the window has lasted than its first slot took to fill.
    pub fn overflow_factor(&self) -> Option<f64> {
        let open = self.open.as_ref()?;
        let full_ns = open
            .standing
            .iter()
            .filter(|gap| gap.cause == GapCause::SlotFull)
            .map(|gap| gap.from_ns)
            .min()?;
        let since_start =
            |time_ns: u64| time_ns.checked_sub(open.window.from_ns).filter(|&ns| ns > 0);
        Some(
            since_start(open.last_ns)
                .zip(since_start(full_ns))
                .map_or(1.0, |(lasted, filled)| lasted as f64 / filled as f64),
        )
    }
}
