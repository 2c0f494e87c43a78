//! Sets each variant against the base, allowing for how much repeats differ.

use super::{Counterparts, Group, Variant};
use crate::compare::certainty::Estimate;
use crate::compare::steps::{
    Basis, Judgement, LONGER_PERIOD, OTHER_WORK, Outline, RankSteps, Rule, Sample, Sight,
};
use crate::{Measure, Verdict};

/// How often like variants may get a verdict of change, however many they are.
const RISK: f64 = 0.05;

const AS_THE_OTHERS: &str = "the period is judged, as it must be for another variant";

/// What all variants are judged by.
pub(super) struct Ranking<'a> {
    base: &'a Group<'a>,
    weights: &'a [f64],
    confidence: f64,
    /// By measure: the error that one run has beyond that of its steps. It takes repeats to tell.
    between_runs: [Option<Estimate>; 2],
    /// One for all, since changes of different times cannot be ranked.
    judged: Measure,
}

impl<'a> Ranking<'a> {
    pub fn new(groups: &'a [Group<'a>], weights: &'a [f64]) -> Self {
        let confidence = 1.0 - RISK / (groups.len() - 1).max(1) as f64;
        let mut ranking = Self {
            base: &groups[0],
            weights,
            confidence,
            between_runs: [None; 2],
            judged: Measure::StepTime,
        };
        ranking.between_runs = Measure::ALL.map(|it| ranking.spread_between_runs(groups, it));
        if groups.iter().any(|group| ranking.basis(group).measure() == Measure::Period) {
            ranking.judged = Measure::Period;
        }
        ranking
    }

    /// The models of one run, mixed.
    fn run_sample(&self, run: &Counterparts<'_>, measure: Measure) -> Sample {
        let samples = run.iter().map(|model| RankSteps::pool(&model.ranks, measure).1);
        Sample::weighted_sum(samples.zip(self.weights.iter().copied()))
    }

    /// Each run counts the same, however many steps it has.
    fn group_sample(&self, group: &Group<'_>, measure: Measure) -> Sample {
        let weight = 1.0 / group.runs.len() as f64;
        Sample::weighted_sum(group.runs.iter().map(|run| (self.run_sample(run, measure), weight)))
    }

    /// How much more repeats differ than their steps explain. Few variants have many repeats, so
    /// all are taken to spread alike.
    fn spread_between_runs(&self, groups: &[Group<'_>], measure: Measure) -> Option<Estimate> {
        let mut excess = 0.0;
        let mut degrees_of_freedom = 0.0;
        for group in groups {
            let estimates = group.runs.iter().map(|run| self.run_sample(run, measure).estimate);
            let runs: Vec<Estimate> = estimates.flatten().collect();
            let Some(mean) = Estimate::mean_of_dependent(&runs) else { continue };
            let squares: f64 = runs.iter().map(|run| (run.mean_ns - mean.mean_ns).powi(2)).sum();
            let freedom = runs.len() as f64 - 1.0;
            excess += squares - freedom * mean.variance;
            degrees_of_freedom += freedom;
        }
        let variance = (excess / degrees_of_freedom).max(0.0);
        (degrees_of_freedom > 0.0).then(|| Estimate::new(0.0, variance, degrees_of_freedom))
    }

    fn judge(&self, group: &Group<'_>, measure: Measure) -> Judgement {
        let rule = match self.between_runs[measure as usize] {
            Some(spread) => {
                let share = |group: &Group<'_>| 1.0 / group.runs.len().max(1) as f64;
                let factor = (share(self.base) + share(group)).sqrt();
                Rule::for_repeats(self.confidence, spread.scaled(factor))
            }
            None => Rule::for_single_runs(self.confidence),
        };
        rule.judge(self.group_sample(self.base, measure), self.group_sample(group, measure))
    }

    /// Each model of each run of a group, with the base's.
    fn pairs<'g>(
        &'g self,
        group: &'g Group<'_>,
    ) -> impl Iterator<Item = (&'g Outline, &'g Outline)> {
        let pairs = group.runs.iter().flat_map(|run| run.iter().zip(&self.base.runs[0]));
        pairs.map(|(new, base)| (&new.outline, &base.outline))
    }

    /// What a group alone would be judged by.
    fn basis(&self, group: &Group<'_>) -> Basis {
        let sights = self.pairs(group).map(|(new, base)| new.sight_against(base));
        let is_base = group.label == self.base.label;
        let sight = if is_base { Sight::Same } else { sights.fold(Sight::Same, Sight::and) };
        let verdicts = Measure::ALL.map(|measure| self.judge(group, measure).verdict);
        Basis::of(
            sight,
            verdicts,
            Measure::ALL.map(|measure| self.group_sample(self.base, measure)),
        )
    }

    pub fn variant(&self, group: &Group<'_>) -> Variant {
        let is_base = group.label == self.base.label;
        let is_same_work = self.pairs(group).all(|(new, base)| new.is_same_work(base));
        let judged = self.judged;
        let basis = self.basis(group);
        let mut found = self.judge(group, judged);
        if is_base {
            found = Judgement { change_ns: Some(0), certainty: None, verdict: Verdict::Neutral };
        }

        let mut cautions = Vec::new();
        if !is_base && !is_same_work {
            cautions.push(OTHER_WORK.into());
        }
        if found.verdict.hides_longer_period(self.judge(group, Measure::Period).verdict) {
            cautions.push(LONGER_PERIOD.into());
        }

        let times =
            |at: usize| group.runs.iter().map(move |it| RankSteps::pool(&it[at].ranks, judged).0);
        let models = 0..self.weights.len();
        let p90s_ns = models.clone().map(|at| mean(times(at).map(|it| it.p90_ns)));
        let p90_ns: Option<f64> = p90s_ns.zip(self.weights).map(|(ns, it)| Some(ns? * it)).sum();
        let whole = |ns: Option<f64>| ns.map(|ns| ns.round() as u64);
        Variant {
            label: group.label.into(),
            runs: group.runs.len(),
            left_out_runs: group.left_out_runs,
            complete: !group.lacks_data,
            judged,
            reason: if basis.measure() == judged {
                basis.to_string()
            } else {
                AS_THE_OTHERS.into()
            },
            cautions,
            p50_ns: whole(self.group_sample(group, judged).p50_ns),
            p90_ns: whole(p90_ns),
            model_p50_ns: models.map(|at| whole(mean(times(at).map(|it| it.p50_ns)))).collect(),
            change_ns: found.change_ns,
            certainty: found.certainty,
            verdict: found.verdict,
        }
    }
}

/// `None` if there are no times, or if one is unknown.
fn mean(times_ns: impl ExactSizeIterator<Item = Option<u64>>) -> Option<f64> {
    let count = times_ns.len();
    let total_ns: f64 = times_ns.map(|ns| Some(ns? as f64)).sum::<Option<f64>>()?;
    (count > 0).then(|| total_ns / count as f64)
}
