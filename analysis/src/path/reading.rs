//! A second pass, which fetches some steps of one rank and the same steps of all the others.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use rayon::prelude::*;
use skprof_formats::data::{FileError, ModelIndex};

use super::builder::Builder;
use super::inside::Overlap;
use super::joint::{JointStep, RankStep};
use super::prediction::SupposedOperators;
use super::tables;
use crate::error::Failure;
use crate::explain::{Bridge, Bridges, Labels, LoggedStep, Sample, StepLog};
use crate::input::{Contents, parallel};
use crate::join::{Join, Unfused};
use crate::measure::LaunchSource;
use crate::observer::Progress;
use crate::steps::{StepTracker, Wholeness};
use crate::{CriticalPath, Filter, Input, Observer, Stage, Summary, SummaryOptions};

/// The launches that are held of all ranks together, unless two steps of each model are more.
const MOST_LAUNCHES: u64 = 1 << 18;
const MOST_STEPS: u64 = 64;
/// Ranks whose last collectives end more than one part in so many of the step apart did not wait for
/// each other, though they began together.
const PARTS_FOR_A_LAG: u64 = 10;

/// Some steps of one rank, in order of end.
pub struct Fetched {
    pub labels: Arc<Labels>,
    pub steps: Vec<Arc<LoggedStep>>,
}

/// One rank, open.
struct Source {
    contents: Contents,
    labels: Arc<Labels>,
    /// If there are any, only the steps that the profiler saw too are taken.
    unfused: Option<Unfused>,
}

impl Source {
    fn of(input: &Input, contents: Contents) -> Result<Self, FileError> {
        let labels = Labels::of(&contents);
        let join = Join::attempt(input, &contents)?.and_then(|attempt| attempt.join);
        let unfused = join.map(|join| Unfused::of(&join, &labels));
        let labels = unfused.as_ref().map_or(Arc::new(labels), |it| it.labels.clone());
        Ok(Self { contents, labels, unfused })
    }
}

/// The path of each model that has a whole step. `summary` is that of the same inputs.
pub fn critical_paths(
    inputs: &[Input],
    summary: &Summary,
    bridges: &Bridges,
    options: &SummaryOptions,
    observer: &dyn Observer,
) -> Result<Vec<CriticalPath>, Failure> {
    let progress = Progress::begin(observer, Stage::Reading, parallel::total_bytes(inputs));
    let bridge = |at: usize| bridges.ranks.get(at).and_then(Option::as_ref);
    let base_at = (0..inputs.len()).find(|&at| bridge(at).is_some()).unwrap_or(0);
    let base = sample(
        &Source::of(&inputs[base_at], inputs[base_at].contents()?)?,
        summary,
        &options.filter,
    )?;
    progress.advance(inputs[base_at].bytes);

    let mut peers = Vec::new();
    if let Some(base_bridge) = bridge(base_at).filter(|_| summary.collectives.is_some()) {
        let mut spans_ns: Vec<_> = base.steps.iter().map(|it| placed(it, base_bridge)).collect();
        spans_ns.sort_unstable();
        let fetch = |input: &Input, contents: Contents| {
            let at = inputs.iter().position(|it| it.rank == input.rank);
            let bridge = at.and_then(bridge).filter(|it| it.group() == base_bridge.group());
            let Some(bridge) = bridge else { return Ok(None) };
            Ok(Some((beside(&Source::of(input, contents)?, bridge, &spans_ns)?, bridge)))
        };
        // The first pass has given their warnings.
        for round in parallel::rounds(&inputs[base_at + 1..]) {
            let fetched = parallel::read_each(round, &progress, &(), Input::contents, fetch)?;
            peers.extend(fetched.into_iter().flatten());
        }
    }

    let mut by_model = BTreeMap::<String, Vec<_>>::new();
    for step in &base.steps {
        let model = base.labels.names.model_label(step.step.model).into();
        by_model.entry(model).or_default().push(step);
    }
    let mut paths = Vec::new();
    let mut operators = SupposedOperators::new(&options.what_if);
    for (model, steps) in by_model {
        let join = |overlap| {
            let mut joiner =
                Joiner::new(&base, bridge(base_at), bridges.together_ns(), &peers, overlap);
            let joint: Vec<_> = steps.iter().map(|step| joiner.join(step)).collect();
            (most_telling(joint), joiner.base.knows_queues())
        };
        let (joint, knows_queues) = join(Overlap::SideBySide);
        let mut path = tables::path(model, &joint, knows_queues);
        if !options.what_if.is_empty() {
            let waiting = (!knows_queues).then(|| join(Overlap::Waiting).0);
            let row = summary.models.iter().find(|row| row.model == path.model);
            path.prediction = Some(operators.predict(row, &joint, waiting.as_deref()));
        }
        paths.push(path);
    }
    operators.check(summary)?;
    Ok(paths)
}

/// The steps that the most ranks have and, of those, the ones with a period if there are any.
fn most_telling(mut steps: Vec<JointStep>) -> Vec<JointStep> {
    let merit = |step: &JointStep| (step.0.len(), step.0[0].logged.step.period_ns.is_some());
    let best = steps.iter().map(merit).max();
    steps.retain(|step| Some(merit(step)) == best);
    steps
}

