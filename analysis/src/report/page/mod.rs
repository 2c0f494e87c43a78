//! Puts the data, the style and the scripts in one file of bounded size.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use skprof_formats::data::printable;

use super::Samples;
use super::delivery::MOST_NODES;
use crate::compare::{Comparison, Verdict};
use crate::measure::Distribution;
use crate::summary::rows::{ModelRow, Part, SlowStep, Stats, Summary};
use skprof_formats::units::count;

/// The most that a report weighs.
const MOST_BYTES: usize = 5_000_000;
/// The most rows of a table, and characters of a text, to begin with. Both shrink until it fits.
const MOST_ROWS: usize = 1024;
const MOST_CHARS: usize = 1024;
const HISTOGRAM_BINS: usize = 24;

const TEMPLATE: &str = include_str!("template.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = concat!(
    include_str!("common.js"),
    include_str!("table.js"),
    include_str!("overview.js"),
    include_str!("steps.js"),
    include_str!("run.js"),
    include_str!("launch.js"),
    include_str!("superkernel.js"),
    include_str!("ranks.js"),
    include_str!("diff.js"),
    include_str!("main.js"),
);

/// What a report shows.
pub struct Page {
    /// The numbers.
    pub summary: Summary,
    /// The launches that are drawn.
    pub samples: Samples,
    /// The comparison with a base run.
    pub diff: Option<Comparison>,
    /// The arguments that name the inputs, quoted for a shell.
    pub inputs: String,
    /// Whether filters left launches out.
    pub filtered: bool,
}

