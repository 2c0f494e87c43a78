//! Matches two runs of the same kind by structure, since ids and hashes change between runs.

use std::collections::BTreeMap;

use skprof_formats::data::{NodeId, Rank};

use super::certainty::chance_of_change;
use super::rank::{Model, RankTimes, Unit, ends};
use super::{
    Change, ChangeCause, ChangeCauseKind, CompareBy, ComparedRow, Comparison, Mismatch, NodeChange,
    Shift, Side, Unmatched,
};
use crate::measure::{Distribution, Tally};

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
    let partners = pair_models(base, new);
    let mut base_left = base_groups;
    let mut unmatched = Vec::new();
    let mut leave = |side, run: &RankTimes, model: &Model, units: &[&Unit], has_partner: bool| {
        for unit in units.iter().filter(|unit| unit.is_wanted) {
            let family = unit.family.name();
            let mismatch = match unit.shapes() {
                _ if !has_partner => Mismatch::NoSuchModel,
                Some(shapes) => Mismatch::NoSuchFamily(format!("{family} of {shapes}")),
                None => Mismatch::NoSuchFamily(family),
            };
            let item = Unmatched::new(side, run.rank, &model.id, &unit.name, mismatch);
            unmatched.push(Unmatched { weight_ns: unit.weight_ns(), ..item });
        }
    };
    for ((model, groups), partner) in new.models.iter().zip(new_groups).zip(&partners) {
        for (key, news) in groups {
            let Some(bases) = partner.and_then(|partner| base_left[partner].remove(&key)) else {
                leave(Side::New, new, model, &news, partner.is_some());
                continue;
            };
            let row = |bases: &[&Unit], news: &[&Unit], name| ComparedRow {
                shapes: news[0].shapes().filter(|_| detail == Detail::Everything),
                ..row(name, new.rank, model, bases, news)
            };
            // With more on one side, nothing tells which is which, so the family is judged whole.
            let is_unordered = news.len() > 1 && news.iter().all(|unit| unit.is_eager());
            let is_whole_family = bases.len() != news.len() || is_unordered;
            if is_whole_family {
                if news.iter().any(|unit| unit.is_wanted) {
                    out.rows.push(row(&bases, &news, news[0].family.name()));
                }
                continue;
            }
            let pairs = bases.into_iter().zip(news.iter().copied()).filter(|(_, it)| it.is_wanted);
            if by == CompareBy::Family {
                let (bases, news): (Vec<_>, Vec<_>) = pairs.unzip();
                out.rows.extend(news.first().map(|first| row(&bases, &news, first.family.name())));
            } else {
                out.rows.extend(pairs.map(|(base, new)| row(&[base], &[new], new.name.clone())));
            }
        }
    }
    for (at, (model, groups)) in base.models.iter().zip(&base_left).enumerate() {
        for units in groups.values() {
            leave(Side::Base, base, model, units, partners.contains(&Some(at)));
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
fn pair_models(base: &RankTimes, new: &RankTimes) -> Vec<Option<usize>> {
    let positions: BTreeMap<&str, usize> = base.models.iter().map(|it| &*it.id).zip(0..).collect();
    let mut partners = BTreeMap::<&str, usize>::new();
    for (base, new) in new.steps.counterparts(&base.steps) {
        partners.extend(positions.get(&*base.outline.id).map(|&at| (&*new.outline.id, at)));
    }
    new.models.iter().map(|model| partners.get(&*model.id).copied()).collect()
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
        certainty: change.certainty(&base.time, &new.time),
        chance: chance_of_change(&base.time, &new.time),
        beyond_chance: false,
        nodes,
        replaced: None,
        weight_ns: bases.iter().chain(news).map(|it| it.weight_ns()).fold(0, u64::saturating_add),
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
