//! Which rank arrives last at each collective. Ranks can be compared only through clock anchors.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, Names, NodeId, Rank, ScopeId, SuperkernelKey};

use super::rows::{CollectiveRow, Collectives, Times};
use crate::clock::{Clock, Placement, Timeline};
use crate::measure::naming::is_collective;
use crate::measure::{Distribution, Launch, operator};
use skprof_formats::units::ratio;

/// Arrivals kept for each rank: a hundred steps of a large model.
const MOST_ARRIVALS: usize = 1 << 14;

/// One collective of a graph: its model's and superkernel's positions, and its node. Ids would not
/// do, because ranks need not number alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    model_at: usize,
    superkernel_at: usize,
    node: NodeId,
}

struct Series {
    model: String,
    sk_id: ScopeId,
    operator: String,
    arrivals: Vec<Arrival>,
}

/// One rank's part in one occurrence of a collective.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    start_ns: u64,
    end_ns: u64,
    window: u32,
    step: u32,
}

/// When one rank ran its collectives.
#[derive(Default)]
pub struct Arrivals {
    sites: FxHashMap<(SuperkernelKey, NodeId), usize>,
    series: Vec<(Site, Series)>,
    offered: usize,
}

impl Arrivals {
    pub fn of(names: &Names) -> Self {
        let mut arrivals = Self::default();
        let mut models: Vec<_> = names.models.iter().collect();
        models.sort_by_key(|(_, model)| (model.id.len(), &model.id));
        for (model_at, (&index, model)) in models.into_iter().enumerate() {
            for (superkernel_at, (&sk_id, superkernel)) in model.superkernels.iter().enumerate() {
                for node in &superkernel.nodes {
                    let operator = operator(&node.name);
                    if is_collective(&operator) {
                        let key = SuperkernelKey { model: index, sk_id };
                        let series = Series {
                            model: model.id.to_string(),
                            sk_id,
                            operator: operator.into(),
                            arrivals: Vec::new(),
                        };
                        arrivals.sites.insert((key, node.id), arrivals.series.len());
                        arrivals
                            .series
                            .push((Site { model_at, superkernel_at, node: node.id }, series));
                    }
                }
            }
        }
        arrivals
    }

    pub fn add(&mut self, launch: &Launch<'_>) {
        for node in launch.nodes {
            if let Some(&at) = self.sites.get(&(launch.key(), node.id)) {
                self.offered += 1;
                if self.offered <= MOST_ARRIVALS {
                    let arrival = Arrival {
                        start_ns: node.start.ns(),
                        end_ns: node.end.ns(),
                        window: launch.window,
                        step: launch.step,
                    };
                    self.series[at].1.arrivals.push(arrival);
                }
            }
        }
    }

    fn placed(self, clock: &Clock) -> impl Iterator<Item = (Site, Series)> {
        self.series.into_iter().filter(|(_, it)| !it.arrivals.is_empty()).map(
            |(site, mut series)| {
                for arrival in &mut series.arrivals {
                    arrival.start_ns = clock.place(DeviceTime::from_ns(arrival.start_ns));
                    arrival.end_ns = clock.place(DeviceTime::from_ns(arrival.end_ns));
                }
                series.arrivals.sort_unstable();
                (site, series)
            },
        )
    }
}

