//! The replays of graphs among the profiler's rows.
//!
//! A graph's task keeps its id, so a replay ends where one comes round again. But Triton and AI CPU
//! tasks run in a graph without its `Model ID`, and must be told from the work around it:
//!
//! ```text
//! name       Fill  Mm  | Rope  Mm  Cpu  Add |  Copy  | Rope  Mm  Cpu  Add |
//! Model ID    -     -  |  -    48   -   48  |   -    |  -    48   -   48  |
//! Task ID     70    71 |  0     1   2    3  |   72   |  0     1   2    3  |
//! ```
//!
//! A replay *adopts* Cpu, which starts inside it, and Rope, which comes round beside every replay.
//! Fill, the warm-up run of Mm, and Copy have ids that only count up, and stay outside.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::Span;

use super::adoption::adopt;
use super::rows::Rows;
use super::step_ids;

/// Outside graphs a stream's task ids count up, and start again at 65,536. Ids that come round on a
/// stream that got this far are no sign of a graph.
const NEARLY_WRAPPED: u32 = 65_000;

/// One run of a graph.
#[derive(Clone)]
pub struct Replay {
    /// Its graph's `Model ID`; `None` in a file without them.
    pub graph: Option<u32>,
    /// Its rows in order of start, each with its place in the graph.
    pub rows: Vec<(usize, GraphPlace)>,
    pub span: Span,
    /// The number of its own rows, against that of most replays of its graph.
    against_usual: Ordering,
}

impl Replay {
    pub fn is_whole(&self) -> bool {
        self.against_usual.is_eq()
    }

    pub fn lacks_tasks(&self) -> bool {
        self.against_usual.is_lt()
    }
}

/// What tells a graph's task from the others. A name is a [`Form::name_number`](crate::input::Form).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GraphPlace {
    /// Its ids, which last from replay to replay.
    Task { stream: Option<u32>, id: u32, name: u32 },
    /// It has no lasting id, and so many of its name came before it in the replay.
    Nth { name: u32, earlier: u32 },
}

/// What a graph's task keeps from one replay to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    stream: Option<u32>,
    task: u32,
    name: u32,
}

/// A replay that is being put together.
pub(super) struct Draft {
    pub graph: Option<u32>,
    pub own: Vec<usize>,
    pub adopted: Vec<usize>,
    /// Of its own rows.
    pub span: Span,
    has_lasting_ids: bool,
}

/// The replays of all graphs, in order of start.
pub(super) fn find(rows: &Rows<'_>) -> Vec<Replay> {
    let recurring = recurring_outside_graphs(rows);
    let mut graphs = BTreeMap::<Option<u32>, Vec<usize>>::new();
    let mut others = Vec::new();
    for (at, row) in rows.all.iter().enumerate() {
        // Without the column, whatever comes round is taken for one graph.
        if row.model.is_some() || !rows.has_models && recurs(rows, at, &recurring) {
            graphs.entry(row.model).or_default().push(at);
        } else {
            others.push(at);
        }
    }
    let mut drafts = Vec::new();
    for (graph, own) in graphs {
        let by_task = split_where_tasks_return(rows, &own);
        let has_lasting_ids = by_task.is_some();
        for own in by_task.unwrap_or_else(|| split_without_ids(rows, &own)) {
            let span = rows.span_of(own);
            drafts.push(Draft {
                graph,
                own: own.into(),
                adopted: Vec::new(),
                span,
                has_lasting_ids,
            });
        }
    }
    drafts.sort_by_key(|draft| draft.span.start);
    adopt(rows, &mut drafts, &others, &recurring);
    let usual_sizes = usual_sizes(&drafts);
    let finish = |draft: Draft| {
        let usual_size = usual_sizes[&draft.graph];
        draft.finish(rows, usual_size)
    };
    drafts.into_iter().map(finish).collect()
}

/// Takes the rows of a step for a replay, in a file that does not show its graphs.
pub(super) fn of_step(rows: &Rows<'_>, step: Vec<usize>, usual_size: usize) -> Replay {
    let span = rows.span_of(&step);
    Draft { graph: None, own: step, adopted: Vec::new(), span, has_lasting_ids: false }
        .finish(rows, usual_size)
}

