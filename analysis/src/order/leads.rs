//! What a graph has before each superkernel, and before each node that waits for another stream.
//!
//! Each stream carries what has happened on it since its last fused kernel. A wait takes in what
//! its record's stream carried.
//!
//! ```text
//! stream 0:  [sk 1: A B]  Cast  record            [sk 2: C     wait  D]
//! stream 1:                     wait    Copy  record
//!
//! sk 2 follows B and Cast; its node D also follows Copy
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{FusedInto, Graph, GraphTask, GraphTaskKind, NodeId, ScopeId};

use crate::measure::{Family, operator};

/// A lead keeps only so many of its latest nodes, and of its latest tasks.
const MOST_KEPT: usize = 32;

const UNRECORDED_SUPERKERNEL: &str = "unrecorded superkernel";
const OUTSIDE_EVENT: &str = "event from outside the graph";
const OTHER_TASK: &str = "copy or other task";

/// What must be done before something in a graph can start.
#[derive(Clone, Debug, Default)]
pub struct Lead {
    /// The latest fused kernels, of other superkernels.
    pub nodes: Vec<FusedInto>,
    /// The tasks since then, which no recording shows: their operators, by sequence.
    tasks: BTreeMap<u32, Arc<str>>,
}

impl Lead {
    /// Its tasks on one line, as in `Cast*2+MatMulV2`. It is empty if there are none.
    pub fn name(&self) -> String {
        Family { operators: self.tasks.values().map(|it| it.to_string()).collect() }.name()
    }

    /// The last of its tasks that does work.
    pub fn last_task(&self) -> Option<&str> {
        self.tasks.values().map(|operator| &**operator).rfind(|&name| name != OUTSIDE_EVENT)
    }

    fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.tasks.is_empty()
    }

    fn add_task(&mut self, sequence: u32, operator: Arc<str>) {
        self.tasks.insert(sequence, operator);
        if self.tasks.len() > MOST_KEPT {
            self.tasks.pop_first();
        }
    }

    fn join(&mut self, other: &Self) {
        for node in &other.nodes {
            if !self.nodes.contains(node) {
                self.nodes.push(*node);
            }
        }
        self.nodes.drain(..self.nodes.len().saturating_sub(MOST_KEPT));
        for (&sequence, operator) in &other.tasks {
            self.add_task(sequence, operator.clone());
        }
    }
}

/// The leads of one graph.
#[derive(Default)]
pub struct Leads {
    launches: FxHashMap<ScopeId, Lead>,
    nodes: FxHashMap<(ScopeId, NodeId), Lead>,
    /// The tasks after the last superkernel, and then those before the first.
    between_steps: Vec<String>,
}

impl Leads {
    pub fn of(graph: &Graph) -> Self {
        let placed: FxHashMap<_, _> = graph.superkernels.iter().map(|it| (it.id, it)).collect();
        let unrecorded = graph.superkernels.iter().filter(|it| it.id.is_none());
        let unrecorded: Vec<u32> = unrecorded.map(|it| it.sequence).collect();
        let mut leads = Self::default();
        let mut streams = FxHashMap::<u32, Lead>::default();
        let mut records = FxHashMap::<u32, Lead>::default();
        let mut head = None;
        let mut tail = Vec::new();
        for task in &graph.tasks {
            let carried = streams.entry(task.stream_id).or_default();
            if let Some(fused) = task.fused {
                let next = Lead { nodes: vec![fused], tasks: BTreeMap::new() };
                let lead = std::mem::replace(carried, next);
                let placement = placed.get(&Some(fused.superkernel));
                let is_on_launch_stream = placement.is_none_or(|it| it.stream_id == task.stream_id);
                leads.add(fused, lead, is_on_launch_stream);
                head.get_or_insert_with(|| std::mem::take(&mut tail));
                tail.clear();
            } else if task.kind == GraphTaskKind::EventRecord {
                records.insert(task.sequence, carried.clone());
            } else if let Some(record) = task.waits_for.and_then(|it| records.get(&it)) {
                carried.join(record);
            } else if let Some(operator) = unseen_work(task, &unrecorded) {
                tail.push(operator.to_string());
                carried.add_task(task.sequence, operator);
            }
        }
        leads.between_steps = tail.into_iter().chain(head.unwrap_or_default()).collect();
        leads
    }

