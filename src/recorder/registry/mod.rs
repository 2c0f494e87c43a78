//! The process's name tables. They work with profiling off.

mod pool;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    Graph, ModelIndex, Name, Node, PackedGraph, ScopeId, Superkernel, SuperkernelKey,
    kernels_differ,
};

use self::stored::Parts;
pub use self::stored::{StoredModel, StoredSuperkernel, Version};
use crate::os::lock;

/// Indices have 16 bits, and the last is kept for launches whose model found the table full.
const MAX_MODELS: usize = u16::MAX as usize;
const HIGHEST_INDEX: u16 = u16::MAX - 1;
/// A released model's last records may still be on the device, so its names stay this long.
const KEPT_AFTER_RELEASE: Duration = Duration::from_secs(5);
/// So many released models stay in any case. A short run then ends with all its names.
const RELEASED_MODELS_KEPT: usize = 16;

/// Names by id. A model's id and index are never dropped, but its superkernels may be.
#[derive(Default)]
pub struct Registry(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    indices: FxHashMap<Arc<Name>, ModelIndex>,
    ids: Vec<Arc<Name>>,
    /// By the index that records carry. A reader takes a reference, and formats with no lock.
    models: BTreeMap<ModelIndex, Arc<StoredModel>>,
    parts: Parts,
    version: Version,
    /// The lists of kernels that a scope id has stood for, if there are several.
    revisions: FxHashMap<SuperkernelKey, Vec<Arc<[Node]>>>,
    /// The model and the number of each revision that has an index. These count down from the top.
    revision_indices: Vec<(ModelIndex, usize)>,
    /// Where a scope id's latest names are, if not under its model's own index.
    latest_elsewhere: FxHashMap<SuperkernelKey, ModelIndex>,
    /// The models that will not run again, from the earliest released.
    released: VecDeque<(ModelIndex, Instant)>,
    models_let_go: u64,
    /// What the C API has given out pointers into, by the addresses of its parts.
    lent: FxHashMap<(usize, usize), StoredSuperkernel>,
}

impl Tables {
    fn has_free_index(&self) -> bool {
        self.ids.len() + self.revision_indices.len() < MAX_MODELS
    }

    fn id(&self, index: ModelIndex) -> Option<&Arc<Name>> {
        let from_top = HIGHEST_INDEX.checked_sub(index.0)?;
        let revision = self.revision_indices.get(usize::from(from_top));
        self.ids.get(usize::from(revision.map_or(index, |&(model, _)| model).0))
    }

    /// What was last registered with this key.
    fn latest(&self, key: SuperkernelKey) -> Option<&StoredSuperkernel> {
        let index = self.latest_elsewhere.get(&key).unwrap_or(&key.model);
        self.models.get(index)?.superkernel(key.sk_id)
    }

    fn find(&self, model_id: &Name, sk_id: ScopeId) -> Option<&StoredSuperkernel> {
        self.latest(SuperkernelKey { model: *self.indices.get(model_id)?, sk_id })
    }

    /// How many lists of kernels the scope id stood for before it first had this one.
    fn revision_number(&mut self, key: SuperkernelKey, new: &Arc<[Node]>) -> usize {
        let Some(latest) = self.latest(key).map(|it| it.nodes.clone()) else { return 0 };
        if !self.revisions.contains_key(&key) && !kernels_differ(&latest, new) {
            return 0;
        }
        let revisions = self.revisions.entry(key).or_insert_with(|| vec![latest]);
        revisions.iter().position(|known| !kernels_differ(known, new)).unwrap_or_else(|| {
            revisions.push(new.clone());
            revisions.len() - 1
        })
    }

    /// The model's own index for revision 0, and when no other is left.
    fn index_of_revision(&mut self, model: ModelIndex, number: usize) -> ModelIndex {
        let from_top = match self.revision_indices.iter().position(|&it| it == (model, number)) {
            Some(from_top) => from_top,
            None if number == 0 || !self.has_free_index() => return model,
            None => {
                self.revision_indices.push((model, number));
                self.revision_indices.len() - 1
            }
        };
        ModelIndex(HIGHEST_INDEX - from_top as u16)
    }

    /// A registered model, to be changed. Whoever holds a reference to it keeps it as it was.
    fn model_mut(&mut self, index: ModelIndex) -> Option<&mut StoredModel> {
        let id = self.id(index)?.clone();
        let model = self.models.entry(index).or_insert_with(|| StoredModel::new(index, id).into());
        Some(Arc::make_mut(model))
    }

    /// Makes a superkernel the one that its key finds, and gives its names to the files.
    fn store(&mut self, key: SuperkernelKey, in_files: ModelIndex, superkernel: StoredSuperkernel) {
        self.released.retain(|&(model, _)| model != key.model);
        if self.latest(key) == Some(&superkernel) {
            return;
        }
        if in_files == key.model {
            self.latest_elsewhere.remove(&key);
        } else {
            self.latest_elsewhere.insert(key, in_files);
        }
        let version = self.version.advance();
        if let Some(model) = self.model_mut(in_files) {
            model.insert(superkernel, version);
        }
    }

    /// Drops a model's names, with those of its revisions.
    fn let_go(&mut self, index: ModelIndex) {
        let Some(id) = self.id(index).cloned() else { return };
        self.models.retain(|_, model| !Arc::ptr_eq(&model.id, &id));
        self.revisions.retain(|key, _| key.model != index);
        self.latest_elsewhere.retain(|key, _| key.model != index);
        self.models_let_go += 1;
        self.version.advance();
    }
}

