//! The summary as `--json` prints it. Every field here is a promise: add, but never rename.

use serde::Serialize;

use crate::analysis::{Distribution, LaunchId};

/// Everything that `summary` and `report` show.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Raised if a field ever changes its meaning.
    pub version: u32,
    /// What is launched: `superkernel`, or `kernel` in the profiler's CSV.
    pub level: &'static str,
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
    pub losses: Vec<Loss>,
    pub findings: Vec<Finding>,
    pub models: Vec<ModelRow>,
    /// The costliest first.
    pub families: Vec<FamilyRow>,
    /// In order of id, then of model.
    pub superkernels: Vec<SuperkernelRow>,
    /// The costliest first.
    pub operators: Vec<GroupRow>,
    pub slowest: Vec<SlowRow>,
    pub ranks: Vec<RankRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collectives: Option<Collectives>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranges: Option<Vec<GroupRow>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchDetail>,
}

impl Summary {
    /// The name of the family with this id.
    pub fn family_name<'a>(&'a self, id: &'a str) -> &'a str {
        self.families.iter().find(|family| family.id == id).map_or(id, |family| &family.name)
    }
}

/// Statistics of some times. Without any, all but the total are null.
#[derive(Clone, Debug, Serialize)]
pub struct Times {
    pub total_ns: u64,
    pub min_ns: Option<u64>,
    pub p50_ns: Option<f64>,
    pub p90_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    pub max_ns: Option<u64>,
}

/// Drops the noise of floating point: interpolation at these percentiles gives hundredths.
pub(super) fn tidy(ns: f64) -> f64 {
    (ns * 100.0).round() / 100.0
}

impl From<&Distribution> for Times {
    fn from(times: &Distribution) -> Self {
        let [p50_ns, p90_ns, p99_ns] = [0.5, 0.9, 0.99].map(|q| times.quantile(q).map(tidy));
        let (total_ns, min_ns, max_ns) = (times.total_ns(), times.min_ns(), times.max_ns());
        Self { total_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns }
    }
}

/// One way in which one rank's recording is not complete.
#[derive(Debug, Serialize)]
pub struct Loss {
    pub rank: u32,
    /// A gap's cause, `cut`, `slot_full_inferred` or `partial_launches`.
    pub cause: &'static str,
    pub message: String,
    pub remedy: String,
    /// When it first happened, from the start of the recording.
    pub from_ns: Option<u64>,
    pub cores: Vec<u16>,
    /// The records that are missing; null if nobody can know.
    pub lost_records: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Outlier,
    LongWait,
    Straggler,
    IdleCores,
    NoOverlap,
    SlowRank,
    LateRank,
}

/// Something worth a look, and where to look.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// The most that mending it could save a rank, over the launches that were read.
    pub stake_ns: u64,
    pub title: String,
    pub evidence: String,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// Of several superkernels, the one with the most at stake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superkernel: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core: Option<u16>,
}

/// A model's steps.
#[derive(Debug, Serialize)]
pub struct ModelRow {
    pub model: String,
    /// The most steps that a rank has, whole or not.
    pub steps: u64,
    /// The steps of all ranks that have the usual launches, all complete. Only they are timed.
    pub whole_steps: u64,
    pub launches_per_step: u64,
    /// The share of those steps in which a launch was running.
    pub busy_share: f64,
    /// From a step's first start to its last end.
    #[serde(flatten)]
    pub times: Times,
}

