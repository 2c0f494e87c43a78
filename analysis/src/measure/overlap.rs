//! Time in which one node runs on Cube while a different node runs on Vector.

use super::{KINDS, NodeSpan};

/// Measures launches one after another, with no allocation once it is warm.
#[derive(Default)]
pub struct OverlapMeter {
    /// The time, whether it is an end, the node's place and the core kind.
    edges: Vec<(u64, bool, u32, u8)>,
    by_node: Vec<u64>,
}

impl OverlapMeter {
    /// A launch's overlap, and for each of its nodes the part that falls within the node's time.
    pub fn measure(&mut self, nodes: &[NodeSpan]) -> (u64, &[u64]) {
        self.by_node.clear();
        self.by_node.resize(nodes.len(), 0);
        if nodes.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns) {
            return (0, &self.by_node);
        }
        /// The third kind of edge: of a node's whole time.
        const WHOLE: u8 = 2;
        self.edges.clear();
        for (place, node) in (0..).zip(nodes) {
            let sides = KINDS.into_iter().filter_map(|kind| {
                node.on(kind).map(|side| (side.start_ns, side.end_ns, kind as u8))
            });
            for (start_ns, end_ns, kind) in sides.chain([(node.start_ns, node.end_ns, WHOLE)]) {
                self.edges.extend([(start_ns, false, place, kind), (end_ns, true, place, kind)]);
            }
        }
        self.edges.sort_unstable_by_key(|&(time_ns, is_end, ..)| (time_ns, is_end));
        // While one node runs on a kind, the exclusive or of the places is that node's.
        let (mut running, mut places) = ([0u32; 2], [0u32; 2]);
        let (mut total_ns, mut now_ns) = (0, 0);
        for &(time_ns, is_end, place, kind) in &self.edges {
            let alone = running == [1, 1] && places[0] == places[1];
            if running[0] > 0 && running[1] > 0 && !alone {
                total_ns += time_ns - now_ns;
            }
            now_ns = time_ns;
            if kind == WHOLE {
                self.by_node[place as usize] = total_ns - self.by_node[place as usize];
            } else {
                let kind = usize::from(kind);
                running[kind] = if is_end { running[kind] - 1 } else { running[kind] + 1 };
                places[kind] ^= place;
            }
        }
        (total_ns, &self.by_node)
    }
}
