//! Cuts one model's launches into steps, and times them.
//!
//! A replay launches each superkernel once, since CANN gives each an id of its own.
//! So the first replay ends where one comes again, and
//! gives each its position. Later a step also ends where the position falls far back, which keeps
//! the cut in place when launches are lost.
//!
//! ```text
//! launches    A B C D     A B ░ D  prefill  ░ B C D       idle       A B   C D
//! positions   0 1 2 3     0 1   3             1 2 3                  0 1   2 3
//! steps       └─────┘     └─────┘             └───┘                  └───────┘ slow
//! ```
//!
//! What lies between steps is in none of them. Nor does a pause count in which some core was
//! blind, since a step may have ended in it. So loss can only make a step seem shorter.

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, Record, ScopeId, Span};

use super::usual::RecentSteps;

/// A step that took too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlowStep {
    pub end: DeviceTime,
    pub time_ns: u64,
    pub usual_ns: u64,
}

/// A superkernel's place in its model.
struct Place {
    position: usize,
    /// For each kind of core, the number of the last step that had it; 0 if the first had not.
    seen_in: [u64; 2],
}

/// The latest step.
#[derive(Default)]
struct Step {
    /// From 1.
    number: u64,
    span: Span,
    /// A launch counts once for each kind of core.
    parts: usize,
    furthest_position: usize,
    blind_ns: u64,
    longest_pause_ns: u64,
    is_reported: bool,
    is_closed: bool,
}

/// The steps of one model.
pub struct Steps {
    places: FxHashMap<ScopeId, Place>,
    /// The parts of the first step.
    all_parts: usize,
    /// The first launch that was seen was certainly the first of a replay.
    knows_start: bool,
    step: Step,
    recent: RecentSteps,
}

impl Steps {
    /// For a model whose first launch is about to be added.
    pub fn new(knows_start: bool) -> Self {
        Self {
            places: FxHashMap::default(),
            all_parts: 0,
            knows_start,
            step: Step::default(),
            recent: RecentSteps::default(),
        }
    }

    /// The steps that have begun.
    pub fn begun(&self) -> u64 {
        self.step.number
    }

    /// Takes block 0's record of a whole superkernel. They come in order of end, but for late ones.
    pub fn add(&mut self, launch: &Record, blind_until: DeviceTime) -> Option<SlowStep> {
        if launch.end < self.step.span.start {
            return None;
        }
        let mut slow = None;
        if self.begins_step(launch) {
            slow = self.close();
            let span = launch.span();
            self.step = Step { number: self.step.number + 1, span, ..Step::default() };
        }
        let Some(position) = self.take_place(launch) else { return slow };

        let step = &mut self.step;
        let pause_ns = launch.start.since(step.span.end);
        if blind_until > step.span.end {
            step.blind_ns += pause_ns;
        } else {
            step.longest_pause_ns = step.longest_pause_ns.max(pause_ns);
        }
        step.span = step.span.union(launch.span());
        step.parts += 1;
        step.furthest_position = step.furthest_position.max(position);
        if step.number > 1 && step.parts == self.all_parts { slow.or(self.close()) } else { slow }
    }

    fn begins_step(&self, launch: &Record) -> bool {
        let step = &self.step;
        let Some(place) = self.places.get(&launch.sk_id) else { return step.number == 0 };
        // Streams that run side by side change the order a little.
        let far = (self.places.len() / 2).max(1);
        let falls_back = place.position + far <= step.furthest_position;
        let comes_again = place.seen_in[launch.kind as usize] == step.number;
        comes_again || (falls_back && launch.start >= step.span.end)
    }

    /// Notes a launch in the step, and gives its position unless the first step had no such part.
    fn take_place(&mut self, launch: &Record) -> Option<usize> {
        let is_first_step = self.step.number == 1;
        if is_first_step {
            let position = self.places.len();
            self.places.entry(launch.sk_id).or_insert(Place { position, seen_in: [0; 2] });
            self.all_parts += 1;
        }
        let place = self.places.get_mut(&launch.sk_id)?;
        let seen_in = &mut place.seen_in[launch.kind as usize];
        if *seen_in == 0 && !is_first_step {
            return None;
        }
        *seen_in = self.step.number;
        Some(place.position)
    }

    fn time_ns(&self) -> u64 {
        let step = &self.step;
        // The longest pause may then be the one between two replays.
        let is_cut_in_doubt = !self.knows_start || self.places.len() == 1;
        let doubtful_ns = if is_cut_in_doubt { step.longest_pause_ns } else { 0 };
        step.span.duration_ns().saturating_sub(step.blind_ns + doubtful_ns)
    }

    /// Reports the step, once, if it is slow by now. Its last launches may lie in a cache for as
    /// long as the device is idle.
    pub fn judge(&mut self) -> Option<SlowStep> {
        if self.step.is_reported || self.step.is_closed {
            return None;
        }
        let time_ns = self.time_ns();
        let usual_ns = self.recent.usual_if_slow(time_ns)?;
        self.step.is_reported = true;
        Some(SlowStep { end: self.step.span.end, time_ns, usual_ns })
    }

    fn close(&mut self) -> Option<SlowStep> {
        let slow = self.judge();
        let time_ns = self.time_ns();
        let step = &mut self.step;
        let is_nearly_whole =
            step.parts * 10 >= self.all_parts * 9 && step.blind_ns <= time_ns / 10;
        if step.parts > 0 && !step.is_closed && is_nearly_whole {
            self.recent.add(time_ns);
        }
        step.is_closed = true;
        slow
    }

    /// Whether the step has a superkernel still to start, given its model's records that are the
    /// last of their cores.
    pub fn has_more_to_start<'a>(&self, last_records: impl Iterator<Item = &'a Record>) -> bool {
        let step = &self.step;
        // Those after a whole step belong to the next, whose launches may all be in caches.
        let in_step = last_records.filter(|record| {
            if step.is_closed {
                record.start >= step.span.end
            } else {
                record.end >= step.span.start
            }
        });
        let places = in_step.filter_map(|record| self.places.get(&record.sk_id));
        let furthest = places.map(|place| place.position).max();
        let has_more = if step.is_closed {
            furthest.is_some_and(|position| position < self.places.len() / 2)
        } else {
            furthest.unwrap_or(0).max(step.furthest_position) + 1 < self.places.len()
        };
        self.knows_start && has_more
    }
}
