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
    let (rows, keys) = (&list.table.kernels, &list.keys);
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&at| (rows[at].start_ns, keys[at], rows[at].end_ns));

    let replays = replays(list);
    let outside_replays = order.iter().filter(|&&at| replays[at].is_none());
    let sequence = outside_replays.map(|&at| (keys[at].model, keys[at].id));
    let mut counter = StepCounter::new(&Default::default(), sequence);
    for at in order {
        let (row, key) = (&rows[at], keys[at]);
        let operator = [NodeSpan::of_task(row.kind, row.start_ns, row.end_ns)];
        visit(&Launch {
            key: key.id as usize,
            model: key.model,
            sk_id: key.id,
            start_ns: row.start_ns,
            end_ns: row.end_ns,
            complete: true,
            step: replays[at].unwrap_or_else(|| counter.advance(key.model, key.id, WINDOW)),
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
