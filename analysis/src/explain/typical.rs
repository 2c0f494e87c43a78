//! A model's typical step on one rank: the median of each part, over a sample of whole steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::SuperkernelKey;

use super::keeper::ModelKeep;
use super::{LoggedStep, Piece};

/// Which launch of a step: a superkernel, and how often it has run in that step before.
pub type LaunchInStep = (SuperkernelKey, u32);

pub struct Typical {
    /// The medians of all the model's steps.
    pub time_ns: f64,
    pub period_ns: Option<f64>,
    /// The median distance of a step time from its median.
    pub time_spread_ns: f64,
    pub steps: u64,
    pub between_ns: Option<f64>,
    /// The launches that half the sample has, in the order in which they first came.
    pub pieces: Vec<TypicalPiece>,
    positions: FxHashMap<LaunchInStep, usize>,
}

#[derive(Clone, Copy, Default)]
pub struct TypicalPiece {
    pub key: SuperkernelKey,
    pub gap_ns: f64,
    pub own_ns: f64,
    pub launch_ns: f64,
}

impl Typical {
    pub fn of(model: &ModelKeep, sample: &[Arc<LoggedStep>]) -> Self {
        let sample = &like_the_median(model, sample);
        let mut order = Vec::new();
        let mut alike = FxHashMap::<LaunchInStep, Vec<&Piece>>::default();
        for (place, piece) in sample.iter().flat_map(|step| places(step)) {
            let pieces = alike.entry(place).or_insert_with(|| {
                order.push(place);
                Vec::with_capacity(sample.len())
            });
            pieces.push(piece);
        }
        order.retain(|place| 2 * alike[place].len() >= sample.len());

        let mut scratch = Vec::new();
        let mut median_of = |pieces: &[&Piece], ns: fn(&Piece) -> u64| {
            scratch.clear();
            scratch.extend(pieces.iter().map(|piece| ns(piece) as f64));
            median(&mut scratch).unwrap_or(0.0)
        };
        let piece = |place: &LaunchInStep| TypicalPiece {
            key: place.0,
            gap_ns: median_of(&alike[place], |it| it.gap_ns),
            own_ns: median_of(&alike[place], |it| it.own_ns),
            launch_ns: median_of(&alike[place], |it| it.span.duration_ns()),
        };
        let pieces = order.iter().map(piece).collect();
        let time_ns = model.times.median();
        let period_ns = model.periods.quantile(0.5);
        let mut befores_ns: Vec<_> = sample.iter().map(|it| it.known_before_ns() as f64).collect();
        let busy_ns = time_ns + median(&mut befores_ns).unwrap_or(0.0);
        Self {
            time_ns,
            period_ns,
            time_spread_ns: model.times.mad(),
            steps: model.times.count(),
            between_ns: period_ns.map(|ns| ns - busy_ns),
            pieces,
            positions: order.into_iter().zip(0..).collect(),
        }
    }

    /// Each launch of a step with its typical self, if the typical step has it.
    pub fn beside<'a>(
        &'a self,
        step: &'a LoggedStep,
    ) -> impl Iterator<Item = (&'a Piece, Option<&'a TypicalPiece>)> {
        let typical = |place| self.positions.get(&place).map(|&at| &self.pieces[at]);
        places(step).map(move |(place, piece)| (piece, typical(place)))
    }

    /// A step's period over the median or, if it has none, its time over the median.
    pub fn excess_ns(&self, step: &LoggedStep) -> f64 {
        match step.step.period_ns.zip(self.period_ns) {
            Some((period_ns, usual_ns)) => period_ns as f64 - usual_ns,
            None => step.step.span.duration_ns() as f64 - self.time_ns,
        }
    }
}

/// When half the steps are slow, a sample's medians may be of the other half than all steps' are.
/// So only steps near those are taken or, if there are none, the faster half.
fn like_the_median(model: &ModelKeep, sample: &[Arc<LoggedStep>]) -> Vec<Arc<LoggedStep>> {
    const NEAR_SHARE: f64 = 0.1;
    const LEAST_STEPS: usize = 8;
    if sample.len() < LEAST_STEPS {
        return sample.to_vec();
    }
    let is_near = |ns: u64, median_ns: f64| (ns as f64 - median_ns).abs() <= median_ns * NEAR_SHARE;
    let [time_ns, period_ns] = [&model.times, &model.periods].map(|it| it.median());
    let mut steps = sample.to_vec();
    steps.retain(|it| {
        let has_usual_period = it.step.period_ns.is_none_or(|ns| is_near(ns, period_ns));
        is_near(it.step.span.duration_ns(), time_ns) && has_usual_period
    });
    if steps.is_empty() {
        steps = sample.to_vec();
        steps.sort_by_key(|it| it.step.period_ns.unwrap_or(it.step.span.duration_ns()));
        steps.truncate(sample.len().div_ceil(2));
    }
    steps
}

fn places(step: &LoggedStep) -> impl Iterator<Item = (LaunchInStep, &Piece)> {
    let mut runs = FxHashMap::<SuperkernelKey, u32>::default();
    step.log.pieces.iter().map(move |piece| {
        let count = runs.entry(piece.key).or_default();
        *count += 1;
        ((piece.key, *count - 1), piece)
    })
}

pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(f64::midpoint(values[last / 2], values[values.len() / 2]))
}
