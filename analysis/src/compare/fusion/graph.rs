//! The graphs in a profiler CSV: which tasks each runs in a step, and when each ran.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::DeviceTime;

use crate::input::{Kernel, KernelTable};
use crate::steps::{TaskIdentity, split_rows, task_identity};

/// One model's step.
pub struct Graph {
    /// Its `Model ID`; empty if the file has none.
    pub id: String,
    /// In their usual order of start.
    pub tasks: Vec<GraphTask>,
}

/// One kernel of a step.
pub struct GraphTask {
    /// One of its rows.
    pub kernel: Kernel,
    /// One for each step that has it.
    pub occurrences: Vec<Occurrence>,
    /// Its usual start and end, counted from the start of the step.
    pub usual_ns: (i64, i64),
}

/// A task in one step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    pub step: usize,
    pub start: DeviceTime,
    pub end: DeviceTime,
}

impl Occurrence {
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }
}

/// The graphs in order of id, without warm-up.
pub fn graphs(table: &KernelTable) -> Vec<Graph> {
    let recurring = recurring_outside_graphs(table);
    let recurs = |kernel| task_identity(kernel).is_some_and(|task| recurring.contains(&task));
    let mut models = BTreeMap::<_, Vec<&Kernel>>::new();
    let mut others = Vec::new();
    for kernel in &table.kernels {
        let in_graph = match table.has_models {
            true => kernel.model.is_some(),
            false => recurring.is_empty() || recurs(kernel),
        };
        if in_graph {
            models.entry(kernel.model).or_default().push(kernel);
        } else {
            others.push(kernel);
        }
    }
    let ids: Vec<_> =
        models.keys().map(|id| id.map_or(String::new(), |id| id.to_string())).collect();
    let mut steps: Vec<Step> = Vec::new();
    for (model, rows) in models.values().enumerate() {
        steps.extend(split_rows(rows).into_iter().map(|rows| Step::new(model, rows)));
    }
    steps.sort_by_key(|step| step.start);
    adopt(&mut steps, &others, &recurring);
    steps.sort_by_key(|step| step.model);
    let graph = |steps: &[Step]| Graph { id: ids[steps[0].model].clone(), tasks: tasks(steps) };
    steps.chunk_by(|a, b| a.model == b.model).map(graph).collect()
}

/// Tasks with no model that run again and again, as only a graph's do.
fn recurring_outside_graphs(table: &KernelTable) -> FxHashSet<TaskIdentity> {
    let mut seen = FxHashSet::default();
    let outside = table.kernels.iter().filter(|kernel| kernel.model.is_none());
    outside.filter_map(task_identity).filter(|&task| !seen.insert(task)).collect()
}

struct Step<'a> {
    model: usize,
    /// The rows that carry the model's id.
    own: &'a [&'a Kernel],
    /// Rows that belong here though they say they are in no graph.
    adopted: Vec<&'a Kernel>,
    start: DeviceTime,
    end: DeviceTime,
}

impl<'a> Step<'a> {
    fn new(model: usize, own: &'a [&'a Kernel]) -> Self {
        let end = own.iter().map(|kernel| kernel.end).max().unwrap_or_default();
        Self { model, own, adopted: Vec::new(), start: own[0].start, end }
    }

    fn distance_ns(&self, kernel: &Kernel) -> u64 {
        self.start.since(kernel.end).max(kernel.start.since(self.end))
    }
}

/// Gives the steps the Triton and AI CPU tasks that run in a graph without its id.
fn adopt<'a>(steps: &mut [Step<'a>], others: &[&'a Kernel], recurring: &FxHashSet<TaskIdentity>) {
    let own = || steps.iter().flat_map(|step| step.own.iter().map(|row| (step.model, row)));
    let streams: FxHashSet<_> = own().map(|(model, row)| (model, row.stream)).collect();
    let operators: FxHashSet<_> = own().map(|(_, row)| row.operator).collect();
    let recurs = |kernel| task_identity(kernel).is_some_and(|task| recurring.contains(&task));
    for kernel in others {
        let next = steps.partition_point(|step| step.start <= kernel.start);
        let around = next.saturating_sub(1)..steps.len().min(next + 1);
        let Some(step) = steps[around].iter_mut().min_by_key(|it| it.distance_ns(kernel)) else {
            return;
        };
        let is_inside = (step.start..step.end).contains(&kernel.start);
        // An operator that the graph runs under its own id is warm-up when it comes without.
        let is_at_edge = recurring.is_empty()
            && streams.contains(&(step.model, kernel.stream))
            && !operators.contains(&kernel.operator)
            && step.distance_ns(kernel) <= step.end - step.start;
        if is_inside || is_at_edge || recurs(kernel) {
            step.adopted.push(kernel);
        }
    }
}

/// The most frequent value; of several, the largest.
fn mode<T: Copy + Ord + Hash>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = FxHashMap::<T, usize>::default();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(value, count)| (count, value))
}

/// The tasks that most of one model's whole steps have.
fn tasks(steps: &[Step<'_>]) -> Vec<GraphTask> {
    let (size, whole_steps) = mode(steps.iter().map(|step| step.own.len())).unwrap_or_default();
    // Rows with no lasting identity are told apart by their order among those of their operator.
    let mut seen = FxHashSet::default();
    let mut identities =
        steps.iter().flat_map(|step| step.own).filter_map(|row| task_identity(row));
    let are_lasting = identities.any(|identity| !seen.insert(identity));
    let mut groups = BTreeMap::<_, Vec<(usize, &Kernel)>>::new();
    for (index, step) in steps.iter().enumerate() {
        let own = step.own.iter().map(|row| (task_identity(row).filter(|_| are_lasting), *row));
        for (identity, row) in own.chain(step.adopted.iter().map(|row| (None, *row))) {
            let kind = if row.is_superkernel { row.name } else { row.operator };
            groups.entry((identity, row.stream, kind)).or_default().push((index, row));
        }
    }
    let mut tasks = Vec::new();
    for rows in groups.values() {
        let by_step = || rows.chunk_by(|a, b| a.0 == b.0);
        let whole = || by_step().filter(|rows| steps[rows[0].0].own.len() == size);
        let usual = mode(whole().map(<[_]>::len));
        let Some((count, _)) = usual.filter(|&(_, steps)| 2 * steps > whole_steps) else {
            continue;
        };
        let usual: Vec<_> = by_step().filter(|rows| rows.len() == count).collect();
        for nth in 0..count {
            let rows = || usual.iter().map(|rows| rows[nth]);
            let occurrences = rows()
                .map(|(step, row)| Occurrence { step, start: row.start, end: row.end })
                .collect();
            let mut sample: Vec<_> = (rows().filter(|&(step, _)| steps[step].own.len() == size))
                .map(|(step, row)| (row.start.ns() as i64 - steps[step].start.ns() as i64, row))
                .collect();
            sample.sort_by_key(|&(offset_ns, _)| offset_ns);
            let (offset_ns, &kernel) = sample[sample.len() / 2];
            let usual_ns =
                (offset_ns, offset_ns.saturating_add_unsigned(kernel.end - kernel.start));
            tasks.push(GraphTask { kernel, occurrences, usual_ns });
        }
    }
    tasks.sort_by_key(|task| (task.usual_ns.0, task.kernel.stream, task.kernel.task));
    tasks
}
