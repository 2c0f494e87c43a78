//! The one screen: completeness, where the time goes, the slowest launches, ranks and findings.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use skprof_analysis::{GroupRow, Level, Loss, OutlierTotal, Stats, Summary, SuperkernelRow, Times};
use skprof_formats::units::{count, counted, percent, ratio, runs, time};

use super::{Grouping, steps, tasks};
use crate::cli::table::{BOLD, DIM, Screen, clip};

pub const PLAIN: Style = Style::new();
const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Yellow.on_default().bold();

/// A time, or a dash for none.
pub fn cell(ns: Option<f64>) -> String {
    ns.map_or("-".into(), time)
}

/// The remark on a table that shows only the first of its rows.
pub fn of_all(shown: usize, all: usize) -> String {
    if shown < all {
        format!("{shown} of {}; --top shows more", count(all as u64))
    } else {
        String::new()
    }
}

pub fn all(screen: &mut Screen, summary: &Summary, by: Grouping, top: Option<usize>) {
    header(screen, summary);
    if summary.launches == 0 {
        let why = match (summary.records, summary.partial_launches) {
            (0, _) => return,
            (_, 0) => "No launch passes the filters.",
            _ => {
                "No launch is complete, so there are no statistics. `skprof export` keeps every record."
            }
        };
        return screen.paragraph((PLAIN, ""), PLAIN, why);
    }
    let rows = top.unwrap_or(if by == Grouping::Family { 8 } else { 20 });
    match (by, &summary.ranges) {
        (Grouping::Superkernel, _) => {
            superkernels(screen, summary, summary.superkernels.iter(), rows)
        }
        (Grouping::Operator, _) => operators(screen, summary, rows),
        (Grouping::Range, Some(ranges)) if ranges.is_empty() => {
            screen.heading("No host ranges", "");
            let why = "They need a capture with clock anchors, from a process that pushes ranges.";
            screen.paragraph((PLAIN, "  "), PLAIN, why);
        }
        (Grouping::Range, Some(ranges)) => host_ranges(screen, ranges, rows),
        _ => {
            let in_steps = summary.families.iter().filter(|it| !it.stats.setup);
            let families = in_steps.map(|it| Share::of(&it.stats, it.id.clone(), it.name.clone()));
            shares(screen, summary, "family", families.collect(), rows);
        }
    }
    answers(screen, summary, top);
    screen.line(&[]);
    let next = "Drill down with --family ID, --superkernel N or --launch ID.";
    let estimate = if summary.estimated { " Percentiles are within 0.1%." } else { "" };
    screen.paragraph((PLAIN, ""), DIM, &format!("{next}{estimate}"));
}

pub fn header(screen: &mut Screen, summary: &Summary) {
    let socs: BTreeSet<&str> = summary.ranks.iter().filter_map(|it| it.soc.as_deref()).collect();
    let socs: String = socs.into_iter().map(|soc| format!(", {soc}")).collect();
    // A CSV has rows, which are its launches.
    let records = match summary.level {
        Level::Kernel => String::new(),
        _ => format!("{}, ", counted(summary.records, "record")),
    };
    let title = format!(
        "{}{socs}: {records}{} of {}",
        counted(summary.ranks.len() as u64, "rank"),
        counted(summary.launches, "launch"),
        counted(summary.superkernels.len() as u64, summary.level.label()),
    );
    screen.paragraph((PLAIN, ""), BOLD, &title);
    if summary.records == 0 && summary.complete {
        return screen.paragraph((BAD, "No events. "), PLAIN, "Nothing was recorded.");
    }
    if summary.earlier_runs > 0 {
        let text =
            format!("This is the newest of {} runs in this place.", summary.earlier_runs + 1);
        screen.paragraph((PLAIN, ""), PLAIN, &text);
    }
    completeness(screen, summary);
    for caution in &summary.cautions {
        screen.paragraph((BAD, "Caution: "), PLAIN, &caution.message);
    }
    steps::models(screen, summary);
}

