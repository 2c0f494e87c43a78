//! Time in which one node runs on Cube while a different node runs on Vector.
//!
//! ```text
//! Cube     |---- A ----|     |-- C --|
//! Vector        |---- B ----||-- C --|
//! overlap       |======|
//! ```
//!
//! C runs on both kinds, but it is one node, and so no overlap. Nor is an inner wait.
//! A sweep over the starts and ends
//! keeps a running total; a node's part of it is the total at its end less that at its start.

use skprof_formats::data::{CoreKind, DeviceTime};

use super::{KINDS, NodeSpan};

/// A launch's overlap.
#[derive(Clone, Copy)]
pub struct Overlap<'a> {
    pub total_ns: u64,
    /// For each of its nodes, the part that falls within the node's time.
    pub by_node_ns: &'a [u64],
}

/// The start or the end of a node.
#[derive(Clone, Copy)]
struct Edge {
    time: DeviceTime,
    is_end: bool,
    /// The node's place in its launch.
    place: u32,
    /// Its part on this kind of core; `None` for the whole node.
    kind: Option<CoreKind>,
}

/// The nodes that are running on one kind of core.
#[derive(Clone, Copy, Default)]
struct Running {
    count: u32,
    /// The exclusive or of their places, which for a single node is its place.
    places: u32,
}

/// Measures launches one after another, with no allocation once it is warm.
#[derive(Default)]
pub struct OverlapMeter {
    edges: Vec<Edge>,
    by_node_ns: Vec<u64>,
}

impl OverlapMeter {
    /// The overlap of a launch's nodes, which are in order of start.
    pub fn measure(&mut self, nodes: &[NodeSpan]) -> Overlap<'_> {
        self.by_node_ns.clear();
        self.by_node_ns.resize(nodes.len(), 0);
        let take_turns = nodes.windows(2).all(|pair| pair[0].end <= pair[1].start);
        let total_ns = if take_turns { 0 } else { self.sweep(nodes) };
        Overlap { total_ns, by_node_ns: &self.by_node_ns }
    }

    fn sweep(&mut self, nodes: &[NodeSpan]) -> u64 {
        self.list_edges(nodes);
        let mut running = [Running::default(); 2];
        let mut total_ns = 0;
        let mut now = DeviceTime::ZERO;
        for edge in &self.edges {
            let [cube, vector] = running;
            let is_one_node = cube.count == 1 && vector.count == 1 && cube.places == vector.places;
            if cube.count > 0 && vector.count > 0 && !is_one_node {
                total_ns += edge.time - now;
            }
            now = edge.time;
            let node_ns = &mut self.by_node_ns[edge.place as usize];
            match edge.kind {
                None if edge.is_end => *node_ns = total_ns - *node_ns,
                None => *node_ns = total_ns,
                Some(kind) => {
                    let side = &mut running[kind as usize];
                    side.count = if edge.is_end { side.count - 1 } else { side.count + 1 };
                    side.places ^= edge.place;
                }
            }
        }
        total_ns
    }

    fn list_edges(&mut self, nodes: &[NodeSpan]) {
        self.edges.clear();
        for (place, node) in (0..).zip(nodes) {
            let mut add = |start, end, kind| {
                self.edges.push(Edge { time: start, is_end: false, place, kind });
                self.edges.push(Edge { time: end, is_end: true, place, kind });
            };
            add(node.work_start(), node.end, None);
            for kind in KINDS {
                if let Some(side) = node.on(kind) {
                    add(side.work_start, side.end, Some(kind));
                }
            }
        }
        self.edges.sort_unstable_by_key(|edge| (edge.time, edge.is_end));
    }
}
