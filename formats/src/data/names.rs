//! What the ids in a record stand for.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CoreKind, Graph, ModelIndex, Name, NodeId, Queues, ScopeId, SuperkernelKey, Tensor};

/// The cores that a kernel runs on. The numbers are those of CANN's `SkKernelType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum KernelType {
    /// Cube cores only.
    #[serde(rename = "AIC_ONLY")]
    AicOnly = 1,
    /// Vector cores only.
    #[serde(rename = "AIV_ONLY")]
    AivOnly = 2,
    /// A mixed kernel with only a Vector part.
    #[serde(rename = "MIX_AIV_1_0")]
    MixAiv10 = 3,
    /// A mixed kernel with only a Cube part.
    #[serde(rename = "MIX_AIC_1_0")]
    MixAic10 = 4,
    /// One Vector core for each Cube core.
    #[serde(rename = "MIX_AIC_1_1")]
    MixAic11 = 5,
    /// Two Vector cores for each Cube core.
    #[serde(rename = "MIX_AIC_1_2")]
    MixAic12 = 6,
}

/// The type with this `SkKernelType` number. It is no method, since `KernelType` is public API.
pub fn kernel_type(code: u32) -> Option<KernelType> {
    use KernelType::*;
    [AicOnly, AivOnly, MixAiv10, MixAic10, MixAic11, MixAic12]
        .into_iter()
        .find(|&kind| kind as u32 == code)
}

/// One fused kernel.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// Its position in the superkernel's task list.
    pub id: NodeId,
    /// The kernel's name.
    pub name: Name,
    /// The blocks that it was compiled for; 0 if unknown.
    #[serde(default)]
    pub num_blocks: u32,
    /// The cores that it runs on, if the compiler said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_type: Option<KernelType>,
    /// The stream that it was on before fusion, if the compiler said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream_id: Option<u32>,
    /// Its inputs and outputs, if the compiler gave a shape blob.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tensors: Vec<Tensor>,
}

impl Node {
    /// The blocks that it runs on a kind of core; `None` if the compiler did not say where it runs.
    pub fn blocks_on(&self, kind: CoreKind) -> Option<u32> {
        use KernelType::*;
        let factor = match (self.kernel_type?, kind) {
            (AicOnly | MixAic10, CoreKind::Vector) | (AivOnly | MixAiv10, CoreKind::Cube) => 0,
            (MixAic12, CoreKind::Vector) => 2,
            _ => 1,
        };
        Some(self.num_blocks.saturating_mul(factor))
    }
}

/// One superkernel of a model.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Superkernel {
    /// Its scope id.
    pub id: ScopeId,
    /// Its name.
    pub name: Name,
    /// Its kernel nodes in order of id. Other tasks take an id but are not listed.
    #[serde(default)]
    pub nodes: Vec<Node>,
    /// Its task queues, if its device args were seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queues: Option<Box<Queues>>,
}

impl Superkernel {
    /// The node with this id.
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.binary_search_by_key(&id, |node| node.id).ok().map(|at| &self.nodes[at])
    }

    /// Whether both list their kernels, and the lists differ. They are then two superkernels, even
    /// with the same id.
    pub fn has_other_kernels(&self, other: &Self) -> bool {
        kernels_differ(&self.nodes, &other.nodes)
    }
}

/// Whether neither list is empty, and they have other ids or names.
pub fn kernels_differ(some: &[Node], others: &[Node]) -> bool {
    fn kernel(node: &Node) -> (NodeId, &Name) {
        (node.id, &node.name)
    }
    let both_list_them = !some.is_empty() && !others.is_empty();
    both_list_them && some.iter().map(kernel).ne(others.iter().map(kernel))
}

/// One compiled graph.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Model {
    /// Its id, such as `48_1`.
    pub id: Arc<Name>,
    /// Its superkernels by scope id.
    pub superkernels: BTreeMap<ScopeId, Arc<Superkernel>>,
    /// Its graph, if the preload saw it.
    pub graph: Option<Arc<Graph>>,
}

/// The name tables of a process. A clone shares the names themselves.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Names {
    /// The models by index.
    pub models: BTreeMap<ModelIndex, Model>,
}

impl Names {
    /// Adds a superkernel or replaces the one with its id. Its nodes must be in order of id.
    pub fn insert(
        &mut self,
        index: ModelIndex,
        model_id: &Arc<Name>,
        superkernel: Arc<Superkernel>,
    ) {
        self.model_mut(index, model_id).superkernels.insert(superkernel.id, superkernel);
    }

    /// A model, which is added if it is new.
    pub fn model_mut(&mut self, index: ModelIndex, id: &Arc<Name>) -> &mut Model {
        self.models.entry(index).or_insert_with(|| Model { id: id.clone(), ..Model::default() })
    }

    /// The index that holds a model's superkernels whose scope ids have been used `number` times
    /// before, with other kernels. It is added if it is new, unless all indices are taken.
    ///
    /// Such indices have the model's own id, and count down from the highest.
    pub fn index_of_revision(&mut self, model: ModelIndex, number: usize) -> Option<ModelIndex> {
        let Some(earlier) = number.checked_sub(1) else { return Some(model) };
        let id = self.models.get(&model)?.id.clone();
        let indices = (model.0.checked_add(1)?..u16::MAX).rev().map(ModelIndex);
        let is_ours = |index: &ModelIndex| self.models.get(index).is_none_or(|it| it.id == id);
        let index = indices.filter(is_ours).nth(earlier)?;
        self.model_mut(index, &id);
        Some(index)
    }

    /// For each index of a revision, the first index that has its model's id.
    pub fn originals(&self) -> BTreeMap<ModelIndex, ModelIndex> {
        let mut firsts = BTreeMap::<&str, ModelIndex>::new();
        let mut originals = BTreeMap::new();
        for (&index, model) in self.models.iter().filter(|(_, model)| !model.id.is_empty()) {
            let first = *firsts.entry(&model.id).or_insert(index);
            if first != index {
                originals.insert(index, first);
            }
        }
        originals
    }

    /// A registered superkernel.
    pub fn superkernel(&self, key: SuperkernelKey) -> Option<&Superkernel> {
        let model = self.models.get(&key.model)?;
        model.superkernels.get(&key.sk_id).map(|superkernel| &**superkernel)
    }

    /// A registered node.
    pub fn node(&self, key: SuperkernelKey, node_id: NodeId) -> Option<&Node> {
        self.superkernel(key)?.node(node_id)
    }

    /// A model's id, or `model_<index>`.
    pub fn model_label(&self, model: ModelIndex) -> Cow<'_, str> {
        label(self.models.get(&model).map(|model| &*model.id), "model", model)
    }

    /// A superkernel's name, or `sk_<id>`.
    pub fn superkernel_label(&self, key: SuperkernelKey) -> Cow<'_, str> {
        label(self.superkernel(key).map(|superkernel| &superkernel.name), "sk", key.sk_id)
    }

    /// A node's name, or `node_<id>`.
    pub fn node_label(&self, key: SuperkernelKey, node_id: NodeId) -> Cow<'_, str> {
        label(self.node(key, node_id).map(|node| &node.name), "node", node_id)
    }
}

fn label<'a>(name: Option<&'a Name>, placeholder: &str, id: impl Display) -> Cow<'a, str> {
    match name {
        Some(name) if !name.is_empty() => Cow::Borrowed(name),
        _ => format!("{placeholder}_{id}").into(),
    }
}
