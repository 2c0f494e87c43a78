//! The profiler's tasks as launches. Each row is a whole one, so nothing needs to be rebuilt.

use std::ops::ControlFlow;

use super::{Launch, NodeSpan};
use crate::input::TaskList;

/// The profiler's files have no windows.
const WINDOW: u32 = 1;

/// Visits every task in order of start. Its launch has no records and no cores, and unless it is a
/// superkernel it has one node: its operator.
pub fn scan(
    list: &TaskList,
    mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    for (at, row) in list.table.kernels.iter().enumerate() {
        let ordinal = list.ordinals[at] as usize;
        let key = list.keys[ordinal];
        let step = list.steps.number(at);
        let operator = [NodeSpan::of_task(row.start, row.end)];
        visit(&Launch {
            ordinal,
            model: key.model,
            graph: key.model,
            sk_id: key.sk_id,
            start: row.start,
            end: row.end,
            complete: true,
            flaws: Default::default(),
            step,
            window: WINDOW,
            blocks: [0, 0],
            records: &[],
            nodes: if row.is_superkernel { &[] } else { &operator },
            packed: None,
            task: Some(row),
        })?;
    }
    ControlFlow::Continue(())
}
