//! Steps' parts, added up so that they make the steps' periods exactly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, ScopeId, SuperkernelKey};
use skprof_formats::units::signed;

use super::{Labels, LoggedStep, PartLabel};
use crate::{PartKind, StepAccount};

/// What is known of some steps. Only steps that are alike in this are added up.
///
/// The greater tells more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Basis {
    /// Their logs have the profiler's unfused kernels too.
    pub is_joined: bool,
    pub has_period: bool,
}

/// Some steps of one rank and model, by superkernel. Adding one takes no look at any name.
#[derive(Default)]
pub struct Sheet {
    steps: u64,
    between_ns: Option<i64>,
    costs: FxHashMap<SuperkernelKey, Cost>,
}

#[derive(Default)]
struct Cost {
    gap_ns: u64,
    own_ns: u64,
    compute_ns: u64,
    wanted_launches: u64,
}

impl Sheet {
    pub fn add(&mut self, step: &LoggedStep) {
        self.steps += 1;
        if let Some(ns) = step.between_ns() {
            self.between_ns = Some(self.between_ns.unwrap_or(0).saturating_add(ns));
        }
        for piece in &step.log.pieces {
            let cost = self.costs.entry(piece.key).or_default();
            cost.gap_ns = cost.gap_ns.saturating_add(piece.gap_ns);
            cost.own_ns = cost.own_ns.saturating_add(piece.own_ns);
            cost.compute_ns = cost.compute_ns.saturating_add(piece.compute_ns);
            cost.wanted_launches += u64::from(piece.is_wanted);
        }
    }

    /// How many launches of each superkernel pass the filters.
    pub fn wanted_launches(&self) -> impl Iterator<Item = (SuperkernelKey, u64)> {
        self.costs.iter().map(|(&key, cost)| (key, cost.wanted_launches))
    }

    /// The same under names that all ranks share.
    pub fn named(self, model: ModelIndex, labels: &Labels) -> Account {
        let mut account = Account { steps: self.steps, ..Account::default() };
        if let Some(ns) = self.between_ns {
            account.add(labels.between_steps(model), ns);
        }
        for (key, cost) in self.costs {
            let compute_ns = signed(cost.compute_ns);
            account.add(labels.launch(key), compute_ns);
            let communication = PartLabel::new(PartKind::Communication, "");
            account.add(communication, signed(cost.own_ns) - compute_ns);
            account.add(labels.gap_before(key), signed(cost.gap_ns));
            account.gaps_ns.insert(key.sk_id, cost.gap_ns);
        }
        account
    }
}

/// Some steps of one model, of any ranks.
#[derive(Default)]
pub struct Account {
    steps: u64,
    parts_ns: BTreeMap<PartLabel, i64>,
    /// The gaps before each superkernel.
    gaps_ns: BTreeMap<ScopeId, u64>,
}

impl Account {
    fn add(&mut self, label: PartLabel, ns: i64) {
        if ns != 0 {
            let total_ns = self.parts_ns.entry(label).or_default();
            *total_ns = total_ns.saturating_add(ns);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.steps += other.steps;
        for (label, &ns) in &other.parts_ns {
            self.add(label.clone(), ns);
        }
        for (&id, &ns) in &other.gaps_ns {
            let total_ns = self.gaps_ns.entry(id).or_default();
            *total_ns = total_ns.saturating_add(ns);
        }
    }

    /// The gap before each superkernel, in the mean step.
    pub fn mean_gaps_ns(&self) -> BTreeMap<ScopeId, f64> {
        self.gaps_ns.iter().map(|(&id, &ns)| (id, ns as f64 / self.steps as f64)).collect()
    }

    /// `None` if it has no step.
    pub fn into_row(self, basis: Basis) -> Option<StepAccount> {
        let parts = self.parts_ns.into_iter().filter(|&(_, ns)| ns != 0);
        let mut parts: Vec<_> = parts.map(|(label, ns)| label.with_time(ns)).collect();
        parts.sort_by_key(|part| (part.kind, Reverse(part.total_ns)));
        (self.steps > 0).then(|| StepAccount {
            steps: self.steps,
            is_of_periods: basis.has_period,
            is_joined: basis.is_joined,
            total_ns: parts.iter().map(|part| part.total_ns).fold(0, i64::saturating_add),
            parts,
        })
    }
}
