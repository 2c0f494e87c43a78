//! What one model's steps look like, as learnt from its first launches.
//!
//! A graph runs superkernel 20, then 3 three times, then 4 and 5. Recording begins late:
//!
//! ```text
//! launches       4  5      20  3  3  3  4  5      20  3  3  3  4  5
//! pause before   ?  2     400  2  2  2  9  2     400  2  2  2  9  2     (us)
//! ```
//!
//! 1. **The length.** 20, 4 and 5 come round after six launches, and nothing takes longer.
//! 2. **Repeats.** 3 comes twice within those six, and at most three launches apart. So it runs
//!    several times a step, and its return means nothing.
//!    The last that runs only once, here 5, is the *closer*.
//! 3. **The opener.** The graph names it, if it was recorded. Otherwise there are three suspects:
//!
//!    | Suspect | Here | Because | But |
//!    |---|---|---|---|
//!    | The first seen | 4 | Recording mostly begins between steps | A window may open at any time |
//!    | The lowest id | 3 | The compiler numbers scopes in graph order | Scopes that it splits get new ids |
//!    | The one after the longest pause | 20 | The host works between steps | So do unfused kernels within one |
//!
//!    The first of these rules that holds decides:
//!
//!    | Rule | The opener is |
//!    |---|---|
//!    | The first seen repeats, and a pause that stands out comes one length later | The first seen |
//!    | Only one ever takes over from another model, and not merely by being nested with it | That one |
//!    | The first seen has the lowest id, or has not come round | The first seen |
//!    | Launches follow their ids, and pauses bear the lowest out | The lowest id |
//!    | The longest pause stands out from that before the first seen | The one after it |
//!    | None of them | The first seen |
//!
//!    Here it is the last but one: the pauses before 4 and 3 are nothing beside that before 20.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use skprof_formats::data::ScopeId;

use super::pause::stands_out;

/// A superkernel's first few launches tell how soon it comes round. Later ones are the likelier to
/// be thinned out by full slots.
const TELLING_LAUNCHES: usize = 3;
/// Streams race, so ids that follow the graph may still fall at one launch in so many.
const MEMBERS_FOR_EACH_DESCENT: usize = 4;

/// One of a model's first launches.
#[derive(Clone, Copy)]
pub struct EarlyLaunch {
    pub id: ScopeId,
    /// The time since the model last ran anything, if that was in the same window.
    pub pause_ns: Option<u64>,
    /// The launch before it, in the same window, was another model's.
    pub takes_over: bool,
}

/// What one model's steps look like.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cycle {
    /// The superkernel that begins a step.
    pub opener: Option<ScopeId>,
    /// The last superkernel of a step among those that run once in it.
    pub closer: Option<ScopeId>,
    /// How often an opener that repeats runs again after the closer, in the same step.
    pub openers_after_closer: usize,
    /// The superkernels that run several times a step.
    pub repeated: FxHashSet<ScopeId>,
    /// The number of different superkernels in a step.
    pub size: usize,
}

/// What was seen of one superkernel.
struct Member {
    id: ScopeId,
    /// Where its first few launches are among the model's.
    places: Vec<usize>,
    /// The shortest pause before it, so that one stall is not taken for a habit.
    pause_ns: Option<u64>,
    launches: usize,
    /// Those that follow another model's.
    takeovers: usize,
}

impl Cycle {
    /// Finds the cycle in a model's first launches.
    pub fn of(launches: &[EarlyLaunch], known_opener: Option<ScopeId>) -> Self {
        let mut members = members(launches);
        let lap = Lap::of(&members, launches.len());
        let repeated = lap.repeated(launches, &members);

        // The first rule of the module's table. `likeliest_opener` has the others.
        let first_step = first_step(launches, lap.step_launches).unwrap_or_default();
        let repeating_opener =
            first_step.first().map(|it| it.id).filter(|id| repeated.contains(id));
        let likeliest = || likeliest_opener(&members).map(|member| member.id);
        let opener = known_opener.or(repeating_opener).or_else(likeliest);

        // From here on the members are in the order of a step.
        let opener_at = members.iter().position(|member| Some(member.id) == opener);
        members.rotate_left(opener_at.unwrap_or(0));
        let closer = members.iter().map(|member| member.id).rfind(|id| !repeated.contains(id));
        let after_closer = first_step.iter().rev().take_while(|it| Some(it.id) != closer);
        let openers_after_closer = after_closer.filter(|it| Some(it.id) == opener).count();
        Self { opener, closer, openers_after_closer, repeated, size: members.len() }
    }
}