    fn add(&mut self, fused: FusedInto, mut lead: Lead, is_on_launch_stream: bool) {
        let FusedInto { superkernel, node } = fused;
        lead.nodes.retain(|it| it.superkernel != superkernel);
        if is_on_launch_stream && !self.launches.contains_key(&superkernel) {
            self.launches.insert(superkernel, lead);
            return;
        }
        // What the launch has waited for holds no node up again.
        if let Some(awaited) = self.launches.get(&superkernel) {
            lead.nodes.retain(|it| !awaited.nodes.contains(it));
            lead.tasks.retain(|sequence, _| !awaited.tasks.contains_key(sequence));
        }
        if !lead.is_empty() {
            self.nodes.insert((superkernel, node), lead);
        }
    }

    /// What a superkernel's launch follows.
    pub fn of_launch(&self, superkernel: ScopeId) -> Option<&Lead> {
        self.launches.get(&superkernel)
    }

    /// What a node needs from outside its superkernel, beyond what the launch follows.
    pub fn of_node(&self, superkernel: ScopeId, node: NodeId) -> Option<&Lead> {
        self.nodes.get(&(superkernel, node))
    }

    /// The tasks from one step's last superkernel to the next one's first, on one line.
    pub fn between_steps(&self) -> String {
        Family { operators: self.between_steps.clone() }.name()
    }
}

/// What to call a task that takes time and is in no recording. `unrecorded` is in order.
fn unseen_work(task: &GraphTask, unrecorded: &[u32]) -> Option<Arc<str>> {
    let name = match task.kind {
        _ if unrecorded.binary_search(&task.sequence).is_ok() => UNRECORDED_SUPERKERNEL,
        GraphTaskKind::EventWait | GraphTaskKind::ValueWait => OUTSIDE_EVENT,
        _ if task.removed => return None,
        GraphTaskKind::Kernel => {
            return Some(task.name.as_ref().map_or("kernel".into(), |it| operator(it).into()));
        }
        GraphTaskKind::Other => OTHER_TASK,
        _ => return None,
    };
    Some(name.into())
}

#[cfg(test)]
mod tests {
    use GraphTaskKind::*;
    use skprof_formats::data::Name;

    use super::*;

    #[test]
    fn leads_follow_streams_and_events() {
        let fused = |superkernel, node| {
            let fused = FusedInto { superkernel: ScopeId(superkernel), node: NodeId(node) };
            GraphTask { kind: Kernel, fused: Some(fused), removed: true, ..GraphTask::default() }
        };
        let kernel = |name: &str, stream_id| GraphTask {
            kind: Kernel,
            name: Some(Arc::new(Name::new(name))),
            stream_id,
            ..GraphTask::default()
        };
        let event =
            |kind, stream_id, waits_for| GraphTask { kind, stream_id, waits_for, ..kernel("", 0) };
        let mut tasks = vec![
            kernel("Embed", 0),
            fused(1, 0),
            fused(1, 1),
            kernel("Cast", 0),
            event(EventRecord, 0, None),
            event(EventWait, 1, Some(4)),
            kernel("Copy", 1),
            event(EventRecord, 1, None),
            fused(2, 0),
            event(EventWait, 0, Some(7)),
            fused(2, 2),
            kernel("Head", 0),
        ];
        for (sequence, task) in (0..).zip(&mut tasks) {
            task.sequence = sequence;
        }
        let leads = Leads::of(&Graph { tasks, ..Graph::default() });

        let launch = leads.of_launch(ScopeId(2)).unwrap();
        assert_eq!(launch.name(), "Cast");
        assert_eq!(launch.nodes, [fused(1, 1).fused.unwrap()]);
        assert_eq!(leads.of_node(ScopeId(2), NodeId(2)).unwrap().name(), "Copy");
        assert!(leads.of_node(ScopeId(1), NodeId(1)).is_none());
        assert_eq!(leads.between_steps(), "Head+Embed");
    }
}
