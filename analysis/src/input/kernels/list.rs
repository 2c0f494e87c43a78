//! One device's tasks, with the names under which a summary groups them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    FileError, Gap, GapCause, ModelIndex, Name, Names, Node, RecordingHeader, RecordingKind,
    ScopeId, Span, Superkernel, SuperkernelKey,
};

use super::{Kernel, KernelTable};

/// The tasks of one device. They have no records, and ran on no known core.
pub struct TaskList {
    /// Its names list each kernel under its model, with its operator as the only node.
    pub header: RecordingHeader,
    pub table: Arc<KernelTable>,
    /// For each row of the table, the kernel that it ran. Ids count from 0 over all models, in
    /// order of first run.
    pub keys: Vec<SuperkernelKey>,
    /// The index of the model that stands for the rows outside any graph, if there are such.
    pub outside_graphs: Option<ModelIndex>,
}

impl TaskList {
    /// Finds the kernels of a table from the file at `path`.
    pub fn new(table: Arc<KernelTable>, path: &Path) -> Result<Self, FileError> {
        let models: BTreeSet<_> = table.kernels.iter().map(|row| row.model).collect();
        let models: Vec<_> = models.into_iter().collect();
        if models.len() > usize::from(u16::MAX) {
            let cause = "it names more than 65,535 models";
            return Err(FileError::new(path, cause, "check its Model ID column"));
        }
        let no_graph = if table.has_models { "eager" } else { "unknown" };
        let label = |model: &Option<u32>| model.map_or(no_graph.into(), |id| id.to_string());
        let labels: Vec<_> = models.iter().map(|model| Arc::new(Name::new(label(model)))).collect();

        let mut names = Names::default();
        let mut ids = FxHashMap::default();
        let mut keys = Vec::with_capacity(table.kernels.len());
        for row in &table.kernels {
            let nth_model = models.partition_point(|&model| model < row.model);
            let model = ModelIndex(nth_model as u16);
            // In a graph, each task is a kernel of its own. Outside, task ids only count up.
            let place = row.model.and(row.task).map(|task| (row.stream, task));
            let next_id = ScopeId(ids.len() as u32);
            let id = *ids.entry((model, place, row.name, row.kind)).or_insert(next_id);
            if id == next_id {
                names.insert(model, &labels[nth_model], Arc::new(named(&table, row, id)));
            }
            keys.push(SuperkernelKey { model, sk_id: id });
        }
        Ok(Self {
            header: header(&table, path, names),
            outside_graphs: models.iter().position(Option::is_none).map(|at| ModelIndex(at as u16)),
            table,
            keys,
        })
    }
}

/// The row of a superkernel does not tell its nodes.
fn named(table: &KernelTable, row: &Kernel, id: ScopeId) -> Superkernel {
    let operator = Node { name: Name::new(table.text(row.operator)), ..Node::default() };
    let nodes = if row.is_superkernel { Vec::new() } else { vec![operator] };
    Superkernel { id, name: Name::new(table.text(row.name)), nodes, queues: None }
}

fn header(table: &KernelTable, path: &Path, names: Names) -> RecordingHeader {
    let rows = &table.kernels;
    let mut gaps = Vec::new();
    if table.skipped > 0 {
        // A lost row spoils no other.
        gaps.push(Gap::timeless(GapCause::Damaged, Some(table.skipped)));
    }
    let operators = rows.iter().filter(|row| !row.is_superkernel).count();
    RecordingHeader {
        path: path.into(),
        kind: RecordingKind::Kernels,
        process: Default::default(),
        device: Default::default(),
        names,
        gaps,
        windows: Vec::new(),
        anchors: Vec::new(),
        cut: table.cut,
        warnings: table.warnings.clone(),
        // The released JSON counts one for each launch, and one for each node.
        records: (rows.len() + operators) as u64,
        span: rows.iter().map(|row| Span { start: row.start, end: row.end }).reduce(Span::union),
    }
}
