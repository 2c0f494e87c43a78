//! Where a step's time goes, in a table that adds up to it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skprof_analysis::{ModelRow, Part, PartKind, StepAccount, Summary, Times};
use skprof_formats::units::{count, counted, percent, ratio, time};

use super::overview::percentiles;
use super::tasks;
use crate::cli::table::{Screen, clip};

/// The most models that are shown side by side.
const COLUMNS: usize = 5;

/// A model that has whole steps.
pub struct Column<'a> {
    model: &'a ModelRow,
    account: &'a StepAccount,
}

/// One line of the table.
struct Line<'a> {
    /// `None` for a sum of parts.
    part: Option<&'a Part>,
    kind: PartKind,
    name: String,
    /// Its time in the mean step of each model.
    means_ns: [f64; COLUMNS],
}

/// The leading model and the others that run its network, in order of step time.
pub fn leading_network(summary: &Summary) -> Vec<Column<'_>> {
    let column = |model| Some(Column { model, account: Option::as_ref(&model.account)? });
    let mut columns: Vec<_> = summary.models_in_order().into_iter().filter_map(column).collect();
    let network = columns.first().map(|it| &it.model.network);
    columns.retain(|it| Some(&it.model.network) == network);
    columns.truncate(COLUMNS);
    columns.sort_by_key(|it| it.model.times.p50_ns.map(|ns| ns as u64));
    columns
}

/// Shows about `most` parts by name. The rest are added up by kind.
pub fn table(screen: &mut Screen, summary: &Summary, columns: &[Column<'_>], most: usize) {
    let all = lines(columns);
    let shown = shorten(all, most);
    let has_sums = shown.iter().any(|line| line.part.is_none());
    let remark = if has_sums { "--top shows more" } else { "" };
    match columns {
        [only] => one_model(screen, summary, only, &shown, remark),
        _ => side_by_side(screen, columns, &shown, remark),
    }
}

/// A line for each part that any model has: by kind, and then the longest first.
fn lines<'a>(columns: &[Column<'a>]) -> Vec<Line<'a>> {
    let mut lines = BTreeMap::new();
    for (at, column) in columns.iter().enumerate() {
        for part in &column.account.parts {
            let line = lines.entry((part.kind, &part.name, &part.family)).or_insert_with(|| Line {
                part: Some(part),
                kind: part.kind,
                name: part.describe(),
                means_ns: [0.0; COLUMNS],
            });
            line.means_ns[at] += column.mean_ns(part.total_ns);
        }
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_by_key(|line| (line.kind, Reverse(line.weight_ns())));
    lines
}

/// Keeps the `most` longest lines. Of each kind, the others become one.
fn shorten(lines: Vec<Line<'_>>, most: usize) -> Vec<Line<'_>> {
    let mut longest_first = Vec::from_iter(0..lines.len());
    longest_first.sort_by_key(|&at| Reverse(lines[at].weight_ns()));
    let kept = &longest_first[..most.min(lines.len())];
    let mut shown = Vec::new();
    let mut others = Vec::new();
    let mut lines = lines.into_iter().enumerate().peekable();
    while let Some((at, line)) = lines.next() {
        let kind = line.kind;
        if kept.contains(&at) {
            shown.push(line)
        } else {
            others.push(line)
        }
        if lines.peek().is_none_or(|(_, next)| next.kind != kind) {
            shown.extend(sum(std::mem::take(&mut others)));
        }
    }
    shown
}

/// Some lines of one kind, as one.
fn sum(mut lines: Vec<Line<'_>>) -> Option<Line<'_>> {
    if lines.len() < 2 {
        return lines.pop();
    }
    let kind = lines[0].kind;
    let what = match kind {
        PartKind::Superkernel => "families of superkernels",
        PartKind::Kernel => "unfused operators",
        PartKind::Gap => "sorts of gap",
        _ => "other parts",
    };
    Some(Line {
        part: None,
        kind,
        name: format!("{} more {what}", count(lines.len() as u64)),
        means_ns: std::array::from_fn(|at| lines.iter().map(|line| line.means_ns[at]).sum()),
    })
}

fn one_model(
    screen: &mut Screen,
    summary: &Summary,
    column: &Column<'_>,
    lines: &[Line<'_>],
    remark: &str,
) {
    let title = format!(
        "Where the mean {} of model {} goes",
        column.whole(),
        clip(&column.model.model, 40)
    );
    screen.heading(&title, remark);
    let total_ns = column.mean_ns(column.account.total_ns);
    let row = |mean_ns: f64, id: &str, name: String| {
        let family = summary.families.iter().find(|family| family.id == id);
        let [launches, p50, p99, max] =
            family.map_or_else(Default::default, |family| {
                match family.by_model.iter().find(|it| it.model == column.model.model) {
                    Some(own) => launch_cells(own.launches, &own.times),
                    None => launch_cells(family.stats.launches, &family.stats.times),
                }
            });
        let pipe = family.map(|it| tasks::busiest_pipe(&it.stats)).unwrap_or_default();
        [
            percent(ratio(mean_ns, total_ns)),
            time(mean_ns),
            launches,
            p50,
            p99,
            max,
            pipe,
            id.into(),
            name,
        ]
    };
    let rows = lines.iter().map(|line| row(line.means_ns[0], line.family(), line.name.clone()));
    let steps = if column.account.is_joined { "profiled step" } else { "step" };
    let total = format!("in all, over {}", counted(column.account.steps, steps));
    screen.table(
        ["share", "time", "launches", "p50", "p99", "max", "busiest pipe", "<id", "<part"],
        rows.chain([row(total_ns, "", total)]),
    );
}

fn launch_cells(launches: u64, times: &Times) -> [String; 4] {
    let [p50, _, p99, max] = percentiles(times);
    [count(launches), p50, p99, max]
}

fn side_by_side(screen: &mut Screen, columns: &[Column<'_>], lines: &[Line<'_>], remark: &str) {
    screen.heading("Where the mean step goes, in each model of one network", remark);
    let row = |cell: &dyn Fn(usize, &Column<'_>) -> String, id: &str, name: &str| {
        std::array::from_fn::<_, { COLUMNS + 2 }, _>(|at| match (at, columns.get(at)) {
            (_, Some(column)) => cell(at, column),
            (COLUMNS, None) => id.into(),
            (..COLUMNS, None) => String::new(),
            _ => name.into(),
        })
    };
    let titles =
        row(&|_, column| format!("model {}", clip(&column.model.model, 12)), "<id", "<part");
    let mean = |ns: f64| if ns == 0.0 { "-".into() } else { time(ns) };
    let rows = lines.iter().map(|it| row(&|at, _| mean(it.means_ns[at]), it.family(), &it.name));
    let total = row(&|_, column| time(column.mean_ns(column.account.total_ns)), "", "in all");
    screen.table(titles.each_ref().map(String::as_str), rows.chain([total]));
}

impl Column<'_> {
    fn mean_ns(&self, total_ns: i64) -> f64 {
        ratio(total_ns as f64, self.account.steps as f64)
    }

    /// What its parts add up to.
    fn whole(&self) -> &'static str {
        if self.account.is_of_periods { "period" } else { "step" }
    }
}

impl Line<'_> {
    fn weight_ns(&self) -> u64 {
        self.means_ns.iter().map(|ns| ns.abs()).sum::<f64>() as u64
    }

    /// The id of its family, or nothing.
    fn family(&self) -> &str {
        self.part.and_then(|part| part.family.as_deref()).unwrap_or("")
    }
}
