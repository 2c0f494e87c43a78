//! A collective that runs on the Vector cores has two rows, which are one event:
//!
//! ```text
//! Name                       Model ID  Task ID  Start  Duration
//! hcom_allReduce__586_3_1    48        N/A      61.1   40.0       the operation
//! AivKernel                  48        7        61.1   39.8       the kernel that carries it out
//! ```
//!
//! The operation's row stays, and takes the kernel's place in its graph.

use std::sync::Arc;

use skprof_formats::data::DeviceTime;

use super::form::is_communication;
use super::{Kernel, KernelTable};

/// Collectives of several groups may run at once. A kernel is looked for among so many.
const NEIGHBOURS: usize = 8;

/// The table with each such pair of rows as one.
pub fn merged(table: Arc<KernelTable>) -> Arc<KernelTable> {
    let rows = &table.kernels;
    let communication = (0..rows.len()).filter(|&at| is_communication(&table, &rows[at]));
    let is_operation =
        |&at: &usize| rows[at].task.is_none() && table.text(rows[at].name).starts_with("hcom_");
    let (operations, kernels): (Vec<usize>, Vec<usize>) = communication.partition(is_operation);

    let mut pairs = Vec::new();
    for at in kernels {
        let kernel = &rows[at];
        let begun = operations.partition_point(|&it| rows[it].start <= middle(kernel));
        let near = operations[begun.saturating_sub(NEIGHBOURS)..begun].iter().copied();
        let carried_out = near.filter(|&it| carries_out(&table, kernel, &rows[it]));
        let operation =
            carried_out.min_by_key(|&it| rows[it].start.ns().abs_diff(kernel.start.ns()));
        pairs.extend(operation.map(|operation| (operation, at)));
    }
    if pairs.is_empty() {
        return table;
    }
    let mut table = Arc::unwrap_or_clone(table);
    let mut is_kept = vec![true; table.kernels.len()];
    for (operation, at) in pairs {
        let kernel = table.kernels[at];
        let operation = &mut table.kernels[operation];
        operation.model = operation.model.or(kernel.model);
        operation.stream = kernel.stream;
        operation.task = kernel.task;
        is_kept[at] = false;
    }
    let mut is_kept = is_kept.into_iter();
    table.kernels.retain(|_| is_kept.next() == Some(true));
    table.into()
}

fn middle(row: &Kernel) -> DeviceTime {
    row.start + (row.end - row.start) / 2
}

fn carries_out(table: &KernelTable, kernel: &Kernel, operation: &Kernel) -> bool {
    let names_another = table.text(kernel.operator).starts_with("hcom_")
        && table.text(kernel.operator) != table.text(operation.operator);
    middle(kernel) <= operation.end && !names_another
}