fn completeness(screen: &mut Screen, summary: &Summary) {
    if summary.complete {
        return screen.paragraph(
            (GOOD, "Complete: "),
            PLAIN,
            "no sign of loss, and no partial launch",
        );
    }
    let left_out = match summary.partial_launches {
        0 => "records are missing, though no launch here is partial".into(),
        all if all == summary.ambiguous_launches => {
            format!("{} left out of the statistics", counted(all, "ambiguous launch"))
        }
        partial => format!("{} left out of the statistics", counted(partial, "partial launch")),
    };
    screen.paragraph((BAD, "Not complete: "), PLAIN, &left_out);
    let mut by_cause: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for loss in &summary.losses {
        by_cause.entry(loss.cause).or_default().push(loss);
    }
    let is_only_rank = |losses: &[&Loss]| match &summary.ranks[..] {
        [only] => losses.iter().all(|loss| loss.rank == only.rank),
        _ => false,
    };
    for losses in by_cause.values() {
        // One setting serves all ranks, so the remedy is that of the rank which needs most.
        let neediest = losses.iter().rev().max_by_key(|loss| loss.suggested_slot_kib);
        let Some(first) = neediest else { continue };
        let ranks = runs(losses.iter().map(|loss| loss.rank.0));
        let text = match losses.len() {
            _ if is_only_rank(losses) => first.message.clone(),
            1 => format!("rank {ranks}: {}", first.message),
            _ => format!("ranks {ranks}; on rank {}, {}", first.rank, first.message),
        };
        screen.paragraph((PLAIN, "  - "), PLAIN, &text);
        if !first.remedy.is_empty() {
            screen.paragraph((BOLD, "    Next time: "), PLAIN, &first.remedy);
        }
    }
}

/// A row of the table of where the time goes.
struct Share<'a> {
    share: f64,
    count: u64,
    times: &'a Times,
    busiest_pipe: String,
    id: String,
    name: String,
}

impl<'a> Share<'a> {
    fn of(stats: &'a Stats, id: String, name: String) -> Self {
        let busiest_pipe = tasks::busiest_pipe(stats);
        Self {
            share: stats.share,
            count: stats.launches,
            times: &stats.times,
            busiest_pipe,
            id,
            name,
        }
    }
}

fn shares(screen: &mut Screen, summary: &Summary, what: &str, rows: Vec<Share<'_>>, most: usize) {
    let basis = if summary.shares_from_whole_steps { " in whole steps" } else { "" };
    screen.heading(&format!("Where the time goes{basis}, by {what}"), &of_all(most, rows.len()));
    let rows = rows.into_iter().take(most).map(|row| {
        let [p50, p90, p99, max] = percentiles(row.times);
        [
            percent(row.share),
            count(row.count),
            p50,
            p90,
            p99,
            max,
            row.busiest_pipe,
            row.id,
            row.name,
        ]
    });
    let name = format!("<{what}");
    screen
        .table(["share", "count", "p50", "p90", "p99", "max", "busiest pipe", "<id", &name], rows);
}

fn operators(screen: &mut Screen, summary: &Summary, most: usize) {
    let rows = summary.operators.iter().map(|it| Share {
        share: it.share,
        count: it.count,
        times: &it.times,
        busiest_pipe: String::new(),
        id: String::new(),
        name: it.name.clone(),
    });
    shares(screen, summary, "operator", rows.collect(), most);
}

fn host_ranges(screen: &mut Screen, rows: &[GroupRow], most: usize) {
    screen.heading("Launches, by host range", &of_all(most, rows.len()));
    let shown = &rows[..rows.len().min(most)];
    let with_launches = shown.iter().filter(|it| it.count > 0).map(|it| {
        let [p50, p90, p99, max] = percentiles(&it.times);
        [percent(it.share), count(it.count), p50, p90, p99, max, it.name.clone()]
    });
    screen.table(["share", "launches", "p50", "p90", "p99", "max", "<host range"], with_launches);
    screen.heading("The ranges themselves, on the host", "");
    let on_host = shown.iter().filter_map(|it| {
        let host = it.host.as_ref()?;
        let [p50, p90, p99, max] = percentiles(&host.times);
        let total = time(host.times.total_ns as f64);
        Some([total, count(host.count), p50, p90, p99, max, it.name.clone()])
    });
    screen.table(["total", "count", "p50", "p90", "p99", "max", "<host range"], on_host);
}

/// The p50, p90, p99 and maximum.
pub fn percentiles(times: &Times) -> [String; 4] {
    let max_ns = times.max_ns.map(|ns| ns as f64);
    [times.p50_ns, times.p90_ns, times.p99_ns, max_ns].map(cell)
}

pub fn superkernels<'a>(
    screen: &mut Screen,
    summary: &Summary,
    rows: impl Iterator<Item = &'a SuperkernelRow>,
    most: usize,
) {
    let row = |it: &'a SuperkernelRow| {
        let model = if summary.models.len() > 1 {
            format!(" of {}", clip(&it.model, 16))
        } else {
            String::new()
        };
        let name = tasks::with_shapes(&it.short_name, it.shapes.as_deref());
        Share::of(&it.stats, format!("{}{model}", it.id), name)
    };
    let mut rows: Vec<_> = rows.filter(|it| !it.stats.setup).map(row).collect();
    rows.sort_by(|a, b| b.share.total_cmp(&a.share));
    shares(screen, summary, summary.level.label(), rows, most);
}

