//! One model's period over the run, in a bounded number of columns.
//!
//! A column holds the steps whose numbers differ only in their lowest bits. So two sets of columns
//! can always be added up: the finer one is made as coarse as the other.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Rank;
use crate::steps::Step;

const MOST_COLUMNS: u64 = 256;

#[derive(Clone, Default)]
pub struct Periods {
    /// The bits of a step's number that do not choose its column.
    shift: u32,
    columns: BTreeMap<u64, Column>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Column {
    first_step: u32,
    last_step: u32,
    /// Of the whole steps.
    shortest_ns: Option<u64>,
    longest: Option<Timed>,
    /// The longest step that is not whole.
    left_out: Option<Timed>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Timed {
    /// The period or, without one, the step time.
    ns: u64,
    has_period: bool,
    rank: Rank,
    step: u32,
}

impl Column {
    fn merge(&mut self, other: Self) {
        self.first_step = self.first_step.min(other.first_step);
        self.last_step = self.last_step.max(other.last_step);
        self.shortest_ns = self.shortest_ns.into_iter().chain(other.shortest_ns).min();
        self.longest = self.longest.max(other.longest);
        self.left_out = self.left_out.max(other.left_out);
    }
}

impl Periods {
    /// Takes a step for whole.
    pub fn add(&mut self, step: &Step) {
        let ns = step.period_ns.unwrap_or(step.span.duration_ns());
        let has_period = step.period_ns.is_some();
        self.add_column(Column {
            first_step: step.number,
            last_step: step.number,
            shortest_ns: Some(ns),
            longest: Some(Timed { ns, has_period, rank: step.rank, step: step.number }),
            left_out: None,
        });
    }

    /// Says that none of its steps is whole after all.
    pub fn leave_out(&mut self) {
        for column in self.columns.values_mut() {
            column.left_out = column.left_out.max(column.longest.take());
            column.shortest_ns = None;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        while self.shift < other.shift {
            self.coarsen();
        }
        for &column in other.columns.values() {
            self.add_column(column);
        }
    }

    pub fn columns(&self) -> Vec<Column> {
        self.columns.values().copied().collect()
    }

    fn add_column(&mut self, column: Column) {
        self.put(column);
        while self.width() > MOST_COLUMNS {
            self.coarsen();
        }
    }

    fn put(&mut self, column: Column) {
        let place = u64::from(column.first_step) >> self.shift;
        self.columns.entry(place).and_modify(|ours| ours.merge(column)).or_insert(column);
    }

    /// From its first column to its last, the empty ones included.
    fn width(&self) -> u64 {
        let ends = self.columns.first_key_value().zip(self.columns.last_key_value());
        ends.map_or(0, |((first, _), (last, _))| last - first + 1)
    }

    fn coarsen(&mut self) {
        self.shift += 1;
        for column in std::mem::take(&mut self.columns).into_values() {
            self.put(column);
        }
    }
}

#[cfg(test)]
mod tests {
    use skprof_formats::data::{ModelIndex, Span};

    use super::*;
    use crate::steps::Wholeness;

    fn periods(rank: u32, steps: u32, period_ns: impl Fn(u32) -> u64) -> Periods {
        let mut periods = Periods::default();
        for number in 1..=steps {
            periods.add(&Step {
                rank: Rank(rank),
                model: ModelIndex(0),
                number,
                span: Span::default(),
                period_ns: Some(period_ns(number)),
                budget: Default::default(),
                size: Default::default(),
                wholeness: Wholeness::Whole,
            });
        }
        periods
    }

    #[test]
    fn one_long_step_among_many_keeps_its_name_when_ranks_are_added_up() {
        let mut all = periods(0, 100, |_| 10);
        all.merge(&periods(1, 100_000, |number| if number == 77_777 { 900 } else { 20 }));
        let mut partial = periods(2, 3, |_| 5_000);
        partial.leave_out();
        all.merge(&partial);

        let columns = all.columns();
        assert!((129..=256).contains(&columns.len()));
        assert!(columns.windows(2).all(|pair| pair[0].last_step + 1 == pair[1].first_step));
        let longest = columns.iter().filter_map(|it| it.longest).max().unwrap();
        assert_eq!((longest.ns, longest.rank, longest.step), (900, Rank(1), 77_777));
        assert_eq!(columns[0].shortest_ns, Some(10));
        assert_eq!(columns[0].left_out.map(|it| it.rank), Some(Rank(2)));
    }
}
