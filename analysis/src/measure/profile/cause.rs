//! Which part of a slow launch made it slow.

use skprof_formats::data::{CoreId, NodeId, Span};

use super::Tally;
use crate::CauseKind;
use crate::measure::{Launch, NodeSpan};

/// A part that explains less of a launch's excess than this is no cause.
const LEAST_SHARE: f64 = 0.1;
/// A node that grew by this share of another's growth, and ended inside it, was waited for.
const WAITED_FOR_SHARE: f64 = 0.8;

/// A part of a launch that took longer than usual.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    pub kind: CauseKind,
    /// The node, or the one after the wait, or the one before the tail.
    pub node: NodeId,
    /// The core that ended a node or a tail.
    pub core: Option<CoreId>,
    /// Its time less its median.
    pub excess_ns: f64,
}

/// What is kept of a launch until the medians are known.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parts {
    nodes: Vec<NodePart>,
    tail_ns: u64,
    last_core: Option<CoreId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodePart {
    pub id: NodeId,
    pub span: Span,
    wait_ns: u64,
    last_core: Option<CoreId>,
}

impl NodePart {
    pub fn of(node: &NodeSpan) -> Self {
        let span = Span { start: node.start, end: node.end };
        Self { id: node.id, span, wait_ns: node.wait_ns, last_core: node.last_core() }
    }
}

impl Parts {
    /// Those of a launch that ran for `span`, and whose records are gone.
    pub fn of_nodes(nodes: impl Iterator<Item = NodePart>, span: Span) -> Self {
        let nodes: Vec<_> = nodes.collect();
        let tail_ns = nodes.iter().map(|node| span.end.since(node.span.end)).min().unwrap_or(0);
        Self { nodes, tail_ns, last_core: None }
    }

    /// Becomes those of a launch, and keeps its memory.
    pub fn refill(&mut self, launch: &Launch<'_>) {
        self.nodes.clear();
        self.nodes.extend(launch.nodes.iter().map(NodePart::of));
        self.tail_ns = launch.tail_ns();
        self.last_core = launch.last_core();
    }

    /// The part that grew most, if it explains enough of the launch's `excess_ns`.
    pub fn cause(&self, usual: &Tally, excess_ns: f64) -> Option<Cause> {
        let causes = [self.slow_node(usual), self.long_wait(usual), self.long_tail(usual)];
        let cause = causes.into_iter().flatten().max_by(|a, b| a.excess_ns.total_cmp(&b.excess_ns));
        cause.filter(|it| it.excess_ns > 0.0 && it.excess_ns >= excess_ns * LEAST_SHARE)
    }

    /// With early start, a node that waits for the slow one grows just as much. So of the nodes
    /// that grew most and ran together, the one that ended first is taken.
    fn slow_node(&self, usual: &Tally) -> Option<Cause> {
        let growth_ns = |node: &NodePart| {
            Some(node.span.duration_ns() as f64 - usual.nodes.get(&node.id)?.time.median())
        };
        let grown: Vec<_> =
            self.nodes.iter().filter_map(|node| Some((node, growth_ns(node)?))).collect();
        let &(most, most_ns) = grown.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut alike: Vec<_> =
            grown.iter().filter(|it| it.1 >= most_ns * WAITED_FOR_SHARE).collect();
        alike.sort_by_key(|(node, _)| node.span.end);
        let mut node = most;
        let mut excess_ns = most_ns;
        for &(earlier, earlier_ns) in alike.into_iter().rev() {
            if node.span.start < earlier.span.end && earlier.span.end < node.span.end {
                node = earlier;
                excess_ns = earlier_ns;
            }
        }
        Some(Cause { kind: CauseKind::Node, node: node.id, core: node.last_core, excess_ns })
    }

    fn long_wait(&self, usual: &Tally) -> Option<Cause> {
        let cause = |node: &NodePart| {
            let excess_ns = node.wait_ns as f64 - usual.nodes.get(&node.id)?.wait.median();
            Some(Cause { kind: CauseKind::Wait, node: node.id, core: None, excess_ns })
        };
        self.nodes.iter().filter_map(cause).max_by(|a, b| a.excess_ns.total_cmp(&b.excess_ns))
    }

    fn long_tail(&self, usual: &Tally) -> Option<Cause> {
        Some(Cause {
            kind: CauseKind::Tail,
            node: self.nodes.iter().max_by_key(|node| node.span.end)?.id,
            core: self.last_core,
            excess_ns: self.tail_ns as f64 - usual.tail.median(),
        })
    }
}
