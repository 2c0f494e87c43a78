//! One launch, taken out of its scan.

use skprof_formats::data::RecordingHeader;

use super::rows::{CoreKindDetail, LaunchDetail, NodeDetail};
use crate::measure::overlap::OverlapMeter;
use crate::measure::{KINDS, Launch, LaunchId, NodeSpan, operator};

impl LaunchDetail {
    /// Describes a launch of `recording`.
    pub(crate) fn of(recording: &RecordingHeader, launch: &Launch<'_>) -> Self {
        let (names, model, sk_id) = (&recording.names, launch.model, launch.sk_id);
        let mut meter = OverlapMeter::default();
        let (overlap_ns, by_node) = meter.measure(launch.nodes);
        let node = |(run, &overlap_ns): (&NodeSpan, &u64)| {
            let [cube, vector] = KINDS.map(|kind| {
                run.on(kind).map(|side| CoreKindDetail {
                    start_ns: side.start_ns.saturating_sub(launch.start_ns),
                    duration_ns: side.end_ns - side.start_ns,
                    blocks: side.records,
                    imbalance: side.imbalance(),
                    straggler: launch.has_cores().then_some(side.straggler),
                })
            });
            NodeDetail {
                id: run.id,
                operator: operator(&names.node_label(model, sk_id, run.id)).into(),
                start_ns: run.start_ns.saturating_sub(launch.start_ns),
                duration_ns: run.duration_ns(),
                wait_ns: run.wait_ns,
                overlap_ns,
                cube,
                vector,
            }
        };
        Self {
            id: LaunchId::of(recording, launch),
            model: names.model_label(model).into(),
            superkernel: sk_id,
            name: names.superkernel_label(model, sk_id).into(),
            step: launch.step,
            complete: launch.complete,
            duration_ns: launch.duration_ns(),
            overlap_ns,
            tail_ns: launch.tail_ns(),
            nodes: launch.nodes.iter().zip(by_node).map(node).collect(),
        }
    }
}
