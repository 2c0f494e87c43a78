//! A server's steps, by phase and batch size.

use std::cmp::Reverse;

use skprof_analysis::{PhaseRow, PhaseSteps, Summary};
use skprof_formats::units::{count, ratio};

use super::overview::{PLAIN, cell, of_all};
use crate::cli::table::Screen;

pub fn table(screen: &mut Screen, summary: &Summary, most: usize) {
    let phases = summary.phases.as_deref().unwrap_or_default();
    if phases.is_empty() {
        screen.heading("No phases", "");
        let why = "They need a capture with clock anchors, and ranges named like `decode batch=8`. \
                   Under `skprof record`, vLLM and SGLang get them from the Python package.";
        return screen.paragraph((PLAIN, "  "), PLAIN, why);
    }
    screen.heading("Steps, by phase and batch size", &of_all(most, phases.len()));
    let titles = [
        "<phase",
        "batch",
        "batches",
        "tokens",
        "host p50",
        "<model",
        "steps",
        "step p50",
        "period p50",
        "p99",
    ];
    screen.table(titles, longest(phases, most).into_iter().flat_map(lines));
}

/// Those that took most time, in their own order.
fn longest(phases: &[PhaseRow], most: usize) -> Vec<&PhaseRow> {
    let total_ns = |phase: &PhaseRow| {
        let on_device =
            phase.models.iter().map(|it| it.times.total_ns).fold(0, u64::saturating_add);
        on_device.max(phase.host.as_ref().map_or(0, |host| host.times.total_ns))
    };
    let mut places: Vec<_> = (0..phases.len()).collect();
    places.sort_by_key(|&at| Reverse(total_ns(&phases[at])));
    places.truncate(most);
    places.sort_unstable();
    places.into_iter().map(|at| &phases[at]).collect()
}

/// A line for each model. Only the first has the cells of the phase.
fn lines(phase: &PhaseRow) -> Vec<[String; 10]> {
    let mut of_models: Vec<_> = phase.models.iter().map(of_model).collect();
    if of_models.is_empty() {
        of_models.push(std::array::from_fn(|_| "-".into()));
    }
    let mut leading = of_phase(phase);
    let line = |[model, steps, step_p50, period_p50, period_p99]: [String; 5]| {
        let [name, size, batches, tokens, host] = std::mem::take(&mut leading);
        [name, size, batches, tokens, host, model, steps, step_p50, period_p50, period_p99]
    };
    of_models.into_iter().map(line).collect()
}

fn of_phase(phase: &PhaseRow) -> [String; 5] {
    let number = |number: Option<u64>| number.map_or("-".into(), count);
    let batches = phase.host.as_ref().map(|host| host.count);
    let mean = |(tokens, batches): (u64, u64)| ratio(tokens as f64, batches as f64).round() as u64;
    [
        phase.phase.clone().unwrap_or_else(|| "(none)".into()),
        number(phase.batch_size.map(u64::from)),
        number(batches),
        number(phase.tokens.zip(batches).map(mean)),
        cell(phase.host.as_ref().and_then(|host| host.times.p50_ns)),
    ]
}

fn of_model(steps: &PhaseSteps) -> [String; 5] {
    [
        steps.model.clone(),
        count(steps.whole_steps),
        cell(steps.times.p50_ns),
        cell(steps.period.p50_ns),
        cell(steps.period.p99_ns),
    ]
}
