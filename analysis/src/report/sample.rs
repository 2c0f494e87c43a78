//! A second pass over the recordings, for what can be chosen only once medians are known.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{FileError, Rank, ScopeId, SuperkernelKey};

use super::chart::Chart;
use super::delivery::{Delivery, Order};
use super::series::Series;
use crate::measure::{Family, Filter, Launch, LaunchId, LaunchSource};
use crate::summary::rows::{Summary, SuperkernelRow};

/// Superkernels whose launches are drawn.
const CHARTED: usize = 48;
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

/// What the second pass found, on one rank or on all.
#[derive(Default)]
pub struct Samples {
    pub(super) series: Vec<Series>,
    /// In the plan's order.
    pub(super) charts: BTreeMap<usize, Chart>,
}

impl Samples {
    /// Reads one recording's outlines. Its charts are drawn only by [`Self::receive`].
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
        let rank = series.rank;
        let own_medians = plan.ranks.get(&rank);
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
                let usual_ns = if has_usual { *own_ns } else { launch.duration_ns() };
                series.add(recording, launch, usual_ns);
            }
            if let Some(place) = place.filter(|_| launch.complete) {
                let first = || Chart::new(row_key(launch), median_ns, rank, launch);
                let is_named = plan.named.contains(&LaunchId::of(recording, launch));
                charts.entry(place).or_insert_with(first).offer(launch, is_named);
            }
            ControlFlow::Continue(())
        })?;
        for gap in recording.gaps.iter().chain(&damage) {
            series.mark(gap);
        }
        let series = own_medians.and(Some(series)).into_iter().collect();
        Ok(Self { series, charts })
    }

    /// What the charts still need of one rank's records.
    pub fn order(&self, rank: Rank) -> Order {
        let mut order = Order::default();
        for (&place, chart) in &self.charts {
            chart.order(place, rank, &mut order);
        }
        order
    }

    pub fn receive(&mut self, rank: Rank, mut delivery: Delivery) {
        for (&place, chart) in &mut self.charts {
            chart.receive(place, rank, &mut delivery);
        }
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
                RankReading::of(
                    crate::input::Contents::Records(rank(number).into()),
                    label,
                    &request,
                )
                .unwrap(),
            );
        }
        let plan = SamplePlan::of(&summarizer.finish(&request).unwrap().0);
        let samples = Samples::of(&rank(2), &request.filter, &plan).unwrap();
        let first = &serde_json::to_value(&samples.series[0]).unwrap()["columns"][0];
        assert_eq!([&first["time_ns"], &first["usual_ns"]], [300, 300]);
    }
}
