//! What each device wrote, and which of it the capture owes, from the plan and the host's reports.

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, Record};
use skprof_formats::simulated;
use skprof_sim::Launch;

use crate::plan::{BACKGROUND_LAUNCHES, Contexts, Plan, SUPERKERNELS, Step};
use crate::report::Report;

/// Whether a flush has succeeded since a record of a window was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flushed {
    No,
    /// But device calls may have failed by then.
    AfterFaults,
    /// And no device call had been made to fail yet.
    BeforeFaults,
}

impl Flushed {
    /// What a flush that succeeds at this step does for the records before it.
    fn by_step(plan: &Plan, number: usize) -> Self {
        let follows_faults = plan.steps[..number].iter().any(Step::makes_calls_fail);
        if follows_faults { Self::AfterFaults } else { Self::BeforeFaults }
    }
}

/// A record that a core tried to log.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub record: Record,
    /// It was certainly written in a window.
    pub is_owed: bool,
    pub flushed: Flushed,
    /// The records that its core had logged to the same buffer before it.
    pub earlier: u32,
    /// The device closed unannounced, before any flush had read it.
    pub went_with_the_device: bool,
}

/// Who holds the window open, as the plan goes on.
struct WindowDemand {
    follows_profiler: bool,
    is_held: bool,
    in_profiler_run: bool,
}

impl WindowDemand {
    fn at_start(plan: &Plan) -> Self {
        let is_held = plan.start == "launch";
        Self { follows_profiler: plan.start == "profiler", is_held, in_profiler_run: false }
    }

    fn follow(&mut self, step: Step) {
        match step {
            Step::Start | Step::Stop => self.is_held = step == Step::Start,
            Step::ProfilerStart | Step::ProfilerStop => {
                self.in_profiler_run = step == Step::ProfilerStart
            }
            _ => {}
        }
    }

    fn is_open(&self) -> bool {
        self.is_held || self.in_profiler_run && self.follows_profiler
    }
}

/// What a device's cores have tried to log.
#[derive(Default)]
struct CoreLogs {
    written: Vec<Written>,
    /// Each core's records in the present buffer.
    counts: BTreeMap<CoreId, u32>,
}

impl CoreLogs {
    fn add(&mut self, records: impl Iterator<Item = Record>, is_owed: bool, flushed: Flushed) {
        for record in records {
            let count = self.counts.entry(record.core).or_default();
            self.written.push(Written {
                record,
                is_owed,
                flushed,
                earlier: *count,
                went_with_the_device: false,
            });
            *count += 1;
        }
    }

    fn unflushed(&mut self) -> impl Iterator<Item = &mut Written> {
        self.written.iter_mut().filter(|written| written.is_owed && written.flushed == Flushed::No)
    }
}

/// A device's records, core after core.
pub fn written(plan: &Plan, device: i32, reports: &[Report]) -> Vec<Written> {
    let log = if device == 0 { foreground(plan, reports) } else { background(plan, reports) };
    let mut written = log.written;
    written.sort_by_key(|written| written.record.core);
    written
}

/// Device 0 runs launches only when the plan says.
fn foreground(plan: &Plan, reports: &[Report]) -> CoreLogs {
    let workload = plan.workload(0);
    let mut launches = plan.launches(0);
    let mut window = WindowDemand::at_start(plan);
    let mut log = CoreLogs::default();
    // A host that was killed may have been in the step after its last report, and in no later one.
    for (number, (&step, before)) in plan.steps.iter().zip(reports).enumerate() {
        let is_enabled = |launch: &Launch| {
            before.disabled >> (launch.model * SUPERKERNELS + launch.position) & 1 == 0
        };
        match step {
            Step::Launch(count) => {
                for launch in launches.by_ref().take(count).filter(is_enabled) {
                    log.add(simulated::records(&workload, &launch), window.is_open(), Flushed::No);
                }
            }
            Step::Flush | Step::Save
                if reports.get(number + 1).is_some_and(|after| after.succeeded) =>
            {
                let flushed = Flushed::by_step(plan, number);
                for written in log.unflushed() {
                    written.flushed = flushed;
                }
            }
            Step::Reset => {
                if plan.contexts == Contexts::Explicit {
                    for written in log.unflushed() {
                        written.went_with_the_device = true;
                    }
                }
                log.counts.clear();
            }
            _ => window.follow(step),
        }
    }
    log
}

/// Device 1 runs on whatever the host does. A launch is owed if it began after a window had opened,
/// and was in memory before the step that closed it began.
fn background(plan: &Plan, reports: &[Report]) -> CoreLogs {
    let mut is_owed = vec![false; BACKGROUND_LAUNCHES];
    let mut flushed = vec![Flushed::No; BACKGROUND_LAUNCHES];
    let mut window = WindowDemand::at_start(plan);
    let mut first_in_window = window.is_open().then_some(0);
    // The ending has a report too, and closes the window as a stop does.
    let steps = plan.steps.iter().copied().chain([Step::Stop]);
    for (number, (step, report)) in steps.zip(reports.iter().skip(1)).enumerate() {
        if let Some(first) = first_in_window {
            for launch in first..report.settled_before {
                is_owed[launch] = true;
                if step.flushes() && report.succeeded && flushed[launch] == Flushed::No {
                    flushed[launch] = Flushed::by_step(plan, number);
                }
            }
        }
        window.follow(step);
        first_in_window = window.is_open().then(|| first_in_window.unwrap_or(report.begun_after));
    }

    let workload = plan.workload(1);
    let mut log = CoreLogs::default();
    for (number, launch) in plan.launches(1).take(BACKGROUND_LAUNCHES).enumerate() {
        log.add(simulated::records(&workload, &launch), is_owed[number], flushed[number]);
    }
    log
}
