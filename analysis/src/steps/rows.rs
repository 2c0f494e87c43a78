//! Which step each of the profiler's rows is in.
//!
//! A server loads weights, replays graph 48, runs a prompt outside any graph, and replays again:
//!
//! ```text
//! rows               Fill Fill [ replay of 48 ] Sample   Mm Add Sample   [ replay of 48 ] Sample
//!
//! without Step Id    '-setup-' '--48, step 1--' '----eager, step 1---'   '--48, step 2--' eager, 2
//!
//! Step Id            7    7      7 ............ 7        8  8   8          9 ............ 9
//! with it            '-setup-' '------48, step 7-----'   eager, step 8   '------48, step 9-----'
//! ```
//!
//! The profiler's own steps outrank ours, and hold all that ran in them. Without them each replay
//! is a step. Each stretch of other work between two steps is an interlude: a step that gives no
//! token. A file with neither graphs nor `Step Id` is cut where its kernels repeat.
//!
//! Set-up is in no step, and comes only at the start. It is what runs before the profiler's first
//! step, and what runs before the first replay and never again, unless that is a step of its own.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{DeviceTime, Span};

use super::replays::{self, Replay};
use super::step_ids::{self, StepIds};
use super::{Wholeness, eager};
use crate::input::{Forms, Kernel, KernelTable};

/// Whose step a row is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// The steps of work outside any graph.
    Eager,
    /// The stretches of such work that lie between steps.
    Interlude,
    /// The steps of the graph with this `Model ID`; `None` in a file without them.
    Graph(Option<u32>),
    /// No step.
    Setup,
}

/// What is known of a step before its tasks stream by.
#[derive(Clone, Copy, Debug)]
pub struct RowStep {
    pub tasks: u64,
    pub wholeness: Wholeness,
    /// It is only the work between two steps, and gives no token of its own.
    pub is_interlude: bool,
}

/// The steps of one device's rows.
#[derive(Clone)]
pub struct RowSteps {
    /// For each row, the owner and the number of its step, if it is in one.
    of_row: Vec<Option<(Owner, u32)>>,
    pub ids: StepIds,
    /// In order of start.
    pub replays: Vec<Replay>,
    steps: FxHashMap<(Owner, u32), RowStep>,
}

/// One device's rows, in order of start.
pub(super) struct Rows<'a> {
    pub all: &'a [Kernel],
    pub forms: &'a Forms,
    pub has_models: bool,
}

impl Rows<'_> {
    pub fn span(&self, at: usize) -> Span {
        Span { start: self.all[at].start, end: self.all[at].end }
    }

    pub fn span_of(&self, rows: &[usize]) -> Span {
        rows.iter().map(|&at| self.span(at)).reduce(Span::union).unwrap_or_default()
    }

    /// The `Step Id` of a replay's first row that has one.
    fn step_id_of(&self, replay: &Replay) -> Option<u32> {
        replay.rows.iter().find_map(|&(at, _)| self.all[at].step)
    }
}

impl RowSteps {
    pub fn of(table: &KernelTable, forms: &Forms) -> Self {
        let rows = &Rows { all: &table.kernels, forms, has_models: table.has_models };
        let replays = replays::find(rows);
        let mut this = Self {
            of_row: vec![None; rows.all.len()],
            ids: StepIds::of(rows.all),
            replays: Vec::new(),
            steps: FxHashMap::default(),
        };
        if replays.is_empty() && this.ids.is_empty() {
            this.count_repeats(rows);
            return this;
        }

        this.number_replays(rows, &replays);
        let outside: Vec<usize> =
            (0..rows.all.len()).filter(|&at| this.of_row[at].is_none()).collect();
        let after_setup = &outside[setup_rows(rows, &outside, &replays)..];
        let between = this.follow_step_ids(rows, after_setup, &replays);
        this.number_interludes(rows, &between);
        this.replays = replays;
        this
    }

    /// The number of a row's step; `None` for set-up.
    pub fn number(&self, at: usize) -> Option<u32> {
        self.of_row[at].map(|(_, number)| number)
    }

