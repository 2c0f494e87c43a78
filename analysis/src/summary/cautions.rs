//! Where the input cannot support what its numbers suggest.

use skprof_formats::units::counted;

use super::pool::{Member, Pool};
use super::rows::{Caution, CautionKind};

pub fn of(pool: &Pool) -> Vec<Caution> {
    let members = || pool.members.values();
    let starts_early =
        members().flat_map(|it| it.tally.nodes.values()).any(|it| it.inner_wait_ns > 0);
    let doubtful = members().filter(|member| may_be_waiting(member, starts_early)).count();
    let caution = (doubtful > 0).then(|| Caution {
        kind: CautionKind::OverlapMayBeWaiting,
        message: format!(
            "nodes overlap in {}, but with early start that can be waiting; `skprof record` keeps \
             the task queues, which tell",
            counted(doubtful as u64, "superkernel"),
        ),
    });
    caution.into_iter().collect()
}

/// Streams are enough to see early start, but not to see what waits across streams.
fn may_be_waiting(member: &Member, starts_early: bool) -> bool {
    let known = &member.known;
    let has_streams =
        !known.nodes.is_empty() && known.nodes.iter().all(|it| it.stream_id.is_some());
    let has_overlap = member.tally.overlap_ns > 0;
    has_overlap && known.queues.is_none() && (starts_early || !has_streams)
}
