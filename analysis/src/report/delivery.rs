//! What the page draws of records, which are read only for the launches that were picked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use skprof_formats::data::{CoreId, DeviceTime, FileError, NodeId, Record, SuperkernelKey};

use crate::index::{Indexed, Need};
use crate::measure::{Launch, LaunchSource, until_needless};
use crate::summary::rows::LaunchDetail;
use crate::threads;

/// Nodes of a launch that are drawn, and columns of a heat map.
pub const MOST_NODES: usize = 64;
/// Ratios are added up in billionths, so that their order does not matter.
const ONE: u128 = 1_000_000_000;

/// Which launch of a recording.
pub type Spot = (SuperkernelKey, DeviceTime);

pub fn spot(launch: &Launch<'_>) -> Spot {
    (launch.key(), launch.start)
}

/// A launch with its records.
#[derive(Clone, Serialize)]
pub struct Drawn {
    #[serde(flatten)]
    detail: LaunchDetail,
    /// The nodes that it has, of which `detail` keeps the longest.
    all_nodes: usize,
    /// Core, kind, node (-1 for the superkernel), start and duration.
    records: Vec<(CoreId, u8, i64, u64, u64)>,
}

impl Drawn {
    fn of(recording: &impl LaunchSource, launch: &Launch<'_>) -> Self {
        let mut detail = LaunchDetail::of(recording, launch);
        detail.nodes.sort_by_key(|node| Reverse(node.duration_ns.saturating_add(node.wait_ns)));
        detail.nodes.truncate(MOST_NODES);
        detail.nodes.sort_by_key(|node| (node.start_ns, node.id));
        let kept: FxHashSet<NodeId> = detail.nodes.iter().map(|node| node.id).collect();
        let records =
            launch.records.iter().filter(|it| it.is_superkernel() || kept.contains(&it.node_id));
        let row = |it: &Record| {
            let node = if it.is_superkernel() { -1 } else { it.node_id.0.into() };
            (it.core, it.kind as u8, node, it.start.since(launch.start), it.duration_ns())
        };
        // A file may repeat a node on a core without end.
        let records = records.take((MOST_NODES + 1) * 256).map(row).collect();
        Self { detail, all_nodes: launch.nodes.len(), records }
    }
}

/// The launches of one rank whose records the charts need.
#[derive(Default)]
pub struct Order(pub FxHashMap<Spot, Purpose>);

#[derive(Default)]
pub struct Purpose {
    pub is_drawn: bool,
    /// The place of the chart whose heat map it is in.
    pub heats: Option<usize>,
}

/// What came of an [`Order`].
#[derive(Default)]
pub struct Delivery {
    drawn: FxHashMap<Spot, Drawn>,
    /// By the place of their chart.
    heat: FxHashMap<usize, Heat>,
}

/// Reads the records of the launches that were ordered.
pub fn deliver(
    recording: &(impl LaunchSource + Sync),
    order: &Order,
) -> Result<Delivery, FileError> {
    let mut starts: Vec<DeviceTime> = order.0.keys().map(|&(_, start)| start).collect();
    starts.sort_unstable();
    starts.dedup();
    let index = recording.indexed().map(Indexed::index).transpose()?.flatten();
    let indexed = recording.indexed().zip(index);
    let deliver_share = |starts: &[DeviceTime]| {
        let purpose = |launch: &Launch<'_>| {
            let purpose = order.0.get(&spot(launch));
            purpose.filter(|_| launch.complete && launch.start >= starts[0])
        };
        let need = |launch: &Launch<'_>| match purpose(launch) {
            _ if launch.start > starts[starts.len() - 1] => Need::NothingMore,
            Some(_) => Need::Records,
            None => Need::Outline,
        };
        let mut delivery = Delivery::default();
        let take = |launch: &Launch<'_>| {
            if let Some(purpose) = purpose(launch) {
                delivery.add(recording, launch, purpose);
            }
            ControlFlow::Continue(())
        };
        match indexed {
            Some((indexed, index)) => indexed.fetch(index, starts[0], need, take)?,
            None => drop(recording.scan_launches(until_needless(need, take))?),
        }
        Ok(delivery)
    };
    let threads = indexed.map_or(1, |(indexed, _)| indexed.threads());
    let shares = starts.chunks(starts.len().div_ceil(threads).max(1));
    let mut all = Delivery::default();
    for delivery in threads::map(shares, deliver_share) {
        all.merge(delivery?);
    }
    Ok(all)
}

impl Delivery {
    fn add(&mut self, recording: &impl LaunchSource, launch: &Launch<'_>, purpose: &Purpose) {
        if purpose.is_drawn {
            self.drawn.insert(spot(launch), Drawn::of(recording, launch));
        }
        if let Some(place) = purpose.heats {
            self.heat.entry(place).or_default().add(launch);
        }
    }

    fn merge(&mut self, other: Self) {
        self.drawn.extend(other.drawn);
        for (place, heat) in other.heat {
            let ours = self.heat.entry(place).or_default();
            for (cell, sums) in heat.0 {
                ours.0.entry(cell).or_default().add(sums);
            }
        }
    }

    pub fn drawn(&self, spot: Spot) -> Option<Drawn> {
        self.drawn.get(&spot).cloned()
    }

    pub fn take_heat(&mut self, place: usize) -> Vec<HeatCell> {
        let cell = |((kind, core, node), sums): (_, CellSums)| {
            let against = (sums.against / sums.blocks) as f64 / ONE as f64;
            let against = (against * 1e3).round() / 1e3;
            (core, kind, node, (sums.time_ns / sums.blocks) as u64, against as f32)
        };
        let cells = self.heat.remove(&place).unwrap_or_default().0;
        cells.into_iter().take(MOST_NODES * 256).map(cell).collect()
    }
}

/// Core, kind, node, mean block time, and that against the mean of the node's blocks in the same
/// launches.
pub type HeatCell = (CoreId, u8, NodeId, u64, f32);

#[derive(Default)]
struct Heat(BTreeMap<(u8, CoreId, NodeId), CellSums>);

/// The blocks of one node on one core.
#[derive(Default)]
struct CellSums {
    blocks: u128,
    time_ns: u128,
    /// Of each block's time over the mean of the node's blocks in its launch.
    against: u128,
}

impl CellSums {
    fn add(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.time_ns += other.time_ns;
        self.against += other.against;
    }
}

impl Heat {
    fn add(&mut self, launch: &Launch<'_>) {
        let nodes = &launch.nodes[..launch.nodes.len().min(MOST_NODES)];
        for record in launch.records {
            let node = nodes.iter().find(|node| node.id == record.node_id);
            let Some(side) = node.and_then(|node| node.on(record.kind)) else { continue };
            let time_ns = u128::from(record.duration_ns());
            let against =
                (time_ns * u128::from(side.records) * ONE).checked_div(side.busy_ns.into());
            let sums = self.0.entry((record.kind as u8, record.core, record.node_id)).or_default();
            sums.add(CellSums { blocks: 1, time_ns, against: against.unwrap_or(ONE) });
        }
    }
}
