//! What a rank that is late step after step does for longer than the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, NodeId, Rank, SuperkernelKey};

use super::typical::{Typical, median};
use super::{Labels, LoggedStep, PartLabel, RankSteps};
use crate::{Part, PartKind};

/// A part that explains less of the lag than this is not its cause.
const LEAST_SHARE: f64 = 0.4;

/// One rank's typical step without its collectives, added up by name.
pub struct Routine {
    /// Ranks need not number their models alike, so this many launches stand for the model.
    launches: usize,
    model: String,
    parts_ns: BTreeMap<PartLabel, f64>,
}

impl Routine {
    pub fn of(
        model: ModelIndex,
        typical: &Typical,
        sample: &[Arc<LoggedStep>],
        labels: &Labels,
    ) -> Self {
        let mut parts_ns = BTreeMap::<PartLabel, f64>::new();
        let mut add = |label, ns| *parts_ns.entry(label).or_default() += ns;
        if let Some(ns) = typical.between_ns {
            add(labels.between_steps(model), ns);
        }
        let mut node_times = node_times(sample);
        let mut of_superkernels = FxHashMap::<SuperkernelKey, [f64; 3]>::default();
        for piece in &typical.pieces {
            let [gap_ns, launch_ns, runs] = of_superkernels.entry(piece.key).or_default();
            *gap_ns += piece.gap_ns;
            *launch_ns += piece.launch_ns;
            *runs += 1.0;
        }
        for (key, [gap_ns, launch_ns, runs]) in of_superkernels {
            add(labels.gap_before(key), gap_ns);
            let Some(nodes) = node_times.remove(&key) else {
                let label = labels.launch(key);
                if label.kind != PartKind::Communication {
                    add(label, launch_ns);
                }
                continue;
            };
            let collectives = labels.collectives(key);
            for (id, mut times) in nodes.into_iter().filter(|(id, _)| !collectives.contains(id)) {
                let label = PartLabel::new(PartKind::Node, labels.operator(key, id));
                add(label, median(&mut times).unwrap_or(0.0) * runs);
            }
        }
        let model = labels.names.model_label(model).into();
        Self { launches: typical.pieces.len(), model, parts_ns }
    }
}

/// Each node's working times, in a few of the steps.
fn node_times(sample: &[Arc<LoggedStep>]) -> FxHashMap<SuperkernelKey, BTreeMap<NodeId, Vec<f64>>> {
    const STEPS: usize = 3;
    let mut times = FxHashMap::<_, BTreeMap<_, Vec<_>>>::default();
    for step in sample.iter().rev().take(STEPS) {
        for piece in &step.log.pieces {
            for node in step.log.nodes(piece).iter() {
                let work_ns = node.part.span.end.since(node.work_start) as f64;
                times.entry(piece.key).or_default().entry(node.part.id).or_default().push(work_ns);
            }
        }
    }
    times
}

/// The part of a late rank's step that exceeds the other ranks' most, with that excess, if it
/// explains enough of the rank's lag.
pub fn what_makes_late(ranks: &[RankSteps], late: Rank, lag_ns: f64) -> Option<Part> {
    let own = ranks.iter().find(|it| it.rank == late)?.routines.first()?;
    let counterpart = |other: &'_ RankSteps| {
        let at = |is_it: &dyn Fn(&Routine) -> bool| other.routines.iter().position(is_it);
        at(&|it| it.model == own.model).or_else(|| at(&|it| it.launches == own.launches))
    };
    let others = ranks.iter().filter(|it| it.rank != late);
    let peers: Vec<_> = others.filter_map(|it| Some(&it.routines[counterpart(it)?])).collect();
    let excess = |(label, &ns): (&PartLabel, &f64)| {
        let mut theirs: Vec<_> =
            peers.iter().map(|peer| peer.parts_ns.get(label).copied().unwrap_or(0.0)).collect();
        Some((label.clone(), ns - median(&mut theirs)?))
    };
    let (label, ns) = own.parts_ns.iter().filter_map(excess).max_by(|a, b| a.1.total_cmp(&b.1))?;
    (ns >= lag_ns * LEAST_SHARE).then(|| label.with_time(ns.round() as i64))
}
