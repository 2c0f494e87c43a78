//! Did fusing pay? Sets each superkernel against the operators that it replaced.

mod align;
mod graph;
mod matching;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{Rank, ScopeId};

pub use self::graph::FilteredRows;
use self::graph::{Graph, GraphTask, ReplayedTask, graphs};
use self::matching::{Matching, Vocabulary};
use super::certainty::chance_of_change;
use super::rank::{RankTimes, Unit, ends, model_number};
use super::{
    Change, CompareBy, ComparedRow, Comparison, Mismatch, Replaced, Side, Unmatched, distribution,
};
use crate::measure::Distribution;

/// The most pairs of a fused and an unfused graph that are tried.
const MAX_GRAPH_PAIRS: usize = 4096;

/// The run with fusion on.
pub struct Fused {
    rank: Rank,
    models: Vec<FusedModel>,
    /// Whether it lists the kernels that were not fused too, as a CSV does and a trace does not.
    exhaustive: bool,
}

struct FusedModel {
    id: String,
    /// In the order of a step.
    kernels: Vec<FusedKernel>,
}

struct FusedKernel {
    id: Option<ScopeId>,
    name: String,
    content: Content,
    times: Distribution,
    is_wanted: bool,
}

/// What is known of the operators in a kernel.
enum Content {
    Plain(String),
    Ends([String; 2]),
    Nodes(Vec<String>),
    Unknown,
}

impl Fused {
    /// From a recording.
    pub fn of_rank(run: &RankTimes) -> Self {
        let kernel = |unit: &Unit| FusedKernel {
            content: if !unit.operators.is_empty() && unit.operators.len() >= unit.tally.nodes.len()
            {
                Content::Nodes(unit.operators.values().cloned().collect())
            } else {
                ends(&unit.name).map_or(Content::Unknown, Content::Ends)
            },
            id: unit.id,
            name: unit.name.clone(),
            times: unit.tally.time.clone(),
            is_wanted: unit.is_wanted,
        };
        let models = (run.models.iter()).map(|it| FusedModel {
            id: it.id.clone(),
            kernels: it.units.iter().map(kernel).collect(),
        });
        Self { rank: run.rank, models: models.collect(), exhaustive: false }
    }

    /// From the profiler's rows.
    pub fn of_rows(rows: FilteredRows<'_>, rank: Rank) -> Self {
        let kernel = |task: &GraphTask| {
            let name = &task.name;
            FusedKernel {
                id: None,
                name: name.into(),
                content: match task.kernel.is_superkernel {
                    true => ends(name).map_or(Content::Unknown, Content::Ends),
                    false => Content::Plain(task.form.operator.clone()),
                },
                times: distribution(task.occurrences.iter().map(ReplayedTask::duration_ns)),
                is_wanted: task.is_wanted,
            }
        };
        let has_superkernel = |graph: &Graph| graph.tasks.iter().any(|it| it.kernel.is_superkernel);
        let models = (graphs(rows).into_iter().filter(has_superkernel))
            .map(|it| FusedModel { kernels: it.tasks.iter().map(kernel).collect(), id: it.id });
        Self { rank, models: models.collect(), exhaustive: true }
    }
}

/// Adds the rows of one rank. `side` is the side of the fused run.
pub fn compare(
    unfused: FilteredRows<'_>,
    fused: &Fused,
    side: Side,
    by: CompareBy,
    out: &mut Comparison,
) {
    let graphs = graphs(unfused);
    for (position, model) in fused.models.iter().enumerate() {
        let mut leave = |kernel: &FusedKernel, mismatch: &Mismatch| {
            if kernel.is_wanted {
                let item =
                    Unmatched::new(side, fused.rank, &model.id, &kernel.name, mismatch.clone());
                out.unmatched.push(Unmatched { weight_ns: kernel.times.total_ns(), ..item });
            }
        };
        let is_superkernel = |kernel: &&FusedKernel| !matches!(kernel.content, Content::Plain(_));
        let (graph, matching) = match best_graph(&graphs, fused, position) {
            Ok(best) => best,
            Err(reason) => {
                let superkernels = model.kernels.iter().filter(is_superkernel);
                for kernel in superkernels {
                    leave(kernel, &reason);
                }
                continue;
            }
        };
        let mut groups = BTreeMap::<usize, Vec<_>>::new();
        let mut firsts = FxHashMap::default();
        for (at, (kernel, tasks)) in model.kernels.iter().zip(&matching.kernels).enumerate() {
            match tasks {
                Ok(tasks) if is_superkernel(&kernel) && kernel.is_wanted => {
                    let tasks: Vec<&GraphTask> = tasks.iter().map(|&at| &graph.tasks[at]).collect();
                    let types: Vec<_> = tasks.iter().map(|task| &task.form.operator).collect();
                    let key = ((by == CompareBy::Superkernel).then_some(&kernel.name), types);
                    groups
                        .entry(*firsts.entry(key).or_insert(at))
                        .or_default()
                        .push((kernel, tasks));
                }
                Ok(_) => {}
                Err(reason) => leave(kernel, reason),
            }
        }
        let left_over = matching.left_over.iter().map(|&at| &graph.tasks[at]);
        for task in left_over.filter(|task| task.is_wanted) {
            let item =
                Unmatched::new(side.other(), fused.rank, &graph.id, &task.name, Mismatch::Vanished);
            let times = distribution(task.occurrences.iter().map(ReplayedTask::duration_ns));
            out.unmatched.push(Unmatched { weight_ns: times.total_ns(), ..item });
        }
        let row = |group: Vec<_>| row(&group, fused.rank, &model.id, side, by);
        out.rows.extend(groups.into_values().map(row));
    }
}

