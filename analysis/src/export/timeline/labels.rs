//! The names and arguments of a recording's superkernels and nodes, each made once.

use rustc_hash::FxHashMap;
use skprof_formats::data::{Names, NodeId, ScopeId, SuperkernelKey};

use super::canvas::{Canvas, LabelId};
use crate::export::Value;
use crate::export::shapes::shapes;
use crate::measure::{Family, Launch, operator, short_superkernel};

pub struct Labels<'a> {
    names: &'a Names,
    /// By superkernel, node and number of blocks.
    parts: FxHashMap<(SuperkernelKey, NodeId, u8), LabelId>,
    /// By superkernel and whether the launch is complete.
    launches: FxHashMap<(SuperkernelKey, bool), LabelId>,
}

impl<'a> Labels<'a> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, parts: FxHashMap::default(), launches: FxHashMap::default() }
    }

    /// The label of a node, or for [`NodeId::SUPERKERNEL`] of the superkernel, on one core kind.
    #[inline]
    pub fn part(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        node_id: NodeId,
        blocks: u8,
    ) -> LabelId {
        match self.parts.get(&(launch.key(), node_id, blocks)) {
            Some(&label) => label,
            None => self.add_part(canvas, launch.key(), node_id, blocks),
        }
    }

    #[cold]
    fn add_part(
        &mut self,
        canvas: &mut impl Canvas,
        key: SuperkernelKey,
        node_id: NodeId,
        blocks: u8,
    ) -> LabelId {
        let is_node = node_id != NodeId::SUPERKERNEL;
        let full = match is_node {
            true => self.names.node_label(key, node_id),
            false => self.names.superkernel_label(key),
        };
        let model_label = self.names.model_label(key.model);
        let shapes = shapes(self.names.node(key, node_id));
        let mut args = identity(&full, &model_label, key.sk_id);
        args.extend(is_node.then_some(("node_id", Value::Number(node_id.0.into()))));
        args.extend(shapes.as_deref().map(|text| ("shapes", Value::Text(text))));
        args.push(("blocks", Value::Number(blocks.into())));
        let label =
            canvas.label(&if is_node { operator(&full) } else { short_superkernel(&full) }, &args);
        self.parts.insert((key, node_id, blocks), label);
        label
    }

    /// The label of a whole launch.
    pub fn launch(&mut self, canvas: &mut impl Canvas, launch: &Launch<'_>) -> LabelId {
        let key = launch.key();
        let complete = launch.complete;
        *self.launches.entry((key, complete)).or_insert_with(|| {
            let full = self.names.superkernel_label(key);
            let model_label = self.names.model_label(key.model);
            let family = Family::of(self.names, key).name();
            let mut args = identity(&full, &model_label, key.sk_id);
            args.extend([("family", Value::Text(&family)), ("complete", Value::Flag(complete))]);
            let mark = if complete { "" } else { "(partial) " };
            canvas.label(&format!("{mark}{}", short_superkernel(&full)), &args)
        })
    }
}

fn identity<'a>(full: &'a str, model: &'a str, sk_id: ScopeId) -> Vec<(&'static str, Value<'a>)> {
    let sk_id = Value::Number(sk_id.0.into());
    vec![("full_name", Value::Text(full)), ("model", Value::Text(model)), ("sk_id", sk_id)]
}