/// Compares the ranks, each of which has a clock in `timeline`; `None` if none ran a collective.
pub fn compare(ranks: Vec<(Rank, Arrivals)>, timeline: &Timeline) -> Option<Collectives> {
    if ranks.iter().all(|(_, arrivals)| arrivals.offered == 0) {
        return None;
    }
    let sampled = ranks.iter().any(|(_, arrivals)| arrivals.offered > MOST_ARRIVALS);
    let (error_ns, mut compared) = (timeline.error_ns(), Vec::new());
    let mut sites: BTreeMap<Site, Vec<(Rank, Series)>> = BTreeMap::new();
    for ((rank, arrivals), clock) in ranks.into_iter().zip(&timeline.clocks) {
        if clock.placement() == Placement::Wall {
            compared.push(rank);
            for (site, series) in arrivals.placed(clock) {
                sites.entry(site).or_default().push((rank, series));
            }
        }
    }
    let (mut rows, mut unmatched) = (Vec::new(), 0);
    for (site, ranks) in sites.iter().filter(|_| compared.len() > 1) {
        let (row, occurrences) = row(site.node, ranks, error_ns.unwrap_or(0));
        unmatched += occurrences - row.as_ref().map_or(0, |row| row.count);
        rows.extend(row);
    }
    rows.sort_by_key(|row| std::cmp::Reverse(row.lag.total_ns));
    let clock = timeline.describe();
    Some(Collectives { clock, error_ns, ranks: compared, sampled, unmatched, rows })
}

/// The row of a site that at least one rank ran, and its occurrences, matched or not.
fn row(node: NodeId, ranks: &[(Rank, Series)], error_ns: u64) -> (Option<CollectiveRow>, u64) {
    let (first, mut peers, mut strays) = (&ranks[0].1, Vec::new(), 0);
    for (rank, series) in ranks {
        let mut unpaired = series.arrivals.len();
        if series.operator == first.operator {
            let starts = pair(&first.arrivals, &series.arrivals, error_ns);
            unpaired = unpaired.saturating_sub(starts.iter().flatten().count());
            peers.push((*rank, starts));
        }
        strays = strays.max(unpaired);
    }
    let (mut lags, mut lasts) = (Distribution::default(), BTreeMap::<Rank, u64>::new());
    let mut worst = (0, Rank(0));
    for at in 0..first.arrivals.len() {
        // With a rank missing, nobody can say who was last.
        let starts = peers.iter().map(|(rank, starts)| Some((starts[at]?, *rank)));
        let Some(mut starts) = starts.collect::<Option<Vec<_>>>() else { continue };
        starts.sort_unstable();
        if let [others @ .., (last_ns, rank)] = &starts[..]
            && let Some((median_ns, _)) = others.get(others.len() / 2)
        {
            lags.add(last_ns - median_ns);
            worst = worst.max((last_ns - median_ns, *rank));
            *lasts.entry(*rank).or_default() += 1;
        }
    }
    let last = lasts.into_iter().rev().max_by_key(|&(_, times)| times);
    let row = last.map(|(last_rank, times)| CollectiveRow {
        model: first.model.clone(),
        superkernel: first.sk_id,
        node,
        operator: first.operator.clone(),
        count: lags.count(),
        last_rank,
        last_share: ratio(times as f64, lags.count() as f64),
        lag: Times::of(&lags),
        max_lag_rank: worst.1,
    });
    (row, (first.arrivals.len() + strays) as u64)
}

/// For each of our arrivals, the start of the other rank's part in it.
///
/// No rank leaves a collective before the last has arrived, so parts of one overlap. Where most do
/// not, the clocks are further off than they claim, and the order is the better guide if neither
/// rank has lost any; failing that, the nearest is taken.
fn pair(ours: &[Arrival], theirs: &[Arrival], error_ns: u64) -> Vec<Option<u64>> {
    let nearest = |arrivals: &[Arrival], end_ns: u64| {
        let after =
            arrivals.partition_point(|arrival| arrival.end_ns < end_ns).min(arrivals.len() - 1);
        let before = after.saturating_sub(1);
        let distance = |at: usize| arrivals[at].end_ns.abs_diff(end_ns);
        if distance(before) < distance(after) { before } else { after }
    };
    let mutual = |(at, arrival): (usize, &Arrival)| {
        Some(nearest(theirs, arrival.end_ns)).filter(|&it| nearest(ours, theirs[it].end_ns) == at)
    };
    let near: Vec<_> = ours.iter().enumerate().map(mutual).collect();
    let meet = |(arrival, other): (&Arrival, &Option<usize>)| {
        other.filter(|&at| {
            let Arrival { start_ns, end_ns, .. } = theirs[at];
            arrival.start_ns.max(start_ns) <= arrival.end_ns.min(end_ns).saturating_add(error_ns)
        })
    };
    let met: Vec<_> = ours.iter().zip(&near).map(meet).collect();
    let mut pairs = if met.iter().flatten().count() * 2 > near.iter().flatten().count() {
        met
    } else if ours.len() == theirs.len() {
        (0..ours.len()).map(Some).collect()
    } else {
        near
    };
    extend_by_steps(ours, theirs, &mut pairs);
    pairs.into_iter().map(|at| Some(theirs[at?].start_ns)).collect()
}

