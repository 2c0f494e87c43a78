//! The path of one step, with the time of each leg.

use skprof_formats::data::{Rank, Span};

use super::inside::Overlap;
use super::joint::{Leg, LegKind};
use super::reading::{Fetched, Joiner};
use super::tables::Namer;
use crate::explain::{Bridge, PartLabel};

/// A stretch of the path.
pub struct PlacedLeg {
    pub rank: Rank,
    /// On that rank's counter.
    pub span: Span,
    pub label: PartLabel,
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
        PlacedLeg { rank: rank.logged.step.rank, span, label: namer.label(rank, leg) }
    };
    let legs = joint.path().into_iter().filter(|leg| leg.ns > 0).map(place).collect();
    (legs, joint.0.iter().map(|it| it.logged.step.rank).collect())
}
