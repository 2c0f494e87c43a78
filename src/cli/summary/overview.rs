//! The one screen: completeness, where the time goes, and the answers that follow.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use skprof_analysis::{
    GroupRow, Level, Loss, LossCause, OutlierTotal, Stats, Summary, SuperkernelRow, Times,
};
use skprof_formats::units::{count, counted, percent, runs, time};

use super::room::{Room, SCREEN_LINES};
use super::{
    Grouping, account, breaks, findings, opening, phases, ranks, slow_steps, steps, tasks,
};
use crate::cli::table::{BOLD, DIM, Screen, clip};

pub const PLAIN: Style = Style::new();
const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Yellow.on_default().bold();

/// A time, or a dash for none.
pub fn cell(ns: Option<f64>) -> String {
    ns.map_or("-".into(), time)
}

/// A difference, with its sign.
pub fn signed(text: String) -> String {
    if text.starts_with('-') { text } else { format!("+{text}") }
}

/// The remark on a table that shows only the first of its rows.
pub fn of_all(shown: usize, all: usize) -> String {
    if shown < all {
        format!("{shown} of {}; --top shows more", count(all as u64))
    } else {
        String::new()
    }
}

pub fn all(summary: &Summary, by: Option<Grouping>, top: Option<usize>) -> Screen {
    let in_room = |room| {
        let mut screen = Screen::new();
        fill(&mut screen, summary, by, room);
        screen
    };
    match (top, by) {
        (Some(_), _) => in_room(Room::of(top)),
        (None, None | Some(Grouping::Family)) => {
            let (roomier, tightest) = Room::choices(summary.snapshot.is_some());
            let fitting =
                roomier.iter().copied().map(in_room).find(|it| it.lines() <= SCREEN_LINES);
            fitting.unwrap_or_else(|| in_room(tightest))
        }
        (None, Some(_)) => in_room(Room { parts: 20, ..Room::AMPLE }),
    }
}

fn fill(screen: &mut Screen, summary: &Summary, by: Option<Grouping>, room: Room) {
    match summary.opening().filter(|_| by.is_none() && summary.step.is_empty()) {
        Some(opening) if summary.snapshot.is_some() => {
            opening::all(screen, &opening);
            screen.line(&[]);
            header(screen, summary);
        }
        Some(opening) => {
            header(screen, summary);
            screen.line(&[]);
            opening::all(screen, &opening);
        }
        None => header(screen, summary),
    }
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
    let rows = room.parts;
    let network = account::leading_network(summary);
    match (by, &summary.ranges) {
        (None, _) if !summary.step.is_empty() => slow_steps::details(screen, summary, room),
        (None, _) if !network.is_empty() => account::table(screen, summary, &network, rows),
        (Some(Grouping::Superkernel), _) => {
            superkernels(screen, summary, summary.superkernels.iter(), rows)
        }
        (Some(Grouping::Break), _) => return breaks::all(screen, summary, rows),
        (Some(Grouping::Phase), _) => phases::table(screen, summary, rows),
        (Some(Grouping::Operator), _) => operators(screen, summary, rows),
        (Some(Grouping::Range), Some(ranges)) if ranges.is_empty() => {
            screen.heading("No host ranges", "");
            let why = "They need a capture with clock anchors, from a process that pushes ranges.";
            screen.paragraph((PLAIN, "  "), PLAIN, why);
        }
        (Some(Grouping::Range), Some(ranges)) => host_ranges(screen, ranges, rows),
        _ => {
            let in_steps = summary.families.iter().filter(|it| !it.stats.setup);
            let families = in_steps.map(|it| Share::of(&it.stats, it.id.clone(), it.name.clone()));
            shares(screen, summary, "family", families.collect(), rows);
        }
    }
    answers(screen, summary, room);
    screen.line(&[]);
    let next = "Drill down with --step N, --critical-path, --family ID, --superkernel N, --launch ID or --top N.";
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
    joins(screen, summary);
    for caution in &summary.cautions {
        screen.paragraph((BAD, "Caution: "), PLAIN, &caution.message);
    }
    steps::models(screen, summary);
}

fn joins(screen: &mut Screen, summary: &Summary) {
    let joined: Vec<_> = summary.joins.iter().filter(|it| it.is_joined).collect();
    let Some(first) = joined.first() else { return };
    let text = format!(
        "the profiler agrees on {} of {}, and sees them {} longer",
        counted(joined.iter().map(|it| it.agreeing_launches).sum(), "launch"),
        counted(joined.len() as u64, "rank"),
        cell(first.overhead_ns),
    );
    screen.paragraph((GOOD, "Joined: "), PLAIN, &text);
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
        0 if summary.losses.iter().all(|loss| loss.cause == LossCause::StrayRecords) => {
            "records were left out, though no launch is partial".into()
        }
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

/// The slowest steps and launches, the ranks and the findings.
pub fn answers(screen: &mut Screen, summary: &Summary, room: Room) {
    slow_steps::list(screen, summary, room.steps);
    let family = |id: &str| summary.family_name(id).to_owned();
    if !summary.slowest.is_empty() && room.launches > 0 {
        let OutlierTotal { count, excess_ns, .. } = summary.outliers;
        let total = match count {
            0 | 1 => String::new(),
            _ => format!("{} lost {} in all", counted(count, "outlier"), time(excess_ns as f64)),
        };
        screen.heading("Slowest launches, against their own median", &total);
        let rows = summary.slowest.iter().take(room.launches).map(|it| {
            let cause = it.cause.as_ref().map_or_else(|| family(&it.family), |it| it.describe());
            let wait = it.waited_for.map(|rank| format!("a wait for rank {rank}, in "));
            let cause = wait.unwrap_or_default() + &cause;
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
    if summary.ranks.len() > 1 && room.ranks > 0 {
        ranks::slowest(screen, summary, room.ranks);
        ranks::collectives(screen, summary, room.ranks);
    }
    breaks::costliest(screen, summary);
    findings::leading(screen, summary, room);
}
