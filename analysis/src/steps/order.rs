//! The order in which a step runs its superkernels.

use skprof_formats::data::ScopeId;

/// Streams race, so ids that follow the graph may still fall at one launch in so many.
const MEMBERS_FOR_EACH_DESCENT: usize = 4;
/// A pause stands out when it is more than this many times another.
const LONGER_PAUSE: u64 = 2;

/// What was seen of one superkernel of a model.
#[derive(Clone, Copy, Default)]
pub struct Member {
    pub id: ScopeId,
    pub launches: u64,
    /// The shortest pause of its model before any launch of it; `None` if none was measured.
    pub pause_ns: Option<u64>,
}

/// Who gave the members their ids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ids {
    /// The compiler, which numbers scopes in graph order.
    Scopes,
    /// We did, as the profiler's kernels first appeared. They say nothing about the graph.
    FirstSeen,
}

/// Turns the order of first launches into that of a step, wherever in one the recording began.
///
/// Scope ids decide, if the launches bear them out; that also settles races between streams.
/// Otherwise a step begins after the pause that stands out, and failing that the order stays.
pub fn put_in_step_order<T>(items: &mut [T], ids: Ids, member: impl Fn(&T) -> Member) {
    let members: Vec<Member> = items.iter().map(&member).collect();
    if ids == Ids::Scopes && follow_their_ids(&members) {
        items.sort_by_key(|item| member(item).id);
    } else if let Some(opener) = after_longest_pause(&members, ids) {
        items.rotate_left(opener);
    }
}

fn follow_their_ids(members: &[Member]) -> bool {
    let Some(lowest) = members.iter().min_by_key(|it| it.id) else { return true };
    let descents = members.windows(2).filter(|pair| pair[1].id < pair[0].id).count();
    // A recording that begins in mid-step has one descent, however few the members are.
    let most_descents = (members.len() / MEMBERS_FOR_EACH_DESCENT).max(1);
    descents <= most_descents && !pauses_longer(&members[0], lowest)
}

/// The place of the member that opens a step, if its pause shows that it is not the first.
fn after_longest_pause(members: &[Member], ids: Ids) -> Option<usize> {
    let (place, longest) = members.iter().enumerate().max_by_key(|(_, it)| pause_ns(it))?;
    let first = &members[0];
    // The profiler is usually started between steps, and then all kernels ran equally often.
    let is_whole_steps =
        ids == Ids::FirstSeen && members.iter().all(|it| it.launches == first.launches);
    // Until the first comes round again, the pause before it is unknown.
    let came_round = first.launches > 1;
    (came_round && !is_whole_steps && pauses_longer(longest, first)).then_some(place)
}

fn pauses_longer(member: &Member, than: &Member) -> bool {
    pause_ns(member) > pause_ns(than).saturating_mul(LONGER_PAUSE)
}

fn pause_ns(member: &Member) -> u64 {
    member.pause_ns.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Orders members that are given by id and pause.
    fn order(seen: &[(u32, u64)]) -> Vec<u32> {
        let mut seen = seen.to_vec();
        let member =
            |&(id, ns): &(u32, u64)| Member { id: ScopeId(id), launches: 3, pause_ns: Some(ns) };
        put_in_step_order(&mut seen, Ids::Scopes, member);
        seen.into_iter().map(|(id, _)| id).collect()
    }

    #[test]
    fn ids_decide_where_launches_bear_them_out_and_pauses_elsewhere() {
        assert_eq!(order(&[(4, 1), (5, 1), (1, 1), (3, 1)]), [1, 3, 4, 5]);
        assert_eq!(order(&[(4, 9), (5, 1), (1, 1), (3, 1)]), [4, 5, 1, 3]);
        assert_eq!(order(&[(5, 1), (2, 1), (4, 2), (1, 1), (3, 1)]), [5, 2, 4, 1, 3]);
        assert_eq!(order(&[(5, 1), (2, 1), (4, 3), (1, 1), (3, 1)]), [4, 1, 3, 5, 2]);
    }
}
