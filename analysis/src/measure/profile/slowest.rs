//! The launches that took longest against their own superkernel's median.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use skprof_formats::data::RecordingHeader;

use super::Tally;
use crate::measure::{Launch, LaunchId};

/// A launch that took longer than is usual for its superkernel on its rank.
#[derive(Clone, Debug)]
pub struct Slow {
    /// Its id.
    pub id: LaunchId,
    /// The model's index.
    pub model: u16,
    /// The superkernel's scope id.
    pub sk_id: u32,
    /// Its step.
    pub step: u32,
    /// Its start on the device's counter.
    pub start_ns: u64,
    /// Its end.
    pub end_ns: u64,
    /// Its time less the median.
    pub excess_ns: f64,
    /// The part of it that grew most.
    pub cause: Option<Cause>,
}

/// A node, or the wait before one, that took longer than usual.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    /// The node's id.
    pub node: u32,
    /// It is the wait before the node.
    pub is_wait: bool,
    /// Its time less its median.
    pub excess_ns: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    duration_ns: u64,
    start_ns: Reverse<u64>,
    step: u32,
    /// Each node's id, time and wait.
    nodes: Vec<(u32, u64, u64)>,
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
        nodes.extend(launch.nodes.iter().map(|node| (node.id, node.duration_ns(), node.wait_ns)));
        let start_ns = Reverse(launch.start_ns);
        self.0.push(Reverse(Candidate { duration_ns, start_ns, step: launch.step, nodes }));
    }
}

/// The `keep` slowest launches of all superkernels, the slowest first.
pub(super) fn rank<'a>(
    recording: &RecordingHeader,
    superkernels: impl Iterator<Item = ((u16, u32), &'a Tally, &'a Longest)>,
    keep: usize,
) -> Vec<Slow> {
    let mut all = Vec::new();
    for (identity, tally, longest) in superkernels {
        let median = tally.time.median();
        all.extend(
            longest
                .0
                .iter()
                .map(|Reverse(it)| (it.duration_ns as f64 - median, it, identity, tally)),
        );
    }
    all.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((b.1, b.2).cmp(&(a.1, a.2))));
    all.truncate(keep);
    let explain = |(excess_ns, launch, (model, sk_id), tally): (f64, &Candidate, _, &Tally)| {
        let causes = launch.nodes.iter().flat_map(|&(node, time_ns, wait_ns)| {
            let usual = &tally.nodes[&node];
            [(false, time_ns, &usual.time), (true, wait_ns, &usual.wait)].map(
                |(is_wait, ns, usual)| Cause {
                    node,
                    is_wait,
                    excess_ns: ns as f64 - usual.median(),
                },
            )
        });
        let cause = causes.max_by(|a, b| a.excess_ns.total_cmp(&b.excess_ns));
        let Reverse(start_ns) = launch.start_ns;
        Slow {
            id: LaunchId::at(recording, sk_id, start_ns),
            model,
            sk_id,
            step: launch.step,
            start_ns,
            end_ns: start_ns + launch.duration_ns,
            excess_ns,
            cause: cause.filter(|it| it.excess_ns > 0.0),
        }
    };
    all.into_iter().map(explain).collect()
}
