//! Where the evidence for what the summary says is to be seen.

use crate::report::catalog::{Catalog, Target, address};
use crate::summary::StepName;
use crate::{
    CoreId, CoreKind, Finding, FindingFacts, LaunchFate, NodeRow, SlowRow, SlowStep,
    SnapshotReason, StepCauseKind, Summary, SuperkernelRow,
};

/// The step that the page opens on, if one is of more interest than the typical one.
pub fn first_step(summary: &Summary) -> Option<StepName> {
    let first_model = super::overview::leading_models(summary).first().copied();
    let is_telling =
        |step: &&SlowStep| step.stands_out || first_model.is_some_and(|it| it.model == step.model);
    let mut candidates = summary.leading_steps(1).into_iter().chain(&summary.slowest_steps);
    let slowest = candidates.find(is_telling).map(SlowStep::name);
    step_of_opening(summary).or(slowest)
}

/// The step that saved a snapshot, or in which the device stopped.
pub fn step_of_opening(summary: &Summary) -> Option<StepName> {
    if let Some(step) = saving_step(summary) {
        return Some(step.name());
    }
    let unfinished = summary.unfinished.iter().find(|it| it.fate != LaunchFate::CutOff);
    let unfinished = unfinished.and_then(|it| Some(StepName::new(it.rank, &it.model, it.step?)));
    let stop = summary.stops.first();
    unfinished.or(stop.map(|it| StepName::new(it.rank, &it.model, it.step)))
}

/// The launch that grew in that step, or that did not end.
pub fn of_opening(catalog: &Catalog) -> Option<Target> {
    let summary = &catalog.summary;
    if let Some(step) = saving_step(summary) {
        return of_slow_step(catalog, step);
    }
    let unfinished = summary.unfinished.iter().find(|it| it.fate != LaunchFate::CutOff)?;
    Some(Target {
        sk: catalog.find(&unfinished.model, unfinished.superkernel, None).map(address),
        node: unfinished.node,
        core: unfinished.cores.first().copied(),
        ..Target::of_launch(unfinished.launch?)
    })
}

fn saving_step(summary: &Summary) -> Option<&SlowStep> {
    match &summary.snapshot.as_ref()?.reason {
        SnapshotReason::SlowStep { explanation, .. } => explanation.as_deref(),
        _ => None,
    }
}

/// The launch that grew, if that is the cause.
pub fn of_slow_step(catalog: &Catalog, step: &SlowStep) -> Option<Target> {
    let cause = &step.cause;
    (cause.kind == StepCauseKind::Launch).then(|| Target {
        sk: catalog.find(&step.model, cause.superkernel, None).map(address),
        node: cause.node.as_ref().map(|it| it.node),
        ..Target::of_launch(cause.launch)
    })
}

pub fn of_slow_launch(catalog: &Catalog, row: &SlowRow) -> Target {
    Target {
        sk: catalog.find(&row.model, row.superkernel, Some(&row.family)).map(address),
        node: row.cause.as_ref().map(|it| it.node),
        ..Target::of_launch(row.launch)
    }
}

pub fn step_of_finding(finding: &Finding) -> Option<StepName> {
    match &finding.facts {
        FindingFacts::Stall { worst, .. } => Some(worst.name()),
        _ => None,
    }
}

/// `None` if it is about a step, or about whole ranks.
pub fn of_finding(catalog: &Catalog, finding: &Finding) -> Option<Target> {
    let place = &finding.place;
    let row = match finding.facts {
        FindingFacts::StragglingCore { kind, core, .. } => where_it_shows(catalog, kind, core),
        FindingFacts::Stall { .. }
        | FindingFacts::SlowRank { .. }
        | FindingFacts::LateRank { .. } => None,
        _ => catalog.find(place.model.as_ref()?, place.superkernel?, place.family.as_deref()),
    }?;
    Some(Target {
        on: place.launch.map(|it| it.rank()).or(place.rank),
        launch: place.launch,
        node: place.node,
        core: place.core,
        ..Target::of(row)
    })
}

/// The superkernel with the longest node that a core straggles in. Nodes are pooled over ranks, and
/// among many one rank's straggler is lost; then it is a long node that runs on all cores.
fn where_it_shows(catalog: &Catalog, kind: CoreKind, core: CoreId) -> Option<&SuperkernelRow> {
    let clarity = |node: &NodeRow| {
        let side = if kind == CoreKind::Cube { &node.cube } else { &node.vector };
        side.as_ref().map(|it| (it.straggler == core, it.blocks, node.times.total_ns))
    };
    catalog.superkernels().max_by_key(|row| row.stats.nodes.iter().filter_map(clarity).max())
}
