//! What the timeline asks first: the lanes, the axis, and the steps worth a look.

use std::collections::BTreeMap;

use serde::Serialize;
use skprof_formats::data::Rank;

use super::atlas::{Atlas, RankMap};
use super::survey::KnownStep;
use super::view::ViewQuestion;
use crate::Summary;
use crate::summary::StepName;

/// A report file has the whole run of so many ranks, at this width.
const FILED_RANKS: usize = 16;
const FILED_PIXELS: u32 = 1280;

#[derive(Serialize)]
pub struct Outline {
    pub length: i64,
    pub alignment: Option<String>,
    pub ranks: Vec<LaneHead>,
    pub has_host: bool,
    /// Some host events cannot be drawn, as nothing says when they happened on the device.
    pub lacks_anchors: bool,
    /// The steps worth a look: the one to open on, the typical one, and the slowest.
    pub places: Vec<Place>,
    /// What a report file has of the whole run.
    pub filed: ViewQuestion,
}

#[derive(Serialize)]
pub struct LaneHead {
    pub rank: Rank,
    /// Times can be compared only between ranks of one group.
    pub group: Rank,
    pub complete: bool,
}

#[derive(Serialize)]
pub struct Place {
    #[serde(flatten)]
    pub name: StepName,
    pub why: &'static str,
    pub from: i64,
    pub to: i64,
}

/// `first` is the step that the page opens on. It and `summary` are of the atlas's own reading.
pub fn outline(atlas: &Atlas, summary: &Summary, first: Option<StepName>) -> Outline {
    let why = |name: &StepName| match summary.slowest_steps.iter().find(|it| it.name() == *name) {
        Some(slow) if slow.stands_out => "slow",
        _ if summary.snapshot.is_some() && first.as_ref() == Some(name) => "of the snapshot",
        Some(_) => "among the slowest",
        None => "a sample",
    };
    let slowest = summary.slowest_steps.iter().map(crate::SlowStep::name);
    let mut places: Vec<Place> = Vec::new();
    let typical = typical_step(atlas).map(|name| (name, "typical"));
    let with_why = |name: StepName| (name.clone(), why(&name));
    for (name, why) in
        first.clone().map(with_why).into_iter().chain(typical).chain(slowest.map(with_why))
    {
        if let Ok((map, known)) = atlas.step(&name)
            && places.iter().all(|it| it.name != name)
        {
            let (from, to) = map.place(known.period());
            places.push(Place { name, why, from, to });
        }
    }
    let head = |it: &RankMap| LaneHead {
        rank: it.input.rank,
        group: it.way.group,
        complete: it.is_complete,
    };
    let first = places.first().map_or(atlas.ranks[0].input.rank, |it| it.name.rank);
    let length = atlas.length_ns().max(1);
    Outline {
        length,
        alignment: atlas.alignment.clone(),
        ranks: atlas.ranks.iter().map(head).collect(),
        has_host: atlas.ranks.iter().any(|it| it.survey.threads.are_drawn()),
        lacks_anchors: atlas.ranks.iter().any(|it| it.survey.threads.lack_anchors()),
        places,
        filed: ViewQuestion {
            ranks: neighbours(atlas, first, FILED_RANKS),
            open: None,
            from: 0,
            to: length,
            width: FILED_PIXELS,
        },
    }
}

/// So many ranks in a row, of which one is `rank`. The page shows it first, so most come after it.
pub fn neighbours(atlas: &Atlas, rank: Rank, most: usize) -> Vec<Rank> {
    let at = atlas.ranks.partition_point(|it| it.input.rank < rank);
    let first = at.saturating_sub(1).min(atlas.ranks.len().saturating_sub(most));
    atlas.ranks[first..].iter().take(most).map(|it| it.input.rank).collect()
}

/// Of the model that takes most time on the first rank with steps, the step of median length.
fn typical_step(atlas: &Atlas) -> Option<StepName> {
    let map = atlas.ranks.iter().find(|it| !it.survey.steps.is_empty())?;
    let mut totals_ns = BTreeMap::<_, u64>::new();
    for KnownStep { step, .. } in &map.survey.steps {
        let total_ns = totals_ns.entry(step.model).or_default();
        *total_ns = total_ns.saturating_add(step.span.duration_ns());
    }
    let (model, _) = totals_ns.into_iter().max_by_key(|&(_, ns)| ns)?;
    let mut steps: Vec<_> = map.survey.steps.iter().filter(|it| it.step.model == model).collect();
    let merit = |it: &&KnownStep| (it.is_whole, it.step.period_ns.is_some());
    let best = steps.iter().map(merit).max();
    steps.retain(|it| Some(merit(it)) == best);
    steps.sort_by_key(|it| it.period().duration_ns());
    Some(map.name(steps[(steps.len() - 1) / 2]))
}
