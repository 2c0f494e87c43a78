//! Steps as rows. The common columns are those of a step's first launch, but for its times.

use std::collections::BTreeMap;

use skprof_formats::data::ModelIndex;

use super::Type::{Flag, Integer};
use super::rows::{common_cells, number};
use super::{Column, Sink};
use crate::error::Failure;
use crate::explain::{Labels, LoggedStep, StepLog};
use crate::export::source::Source;
use crate::export::{Exported, Subject, Value};
use crate::join::Unfused;
use crate::measure::{Launch, LaunchId};
use crate::steps::{Step, StepTracker};
use crate::summary::StepTally;

pub const COLUMNS: [Column; 6] = [
    ("period_ns", Integer),
    ("compute_ns", Integer),
    ("communication_ns", Integer),
    ("unseen_ns", Integer),
    ("launches", Integer),
    ("profiled", Flag),
];

#[derive(Default)]
struct OpenStep {
    first: Option<Launch<'static>>,
    log: StepLog,
}

struct Row {
    step: Step,
    first: Launch<'static>,
    /// The profiler saw it, so that its unseen time is idle.
    is_profiled: bool,
}

/// Writes the steps of one input that have a wanted launch, in order of start.
pub fn write_steps<S: Source>(
    sink: &mut impl Sink,
    subject: &Subject<'_, S>,
) -> Result<Exported, Failure> {
    let recording = subject.recording;
    let unfused = subject.join.map(|join| Unfused::of(join, &Labels::of_recording(recording)));
    let mut tallies = BTreeMap::<ModelIndex, StepTally>::new();
    let mut rows = Vec::new();
    let mut done = |step: Step, OpenStep { first, log }| {
        let logged = LoggedStep { step, log };
        tallies.entry(step.model).or_default().add(step, true);
        if let Some(first) = first.filter(|_| logged.is_wanted()) {
            let budget = unfused.as_ref().and_then(|it| it.fill(&logged)).map(|it| it.step.budget);
            let step = Step { budget: budget.unwrap_or(step.budget), ..step };
            rows.push(Row { step, first, is_profiled: S::IS_TASKS || budget.is_some() });
        }
    };
    let mut tracker = StepTracker::<OpenStep>::of(recording, recording.as_tasks());
    let (exported, _) = subject.scan_all(|launch, is_wanted| {
        if let Some((notes, compute_ns)) = tracker.add_metered(launch, &mut done) {
            notes.first.get_or_insert(launch.bare());
            notes.log.add(launch, compute_ns, is_wanted);
        }
        Ok(())
    })?;
    tracker.finish(done);

    rows.sort_by_key(|row| row.step.span.start);
    for Row { step, first, is_profiled } in rows {
        let id = LaunchId::of(recording, &first).to_string();
        let model = recording.names.model_label(step.model);
        let first = Launch { complete: tallies[&step.model].is_whole(&step), ..first };
        let common = common_cells(subject, &first, (&id, &model), Some(step.number));
        let own: [_; COLUMNS.len()] = [
            step.period_ns.and_then(number),
            number(step.budget.compute_ns),
            number(step.budget.communication_ns),
            number(step.budget.unseen_ns),
            number(step.size.launches),
            Some(Value::Flag(is_profiled)),
        ];
        sink.row(&[&common(step.span.start, step.span.end)[..], &own].concat())?;
    }
    Ok(exported)
}
