//! Makes one incident of the slow steps that several ranks had together, and finds who caused it.
//!
//! Ranks meet in collectives, so a stall on one makes the step slow on all. It shows as its own
//! cause on that rank only. On the others the next collective grows.
//!
//! ```text
//! rank 0   [A][reduce][B][reduce.............]      grew: the collective
//! rank 1   [A][reduce].........[B][reduce]          grew: the gap before B      <- the cause
//!                     ^ apart since
//! ```
//!
//! So a wait joins the incident whose cause ended since the ranks last met, and is of like size.
//! That may lie in the other rank's step before.

use std::collections::{BTreeMap, BTreeSet};

use skprof_formats::data::Rank;

use super::growth::{Suspect, Wait};
use super::{Beats, Bridge, Bridges, RankSteps};
use crate::{LaunchId, SlowStep, StepCause, StepCauseKind};

/// Two growths are of like size if neither is more than so many times the other.
const LIKE_SIZE: f64 = 2.0;
/// A shorter growth is jitter, and is put down to no other rank.
const LEAST_WAIT_NS: f64 = 20_000.0;
/// A gap between steps is held against the beats of only so many other ranks.
const WITNESSES: usize = 8;

pub struct Incidents {
    /// The wanted ones, the worst first. Each is the slow step of the rank that caused it.
    pub steps: Vec<SlowStep>,
    /// The ranks that lack steps which others ran, though their files do not say so.
    pub ranks_with_holes: BTreeSet<Rank>,
    /// The launches in which ranks waited for one of the steps.
    pub waits: Vec<Wait>,
    /// For each of those launches, the rank of that step.
    pub awaited_ranks: BTreeMap<LaunchId, Rank>,
}

/// A slow step on the common clock.
struct Placed {
    suspect: Suspect,
    apart_since_ns: u64,
    start_ns: u64,
    end_ns: u64,
}

/// `meetings` has the ends of each rank's collectives.
pub fn incidents(ranks: &mut [RankSteps], bridges: &Bridges, meetings: &[&Beats]) -> Incidents {
    let bridge = |at: usize| bridges.ranks.get(at).and_then(Option::as_ref);
    let place = |(at, beats): (usize, &&Beats)| {
        bridge(at).map_or(Vec::new(), |bridge| beats.times().map(|it| bridge.place(it)).collect())
    };
    let meetings_ns: Vec<Vec<u64>> = meetings.iter().enumerate().map(place).collect();

    let mut firsts = BTreeMap::new();
    let mut alone = Vec::new();
    let mut placed = Vec::new();
    let mut ranks_with_holes = BTreeSet::new();
    for (at, rank) in ranks.iter_mut().enumerate() {
        let witnesses = witnesses(at, &meetings_ns, bridges.together_ns());
        for mut suspect in rank.suspects.drain(..) {
            let Some(bridge) = bridge(at) else {
                alone.push(suspect);
                continue;
            };
            suspect.row.group = *firsts.entry(bridge.group()).or_insert(rank.rank);
            let slow = Placed::of(suspect, bridge);
            if slow.is_hole(&witnesses, bridges.error_ns) {
                ranks_with_holes.insert(rank.rank);
            } else {
                placed.push(slow);
            }
        }
    }

    let mut steps = Vec::new();
    let mut waits = Vec::new();
    let mut awaited_ranks = BTreeMap::new();
    for incident in merge(placed, bridges.error_ns).chain(alone).filter(|it| it.is_wanted) {
        awaited_ranks.extend(incident.waits.iter().map(|wait| (wait.launch, incident.row.rank)));
        waits.extend(incident.waits);
        steps.push(incident.row);
    }
    steps.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
    Incidents { steps, ranks_with_holes, waits, awaited_ranks }
}

/// The meetings of some other ranks that usually leave a collective when this one does.
fn witnesses(own: usize, meetings_ns: &[Vec<u64>], together_ns: u64) -> Vec<&[u64]> {
    const PROBES: usize = 9;
    let probes_ns = meetings_ns[own].iter().step_by(meetings_ns[own].len().div_ceil(PROBES).max(1));
    let is_peer = |theirs_ns: &&[u64]| {
        let is_shared = |ns: &&u64| {
            let next = theirs_ns.partition_point(|&it| it < ns.saturating_sub(together_ns));
            theirs_ns.get(next).is_some_and(|it| it.abs_diff(**ns) <= together_ns)
        };
        2 * probes_ns.clone().filter(is_shared).count() > probes_ns.len()
    };
    let others = meetings_ns.iter().enumerate().filter(|&(at, _)| at != own);
    others.map(|(_, times_ns)| &times_ns[..]).filter(is_peer).take(WITNESSES).collect()
}

fn merge(mut placed: Vec<Placed>, error_ns: u64) -> impl Iterator<Item = Suspect> {
    // A cause ends before the waits for it do.
    placed.sort_by_key(|it| (it.suspect.is_collective, it.end_ns));
    let (causes, waits) = {
        let waits = placed.split_off(placed.partition_point(|it| !it.suspect.is_collective));
        (placed, waits)
    };
    let mut own = Vec::<Placed>::new();
    for slow in causes {
        let unjoined = slow.join_one_of(&mut own, error_ns);
        own.extend(unjoined);
    }
    let mut unexplained = Vec::<Placed>::new();
    for slow in waits {
        let unjoined = slow.join_one_of(&mut own, error_ns);
        let unjoined = unjoined.and_then(|it| it.join_one_of(&mut unexplained, error_ns));
        unexplained.extend(unjoined);
    }
    own.into_iter().chain(unexplained).map(|mut incident| {
        incident.suspect.row.other_ranks.sort_unstable();
        incident.suspect.row.waiting_ranks.sort_unstable();
        incident.suspect
    })
}

