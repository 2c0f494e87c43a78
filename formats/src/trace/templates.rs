//! The parts of an event's text that depend only on its ids, escaped once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::data::{Names, Record};

/// Ids without names can be garbage, so only so many of their templates are kept.
const MAX_PLACEHOLDERS: usize = 32_768;
/// Keeps offsets within 32 bits.
const MAX_TEXT: usize = 1 << 30;

/// Where the two parts lie in the text: from the block count to `pid`, and after `dur`.
#[derive(Clone, Copy, Default)]
pub struct Template {
    name: [u32; 2],
    args: [u32; 2],
}

/// Templates by model, superkernel and node. Writing evicts them from the CPU's cache all the
/// time, so they are kept small: layers repeat their kernels' names, which are stored once.
#[derive(Default)]
pub struct Templates {
    by_ids: FxHashMap<Ids, Template>,
    by_name: FxHashMap<String, [u32; 2]>,
    text: Vec<u8>,
    placeholders: usize,
}

/// The model and the superkernel, and the node.
type Ids = (u64, u32);

fn range([start, end]: [u32; 2]) -> Range<usize> {
    start as usize..end as usize
}

impl Templates {
    /// Finds the template of each record, and returns the length of all their text.
    #[inline]
    pub fn look_up(&mut self, records: &[Record], names: &Names, found: &mut [Template]) -> usize {
        if self.placeholders >= MAX_PLACEHOLDERS || self.text.len() >= MAX_TEXT {
            *self = Self::default();
        }
        let mut len = 0;
        for (record, found) in records.iter().zip(found) {
            let key = (u64::from(record.model) << 32 | u64::from(record.sk_id), record.node_id);
            *found = match self.by_ids.get(&key) {
                Some(template) => *template,
                None => self.build(key, record, names),
            };
            len += (found.name[1] - found.name[0] + found.args[1] - found.args[0]) as usize;
        }
        len
    }

    /// The two parts.
    #[inline]
    pub fn text(&self, template: &Template) -> (&[u8], &[u8]) {
        (&self.text[range(template.name)], &self.text[range(template.args)])
    }

    #[cold]
    fn build(&mut self, key: Ids, record: &Record, names: &Names) -> Template {
        let &Record { model, sk_id, node_id, .. } = record;
        let node = names.node(model, sk_id, node_id);
        let named =
            node.is_some() || record.is_superkernel() && names.superkernel(model, sk_id).is_some();
        self.placeholders += usize::from(!named);

        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let mut store = |part: &str| {
            self.text.extend(part.bytes());
            [self.text.len() - part.len(), self.text.len()].map(|at| at as u32)
        };
        let mut args =
            format!(r#","args":{{"modelId":{},"skId":{sk_id}"#, quoted(&names.model_label(model)));
        let name = if record.is_superkernel() {
            store(&quoted(&format!("] {}", names.superkernel_label(model, sk_id)))[1..])
        } else {
            args += &format!(r#","nodeId":{node_id}"#);
            // Today's scripts go badly wrong when they find one of these without the other.
            if let Some((kernel_type, stream)) =
                node.and_then(|node| node.kernel_type.zip(node.stream_id))
            {
                args += &format!(
                    r#","kernelType":{},"streamId":{stream}"#,
                    serde_json::json!(kernel_type)
                );
            }
            let name = quoted(&format!("]{}", names.node_label(model, sk_id, node_id)));
            *self.by_name.entry(name).or_insert_with_key(|name| store(&name[1..]))
        };
        let template = Template { name, args: store(&(args + "}}")) };
        self.by_ids.insert(key, template);
        template
    }
}
