//! What the page needs before all else: its first screen, and which sections it has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use skprof_formats::units::runs;

use super::filter::flags;
use super::targets;
use super::{fit, joined, rows, verdict};
use crate::arguments::shell_word;
use crate::error::Failure;
use crate::report::catalog::{Catalog, Target};
use crate::view::Subject;
use crate::{
    FamilyRow, Finding, Loss, ModelRow, Part, PartKind, SlowRow, SlowStep, Summary, SuperkernelRow,
};

const MOST_MODELS: usize = 16;
const MOST_PARTS: usize = 48;
/// What is shown before the reader asks for more.
const LEADING_STEPS: usize = 3;
const LEADING_FINDINGS: usize = 4;
/// The operators that get a colour, and the families in which those should differ.
const COLOURED_OPERATORS: usize = 256;
const COLOURED_FAMILIES: usize = 128;
/// A longer list of inputs gets a placeholder, since a command that is cut short would be wrong.
const MOST_ARGUMENT_BYTES: usize = 2048;

pub fn overview(subject: &Subject) -> Result<Value, Failure> {
    let catalog = &*Catalog::of(subject)?;
    let summary = &*catalog.summary;
    let comparison = subject.comparison(&())?;
    let socs = BTreeSet::from_iter(summary.ranks.iter().filter_map(|it| it.soc.as_deref()));
    let rank_families = rows::rank_families(summary).into_iter().map(|id| catalog.operators(id));
    let mut overview = fit(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "filter": flags(&subject.filter),
        "level": summary.level,
        "socs": socs,
        "ranks": Vec::from_iter(summary.ranks.iter().map(|it| it.rank)),
        "leading_ranks": catalog.leading_ranks(),
        "totals": totals(summary),
        "complete": summary.complete,
        "estimated": summary.estimated,
        "shares_from_whole_steps": summary.shares_from_whole_steps,
        "earlier_runs": summary.earlier_runs,
        "setup": summary.setup,
        "losses": losses(summary),
        "cautions": summary.cautions,
        "opening": opening(catalog),
        "models": Vec::from_iter(leading_models(summary).iter().map(|it| model(catalog, it))),
        "slowest_steps": slowest_steps(catalog),
        "first_step": targets::first_step(summary),
        "findings": findings(catalog),
        "findings_left_out": summary.findings_left_out,
        "slowest": Vec::from_iter(summary.slowest.iter().map(|it| slow_launch(catalog, it))),
        "first_inside": pointed_at(subject, catalog)?.into_iter().find(|it| it.sk.is_some()),
        "saved_launch": subject.launch,
        "colours": colours(catalog),
        "rank_families": Vec::from_iter(rank_families),
        "collectives": collectives(summary),
        "verdict": comparison.map(|it| verdict::verdicts(subject, &it)).transpose()?,
        "sweep": subject.sweep.as_ref().map(|it| joined(&**it, json!({ "notes": it.notes() }))),
    }));
    let arguments = Some(&*subject.input_arguments).filter(|it| it.len() <= MOST_ARGUMENT_BYTES);
    overview["inputs"] = arguments.unwrap_or("INPUT").into();
    overview["folder"] = folder(subject).into();
    Ok(overview)
}

/// Where the inputs' paths hold, unless they hold anywhere.
fn folder(subject: &Subject) -> Option<String> {
    let is_needed =
        subject.run.path().is_relative() || subject.run.files().any(|it| it.is_relative());
    let folder = std::env::current_dir().ok().filter(|_| is_needed)?;
    Some(shell_word(folder.to_str()?)).filter(|it| it.len() <= MOST_ARGUMENT_BYTES)
}

/// Graphs lead, and then what took longest.
pub fn leading_models(summary: &Summary) -> Vec<&ModelRow> {
    let mut models = summary.models_in_order();
    models.truncate(MOST_MODELS);
    models
}

/// All that the overview and the verdict link to inside superkernels, the most telling first.
pub fn pointed_at(subject: &Subject, catalog: &Catalog) -> Result<Vec<Target>, Failure> {
    let summary = &catalog.summary;
    let (late, ordinary): (Vec<_>, Vec<_>) =
        summary.slowest_steps.iter().partition(|step| step.stands_out);
    let of_step = |step| targets::of_slow_step(catalog, step);
    let leaders = summary.families.iter().filter_map(|family| catalog.leader(&family.id));
    let mut all = Vec::from_iter(subject.launch.map(Target::of_launch));
    all.extend(targets::of_opening(catalog));
    all.extend(verdict::explaining_targets(subject)?);
    all.extend(late.into_iter().filter_map(of_step));
    all.extend(summary.findings.iter().filter_map(|it| targets::of_finding(catalog, it)));
    all.extend(leaders.take(MOST_PARTS).map(Target::of));
    all.extend(summary.slowest.iter().map(|it| targets::of_slow_launch(catalog, it)));
    all.extend(ordinary.into_iter().filter_map(of_step));
    Ok(all)
}

fn totals(summary: &Summary) -> Value {
    json!({
        "records": summary.records,
        "launches": summary.launches,
        "partial_launches": summary.partial_launches,
        "superkernels": summary.superkernels.len(),
        "models": summary.models.len(),
        "ranges": summary.ranges.as_ref().map_or(0, Vec::len),
        "scope_breaks": summary.scope_breaks.len(),
    })
}

