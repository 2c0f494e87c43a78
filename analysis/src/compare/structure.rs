//! Matches two runs of the same kind by structure, since ids and hashes change between runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skprof_formats::data::{NodeId, Rank};

use super::rank::{Model, RankTimes, Unit, ends, model_number};
use super::{
    Change, ChangeCause, ChangeCauseKind, CompareBy, ComparedRow, Comparison, Mismatch, NodeChange,
    Shift, Side, Unmatched,
};
use crate::measure::{Distribution, Tally};

/// Models that differ are compared each with each, up to this many pairs.
const MAX_MODEL_PAIRS: usize = 4096;

/// A model's superkernels by what they are made of, each group in the order of a step.
type Groups<'a> = BTreeMap<Likeness, Vec<&'a Unit>>;

/// What two units must share to be compared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    operators: Vec<String>,
    /// A kernel's shapes. Outside a graph, its name stands in for shapes that are unknown.
    variant: Option<String>,
}

/// How much both runs tell of their units.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    /// One is a recording. Of a superkernel the other tells only the first and last operator, and
    /// its other kernels are left out.
    Ends,
    /// Only one has shapes.
    Operators,
    Everything,
}

impl Detail {
    fn of(runs: [&RankTimes; 2]) -> Self {
        let has_tasks = runs.map(|run| run.kernels().next().is_some());
        let has_shapes = runs.map(|run| run.kernels().any(|it| !it.form.shapes.is_empty()));
        if has_tasks[0] != has_tasks[1] {
            Self::Ends
        } else if has_shapes[0] != has_shapes[1] {
            Self::Operators
        } else {
            Self::Everything
        }
    }
}

/// Adds the rows of one rank.
pub fn compare(base: &RankTimes, new: &RankTimes, by: CompareBy, out: &mut Comparison) {
    let detail = Detail::of([base, new]);
    let [base_groups, new_groups] = [base, new]
        .map(|run| run.models.iter().map(|model| group(model, detail)).collect::<Vec<_>>());
    let partners = pair_models((base, &base_groups), (new, &new_groups));
    let mut base_left = base_groups;
    let mut unmatched = Vec::new();
    let mut leave = |side, run: &RankTimes, model: &Model, units: &[&Unit]| {
        for unit in units {
            let family = unit.family.name();
            let mismatch = Mismatch::NoSuchFamily(match unit.shapes() {
                Some(shapes) => format!("{family} of {shapes}"),
                None => family,
            });
            unmatched.push(Unmatched::new(side, run.rank, &model.id, &unit.name, mismatch));
        }
    };
    for ((model, groups), partner) in new.models.iter().zip(new_groups).zip(partners) {
        for (key, news) in groups {
            let Some(bases) = partner.and_then(|partner| base_left[partner].remove(&key)) else {
                leave(Side::New, new, model, &news);
                continue;
            };
            let row = |bases: &[&Unit], news: &[&Unit], name| ComparedRow {
                shapes: news[0].shapes().filter(|_| detail == Detail::Everything),
                ..row(name, new.rank, model, bases, news)
            };
            // With more on one side, nothing tells which is which, so the family is judged whole.
            let is_unordered = news.len() > 1 && news.iter().all(|unit| unit.is_eager());
            if by == CompareBy::Family || bases.len() != news.len() || is_unordered {
                out.rows.push(row(&bases, &news, news[0].family.name()));
            } else {
                let pairs = bases.iter().zip(&news);
                out.rows.extend(pairs.map(|(base, new)| row(&[base], &[new], new.name.clone())));
            }
        }
    }
    for (model, groups) in base.models.iter().zip(&base_left) {
        for units in groups.values() {
            leave(Side::Base, base, model, units);
        }
    }
    out.unmatched.append(&mut unmatched);
}

fn group(model: &Model, detail: Detail) -> Groups<'_> {
    let mut groups = Groups::new();
    for unit in &model.units {
        let mut likeness = Likeness { operators: unit.family.operators.clone(), variant: None };
        match (detail, ends(&unit.name)) {
            (Detail::Ends, Some(ends)) => likeness.operators = ends.into(),
            (Detail::Ends, None) if unit.id.is_none() => continue,
            (Detail::Everything, None) => {
                let name = || unit.is_eager().then(|| unit.name.clone());
                likeness.variant = unit.shapes().or_else(name);
            }
            _ => {}
        }
        groups.entry(likeness).or_default().push(unit);
    }
    groups
}

