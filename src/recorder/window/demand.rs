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

    /// Whether the window of the device with this logical id should be open. With `None`, whether
    /// any should.
    pub fn wants_window(&self, logical_id: Option<i32>) -> bool {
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
