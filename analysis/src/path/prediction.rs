//! What the changes that a user supposes would do to the mean step.

use rustc_hash::FxHashMap;
use skprof_formats::data::{NodeId, Rank, SuperkernelKey};
use skprof_formats::units::ratio;

use super::activity::Activity;
use super::forecast::Change;
use super::joint::{JointStep, RankStep};
use crate::measure::naming::SUPERKERNEL;
use crate::summary::rows::tidy;
use crate::{Error, ErrorKind, Level, ModelRow, PartKind, Prediction, Summary, WhatIf};

/// The other reading of overlap is shown if its prediction differs by this share.
const NOTABLE_DIFFERENCE: f64 = 0.05;

/// The changes that a user supposes, and whether each has met its operator.
pub struct SupposedOperators<'a> {
    changes: &'a [WhatIf],
    are_found: Vec<bool>,
}

impl<'a> SupposedOperators<'a> {
    pub fn new(changes: &'a [WhatIf]) -> Self {
        Self { changes, are_found: vec![false; changes.len()] }
    }

    /// `waiting` has the same steps with overlap read as waiting, where that is in doubt.
    pub fn predict(
        &mut self,
        model: Option<&ModelRow>,
        steps: &[JointStep],
        waiting: Option<&[JointStep]>,
    ) -> Prediction {
        let mean = |ns: &dyn Fn(&JointStep) -> u64| {
            tidy(steps.iter().map(|it| ns(it) as f64).sum::<f64>() / steps.len() as f64)
        };
        let step_ns =
            mean(&|it| it.0[0].logged.step.span.duration_ns() + it.0[0].logged.known_before_ns());
        let found_before = std::mem::replace(&mut self.are_found, vec![false; self.changes.len()]);
        let change_ns = self.mean_shift_ns(steps);
        let applies = self.are_found.contains(&true);
        for (is_found, was_found) in self.are_found.iter_mut().zip(found_before) {
            *is_found |= was_found;
        }
        let differs = |&ns: &f64| (ns - change_ns).abs() > change_ns.abs() * NOTABLE_DIFFERENCE;
        Prediction {
            what_if: self.changes.to_vec(),
            applies,
            period_ns: steps[0].0[0].logged.step.period_ns.map(|_| mean(&JointStep::length_ns)),
            step_ns,
            new_step_ns: tidy(step_ns + change_ns),
            change_ns,
            also_runs_unseen: model.is_some_and(|it| {
                self.changes.iter().any(|change| runs_unseen(it, &change.operator))
            }),
            change_if_overlap_is_waiting_ns: waiting
                .map(|it| self.mean_shift_ns(it))
                .filter(differs),
        }
    }

    fn mean_shift_ns(&mut self, steps: &[JointStep]) -> f64 {
        let mut shares = FxHashMap::<(Rank, SuperkernelKey, Option<NodeId>), f64>::default();
        let mut change = |rank: &RankStep, activity: &Activity, work_ns: u64| {
            if work_ns == 0 {
                return Change::default();
            }
            let place = (rank.logged.step.rank, rank.key(activity), activity.node());
            let share = shares.entry(place).or_insert_with(|| self.share(&rank.operator(activity)));
            Change { delay_ns: 0.0, work_ns: *share * work_ns as f64 }
        };
        let total_ns: f64 = steps.iter().map(|step| step.shift_ns(&mut change)).sum();
        // Adding zero turns a negative zero into the ordinary one.
        tidy(ratio(total_ns, steps.len() as f64)) + 0.0
    }

    /// What all the changes together add to an operator's time, as a share of it.
    fn share(&mut self, operator: &str) -> f64 {
        let mut factor = 1.0;
        for (change, is_found) in self.changes.iter().zip(&mut self.are_found) {
            if change.operator.eq_ignore_ascii_case(operator) {
                factor *= 1.0 + change.change;
                *is_found = true;
            }
        }
        factor - 1.0
    }

    /// Fails if an operator ran in no step, since "no gain" would then be a wrong answer.
    pub fn check(&self, summary: &Summary) -> Result<(), Error> {
        let Some(at) = self.are_found.iter().position(|&is_found| !is_found) else { return Ok(()) };
        let operator = &self.changes[at].operator;
        let cause = format!("no whole step has a time for the operator {operator}");
        let wanted = operator.to_lowercase();
        let remedy = if summary.models.iter().any(|model| runs_unseen(model, operator)) {
            "it is not fused, so give the profiler's output of the same run too".into()
        } else {
            let names = summary.operators.iter().map(|it| &*it.name);
            let alike: Vec<_> =
                names.filter(|it| it.to_lowercase().contains(&wanted)).take(3).collect();
            match alike[..] {
                [] if summary.level == Level::Kernel && summary.operators.iter().any(|it| it.name == SUPERKERNEL) => {
                    "if it is fused, the profiler cannot see it, so give a recording of the same run too".into()
                }
                [] => "take one from `skprof summary --by operator`".into(),
                _ => format!("give its whole name, such as {}", alike.join(" or ")),
            }
        };
        Err(Error::new(ErrorKind::Options, cause).with_remedy(remedy))
    }
}

/// Whether the graph has an operator in a gap, or between steps.
fn runs_unseen(model: &ModelRow, operator: &str) -> bool {
    let parts = model.account.iter().flat_map(|account| &account.parts);
    let unseen = parts.filter(|part| matches!(part.kind, PartKind::Gap | PartKind::BetweenSteps));
    let names = unseen.flat_map(|part| part.name.split('+'));
    names.filter_map(|name| name.split('*').next()).any(|name| name.eq_ignore_ascii_case(operator))
}
