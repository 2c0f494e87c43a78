//! Opens skprof's recordings, and turns them into summaries, verdicts, exports and reports.
//!
//! This is everything that the `skprof` command knows, without the printing.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use skprof_analysis::{
//!     CompareOptions, Destination, ExportFormat, ExportOptions, OpenOptions, Run, SummaryOptions,
//!     Verdict, Warnings,
//! };
//!
//! # let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/compat/v1/sk_capture_device_0.skcap");
//! # let folder = tempfile::tempdir()?;
//! # let timeline = folder.path().join("run.pftrace");
//! // Every call that reads tells an observer of its progress and its warnings. This one keeps the warnings.
//! let warnings = Warnings::default();
//! let run = Run::open([capture], &OpenOptions::default(), &warnings)?;
//!
//! // Where does the time go?
//! let summary = run.summary(&SummaryOptions::default(), &warnings)?;
//! assert!(summary.complete);
//! assert_eq!(summary.families[0].name, "AddRmsNormBias+MatMulV3+MlaPrologV3");
//!
//! // The launches themselves come one at a time, so memory does not grow with the recording.
//! let mut total_ns = 0;
//! for input in run.inputs() {
//!     let reader = input.reader(&warnings)?;
//!     reader.for_each_launch(&warnings, |launch| {
//!         println!("{} took {} ns", reader.superkernel_name(launch), launch.duration_ns());
//!         total_ns += launch.duration_ns();
//!         ControlFlow::Continue(())
//!     })?;
//! }
//! assert_eq!(total_ns, summary.total_ns);
//!
//! // Is it slower than another run? Here that is the same one, and two launches prove nothing.
//! let comparison = run.compare_with_base(&run, &CompareOptions::default(), &warnings)?;
//! assert_eq!(comparison.rows[0].change.verdict, Verdict::InsufficientEvidence);
//!
//! // A timeline of the second step, for ui.perfetto.dev.
//! let mut options = ExportOptions::default();
//! options.filter.steps = vec![2..=2];
//! let destination = Destination::Path(timeline);
//! let exported = run.export(ExportFormat::Perfetto, &options, &destination, &warnings)?;
//! assert_eq!(exported.launches, 1);
//!
//! for warning in warnings.take() {
//!     eprintln!("warning: {warning}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Conventions
//!
//! - Start at [`Run`]. It has a method for each of the command's questions.
//! - Options are structs with a default: make one, then set fields. They, the results and the
//!   enums may gain fields and variants. [`Record`], [`Span`], [`SuperkernelKey`], [`CoreKind`] and
//!   the ids are frozen, so they may be built and matched in full.
//! - [`Summary`], [`Comparison`] and [`Sweep`] serialise to what `--json` prints.
//! - An instant is a [`DeviceTime`]. A length of time is in nanoseconds, and its name ends in `_ns`.
//! - Nothing is printed. An [`Observer`] hears of progress and of each [`Warning`], and an
//!   [`Error`] has a kind, a file, a cause and a remedy. Their wording is for people and may change.
//! - A [`Control`] stops a call from another thread.
//! - Ranks, and the pieces of a long recording, are read on as many threads as `RAYON_NUM_THREADS`
//!   allows. No answer depends on their number.
//! - With [`OpenOptions::cache`], a capture's records are scanned only for the first question.
#![deny(missing_docs)]

#[doc(hidden)]
pub mod arguments;
mod clock;
mod compare;
mod control;
mod error;
mod explain;
mod export;
mod growing;
mod index;
mod input;
mod join;
mod lanes;
mod measure;
mod memo;
mod observer;
mod order;
mod output;
mod path;
mod prepare;
mod reader;
mod replay;
mod report;
mod run;
#[cfg(test)]
mod simulated_table;
mod steps;
mod summary;
mod sweep;
mod task;
mod threads;
mod varint;
mod view;
mod warning;

#[doc(hidden)]
pub use compare::{
    AlikeChanges,
    words::{Headline, remarks},
};
pub use compare::{
    Certainty, Change, ChangeCause, ChangeCauseKind, CompareBy, CompareOptions, ComparedRow,
    ComparedTimes, Comparison, Evidence, Gate, Measure, NodeChange, Replaced, Shift, Side,
    StepChange, StepTimes, TimeChange, Unmatched, Verdict, WorstRank,
};
pub use control::Control;
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use export::{BatchColumn, Cells, ColumnType, TableBatch, Value};
pub use export::{ExportClock, ExportFormat, ExportOptions, Exported, Lanes, LaunchChoice, Table};
pub use index::{AnswerPlace, Preparation};
pub use input::{Counter, Counters, Input, InputKind, OpenOptions};
pub use measure::{Filter, Launch, LaunchId, NodeSpan, short_superkernel};
pub use observer::{Observer, Stage};
pub use output::Destination;
pub use path::WhatIf;
pub use reader::{Reader, RecordBatch};
pub use replay::Replayed;
pub use report::{Report, ReportOptions};
pub use run::Run;
pub use skprof_formats::data::{
    CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Rank, Record, ScopeId, Span, SuperkernelKey,
};
pub use steps::Budget;
pub use summary::rows::{
    Awaited, AwaitedKind, CauseKind, CauseRow, Caution, CautionKind, CollectiveRow, Collectives,
    CoreKindDetail, CoreKindRow, CriticalPath, FamilyInModel, FamilyRow, Finding, FindingKind,
    FindingPlace, GroupRow, HostCover, JoinRow, LaunchDetail, LaunchFate, LaunchReading,
    LeftOutStep, Level, Loss, MissedCollective, ModelRow, NodeDetail, NodeRow, OutlierTotal, Part,
    PartKind, PathLeg, PhaseRow, PhaseSteps, Prediction, RangeTimes, RankFamily, RankOnPath,
    RankRow, RankStop, ScopeBreak, Serialised, Setup, SlowRow, SlowStep, SnapshotReason,
    SnapshotRow, Stats, StepAccount, StepCause, StepCauseKind, StepDetail, StepPart, Summary,
    SuperkernelRow, TaskDetail, Times, Unfinished, WaitingCores,
};
pub use summary::{FindingFacts, LossCause, Opening, SummaryOptions};
pub use sweep::{Sweep, SweepOptions, SweptModel, Variant};
pub use task::{Task, Tasks};
#[doc(hidden)]
pub use threads::with_own_pool;
#[doc(hidden)]
pub use view::{View, ViewOptions, ViewReply, ViewedRun};
pub use warning::{Warning, WarningKind, Warnings};
