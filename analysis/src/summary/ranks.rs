//! Which rank is slow, and in which family.
//!
//! Ranks are compared by their superkernels' medians, so that neither one outlier nor a longer
//! recording makes a rank look slow. And they are compared like with like, model by model and shape
//! by shape, so that neither does a larger share of the work.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use skprof_formats::units::ratio;

use super::jitter::Jitter;
use super::pool::Pool;
use super::rows::{RankFamily, RankRow, tidy};
use crate::input::{Shapes, TaskKernel};
use crate::measure::Distribution;
use crate::measure::naming::is_collective;

/// Of fewer launches, the median is as far off as any outlier among them.
const LEAST_LAUNCHES: u64 = 3;

/// What the launches of each rank cost.
#[derive(Default)]
pub struct RankCosts {
    models: FxHashMap<String, usize>,
    /// Numbers the profiler's shapes. Where there are none, a name stands in.
    variants: FxHashMap<(Shapes, Option<String>), usize>,
    ranks: Vec<BTreeMap<Likeness, Cost>>,
    families: FxHashMap<usize, FamilyTraits>,
}

/// What all ranks show of a family.
#[derive(Default)]
struct FamilyTraits {
    jitter: Jitter,
    may_hide_collective: bool,
}

/// What launches must share to be compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    family: usize,
    variant: Option<usize>,
    model: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    launches: u64,
    /// The time that they would take if each took as long as is typical of it.
    ns: f64,
    longest_ns: u64,
    /// Some of them are of a superkernel that ran too rarely for its median to pass over an outlier.
    has_rare: bool,
}

/// What the median rank's launches of one likeness take.
#[derive(Clone, Copy)]
struct Usual {
    each_ns: f64,
    longest_ns: u64,
}

/// One family on one rank, against the median rank.
#[derive(Default)]
struct Standing {
    all: Cost,
    /// The launches that another rank has too.
    shared: Cost,
    /// The time that those would take on the median rank.
    usual_ns: f64,
    /// The squares of those usual times, added up.
    usual_squares: f64,
    /// The part of its excess that rests on so few launches that it may be an outlier's.
    unsure_ns: f64,
}

impl Cost {
    fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.ns += other.ns;
        self.longest_ns = self.longest_ns.max(other.longest_ns);
        self.has_rare |= other.has_rare;
    }

    fn each_ns(self) -> f64 {
        ratio(self.ns, self.launches as f64)
    }
}

impl Usual {
    /// `None` unless several ranks have such launches.
    fn of(costs: &[Cost]) -> Option<Self> {
        let middle = (costs.len() > 1).then(|| (costs.len() - 1) / 2)?;
        let mut each_ns = Vec::from_iter(costs.iter().map(|cost| cost.each_ns()));
        let mut longest_ns = Vec::from_iter(costs.iter().map(|cost| cost.longest_ns));
        each_ns.sort_by(f64::total_cmp);
        longest_ns.sort_unstable();
        Some(Self { each_ns: each_ns[middle], longest_ns: longest_ns[middle] })
    }

    /// The part of a cost's excess that may be one outlier's.
    fn unsure_ns(self, cost: Cost) -> f64 {
        if cost.launches < LEAST_LAUNCHES {
            (cost.ns - self.each_ns * cost.launches as f64).max(0.0)
        } else if cost.has_rare {
            cost.longest_ns.saturating_sub(self.longest_ns) as f64
        } else {
            0.0
        }
    }
}

impl RankCosts {
    pub fn begin_rank(&mut self) {
        self.ranks.push(BTreeMap::new());
    }

    /// Adds the launch `times` of a superkernel of the rank that was begun last.
    pub fn add(
        &mut self,
        family: usize,
        model: &str,
        kernel: Option<&TaskKernel>,
        times: &Distribution,
    ) {
        if times.count() == 0 || kernel.is_some_and(|kernel| kernel.is_setup) {
            return;
        }
        let variant = kernel.map(|kernel| {
            let name = (!kernel.is_uniform()).then(|| kernel.form.name.clone());
            let next = self.variants.len();
            *self.variants.entry((kernel.form.shapes.clone(), name)).or_insert(next)
        });
        let next = self.models.len();
        let model = Some(*self.models.entry(model.into()).or_insert(next));
        let is_uniform = kernel.is_none_or(TaskKernel::is_uniform);
        let traits = self.families.entry(family).or_default();
        traits.may_hide_collective |= kernel.is_some_and(|kernel| kernel.form.is_superkernel);
        if is_uniform {
            traits.jitter.add(times);
        }
        let typical_ns = if is_uniform { times.median() } else { mean_without_peaks(times) };
        let cost = Cost {
            launches: times.count(),
            ns: typical_ns * times.count() as f64,
            longest_ns: times.max_ns().unwrap_or(0),
            has_rare: times.count() < LEAST_LAUNCHES,
        };
        if let Some(costs) = self.ranks.last_mut() {
            costs.entry(Likeness { family, variant, model }).or_default().add(cost);
        }
    }

