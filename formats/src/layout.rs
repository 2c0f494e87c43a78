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
    name.strip_prefix(SNAPSHOT_PREFIX).filter(|id| is_snapshot_id(id))
}

/// Whether an id has that form, which also makes it fit for a folder's name.
pub fn is_snapshot_id(id: &str) -> bool {
    let is_number = |(part, length): (&str, usize)| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let [date, time, microsecond, kind] = Vec::from_iter(id.splitn(4, '-'))[..] else {
        return false;
    };
    [(date, 8), (time, 6), (microsecond, 6)].into_iter().all(is_number)
        && id.len() <= 64
        && kind.starts_with(|first: char| first.is_ascii_lowercase())
        && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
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

/// What follows a failure within so many seconds may be only its aftermath.
const AFTERMATH_SECONDS: u64 = 60;

/// Whether an id is of this kind, such as `hang`.
pub fn is_of_kind(id: &str, kind: &str) -> bool {
    id.splitn(4, '-').nth(3) == Some(kind)
}

/// Whether the snapshot `later` is `id` itself, or was saved in the minute after it.
pub fn is_aftermath(later: &str, id: &str) -> bool {
    let seconds = second_of(id).zip(second_of(later));
    id <= later && seconds.is_some_and(|(first, last)| last <= first + AFTERMATH_SECONDS)
}

/// The snapshot to look at first, of ids in ascending order. It is the newest, unless that may be
/// only the aftermath of a failure. Then it is the first exception, or else the last hang: an
/// earlier one may have passed, and a hang's snapshot has the stopped work however late it comes.
pub fn leading_snapshot<'a>(ids: &[&'a str]) -> Option<&'a str> {
    let newest = *ids.last()?;
    let recent =
        |kind| ids.iter().filter(move |id| is_of_kind(id, kind) && is_aftermath(newest, id));
    let failure = recent("exception").next().or_else(|| recent("hang").next_back());
    Some(failure.map_or(newest, |id| id))
}

/// The second since 1970 that an id states.
fn second_of(id: &str) -> Option<u64> {
    let number = |from: usize, to: usize| id.get(from..to)?.parse::<u64>().ok();
    let (year, month, day) = (number(0, 4)?, number(4, 6)?, number(6, 8)?);
    let earlier_years = (1970..year).flat_map(month_lengths);
    let earlier_months = month_lengths(year).into_iter().take(month.checked_sub(1)? as usize);
    let days = earlier_years.chain(earlier_months).sum::<u64>() + day.checked_sub(1)?;
    Some(days * 86_400 + number(9, 11)? * 3600 + number(11, 13)? * 60 + number(13, 15)?)
}

fn month_lengths(year: u64) -> [u64; 12] {
    let is_leap = year.is_multiple_of(4) && !year.is_multiple_of(100) || year.is_multiple_of(400);
    [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

/// The year, month and day, so many days after 1 January 1970.
fn date(mut days: u64) -> (u64, u64, u64) {
    let mut year = 1970u64;
    loop {
        for (month, length) in (1..).zip(month_lengths(year)) {
            if days < length {
                return (year, month, days + 1);
            }
            days -= length;
        }
        year += 1;
    }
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
    fn the_first_exception_of_a_burst_leads_or_else_the_last_hang() {
        let old = "20261231-120000-000000-exception";
        let first = "20261231-235950-000000-exception";
        let leading = |newest| leading_snapshot(&[old, first, newest]).unwrap();
        assert_eq!(leading("20261231-235950-000900-exception"), first);
        assert_eq!(leading("20270101-000050-000000-hang"), first);
        assert_eq!(leading("20261231-235951-000000-trigger"), first);
        let hang = "20270101-010000-000000-hang";
        let ids = [first, "20270101-005930-000000-hang", hang, "20270101-010005-000000-trigger"];
        assert_eq!(leading_snapshot(&ids), Some(hang));
        for newest in ["20270101-000051-000000-exception", "20270101-000051-000000-trigger"] {
            assert_eq!(leading(newest), newest);
        }
        assert_eq!(leading_snapshot(&[]), None);
        assert_eq!(second_of("20240229-235959-000042-trigger"), Some(1_709_251_199));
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
