//! What to call the parts of one rank's steps.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    FusedInto, Graph, ModelIndex, Names, NodeId, RecordingHeader, RecordingKind, ScopeId,
    Superkernel, SuperkernelKey,
};

use crate::input::{Contents, TaskKernel, TaskList};
use crate::measure::{Family, is_collective, operator};
use crate::order::{Awaits, Leads, Notifiers, ProgramOrder};
use crate::{Part, PartKind};

/// The model under which the profiler's kernels stand in a recording's steps. No record has it.
pub const UNFUSED: ModelIndex = ModelIndex(u16::MAX);

/// One rank's names, and what follows from them. It outlives the rank's records.
pub struct Labels {
    pub names: Names,
    /// What the profiler's tasks ran. A recording has none.
    pub kernels: FxHashMap<SuperkernelKey, TaskKernel>,
    /// Whether nothing runs in a gap. A recording shows only superkernels.
    sees_every_task: bool,
    models: BTreeMap<ModelIndex, Derived>,
}

/// Each is worked out when it is first needed.
#[derive(Default)]
struct Derived {
    leads: OnceLock<Leads>,
    notifiers: OnceLock<Notifiers>,
    order: OnceLock<ProgramOrder>,
}

/// What parts must share to be added up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartLabel {
    pub kind: PartKind,
    pub name: String,
    pub family: Option<String>,
}

impl PartLabel {
    pub fn new(kind: PartKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), family: None }
    }

    pub fn with_time(self, total_ns: i64) -> Part {
        let Self { kind, name, family } = self;
        Part { kind, name, family, total_ns }
    }
}

impl Labels {
    pub fn of(contents: &Contents) -> Self {
        Self {
            kernels: contents.tasks().map(|tasks| tasks.kernels.clone()).unwrap_or_default(),
            ..Self::of_recording(contents)
        }
    }

    /// Those of an input that is none of the profiler's tables.
    pub fn of_recording(header: &RecordingHeader) -> Self {
        Self {
            names: header.names.clone(),
            kernels: FxHashMap::default(),
            sees_every_task: header.kind == RecordingKind::Kernels,
            models: header.names.models.keys().map(|&index| (index, Derived::default())).collect(),
        }
    }

    /// The same with the profiler's kernels, each with its lasting number as its scope id.
    pub fn with_unfused(&self, tasks: &TaskList) -> Self {
        let mut joined = Self {
            names: self.names.clone(),
            kernels: FxHashMap::default(),
            sees_every_task: true,
            models: self.models.keys().map(|&index| (index, Derived::default())).collect(),
        };
        let model_id = Arc::default();
        for (id, key) in tasks.lasting_numbers().into_iter().map(ScopeId).zip(&tasks.keys) {
            let named = tasks.names.superkernel(*key).cloned().unwrap_or_default();
            joined.names.insert(UNFUSED, &model_id, Arc::new(Superkernel { id, ..named }));
            let kernel = tasks.kernels[key].clone();
            joined.kernels.insert(SuperkernelKey { model: UNFUSED, sk_id: id }, kernel);
        }
        joined
    }

    pub fn graph(&self, model: ModelIndex) -> Option<&Graph> {
        self.names.models.get(&model)?.graph.as_deref()
    }

    /// What a model's graph has before each superkernel, if the graph is known.
    pub fn leads(&self, model: ModelIndex) -> Option<&Leads> {
        let graph = self.graph(model)?;
        Some(self.models.get(&model)?.leads.get_or_init(|| Leads::of(graph)))
    }

    /// Which of a model's nodes need each other, if the graph is known.
    pub fn program_order(&self, model: ModelIndex) -> Option<&ProgramOrder> {
        let graph = self.graph(model)?;
        Some(self.models.get(&model)?.order.get_or_init(|| ProgramOrder::of(graph)))
    }

    fn notifiers(&self, index: ModelIndex) -> Option<&Notifiers> {
        let model = self.names.models.get(&index)?;
        Some(self.models.get(&index)?.notifiers.get_or_init(|| Notifiers::of(model)))
    }

    /// What each node of a superkernel waits for, if its queues are known.
    pub fn awaits(&self, key: SuperkernelKey) -> Awaits {
        match self.names.models.get(&key.model).zip(self.notifiers(key.model)) {
            Some((model, notifiers)) => {
                Awaits::of(model, key.sk_id, self.leads(key.model), notifiers)
            }
            None => Awaits::default(),
        }
    }

    /// For each node, those of other superkernels that it waits for, by the graph or the queues.
    pub fn event_sources(&self, key: SuperkernelKey) -> FxHashMap<NodeId, Vec<FusedInto>> {
        let mut sources = FxHashMap::<_, Vec<_>>::default();
        let Some((superkernel, notifiers)) = self.superkernel(key).zip(self.notifiers(key.model))
        else {
            return sources;
        };
        for node in &superkernel.nodes {
            let lead = self.leads(key.model).and_then(|leads| leads.of_node(key.sk_id, node.id));
            sources.extend(lead.map(|lead| (node.id, lead.nodes.clone())));
        }
        for (node, source) in notifiers.awaited_by(superkernel) {
            sources.entry(node).or_default().push(source);
        }
        sources
    }

    /// Whether it is one of the profiler's tasks that communicates.
    pub fn is_communication(&self, key: SuperkernelKey) -> bool {
        self.kernels.get(&key).is_some_and(|kernel| kernel.form.is_communication)
    }

    pub fn superkernel(&self, key: SuperkernelKey) -> Option<&Superkernel> {
        self.names.superkernel(key)
    }

    pub fn operator(&self, key: SuperkernelKey, node: NodeId) -> String {
        operator(&self.names.node_label(key, node)).into()
    }

    /// The nodes of a superkernel that wait for other ranks, in order of id.
    pub fn collectives(&self, key: SuperkernelKey) -> Vec<NodeId> {
        let nodes = self.superkernel(key).into_iter().flat_map(|it| &it.nodes);
        nodes.filter(|node| is_collective(&operator(&node.name))).map(|node| node.id).collect()
    }

    /// A superkernel's family, or the operator of another of the profiler's tasks.
    pub fn launch(&self, key: SuperkernelKey) -> PartLabel {
        let kind = match self.kernels.get(&key).map(|kernel| &kernel.form) {
            Some(form) if form.is_communication => PartKind::Communication,
            Some(form) if !form.is_superkernel => PartKind::Kernel,
            _ => PartKind::Superkernel,
        };
        let family = Family::of(&self.names, key);
        PartLabel { kind, name: family.name(), family: (key.model != UNFUSED).then(|| family.id()) }
    }

    /// The gap before a launch.
    pub fn gap_before(&self, key: SuperkernelKey) -> PartLabel {
        let lead = self.leads(key.model).and_then(|leads| leads.of_launch(key.sk_id));
        match lead.map(|lead| lead.name()) {
            _ if self.sees_every_task => PartLabel::new(PartKind::Idle, ""),
            Some(name) if name.is_empty() => PartLabel::new(PartKind::Idle, ""),
            name => PartLabel::new(PartKind::Gap, name.unwrap_or_default()),
        }
    }

    /// The time before a model's step.
    pub fn between_steps(&self, model: ModelIndex) -> PartLabel {
        let leads = self.leads(model).filter(|_| !self.sees_every_task);
        PartLabel::new(PartKind::BetweenSteps, leads.map(Leads::between_steps).unwrap_or_default())
    }
}
