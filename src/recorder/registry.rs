//! The process's name tables. They work with profiling off.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use skprof_formats::data::{Graph, ModelIndex, Name, Names, ScopeId, Superkernel, SuperkernelKey};

use crate::os::lock;

/// Indices have 16 bits, and the last is kept for launches whose model found the table full.
const MAX_MODELS: usize = u16::MAX as usize;
const HIGHEST_INDEX: u16 = u16::MAX - 1;

/// Names by id. Nothing registered is ever dropped, so the C API can lend pointers to it.
#[derive(Default)]
pub struct Registry(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    indices: FxHashMap<Arc<Name>, ModelIndex>,
    ids: Vec<Arc<Name>>,
    current: FxHashMap<SuperkernelKey, Arc<Superkernel>>,
    /// The superkernels that have had a scope id, if it has stood for several lists of kernels.
    revisions: FxHashMap<SuperkernelKey, Vec<Arc<Superkernel>>>,
    /// The model and the number of each revision that has an index. These count down from the top.
    revision_indices: Vec<(ModelIndex, usize)>,
    /// Every registration in order. Our threads copy what is new, and format from their copies.
    history: Vec<(ModelIndex, Entry)>,
}

#[derive(Clone)]
enum Entry {
    Superkernel(Arc<Superkernel>),
    Graph(Arc<Graph>),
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

