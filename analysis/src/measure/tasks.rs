//! The profiler's tasks as launches. Each row is a whole one, so nothing needs to be rebuilt.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::{Launch, NodeSpan};
use crate::input::TaskList;
use crate::steps::{StepCounter, split_replays};

/// The profiler's files have no windows.
const WINDOW: u32 = 1;

/// Visits every task in order of start. Its launch has no records, and unless it is a superkernel
/// it has one node: its operator.
pub fn scan(
    list: &TaskList,
    mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let rows = &list.table.kernels;
    let keys = &list.keys;
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&at| (rows[at].start, keys[at], rows[at].end));

    let replays = replays(list);
    let outside_replays = order.iter().filter(|&&at| replays[at].is_none());
    let sequence = outside_replays.map(|&at| keys[at]);
    let mut counter = StepCounter::new(&Default::default(), sequence);
    for at in order {
        let row = &rows[at];
        let key = keys[at];
        let operator = [NodeSpan::of_task(row.kind, row.start, row.end)];
        visit(&Launch {
            ordinal: key.sk_id.0 as usize,
            model: key.model,
            sk_id: key.sk_id,
            start: row.start,
            end: row.end,
            complete: true,
            step: replays[at].unwrap_or_else(|| counter.advance(key, WINDOW)),
            window: WINDOW,
            blocks: [0, 0],
            records: &[],
            nodes: if row.is_superkernel { &[] } else { &operator },
        })?;
    }
    ControlFlow::Continue(())
}

/// For each row its replay, from 1, if it is of a graph whose tasks come round again.
fn replays(list: &TaskList) -> Vec<Option<u32>> {
    let rows = &list.table.kernels;
    let mut graphs = BTreeMap::<u32, Vec<usize>>::new();
    for (at, row) in rows.iter().enumerate() {
        if let Some(model) = row.model {
            graphs.entry(model).or_default().push(at);
        }
    }
    let mut replays = vec![None; rows.len()];
    for places in graphs.values() {
        let graph: Vec<_> = places.iter().map(|&at| &rows[at]).collect();
        let Some(steps) = split_replays(&graph) else { continue };
        let numbers = (1..).zip(steps).flat_map(|(number, step)| step.iter().map(move |_| number));
        for (&at, number) in places.iter().zip(numbers) {
            replays[at] = Some(number);
        }
    }
    replays
}