/// Pairs the arrivals that lie as many steps from a pair on both ranks, however far apart in time.
fn extend_by_steps(ours: &[Arrival], theirs: &[Arrival], pairs: &mut [Option<usize>]) {
    let mut taken = vec![false; theirs.len()];
    pairs.iter().flatten().for_each(|&at| taken[at] = true);
    let steps = |from: &Arrival, to: &Arrival| {
        (from.window == to.window).then(|| from.step.abs_diff(to.step))
    };
    let forwards = (1..ours.len()).map(|at| (at - 1, at, 1));
    let backwards = (1..ours.len()).rev().map(|at| (at, at - 1, -1));
    for (known, next, direction) in forwards.chain(backwards) {
        if let (Some(other), None) = (pairs[known], pairs[next])
            && let Some(beside) = other.checked_add_signed(direction)
            && taken.get(beside) == Some(&false)
            && let Some(apart) = steps(&ours[known], &ours[next])
            && steps(&theirs[other], &theirs[beside]) == Some(apart)
        {
            pairs[next] = Some(beside);
            taken[beside] = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rank's arrivals, from each one's step and start.
    fn series(arrivals: &[(u32, u64)]) -> Series {
        let arrival =
            |&(step, start_ns)| Arrival { start_ns, end_ns: start_ns + 20, window: 1, step };
        let arrivals = arrivals.iter().map(arrival).collect();
        Series { model: String::new(), sk_id: ScopeId(0), operator: String::new(), arrivals }
    }

    #[test]
    fn parts_of_a_collective_are_paired_by_overlap_when_windows_differ() {
        let ours = series(&[(1, 0), (2, 100), (3, 200)]);
        let theirs = series(&[(1, 110), (2, 210), (3, 310)]);
        assert_eq!(pair(&ours.arrivals, &theirs.arrivals, 0), [None, Some(110), Some(210)]);
        let (row, occurrences) = row(NodeId(0), &[(Rank(0), ours), (Rank(1), theirs)], 0);
        assert_eq!((row.unwrap().count, occurrences), (2, 4));
    }

    #[test]
    fn an_arrival_that_is_later_than_a_step_counts() {
        let ours = series(&[(1, 0), (2, 100), (3, 200), (4, 550), (5, 650)]);
        let theirs = series(&[(1, 10), (2, 110), (3, 210), (4, 310), (5, 410)]);
        let row = row(NodeId(0), &[(Rank(0), ours), (Rank(1), theirs)], 0).0.unwrap();
        assert_eq!((row.count, row.last_rank), (5, Rank(1)));
        assert_eq!((row.lag.max_ns, row.max_lag_rank), (Some(240), Rank(0)));
    }

    #[test]
    fn the_loss_of_different_steps_is_no_lag() {
        let ours = series(&[(1, 0), (2, 100), (4, 300), (5, 400)]);
        let theirs = series(&[(1, 0), (3, 200), (4, 300), (5, 400)]);
        assert_eq!(
            pair(&ours.arrivals, &theirs.arrivals, 0),
            [Some(0), None, Some(300), Some(400)]
        );
    }
}
