//! The summary as `--json` prints it. Every field here is a promise: add, but never rename.

use serde::Serialize;

use super::{FindingFacts, LossCause};
use crate::measure::{Distribution, LaunchId};

/// What a run's launches add up to, over all its ranks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Raised if a field ever changes its meaning.
    pub version: u32,
    /// What is launched.
    pub level: Level,
    /// The records of the recordings that were read, whatever the filters.
    pub records: u64,
    /// Those recordings lost nothing and hold no partial launch.
    pub complete: bool,
    /// The complete launches that pass the filters.
    pub launches: u64,
    /// The partial ones.
    pub partial_launches: u64,
    /// The sum of the complete launches' times, which shares are of.
    pub total_ns: u64,
    /// Some percentiles are estimates, within 0.1%.
    pub estimated: bool,
    /// Every way in which a rank's recording is not complete.
    pub losses: Vec<Loss>,
    /// What is worth a look, the most at stake first.
    pub findings: Vec<Finding>,
    /// The steps of each model, in order of id.
    pub models: Vec<ModelRow>,
    /// The costliest first.
    pub families: Vec<FamilyRow>,
    /// In order of id, then of model.
    pub superkernels: Vec<SuperkernelRow>,
    /// The costliest first.
    pub operators: Vec<GroupRow>,
    /// The launches that exceed their own median most, the slowest first.
    pub slowest: Vec<SlowRow>,
    /// The recordings that were read, in order of rank.
    pub ranks: Vec<RankRow>,
    /// Who is waited for, if several ranks ran collectives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collectives: Option<Collectives>,
    /// The launch times in each host range, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranges: Option<Vec<GroupRow>>,
    /// The launch that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchDetail>,
}

impl Summary {
    /// The name of the family with this id.
    pub fn family_name<'a>(&'a self, id: &'a str) -> &'a str {
        self.families.iter().find(|family| family.id == id).map_or(id, |family| &family.name)
    }
}

/// What a summary's launches are launches of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// Superkernels, whose nodes and cores are known.
    Superkernel,
    /// The rows of the profiler's CSV, which says nothing about cores.
    Kernel,
}

impl Level {
    /// Its name, as in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Superkernel => "superkernel",
            Self::Kernel => "kernel",
        }
    }
}

/// Statistics of some times. Without any, all but the total are null.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Times {
    /// Their sum.
    pub total_ns: u64,
    /// The shortest.
    pub min_ns: Option<u64>,
    /// The median.
    pub p50_ns: Option<f64>,
    /// The 90th percentile.
    pub p90_ns: Option<f64>,
    /// The 99th percentile.
    pub p99_ns: Option<f64>,
    /// The longest.
    pub max_ns: Option<u64>,
}

/// Drops the noise of floating point: interpolation at these percentiles gives hundredths.
pub(super) fn tidy(ns: f64) -> f64 {
    (ns * 100.0).round() / 100.0
}

impl Times {
    pub(super) fn of(times: &Distribution) -> Self {
        let [p50_ns, p90_ns, p99_ns] = [0.5, 0.9, 0.99].map(|q| times.quantile(q).map(tidy));
        let (total_ns, min_ns, max_ns) = (times.total_ns(), times.min_ns(), times.max_ns());
        Self { total_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns }
    }
}

/// One way in which one rank's recording is not complete.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The rank.
    pub rank: u32,
    /// Why.
    pub cause: LossCause,
    /// What was lost and where, in words.
    pub message: String,
    /// What to do next time; empty if nothing would help.
    pub remedy: String,
    /// When it first happened, from the start of the recording.
    pub from_ns: Option<u64>,
    /// The cores that lost records; empty if it is not a matter of cores.
    pub cores: Vec<u16>,
    /// The records that are missing; null if nobody can know.
    pub lost_records: Option<u64>,
    /// The slot size that the remedy names, if it names one. It is not in the JSON.
    #[serde(skip)]
    pub suggested_slot_kib: Option<u32>,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// One launch lies far outside its superkernel's spread.
    Outlier,
    /// Nothing runs for a good part of each launch.
    LongWait,
    /// One core usually ends last, and holds the others up.
    Straggler,
    /// A node runs alone on few of the cores.
    IdleCores,
    /// Cube and Vector nodes take turns.
    NoOverlap,
    /// A rank is slower than the median rank.
    SlowRank,
    /// The other ranks wait for one at most collectives.
    LateRank,
}

/// Something worth a look, and where to look.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of thing it is.
    pub kind: FindingKind,
    /// The most that mending it could save a rank, over the launches that were read.
    pub stake_ns: u64,
    /// What it is, in one line.
    pub title: String,
    /// The numbers behind it, in a sentence.
    pub evidence: String,
    /// Where to look.
    #[serde(flatten)]
    pub place: FindingPlace,
    /// The numbers that the words are made from. They are not in the JSON.
    #[serde(skip)]
    pub facts: FindingFacts,
}

