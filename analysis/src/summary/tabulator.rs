//! The pool's rows: by superkernel, family and operator.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{Node, NodeId};
use skprof_formats::units::ratio;

use super::counters::CounterMeans;
use super::pool::{Member, MemberKey, Pool};
use super::rows::{
    CoreKindRow, FamilyInModel, FamilyRow, GroupRow, NodeRow, Stats, SuperkernelRow, Times,
};
use crate::Awaited;
use crate::measure::naming::SUPERKERNEL;
use crate::measure::profile::SideTally;
use crate::measure::{Distribution, Family, NodeTally, Tally, operator, short_superkernel};

/// Makes rows, and notes whether any percentile in them is an estimate.
pub struct Tabulator {
    pub total_ns: u64,
    /// The time that the shares of superkernels, families and operators are of.
    counted_ns: f64,
    /// Whether set-up work is kept out of those shares.
    sets_setup_apart: bool,
    pub estimated: bool,
}

impl Tabulator {
    pub fn new(pool: &Pool) -> Self {
        let mut this = Self {
            total_ns: pool.total_ns(),
            counted_ns: 0.0,
            sets_setup_apart: pool.setup().is_some(),
            estimated: false,
        };
        let counted = pool.members.values().filter(|member| !this.is_apart(member));
        this.counted_ns = counted.map(|member| member.counted_ns).sum();
        this
    }

    pub fn superkernels(&mut self, pool: &Pool) -> Vec<SuperkernelRow> {
        let row = |(key, member): (&MemberKey, &Member)| SuperkernelRow {
            model: key.model.clone(),
            id: key.sk_id,
            name: member.name.clone(),
            short_name: short_superkernel(&member.name).into(),
            family: pool.family_ids[key.family].clone(),
            shapes: member.shapes().and_then(|shapes| shapes.text()),
            core: member.kernel.as_ref().and_then(|kernel| kernel.form.core.clone()),
            stats: self.stats(&[member], &member.tally, |id| NodeNames::of(member, id)),
            first_rank: member.first_rank,
            slowest_rank: member.slowest_rank,
        };
        pool.members.iter().map(row).collect()
    }

    pub fn families(&mut self, pool: &Pool) -> Vec<FamilyRow> {
        let mut members: Vec<Vec<(&str, &Member)>> = vec![Vec::new(); pool.family_ids.len()];
        for (key, member) in &pool.members {
            members[key.family].push((&key.model, member));
        }
        let row = |(family, number): (&Family, usize)| {
            let members = &mut members[number];
            // Warm-up is no part of a family that runs in steps too.
            let is_setup = members.iter().all(|(_, member)| self.is_apart(member));
            members.retain(|(_, member)| is_setup || !self.is_apart(member));
            let by_model = by_model(members);
            let members: Vec<_> = members.iter().map(|&(_, member)| member).collect();
            let mut tally = Tally::default();
            let mut nodes: FxHashMap<NodeId, NodeNames<'_>> = FxHashMap::default();
            for member in members.iter() {
                tally.merge(&member.tally, |id| member.position(id));
                for &id in member.tally.nodes.keys() {
                    let names = nodes.entry(member.position(id));
                    names.or_insert_with(|| NodeNames::of(member, id)).known.take_if(|it| {
                        Some(&it.tensors) != member.known.node(id).map(|it| &it.tensors)
                    });
                }
            }
            FamilyRow {
                id: pool.family_ids[number].clone(),
                name: family.name(),
                superkernels: members.len() as u64,
                stats: self.stats(&members, &tally, |position| nodes[&position].clone()),
                by_model,
                distribution: tally.time,
                operators: family.operators.clone(),
            }
        };
        let mut rows: Vec<_> = pool.families().map(row).collect();
        rows.sort_by(|a, b| {
            let by_total = b.stats.times.total_ns.cmp(&a.stats.times.total_ns);
            b.stats.share.total_cmp(&a.stats.share).then(by_total).then_with(|| a.name.cmp(&b.name))
        });
        rows
    }

    pub fn operators(&mut self, pool: &Pool) -> Vec<GroupRow> {
        let mut all: BTreeMap<String, (Distribution, f64)> = BTreeMap::new();
        for member in pool.members.values().filter(|member| !self.is_apart(member)) {
            let tally = &member.tally;
            let counted = ratio(member.counted_ns, tally.time.total_ns() as f64);
            let mut add = |operator: String, times: &Distribution, own_ns: u64| {
                let (all_times, counted_ns) = all.entry(operator).or_default();
                all_times.merge(times);
                *counted_ns += own_ns as f64 * counted;
            };
            // Nodes may overlap, so their times would add up to more than the launches'.
            for (&id, node) in &tally.nodes {
                add(member.operator(id), &node.time, node.own_ns);
            }
            if tally.nodes.is_empty() && tally.time.count() > 0 {
                add(SUPERKERNEL.into(), &tally.time, tally.time.total_ns());
            }
        }
        let row = |(name, (times, counted_ns)): (String, (Distribution, f64))| GroupRow {
            share: self.counted_share(counted_ns),
            ..self.group(name, &times)
        };
        let mut rows: Vec<_> = all.into_iter().map(row).collect();
        rows.sort_by(|a, b| b.share.total_cmp(&a.share));
        rows
    }

