//! Drilling down: the nodes of a family, of a superkernel or of one launch.

use std::cmp::Reverse;

use skprof_analysis::{
    Awaited, CoreKindDetail, CoreKindRow, LaunchDetail, Level, NodeRow, Stats, Summary,
    short_superkernel,
};
use skprof_formats::units::{counted, percent, ratio, time};

use super::overview::{self, BAD, PLAIN, cell, of_all};
use super::tasks;
use crate::cli::table::{BOLD, DIM, Screen, clip};

/// Superkernels or families, and nodes of each, that are shown unless more are asked for.
const GROUPS: usize = 8;
const NODES: usize = 40;

pub fn families(screen: &mut Screen, summary: &Summary, top: Option<usize>) {
    for family in summary.families.iter().take(top.unwrap_or(GROUPS)) {
        screen.heading(&format!("Family {}: {}", family.id, family.name), "");
        times(screen, &family.stats);
        match summary.level {
            Level::Kernel => tasks::kernel(screen, None, None, &family.stats.counters),
            _ => nodes(screen, &family.stats, "position", top),
        }
    }
    let why = "A position counts from 0. Findings and diff give node ids, as --superkernel does.";
    if summary.level != Level::Kernel {
        screen.paragraph((PLAIN, "  "), DIM, why);
    }
    overview::superkernels(screen, summary, summary.superkernels.iter(), top.unwrap_or(5));
}

pub fn superkernels(screen: &mut Screen, summary: &Summary, top: Option<usize>) {
    let mut rows: Vec<_> = summary.superkernels.iter().collect();
    rows.sort_by_key(|row| Reverse(row.stats.times.total_ns));
    let most = top.unwrap_or(GROUPS);
    for row in rows.iter().take(most) {
        let is_kernel = summary.level == Level::Kernel && !row.stats.nodes.is_empty();
        let what = if is_kernel { "Kernel" } else { "Superkernel" };
        screen
            .heading(&format!("{what} {} of model {}: {}", row.id, row.model, row.short_name), "");
        times(screen, &row.stats);
        match summary.level {
            Level::Kernel => tasks::kernel(
                screen,
                row.core.as_deref(),
                row.shapes.as_deref(),
                &row.stats.counters,
            ),
            _ => nodes(screen, &row.stats, "node", top),
        }
    }
    if most < rows.len() {
        screen.heading("Superkernels", &of_all(most, rows.len()));
    }
}

fn times(screen: &mut Screen, stats: &Stats) {
    let times = &stats.times;
    let launches = stats.launches as f64;
    let [p50, p90, p99, max] = overview::percentiles(times);
    let mut text = format!(
        "{}: p50 {p50}, p90 {p90}, p99 {p99}, max {max}",
        counted(stats.launches, "launch")
    );
    if stats.cube_blocks > 0 || stats.vector_blocks > 0 {
        let [overlap, tail] =
            [stats.overlap_ns, stats.tail_ns].map(|ns| time(ratio(ns as f64, launches)));
        text += &format!("; on average {overlap} of overlap, {tail} after the last node");
    }
    screen.paragraph((PLAIN, "  "), PLAIN, &text);
}

