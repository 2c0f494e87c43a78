//! What is worth a look.

use serde::Serialize;

use crate::{CoreId, FindingFacts, LaunchId, NodeId, Rank, ScopeId};

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Launches lie far outside their superkernels' spread.
    Outlier,
    /// Nothing runs for a good part of each launch.
    LongWait,
    /// One core usually ends last, and holds the others up.
    Straggler,
    /// A node runs alone on few of the cores.
    IdleCores,
    /// A Cube and a Vector node take turns, though neither needs the other.
    NoOverlap,
    /// A rank is slower than the median rank.
    SlowRank,
    /// The other ranks wait for one at a collective, step after step.
    LateRank,
    /// In a step, or before it, a gap was far longer than usual.
    Stall,
}

/// Something worth a look, and where to look.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of thing it is.
    pub kind: FindingKind,
    /// The most that mending it could save a rank, over the launches that were read.
    pub stake_ns: u64,
    /// What mending it would take off the mean step: only its time on the critical path counts.
    pub stake_per_step_ns: u64,
    /// What it is, in one line.
    pub title: String,
    /// The numbers behind it, in a sentence.
    pub evidence: String,
    /// The next experiment and its risk, if the evidence supports one. None has been tried on an NPU.
    pub advice: Option<String>,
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
    pub superkernel: Option<ScopeId>,
    /// The model's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The node's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeId>,
    /// The node's operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchId>,
    /// The rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// All ranks that have it, if there are several. `rank` is then the worst.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    /// The core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core: Option<CoreId>,
}
