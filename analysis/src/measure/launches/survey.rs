//! What is known of each superkernel's shape, from a look at the start of the recording.
//!
//! The first launch of a window cannot say whether it lost a whole node or a whole kind of core,
//! nor where a step begins. The launches after it can.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use skprof_formats::data::{
    CoreId, CoreKind, DeviceTime, FileError, ModelIndex, Record, Recording, Span, SuperkernelKey,
};

use crate::measure::KINDS;
use crate::steps::{Sighting, Sightings};

/// The survey stops after this many records, some ten steps of a large model.
pub const SURVEY_RECORDS: usize = 1 << 20;
/// It stops sooner once it has seen every registered superkernel this often.
const SIGHTINGS: u32 = 2;

/// Each costs a summary some 3 KB. A large model at forty batch sizes has a fifth as many.
pub const MOST_SUPERKERNELS: usize = 1 << 17;
pub const TOO_MANY_SUPERKERNELS: &str = "it has more than 131,072 superkernels";

/// What a superkernel's launches have shown so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    pub key: SuperkernelKey,
    /// The model whose steps it is in.
    pub graph: ModelIndex,
    /// The kinds of core that it ran on.
    pub kinds: [bool; 2],
    /// The most nodes that block 0, which takes part in every node, ran on each kind.
    pub nodes: [usize; 2],
    /// The launches that the survey saw.
    pub sightings: u32,
    /// The shortest time in which the survey saw it come round.
    pub interval_ns: Option<u64>,
    /// It has more blocks than a record can count, so their numbers repeat within a launch.
    pub has_too_many_blocks: bool,
}

impl Shape {
    /// What it is in a step. Superkernels that had one scope id in turn have one place there.
    pub fn key_in_steps(&self) -> SuperkernelKey {
        SuperkernelKey { model: self.graph, ..self.key }
    }

    /// Learns that a core of some kind ran so many nodes of it.
    pub fn learn(&mut self, kind: CoreKind, nodes: usize) {
        self.kinds[kind as usize] = true;
        self.nodes[kind as usize] = self.nodes[kind as usize].max(nodes);
    }
}

/// Numbers the superkernels, and keeps their shapes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    ordinals: FxHashMap<SuperkernelKey, u32>,
    /// The model of each index that holds later superkernels of the same scope ids.
    originals: BTreeMap<ModelIndex, ModelIndex>,
    pub shapes: Vec<Shape>,
}

impl Catalog {
    /// Learns from a record that follows `nodes` nodes of its launch on its core, and returns its
    /// superkernel's ordinal.
    #[inline]
    pub fn note(&mut self, record: &Record, nodes: usize) -> usize {
        let ordinal = self.ordinal(record.key());
        self.shapes[ordinal].learn(record.kind, nodes);
        ordinal
    }

    /// Learns what another catalog knows of a superkernel, and returns its ordinal in this one.
    #[inline]
    pub fn merge(&mut self, theirs: &Shape) -> usize {
        let ordinal = self.ordinal(theirs.key);
        let ours = &mut self.shapes[ordinal];
        for kind in KINDS.into_iter().filter(|&kind| theirs.kinds[kind as usize]) {
            ours.learn(kind, theirs.nodes[kind as usize]);
        }
        ours.has_too_many_blocks |= theirs.has_too_many_blocks;
        ordinal
    }

    #[inline]
    fn ordinal(&mut self, key: SuperkernelKey) -> usize {
        if let Some(&ordinal) = self.ordinals.get(&key) {
            return ordinal as usize;
        }
        self.ordinals.insert(key, self.shapes.len() as u32);
        let graph = self.originals.get(&key.model).copied().unwrap_or(key.model);
        self.shapes.push(Shape { key, graph, ..Shape::default() });
        self.shapes.len() - 1
    }

    /// Learns from a record of block 255. No count that fits in a record has room for that.
    #[cold]
    pub fn note_too_many_blocks(&mut self, record: &Record) {
        let ordinal = self.note(record, 0);
        self.shapes[ordinal].has_too_many_blocks = true;
    }

    /// Refuses a recording of which it has seen too many superkernels.
    #[inline]
    pub fn check_size(&self, recording: &Recording) -> Result<(), FileError> {
        if self.shapes.len() <= MOST_SUPERKERNELS {
            return Ok(());
        }
        Err(FileError::new(&recording.path, TOO_MANY_SUPERKERNELS, "record fewer graphs at a time"))
    }

    pub fn key(&self, ordinal: usize) -> SuperkernelKey {
        self.shapes[ordinal].key
    }
}

