//! Puts all ranks on one clock, by their anchors or else by the rhythm of their collectives.

mod beats;

use std::cmp::Reverse;

use skprof_formats::data::DeviceTime;

pub use self::beats::{Beat, Beats};
use self::beats::{Ties, tie};
use crate::clock::{Clock, Placement, Timeline};

/// Anchors that are off by more than this say less than the collectives themselves.
const MOST_ANCHOR_ERROR_NS: u64 = 20_000;

/// The way from one rank's counter to the common clock.
#[derive(Clone)]
pub enum Bridge {
    Anchors(Clock),
    Beats(Ties),
}

impl Bridge {
    pub fn place(&self, time: DeviceTime) -> u64 {
        match self {
            Self::Anchors(clock) => clock.place(time),
            Self::Beats(ties) => ties.place(time),
        }
    }
}

/// The bridges of all ranks.
#[derive(Default)]
pub struct Bridges {
    /// In order of rank. One that cannot be placed has none.
    pub ranks: Vec<Option<Bridge>>,
    /// Whether the bridges are of beats. They then show which collectives end together, but
    /// nothing of when a rank arrived beyond what its time in the collective says.
    pub are_of_beats: bool,
    /// How far two ranks' times may be off.
    pub error_ns: u64,
}

impl Bridges {
    /// `beats` are the ends of each rank's collectives if `are_collectives`, and else of its steps.
    pub fn new(timeline: &Timeline, beats: &[&Beats], are_collectives: bool) -> Self {
        let by_anchors = Self::of_anchors(timeline);
        // Nothing here can see how far two hosts' wall clocks are apart.
        let are_anchors_enough = by_anchors.placed() == beats.len()
            && by_anchors.error_ns <= MOST_ANCHOR_ERROR_NS
            && !timeline.spans_hosts();
        if are_anchors_enough {
            return by_anchors;
        }
        let by_beats = Self::of_beats(beats, are_collectives);
        let are_anchors_sure = by_anchors.placed() == beats.len() && !timeline.spans_hosts();
        if are_anchors_sure && by_anchors.contradicts(&by_beats, beats) {
            return by_anchors;
        }
        let is_better = by_beats.placed() > by_anchors.placed()
            || (by_beats.placed() == by_anchors.placed()
                && by_beats.error_ns <= by_anchors.error_ns.max(MOST_ANCHOR_ERROR_NS));
        if is_better { by_beats } else { by_anchors }
    }

    fn of_anchors(timeline: &Timeline) -> Self {
        let bridge = |clock: &Clock| {
            (clock.placement() == Placement::Wall).then(|| Bridge::Anchors(clock.clone()))
        };
        let ranks = timeline.clocks.iter().map(bridge).collect();
        Self { ranks, are_of_beats: false, error_ns: timeline.error_ns().unwrap_or(0) }
    }

    fn of_beats(beats: &[&Beats], are_collectives: bool) -> Self {
        let fullest = beats.iter().min_by_key(|beats| Reverse(beats.len()));
        let ties = |own: &&Beats| {
            let ties = tie(own, fullest?)?;
            // Without a collective in sight, ranks may have nothing to do with each other.
            (are_collectives || ties.is_evident || std::ptr::eq(*own, *fullest?)).then_some(ties)
        };
        let ties: Vec<_> = beats.iter().map(ties).collect();
        let error_ns = ties.iter().flatten().map(|it| it.error_ns).max().unwrap_or(0);
        let ranks = ties.into_iter().map(|ties| ties.map(Bridge::Beats)).collect();
        Self { ranks, are_of_beats: true, error_ns }
    }

    /// Whether the two set some ranks further apart than their errors allow.
    fn contradicts(&self, other: &Self, beats: &[&Beats]) -> bool {
        let shift_ns = |(at, beats): (usize, &&Beats)| {
            let time = beats.times().next()?;
            let [ours, theirs] = [self, other].map(|it| Some(it.ranks[at].as_ref()?.place(time)));
            Some(i128::from(ours?) - i128::from(theirs?))
        };
        let shifts_ns = beats.iter().enumerate().filter_map(shift_ns);
        let spread_ns =
            shifts_ns.clone().max().zip(shifts_ns.min()).map_or(0, |(most, least)| most - least);
        spread_ns > i128::from(self.error_ns) + i128::from(other.error_ns)
    }

    fn placed(&self) -> usize {
        self.ranks.iter().flatten().count()
    }
}
