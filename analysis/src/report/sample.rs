//! A second pass over the recordings, for what can be chosen only once medians are known.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use skprof_formats::data::{CoreId, FileError, NodeId, Rank, Record, ScopeId, SuperkernelKey};

use super::series::Series;
use crate::measure::{Family, Filter, Launch, LaunchId, LaunchSource};
use crate::summary::rows::{LaunchDetail, Summary, SuperkernelRow};
use skprof_formats::units::ratio;

/// Superkernels whose launches are drawn.
const CHARTED: usize = 48;
/// Nodes of a launch that are drawn, and columns of a heat map.
pub(super) const MOST_NODES: usize = 64;
/// Ranks that get a series, and the columns of each.
const SERIES: usize = 32;
const COLUMNS: usize = 320;

/// A superkernel's model, id and family: what tells the summary's rows apart.
type RowKey = (String, ScopeId, String);

fn key(row: &SuperkernelRow) -> RowKey {
    (row.model.clone(), row.id, row.family.clone())
}

/// What the second pass looks for.
pub struct SamplePlan {
    /// Each superkernel's median, and its place among the charted ones.
    rows: FxHashMap<RowKey, (u64, Option<usize>)>,
    /// Launches that the page names.
    named: FxHashSet<LaunchId>,
    /// The ranks that get a series, with their own medians.
    ranks: FxHashMap<Rank, FxHashMap<SuperkernelKey, u64>>,
}

impl SamplePlan {
    /// Chooses what the findings and the slowest launches point at, then the costliest
    /// superkernel of each family, then the costliest of the rest.
    pub fn of(summary: &Summary) -> Self {
        let mut by_cost: Vec<_> =
            summary.superkernels.iter().filter(|it| it.stats.launches > 0).collect();
        by_cost.sort_by(|a, b| b.stats.share.total_cmp(&a.stats.share));
        let places = summary.findings.iter().map(|finding| &finding.place);
        let found = places
            .clone()
            .filter_map(|it| Some((it.model.clone()?, it.superkernel?, it.family.clone()?)));
        let slowest =
            summary.slowest.iter().map(|it| (it.model.clone(), it.superkernel, it.family.clone()));
        let mut families = FxHashSet::default();
        let leaders = by_cost.iter().filter(|row| families.insert(&row.family));
        let mut rows = FxHashMap::default();
        for row in &by_cost {
            rows.insert(key(row), (row.stats.times.p50_ns.unwrap_or(0.0) as u64, None));
        }
        let mut charted = 0;
        for key in found.chain(slowest).chain(leaders.chain(&by_cost).map(|row| key(row))) {
            if let Some((_, place @ None)) = rows.get_mut(&key) {
                *place = Some(charted);
                charted += 1;
            }
            if charted == CHARTED {
                break;
            }
        }
        let named = places
            .clone()
            .filter_map(|it| it.launch)
            .chain(summary.slowest.iter().map(|it| it.launch));
        let named: FxHashSet<_> = named.collect();
        let pointed_at: Vec<_> =
            places.filter_map(|it| it.rank).chain(named.iter().map(LaunchId::rank)).collect();
        let mut ranks: Vec<_> = summary.ranks.iter().collect();
        ranks.sort_by_key(|it| (!pointed_at.contains(&it.rank), it.complete));
        let ranks =
            ranks.iter().take(SERIES).map(|it| (it.rank, it.medians_ns.iter().copied().collect()));
        Self { rows, named, ranks: ranks.collect() }
    }
}

/// A launch with its records.
#[derive(Serialize)]
pub(super) struct Drawn {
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

/// One superkernel's chosen launches.
#[derive(Serialize)]
pub(super) struct Chart {
    pub model: String,
    pub id: ScopeId,
    pub family: String,
    /// The launch nearest to the median.
    typical: Drawn,
    slowest: Drawn,
    /// Other launches that the page names.
    named: Vec<Drawn>,
    /// On the slowest launch's rank: core, kind, node, mean block time, and that against the mean
    /// of the node's blocks in the same launches.
    heat: Vec<(CoreId, u8, NodeId, u64, f32)>,
    #[serde(skip)]
    median_ns: u64,
    #[serde(skip)]
    sums: BTreeMap<(u8, CoreId, NodeId), CellSums>,
}

/// The blocks of one node on one core.
#[derive(Default)]
struct CellSums {
    blocks: u64,
    time_ns: f64,
    /// Of each block's time over the mean of the node's blocks in its launch.
    against: f64,
}

impl Chart {
    fn add(&mut self, recording: &impl LaunchSource, launch: &Launch<'_>, plan: &SamplePlan) {
        if self.distance(launch.duration_ns()) < self.distance(self.typical.detail.duration_ns) {
            self.typical = Drawn::of(recording, launch);
        }
        if launch.duration_ns() > self.slowest.detail.duration_ns {
            self.slowest = Drawn::of(recording, launch);
        }
        if plan.named.contains(&LaunchId::of(recording, launch)) {
            self.named.push(Drawn::of(recording, launch));
        }
        let nodes = &launch.nodes[..launch.nodes.len().min(MOST_NODES)];
        for record in launch.records {
            let node = nodes.iter().find(|node| node.id == record.node_id);
            let Some(side) = node.and_then(|node| node.on(record.kind)) else { continue };
            let sums =
                self.sums.entry((record.kind as u8, record.core, record.node_id)).or_default();
            let own_ns = record.duration_ns() as f64;
            sums.blocks += 1;
            sums.time_ns += own_ns;
            sums.against += match side.busy_ns {
                0 => 1.0,
                busy_ns => ratio(own_ns * f64::from(side.records), busy_ns as f64),
            };
        }
    }

