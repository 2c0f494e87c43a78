//! Tells apart the superkernels that have had one scope id.
//!
//! A compiler may register an id again with other kernels, and a trace shows that only in names.
//! A changed node may be on a few cores and in the middle of a launch, so records are first put
//! into *bursts*, which overlap in time. Each burst then joins the revision whose names it has:
//!
//! ```text
//! node 0    Add   Add   Add   Add   Add
//! node 1    Mul   Mul   Div   Div   Mul
//! revision   0     0     1     1     0
//! ```
//!
//! A later revision gets a model index of its own, with the same model id.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, Names, Node, NodeId, Record, Superkernel, SuperkernelKey};

use crate::input::content::refusal;

/// A revision's names by node. The superkernel's own is that of [`NodeId::SUPERKERNEL`].
type Revision<'a> = BTreeMap<NodeId, &'a Node>;

const MAX_REVISIONS: usize = 256;

/// Where a record is among those of all cores.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub core: u8,
    pub at: usize,
}

/// The records whose name is not the first that their ids had.
#[derive(Default)]
pub struct Renamed {
    /// Their different names.
    pub names: Vec<Node>,
    /// Each record, with its name's place in `names`.
    pub records: Vec<(Position, usize)>,
}

/// One record of a superkernel that has several names.
struct NamedRecord<'a> {
    record: Record,
    position: Position,
    name: &'a Node,
}

/// Moves the records of later revisions to models of their own, and names every revision.
pub fn separate(cores: &mut [Vec<Record>], names: &mut Names, renamed: &Renamed) -> io::Result<()> {
    if renamed.records.is_empty() {
        return Ok(());
    }
    let first_names = first_names(cores, names, renamed);
    for (key, mut sightings) in sightings(cores, &first_names, renamed) {
        sightings.sort_by_key(|it| it.record.start);
        let mut revisions = Vec::new();
        let mut current = 0;
        let mut numbers = Vec::new();
        for burst in bursts(&sightings) {
            current = place(burst, &mut revisions, current)?;
            numbers.resize(numbers.len() + burst.len(), current);
        }
        let model_id = names.models[&key.model].id.clone();
        let mut models = Vec::new();
        for (number, revision) in revisions.iter().enumerate() {
            let model = names.index_of_revision(key.model, number).ok_or_else(too_many)?;
            names.insert(model, &model_id, superkernel(key, revision).into());
            models.push(model);
        }
        for (NamedRecord { position, .. }, number) in sightings.iter().zip(numbers) {
            cores[usize::from(position.core)][position.at].model = models[number];
        }
    }
    Ok(())
}

/// The names that each superkernel with a renamed record had first, in order of node id.
fn first_names(
    cores: &[Vec<Record>],
    names: &Names,
    renamed: &Renamed,
) -> FxHashMap<SuperkernelKey, Vec<Node>> {
    let mut all = FxHashMap::default();
    for (position, _) in &renamed.records {
        let key = cores[usize::from(position.core)][position.at].key();
        let Some(known) = names.superkernel(key) else { continue };
        all.entry(key).or_insert_with(|| {
            let own = Node { id: NodeId::SUPERKERNEL, name: known.name.clone(), ..Node::default() };
            known.nodes.iter().cloned().chain([own]).collect()
        });
    }
    all
}

fn sightings<'a>(
    cores: &[Vec<Record>],
    first_names: &'a FxHashMap<SuperkernelKey, Vec<Node>>,
    renamed: &'a Renamed,
) -> BTreeMap<SuperkernelKey, Vec<NamedRecord<'a>>> {
    let other_names: FxHashMap<_, _> = renamed.records.iter().copied().collect();
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (core, records) in (0..=u8::MAX).zip(cores) {
        for (at, &record) in records.iter().enumerate() {
            let Some(nodes) = first_names.get(&record.key()) else { continue };
            let Ok(node) = nodes.binary_search_by_key(&record.node_id, |it| it.id) else {
                continue;
            };
            let position = Position { core, at };
            let name = other_names.get(&position).map_or(&nodes[node], |&it| &renamed.names[it]);
            all.entry(record.key()).or_default().push(NamedRecord { record, position, name });
        }
    }
    all
}

/// Cuts records that are in order of start wherever no launch runs.
fn bursts<'a, 'b>(mut rest: &'a [NamedRecord<'b>]) -> impl Iterator<Item = &'a [NamedRecord<'b>]> {
    std::iter::from_fn(move || {
        let start = rest.first()?.record.start;
        let mut end = DeviceTime::ZERO;
        let is_inside = |NamedRecord { record, .. }: &&NamedRecord<'_>| {
            let is_inside = record.start == start || record.start < end;
            if is_inside && record.is_superkernel() {
                end = end.max(record.end);
            }
            is_inside
        };
        let (burst, later) = rest.split_at(rest.iter().take_while(is_inside).count());
        rest = later;
        Some(burst)
    })
}

/// The number of a burst's revision. If several would do, it stays with the `current` one.
fn place<'a>(
    burst: &[NamedRecord<'a>],
    revisions: &mut Vec<Revision<'a>>,
    current: usize,
) -> io::Result<usize> {
    let mut candidates = (current..revisions.len()).chain(0..current);
    let number = match candidates.find(|&number| fits(burst, &revisions[number])) {
        Some(number) => number,
        None if revisions.len() == MAX_REVISIONS => return Err(too_many()),
        None => {
            revisions.push(Revision::new());
            revisions.len() - 1
        }
    };
    for sighting in burst {
        revisions[number].entry(sighting.record.node_id).or_insert(sighting.name);
    }
    Ok(number)
}

/// Whether each node has the revision's name on some core. On the others it may be damaged.
fn fits(burst: &[NamedRecord<'_>], revision: &Revision<'_>) -> bool {
    let mut agreement = FxHashMap::<NodeId, bool>::default();
    for NamedRecord { record, name, .. } in burst {
        let known = revision.get(&record.node_id).filter(|known| !known.name.is_empty());
        let agrees = known.is_none_or(|known| known.name == name.name);
        *agreement.entry(record.node_id).or_default() |= agrees;
    }
    agreement.into_values().all(|agrees| agrees)
}

fn superkernel(key: SuperkernelKey, revision: &Revision<'_>) -> Superkernel {
    let nodes = revision.range(..NodeId::SUPERKERNEL).map(|(_, &node)| node.clone());
    let name = revision.get(&NodeId::SUPERKERNEL).map(|own| own.name.clone()).unwrap_or_default();
    Superkernel { id: key.sk_id, name, nodes: nodes.collect(), ..Superkernel::default() }
}

fn too_many() -> io::Error {
    refusal(
        "one of its scope ids stands for more than 256 different superkernels, or it has too many models",
        "give a shorter trace, with the names that the recorder wrote",
    )
}