/// `number` says what the nodes' ids are.
fn nodes(screen: &mut Screen, stats: &Stats, number: &str, top: Option<usize>) {
    let times = &stats.times;
    // Of very many nodes, the costliest are the ones to see.
    let mut shown: Vec<&NodeRow> = stats.nodes.iter().collect();
    shown.sort_by_key(|node| Reverse(node.times.total_ns.saturating_add(node.wait.total_ns)));
    shown.truncate(top.unwrap_or(NODES));
    shown.sort_by_key(|node| node.id);
    if shown.is_empty() {
        return;
    }
    let rows = shown.iter().map(|node| {
        let sides = [&node.cube, &node.vector].map(Option::as_ref);
        let worse = sides.into_iter().flatten().max_by(|a, b| a.imbalance.total_cmp(&b.imbalance));
        let straggler =
            |it: &CoreKindRow| format!("{} ({:.0}%)", it.straggler, it.straggler_share * 100.0);
        [
            node.id.to_string(),
            percent(ratio(node.own_ns as f64, times.total_ns as f64)),
            cell(node.times.p50_ns),
            cell(node.times.max_ns.map(|ns| ns as f64)),
            cell(node.wait.p50_ns),
            inner_wait(ratio(node.inner_wait_ns as f64, node.launches as f64)),
            worse.map_or(String::new(), |_| {
                time(ratio(node.overlap_ns as f64, node.launches as f64))
            }),
            blocks(sides.map(|side| side.map(|it| it.blocks.into()))),
            worse.map_or(String::new(), |it| format!("{:.2}", it.imbalance)),
            worse.map_or(String::new(), straggler),
            node.operator.clone(),
        ]
    });
    let titles = [
        number,
        "share",
        "p50",
        "max",
        "wait",
        "inner wait",
        "overlap",
        "blocks",
        "imbalance",
        "straggler",
        "<operator",
    ];
    screen.table(titles, rows);
    more_nodes(screen, shown.len(), stats.nodes.len());
    waits(screen, number, &shown);
    shapes(screen, number, shown);
}

/// What the nodes wait for, if the task queues say.
fn waits(screen: &mut Screen, number: &str, nodes: &[&NodeRow]) {
    let row = |node: &&NodeRow| {
        let awaited: Vec<_> = node.waits_for.iter().map(Awaited::describe).collect();
        [node.id.to_string(), awaited.join("; ")]
    };
    let rows: Vec<_> = nodes.iter().filter(|node| !node.waits_for.is_empty()).map(row).collect();
    if !rows.is_empty() {
        screen.table([number, "<waits for"], rows);
    }
}

/// Empty for none, so that the column is shown only with early start.
fn inner_wait(ns: f64) -> String {
    if ns > 0.0 { time(ns) } else { String::new() }
}

fn more_nodes(screen: &mut Screen, shown: usize, all: usize) {
    if shown < all {
        screen.line(&[(DIM, &format!("  nodes: {}", of_all(shown, all)))]);
    }
}

/// As in `24C+48V`.
fn blocks(sides: [Option<u32>; 2]) -> String {
    let counts = sides.into_iter().zip(["C", "V"]);
    let counts = counts.filter_map(|(blocks, kind)| Some(format!("{}{kind}", blocks?)));
    counts.collect::<Vec<_>>().join("+")
}

fn shapes<'a>(screen: &mut Screen, number: &str, nodes: impl IntoIterator<Item = &'a NodeRow>) {
    let shaped = nodes.into_iter().filter(|it| !(it.inputs.is_empty() && it.outputs.is_empty()));
    let row = |it: &NodeRow| {
        [it.id.to_string(), format!("{} -> {}", it.inputs.join(" "), it.outputs.join(" "))]
    };
    let rows: Vec<_> = shaped.map(row).collect();
    if !rows.is_empty() {
        screen.table([number, "<shapes"], rows);
    }
}