impl Placed {
    fn of(suspect: Suspect, bridge: &Bridge) -> Self {
        Self {
            apart_since_ns: bridge.place(suspect.apart_since),
            start_ns: bridge.place(suspect.grown.start),
            end_ns: bridge.place(suspect.grown.end),
            suspect,
        }
    }

    /// Whether other ranks met while this one shows nothing. They cannot have without it.
    fn is_hole(&self, witnesses: &[&[u64]], error_ns: u64) -> bool {
        let row = &self.suspect.row;
        let margin_ns = error_ns.max(row.duration_ns / 8);
        let met = |times_ns: &&[u64]| {
            let next =
                times_ns.partition_point(|&ns| ns <= self.start_ns.saturating_add(margin_ns));
            let is_inside = |&ns: &u64| ns.saturating_add(margin_ns) < self.end_ns;
            times_ns.get(next).is_some_and(is_inside)
        };
        row.cause.kind != StepCauseKind::Launch
            && row.cause.excess_ns
                > row.duration_ns.saturating_sub(row.cause.duration_ns) as f64 / 2.0
            && witnesses.iter().any(met)
    }

    /// Joins one of some incidents, which are in order of end. It comes back if none fits.
    fn join_one_of(self, incidents: &mut Vec<Placed>, error_ns: u64) -> Option<Self> {
        // Ranks that stall alike do not end at quite the same instant.
        let slack_ns = error_ns.saturating_add(self.suspect.row.cause.excess_ns as u64 / 4);
        let first = incidents.partition_point(|it| it.end_ns <= self.apart_since_ns);
        let last =
            incidents.partition_point(|it| it.end_ns <= self.end_ns.saturating_add(slack_ns));
        let growth_ns = |it: &Placed| it.suspect.row.cause.excess_ns;
        let fitting = (first..last).filter(|&at| self.fits(&incidents[at]));
        let best =
            fitting.max_by(|&a, &b| growth_ns(&incidents[a]).total_cmp(&growth_ns(&incidents[b])));
        let Some(at) = best else { return Some(self) };
        let is_same_cause = self.is_same_cause(&incidents[at]);
        // Of two ranks that stall in one place, the others wait for the longer.
        if is_same_cause
            && !self.suspect.is_collective
            && growth_ns(&self) > growth_ns(&incidents[at])
        {
            return Some(self.take_over(incidents.remove(at)));
        }
        let incident = &mut incidents[at];
        let row = &mut incident.suspect.row;
        let ranks = if is_same_cause { &mut row.other_ranks } else { &mut row.waiting_ranks };
        ranks.push(self.suspect.row.rank);
        row.joined_steps.push(self.suspect.row.name());
        // That an opaque launch waited is a guess, for which ordinary jitter is too weak a reason.
        let may_hide_wait = self.suspect.is_opaque && row.stands_out;
        let has_waited = self.suspect.is_collective || may_hide_wait;
        if !is_same_cause && has_waited {
            let SlowStep { model, cause, .. } = self.suspect.row;
            let StepCause { launch, excess_ns, .. } = cause;
            incident.suspect.waits.push(Wait { launch, model, excess_ns });
            // The others had work, so the server was not idle.
            row.cause.may_be_idle = false;
        }
        incident.suspect.is_wanted |= self.suspect.is_wanted;
        None
    }

    /// Becomes the leading step of an incident of the same cause.
    fn take_over(mut self, incident: Self) -> Self {
        let Suspect { row, is_wanted, waits, .. } = incident.suspect;
        let own = &mut self.suspect;
        own.row.joined_steps = [&row.joined_steps[..], &[row.name()]].concat();
        own.row.other_ranks = [row.other_ranks, vec![row.rank]].concat();
        own.row.waiting_ranks = row.waiting_ranks;
        own.row.cause.may_be_idle &= row.cause.may_be_idle;
        own.is_wanted |= is_wanted;
        own.waits = waits;
        self
    }

    fn fits(&self, incident: &Self) -> bool {
        let (own, other) = (&self.suspect.row, &incident.suspect.row);
        let is_new = own.rank != other.rank
            && !other.other_ranks.contains(&own.rank)
            && !other.waiting_ranks.contains(&own.rank);
        let is_of_like_size = own.cause.excess_ns <= other.cause.excess_ns * LIKE_SIZE
            && other.cause.excess_ns <= own.cause.excess_ns * LIKE_SIZE;
        // A gap may hold a collective that was not fused.
        let can_be_wait =
            self.suspect.may_have_waited_inside() || own.cause.kind != StepCauseKind::Launch;
        let is_long = own.cause.excess_ns >= LEAST_WAIT_NS;
        let is_wait = can_be_wait && is_long;
        is_new && is_of_like_size && (is_wait || self.is_same_cause(incident))
    }

    fn is_same_cause(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.suspect.row.cause, &other.suspect.row.cause);
        let is_same_place = match own.kind {
            StepCauseKind::BetweenSteps => true,
            _ if own.kernel.is_some() => own.kernel == theirs.kernel,
            _ => own.superkernel == theirs.superkernel,
        };
        let is_same_time = self.start_ns < other.end_ns && other.start_ns < self.end_ns;
        own.kind == theirs.kind
            && self.suspect.is_collective == other.suspect.is_collective
            && is_same_place
            && is_same_time
    }
}
