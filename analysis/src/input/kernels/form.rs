//! What makes two of the profiler's rows alike: their operator, shapes and types.
//!
//! Running numbers and instance suffixes, as in `hcom_allReduce__586_3_1`, `RmsNorm_2` and
//! `Conv2D14`, are no part of it. Where a file has no shapes, the rest of the name stands in for
//! them, so that `aclnnSplit_SliceAiCore_Slice` is not pooled with every other Slice.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Kernel, KernelTable};
use crate::measure::naming::{SUPERKERNEL, operator, without_instance};

/// The operators that the graph engine adds on its own, and whose names end in their type.
const ADDED_OPERATORS: [&str; 3] = ["Cast", "MemSet", "TransData"];

/// What some rows have in common.
#[derive(Debug)]
pub struct Form {
    pub operator: String,
    /// The name of its first row, without running numbers.
    pub name: String,
    /// The same for all forms with that name, and counted in order of first use.
    pub name_number: u32,
    pub shapes: Shapes,
    /// What its first row ran on, such as `MIX_AIC`.
    pub core: Option<String>,
    pub is_superkernel: bool,
    /// The profiler counts it as communication.
    pub is_communication: bool,
}

/// A kernel's tensors, each as in `BF16[16,6144]`. There are none if the file does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shapes {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// The forms of a table's rows.
#[derive(Clone)]
pub struct Forms {
    all: Vec<Arc<Form>>,
    of_row: Vec<u32>,
}

impl Forms {
    pub fn new(table: &KernelTable) -> Self {
        let mut all = Vec::new();
        let mut names =
            Names { numbers: FxHashMap::default(), of_text: vec![None; table.texts.len()] };
        // Texts are looked at only for a row that is spelled like none before it.
        let mut by_spelling = FxHashMap::default();
        let mut by_meaning = FxHashMap::default();
        let mut of_row = Vec::with_capacity(table.kernels.len());
        for row in &table.kernels {
            let name_number = names.number(table, row);
            let tensors = [row.input_shapes, row.input_types, row.output_shapes, row.output_types];
            let spelling = (name_number, row.has_type.then_some(row.operator), tensors);
            let number = by_spelling.entry(spelling).or_insert_with(|| {
                let form = Form::of(table, row, name_number);
                let name = (form.shapes.is_empty() || form.is_superkernel).then_some(name_number);
                let meaning = (form.operator.clone(), form.shapes.clone(), name);
                *by_meaning.entry(meaning).or_insert_with(|| {
                    all.push(Arc::new(form));
                    all.len() as u32 - 1
                })
            });
            of_row.push(*number);
        }
        Self { all, of_row }
    }

    /// A number for the form of the row `at`.
    pub fn number(&self, at: usize) -> u32 {
        self.of_row[at]
    }

    pub fn of(&self, at: usize) -> &Arc<Form> {
        &self.all[self.of_row[at] as usize]
    }
}

/// Numbers the names that differ in more than running numbers.
struct Names<'a> {
    numbers: FxHashMap<Cow<'a, str>, u32>,
    of_text: Vec<Option<u32>>,
}

impl<'a> Names<'a> {
    fn number(&mut self, table: &'a KernelTable, row: &Kernel) -> u32 {
        *self.of_text[row.name as usize].get_or_insert_with(|| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(lasting_name(table, row)).or_insert(next)
        })
    }
}

fn lasting_name<'a>(table: &'a KernelTable, row: &Kernel) -> Cow<'a, str> {
    let name = table.text(row.name);
    let is_its_type = row.has_type && row.name == row.operator;
    if row.is_superkernel || is_its_type {
        return name.into();
    }
    let name = without_instance(name);
    // What the graph engine adds for a node has that node's name, as `Conv2D14_MemSet` does.
    match name.split_once('_') {
        Some((node, added)) if ADDED_OPERATORS.contains(&added) => {
            format!("{}_{added}", without_instance(node)).into()
        }
        _ => name.into(),
    }
}

/// The operator of a row without a type.
fn operator_in(name: &str) -> &str {
    let last_word = name.rsplit('_').next().filter(|word| ADDED_OPERATORS.contains(word));
    last_word.unwrap_or(name)
}

/// Whether the profiler counts a row as communication. It does not count a kernel that also
/// computes, such as MoeDistributeDispatch.
pub fn is_communication(table: &KernelTable, row: &Kernel) -> bool {
    let core = row.core.map(|core| table.text(core));
    matches!(core, Some("HCCL" | "COMMUNICATION"))
        || [row.name, row.operator].iter().any(|&text| table.text(text).starts_with("hcom_"))
        || table.text(row.name) == "AivKernel"
}

impl Form {
    fn of(table: &KernelTable, row: &Kernel, name_number: u32) -> Self {
        let name = lasting_name(table, row);
        // Some releases write a number where they know no type.
        let stated = Some(table.text(row.operator))
            .filter(|text| row.has_type && text.parse::<u64>().is_err());
        let text = |index: Option<u32>| index.map_or("", |index| table.text(index));
        Self {
            operator: match row.is_superkernel {
                true => SUPERKERNEL.into(),
                false => operator(stated.unwrap_or_else(|| operator_in(&name))).into(),
            },
            name: name.into(),
            name_number,
            shapes: Shapes {
                inputs: tensors(text(row.input_shapes), text(row.input_types)),
                outputs: tensors(text(row.output_shapes), text(row.output_types)),
            },
            core: row.core.map(|core| table.text(core).into()),
            is_superkernel: row.is_superkernel,
            is_communication: is_communication(table, row),
        }
    }
}

impl Shapes {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.outputs.is_empty()
    }

    /// As in `BF16[16,64] BF16[64,8] -> BF16[16,8]`; `None` if there are none.
    pub fn text(&self) -> Option<String> {
        let inputs = self.inputs.join(" ");
        match &self.outputs[..] {
            [] => Some(inputs).filter(|text| !text.is_empty()),
            outputs => Some(format!("{inputs} -> {}", outputs.join(" ")).trim_start().into()),
        }
    }
}

/// Pairs shapes such as `16,64;;8` with types such as `DT_BF16;UNDEFINED;INT32`.
fn tensors(shapes: &str, types: &str) -> Vec<String> {
    if shapes.is_empty() {
        return Vec::new();
    }
    let mut types = types.split(';').map(|name| name.trim().trim_start_matches("DT_"));
    let mut tensors = Vec::new();
    for shape in shapes.split(';').map(str::trim) {
        let data_type = types.next().filter(|&name| name != "UNDEFINED").unwrap_or("");
        // An optional input that was not given has neither.
        if !(shape.is_empty() && data_type.is_empty()) {
            tensors.push(format!("{data_type}[{shape}]"));
        }
    }
    tensors
}
