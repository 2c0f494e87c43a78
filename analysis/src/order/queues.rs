//! The order that a superkernel's task queues enforce.
//!
//! All cores of a kind run one queue. A barrier puts the kernels before it ahead of those after
//! it, and a signal carries that to the other queue, where the n-th wait takes the n-th signal.
//!
//! ```text
//! Vector:  run 0 | barrier | signal |                           wait | run 2
//! Cube:                        wait | run 1 | barrier | signal
//!
//! node 1 needs 0; node 2 needs 0, through its barrier, and 1, through the second signal
//! ```

use std::collections::VecDeque;

use skprof_formats::data::{CoreKind, NodeId, QueueTask, Queues, SyncKind};

use crate::measure::{KINDS, other_kind};

/// Of more kernels than this that end before one point, only the latest in the queue are kept.
const MOST_NEEDS: usize = 16;

/// A node's part on one kind of core. The queues do not make the two start together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Half {
    pub node: NodeId,
    pub kind: CoreKind,
}

/// A kernel in a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct QueuedKernel {
    pub half: Half,
    /// What must end before it can work. Those that these need in turn are left out.
    pub needs: Vec<Half>,
}

/// The kernels of both queues, each after all that it needs.
///
/// A queue that waits for a signal which never comes is cut off there.
pub fn queued_kernels(queues: &Queues) -> Vec<QueuedKernel> {
    let mut walk = QueueReading::default();
    let mut rest = [&queues.cube[..], &queues.vector[..]];
    loop {
        let left = rest.map(<[_]>::len);
        for kind in KINDS {
            while let [task, later @ ..] = rest[kind as usize]
                && walk.take(task, kind)
            {
                rest[kind as usize] = later;
            }
        }
        if rest.map(<[_]>::len) == left {
            return walk.kernels;
        }
    }
}

#[derive(Default)]
struct QueueReading {
    sides: [Side; 2],
    kernels: Vec<QueuedKernel>,
}

/// Where one queue stands.
#[derive(Default)]
struct Side {
    /// Its kernels that no barrier follows yet.
    running: Vec<Half>,
    /// What its next kernel needs.
    awaited: Vec<Half>,
    /// What each signal stands for that it has sent, and the other queue has not taken.
    signals: VecDeque<Vec<Half>>,
    /// The same for the barriers of all cores at which it has arrived.
    arrivals: VecDeque<Vec<Half>>,
    is_at_barrier_of_all: bool,
}

impl QueueReading {
    /// Takes a task, unless the other queue must go on first.
    fn take(&mut self, task: &QueueTask, kind: CoreKind) -> bool {
        let Ok([own, other]) =
            self.sides.get_disjoint_mut([kind, other_kind(kind)].map(|it| it as usize))
        else {
            return false;
        };
        match *task {
            QueueTask::Kernel { node, .. } => {
                let half = Half { node, kind };
                self.kernels.push(QueuedKernel { half, needs: std::mem::take(&mut own.awaited) });
                join(&mut own.running, [half]);
                true
            }
            QueueTask::Sync { kind, .. } => own.synchronise(kind, other),
            _ => true,
        }
    }
}

impl Side {
    fn synchronise(&mut self, kind: SyncKind, other: &mut Self) -> bool {
        match kind {
            SyncKind::CubeBarrier | SyncKind::VectorBarrier => self.pass_barrier(),
            SyncKind::CubeSignals | SyncKind::VectorSignals => {
                let behind = self.behind();
                self.signals.push_back(behind);
            }
            SyncKind::CubeWaits | SyncKind::VectorWaits => {
                let Some(signal) = other.signals.pop_front() else { return false };
                join(&mut self.awaited, signal);
            }
            SyncKind::AllBarrier => {
                if !self.is_at_barrier_of_all {
                    self.pass_barrier();
                    self.arrivals.push_back(self.awaited.clone());
                    self.is_at_barrier_of_all = true;
                }
                let Some(arrival) = other.arrivals.pop_front() else { return false };
                join(&mut self.awaited, arrival);
                self.is_at_barrier_of_all = false;
            }
            SyncKind::Other => {}
        }
        true
    }

    fn pass_barrier(&mut self) {
        join(&mut self.awaited, self.running.drain(..));
    }

    /// All that this queue has run or waited for, directly.
    fn behind(&self) -> Vec<Half> {
        let mut behind = self.awaited.clone();
        join(&mut behind, self.running.iter().copied());
        behind
    }
}

fn join(set: &mut Vec<Half>, more: impl IntoIterator<Item = Half>) {
    for half in more {
        if !set.contains(&half) {
            set.push(half);
        }
    }
    set.drain(..set.len().saturating_sub(MOST_NEEDS));
}

#[cfg(test)]
mod tests {
    use SyncKind::*;

    use super::*;

    fn run(node: u32) -> QueueTask {
        QueueTask::Kernel {
            node: NodeId(node),
            blocks: 4,
            early_start: Default::default(),
            flush_before: false,
            flush_after: false,
        }
    }

    fn sync(kind: SyncKind) -> QueueTask {
        QueueTask::Sync { node: NodeId(0), kind, early_start: Default::default(), from_block: 0 }
    }

    fn needs(cube: Vec<QueueTask>, vector: Vec<QueueTask>) -> Vec<(u32, Vec<u32>)> {
        let kernels = queued_kernels(&Queues { cube, vector });
        let numbers = |halves: &[Half]| halves.iter().map(|it| it.node.0).collect();
        kernels.iter().map(|it| (it.half.node.0, numbers(&it.needs))).collect()
    }

    #[test]
    fn barriers_and_signals_order_kernels() {
        let cube = vec![sync(CubeWaits), run(1), sync(CubeBarrier), sync(CubeSignals)];
        let vector = vec![
            run(0),
            sync(VectorBarrier),
            sync(VectorSignals),
            sync(VectorWaits),
            run(2),
            run(3),
        ];
        assert_eq!(needs(cube, vector), [(0, vec![]), (1, vec![0]), (2, vec![0, 1]), (3, vec![])]);
    }

    #[test]
    fn a_barrier_of_all_cores_holds_both_queues() {
        let queue = |first, second| vec![run(first), sync(AllBarrier), run(second)];
        let expected = [(0, vec![]), (1, vec![]), (3, vec![1, 0]), (2, vec![0, 1])];
        assert_eq!(needs(queue(0, 2), queue(1, 3)), expected);
    }

    #[test]
    fn a_wait_that_nothing_answers_ends_its_queue() {
        assert_eq!(needs(vec![run(0), sync(CubeWaits), run(1)], vec![]), [(0, vec![])]);
    }
}
