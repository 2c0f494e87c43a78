//! What a row says in words, whether it comes from a CSV or from a database.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, DeviceTime};

use super::{Counters, Kernel};

/// Kernels that only mark where a superkernel's scope begins and ends.
const MARKERS: [&str; 2] = ["sk_scope_kernel_", "sk_placeholder_kernel"];

/// The cells of a row that hold text. Each has been through [`meaningful`].
#[derive(Clone, Copy, Default)]
pub struct Description<'a> {
    pub name: Option<&'a [u8]>,
    pub operator: Option<&'a [u8]>,
    pub core: Option<&'a [u8]>,
    pub input_shapes: Option<&'a [u8]>,
    pub output_shapes: Option<&'a [u8]>,
    pub input_types: Option<&'a [u8]>,
    pub output_types: Option<&'a [u8]>,
}

/// A cell without the space around it, unless it is one of the profiler's ways to say nothing.
pub fn meaningful(cell: &[u8]) -> Option<&[u8]> {
    Some(cell.trim_ascii()).filter(|&cell| !matches!(cell, b"" | b"N/A" | b"NULL"))
}

/// The texts of a table, each once.
#[derive(Default)]
pub struct Texts {
    list: Vec<Box<str>>,
    indices: FxHashMap<Box<[u8]>, u32>,
    first_garbled: Option<u32>,
}

impl Texts {
    /// A row with this description, and as yet no times or ids. `None` for a marker.
    pub fn kernel(&mut self, cells: Description<'_>) -> Result<Option<Kernel>, &'static str> {
        let name = cells.name.or(cells.operator).ok_or("has no name")?;
        if MARKERS.iter().any(|marker| name.starts_with(marker.as_bytes())) {
            return Ok(None);
        }
        let is_superkernel = match cells.operator {
            Some(operator) => operator.eq_ignore_ascii_case(b"SuperKernel"),
            None => name.starts_with(b"sk_") && memchr::memmem::find(name, b"_start_").is_some(),
        };
        Ok(Some(Kernel {
            start: DeviceTime::ZERO,
            end: DeviceTime::ZERO,
            name: self.index(name),
            operator: self.index(cells.operator.unwrap_or_else(|| without_counters(name))),
            has_type: cells.operator.is_some(),
            is_superkernel,
            kind: match cells.core {
                Some(b"AI_CORE" | b"MIX_AIC") => CoreKind::Cube,
                _ => CoreKind::Vector,
            },
            device: None,
            model: None,
            stream: None,
            task: None,
            step: None,
            input_shapes: cells.input_shapes.map(|it| self.index(unquoted(it))),
            output_shapes: cells.output_shapes.map(|it| self.index(unquoted(it))),
            input_types: cells.input_types.map(|it| self.index(it)),
            output_types: cells.output_types.map(|it| self.index(it)),
            core: cells.core.map(|it| self.index(it)),
            counters: Counters::default(),
        }))
    }

    /// The place of a text in the list, to which it is added if it is new.
    pub fn index(&mut self, text: &[u8]) -> u32 {
        if let Some(&index) = self.indices.get(text) {
            return index;
        }
        let index = self.list.len() as u32;
        let decoded = String::from_utf8_lossy(text);
        if matches!(decoded, Cow::Owned(_)) {
            self.first_garbled.get_or_insert(index);
        }
        self.list.push(decoded.into());
        self.indices.insert(text.into(), index);
        index
    }

    /// The beginning of the first text that was not UTF-8.
    pub fn first_garbled(&self) -> Option<String> {
        Some(self.list[self.first_garbled? as usize].chars().take(40).collect())
    }

    pub fn into_list(self) -> Arc<[Box<str>]> {
        self.list.into()
    }
}

/// `hcom_allReduce_` of `hcom_allReduce__868_3_1`, which is the type that such a row would have.
fn without_counters(name: &[u8]) -> &[u8] {
    let end = memchr::memmem::find(name, b"__").filter(|_| name.starts_with(b"hcom_"));
    end.map_or(name, |end| &name[..=end])
}

/// The profiler keeps shapes in quotes of their own.
fn unquoted(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(cell)
}
