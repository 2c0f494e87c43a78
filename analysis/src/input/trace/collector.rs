//! Turns events into records, name tables and gaps.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use skprof_formats::data::{
    Chip, CoreId, CoreKind, DeviceTime, Gap, GapCause, ModelIndex, Name, Names, Node, NodeId,
    Record, ScopeId, Superkernel, SuperkernelKey,
};

use super::event::{Event, Title};
use super::revisions::{self, Position, Renamed};
use crate::input::content::refusal;
use crate::input::natural;
use crate::measure::{MOST_SUPERKERNELS, TOO_MANY_SUPERKERNELS};

/// Superkernels and nodes with a name of their own. Each costs a summary some 3 KB.
const MAX_NAMES: usize = 1 << 18;
/// From here on, neighbouring `f64` microseconds are more than 1 ns apart: 102 days of uptime.
const INEXACT_FROM_NS: u64 = 1000 << 43;
/// One more index is needed for the model of events that name none.
const MAX_MODELS: usize = u16::MAX as usize;

/// What a trace's events add up to.
pub struct Collected {
    /// The records of each core.
    pub cores: Vec<Vec<Record>>,
    pub names: Names,
    pub gaps: Vec<Gap>,
    /// The only chip family with such cores.
    pub chip: Option<Chip>,
    /// Whether some name was no valid JSON string.
    pub repaired: bool,
}

#[derive(Default)]
struct Core {
    records: Vec<Record>,
    /// The gap that this core's next record ends.
    open_gap: Option<usize>,
}

pub struct Collector {
    cores: Box<[Core; 256]>,
    last_core: Option<u8>,
    /// Model ids by index, in order of appearance. `None` is that of events that name no model.
    models: Vec<Option<Name>>,
    /// The indices by each spelling in the file.
    spellings: FxHashMap<Box<[u8]>, ModelIndex>,
    /// The index of `None` in `models`, once an event has needed it.
    unnamed_model: Option<ModelIndex>,
    /// The model of the last event that named one, and how it spelled it.
    last_model: Option<ModelIndex>,
    last_spelling: Vec<u8>,
    /// The hash of the first name that the ids had.
    named: FxHashMap<(SuperkernelKey, NodeId), u64>,
    /// A superkernel's name is kept as a node with the id of its records.
    names: Vec<(SuperkernelKey, Node)>,
    superkernels: FxHashSet<SuperkernelKey>,
    renamed: Renamed,
    /// The places of later names in `renamed`, by their node and hash.
    other_names: FxHashMap<(NodeId, u64), usize>,
    repaired: bool,
    gaps: Vec<Gap>,
    /// Whether damage comes directly before the next event.
    after_damage: bool,
}

