//! Joins fragments that are pieces of one launch.
//!
//! A block that waits for a core may start after all the others have ended. Its fragment then
//! complements two neighbours, and counting blocks cannot say which is its own:
//!
//! ```text
//! blocks 0-6   |a|                 |b|                 |c|
//! block 7         |a|                 |b|                 |c|
//!              <--> spread
//!              <---- interval ---->
//! ```
//!
//! The measure is the superkernel's own *interval*: the shortest time in which it has come round.
//! Pieces whose spread is small against that are joined at once. Those that are then left over are
//! joined by counting, if counting can start from a known edge of a launch. If it cannot, they are
//! ambiguous.
//!
//! A launch that has no superkernel record, as at the end of a window, falls apart wherever no node
//! runs. Its pieces are joined as long as the ids of each core's nodes rise.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use skprof_formats::data::DeviceTime;

use super::coverage::Coverage;
use super::fragment::Fragment;
use super::survey::Catalog;
use crate::growing::at_index;

/// An unfinished fragment waits through at least so many later ones for its other blocks.
const LEAST_WAITING_FRAGMENTS: usize = 64;
/// It waits longer while they may still come, until so many records are held.
const MOST_WAITING_RECORDS: usize = 1 << 17;

/// Spreads, in sixteenths of the interval. Up to this, pieces are one launch.
const NEAR: u64 = 4;
/// The same if it is block 0 that comes late. Blocks are dispatched in order, so that is rarer.
const NEAR_IF_FIRST_BLOCK_IS_LATE: u64 = 1;
/// Up to this, other launches of the model may lie between the pieces, on another stream.
const HALFWAY: u64 = 8;
/// From here on, the pieces look like two launches that have lost each other's blocks.
const WHOLE_INTERVAL: u64 = 15;

/// What two fragments of a superkernel are to each other.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// Their times show that they are one launch.
    Near,
    /// They are one launch, unless the later has a nearer partner.
    Counted,
    Ambiguous,
    Apart,
}

/// Takes fragments and gives launches, both in order of start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Joiner {
    waiting: VecDeque<WaitingFragment>,
    /// Fragments are numbered from 0. This is the number of the first that waits.
    first_number: usize,
    waiting_records: usize,
    latest_start: DeviceTime,
    /// By ordinal.
    histories: Vec<History>,
}

#[derive(Clone, Serialize, Deserialize)]
struct WaitingFragment {
    /// `None` once an earlier fragment has absorbed it.
    fragment: Option<Fragment>,
    /// The number of the same superkernel's next fragment.
    next: Option<usize>,
}

/// What one superkernel has done so far.
#[derive(Clone, Default, Serialize, Deserialize)]
struct History {
    /// The number of its latest fragment.
    latest: Option<usize>,
    /// On each kind of core, the start of the latest fragment that has block 0.
    first_block_starts: [Option<DeviceTime>; 2],
    interval_ns: Option<u64>,
    /// The last launch that was given out.
    previous: Option<Previous>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Previous {
    start: DeviceTime,
    is_whole: bool,
}

impl History {
    fn learn_interval(&mut self, fragment: &Fragment, surveyed_ns: Option<u64>) {
        self.interval_ns = self.interval_ns.or(surveyed_ns);
        for (last_start, is_there) in
            self.first_block_starts.iter_mut().zip(fragment.first_blocks())
        {
            if is_there && let Some(last_start) = last_start.replace(fragment.start) {
                let interval_ns = fragment.start.since(last_start);
                self.interval_ns = Some(self.interval_ns.unwrap_or(u64::MAX).min(interval_ns));
            }
        }
    }

    /// Whether the time between two starts is at most so many sixteenths of a known interval.
    fn is_within(&self, sixteenths: u64, early: DeviceTime, late: DeviceTime) -> bool {
        let limit = |interval_ns: u64| u128::from(interval_ns) * u128::from(sixteenths);
        self.interval_ns.is_some_and(|it| u128::from(late.since(early)) * 16 <= limit(it))
    }

    /// Whether the next fragment to be given out is known to begin a launch.
    fn is_at_an_edge(&self, fragment: &Fragment, coverage: &Coverage<'_>) -> bool {
        let window = coverage.window(fragment.start);
        match self.previous.filter(|previous| coverage.window(previous.start) == window) {
            Some(previous) => {
                previous.is_whole && !coverage.any_gap(previous.start, fragment.start)
            }
            None => fragment.has_first_block(),
        }
    }
}

impl Joiner {
    /// Takes the next fragment.
    pub fn add(&mut self, catalog: &Catalog, coverage: &Coverage<'_>, mut late: Fragment) {
        let ordinal = late.ordinal;
        let history = at_index(&mut self.histories, ordinal);
        history.learn_interval(&late, catalog.shapes[ordinal].interval_ns);
        self.waiting_records += late.len();
        self.latest_start = late.start;

        let number = self.first_number + self.waiting.len();
        let latest = self.histories[ordinal].latest;
        if let Some(at) = latest.and_then(|number| number.checked_sub(self.first_number)) {
            if self.relation(catalog, coverage, at, &late) == Relation::Near
                && let Some(early) = &mut self.waiting[at].fragment
            {
                return early.absorb(&mut late);
            }
            self.waiting[at].next = Some(number);
        }
        self.histories[ordinal].latest = Some(number);
        self.waiting.push_back(WaitingFragment { fragment: Some(late), next: None });
    }