impl Draft {
    fn finish(self, rows: &Rows<'_>, usual_size: usize) -> Replay {
        let mut counts = FxHashMap::<u32, u32>::default();
        let mut place = |at: usize, has_lasting_id: bool| match identity(rows, at) {
            Some(Identity { stream, task, name }) if has_lasting_id => {
                GraphPlace::Task { stream, id: task, name }
            }
            _ => {
                let name = rows.forms.of(at).name_number;
                let count = counts.entry(name).or_default();
                *count += 1;
                GraphPlace::Nth { name, earlier: *count - 1 }
            }
        };
        let mut placed: Vec<_> =
            self.own.iter().map(|&at| (at, place(at, self.has_lasting_ids))).collect();
        let mut span = self.span;
        for &at in &self.adopted {
            placed.push((at, place(at, false)));
            span = span.union(rows.span(at));
        }
        placed.sort_by_key(|&(at, _)| at);
        Replay {
            graph: self.graph,
            rows: placed,
            span,
            against_usual: self.own.len().cmp(&usual_size),
        }
    }
}

pub(super) fn distance_ns(a: Span, b: Span) -> u64 {
    a.start.since(b.end).max(b.start.since(a.end))
}

/// `None` for a row without a task id.
fn identity(rows: &Rows<'_>, at: usize) -> Option<Identity> {
    let row = &rows.all[at];
    Some(Identity { stream: row.stream, task: row.task?, name: rows.forms.of(at).name_number })
}

pub(super) fn recurs(rows: &Rows<'_>, at: usize, recurring: &FxHashSet<Identity>) -> bool {
    !recurring.is_empty() && identity(rows, at).is_some_and(|it| recurring.contains(&it))
}

/// Tasks with no model that run again and again, as only a graph's do.
fn recurring_outside_graphs(rows: &Rows<'_>) -> FxHashSet<Identity> {
    let outside = || (0..rows.all.len()).filter(|&at| rows.all[at].model.is_none());
    let tasks = || outside().filter_map(|at| identity(rows, at));
    let wrapping: FxHashSet<_> =
        tasks().filter(|it| it.task >= NEARLY_WRAPPED).map(|it| it.stream).collect();
    let mut seen = FxHashSet::default();
    tasks().filter(|it| !wrapping.contains(&it.stream) && !seen.insert(*it)).collect()
}

/// Cuts one graph's rows where a task comes round again; `None` if none ever does.
fn split_where_tasks_return<'a>(rows: &Rows<'_>, own: &'a [usize]) -> Option<Vec<&'a [usize]>> {
    let mut ran = FxHashSet::default();
    let first_return =
        own.iter().position(|&at| identity(rows, at).is_some_and(|task| !ran.insert(task)))?;
    let first_end = end_of_late_start(rows, own, first_return);

    let mut replays = Vec::new();
    let mut from = 0;
    ran.clear();
    for (nth, &at) in own.iter().enumerate() {
        let Some(task) = identity(rows, at) else { continue };
        if !ran.insert(task) || first_end == Some(nth) {
            let cut = from + end_of_replay(rows, &own[from..=nth]);
            replays.push(&own[from..cut]);
            from = cut;
            // Clearing costs the set's capacity, which one long replay must not impose on the rest.
            ran.shrink_to(2 * ran.len());
            ran.clear();
            ran.insert(task);
        }
    }
    replays.push(&own[from..]);
    Some(replays)
}

/// How many of these rows are one replay, given that the last is of the next.
///
/// Collectives have no task id, so those just before the last row may end one replay or begin the
/// other. The cut is where `Step Id` changes, or else at the longest pause.
fn end_of_replay(rows: &Rows<'_>, own: &[usize]) -> usize {
    let last = own.len() - 1;
    let earliest = own[..last].iter().rposition(|&at| rows.all[at].task.is_some()).unwrap_or(0) + 1;
    let evidence = |&cut: &usize| {
        let [before, after] = [own[cut - 1], own[cut]].map(|at| &rows.all[at]);
        (before.step != after.step, after.start.since(before.end))
    };
    (earliest..=last).max_by_key(evidence).unwrap_or(last)
}