impl Member {
    /// The fewest launches after which it came round, if it did.
    fn interval(&self) -> Option<usize> {
        self.places.windows(2).map(|pair| pair[1] - pair[0]).min()
    }

    fn pause_ns(&self) -> u64 {
        self.pause_ns.unwrap_or(0)
    }

    fn pauses_longer_than(&self, other: &Self) -> bool {
        stands_out(self.pause_ns(), other.pause_ns())
    }
}

/// The superkernels in order of first launch.
fn members(launches: &[EarlyLaunch]) -> Vec<Member> {
    let mut members = Vec::new();
    let mut positions = FxHashMap::default();
    for (place, &EarlyLaunch { id, pause_ns, takes_over }) in launches.iter().enumerate() {
        let position = *positions.entry(id).or_insert_with(|| {
            members.push(Member {
                id,
                places: Vec::new(),
                pause_ns: None,
                launches: 0,
                takeovers: 0,
            });
            members.len() - 1
        });
        let member = &mut members[position];
        if member.places.len() < TELLING_LAUNCHES {
            member.places.push(place);
        }
        member.pause_ns = member.pause_ns.into_iter().chain(pause_ns).min();
        member.launches += 1;
        member.takeovers += usize::from(takes_over);
    }
    members
}

/// Some launches that lie within one step's length.
struct Lap {
    /// Where they are among the model's.
    places: Range<usize>,
    /// The launches in a step, at the least.
    step_launches: usize,
}

impl Lap {
    fn of(members: &[Member], launches: usize) -> Self {
        // Of several that are equally slow to come round, the first.
        let slowest = members.iter().rev().max_by_key(|member| member.interval());
        let longest_interval = slowest.and_then(Member::interval).unwrap_or(0);
        let seen_once = members.iter().filter(|it| it.places.len() == 1).map(|it| it.places[0]);
        if seen_once.clone().count() * 2 <= members.len() {
            let start = slowest.map_or(0, |member| member.places[0]);
            let places = start..start + longest_interval;
            return Self { places, step_launches: longest_interval };
        }
        // Most never came round, so a step is longer than the stretch on either side of any of them.
        // Beyond the last of them, full slots may have left only some superkernels of each step.
        let end = seen_once.clone().max().unwrap_or(0);
        // One that is seen only at place 2 of 10 has 7 launches after it, so a step has 8 or more.
        let reach = |place: usize| place.max(launches - 1 - place) + 1;
        let step_launches = seen_once.map(reach).fold(longest_interval, usize::max);
        Self { places: 0..end, step_launches }
    }

    /// The superkernels that run several times a step.
    fn repeated(&self, launches: &[EarlyLaunch], members: &[Member]) -> FxHashSet<ScopeId> {
        let mut seen = FxHashSet::default();
        let ids = launches[self.places.clone()].iter().map(|launch| launch.id);
        let twice: FxHashSet<ScopeId> = ids.filter(|&id| !seen.insert(id)).collect();
        // A race between streams can put a superkernel in one lap twice, but only at its two ends.
        let comes_soon =
            |member: &&Member| member.interval().is_some_and(|it| it * 2 <= self.step_launches);
        members.iter().filter(comes_soon).map(|it| it.id).filter(|id| twice.contains(id)).collect()
    }
}

/// The first `step_launches` launches, if the first comes again after them, and after a pause that stands
/// out from all of theirs.
fn first_step(launches: &[EarlyLaunch], step_launches: usize) -> Option<&[EarlyLaunch]> {
    let (step, [next, ..]) = launches.split_at_checked(step_launches)? else { return None };
    let (first, others) = step.split_first()?;
    let longest_ns = others.iter().filter_map(|it| it.pause_ns).max()?;
    (next.id == first.id && stands_out(next.pause_ns?, longest_ns)).then_some(step)
}

/// Goes through the rules in the module's table, from the second on.
fn likeliest_opener(members: &[Member]) -> Option<&Member> {
    let suspects = Suspects::among(members)?;
    if let Some(taker) = suspects.takes_over_between_steps() {
        Some(taker)
    } else if suspects.nothing_speaks_against_first() {
        Some(suspects.first)
    } else if suspects.launches_bear_out_lowest() {
        Some(suspects.lowest)
    } else if suspects.longest_pause_stands_out() {
        Some(suspects.after_longest_pause)
    } else {
        Some(suspects.first)
    }
}

