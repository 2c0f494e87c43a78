//! Drilling down into the profiler's kernels, which have shapes and counters, and no nodes or cores.

use std::collections::BTreeMap;

use skprof_analysis::{Counter, Stats, TaskDetail};
use skprof_formats::units::percent;

use super::overview::PLAIN;
use crate::cli::table::{DIM, Screen};

type Counters = BTreeMap<Counter, f64>;

/// A kernel's name or operator, with its shapes if it has any.
pub fn with_shapes(name: &str, shapes: Option<&str>) -> String {
    shapes.map_or(name.into(), |shapes| format!("{name} {shapes}"))
}

/// As in `aic_mte2 91%`; empty without counters.
pub fn busiest_pipe(stats: &Stats) -> String {
    let pipes = stats.counters.iter().filter(|(counter, _)| !counter.is_cache_miss());
    let busiest = pipes.max_by(|a, b| a.1.total_cmp(b.1));
    busiest.map_or(String::new(), |(&pipe, ratio)| format!("{} {:.0}%", label(pipe), ratio * 100.0))
}

pub fn task(screen: &mut Screen, task: &TaskDetail) {
    let ids = [("task", task.id), ("stream", task.stream)];
    let ids: Vec<_> =
        ids.iter().filter_map(|&(what, id)| Some(format!("{what} {}", id?))).collect();
    line(screen, "ids", &ids.join(", "));
    kernel(screen, task.core.as_deref(), task.shapes.as_deref(), &task.counters);
}

/// A line for each thing that the file says.
pub fn kernel(screen: &mut Screen, core: Option<&str>, shapes: Option<&str>, counters: &Counters) {
    line(screen, "runs on", core.unwrap_or(""));
    line(screen, "shapes", shapes.unwrap_or(""));
    for (title, are_misses) in [("pipes busy", false), ("icache misses", true)] {
        let chosen = counters.iter().filter(|(counter, _)| counter.is_cache_miss() == are_misses);
        let cells: Vec<_> =
            chosen.map(|(&it, &ratio)| format!("{} {}", label(it), percent(ratio))).collect();
        line(screen, title, &cells.join(", "));
    }
}

fn line(screen: &mut Screen, title: &str, text: &str) {
    if !text.is_empty() {
        screen.paragraph((DIM, &format!("  {title:<15}")), PLAIN, text);
    }
}

/// The profiler's own name, without what the context says.
fn label(counter: Counter) -> &'static str {
    counter.name().trim_end_matches("_ratio").trim_end_matches("_icache_miss_rate")
}
