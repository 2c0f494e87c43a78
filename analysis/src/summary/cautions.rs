//! Where the input cannot support what its numbers suggest.

use std::collections::BTreeSet;

use skprof_formats::data::Rank;
use skprof_formats::units::{counted, runs, time};

use super::pool::{Member, Pool};
use super::rows::{Caution, CautionKind, JoinRow, ModelRow};
use super::starts::Starts;
use crate::explain::STEPS_TO_JUDGE;

/// `ranks_with_holes` show nothing while the others ran steps.
pub fn of(
    pool: &Pool,
    models: &[ModelRow],
    ranks_with_holes: &BTreeSet<Rank>,
    joins: &[JoinRow],
    starts: &Starts,
) -> Vec<Caution> {
    [
        starts.caution(),
        overlap_may_be_waiting(pool),
        steps_missing(ranks_with_holes),
        too_few_steps(models),
        not_joined(joins),
        join_disagrees(joins),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A server has a graph for each batch size, and some hardly ever run. A stall in one of those stands
/// out only against the other graphs of its network.
fn too_few_steps(models: &[ModelRow]) -> Option<Caution> {
    /// A larger batch takes longer too, but not so many times longer than the next largest.
    const LEAST_FACTOR: f64 = 3.0;
    let suspicion = |model: &ModelRow| {
        let longest_ns = model.times.max_ns? as f64;
        let network = models.iter().filter(|it| it.network == model.network);
        let others = network.filter(|it| it.model != model.model || it.steps > 1);
        let usual_ns = others.filter_map(|it| it.times.min_ns).max()? as f64;
        (longest_ns >= LEAST_FACTOR * usual_ns).then_some((longest_ns, usual_ns))
    };
    // Work outside a graph, such as a prefill, is as long as its input.
    let rare = models.iter().filter(|it| it.steps < STEPS_TO_JUDGE && !it.is_outside_graphs());
    let suspects = rare.filter_map(|model| Some((model, suspicion(model)?)));
    let (model, (longest_ns, usual_ns)) = suspects.max_by_key(|(model, _)| model.times.max_ns)?;
    Some(Caution {
        kind: CautionKind::TooFewSteps,
        message: format!(
            "a step of model {id} took {}, where its network has needed {}, but {} cannot show \
             whether that is a stall; see its parts with --model {id}",
            time(longest_ns),
            time(usual_ns),
            counted(model.steps, "step"),
            id = model.model,
        ),
    })
}

fn not_joined(joins: &[JoinRow]) -> Option<Caution> {
    let message = joins.iter().find_map(JoinRow::refusal)?;
    Some(Caution { kind: CautionKind::NotJoined, message })
}

fn join_disagrees(joins: &[JoinRow]) -> Option<Caution> {
    let joined = joins.iter().filter(|row| row.is_joined);
    let first = joined.clone().find_map(|row| row.first_disagreeing)?;
    let launches = counted(joined.map(|row| row.disagreeing_launches).sum(), "launch");
    Some(Caution {
        kind: CautionKind::JoinDisagrees,
        message: format!(
            "the recording and the profiler disagree on {launches}, first on {first}; the recording's \
             times are shown"
        ),
    })
}

fn steps_missing(ranks: &BTreeSet<Rank>) -> Option<Caution> {
    let plural = if ranks.len() > 1 { "s" } else { "" };
    (!ranks.is_empty()).then(|| Caution {
        kind: CautionKind::StepsMissing,
        message: format!(
            "steps that the others ran are missing on rank{plural} {}; the longest periods there \
             span them, and are no stalls",
            runs(ranks.iter().map(|rank| rank.0)),
        ),
    })
}

fn overlap_may_be_waiting(pool: &Pool) -> Option<Caution> {
    let members = || pool.members.values();
    let starts_early =
        members().flat_map(|it| it.tally.nodes.values()).any(|it| it.inner_wait_ns > 0);
    let doubtful = members().filter(|member| may_be_waiting(member, starts_early)).count();
    (doubtful > 0).then(|| Caution {
        kind: CautionKind::OverlapMayBeWaiting,
        message: format!(
            "nodes overlap in {}, but with early start that can be waiting; `skprof record` keeps \
             the task queues, which tell",
            counted(doubtful as u64, "superkernel"),
        ),
    })
}

/// Streams are enough to see early start, but not to see what waits across streams.
fn may_be_waiting(member: &Member, starts_early: bool) -> bool {
    let known = &member.known;
    let has_streams =
        !known.nodes.is_empty() && known.nodes.iter().all(|it| it.stream_id.is_some());
    let has_overlap = member.tally.overlap_ns > 0;
    has_overlap && known.queues.is_none() && (starts_early || !has_streams)
}
