//! Steps grouped by a server's phase and batch size.
//!
//! A range whose name is like `decode batch=8` stands for one batch. A counter named `tokens` that
//! its thread sets inside it gives the batch's tokens. Whether a step is whole shows only once all
//! ranks are read, so until then steps are also filed by their size.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{HostEvent, HostTime, ModelIndex, Names};

use super::RangePool;
use crate::measure::Distribution;
use crate::steps::{Step, StepSize, Wholeness};
use crate::summary::StepTally;
use crate::summary::rows::{PhaseRow, PhaseSteps, RangeTimes, Times};
use crate::summary::tabulator::Tabulator;

const BEFORE_BATCH_SIZE: &str = " batch=";
const TOKENS_COUNTER: &str = "tokens";

/// What a server was doing. The order is that of the rows.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Known {
        name: Arc<str>,
        batch_size: u32,
    },
    #[default]
    Unknown,
}

impl Phase {
    /// What a range's name says.
    pub fn of(range: &str) -> Self {
        let known = range.rsplit_once(BEFORE_BATCH_SIZE).and_then(|(name, size)| {
            Some(Self::Known { name: name.into(), batch_size: size.parse().ok()? })
        });
        known.unwrap_or_default()
    }

    pub fn is_known(&self) -> bool {
        *self != Self::Unknown
    }

    /// The phase of a step in some ranges. If two of them give one, there is no telling.
    pub fn the_only_one<'a>(of_ranges: impl Iterator<Item = &'a Self>) -> &'a Self {
        let mut known = of_ranges.filter(|phase| phase.is_known());
        match (known.next(), known.next()) {
            (Some(phase), None) => phase,
            _ => &Self::Unknown,
        }
    }
}

/// Each thread's latest count of tokens. A range is stored as it ends, and so after its count.
#[derive(Default)]
pub struct TokenCounts(FxHashMap<u32, (HostTime, f64)>);

impl TokenCounts {
    pub fn offer(&mut self, counter: &HostEvent, value: f64) {
        if *counter.name == *TOKENS_COUNTER && value.is_finite() {
            self.0.insert(counter.thread, (counter.time, value));
        }
    }

    /// The count that was set inside a range, or 0.
    pub fn take_for(&mut self, range: &HostEvent) -> f64 {
        let inside = self.0.remove(&range.thread).filter(|&(time, _)| time >= range.time);
        inside.map_or(0.0, |(_, tokens)| tokens)
    }
}

#[derive(Default)]
struct StepTimes {
    times: Distribution,
    periods: Distribution,
}

impl StepTimes {
    fn merge(&mut self, other: &Self) {
        self.times.merge(&other.times);
        self.periods.merge(&other.periods);
    }
}

/// One rank's steps that have no partial launch.
#[derive(Default)]
pub struct PhaseTally(BTreeMap<(Phase, ModelIndex, StepSize), StepTimes>);

impl PhaseTally {
    pub fn add(&mut self, phase: Phase, step: &Step) {
        if step.wholeness == Wholeness::Partial {
            return;
        }
        let pile = self.0.entry((phase, step.model, step.size)).or_default();
        pile.times.add(step.span.duration_ns());
        if let Some(period_ns) = step.period_ns {
            pile.periods.add(period_ns);
        }
    }
}

/// Those of all ranks, by model id.
#[derive(Default)]
pub struct PhasePool(BTreeMap<(Phase, String, StepSize), StepTimes>);

/// All that is known of one phase and batch size.
#[derive(Default)]
struct Batches {
    on_host: Distribution,
    tokens: f64,
    models: BTreeMap<String, StepTimes>,
}

impl PhasePool {
    pub fn add(&mut self, tally: PhaseTally, names: &Names) {
        for ((phase, model, size), pile) in tally.0 {
            self.0.entry((phase, names.model_label(model).into(), size)).or_default().merge(&pile);
        }
    }

    /// In order of phase and batch size. There are none unless some range gives a phase.
    pub fn rows(
        self,
        ranges: &RangePool,
        models: &BTreeMap<String, StepTally>,
        table: &mut Tabulator,
    ) -> Vec<PhaseRow> {
        let mut phases = BTreeMap::<Phase, Batches>::new();
        for range in ranges.of_phases() {
            let batches = phases.entry(range.phase.clone()).or_default();
            batches.on_host.merge(&range.on_host);
            batches.tokens += range.tokens;
        }
        if phases.is_empty() {
            return Vec::new();
        }
        for ((phase, model, size), pile) in self.0 {
            if models.get(&model).and_then(StepTally::usual_size) == Some(size) {
                phases.entry(phase).or_default().models.entry(model).or_default().merge(&pile);
            }
        }
        phases.into_iter().map(|(phase, batches)| row(phase, batches, table)).collect()
    }
}

fn row(phase: Phase, batches: Batches, table: &mut Tabulator) -> PhaseRow {
    let Batches { on_host, tokens, models } = batches;
    table.estimated |= on_host.is_estimate();
    let (phase, batch_size) = match phase {
        Phase::Known { name, batch_size } => (Some(name.to_string()), Some(batch_size)),
        Phase::Unknown => (None, None),
    };
    let host = RangeTimes { count: on_host.count(), times: Times::of(&on_host) };
    let steps = |(model, StepTimes { times, periods }): (String, StepTimes)| {
        table.estimated |= times.is_estimate() || periods.is_estimate();
        PhaseSteps {
            model,
            whole_steps: times.count(),
            times: Times::of(&times),
            period: Times::of(&periods),
        }
    };
    PhaseRow {
        phase,
        batch_size,
        host: Some(host).filter(|host| host.count > 0),
        tokens: (tokens > 0.0).then(|| tokens.round() as u64),
        models: models.into_iter().map(steps).collect(),
    }
}
