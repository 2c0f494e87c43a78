//! Turns events into records, name tables and gaps.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{
    Chip, CoreKind, Gap, GapCause, Name, Names, Node, Record, RecordFields, Superkernel,
};

use super::event::Event;
use crate::input::content::refusal;
use crate::input::natural;

/// Superkernels and nodes with a name of their own.
const MAX_NAMES: usize = 4 << 20;
/// From here on, neighbouring `f64` microseconds are more than 1 ns apart: 102 days of uptime.
const INEXACT_FROM_NS: u64 = 1000 << 43;
/// The index of the model of events that name none.
const NO_MODEL: u16 = u16::MAX;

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
    /// Model ids by index, and their indices by each spelling in the file.
    models: Vec<Name>,
    spellings: FxHashMap<Box<[u8]>, u16>,
    /// The spelling and the index of the model of the last event.
    last_model: (Vec<u8>, u16),
    named: FxHashSet<(u16, u32, u32)>,
    /// A superkernel's name is kept as a node with the id of its records.
    names: Vec<((u16, u32, u32), Node)>,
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
            last_model: (Vec::new(), NO_MODEL),
            named: FxHashSet::default(),
            names: Vec::new(),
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
        let &Event { title, kind, core, start_ns, end_ns, sk_id, node_id, .. } = event;
        let model = match event.model {
            Some(text)
                if text.len() == self.last_model.0.len()
                    && text.iter().eq(&self.last_model.0)
                    && self.last_model.1 != NO_MODEL =>
            {
                self.last_model.1
            }
            Some(text) => self.switch_model(text)?,
            // A superkernel's event follows those of its nodes on the same core.
            None => (self.cores[usize::from(core)].records.last())
                .filter(|last| last.sk_id == sk_id && !last.is_superkernel())
                .map_or(NO_MODEL, |last| last.model),
        };
        if !self.named.contains(&(model, sk_id, node_id)) {
            self.add_name((model, sk_id, node_id), event)?;
        }
        if !self.gaps.is_empty() || self.after_damage {
            self.close_gaps(core, end_ns);
        }
        self.last_core = Some(core);
        let records = &mut self.cores[usize::from(core)].records;
        records.try_reserve(1).map_err(|_| {
            refusal(
                "its events do not fit in memory",
                "use the capture of this run, or more memory",
            )
        })?;
        let (core, block, blocks) = (core.into(), title.block, title.blocks);
        records.push(
            RecordFields { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind }
                .into_record(),
        );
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
                core: Some(id.into()),
                from_ns: core.records.last().map_or(0, |last| last.end_ns),
                to_ns: None,
                lost: None,
            });
        }
    }

    #[cold]
    fn close_gaps(&mut self, core: u8, end_ns: u64) {
        if std::mem::take(&mut self.after_damage) {
            self.open_gap(core);
        }
        if let Some(gap) = self.cores[usize::from(core)].open_gap.take() {
            let gap = &mut self.gaps[gap];
            (gap.from_ns, gap.to_ns) = (gap.from_ns.min(end_ns), Some(gap.from_ns.max(end_ns)));
        }
    }

    fn switch_model(&mut self, text: &[u8]) -> io::Result<u16> {
        self.last_model.1 = match self.spellings.get(text) {
            Some(&model) => model,
            None => self.add_model(text)?,
        };
        text.clone_into(&mut self.last_model.0);
        Ok(self.last_model.1)
    }

    #[cold]
    fn add_model(&mut self, text: &[u8]) -> io::Result<u16> {
        if self.models.len() == usize::from(NO_MODEL) {
            return Err(refusal("it names more than 65,535 models", "give a smaller trace"));
        }
        let (index, id) = (self.models.len() as u16, self.unescape(text));
        self.models.push(id);
        self.spellings.insert(text.into(), index);
        Ok(index)
    }

    #[cold]
    fn add_name(&mut self, key: (u16, u32, u32), event: &Event<'_>) -> io::Result<()> {
        let mut text = event.title.name;
        if self.names.len() == MAX_NAMES {
            return Err(refusal(
                "it names more than 4 million superkernels and nodes",
                "give a smaller trace",
            ));
        }
        if key.2 == Record::SUPERKERNEL {
            text = text.strip_prefix(b" skId :").or(text.strip_prefix(b" ")).unwrap_or(text);
        }
        let (kernel_type, stream_id) = event.placement.unzip();
        let kernel_type = kernel_type
            .and_then(|name| serde_json::from_value(str::from_utf8(name).ok()?.into()).ok());
        let node = Node {
            id: key.2,
            name: self.unescape(text),
            kernel_type,
            stream_id,
            ..Node::default()
        };
        self.names.push((key, node));
        self.named.insert(key);
        Ok(())
    }

    /// The value of a JSON string, or its bytes as they stand if they were never escaped.
    fn unescape(&mut self, text: &[u8]) -> Name {
        serde_json::from_slice(&[b"\"", text, b"\""].concat()).unwrap_or_else(|_| {
            self.repaired = true;
            Name::new(text)
        })
    }

    pub fn finish(self) -> Collected {
        let mut cores: Vec<_> = self.cores.into_iter().map(|core| core.records).collect();
        cores.truncate(cores.iter().rposition(|core| !core.is_empty()).map_or(0, |last| last + 1));

        // Models are numbered by their ids, so that the order of events does not matter.
        let mut ids: Vec<&Name> = self.models.iter().collect();
        ids.sort_by(|a, b| natural::order(a, b));
        ids.dedup();
        let position = |id: &Name| ids.partition_point(|other| natural::order(other, id).is_lt());
        let indices: Vec<u16> = self.models.iter().map(|id| position(id) as u16).collect();
        let known = self.names.iter().filter(|((model, ..), _)| *model != NO_MODEL);
        let owners: FxHashMap<u32, u16> = known.map(|&((model, sk, _), _)| (sk, model)).collect();
        let renumber = |model: u16, sk_id: u32| match indices.get(usize::from(model)) {
            Some(&index) => index,
            None => owners.get(&sk_id).map_or(ids.len() as u16, |&it| indices[usize::from(it)]),
        };

        let mut fits = Chip::ALL.map(|_| true);
        let mut latest_ns = 0;
        for (core, records) in (0..).zip(&mut cores) {
            let mut kinds = [false; 2];
            for record in records.iter_mut() {
                record.model = renumber(record.model, record.sk_id);
                kinds[record.kind as usize] = true;
                latest_ns = latest_ns.max(record.end_ns);
            }
            restore_order(records);
            for kind in [CoreKind::Cube, CoreKind::Vector] {
                for (chip, fits) in Chip::ALL.into_iter().zip(&mut fits) {
                    *fits &= !kinds[kind as usize] || chip.core_kind(core) == Some(kind);
                }
            }
        }
        let mut chips = Chip::ALL.into_iter().zip(fits).filter(|&(_, fits)| fits);
        let chip = chips.next().filter(|_| chips.next().is_none()).map(|(chip, _)| chip);
        if let Some(chip) = chip.filter(|_| latest_ns >= INEXACT_FROM_NS) {
            snap_to_ticks(&mut cores, chip.ns_per_tick(), latest_ns);
            cores.iter_mut().for_each(|records| restore_order(records));
        }

        let mut superkernels = BTreeMap::<_, Superkernel>::new();
        for ((model, id, _), node) in self.names {
            let superkernel = superkernels.entry((renumber(model, id), id)).or_default();
            superkernel.id = id;
            if node.id == Record::SUPERKERNEL {
                superkernel.name = node.name;
            } else {
                superkernel.nodes.push(node);
            }
        }
        let ids: Vec<_> =
            ids.into_iter().cloned().chain([Name::new("unknown")]).map(Arc::new).collect();
        let mut names = Names::default();
        for ((model, _), mut superkernel) in superkernels {
            superkernel.nodes.sort_by_key(|node| node.id);
            superkernel.nodes.dedup_by_key(|node| node.id);
            names.insert(model, &ids[usize::from(model)], Arc::new(superkernel));
        }
        Collected { cores, names, gaps: self.gaps, chip, repaired: self.repaired }
    }
}

/// Undoes the stock recorder's rounding, if every time is within that rounding of a tick.
fn snap_to_ticks(cores: &mut [Vec<Record>], tick_ns: u64, latest_ns: u64) {
    let error_ns = 2 * (latest_ns / INEXACT_FROM_NS);
    let snapped = |ns: u64| (ns + tick_ns / 2) / tick_ns * tick_ns;
    let near = |ns: u64| snapped(ns).abs_diff(ns) <= error_ns;
    if cores.iter().flatten().all(|record| near(record.start_ns) && near(record.end_ns)) {
        for record in cores.iter_mut().flatten() {
            (record.start_ns, record.end_ns) = (snapped(record.start_ns), snapped(record.end_ns));
        }
    }
}

/// Puts a core's records back in the order of writing, if a tool has sorted them otherwise.
fn restore_order(records: &mut [Record]) {
    // Of two that end together, the second can be a node only if it takes no time.
    let written = |a: &Record, b: &Record| {
        a.end_ns < b.end_ns || a.end_ns == b.end_ns && (b.is_superkernel() || b.duration_ns() == 0)
    };
    if !records.is_sorted_by(written) {
        records.sort_by_key(|record| (record.end_ns, record.is_superkernel(), record.start_ns));
    }
}
