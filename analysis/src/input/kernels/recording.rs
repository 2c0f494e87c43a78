//! A table of kernels as a recording, so that one analysis serves both.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    CoreKind, FileError, Gap, GapCause, Name, Names, Node, Record, RecordFields, Recording,
    RecordingKind, Superkernel,
};

use super::KernelTable;

/// Lanes for each kind of core. More kernels than this at once share the last.
const LANES: usize = 127;

impl KernelTable {
    /// Each row becomes a launch of a one-block superkernel, on a lane where it overlaps no other.
    /// Unless the row is itself a superkernel, it has one node, named after its operator.
    pub fn to_recording(&self, path: &Path) -> Result<Recording, FileError> {
        let models: BTreeSet<_> = self.kernels.iter().map(|kernel| kernel.model).collect();
        let models: Vec<_> = models.into_iter().collect();
        if models.len() > usize::from(u16::MAX) {
            let cause = "it names more than 65,535 models";
            return Err(FileError::new(path, cause, "check its Model ID column"));
        }
        let no_graph = if self.has_models { "eager" } else { "unknown" };
        let label = |model: &Option<u32>| model.map_or(no_graph.into(), |id| id.to_string());
        let labels: Vec<_> = models.iter().map(|model| Arc::new(Name::new(label(model)))).collect();

        let mut names = Names::default();
        let mut ids = FxHashMap::default();
        let mut lanes = vec![Vec::<Record>::new(); 2 * LANES];
        for kernel in &self.kernels {
            let model = models.partition_point(|&model| model < kernel.model) as u16;
            // In a graph, each task is a kernel of its own. Outside, task ids only count up.
            let task = kernel.model.and(kernel.task).map(|task| (kernel.stream, task));
            let next_id = ids.len() as u32;
            let sk_id = *ids.entry((model, task, kernel.name, kernel.kind)).or_insert(next_id);
            if sk_id == next_id {
                let node = Node { name: Name::new(self.text(kernel.operator)), ..Node::default() };
                let nodes = if kernel.is_superkernel { Vec::new() } else { vec![node] };
                let name = Name::new(self.text(kernel.name));
                let superkernel = Arc::new(Superkernel { id: sk_id, name, nodes, queues: None });
                names.insert(model, &labels[usize::from(model)], superkernel);
            }
            let mut own = (usize::from(kernel.kind == CoreKind::Vector)..2 * LANES).step_by(2);
            let last = own.next_back().unwrap_or_default();
            let is_free =
                |&lane: &usize| lanes[lane].last().is_none_or(|it| it.end_ns <= kernel.start_ns);
            let lane = own.find(is_free).unwrap_or(last);
            let record = RecordFields {
                start_ns: kernel.start_ns,
                end_ns: kernel.end_ns,
                sk_id,
                node_id: 0,
                model,
                core: lane as u16,
                block: 0,
                blocks: 1,
                kind: kernel.kind,
            }
            .into_record();
            lanes[lane].extend((!kernel.is_superkernel).then_some(record));
            lanes[lane].push(
                RecordFields { node_id: Record::SUPERKERNEL, ..RecordFields::of(record) }
                    .into_record(),
            );
        }

        let mut recording = crate::input::in_memory(path, RecordingKind::Kernels, lanes, names);
        recording.header.cut = self.cut;
        recording.header.warnings = self.warnings.clone();
        if self.skipped > 0 {
            // A lost row spoils no other, so its gap covers no time.
            let (cause, lost) = (GapCause::Damaged, Some(self.skipped));
            recording.header.gaps.push(Gap { cause, core: None, from_ns: 0, to_ns: Some(0), lost });
        }
        Ok(recording)
    }
}