    /// Fills in how each rank stands against the median rank.
    pub fn compare(mut self, rows: &mut [RankRow], pool: &Pool) {
        if rows.len() < 2 {
            return;
        }
        self.forget_models_unless_shared();
        let mut peers = BTreeMap::<Likeness, Vec<Cost>>::new();
        for (&likeness, &cost) in self.ranks.iter().flatten() {
            peers.entry(likeness).or_default().push(cost);
        }
        let usual = peers.iter().filter_map(|(&it, costs)| Some((it, Usual::of(costs)?))).collect();
        let mut waits_for_others = vec![false; pool.family_ids.len()];
        for (family, number) in pool.families() {
            waits_for_others[number] = family.operators.iter().any(|name| is_collective(name));
        }
        for (key, member) in &pool.members {
            waits_for_others[key.family] |=
                member.kernel.as_ref().is_some_and(|it| it.form.is_communication);
        }
        for (row, costs) in rows.iter_mut().zip(&self.ranks) {
            let mut most_ns = 0.0;
            for (family, standing) in standings(costs, &usual) {
                let id = &pool.family_ids[family];
                let excess_ns = standing.shared.ns - standing.usual_ns;
                let traits = &self.families[&family];
                let mut family_row = standing.row(id, traits);
                // All ranks leave a collective together, so the one that is long there came early.
                if !waits_for_others[family] {
                    let doubt_ns = traits.jitter.doubt_ns(standing.usual_squares);
                    family_row.certain_excess_ns =
                        (excess_ns - standing.unsure_ns - doubt_ns).max(0.0);
                    row.excess_ns = tidy(row.excess_ns + excess_ns);
                    if excess_ns > most_ns {
                        most_ns = excess_ns;
                        row.slow_family = Some(id.clone());
                    }
                }
                row.families.push(family_row);
            }
        }
    }

    /// Ranks need not number their models alike. An id tells something only if all ranks have it.
    fn forget_models_unless_shared(&mut self) {
        let mut ranks_with = vec![0; self.models.len()];
        for costs in &self.ranks {
            let models: BTreeSet<usize> = costs.keys().filter_map(|it| it.model).collect();
            for model in models {
                ranks_with[model] += 1;
            }
        }
        let ranks = self.ranks.iter().filter(|costs| !costs.is_empty()).count();
        for costs in &mut self.ranks {
            for (mut likeness, cost) in std::mem::take(costs) {
                likeness.model = likeness.model.filter(|&model| ranks_with[model] == ranks);
                costs.entry(likeness).or_default().add(cost);
            }
        }
    }
}

/// One rank's families by number.
fn standings(
    costs: &BTreeMap<Likeness, Cost>,
    usual: &BTreeMap<Likeness, Usual>,
) -> BTreeMap<usize, Standing> {
    let mut standings = BTreeMap::<usize, Standing>::new();
    for (likeness, &cost) in costs {
        let standing = standings.entry(likeness.family).or_default();
        standing.all.add(cost);
        if let Some(usual) = usual.get(likeness) {
            standing.shared.add(cost);
            standing.usual_ns += usual.each_ns * cost.launches as f64;
            standing.usual_squares += usual.each_ns.powi(2) * cost.launches as f64;
            standing.unsure_ns += usual.unsure_ns(cost);
        }
    }
    standings
}

impl Standing {
    fn row(&self, family: &str, traits: &FamilyTraits) -> RankFamily {
        let is_compared = self.usual_ns > 0.0;
        let cost = if is_compared { self.shared } else { self.all };
        RankFamily {
            family: family.into(),
            launches: cost.launches,
            typical_ns: tidy(cost.each_ns()),
            ratio: if is_compared { (cost.ns / self.usual_ns * 1e4).round() / 1e4 } else { 1.0 },
            certain_excess_ns: 0.0,
            may_hide_collective: traits.may_hide_collective,
        }
    }
}

/// The mean of all but the longest tenth. A median of mixed shapes jumps from one to another.
fn mean_without_peaks(times: &Distribution) -> f64 {
    let peaks = if times.count() < LEAST_LAUNCHES { 0 } else { times.count().div_ceil(10) };
    let kept = times.count() - peaks;
    let mut left = kept;
    let mut total_ns = 0.0;
    for (ns, count) in times.values() {
        let taken = count.min(left);
        total_ns += ns as f64 * taken as f64;
        left -= taken;
    }
    total_ns / kept as f64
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
