//! The tables that may be long, a page at a time.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::verdict::{self, Alike};
use super::{fit, joined};
use crate::error::Failure;
use crate::measure::Distribution;
use crate::report::catalog::{Catalog, Target, address};
use crate::report::html;
use crate::view::Subject;
use crate::{
    ComparedRow, FamilyRow, FindingKind, ModelRow, RankRow, Stats, Summary, SuperkernelRow,
};

const MOST_ROWS: usize = 1000;
/// A page ends with the row that takes it past this.
const FULL_BYTES: usize = 400_000;
const HISTOGRAM_BINS: usize = 24;
/// The columns of the map of ranks.
const RANK_FAMILIES: usize = 24;
/// More ranks than this are listed with the slowest first.
const RANKS_IN_ORDER: usize = 16;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Table {
    Superkernels,
    Families,
    Operators,
    Ranges,
    Models,
    ScopeBreaks,
    Ranks,
    Collectives,
    Causes,
    ChangedNodes,
    Compared,
    Pooled,
    Unmatched,
}

impl Table {
    /// Each with what its rows are called.
    pub const ALL: [(Self, &str); 13] = [
        (Self::Superkernels, "superkernels"),
        (Self::Families, "families"),
        (Self::Operators, "operators"),
        (Self::Ranges, "host ranges"),
        (Self::Models, "models"),
        (Self::ScopeBreaks, "scope breaks"),
        (Self::Ranks, "ranks"),
        (Self::Collectives, "collectives"),
        (Self::Causes, "causes of changes"),
        (Self::ChangedNodes, "changed nodes"),
        (Self::Compared, "rows of the comparison"),
        (Self::Pooled, "pooled families of the comparison"),
        (Self::Unmatched, "unmatched items"),
    ];
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct PageWanted {
    pub table: Table,
    /// The place of its first row.
    pub from: usize,
}

#[derive(Serialize)]
pub struct Page {
    table: Table,
    pub rows: Vec<Value>,
    /// The rows of the whole table.
    pub total: usize,
}

impl PageWanted {
    fn of<T>(self, all: impl ExactSizeIterator<Item = T>, row: impl Fn(T) -> Value) -> Page {
        let mut page = Page { table: self.table, rows: Vec::new(), total: all.len() };
        let mut bytes = 0;
        for item in all.skip(self.from).take(MOST_ROWS) {
            let row = fit(row(item));
            bytes += html::embedded(&row).len();
            page.rows.push(row);
            if bytes > FULL_BYTES {
                break;
            }
        }
        page
    }
}

pub fn page(subject: &Subject, wanted: PageWanted) -> Result<Page, Failure> {
    let catalog = &*Catalog::of(subject)?;
    let summary = &*catalog.summary;
    let comparison = subject.comparison(&())?;
    let compared = |rows: &[ComparedRow]| {
        wanted.of(rows.iter().enumerate(), |(place, row)| verdict::compared(catalog, place, row))
    };
    Ok(match (wanted.table, comparison) {
        (Table::Superkernels, _) => {
            wanted.of(catalog.superkernels(), |it| superkernel(catalog, it))
        }
        (Table::Families, _) => {
            let in_steps = Vec::from_iter(summary.families.iter().filter(|it| !it.stats.setup));
            wanted.of(in_steps.into_iter(), |it| family(catalog, it))
        }
        (Table::Operators, _) => wanted.of(summary.operators.iter(), |it| json!(it)),
        (Table::Ranges, _) => {
            wanted.of(summary.ranges.as_deref().unwrap_or_default().iter(), |it| json!(it))
        }
        (Table::Models, _) => wanted.of(summary.models.iter(), model),
        (Table::ScopeBreaks, _) => wanted.of(summary.scope_breaks.iter(), |it| json!(it)),
        (Table::Ranks, _) => ranks(summary, wanted),
        (Table::Collectives, _) => {
            let rows = summary.collectives.as_ref().map_or(&[][..], |it| &it.rows);
            wanted.of(rows.iter(), |it| json!(it))
        }
        (Table::Causes, _) => wanted.of(Alike::of(subject)?.causes.iter(), |it| it.0.clone()),
        (Table::ChangedNodes, _) => {
            wanted.of(Alike::of(subject)?.changed_nodes.iter(), |it| it.0.clone())
        }
        (Table::Compared, Some(comparison)) => compared(&comparison.rows),
        (Table::Pooled, Some(comparison)) => compared(&comparison.families),
        (Table::Unmatched, Some(it)) => wanted.of(it.unmatched.iter(), verdict::unmatched),
        (Table::Compared | Table::Pooled | Table::Unmatched, None) => compared(&[]),
    })
}

/// What a table shows of some launches.
fn share(stats: &Stats) -> Value {
    let more = json!({ "share": stats.share, "count": stats.launches, "counters": stats.counters });
    joined(&stats.times, more)
}

pub fn superkernel(catalog: &Catalog, row: &SuperkernelRow) -> Value {
    let more = json!({
        "sk": address(row),
        "id": row.id,
        "model": row.model,
        "name": row.short_name,
        "family": row.family,
        "operators": catalog.operators(&row.family),
        "shapes": row.shapes,
        "setup": row.stats.setup,
    });
    joined(share(&row.stats), more)
}

fn family(catalog: &Catalog, row: &FamilyRow) -> Value {
    let more = json!({
        "id": row.id,
        "name": row.name,
        "operators": catalog.operators(&row.id),
        "histogram": histogram(&row.distribution),
        "inside": catalog.leader(&row.id).map(Target::of),
    });
    joined(share(&row.stats), more)
}

fn model(row: &ModelRow) -> Value {
    joined(row, json!({ "account": null }))
}

/// The ids of the families in the map of ranks: those in which a rank is found slow, then by cost.
pub fn rank_families(summary: &Summary) -> Vec<&str> {
    if summary.ranks.len() < 2 {
        return Vec::new();
    }
    let slow_ranks = summary.findings.iter().filter(|it| it.kind == FindingKind::SlowRank);
    let slow = Vec::from_iter(slow_ranks.filter_map(|it| it.place.family.as_deref()));
    let in_steps = summary.families.iter().filter(|it| !it.stats.setup);
    let mut ids = Vec::from_iter(in_steps.map(|it| &*it.id));
    ids.sort_by_key(|id| !slow.contains(id));
    ids.truncate(RANK_FAMILIES);
    ids
}

fn ranks(summary: &Summary, wanted: PageWanted) -> Page {
    let families = rank_families(summary);
    let mut rows = Vec::from_iter(&summary.ranks);
    if rows.len() > RANKS_IN_ORDER {
        rows.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
    }
    wanted.of(rows.into_iter(), |row: &RankRow| {
        let cell = |id: &&str| {
            let own = row.families.iter().find(|it| it.family == *id)?;
            Some((own.typical_ns.round(), (own.ratio * 1e4).round() / 1e4, own.launches))
        };
        json!({
            "rank": row.rank,
            "label": row.label,
            "file": row.file,
            "complete": row.complete,
            "excess_ns": row.excess_ns,
            "cells": Vec::from_iter(families.iter().map(cell)),
        })
    })
}

/// Counts in even bins around the median, and those beyond. The bins span at least 5% either way,
/// so that a steady family looks narrow.
fn histogram(times: &Distribution) -> Value {
    let [least, median, p90] = [0.0, 0.5, 0.9].map(|q| times.quantile(q).unwrap_or(0.0));
    let reach = (median / 20.0).max(median - least).max(2.0 * (p90 - median));
    let from = (median - reach).max(0.0);
    let to = median + reach;
    let mut bins = [0; HISTOGRAM_BINS];
    let mut beyond = 0;
    for (ns, count) in times.values() {
        let place = if to > from { (ns as f64 - from) / (to - from) } else { 0.5 };
        if ns as f64 > to {
            beyond += count;
        } else {
            bins[((place * HISTOGRAM_BINS as f64) as usize).min(HISTOGRAM_BINS - 1)] += count;
        }
    }
    json!({ "from_ns": from, "to_ns": to, "bins": bins, "beyond": beyond })
}
