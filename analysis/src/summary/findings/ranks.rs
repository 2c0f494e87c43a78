//! Ranks that the others wait for.

use std::collections::BTreeMap;

use super::{Detection, FindingFacts, HABIT, LEAST_NS, LEAST_SHARE};
use crate::explain::{RankSteps, what_makes_late};
use crate::measure::Distribution;
use crate::summary::rows::Habit;
use crate::{
    CollectiveRow, Collectives, FindingKind, FindingPlace, Part, PartKind, Rank, RankFamily,
    RankRow,
};

/// Healthy dies differ in speed, but by less than this.
const SLOW_SHARE: f64 = 0.05;
/// The chance, in a whole run, that a rank is called late which was only unlucky.
const CHANCE: f64 = 0.005;
/// A lag of so many times its own spread is no chance, even in few steps.
const STEADY_DEVIATIONS: f64 = 20.0;

/// The ranks that are slow, and those that are late for another reason.
pub fn slow_and_late_ranks(
    rows: &[RankRow],
    collectives: Option<&Collectives>,
    steps: &[RankSteps],
) -> Vec<Detection> {
    let mut found = slow_ranks(rows);
    let mut late = collectives.map(|it| late_ranks(it, steps)).unwrap_or_default();
    late.retain(|detection| !follows_from_slowness(detection, &found));
    found.append(&mut late);
    found
}

/// The ranks that are clearly slower than the median rank in a family.
fn slow_ranks(rows: &[RankRow]) -> Vec<Detection> {
    let suspects: Vec<Suspect<'_>> = rows.iter().filter_map(Suspect::of).collect();
    let is_slow = |suspect: &&Suspect<'_>| !suspects.iter().any(|it| suspect.may_wait_for(it));
    suspects.iter().filter(is_slow).map(Suspect::detection).collect()
}

/// A rank that takes longer in a family than chance explains.
struct Suspect<'a> {
    rank: Rank,
    family: &'a RankFamily,
    stake_ns: f64,
}

impl<'a> Suspect<'a> {
    fn of(row: &'a RankRow) -> Option<Self> {
        let certain = row.families.iter().filter(|it| it.certain_excess_ns > 0.0);
        let family = certain.max_by(|a, b| a.certain_excess_ns.total_cmp(&b.certain_excess_ns))?;
        let stake_ns = row.excess_ns.max(family.excess_ns());
        let is_slow = family.launches >= 3 && family.ratio >= 1.0 + SLOW_SHARE;
        let is_costly = stake_ns > row.total_ns as f64 * LEAST_SHARE;
        (is_slow && is_costly).then_some(Self { rank: row.rank, family, stake_ns })
    }

    /// The profiler does not show a collective that was fused. A rank that waits in one is long
    /// there, by no more than the other rank has lost elsewhere.
    fn may_wait_for(&self, other: &Self) -> bool {
        self.family.may_hide_collective
            && other.family.family != self.family.family
            && other.stake_ns > self.stake_ns
    }

    fn detection(&self) -> Detection {
        let Self { rank, family, stake_ns } = *self;
        Detection {
            facts: FindingFacts::SlowRank {
                rank,
                typical_ns: family.typical_ns,
                ratio: family.ratio,
            },
            stake_ns: stake_ns as u64,
            place: FindingPlace {
                rank: Some(rank),
                family: Some(family.family.clone()),
                ..FindingPlace::default()
            },
            alike: 0,
            savings: Vec::new(),
        }
    }
}

/// The ranks that the others wait for, step after step.
///
/// A collective brings the ranks together. So one that starts each step late is last at the first
/// collective only, and one collective is enough.
fn late_ranks(collectives: &Collectives, steps: &[RankSteps]) -> Vec<Detection> {
    let error_ns = collectives.lag_error_ns;
    let rows = &collectives.rows;
    let mut late: BTreeMap<Rank, Vec<&CollectiveRow>> = BTreeMap::new();
    for row in rows.iter().filter(|row| is_late_by_habit(row, rows.len(), error_ns)) {
        late.entry(row.last_rank).or_default().push(row);
    }
    let detection = |(rank, its_rows): (Rank, Vec<&CollectiveRow>)| {
        let mut lags = Distribution::default();
        let mut by_model: BTreeMap<&str, Vec<&Habit>> = BTreeMap::new();
        for row in &its_rows {
            lags.merge(&row.habit.lags);
            by_model.entry(&row.model).or_default().push(&row.habit);
        }
        Detection {
            facts: FindingFacts::LateRank {
                rank,
                late_at: its_rows.len() as u64,
                collectives: rows.len() as u64,
                lag_ns: lags.median(),
                longer_part: what_makes_late(steps, rank, lags.median()),
            },
            stake_ns: by_model.values().map(|it| time_lost_ns(it)).fold(0, u64::saturating_add),
            place: FindingPlace { rank: Some(rank), ..FindingPlace::default() },
            alike: 0,
            savings: Vec::new(),
        }
    };
    late.into_iter().map(detection).collect()
}

/// What a rank's lags at the collectives of one model cost.
///
/// Waits add up. But where the others do not wait, one lag shows at every collective of a step, and
/// the worst stands for all.
fn time_lost_ns(habits: &[&Habit]) -> u64 {
    let waited_ns = habits.iter().map(|habit| habit.absorbed_ns).fold(0, u64::saturating_add);
    habits.iter().map(|habit| habit.lags.total_ns()).fold(waited_ns, u64::max)
}

/// Whether a detection only shows that a rank which is known to be slow is therefore late.
fn follows_from_slowness(detection: &Detection, found: &[Detection]) -> bool {
    let FindingFacts::LateRank { rank, ref longer_part, .. } = detection.facts else {
        return false;
    };
    let is_work = |part: &Part| {
        matches!(part.kind, PartKind::Superkernel | PartKind::Node | PartKind::Kernel)
    };
    let is_its_slowness =
        |it: &Detection| it.facts.kind() == FindingKind::SlowRank && it.place.rank == Some(rank);
    longer_part.as_ref().is_none_or(is_work) && found.iter().any(is_its_slowness)
}

fn is_late_by_habit(row: &CollectiveRow, collectives: usize, error_ns: u64) -> bool {
    let habit = &row.habit;
    let times_last = habit.lags.count();
    let lag_ns = habit.lags.median();
    let is_long = lag_ns > (LEAST_NS + error_ns as f64).max(habit.lead_in_ns * SLOW_SHARE);
    if !is_long || row.last_share < 0.75 || times_last < HABIT {
        return false;
    }
    let candidates = (habit.ranks * collectives) as f64;
    let is_unlikely = chance(times_last, row.count, habit.ranks) * candidates < CHANCE;
    let is_steady = times_last == row.count && lag_ns >= STEADY_DEVIATIONS * habit.lags.mad();
    is_unlikely || is_steady
}

/// A bound on the chance that one of so many equal ranks is last that often: Chernoff's.
fn chance(times_last: u64, occurrences: u64, ranks: usize) -> f64 {
    let fair = 1.0 / ranks as f64;
    let seen = times_last as f64 / occurrences as f64;
    let term = |seen: f64, fair: f64| if seen > 0.0 { seen * (seen / fair).ln() } else { 0.0 };
    let divergence = term(seen, fair) + term(1.0 - seen, 1.0 - fair);
    (-divergence * occurrences as f64).exp()
}
