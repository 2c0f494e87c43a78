//! Each model's steps, and the work that is in none.

use std::cmp::Reverse;

use skprof_analysis::{Level, ModelRow, Summary};
use skprof_formats::units::{counted, percent, ratio, time};

use super::overview::PLAIN;
use crate::cli::table::{DIM, Screen, clip};

const MODELS: usize = 3;

pub fn models(screen: &mut Screen, summary: &Summary) {
    let mut models: Vec<_> = summary.models.iter().collect();
    // Graphs lead, and then what took longest.
    models.sort_by_key(|model| (model.model == "eager", Reverse(model.times.total_ns)));
    for model in models.iter().take(MODELS) {
        screen.paragraph((PLAIN, ""), PLAIN, &times(model, summary.level));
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

fn times(model: &ModelRow, level: Level) -> String {
    let mut text = format!("Model {}: {}", clip(&model.model, 40), counted(model.steps, "step"));
    if let (Some(p50_ns), Some(max_ns)) = (model.times.p50_ns, model.times.max_ns) {
        text += &format!(
            " of {}, p50 {}, max {}, {} of it in {}s",
            counted(model.launches_per_step, "launch"),
            time(p50_ns),
            time(max_ns as f64),
            percent(model.busy_share),
            level.label(),
        );
    }
    text
}

/// The budget of the mean step, and the period.
fn budget(model: &ModelRow, level: Level) -> Option<String> {
    let budget = model.budget;
    let [compute, communication, unseen] =
        [budget.compute_ns, budget.communication_ns, budget.unseen_ns]
            .map(|ns| time(ratio(ns as f64, model.whole_steps as f64)));
    // The profiler sees every task, and a recording only the superkernels.
    let rest = if level == Level::Kernel { "idle" } else { "unseen" };
    let mut text =
        format!("mean {compute} compute + {communication} communication + {unseen} {rest}");
    if let Some(period_ns) = model.period.p50_ns {
        text += &format!("; period p50 {}", time(period_ns));
    }
    (model.whole_steps > 0).then_some(text)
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
