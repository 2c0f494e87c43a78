//! The name by which users point at a launch.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use skprof_formats::data::RecordingHeader;

use super::Launch;
use crate::{Error, ErrorKind};

/// A launch, as in `r3.sk12@1234567`: its rank, its superkernel's id, and its start in
/// nanoseconds from the recording's. No filter changes it, and it says where to seek.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaunchId {
    rank: u32,
    offset_ns: u64,
    sk_id: u32,
}

/// The instant that launch ids and the time filter count from.
pub fn zero_ns(recording: &RecordingHeader) -> u64 {
    recording.span_ns.map_or(0, |(from_ns, _)| from_ns)
}

/// The number that tells a recording from the others that are read with it.
pub fn rank(recording: &RecordingHeader) -> u32 {
    recording.process.rank.unwrap_or(0)
}

impl LaunchId {
    /// The rank that ran it.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// Its superkernel's scope id.
    pub fn sk_id(&self) -> u32 {
        self.sk_id
    }

    /// The id of a launch of `recording`.
    pub(crate) fn of(recording: &RecordingHeader, launch: &Launch<'_>) -> Self {
        Self::at(recording, launch.sk_id, launch.start_ns)
    }

    /// The id of the launch of `sk_id` that starts at `start_ns` on the device's counter.
    pub(crate) fn at(recording: &RecordingHeader, sk_id: u32, start_ns: u64) -> Self {
        let offset_ns = start_ns.saturating_sub(zero_ns(recording));
        Self { rank: rank(recording), offset_ns, sk_id }
    }

    /// Its start on the device's counter, or `None` if it belongs to another recording.
    pub(crate) fn start_ns(&self, recording: &RecordingHeader) -> Option<u64> {
        zero_ns(recording).checked_add(self.offset_ns).filter(|_| self.rank == rank(recording))
    }

    /// Whether it means this launch of `recording`.
    pub(crate) fn is(&self, recording: &RecordingHeader, launch: &Launch<'_>) -> bool {
        self.sk_id == launch.sk_id && self.start_ns(recording) == Some(launch.start_ns)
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
                rank: rank.parse().ok()?,
                offset_ns: offset.parse().ok()?,
                sk_id: sk_id.parse().ok()?,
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
