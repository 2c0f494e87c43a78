//! The profiler's unfused kernels, as parts of a recording's steps.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use skprof_formats::data::{DeviceTime, ScopeId, Span, SuperkernelKey};

use super::Join;
use crate::explain::{Labels, LoggedStep, PartLabel, Piece, UNFUSED, busy_ns};
use crate::measure::Distribution;
use crate::{Part, PartKind};

/// The first row may be placed this much after its launch, and the last before.
const EDGE_NS: u64 = 5_000;

/// All are in order of start, and on the recording's counter.
pub struct Unfused {
    /// The recording's, with the profiler's kernels under the model [`UNFUSED`].
    pub labels: Arc<Labels>,
    /// Those of graphs that have superkernels.
    tasks: Vec<Task>,
    /// The others, such as those of a prefill.
    other_work: Vec<Span>,
    longest_ns: u64,
    /// By scope id.
    medians_ns: Vec<f64>,
    /// The time that the profiler saw.
    covered: Span,
}

struct Task {
    key: SuperkernelKey,
    span: Span,
    stream: Option<u32>,
}

impl Unfused {
    pub fn of(join: &Join, labels: &Labels) -> Self {
        let list = &join.tasks;
        let superkernels = list.kernels.iter().filter(|(_, kernel)| kernel.form.is_superkernel);
        let graphs: FxHashSet<_> = superkernels.map(|(key, _)| key.model).collect();
        let mut tasks = Vec::new();
        let mut other_work = Vec::new();
        let mut times = vec![Distribution::exact_up_to(64); list.keys.len()];
        let mut covered = None::<Span>;
        let numbers = list.lasting_numbers();
        for (row, &ordinal) in list.table.kernels.iter().zip(&list.ordinals) {
            let span = join.place(Span { start: row.start, end: row.end });
            covered = Some(covered.map_or(span, |it| it.union(span)));
            if !graphs.contains(&list.keys[ordinal as usize].model) {
                other_work.push(span);
            } else if !row.is_superkernel {
                let number = numbers[ordinal as usize];
                let key = SuperkernelKey { model: UNFUSED, sk_id: ScopeId(number) };
                tasks.push(Task { key, span, stream: row.stream });
                times[number as usize].add(span.duration_ns());
            }
        }
        tasks.sort_by_key(|task| task.span.start);
        other_work.sort_unstable();
        Self {
            labels: Arc::new(labels.with_unfused(list)),
            longest_ns: tasks.iter().map(|task| task.span.duration_ns()).max().unwrap_or(0),
            tasks,
            other_work,
            medians_ns: times.iter().map(Distribution::median).collect(),
            covered: covered.unwrap_or_default(),
        }
    }

    /// A step with the kernels that ran in it and before it; `None` if the profiler missed some.
    pub fn fill(&self, logged: &LoggedStep) -> Option<LoggedStep> {
        let mut step = logged.step;
        if !self.covers(step.span) {
            return None;
        }
        let between = logged.between().filter(|&span| self.covers(span));
        step.period_ns = step.period_ns.filter(|_| between.is_some());
        let pieces = |window: Span| {
            self.within(window).map(|(task, span)| Piece::unfused(task.key, span, task.stream))
        };
        let before = between.into_iter().flat_map(pieces).collect();
        let is_communication = |key| self.labels.is_communication(key);
        let log = logged.log.with_unfused(before, pieces(step.span).collect(), is_communication);
        step.budget = log.budget(step.span);
        Some(LoggedStep { step, log })
    }

    /// The same, and also `None` if the profiler missed some of the time before it.
    pub fn fill_period(&self, logged: &LoggedStep) -> Option<LoggedStep> {
        self.fill(logged).filter(|it| it.step.period_ns == logged.step.period_ns)
    }

    /// The tasks that are of no graph, such as those of a prefill, in order of start.
    pub fn other_work(&self) -> &[Span] {
        &self.other_work
    }

    /// What a gap that grew by `excess_ns` grew by: a kernel, or else idle time.
    pub fn explain(&self, gap: Span, excess_ns: f64) -> Option<Part> {
        let growth = |(task, _): (&Task, Span)| {
            (task.key, task.span.duration_ns() as f64 - self.medians_ns[task.key.sk_id.0 as usize])
        };
        let most = self.within(gap).map(growth).max_by(|a, b| a.1.total_cmp(&b.1));
        let (label, ns) = match most.filter(|&(_, ns)| ns >= excess_ns / 2.0) {
            Some((key, ns)) => (self.labels.launch(key), ns),
            None => (PartLabel::new(PartKind::Idle, ""), excess_ns),
        };
        self.covers(gap).then(|| label.with_time(ns as i64))
    }

    /// The time in a span in which tasks ran that began in it, and are of no graph.
    pub fn other_work_ns(&self, span: Span) -> u64 {
        let first = self.other_work.partition_point(|it| it.start < span.start);
        busy_ns(self.other_work[first..].iter().copied(), span)
    }

    fn covers(&self, span: Span) -> bool {
        self.covered.start <= span.start.saturating_add(EDGE_NS)
            && span.end <= self.covered.end.saturating_add(EDGE_NS)
    }

    /// The tasks that overlap a window, each with its part in it.
    fn within(&self, window: Span) -> impl Iterator<Item = (&Task, Span)> {
        let from = |time: DeviceTime| self.tasks.partition_point(|task| task.span.start < time);
        let near =
            &self.tasks[from(window.start.saturating_sub(self.longest_ns))..from(window.end)];
        near.iter().filter(move |task| window.start < task.span.end).map(move |task| {
            (
                task,
                Span {
                    start: task.span.start.max(window.start),
                    end: task.span.end.min(window.end),
                },
            )
        })
    }
}
