//! The name by which users point at a launch.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use skprof_formats::data::{DeviceTime, Rank, RecordingHeader, ScopeId};

use super::Launch;
use crate::{Error, ErrorKind};

/// A launch, as in `r3.sk12@1234567`: its rank, its superkernel's id, and its start in
/// nanoseconds from the recording's. No filter changes it, and it says where to seek.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaunchId {
    rank: Rank,
    offset_ns: u64,
    sk_id: ScopeId,
}

/// The instant that launch ids and the time filter count from.
pub fn zero(recording: &RecordingHeader) -> DeviceTime {
    recording.span.unwrap_or_default().start
}

/// The number that tells a recording from the others that are read with it.
pub fn rank(recording: &RecordingHeader) -> Rank {
    recording.process.rank.unwrap_or_default()
}

impl LaunchId {
    /// The rank that ran it.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// Its superkernel's scope id.
    pub fn sk_id(&self) -> ScopeId {
        self.sk_id
    }

    /// Its start, counted from its recording's.
    pub(crate) fn offset_ns(&self) -> u64 {
        self.offset_ns
    }

    /// The id of a launch of `recording`.
    pub(crate) fn of(recording: &RecordingHeader, launch: &Launch<'_>) -> Self {
        Self::at(recording, launch.sk_id, launch.start)
    }

    /// The id of the launch of `sk_id` that begins at `start`.
    pub(crate) fn at(recording: &RecordingHeader, sk_id: ScopeId, start: DeviceTime) -> Self {
        let offset_ns = start.since(zero(recording));
        Self { rank: rank(recording), offset_ns, sk_id }
    }

    /// Its start on the device's counter, or `None` if it belongs to another recording.
    pub(crate) fn start(&self, recording: &RecordingHeader) -> Option<DeviceTime> {
        zero(recording).checked_add(self.offset_ns).filter(|_| self.rank == rank(recording))
    }

    /// Whether it means this launch of `recording`.
    pub(crate) fn is(&self, recording: &RecordingHeader, launch: &Launch<'_>) -> bool {
        self.sk_id == launch.sk_id && self.start(recording) == Some(launch.start)
    }
}

impl fmt::Display for LaunchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "r{}.sk{}@{}", self.rank, self.sk_id, self.offset_ns)
    }
}

impl Serialize for LaunchId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for LaunchId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (rank, rest) = text.trim().strip_prefix('r')?.split_once(".sk")?;
            let (sk_id, offset) = rest.split_once('@')?;
            Some(Self {
                rank: Rank(rank.parse().ok()?),
                offset_ns: offset.parse().ok()?,
                sk_id: ScopeId(sk_id.parse().ok()?),
            })
        };
        parse().ok_or_else(|| {
            Error::new(ErrorKind::Options, "a launch id looks like r3.sk12@1234567")
                .with_remedy("copy one from `skprof summary`")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_back_as_they_are_written() {
        for text in ["r0.sk7@0", "r383.sk1277@18446744073709551615"] {
            assert_eq!(text.parse::<LaunchId>().unwrap().to_string(), text);
        }
        for text in ["", "7", "r0.sk7", "sk7@1", "x1.sk7@1", "r0.sk7@-1", "r1.r1.sk7@1"] {
            assert!(text.parse::<LaunchId>().is_err(), "{text}");
        }
    }
}
