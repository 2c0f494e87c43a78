//! What is missing from a recording.

use serde::Serialize;

use crate::{CoreId, LossCause, Rank};

/// One way in which one rank's recording is not complete.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The rank.
    pub rank: Rank,
    /// Why.
    pub cause: LossCause,
    /// What was lost and where, in words.
    pub message: String,
    /// What to do next time; empty if nothing would help.
    pub remedy: String,
    /// When it first happened, from the start of the recording.
    pub from_ns: Option<u64>,
    /// The cores that lost records; empty if it is not a matter of cores.
    pub cores: Vec<CoreId>,
    /// The records that are missing; null if nobody can know.
    pub lost_records: Option<u64>,
    /// The slot size that the remedy names, if it names one.
    pub suggested_slot_kib: Option<u32>,
}
