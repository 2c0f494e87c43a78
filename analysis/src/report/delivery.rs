//! What the page draws of records, which are read only for the launches that were picked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use skprof_formats::data::{CoreId, DeviceTime, FileError, NodeId, Rank, Record};

use super::catalog::address_in;
use super::heat::Heat;
use crate::index::{Indexed, Need};
use crate::measure::{Launch, LaunchId, LaunchSource, launch_id, until_needless};
use crate::summary::rows::LaunchDetail;
use crate::threads;

/// Of a launch that is drawn.
pub const MOST_NODES: usize = 128;
/// A file may repeat a node on a core without end.
const MOST_RECORDS: usize = 16_384;
/// Seeking costs less than going through so long a stretch of outlines.
const FAR_NS: u64 = 1_000_000_000;

/// A launch with its records.
#[derive(Serialize)]
pub struct Drawn {
    #[serde(flatten)]
    detail: LaunchDetail,
    rank: Rank,
    /// Its superkernel's address.
    pub sk: Option<String>,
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
        Self {
            detail,
            rank: launch_id::rank(recording),
            sk: Some(address_in(recording, launch.key())),
            all_nodes: launch.nodes.len(),
            records: records.take(MOST_RECORDS).map(row).collect(),
        }
    }
}

/// The launches of one rank whose records are needed.
#[derive(Default)]
pub struct Order {
    purposes: FxHashMap<LaunchId, Purpose>,
    /// Still empty.
    heats: Vec<Heat>,
}

#[derive(Default)]
struct Purpose {
    is_drawn: bool,
    /// The number of the heat map that it is in.
    heat: Option<usize>,
}

/// What came of an [`Order`]. It lacks a launch that the recording does not have.
#[derive(Default)]
pub struct Delivery {
    pub drawn: BTreeMap<LaunchId, Drawn>,
    /// By number.
    pub heats: FxHashMap<usize, Heat>,
}

impl Order {
    pub fn draw(&mut self, id: LaunchId) {
        self.purposes.entry(id).or_default().is_drawn = true;
    }

    /// Orders a heat map of some launches, and returns its number.
    pub fn heat(&mut self, empty: Heat, launches: impl Iterator<Item = LaunchId>) -> usize {
        let number = self.heats.len();
        self.heats.push(empty);
        for id in launches {
            self.purposes.entry(id).or_default().heat = Some(number);
        }
        number
    }

    /// Reads the records.
    pub fn deliver(&self, recording: &(impl LaunchSource + Sync)) -> Result<Delivery, FileError> {
        let mut starts = Vec::from_iter(self.purposes.keys().filter_map(|id| id.start(recording)));
        starts.sort_unstable();
        starts.dedup();
        let index = recording.indexed().map(Indexed::index).transpose()?.flatten();
        let indexed = recording.indexed().zip(index);
        let deliver_share = |starts: &[DeviceTime]| {
            let mut delivery = Delivery::default();
            for near in starts.chunk_by(|a, b| indexed.is_none() || *b - *a < FAR_NS) {
                let (first, last) = (near[0], near[near.len() - 1]);
                let purpose = |launch: &Launch<'_>| {
                    let is_near = (first..=last).contains(&launch.start);
                    is_near.then(|| self.purposes.get(&LaunchId::of(recording, launch))).flatten()
                };
                let need = |launch: &Launch<'_>| match purpose(launch) {
                    Some(_) => Need::Records,
                    None if launch.start > last => Need::NothingMore,
                    None => Need::Outline,
                };
                let take = |launch: &Launch<'_>| {
                    if let Some(purpose) = purpose(launch) {
                        self.fulfil(purpose, recording, launch, &mut delivery);
                    }
                    ControlFlow::Continue(())
                };
                match indexed {
                    Some((indexed, index)) => indexed.fetch(index, first, need, take)?,
                    None => drop(recording.scan_launches(until_needless(need, take))?),
                }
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

    fn fulfil(
        &self,
        purpose: &Purpose,
        recording: &impl LaunchSource,
        launch: &Launch<'_>,
        delivery: &mut Delivery,
    ) {
        if purpose.is_drawn {
            let id = LaunchId::of(recording, launch);
            delivery.drawn.entry(id).or_insert_with(|| Drawn::of(recording, launch));
        }
        if let Some(number) = purpose.heat {
            delivery.heats.entry(number).or_insert_with(|| self.heats[number].clone()).add(launch);
        }
    }
}

impl Delivery {
    fn merge(&mut self, other: Self) {
        self.drawn.extend(other.drawn);
        for (number, heat) in other.heats {
            match self.heats.get_mut(&number) {
                Some(ours) => ours.merge(heat),
                None => drop(self.heats.insert(number, heat)),
            }
        }
    }
}
