//! Where a recording was made.

use serde::{Deserialize, Serialize};

use super::Rank;

/// The recording process. Files of the stock recorder say none of this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessInfo {
    /// The host's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The process id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The rank that the job's launcher gave the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// The same in all files of one run of one process, and in no others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

/// A device and how it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// The user id, as in ACL calls and file names.
    pub id: i32,
    /// The SoC name; empty if unknown.
    pub soc: String,
    /// Bytes in a slot; 0 if unknown.
    pub core_size: u32,
    /// The NPU architecture number, which outranks the SoC name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arch: Option<u16>,
    /// The logical id, as in the profiler's `device_<id>` folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logical_id: Option<i32>,
    /// The value of `SKPROF_BUFFER`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// The variable that gave the slot size, unless that was `ASCEND_PROF_SK_ON`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot_variable: Option<String>,
}

/// The variable that turns CANN's own recorder on, and skprof where it is linked in its place.
pub const STOCK_SLOT_VARIABLE: &str = "ASCEND_PROF_SK_ON";
/// The same for skprof alone.
pub const OWN_SLOT_VARIABLE: &str = "SKPROF_SLOT_KIB";

#[cfg(feature = "read")]
impl DeviceInfo {
    /// What to set for another slot size. The stock variable would start CANN's own recorder in
    /// a process that has the preload.
    pub fn slot_variable(&self) -> &'static str {
        if self.slot_variable.is_some() {
            "`record --slot-kib` or SKPROF_SLOT_KIB"
        } else {
            STOCK_SLOT_VARIABLE
        }
    }

    /// The chip family, if it is known.
    pub fn chip(&self) -> Option<super::Chip> {
        self.arch.and_then(super::Chip::from_arch).or_else(|| super::Chip::from_soc(&self.soc))
    }
}
