//! Block time by core and node, over a few launches of one superkernel.

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreId, NodeId};

use crate::measure::Launch;

/// A file may have any number of cores, and no device has more than this.
const MOST_CELLS_IN_A_ROW: usize = 256;
/// Ratios are added up in millionths, so that their order does not matter.
const ONE: u64 = 1_000_000;

/// Core, kind, mean block time, and that in thousandths of the node's mean block in the same launches.
pub type Cell = (CoreId, u8, u64, u64);

/// By node, and then by kind and core.
#[derive(Clone)]
pub struct Heat(FxHashMap<NodeId, FxHashMap<(u8, CoreId), Sums>>);

/// The blocks of one node on one core.
#[derive(Clone, Copy, Default)]
struct Sums {
    blocks: u64,
    time_ns: u64,
    /// Of each block's time over the mean of the node's blocks in its launch.
    against: u64,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.against = self.against.saturating_add(other.against);
    }
}

impl Heat {
    /// It ignores all other nodes.
    pub fn of_nodes(nodes: impl IntoIterator<Item = NodeId>) -> Self {
        Self(nodes.into_iter().map(|id| (id, FxHashMap::default())).collect())
    }

    pub fn add(&mut self, launch: &Launch<'_>) {
        let nodes = FxHashMap::from_iter(launch.nodes.iter().map(|node| (node.id, node)));
        for record in launch.records {
            let Some(row) = self.0.get_mut(&record.node_id) else { continue };
            let Some(side) = nodes.get(&record.node_id).and_then(|it| it.on(record.kind)) else {
                continue;
            };
            let time_ns = record.duration_ns();
            let mean_ns = side.busy_ns as f64 / f64::from(side.records);
            let against = if mean_ns > 0.0 { time_ns as f64 / mean_ns } else { 1.0 };
            let sums = Sums { blocks: 1, time_ns, against: (against * ONE as f64) as u64 };
            row.entry((record.kind as u8, record.core)).or_default().add(sums);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (node, row) in other.0 {
            let ours = self.0.entry(node).or_default();
            for (place, sums) in row {
                ours.entry(place).or_default().add(sums);
            }
        }
    }

    /// In order of core.
    pub fn cells(&self, node: NodeId) -> Vec<Cell> {
        let cell = |(&(kind, core), sums): (&(u8, CoreId), &Sums)| {
            let thousandths = (sums.against / sums.blocks + ONE / 2000) / (ONE / 1000);
            (core, kind, sums.time_ns / sums.blocks, thousandths)
        };
        let mut cells = Vec::from_iter(self.0.get(&node).into_iter().flatten().map(cell));
        cells.sort_unstable();
        cells.truncate(MOST_CELLS_IN_A_ROW);
        cells
    }
}
