//! What each node of a superkernel waits for, by name.

use rustc_hash::FxHashMap;
use skprof_formats::data::{FusedInto, Model, NodeId, QueueTask, ScopeId, Superkernel};

use super::{Leads, queued_kernels};
use crate::measure::operator;
use crate::{Awaited, AwaitedKind};

/// For each address that stands for an event, the node after which a superkernel stores to it.
pub struct Notifiers(FxHashMap<u64, FusedInto>);

impl Notifiers {
    pub fn of(model: &Model) -> Self {
        let mut notifiers = FxHashMap::default();
        for (&superkernel, known) in &model.superkernels {
            for queue in queues(known) {
                let mut latest = None;
                for task in queue {
                    match *task {
                        QueueTask::Kernel { node, .. } => latest = Some(node),
                        QueueTask::EventNotify(event) => {
                            let notifier = latest.map(|node| FusedInto { superkernel, node });
                            notifiers.extend(notifier.map(|it| (event.address, it)));
                        }
                        _ => {}
                    }
                }
            }
        }
        Self(notifiers)
    }

    /// Each node of a superkernel that waits for the event of a fused node, with that one.
    pub fn awaited_by(&self, superkernel: &Superkernel) -> Vec<(NodeId, FusedInto)> {
        let waits = event_waits(superkernel).into_iter();
        waits.filter_map(|wait| Some((wait.node, *self.0.get(&wait.address)?))).collect()
    }
}

fn queues(superkernel: &Superkernel) -> impl Iterator<Item = &[QueueTask]> {
    superkernel.queues.iter().flat_map(|queues| [&queues.cube[..], &queues.vector[..]])
}

/// A wait for an event, and the node that comes next in its queue.
struct EventWait {
    address: u64,
    node: NodeId,
}

fn event_waits(superkernel: &Superkernel) -> Vec<EventWait> {
    let mut waits = Vec::new();
    for queue in queues(superkernel) {
        let mut addresses = Vec::new();
        for task in queue {
            match *task {
                QueueTask::EventWait(event) => addresses.push(event.address),
                QueueTask::Kernel { node, .. } => {
                    waits.extend(addresses.drain(..).map(|address| EventWait { address, node }));
                }
                _ => {}
            }
        }
    }
    waits
}

/// What the nodes of one superkernel wait for: events first, and then other nodes.
#[derive(Default)]
pub struct Awaits(FxHashMap<NodeId, Vec<Awaited>>);

impl Awaits {
    pub fn of(model: &Model, id: ScopeId, leads: Option<&Leads>, notifiers: &Notifiers) -> Self {
        let mut awaits = Self::default();
        let Some(superkernel) = model.superkernels.get(&id) else { return awaits };
        for EventWait { address, node } in event_waits(superkernel) {
            let lead = leads.and_then(|leads| leads.of_node(id, node));
            let unfused = lead.and_then(|lead| lead.last_task());
            let fused = notifiers.0.get(&address);
            let event = match (fused, unfused) {
                (None, Some(task)) => event(None, Some(task.into())),
                _ => event_after(model, fused.or(lead.and_then(|it| it.nodes.last()))),
            };
            awaits.add(node, event);
        }
        for kernel in superkernel.queues.iter().flat_map(|queues| queued_kernels(queues)) {
            for need in kernel.needs.iter().filter(|need| need.node != kernel.half.node) {
                let operator = operator_of(superkernel, need.node);
                let awaited = Awaited { kind: AwaitedKind::Node, superkernel: None, operator };
                awaits.add(kernel.half.node, awaited);
            }
        }
        awaits
    }

    fn add(&mut self, node: NodeId, awaited: Awaited) {
        let known = self.0.entry(node).or_default();
        if !known.contains(&awaited) {
            known.push(awaited);
        }
    }

    pub fn of_node(&self, node: NodeId) -> &[Awaited] {
        self.0.get(&node).map_or(&[], Vec::as_slice)
    }
}

fn event(superkernel: Option<ScopeId>, operator: Option<String>) -> Awaited {
    Awaited { kind: AwaitedKind::Event, superkernel, operator }
}

fn event_after(model: &Model, source: Option<&FusedInto>) -> Awaited {
    let name = |it: &FusedInto| operator_of(model.superkernels.get(&it.superkernel)?, it.node);
    event(source.map(|it| it.superkernel), source.and_then(name))
}

fn operator_of(superkernel: &Superkernel, node: NodeId) -> Option<String> {
    superkernel.node(node).map(|node| operator(&node.name).into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use skprof_formats::data::{EventValue, Name, Node, Queues, SyncKind};

    use super::*;

    #[test]
    fn an_event_is_traced_to_the_superkernel_that_stores_to_its_address() {
        let run = |node| QueueTask::Kernel {
            node: NodeId(node),
            blocks: 1,
            early_start: Default::default(),
            flush_before: false,
            flush_after: false,
        };
        let barrier = QueueTask::Sync {
            node: NodeId(0),
            kind: SyncKind::VectorBarrier,
            early_start: Default::default(),
            from_block: 0,
        };
        let at = |address| EventValue { node: None, address, value: 1 };
        let superkernel = |id, names: &[&str], vector| {
            let node =
                |(id, name)| Node { id: NodeId(id), name: Name::new(name), ..Node::default() };
            let nodes = (0..).zip(names).map(node).collect();
            let queues = Some(Box::new(Queues { cube: Vec::new(), vector }));
            (
                ScopeId(id),
                Arc::new(Superkernel { id: ScopeId(id), nodes, queues, ..Superkernel::default() }),
            )
        };
        let waits = [at(64), at(128)].map(QueueTask::EventWait);
        let superkernels = [
            superkernel(1, &["Gelu"], vec![run(0), QueueTask::EventNotify(at(64))]),
            superkernel(2, &["Add", "Mul"], vec![run(0), waits[0], waits[1], barrier, run(1)]),
        ];
        let model = Model { superkernels: superkernels.into(), ..Model::default() };

        let awaits = Awaits::of(&model, ScopeId(2), None, &Notifiers::of(&model));
        let words: Vec<_> = awaits.of_node(NodeId(1)).iter().map(Awaited::describe).collect();
        let expected =
            ["an event after Gelu in superkernel 1", "an event of unknown origin", "Add"];
        assert_eq!(words, expected);
        assert!(awaits.of_node(NodeId(0)).is_empty());
    }
}