    pub fn owner(&self, at: usize) -> Owner {
        self.of_row[at].map_or(Owner::Setup, |(owner, _)| owner)
    }

    /// All that own a row.
    pub fn owners(&self) -> BTreeSet<Owner> {
        let mut owners: BTreeSet<Owner> = self.steps.keys().map(|&(owner, _)| owner).collect();
        if self.of_row.contains(&None) {
            owners.insert(Owner::Setup);
        }
        owners
    }

    pub fn step(&self, owner: Owner, number: u32) -> Option<RowStep> {
        self.steps.get(&(owner, number)).copied()
    }

    /// Takes each step for a replay. That is for a file that cannot say whether it ran a graph.
    pub fn steps_as_replays(&self, table: &KernelTable, forms: &Forms) -> Vec<Replay> {
        let rows = &Rows { all: &table.kernels, forms, has_models: table.has_models };
        let mut steps = BTreeMap::<u32, Vec<usize>>::new();
        for (at, &step) in self.of_row.iter().enumerate() {
            if let Some((Owner::Eager | Owner::Graph(_), number)) = step {
                steps.entry(number).or_default().push(at);
            }
        }
        let usual_size = replays::usual_size(steps.values().map(Vec::len).collect());
        steps.into_values().map(|step| replays::of_step(rows, step, usual_size)).collect()
    }

    fn assign(&mut self, rows: impl IntoIterator<Item = usize>, step: (Owner, u32), like: RowStep) {
        for at in rows {
            self.of_row[at] = Some(step);
            let known = self.steps.entry(step).or_insert(like);
            known.tasks += 1;
            if like.wholeness == Wholeness::Partial {
                known.wholeness = Wholeness::Partial;
            }
        }
    }

    /// A replay goes by the `Step Id` of its first row that has one. Others are counted, from past
    /// the last `Step Id`.
    fn number_replays(&mut self, rows: &Rows<'_>, replays: &[Replay]) {
        let mut graphs = BTreeMap::<Option<u32>, Vec<&Replay>>::new();
        for replay in replays {
            graphs.entry(replay.graph).or_default().push(replay);
        }
        for replays in graphs.values() {
            self.number_replays_of_graph(rows, replays);
        }
    }

    fn number_replays_of_graph(&mut self, rows: &Rows<'_>, replays: &[&Replay]) {
        let ids: Vec<_> = replays.iter().map(|replay| rows.step_id_of(replay)).collect();
        let mut count = self.ids.last();
        for (nth, replay) in replays.iter().enumerate() {
            let (number, is_whole) = match ids[nth] {
                // The profiler's word holds, but for a replay that profiling has cut short.
                Some(id) => (id, !(replay.lacks_tasks() && self.is_at_an_edge(&ids, nth))),
                None => {
                    count = count.saturating_add(1);
                    (count, replay.is_whole())
                }
            };
            let like = RowStep::new(if is_whole { Wholeness::Whole } else { Wholeness::Partial });
            // The profiler may draw its line through a replay.
            for part in replay.rows.chunk_by(|a, b| rows.all[a.0].step == rows.all[b.0].step) {
                let step = (Owner::Graph(replay.graph), rows.all[part[0].0].step.unwrap_or(number));
                self.assign(part.iter().map(|&(at, _)| at), step, like);
            }
        }
    }

    /// Whether profiling may have begun or ended in the `nth` of a graph's replays with these ids.
    fn is_at_an_edge(&self, ids: &[Option<u32>], nth: usize) -> bool {
        if nth == 0 || nth + 1 == ids.len() {
            return true;
        }
        let skips = |pair: &[Option<u32>]| match *pair {
            [Some(one), Some(next)] => self.ids.skips(one, next),
            _ => false,
        };
        ids[nth - 1..=nth + 1].windows(2).any(skips)
    }

