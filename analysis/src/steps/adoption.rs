//! Gives replays the tasks that run in a graph without its `Model ID`.
//!
//! A task that starts inside a replay is part of it, and so is one whose id comes round. Any other
//! must adjoin nearly every replay of its graph.

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::Span;

use super::replays::{Draft, Identity, distance_ns, recurs};
use super::rows::Rows;

/// Without lasting ids, it takes so many replays to show that a task beside them is part of them.
const LEAST_REPLAYS_FOR_A_HABIT: usize = 3;
/// A graph's tasks follow each other within a few microseconds.
const LONGEST_PAUSE_IN_A_GRAPH_NS: u64 = 20_000;

/// Adds to the `drafts`, which are in order of start, those of the `others` that belong to them.
pub(super) fn adopt(
    rows: &Rows<'_>,
    drafts: &mut [Draft],
    others: &[usize],
    recurring: &FxHashSet<Identity>,
) {
    if drafts.is_empty() || others.is_empty() {
        return;
    }
    let mut outside = adopt_certain(rows, drafts, others, recurring);
    // Where ids come round, they have told all.
    if recurring.is_empty() {
        keep_plausible(rows, drafts, &mut outside);
        adopt_by_habit(rows, drafts, outside);
    }
    for draft in drafts {
        draft.adopted.sort_unstable();
    }
}

/// Returns, for each draft, the rows that are left and are nearest to it.
fn adopt_certain(
    rows: &Rows<'_>,
    drafts: &mut [Draft],
    others: &[usize],
    recurring: &FxHashSet<Identity>,
) -> Vec<Vec<usize>> {
    let mut outside = vec![Vec::new(); drafts.len()];
    for &at in others {
        let span = rows.span(at);
        let next = drafts.partition_point(|draft| draft.span.start <= span.start);
        let around = next.saturating_sub(1)..drafts.len().min(next + 1);
        let nearest = around.min_by_key(|&nth| distance_ns(drafts[nth].span, span));
        let Some(nearest) = nearest else { continue };
        let draft = &mut drafts[nearest];
        let starts_inside = (draft.span.start..draft.span.end).contains(&span.start);
        if starts_inside || recurs(rows, at, recurring) {
            draft.adopted.push(at);
        } else {
            outside[nearest].push(at);
        }
    }
    outside
}

/// Keeps the rows that are on a stream of their draft's graph. An operator that a graph runs under
/// its own id is warm-up when it comes without.
fn keep_plausible(rows: &Rows<'_>, drafts: &[Draft], outside: &mut [Vec<usize>]) {
    let mut streams = FxHashSet::default();
    let mut operators = FxHashSet::default();
    for draft in drafts {
        for &at in &draft.own {
            streams.insert((draft.graph, rows.all[at].stream));
            operators.insert(rows.all[at].operator);
        }
    }
    for (draft, near) in drafts.iter().zip(outside) {
        near.retain(|&at| {
            let row = &rows.all[at];
            streams.contains(&(draft.graph, row.stream)) && !operators.contains(&row.operator)
        });
    }
}

/// What is part of a graph is beside all its replays, but for one that profiling cut short.
fn adopt_by_habit(rows: &Rows<'_>, drafts: &mut [Draft], outside: Vec<Vec<usize>>) {
    let mut replays = FxHashMap::<Option<u32>, usize>::default();
    // By graph and form, the rows that adjoin a replay, with that replay.
    let mut beside = FxHashMap::<_, Vec<(usize, usize)>>::default();
    for (nth, (draft, near)) in drafts.iter().zip(outside).enumerate() {
        *replays.entry(draft.graph).or_default() += 1;
        for at in adjoining(rows, draft.span, near) {
            beside.entry((draft.graph, rows.forms.number(at))).or_default().push((nth, at));
        }
    }
    for ((graph, _), candidates) in beside {
        let replays_beside = candidates.chunk_by(|a, b| a.0 == b.0).count();
        if replays_beside >= LEAST_REPLAYS_FOR_A_HABIT.max(replays[&graph] - 1) {
            for (nth, at) in candidates {
                drafts[nth].adopted.push(at);
            }
        }
    }
}

/// Those of the rows `near` a replay that reach it without a pause for the host.
fn adjoining(rows: &Rows<'_>, replay: Span, mut near: Vec<usize>) -> Vec<usize> {
    near.sort_by_key(|&at| distance_ns(replay, rows.span(at)));
    let mut reach = replay;
    near.retain(|&at| {
        let adjoins = distance_ns(reach, rows.span(at)) <= LONGEST_PAUSE_IN_A_GRAPH_NS;
        if adjoins {
            reach = reach.union(rows.span(at));
        }
        adjoins
    });
    near
}