    fn distance(&self, time_ns: u64) -> u64 {
        time_ns.abs_diff(self.median_ns)
    }

    fn close(&mut self) {
        let cell = |((kind, core, node), sums): (_, CellSums)| {
            let against = (sums.against / sums.blocks as f64 * 1e3).round() / 1e3;
            (core, kind, node, (sums.time_ns / sums.blocks as f64) as u64, against as f32)
        };
        self.heat =
            std::mem::take(&mut self.sums).into_iter().take(MOST_NODES * 256).map(cell).collect();
    }

    fn merge(&mut self, other: Self) {
        if self.distance(other.typical.detail.duration_ns)
            < self.distance(self.typical.detail.duration_ns)
        {
            self.typical = other.typical;
        }
        if other.slowest.detail.duration_ns > self.slowest.detail.duration_ns {
            self.slowest = other.slowest;
            self.heat = other.heat;
        }
        self.named.extend(other.named);
    }
}

/// What the second pass found, on one rank or on all.
#[derive(Default)]
pub struct Samples {
    pub(super) series: Vec<Series>,
    /// In the plan's order.
    pub(super) charts: BTreeMap<usize, Chart>,
}

impl Samples {
    /// Reads one recording.
    pub fn of(
        recording: &impl LaunchSource,
        filter: &Filter,
        plan: &SamplePlan,
    ) -> Result<Self, FileError> {
        let mut series = Series::new(recording, COLUMNS);
        let mut charts = BTreeMap::new();
        let mut selection = filter.select(recording);
        let names = &recording.names;
        let row_key = |launch: &Launch<'_>| -> RowKey {
            let family = Family::of(names, launch.key()).id();
            (names.model_label(launch.model).into(), launch.sk_id, family)
        };
        let mut by_ordinal = FxHashMap::default();
        let own_medians = plan.ranks.get(&series.rank);
        let damage = recording.scan_launches(|launch| {
            if !selection.keeps(launch) {
                return ControlFlow::Continue(());
            }
            let look_up = || plan.rows.get(&row_key(launch)).copied().unwrap_or_default();
            let (median_ns, place) = *by_ordinal.entry(launch.ordinal).or_insert_with(look_up);
            if let Some(own_ns) = own_medians.and_then(|it| it.get(&launch.key())) {
                // Without shapes, a long task may only have had larger tensors.
                let kernel = recording.task_kernel(launch.key());
                let has_usual = kernel.is_none_or(|it| it.is_uniform() && !it.is_setup);
                series.add(
                    recording,
                    launch,
                    if has_usual { *own_ns } else { launch.duration_ns() },
                );
            }
            if let Some(place) = place.filter(|_| launch.complete) {
                let chart = charts.entry(place).or_insert_with(|| {
                    let (model, id, family) = row_key(launch);
                    Chart {
                        model,
                        id,
                        family,
                        typical: Drawn::of(recording, launch),
                        slowest: Drawn::of(recording, launch),
                        named: Vec::new(),
                        heat: Vec::new(),
                        median_ns,
                        sums: BTreeMap::new(),
                    }
                });
                chart.add(recording, launch, plan);
            }
            ControlFlow::Continue(())
        })?;
        for gap in recording.gaps.iter().chain(&damage) {
            series.mark(gap);
        }
        for chart in charts.values_mut() {
            chart.close();
        }
        let series = own_medians.and(Some(series)).into_iter().collect();
        Ok(Self { series, charts })
    }

    /// Adds another rank's.
    pub fn merge(&mut self, other: Self) {
        self.series.extend(other.series);
        for (place, chart) in other.charts {
            match self.charts.get_mut(&place) {
                Some(ours) => ours.merge(chart),
                None => drop(self.charts.insert(place, chart)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::simulated::{of_records, parent};
    use crate::summary::{RankReading, Request, Summarizer};

    #[test]
    fn a_series_is_against_the_medians_of_its_own_rank() {
        let rank = |rank: u32| {
            let time_ns = 100 + 100 * u64::from(rank);
            let mut recording =
                of_records([0, 1000, 2000].map(|ns| parent(0, (0, 1), ns, ns + time_ns)));
            recording.header.process.rank = Some(Rank(rank));
            recording
        };
        let request = Request::default();
        let mut summarizer = Summarizer::default();
        for number in 0..3 {
            let label = crate::input::RankLabel { rank: Rank(number), origin: None };
            summarizer.add(
                RankReading::of(crate::input::Contents::Records(rank(number)), label, &request)
                    .unwrap(),
            );
        }
        let plan = SamplePlan::of(&summarizer.finish(&request).unwrap().0);
        let samples = Samples::of(&rank(2), &request.filter, &plan).unwrap();
        let first = &serde_json::to_value(&samples.series[0]).unwrap()["columns"][0];
        assert_eq!([&first["time_ns"], &first["usual_ns"]], [300, 300]);
    }
}
