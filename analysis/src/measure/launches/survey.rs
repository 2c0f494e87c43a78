//! What is known of each superkernel's shape, from a look at the start of the recording.
//!
//! The first launch of a window cannot say whether it lost a whole node or a whole kind of core,
//! nor where a step begins. The launches after it can.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use skprof_formats::data::{ALL_TIME, CoreKind, FileError, Record, Recording};

/// The survey stops after this many records, some ten steps of a large model.
const SURVEY_RECORDS: usize = 1 << 20;
/// It stops sooner once it has seen every registered superkernel this often.
const SIGHTINGS: u32 = 2;

/// What a superkernel's launches have shown so far.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub model: u16,
    pub sk_id: u32,
    /// The kinds of core that it ran on.
    pub kinds: [bool; 2],
    /// The most nodes that block 0, which takes part in every node, ran on each kind.
    pub nodes: [usize; 2],
    /// The launches that the survey saw.
    pub sightings: u32,
}

impl Shape {
    /// Learns that a core of some kind ran so many nodes of it.
    pub fn learn(&mut self, kind: CoreKind, nodes: usize) {
        self.kinds[kind as usize] = true;
        self.nodes[kind as usize] = self.nodes[kind as usize].max(nodes);
    }
}

/// Numbers the superkernels, and keeps their shapes.
#[derive(Clone, Default)]
pub struct Catalog {
    keys: FxHashMap<u64, u32>,
    pub shapes: Vec<Shape>,
}

impl Catalog {
    /// Learns from a record that follows `nodes` nodes of its launch on its core; returns its key.
    #[inline]
    pub fn note(&mut self, record: &Record, nodes: usize) -> usize {
        let (model, sk_id) = (record.model, record.sk_id);
        let identity = u64::from(model) << 32 | u64::from(sk_id);
        let key = match self.keys.get(&identity) {
            Some(&key) => key as usize,
            None => {
                self.keys.insert(identity, self.shapes.len() as u32);
                self.shapes.push(Shape { model, sk_id, ..Shape::default() });
                self.shapes.len() - 1
            }
        };
        self.shapes[key].learn(record.kind, nodes);
        key
    }

    pub fn identity(&self, key: usize) -> (u16, u32) {
        (self.shapes[key].model, self.shapes[key].sk_id)
    }
}

/// The shapes, and the keys of the first launches in order of start.
pub fn survey(recording: &Recording) -> Result<(Catalog, Vec<usize>), FileError> {
    let mut catalog = Catalog::default();
    let mut wanted: usize = recording.names.models.values().map(|it| it.superkernels.len()).sum();
    let (mut budget, mut enough_ns, mut horizon_ns) = (SURVEY_RECORDS, u64::MAX, 0);
    let mut starts: Vec<[Vec<u64>; 2]> = Vec::new();
    let mut nodes_by_core: FxHashMap<u16, (usize, Vec<u64>)> = FxHashMap::default();
    recording.source.scan(ALL_TIME, &mut |batch| {
        for record in batch.records.iter().filter(|record| record.block == 0) {
            let key = catalog.note(record, 0);
            let (owner, nodes) = nodes_by_core.entry(record.core).or_default();
            if std::mem::replace(owner, key) != key {
                nodes.clear();
            }
            if !record.is_superkernel() {
                nodes.push(record.start_ns);
                continue;
            }
            catalog.note(record, nodes.drain(..).filter(|&ns| ns >= record.start_ns).count());
            starts.resize_with(catalog.shapes.len(), Default::default);
            let seen = &mut starts[key][record.kind as usize];
            seen.push(record.start_ns);
            let shape = &mut catalog.shapes[key];
            if seen.len() as u32 > shape.sightings {
                shape.sightings += 1;
                if shape.sightings == SIGHTINGS && wanted > 0 {
                    wanted -= 1;
                    enough_ns = if wanted == 0 { record.start_ns } else { u64::MAX };
                }
            }
        }
        budget = budget.saturating_sub(batch.records.len());
        horizon_ns = batch.horizon_ns;
        match budget == 0 || horizon_ns > enough_ns {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })?;
    let mut launches = Vec::new();
    for (key, [cube, vector]) in starts.iter().enumerate() {
        let fuller = if cube.len() >= vector.len() { cube } else { vector };
        launches.extend(fuller.iter().filter(|&&ns| ns < horizon_ns).map(|&ns| (ns, key)));
    }
    launches.sort_unstable_by_key(|&(start_ns, key)| (start_ns, catalog.identity(key)));
    Ok((catalog, launches.into_iter().map(|(_, key)| key).collect()))
}
