//! The profiler's table of tasks, from a CSV or a database.

mod column;
mod counters;
pub mod database;
mod form;
mod header;
mod list;
mod sheet;
#[cfg(test)]
mod tests;
mod texts;
mod twins;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use skprof_formats::data::{CoreKind, DeviceTime, FileError, Span};

pub use self::counters::{Counter, Counters};
pub use self::form::{Form, Forms, Shapes};
pub use self::header::Header;
pub use self::list::{EAGER, TaskKernel, TaskList};
use self::texts::Texts;
use super::content::{Reading, refusal};

/// The `Model ID` of a task outside any graph.
const NO_GRAPH: u32 = u32::MAX;
const MAX_DEVICES: usize = 1024;
/// A later time is on the wall clock. An earlier one may count from the host's start.
pub const WALL_CLOCK_NS: u64 = 10u64.pow(18);

/// One row: one run of a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub start: DeviceTime,
    pub end: DeviceTime,
    /// Its name, as an index into [`KernelTable::texts`].
    pub name: u32,
    /// Its operator's type, likewise. Without a type, its name.
    pub operator: u32,
    /// Whether the file gives its type.
    pub has_type: bool,
    pub is_superkernel: bool,
    pub kind: CoreKind,
    pub device: Option<u32>,
    /// Its graph; `None` outside one, or without the column.
    pub model: Option<u32>,
    pub stream: Option<u32>,
    pub task: Option<u32>,
    pub step: Option<u32>,
    /// Its `Input Shapes` and `Output Shapes`, as indices into [`KernelTable::texts`].
    pub input_shapes: Option<u32>,
    pub output_shapes: Option<u32>,
    /// Its `Input Data Types` and `Output Data Types`, likewise.
    pub input_types: Option<u32>,
    pub output_types: Option<u32>,
    /// Its `Accelerator Core` or `Task Type`, likewise, such as `MIX_AIC` or `COMMUNICATION`.
    pub core: Option<u32>,
    pub counters: Counters,
}

/// The rows of the profiler's CSV or database.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelTable {
    /// In order of start, without markers.
    pub kernels: Vec<Kernel>,
    /// Names, types and shapes, each once.
    pub texts: Arc<[Box<str>]>,
    /// Whether the file tells graphs from eager runs.
    pub has_models: bool,
    /// Rows that could not be read.
    pub skipped: u64,
    /// The file ends within a row, or a part of the table is missing.
    pub cut: bool,
    /// What the user should hear about this file, without its path.
    pub warnings: Vec<String>,
}

impl KernelTable {
    /// Reads a CSV. `path` is only for messages.
    pub fn read(bytes: impl Read, path: &Path) -> Result<Self, FileError> {
        sheet::read(bytes).reading(path)
    }

    /// One table of the slices that msprof cut it into.
    pub fn join(slices: Vec<Self>) -> Self {
        let mut joined = Self::default();
        let mut texts = Texts::default();
        for mut slice in slices {
            let indices: Vec<_> = slice.texts.iter().map(|it| texts.index(it.as_bytes())).collect();
            for text in slice.kernels.iter_mut().flat_map(Kernel::texts_mut) {
                *text = indices[*text as usize];
            }
            joined.kernels.append(&mut slice.kernels);
            joined.has_models |= slice.has_models;
            joined.skipped += slice.skipped;
            joined.cut |= slice.cut;
            joined.warnings.append(&mut slice.warnings);
        }
        joined.texts = texts.into_list();
        joined.sort();
        joined
    }

    /// A table for each device. The first inherits the warnings.
    pub fn by_device(mut self) -> Vec<Self> {
        if self.kernels.iter().all(|kernel| kernel.device == self.kernels[0].device) {
            return vec![self];
        }
        let mut devices = BTreeMap::<_, Vec<_>>::new();
        for kernel in std::mem::take(&mut self.kernels) {
            devices.entry(kernel.device).or_default().push(kernel);
        }
        let part = |kernels| {
            let warnings = std::mem::take(&mut self.warnings);
            Self { kernels, warnings, ..self.clone() }
        };
        devices.into_values().map(part).collect()
    }

    /// A name, a type or some shapes.
    pub fn text(&self, index: u32) -> &str {
        &self.texts[index as usize]
    }

    /// From the earliest start to the latest end; `None` without rows.
    pub fn span(&self) -> Option<Span> {
        self.kernels.iter().map(|row| Span { start: row.start, end: row.end }).reduce(Span::union)
    }

    fn push(&mut self, kernel: Kernel) -> io::Result<()> {
        let too_many = |_| refusal("its rows do not fit in memory", "profile fewer steps");
        self.kernels.try_reserve(1).map_err(too_many)?;
        self.kernels.push(kernel);
        Ok(())
    }

    fn sort(&mut self) {
        self.kernels.sort_by_cached_key(|kernel| (kernel.start, kernel.stream, kernel.task));
    }

    /// Ends the reading. `first_skip` says where the first unreadable row is, and what is wrong.
    fn finish(mut self, texts: Texts, first_skip: Option<String>) -> io::Result<Self> {
        let mut devices = BTreeSet::new();
        devices.extend(self.kernels.iter().map(|kernel| kernel.device));
        if devices.len() > MAX_DEVICES {
            return Err(refusal("it names more than 1,024 devices", "check its device column"));
        }
        match first_skip {
            Some(first) if self.kernels.is_empty() => {
                let remedy = "use the file as the profiler wrote it";
                return Err(refusal(format!("none of its rows can be read: {first}"), remedy));
            }
            Some(first) => self.warnings.push(format!("skipped {} row(s): {first}", self.skipped)),
            None if self.kernels.is_empty() => {
                return Err(refusal("it has no kernels", "profile while the model runs"));
            }
            None => {}
        }
        if let Some(name) = texts.first_garbled() {
            self.warnings.push(format!(
                "some names are not UTF-8 and are garbled, such as \"{name}\"; save it as UTF-8 \
                 (a Chinese spreadsheet saves GBK, which `iconv -f GB18030 -t UTF-8` converts)"
            ));
        }
        self.texts = texts.into_list();
        Ok(self)
    }
}

impl Kernel {
    /// Its indices into [`KernelTable::texts`].
    fn texts_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let optional = [
            &mut self.input_shapes,
            &mut self.output_shapes,
            &mut self.input_types,
            &mut self.output_types,
            &mut self.core,
        ];
        [&mut self.name, &mut self.operator].into_iter().chain(optional.into_iter().flatten())
    }
}
