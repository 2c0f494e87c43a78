//! The graphs among the profiler's rows: which tasks each runs in a replay, and when each ran.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, SuperkernelKey};

use crate::input::{Form, Kernel, TaskList};
use crate::steps::{GraphPlace, Replay};

/// The profiler's rows, and which of them the filter wants.
#[derive(Clone, Copy)]
pub struct FilteredRows<'a> {
    pub list: &'a TaskList,
    /// For each row, whether its time is wanted.
    pub in_time: &'a [bool],
    /// For each kernel that ran then, whether it is wanted.
    pub ran: &'a FxHashMap<SuperkernelKey, bool>,
}

/// What one model's replays run.
pub struct Graph {
    /// Its `Model ID`; empty if the file has none.
    pub id: String,
    /// In their usual order of start.
    pub tasks: Vec<GraphTask>,
}

/// One kernel of a graph.
pub struct GraphTask {
    /// One of its rows, and that row's name and form.
    pub kernel: Kernel,
    pub name: String,
    pub form: Arc<Form>,
    pub is_wanted: bool,
    /// One for each replay that has it at a wanted time.
    pub occurrences: Vec<ReplayedTask>,
    /// Its usual start and end, counted from the start of the replay.
    pub usual_ns: (u64, u64),
}

/// A task in one replay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplayedTask {
    pub replay: usize,
    pub start: DeviceTime,
    pub end: DeviceTime,
}

impl ReplayedTask {
    pub fn duration_ns(&self) -> u64 {
        self.end - self.start
    }
}

/// The graphs in order of id. Work outside them, such as warm-up, is no baseline.
pub fn graphs(rows: FilteredRows<'_>) -> Vec<Graph> {
    let list = rows.list;
    let steps;
    let mut replays = &list.steps.replays;
    if replays.is_empty() && !list.table.has_models {
        steps = list.steps.steps_as_replays(&list.table, &list.forms);
        replays = &steps;
    }
    let mut by_graph = BTreeMap::<Option<u32>, Vec<&Replay>>::new();
    for replay in replays {
        by_graph.entry(replay.graph).or_default().push(replay);
    }
    let graph = |(id, replays): (Option<u32>, Vec<&Replay>)| Graph {
        id: id.map_or(String::new(), |id| id.to_string()),
        tasks: tasks(rows, &replays),
    };
    by_graph.into_iter().map(graph).collect()
}

/// The tasks that most of one graph's whole replays have.
fn tasks(
    FilteredRows { list, in_time, ran }: FilteredRows<'_>,
    replays: &[&Replay],
) -> Vec<GraphTask> {
    let rows = &list.table.kernels;
    // For each place, its replays and its rows in them.
    let mut runs = FxHashMap::<GraphPlace, Vec<(usize, usize)>>::default();
    for (nth, replay) in replays.iter().enumerate() {
        for &(at, place) in &replay.rows {
            // Counting tells nothing in a replay that lacks its beginning.
            if replay.is_whole() || matches!(place, GraphPlace::Task { .. }) {
                runs.entry(place).or_default().push((nth, at));
            }
        }
    }
    let whole_replays = replays.iter().filter(|replay| replay.is_whole()).count();
    let mut tasks = Vec::new();
    for runs in runs.values() {
        let in_whole = runs.iter().filter(|&&(nth, _)| replays[nth].is_whole());
        let offset = |&(nth, at): &(usize, usize)| (rows[at].start - replays[nth].span.start, at);
        let mut offsets: Vec<_> = in_whole.map(offset).collect();
        if 2 * offsets.len() <= whole_replays {
            continue;
        }
        offsets.sort_unstable();
        let (offset_ns, at) = offsets[offsets.len() / 2];
        let kernel = rows[at];
        let occurrence = |&(replay, at): &(usize, usize)| ReplayedTask {
            replay,
            start: rows[at].start,
            end: rows[at].end,
        };
        let task = GraphTask {
            kernel,
            name: list.table.text(kernel.name).into(),
            form: list.forms.of(at).clone(),
            is_wanted: ran.get(&list.keys[list.ordinals[at] as usize]) == Some(&true),
            occurrences: runs.iter().filter(|&&(_, at)| in_time[at]).map(occurrence).collect(),
            usual_ns: (offset_ns, offset_ns.saturating_add(kernel.end - kernel.start)),
        };
        tasks.push((at, task));
    }
    tasks.sort_by_key(|(at, it)| (it.usual_ns.0, it.kernel.stream, it.kernel.task, *at));
    tasks.into_iter().map(|(_, task)| task).collect()
}