pub fn launch(screen: &mut Screen, summary: &Summary, launch: &LaunchDetail, top: Option<usize>) {
    let usual = summary.superkernels.iter().find(|it| it.model == launch.model).map(|it| &it.stats);
    let usual_nodes = usual.map_or(&[][..], |stats| &stats.nodes);
    let usual_node =
        |id| usual_nodes.binary_search_by_key(&id, |it| it.id).ok().map(|at| &usual_nodes[at]);
    let title = format!("Launch {}: {}", launch.id, short_superkernel(&launch.name));
    screen.paragraph((PLAIN, ""), BOLD, &title);
    let mut text = format!(
        "Step {} of model {}: {}, against a median of {}",
        launch.step,
        launch.model,
        time(launch.duration_ns as f64),
        cell(usual.and_then(|stats| stats.times.p50_ns)),
    );
    if let Some(task) = &launch.task {
        screen.paragraph((PLAIN, ""), PLAIN, &text);
        return tasks::task(screen, task);
    }
    let [overlap, tail] = [launch.overlap_ns, launch.tail_ns].map(|ns| time(ns as f64));
    text += &format!("; {overlap} of overlap, {tail} after the last node");
    screen.paragraph((PLAIN, ""), PLAIN, &text);
    if !launch.complete {
        screen.paragraph((BAD, "Partial: "), PLAIN, "some of its records are missing");
    }
    let shown = &launch.nodes[..launch.nodes.len().min(top.unwrap_or(NODES))];
    if !shown.is_empty() {
        screen.heading("Nodes", "");
        let rows = shown.iter().map(|node| {
            let sides = [&node.cube, &node.vector].map(Option::as_ref);
            let worse =
                sides.into_iter().flatten().max_by(|a, b| a.imbalance.total_cmp(&b.imbalance));
            [
                node.id.to_string(),
                time(node.start_ns as f64),
                time(node.duration_ns as f64),
                cell(usual_node(node.id).and_then(|it| it.times.p50_ns)),
                time(node.wait_ns as f64),
                inner_wait(node.inner_wait_ns as f64),
                time(node.overlap_ns as f64),
                blocks(sides.map(|side| side.map(|it| it.blocks))),
                worse.map_or(String::new(), |it| format!("{:.2}", it.imbalance)),
                worse.and_then(|it| it.straggler).map_or(String::new(), |core| core.to_string()),
                node.operator.clone(),
            ]
        });
        let titles = [
            "node",
            "start",
            "time",
            "median",
            "wait",
            "inner wait",
            "overlap",
            "blocks",
            "imbalance",
            "straggler",
            "<operator",
        ];
        screen.table(titles, rows);
        more_nodes(screen, shown.len(), launch.nodes.len());
        shapes(screen, "node", shown.iter().filter_map(|node| usual_node(node.id)));
        timeline(screen, launch, shown.len());
    }
}

/// A bar for each node on each kind of core, and dots for the wait before it.
fn timeline(screen: &mut Screen, launch: &LaunchDetail, nodes: usize) {
    const LABEL: usize = 24;
    let columns = screen.width.saturating_sub(LABEL + 14).clamp(16, 96);
    let column =
        |ns: u64| (ratio(ns as f64, launch.duration_ns as f64) * columns as f64).round() as usize;
    let waits_inside = launch.nodes.iter().any(|node| node.inner_wait_ns > 0);
    let inner_key = if waits_inside { ", ~ waiting inside its record" } else { "" };
    screen.heading("Timeline", &format!("# running, . waiting{inner_key}"));
    let end = time(launch.duration_ns as f64);
    let mut rows = Vec::new();
    for node in &launch.nodes[..nodes] {
        let bar = |side: &CoreKindDetail| {
            let from = column(side.start_ns).min(columns - 1);
            let to =
                column(side.start_ns.saturating_add(side.duration_ns)).clamp(from + 1, columns);
            let waits = column(node.start_ns.saturating_sub(node.wait_ns))..column(node.start_ns);
            let works_from = column(side.start_ns.saturating_add(side.inner_wait_ns)).min(to - 1);
            let mark = |at| match at {
                _ if (from..works_from).contains(&at) => '~',
                _ if (from..to).contains(&at) => '#',
                _ if waits.contains(&at) => '.',
                _ => ' ',
            };
            format!("|{}|", (0..columns).map(mark).collect::<String>())
        };
        for (kind, side) in [("Cube", &node.cube), ("Vector", &node.vector)] {
            rows.extend(
                side.as_ref().map(|it| [clip(&node.operator, LABEL), kind.into(), bar(it)]),
            );
        }
    }
    screen.table(["<", "<", &format!("0{end:>width$}", width = columns + 1)], rows);
}
