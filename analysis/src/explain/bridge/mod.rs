//! Puts all ranks on one clock, by their anchors or else by the rhythm of their collectives.
//!
//! Ranks that never meet, as those of two replicas, form *groups*. Without anchors, each group gets a
//! stretch of the clock to itself, so that nothing of one is ever taken to happen with another's.

mod beats;

use std::cmp::Reverse;

use rayon::prelude::*;
use skprof_formats::data::DeviceTime;

pub use self::beats::{Beat, Beats};
use self::beats::{Search, Ties, tie};
use crate::clock::{Clock, Placement, Timeline};

/// Anchors that are off by more than this say less than the collectives themselves.
const MOST_ANCHOR_ERROR_NS: u64 = 20_000;

/// Ranks leave a collective within this time of each other.
const TOGETHER_NS: u64 = 20_000;
/// A group's stretch of the clock: two years.
const STRETCH_NS: u64 = 1 << 56;
/// The search for groups ends after so many, or after so many ranks that meet no other.
const MOST_GROUPS: usize = 192;
const MOST_LONERS: usize = 4;

/// The way from one rank's counter to the common clock.
#[derive(Clone)]
pub enum Bridge {
    Anchors(Clock),
    Beats { ties: Ties, group: usize },
}

impl Bridge {
    pub fn place(&self, time: DeviceTime) -> u64 {
        match self {
            Self::Anchors(clock) => clock.place(time),
            Self::Beats { ties, group } => {
                ties.place(time).saturating_add(*group as u64 * STRETCH_NS)
            }
        }
    }

    /// Anchors put all ranks in one group.
    pub fn group(&self) -> usize {
        match *self {
            Self::Anchors(_) => 0,
            Self::Beats { group, .. } => group,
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
        let mut bridges = Self { ranks: vec![None; beats.len()], are_of_beats: true, error_ns: 0 };
        let mut left: Vec<_> = (0..beats.len()).filter(|&at| !beats[at].is_empty()).collect();
        left.sort_by_key(|&at| Reverse(beats[at].len()));
        let mut loners = 0;
        for group in 0..MOST_GROUPS {
            if left.len() < 2 || loners == MOST_LONERS {
                break;
            }
            let reference = left.remove(0);
            let search = Search { are_collectives, is_wide: group == 0 };
            let tied = |&at: &usize| Some((at, tie(beats[at], beats[reference], search)?));
            let mut members: Vec<_> = left.par_iter().filter_map(tied).collect();
            if members.is_empty() {
                loners += 1;
                continue;
            }
            members.push((reference, Ties::to_itself(beats[reference])));
            for (at, ties) in members {
                bridges.error_ns = bridges.error_ns.max(ties.error_ns);
                bridges.ranks[at] = Some(Bridge::Beats { ties, group });
            }
            left.retain(|&at| bridges.ranks[at].is_none());
        }
        bridges
    }

    /// How far apart on the clock the ends of one collective can lie.
    pub fn together_ns(&self) -> u64 {
        self.error_ns.saturating_add(TOGETHER_NS)
    }

    /// Whether the two set some ranks further apart than their errors allow.
    fn contradicts(&self, other: &Self, beats: &[&Beats]) -> bool {
        let shift_ns = |(at, beats): (usize, &&Beats)| {
            let time = beats.times().next()?;
            other.ranks[at].as_ref().filter(|bridge| bridge.group() == 0)?;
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
