//! One step: where it lies, how it compares with the typical one, and why it was slow.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skprof_formats::data::{Rank, Span};

use super::atlas::{Atlas, RankMap};
use super::cause::{Explanation, explain};
use super::outline::neighbours;
use super::survey::KnownStep;
use super::view::{MOST_PIXELS, ViewQuestion};
use crate::error::Failure;
use crate::summary::StepName;
use crate::{Error, ErrorKind, LaunchId, SlowStep, StepCauseKind};

/// A report file has a step of so many ranks, at this width.
const FILED_RANKS: usize = 8;
const FILED_PIXELS: u32 = 4096;
/// Of the time before a step, at most this share of the step is shown, unless it is the cause.
const MOST_LEAD_SHARE: f64 = 0.5;

/// Without a rank, the one that made the step slow. Without a model, the first that has the step.
#[derive(Deserialize)]
pub struct StepQuestion {
    pub rank: Option<Rank>,
    pub model: Option<String>,
    pub step: u32,
}

#[derive(Serialize)]
pub struct StepAnswer {
    #[serde(flatten)]
    pub name: StepName,
    /// What to show of the axis.
    pub from: i64,
    pub to: i64,
    pub is_whole: bool,
    pub period_ns: Option<u64>,
    pub duration_ns: u64,
    pub typical_period_ns: Option<f64>,
    pub typical_duration_ns: Option<f64>,
    pub cause: Option<Cause>,
    pub previous: Option<StepName>,
    pub next: Option<StepName>,
    /// What a report file has of it, if it has the step.
    pub filed: Vec<ViewQuestion>,
}

#[derive(Serialize)]
pub struct Cause {
    /// The step of the rank that caused it.
    #[serde(flatten)]
    pub name: StepName,
    pub text: String,
    pub stands_out: bool,
    pub is_of_one_rank: bool,
    /// The launch that grew, if one did.
    pub launch: Option<LaunchId>,
    /// The part that grew.
    pub from: i64,
    pub to: i64,
}

pub fn step(atlas: &Atlas, question: StepQuestion) -> Result<StepAnswer, Failure> {
    let name = resolve(atlas, &question)?;
    let (map, known) = atlas.step(&name)?;
    let cause = explain(atlas, map, &known)?.map(|it| place_cause(atlas, it)).transpose()?;

    let (start_ns, end_ns) = map.place(known.step.span);
    let lead_ns = (known.step.span.duration_ns() as f64 * MOST_LEAD_SHARE) as i64;
    let mut from = map.way.place(known.period().start).max(start_ns.saturating_sub(lead_ns));
    if let Some(cause) = &cause {
        from = from.min(cause.from);
    }
    let typical = map.survey.typicals.plain.get(&known.step.model);
    let (from, to) = widened((from, end_ns), 0.03);

    let steps = &map.survey.steps;
    let at = map.find(&name.model, name.step).unwrap_or(0);
    let neighbour = |at: Option<usize>| Some(map.name(steps.get(at?)?));
    Ok(StepAnswer {
        from,
        to,
        is_whole: known.is_whole,
        period_ns: known.step.period_ns,
        duration_ns: known.step.span.duration_ns(),
        typical_period_ns: typical.and_then(|it| it.period_ns),
        typical_duration_ns: typical.map(|it| it.time_ns),
        previous: neighbour(at.checked_sub(1)),
        next: neighbour(at.checked_add(1)),
        filed: filed(atlas, map, &known, (from, to), cause.as_ref()),
        cause,
        name,
    })
}

fn resolve(atlas: &Atlas, question: &StepQuestion) -> Result<StepName, Error> {
    let StepQuestion { rank, model, step } = question;
    let fits = |name: &StepName| {
        rank.is_none_or(|it| it == name.rank) && model.as_ref().is_none_or(|it| *it == name.model)
    };
    let blamed = atlas.slow_steps.iter().filter(|it| it.step == *step).map(crate::SlowStep::name);
    let others =
        atlas.ranks.iter().filter(|it| rank.is_none_or(|rank| rank == it.input.rank)).flat_map(
            |map| {
                map.survey.steps.iter().filter(|it| it.step.number == *step).map(|it| map.name(it))
            },
        );
    blamed.chain(others).find(fits).ok_or_else(|| {
        let of_model = model.as_ref().map_or(String::new(), |it| format!(" of model {it}"));
        let on_rank = rank.map_or(String::new(), |it| format!(" on rank {it}"));
        Error::new(ErrorKind::Options, format!("there is no step {step}{of_model}{on_rank}"))
    })
}

