//! Chooses the few steps whose logs are kept, as they stream by.

use std::collections::BTreeMap;
use std::sync::Arc;

use skprof_formats::data::ModelIndex;

use super::{Beat, Beats, LoggedStep, Sample};
use crate::measure::Distribution;
use crate::steps::{Step, Wholeness};

/// A model's typical step is made of this many steps at most.
const SAMPLE_STEPS: usize = 16;
/// Ranks rank their steps a little differently, and some steps turn out not to be whole. So each
/// shortlist has this many more than were asked for.
const SPARE_STEPS: usize = 6;
const LONGEST_SHORTLIST: usize = 256;
/// Until a model has had so many steps, none of them can be called ordinary.
pub const STEPS_TO_JUDGE: u64 = 3;

/// One model's steps that have no partial launch.
pub struct ModelKeep {
    pub times: Distribution,
    pub periods: Distribution,
    pub sample: Sample,
    /// Of those that the profiler saw too, with its kernels.
    pub joined_sample: Sample,
    /// Their medians as of a little while ago, which is good enough to rank by.
    usual_time_ns: f64,
    usual_period_ns: f64,
}

impl ModelKeep {
    fn new() -> Self {
        Self {
            times: Distribution::default(),
            periods: Distribution::default(),
            sample: Sample::new(SAMPLE_STEPS),
            joined_sample: Sample::new(SAMPLE_STEPS),
            usual_time_ns: 0.0,
            usual_period_ns: 0.0,
        }
    }

    fn add(&mut self, logged: &Arc<LoggedStep>) {
        self.times.add(logged.step.span.duration_ns());
        if let Some(period_ns) = logged.step.period_ns {
            self.periods.add(period_ns);
        }
        self.sample.offer(logged);
        let count = self.times.count();
        if count <= SAMPLE_STEPS as u64 || count.is_power_of_two() || count.is_multiple_of(256) {
            self.usual_time_ns = self.times.median();
            self.usual_period_ns = self.periods.median();
        }
    }

    fn excess_ns(&self, step: &Step, measure: Measure) -> f64 {
        match (measure, step.period_ns) {
            _ if self.times.count() < STEPS_TO_JUDGE => f64::INFINITY,
            (Measure::Period, Some(period_ns)) => period_ns as f64 - self.usual_period_ns,
            _ => step.span.duration_ns() as f64 - self.usual_time_ns,
        }
    }
}

/// What a shortlist ranks by. An idle server fills the list of periods, but not that of step times.
#[derive(Clone, Copy)]
enum Measure {
    Period,
    StepTime,
}

struct Shortlist {
    measure: Measure,
    steps: Vec<Arc<LoggedStep>>,
}

impl Shortlist {
    fn offer(&mut self, step: &Arc<LoggedStep>, room: usize, models: &Models) {
        self.steps.push(step.clone());
        // Sorting once in a while costs less than a search for each step.
        if self.steps.len().is_multiple_of(room + room / 2) {
            self.trim(room, models);
        }
    }

    fn trim(&mut self, room: usize, models: &Models) {
        let excess_ns = |it: &LoggedStep| models[&it.step.model].excess_ns(&it.step, self.measure);
        self.steps.sort_by(|a, b| excess_ns(b).total_cmp(&excess_ns(a)));
        let unjudged = self.steps.partition_point(|it| excess_ns(it) == f64::INFINITY);
        self.steps.truncate(unjudged + room);
    }
}

type Models = BTreeMap<ModelIndex, ModelKeep>;

/// The steps that one rank keeps.
pub struct Keeper {
    room: usize,
    models: Models,
    /// Another rank's slow step may be explained by one that the filters do not want.
    of_all: [Shortlist; 2],
    of_wanted: Shortlist,
    step_ends: Beats,
}

/// What is left of a [`Keeper`].
pub struct Kept {
    pub models: Models,
    /// In order of end, and each once.
    pub slow: Vec<Arc<LoggedStep>>,
    pub step_ends: Beats,
}

impl Keeper {
    /// One that can tell so many of the slowest steps.
    pub fn new(slowest: usize) -> Self {
        let shortlist = |measure| Shortlist { measure, steps: Vec::new() };
        Self {
            room: slowest.saturating_add(SPARE_STEPS).min(LONGEST_SHORTLIST),
            models: Models::new(),
            of_all: [Measure::Period, Measure::StepTime].map(shortlist),
            of_wanted: shortlist(Measure::Period),
            step_ends: Beats::default(),
        }
    }

    /// `joined` is the same step with the profiler's kernels.
    pub fn offer(&mut self, logged: &Arc<LoggedStep>, joined: Option<LoggedStep>) {
        let step = &logged.step;
        if step.wholeness == Wholeness::Partial {
            return;
        }
        self.step_ends.add(Beat { time: step.span.end, step: step.number });
        let model = self.models.entry(step.model).or_insert_with(ModelKeep::new);
        model.add(logged);
        if let Some(joined) = joined {
            model.joined_sample.offer(&Arc::new(joined));
        }
        for shortlist in &mut self.of_all {
            shortlist.offer(logged, self.room, &self.models);
        }
        if logged.is_wanted() {
            self.of_wanted.offer(logged, self.room, &self.models);
        }
    }

    pub fn finish(self) -> Kept {
        let mut slow = Vec::new();
        for mut shortlist in self.of_all.into_iter().chain([self.of_wanted]) {
            shortlist.trim(self.room, &self.models);
            slow.append(&mut shortlist.steps);
        }
        slow.sort_by_key(|it| (it.step.span.end, it.step.model, it.step.number));
        slow.dedup_by(|a, b| Arc::ptr_eq(a, b));
        Kept { models: self.models, slow, step_ends: self.step_ends }
    }
}
