//! The slowest steps with their causes, and one step against the typical one.

use skprof_analysis::{PartKind, Rank, StepDetail, StepPart, Summary};
use skprof_formats::units::{count, counted, time};

use super::overview::{BAD, PLAIN, cell, signed};
use super::room::Room;
use crate::cli::table::{DIM, Screen, clip};

pub fn list(screen: &mut Screen, summary: &Summary, most: usize) {
    if summary.slowest_steps.is_empty() {
        return;
    }
    screen.heading("Slowest steps, against their model's median", "");
    for slow in summary.leading_steps(most) {
        let excess = format!("  {:>8}  ", signed(time(slow.excess_ns)));
        let text =
            format!("{}: {}", name(summary, slow.step, &slow.model, slow.rank), slow.describe());
        screen.paragraph((if slow.stands_out { BAD } else { PLAIN }, &excess), PLAIN, &text);
    }
}

/// A step's number, with its model and rank where there are several.
fn name(summary: &Summary, step: u32, model: &str, rank: Rank) -> String {
    let mut text = format!("Step {step}");
    if summary.models.len() > 1 {
        text += &format!(" of model {}", clip(model, 40));
    }
    if summary.ranks.len() > 1 {
        text += &format!(" on rank {rank}");
    }
    text
}

/// Shows the steps that grew most, each by the parts that differ most from the typical step's.
pub fn details(screen: &mut Screen, summary: &Summary, room: Room) {
    let most = room.parts;
    let growth_ns = |step: &StepDetail| step.parts.iter().map(StepPart::growth_ns).sum::<f64>();
    let mut details = Vec::from_iter(&summary.step);
    details.sort_by(|a, b| growth_ns(b).total_cmp(&growth_ns(a)));
    for detail in details.iter().take(room.steps) {
        let name = name(summary, detail.step, &detail.model, detail.rank);
        let remark = if most < detail.parts.len() { "--top shows more" } else { "" };
        screen.heading(&format!("{name}, against the typical step"), remark);
        screen.table(["growth", "time", "typical", "<launch", "<part"], rows(detail, most));
    }
    if details.len() > room.steps {
        let others = counted((details.len() - room.steps) as u64, "other model");
        screen.line(&[(DIM, &format!("  and the same step of {others}; choose with --model"))]);
    }
}

fn rows(detail: &StepDetail, most: usize) -> Vec<[String; 5]> {
    let parts = &detail.parts;
    let mut places = Vec::from_iter(0..parts.len());
    places.sort_by(|&a, &b| parts[b].growth_ns().abs().total_cmp(&parts[a].growth_ns().abs()));
    let differing = parts.iter().filter(|part| part.growth_ns() != 0.0).count();
    let others =
        places.split_off(if most < parts.len() { most.min(differing) } else { parts.len() });
    places.sort_unstable();

    let of_part = |part: &StepPart| {
        let launch = part.launch.map(|id| id.to_string()).unwrap_or_default();
        row(part.part.total_ns as f64, part.typical_ns, launch, describe(part))
    };
    let mut rows: Vec<_> = places.into_iter().map(|at| of_part(&parts[at])).collect();
    if !others.is_empty() {
        let time_ns = others.iter().map(|&at| parts[at].part.total_ns as f64).sum();
        let typical_ns = others.iter().filter_map(|&at| parts[at].typical_ns).sum();
        let name = format!("the other {}", count(others.len() as u64));
        rows.push(row(time_ns, Some(typical_ns), String::new(), name));
    }
    let (time_ns, typical_ns, name) = match detail.period_ns {
        Some(period_ns) => (period_ns, detail.typical_period_ns, "the period"),
        None => (detail.duration_ns, Some(detail.typical_duration_ns), "the step"),
    };
    rows.push(row(time_ns as f64, typical_ns, String::new(), name.into()));
    rows
}

fn row(time_ns: f64, typical_ns: Option<f64>, launch: String, name: String) -> [String; 5] {
    let growth = signed(time(time_ns - typical_ns.unwrap_or(0.0)));
    [growth, time(time_ns), cell(typical_ns), launch, name]
}

fn describe(step_part: &StepPart) -> String {
    let part = &step_part.part;
    match (part.kind, &step_part.node) {
        (PartKind::Gap, _) if part.name.is_empty() => "the gap before it".into(),
        (PartKind::Gap, _) => format!("the gap before it, with {}", part.name),
        (PartKind::Idle, _) => "idle before it".into(),
        (_, Some(node)) => format!("{}, most in {}", part.describe(), node.describe()),
        (_, None) => part.describe(),
    }
}
