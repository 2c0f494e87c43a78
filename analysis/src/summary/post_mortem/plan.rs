//! What a whole launch of a superkernel would have recorded.

use std::collections::BTreeMap;

use skprof_formats::data::{
    CoreId, CoreKind, Node, NodeId, QueueTask, Queues, Record, Superkernel,
};

use crate::measure::KINDS;
use crate::measure::cores::Cores;

/// One node's part on one kind of core.
#[derive(Clone, Copy)]
pub struct NodeRun {
    pub node: NodeId,
    /// The blocks below this number run it.
    pub blocks: u8,
    /// A core that has finished it has written back all its earlier records.
    pub flushes: bool,
}

pub struct Plan {
    /// For each kind of core, in order.
    pub runs: [Vec<NodeRun>; 2],
    /// For each kind, the core of each block of the launch, where that is known.
    pub cores: [Vec<Option<CoreId>>; 2],
    /// In order. Of one that has never run, not even the kind of core may be known.
    pub nodes: Vec<NodeId>,
}

impl Plan {
    /// The task queues say most. Without them, `examples` of complete launches do; and without those,
    /// the launch's `own` records and the names.
    pub fn of(
        known: Option<&Superkernel>,
        own: &[Record],
        examples: &[Vec<Record>],
        cores: &Cores,
    ) -> Self {
        let records = || own.iter().chain(examples.iter().flatten());
        let queues = known.and_then(|it| it.queues.as_deref());
        let unseen = known.filter(|_| examples.is_empty()).map_or(&[][..], |it| &it.nodes);
        let runs = KINDS.map(|kind| match queues {
            Some(queues) => queued_runs(queues, kind),
            None => recorded_runs(records(), unseen, kind),
        });
        let cores = KINDS.map(|kind| {
            let whole = records().find(|it| it.kind == kind && it.is_superkernel());
            let widest = runs[kind as usize].iter().map(|run| run.blocks).max();
            let blocks = whole.map(|it| it.blocks).or(widest).unwrap_or(0);
            place_blocks(kind, blocks, own, examples, cores)
        });
        let mut nodes: Vec<_> = runs.iter().flatten().map(|run| run.node).collect();
        nodes.extend(unseen.iter().map(|node| node.id));
        nodes.sort_unstable();
        nodes.dedup();
        Self { runs, cores, nodes }
    }
}

pub fn queue(queues: &Queues, kind: CoreKind) -> &[QueueTask] {
    match kind {
        CoreKind::Cube => &queues.cube,
        CoreKind::Vector => &queues.vector,
    }
}

fn queued_runs(queues: &Queues, kind: CoreKind) -> Vec<NodeRun> {
    let run = |task: &QueueTask| match *task {
        QueueTask::Kernel { node, blocks, flush_before, flush_after, .. } => {
            Some(NodeRun { node, blocks, flushes: flush_before || flush_after })
        }
        _ => None,
    };
    queue(queues, kind).iter().filter_map(run).collect()
}

/// By default, CANN flushes after every node.
fn recorded_runs<'a>(
    records: impl Iterator<Item = &'a Record>,
    registered: &[Node],
    kind: CoreKind,
) -> Vec<NodeRun> {
    let compiled = |node: &Node| Some((node.id, compiled_blocks(node, kind)?));
    let mut blocks: BTreeMap<_, _> = registered.iter().filter_map(compiled).collect();
    let nodes = records.filter(|it| it.kind == kind && !it.is_superkernel());
    blocks.extend(nodes.map(|it| (it.node_id, it.blocks)));
    blocks.into_iter().map(|(node, blocks)| NodeRun { node, blocks, flushes: true }).collect()
}

/// The blocks that a node is known to have on a kind of core.
fn compiled_blocks(node: &Node, kind: CoreKind) -> Option<u8> {
    u8::try_from(node.blocks_on(kind)?).ok().filter(|&blocks| blocks > 0)
}

/// The core of each block. A narrow launch may start on any core, so a block without a record has
/// its usual one only if the superkernel is seen to keep to its cores.
fn place_blocks(
    kind: CoreKind,
    blocks: u8,
    own: &[Record],
    examples: &[Vec<Record>],
    all: &Cores,
) -> Vec<Option<CoreId>> {
    let placement = |records: &[Record]| {
        let mut cores = vec![None; blocks.into()];
        for record in records.iter().filter(|it| it.kind == kind && it.block < blocks) {
            cores[usize::from(record.block)] = Some(record.core);
        }
        cores
    };
    let mut seen = placement(own);
    let earlier: Vec<_> = examples.iter().map(|records| placement(records)).collect();
    let witnesses = earlier.len() + usize::from(seen.iter().any(Option::is_some));
    let agrees = |usual: &Vec<Option<CoreId>>| {
        let is_same = |(core, usual): (&Option<CoreId>, _)| core.is_none() || core == usual;
        *usual == earlier[0] && seen.iter().zip(usual).all(is_same)
    };
    if witnesses >= 2 && earlier.iter().all(agrees) {
        return earlier[0].clone();
    }

    if examples.is_empty() {
        return seen;
    }

    // If it has a block on every core, the one block that is missing has the one core that is left.
    let of_kind = all.iter().filter(|(_, core)| core.records[kind as usize] > 0);
    let left: Vec<_> = of_kind.map(|(id, _)| id).filter(|&id| !seen.contains(&Some(id))).collect();
    let mut missing: Vec<_> = seen.iter_mut().filter(|core| core.is_none()).collect();
    if let ([core], [block]) = (&left[..], &mut missing[..]) {
        **block = Some(*core);
    }
    seen
}
