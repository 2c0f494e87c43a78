//! Steps in which no superkernel ran for a while.

use std::collections::BTreeMap;

use skprof_formats::units::ratio;

use super::{Detection, FindingFacts};
use crate::explain::{LongSteps, RankSteps};
use crate::{FindingPlace, PartKind, Rank, SlowStep, StepCauseKind};

/// One detection for each model and each sort of stall. `steps` has the worst first.
pub fn stalls(steps: &[SlowStep], ranks: &[RankSteps]) -> Vec<Detection> {
    let mut groups = BTreeMap::<_, BTreeMap<Rank, Vec<&SlowStep>>>::new();
    for step in steps.iter().filter(|step| is_stall(step)) {
        let is_inside = step.cause.kind == StepCauseKind::Gap;
        let of_ranks = groups.entry((&step.model, is_inside)).or_default();
        of_ranks.entry(step.group).or_default().push(step);
    }
    // Ranks that are not known to keep in step may all show one stall, so the worst stands for them.
    let worst = |of_ranks: BTreeMap<Rank, Vec<&SlowStep>>| {
        let each = of_ranks.values().map(|own| detection(own, unlisted(own[0], steps, ranks)));
        each.max_by_key(|it| it.stake_ns)
    };
    groups.into_values().filter_map(worst).collect()
}

/// A slow launch is an outlier. A rank that waits, is idle or runs a prefill has not stalled.
fn is_stall(step: &SlowStep) -> bool {
    let cause = &step.cause;
    step.stands_out
        && cause.kind != StepCauseKind::Launch
        && !cause.is_spread
        && cause.profiled.as_ref().is_none_or(|part| part.kind != PartKind::Communication)
        && !cause.may_be_idle
        && !cause.is_other_work()
}

/// The long steps of a stall's model that are not among the `listed`, times the share of the listed
/// that are stalls. Nothing like that is known of the time between steps, which may be idle.
fn unlisted(stall: &SlowStep, listed: &[SlowStep], ranks: &[RankSteps]) -> LongSteps {
    let is_inside = |step: &SlowStep| step.cause.kind != StepCauseKind::BetweenSteps;
    let rank = ranks.iter().find(|it| it.rank == stall.rank).filter(|_| is_inside(stall));
    let Some(all) = rank.and_then(|it| it.long_steps.get(&stall.model)) else {
        return LongSteps::default();
    };
    let listed = listed.iter().filter(|it| {
        (&it.model, it.group) == (&stall.model, stall.group) && it.stands_out && is_inside(it)
    });
    let listed_count = listed.clone().count() as u64;
    let stall_share =
        ratio(listed.clone().filter(|it| is_stall(it)).count() as f64, listed_count as f64);
    let listed_ns: f64 = listed.map(|it| it.cause.excess_ns).sum();
    let count = (all.count.saturating_sub(listed_count) as f64 * stall_share).round() as u64;
    let excess_ns =
        if count > 0 { (all.excess_ns - listed_ns).max(0.0) * stall_share } else { 0.0 };
    LongSteps { count, excess_ns }
}

fn detection(steps: &[&SlowStep], unlisted: LongSteps) -> Detection {
    let worst = steps[0];
    let listed_ns: f64 = steps.iter().map(|step| step.cause.excess_ns).sum();
    Detection {
        facts: FindingFacts::Stall {
            count: steps.len() as u64 + unlisted.count,
            is_estimate: unlisted.count > 0,
            worst: Box::new(worst.clone()),
        },
        stake_ns: (listed_ns + unlisted.excess_ns) as u64,
        place: FindingPlace {
            superkernel: Some(worst.cause.superkernel),
            model: Some(worst.model.clone()),
            launch: Some(worst.cause.launch),
            rank: Some(worst.rank),
            ..FindingPlace::default()
        },
        alike: 0,
        savings: Vec::new(),
    }
}