/// Some whole, wanted steps of each model.
fn sample(source: &Source, summary: &Summary, filter: &Filter) -> Result<Fetched, FileError> {
    let usual_launches: BTreeMap<_, _> =
        summary.models.iter().map(|it| (&*it.model, it.launches_per_step)).collect();
    let launches = usual_launches.values().sum::<u64>() * summary.ranks.len() as u64;
    let room = (MOST_LAUNCHES / launches.max(1)).clamp(2, MOST_STEPS) as usize;
    let mut samples = BTreeMap::<ModelIndex, Sample>::new();
    scan(source, filter, |logged| {
        let step = &logged.step;
        let usual = usual_launches.get(&*source.labels.names.model_label(step.model));
        let is_whole = match step.wholeness {
            Wholeness::Whole => true,
            Wholeness::Partial => false,
            Wholeness::IfOfUsualSize => usual == Some(&step.size.launches),
        };
        if is_whole && logged.is_wanted() {
            samples.entry(step.model).or_insert_with(|| Sample::new(room)).offer(&logged.into());
        }
    })?;
    let steps = samples.values().flat_map(Sample::steps).cloned().collect();
    Ok(Fetched { labels: source.labels.clone(), steps })
}

/// The steps that overlap one of some spans of the common clock, which are in order.
fn beside(source: &Source, bridge: &Bridge, spans_ns: &[(u64, u64)]) -> Result<Fetched, FileError> {
    let mut steps = Vec::new();
    scan(source, &Filter::default(), |logged| {
        let (start_ns, end_ns) = placed(&logged, bridge);
        let begun = &spans_ns[..spans_ns.partition_point(|&(ns, _)| ns < end_ns)];
        let overlaps = begun.iter().rev().any(|&(_, ns)| ns > start_ns);
        if overlaps && logged.step.wholeness != Wholeness::Partial {
            steps.push(Arc::new(logged));
        }
    })?;
    Ok(Fetched { labels: source.labels.clone(), steps })
}

fn placed(logged: &LoggedStep, bridge: &Bridge) -> (u64, u64) {
    (bridge.place(logged.step.span.start), bridge.place(logged.step.span.end))
}

fn scan(
    Source { contents, unfused, .. }: &Source,
    filter: &Filter,
    mut visit: impl FnMut(LoggedStep),
) -> Result<(), FileError> {
    let mut selection = filter.select(contents);
    let mut tracker = StepTracker::<StepLog>::new(contents);
    let mut done = |step, log| {
        let logged = LoggedStep { step, log };
        let logged = match unfused {
            Some(unfused) => unfused.fill(&logged),
            None => Some(logged),
        };
        logged.into_iter().for_each(&mut visit);
    };
    contents.scan_launches(|launch| {
        if let Some((log, compute_ns)) = tracker.add_metered(launch, &mut done) {
            log.add(launch, compute_ns, selection.keeps(launch));
        }
        ControlFlow::Continue(())
    })?;
    tracker.finish(done);
    Ok(())
}

/// Finds the other ranks' parts in a step, and builds the graphs.
pub(super) struct Joiner<'a> {
    base: Builder<'a>,
    base_labels: &'a Arc<Labels>,
    base_bridge: Option<&'a Bridge>,
    /// Ranks whose first collectives end further apart are in different ones.
    together_ns: u64,
    peers: Vec<(Builder<'a>, &'a Fetched, &'a Bridge)>,
}

impl<'a> Joiner<'a> {
    pub fn new(
        base: &'a Fetched,
        base_bridge: Option<&'a Bridge>,
        together_ns: u64,
        peers: &'a [(Fetched, &'a Bridge)],
        overlap: Overlap,
    ) -> Self {
        let peer =
            |(it, bridge): &'a (Fetched, _)| (Builder::new(&it.labels, overlap), it, *bridge);
        Self {
            base: Builder::new(&base.labels, overlap),
            base_labels: &base.labels,
            base_bridge,
            together_ns,
            peers: peers.iter().map(peer).collect(),
        }
    }

    pub fn join(&mut self, logged: &Arc<LoggedStep>) -> JointStep {
        let base = RankStep::new(self.base_labels.clone(), logged.clone(), self.base.build(logged));
        let Some(base_bridge) = self.base_bridge.filter(|_| !base.meetings.is_empty()) else {
            return JointStep(vec![base]);
        };
        let (start_ns, end_ns) = placed(logged, base_bridge);
        let met_ns = base_bridge.place(base.meeting(0).span.end);
        let last_meeting = base.meetings.len() - 1;
        let parted_ns = base_bridge.place(base.meeting(last_meeting).span.end);
        let most_apart_ns = self.together_ns.max(logged.step.span.duration_ns() / PARTS_FOR_A_LAG);
        let others = self.peers.par_iter_mut().filter_map(|(builder, fetched, bridge)| {
            let overlapping = fetched.steps.iter().filter(|it| {
                let (own_start_ns, own_end_ns) = placed(it, bridge);
                own_start_ns < end_ns && start_ns < own_end_ns
            });
            let built = overlapping
                .map(|it| RankStep::new(fetched.labels.clone(), it.clone(), builder.build(it)));
            let apart_ns = |it: &RankStep| bridge.place(it.meeting(0).span.end).abs_diff(met_ns);
            let nearest = built.filter(|it| it.meets(&base)).min_by_key(apart_ns);
            let keeps_up = |it: &RankStep| {
                bridge.place(it.meeting(last_meeting).span.end).abs_diff(parted_ns) <= most_apart_ns
            };
            nearest.filter(|it| apart_ns(it) <= self.together_ns && keeps_up(it))
        });
        let others: Vec<_> = others.collect();
        JointStep([base].into_iter().chain(others).collect())
    }
}
