//! The launches that took longest against their own superkernel's median.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use skprof_formats::data::{DeviceTime, NodeId, RecordingHeader, SuperkernelKey};

use super::Tally;
use crate::measure::{Launch, LaunchId};

/// A launch that took longer than is usual for its superkernel on its rank.
#[derive(Clone, Debug)]
pub struct Slow {
    /// Its id.
    pub id: LaunchId,
    /// Its superkernel.
    pub key: SuperkernelKey,
    /// Its step.
    pub step: u32,
    /// Its start.
    pub start: DeviceTime,
    /// Its end.
    pub end: DeviceTime,
    /// Its time less the median.
    pub excess_ns: f64,
    /// The part of it that grew most.
    pub cause: Option<Cause>,
}

/// A node, or the wait before one, that took longer than usual.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    /// The node's id.
    pub node: NodeId,
    /// It is the wait before the node.
    pub is_wait: bool,
    /// Its time less its median.
    pub excess_ns: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    duration_ns: u64,
    start: Reverse<DeviceTime>,
    step: u32,
    nodes: Vec<NodeTimes>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NodeTimes {
    id: NodeId,
    time_ns: u64,
    wait_ns: u64,
}

/// The longest launches of one superkernel. Its median is known only at the end.
#[derive(Default)]
pub(super) struct Longest(BinaryHeap<Reverse<Candidate>>);

impl Longest {
    pub fn offer(&mut self, launch: &Launch<'_>, keep: usize) {
        let duration_ns = launch.duration_ns();
        let mut nodes = Vec::new();
        if self.0.len() >= keep {
            if self.0.peek().is_none_or(|Reverse(least)| least.duration_ns >= duration_ns) {
                return;
            }
            nodes = self.0.pop().map(|Reverse(least)| least.nodes).unwrap_or_default();
            nodes.clear();
        }
        nodes.extend(launch.nodes.iter().map(|node| NodeTimes {
            id: node.id,
            time_ns: node.duration_ns(),
            wait_ns: node.wait_ns,
        }));
        let start = Reverse(launch.start);
        self.0.push(Reverse(Candidate { duration_ns, start, step: launch.step, nodes }));
    }
}

/// A superkernel's longest launches, and what they are set against.
#[derive(Clone, Copy)]
pub(super) struct Contender<'a> {
    pub key: SuperkernelKey,
    pub usual: &'a Tally,
    pub longest: &'a Longest,
}

struct Excess<'a> {
    ns: f64,
    launch: &'a Candidate,
    of: Contender<'a>,
}

/// The `keep` slowest launches of all superkernels, the slowest first.
pub(super) fn rank<'a>(
    recording: &RecordingHeader,
    contenders: impl Iterator<Item = Contender<'a>>,
    keep: usize,
) -> Vec<Slow> {
    let mut all = Vec::new();
    for contender in contenders {
        let median_ns = contender.usual.time.median();
        for Reverse(launch) in &contender.longest.0 {
            all.push(Excess { ns: launch.duration_ns as f64 - median_ns, launch, of: contender });
        }
    }
    all.sort_unstable_by(|a, b| {
        b.ns.total_cmp(&a.ns).then_with(|| (b.launch, b.of.key).cmp(&(a.launch, a.of.key)))
    });
    all.iter().take(keep).map(|excess| explain(recording, excess)).collect()
}

fn explain(recording: &RecordingHeader, excess: &Excess<'_>) -> Slow {
    let Excess { launch, of: Contender { key, usual, .. }, .. } = *excess;
    let mut causes = Vec::new();
    for &NodeTimes { id: node, time_ns, wait_ns } in &launch.nodes {
        let usual = &usual.nodes[&node];
        causes.push(Cause {
            node,
            is_wait: false,
            excess_ns: time_ns as f64 - usual.time.median(),
        });
        causes.push(Cause { node, is_wait: true, excess_ns: wait_ns as f64 - usual.wait.median() });
    }
    let cause = causes.into_iter().max_by(|a, b| a.excess_ns.total_cmp(&b.excess_ns));
    let Reverse(start) = launch.start;
    Slow {
        id: LaunchId::at(recording, key.sk_id, start),
        key,
        step: launch.step,
        start,
        end: start + launch.duration_ns,
        excess_ns: excess.ns,
        cause: cause.filter(|it| it.excess_ns > 0.0),
    }
}
