//! A model's names in the form in which they stay in memory.
//!
//! The layers of a graph repeat the same nodes, and a server's graphs repeat the same names. So a
//! superkernel is stored as references to shared parts, and is put together only to be written.

use std::sync::Arc;

use skprof_formats::data::{
    Model, ModelIndex, Name, Names, Node, NodeId, PackedGraph, Queues, ScopeId, Superkernel,
};

use super::pool::Pool;

/// Counts the changes to the tables. The default is before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u64);

impl Version {
    /// Moves on, and returns the new version.
    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// One superkernel.
#[derive(Clone, PartialEq)]
pub struct StoredSuperkernel {
    pub id: ScopeId,
    pub name: Arc<Name>,
    /// Its kernels, in order of id.
    pub nodes: Arc<[Node]>,
    pub queues: Option<Arc<Queues>>,
}

impl StoredSuperkernel {
    /// The node with this id.
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.binary_search_by_key(&id, |node| node.id).ok().map(|at| &self.nodes[at])
    }

    fn expand(&self) -> Superkernel {
        Superkernel {
            id: self.id,
            name: Name::clone(&self.name),
            nodes: self.nodes.to_vec(),
            queues: self.queues.as_deref().cloned().map(Box::new),
        }
    }
}

/// The parts that superkernels share.
#[derive(Default)]
pub struct Parts {
    names: Pool<Name>,
    nodes: Pool<[Node]>,
    queues: Pool<Queues>,
}

impl Parts {
    pub fn share(&mut self, superkernel: Superkernel) -> StoredSuperkernel {
        StoredSuperkernel {
            id: superkernel.id,
            name: self.names.share(superkernel.name.into()),
            nodes: self.nodes.share(superkernel.nodes.into()),
            queues: superkernel.queues.map(|queues| self.queues.share(queues.into())),
        }
    }

    /// Forgets those that no superkernel has any more.
    pub fn sweep(&mut self) {
        self.names.sweep();
        self.nodes.sweep();
        self.queues.sweep();
    }
}

/// All that the files have under one model index.
#[derive(Clone)]
pub struct StoredModel {
    pub index: ModelIndex,
    pub id: Arc<Name>,
    /// In order of id, each with the version that brought it.
    superkernels: Vec<(Version, StoredSuperkernel)>,
    graph: Option<(Version, PackedGraph)>,
    pub(super) changed_in: Version,
}

impl StoredModel {
    pub(super) fn new(index: ModelIndex, id: Arc<Name>) -> Self {
        Self { index, id, superkernels: Vec::new(), graph: None, changed_in: Version::default() }
    }

    fn place_of(&self, id: ScopeId) -> Result<usize, usize> {
        self.superkernels.binary_search_by_key(&id, |(_, superkernel)| superkernel.id)
    }

    pub fn superkernel(&self, id: ScopeId) -> Option<&StoredSuperkernel> {
        self.place_of(id).ok().map(|at| &self.superkernels[at].1)
    }

    pub fn superkernel_count(&self) -> usize {
        self.superkernels.len()
    }

    /// Adds a superkernel, or replaces the one with its id.
    pub(super) fn insert(&mut self, superkernel: StoredSuperkernel, version: Version) {
        match self.place_of(superkernel.id) {
            Ok(at) => self.superkernels[at] = (version, superkernel),
            Err(at) => self.superkernels.insert(at, (version, superkernel)),
        }
        self.changed_in = version;
    }

    pub(super) fn set_graph(&mut self, graph: PackedGraph, version: Version) {
        self.graph = Some((version, graph));
        self.changed_in = version;
    }

    /// Its names in the form that the files have.
    pub fn names(&self) -> Names {
        self.names_since(Version::default())
    }

    /// Those of its superkernels alone.
    pub fn names_without_graph(&self) -> Names {
        self.expand(Version::default(), None)
    }

    /// Those that came after a version.
    pub fn names_since(&self, seen: Version) -> Names {
        let graph = self.graph.as_ref().filter(|(version, _)| *version > seen);
        self.expand(seen, graph.map(|(_, graph)| graph))
    }

    fn expand(&self, seen: Version, graph: Option<&PackedGraph>) -> Names {
        let superkernels = self.superkernels.iter().filter(|(version, _)| *version > seen);
        let model = Model {
            id: self.id.clone(),
            superkernels: superkernels.map(|(_, it)| (it.id, Arc::new(it.expand()))).collect(),
            graph: graph.and_then(PackedGraph::unpack).map(Arc::new),
        };
        Names { models: [(self.index, model)].into() }
    }
}
