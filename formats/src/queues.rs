//! Turns the task queues of device args into plain data.

use skprof_kernel_abi::queue::{self as abi, Sections, task_type};

use crate::data::{EarlyStartBits, EventValue, NodeId, QueueTask, Queues, SyncKind};

/// In the order of CANN's numbers.
const SYNC_KINDS: [SyncKind; 7] = [
    SyncKind::AllBarrier,
    SyncKind::CubeBarrier,
    SyncKind::VectorBarrier,
    SyncKind::CubeSignals,
    SyncKind::VectorSignals,
    SyncKind::VectorWaits,
    SyncKind::CubeWaits,
];

/// Both queues.
pub fn read(sections: &Sections<'_>) -> Queues {
    Queues {
        cube: sections.cube.iter().map(task).collect(),
        vector: sections.vector.iter().map(task).collect(),
    }
}

/// One task of either.
pub fn task(task: &abi::Task) -> QueueTask {
    let node = NodeId(task.index);
    // The higher bits are a mode of the chip, and order nothing.
    let early_start = EarlyStartBits(task.extra_info as u8);
    let event = EventValue {
        node: (task.index != abi::NO_NODE).then_some(node),
        address: task.args,
        value: task.entries[0],
    };
    match task.task_type {
        task_type::FUNC => QueueTask::Kernel {
            node,
            blocks: task.num_blocks,
            early_start,
            flush_before: task.debug_options & abi::FLUSH_BEFORE != 0,
            flush_after: task.debug_options & abi::FLUSH_AFTER != 0,
        },
        task_type::SYNC => QueueTask::Sync {
            node,
            kind: SYNC_KINDS.get(task.args as usize).copied().unwrap_or(SyncKind::Other),
            early_start,
            from_block: if early_start.0 == 0 { 0 } else { task.num_blocks },
        },
        task_type::PRELOAD => QueueTask::Prefetch { node },
        task_type::EVENT_WAIT => QueueTask::EventWait(event),
        task_type::EVENT_NOTIFY => QueueTask::EventNotify(event),
        task_type::EVENT_RESET => QueueTask::EventReset(event),
        _ => QueueTask::Other,
    }
}
