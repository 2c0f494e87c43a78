//! What was not recorded. Every loss is a [`Gap`]; [`Loss`] adds them up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{CoreId, DeviceTime};

/// Why records are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// The slot filled and stayed full.
    SlotFull,
    /// The slot was full for a while before the host emptied it.
    Recycled,
    /// The ring overwrote records before the host read them.
    Overrun,
    /// Records never became valid.
    Rejected,
    /// The slot's header made no sense.
    CorruptOffset,
    /// A kernel built without `skprof_kernel.h` ran on a ring.
    StockKernel,
    /// The device failed or did not answer, so its tail was not read.
    Abandoned,
    /// The disk budget was used up.
    DiskBudget,
    /// A file could not be written.
    WriteFailed,
    /// Part of the file is damaged or missing.
    Damaged,
    /// A failure left superkernels disabled, so none of their launches is recorded.
    NotSetUp,
    /// A cause that a later version of skprof wrote.
    #[serde(other)]
    Other,
}

/// A stretch of time in which records that *ended* on a core may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gap {
    /// Why.
    pub cause: GapCause,
    /// The core; `None` for all of them.
    pub core: Option<CoreId>,
    /// The end of the last record before the gap, or the clock's zero.
    #[serde(rename = "from_ns")]
    pub from: DeviceTime,
    /// The end of the first record after the gap; `None` if the gap lasts to the end of the
    /// window that `from` is in (or, without windows, of the recording).
    #[serde(rename = "to_ns")]
    pub to: Option<DeviceTime>,
    /// How many records are missing; `None` if nobody can know.
    pub lost: Option<u64>,
}

impl Gap {
    /// A loss that cannot be placed in time, and so cuts no launch.
    pub fn timeless(cause: GapCause, lost: Option<u64>) -> Self {
        Self { cause, core: None, from: DeviceTime::ZERO, to: Some(DeviceTime::ZERO), lost }
    }
}

/// The totals of some gaps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loss {
    /// Records known to be missing, rejected ones included.
    pub counted_records: u64,
    /// Gaps that hide an unknown number of further records.
    pub uncounted_gaps: u64,
    /// The number of gaps of each cause.
    pub gaps: BTreeMap<GapCause, u64>,
    /// Cores whose slot filled and stayed full.
    pub full_slots: BTreeSet<CoreId>,
}

impl Loss {
    /// Counts a gap.
    pub fn add(&mut self, gap: &Gap) {
        *self.gaps.entry(gap.cause).or_default() += 1;
        match gap.lost {
            Some(lost) => self.counted_records = self.counted_records.saturating_add(lost),
            None => self.uncounted_gaps += 1,
        }
        if gap.cause == GapCause::SlotFull {
            self.full_slots.extend(gap.core);
        }
    }

    /// Whether nothing was lost.
    #[cfg(feature = "read")]
    pub fn is_none(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Some loss in a few words.
    #[cfg(feature = "read")]
    pub fn describe(&self) -> String {
        let full = self.gaps.get(&GapCause::SlotFull).copied().unwrap_or(0);
        let recycled = self.gaps.get(&GapCause::Recycled).copied().unwrap_or(0);
        let other_gaps = self.uncounted_gaps.saturating_sub(full).saturating_sub(recycled);
        let parts = [
            (full, "slot", "filled, and dropped an unknown number of records"),
            (recycled, "recycling", "of a slot dropped an unknown number of records"),
            (self.counted_records, "record", "got lost"),
            (other_gaps, "gap", "hid an unknown number of records"),
        ];
        let said: Vec<_> = parts
            .iter()
            .filter(|(count, ..)| *count > 0)
            .map(|&(count, thing, what)| format!("{} {what}", crate::units::counted(count, thing)))
            .collect();
        if said.is_empty() { "part of the file is damaged".into() } else { said.join("; ") }
    }
}
