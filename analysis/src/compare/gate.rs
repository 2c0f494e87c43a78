//! Whether a comparison can be relied on, and whether it should stop a change.

use std::collections::BTreeMap;

use skprof_formats::data::FileError;
use skprof_formats::units::{percent, ratio};

use super::certainty::LIKE_RUNS_SHARE;
use super::{Certainty, ComparedRow, Comparison, Mismatch, Side, StepChange, TimeChange, Verdict};
use crate::error::Failure;
use crate::{Error, ErrorKind};

/// How often like runs may have any row at all that is beyond chance, either way.
const ROW_RISK: f64 = 0.002;
/// A gate that judged less of the time has not shown that the change is harmless.
const LEAST_JUDGED_SHARE: f64 = 0.5;
/// A step that may be slower by this share gets a warning.
const NOTABLE_SHARE: f64 = 0.05;
/// Enough noise makes anything neutral. What may be slower by this share has not been judged.
const GROSS_SHARE: f64 = 0.25;

/// A comparison as a check that a change must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gate {
    /// A step regressed, or a row did so beyond chance.
    pub tripped: bool,
    /// The items that are unmatched or too rarely seen, and so could not be judged.
    pub undecided: usize,
    /// The models whose step regressed.
    pub slower_steps: usize,
    /// The rows that regressed beyond chance.
    pub slower_rows: usize,
    /// The neutral steps that are so noisy that they may yet be 5% slower.
    pub noisy_steps: usize,
    /// The models whose steps are too few or too uneven for a verdict.
    pub undecided_steps: usize,
}

/// What a model's step means for the rows in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    /// It has a verdict, which holds for all that runs in it.
    All,
    /// It has none, so each row stands for itself.
    Rows,
    /// It looks slower, which neutral rows do not refute.
    Nothing,
}

impl Cover {
    fn of(step: &StepChange) -> Self {
        if step.hides_longer_period() {
            Self::Nothing
        } else if is_step_judged(step) {
            if step.is_same_work { Self::All } else { Self::Rows }
        } else if exceeds(step, step.change.change_ns, LIKE_RUNS_SHARE) {
            Self::Nothing
        } else {
            Self::Rows
        }
    }
}

fn is_step_judged(step: &StepChange) -> bool {
    is_judged(step.change.verdict, step.change.certainty, step.change.base.p50_ns)
}

fn is_row_judged(row: &ComparedRow) -> bool {
    // A regression that may be chance trips nothing, so it says no more than a neutral row.
    let verdict = match row.change.verdict {
        Verdict::Regressed if !row.beyond_chance => Verdict::Neutral,
        verdict => verdict,
    };
    is_judged(verdict, row.certainty, row.change.base.p50_ns)
}

fn is_judged(verdict: Verdict, certainty: Option<Certainty>, base_ns: Option<u64>) -> bool {
    let gross_ns = GROSS_SHARE * base_ns.unwrap_or(0) as f64;
    let rules_out_gross = certainty.is_some_and(|it| it.high_ns as f64 <= gross_ns);
    verdict.is_change() || verdict == Verdict::Neutral && rules_out_gross
}

fn exceeds(step: &StepChange, change_ns: i64, share: f64) -> bool {
    step.change.base.p50_ns.is_some_and(|ns| change_ns as f64 > share * ns as f64)
}

impl Comparison {
    /// Marks the rows whose change would be rare even among so many (Bonferroni's correction).
    pub(super) fn mark_rows_beyond_chance(&mut self) {
        let judged = self.rows.len() - self.count(Verdict::InsufficientEvidence);
        for row in self.rows.iter_mut().filter(|row| row.change.verdict.is_change()) {
            row.beyond_chance = row.chance * judged as f64 <= ROW_RISK;
        }
    }

    /// Fails if a run has no complete launch, if the filters leave nothing, or if fusing could be
    /// judged neither by a superkernel nor by a step.
    pub fn check(&self) -> Result<(), Error> {
        // The launches of a rank without a partner are not counted, and may well be complete.
        let has_lone_rank = self.unmatched.iter().any(|it| it.mismatch == Mismatch::NoSuchRank);
        let is_empty = self.rows.is_empty() && self.unmatched.is_empty();
        let lacks_launches = self.base.launches.min(self.new.launches) == 0;
        let has_nothing = (is_empty || lacks_launches) && !has_lone_rank;
        if has_nothing && !self.filter.keeps_all_launches() {
            let error = Error::new(ErrorKind::Options, "the filters leave nothing to compare");
            return Err(error.with_remedy("try them with `skprof summary` on each run"));
        }
        for (path, evidence) in [(&self.base_path, self.base), (&self.new_path, self.new)] {
            if evidence.launches == 0 && !has_lone_rank {
                let cause = "it has no complete launch to compare";
                let error = FileError::new(path, cause, "run `skprof summary` on it to see why");
                return Err(Failure::from(error).into());
            }
        }
        let has_verdict = |step: &StepChange| step.change.verdict != Verdict::InsufficientEvidence;
        if self.fusion && self.rows.is_empty() && !self.steps.iter().any(has_verdict) {
            return Err(self.nothing_matches());
        }
        Ok(())
    }

