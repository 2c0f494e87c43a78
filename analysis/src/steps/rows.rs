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
//! is a step, and so is each stretch of other work between two replays. Either way, what runs before
//! the first replay and never again is set-up, and in no step. A file with neither graphs nor
//! `Step Id` is cut where its kernels repeat.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::Span;

use super::replays::{self, Replay};
use super::{Wholeness, eager};
use crate::input::{Forms, Kernel, KernelTable};

/// Whose step a row is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// The steps of work outside any graph.
    Eager,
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
    /// It is only the work between two replays, and gives no token of its own.
    pub is_interlude: bool,
}

/// The steps of one device's rows.
pub struct RowSteps {
    /// For each row, its owner and the number of its step. Set-up has the number 0.
    pub of_row: Vec<(Owner, u32)>,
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
}

impl RowSteps {
    pub fn of(table: &KernelTable, forms: &Forms) -> Self {
        let rows = &Rows { all: &table.kernels, forms, has_models: table.has_models };
        let replays = replays::find(rows);
        let has_step_ids = rows.all.iter().any(|row| row.step.is_some());
        let of_row = vec![(Owner::Setup, 0); rows.all.len()];
        let mut this = Self { of_row, replays: Vec::new(), steps: FxHashMap::default() };

        this.number_replays(rows, &replays);
        let mut outside: Vec<usize> =
            (0..rows.all.len()).filter(|&at| this.of_row[at].0 == Owner::Setup).collect();
        // With one replay, nothing shows which part of the profiler's step would not come again.
        if replays.len() > usize::from(has_step_ids) {
            outside.drain(..setup_rows(rows, &outside, &replays[0]));
        }
        if has_step_ids {
            this.follow_step_ids(rows, &outside, &replays);
        } else if replays.is_empty() {
            this.count_repeats(rows);
        } else {
            this.number_interludes(rows, &outside, &replays);
        }
        this.replays = replays;
        this
    }

    pub fn step(&self, owner: Owner, number: u32) -> Option<RowStep> {
        self.steps.get(&(owner, number)).copied()
    }

    /// Takes each step for a replay. That is for a file that cannot say whether it ran a graph.
    pub fn steps_as_replays(&self, table: &KernelTable, forms: &Forms) -> Vec<Replay> {
        let rows = &Rows { all: &table.kernels, forms, has_models: table.has_models };
        let mut steps = BTreeMap::<u32, Vec<usize>>::new();
        for (at, &(owner, number)) in self.of_row.iter().enumerate() {
            if owner != Owner::Setup {
                steps.entry(number).or_default().push(at);
            }
        }
        let mut sizes: Vec<usize> = steps.values().map(Vec::len).collect();
        sizes.sort_unstable();
        let alike = sizes.chunk_by(|a, b| a == b);
        let usual = alike.max_by_key(|sizes| sizes.len() * sizes[0]).map(|sizes| sizes[0]);
        let replay = |step: Vec<usize>| {
            let is_whole = Some(step.len()) == usual;
            replays::of_step(rows, step, is_whole)
        };
        steps.into_values().map(replay).collect()
    }

    fn assign(&mut self, rows: impl IntoIterator<Item = usize>, step: (Owner, u32), like: RowStep) {
        let known = self.steps.entry(step).or_insert(like);
        for at in rows {
            self.of_row[at] = step;
            known.tasks += 1;
        }
    }

    /// A replay goes by the `Step Id` of its first row that has one. Others are counted, from past
    /// the last `Step Id`.
    fn number_replays(&mut self, rows: &Rows<'_>, replays: &[Replay]) {
        let last_step_id = rows.all.iter().filter_map(|row| row.step).max().unwrap_or(0);
        let mut counts = FxHashMap::<Option<u32>, u32>::default();
        for replay in replays {
            let own = || replay.rows.iter().map(|&(at, _)| at);
            let number = own().find_map(|at| rows.all[at].step).unwrap_or_else(|| {
                let count = counts.entry(replay.graph).or_insert(last_step_id);
                *count = count.saturating_add(1);
                *count
            });
            let is_stated = own().any(|at| rows.all[at].step.is_some());
            let is_whole = is_stated || replay.is_whole;
            let like = RowStep::new(if is_whole { Wholeness::Whole } else { Wholeness::Partial });
            // The profiler may draw its line through a replay.
            for part in replay.rows.chunk_by(|a, b| rows.all[a.0].step == rows.all[b.0].step) {
                let step = (Owner::Graph(replay.graph), rows.all[part[0].0].step.unwrap_or(number));
                self.assign(part.iter().map(|&(at, _)| at), step, like);
            }
        }
    }

    /// A row joins the graph that its step replayed last before it, or else first after it.
    fn follow_step_ids(&mut self, rows: &Rows<'_>, outside: &[usize], replays: &[Replay]) {
        let mut by_step = FxHashMap::<u32, Vec<&Replay>>::default();
        for replay in replays {
            by_step.entry(self.of_row[replay.rows[0].0].1).or_default().push(replay);
        }
        for &at in outside {
            let row = &rows.all[at];
            let Some(number) = row.step else { continue };
            let owner = by_step.get(&number).map_or(Owner::Eager, |replays| {
                let next = replays.partition_point(|replay| replay.span.start <= row.start);
                Owner::Graph(replays[next.saturating_sub(1)].graph)
            });
            self.assign([at], (owner, number), RowStep::new(Wholeness::Whole));
        }
    }

    fn number_interludes(&mut self, rows: &Rows<'_>, outside: &[usize], replays: &[Replay]) {
        let next_replay =
            |at: usize| replays.partition_point(|it| it.span.start <= rows.all[at].start);
        let interludes = outside.chunk_by(|&a, &b| next_replay(a) == next_replay(b));
        let like = RowStep { is_interlude: true, ..RowStep::new(Wholeness::Whole) };
        for (number, interlude) in (1..).zip(interludes) {
            self.assign(interlude.iter().copied(), (Owner::Eager, number), like);
        }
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

/// How many of the rows `outside` graphs are set-up: those before the `first` replay, up to the
/// last whose kernel does not run outside a graph later on.
fn setup_rows(rows: &Rows<'_>, outside: &[usize], first: &Replay) -> usize {
    let before = outside.partition_point(|&at| rows.all[at].start < first.span.start);
    let name = |at: &usize| rows.forms.of(*at).name_number;
    let later: FxHashSet<u32> = outside[before..].iter().map(name).collect();
    outside[..before].iter().rposition(|at| !later.contains(&name(at))).map_or(0, |last| last + 1)
}