    /// A row joins the graph that its step replayed last before it, or else first after it.
    /// Returns the rows that are in none of the profiler's steps.
    fn follow_step_ids(
        &mut self,
        rows: &Rows<'_>,
        outside: &[usize],
        replays: &[Replay],
    ) -> Vec<usize> {
        let mut by_step = FxHashMap::<Option<u32>, Vec<&Replay>>::default();
        for replay in replays {
            by_step.entry(rows.step_id_of(replay)).or_default().push(replay);
        }
        let ids = step_ids::filled(rows.all.iter().map(|row| row.step).collect());
        let mut between = Vec::new();
        for &at in outside {
            let Some(number) = ids[at] else {
                between.push(at);
                continue;
            };
            let owner = by_step.get(&Some(number)).map_or(Owner::Eager, |replays| {
                let next = replays.partition_point(|it| it.span.start <= rows.all[at].start);
                Owner::Graph(replays[next.saturating_sub(1)].graph)
            });
            self.assign([at], (owner, number), RowStep::new(Wholeness::Whole));
        }
        between
    }

    /// Interludes are counted, from past the last `Step Id`. Each lasts until a step begins.
    fn number_interludes(&mut self, rows: &Rows<'_>, between: &[usize]) {
        let starts = self.starts(rows);
        let next_step = |at: usize| starts.partition_point(|&start| start <= rows.all[at].start);
        let like = RowStep { is_interlude: true, ..RowStep::new(Wholeness::Whole) };
        let mut count = self.ids.last();
        for interlude in between.chunk_by(|&a, &b| next_step(a) == next_step(b)) {
            count = count.saturating_add(1);
            self.assign(interlude.iter().copied(), (Owner::Interlude, count), like);
        }
    }

    /// When each step so far begins, in order.
    fn starts(&self, rows: &Rows<'_>) -> Vec<DeviceTime> {
        let mut begun = FxHashSet::default();
        let mut starts = Vec::new();
        for (row, step) in rows.all.iter().zip(&self.of_row) {
            if let Some(step) = step
                && begun.insert(step)
            {
                starts.push(row.start);
            }
        }
        starts
    }

    fn count_repeats(&mut self, rows: &Rows<'_>) {
        let mut from = 0;
        for (number, length) in (1..).zip(eager::step_lengths(rows)) {
            let like = RowStep::new(Wholeness::IfOfUsualSize);
            self.assign(from..from + length, (Owner::Eager, number), like);
            from += length;
        }
    }
}

impl RowStep {
    fn new(wholeness: Wholeness) -> Self {
        Self { tasks: 0, wholeness, is_interlude: false }
    }
}

/// How many of the rows `outside` graphs are set-up. They are the first.
fn setup_rows(rows: &Rows<'_>, outside: &[usize], replays: &[Replay]) -> usize {
    let Some(first_stated) = rows.all.iter().position(|row| row.step.is_some()) else {
        return replays.first().map_or(0, |first| rows_that_never_return(rows, outside, first));
    };
    let first_replayed = replays.first().map_or(usize::MAX, |first| first.rows[0].0);
    let before_any_step = outside.partition_point(|&at| at < first_stated.min(first_replayed));

    // With one replay, nothing shows which part of the profiler's step would not come again.
    let [first, _, ..] = replays else { return before_any_step };
    let own_id = rows.step_id_of(first);
    let mut earlier_ids = rows.all[..first_replayed].iter().filter_map(|row| row.step);
    let follows_another_step = earlier_ids.any(|id| Some(id) != own_id);
    if follows_another_step {
        before_any_step
    } else {
        before_any_step.max(rows_that_never_return(rows, outside, first))
    }
}

/// The number of rows `outside` graphs before the `first` replay, up to the last whose kernel does
/// not run outside a graph later on.
fn rows_that_never_return(rows: &Rows<'_>, outside: &[usize], first: &Replay) -> usize {
    let before = outside.partition_point(|&at| rows.all[at].start < first.span.start);
    let name = |at: &usize| rows.forms.of(*at).name_number;
    let later: FxHashSet<u32> = outside[before..].iter().map(name).collect();
    outside[..before].iter().rposition(|at| !later.contains(&name(at))).map_or(0, |last| last + 1)
}
