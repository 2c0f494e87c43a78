//! The comparison with a base run.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::{Value, json};
use skprof_formats::units::{counted, time};

use super::joined;
use crate::compare::words::remarks;
use crate::error::Failure;
use crate::report::catalog::{Catalog, Target, in_runs};
use crate::view::Subject;
use crate::{
    AlikeChanges, ComparedRow, Comparison, NodeChange, Unmatched, Verdict, short_superkernel,
};

const MOST_STEPS: usize = 16;
const MOST_NODES: usize = 64;
/// Of each table of alike changes, the rows whose superkernels a file holds first.
const LEADING_ALIKE: usize = 8;

/// What many rows say alike, as the rows of two tables.
#[derive(Default)]
pub struct Alike {
    pub causes: Vec<(Value, Option<Target>)>,
    pub changed_nodes: Vec<(Value, Option<Target>)>,
}

impl Alike {
    pub fn of(subject: &Subject) -> Result<Arc<Self>, Failure> {
        subject.memo((), || {
            let Some(comparison) = subject.comparison(&())? else { return Ok(Self::default()) };
            let catalog = Catalog::of(subject)?;
            let row = |changes: AlikeChanges<'_>| {
                let inside = target(&catalog, changes.first);
                let inside = inside.map(|it| Target { node: changes.node, ..it });
                let row = json!({
                    "part": changes.part,
                    "operators": catalog.operators(&changes.first.family),
                    "rows": changes.rows,
                    "change_ns": changes.change_ns as f64 / changes.rows as f64,
                    "base_ns": changes.base_ns as f64 / changes.rows as f64,
                    "inside": inside,
                });
                (row, inside)
            };
            Ok(Self {
                causes: comparison.alike_causes().into_iter().map(row).collect(),
                changed_nodes: comparison.alike_hidden_nodes().into_iter().map(row).collect(),
            })
        })
    }
}

/// The verdicts on the steps, and the sizes of the tables.
pub fn verdicts(subject: &Subject, comparison: &Comparison) -> Result<Value, Failure> {
    let alike = Alike::of(subject)?;
    let steps = &comparison.steps[..comparison.steps.len().min(MOST_STEPS)];
    let reasons = steps.iter().map(|step| (&*step.model, &*step.reason));
    let cautions =
        steps.iter().flat_map(|step| step.cautions.iter().map(|it| (&*step.model, &**it)));
    Ok(json!({
        "headline": comparison.headline(),
        "base_path": comparison.base_path.to_string_lossy(),
        "base": comparison.base,
        "new": comparison.new,
        "steps": steps,
        "reasons": remarks(reasons, steps.len()),
        "cautions": remarks(cautions, steps.len()),
        "counts": Verdict::ALL.map(|it| (it, comparison.count(it))),
        "totals": {
            "rows": comparison.rows.len(),
            "causes": alike.causes.len(),
            "changed_nodes": alike.changed_nodes.len(),
            "pooled": comparison.families.len(),
            "unmatched": comparison.unmatched.len(),
        },
    }))
}

/// The superkernels that explain most of the changes.
pub fn explaining_targets(subject: &Subject) -> Result<Vec<Target>, Failure> {
    let alike = Alike::of(subject)?;
    let leading = [&alike.causes, &alike.changed_nodes].map(|it| it.iter().take(LEADING_ALIKE));
    Ok(leading.into_iter().flatten().filter_map(|(_, target)| target.clone()).collect())
}

/// A row's superkernel in the new run, on the row's rank.
pub fn target(catalog: &Catalog, row: &ComparedRow) -> Option<Target> {
    let found = match row.new_ids.first() {
        Some(&id) => catalog.find(&row.model, id, Some(&row.family)),
        // Against an unfused run, a row's family is what it replaced.
        None if row.replaced.is_some() => {
            catalog.superkernels().find(|it| it.model == row.model && it.name == row.name)
        }
        None => {
            catalog.members(&row.family).find(|it| it.model == row.model && it.shapes == row.shapes)
        }
    };
    let node = row.cause.as_ref().and_then(|it| it.node).or(hidden_node(row).map(|it| it.id));
    Some(Target { on: Some(row.rank), node, ..Target::of(found?) })
}

/// The node that changed most, in a launch that did not.
pub fn hidden_node(row: &ComparedRow) -> Option<&NodeChange> {
    row.hidden_nodes().max_by_key(|node| node.change.change_ns.unsigned_abs())
}

/// `place` is the row's in its table.
pub fn compared(catalog: &Catalog, place: usize, row: &ComparedRow) -> Value {
    let mut nodes = Vec::from_iter(&row.nodes);
    nodes.sort_by_key(|node| Reverse(node.change.change_ns.unsigned_abs()));
    nodes.truncate(MOST_NODES);
    nodes.sort_by_key(|node| node.id);
    let own_operators = || catalog.operators(&row.family);
    let more = json!({
        "row": place,
        "name": short_superkernel(&row.name),
        "family": row.family,
        "operators": row.replaced.as_ref().map_or_else(own_operators, |it| in_runs(&it.operators)),
        "shapes": row.shapes,
        "rank": row.rank,
        "model": row.model,
        "id": row.new_ids.first().or(row.base_ids.first()),
        "certainty": row.certainty,
        "beyond_chance": row.beyond_chance,
        "why": why(row),
        "nodes": nodes,
        "all_nodes": row.nodes.len(),
        "inside": target(catalog, row),
    });
    joined(row.change, more)
}

pub fn unmatched(row: &Unmatched) -> Value {
    joined(row, json!({ "name": short_superkernel(&row.name) }))
}

/// What lies behind a row's verdict, in a few words.
fn why(row: &ComparedRow) -> String {
    let by = |ns: i64| {
        format!("{} by {}", if ns > 0 { "grew" } else { "shrank" }, time(ns.unsigned_abs() as f64))
    };
    let counts = [row.change.base.count, row.change.new.count];
    if row.change.verdict == Verdict::InsufficientEvidence {
        let lack =
            if counts.iter().all(|&it| it >= 3) { "which disagree" } else { "which is too few" };
        return format!("it ran {} and {}, {lack}", counts[0], counted(counts[1], "time"));
    }
    if let Some(replaced) = &row.replaced {
        let operators = counted(replaced.operators.len() as u64, "operator");
        let doubt = if replaced.lost_parallelism { "; it may have lost parallelism" } else { "" };
        let sum = time(replaced.sum_p50_ns as f64);
        return format!("it replaces {operators}, whose times add up to {sum}{doubt}");
    }
    match (&row.cause, hidden_node(row)) {
        (Some(cause), _) => format!("{} {}", cause.part(), by(cause.change_ns)),
        (None, Some(node)) => {
            format!("but node {} {} {}", node.id, node.operator, by(node.change.change_ns))
        }
        (None, None) => String::new(),
    }
}