/// Profiling may begin in mid-replay. That one ends where a stream goes back to its lowest task,
/// which is before any task comes round at `first_return`.
fn end_of_late_start(rows: &Rows<'_>, own: &[usize], first_return: usize) -> Option<usize> {
    let mut lowest = FxHashMap::default();
    // One more replay's worth of rows has every task.
    for row in own.iter().take(2 * first_return + 1).map(|&at| &rows.all[at]) {
        if let Some(task) = row.task {
            lowest.entry(row.stream).and_modify(|it| *it = task.min(*it)).or_insert(task);
        }
    }
    let mut latest = FxHashMap::default();
    own[..first_return].iter().position(|&at| {
        let row = &rows.all[at];
        let Some(task) = row.task else { return false };
        let goes_back = latest.insert(row.stream, task).is_some_and(|before| before > task);
        goes_back && task == lowest[&row.stream]
    })
}

/// Cuts one graph's rows by `Step Id`, or else into as many equal parts as there are.
fn split_without_ids<'a>(rows: &Rows<'_>, own: &'a [usize]) -> Vec<&'a [usize]> {
    if own.iter().any(|&at| rows.all[at].step.is_some()) {
        return split_by_step_ids(rows, own);
    }
    // Like layers with task ids of their own are one replay, and so the ids are compared too.
    let tasks: Vec<_> = own.iter().map(|&at| (rows.all[at].task, rows.forms.number(at))).collect();
    own.chunks(own.len() / repeats(&tasks)).collect()
}

/// A few rows that lack a `Step Id` go with the replay that they are nearest to. Many are a replay
/// that the profiler did not number.
fn split_by_step_ids<'a>(rows: &Rows<'_>, own: &'a [usize]) -> Vec<&'a [usize]> {
    let mut ids = step_ids::filled(own.iter().map(|&at| rows.all[at].step).collect());
    let parts = stretches(&ids);
    let usual_size = usual_size(parts.iter().map(Range::len).collect());
    for part in parts {
        if ids[part.start].is_some() || 2 * part.len() >= usual_size {
            continue;
        }
        let span = rows.span_of(&own[part.clone()]);
        let before = part.start.checked_sub(1);
        let after = Some(part.end).filter(|&nth| nth < own.len());
        let neighbours = before.into_iter().chain(after);
        if let Some(nearest) = neighbours.min_by_key(|&nth| distance_ns(span, rows.span(own[nth])))
        {
            let id = ids[nearest];
            ids[part].fill(id);
        }
    }
    stretches(&ids).into_iter().map(|part| &own[part]).collect()
}

/// Where the runs of equal ids are.
fn stretches(ids: &[Option<u32>]) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |run: &[Option<u32>]| {
        end += run.len();
        end - run.len()..end
    };
    ids.chunk_by(|a, b| a == b).map(next).collect()
}

/// The most equal parts into which `items` divide.
pub fn repeats<T: PartialEq>(items: &[T]) -> usize {
    let length = items.len();
    let is_period = |&period: &usize| {
        length.is_multiple_of(period) && items[period..] == items[..length - period]
    };
    (1..=length / 2).find(is_period).map_or(1, |period| length / period)
}

/// For each graph, the number of own rows that holds the most rows. Replays at an edge have fewer.
fn usual_sizes(drafts: &[Draft]) -> FxHashMap<Option<u32>, usize> {
    let mut sizes = FxHashMap::<Option<u32>, Vec<usize>>::default();
    for draft in drafts {
        sizes.entry(draft.graph).or_default().push(draft.own.len());
    }
    sizes.into_iter().map(|(graph, sizes)| (graph, usual_size(sizes))).collect()
}

/// The size that holds the most rows; of two that hold as many, the larger.
pub(super) fn usual_size(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let alike = sizes.chunk_by(|a, b| a == b);
    alike.max_by_key(|sizes| (sizes.len() * sizes[0], sizes[0])).map_or(0, |sizes| sizes[0])
}
