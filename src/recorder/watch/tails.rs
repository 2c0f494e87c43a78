//! Tells from each core's last record whether a launch is unfinished.
//!
//! A core's newest record may lie in its cache for as long as the core is idle. So a launch that
//! lacks only the superkernel's own record on some core may well be over. It is unfinished only if
//! a core also owes the record of a node.

use skprof_formats::data::{CoreKind, Node, QueueTask, Record};

use crate::recorder::registry::StoredSuperkernel;

/// Whether the core whose last record is `last` has another node of that launch to run.
/// `all_last` has the last record of every core.
pub fn owes_a_node(last: &Record, superkernel: &StoredSuperkernel, all_last: &[Record]) -> bool {
    if last.is_superkernel() {
        return false;
    }
    if let Some(queues) = &superkernel.queues {
        let queue = if last.kind == CoreKind::Cube { &queues.cube } else { &queues.vector };
        let kernels = queue.iter().filter_map(|task| match *task {
            QueueTask::Kernel { node, blocks, .. } => Some((node, blocks)),
            _ => None,
        });
        let mut later = kernels.skip_while(|&(node, _)| node != last.node_id).skip(1);
        return later.any(|(_, blocks)| last.block < blocks);
    }
    let mut later = superkernel.nodes.iter().filter(|node| node.id > last.node_id);
    later.any(|node| match node.blocks_on(last.kind) {
        Some(blocks) => u32::from(last.block) < blocks,
        None => others_show_it_is_owed(node, last, all_last),
    })
}

/// For a node that may be of either kind: cores like this one have run it, or none has.
fn others_show_it_is_owed(node: &Node, last: &Record, all_last: &[Record]) -> bool {
    let in_superkernel = || all_last.iter().filter(|other| other.key() == last.key());
    let is_peer = |other: &Record| {
        other.kind == last.kind && other.start >= last.start && last.block < other.blocks
    };
    if in_superkernel().any(|other| other.node_id == node.id && is_peer(other)) {
        return true;
    }
    let latest = all_last.iter().max_by_key(|record| record.end);
    let has_got_there = |other: &Record| other.is_superkernel() || other.node_id >= node.id;
    latest.is_some_and(|latest| latest.key() == last.key()) && !in_superkernel().any(has_got_there)
}
