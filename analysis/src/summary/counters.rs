//! The profiler's pipe ratios and cache misses, averaged over tasks.

use std::collections::BTreeMap;

use crate::{Counter, Counters};

/// A ratio is a share of a task's cycles, so tasks weigh as much as they are long.
#[derive(Clone, Default)]
pub struct CounterMeans {
    /// By counter. Empty while no task has had any.
    sums: Vec<Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    weighted: f64,
    weight: f64,
}

impl CounterMeans {
    pub fn add(&mut self, counters: &Counters, duration_ns: u64) {
        let weight = duration_ns.max(1) as f64;
        for (counter, ratio) in counters.iter() {
            self.count(counter as usize, Sum { weighted: ratio * weight, weight });
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (at, &sum) in other.sums.iter().enumerate() {
            self.count(at, sum);
        }
    }

    fn count(&mut self, at: usize, more: Sum) {
        self.sums.resize(Counter::ALL.len(), Sum::default());
        self.sums[at].weighted += more.weighted;
        self.sums[at].weight += more.weight;
    }

    /// The means that there are, to the three decimals that the profiler gives.
    pub fn means(&self) -> BTreeMap<Counter, f64> {
        let known = Counter::ALL.iter().zip(&self.sums).filter(|(_, sum)| sum.weight > 0.0);
        known
            .map(|(&counter, sum)| (counter, (sum.weighted / sum.weight * 1e3).round() / 1e3))
            .collect()
    }
}