impl Collector {
    pub fn new() -> Self {
        Self {
            cores: Box::new(std::array::from_fn(|_| Core::default())),
            last_core: None,
            models: Vec::new(),
            spellings: FxHashMap::default(),
            unnamed_model: None,
            last_model: None,
            last_spelling: Vec::new(),
            named: FxHashMap::default(),
            names: Vec::new(),
            superkernels: FxHashSet::default(),
            renamed: Renamed::default(),
            other_names: FxHashMap::default(),
            repaired: false,
            gaps: Vec::new(),
            after_damage: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.last_core.is_none()
    }

    #[inline]
    pub fn push(&mut self, event: &Event<'_>) -> io::Result<()> {
        let &Event { title, kind, core, start, end, sk_id, node_id, .. } = event;
        let model = match (event.model, self.last_model) {
            // For a few bytes, a loop is faster than a call to `memcmp`.
            (Some(text), Some(model))
                if text.len() == self.last_spelling.len()
                    && text.iter().eq(&self.last_spelling) =>
            {
                model
            }
            (Some(text), _) => self.switch_model(text)?,
            (None, _) => self.infer_model(event),
        };
        let key = SuperkernelKey { model, sk_id };
        let hash = FxBuildHasher.hash_one(title.name);
        match self.named.get(&(key, node_id)) {
            Some(&first) if first == hash => {}
            Some(_) => self.add_other_name(hash, event)?,
            None => self.add_name(key, hash, event)?,
        }
        if !self.gaps.is_empty() || self.after_damage {
            self.close_gaps(core, end);
        }
        self.last_core = Some(core);
        let records = &mut self.cores[usize::from(core)].records;
        records.try_reserve(1).map_err(|_| {
            refusal(
                "its events do not fit in memory",
                "use the capture of this run, or more memory",
            )
        })?;
        let Title { block, blocks, .. } = title;
        let core = CoreId(core.into());
        records.push(Record { start, end, sk_id, node_id, model, core, block, blocks, kind });
        Ok(())
    }

    /// Looks at a name that only a salvage could delimit, even if its id already has one.
    pub fn note_salvaged(&mut self, name: &[u8]) {
        if !self.repaired {
            self.unescape(name);
        }
    }

    /// Notes that events are missing here.
    ///
    /// The file holds runs of one core's events, so they are blamed on the cores before and after
    /// the damage. Whole runs of other cores show as partial launches.
    pub fn damage(&mut self) {
        self.after_damage = true;
        if let Some(core) = self.last_core {
            self.open_gap(core);
        }
    }

    fn open_gap(&mut self, id: u8) {
        let core = &mut self.cores[usize::from(id)];
        if core.open_gap.is_none() {
            core.open_gap = Some(self.gaps.len());
            self.gaps.push(Gap {
                cause: GapCause::Damaged,
                core: Some(CoreId(id.into())),
                from: core.records.last().map_or(DeviceTime::ZERO, |last| last.end),
                to: None,
                lost: None,
            });
        }
    }

    #[cold]
    fn close_gaps(&mut self, core: u8, end: DeviceTime) {
        if std::mem::take(&mut self.after_damage) {
            self.open_gap(core);
        }
        if let Some(gap) = self.cores[usize::from(core)].open_gap.take() {
            let gap = &mut self.gaps[gap];
            gap.to = Some(gap.from.max(end));
            gap.from = gap.from.min(end);
        }
    }

    fn switch_model(&mut self, text: &[u8]) -> io::Result<ModelIndex> {
        let model = match self.spellings.get(text) {
            Some(&model) => model,
            None => self.add_spelling(text)?,
        };
        self.last_model = Some(model);
        text.clone_into(&mut self.last_spelling);
        Ok(model)
    }

    /// The model of an event that names none. A superkernel's follows its nodes' on the same core.
    fn infer_model(&mut self, event: &Event<'_>) -> ModelIndex {
        match self.cores[usize::from(event.core)].records.last() {
            Some(last) if last.sk_id == event.sk_id && !last.is_superkernel() => last.model,
            _ => {
                let model = self.unnamed_model.unwrap_or_else(|| self.add_model(None));
                *self.unnamed_model.insert(model)
            }
        }
    }

    #[cold]
    fn add_spelling(&mut self, text: &[u8]) -> io::Result<ModelIndex> {
        if self.spellings.len() == MAX_MODELS {
            return Err(refusal("it names more than 65,535 models", "give a smaller trace"));
        }
        let id = self.unescape(text);
        let model = self.add_model(Some(id));
        self.spellings.insert(text.into(), model);
        Ok(model)
    }

    fn add_model(&mut self, id: Option<Name>) -> ModelIndex {
        let model = ModelIndex(self.models.len() as u16);
        self.models.push(id);
        model
    }

    #[cold]
    fn add_name(&mut self, key: SuperkernelKey, hash: u64, event: &Event<'_>) -> io::Result<()> {
        self.superkernels.insert(key);
        if self.superkernels.len() > MOST_SUPERKERNELS {
            return Err(refusal(TOO_MANY_SUPERKERNELS, "give a smaller trace"));
        }
        let node = self.node(event)?;
        self.names.push((key, node));
        self.named.insert((key, event.node_id), hash);
        Ok(())
    }

    #[cold]
    fn add_other_name(&mut self, hash: u64, event: &Event<'_>) -> io::Result<()> {
        let name = match self.other_names.get(&(event.node_id, hash)) {
            Some(&name) => name,
            None => {
                let node = self.node(event)?;
                self.renamed.names.push(node);
                self.other_names.insert((event.node_id, hash), self.renamed.names.len() - 1);
                self.renamed.names.len() - 1
            }
        };
        let at = self.cores[usize::from(event.core)].records.len();
        self.renamed.records.push((Position { core: event.core, at }, name));
        Ok(())
    }

    /// What an event with a new name says of its node.
    #[cold]
    fn node(&mut self, event: &Event<'_>) -> io::Result<Node> {
        let mut text = event.title.name;
        if self.names.len() + self.renamed.names.len() == MAX_NAMES {
            return Err(refusal(
                "it names more than 262,144 superkernels and nodes",
                "give a smaller trace",
            ));
        }
        if event.node_id == NodeId::SUPERKERNEL {
            text = text.strip_prefix(b" skId :").or(text.strip_prefix(b" ")).unwrap_or(text);
        }
        let (kernel_type, stream_id) = event.placement.unzip();
        let kernel_type = kernel_type
            .and_then(|name| serde_json::from_value(str::from_utf8(name).ok()?.into()).ok());
        Ok(Node {
            id: event.node_id,
            name: self.unescape(text),
            kernel_type,
            stream_id,
            ..Node::default()
        })
    }

    /// The value of a JSON string, or its bytes as they stand if they were never escaped.
    fn unescape(&mut self, text: &[u8]) -> Name {
        serde_json::from_slice(&[b"\"", text, b"\""].concat()).unwrap_or_else(|_| {
            self.repaired = true;
            Name::new(text)
        })
    }

    pub fn finish(self) -> io::Result<Collected> {
        let mut cores: Vec<_> = self.cores.into_iter().map(|core| core.records).collect();
        cores.truncate(cores.iter().rposition(|core| !core.is_empty()).map_or(0, |last| last + 1));

        let numbering = Numbering::new(&self.models, self.names.iter().map(|&(key, _)| key));
        for record in cores.iter_mut().flatten() {
            record.model = numbering.model_of(record.key());
        }
        let mut names = name_tables(self.names, &numbering);
        revisions::separate(&mut cores, &mut names, &self.renamed)?;

        let mut chips = Chip::ALL.to_vec();
        let mut latest = DeviceTime::ZERO;
        for (core, records) in (0..).zip(&mut cores) {
            let mut has_kind = [false; 2];
            for record in records.iter() {
                has_kind[record.kind as usize] = true;
                latest = latest.max(record.end);
            }
            restore_order(records);
            for kind in [CoreKind::Cube, CoreKind::Vector] {
                if has_kind[kind as usize] {
                    chips.retain(|chip| chip.core_kind(core) == Some(kind));
                }
            }
        }
        let chip = chips.first().copied().filter(|_| chips.len() == 1);
        if let Some(chip) = chip.filter(|_| latest.ns() >= INEXACT_FROM_NS) {
            snap_to_ticks(&mut cores, chip.ns_per_tick(), latest);
            for records in &mut cores {
                restore_order(records);
            }
        }

        Ok(Collected { cores, names, gaps: self.gaps, chip, repaired: self.repaired })
    }
}

fn name_tables(nodes: Vec<(SuperkernelKey, Node)>, numbering: &Numbering) -> Names {
    let mut superkernels = BTreeMap::<_, Superkernel>::new();
    for (key, node) in nodes {
        let superkernel = superkernels.entry((numbering.model_of(key), key.sk_id)).or_default();
        superkernel.id = key.sk_id;
        if node.id == NodeId::SUPERKERNEL {
            superkernel.name = node.name;
        } else {
            superkernel.nodes.push(node);
        }
    }
    let mut names = Names::default();
    for ((model, _), mut superkernel) in superkernels {
        superkernel.nodes.sort_by_key(|node| node.id);
        superkernel.nodes.dedup_by_key(|node| node.id);
        names.insert(model, &numbering.ids[usize::from(model.0)], Arc::new(superkernel));
    }
    names
}

/// The models' final indices, which follow their ids, so that the order of events does not matter.
struct Numbering {
    /// By final index. The last is `unknown`.
    ids: Vec<Arc<Name>>,
    /// By first index; `None` for the events that name no model.
    indices: Vec<Option<ModelIndex>>,
    /// For those events: a model that other events name for the same superkernel.
    owners: FxHashMap<ScopeId, ModelIndex>,
}

impl Numbering {
    fn new(models: &[Option<Name>], keys: impl Iterator<Item = SuperkernelKey>) -> Self {
        let mut ids: Vec<&Name> = models.iter().flatten().collect();
        ids.sort_by(|a, b| natural::order(a, b));
        ids.dedup();
        let index = |id: &Name| {
            ModelIndex(ids.partition_point(|other| natural::order(other, id).is_lt()) as u16)
        };
        let indices: Vec<_> = models.iter().map(|id| id.as_ref().map(index)).collect();
        let owner = |key: SuperkernelKey| Some((key.sk_id, indices[usize::from(key.model.0)]?));
        Self {
            owners: keys.filter_map(owner).collect(),
            ids: ids.into_iter().cloned().chain([Name::new("unknown")]).map(Arc::new).collect(),
            indices,
        }
    }

