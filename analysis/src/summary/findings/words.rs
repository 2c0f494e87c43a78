//! The one place where findings are put into words.

use skprof_formats::units::{count, counted, percent, ratio, runs, time};

use super::facts::{Detection, FindingFacts};
use crate::input::RankLabel;
use crate::measure::is_collective;
use crate::{CauseKind, CauseRow, CoreKind, Finding, Part, Rank, Summary};

/// Gives a detection its title and its evidence. Names come from the rest of the `summary`.
pub fn finding(detection: Detection, stake_per_step_ns: u64, summary: &Summary) -> Finding {
    Finding {
        kind: detection.facts.kind(),
        title: title(&detection, summary),
        evidence: evidence(&detection, summary) + late_start(&detection.facts),
        advice: None,
        stake_ns: detection.stake_ns,
        stake_per_step_ns,
        place: detection.place,
        facts: detection.facts,
    }
}

fn title(detection: &Detection, summary: &Summary) -> String {
    let operator = detection.place.operator.as_deref().unwrap_or_default();
    let ranks = &detection.place.ranks;
    let model = of_model(detection, summary);
    let lags = if detection.facts.is_late_start() { "starts late" } else { "straggles" };
    match detection.facts {
        FindingFacts::Outlier { count: 1, launch, .. } => format!("Launch {launch} is an outlier"),
        FindingFacts::Outlier { count, .. } => {
            format!("{} of {} are outliers", counted(count, "launch"), family(detection, summary))
        }
        FindingFacts::StragglingCore { kind, core, .. } if !ranks.is_empty() => {
            let ranks = runs(ranks.iter().map(|rank| rank.0));
            format!("{} core {core} {lags} on ranks {ranks}", kind_name(kind))
        }
        FindingFacts::StragglingCore { rank, kind, core, .. } if summary.ranks.len() > 1 => {
            format!("{} core {core} of {} {lags}", kind_name(kind), label(summary, rank))
        }
        FindingFacts::StragglingCore { kind, core, .. } => {
            format!("{} core {core} {lags}", kind_name(kind))
        }
        FindingFacts::StragglingBlock { kind, core, .. } => {
            format!("{} core {core} {lags} in {operator}", kind_name(kind))
        }
        FindingFacts::LongWait { .. } => format!("Long wait before {operator}"),
        FindingFacts::IdleCores { .. } => format!("{operator} leaves most cores idle"),
        FindingFacts::NoOverlap { ref cube_operator, ref vector_operator, .. } => {
            format!("Cube and Vector never overlap: {cube_operator} and {vector_operator}")
        }
        FindingFacts::SlowRank { rank, .. } => {
            format!("Rank {} is slow", label(summary, rank).number_and_origin())
        }
        FindingFacts::LateRank { rank, .. } => format!("Rank {rank} arrives last at collectives"),
        FindingFacts::Stall { count: 1, ref worst, .. }
            if summary.ranks.len() > 1 && worst.other_ranks.is_empty() =>
        {
            format!("Step {}{model} stalled on {}", worst.step, label(summary, worst.rank))
        }
        FindingFacts::Stall { count: 1, ref worst, .. } => {
            format!("Step {}{model} stalled", worst.step)
        }
        FindingFacts::Stall { count, is_estimate: true, .. } => {
            format!("About {}{model} stalled", counted(count, "step"))
        }
        FindingFacts::Stall { count, .. } => format!("{count} of the slowest steps{model} stalled"),
    }
}

