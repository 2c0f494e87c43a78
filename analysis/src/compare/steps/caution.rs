//! What the verdict on a median leaves unsaid.

use skprof_formats::units::percent;

use super::TimeChange;
use super::rule::LEAST_CHANGE_NS;
use crate::Verdict;
use crate::compare::certainty::LIKE_RUNS_SHARE;

/// A smaller change is not worth another run.
const LEAST_SHARE: f64 = 0.005;
/// The 90th percentile of a few steps is rough, so only so large a rise is mentioned.
const TAIL_SHARE: f64 = 0.25;

pub const OTHER_WORK: &str = "the runs share few operators, so they may not do the same work";

pub const PAIRED_WITHOUT_SHAPES: &str =
    "without shapes, only their ids and order say that the two runs' models have one batch size";

pub const LONGER_PERIOD: &str = "the period grew, so tokens came later, unless the server was idle; \
    record both runs under one steady load";

pub const MORE_LONG_PERIODS: &str = "long periods became more common, which may be stalls, prefills \
    or an idle server; `skprof summary` shows the slow steps";

pub fn cautions(change: &TimeChange, is_same_work: bool) -> Vec<String> {
    let mut cautions = Vec::new();
    if !is_same_work {
        cautions.push(OTHER_WORK.into());
    }
    if is_small_but_steady(change) {
        cautions.push(format!(
            "the change is steady but under {}, which like runs may differ by; \
             repeat both runs and give them to `skprof sweep`",
            percent(LIKE_RUNS_SHARE)
        ));
    }
    if has_longer_tail(change) {
        cautions.push(
            "p90 rose, which the verdict on p50 leaves out; `skprof summary` shows the slow steps"
                .into(),
        );
    }
    cautions
}

fn is_small_but_steady(change: &TimeChange) -> bool {
    let least_ns = LEAST_CHANGE_NS.max(LEAST_SHARE * change.base.p50_ns.unwrap_or(0) as f64);
    change.verdict == Verdict::Neutral
        && change.certainty.is_some_and(|certainty| certainty.excludes_zero())
        && change.change_ns.abs() as f64 >= least_ns
}

fn has_longer_tail(change: &TimeChange) -> bool {
    let (Some(base_ns), Some(new_ns)) = (change.base.p90_ns, change.new.p90_ns) else {
        return false;
    };
    matches!(change.verdict, Verdict::Neutral | Verdict::Beneficial)
        && new_ns as f64 > (1.0 + TAIL_SHARE) * base_ns as f64
}
