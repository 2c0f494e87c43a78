//! Who wants a window. It is open while anyone does.
//!
//! ```text
//! the application holds one ───────────────────────┐
//! `skprof trigger` holds one ──────────────────────┼─ any ── and not shut down ──▶ open
//! a profiler run on the device is past its warm-up ┘
//!   (only with SKPROF_START=profiler)
//! ```

use crate::recorder::profiler::ProfilerRuns;
use crate::recorder::settings::Start;

/// Who can ask for a window, apart from the profiler.
#[derive(Clone, Copy)]
pub enum Requester {
    /// The application; or nobody, recording from the first launch.
    Application,
    /// `skprof trigger`.
    Trigger,
}

/// What everyone has asked for.
pub struct Demand {
    start: Start,
    application_holds: bool,
    trigger_holds: bool,
    /// The profiler's runs. They are followed in every mode, since each gets its own files.
    pub runs: ProfilerRuns,
    is_shut_down: bool,
    /// The number of the latest window that was wanted, or that was kept for a trigger.
    latest_number: u32,
    /// The number of the window that is wanted now.
    wanted_number: Option<u32>,
}

impl Demand {
    /// The demand before anyone has asked.
    pub fn new(start: Start) -> Self {
        Self {
            start,
            application_holds: start == Start::Launch,
            trigger_holds: false,
            runs: ProfilerRuns::default(),
            is_shut_down: false,
            latest_number: 0,
            wanted_number: None,
        }
    }

    /// Notes that someone asks for a window, or no longer does.
    pub fn set(&mut self, requester: Requester, holds: bool) {
        match requester {
            Requester::Application => self.application_holds = holds,
            Requester::Trigger => self.trigger_holds = holds,
        }
    }

    /// Ends all demand for good.
    pub fn shut_down(&mut self) {
        self.is_shut_down = true;
    }

    /// Whether it has ended.
    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    /// Has the next window take a trigger's number. A window that is open keeps its own, and then
    /// none gets this one.
    pub fn skip_to(&mut self, number: u32) {
        let is_open = self.window(None).is_some();
        let used = if is_open { number } else { number.saturating_sub(1) };
        self.latest_number = self.latest_number.max(used);
    }

    /// The highest number that has been used.
    pub fn latest_number(&self) -> u32 {
        self.latest_number
    }

    /// The number of the window that the device with this logical id should have open, if any.
    /// With `None`, that any device should. A window takes a number even if it gets no records,
    /// so that an idle rank stays in step with the others.
    pub fn window(&mut self, logical_id: Option<i32>) -> Option<u32> {
        if !self.wants_window(None) {
            self.wanted_number = None;
        } else if self.wanted_number.is_none() {
            self.latest_number = self.latest_number.saturating_add(1);
            self.wanted_number = Some(self.latest_number);
        }
        self.wanted_number.filter(|_| self.wants_window(logical_id))
    }

    fn wants_window(&self, logical_id: Option<i32>) -> bool {
        let profiler_holds = self.start == Start::Profiler && self.runs.are_active_on(logical_id);
        let anyone_holds = self.application_holds || self.trigger_holds || profiler_holds;
        anyone_holds && !self.is_shut_down
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::device::{ProfilerCommand, Switch};

    #[test]
    fn a_window_is_open_until_its_last_requester_lets_go() {
        for [first, last] in [
            [Requester::Application, Requester::Trigger],
            [Requester::Trigger, Requester::Application],
        ] {
            let mut demand = Demand::new(Start::Manual);
            assert!(!demand.wants_window(None));
            demand.set(first, true);
            demand.set(last, true);
            demand.set(first, false);
            assert!(demand.wants_window(None));
            demand.set(last, false);
            assert!(!demand.wants_window(None));
        }
    }

    #[test]
    fn each_window_takes_a_number_and_a_trigger_may_raise_it() {
        let mut demand = Demand::new(Start::Manual);
        let mut set = |requester, holds, trigger_number: Option<u32>| {
            if let Some(number) = trigger_number {
                demand.skip_to(number);
            }
            demand.set(requester, holds);
            demand.window(Some(0))
        };
        assert_eq!(set(Requester::Trigger, true, Some(5)), Some(5));
        assert_eq!(set(Requester::Trigger, false, None), None);
        assert_eq!(set(Requester::Application, true, None), Some(6));
        assert_eq!(set(Requester::Trigger, true, Some(9)), Some(6), "it is the same window");
        assert_eq!(set(Requester::Application, false, None), Some(6));
        assert_eq!(set(Requester::Trigger, false, None), None);
        assert_eq!(set(Requester::Trigger, true, Some(2)), Some(10), "numbers never fall");
    }

    #[test]
    fn the_first_launch_is_wanted_and_nothing_is_after_shutdown() {
        let mut demand = Demand::new(Start::Launch);
        assert!(demand.wants_window(Some(0)));
        demand.shut_down();
        demand.set(Requester::Trigger, true);
        assert!(!demand.wants_window(Some(0)));
    }

    #[test]
    fn a_profiler_run_counts_in_its_mode_on_its_devices_and_after_its_warm_up() {
        let folder = Path::new("run");
        let switch = Switch { bits: 1, devices: vec![3] };
        for (start, counts) in [(Start::Profiler, true), (Start::Manual, false)] {
            let mut demand = Demand::new(start);
            demand.runs.follow(ProfilerCommand::Init, folder);
            demand.runs.follow(ProfilerCommand::Start(switch.clone()), folder);
            demand.runs.set_warming_up(folder, true);
            assert!(!demand.wants_window(Some(3)));
            demand.runs.set_warming_up(folder, false);
            assert_eq!(demand.wants_window(Some(3)), counts);
            assert!(!demand.wants_window(Some(4)));
            demand.runs.follow(ProfilerCommand::Stop(switch.clone()), folder);
            assert!(!demand.wants_window(Some(3)));
        }
    }
}
