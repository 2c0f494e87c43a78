//! The steps of a comparison, which lead its screen.

use anstyle::AnsiColor;
use skprof_analysis::{Measure, StepChange, StepTimes, TimeChange, Verdict};
use skprof_formats::units::counted;

use super::words::{interval, known_time, percent_of, remarks, signed_percent, style};
use crate::cli::table::{BOLD, DIM, Screen};

/// With more models, each gets only the line of its verdict.
const MOST_MODELS_IN_FULL: usize = 3;

pub(super) fn print(screen: &mut Screen, steps: &[StepChange], top: usize) {
    screen.line(&[]);
    let Some(first) = steps.first() else {
        return screen.line(&[(BOLD, "No step is compared: no model is clearly in both runs.")]);
    };
    headline(screen, first, steps);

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

/// The most pressing verdict, which `first` has.
fn headline(screen: &mut Screen, first: &StepChange, steps: &[StepChange]) {
    let verdict = first.change.verdict;
    let mut text = String::from(match verdict {
        Verdict::Regressed => "The step regressed",
        Verdict::Beneficial => "The step got faster",
        Verdict::Neutral => "The step is about the same",
        _ => "The step has too little evidence for a verdict",
    });
    if steps.len() > 1 {
        let alike = steps.iter().filter(|step| step.change.verdict == verdict).count();
        text += &format!(" in {alike} of {}", counted(steps.len() as u64, "model"));
    }
    if verdict != Verdict::Regressed && steps.iter().any(StepChange::hides_longer_period) {
        text += ", but the period grew";
        return screen.line(&[(AnsiColor::Yellow.on_default().bold(), &text)]);
    }
    screen.line(&[(style(verdict), &text)]);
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
