//! Superkernels pooled over ranks, and their rows by superkernel, family and operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{Graph, Names, Node, NodeId, ScopeId, Superkernel, SuperkernelKey};

use super::rows::{CoreKindRow, FamilyRow, GroupRow, NodeRow, Stats, SuperkernelRow, Times};
use crate::measure::profile::SideTally;
use crate::measure::{Distribution, Family, NodeTally, Tally, operator, short_superkernel};
use skprof_formats::units::ratio;

/// A superkernel of one model, on all ranks on which it has the same operators.
pub struct Member {
    /// Its names on the first such rank.
    pub known: Arc<Superkernel>,
    /// Its model's graph there.
    pub graph: Option<Arc<Graph>>,
    name: String,
    pub tally: Tally,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberKey {
    pub sk_id: ScopeId,
    /// The model's id.
    pub model: String,
    /// The family's number.
    pub family: usize,
}

#[derive(Default)]
pub struct Pool {
    numbers: FxHashMap<Family, usize>,
    /// Each family's id, by number.
    pub family_ids: Vec<String>,
    pub members: BTreeMap<MemberKey, Member>,
}

impl Member {
    fn node(&self, id: NodeId) -> (String, Option<&Node>) {
        let node = self.known.node(id);
        let name = node.map(|node| node.name.to_string()).filter(|name| !name.is_empty());
        (name.unwrap_or_else(|| format!("node_{id}")), node)
    }

    pub fn operator(&self, id: NodeId) -> String {
        operator(&self.node(id).0).into()
    }

    /// A node's place in its family. Nodes without names come after those with.
    pub fn position(&self, id: NodeId) -> NodeId {
        let nodes = &self.known.nodes;
        let named = nodes.binary_search_by_key(&id, |node| node.id).map(|at| at as u32);
        NodeId(named.unwrap_or_else(|_| id.0.saturating_add(nodes.len() as u32)))
    }
}

impl Pool {
    /// Adds one rank's launches of a superkernel, and returns its family's number.
    pub fn add(&mut self, names: &Names, key: SuperkernelKey, tally: &Tally) -> usize {
        let family = *self.numbers.entry(Family::of(names, key)).or_insert_with_key(|it| {
            self.family_ids.push(it.id());
            self.family_ids.len() - 1
        });
        let model = names.model_label(key.model).into();
        let member = self
            .members
            .entry(MemberKey { sk_id: key.sk_id, model, family })
            .or_insert_with(|| {
                let model = names.models.get(&key.model);
                let known = model.and_then(|it| it.superkernels.get(&key.sk_id));
                let graph = model.and_then(|it| it.graph.clone());
                let name = names.superkernel_label(key).into();
                Member {
                    known: known.cloned().unwrap_or_default(),
                    graph,
                    name,
                    tally: Tally::default(),
                }
            });
        member.tally.merge(tally, |id| id);
        family
    }

    pub fn families(&self) -> impl Iterator<Item = (&Family, usize)> {
        self.numbers.iter().map(|(family, &number)| (family, number))
    }

    pub fn total_ns(&self) -> u64 {
        self.members.values().fold(0, |sum, it| sum.saturating_add(it.tally.time.total_ns()))
    }
}

/// Makes rows, and notes whether any percentile in them is an estimate.
pub struct Tabulator {
    pub total_ns: u64,
    /// Whether the input says anything about cores.
    pub has_cores: bool,
    pub estimated: bool,
}

impl Tabulator {
    pub fn superkernels(&mut self, pool: &Pool) -> Vec<SuperkernelRow> {
        let row = |(key, member): (&MemberKey, &Member)| SuperkernelRow {
            model: key.model.clone(),
            id: key.sk_id,
            name: member.name.clone(),
            short_name: short_superkernel(&member.name).into(),
            family: pool.family_ids[key.family].clone(),
            stats: self.stats(&member.tally, |id| member.node(id)),
        };
        pool.members.iter().map(row).collect()
    }

    pub fn families(&mut self, pool: &Pool) -> Vec<FamilyRow> {
        let mut members: Vec<Vec<&Member>> = vec![Vec::new(); pool.family_ids.len()];
        for (key, member) in &pool.members {
            members[key.family].push(member);
        }
        let row = |(family, number): (&Family, usize)| {
            let members = &members[number];
            let mut tally = Tally::default();
            let mut nodes: FxHashMap<NodeId, (String, Option<&Node>)> = FxHashMap::default();
            for member in members {
                tally.merge(&member.tally, |id| member.position(id));
                for &id in member.tally.nodes.keys() {
                    let (_, node) =
                        nodes.entry(member.position(id)).or_insert_with(|| member.node(id));
                    node.take_if(|it| {
                        Some(&it.tensors) != member.known.node(id).map(|it| &it.tensors)
                    });
                }
            }
            FamilyRow {
                id: pool.family_ids[number].clone(),
                name: family.name(),
                superkernels: members.len() as u64,
                stats: self.stats(&tally, |position| nodes[&position].clone()),
                distribution: tally.time,
            }
        };
        let mut rows: Vec<_> = pool.families().map(row).collect();
        rows.sort_by(|a, b| {
            b.stats.times.total_ns.cmp(&a.stats.times.total_ns).then_with(|| a.name.cmp(&b.name))
        });
        rows
    }

    pub fn operators(&mut self, pool: &Pool) -> Vec<GroupRow> {
        let mut all: BTreeMap<String, NodeTally> = BTreeMap::new();
        for member in pool.members.values() {
            for (&id, node) in &member.tally.nodes {
                let sum = all.entry(member.operator(id)).or_default();
                sum.time.merge(&node.time);
                sum.own_ns = sum.own_ns.saturating_add(node.own_ns);
            }
        }
        // Nodes may overlap, so their times would add up to more than the launches'.
        let row = |(name, sum): (String, NodeTally)| GroupRow {
            share: ratio(sum.own_ns as f64, self.total_ns as f64),
            ..self.group(name, &sum.time)
        };
        let mut rows: Vec<_> = all.into_iter().map(row).collect();
        rows.sort_by(|a, b| b.share.total_cmp(&a.share));
        rows
    }

    pub fn group(&mut self, name: String, times: &Distribution) -> GroupRow {
        self.estimated |= times.is_estimate();
        let share = self.share(times);
        GroupRow { name, count: times.count(), share, times: Times::of(times), host: None }
    }

    fn share(&self, times: &Distribution) -> f64 {
        ratio(times.total_ns() as f64, self.total_ns as f64)
    }

    fn stats<'a>(
        &mut self,
        tally: &Tally,
        name: impl Fn(NodeId) -> (String, Option<&'a Node>),
    ) -> Stats {
        self.estimated |= tally.time.is_estimate();
        let [cube_blocks, vector_blocks] = if self.has_cores { tally.blocks } else { [0, 0] };
        Stats {
            launches: tally.time.count(),
            partial_launches: tally.partial_launches,
            share: self.share(&tally.time),
            times: Times::of(&tally.time),
            overlap_ns: tally.overlap_ns,
            tail_ns: tally.tail.total_ns(),
            cube_blocks,
            vector_blocks,
            nodes: tally.nodes.iter().map(|(&id, node)| self.node(id, node, name(id))).collect(),
        }
    }

    fn node(
        &mut self,
        id: NodeId,
        tally: &NodeTally,
        (name, known): (String, Option<&Node>),
    ) -> NodeRow {
        self.estimated |= tally.time.is_estimate() || tally.wait.is_estimate();
        let [cube, vector] = tally.sides.each_ref().map(|it| side(it).filter(|_| self.has_cores));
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