/// What a family and a superkernel both have.
#[derive(Clone, Debug, Serialize)]
pub struct Stats {
    pub launches: u64,
    pub partial_launches: u64,
    pub share: f64,
    #[serde(flatten)]
    pub times: Times,
    pub overlap_ns: u64,
    /// The sum of the waits after the last node.
    pub tail_ns: u64,
    pub cube_blocks: u8,
    pub vector_blocks: u8,
    /// In order of id. In a family the id is the position.
    pub nodes: Vec<NodeRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FamilyRow {
    pub id: String,
    pub name: String,
    pub superkernels: u64,
    #[serde(flatten)]
    pub stats: Stats,
    /// The launch times themselves, for drawing.
    #[serde(skip)]
    pub distribution: Distribution,
}

#[derive(Clone, Debug, Serialize)]
pub struct SuperkernelRow {
    pub model: String,
    pub id: u32,
    pub name: String,
    pub short_name: String,
    pub family: String,
    #[serde(flatten)]
    pub stats: Stats,
}

#[derive(Clone, Debug, Serialize)]
pub struct NodeRow {
    pub id: u32,
    pub operator: String,
    pub name: String,
    pub launches: u64,
    #[serde(flatten)]
    pub times: Times,
    pub wait: Times,
    pub overlap_ns: u64,
    pub cube: Option<SideRow>,
    pub vector: Option<SideRow>,
    /// As in `BF16[16,6144]`. Empty unless the compiler gave shapes, and a family agrees on them.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// A node on one kind of core.
#[derive(Clone, Debug, Serialize)]
pub struct SideRow {
    pub blocks: u8,
    /// The mean over launches.
    pub imbalance: f64,
    /// The core that ended last most often.
    pub straggler: u16,
    pub straggler_share: f64,
}

/// The node times of an operator, or the launch times in a host range.
#[derive(Clone, Debug, Serialize)]
pub struct GroupRow {
    pub name: String,
    pub count: u64,
    pub share: f64,
    #[serde(flatten)]
    pub times: Times,
}

#[derive(Debug, Serialize)]
pub struct SlowRow {
    pub launch: LaunchId,
    pub model: String,
    pub superkernel: u32,
    pub family: String,
    pub step: u32,
    pub duration_ns: u64,
    /// Of its superkernel on its rank, whatever steps, windows or time were chosen.
    pub median_ns: f64,
    pub excess_ns: f64,
    /// The node or wait that grew most.
    pub cause: Option<CauseRow>,
}

#[derive(Debug, Serialize)]
pub struct CauseRow {
    pub node: u32,
    pub operator: String,
    pub wait: bool,
    pub excess_ns: f64,
}

impl CauseRow {
    /// The node or the wait, in words.
    pub fn describe(&self) -> String {
        format!("{}{}", if self.wait { "the wait before " } else { "" }, self.operator)
    }
}

#[derive(Debug, Serialize)]
pub struct RankRow {
    pub rank: u32,
    pub label: String,
    pub file: String,
    pub host: Option<String>,
    pub device: i32,
    pub soc: Option<String>,
    pub records: u64,
    pub complete: bool,
    pub launches: u64,
    pub partial_launches: u64,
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
    pub medians_ns: Vec<((u16, u32), u64)>,
}

#[derive(Debug, Serialize)]
pub struct RankFamily {
    pub family: String,
    pub launches: u64,
    /// The mean of its superkernels' medians.
    pub typical_ns: f64,
    /// That over the median rank's.
    pub ratio: f64,
}

/// Who is waited for.
#[derive(Debug, Serialize)]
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

#[derive(Debug, Serialize)]
pub struct CollectiveRow {
    /// As on the first rank.
    pub model: String,
    pub superkernel: u32,
    pub node: u32,
    pub operator: String,
    pub count: u64,
    /// The rank that arrived last most often.
    pub last_rank: u32,
    pub last_share: f64,
    /// The last arrival less the median of the others.
    pub lag: Times,
    /// The rank that had the largest lag.
    pub max_lag_rank: u32,
}

/// One launch, node by node. Times count from its start.
#[derive(Debug, Serialize)]
pub struct LaunchDetail {
    pub id: LaunchId,
    pub model: String,
    pub superkernel: u32,
    pub name: String,
    pub step: u32,
    pub complete: bool,
    pub duration_ns: u64,
    pub overlap_ns: u64,
    pub tail_ns: u64,
    /// In order of start.
    pub nodes: Vec<NodeDetail>,
}

#[derive(Debug, Serialize)]
pub struct NodeDetail {
    pub id: u32,
    pub operator: String,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub wait_ns: u64,
    pub overlap_ns: u64,
    pub cube: Option<SideDetail>,
    pub vector: Option<SideDetail>,
}

#[derive(Debug, Serialize)]
pub struct SideDetail {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub blocks: u32,
    pub imbalance: f64,
    pub straggler: u16,
}
