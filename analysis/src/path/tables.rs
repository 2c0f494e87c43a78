//! The paths of some steps as rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{NodeId, Rank, SuperkernelKey};
use skprof_formats::units::signed;

use super::activity::{Activity, Role};
use super::joint::{JointStep, Leg, LegKind, RankStep};
use crate::explain::{PartLabel, UNFUSED};
use crate::order::Awaits;
use crate::{Awaited, AwaitedKind, CriticalPath, PartKind, PathLeg, RankOnPath, Serialised};

/// The path of one model. There is at least one step.
pub fn path(model: String, steps: &[JointStep], knows_queues: bool) -> CriticalPath {
    let mut namer = Namer::default();
    let mut parts_ns = BTreeMap::<PartLabel, u64>::new();
    let mut ranks_ns = BTreeMap::<Rank, u64>::new();
    let mut serialised = BTreeMap::new();
    let mut unexplained_ns = 0;
    let add = |total_ns: &mut u64, ns| *total_ns = total_ns.saturating_add(ns);
    for step in steps {
        for leg in step.path() {
            let rank = &step.0[leg.rank];
            note_if_serialised(&mut serialised, &step.0[0], rank, leg);
            if leg.kind == LegKind::Unexplained {
                add(&mut unexplained_ns, leg.ns);
            }
            if leg.ns > 0 {
                add(parts_ns.entry(namer.label(rank, leg)).or_default(), leg.ns);
                add(ranks_ns.entry(rank.logged.step.rank).or_default(), leg.ns);
            }
        }
    }
    let mut parts: Vec<_> = parts_ns.into_iter().map(|(it, ns)| it.with_time(signed(ns))).collect();
    parts.sort_by_key(|part| Reverse(part.total_ns));
    let mut ranks: Vec<_> =
        ranks_ns.into_iter().map(|(rank, total_ns)| RankOnPath { rank, total_ns }).collect();
    ranks.sort_by_key(|it| Reverse(it.total_ns));
    let mut serialised: Vec<Serialised> = serialised.into_values().collect();
    serialised.sort_by_key(|it| (!it.on_different_cores, Reverse(it.total_ns)));

    let mut by_length = Vec::from_iter(steps);
    by_length.sort_by_key(|step| step.length_ns());
    let example = by_length[(steps.len() - 1) / 2];
    let base = &example.0[0];
    let knows_graph = base.labels.graph(base.logged.step.model).is_some();
    let legs = example.path().into_iter().filter(|leg| leg.ns > 0);
    CriticalPath {
        model,
        rank: base.logged.step.rank,
        joined_ranks: example.0.len() as u64,
        steps: steps.len() as u64,
        is_of_periods: base.logged.step.period_ns.is_some(),
        total_ns: steps.iter().map(JointStep::length_ns).fold(0, u64::saturating_add),
        unexplained_ns,
        knows_queues,
        knows_graph,
        parts,
        ranks,
        serialised: knows_graph.then_some(serialised),
        example_step: base.logged.step.number,
        example: legs.map(|leg| namer.row(&example.0[leg.rank], leg)).collect(),
        prediction: None,
    }
}