    /// Judges the change. It fails where [`Self::check`] does, and also if it does not trip and
    /// could judge less than half of the time: that must not pass for a run without regressions.
    ///
    /// If the filter picks superkernels, only their rows count, and no step does.
    pub fn gate(&self) -> Result<Gate, Error> {
        self.check()?;
        let steps = if self.filter.picks_superkernels() { &[][..] } else { &self.steps };
        let with = |verdict| steps.iter().filter(move |step| step.change.verdict == verdict);
        let may_be_slower = |step: &&StepChange| {
            step.change.certainty.is_some_and(|it| exceeds(step, it.high_ns, NOTABLE_SHARE))
        };
        let regressed = self.rows.iter().filter(|row| row.change.verdict == Verdict::Regressed);
        let slower_rows = regressed.filter(|row| row.beyond_chance).count();
        let slower_steps = with(Verdict::Regressed).count();
        let gate = Gate {
            tripped: slower_steps + slower_rows > 0,
            undecided: self.count(Verdict::InsufficientEvidence) + self.unmatched.len(),
            slower_steps,
            slower_rows,
            noisy_steps: with(Verdict::Neutral).filter(may_be_slower).count(),
            undecided_steps: with(Verdict::InsufficientEvidence).count(),
        };
        let judged_share = self.judged_share(steps);
        if gate.tripped || judged_share >= LEAST_JUDGED_SHARE {
            Ok(gate)
        } else {
            Err(self.judged_little(judged_share, steps))
        }
    }

    /// The share of both runs' time that has a verdict, by its step or by its row.
    fn judged_share(&self, steps: &[StepChange]) -> f64 {
        let mut covers = BTreeMap::new();
        for step in steps {
            covers.insert((Side::Base, &*step.base_model), Cover::of(step));
            covers.insert((Side::New, &*step.model), Cover::of(step));
        }
        let rows = self.rows.iter();
        let rows = rows.map(|it| (self.naming_side, &*it.model, it.weight_ns, is_row_judged(it)));
        let unmatched = self.unmatched.iter().map(|it| (it.side, &*it.model, it.weight_ns, false));
        let mut total_ns = 0.0;
        let mut judged_ns = 0.0;
        for (side, model, weight_ns, has_verdict) in rows.chain(unmatched) {
            total_ns += weight_ns as f64;
            let cover = covers.get(&(side, model)).copied().unwrap_or(Cover::Rows);
            let is_judged = match cover {
                Cover::All => true,
                Cover::Rows => has_verdict,
                Cover::Nothing => false,
            };
            if is_judged {
                judged_ns += weight_ns as f64;
            }
        }
        let lone_ranks = self.unmatched.iter().filter(|it| it.mismatch == Mismatch::NoSuchRank);
        let read_ranks = 2.0 * self.paired_ranks as f64;
        ratio(judged_ns, total_ns)
            * ratio(read_ranks, read_ranks + (lone_ranks.count() + self.unread_ranks) as f64)
    }

    fn judged_little(&self, judged_share: f64, steps: &[StepChange]) -> Error {
        let doubtful = steps.iter().find(|step| Cover::of(step) == Cover::Nothing);
        if self.rows.is_empty() && doubtful.is_none() {
            return self.nothing_matches();
        }
        let mut cause = format!("the gate could judge only {} of the time", percent(judged_share));
        let mut remedy = "record more steps, of the same models and ranks in both runs";
        let growth = |change: &TimeChange| {
            percent(ratio(change.change_ns as f64, change.base.p50_ns.unwrap_or(0) as f64))
        };
        match doubtful {
            Some(step @ StepChange { model, period, .. }) if step.hides_longer_period() => {
                cause += &format!(
                    ": the period of model {model} grew by {}, between steps, where a slower host \
                     cannot be told from an idle server",
                    growth(period)
                );
                remedy = "record both runs under one steady load";
            }
            Some(StepChange { model, change, .. }) => {
                cause += &format!(
                    ": the step of model {model} looks {} slower, but that may be noise",
                    growth(change)
                );
                remedy = "record more steps";
            }
            None => {}
        }
        Failure::from(FileError::new(&self.new_path, cause, remedy)).into()
    }

    fn nothing_matches(&self) -> Error {
        let first = self.unmatched.first().map(|it| &it.mismatch);
        let why = first.map(Mismatch::cause).unwrap_or_default();
        let cause = format!("nothing in it matches {}: {why}", self.base_path.display());
        let remedy = first
            .and_then(Mismatch::remedy)
            .unwrap_or("profile the same model and steps in both runs");
        Failure::from(FileError::new(&self.new_path, cause, remedy)).into()
    }
}
