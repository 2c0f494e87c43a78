//! Which rank never reached the collective that the others are in.
//!
//! No rank leaves a collective before all have come. So the ranks of a stopped job all have the same
//! one ahead of them, and no step numbers are needed to tell who is behind.
//!
//! ```text
//! rank 0   [A][reduce 1][B][reduce 2.......      may be in reduce 2
//! rank 1   [A][reduce 1][B..................      cannot have reached reduce 2      <- absent
//! ```

use skprof_formats::data::Rank;

use super::outlook::{Beyond, Outlook, PossibleCollective};
use crate::MissedCollective;
use crate::explain::{Bridge, Bridges};

/// One rank whose records end for another reason than a loss, or the edge of a snapshot.
pub struct Standing<'a> {
    pub rank: Rank,
    pub outlook: &'a Outlook,
    pub bridge: Option<&'a Bridge>,
}

impl Standing<'_> {
    /// Whether each was still there at the other's last collective, as two replicas need not be.
    fn may_meet(&self, other: &Self, error_ns: u64) -> bool {
        let Some((ours, theirs)) = self.bridge.zip(other.bridge) else { return true };
        let was_there = |one: &Self, bridge: &Bridge, until_ns: u64| {
            let met_ns = one.outlook.last_meeting.map_or(0, |start| bridge.place(start));
            met_ns <= until_ns.saturating_add(error_ns)
        };
        was_there(self, ours, theirs.place(other.outlook.end))
            && was_there(other, theirs, ours.place(self.outlook.end))
    }
}

/// The collective that tells most. Unless a device `has_stopped`, recordings may merely end at
/// different times, and it must account for all the `ranks` that were read.
pub fn missed_collective(
    standings: &[Standing<'_>],
    bridges: &Bridges,
    ranks: usize,
    has_stopped: bool,
) -> Option<MissedCollective> {
    let mut sites = Vec::new();
    let mut all = Vec::new();
    for standing in standings {
        for arrival in &standing.outlook.arrivals {
            if !sites.contains(&arrival.site) {
                sites.push(arrival.site);
                all.push(attendance(standing, arrival, standings, bridges.error_ns));
            }
        }
    }
    let present = |it: &MissedCollective| [&it.waiting_ranks[..], &it.doubtful_ranks].concat();
    let blames = |one: &MissedCollective, other: &MissedCollective| {
        present(other).iter().any(|rank| one.absent_ranks.contains(rank))
    };
    // With one or two collectives in a step, either side may be the one that is a step behind.
    let is_disputed =
        |one: &MissedCollective| all.iter().any(|other| blames(one, other) && blames(other, one));
    let is_telling = |it: &MissedCollective| {
        let (there, absent) = (present(it).len(), it.absent_ranks.len());
        let has_laggard =
            absent > 0 || !it.waiting_ranks.is_empty() && !it.doubtful_ranks.is_empty();
        match has_stopped {
            true => there + absent > 1,
            false => has_laggard && there >= absent && there + absent == ranks,
        }
    };
    let telling = all.iter().rev().filter(|it| is_telling(it) && !is_disputed(it));
    telling.max_by_key(|it| (!it.absent_ranks.is_empty(), present(it).len())).cloned()
}

/// Where all ranks stand towards a collective that the `first` may be in.
fn attendance(
    first: &Standing<'_>,
    arrival: &PossibleCollective,
    standings: &[Standing<'_>],
    error_ns: u64,
) -> MissedCollective {
    let mut row = MissedCollective {
        model: arrival.model.clone(),
        superkernel: arrival.superkernel,
        node: arrival.site.node,
        operator: arrival.operator.clone(),
        absent_ranks: Vec::new(),
        doubtful_ranks: Vec::new(),
        waiting_ranks: Vec::new(),
    };
    let is_ahead = |beyond| match beyond {
        Beyond::Site(site) => site == arrival.site,
        Beyond::NextStep => !first.outlook.has_met_in_step,
    };
    for other in standings.iter().filter(|other| first.may_meet(other, error_ns)) {
        let ranks = match other.outlook.arrivals.iter().find(|it| it.site == arrival.site) {
            Some(own) if own.is_next => &mut row.waiting_ranks,
            Some(_) => &mut row.doubtful_ranks,
            None if other.outlook.beyond.is_some_and(is_ahead) => &mut row.absent_ranks,
            None => continue,
        };
        ranks.push(other.rank);
    }
    row
}
