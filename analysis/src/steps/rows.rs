//! Steps among the profiler's rows.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::input::Kernel;

/// What a graph's task keeps from one step to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskIdentity {
    stream: Option<u32>,
    task: u32,
    name: u32,
}

/// `None` for a row without a task id.
pub fn task_identity(row: &Kernel) -> Option<TaskIdentity> {
    Some(TaskIdentity { stream: row.stream, task: row.task?, name: row.name })
}

/// Cuts one model's rows, of which there is at least one, into steps: where a task comes round
/// again, else by `Step Id`, else into as many equal parts as there are.
pub fn split_rows<'a>(rows: &'a [&'a Kernel]) -> Vec<&'a [&'a Kernel]> {
    if let Some(replays) = split_replays(rows) {
        return replays;
    }
    if rows.iter().any(|row| row.step.is_some()) {
        return rows.chunk_by(|a, b| a.step == b.step).collect();
    }
    let names: Vec<_> = rows.iter().map(|row| (row.task, row.name)).collect();
    rows.chunks(rows.len() / repeats(&names)).collect()
}

/// Cuts one model's rows where a task comes round again; `None` if none ever does.
pub fn split_replays<'a>(rows: &'a [&'a Kernel]) -> Option<Vec<&'a [&'a Kernel]>> {
    let mut ran = FxHashSet::default();
    let first_return =
        rows.iter().position(|row| task_identity(row).is_some_and(|task| !ran.insert(task)))?;
    let lead_in_end = lead_in_end(rows, first_return);

    let mut steps = Vec::new();
    let mut from = 0;
    ran.clear();
    for (at, row) in rows.iter().enumerate() {
        let task = task_identity(row);
        let comes_round = task.is_some_and(|task| ran.contains(&task));
        if comes_round || lead_in_end == Some(at) {
            steps.push(&rows[from..at]);
            from = at;
            // Clearing costs the set's capacity, which one long step must not impose on the rest.
            ran.shrink_to(2 * ran.len());
            ran.clear();
        }
        ran.extend(task);
    }
    steps.push(&rows[from..]);
    Some(steps)
}

/// Profiling may begin in mid-step. That step ends where a stream goes back to its lowest task,
/// which is before any task comes round at `first_return`.
fn lead_in_end(rows: &[&Kernel], first_return: usize) -> Option<usize> {
    let mut lowest = FxHashMap::default();
    for row in rows {
        if let Some(task) = row.task {
            lowest.entry(row.stream).and_modify(|it| *it = task.min(*it)).or_insert(task);
        }
    }
    let mut latest = FxHashMap::default();
    rows[..first_return].iter().position(|row| {
        let Some(task) = row.task else { return false };
        let goes_back = latest.insert(row.stream, task).is_some_and(|before| before > task);
        goes_back && task == lowest[&row.stream]
    })
}

/// The most equal parts into which `items` divide.
pub fn repeats<T: PartialEq>(items: &[T]) -> usize {
    let length = items.len();
    let is_period = |&period: &usize| {
        length.is_multiple_of(period) && items[period..] == items[..length - period]
    };
    (1..=length / 2).find(is_period).map_or(1, |period| length / period)
}
