//! One step's critical path, as a row on each rank that it runs on.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use skprof_formats::data::{FileError, Rank, Span};

use super::atlas::{Atlas, RankMap};
use super::bars::Band;
use super::lane::{Lane, Sketch, finish};
use super::survey::{KnownStep, log_steps};
use crate::LaunchId;
use crate::error::Failure;
use crate::path::{Fetched, PlacedLeg, of_one_step};
use crate::steps::Wholeness;
use crate::summary::StepName;

#[derive(Default, Serialize)]
pub struct PathAnswer {
    /// The ranks that it could cross to. It is 0 for a step that is not whole, which has no path.
    pub joined_ranks: usize,
    /// Its time on each rank, the most first.
    pub ranks: Vec<(Rank, u64)>,
    pub lanes: Vec<Lane>,
}

pub fn path(atlas: &Atlas, name: StepName) -> Result<PathAnswer, Failure> {
    let (map, known) = atlas.step(&name)?;
    if !known.is_whole {
        return Ok(PathAnswer::default());
    }
    let mut found = None;
    // The summary's path ends on the first of the ranks that meet.
    let peers = peers(atlas, map);
    let whole_counterpart =
        |it| Some((it, RankMap::counterpart(it, map, known.step.span).filter(|it| it.is_whole)?));
    if let Some((first, step)) = peers.iter().copied().find_map(whole_counterpart) {
        found = Some(walk(atlas, first, &step, &peers)?)
            .filter(|(_, ranks)| ranks.contains(&name.rank));
    }
    let (legs, joined) = match found {
        Some(found) => found,
        None => walk(atlas, map, &known, &peers)?,
    };

    let mut sketches = BTreeMap::new();
    let mut recordings = BTreeMap::new();
    let mut totals_ns = BTreeMap::<Rank, u64>::new();
    let (from, to) = map.place(known.period());
    for PlacedLeg { rank, span, label, inside } in legs {
        let RankMap { way, input, .. } = atlas.rank(rank)?;
        let sketch = sketches.entry(rank).or_insert_with(|| Sketch::new(rank, way, from, to));
        let label = sketch.part(&label);
        let mut bar = sketch.bar(label, span);
        if let Some(inside) = inside {
            let contents = match recordings.entry(rank) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(input.contents()?),
            };
            bar.launch = Some(LaunchId::at(contents, inside.sk_id, inside.start));
            bar.number = inside.node.map(|node| node.0);
        }
        // Another rank's part in the step may begin sooner, or end later.
        sketch.from_ns = sketch.from_ns.min(bar.start_ns);
        sketch.to_ns = sketch.to_ns.max(bar.end_ns());
        sketch.add(Band::Path, 0, bar);
        *totals_ns.entry(rank).or_default() += span.duration_ns();
    }
    let mut ranks = Vec::from_iter(totals_ns);
    ranks.sort_by_key(|&(_, ns)| Reverse(ns));
    let lanes = finish(sketches.into_values().collect(), 0.0);
    Ok(PathAnswer { joined_ranks: joined.len(), ranks, lanes })
}

/// The ranks that may meet a rank in collectives, and that one; or none.
fn peers<'a>(atlas: &'a Atlas, map: &'a RankMap) -> Vec<&'a RankMap> {
    let group = |it: &RankMap| it.bridge.as_ref().map(|bridge| bridge.group());
    let meets =
        |it: &&RankMap| atlas.has_collectives && group(it).is_some() && group(it) == group(map);
    atlas.ranks.iter().filter(meets).collect()
}

fn walk(
    atlas: &Atlas,
    base: &RankMap,
    step: &KnownStep,
    peers: &[&RankMap],
) -> Result<(Vec<PlacedLeg>, Vec<Rank>), FileError> {
    let others = peers.par_iter().filter(|it| it.input.rank != base.input.rank);
    let others = others.filter_map(|it| Some((*it, it.bridge.as_ref()?)));
    let others = others.map(|(peer, bridge)| Ok((beside(peer, base, step.step.span)?, bridge)));
    let others = others.collect::<Result<Vec<_>, FileError>>()?;
    let own = fetch(base, &[*step])?;
    Ok(of_one_step(&own, base.bridge.as_ref(), atlas.bridges.together_ns(), &others))
}

fn beside(peer: &RankMap, base: &RankMap, span: Span) -> Result<Fetched, FileError> {
    let (from_ns, to_ns) = base.place(span);
    let mut steps = peer.steps_beside(base, span);
    steps.retain(|it| {
        let (start_ns, end_ns) = peer.place(it.step.span);
        start_ns < to_ns && from_ns < end_ns && it.step.wholeness != Wholeness::Partial
    });
    fetch(peer, &steps)
}

/// With the profiler's kernels if it saw the steps.
fn fetch(map: &RankMap, steps: &[KnownStep]) -> Result<Fetched, FileError> {
    let survey = &map.survey;
    let logs = log_steps(&map.input.contents()?, steps, None, |_| {})?;
    if let Some(unfused) = &survey.unfused {
        let steps: Vec<_> = logs.iter().filter_map(|it| unfused.fill(it)).map(Arc::new).collect();
        if !steps.is_empty() {
            return Ok(Fetched { labels: unfused.labels.clone(), steps });
        }
    }
    Ok(Fetched { labels: survey.labels.clone(), steps: logs.into_iter().map(Arc::new).collect() })
}
