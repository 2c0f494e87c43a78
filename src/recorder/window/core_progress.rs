//! What the ledger knows of one core in the open window.

use skprof_formats::data::{DeviceTime, Gap};

/// How long a core's cache may hide a record, as long as the drain waits for one.
const LONGEST_HIDDEN_NS: u64 = 1_000_000_000;

/// One core in the open window.
#[derive(Clone, Copy, Default)]
pub struct CoreProgress {
    /// The end of its latest record.
    pub last_end: Option<DeviceTime>,
    /// A gap that its next record will close.
    pub gap: Option<Gap>,
    /// It is known to have been idle from its latest record until then.
    idle_until: DeviceTime,
}

impl CoreProgress {
    /// Notes that its slot had nothing more, when other cores had records up to `latest_end`.
    pub fn note_read_to_end(&mut self, latest_end: DeviceTime) {
        if self.gap.is_some() {
            return;
        }
        self.idle_until = match self.last_end {
            Some(_) => latest_end.saturating_sub(LONGEST_HIDDEN_NS),
            // Every chip has slots that no core uses, and they must not hold the others back.
            None => latest_end,
        };
    }

    /// Each record of it that ended before this has been delivered, or lies in a closed gap.
    pub fn settled_until(&self) -> DeviceTime {
        self.last_end.unwrap_or(DeviceTime::ZERO).max(self.idle_until)
    }
}
