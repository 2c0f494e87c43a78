//! What a comparison finds. This is the schema of `skprof diff --json`.

use std::path::PathBuf;

use serde::Serialize;
use skprof_formats::data::{NodeId, Rank, ScopeId};

use super::{Certainty, Change, Mismatch, StepChange, Verdict};
use crate::Filter;

/// Two runs, side by side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// One run is not fused, and superkernels are set against the operators that they replaced.
    pub fusion: bool,
    /// The run before the change.
    pub base: Evidence,
    /// The run after it.
    pub new: Evidence,
    /// The step of each model that ran in both, the most pressing verdict first.
    pub steps: Vec<StepChange>,
    /// What matched: the most pressing verdict first, and within it the largest change.
    pub rows: Vec<ComparedRow>,
    /// Where rows have too few launches for a verdict, their family with its layers pooled.
    pub families: Vec<ComparedRow>,
    /// What did not match.
    pub unmatched: Vec<Unmatched>,
    /// What stands for each run in messages.
    #[serde(skip)]
    pub(crate) base_path: PathBuf,
    #[serde(skip)]
    pub(crate) new_path: PathBuf,
    #[serde(skip)]
    pub(super) filter: Filter,
    /// The run whose names and ids the rows have: the new one, unless only the base is fused.
    #[serde(skip)]
    pub(super) naming_side: Side,
    #[serde(skip)]
    pub(super) paired_ranks: usize,
    /// The ranks of both runs that were not read, or whose partner was not.
    #[serde(skip)]
    pub(crate) unread_ranks: usize,
}

impl Comparison {
    pub(super) fn empty() -> Self {
        Self {
            fusion: false,
            base: Evidence::NONE,
            new: Evidence::NONE,
            steps: Vec::new(),
            rows: Vec::new(),
            families: Vec::new(),
            unmatched: Vec::new(),
            base_path: PathBuf::new(),
            new_path: PathBuf::new(),
            filter: Filter::default(),
            naming_side: Side::New,
            paired_ranks: 0,
            unread_ranks: 0,
        }
    }

    /// The number of rows with this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.change.verdict == verdict).count()
    }
}

/// What one side rests on.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Nothing is known to be missing.
    pub complete: bool,
    /// Complete launches, or the rows of a CSV.
    pub launches: u64,
    /// Launches that were left out.
    pub partial_launches: u64,
}

impl Evidence {
    pub(super) const NONE: Self = Self { complete: true, launches: 0, partial_launches: 0 };

    pub(super) fn add(&mut self, other: Self) {
        self.complete &= other.complete;
        self.launches += other.launches;
        self.partial_launches += other.partial_launches;
    }
}

/// A superkernel, or a family of them, in both runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparedRow {
    /// The superkernel's name in the new run (or in the fused one), or the family's.
    pub name: String,
    /// Its operators.
    pub family: String,
    /// The tensors of one of the profiler's kernels, as in `BF16[16,64] -> BF16[16,8]`.
    pub shapes: Option<String>,
    /// The rank, in the same run as `name`.
    pub rank: Rank,
    /// The model's id, in the same run as `name`.
    pub model: String,
    /// The ids of its superkernels in the base run. A CSV has none.
    pub base_ids: Vec<ScopeId>,
    /// The same in the new run.
    pub new_ids: Vec<ScopeId>,
    /// The times and the verdict.
    #[serde(flatten)]
    pub change: Change,
    /// Where the true change lies, if each side has three launches.
    pub certainty: Option<Certainty>,
    /// Its verdict is a change, and one that noise would hardly give even among this many rows.
    pub beyond_chance: bool,
    /// The part that moved most in the direction of a `regressed` or `beneficial` verdict.
    pub cause: Option<ChangeCause>,
    /// Its nodes, where both runs have them.
    pub nodes: Vec<NodeChange>,
    /// What it replaced, where one run is not fused.
    pub replaced: Option<Replaced>,
    /// How often noise alone would give this one row so large a change.
    #[serde(skip)]
    pub(super) chance: f64,
    /// Its time in the steps of both runs.
    #[serde(skip)]
    pub(super) weight_ns: u64,
}

/// A node in both runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeChange {
    /// Its id in the new run.
    pub id: NodeId,
    /// Its operator.
    pub operator: String,
    /// Its node times and the verdict on them.
    #[serde(flatten)]
    pub change: Change,
    /// The waits before it.
    pub wait: Shift,
}

/// How a median moved.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The median in the base run.
    pub base_ns: u64,
    /// The new median minus that.
    pub change_ns: i64,
}

impl Shift {
    pub(super) fn of(change: Change) -> Self {
        Self { base_ns: change.base.p50_ns.unwrap_or(0), change_ns: change.change_ns }
    }
}

/// A part of a launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangeCause {
    /// Which kind of part.
    pub kind: ChangeCauseKind,
    /// The node's id in the new run; `None` for the tail.
    pub node: Option<NodeId>,
    /// The node's operator.
    pub operator: Option<String>,
    /// Its median in the base run.
    pub base_ns: u64,
    /// The change in its median.
    pub change_ns: i64,
}

/// The kinds of [`ChangeCause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeCauseKind {
    /// A node's time.
    Node,
    /// The wait before a node.
    Wait,
    /// The wait after the last node.
    Tail,
}

impl ChangeCause {
    /// The part in words, as in `wait before node 2 RmsNorm`.
    pub fn part(&self) -> String {
        let node = self.node.unwrap_or_default();
        let operator = self.operator.as_deref().unwrap_or("");
        match self.kind {
            ChangeCauseKind::Node => format!("node {node} {operator}"),
            ChangeCauseKind::Wait => format!("wait before node {node} {operator}"),
            ChangeCauseKind::Tail => "wait after the last node".into(),
        }
    }
}

/// The operators that a superkernel stands for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replaced {
    /// Their types, in order of start.
    pub operators: Vec<String>,
    /// The median of the sum of their times. Verdicts use the span from first to last.
    pub sum_p50_ns: u64,
    /// The fused time lies between their span and their sum: they overlapped, and now less so.
    pub lost_parallelism: bool,
}

/// One of the two runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The run before the change.
    Base,
    /// The run after it.
    New,
}

impl Side {
    pub(super) fn other(self) -> Self {
        if self == Self::Base { Self::New } else { Self::Base }
    }
}

/// Something with no counterpart.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unmatched {
    /// The run that has it.
    pub side: Side,
    /// Its rank.
    pub rank: Rank,
    /// Its model's id; empty for a whole rank.
    pub model: String,
    /// The name of the superkernel, kernel or rank.
    pub name: String,
    /// Why, in words.
    pub reason: String,
    #[serde(skip)]
    pub(super) mismatch: Mismatch,
    /// Its time in the steps of its run, as far as that is known.
    #[serde(skip)]
    pub(super) weight_ns: u64,
}

impl Unmatched {
    pub(super) fn new(side: Side, rank: Rank, model: &str, name: &str, mismatch: Mismatch) -> Self {
        let reason = mismatch.to_string();
        Self { side, rank, model: model.into(), name: name.into(), reason, mismatch, weight_ns: 0 }
    }
}