    /// The next launch, unless it still waits for blocks. At the end, none waits.
    pub fn take(
        &mut self,
        catalog: &Catalog,
        coverage: &Coverage<'_>,
        is_end: bool,
    ) -> Option<Fragment> {
        let has_all_blocks = |it: &Fragment| it.has_all_blocks(catalog.shapes[it.ordinal].kinds);
        loop {
            let first = self.waiting.front()?;
            let is_whole = first.fragment.as_ref().is_none_or(has_all_blocks);
            if !is_whole {
                if !is_end && self.may_grow(first) {
                    return None;
                }
                if self.join_first_to_its_next(catalog, coverage) {
                    continue;
                }
            }
            self.first_number += 1;
            if let Some(launch) = self.waiting.pop_front()?.fragment {
                self.waiting_records -= launch.len();
                let is_whole = is_whole && !launch.ambiguous;
                self.histories[launch.ordinal].previous =
                    Some(Previous { start: launch.start, is_whole });
                return Some(launch);
            }
        }
    }

    fn may_grow(&self, place: &WaitingFragment) -> bool {
        let is_in_time = |it: &Fragment| {
            self.histories[it.ordinal].is_within(HALFWAY, it.start, self.latest_start)
        };
        self.waiting.len() <= LEAST_WAITING_FRAGMENTS
            || place.next.is_none()
                && self.waiting_records <= MOST_WAITING_RECORDS
                && place.fragment.as_ref().is_some_and(is_in_time)
    }

    /// Returns whether it did.
    fn join_first_to_its_next(&mut self, catalog: &Catalog, coverage: &Coverage<'_>) -> bool {
        let Some(number) = self.waiting[0].next else { return false };
        let at = number - self.first_number;
        let Some(late) = &self.waiting[at].fragment else { return false };
        let relation = self.relation(catalog, coverage, 0, late);
        if relation == Relation::Ambiguous {
            for at in [0, at] {
                if let Some(fragment) = &mut self.waiting[at].fragment {
                    fragment.ambiguous = true;
                }
            }
        }
        if !matches!(relation, Relation::Near | Relation::Counted) {
            return false;
        }
        let next = self.waiting[at].next;
        let late = self.waiting[at].fragment.take();
        let first = &mut self.waiting[0];
        first.next = next;
        if let (Some(early), Some(mut late)) = (&mut first.fragment, late) {
            early.absorb(&mut late);
            if next.is_none() {
                self.histories[early.ordinal].latest = Some(self.first_number);
            }
        }
        true
    }

    /// Compares the fragment that waits at a position with its superkernel's next.
    fn relation(
        &self,
        catalog: &Catalog,
        coverage: &Coverage<'_>,
        at: usize,
        late: &Fragment,
    ) -> Relation {
        let Some(early) = &self.waiting[at].fragment else { return Relation::Apart };
        if coverage.window(early.start) != coverage.window(late.start) {
            return Relation::Apart;
        }
        let history = &self.histories[early.ordinal];
        let is_within = |sixteenths| history.is_within(sixteenths, early.start, late.start);
        if early.goes_on_in(late) && (history.interval_ns.is_none() || is_within(WHOLE_INTERVAL)) {
            return Relation::Near;
        }
        if !early.complements(late) {
            return Relation::Apart;
        }
        if late.start < early.end {
            return Relation::Near;
        }
        let has_gap = coverage.any_gap(early.start, late.end);
        let has_launch_between = || {
            let graph = catalog.shapes[early.ordinal].graph;
            let others = self.waiting.range(at + 1..).filter_map(|place| place.fragment.as_ref());
            others.take_while(|other| other.start < late.start).any(|other| {
                catalog.shapes[other.ordinal].graph == graph
                    && early.end <= other.start
                    && other.end <= late.start
            })
        };

        if is_within(if early.has_first_block() { NEAR } else { NEAR_IF_FIRST_BLOCK_IS_LATE }) {
            // A gap may hide the launches that would have shown a shorter interval.
            return if has_gap && has_launch_between() { Relation::Apart } else { Relation::Near };
        }
        if has_gap || !is_within(HALFWAY) && has_launch_between() {
            return Relation::Apart;
        }
        let is_certain = if history.interval_ns.is_none() {
            // It never came round, so the pieces could only be the two ends of a short window.
            early.has_first_block() || !(early.opens_window && coverage.has_windows())
        } else {
            let may_be_two = !is_within(WHOLE_INTERVAL) && !coverage.states_all_loss();
            history.is_at_an_edge(early, coverage) && !may_be_two
        };
        if is_certain { Relation::Counted } else { Relation::Ambiguous }
    }
}
