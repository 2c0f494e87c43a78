//! The summary as `--json` prints it. Every field here is a promise: add, but never rename.

mod caution;
mod collective;
mod finding;
mod group;
mod join;
mod launch;
mod loss;
mod model;
mod part;
mod path;
mod phase;
mod rank;
mod scope_break;
mod slow;
mod snapshot;
mod step;
mod times;
mod unfinished;

use std::cmp::Reverse;

use serde::Serialize;

pub use self::caution::{Caution, CautionKind};
pub(crate) use self::collective::Habit;
pub use self::collective::{CollectiveRow, Collectives};
pub use self::finding::{Finding, FindingKind, FindingPlace};
pub use self::group::{
    CoreKindRow, FamilyInModel, FamilyRow, GroupRow, NodeRow, RangeTimes, Setup, Stats,
    SuperkernelRow,
};
pub use self::join::JoinRow;
pub use self::launch::{CoreKindDetail, LaunchDetail, NodeDetail, TaskDetail};
pub use self::loss::Loss;
pub use self::model::{LeftOutStep, ModelRow};
pub use self::part::{Awaited, AwaitedKind, Part, PartKind, StepAccount};
pub use self::path::{CriticalPath, PathLeg, Prediction, RankOnPath, Serialised};
pub use self::phase::{PhaseRow, PhaseSteps};
pub use self::rank::{RankFamily, RankRow};
pub use self::scope_break::ScopeBreak;
pub use self::slow::{CauseKind, CauseRow, OutlierTotal, SlowRow};
pub use self::snapshot::{SnapshotReason, SnapshotRow};
pub use self::step::{HostCover, SlowStep, StepCause, StepCauseKind, StepDetail, StepPart};
pub(crate) use self::step::{StepName, leading_steps};
pub use self::times::Times;
pub(crate) use self::times::tidy;
pub use self::unfinished::{
    LaunchFate, LaunchReading, MissedCollective, RankStop, Unfinished, WaitingCores,
};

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
    /// Every rank was read, lost nothing and holds no partial launch.
    pub complete: bool,
    /// The complete launches that pass the filters.
    pub launches: u64,
    /// The partial ones.
    pub partial_launches: u64,
    /// Those of them whose blocks could not be told from another launch's.
    pub ambiguous_launches: u64,
    /// The sum of the complete launches' times.
    pub total_ns: u64,
    /// The part of the launches that is set-up, and has no share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// Records were lost, so shares count only the launches of whole steps.
    pub shares_from_whole_steps: bool,
    /// Some percentiles are estimates, within 0.1%.
    pub estimated: bool,
    /// Every way in which a rank's recording is not complete.
    pub losses: Vec<Loss>,
    /// Why the recordings were saved, if they are one snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<SnapshotRow>,
    /// The launches in which recordings end, whatever the filters. The likeliest cause is first.
    pub unfinished: Vec<Unfinished>,
    /// After a hang or an exception, the ranks whose records end in no node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<RankStop>,
    /// The collective at which several ranks' records end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed_collective: Option<MissedCollective>,
    /// Reasons to read some numbers with care.
    pub cautions: Vec<Caution>,
    /// The runs of the profiler that lie in the same place, and were left out for being older.
    pub earlier_runs: usize,
    /// What is worth a look, the most at stake first.
    pub findings: Vec<Finding>,
    /// The findings that are left out, since twenty of their kind have more at stake.
    pub findings_left_out: u64,
    /// Where fusion stops, the costliest first. It takes the graph or the compiler's log.
    pub scope_breaks: Vec<ScopeBreak>,
    /// The count and the sum of all outliers, but for known waits for another rank.
    pub outliers: OutlierTotal,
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
    /// The steps that exceed their model's median most, the worst first.
    pub slowest_steps: Vec<SlowStep>,
    /// The recordings that were read, in order of rank.
    pub ranks: Vec<RankRow>,
    /// Each recording against the profiler's table of its device, where both were given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub joins: Vec<JoinRow>,
    /// Who is waited for, if several ranks ran collectives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collectives: Option<Collectives>,
    /// The launch times in each host range, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranges: Option<Vec<GroupRow>>,
    /// The steps by a server's phase and batch size, if the ranges were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phases: Option<Vec<PhaseRow>>,
    /// The launch that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchDetail>,
    /// If the filter wants one step, that step of each model against its typical one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub step: Vec<StepDetail>,
    /// The critical path of each model that has a whole step, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical_paths: Option<Vec<CriticalPath>>,
}

impl Summary {
    /// For the `skprof` command, and no part of this library's promise: the models in the order in
    /// which they are shown. Graphs lead, and then what took longest.
    #[doc(hidden)]
    pub fn models_in_order(&self) -> Vec<&ModelRow> {
        let mut models = Vec::from_iter(&self.models);
        models.sort_by_key(|model| (model.is_outside_graphs(), Reverse(model.times.total_ns)));
        models
    }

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
