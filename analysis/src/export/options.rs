//! What an export is asked, and what it answers.

use skprof_formats::units::counted;

use super::{Lanes, Table};
use crate::{Filter, LaunchId, Warning, WarningKind};

/// The formats of other programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// A timeline for ui.perfetto.dev.
    Perfetto,
    /// The same timeline in Chrome's trace event JSON.
    Json,
    /// A Chakra execution trace in protobuf.
    Chakra,
    /// A Chakra execution trace as PyTorch writes it.
    ChakraJson,
    /// A table. It needs the feature `parquet`.
    Parquet,
    /// A table.
    Csv,
}

impl ExportFormat {
    /// Whether [`ExportOptions::lanes`] applies to it.
    pub fn is_timeline(self) -> bool {
        matches!(self, Self::Perfetto | Self::Json)
    }

    /// Whether [`ExportOptions::table`] applies to it.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Parquet | Self::Csv)
    }
}

/// What [`Run::export`](crate::Run::export) is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The launches to look at. By default, all.
    pub filter: Filter,
    /// Which of those to export. By default, all.
    pub launches: LaunchChoice,
    /// The time to keep on each side of a chosen launch, on every rank that shares its clock.
    /// By default, 100 us.
    pub context_ns: u64,
    /// The tracks of a timeline. By default, all.
    pub lanes: Lanes,
    /// What a table's row stands for. By default, a record. The profiler's tables have none, and
    /// need [`Table::Tasks`] or [`Table::Launches`].
    pub table: Table,
    /// The clock to show. By default a lone device's counter; for several devices, and in a
    /// table's `wall_ns`, the wall clock where there are anchors.
    pub clock: Option<ExportClock>,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self {
            filter: Filter::default(),
            launches: LaunchChoice::All,
            context_ns: 100_000,
            lanes: Lanes::All,
            table: Table::Records,
            clock: None,
        }
    }
}

/// Which of the launches that pass the filter are exported.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchChoice {
    /// Every one.
    All,
    /// These, with their context.
    Named(Vec<LaunchId>),
    /// So many of those that exceed their superkernel's median most, with their context.
    Slowest(usize),
}

/// A clock that an export must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportClock {
    /// Each device's own counter.
    Device,
    /// The wall clock, corrected for drift. It needs anchors.
    Wall,
    /// The wall clock as msprof reckons it. It needs msprof's `PROF_*` folder.
    Profiler,
}

/// What an export wrote. Its observer has been warned of whatever is missing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exported {
    /// The records in the launches. The profiler's tasks have none.
    pub records: u64,
    /// The launches, whole or not.
    pub launches: u64,
    /// Those that lack records. They are marked as partial.
    pub partial_launches: u64,
    /// Records of nodes that lay outside their launch, and were left out.
    pub stray_records: u64,
    /// The gaps in the recordings, near the launches or not.
    pub gaps: u64,
    /// The host events that were damaged, and are left out.
    pub lost_host_events: u64,
    /// The lanes that a timeline gained for records that cross on a core.
    pub extra_lanes: u64,
    /// The clock and its error bound in words, if it is the wall clock or a timeline has several.
    pub clock: Option<String>,
    /// There were too many counters to carry each one's earlier value into the time that is shown.
    pub(super) lacks_opening_values: bool,
}

impl Exported {
    /// All that makes the export less than whole.
    pub(super) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let &Self { launches, partial_launches, stray_records, gaps, lost_host_events, .. } = self;
        let gaps_text = counted(gaps, "gap");
        let messages = [
            (
                gaps > 0,
                format!(
                    "records are missing from the input, in {gaps_text}; `skprof summary` says where"
                ),
            ),
            (lost_host_events > 0, format!("{lost_host_events} damaged host events were left out")),
            (
                self.lacks_opening_values,
                "only 1,024 counters begin with the value that they had before the exported time; \
                 export without a filter to see all values"
                    .into(),
            ),
            (
                partial_launches > 0,
                format!(
                    "{partial_launches} of {launches} launches lack records or are ambiguous, and \
                     are marked as partial"
                ),
            ),
            (
                stray_records > 0,
                format!(
                    "records of nodes that lie outside their launch were left out: {stray_records}"
                ),
            ),
            (
                launches == 0,
                "the export holds no launch; `skprof summary` shows what there is to filter".into(),
            ),
        ];
        let true_ones = messages.into_iter().filter(|(applies, _)| *applies);
        true_ones.map(|(_, message)| Warning::new(WarningKind::Output, message))
    }

    /// Counts what was written of another recording.
    pub(super) fn add(&mut self, other: &Self) {
        self.records += other.records;
        self.launches += other.launches;
        self.partial_launches += other.partial_launches;
        self.stray_records += other.stray_records;
        self.gaps += other.gaps;
        self.lost_host_events = self.lost_host_events.saturating_add(other.lost_host_events);
        self.extra_lanes += other.extra_lanes;
        self.lacks_opening_values |= other.lacks_opening_values;
    }
}
