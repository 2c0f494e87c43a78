//! The order that a program asked for: that of each stream, and of each event's record and wait.
//!
//! Each task gets a *clock*, which says how many tasks of every stream must be done with it. It
//! is the clock of the task before it, one further on its own stream; a wait also takes in that of
//! its record.
//!
//! ```text
//! stream 0:  A [1,0]   record [2,0]   B [3,0]
//! stream 1:            wait   [2,1]   C [2,2]      C needs A, since 2 >= 1; not B, since 2 < 3
//! ```

use rustc_hash::FxHashMap;
use skprof_formats::data::{Graph, GraphTask, GraphTaskKind, NodeId, ScopeId};

/// Tasks times streams. Of a larger graph, no two nodes are known to be independent.
const MOST_CLOCK_ENTRIES: usize = 1 << 24;

/// Tells which fused kernels of one graph need each other.
#[derive(Default)]
pub struct ProgramOrder {
    nodes: FxHashMap<(ScopeId, NodeId), Stamp>,
}

struct Stamp {
    /// The task's stream, as a position in every clock.
    stream: usize,
    clock: Vec<u32>,
}

impl ProgramOrder {
    pub fn of(graph: &Graph) -> Self {
        let mut streams = FxHashMap::default();
        for task in &graph.tasks {
            let next = streams.len();
            streams.entry(task.stream_id).or_insert(next);
        }
        let mut order = Self::default();
        if graph.tasks.len().saturating_mul(streams.len()) > MOST_CLOCK_ENTRIES {
            return order;
        }

        let mut latest = vec![vec![0; streams.len()]; streams.len()];
        let mut everything = vec![0; streams.len()];
        let mut records: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for task in &graph.tasks {
            let stream = streams[&task.stream_id];
            let clock = &mut latest[stream];
            if is_wait(task) {
                // A wait whose other end is unknown could be for anything before it.
                let record = task.waits_for.and_then(|sequence| records.get(&sequence));
                for (own, &other) in clock.iter_mut().zip(record.unwrap_or(&everything)) {
                    *own = other.max(*own);
                }
            }
            clock[stream] += 1;
            everything[stream] = clock[stream];
            if task.kind == GraphTaskKind::EventRecord {
                records.insert(task.sequence, clock.clone());
            }
            if let Some(fused) = task.fused {
                let stamp = Stamp { stream, clock: clock.clone() };
                order.nodes.insert((fused.superkernel, fused.node), stamp);
            }
        }
        order
    }

    /// Whether it is known that neither of two nodes needs the other.
    pub fn are_independent(&self, superkernel: ScopeId, nodes: [NodeId; 2]) -> bool {
        match nodes.map(|node| self.nodes.get(&(superkernel, node))) {
            [Some(first), Some(second)] => !first.needs(second) && !second.needs(first),
            _ => false,
        }
    }
}

impl Stamp {
    fn needs(&self, other: &Self) -> bool {
        self.clock[other.stream] >= other.clock[other.stream]
    }
}

fn is_wait(task: &GraphTask) -> bool {
    matches!(task.kind, GraphTaskKind::EventWait | GraphTaskKind::ValueWait)
}

#[cfg(test)]
mod tests {
    use GraphTaskKind::*;
    use skprof_formats::data::FusedInto;

    use super::*;

    /// The graph of the example above. A, B and C are nodes 0, 2 and 4.
    fn example(wait: GraphTaskKind, waits_for: Option<u32>) -> ProgramOrder {
        let tasks = [(0, Kernel), (0, EventRecord), (0, Kernel), (1, wait), (1, Kernel)];
        let task = |(sequence, (stream_id, kind))| GraphTask {
            sequence,
            stream_id,
            kind,
            fused: (kind == Kernel)
                .then_some(FusedInto { superkernel: ScopeId(0), node: NodeId(sequence) }),
            waits_for: waits_for.filter(|_| kind == wait),
            ..GraphTask::default()
        };
        ProgramOrder::of(&Graph { tasks: (0..).zip(tasks).map(task).collect(), ..Graph::default() })
    }

    fn independent(order: &ProgramOrder, nodes: [u32; 2]) -> bool {
        order.are_independent(ScopeId(0), nodes.map(NodeId))
    }

    #[test]
    fn streams_and_events_order_nodes() {
        let order = example(EventWait, Some(1));
        let pairs = [[0, 2], [0, 4], [2, 4], [4, 2], [2, 9]];
        assert_eq!(pairs.map(|it| independent(&order, it)), [false, false, true, true, false]);
    }

    #[test]
    fn a_wait_for_something_unknown_proves_nothing() {
        assert!(!independent(&example(EventWait, None), [2, 4]));
        assert!(!independent(&example(ValueWait, None), [2, 4]));
    }
}
