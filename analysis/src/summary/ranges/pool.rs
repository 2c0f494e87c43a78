//! The ranges of each name, on one rank and on all.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::ProcessInfo;

use super::{Phase, RangeTally};
use crate::measure::Distribution;
use crate::summary::rows::{GroupRow, RangeTimes, Times};
use crate::summary::tabulator::Tabulator;

/// The name of the row for launches in no range.
const OUTSIDE: &str = "(outside any range)";
/// Names may all differ, as when each has a request's id. Only so many get a row of their own.
const MOST_NAMES: usize = 1 << 14;
const OTHERS: &str = "(ranges of further names)";

/// The ranges of one name.
#[derive(Default)]
pub struct NamedRange {
    pub launches: Distribution,
    /// Their own times.
    pub on_host: Distribution,
    /// What the name says of a server's step.
    pub phase: Phase,
    /// The tokens of those steps.
    pub tokens: f64,
}

/// A row for each of the first names, and one for all the others.
#[derive(Default)]
pub struct RangeRows {
    numbers: FxHashMap<Arc<str>, u32>,
    pub rows: Vec<(Arc<str>, NamedRange)>,
}

impl RangeRows {
    /// The place in `rows` of a name's row.
    pub fn number(&mut self, name: &Arc<str>) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        if self.rows.len() >= MOST_NAMES && **name != *OTHERS {
            return match self.numbers.get(OTHERS) {
                Some(&number) => number,
                None => self.number(&OTHERS.into()),
            };
        }
        let number = self.rows.len() as u32;
        self.numbers.insert(name.clone(), number);
        self.rows.push((name.clone(), NamedRange { phase: Phase::of(name), ..Default::default() }));
        number
    }

    pub fn of(&mut self, name: &Arc<str>) -> &mut NamedRange {
        let number = self.number(name);
        &mut self.rows[number as usize].1
    }
}

/// The ranges of all ranks.
#[derive(Default)]
pub struct RangePool {
    named: RangeRows,
    outside: Distribution,
    /// The run ids of the processes whose ranges have been timed.
    processes: BTreeSet<String>,
}

impl RangePool {
    pub fn add(&mut self, tally: RangeTally, process: &ProcessInfo) {
        // The captures of all devices of a process hold the same ranges.
        let is_new_process = process.run_id.clone().is_none_or(|id| self.processes.insert(id));
        self.outside.merge(&tally.outside);
        for (name, range) in tally.named.rows {
            let pooled = self.named.of(&name);
            pooled.launches.merge(&range.launches);
            if is_new_process {
                pooled.on_host.merge(&range.on_host);
                pooled.tokens += range.tokens;
            }
        }
    }

    /// The ranges whose names give a phase.
    pub fn of_phases(&self) -> impl Iterator<Item = &NamedRange> {
        self.named.rows.iter().map(|(_, range)| range).filter(|range| range.phase.is_known())
    }

    /// The costliest on the device first, and then on the host.
    pub fn rows(self, table: &mut Tabulator) -> Vec<GroupRow> {
        let mut ranges = self.named.rows;
        if self.outside.count() > 0 {
            ranges.push((
                OUTSIDE.into(),
                NamedRange { launches: self.outside, ..NamedRange::default() },
            ));
        }
        ranges.sort_by_cached_key(|(name, it)| {
            (Reverse((it.launches.total_ns(), it.on_host.total_ns())), name.clone())
        });
        let row = |(name, NamedRange { launches, on_host, .. }): (Arc<str>, NamedRange)| {
            table.estimated |= on_host.is_estimate();
            let host = RangeTimes { count: on_host.count(), times: Times::of(&on_host) };
            let host = Some(host).filter(|it| it.count > 0);
            GroupRow { host, ..table.group(name.to_string(), &launches) }
        };
        ranges.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn further_names_share_one_row_and_earlier_ones_keep_theirs() {
        let mut named = RangeRows::default();
        for number in (0..MOST_NAMES + 100).chain([0]) {
            named.of(&number.to_string().into()).on_host.add(1);
        }
        let count = |row: usize| (&*named.rows[row].0, named.rows[row].1.on_host.count());
        assert_eq!(named.rows.len(), MOST_NAMES + 1);
        assert_eq!([count(0), count(MOST_NAMES)], [("0", 2), (OTHERS, 100)]);
    }
}