impl Registry {
    /// The index of a model, which is registered if it is new; `None` if the table is full.
    pub fn model_index(&self, id: &Name) -> Option<ModelIndex> {
        let mut tables = lock(&self.0);
        if let Some(&index) = tables.indices.get(id) {
            return Some(index);
        }
        if !tables.has_free_index() {
            return None;
        }
        let index = ModelIndex(tables.ids.len() as u16);
        let id = Arc::new(id.clone());
        tables.indices.insert(id.clone(), index);
        tables.ids.push(id);
        Some(index)
    }

    /// Adds a superkernel to a registered model, or replaces the one with its id.
    pub fn register(&self, model: ModelIndex, superkernel: Superkernel) {
        let key = SuperkernelKey { model, sk_id: superkernel.id };
        let mut tables = lock(&self.0);
        let superkernel = tables.parts.share(superkernel);
        tables.store(key, model, superkernel);
    }

    /// The same, and returns the model index that its records must carry.
    ///
    /// If the scope id had other kernels, records of those may still be unread, or yet to come. So
    /// the index is then another, with the same model id, and the files keep both superkernels.
    pub fn register_for_records(&self, model: ModelIndex, superkernel: Superkernel) -> ModelIndex {
        let key = SuperkernelKey { model, sk_id: superkernel.id };
        let mut tables = lock(&self.0);
        let superkernel = tables.parts.share(superkernel);
        let number = tables.revision_number(key, &superkernel.nodes);
        let index = tables.index_of_revision(model, number);
        tables.store(key, index, superkernel);
        index
    }

    /// Gives a registered model its graph.
    #[cfg_attr(
        not(skprof_preload),
        allow(dead_code, reason = "only the preload and the demo see graphs")
    )]
    pub fn set_graph(&self, model: ModelIndex, graph: Graph) {
        let graph = PackedGraph::new(&graph);
        let mut tables = lock(&self.0);
        let version = tables.version.advance();
        if let Some(model) = tables.model_mut(model) {
            model.set_graph(graph, version);
        }
    }

    /// Notes that a model will not run again, unless it is registered anew.
    pub fn release(&self, model_id: &Name, now: Instant) {
        let mut tables = lock(&self.0);
        if let Some(&index) = tables.indices.get(model_id)
            && tables.released.iter().all(|&(other, _)| other != index)
        {
            tables.released.push_back((index, now));
        }
        drop(tables);
        self.let_go_of_released(now);
    }

    /// Drops the names of the released models whose time is up.
    pub fn let_go_of_released(&self, now: Instant) {
        let mut tables = lock(&self.0);
        let before = tables.version;
        while tables.released.len() > RELEASED_MODELS_KEPT
            && let Some(&(index, released_at)) = tables.released.front()
            && now >= released_at + KEPT_AFTER_RELEASE
        {
            tables.released.pop_front();
            tables.let_go(index);
        }
        if tables.version != before {
            tables.parts.sweep();
        }
    }

    /// How many models have lost their names so.
    pub fn models_let_go(&self) -> u64 {
        lock(&self.0).models_let_go
    }

    /// The number of models. Their indices count up from 0.
    pub fn model_count(&self) -> usize {
        lock(&self.0).ids.len()
    }

    /// A model's id.
    pub fn model_id(&self, index: ModelIndex) -> Option<Arc<Name>> {
        lock(&self.0).id(index).cloned()
    }

    /// Whether the model with this id has superkernels.
    pub fn has_superkernels(&self, model_id: &Name) -> bool {
        let tables = lock(&self.0);
        tables.indices.get(model_id).is_some_and(|index| tables.models.contains_key(index))
    }

    /// A superkernel.
    pub fn superkernel(&self, model_id: &Name, sk_id: ScopeId) -> Option<StoredSuperkernel> {
        lock(&self.0).find(model_id, sk_id).cloned()
    }

    /// The same, and its parts stay in place for as long as the process lives.
    pub fn lend_superkernel(&self, model_id: &Name, sk_id: ScopeId) -> Option<StoredSuperkernel> {
        let mut tables = lock(&self.0);
        let found = tables.find(model_id, sk_id)?.clone();
        let addresses = (Arc::as_ptr(&found.name).addr(), Arc::as_ptr(&found.nodes).addr());
        tables.lent.insert(addresses, found.clone());
        Some(found)
    }

    /// The names for records with this index.
    pub fn model(&self, index: ModelIndex) -> Option<Arc<StoredModel>> {
        lock(&self.0).models.get(&index).cloned()
    }

    /// Every model that has names, in order of index.
    pub fn models(&self) -> Vec<Arc<StoredModel>> {
        lock(&self.0).models.values().cloned().collect()
    }

    /// It changes whenever names come or go.
    pub fn version(&self) -> Version {
        lock(&self.0).version
    }

    /// The models that have got names since `seen`, which is brought up to date.
    pub fn changed_since(&self, seen: &mut Version) -> Vec<Arc<StoredModel>> {
        let tables = lock(&self.0);
        let before = std::mem::replace(seen, tables.version);
        if before == tables.version {
            return Vec::new();
        }
        tables.models.values().filter(|model| model.changed_in > before).cloned().collect()
    }
}
