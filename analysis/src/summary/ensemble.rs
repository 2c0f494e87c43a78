//! What takes all ranks together: a common clock, who is waited for, and who made a step slow.

use std::collections::BTreeMap;

use skprof_formats::data::FileError;

use super::collectives::{self, RankArrivals};
use crate::clock::{Base, ClockBasis, Timeline};
use crate::explain::{Bridges, Incidents, RankSteps, incidents};
use crate::{Collectives, SlowStep, StepDetail};

/// What is kept of each rank, in order of rank.
#[derive(Default)]
pub struct Ensemble {
    clock_bases: Vec<ClockBasis>,
    arrivals: Vec<RankArrivals>,
    ranks: Vec<RankSteps>,
}

#[derive(Default)]
pub struct Clocks {
    pub bridges: Bridges,
    /// How well anchors put the ranks on the wall clock, in words, if they do.
    pub wall_clock: Option<String>,
    /// Bridges of beats are of the ends of collectives, and otherwise of steps.
    pub have_meetings: bool,
    /// The profiler folders whose clock anchors could not be used.
    pub unusable: Vec<FileError>,
}

/// What the ranks show together.
pub struct Together {
    pub clocks: Clocks,
    pub collectives: Option<Collectives>,
    pub incidents: Incidents,
    pub details: Vec<StepDetail>,
    pub ranks: Vec<RankSteps>,
}

impl Ensemble {
    pub fn add(&mut self, clock: ClockBasis, arrivals: RankArrivals, steps: RankSteps) {
        self.clock_bases.push(clock);
        self.arrivals.push(arrivals);
        self.ranks.push(steps);
    }

    pub fn finish(self) -> Result<Together, FileError> {
        let Self { clock_bases, arrivals, mut ranks } = self;
        let timeline = (ranks.len() > 1).then(|| Timeline::new(&clock_bases, Base::Auto));
        let timeline = timeline.transpose()?;
        let meetings: Vec<_> = arrivals.iter().map(|it| &it.arrivals.beats).collect();
        let step_ends: Vec<_> = ranks.iter().map(|it| &it.step_ends).collect();
        let have_meetings = meetings.iter().any(|it| !it.is_empty());
        let bridges = match &timeline {
            Some(timeline) if have_meetings => Bridges::new(timeline, &meetings, true),
            Some(timeline) => Bridges::new(timeline, &step_ends, false),
            None => Bridges::default(),
        };
        let incidents = incidents(&mut ranks, &bridges, &meetings);
        let details = details(&mut ranks, &incidents.steps);
        let collectives = timeline
            .as_ref()
            .and_then(|timeline| collectives::compare(arrivals, timeline, &bridges));
        let wall_clock = timeline.as_ref().and_then(|it| it.describe_wall_clock("ranks are"));
        let unusable = timeline.map(|it| it.warnings).unwrap_or_default();
        Ok(Together {
            clocks: Clocks { bridges, wall_clock, have_meetings, unusable },
            collectives,
            incidents,
            details,
            ranks,
        })
    }
}

/// For each model, the detail of the rank that made the step slow, or else of the first.
fn details(ranks: &mut [RankSteps], slowest: &[SlowStep]) -> Vec<StepDetail> {
    let blame = |detail: &StepDetail| {
        let is_it = |slow: &SlowStep| {
            (slow.rank, &slow.model, slow.step) == (detail.rank, &detail.model, detail.step)
        };
        slowest.iter().position(is_it).unwrap_or(usize::MAX)
    };
    let mut all: Vec<_> = ranks.iter_mut().flat_map(|it| it.details.drain(..)).collect();
    all.sort_by_cached_key(blame);
    let mut by_model = BTreeMap::new();
    for detail in all {
        by_model.entry(detail.model.clone()).or_insert(detail);
    }
    by_model.into_values().collect()
}
