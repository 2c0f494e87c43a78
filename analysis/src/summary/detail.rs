//! One launch, taken out of its scan.

use skprof_formats::data::{CoreId, CoreKind};

use super::rows::{CoreKindDetail, LaunchDetail, NodeDetail, TaskDetail};
use crate::measure::overlap::OverlapMeter;
use crate::measure::packed::Unpacker;
use crate::measure::{KINDS, Launch, LaunchId, LaunchSource, NodeSpan, operator};

impl LaunchDetail {
    /// Describes a launch of `recording`.
    pub(crate) fn of(recording: &impl LaunchSource, launch: &Launch<'_>) -> Self {
        let mut unpacker = Unpacker::default();
        let launch = &unpacker.fill(launch);
        let names = &recording.names;
        let key = launch.key();
        let kernel = recording.task_kernel(key);
        let task_kind = kernel.map(|kernel| released_kind(kernel.form.core.as_deref()));
        let mut meter = OverlapMeter::default();
        let overlap = meter.measure(launch.nodes);
        let detail = |(node, &overlap_ns): (&NodeSpan, &u64)| {
            let [cube, vector] = KINDS.map(|kind| {
                if task_kind == Some(kind) {
                    return Some(released_side(node, kind));
                }
                node.on(kind).map(|side| CoreKindDetail {
                    start_ns: side.start.since(launch.start),
                    duration_ns: side.end - side.start,
                    inner_wait_ns: side.work_start - side.start,
                    blocks: side.records,
                    imbalance: side.imbalance(),
                    straggler: side.straggler(),
                })
            });
            NodeDetail {
                id: node.id,
                operator: operator(&names.node_label(key, node.id)).into(),
                start_ns: node.start.since(launch.start),
                duration_ns: node.duration_ns(),
                wait_ns: node.wait_ns,
                inner_wait_ns: node.inner_wait_ns,
                overlap_ns,
                cube,
                vector,
            }
        };
        Self {
            id: LaunchId::of(recording, launch),
            model: names.model_label(key.model).into(),
            superkernel: key.sk_id,
            name: names.superkernel_label(key).into(),
            step: launch.step_or_zero(),
            complete: launch.complete,
            duration_ns: launch.duration_ns(),
            overlap_ns: overlap.total_ns,
            tail_ns: launch.tail_ns(),
            nodes: launch.nodes.iter().zip(overlap.by_node_ns).map(detail).collect(),
            task: launch.task.zip(kernel).map(|(row, kernel)| TaskDetail {
                id: row.task,
                stream: row.stream,
                core: kernel.form.core.clone(),
                shapes: kernel.form.shapes.text(),
                counters: row.counters.iter().collect(),
            }),
        }
    }
}

/// The side on which the first release put a task of the profiler.
fn released_kind(core: Option<&str>) -> CoreKind {
    if matches!(core, Some("AI_CORE" | "MIX_AIC")) { CoreKind::Cube } else { CoreKind::Vector }
}

/// Programs may read that side. Only its times are measured: a row says nothing of cores.
fn released_side(node: &NodeSpan, kind: CoreKind) -> CoreKindDetail {
    CoreKindDetail {
        start_ns: 0,
        duration_ns: node.duration_ns(),
        inner_wait_ns: 0,
        blocks: 1,
        imbalance: 1.0,
        straggler: Some(CoreId(kind as u16)),
    }
}