/// The slowest launches, the ranks and the findings.
pub fn answers(screen: &mut Screen, summary: &Summary, top: Option<usize>) {
    let family = |id: &str| summary.family_name(id).to_owned();
    if !summary.slowest.is_empty() {
        let OutlierTotal { count, excess_ns, .. } = summary.outliers;
        let total = match count {
            0 | 1 => String::new(),
            _ => format!("{} lost {} in all", counted(count, "outlier"), time(excess_ns as f64)),
        };
        screen.heading("Slowest launches, against their own median", &total);
        let rows = summary.slowest.iter().take(top.unwrap_or(3)).map(|it| {
            let cause = it.cause.as_ref().map_or_else(|| family(&it.family), |it| it.describe());
            let [took, median] = [it.duration_ns as f64, it.median_ns].map(time);
            [
                format!("+{}", time(it.excess_ns)),
                took,
                median,
                it.step.to_string(),
                it.launch.to_string(),
                tasks::with_shapes(&cause, it.shapes.as_deref()),
            ]
        });
        screen.table(["excess", "time", "median", "step", "<launch", "<what grew most"], rows);
    }
    if summary.ranks.len() > 1 {
        ranks(screen, summary, top.unwrap_or(3));
        collectives(screen, summary, top.unwrap_or(3));
    }
    if summary.findings.is_empty() {
        return screen.heading("Findings", "none: nothing stands out");
    }
    let shown = summary.leading_findings(top.unwrap_or(5));
    let all = summary.findings.len() + summary.findings_left_out as usize;
    screen.heading("Findings, by the time at stake", &of_all(shown.len(), all));
    for finding in shown {
        let stake = format!("  {:>7}  ", time(finding.stake_ns as f64));
        screen.paragraph((BAD, &stake), BOLD, &finding.title);
        screen.paragraph((PLAIN, &" ".repeat(stake.len())), PLAIN, &finding.evidence);
    }
}

fn ranks(screen: &mut Screen, summary: &Summary, most: usize) {
    let mut ranks: Vec<_> = summary.ranks.iter().collect();
    ranks.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
    screen.heading("Slowest ranks, against the median rank", &of_all(most, ranks.len()));
    let signed = |text: String| if text.starts_with('-') { text } else { format!("+{text}") };
    let rows = ranks.into_iter().take(most).map(|rank| {
        let share = ratio(rank.excess_ns, rank.total_ns as f64 - rank.excess_ns);
        let family = rank.slowest().map_or(String::new(), |it| {
            format!("{} in {}", signed(percent(it.ratio - 1.0)), summary.family_name(&it.family))
        });
        [
            signed(time(rank.excess_ns)),
            signed(percent(share)),
            time(rank.total_ns as f64),
            clip(&rank.label, 40),
            family,
        ]
    });
    screen.table(["excess", "", "total", "<rank", "<worst family"], rows);
}

fn collectives(screen: &mut Screen, summary: &Summary, most: usize) {
    let Some(collectives) = &summary.collectives else { return };
    if collectives.rows.is_empty() {
        let why = match collectives.ranks.len() {
            0 | 1 => "it takes clock anchors on two ranks or more",
            _ => &format!(
                "none of {} was found on every rank",
                counted(collectives.unmatched, "occurrence")
            ),
        };
        return screen.paragraph(
            (PLAIN, "  "),
            DIM,
            &format!("Who arrives last at collectives is unknown: {why}."),
        );
    }
    screen.heading("Last to arrive at each collective", &of_all(most, collectives.rows.len()));
    let rows = collectives.rows.iter().take(most).map(|it| {
        [
            format!("rank {}", it.last_rank),
            percent(it.last_share),
            count(it.count),
            cell(it.lag.p50_ns),
            cell(it.lag.max_ns.map(|ns| ns as f64)),
            format!("rank {}", it.max_lag_rank),
            format!("{} in superkernel {} of {}", it.operator, it.superkernel, it.model),
        ]
    });
    screen.table(["<last", "in", "of", "lag p50", "lag max", "<by", "<collective"], rows);
    let sampled = if collectives.sampled { "; only the first steps were compared" } else { "" };
    screen.paragraph((PLAIN, "  "), DIM, &format!("{}{sampled}", collectives.clock));
    if collectives.unmatched > 0 {
        let text =
            format!("{} not found on every rank", counted(collectives.unmatched, "occurrence"));
        screen.paragraph((BAD, "  Left out: "), PLAIN, &text);
    }
}
