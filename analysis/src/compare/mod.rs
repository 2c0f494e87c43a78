//! Verdicts on a change: one run against another, or fusion off against fusion on.

mod fusion;
mod gate;
mod mismatch;
mod rank;
mod result;
mod structure;
#[cfg(test)]
mod tests;
mod verdict;

use std::cmp::Reverse;

use rayon::prelude::*;
pub use result::{
    ChangeCause, ChangeCauseKind, ComparedRow, Comparison, Evidence, NodeChange, Replaced, Shift,
    Side, Unmatched,
};
use skprof_formats::data::FileError;
pub use verdict::{Change, ComparedTimes, Verdict};

use self::fusion::Fused;
pub use self::gate::Gate;
use self::mismatch::Mismatch;
use self::rank::RankTimes;
use crate::input::{Contents, Input, TaskList, parallel};
use crate::measure::Distribution;
use crate::observer::Progress;
use crate::{Observer, Stage, Warning, WarningKind};

/// What [`Run::compare_with_base`](crate::Run::compare_with_base) is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompareOptions {
    /// What gets a verdict of its own. By default, each superkernel.
    pub by: CompareBy,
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
    by: CompareBy,
    observer: &dyn Observer,
) -> Result<Comparison, FileError> {
    let mut all = Comparison::empty();
    let pairs = pair_ranks(base, new, &mut all.unmatched);
    let total_bytes = parallel::total_bytes(base) + parallel::total_bytes(new);
    let progress = Progress::begin(observer, Stage::Reading, total_bytes);
    let one = |&(base, new): &(&Input, &Input)| {
        let load = |input| Loaded::of(input).inspect(|loaded| progress.advance(loaded.input.bytes));
        let (base, new) = rayon::join(|| load(base), || load(new));
        let base = base?;
        let new = new?;
        let warnings = [&base.warnings[..], &new.warnings].concat();
        Ok::<_, FileError>((compare_rank(base, new, by)?, warnings))
    };
    let ranks: Vec<_> = pairs.par_iter().with_max_len(1).map(one).collect();
    drop(progress);
    let ranks: Vec<_> = ranks.into_iter().collect::<Result<_, _>>()?;
    for (mut rank, warnings) in ranks {
        all.fusion |= rank.fusion;
        all.base.add(rank.base);
        all.new.add(rank.new);
        all.rows.append(&mut rank.rows);
        all.unmatched.append(&mut rank.unmatched);
        for warning in warnings {
            observer.warning(warning);
        }
    }
    all.rows.sort_by_key(|row| (row.change.verdict, Reverse(row.change.change_ns.unsigned_abs())));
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

/// One side of one rank.
struct Loaded<'a> {
    input: &'a Input,
    data: Data,
    warnings: Vec<Warning>,
}

enum Data {
    Recorded(RankTimes),
    Tasks(Box<TaskList>),
}

impl<'a> Loaded<'a> {
    fn of(input: &'a Input) -> Result<Self, FileError> {
        let contents = input.contents()?;
        let warnings = &contents.warnings;
        let warnings =
            warnings.iter().map(|it| Warning::about(WarningKind::Input, &input.path, it)).collect();
        let data = match contents {
            Contents::Tasks(tasks) => Data::Tasks(tasks.into()),
            records => Data::Recorded(RankTimes::of(&records, input.rank)?),
        };
        Ok(Self { input, data, warnings })
    }

    fn evidence(&self) -> Evidence {
        match &self.data {
            Data::Recorded(run) => run.evidence,
            Data::Tasks(tasks) => Evidence {
                complete: !tasks.table.cut && tasks.table.skipped == 0,
                launches: tasks.table.kernels.len() as u64,
                partial_launches: 0,
            },
        }
    }

    /// Whether it is a table of the profiler without superkernels.
    fn is_unfused(&self) -> bool {
        match &self.data {
            Data::Tasks(tasks) => !tasks.table.kernels.iter().any(|row| row.is_superkernel),
            Data::Recorded(_) => false,
        }
    }

    fn into_fused(self) -> Fused {
        match self.data {
            Data::Recorded(run) => Fused::of_rank(run),
            Data::Tasks(tasks) => Fused::of_tasks(&tasks, self.input.rank),
        }
    }

    fn into_times(self) -> Result<RankTimes, FileError> {
        match self.data {
            Data::Recorded(run) => Ok(run),
            Data::Tasks(tasks) => RankTimes::of(&Contents::Tasks(*tasks), self.input.rank),
        }
    }
}

fn compare_rank(base: Loaded<'_>, new: Loaded<'_>, by: CompareBy) -> Result<Comparison, FileError> {
    let mut out = Comparison { base: base.evidence(), new: new.evidence(), ..Comparison::empty() };
    out.fusion = base.is_unfused() != new.is_unfused();
    match (&base.data, &new.data) {
        (Data::Tasks(off), _) if out.fusion && base.is_unfused() => {
            fusion::compare(off, &new.into_fused(), Side::New, by, &mut out)
        }
        (_, Data::Tasks(off)) if out.fusion => {
            fusion::compare(off, &base.into_fused(), Side::Base, by, &mut out)
        }
        _ => structure::compare(&base.into_times()?, &new.into_times()?, by, &mut out),
    }
    Ok(out)
}

fn distribution(times_ns: impl IntoIterator<Item = u64>) -> Distribution {
    let mut distribution = Distribution::default();
    for ns in times_ns {
        distribution.add(ns);
    }
    distribution
}
