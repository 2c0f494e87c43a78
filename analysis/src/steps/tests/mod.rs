mod eager;
mod records;
mod rows;

use std::ops::ControlFlow;
use std::path::Path;

use skprof_formats::data::{DeviceTime, Gap, GapCause, ModelIndex, Record, ScopeId};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Truth};

use super::*;
use crate::input::{Contents, KernelTable, TaskList};
use crate::measure::LaunchSource;
use crate::measure::simulated::{node, of_records, parent};
use crate::simulated_table::{Row, Table, all_reduce, kernel};

/// Every step in order of start, with its model's id.
fn steps_of(contents: &Contents) -> Vec<(String, Step)> {
    let mut steps = Vec::new();
    let mut keep =
        |step: Step, ()| steps.push((contents.names.model_label(step.model).into(), step));
    let mut tracker = StepTracker::new(contents);
    let scanned = contents.scan_launches(|launch| {
        tracker.add(launch, &mut keep);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    tracker.finish(keep);
    steps.sort_by_key(|(_, step)| step.span.start);
    steps
}

fn tasks_of(csv: impl AsRef<[u8]>) -> Contents {
    let path = Path::new("simulated.csv");
    let table = KernelTable::read(csv.as_ref(), path).unwrap();
    Contents::Tasks(TaskList::new(table.into(), path).unwrap())
}

/// Each step as `model#number launches/us`.
fn outline(table: &Table) -> Vec<String> {
    let line = |(model, step): (String, Step)| {
        format!("{model}#{} {}/{}", step.number, step.size.launches, step.span.duration_ns() / 1000)
    };
    steps_of(&tasks_of(table.text())).into_iter().map(line).collect()
}

fn job(seed: u64) -> Job {
    Job { ranks: 2, steps: 20, ..Job::seeded(seed) }
}

fn parts(budget: Budget) -> [u64; 3] {
    [budget.compute_ns, budget.communication_ns, budget.unseen_ns]
}
