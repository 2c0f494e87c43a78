//! Verdicts on a change: one run against another, or fusion off against fusion on.

mod alike;
pub mod certainty;
mod fusion;
mod gate;
mod loaded;
mod mismatch;
mod rank;
mod result;
pub mod steps;
mod structure;
#[cfg(test)]
mod tests;
mod verdict;
pub mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
pub use result::{
    ChangeCause, ChangeCauseKind, ComparedRow, Comparison, Evidence, NodeChange, Replaced, Shift,
    Side, Unmatched,
};
use skprof_formats::data::FileError;
pub use verdict::{Change, ComparedTimes, Verdict};

pub use self::alike::AlikeChanges;
pub use self::certainty::Certainty;
pub use self::gate::Gate;
use self::loaded::Loaded;
use self::mismatch::Mismatch;
pub use self::rank::RankTimes;
use self::steps::RunSteps;
pub use self::steps::{Measure, StepChange, StepTimes, TimeChange, WorstRank};
use crate::input::{Input, parallel};
use crate::measure::Distribution;
use crate::observer::Progress;
use crate::{Filter, Observer, Stage};

/// What [`Run::compare_with_base`](crate::Run::compare_with_base) is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompareOptions {
    /// What gets a verdict of its own. By default, each superkernel.
    pub by: CompareBy,
    /// What to compare; by default, all. Ranks, steps and times are chosen in both runs. Models and
    /// superkernels are chosen in the run that names the rows, and bring their counterparts along.
    pub filter: Filter,
}

/// What gets a row of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompareBy {
    /// Each superkernel.
    #[default]
    Superkernel,
    /// Each family in a model.
    Family,
}

/// Compares two runs rank by rank, in parallel.
pub fn compare(
    base: &[Input],
    new: &[Input],
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Comparison, FileError> {
    let mut all = Comparison { filter: options.filter.clone(), ..Comparison::empty() };
    let pairs = pair_ranks(base, new, &mut all.unmatched);
    all.paired_ranks = pairs.len();
    let total_bytes = parallel::total_bytes(base) + parallel::total_bytes(new);
    let progress = Progress::begin(observer, Stage::Reading, total_bytes);
    let one = |&(base, new): &(&Input, &Input)| {
        let load =
            |input| Loaded::of(input, &options.filter).inspect(|_| progress.advance(input.bytes));
        let (base, new) = rayon::join(|| load(base), || load(new));
        let base = base?;
        let new = new?;
        let rank = compare_rank(&base, &new, options.by);
        let warnings = [base.warnings, new.warnings].concat();
        Ok::<_, FileError>((rank, base.times.steps, new.times.steps, warnings))
    };
    let ranks: Vec<_> = pairs.par_iter().with_max_len(1).map(one).collect();
    drop(progress);
    let ranks: Vec<_> = ranks.into_iter().collect::<Result<_, _>>()?;

    let mut base_steps = RunSteps::default();
    let mut new_steps = RunSteps::default();
    for (mut rank, base, new, warnings) in ranks {
        all.fusion |= rank.fusion;
        all.naming_side = rank.naming_side;
        all.base.add(rank.base);
        all.new.add(rank.new);
        all.rows.append(&mut rank.rows);
        all.families.append(&mut rank.families);
        all.unmatched.append(&mut rank.unmatched);
        base_steps.merge(base);
        new_steps.merge(new);
        for warning in warnings {
            observer.warning(warning);
        }
    }
    all.steps = steps::compare(&base_steps, &new_steps, all.naming_side);
    all.mark_rows_beyond_chance();
    for rows in [&mut all.rows, &mut all.families] {
        rows.sort_by_key(|row| {
            let Change { verdict, change_ns, .. } = row.change;
            (verdict, !row.beyond_chance, Reverse(change_ns.unsigned_abs()))
        });
    }
    Ok(all)
}

/// Pairs equally many ranks in order, and otherwise by number.
fn pair_ranks<'a>(
    base: &'a [Input],
    new: &'a [Input],
    unmatched: &mut Vec<Unmatched>,
) -> Vec<(&'a Input, &'a Input)> {
    if base.len() == new.len() {
        return base.iter().zip(new).collect();
    }
    let partner = |input: &Input, others: &'a [Input]| {
        others.binary_search_by_key(&input.rank, |other| other.rank).ok().map(|at| &others[at])
    };
    for (side, own, others) in [(Side::Base, base, new), (Side::New, new, base)] {
        for input in own.iter().filter(|input| partner(input, others).is_none()) {
            unmatched.push(Unmatched::new(
                side,
                input.rank,
                "",
                &input.label.to_string(),
                Mismatch::NoSuchRank,
            ));
        }
    }
    base.iter().filter_map(|input| Some((input, partner(input, new)?))).collect()
}

fn compare_rank(base: &Loaded, new: &Loaded, by: CompareBy) -> Comparison {
    let mut out = match_rows(base, new, by);
    if by != CompareBy::Family && out.count(Verdict::InsufficientEvidence) > 0 {
        let families = match_rows(base, new, CompareBy::Family).rows;
        out.families = families_that_say_more(families, &out.rows);
    }
    out
}

/// The families that pool several rows, of which one has too few launches for a verdict.
fn families_that_say_more(
    mut families: Vec<ComparedRow>,
    rows: &[ComparedRow],
) -> Vec<ComparedRow> {
    let key = |row: &ComparedRow| (row.model.clone(), row.family.clone(), row.shapes.clone());
    let mut members = BTreeMap::<_, Vec<Change>>::new();
    for row in rows {
        members.entry(key(row)).or_default().push(row.change);
    }
    families.retain(|family| {
        let members = members.get(&key(family)).map_or(&[][..], Vec::as_slice);
        let pools_several = members.iter().all(|it| it.new.count < family.change.new.count);
        let lacks_evidence = members.iter().any(|it| it.verdict == Verdict::InsufficientEvidence);
        family.certainty.is_some() && pools_several && lacks_evidence
    });
    families
}

fn match_rows(base: &Loaded, new: &Loaded, by: CompareBy) -> Comparison {
    let mut out =
        Comparison { base: base.times.evidence, new: new.times.evidence, ..Comparison::empty() };
    let (unfused, fused, side) = match (base.unfused(), new.unfused()) {
        (Some(unfused), None) => (unfused, new, Side::New),
        (None, Some(unfused)) => (unfused, base, Side::Base),
        _ => {
            structure::compare(&base.times, &new.times, by, &mut out);
            return out;
        }
    };
    out.fusion = true;
    out.naming_side = side;
    fusion::compare(unfused, &fused.fused(), side, by, &mut out);
    out
}

fn distribution(times_ns: impl IntoIterator<Item = u64>) -> Distribution {
    let mut distribution = Distribution::default();
    for ns in times_ns {
        distribution.add(ns);
    }
    distribution
}
