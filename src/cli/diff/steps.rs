//! The steps of a comparison, which lead its screen.

use anstyle::AnsiColor;
use skprof_analysis::{Comparison, Headline, Measure, StepChange, StepTimes, TimeChange, remarks};

use super::words::{interval, known_time, percent_of, signed_percent, style};
use crate::cli::table::{BOLD, DIM, Screen};

/// With more models, each gets only the line of its verdict.
const MOST_MODELS_IN_FULL: usize = 3;

pub(super) fn print(screen: &mut Screen, comparison: &Comparison, top: usize) {
    screen.line(&[]);
    let Headline { text, verdict, hides_longer_period } = comparison.headline();
    let steps = &comparison.steps;
    if steps.is_empty() {
        return screen.line(&[(BOLD, &format!("{text}."))]);
    }
    let doubt = AnsiColor::Yellow.on_default().bold();
    screen.line(&[(if hides_longer_period { doubt } else { style(verdict) }, &text)]);

    let shown = &steps[..steps.len().min(top)];
    let is_brief = shown.len() > MOST_MODELS_IN_FULL;
    let titles = [
        "<model",
        "<",
        "<verdict",
        "p50",
        "99% interval",
        "base p50",
        "new p50",
        "base p90",
        "new p90",
        "steps",
    ];
    screen.table(titles, shown.iter().flat_map(|step| lines(step, is_brief)));
    if steps.len() > top {
        let more = format!("  and {} more; see them with --top or --json", steps.len() - top);
        screen.line(&[(DIM, &more)]);
    }

    let reasons = shown.iter().map(|step| (&*step.model, &*step.reason));
    for remark in remarks(reasons, shown.len()) {
        screen.paragraph((DIM, "  "), DIM, &remark);
    }
    let cautions =
        shown.iter().flat_map(|step| step.cautions.iter().map(|it| (&*step.model, &**it)));
    for remark in remarks(cautions, shown.len()) {
        screen.paragraph((DIM, "  "), AnsiColor::Yellow.on_default(), &remark);
    }
}

fn lines(step: &StepChange, is_brief: bool) -> Vec<[String; 10]> {
    let measure = |it: Measure| {
        (it.label().to_owned(), if it == Measure::Period { step.period } else { step.step_time })
    };
    let other = if step.judged == Measure::Period { Measure::StepTime } else { Measure::Period };
    let mut parts = vec![measure(step.judged)];
    if let Some(worst) = step.worst_rank
        && (!is_brief || worst.change.verdict != parts[0].1.verdict)
    {
        parts.push((format!("worst rank {}", both(worst.base_rank, worst.rank)), worst.change));
    }
    if !is_brief {
        let (label, change) = measure(other);
        parts.push((format!("({label})"), change));
    }
    let mut model = both(&step.base_model, &step.model);
    let line = |(label, change)| line(std::mem::take(&mut model), label, change);
    parts.into_iter().map(line).collect()
}

/// An id, or both if the runs differ in it.
fn both<T: PartialEq + std::fmt::Display>(base: T, new: T) -> String {
    if base == new { new.to_string() } else { format!("{base} -> {new}") }
}

fn line(model: String, label: String, change: TimeChange) -> [String; 10] {
    let TimeChange { base, new, change_ns, certainty, verdict, .. } = change;
    let p90 = |side: StepTimes| known_time(side.p90_ns);
    [
        model,
        label,
        verdict.label().into(),
        signed_percent(percent_of(change_ns, new.p50_ns.and(base.p50_ns))),
        interval(certainty, base.p50_ns),
        known_time(base.p50_ns),
        known_time(new.p50_ns),
        p90(base),
        p90(new),
        format!("{}/{}", base.count, new.count),
    ]
}
