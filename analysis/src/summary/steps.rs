//! How long each model's steps take.

use std::collections::BTreeMap;

use skprof_formats::data::DeviceTime;

use super::rows::{ModelRow, Times};
use crate::measure::{Distribution, Launch};
use skprof_formats::units::ratio;

/// The steps of one model.
#[derive(Default)]
pub struct StepTally {
    steps: u64,
    /// By their number of launches.
    by_size: BTreeMap<u64, WholeSteps>,
    open: Option<Step>,
}

/// Steps with no partial launch.
#[derive(Default)]
struct WholeSteps {
    times: Distribution,
    /// The time in them in which a launch was running.
    busy_ns: u64,
}

#[derive(Default)]
struct Step {
    number: u32,
    start: DeviceTime,
    end: DeviceTime,
    busy_ns: u64,
    launches: u64,
    wanted: bool,
    broken: bool,
}

impl StepTally {
    /// Takes the model's next launch. A step counts whole if any of its launches is wanted.
    pub fn add(&mut self, launch: &Launch<'_>, wanted: bool) {
        if self.open.as_ref().is_some_and(|step| step.number != launch.step) {
            self.close();
        }
        let step = self.open.get_or_insert(Step {
            number: launch.step,
            start: launch.start,
            ..Step::default()
        });
        step.busy_ns += launch.end.since(launch.start.max(step.end));
        step.end = step.end.max(launch.end);
        step.launches += 1;
        step.wanted |= wanted;
        step.broken |= !launch.complete;
    }

    /// Ends the last step.
    pub fn close(&mut self) {
        let Some(step) = self.open.take().filter(|step| step.wanted) else { return };
        self.steps += 1;
        if !step.broken {
            let WholeSteps { times, busy_ns } = self.by_size.entry(step.launches).or_default();
            times.add(step.end.since(step.start));
            *busy_ns = busy_ns.saturating_add(step.busy_ns);
        }
    }

    /// Adds another rank's steps.
    pub fn merge(&mut self, other: &Self) {
        self.steps = self.steps.max(other.steps);
        for (&size, WholeSteps { times, busy_ns }) in &other.by_size {
            let ours = self.by_size.entry(size).or_default();
            ours.times.merge(times);
            ours.busy_ns = ours.busy_ns.saturating_add(*busy_ns);
        }
    }

    /// The row, unless no step was wanted, and whether its percentiles are estimates.
    pub fn row(&self, model: &str) -> Option<(ModelRow, bool)> {
        let none = Default::default();
        // The usual size is the one that holds the most launches: steps at an edge are smaller.
        let usual = self.by_size.iter().max_by_key(|(size, steps)| *size * steps.times.count());
        let (&launches_per_step, WholeSteps { times, busy_ns }) = usual.unwrap_or((&0, &none));
        let row = ModelRow {
            model: model.into(),
            steps: self.steps,
            whole_steps: times.count(),
            launches_per_step,
            busy_share: ratio(*busy_ns as f64, times.total_ns() as f64),
            times: Times::of(times),
        };
        (self.steps > 0).then_some((row, times.is_estimate()))
    }
}
