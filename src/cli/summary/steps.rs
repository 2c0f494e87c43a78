//! Each model's steps, and the work that is in none.

use skprof_analysis::{Level, ModelRow, Summary};
use skprof_formats::units::{counted, ratio, time};

use super::overview::{PLAIN, percentiles};
use crate::cli::table::{DIM, Screen, clip};

const MODELS: usize = 3;

pub fn models(screen: &mut Screen, summary: &Summary) {
    let models = summary.models_in_order();
    for model in models.iter().take(MODELS) {
        screen.paragraph((PLAIN, ""), PLAIN, &times(model));
        let remarks: Vec<_> = [budget(model, summary.level), left_out(model, summary)]
            .into_iter()
            .flatten()
            .collect();
        if !remarks.is_empty() {
            screen.paragraph((PLAIN, "  "), PLAIN, &remarks.join("; "));
        }
    }
    if models.len() > MODELS {
        let others = counted((models.len() - MODELS) as u64, "other model");
        screen.line(&[(DIM, &format!("and {others}; choose with --model"))]);
    }
    if let Some(setup) = summary.setup {
        let model =
            summary.superkernels.iter().find(|it| it.stats.setup).map_or("", |it| &it.model);
        let text = format!(
            "Set-up, in no step and no share: {}, {}; see it with --model {model}",
            counted(setup.launches, "launch"),
            time(setup.total_ns as f64),
        );
        screen.paragraph((PLAIN, ""), PLAIN, &text);
    }
}

/// The period, which is the time between tokens, or the step time if no step has one.
fn times(model: &ModelRow) -> String {
    let mut text = format!("Model {}: {}", clip(&model.model, 40), counted(model.steps, "step"));
    if model.whole_steps > 0 {
        let (what, times) = match model.period.p50_ns {
            Some(_) => ("period", &model.period),
            None => ("step time", &model.times),
        };
        let [p50, p90, p99, max] = percentiles(times);
        let launches = counted(model.launches_per_step, "launch");
        text += &format!(" of {launches}; {what} p50 {p50}, p90 {p90}, p99 {p99}, max {max}");
    }
    text
}

/// The step time, and the budget of the mean step.
fn budget(model: &ModelRow, level: Level) -> Option<String> {
    let budget = model.budget;
    let [compute, communication, unseen] =
        [budget.compute_ns, budget.communication_ns, budget.unseen_ns]
            .map(|ns| time(ratio(ns as f64, model.whole_steps as f64)));
    // The profiler sees every task, and a recording only the superkernels.
    let rest = if level == Level::Kernel { "idle" } else { "unseen" };
    let mean = format!("mean {compute} compute + {communication} communication + {unseen} {rest}");
    let p50 = time(model.times.p50_ns?);
    let longest_ns = model.times.max_ns?;
    Some(match model.period.max_ns {
        // After a gap a step has no period, however long it was.
        Some(period_ns) if period_ns < longest_ns => {
            format!("step time p50 {p50}, max {}; {mean}", time(longest_ns as f64))
        }
        Some(_) => format!("step time p50 {p50}; {mean}"),
        None => mean,
    })
}

fn left_out(model: &ModelRow, summary: &Summary) -> Option<String> {
    let longest = model.longest_left_out?;
    let rank =
        if summary.ranks.len() > 1 { format!(" of rank {}", longest.rank) } else { String::new() };
    Some(format!(
        "{} left out as not whole, the longest {} (step {}{rank})",
        counted(model.left_out_steps, "step"),
        time(longest.duration_ns as f64),
        longest.step,
    ))
}