/// By the name of a list: how many items it had, and how many it has.
#[derive(Default)]
struct Cuts(BTreeMap<&'static str, (usize, usize)>);

impl Cuts {
    fn cut<T>(&mut self, name: &'static str, list: &mut Vec<T>, most: usize) {
        if list.len() > most {
            self.0.entry(name).or_insert((list.len(), 0)).1 = most;
            list.truncate(most);
        }
    }

    /// Keeps the costliest nodes.
    fn nodes(&mut self, stats: &mut Stats, most: usize) {
        if stats.nodes.len() > most {
            let cut = self.0.entry("nodes of the largest superkernel").or_default();
            *cut = (cut.0.max(stats.nodes.len()), most);
            stats
                .nodes
                .sort_by_key(|it| Reverse(it.times.total_ns.saturating_add(it.wait.total_ns)));
            stats.nodes.truncate(most);
            stats.nodes.sort_by_key(|node| node.id);
        }
        for node in &mut stats.nodes {
            // The page does not show them.
            node.waits_for = Vec::new();
            self.cut("inputs of a node", &mut node.inputs, most);
            self.cut("outputs of a node", &mut node.outputs, most);
        }
    }
}

impl Page {
    /// The whole file.
    pub fn render(mut self) -> String {
        let summary = &mut self.summary;
        let opening = summary.opening();
        // The page shows only the words for these.
        summary.unfinished = Vec::new();
        summary.stops = Vec::new();
        let is_snapshot = summary.snapshot.take().is_some();
        let verdicts = self.diff.as_ref().map(|diff| Verdict::ALL.map(|it| (it, diff.count(it))));
        let totals = json!({
            "ranks": summary.ranks.len(),
            "superkernels": summary.superkernels.len(),
            "families": summary.families.len(),
            "verdicts": verdicts,
        });
        let mut charts: Vec<_> = std::mem::take(&mut self.samples.charts).into_values().collect();
        // Shares are not negative, so their bits sort as they do.
        summary.superkernels.sort_by_cached_key(|row| {
            let chart = charts
                .iter()
                .position(|it| (it.id, &it.model, &it.family) == (row.id, &row.model, &row.family));
            (chart.unwrap_or(usize::MAX), Reverse(row.stats.share.to_bits()))
        });
        summary.ranks.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
        let mut cuts = Cuts::default();
        let mut rows = MOST_ROWS;
        loop {
            self.shrink(&mut cuts, rows);
            charts.truncate(rows / 16);
            let families = self.summary.families.iter();
            let mut data = json!({
                "version": env!("CARGO_PKG_VERSION"),
                "summary": self.summary,
                "totals": totals,
                "opening": opening,
                "is_snapshot": is_snapshot,
                "histograms": families.map(|it| histogram(&it.distribution)).collect::<Vec<_>>(),
                "words": words(&self.summary),
                "series": self.samples.series,
                "charts": charts,
                "diff": self.diff,
                "base": self.diff.as_ref().map(|diff| diff.base_path.to_string_lossy()),
                "filtered": self.filtered,
                "left_out": cuts.0.iter().map(describe_cut).collect::<Vec<_>>(),
            });
            clip_texts(&mut data, MOST_CHARS.min(rows.max(160)));
            // A command that is cut short would be wrong, so a very long one gets a placeholder.
            data["inputs"] = if self.inputs.len() <= 4096 { &self.inputs } else { "INPUT" }.into();
            let html = fill(&data);
            if html.len() <= MOST_BYTES || rows == 0 {
                return html;
            }
            rows = rows * 2 / 3;
        }
    }

    fn shrink(&mut self, cuts: &mut Cuts, rows: usize) {
        let summary = &mut self.summary;
        let few = rows / 4;
        cuts.cut("superkernels", &mut summary.superkernels, rows);
        cuts.cut("families", &mut summary.families, rows);
        cuts.cut("operators", &mut summary.operators, rows);
        cuts.cut("models", &mut summary.models, few);
        for account in summary.models.iter_mut().flat_map(|model| &mut model.account) {
            account.parts.sort_by_key(|part| Reverse(part.total_ns));
            cuts.cut("parts of a step", &mut account.parts, few);
        }
        cuts.cut("scope breaks", &mut summary.scope_breaks, few);
        cuts.cut("losses", &mut summary.losses, few);
        cuts.cut("ranks", &mut summary.ranks, rows);
        // The page itself says which ranks have no series.
        self.samples.series.truncate(rows / 16);
        if let Some(ranges) = &mut summary.ranges {
            cuts.cut("host ranges", ranges, few);
        }
        if let Some(collectives) = &mut summary.collectives {
            cuts.cut("collectives", &mut collectives.rows, few);
        }
        let nodes = MOST_NODES.min(few.max(1));
        for row in &mut summary.superkernels {
            cuts.nodes(&mut row.stats, nodes);
        }
        // The page shows nodes by superkernel only.
        for row in &mut summary.families {
            row.stats.nodes = Vec::new();
            row.by_model = Vec::new();
        }
        let mut columns: Vec<&str> = summary.families.iter().map(|it| &*it.id).collect();
        if summary.ranks.len() > 1 {
            cuts.cut("families in the map of ranks", &mut columns, 24);
        }
        for rank in &mut summary.ranks {
            let slow = rank.slow_family.as_ref();
            rank.families.retain(|it| columns.contains(&&*it.family) || Some(&it.family) == slow);
        }
        if let Some(diff) = &mut self.diff {
            cuts.cut("rows of the comparison", &mut diff.rows, rows / 2);
            cuts.cut("compared steps", &mut diff.steps, few);
            cuts.cut("pooled families of the comparison", &mut diff.families, few);
            cuts.cut("unmatched items", &mut diff.unmatched, few);
            for row in diff.rows.iter_mut().chain(&mut diff.families) {
                row.nodes.sort_by_key(|node| Reverse(node.change.change_ns.unsigned_abs()));
                cuts.cut("compared nodes of a superkernel", &mut row.nodes, nodes);
                if let Some(replaced) = &mut row.replaced {
                    cuts.cut("replaced operators", &mut replaced.operators, nodes);
                }
            }
        }
    }
}

/// The words for each slow step, and for each part of each model's steps.
fn words(summary: &Summary) -> Value {
    let parts = |model: &ModelRow| {
        Vec::from_iter(model.account.iter().flat_map(|it| &it.parts).map(Part::describe))
    };
    json!({
        "slowest_steps": Vec::from_iter(summary.slowest_steps.iter().map(SlowStep::describe)),
        "parts": Vec::from_iter(summary.models.iter().map(parts)),
    })
}

fn describe_cut((name, &(all, kept)): (&&str, &(usize, usize))) -> String {
    format!("{} of {} {name}", count((all - kept) as u64), count(all as u64))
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
        match ns as f64 > to {
            true => beyond += count,
            false => {
                bins[((place * HISTOGRAM_BINS as f64) as usize).min(HISTOGRAM_BINS - 1)] += count
            }
        }
    }
    json!({ "from_ns": from, "to_ns": to, "bins": bins, "beyond": beyond })
}

/// Shortens every text, and defuses characters that would hide or reorder what is around them.
fn clip_texts(value: &mut Value, most: usize) {
    match value {
        Value::String(text) => {
            if let Some((at, _)) = text.char_indices().nth(most) {
                text.replace_range(at.., "…");
            }
            if let std::borrow::Cow::Owned(safe) = printable(text) {
                *text = safe;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| clip_texts(item, most)),
        Value::Object(fields) => fields.values_mut().for_each(|item| clip_texts(item, most)),
        _ => {}
    }
}

/// The data goes in last, so that nothing in it is taken for a placeholder. Without `<` it can
/// neither end its element nor open a comment.
fn fill(data: &Value) -> String {
    let data = data.to_string().replace('<', "\\u003c");
    TEMPLATE
        .replacen("/*STYLE*/", STYLE, 1)
        .replacen("/*SCRIPT*/", SCRIPT, 1)
        .replacen("/*DATA*/", &data, 1)
}