/// The members that may begin a step.
struct Suspects<'a> {
    members: &'a [Member],
    first: &'a Member,
    lowest: &'a Member,
    after_longest_pause: &'a Member,
}

impl<'a> Suspects<'a> {
    fn among(members: &'a [Member]) -> Option<Self> {
        Some(Self {
            members,
            first: members.first()?,
            lowest: members.iter().min_by_key(|member| member.id)?,
            after_longest_pause: members.iter().max_by_key(|member| member.pause_ns())?,
        })
    }

    /// Graphs that take turns change places between steps. Those that run side by side do anywhere,
    /// and one that is nested in another does at the same place in every step.
    fn takes_over_between_steps(&self) -> Option<&'a Member> {
        let mut takers = self.members.iter().filter(|member| member.takeovers > 0);
        let (Some(taker), None) = (takers.next(), takers.next()) else { return None };
        let may_be_nested = taker.launches > 1 && taker.takeovers == taker.launches;
        let is_suspect = [self.first.id, self.lowest.id].contains(&taker.id);
        (is_suspect || !may_be_nested).then_some(taker)
    }

    /// Two suspects seldom agree by chance. And until the first comes round, its pause is unknown.
    fn nothing_speaks_against_first(&self) -> bool {
        self.first.id == self.lowest.id || self.first.pause_ns.is_none()
    }

    fn launches_bear_out_lowest(&self) -> bool {
        if !follow_their_ids(self.members) || self.first.pauses_longer_than(self.lowest) {
            return false;
        }
        let has_no_rival = !self.after_longest_pause.pauses_longer_than(self.lowest);
        // A yet longer pause is then an unfused stretch.
        let pauses_at_only_descent =
            descents(self.members) == 1 && self.lowest.pauses_longer_than(self.with_median_pause());
        has_no_rival || pauses_at_only_descent
    }

    fn longest_pause_stands_out(&self) -> bool {
        self.after_longest_pause.pauses_longer_than(self.first)
    }

    fn with_median_pause(&self) -> &'a Member {
        let mut by_pause: Vec<&Member> = self.members.iter().collect();
        by_pause.sort_by_key(|member| member.pause_ns());
        by_pause[(by_pause.len() - 1) / 2]
    }
}

fn follow_their_ids(members: &[Member]) -> bool {
    // A recording that begins in mid-step has one descent, however few the members are.
    descents(members) <= (members.len() / MEMBERS_FOR_EACH_DESCENT).max(1)
}

fn descents(members: &[Member]) -> usize {
    members.windows(2).filter(|pair| pair[1].id < pair[0].id).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The opener of superkernels that are given by id and pause, and come round twice.
    fn opener_of(seen: &[(u32, u64)]) -> u32 {
        let launch = |&(id, ns): &(u32, u64)| EarlyLaunch {
            id: ScopeId(id),
            pause_ns: Some(ns),
            takes_over: false,
        };
        let launches: Vec<_> = seen.iter().chain(seen).map(launch).collect();
        Cycle::of(&launches, None).opener.unwrap().0
    }

    #[test]
    fn ids_decide_where_launches_bear_them_out_and_pauses_elsewhere() {
        assert_eq!(opener_of(&[(4, 1), (5, 1), (1, 1), (3, 1)]), 1);
        assert_eq!(opener_of(&[(4, 9), (5, 1), (1, 1), (3, 1)]), 4);
        assert_eq!(opener_of(&[(5, 1), (2, 1), (4, 2), (1, 1), (3, 1)]), 5);
        assert_eq!(opener_of(&[(5, 1), (2, 1), (4, 3), (1, 1), (3, 1)]), 4);
        assert_eq!(opener_of(&[(4, 9), (5, 2), (20, 400), (3, 2)]), 20);
    }

    #[test]
    fn a_long_unfused_stretch_is_not_taken_for_the_pause_between_steps() {
        assert_eq!(opener_of(&[(1, 1), (2, 1), (3, 90), (4, 1)]), 1);
        assert_eq!(opener_of(&[(2, 1), (3, 90), (4, 1), (1, 20)]), 1);
    }
}
