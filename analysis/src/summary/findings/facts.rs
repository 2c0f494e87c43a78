//! The numbers behind each finding.

use crate::path::Saving;
use crate::{
    CauseRow, CoreId, CoreKind, FindingKind, FindingPlace, LaunchId, NodeId, Part, Rank, SlowStep,
};

/// The numbers behind a [`Finding`](crate::Finding), from which its words are made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FindingFacts {
    /// Launches of one family lie far outside their superkernels' spread.
    #[non_exhaustive]
    Outlier {
        /// How many there are, on all ranks.
        count: u64,
        /// Their times less their medians, added up.
        excess_ns: f64,
        /// The worst.
        launch: LaunchId,
        /// Its step.
        step: u32,
        /// Its time.
        duration_ns: u64,
        /// The median of its superkernel on its rank.
        median_ns: f64,
        /// The part of it that grew most.
        cause: Option<CauseRow>,
    },
    /// A core ends last in most of the nodes that it runs.
    #[non_exhaustive]
    StragglingCore {
        /// The rank on which it costs most.
        rank: Rank,
        /// Its kind.
        kind: CoreKind,
        /// The core.
        core: CoreId,
        /// The nodes in which it ended last.
        times_last: u64,
        /// The nodes in which it could have.
        nodes: u64,
        /// By how much it held each up, on average.
        lag_ns: f64,
        /// Its blocks take no longer than the others. They start late, as when the core is taken.
        starts_late: bool,
    },
    /// A core ends last in one node, launch after launch.
    #[non_exhaustive]
    StragglingBlock {
        /// The node's id.
        node: NodeId,
        /// The core's kind.
        kind: CoreKind,
        /// The core.
        core: CoreId,
        /// The launches in which it ended last.
        times_last: u64,
        /// The launches in which the node ran on that kind of core.
        launches: u64,
        /// By how much it held each up, on average.
        lag_ns: f64,
        /// Its blocks take no longer than the others. They start late, as when the core is taken.
        starts_late: bool,
    },
    /// Nothing runs for a while before a node.
    #[non_exhaustive]
    LongWait {
        /// The node's id.
        node: NodeId,
        /// The median wait.
        wait_ns: f64,
        /// The median launch time.
        launch_ns: f64,
    },
    /// A node runs alone on few of the cores.
    #[non_exhaustive]
    IdleCores {
        /// The node's id.
        node: NodeId,
        /// Its median time.
        node_ns: f64,
        /// The kind of core of which it uses the larger share.
        kind: CoreKind,
        /// Its blocks there.
        blocks: u8,
        /// The cores of that kind that ran anything.
        cores: usize,
    },
    /// A Cube-only and a Vector-only node take turns, though the graph needs no such order.
    #[non_exhaustive]
    NoOverlap {
        /// The operator of the Cube-only node.
        cube_operator: String,
        /// The operator of the Vector-only node.
        vector_operator: String,
        /// The Cube-only node's mean time.
        cube_ns: f64,
        /// The Vector-only node's.
        vector_ns: f64,
    },
    /// A rank is slower than the median rank in a family.
    #[non_exhaustive]
    SlowRank {
        /// The rank.
        rank: Rank,
        /// The family's typical launch time on it.
        typical_ns: f64,
        /// That over the median rank's.
        ratio: f64,
    },
    /// The other ranks wait for one at some collectives, step after step.
    #[non_exhaustive]
    LateRank {
        /// The rank.
        rank: Rank,
        /// The collectives at which it is usually last.
        late_at: u64,
        /// The collectives that were compared.
        collectives: u64,
        /// Its median lag at those where it is last.
        lag_ns: f64,
        /// The part of its step that exceeds the other ranks' most, with that excess as its time.
        longer_part: Option<Part>,
    },
    /// Steps stalled in a gap, or while the host was busy between them.
    #[non_exhaustive]
    Stall {
        /// How many did. Between steps, only the slowest are counted.
        count: u64,
        /// More steps were long than were explained, and those are taken to be alike.
        is_estimate: bool,
        /// The worst.
        worst: Box<SlowStep>,
    },
}

impl FindingFacts {
    /// Whether it is of a straggler that is not slow.
    pub(crate) fn is_late_start(&self) -> bool {
        matches!(
            self,
            Self::StragglingCore { starts_late: true, .. }
                | Self::StragglingBlock { starts_late: true, .. }
        )
    }

    pub(crate) fn kind(&self) -> FindingKind {
        match self {
            Self::Outlier { .. } => FindingKind::Outlier,
            Self::StragglingCore { .. } | Self::StragglingBlock { .. } => FindingKind::Straggler,
            Self::LongWait { .. } => FindingKind::LongWait,
            Self::IdleCores { .. } => FindingKind::IdleCores,
            Self::NoOverlap { .. } => FindingKind::NoOverlap,
            Self::SlowRank { .. } => FindingKind::SlowRank,
            Self::LateRank { .. } => FindingKind::LateRank,
            Self::Stall { .. } => FindingKind::Stall,
        }
    }
}

/// A finding before it is put into words.
pub struct Detection {
    pub facts: FindingFacts,
    pub stake_ns: u64,
    pub place: FindingPlace,
    /// The other superkernels of the family that do the same.
    pub alike: u64,
    /// Where the time at stake is lost. Without any, all of it holds the step up.
    pub savings: Vec<Saving>,
}
