//! The verdict on each model's step, which needs no superkernel to match.
//!
//! | File | Question |
//! |---|---|
//! | `reading.rs` | How long did each model's whole steps take, on each rank? |
//! | `outline.rs` | What does a model run, and how much of a step does this input see? |
//! | `pairing.rs` | Which model of the base is this one, whatever its id? |
//! | `rule.rs` | Did a time change? |
//! | `tail.rs` | Did slow steps become more common? |
//! | `basis.rs` | Is it the step time or the period that counts? |
//! | `caution.rs` | What does the verdict leave unsaid? |

mod basis;
mod caution;
mod outline;
mod pairing;
mod reading;
mod result;
mod rule;
mod tail;

pub use self::basis::Basis;
pub use self::caution::{LONGER_PERIOD, OTHER_WORK};
use self::caution::{MORE_LONG_PERIODS, PAIRED_WITHOUT_SHAPES, cautions};
pub use self::outline::{Outline, Sight};
use self::pairing::pair;
pub use self::reading::{FirstRuns, ModelSteps, RankSteps, RunSteps, StepReader};
pub use self::result::{Measure, StepChange, StepTimes, TimeChange, WorstRank};
pub use self::rule::{Judgement, Rule, Sample};
use super::{Side, Verdict};

/// How often like runs may get a verdict of change, either way, on any step at all.
const RISK: f64 = 0.01;

/// Judges each pair of models that ran, and that the filter wants on the side that `names` rows.
pub fn compare(base: &RunSteps, new: &RunSteps, names: Side) -> Vec<StepChange> {
    let mut pairs = new.pair_with(base);
    pairs.retain(|(base, new)| if names == Side::Base { base.is_wanted } else { new.is_wanted });
    let tests_of = |(base, new): &(&ModelSteps, &ModelSteps)| {
        Measure::ALL.len() + usize::from(have_worst_rank(base, new))
    };
    let tests: usize = pairs.iter().map(tests_of).sum();
    let rule = Rule::for_single_runs(1.0 - RISK / tests.max(1) as f64);
    let are_several = pairs.len() > 1;
    let judge_pair = |(base, new): (&ModelSteps, &ModelSteps)| {
        let mut step = judge(base, new, rule);
        let lacks_shapes = base.outline.shapes.is_empty() || new.outline.shapes.is_empty();
        if are_several && lacks_shapes && step.change.verdict.is_change() {
            step.cautions.push(PAIRED_WITHOUT_SHAPES.into());
        }
        step
    };
    let mut steps: Vec<_> = pairs.into_iter().map(judge_pair).collect();
    steps.sort_by_key(|step| (step.change.verdict, std::cmp::Reverse(step.change.new.count)));
    steps
}

fn have_worst_rank(base: &ModelSteps, new: &ModelSteps) -> bool {
    base.ranks.len() > 1 || new.ranks.len() > 1
}

fn judge(base: &ModelSteps, new: &ModelSteps, rule: Rule) -> StepChange {
    let [step_time, period] = Measure::ALL.map(|it| time_change(&base.ranks, &new.ranks, it, rule));
    let sight = new.outline.sight_against(&base.outline);
    let base_samples = Measure::ALL.map(|it| RankSteps::pool(&base.ranks, it).1);
    let basis = Basis::of(sight, [step_time.verdict, period.verdict], base_samples);
    let judged = basis.measure();
    let mut change = if judged == Measure::Period { period } else { step_time };
    let mut reason = basis.to_string();

    let worst_rank = worst_rank(base, new, judged, rule);
    // A job is as slow as its slowest rank.
    if change.verdict != Verdict::Regressed
        && worst_rank.is_some_and(|it| it.change.verdict == Verdict::Regressed)
    {
        change.verdict = Verdict::Regressed;
        reason += "; the verdict is that of the slowest rank";
    }
    if change.verdict != Verdict::Regressed
        && judged == Measure::StepTime
        && has_more_slow_steps(base, new, judged)
    {
        change.verdict = Verdict::Regressed;
        reason += "; the verdict is that of p90, since slow steps became more common";
    }
    let is_same_work = new.outline.is_same_work(&base.outline);
    let mut step = StepChange {
        model: new.outline.id.clone(),
        base_model: base.outline.id.clone(),
        judged,
        reason,
        cautions: cautions(&change, is_same_work),
        change,
        step_time,
        period,
        worst_rank,
        is_same_work,
    };
    if step.hides_longer_period() {
        step.cautions.push(LONGER_PERIOD.into());
    } else if change.verdict != Verdict::Regressed
        && step.cautions.is_empty()
        && has_more_slow_steps(base, new, Measure::Period)
    {
        step.cautions.push(MORE_LONG_PERIODS.into());
    }
    step
}

/// Ranks run in step, so the slowest stands for all.
fn has_more_slow_steps(base: &ModelSteps, new: &ModelSteps, measure: Measure) -> bool {
    let slowest = base.slowest_rank(measure).zip(new.slowest_rank(measure));
    slowest.is_some_and(|(base, new)| {
        tail::has_more_slow_steps(base.times(measure), new.times(measure))
    })
}

fn time_change(base: &[RankSteps], new: &[RankSteps], measure: Measure, rule: Rule) -> TimeChange {
    let (base, base_sample) = RankSteps::pool(base, measure);
    let (new, new_sample) = RankSteps::pool(new, measure);
    let Judgement { change_ns, certainty, verdict } = rule.judge(base_sample, new_sample);
    TimeChange { base, new, change_ns: change_ns.unwrap_or(0), certainty, verdict }
}

/// Each run's own slowest rank. Which one that is may change, since ranks wait for each other.
fn worst_rank(
    base: &ModelSteps,
    new: &ModelSteps,
    measure: Measure,
    rule: Rule,
) -> Option<WorstRank> {
    if !have_worst_rank(base, new) {
        return None;
    }
    let base = base.slowest_rank(measure)?;
    let new = new.slowest_rank(measure)?;
    let change = time_change(std::slice::from_ref(base), std::slice::from_ref(new), measure, rule);
    Some(WorstRank { base_rank: base.rank, rank: new.rank, change })
}
