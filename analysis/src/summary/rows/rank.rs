//! How each rank stands against the others.

use serde::Serialize;

use crate::{Rank, SuperkernelKey};

/// One device's recording.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankRow {
    /// Its number.
    pub rank: Rank,
    /// The rank and, unless the files state it, where it came from.
    pub label: String,
    /// The part of the label that says where it came from.
    #[serde(skip)]
    pub(crate) origin: Option<String>,
    /// The file that was read.
    pub file: String,
    /// The machine, if the file says.
    pub host: Option<String>,
    /// The device's id.
    pub device: i32,
    /// The chip, if it is known.
    pub soc: Option<String>,
    /// Its records, whatever the filters.
    pub records: u64,
    /// It lost nothing and holds no partial launch.
    pub complete: bool,
    /// Its complete launches that pass the filters.
    pub launches: u64,
    /// The partial ones.
    pub partial_launches: u64,
    /// The sum of the complete launches' times.
    pub total_ns: u64,
    /// From the recording's first start to its last end.
    pub span_ns: u64,
    /// The time that its typical launches take beyond the median rank's.
    pub excess_ns: f64,
    /// The family with most of that.
    pub slow_family: Option<String>,
    /// Empty if there is one rank.
    pub families: Vec<RankFamily>,
    /// Its superkernels' medians, for drawing.
    #[serde(skip)]
    pub(crate) medians_ns: Vec<(SuperkernelKey, u64)>,
}

/// One family on one rank, against the median rank.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankFamily {
    /// The family's id.
    pub family: String,
    /// Its complete launches on this rank, without those of shapes that no other rank has.
    pub launches: u64,
    /// The mean of its superkernels' medians.
    pub typical_ns: f64,
    /// That over the median rank's.
    pub ratio: f64,
    /// Its excess, less what jitter could explain. A family with a collective has none.
    #[serde(skip)]
    pub(crate) certain_excess_ns: f64,
    /// It is a superkernel whose nodes are not known.
    #[serde(skip)]
    pub(crate) may_hide_collective: bool,
}
