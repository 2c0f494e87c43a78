//! What the timeline shows, as a filter for an export or a report.

use std::ops::RangeInclusive;

use serde::Deserialize;
use skprof_formats::data::{FileError, Rank, Span};

use super::atlas::{Atlas, RankMap};
use super::survey::{overlap, visit_launches};
use crate::error::Failure;
use crate::index::Need;
use crate::summary::StepName;
use crate::{Error, ErrorKind, Filter};

/// A stretch of the axis or, without one, a step.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// If there are none, all.
    pub ranks: Vec<Rank>,
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub rank: Option<Rank>,
    pub model: Option<String>,
    pub step: Option<u32>,
}

/// A filter counts steps and time on each rank alone, so it may keep more of some ranks than is shown.
pub fn selected(atlas: &Atlas, selection: Selection) -> Result<Filter, Failure> {
    let Selection { ranks, from, to, rank, model, step } = selection;
    let mut maps: Vec<_> = ranks.iter().map(|&it| atlas.rank(it)).collect::<Result<_, _>>()?;
    if maps.is_empty() {
        maps = atlas.ranks.iter().collect();
    }
    let mut filter =
        Filter { ranks: ranks.iter().map(|&it| it..=it).collect(), ..Filter::default() };
    if let (Some(from), Some(to)) = (from, to) {
        let times_ns: Result<Vec<_>, _> = maps.iter().map(|map| time_ns(map, from, to)).collect();
        let times_ns = times_ns?.into_iter().flatten();
        let all = times_ns.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
        let nothing = || Error::new(ErrorKind::Options, "nothing was recorded in that time");
        filter.time_ns = Some(all.ok_or_else(nothing)?);
    } else if let (Some(rank), Some(model), Some(step)) = (rank, model, step) {
        let name = StepName { rank, model, step };
        let (own, known) = atlas.step(&name)?;
        let peers = maps.iter().filter(|it| it.way.group == own.way.group);
        let names = peers.filter_map(|it| Some(it.name(&it.counterpart(own, known.step.span)?)));
        for StepName { model, step, .. } in [name.clone()].into_iter().chain(names) {
            if !filter.steps.contains(&(step..=step)) {
                filter.steps.push(step..=step);
            }
            if !filter.models.contains(&model) {
                filter.models.push(model);
            }
        }
    }
    Ok(filter)
}

/// A stretch of the axis, counted from the start of a recording that reaches into it. A filter
/// keeps launches by their start, so it begins with those that are under way.
fn time_ns(map: &RankMap, from: i64, to: i64) -> Result<Option<RangeInclusive<u64>>, FileError> {
    let span = map.way.span(from, to);
    let Some(whole) = map.survey.span.filter(|&whole| overlap(span, whole)) else {
        return Ok(None);
    };
    let mut start = span.start;
    let edge = Span { start, end: start };
    visit_launches(&map.input.contents()?, edge, Need::Outline, |launch| {
        if launch.end > edge.start {
            start = start.min(launch.start);
        }
    })?;
    Ok(Some(start.since(whole.start)..=span.end.since(whole.start)))
}
