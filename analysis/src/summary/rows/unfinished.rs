//! Where recordings end: launches that never did, and the rank that the others wait for.

use serde::Serialize;

use crate::{Awaited, CoreId, LaunchId, NodeId, Rank, ScopeId};

/// A launch that began, and whose end is in no record.
///
/// `node` and `cores` say what the records lack. A core's newest record may still be in its cache,
/// so where the launch really stands is one of the `readings`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unfinished {
    /// The rank.
    pub rank: Rank,
    /// The model's id.
    pub model: String,
    /// The scope id.
    pub superkernel: ScopeId,
    /// Its id; `None` if it has no record, and only an exception tells of it.
    pub launch: Option<LaunchId>,
    /// Its step, if it has a record.
    pub step: Option<u32>,
    /// What is known of why it has no end.
    pub fate: LaunchFate,
    /// The first node that some cores did not report, and are not known to have finished. `None`
    /// if only the launch's end is missing.
    pub node: Option<NodeId>,
    /// That node's operator.
    pub operator: Option<String>,
    /// The cores that did not report it, but for the doubtful ones.
    pub cores: Vec<CoreId>,
    /// Further blocks that did not, and whose core no record tells.
    pub unplaced_blocks: usize,
    /// Cores that did not report it either, where others cannot have finished it or are blamed by
    /// the runtime. These may only have its record in their caches.
    pub doubtful_cores: Vec<CoreId>,
    /// The cores that finished it.
    pub finished_cores: Vec<CoreId>,
    /// The cores that were not being recorded, and so may be anywhere in the launch.
    pub unrecorded_cores: Vec<CoreId>,
    /// Each place that may hold the launch up, in order of node.
    pub readings: Vec<LaunchReading>,
    /// The other cores that have not ended the launch, by what they wait for if `node` holds it up.
    pub waiting: Vec<WaitingCores>,
    /// It is at the end of a window that was closed on request, as nearly every such window has one.
    #[serde(skip)]
    pub(crate) is_at_closed_window: bool,
    /// Its file ends early, so the launch may well have ended.
    #[serde(skip)]
    pub(crate) is_in_cut_file: bool,
}

/// What is known of why an [`Unfinished`] launch has no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LaunchFate {
    /// It had not ended when its device reported an exception.
    Exception,
    /// Recording went on for long, and no record came.
    Hang,
    /// The device may have stopped, or only the recording.
    Unknown,
    /// It was running when the snapshot ended.
    CutOff,
}

/// One place that may hold an [`Unfinished`] launch up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchReading {
    /// The node; `None` for what follows the last one.
    pub node: Option<NodeId>,
    /// Its operator.
    pub operator: Option<String>,
    /// One or more of these cores, or of the unplaced blocks, would then be in it.
    pub cores: Vec<CoreId>,
    /// The blocks whose core no record tells.
    pub unplaced_blocks: usize,
    /// Events that the cores may still wait for, before they begin it.
    pub events: Vec<Awaited>,
}

/// Cores that wait alike in an [`Unfinished`] launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WaitingCores {
    /// The cores.
    pub cores: Vec<CoreId>,
    /// The node that their task queue makes them wait for; `None` if no such wait is known.
    pub waits_for: Option<NodeId>,
    /// Its operator.
    pub operator: Option<String>,
    /// The node of their queue that follows the wait.
    pub next_node: Option<NodeId>,
}

/// Where a rank's records end after a hang or an exception, if that is in no node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankStop {
    /// The rank.
    pub rank: Rank,
    /// The model of its last launch.
    pub model: String,
    /// That launch.
    pub last_launch: LaunchId,
    /// Its step.
    pub step: u32,
    /// Whether it is the last of that step; `None` if the order of a step is unknown.
    pub ends_step: Option<bool>,
    /// The superkernel that should have followed in the step. It may have begun.
    pub next_superkernel: Option<ScopeId>,
    /// The name of its family.
    pub next_operators: Option<String>,
    /// The unfused kernels that the graph has next.
    pub in_graph: Option<String>,
}

/// The collective at which several ranks' records end, and who had not come to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MissedCollective {
    /// The model's id on the first rank that may be in it.
    pub model: String,
    /// Its superkernel there. If it is not fused, the one that follows it in the step, if any does.
    pub superkernel: Option<ScopeId>,
    /// Its node; `None` if it is not fused.
    pub node: Option<NodeId>,
    /// Its operator. If it is not fused, all unfused kernels in that place.
    pub operator: String,
    /// The ranks that had not reached it when their records end, whatever their caches hold.
    pub absent_ranks: Vec<Rank>,
    /// The ranks that have reached it only if their newest records are still in their caches.
    pub doubtful_ranks: Vec<Rank>,
    /// The ranks that have reported all that comes before it.
    pub waiting_ranks: Vec<Rank>,
}
