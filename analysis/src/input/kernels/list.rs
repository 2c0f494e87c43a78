//! One device's tasks, each with its kernel and its step.
//!
//! A kernel is a [`Form`] and, in a graph, a place: the MatMul of each layer is a kernel of its own.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{
    FileError, Gap, GapCause, ModelIndex, Name, Names, Node, RecordingHeader, RecordingKind,
    ScopeId, Span, Superkernel, SuperkernelKey,
};

use super::{Form, Forms, KernelTable, twins};
use crate::measure::naming::scope_id;
use crate::steps::{GraphPlace, Owner, RowStep, RowSteps};

/// The model of the work outside any graph.
pub const EAGER: &str = "eager";
/// The model of rows in a file that names none.
const UNKNOWN: &str = "unknown";

/// Beside superkernels, other kernels are numbered from here. Scope ids have 16 bits.
const FIRST_ID_PAST_SCOPES: u32 = 100_000;

/// The tasks of one device. They have no records, and ran on no known core.
#[derive(Clone)]
pub struct TaskList {
    /// Its names list each kernel under its model, with its operator as the only node.
    pub header: RecordingHeader,
    /// The rows, with one for each collective.
    pub table: Arc<KernelTable>,
    pub forms: Forms,
    pub steps: RowSteps,
    /// For each row, the position of its kernel in `keys`.
    pub ordinals: Vec<u32>,
    /// The kernels in order of first run. A superkernel has the scope id that its name gives.
    pub keys: Vec<SuperkernelKey>,
    pub kernels: FxHashMap<SuperkernelKey, TaskKernel>,
    /// By model index.
    owners: Vec<Owner>,
}

/// What some tasks ran.
#[derive(Clone, Debug)]
pub struct TaskKernel {
    pub form: Arc<Form>,
    /// It is one task of a graph.
    pub has_place: bool,
    /// It ran in no step.
    pub is_setup: bool,
}

impl TaskKernel {
    /// Whether its tasks are known to do the same work. Otherwise some may have larger tensors.
    pub fn is_uniform(&self) -> bool {
        self.has_place || !self.form.shapes.is_empty()
    }
}

impl TaskList {
    /// Finds the kernels and the steps of a table from the file at `path`.
    pub fn new(table: Arc<KernelTable>, path: &Path) -> Result<Self, FileError> {
        let table = twins::merged(table);
        let forms = Forms::new(&table);
        let steps = RowSteps::of(&table, &forms);
        let owners = steps.owners();
        if owners.len() > usize::from(u16::MAX) {
            let cause = "it names more than 65,535 models";
            return Err(FileError::new(path, cause, "check its Model ID column"));
        }
        let mut list = Self {
            header: header(&table, path),
            ordinals: Vec::with_capacity(table.kernels.len()),
            keys: Vec::new(),
            kernels: FxHashMap::default(),
            owners: owners.into_iter().collect(),
            table,
            forms,
            steps,
        };
        list.find_kernels();
        Ok(list)
    }

    /// For each ordinal, its kernel's place in order of key, which is the same on every rank.
    pub fn lasting_numbers(&self) -> Vec<u32> {
        let mut sorted = self.keys.clone();
        sorted.sort_unstable();
        self.keys.iter().map(|key| sorted.partition_point(|it| it < key) as u32).collect()
    }

    /// What the rows say of a step.
    pub fn step(&self, model: ModelIndex, number: u32) -> Option<RowStep> {
        self.steps.step(self.owners[usize::from(model.0)], number)
    }

    fn find_kernels(&mut self) {
        let first_runs = self.number_kernels();
        let labels: Vec<_> = self.owners.iter().map(|&owner| self.label(owner)).collect();
        // Streams race, and profiling may begin in mid-replay. So ids go stream by stream, and in a
        // graph by task id, which gives a kernel the same id on every rank.
        let mut by_id: Vec<_> = first_runs.iter().collect();
        by_id.sort_by_key(|run| {
            let row = &self.table.kernels[run.at];
            let is_lasting = matches!(run.place, Some(GraphPlace::Task { .. }));
            (run.owner, row.stream.is_none(), row.stream, row.task.filter(|_| is_lasting))
        });
        let mut ids = Ids::new(&self.table);
        self.keys = vec![SuperkernelKey::default(); first_runs.len()];
        for &FirstRun { at, owner, place } in by_id {
            let position = self.owners.partition_point(|&it| it < owner);
            let model = ModelIndex(position as u16);
            let form = self.forms.of(at).clone();
            let key = ids.next(model, &form);
            let kernel =
                TaskKernel { form, has_place: place.is_some(), is_setup: owner == Owner::Setup };
            let named = self.named(at, key.sk_id, &kernel);
            self.header.names.insert(model, &labels[position], named.into());
            self.keys[self.ordinals[at] as usize] = key;
            self.kernels.insert(key, kernel);
        }
    }