/// The unfused graph that fits a fused model best, or why there is none.
fn best_graph<'a>(
    graphs: &'a [Graph],
    fused: &Fused,
    position: usize,
) -> Result<(&'a Graph, Matching), Mismatch> {
    if graphs.len() * fused.models.len() > MAX_GRAPH_PAIRS {
        return Err(Mismatch::TooManyGraphs);
    }
    let model = &fused.models[position];
    let vocabulary = Vocabulary::of(&model.kernels);
    let mut best = Vec::new();
    for (at, graph) in graphs.iter().enumerate() {
        let matching = vocabulary.lay_over(graph, fused.exhaustive)?;
        best.push((at, matching));
    }
    let top = best.iter().map(|(_, matching)| matching.fit).max().ok_or(Mismatch::OnlyEagerRows)?;
    best.retain(|(_, matching)| matching.fit == top);
    // Graphs of several batch sizes have the same operators, and are compiled in the same order.
    let same_order = |&(at, _): &(usize, _)| at == position && graphs.len() == fused.models.len();
    let same_id = |&(at, _): &(usize, _)| graphs[at].id == model_number(&model.id);
    let is_only = best.len() == 1 || top.0 == 0;
    let chosen = (best.iter().position(same_order).or_else(|| best.iter().position(same_id)))
        .or(is_only.then_some(0))
        .ok_or(Mismatch::SeveralGraphsFit)?;
    let (at, matching) = best.swap_remove(chosen);
    Ok((&graphs[at], matching))
}

fn row(
    group: &[(&FusedKernel, Vec<&GraphTask>)],
    rank: Rank,
    model: &str,
    side: Side,
    by: CompareBy,
) -> ComparedRow {
    let [mut fused, mut spans, mut sums] = <[Distribution; 3]>::default();
    for (kernel, tasks) in group {
        fused.merge(&kernel.times);
        let mut occurrences: Vec<_> = tasks.iter().flat_map(|task| &task.occurrences).collect();
        occurrences.sort_unstable();
        let steps = occurrences.chunk_by(|a, b| a.replay == b.replay);
        for step in steps.filter(|step| step.len() == tasks.len()) {
            let end = step.iter().map(|it| it.end).max().unwrap_or_default();
            spans.add(end - step[0].start);
            sums.add(step.iter().map(|it| it.duration_ns()).fold(0, u64::saturating_add));
        }
    }
    let (first, tasks) = &group[0];
    let operators = tasks.iter().map(|task| task.form.operator.clone());
    let family = crate::measure::Family { operators: operators.collect() };
    let [fused_ns, span_ns, sum_ns] = [&fused, &spans, &sums].map(Distribution::median);
    let ids = group.iter().filter_map(|(kernel, _)| kernel.id).collect();
    let (base, new, base_ids, new_ids) = match side {
        Side::New => (&spans, &fused, Vec::new(), ids),
        Side::Base => (&fused, &spans, ids, Vec::new()),
    };
    let change = Change::of(base, new);
    ComparedRow {
        name: if by == CompareBy::Family { family.name() } else { first.name.clone() },
        family: family.name(),
        shapes: None,
        rank,
        model: model.into(),
        base_ids,
        new_ids,
        change,
        certainty: change.certainty(base, new),
        chance: chance_of_change(base, new),
        beyond_chance: false,
        weight_ns: base.total_ns().saturating_add(new.total_ns()),
        cause: None,
        nodes: Vec::new(),
        replaced: Some(Replaced {
            operators: family.operators,
            sum_p50_ns: sum_ns.round() as u64,
            lost_parallelism: span_ns < fused_ns && fused_ns <= sum_ns,
        }),
    }
}