    #[inline]
    fn model_of(&self, key: SuperkernelKey) -> ModelIndex {
        self.indices[usize::from(key.model.0)]
            .or_else(|| self.owners.get(&key.sk_id).copied())
            .unwrap_or(ModelIndex((self.ids.len() - 1) as u16))
    }
}

/// Undoes the stock recorder's rounding, if every time is within that rounding of a tick.
fn snap_to_ticks(cores: &mut [Vec<Record>], tick_ns: u64, latest: DeviceTime) {
    let error_ns = 2 * (latest.ns() / INEXACT_FROM_NS);
    let snapped =
        |time: DeviceTime| DeviceTime::from_ns((time.ns() + tick_ns / 2) / tick_ns * tick_ns);
    let near = |time: DeviceTime| snapped(time).ns().abs_diff(time.ns()) <= error_ns;
    if cores.iter().flatten().all(|record| near(record.start) && near(record.end)) {
        for record in cores.iter_mut().flatten() {
            record.start = snapped(record.start);
            record.end = snapped(record.end);
        }
    }
}

/// Puts a core's records back in the order of writing, if a tool has sorted them otherwise.
fn restore_order(records: &mut [Record]) {
    // Of two that end together, the second can be a node only if it takes no time.
    let written = |a: &Record, b: &Record| {
        a.end < b.end || a.end == b.end && (b.is_superkernel() || b.duration_ns() == 0)
    };
    if !records.is_sorted_by(written) {
        records.sort_by_key(|record| (record.end, record.is_superkernel(), record.start));
    }
}