/// For each new model, the base model that it is compared with.
fn pair_models(
    (base, base_groups): (&RankTimes, &[Groups<'_>]),
    (new, new_groups): (&RankTimes, &[Groups<'_>]),
) -> Vec<Option<usize>> {
    fn shape<'a>(groups: &'a Groups<'_>) -> Vec<(&'a Likeness, usize)> {
        groups.iter().map(|(key, units)| (key, units.len())).collect()
    }
    let mut alike = BTreeMap::<_, [Vec<usize>; 2]>::new();
    for (side, models) in [base_groups, new_groups].into_iter().enumerate() {
        for (index, groups) in models.iter().enumerate() {
            alike.entry(shape(groups)).or_default()[side].push(index);
        }
    }
    // Graphs of one shape, such as those of several batch sizes, are compiled in the same order.
    let mut partners = vec![None; new_groups.len()];
    let mut bases_left = Vec::new();
    let mut news_left = Vec::new();
    for [bases, news] in alike.into_values() {
        if bases.len() == news.len() {
            for (new, base) in news.into_iter().zip(bases) {
                partners[new] = Some(base);
            }
        } else {
            bases_left.extend(bases);
            news_left.extend(news);
        }
    }
    let mut candidates = Vec::new();
    let pairs = news_left.iter().flat_map(|&new| bases_left.iter().map(move |&base| (new, base)));
    for (new_at, base_at) in pairs.take(MAX_MODEL_PAIRS) {
        let common = |(key, units): (_, &Vec<_>)| {
            Some(base_groups[base_at].get(key)?.len().min(units.len()))
        };
        let shared: usize = new_groups[new_at].iter().filter_map(common).sum();
        let same_id =
            model_number(&new.models[new_at].id) == model_number(&base.models[base_at].id);
        if shared > 0 {
            candidates.push((Reverse((shared, same_id)), new_at, base_at));
        }
    }
    candidates.sort_unstable();
    let mut taken = vec![false; base_groups.len()];
    for (_, new, base) in candidates {
        if partners[new].is_none() && !taken[base] {
            taken[base] = true;
            partners[new] = Some(base);
        }
    }
    partners
}

/// The times and the tails of several superkernels of a family, under the node ids of the first.
fn pool(units: &[&Unit]) -> (Tally, Distribution) {
    let mut tally = Tally::default();
    let mut tail = Distribution::default();
    for unit in units {
        let ids: BTreeMap<NodeId, NodeId> =
            unit.tally.nodes.keys().copied().zip(tally.nodes.keys().copied()).collect();
        tally.merge(&unit.tally, |id| ids.get(&id).copied().unwrap_or(id));
        tail.merge(&unit.tail);
    }
    (tally, tail)
}

fn row(name: String, rank: Rank, model: &Model, bases: &[&Unit], news: &[&Unit]) -> ComparedRow {
    let [(base, base_tail), (new, new_tail)] = [bases, news].map(pool);
    // A CSV's kernel is its own only node.
    let has_nodes = news[0].id.is_some() && base.nodes.len() == new.nodes.len();
    let named = news.iter().find(|unit| unit.tally.time.count() > 0).unwrap_or(&news[0]);
    let pairs = base.nodes.values().zip(&new.nodes).filter(|_| has_nodes);
    let nodes: Vec<_> = pairs
        .map(|(base, (&id, new))| NodeChange {
            id,
            operator: named.operators.get(&id).cloned().unwrap_or_else(|| format!("node_{id}")),
            change: Change::of(&base.time, &new.time),
            wait: Shift::of(Change::of(&base.wait, &new.wait)),
        })
        .collect();
    let change = Change::of(&base.time, &new.time);
    let ids = |units: &[&Unit]| units.iter().filter_map(|unit| unit.id).collect();
    ComparedRow {
        name,
        family: news[0].family.name(),
        shapes: None,
        rank,
        model: model.id.clone(),
        base_ids: ids(bases),
        new_ids: ids(news),
        cause: cause(&change, &nodes, Shift::of(Change::of(&base_tail, &new_tail))),
        change,
        nodes,
        replaced: None,
    }
}

fn cause(change: &Change, nodes: &[NodeChange], tail: Shift) -> Option<ChangeCause> {
    if !change.verdict.is_change() || nodes.is_empty() {
        return None;
    }
    let parts = nodes.iter().flat_map(|node| {
        [(ChangeCauseKind::Wait, node.wait), (ChangeCauseKind::Node, Shift::of(node.change))]
            .map(|(kind, shift)| (kind, Some(node), shift))
    });
    let along = |shift: Shift| shift.change_ns.saturating_mul(change.change_ns.signum());
    let (kind, node, Shift { base_ns, change_ns }) =
        (parts.chain([(ChangeCauseKind::Tail, None, tail)]))
            .max_by_key(|&(.., shift)| along(shift))
            .filter(|&(.., shift)| along(shift) > 0)?;
    let operator = node.map(|node| node.operator.clone());
    Some(ChangeCause { kind, node: node.map(|node| node.id), operator, base_ns, change_ns })
}