fn evidence(detection: &Detection, summary: &Summary) -> String {
    match detection.facts {
        FindingFacts::Outlier {
            count,
            excess_ns,
            launch,
            step,
            duration_ns,
            median_ns,
            ref cause,
        } => {
            let subject = match count {
                1 => "It".into(),
                _ => format!("Together they lost {}. The worst, {launch},", time(excess_ns)),
            };
            let (took, median) = (time(duration_ns as f64), time(median_ns));
            let why = cause.as_ref().map_or(String::new(), growth);
            format!("{subject} took {took} in step {step}, against a median of {median}{why}")
        }
        FindingFacts::StragglingCore { rank, times_last, nodes, lag_ns, .. } => format!(
            "{} ended last in {} of the {} that it ran, and held each up by {} on average",
            if detection.place.ranks.is_empty() {
                "It".into()
            } else {
                format!("On rank {rank} it")
            },
            count(times_last),
            counted(nodes, "node"),
            time(lag_ns),
        ),
        FindingFacts::StragglingBlock { node, times_last, launches, lag_ns, .. } => {
            let what = format!(
                "it ended node {node} last in {} of {}, by {} on average",
                count(times_last),
                counted(launches, "launch"),
                time(lag_ns),
            );
            in_superkernel(detection, summary, &what)
        }
        FindingFacts::LongWait { node, wait_ns, launch_ns } => {
            let what = format!(
                "nothing runs for {} before node {node}, {} of the launch",
                time(wait_ns),
                percent(ratio(wait_ns, launch_ns)),
            );
            in_superkernel(detection, summary, &what)
        }
        FindingFacts::IdleCores { node, node_ns, kind, blocks, cores } => {
            let (took, kind) = (time(node_ns), kind_name(kind));
            let what = format!("node {node} runs for {took} on {blocks} of {cores} {kind} cores");
            in_superkernel(detection, summary, &what)
        }
        FindingFacts::NoOverlap { cube_ns, vector_ns, .. } => {
            let what = format!(
                "they take {} and {}, one after the other, though neither needs the other",
                time(cube_ns),
                time(vector_ns),
            );
            in_superkernel(detection, summary, &what)
        }
        FindingFacts::SlowRank { typical_ns, ratio, .. } => format!(
            "Its launches of {} take {}, {} more than on the median rank",
            family(detection, summary),
            time(typical_ns),
            percent(ratio - 1.0),
        ),
        FindingFacts::LateRank { late_at, collectives, lag_ns, ref longer_part, .. } => format!(
            "It is usually last at {} of {}, by {}{}; {}",
            count(late_at),
            counted(collectives, "collective"),
            time(lag_ns),
            longer_part.as_ref().map_or(String::new(), longer_than_others),
            summary.collectives.as_ref().map_or("", |it| &it.clock),
        ),
        FindingFacts::Stall { count, ref worst, .. } => {
            let subject = match (count, summary.ranks.len()) {
                (1, _) => "It".into(),
                (_, 1) => format!("The worst, step {},", worst.step),
                _ => format!("The worst, step {} of rank {},", worst.step, worst.rank),
            };
            format!("{subject} was {} late: {}", time(worst.excess_ns), worst.describe())
        }
    }
}

fn late_start(facts: &FindingFacts) -> &'static str {
    if facts.is_late_start() {
        "; its blocks are not slow, so something else holds the core, such as another stream"
    } else {
        ""
    }
}

/// As in ` of model 48_1`, if there are several.
fn of_model(detection: &Detection, summary: &Summary) -> String {
    let model = detection.place.model.as_ref().filter(|_| summary.models.len() > 1);
    model.map_or(String::new(), |model| format!(" of model {model}"))
}

fn longer_than_others(part: &Part) -> String {
    let excess = time(part.total_ns as f64);
    format!("; each step, it takes {excess} longer than the others ({})", part.describe())
}

fn growth(cause: &CauseRow) -> String {
    let text = format!("; {} grew by {}", cause.describe(), time(cause.excess_ns));
    if cause.kind == CauseKind::Node && is_collective(&cause.operator) {
        return format!("{text}, which may be a wait for another rank");
    }
    text
}

fn family<'a>(detection: &'a Detection, summary: &'a Summary) -> &'a str {
    summary.family_name(detection.place.family.as_deref().unwrap_or_default())
}

/// Says in which superkernel `what` happens, and in how many like it.
fn in_superkernel(detection: &Detection, summary: &Summary, what: &str) -> String {
    let id = detection.place.superkernel.unwrap_or_default();
    let model = of_model(detection, summary);
    let mut text = format!("In superkernel {id}{model} {what}");
    if detection.alike > 0 {
        text += &format!("; likewise in {} of its family", counted(detection.alike, "other"));
    }
    text
}

fn label(summary: &Summary, rank: Rank) -> RankLabel {
    let row = summary.ranks.iter().find(|row| row.rank == rank);
    RankLabel { rank, origin: row.and_then(|row| row.origin.clone()) }
}

fn kind_name(kind: CoreKind) -> &'static str {
    match kind {
        CoreKind::Cube => "Cube",
        CoreKind::Vector => "Vector",
    }
}