/// What a survey looks at.
#[derive(Clone, Copy)]
pub struct Reach {
    pub from: DeviceTime,
    pub most_records: usize,
    /// The one model whose superkernels it waits for; `None` for all.
    pub model: Option<ModelIndex>,
}

impl Reach {
    fn waits_for(&self, model: ModelIndex) -> bool {
        self.model.is_none_or(|wanted| wanted == model)
    }
}

/// The shapes, and the first launches within `reach`.
pub fn survey(recording: &Recording, reach: Reach) -> Result<(Catalog, Sightings), FileError> {
    let models = recording.names.models.iter().filter(|(index, _)| reach.waits_for(**index));
    let registered = models.map(|(_, model)| model.superkernels.len()).sum();
    let catalog = Catalog { originals: recording.names.originals(), ..Catalog::default() };
    let mut survey = Survey { catalog, unseen: registered, ..Survey::default() };
    let mut records = 0;
    let mut horizon = DeviceTime::ZERO;
    let mut is_cut_short = false;
    recording.source.scan(reach.from..=DeviceTime::MAX, &mut |batch| {
        for record in batch.records {
            match record.block {
                // It takes part in every node.
                0 => survey.add(record, &reach),
                // The blocks before it can look like whole launches, so a scan must know ahead.
                u8::MAX => survey.catalog.note_too_many_blocks(record),
                _ => {}
            }
        }
        records += batch.records.len();
        horizon = batch.horizon;
        let has_seen_all = survey.all_seen_at.is_some_and(|time| horizon > time);
        is_cut_short = records >= reach.most_records && !has_seen_all;
        if is_cut_short || has_seen_all || survey.catalog.shapes.len() > MOST_SUPERKERNELS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    survey.catalog.check_size(recording)?;
    survey.measure_intervals();
    let launches = survey.launches_within(reach.from..horizon);
    Ok((survey.catalog, Sightings { launches, is_cut_short }))
}

#[derive(Default)]
struct Survey {
    catalog: Catalog,
    /// By ordinal and kind of core, when block 0 ran each launch.
    spans: Vec<[Vec<Span>; 2]>,
    open_parts: FxHashMap<CoreId, OpenPart>,
    /// The registered superkernels that have not been seen often enough.
    unseen: usize,
    /// When the last of those was.
    all_seen_at: Option<DeviceTime>,
}

/// The nodes that a core has run since its last superkernel record.
#[derive(Default)]
struct OpenPart {
    ordinal: usize,
    node_starts: Vec<DeviceTime>,
}

impl Survey {
    fn add(&mut self, record: &Record, reach: &Reach) {
        let ordinal = self.catalog.note(record, 0);
        let part = self.open_parts.entry(record.core).or_default();
        if part.ordinal != ordinal {
            part.ordinal = ordinal;
            part.node_starts.clear();
        }
        if !record.is_superkernel() {
            part.node_starts.push(record.start);
            return;
        }
        let nodes = part.node_starts.drain(..).filter(|&start| start >= record.start).count();
        self.catalog.note(record, nodes);

        self.spans.resize_with(self.catalog.shapes.len(), Default::default);
        let spans = &mut self.spans[ordinal][record.kind as usize];
        spans.push(record.span());
        let shape = &mut self.catalog.shapes[ordinal];
        if spans.len() as u32 <= shape.sightings {
            // The other kind of core has shown this launch already.
            return;
        }
        shape.sightings += 1;
        if shape.sightings == SIGHTINGS && reach.waits_for(shape.graph) && self.unseen > 0 {
            self.unseen -= 1;
            if self.unseen == 0 {
                self.all_seen_at = Some(record.start);
            }
        }
    }

    fn measure_intervals(&mut self) {
        for (shape, kinds) in self.catalog.shapes.iter_mut().zip(&mut self.spans) {
            for spans in kinds.iter_mut() {
                spans.sort_unstable_by_key(|span| span.start);
            }
            let pairs = kinds.iter().flat_map(|spans| spans.windows(2));
            shape.interval_ns = pairs.map(|pair| pair[1].start - pair[0].start).min();
        }
    }

    fn launches_within(&self, starts: Range<DeviceTime>) -> Vec<Sighting> {
        let mut launches = Vec::new();
        for (shape, [cube, vector]) in self.catalog.shapes.iter().zip(&self.spans) {
            let fuller = if cube.len() >= vector.len() { cube } else { vector };
            let spans = fuller.iter().filter(|span| starts.contains(&span.start));
            launches.extend(spans.map(|&span| Sighting { key: shape.key_in_steps(), span }));
        }
        launches.sort_unstable_by_key(|launch| (launch.span.start, launch.key));
        launches
    }
}