fn place_cause(atlas: &Atlas, explanation: Explanation) -> Result<Cause, Error> {
    let Explanation { slow, is_of_one_rank } = explanation;
    let map = atlas.rank(slow.rank)?;
    let (from, to) = map.place(grown_span(map, &slow));
    let text = slow.describe();
    let launch = (slow.cause.kind == StepCauseKind::Launch).then_some(slow.cause.launch);
    let stands_out = slow.stands_out;
    Ok(Cause { name: slow.name(), text, stands_out, is_of_one_rank, launch, from, to })
}

fn grown_span(map: &RankMap, slow: &SlowStep) -> Span {
    let cause = &slow.cause;
    let launch = map.survey.span.unwrap_or_default().start.saturating_add(cause.launch.offset_ns());
    match cause.kind {
        StepCauseKind::Launch => {
            Span { start: launch, end: launch.saturating_add(cause.duration_ns) }
        }
        _ => Span { start: launch.saturating_sub(cause.duration_ns), end: launch },
    }
}

/// With a share of its length more on each side.
fn widened((from, to): (i64, i64), share: f64) -> (i64, i64) {
    let margin_ns = ((to.saturating_sub(from) as f64 * share) as i64).max(1);
    (from.saturating_sub(margin_ns), to.saturating_add(margin_ns))
}

/// The step on a few ranks, its nodes on its own, and the cores around what grew or where it ends.
fn filed(
    atlas: &Atlas,
    map: &RankMap,
    known: &KnownStep,
    shown: (i64, i64),
    cause: Option<&Cause>,
) -> Vec<ViewQuestion> {
    const LAUNCHES_WITH_CORES: u64 = 12;
    let question =
        |ranks, open, (from, to), width| ViewQuestion { ranks, open: Some(open), from, to, width };
    let rank = map.input.rank;
    let shown = widened(shown, 0.1);
    let mut views = vec![question(neighbours(atlas, rank, FILED_RANKS), rank, shown, FILED_PIXELS)];
    if known.step.size.launches > u64::from(FILED_PIXELS) / 16 {
        views.push(question(vec![rank], rank, shown, MOST_PIXELS));
    }
    let pitch_ns = known.step.span.duration_ns() / known.step.size.launches.max(1);
    let margin_ns = pitch_ns.saturating_mul(LAUNCHES_WITH_CORES / 2).min(i64::MAX as u64) as i64;
    let end_ns = map.way.place(known.step.span.end);
    let spot = match cause {
        Some(cause) => Some((cause.name.rank, cause.from, cause.to)),
        None => (!known.is_whole).then_some((rank, end_ns, end_ns)),
    };
    if let Some((rank, from, to)) = spot.filter(|_| !map.input.has_tasks()) {
        let (from, to) = widened((from, to), 0.3);
        let around = (from.saturating_sub(margin_ns), to.saturating_add(margin_ns));
        views.push(question(vec![rank], rank, around, FILED_PIXELS));
    }
    views
}

/// What a report file must answer for the timeline to open on a step, each as a kind and its parameters.
pub fn questions_for_step(
    atlas: &Atlas,
    name: &StepName,
) -> Result<Vec<(&'static str, Value)>, Failure> {
    let StepName { rank, model, step: number } = name.clone();
    let answer = step(atlas, StepQuestion { rank: Some(rank), model: Some(model), step: number })?;
    let mut questions = vec![("lanes-step", json!(name)), ("lanes-path", json!(name))];
    questions.extend(answer.filed.iter().map(|view| ("lanes-view", json!(view))));
    Ok(questions)
}
