//! A step's time, split three ways with nothing counted twice.
//!
//! ```text
//! kernels       [=====]     [====]            [===]
//! collectives       [=========]      [=====]
//! budget        ccccccc ---- ccccc .. ----- .. ccccc     c compute, - communication, . unseen
//! ```
//!
//! So compute is the union of all but the collectives, and communication is what the collectives
//! add to that union. A superkernel computes from its start to its end, waits included, except
//! while only collective nodes run in it.

use std::collections::VecDeque;
use std::ops::AddAssign;

use serde::Serialize;
use skprof_formats::data::{NodeId, Span};

use crate::measure::Launch;

/// The time of some steps, split three ways with nothing counted twice.
///
/// For the profiler's tasks these are its own Computing, Communication (Not Overlapped) and Free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Budget {
    /// While anything but a collective runs.
    pub compute_ns: u64,
    /// While only collectives run.
    pub communication_ns: u64,
    /// The rest: idle time and, in a recording of superkernels, the kernels that were not fused.
    pub unseen_ns: u64,
}

impl AddAssign for Budget {
    fn add_assign(&mut self, other: Self) {
        self.compute_ns = self.compute_ns.saturating_add(other.compute_ns);
        self.communication_ns = self.communication_ns.saturating_add(other.communication_ns);
        self.unseen_ns = self.unseen_ns.saturating_add(other.unseen_ns);
    }
}

/// The part of a superkernel, or of one of the profiler's kernels, that is communication.
#[derive(Clone, Debug)]
pub enum Communication {
    Nothing,
    Everything,
    /// These nodes, in order of id.
    Nodes(Vec<NodeId>),
}

/// Adds up one step's budget from its launches, which come in order of start.
#[derive(Default)]
pub struct BudgetMeter {
    anything: Union,
    compute: Union,
}

impl BudgetMeter {
    /// Returns what the launch adds to the step's compute.
    pub fn add(&mut self, launch: &Launch<'_>, communication: &Communication) -> u64 {
        let compute_before_ns = self.compute.length_ns;
        let span = Span { start: launch.start, end: launch.end };
        self.anything.add_latest(span);
        match communication {
            Communication::Nothing => self.compute.add_latest(span),
            Communication::Everything => {}
            Communication::Nodes(collectives) => self.add_around(launch, collectives),
        }
        self.compute.length_ns - compute_before_ns
    }

    /// Counts as compute the other nodes of a launch, and the time in it that no node covers.
    fn add_around(&mut self, launch: &Launch<'_>, collectives: &[NodeId]) {
        self.compute.add_latest(Span { start: launch.start, end: launch.start });
        let inside = |time| Ord::min(time, launch.end).max(launch.start);
        let mut covered = launch.start;
        for node in launch.nodes {
            let span = Span { start: inside(node.start), end: inside(node.end) };
            if covered < span.start {
                self.compute.add(Span { start: covered, end: span.start });
            }
            if collectives.binary_search(&node.id).is_err() {
                self.compute.add(span);
            }
            covered = covered.max(span.end);
        }
        self.compute.add(Span { start: covered, end: launch.end });
    }

    /// The budget of the step, which lasted for `span`.
    pub fn budget(&self, span: Span) -> Budget {
        let busy_ns = self.anything.length_ns;
        let compute_ns = self.compute.length_ns;
        Budget {
            compute_ns,
            communication_ns: busy_ns.saturating_sub(compute_ns),
            unseen_ns: span.duration_ns().saturating_sub(busy_ns),
        }
    }
}

/// The time that some spans cover. It keeps only those that a later one could still touch.
#[derive(Default)]
struct Union {
    length_ns: u64,
    /// In order, and apart from each other.
    open: VecDeque<Span>,
}

impl Union {
    /// Adds a span, and promises that no later one starts before it.
    #[inline]
    fn add_latest(&mut self, span: Span) {
        while self.open.front().is_some_and(|it| it.end < span.start) {
            self.open.pop_front();
        }
        self.add(span);
    }

    #[inline]
    fn add(&mut self, span: Span) {
        let added_ns = match self.open.back_mut() {
            Some(last) if span.start < last.start => return self.add_out_of_order(span),
            Some(last) if span.start <= last.end => {
                let added_ns = span.end.since(last.end);
                last.end = last.end.max(span.end);
                added_ns
            }
            _ => {
                self.open.push_back(span);
                span.duration_ns()
            }
        };
        self.length_ns = self.length_ns.saturating_add(added_ns);
    }

    fn add_out_of_order(&mut self, mut span: Span) {
        let at = self.open.partition_point(|it| it.end < span.start);
        while let Some(&touched) = self.open.get(at).filter(|it| it.start <= span.end) {
            span = span.union(touched);
            self.open.remove(at);
            self.length_ns = self.length_ns.saturating_sub(touched.duration_ns());
        }
        self.length_ns = self.length_ns.saturating_add(span.duration_ns());
        self.open.insert(at, span);
    }
}
