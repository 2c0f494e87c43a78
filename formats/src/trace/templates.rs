//! The parts of an event's text that depend only on its ids, escaped once.

use rustc_hash::FxHashMap;

use crate::data::{Names, NodeId, Record, SuperkernelKey};

/// Ids without names can be garbage, so only so many of their templates are kept.
const MAX_PLACEHOLDERS: usize = 32_768;
/// Keeps offsets within 32 bits.
const MAX_TEXT: usize = 1 << 30;

/// Where a part lies in [`Templates::text`].
#[derive(Clone, Copy, Default)]
struct Part {
    start: u32,
    end: u32,
}

impl Part {
    /// Appends `part` to `text`.
    fn store(text: &mut Vec<u8>, part: &str) -> Self {
        let start = text.len() as u32;
        text.extend(part.bytes());
        Self { start, end: text.len() as u32 }
    }

    #[inline]
    fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// The two parts of an event that its ids decide.
#[derive(Clone, Copy, Default)]
pub struct Template {
    /// From after the block count up to `pid`.
    name: Part,
    /// From after `dur` to the end.
    args: Part,
}

/// Templates by superkernel and node. Writing evicts them from the CPU's cache all the time, so
/// they are kept small: layers repeat their kernels' names, which are stored once.
#[derive(Default)]
pub struct Templates {
    by_ids: FxHashMap<(SuperkernelKey, NodeId), Template>,
    node_names: FxHashMap<String, Part>,
    text: Vec<u8>,
    placeholders: usize,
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
            *found = match self.by_ids.get(&(record.key(), record.node_id)) {
                Some(template) => *template,
                None => self.build(record, names),
            };
            len += found.name.len() + found.args.len();
        }
        len
    }

    /// The name and the args.
    #[inline]
    pub fn text(&self, template: &Template) -> (&[u8], &[u8]) {
        (template.name.of(&self.text), template.args.of(&self.text))
    }

    #[cold]
    fn build(&mut self, record: &Record, names: &Names) -> Template {
        let key = record.key();
        let (name, is_registered) = if record.is_superkernel() {
            let name = string_tail(&format!("] {}", names.superkernel_label(key)));
            (Part::store(&mut self.text, &name), names.superkernel(key).is_some())
        } else {
            let name = string_tail(&format!("]{}", names.node_label(key, record.node_id)));
            let stored = self.node_names.entry(name);
            let part = stored.or_insert_with_key(|name| Part::store(&mut self.text, name));
            (*part, names.node(key, record.node_id).is_some())
        };
        if !is_registered {
            self.placeholders += 1;
        }
        let template = Template { name, args: Part::store(&mut self.text, &args(record, names)) };
        self.by_ids.insert((key, record.node_id), template);
        template
    }
}

fn args(record: &Record, names: &Names) -> String {
    let model_id = serde_json::Value::from(names.model_label(record.model));
    let mut args = format!(r#","args":{{"modelId":{model_id},"skId":{}"#, record.sk_id);
    if !record.is_superkernel() {
        args += &format!(r#","nodeId":{}"#, record.node_id);
    }
    // Today's scripts go badly wrong when they find one of these without the other.
    if let Some(node) = names.node(record.key(), record.node_id)
        && !record.is_superkernel()
        && let Some((kernel_type, stream)) = node.kernel_type.zip(node.stream_id)
    {
        let kernel_type = serde_json::json!(kernel_type);
        args += &format!(r#","kernelType":{kernel_type},"streamId":{stream}"#);
    }
    args + "}}"
}

/// The end of a JSON string: escaped, with its closing quote and without the opening one.
fn string_tail(text: &str) -> String {
    serde_json::Value::from(text).to_string().split_off(1)
}