/// Where a [`Finding`] points. Each kind fills the fields that apply to it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FindingPlace {
    /// The family's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// Of several superkernels, the one with the most at stake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superkernel: Option<u32>,
    /// The model's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The node's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<u32>,
    /// The node's operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchId>,
    /// The rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core: Option<u16>,
}

/// A model's steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelRow {
    /// The model's id.
    pub model: String,
    /// The most steps that a rank has, whole or not.
    pub steps: u64,
    /// The steps of all ranks that have the usual launches, all complete. Only they are timed.
    pub whole_steps: u64,
    /// The launches in a usual step.
    pub launches_per_step: u64,
    /// The share of those steps in which a launch was running.
    pub busy_share: f64,
    /// From a step's first start to its last end.
    #[serde(flatten)]
    pub times: Times,
}

/// What a family and a superkernel both have.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The complete launches, which all else here is of.
    pub launches: u64,
    /// The launches that were left out.
    pub partial_launches: u64,
    /// Their share of [`Summary::total_ns`].
    pub share: f64,
    /// The launch times.
    #[serde(flatten)]
    pub times: Times,
    /// The total time in which one node ran on Cube while another ran on Vector.
    pub overlap_ns: u64,
    /// The sum of the waits after the last node.
    pub tail_ns: u64,
    /// The most blocks that it had on Cube cores.
    pub cube_blocks: u8,
    /// The most blocks that it had on Vector cores.
    pub vector_blocks: u8,
    /// In order of id. In a family the id is the position.
    pub nodes: Vec<NodeRow>,
}

/// Superkernels with the same sequence of operators.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FamilyRow {
    /// Eight hex digits, the same in every run.
    pub id: String,
    /// Its operators, as in `GroupedMatmul*2+SwiGlu`.
    pub name: String,
    /// How many superkernels it has.
    pub superkernels: u64,
    /// Their launches.
    #[serde(flatten)]
    pub stats: Stats,
    /// The launch times themselves, for drawing.
    #[serde(skip)]
    pub(crate) distribution: Distribution,
}

/// One superkernel of one model, on all ranks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SuperkernelRow {
    /// The model's id.
    pub model: String,
    /// Its scope id.
    pub id: u32,
    /// Its name, as the compiler gave it.
    pub name: String,
    /// That without hashes and process ids.
    pub short_name: String,
    /// Its family's id.
    pub family: String,
    /// Its launches.
    #[serde(flatten)]
    pub stats: Stats,
}

/// One node, over the complete launches of a superkernel or a family.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeRow {
    /// Its id, or in a family its position.
    pub id: u32,
    /// The node's operator.
    pub operator: String,
    /// Its kernel's name.
    pub name: String,
    /// The launches in which it ran.
    pub launches: u64,
    /// The node times.
    #[serde(flatten)]
    pub times: Times,
    /// The waits before it.
    pub wait: Times,
    /// The total overlap within its time.
    pub overlap_ns: u64,
    /// Its part on Cube cores, if it has one.
    pub cube: Option<CoreKindRow>,
    /// Its part on Vector cores, if it has one.
    pub vector: Option<CoreKindRow>,
    /// As in `BF16[16,6144]`. Empty unless the compiler gave shapes, and a family agrees on them.
    pub inputs: Vec<String>,
    /// Its outputs, likewise.
    pub outputs: Vec<String>,
}

/// A node on one kind of core.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoreKindRow {
    /// The most blocks that it had.
    pub blocks: u8,
    /// The longest block's time over the mean block's, averaged over launches.
    pub imbalance: f64,
    /// The core that ended last most often.
    pub straggler: u16,
    /// The share of launches in which that core did.
    pub straggler_share: f64,
}

/// The node times of an operator, or the launch times in a host range.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupRow {
    /// The operator or the range.
    pub name: String,
    /// How many times there are.
    pub count: u64,
    /// Their share of [`Summary::total_ns`].
    pub share: f64,
    /// The times.
    #[serde(flatten)]
    pub times: Times,
}

/// A launch that took longer than is usual for its superkernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowRow {
    /// The launch.
    pub launch: LaunchId,
    /// The model's id.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: u32,
    /// Its family's id.
    pub family: String,
    /// The step of its model, from 1.
    pub step: u32,
    /// The launch time.
    pub duration_ns: u64,
    /// Of its superkernel on its rank, whatever steps, windows or time were chosen.
    pub median_ns: f64,
    /// Its time less that median.
    pub excess_ns: f64,
    /// The node or wait that grew most.
    pub cause: Option<CauseRow>,
}

