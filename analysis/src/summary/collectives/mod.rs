//! Which rank arrives last at each collective.
//!
//! Clock anchors tell that directly. Without them, all ranks are taken to leave a collective
//! together, so that the one which spent least time in it came last.

mod arrivals;
mod pairing;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skprof_formats::data::{NodeId, Rank};
use skprof_formats::units::ratio;

pub use self::arrivals::Arrivals;
use self::arrivals::{Arrival, Series, Site};
use self::pairing::{Trust, pair};
use super::rows::{CollectiveRow, Collectives, Habit, Times};
use crate::clock::Timeline;
use crate::explain::Bridges;
use crate::measure::Distribution;

const BY_DURATIONS: &str = "judged by time in the collective, which is shortest on the last rank";

pub struct RankArrivals {
    pub rank: Rank,
    pub is_lossless: bool,
    pub arrivals: Arrivals,
}

/// One rank at one collective of a graph.
struct Participant {
    rank: Rank,
    trust: Trust,
    series: Series,
}

/// Compares the ranks, each of which has a clock in `timeline`; `None` if none ran a collective.
pub fn compare(
    ranks: Vec<RankArrivals>,
    timeline: &Timeline,
    bridges: &Bridges,
) -> Option<Collectives> {
    if ranks.iter().all(|it| it.arrivals.is_empty()) {
        return None;
    }
    let sampled = ranks.iter().any(|it| it.arrivals.is_sample());
    let by_durations = bridges.are_of_beats;
    let mut compared = Vec::new();
    let mut sites: BTreeMap<(usize, Site), Vec<Participant>> = BTreeMap::new();
    for (RankArrivals { rank, is_lossless, arrivals }, bridge) in
        ranks.into_iter().zip(&bridges.ranks)
    {
        let Some(bridge) = bridge else { continue };
        compared.push(rank);
        let placed = arrivals.placed(bridge);
        let trust = Trust {
            error_ns: bridges.error_ns,
            reach_ns: reach_ns(&placed),
            // Without anchors, a rank may lack whole steps and show no sign of it.
            is_lossless: is_lossless && !by_durations,
        };
        for (site, series) in placed {
            sites.entry((bridge.group(), site)).or_default().push(Participant {
                rank,
                trust,
                series,
            });
        }
    }

    let mut rows = Vec::new();
    let mut unmatched = 0;
    for ((_, site), participants) in sites.iter().filter(|_| compared.len() > 1) {
        let occurrences = Occurrences::of(participants, by_durations);
        unmatched += occurrences.unmatched;
        rows.extend(row(site.node, &participants[0].series, &occurrences.whole));
    }
    rows.sort_by_key(|row| Reverse(row.lag.total_ns));
    let clock = if by_durations { BY_DURATIONS.into() } else { timeline.describe() };
    Some(Collectives {
        clock,
        error_ns: timeline.error_ns(),
        by_durations,
        lag_error_ns: bridges.error_ns,
        ranks: compared,
        sampled,
        unmatched,
        rows,
    })
}

/// Half the usual time that a rank runs before a collective, and so under half a step.
fn reach_ns(placed: &[(Site, Series)]) -> u64 {
    let mut lead_ins = Distribution::default();
    for arrival in placed.iter().flat_map(|(_, series)| &series.arrivals) {
        lead_ins.add(arrival.lead_in_ns);
    }
    lead_ins.median() as u64 / 2
}

/// The occurrences of one collective.
struct Occurrences {
    /// Those that were found on every rank, each with its parts in order of start.
    whole: Vec<Vec<(Arrival, Rank)>>,
    unmatched: u64,
}

impl Occurrences {
    fn of(participants: &[Participant], by_durations: bool) -> Self {
        let first = &participants[0];
        let mut whole = vec![Vec::new(); first.series.arrivals.len()];
        let mut peers = 0;
        let mut most_strays = 0;
        for Participant { rank, trust, series } in participants {
            let mut strays = series.arrivals.len();
            if series.operator == first.series.operator {
                peers += 1;
                let is_lossless = trust.is_lossless && first.trust.is_lossless;
                let pairs =
                    pair(&first.series.arrivals, &series.arrivals, Trust { is_lossless, ..*trust });
                for (parts, at) in whole.iter_mut().zip(pairs) {
                    parts.extend(at.map(|at| (series.arrivals[at], *rank)));
                    strays -= usize::from(at.is_some());
                }
            }
            most_strays = most_strays.max(strays);
        }
        let seen = whole.len() + most_strays;
        // With a rank missing, nobody can say who was last.
        whole.retain(|parts| parts.len() == peers && peers > 1);
        for parts in &mut whole {
            if by_durations {
                end_together(parts);
            }
            parts.sort_unstable_by_key(|&(arrival, rank)| (arrival.start_ns, rank));
        }
        Self { unmatched: (seen - whole.len()) as u64, whole }
    }
}

/// Moves the parts of an occurrence so that they end when the last does.
fn end_together(parts: &mut [(Arrival, Rank)]) {
    let end_ns = parts.iter().map(|(arrival, _)| arrival.end_ns).max().unwrap_or(0);
    for (arrival, _) in parts {
        arrival.start_ns += end_ns - arrival.end_ns;
        arrival.end_ns = end_ns;
    }
}

/// The last rank of one occurrence.
struct Last {
    rank: Rank,
    /// Its start less the median of the others'.
    lag_ns: u64,
    /// The part of that which is gone when it ends.
    absorbed_ns: u64,
    lead_in_ns: u64,
}

fn row(
    node: NodeId,
    series: &Series,
    occurrences: &[Vec<(Arrival, Rank)>],
) -> Option<CollectiveRow> {
    let last = |parts: &Vec<(Arrival, Rank)>| {
        let (&(last, rank), others) = parts.split_last()?;
        let (median, _) = others.get(others.len() / 2)?;
        let lag_ns = last.start_ns - median.start_ns;
        let absorbed_ns = lag_ns.saturating_sub(last.end_ns.saturating_sub(median.end_ns));
        Some(Last { rank, lag_ns, absorbed_ns, lead_in_ns: last.lead_in_ns })
    };
    let lasts: Vec<Last> = occurrences.iter().filter_map(last).collect();
    let mut by_rank: BTreeMap<Rank, Vec<&Last>> = BTreeMap::new();
    for last in &lasts {
        by_rank.entry(last.rank).or_default().push(last);
    }
    let (last_rank, its_lasts) = by_rank.into_iter().rev().max_by_key(|(_, lasts)| lasts.len())?;
    let lead_ins: Distribution = its_lasts.iter().map(|last| last.lead_in_ns).collect();
    Some(CollectiveRow {
        model: series.model.clone(),
        superkernel: series.sk_id,
        is_before_superkernel: series.is_before_superkernel,
        node,
        operator: series.operator.clone(),
        count: lasts.len() as u64,
        last_rank,
        last_share: ratio(its_lasts.len() as f64, lasts.len() as f64),
        lag: Times::of(&lasts.iter().map(|last| last.lag_ns).collect()),
        max_lag_rank: lasts.iter().max_by_key(|last| (last.lag_ns, last.rank))?.rank,
        habit: Habit {
            ranks: occurrences[0].len(),
            lags: its_lasts.iter().map(|last| last.lag_ns).collect(),
            absorbed_ns: its_lasts.iter().map(|last| last.absorbed_ns).fold(0, u64::saturating_add),
            lead_in_ns: lead_ins.median(),
        },
    })
}
