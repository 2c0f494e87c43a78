//! Steps in which the device had nothing to do for a while.

use std::collections::BTreeMap;

use super::{Detection, FindingFacts};
use crate::{FindingPlace, SlowStep, StepCauseKind};

/// One detection for each model and each sort of stall. `steps` has the worst first.
pub fn stalls(steps: &[SlowStep]) -> Vec<Detection> {
    let mut groups = BTreeMap::<_, Vec<&SlowStep>>::new();
    for step in steps.iter().filter(|step| is_stall(step)) {
        let is_inside = step.cause.kind == StepCauseKind::Gap;
        groups.entry((&step.model, is_inside)).or_default().push(step);
    }
    groups.into_values().map(|steps| detection(&steps)).collect()
}

/// A slow launch is an outlier, and a server that is idle or runs a prefill has not stalled.
fn is_stall(step: &SlowStep) -> bool {
    let cause = &step.cause;
    step.stands_out
        && cause.kind != StepCauseKind::Launch
        && !cause.may_be_idle
        && !cause.is_other_work()
}

fn detection(steps: &[&SlowStep]) -> Detection {
    let worst = steps[0];
    Detection {
        facts: FindingFacts::Stall { count: steps.len() as u64, worst: Box::new(worst.clone()) },
        stake_ns: steps.iter().map(|step| step.cause.excess_ns).sum::<f64>() as u64,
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