    /// How many lists of kernels the scope id stood for before it first had this one's.
    fn revision_number(&mut self, key: SuperkernelKey, new: &Arc<Superkernel>) -> usize {
        let Some(current) = self.current.get(&key) else { return 0 };
        if !self.revisions.contains_key(&key) && !current.has_other_kernels(new) {
            return 0;
        }
        let revisions = self.revisions.entry(key).or_insert_with(|| vec![current.clone()]);
        revisions.iter().position(|known| !known.has_other_kernels(new)).unwrap_or_else(|| {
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

    /// Makes a superkernel the one that its key finds, and gives its names to the files.
    fn store(&mut self, key: SuperkernelKey, in_files: ModelIndex, superkernel: Arc<Superkernel>) {
        if self.current.get(&key) != Some(&superkernel) {
            self.current.insert(key, superkernel.clone());
            self.history.push((in_files, Entry::Superkernel(superkernel)));
        }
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
        lock(&self.0).store(key, model, Arc::new(superkernel));
    }

    /// The same, and returns the model index that its records must carry.
    ///
    /// If the scope id had other kernels, records of those may still be unread, or yet to come. So
    /// the index is then another, with the same model id, and the files keep both superkernels.
    pub fn register_for_records(&self, model: ModelIndex, superkernel: Superkernel) -> ModelIndex {
        let key = SuperkernelKey { model, sk_id: superkernel.id };
        let superkernel = Arc::new(superkernel);
        let mut tables = lock(&self.0);
        let number = tables.revision_number(key, &superkernel);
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
        let mut tables = lock(&self.0);
        if usize::from(model.0) < tables.ids.len() {
            tables.history.push((model, Entry::Graph(Arc::new(graph))));
        }
    }

    /// The number of models. Their indices count up from 0.
    pub fn model_count(&self) -> usize {
        lock(&self.0).ids.len()
    }

    /// A model's id.
    pub fn model_id(&self, index: ModelIndex) -> Option<Arc<Name>> {
        lock(&self.0).id(index).cloned()
    }

    /// A superkernel.
    pub fn superkernel(&self, model_id: &Name, sk_id: ScopeId) -> Option<Arc<Superkernel>> {
        let tables = lock(&self.0);
        let model = *tables.indices.get(model_id)?;
        tables.current.get(&SuperkernelKey { model, sk_id }).cloned()
    }
}

/// A thread's own copy of the tables.
#[derive(Default)]
pub struct NamesCopy {
    /// The tables as of the last update.
    pub names: Names,
    /// Entries of the history that it has.
    seen: usize,
}

impl NamesCopy {
    /// Catches up, and returns what is new.
    pub fn update(&mut self, registry: &Registry) -> Option<Names> {
        let fresh: Vec<_> = {
            let tables = lock(&registry.0);
            tables.history[self.seen..]
                .iter()
                .filter_map(|(model, entry)| {
                    Some((*model, tables.id(*model)?.clone(), entry.clone()))
                })
                .collect()
        };
        self.seen += fresh.len();
        let mut added = Names::default();
        for (model, id, entry) in fresh {
            for names in [&mut added, &mut self.names] {
                match entry.clone() {
                    Entry::Superkernel(superkernel) => names.insert(model, &id, superkernel),
                    Entry::Graph(graph) => names.model_mut(model, &id).graph = Some(graph),
                }
            }
        }
        (!added.models.is_empty()).then_some(added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(id: u32, name: &str) -> Superkernel {
        Superkernel { id: ScopeId(id), name: Name::new(name), nodes: Vec::new(), queues: None }
    }

    #[test]
    fn indices_count_up_and_map_back_from_any_thread() {
        let registry = Registry::default();
        assert_eq!(registry.model_id(ModelIndex(0)), None);
        assert_eq!(
            ["48_1", "48_2", "48_1"].map(|id| registry.model_index(&Name::new(id)).unwrap()),
            [0, 1, 0].map(ModelIndex)
        );
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let registry = &registry;
                scope.spawn(move || {
                    for id in (0..100)
                        .flat_map(|n| [format!("{thread}_{n}"), "common".into()])
                        .map(Name::new)
                    {
                        let index = registry.model_index(&id).unwrap();
                        registry.register(index, named(thread, &id));
                        assert_eq!(*registry.model_id(index).unwrap(), id);
                        assert_eq!(registry.superkernel(&id, ScopeId(thread)).unwrap().name, id);
                    }
                });
            }
        });
        assert_eq!(registry.model_count(), 2 + 400 + 1);
    }

    #[test]
    fn a_full_table_aliases_no_model() {
        let registry = Registry::default();
        let index_of = |number: u32| registry.model_index(&Name::new(number.to_string()));
        assert_eq!((0..65_537).filter_map(index_of).count(), 65_535);
        assert_eq!(index_of(65_534), Some(ModelIndex(65_534)));
        assert_eq!(index_of(65_535), None);
        assert_eq!(registry.model_id(ModelIndex(u16::MAX)), None);
    }

    #[test]
    fn an_id_with_other_kernels_gets_another_index_for_its_records() {
        let with = |id, kernel| {
            let node = skprof_formats::data::Node { name: Name::new(kernel), ..Default::default() };
            Superkernel { nodes: vec![node], ..named(id, kernel) }
        };
        let registry = Registry::default();
        let model = registry.model_index(&Name::new("m")).unwrap();
        let order = [(1, "Add"), (2, "Add"), (1, "Mul"), (2, "Div"), (1, "Add"), (1, "Div")];
        let indices = order.map(|(id, it)| registry.register_for_records(model, with(id, it)));
        assert_eq!(indices, [0, 0, 65_534, 65_534, 0, 65_533].map(ModelIndex));

        let mut copy = NamesCopy::default();
        copy.update(&registry);
        for ((id, kernel), model) in order.into_iter().zip(indices) {
            let key = SuperkernelKey { model, sk_id: ScopeId(id) };
            assert_eq!(copy.names.superkernel_label(key), kernel);
            assert_eq!(copy.names.model_label(model), "m");
        }
        assert_eq!(&*registry.superkernel(&Name::new("m"), ScopeId(1)).unwrap().name, "Div");
        assert_eq!(registry.model_count(), 1);
    }

    #[test]
    fn registering_again_replaces_and_a_copy_sees_only_what_changed() {
        let registry = Registry::default();
        let mut names_copy = NamesCopy::default();
        let model = registry.model_index(&Name::new("m")).unwrap();
        registry.register(model, named(1, "old"));
        registry.register(model, named(2, "other"));
        assert!(names_copy.update(&registry).is_some());
        registry.register(model, named(2, "other"));
        assert!(names_copy.update(&registry).is_none());
        registry.register(model, named(1, "new"));
        assert_eq!(names_copy.update(&registry).unwrap().models[&model].superkernels.len(), 1);
        let label =
            |id| names_copy.names.superkernel_label(SuperkernelKey { model, sk_id: ScopeId(id) });
        assert_eq!(label(1), "new");
        assert_eq!(label(2), "other");
    }
}