    /// Gives each row its kernel's ordinal, and returns the kernels in that order.
    fn number_kernels(&mut self) -> Vec<FirstRun> {
        let mut places: Vec<Option<GraphPlace>> = vec![None; self.table.kernels.len()];
        for &(at, place) in self.steps.replays.iter().flat_map(|replay| &replay.rows) {
            places[at] = Some(place);
        }
        let mut first_runs = Vec::new();
        let mut ordinals = FxHashMap::default();
        for (at, place) in places.into_iter().enumerate() {
            let owner = self.steps.owner(at);
            let ordinal =
                ordinals.entry((owner, place, self.forms.number(at))).or_insert_with(|| {
                    first_runs.push(FirstRun { at, owner, place });
                    first_runs.len() as u32 - 1
                });
            self.ordinals.push(*ordinal);
        }
        first_runs
    }

    fn label(&self, owner: Owner) -> Arc<Name> {
        let no_graph = if self.table.has_models { EAGER } else { UNKNOWN };
        let label = match owner {
            Owner::Graph(Some(id)) => id.to_string(),
            Owner::Graph(None) => UNKNOWN.into(),
            Owner::Interlude if self.owners.contains(&Owner::Eager) => {
                format!("{no_graph}_between")
            }
            Owner::Eager | Owner::Interlude if self.owners.contains(&Owner::Graph(None)) => {
                EAGER.into()
            }
            Owner::Eager | Owner::Interlude => no_graph.into(),
            Owner::Setup => format!("{no_graph}_setup"),
        };
        Arc::new(Name::new(label))
    }

    /// The names of the kernel whose first row is `at`. That of a superkernel does not tell its nodes.
    fn named(&self, at: usize, id: ScopeId, kernel: &TaskKernel) -> Superkernel {
        let form = &kernel.form;
        // In a graph an instance suffix lasts, and helps to find the kernel.
        let keeps_suffix = kernel.has_place && !form.is_communication;
        let name =
            if keeps_suffix { self.table.text(self.table.kernels[at].name) } else { &form.name };
        let operator = Node { name: Name::new(&form.operator), ..Node::default() };
        let nodes = if form.is_superkernel { Vec::new() } else { vec![operator] };
        Superkernel { id, name: Name::new(name), nodes, queues: None }
    }
}

/// The first row of a kernel.
struct FirstRun {
    at: usize,
    owner: Owner,
    place: Option<GraphPlace>,
}

/// Gives superkernels their scope ids, and other kernels numbers that are no scope's.
struct Ids {
    next_number: u32,
    scopes: FxHashSet<SuperkernelKey>,
}

impl Ids {
    fn new(table: &KernelTable) -> Self {
        let has_superkernels = table.kernels.iter().any(|row| row.is_superkernel);
        let next_number = if has_superkernels { FIRST_ID_PAST_SCOPES } else { 0 };
        Self { next_number, scopes: FxHashSet::default() }
    }

    fn next(&mut self, model: ModelIndex, form: &Form) -> SuperkernelKey {
        let scope = scope_id(&form.name).filter(|_| form.is_superkernel);
        if let Some(key) = scope.map(|sk_id| SuperkernelKey { model, sk_id })
            && self.scopes.insert(key)
        {
            return key;
        }
        self.next_number += 1;
        SuperkernelKey { model, sk_id: ScopeId(self.next_number - 1) }
    }
}

fn header(table: &KernelTable, path: &Path) -> RecordingHeader {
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
        names: Names::default(),
        gaps,
        windows: Vec::new(),
        anchors: Vec::new(),
        snapshot: None,
        cut: table.cut,
        warnings: table.warnings.clone(),
        // The released JSON counts one for each launch, and one for each node.
        records: (rows.len() + operators) as u64,
        span: rows.iter().map(|row| Span { start: row.start, end: row.end }).reduce(Span::union),
    }
}