/// The part of a slow launch that grew most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CauseRow {
    /// The node's id.
    pub node: u32,
    /// The node's operator.
    pub operator: String,
    /// It is the wait before the node, and not the node.
    pub wait: bool,
    /// Its time less its median.
    pub excess_ns: f64,
}

impl CauseRow {
    /// The node or the wait, in words.
    pub fn describe(&self) -> String {
        format!("{}{}", if self.wait { "the wait before " } else { "" }, self.operator)
    }
}

/// One device's recording.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankRow {
    /// Its number.
    pub rank: u32,
    /// The rank and, unless the files state it, where it came from.
    pub label: String,
    /// The part of the label that says where it came from.
    #[serde(skip)]
    pub(crate) origin: Option<String>,
    /// The file that was read.
    pub file: String,
    /// The machine, if the file says.
    pub host: Option<String>,
    /// The device's id.
    pub device: i32,
    /// The chip, if it is known.
    pub soc: Option<String>,
    /// Its records, whatever the filters.
    pub records: u64,
    /// It lost nothing and holds no partial launch.
    pub complete: bool,
    /// Its complete launches that pass the filters.
    pub launches: u64,
    /// The partial ones.
    pub partial_launches: u64,
    /// The sum of the complete launches' times.
    pub total_ns: u64,
    /// From the recording's first start to its last end.
    pub span_ns: u64,
    /// The time that its typical launches take beyond the median rank's.
    pub excess_ns: f64,
    /// The family with most of that.
    pub slow_family: Option<String>,
    /// Empty if there is one rank.
    pub families: Vec<RankFamily>,
    /// Its superkernels' medians by model index and scope id, for drawing.
    #[serde(skip)]
    pub(crate) medians_ns: Vec<((u16, u32), u64)>,
}

/// One family on one rank, against the median rank.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankFamily {
    /// The family's id.
    pub family: String,
    /// Its complete launches on this rank.
    pub launches: u64,
    /// The mean of its superkernels' medians.
    pub typical_ns: f64,
    /// That over the median rank's.
    pub ratio: f64,
}

/// Who is waited for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Collectives {
    /// The clock and its error bound, in words.
    pub clock: String,
    /// The most that two ranks' times are off; null without anchors, and then no rows follow.
    pub error_ns: Option<u64>,
    /// The ranks that have anchors and were compared.
    pub ranks: Vec<u32>,
    /// Only the first part of a long recording was compared.
    pub sampled: bool,
    /// Occurrences that were not found on every rank, and are in no row.
    pub unmatched: u64,
    /// The largest total lag first.
    pub rows: Vec<CollectiveRow>,
}

/// One collective of a graph, over its occurrences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CollectiveRow {
    /// As on the first rank.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: u32,
    /// The node's id.
    pub node: u32,
    /// The node's operator.
    pub operator: String,
    /// The occurrences that were found on every rank.
    pub count: u64,
    /// The rank that arrived last most often.
    pub last_rank: u32,
    /// The share of occurrences in which it did.
    pub last_share: f64,
    /// The last arrival less the median of the others.
    pub lag: Times,
    /// The rank that had the largest lag.
    pub max_lag_rank: u32,
}

/// One launch, node by node. Times count from its start.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchDetail {
    /// The launch.
    pub id: LaunchId,
    /// The model's id.
    pub model: String,
    /// The superkernel's scope id.
    pub superkernel: u32,
    /// Its superkernel's name.
    pub name: String,
    /// The step of its model, from 1.
    pub step: u32,
    /// Every block is there and no gap cuts it.
    pub complete: bool,
    /// The launch time.
    pub duration_ns: u64,
    /// The time in which one node ran on Cube while another ran on Vector.
    pub overlap_ns: u64,
    /// The wait after the last node.
    pub tail_ns: u64,
    /// In order of start.
    pub nodes: Vec<NodeDetail>,
}

/// One node in one launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeDetail {
    /// The node's id.
    pub id: u32,
    /// The node's operator.
    pub operator: String,
    /// Its earliest start, from the start of the launch.
    pub start_ns: u64,
    /// The node time.
    pub duration_ns: u64,
    /// The time just before it that no node covers.
    pub wait_ns: u64,
    /// The overlap within its time.
    pub overlap_ns: u64,
    /// Its part on Cube cores, if it has one.
    pub cube: Option<CoreKindDetail>,
    /// Its part on Vector cores, if it has one.
    pub vector: Option<CoreKindDetail>,
}

/// One node on one kind of core, in one launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoreKindDetail {
    /// Its earliest start, from the start of the launch.
    pub start_ns: u64,
    /// From that to its latest end.
    pub duration_ns: u64,
    /// The blocks that were recorded.
    pub blocks: u32,
    /// The longest block's time over the mean.
    pub imbalance: f64,
    /// The core that ended last; `None` for a row of the profiler's CSV.
    pub straggler: Option<u16>,
}
