//! What the task queues prove about a launch that has stopped.

use rustc_hash::FxHashSet;
use skprof_formats::data::{CoreKind, NodeId, QueueTask, Queues, Record};

use super::plan::queue;
use crate::measure::KINDS;
use crate::order::{Half, QueuedKernel, queued_kernels};

/// The order inside one superkernel. Without queues it is empty, and proves nothing.
pub struct Order<'a> {
    queues: Option<&'a Queues>,
    kernels: Vec<QueuedKernel>,
}

/// Where a queue stands still.
#[derive(Clone, Copy)]
pub struct Hold {
    pub awaited: NodeId,
    pub next: NodeId,
}

impl<'a> Order<'a> {
    pub fn of(queues: Option<&'a Queues>) -> Self {
        Self { queues, kernels: queues.map(queued_kernels).unwrap_or_default() }
    }

    /// The halves that all their cores have finished, since a record lies behind a wait for them.
    pub fn finished(&self, records: &[Record]) -> FxHashSet<Half> {
        let half = |record: &Record| Half { node: record.node_id, kind: record.kind };
        let reported: FxHashSet<_> = records.iter().map(half).collect();
        let mut finished = FxHashSet::default();
        let mut is_passed =
            KINDS.map(|kind| reported.contains(&Half { node: NodeId::SUPERKERNEL, kind }));
        for QueuedKernel { half, needs } in self.kernels.iter().rev() {
            let is_passed = &mut is_passed[half.kind as usize];
            *is_passed |= reported.contains(half) || finished.contains(half);
            if *is_passed {
                finished.extend(needs);
            }
        }
        finished
    }

    /// For each kind of core, the first wait that cannot end while the `stuck` halves do not.
    pub fn holds(&self, mut stuck: FxHashSet<Half>) -> [Option<Hold>; 2] {
        let mut holds = [None; 2];
        for QueuedKernel { half, needs } in &self.kernels {
            let hold = &mut holds[half.kind as usize];
            if hold.is_none() {
                let awaited = needs.iter().filter(|it| stuck.contains(it)).map(|it| it.node).min();
                *hold = awaited.map(|awaited| Hold { awaited, next: half.node });
            }
            if hold.is_some() {
                stuck.insert(*half);
            }
        }
        holds
    }

    /// Whether a queue waits for an event after its last node.
    pub fn ends_in_event_wait(&self) -> bool {
        let ends_in_one = |kind: CoreKind| {
            let tasks = self.queues.map_or(&[][..], |queues| queue(queues, kind)).iter().rev();
            let mut tail = tasks.take_while(|task| !matches!(task, QueueTask::Kernel { .. }));
            tail.any(|task| matches!(task, QueueTask::EventWait(_)))
        };
        KINDS.into_iter().any(ends_in_one)
    }
}
