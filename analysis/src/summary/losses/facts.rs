//! What is known of a loss, before it is put into words.

use serde::Serialize;
use skprof_formats::data::{CoreId, FileError, GapCause};

use crate::input::UnreadCause;

/// Why a recording is not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossCause {
    /// Slots filled, and stayed full.
    SlotFull,
    /// The record counts of a trace suggest that slots filled.
    SlotFullInferred,
    /// Slots were full for a while before they were emptied.
    Recycled,
    /// The ring overwrote records before they were read.
    Overrun,
    /// Records never became valid.
    Rejected,
    /// A slot's header made no sense.
    CorruptOffset,
    /// A kernel built without `skprof_kernel.h` ran on a ring.
    StockKernel,
    /// The device failed or did not answer.
    Abandoned,
    /// The disk budget was used up.
    DiskBudget,
    /// A file could not be written.
    WriteFailed,
    /// Part of the file is damaged.
    Damaged,
    /// A failure left superkernels unrecorded.
    NotSetUp,
    /// A cause that a later version of skprof wrote.
    Other,
    /// The file ends early.
    Cut,
    /// Launches lack records, and no other loss explains that.
    PartialLaunches,
    /// Host events could not be read.
    DamagedHostEvents,
    /// Launches have blocks that may belong to another launch.
    AmbiguousLaunches,
    /// Records of nodes lie outside their launch.
    StrayRecords,
    /// A superkernel has more blocks than a record can count.
    TooManyBlocks,
    /// The process dropped host events.
    DroppedHostEvents,
    /// The rank is missing, as the profiler's data is not parsed yet.
    NotParsed,
    /// The rank is missing, as its files are damaged or gone.
    NotRead,
    /// The rank is missing, as its process has not saved this snapshot.
    NoSnapshot,
}

impl LossCause {
    pub(super) fn of_unread(cause: UnreadCause) -> Self {
        match cause {
            UnreadCause::NotParsed => Self::NotParsed,
            UnreadCause::Unreadable => Self::NotRead,
            UnreadCause::NoSnapshot => Self::NoSnapshot,
            UnreadCause::NotSetUp => Self::NotSetUp,
        }
    }

    pub(super) fn of_gap(cause: GapCause) -> Self {
        match cause {
            GapCause::SlotFull => Self::SlotFull,
            GapCause::Recycled => Self::Recycled,
            GapCause::Overrun => Self::Overrun,
            GapCause::Rejected => Self::Rejected,
            GapCause::CorruptOffset => Self::CorruptOffset,
            GapCause::StockKernel => Self::StockKernel,
            GapCause::Abandoned => Self::Abandoned,
            GapCause::DiskBudget => Self::DiskBudget,
            GapCause::WriteFailed => Self::WriteFailed,
            GapCause::Damaged => Self::Damaged,
            GapCause::NotSetUp => Self::NotSetUp,
            GapCause::Other => Self::Other,
        }
    }
}

/// One way in which a recording is not complete.
pub enum LossFacts {
    /// Slots filled, and stayed full.
    FullSlots(LossExtent, SlotAdvice),
    /// Slots were full before they were emptied, or the ring was overrun.
    SlowDrain(GapCause, LossExtent, LargerSlot),
    /// Slots ran out that the window before had left part full.
    PartFullSlots(LossExtent),
    /// Gaps that no slot size would have prevented.
    Gaps(GapCause, LossExtent),
    /// The record counts of a trace are those of full slots of this size.
    InferredFullSlots {
        slot_kib: u32,
        has_partial_launches: bool,
        extent: LossExtent,
        advice: SlotAdvice,
    },
    Cut,
    /// `may_hide_loss` if the file has no loss markers.
    PartialLaunches {
        count: u64,
        may_hide_loss: bool,
    },
    DamagedHostEvents(u64),
    DroppedHostEvents(u64),
    /// A whole rank is missing.
    Unread(UnreadCause, FileError),
    AmbiguousLaunches(u64),
    StrayRecords(u64),
    TooManyBlocks,
}

/// Where records are missing, and how many.
#[derive(Clone, Default)]
pub struct LossExtent {
    pub cores: Vec<CoreId>,
    /// When it first happened, from the start of the recording.
    pub from_ns: Option<u64>,
    /// `None` if nobody can know.
    pub lost_records: Option<u64>,
}

/// The slot size to try next.
#[derive(Clone, Copy)]
pub struct LargerSlot {
    /// The variable that sets it.
    pub variable: &'static str,
    /// `None` if slots are as large as they can be.
    pub kib: Option<u32>,
}

/// What to set after slots have filled.
#[derive(Clone, Copy)]
pub struct SlotAdvice {
    pub slot: LargerSlot,
    /// How long such a slot would last, if that can be told.
    pub holds_ns: Option<f64>,
    pub run_length: RunLength,
    /// The user opens windows already, so there is no warm-up to skip.
    pub has_windows: bool,
}

/// What is known of how long the run went on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunLength {
    /// Host events outlast the records.
    AtLeastNs(u64),
    /// Some slots never filled, and so saw the end.
    RecordedNs(u64),
    /// Every slot filled.
    Unknown,
}
