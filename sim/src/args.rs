//! Lays out a superkernel's device args, as `skprof_kernel_abi::queue` draws them.

use skprof_kernel_abi::queue::{NodeInfo, Task};
use skprof_kernel_abi::{ArgsHeader, Chip, EventConfig};
use zerocopy::IntoBytes;

use crate::{Node, PerKind};

const QUEUE_COPIES: usize = 4;
const COUNTER_BYTES: usize = 64;

/// Args that have nothing but the right size and a place for the config.
pub fn without_queues(node_count: usize) -> Vec<u64> {
    const BYTES_BEFORE_NODES: usize = 256;
    let nodes = vec![NodeInfo::default(); node_count];
    finish(vec![0; BYTES_BEFORE_NODES], ArgsHeader::default(), &nodes)
}

/// Args as the graph compiler leaves them.
pub fn with_queues(chip: Chip, queues: &PerKind<Vec<Task>>, nodes: &[Option<Node>]) -> Vec<u64> {
    let queues = PerKind::from_fn(|kind| queue_bytes(&queues[kind]));
    let mut bytes = vec![0; size_of::<ArgsHeader>()];
    let cube_at = bytes.len();
    bytes.extend(queues.cube.repeat(QUEUE_COPIES));
    let vector_at = bytes.len();
    bytes.extend(queues.vector.repeat(QUEUE_COPIES));
    let counters_at = bytes.len().next_multiple_of(COUNTER_BYTES);
    let nodes_at = counters_at + COUNTER_BYTES * usize::from(chip.slots());
    bytes.resize(nodes_at, 0);

    let sections =
        [queues.cube.len(), queues.vector.len(), cube_at, vector_at, counters_at, nodes_at];
    let header = ArgsHeader { sections: sections.map(|it| it as u32), ..ArgsHeader::default() };
    let mut table = vec![NodeInfo::default(); nodes.len()];
    for (info, node) in table.iter_mut().zip(nodes) {
        info.num_blocks = node.as_ref().map_or(0, Node::num_blocks);
    }
    finish(bytes, header, &table)
}

fn queue_bytes(tasks: &[Task]) -> Vec<u8> {
    let count_and_capacity = [tasks.len() as u32; 2];
    [count_and_capacity.as_bytes(), tasks.as_bytes()].concat()
}

/// Appends the node table and an empty config, and fills in the header. Words keep it aligned.
fn finish(mut bytes: Vec<u8>, mut header: ArgsHeader, nodes: &[NodeInfo]) -> Vec<u64> {
    bytes.extend_from_slice(nodes.as_bytes());
    header.node_count = nodes.len() as u32;
    header.event_config_offset = bytes.len() as u32;
    bytes.extend_from_slice(EventConfig::default().as_bytes());
    header.total_size = bytes.len() as u64;
    bytes[..size_of::<ArgsHeader>()].copy_from_slice(header.as_bytes());

    let mut words = vec![0u64; bytes.len() / size_of::<u64>()];
    words.as_mut_bytes().copy_from_slice(&bytes);
    words
}
