//! Which rank arrives last at each collective. Ranks can be compared only through clock anchors.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::rows::{CollectiveRow, Collectives};
use crate::analysis::naming::is_collective;
use crate::analysis::units::ratio;
use crate::analysis::{Distribution, Launch, operator};
use crate::clock::{Clock, Placement, Timeline};
use crate::data::Names;

/// Arrivals kept for each rank: a hundred steps of a large model.
const MOST_ARRIVALS: usize = 1 << 14;

/// One collective of a graph: its model's and superkernel's positions, and its node. Ids would not
/// do, because ranks need not number alike.
type Site = (usize, usize, u32);

struct Series {
    model: String,
    sk_id: u32,
    operator: String,
    /// The start and the end of each occurrence.
    runs: Vec<(u64, u64)>,
}

/// When one rank ran its collectives.
#[derive(Default)]
pub struct Arrivals {
    sites: FxHashMap<(u16, u32, u32), usize>,
    series: Vec<(Site, Series)>,
    offered: usize,
}

impl Arrivals {
    pub fn of(names: &Names) -> Self {
        let mut arrivals = Self::default();
        let mut models: Vec<_> = names.models.iter().collect();
        models.sort_by_key(|(_, model)| (model.id.len(), &model.id));
        for (model_at, (&index, model)) in models.into_iter().enumerate() {
            for (sk_at, (&sk_id, superkernel)) in model.superkernels.iter().enumerate() {
                for node in &superkernel.nodes {
                    let operator = operator(&node.name);
                    if is_collective(&operator) {
                        let (model, operator) = (model.id.to_string(), operator.into());
                        let series = Series { model, sk_id, operator, runs: Vec::new() };
                        arrivals.sites.insert((index, sk_id, node.id), arrivals.series.len());
                        arrivals.series.push(((model_at, sk_at, node.id), series));
                    }
                }
            }
        }
        arrivals
    }

    pub fn add(&mut self, launch: &Launch<'_>) {
        for node in launch.nodes {
            if let Some(&at) = self.sites.get(&(launch.model, launch.sk_id, node.id)) {
                self.offered += 1;
                if self.offered <= MOST_ARRIVALS {
                    self.series[at].1.runs.push((node.start_ns, node.end_ns));
                }
            }
        }
    }

    fn placed(self, clock: &Clock) -> impl Iterator<Item = (Site, Series)> {
        self.series.into_iter().filter(|(_, it)| !it.runs.is_empty()).map(|(site, mut series)| {
            series.runs.iter_mut().for_each(|run| *run = (clock.place(run.0), clock.place(run.1)));
            series.runs.sort_unstable();
            (site, series)
        })
    }
}

/// Compares the ranks, each of which has a clock in `timeline`; `None` if none ran a collective.
pub fn compare(ranks: Vec<(u32, Arrivals)>, timeline: &Timeline) -> Option<Collectives> {
    if ranks.iter().all(|(_, arrivals)| arrivals.offered == 0) {
        return None;
    }
    let sampled = ranks.iter().any(|(_, arrivals)| arrivals.offered > MOST_ARRIVALS);
    let (error_ns, mut compared) = (timeline.error_ns(), Vec::new());
    let mut sites: BTreeMap<Site, Vec<(u32, Series)>> = BTreeMap::new();
    for ((rank, arrivals), clock) in ranks.into_iter().zip(&timeline.clocks) {
        if clock.placement() == Placement::Wall {
            compared.push(rank);
            for (site, series) in arrivals.placed(clock) {
                sites.entry(site).or_default().push((rank, series));
            }
        }
    }
    let rows = sites.iter().filter_map(|(site, ranks)| row(site.2, ranks, error_ns.unwrap_or(0)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.lag.total_ns));
    Some(Collectives { clock: timeline.describe(), error_ns, ranks: compared, sampled, rows })
}

fn row(node: u32, ranks: &[(u32, Series)], error_ns: u64) -> Option<CollectiveRow> {
    let (_, first) = ranks.first()?;
    let peers = ranks.iter().filter(|(_, series)| series.operator == first.operator);
    let peers: Vec<_> =
        peers.map(|(rank, it)| (*rank, pair(&first.runs, &it.runs, error_ns))).collect();
    let (mut lags, mut lasts) = (Distribution::default(), BTreeMap::<u32, u64>::new());
    for at in 0..first.runs.len() {
        // With a rank missing, nobody can say who was last.
        let starts = peers.iter().map(|(rank, starts)| Some((starts[at]?, *rank)));
        let Some(mut starts) = starts.collect::<Option<Vec<_>>>() else { continue };
        starts.sort_unstable();
        if let [others @ .., (last_ns, rank)] = &starts[..]
            && let Some((median_ns, _)) = others.get(others.len() / 2)
        {
            lags.add(last_ns - median_ns);
            *lasts.entry(*rank).or_default() += 1;
        }
    }
    let (last_rank, times) = lasts.into_iter().rev().max_by_key(|&(_, times)| times)?;
    Some(CollectiveRow {
        model: first.model.clone(),
        superkernel: first.sk_id,
        node,
        operator: first.operator.clone(),
        count: lags.count(),
        last_rank,
        last_share: ratio(times as f64, lags.count() as f64),
        lag: (&lags).into(),
    })
}

/// For each of our runs, the start of the other rank's part in it.
///
/// No rank leaves a collective before the last has arrived, so parts of one overlap. Where they do
/// not, the clocks are further off than they claim, and the order is the better guide if neither
/// rank has lost any; failing that, the nearest is taken.
fn pair(ours: &[(u64, u64)], theirs: &[(u64, u64)], error_ns: u64) -> Vec<Option<u64>> {
    let nearest = |runs: &[(u64, u64)], end_ns: u64| {
        let after = runs.partition_point(|run| run.1 < end_ns).min(runs.len() - 1);
        let before = after.saturating_sub(1);
        if runs[before].1.abs_diff(end_ns) < runs[after].1.abs_diff(end_ns) {
            before
        } else {
            after
        }
    };
    let mutual = |(at, run): (usize, &(u64, u64))| {
        Some(theirs[nearest(theirs, run.1)]).filter(|other| nearest(ours, other.1) == at)
    };
    let near: Vec<_> = ours.iter().enumerate().map(mutual).collect();
    let meet = |(run, other): (&(u64, u64), &Option<(u64, u64)>)| {
        other.filter(|other| run.0.max(other.0) <= run.1.min(other.1).saturating_add(error_ns))
    };
    let met: Vec<_> = ours.iter().zip(&near).map(meet).collect();
    let pairs = if met.iter().flatten().count() * 2 > near.iter().flatten().count() {
        met
    } else if ours.len() == theirs.len() {
        theirs.iter().copied().map(Some).collect()
    } else {
        near
    };
    pairs.into_iter().map(|run| Some(run?.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_a_collective_are_paired_by_overlap_when_windows_differ() {
        let ours = [(0, 50), (100, 150), (200, 250)];
        let theirs = [(140, 151), (240, 251), (340, 351)];
        assert_eq!(pair(&ours, &theirs, 0), [None, Some(140), Some(240)]);
    }
}
