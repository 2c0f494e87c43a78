//! The names and arguments of a recording's superkernels and nodes, each made once.

use rustc_hash::FxHashMap;
use skprof_formats::data::{Names, Record};

use super::canvas::{Canvas, LabelId};
use crate::export::Value;
use crate::export::shapes::shapes;
use crate::measure::{Family, Launch, operator, short_superkernel};

pub struct Labels<'a> {
    names: &'a Names,
    /// By model, superkernel, node and number of blocks.
    parts: FxHashMap<(u16, u32, u32, u8), LabelId>,
    /// By model, superkernel and whether the launch is complete.
    launches: FxHashMap<(u16, u32, bool), LabelId>,
}

impl<'a> Labels<'a> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, parts: FxHashMap::default(), launches: FxHashMap::default() }
    }

    /// The label of a node, or for [`Record::SUPERKERNEL`] of the superkernel, on one core kind.
    #[inline]
    pub fn part(
        &mut self,
        canvas: &mut impl Canvas,
        launch: &Launch<'_>,
        node_id: u32,
        blocks: u8,
    ) -> LabelId {
        let key = (launch.model, launch.sk_id, node_id, blocks);
        match self.parts.get(&key) {
            Some(&label) => label,
            None => self.add_part(canvas, key),
        }
    }

    #[cold]
    fn add_part(&mut self, canvas: &mut impl Canvas, key: (u16, u32, u32, u8)) -> LabelId {
        let (model, sk_id, node_id, blocks) = key;
        let is_node = node_id != Record::SUPERKERNEL;
        let full = match is_node {
            true => self.names.node_label(model, sk_id, node_id),
            false => self.names.superkernel_label(model, sk_id),
        };
        let model_label = self.names.model_label(model);
        let shapes = shapes(self.names.node(model, sk_id, node_id));
        let mut args = identity(&full, &model_label, sk_id);
        args.extend(is_node.then_some(("node_id", Value::Number(node_id.into()))));
        args.extend(shapes.as_deref().map(|text| ("shapes", Value::Text(text))));
        args.push(("blocks", Value::Number(blocks.into())));
        let label =
            canvas.label(&if is_node { operator(&full) } else { short_superkernel(&full) }, &args);
        self.parts.insert(key, label);
        label
    }

    /// The label of a whole launch.
    pub fn launch(&mut self, canvas: &mut impl Canvas, launch: &Launch<'_>) -> LabelId {
        let &Launch { model, sk_id, complete, .. } = launch;
        *self.launches.entry((model, sk_id, complete)).or_insert_with(|| {
            let full = self.names.superkernel_label(model, sk_id);
            let model_label = self.names.model_label(model);
            let family = Family::of(self.names, model, sk_id).name();
            let mut args = identity(&full, &model_label, sk_id);
            args.extend([("family", Value::Text(&family)), ("complete", Value::Flag(complete))]);
            let mark = if complete { "" } else { "(partial) " };
            canvas.label(&format!("{mark}{}", short_superkernel(&full)), &args)
        })
    }
}

fn identity<'a>(full: &'a str, model: &'a str, sk_id: u32) -> Vec<(&'static str, Value<'a>)> {
    let sk_id = Value::Number(sk_id.into());
    vec![("full_name", Value::Text(full)), ("model", Value::Text(model)), ("sk_id", sk_id)]
}
