//! The variables of the flight recorder.

use std::time::Duration;

use super::{BufferMode, Start, Variables};
use crate::error::{Error, ErrorKind};

const SHORTEST_TIME: Duration = Duration::from_millis(100);
const LONGEST_TIME: Duration = Duration::from_secs(3600);
const DEFAULT_HANG_AFTER_NS: u64 = 10_000_000_000;
/// A real decode needs 10 for each second.
const DEFAULT_MIB_A_SECOND: u64 = 13;
const LEAST_DEFAULT_MIB: u64 = 8;

/// `SKPROF_KEEP`, and the variables that go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keep {
    /// How much of the past a snapshot has.
    pub time_ns: u64,
    /// The most memory that one device's past takes.
    pub bytes: u64,
    /// What saves a snapshot by itself.
    pub save_on: SaveOn,
    /// The silence that counts as a hang.
    pub hang_after_ns: u64,
}

#[cfg(feature = "cli")]
impl Keep {
    /// The variables that give these settings.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        let SaveOn { slow_step, exception, hang } = self.save_on;
        let all = [(slow_step, "slow-step"), (exception, "exception"), (hang, "hang")];
        let chosen: Vec<_> =
            all.iter().filter_map(|&(is_on, word)| is_on.then_some(word)).collect();
        let time = |ns: u64| format!("{}ms", ns / 1_000_000);
        [
            ("SKPROF_KEEP", time(self.time_ns)),
            ("SKPROF_KEEP_MIB", (self.bytes >> 20).to_string()),
            ("SKPROF_SAVE_ON", if chosen.is_empty() { "none".into() } else { chosen.join(",") }),
            ("SKPROF_HANG_AFTER", time(self.hang_after_ns)),
        ]
    }
}

/// `SKPROF_SAVE_ON`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SaveOn {
    pub slow_step: bool,
    pub exception: bool,
    pub hang: bool,
}

impl SaveOn {
    const ALL: Self = Self { slow_step: true, exception: true, hang: true };

    fn parse(list: &str) -> Option<Self> {
        let list = list.to_ascii_lowercase();
        let mut save_on = Self::default();
        if list == "none" {
            return Some(save_on);
        }
        for word in list.split(',') {
            match word.trim() {
                "slow-step" => save_on.slow_step = true,
                "exception" => save_on.exception = true,
                "hang" => save_on.hang = true,
                _ => return None,
            }
        }
        Some(save_on)
    }
}

/// Reads a time with its unit, such as `1.5s`, to the millisecond.
pub fn parse_time(text: &str) -> Option<Duration> {
    let units = [("ms", 1.0), ("s", 1e3), ("m", 6e4), ("min", 6e4), ("h", 3.6e6)];
    let millis = units.iter().find_map(|(unit, millis)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * millis)
    });
    millis.filter(|&millis| millis >= 1.0).map(|millis| Duration::from_millis(millis as u64))
}

impl Variables<'_> {
    /// `None` if records go straight to disk. The other variables must be valid even so.
    pub(super) fn keep(&self) -> Result<Option<Keep>, Error> {
        let time_ns = self.time_ns("SKPROF_KEEP")?;
        let mib = self.mib("SKPROF_KEEP_MIB")?;
        let save_on = self.save_on()?;
        let hang_after_ns = self.time_ns("SKPROF_HANG_AFTER")?.unwrap_or(DEFAULT_HANG_AFTER_NS);
        let Some(time_ns) = time_ns else { return Ok(None) };
        let default_mib = (DEFAULT_MIB_A_SECOND * time_ns / 1_000_000_000).max(LEAST_DEFAULT_MIB);
        let bytes = mib.map_or(default_mib, u64::from) << 20;
        Ok(Some(Keep { time_ns, bytes, save_on, hang_after_ns }))
    }

    fn time_ns(&self, name: &str) -> Result<Option<u64>, Error> {
        let Some(value) = self.nonempty(name) else { return Ok(None) };
        match parse_time(&value) {
            Some(time) if (SHORTEST_TIME..=LONGEST_TIME).contains(&time) => {
                Ok(Some(time.as_nanos() as u64))
            }
            _ => Err(self.invalid(name, "a time from 100ms to 1h with its unit, such as 10s")),
        }
    }

    fn save_on(&self) -> Result<SaveOn, Error> {
        let name = "SKPROF_SAVE_ON";
        let Some(value) = self.nonempty(name) else { return Ok(SaveOn::ALL) };
        let valid = "none, or to some of slow-step, exception and hang with commas between them";
        SaveOn::parse(&value).ok_or_else(|| self.invalid(name, valid))
    }
}

/// Fails if `SKPROF_KEEP` does not go with these settings.
pub fn check_modes(
    buffer: BufferMode,
    start: Option<Start>,
    json: Option<bool>,
) -> Result<(), Error> {
    let (need, remedy) = if buffer == BufferMode::Once {
        ("needs slots that never stay full", "set SKPROF_BUFFER to recycle or ring (--buffer)")
    } else if start.is_some_and(|start| start != Start::Launch) {
        ("records all the time", "unset SKPROF_START (--start)")
    } else if json == Some(true) {
        ("writes no trace", "unset SKPROF_JSON (--json), and run `skprof replay` on a snapshot")
    } else {
        return Ok(());
    };
    let message = format!("SKPROF_KEEP (--keep) {need}; {remedy}");
    Err(Error::new(ErrorKind::InvalidSetting, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &[(&str, &str)]) -> Keep {
        let find = |name: &str| given.iter().find(|it| it.0 == name).map(|it| it.1.into());
        Variables(&find).keep().unwrap().unwrap()
    }

    #[test]
    fn the_memory_follows_the_time_unless_it_is_set() {
        let mib = |time, mib| read(&[("SKPROF_KEEP", time), ("SKPROF_KEEP_MIB", mib)]).bytes >> 20;
        assert_eq!(
            [mib("10s", ""), mib("100ms", ""), mib("1.5min", ""), mib("10s", "3")],
            [130, 8, 1170, 3]
        );
    }

    #[test]
    fn everything_saves_a_snapshot_unless_a_list_is_given() {
        let save_on = |list| read(&[("SKPROF_KEEP", "1s"), ("SKPROF_SAVE_ON", list)]).save_on;
        let two = SaveOn { exception: false, ..SaveOn::ALL };
        assert_eq!(
            ["", "None", "hang, slow-step"].map(save_on),
            [SaveOn::ALL, SaveOn::default(), two]
        );
    }
}