    pub fn group(&mut self, name: String, times: &Distribution) -> GroupRow {
        self.estimated |= times.is_estimate();
        let share = ratio(times.total_ns() as f64, self.total_ns as f64);
        GroupRow { name, count: times.count(), share, times: Times::of(times), host: None }
    }

    fn is_apart(&self, member: &Member) -> bool {
        self.sets_setup_apart && member.is_setup()
    }

    fn counted_share(&self, counted_ns: f64) -> f64 {
        // Sums in floating point depend on their order, so a part can round to more than the whole.
        ratio(counted_ns, self.counted_ns).min(1.0)
    }

    /// The statistics of some `members`, of which there is at least one. `tally` is their sum.
    fn stats<'a>(
        &mut self,
        members: &[&Member],
        tally: &Tally,
        name: impl Fn(NodeId) -> NodeNames<'a>,
    ) -> Stats {
        self.estimated |= tally.time.is_estimate();
        let [cube_blocks, vector_blocks] = tally.blocks;
        let is_setup = self.is_apart(members[0]);
        let counted_ns = members.iter().map(|member| member.counted_ns).sum();
        let mut counters = CounterMeans::default();
        for member in members {
            counters.merge(&member.counters);
        }
        let mut nodes: Vec<_> =
            tally.nodes.iter().map(|(&id, node)| self.node(id, node, name(id))).collect();
        // One of the profiler's kernels is its own only node.
        if let (Some(shapes), [node]) = (members[0].shapes(), &mut nodes[..])
            && members.iter().all(|member| member.shapes() == Some(shapes))
        {
            node.inputs = shapes.inputs.clone();
            node.outputs = shapes.outputs.clone();
        }
        Stats {
            launches: tally.time.count(),
            partial_launches: tally.partial_launches,
            share: if is_setup { 0.0 } else { self.counted_share(counted_ns) },
            setup: is_setup,
            times: Times::of(&tally.time),
            overlap_ns: tally.overlap_ns,
            tail_ns: tally.tail.total_ns(),
            cube_blocks,
            vector_blocks,
            counters: counters.means(),
            nodes,
        }
    }

    fn node(
        &mut self,
        id: NodeId,
        tally: &NodeTally,
        NodeNames { name, known, waits_for }: NodeNames<'_>,
    ) -> NodeRow {
        self.estimated |= tally.time.is_estimate() || tally.wait.is_estimate();
        let [cube, vector] = tally.sides.each_ref().map(side);
        let [inputs, outputs] = [false, true].map(|output| {
            let tensors = known.iter().flat_map(|node| &node.tensors);
            let text = tensors.filter(|tensor| tensor.output == output).map(|tensor| {
                let shape: Vec<_> = tensor.shape.iter().map(u32::to_string).collect();
                format!("{}[{}]", tensor.data_type_name(), shape.join(","))
            });
            text.collect()
        });
        NodeRow {
            id,
            operator: operator(&name).into(),
            name,
            launches: tally.time.count(),
            times: Times::of(&tally.time),
            wait: Times::of(&tally.wait),
            waits_for: waits_for.to_vec(),
            inner_wait_ns: tally.inner_wait_ns,
            own_ns: tally.own_ns,
            overlap_ns: tally.overlap_ns,
            cube,
            vector,
            inputs,
            outputs,
        }
    }
}

/// What the names tell of a node.
#[derive(Clone)]
struct NodeNames<'a> {
    name: String,
    known: Option<&'a Node>,
    waits_for: &'a [Awaited],
}

impl<'a> NodeNames<'a> {
    fn of(member: &'a Member, id: NodeId) -> Self {
        let (name, known) = member.node(id);
        Self { name, known, waits_for: member.awaits.of_node(id) }
    }
}

/// A family's members, each with its model's id, added up by model if there are several.
fn by_model(members: &[(&str, &Member)]) -> Vec<FamilyInModel> {
    if members.iter().all(|&(model, _)| model == members[0].0) {
        return Vec::new();
    }
    let mut models = BTreeMap::<&str, Distribution>::new();
    for (model, member) in members {
        models.entry(model).or_default().merge(&member.tally.time);
    }
    let row = |(model, times): (&str, Distribution)| FamilyInModel {
        model: model.into(),
        launches: times.count(),
        times: Times::of(&times),
    };
    models.into_iter().map(row).collect()
}

fn side(tally: &SideTally) -> Option<CoreKindRow> {
    let straggler = tally.usual_straggler()?;
    let mean = |sum: f64| (ratio(sum, tally.launches as f64) * 1e4).round() / 1e4;
    Some(CoreKindRow {
        blocks: tally.blocks,
        imbalance: mean(tally.imbalance),
        straggler: straggler.core,
        straggler_share: mean(straggler.times.into()),
    })
}