/// Notes two nodes that follow each other on the path, though the graph of `base` needs no order.
fn note_if_serialised(
    rows: &mut BTreeMap<(String, [String; 2]), Serialised>,
    base: &RankStep,
    rank: &RankStep,
    leg: Leg,
) {
    let LegKind::DelayAfter(need) = leg.kind else { return };
    let [first, second] = [need, leg.activity].map(|id| &rank.graph.activities[id]);
    let (Role::Node(first_id, first_kind), Role::Node(second_id, second_kind)) =
        (first.role, second.role)
    else {
        return;
    };
    let key = rank.key(second);
    let order = base.labels.program_order(base.logged.step.model);
    let are_independent =
        order.is_some_and(|it| it.are_independent(key.sk_id, [first_id, second_id]));
    if first.piece != second.piece || !are_independent {
        return;
    }
    let nodes = rank.logged.log.nodes(&rank.logged.log.pieces[first.piece]);
    let is_mixed =
        |id| nodes.iter().any(|it| it.part.id == id && it.halves.iter().all(Option::is_some));
    let operators = [first, second].map(|it| rank.operator(it));
    let family = rank.labels.launch(key).family.unwrap_or_default();
    let row = rows.entry((family.clone(), operators.clone())).or_insert(Serialised {
        family,
        superkernel: key.sk_id,
        nodes: [first_id, second_id],
        operators,
        on_different_cores: first_kind != second_kind
            && !is_mixed(first_id)
            && !is_mixed(second_id),
        total_ns: 0,
    });
    let shorter_ns = first.span.duration_ns().min(second.span.duration_ns());
    row.total_ns = row.total_ns.saturating_add(shorter_ns);
}

/// Names legs.
#[derive(Default)]
pub(super) struct Namer {
    awaits: FxHashMap<(Rank, SuperkernelKey), Awaits>,
}

impl Namer {
    fn row(&mut self, rank: &RankStep, leg: Leg) -> PathLeg {
        let activity = &rank.graph.activities[leg.activity];
        PathLeg {
            part: self.label(rank, leg).with_time(signed(leg.ns)),
            rank: rank.logged.step.rank,
            superkernel: Some(rank.key(activity))
                .filter(|it| it.model != UNFUSED)
                .map(|it| it.sk_id),
            node: activity.node(),
        }
    }

    pub fn label(&mut self, rank: &RankStep, leg: Leg) -> PartLabel {
        let activity = &rank.graph.activities[leg.activity];
        let key = rank.key(activity);
        match (leg.kind, activity.role) {
            (LegKind::BetweenSteps, _) => rank.labels.between_steps(rank.logged.step.model),
            (LegKind::Unexplained, _) => PartLabel::new(PartKind::Wait, "something unknown"),
            (LegKind::Work, Role::Node(..)) => {
                let is_collective = activity.is_collective;
                let kind = if is_collective { PartKind::Communication } else { PartKind::Node };
                PartLabel::new(kind, rank.operator(activity))
            }
            (LegKind::Work, _) => rank.labels.launch(key),
            (LegKind::DelayAfter(_), Role::Entry | Role::Whole)
                if activity.piece <= rank.logged.log.pieces_before =>
            {
                rank.labels.between_steps(rank.logged.step.model)
            }
            (LegKind::DelayAfter(_), Role::Entry | Role::Whole) => rank.labels.gap_before(key),
            (LegKind::DelayAfter(_), Role::Exit) => {
                PartLabel::new(PartKind::Wait, "the end of the launch")
            }
            (LegKind::DelayAfter(need), Role::Node(node, _)) => {
                let need = &rank.graph.activities[need];
                PartLabel::new(PartKind::Wait, self.awaited(rank, activity, node, need))
            }
        }
    }

    fn awaited(
        &mut self,
        rank: &RankStep,
        waiter: &Activity,
        node: NodeId,
        need: &Activity,
    ) -> String {
        let key = rank.key(waiter);
        let awaits = self.awaits.entry((rank.logged.step.rank, key));
        let awaits = awaits.or_insert_with(|| rank.labels.awaits(key));
        // Without the id of the event's superkernel, all layers add up in one row.
        if let Some(event) = awaits.of_node(node).iter().find(|it| it.kind == AwaitedKind::Event) {
            let superkernel = event.superkernel.filter(|_| event.operator.is_none());
            return Awaited { superkernel, ..event.clone() }.describe();
        }
        match need.role {
            Role::Node(..) if need.piece == waiter.piece => rank.operator(need),
            Role::Node(..) => format!("an event after {}", rank.operator(need)),
            Role::Exit | Role::Whole => "cores that another launch holds".into(),
            Role::Entry if waiter.has_late_block => "a block that starts late".into(),
            Role::Entry => "the start of the launch".into(),
        }
    }
}
