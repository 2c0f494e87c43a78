//! Why one step was slow, also if it is none of those that the summary explained.

use std::sync::Arc;

use rayon::prelude::*;
use skprof_formats::data::FileError;

use super::atlas::{Atlas, RankMap};
use super::survey::{KnownStep, MOST_RANKS_WITH_PROFILES, log_steps};
use crate::explain::{Beats, Bridges, Explainer, RankSteps, incidents, stands_out};
use crate::measure::Profile;
use crate::{Filter, SlowStep};

pub struct Explanation {
    /// As the step of the rank that caused it.
    pub slow: SlowStep,
    /// There are too many other ranks to have asked them who waited for whom.
    pub is_of_one_rank: bool,
}

/// `None` for an ordinary step.
pub fn explain(
    atlas: &Atlas,
    map: &RankMap,
    known: &KnownStep,
) -> Result<Option<Explanation>, FileError> {
    let name = map.name(known);
    let is_it = |slow: &SlowStep| slow.includes(&name);
    if let Some(slow) = atlas.slow_steps.iter().find(|it| is_it(it)) {
        return Ok(Some(Explanation { slow: slow.clone(), is_of_one_rank: false }));
    }
    let Some(typical) = map.survey.typicals.plain.get(&known.step.model) else { return Ok(None) };
    let periods_ns = known.step.period_ns.zip(typical.period_ns);
    let is_late =
        periods_ns.is_some_and(|(ns, usual_ns)| stands_out(ns as f64 - usual_ns, typical));
    if !known.is_whole || !(known.is_slow || is_late) {
        return Ok(None);
    }

    let mut group: Vec<_> = atlas.group_of(map).collect();
    let keeps_profiles = atlas.ranks.len() <= MOST_RANKS_WITH_PROFILES;
    let is_of_one_rank = group.len() > 1 && !keeps_profiles;
    if is_of_one_rank {
        group = vec![map];
    }
    let suspects =
        |peer: &&RankMap| suspects(peer, &peer.steps_beside(map, known.period()), keeps_profiles);
    let mut ranks = group.par_iter().map(suspects).collect::<Result<Vec<_>, _>>()?;
    let bridges =
        Bridges { ranks: group.iter().map(|it| it.bridge.clone()).collect(), ..atlas.bridges };
    let no_meetings = Beats::default();
    let steps = incidents(&mut ranks, &bridges, &vec![&no_meetings; group.len()]).steps;
    Ok(steps.into_iter().find(is_it).map(|slow| Explanation { slow, is_of_one_rank }))
}

fn suspects(
    map: &RankMap,
    steps: &[KnownStep],
    keeps_profile: bool,
) -> Result<RankSteps, FileError> {
    let survey = &map.survey;
    let contents = map.input.contents()?;
    let profile = match survey.profile.get() {
        Some(profile) => profile.clone(),
        None => Arc::new(Profile::of(&contents, &Filter::default(), 0)?),
    };
    if keeps_profile {
        survey.profile.get_or_init(|| profile.clone());
    }
    let whole: Vec<_> = steps.iter().copied().filter(|it| it.is_whole).collect();
    let logs = log_steps(&contents, &whole, None, |_| {})?;
    let judged =
        logs.iter().filter_map(|it| Some((it, survey.typicals.plain.get(&it.step.model)?)));
    let explainer = Explainer { header: &contents, labels: &survey.labels, profile: &profile };
    RankSteps::of_some(judged, &explainer, &contents, survey.unfused.as_ref())
}
