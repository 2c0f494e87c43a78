//! The path of one step, with the time of each leg.

use skprof_formats::data::{DeviceTime, NodeId, Rank, ScopeId, Span};

use super::activity::Role;
use super::inside::Overlap;
use super::joint::{Leg, LegKind, RankStep};
use super::reading::{Fetched, Joiner};
use super::tables::Namer;
use crate::explain::{Bridge, PartLabel, UNFUSED};

/// A stretch of the path.
pub struct PlacedLeg {
    pub rank: Rank,
    /// On that rank's counter.
    pub span: Span,
    pub label: PartLabel,
    /// `None` between launches, and in a joined table's kernels.
    pub inside: Option<Inside>,
}

/// The launch that a leg lies in, and the node that runs or waits there.
pub struct Inside {
    pub sk_id: ScopeId,
    pub start: DeviceTime,
    pub node: Option<NodeId>,
}

impl Inside {
    fn of(rank: &RankStep, leg: Leg) -> Option<Self> {
        let activity = &rank.graph.activities[leg.activity];
        let is_inside = match leg.kind {
            LegKind::Work => true,
            LegKind::DelayAfter(_) => !matches!(activity.role, Role::Entry | Role::Whole),
            LegKind::Unexplained | LegKind::BetweenSteps => false,
        };
        let piece = &rank.logged.log.pieces[activity.piece];
        let inside =
            Self { sk_id: piece.key.sk_id, start: piece.span.start, node: activity.node() };
        (is_inside && piece.key.model != UNFUSED).then_some(inside)
    }
}

/// The path of the first step of `base` in order of time, and the ranks that it could cross to.
pub fn of_one_step(
    base: &Fetched,
    bridge: Option<&Bridge>,
    together_ns: u64,
    peers: &[(Fetched, &Bridge)],
) -> (Vec<PlacedLeg>, Vec<Rank>) {
    let Some(step) = base.steps.first() else { return Default::default() };
    let joint = Joiner::new(base, bridge, together_ns, peers, Overlap::SideBySide).join(step);
    let mut namer = Namer::default();
    let place = |leg: Leg| {
        let rank = &joint.0[leg.rank];
        let activity = rank.graph.activities[leg.activity].span;
        let end = match leg.kind {
            LegKind::Work => activity.end,
            LegKind::DelayAfter(_) | LegKind::Unexplained => activity.start,
            LegKind::BetweenSteps => activity.start.min(rank.logged.step.span.start),
        };
        let span = Span { start: end.saturating_sub(leg.ns), end };
        let label = namer.label(rank, leg);
        PlacedLeg { rank: rank.logged.step.rank, span, label, inside: Inside::of(rank, leg) }
    };
    let legs = joint.path().into_iter().filter(|leg| leg.ns > 0).map(place).collect();
    (legs, joint.0.iter().map(|it| it.logged.step.rank).collect())
}
