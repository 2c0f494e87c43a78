//! The graph of a simulated model, as the preload would have noted it.
//!
//! The simulator knows only what runs beside what. A program says so with events, so each task off
//! the main stream gets a pair that lets it start, and a pair that waits for it:
//!
//! ```text
//! main:    record | kernel 0 |          wait | kernel 2
//! second:    wait | kernel 1 | record
//! ```

use std::sync::Arc;

use skprof_sim::job::{Model, Work};

use crate::data::{FusedInto, Graph, GraphTask, GraphTaskKind, Name, NodeId, Placement, ScopeId};

pub fn of(model: &Model) -> Graph {
    let mut notes = GraphBuilder::default();
    let Some(main_task) = model.tasks.iter().find(|task| !task.is_on_side_stream()) else {
        return notes.graph;
    };
    let main_stream = main_task.stream_id;
    let mut side_streams = Vec::new();
    for task in &model.tasks {
        if task.is_on_side_stream() {
            notes.order(main_stream, task.stream_id, Fusion::Kept);
            if !side_streams.contains(&task.stream_id) {
                side_streams.push(task.stream_id);
            }
        }
        match task.work {
            Work::Kernel(ref kernel) => notes.unfused(kernel, task.stream_id),
            Work::Superkernel(position) => {
                notes.fused(&model.superkernels[position].superkernel, task.stream_id);
            }
        }
    }
    for side_stream in side_streams {
        notes.order(side_stream, main_stream, Fusion::Kept);
    }
    notes.graph
}

/// The graph of a workload's model. Its gaps stand for kernels that cannot be fused.
pub fn of_workload(model: &skprof_sim::Graph) -> Graph {
    const UNFUSED: [&str; 4] = ["Cast", "Cast", "Slice", "Cast"];
    let mut notes = GraphBuilder::default();
    for (superkernel, operator) in model.superkernels.iter().zip(UNFUSED.iter().cycle()) {
        let task = notes.add(GraphTaskKind::Kernel, skprof_sim::MAIN_STREAM, Fusion::Kept);
        task.name = Some(Arc::new(Name::new(operator)));
        notes.fused(superkernel, skprof_sim::MAIN_STREAM);
    }
    notes.graph
}

/// What fusion did to a task.
#[derive(Clone, Copy, PartialEq)]
enum Fusion {
    Kept,
    Removed,
}

#[derive(Default)]
struct GraphBuilder {
    graph: Graph,
}

impl GraphBuilder {
    fn add(&mut self, kind: GraphTaskKind, stream_id: u32, fusion: Fusion) -> &mut GraphTask {
        let index = self.graph.tasks.len();
        self.graph.tasks.push(GraphTask {
            sequence: index as u32,
            stream_id,
            kind,
            removed: fusion == Fusion::Removed,
            ..GraphTask::default()
        });
        &mut self.graph.tasks[index]
    }

    /// Makes what comes next on one stream wait for what another has so far.
    fn order(&mut self, from_stream: u32, to_stream: u32, fusion: Fusion) {
        let record = self.add(GraphTaskKind::EventRecord, from_stream, fusion).sequence;
        self.add(GraphTaskKind::EventWait, to_stream, fusion).waits_for = Some(record);
    }

    fn unfused(&mut self, kernel: &skprof_sim::Node, stream_id: u32) {
        let task = self.add(GraphTaskKind::Kernel, stream_id, Fusion::Kept);
        task.name = Some(Arc::new(Name::new(&kernel.name)));
        task.num_blocks = Some(kernel.num_blocks());
        task.tensors = super::tensors(kernel);
    }

    fn fused(&mut self, superkernel: &skprof_sim::Superkernel, stream_id: u32) {
        let id = ScopeId(superkernel.id.into());
        let mut first_kernel = None;
        let nodes: Vec<_> = (0..).map(NodeId).zip(&superkernel.nodes).collect();
        for stage in nodes.chunk_by(|_, (_, next)| next.as_ref().is_some_and(|it| it.beside)) {
            let kernels = stage.iter().filter_map(|(_, node)| node.as_ref());
            let second_stream = kernels.filter(|it| it.beside).map(|it| it.stream_id()).next();
            if let Some(second_stream) = second_stream {
                self.order(stream_id, second_stream, Fusion::Removed);
            }
            for &(node, kernel) in stage {
                let Some(kernel) = kernel else {
                    // Its record is outside the graph.
                    self.add(GraphTaskKind::EventWait, stream_id, Fusion::Removed);
                    continue;
                };
                let own_stream = if kernel.beside { kernel.stream_id() } else { stream_id };
                let task = self.add(GraphTaskKind::Kernel, own_stream, Fusion::Removed);
                task.fused = Some(FusedInto { superkernel: id, node });
                first_kernel.get_or_insert(task.sequence);
            }
            if let Some(second_stream) = second_stream {
                self.order(second_stream, stream_id, Fusion::Removed);
            }
        }
        if let Some(sequence) = first_kernel {
            self.graph.superkernels.push(Placement { id: Some(id), sequence, stream_id });
        }
    }
}