/// One for each cause. One setting serves all ranks, so it is that of the rank which needs most.
fn losses(summary: &Summary) -> Vec<Value> {
    let mut by_cause = BTreeMap::<_, Vec<&Loss>>::new();
    for loss in &summary.losses {
        by_cause.entry(loss.cause).or_default().push(loss);
    }
    let row = |losses: &Vec<&Loss>| {
        let neediest = losses.iter().rev().max_by_key(|loss| loss.suggested_slot_kib)?;
        Some(json!({
            "ranks": runs(losses.iter().map(|loss| loss.rank.0)),
            "is_shared": losses.len() > 1,
            "rank": neediest.rank,
            "message": neediest.message,
            "remedy": neediest.remedy,
        }))
    };
    by_cause.values().filter_map(row).collect()
}

fn opening(catalog: &Catalog) -> Option<Value> {
    let summary = &catalog.summary;
    let more = json!({
        "is_snapshot": summary.snapshot.is_some(),
        "step": targets::step_of_opening(summary),
        "inside": targets::of_opening(catalog),
    });
    Some(joined(summary.opening()?, more))
}

fn model(catalog: &Catalog, model: &ModelRow) -> Value {
    let account = model.account.as_ref().map(|account| {
        let mut parts = Vec::from_iter(&account.parts);
        parts.sort_by_key(|part| Reverse(part.total_ns.unsigned_abs()));
        let smaller = parts.split_off(parts.len().min(MOST_PARTS));
        let mut parts = Vec::from_iter(parts.iter().map(|it| part(catalog, &model.model, it)));
        if !smaller.is_empty() {
            let total_ns = smaller.iter().fold(0, |sum, it| it.total_ns.saturating_add(sum));
            parts.push(json!({ "kind": "rest", "words": "smaller parts", "total_ns": total_ns }));
        }
        joined(account, json!({ "parts": parts }))
    });
    joined(model, json!({ "account": account }))
}

fn part(catalog: &Catalog, model: &str, part: &Part) -> Value {
    let family = part.family.as_deref();
    let is_ours = |row: &&SuperkernelRow| row.model == model && row.stats.launches > 0;
    json!({
        "kind": part.kind,
        "words": part.describe(),
        "total_ns": part.total_ns,
        "operators": family.filter(|_| part.kind == PartKind::Superkernel).map(|it| catalog.operators(it)),
        "inside": family.and_then(|it| catalog.members(it).find(is_ours)).map(Target::of),
    })
}

fn slowest_steps(catalog: &Catalog) -> Vec<Value> {
    let leading = catalog.summary.leading_steps(LEADING_STEPS);
    let row = |step: &SlowStep| {
        let more = json!({
            "excess_ns": step.excess_ns,
            "stands_out": step.stands_out,
            "may_be_idle": step.cause.may_be_idle,
            "leads": leading.iter().any(|it| std::ptr::eq(*it, step)),
            "words": step.describe(),
            "inside": targets::of_slow_step(catalog, step),
        });
        joined(step.name(), more)
    };
    catalog.summary.slowest_steps.iter().map(row).collect()
}

fn findings(catalog: &Catalog) -> Vec<Value> {
    let leading = catalog.summary.leading_findings(LEADING_FINDINGS);
    let row = |finding: &Finding| {
        let more = json!({
            "leads": leading.iter().any(|it| std::ptr::eq(*it, finding)),
            "step": targets::step_of_finding(finding),
            "inside": targets::of_finding(catalog, finding),
        });
        joined(finding, more)
    };
    catalog.summary.findings.iter().map(row).collect()
}

fn slow_launch(catalog: &Catalog, row: &SlowRow) -> Value {
    let family = || catalog.summary.family_name(&row.family).to_owned();
    let cause = row.cause.as_ref().map_or_else(family, |cause| cause.describe());
    let wait = row.waited_for.map(|rank| format!("a wait for rank {rank}, in "));
    let words = wait.unwrap_or_default() + &cause;
    joined(row, json!({ "words": words, "inside": targets::of_slow_launch(catalog, row) }))
}

/// The costliest operators, and families as their places in that list.
fn colours(catalog: &Catalog) -> Value {
    let summary = &catalog.summary;
    let names =
        Vec::from_iter(summary.operators.iter().take(COLOURED_OPERATORS).map(|it| &it.name));
    let places = |family: &FamilyRow| {
        let operators = catalog.operators(&family.id).into_iter();
        BTreeSet::from_iter(
            operators.filter_map(|(name, _)| names.iter().position(|it| **it == name)),
        )
    };
    let families = Vec::from_iter(summary.families.iter().take(COLOURED_FAMILIES).map(places));
    json!({ "operators": names, "families": families })
}

fn collectives(summary: &Summary) -> Option<Value> {
    let collectives = summary.collectives.as_ref()?;
    Some(json!({
        "clock": collectives.clock,
        "ranks": collectives.ranks.len(),
        "rows": collectives.rows.len(),
        "sampled": collectives.sampled,
        "unmatched": collectives.unmatched,
    }))
}
