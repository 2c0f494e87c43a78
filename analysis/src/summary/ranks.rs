//! Which rank is slow, and in which family.
//!
//! Ranks are compared by their superkernels' medians, so that neither one outlier nor a longer
//! recording makes a rank look slow.

use std::collections::BTreeMap;

use super::pool::Pool;
use super::rows::{RankFamily, RankRow, tidy};
use crate::measure::naming::is_collective;
use skprof_formats::units::ratio;

/// One family on one rank.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub launches: u64,
    /// The time that they would take at their superkernels' medians.
    pub ns: f64,
}

/// By family number.
pub type Costs = BTreeMap<usize, Cost>;

/// Fills in how each rank stands against the median rank.
pub fn compare(rows: &mut [RankRow], costs: &[Costs], pool: &Pool) {
    if rows.len() < 2 {
        return;
    }
    let mut typical = vec![Vec::new(); pool.family_ids.len()];
    for (&family, &Cost { launches, ns }) in costs.iter().flatten() {
        typical[family].push(ns / launches as f64);
    }
    typical.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    let mut waits_for_others = vec![false; typical.len()];
    for (family, number) in pool.families() {
        waits_for_others[number] = family.operators.iter().any(|name| is_collective(name));
    }
    for (row, costs) in rows.iter_mut().zip(costs) {
        let mut most_ns = 0.0;
        for (&family, &Cost { launches, ns }) in costs {
            let (id, peers) = (&pool.family_ids[family], &typical[family]);
            let (own_ns, usual_ns) = (ns / launches as f64, peers[(peers.len() - 1) / 2]);
            let excess_ns = (own_ns - usual_ns) * launches as f64;
            // All ranks leave a collective together, so the one that is long there came early.
            if !waits_for_others[family] {
                row.excess_ns = tidy(row.excess_ns + excess_ns);
                if excess_ns > most_ns {
                    most_ns = excess_ns;
                    row.slow_family = Some(id.clone());
                }
            }
            let ratio =
                if usual_ns > 0.0 { (ratio(own_ns, usual_ns) * 1e4).round() / 1e4 } else { 1.0 };
            row.families.push(RankFamily {
                family: id.clone(),
                launches,
                typical_ns: tidy(own_ns),
                ratio,
            });
        }
    }
}

impl RankRow {
    /// The family in which it loses most time.
    pub fn slowest(&self) -> Option<&RankFamily> {
        self.families.iter().find(|it| Some(&it.family) == self.slow_family.as_ref())
    }
}

impl RankFamily {
    /// The time that its launches take beyond the median rank's.
    pub(crate) fn excess_ns(&self) -> f64 {
        (self.typical_ns - ratio(self.typical_ns, self.ratio)) * self.launches as f64
    }
}
