//! A summary's superkernels and families, by the names that the page has for them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use skprof_formats::data::SuperkernelKey;

use crate::error::Failure;
use crate::measure::{Family, LaunchSource};
use crate::view::Subject;
use crate::{
    CoreId, Error, ErrorKind, FamilyRow, LaunchId, NodeId, NodeRow, Rank, ScopeId, Summary,
    SuperkernelRow,
};

/// The most runs of one operator that stand for a family.
const MOST_OPERATORS: usize = 12;
/// The ranks that the charts over the run show together.
const LEADING_RANKS: usize = 16;

/// A family's operators in order, each with how often it runs in a row.
pub type Operators = Vec<(String, usize)>;

pub fn in_runs(operators: &[String]) -> Operators {
    let runs = operators.chunk_by(|a, b| a == b);
    runs.take(MOST_OPERATORS).map(|run| (run[0].clone(), run.len())).collect()
}

/// Something inside a superkernel that a link leads to.
#[derive(Clone, Default, Serialize)]
pub struct Target {
    /// The superkernel's [`address`].
    pub sk: Option<String>,
    pub on: Option<Rank>,
    pub launch: Option<LaunchId>,
    pub node: Option<NodeId>,
    pub core: Option<CoreId>,
}

impl Target {
    pub fn of(row: &SuperkernelRow) -> Self {
        Self { sk: Some(address(row)), ..Self::default() }
    }

    pub fn of_launch(launch: LaunchId) -> Self {
        Self { on: Some(launch.rank()), launch: Some(launch), ..Self::default() }
    }
}

/// What names a superkernel in the page's address. Filters and new records do not change it.
pub fn address(row: &SuperkernelRow) -> String {
    spell(row.id, &row.model, &row.family, row.shapes.as_deref())
}

/// The same of one of a recording's superkernels.
pub fn address_in(recording: &impl LaunchSource, key: SuperkernelKey) -> String {
    let names = &recording.names;
    let shapes = recording.task_kernel(key).and_then(|kernel| kernel.form.shapes.text());
    spell(key.sk_id, &names.model_label(key.model), &Family::of(names, key).id(), shapes.as_deref())
}

fn spell(id: ScopeId, model: &str, family: &str, shapes: Option<&str>) -> String {
    let rest = [model, family, shapes.unwrap_or("")].join("\0");
    format!("{id}.{:08x}", crc32fast::hash(rest.as_bytes()))
}

/// So many of a superkernel's nodes, those with the most time and wait, in order of id.
pub fn costliest_nodes(row: &SuperkernelRow, most: usize) -> Vec<&NodeRow> {
    let mut nodes = Vec::from_iter(&row.stats.nodes);
    nodes.sort_by_key(|it| std::cmp::Reverse(it.times.total_ns.saturating_add(it.wait.total_ns)));
    nodes.truncate(most);
    nodes.sort_by_key(|node| node.id);
    nodes
}

/// All its numbers are places in the summary's lists.
pub struct Catalog {
    pub summary: Arc<Summary>,
    /// The costliest superkernel first.
    by_cost: Vec<usize>,
    by_address: FxHashMap<String, usize>,
    /// Each family's superkernels, the costliest first.
    members: Vec<Vec<usize>>,
    families_by_id: FxHashMap<String, usize>,
    families_by_name: FxHashMap<String, usize>,
}

impl Catalog {
    pub fn of(subject: &Subject) -> Result<Arc<Self>, Failure> {
        subject.memo((), || Ok(Self::new(subject.summary(&())?)))
    }

    fn new(summary: Arc<Summary>) -> Self {
        let rows = &summary.superkernels;
        let mut by_cost = Vec::from_iter(0..rows.len());
        by_cost.sort_by(|&a, &b| rows[b].stats.share.total_cmp(&rows[a].stats.share));
        let families = || summary.families.iter().zip(0..);
        let families_by_id = FxHashMap::from_iter(families().map(|(it, at)| (it.id.clone(), at)));
        let mut members = vec![Vec::new(); summary.families.len()];
        for &at in &by_cost {
            members[families_by_id[&rows[at].family]].push(at);
        }
        Self {
            by_address: rows.iter().map(address).zip(0..).collect(),
            families_by_name: families().map(|(it, at)| (it.name.clone(), at)).collect(),
            by_cost,
            members,
            families_by_id,
            summary,
        }
    }

    /// The costliest first.
    pub fn superkernels(&self) -> impl ExactSizeIterator<Item = &SuperkernelRow> {
        self.by_cost.iter().map(|&at| &self.summary.superkernels[at])
    }

    pub fn get(&self, address: &str) -> Option<&SuperkernelRow> {
        self.by_address.get(address).map(|&at| &self.summary.superkernels[at])
    }

    pub fn superkernel(&self, address: &str) -> Result<&SuperkernelRow, Error> {
        self.get(address).ok_or_else(|| {
            Error::new(ErrorKind::Options, format!("there is no superkernel {address}"))
                .with_remedy("choose another, or loosen the filters")
        })
    }

    /// The superkernel with a scope id in a model. Of several, that of the family with this id or name.
    pub fn find(&self, model: &str, id: ScopeId, family: Option<&str>) -> Option<&SuperkernelRow> {
        let rows = &self.summary.superkernels;
        let first = rows.partition_point(|row| (row.id, &*row.model) < (id, model));
        let mut alike = rows[first..].iter().take_while(|row| row.id == id && row.model == model);
        let family = family.and_then(|it| self.family(it));
        alike.find(|row| family.is_none_or(|it| it.id == row.family))
    }

    /// The superkernels of the family with this id or name, the costliest first.
    pub fn members(&self, family: &str) -> impl Iterator<Item = &SuperkernelRow> {
        let places = self.place_of_family(family).map_or(&[][..], |at| &self.members[at]);
        places.iter().map(|&at| &self.summary.superkernels[at])
    }

    /// The costliest of those that has a complete launch.
    pub fn leader(&self, family: &str) -> Option<&SuperkernelRow> {
        self.members(family).find(|row| row.stats.launches > 0)
    }

    fn place_of_family(&self, id_or_name: &str) -> Option<usize> {
        self.families_by_id.get(id_or_name).or(self.families_by_name.get(id_or_name)).copied()
    }

    fn family(&self, id_or_name: &str) -> Option<&FamilyRow> {
        self.place_of_family(id_or_name).map(|at| &self.summary.families[at])
    }

    /// Those of the family with this id or name. A name is never taken apart, since an operator may
    /// be called `operator+`.
    pub fn operators(&self, family: &str) -> Operators {
        let Some(family) = self.family(family) else { return vec![(family.into(), 1)] };
        in_runs(&family.operators)
    }

    /// The ranks that slow steps, findings and slow launches point at, then those with a loss.
    pub fn leading_ranks(&self) -> Vec<Rank> {
        let Summary { slowest_steps, findings, slowest, ranks, .. } = &*self.summary;
        let pointed_at: Vec<Rank> = (slowest_steps.iter().map(|step| step.rank))
            .chain(findings.iter().filter_map(|finding| finding.place.rank))
            .chain(slowest.iter().map(|row| row.launch.rank()))
            .collect();
        let mut rows = Vec::from_iter(ranks);
        rows.sort_by_cached_key(|row| {
            (pointed_at.iter().position(|&it| it == row.rank).unwrap_or(usize::MAX), row.complete)
        });
        let mut leading = Vec::from_iter(rows.iter().take(LEADING_RANKS).map(|row| row.rank));
        leading.sort_unstable();
        leading
    }
}
