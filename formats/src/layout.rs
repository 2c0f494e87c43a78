//! The names of the files in an output folder.

use std::ffi::OsStr;

use crate::data::{SaveReason, WallTime};

const STAGED_PREFIX: &str = ".skprof-";

/// The trace of a device.
pub fn trace(device: i32) -> String {
    format!("sk_prof_device_{device}.json")
}

/// The capture of a device.
pub fn capture(device: i32) -> String {
    format!("sk_capture_device_{device}.skcap")
}

/// The raw image of a device's buffer.
pub fn image(device: i32) -> String {
    format!("sk_gm_device_{device}.bin")
}

/// How the name of a snapshot's folder begins. Its id follows.
pub const SNAPSHOT_PREFIX: &str = "snapshot-";

/// The folder of a snapshot.
pub fn snapshot(id: &str) -> String {
    format!("{SNAPSHOT_PREFIX}{id}")
}

/// The hidden folder in which a snapshot is written before it gets its name.
pub fn staged_snapshot(id: &str) -> String {
    format!("{STAGED_PREFIX}{}", snapshot(id))
}

/// Whether a folder of this name is a snapshot's, or is about to be.
pub fn is_snapshot(name: &OsStr) -> bool {
    let name = name.to_str().unwrap_or_default();
    id_of_snapshot(name.trim_start_matches(STAGED_PREFIX)).is_some()
}

/// The id in the name of a snapshot's folder, if it has the form that [`snapshot_id`] gives.
pub fn id_of_snapshot(name: &str) -> Option<&str> {
    let id = name.strip_prefix(SNAPSHOT_PREFIX).filter(|id| is_snapshot_id(id))?;
    let mut kind = id;
    for length in [8, 6, 6] {
        let (number, rest) = kind.split_once('-')?;
        if number.len() != length || !number.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        kind = rest;
    }
    kind.starts_with(|first: char| first.is_ascii_lowercase()).then_some(id)
}

/// The folder through which a job's processes tell each other to save a snapshot.
pub const NOTICES: &str = ".skprof-events";

/// The id of an event: its date and time in UTC, the microsecond, and its kind.
pub fn snapshot_id(reason: &SaveReason, wall: WallTime) -> String {
    let kind = match reason {
        SaveReason::Trigger => "trigger",
        SaveReason::Application { .. } => "application",
        SaveReason::SlowStep { .. } => "slow-step",
        SaveReason::Exception(_) => "exception",
        SaveReason::Hang { .. } => "hang",
        SaveReason::Other => "other",
    };
    let seconds = wall.ns() / 1_000_000_000;
    let (year, month, day) = date(seconds / 86_400);
    let time = format!("{:02}{:02}{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let microsecond = wall.ns() / 1000 % 1_000_000;
    format!("{year}{month:02}{day:02}-{time}-{microsecond:06}-{kind}")
}

/// The year, month and day, so many days after 1 January 1970.
fn date(mut days: u64) -> (u64, u64, u64) {
    let mut year = 1970u64;
    loop {
        let is_leap =
            year.is_multiple_of(4) && !year.is_multiple_of(100) || year.is_multiple_of(400);
        let lengths = [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        for (month, length) in (1..).zip(lengths) {
            if days < length {
                return (year, month, days + 1);
            }
            days -= length;
        }
        year += 1;
    }
}

/// Whether an id from another process is fit for a folder's name.
pub fn is_snapshot_id(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Whether a file of this name shows that a recorder, ours or the stock one, has used its folder.
pub fn is_output(name: &[u8]) -> bool {
    let prefixes =
        [super::meta::FILE_NAME, "sk_prof_device_", "sk_capture_device_", "sk_gm_device_"];
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_has_the_date_and_the_time() {
        let id = |ns| snapshot_id(&SaveReason::Trigger, WallTime::from_ns(ns));
        assert_eq!(id(0), "19700101-000000-000000-trigger");
        assert_eq!(id(1_709_251_199_000_042_999), "20240229-235959-000042-trigger");
        assert!(is_snapshot_id(&id(u64::MAX)) && !is_snapshot_id("../x") && !is_snapshot_id(""));
    }

    #[test]
    fn only_a_whole_id_makes_a_snapshot() {
        let id = "20261231-054015-123456-slow-step";
        assert_eq!(id_of_snapshot(&snapshot(id)), Some(id));
        assert!(is_snapshot(OsStr::new(&staged_snapshot(id))));
        for label in ["1000", "20261231-054015", "20261231-054015-123456-", "2026-12-31-hang"] {
            assert!(!is_snapshot(OsStr::new(&snapshot(label))), "{label}");
        }
    }
}
