//! The one anchor that CANN's profiler leaves in its `PROF_*` folder.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use skprof_formats::data::{
    Anchor, Chip, DeviceInfo, DeviceTime, FileError, HostTime, IoContext, WallTime,
};

/// The profiler does not say how exact its anchor is. This allows for a slow call to the driver.
const ASSUMED_ERROR_NS: u64 = 100_000;
/// The files hold a few kilobytes.
const MAX_FILE_BYTES: u64 = 4 << 20;
const REMEDY: &str = "keep the profiler's folder as the profiler wrote it";

/// The anchor, and host nanoseconds for each of the records', of a recording in a profiler folder.
pub fn read(recording: &Path, device: &DeviceInfo) -> Result<Option<(Anchor, f64)>, FileError> {
    let Some(folder) = device_folder(recording, device)? else { return Ok(None) };
    let info = Fields::open(&folder, "info.json")?;
    let start = Fields::open(&folder, "start_info")?;
    let host = Fields::open(&folder, "host_start.log")?;
    let counter = Fields::open(&folder, "dev_start.log")?;

    let key = "DeviceInfo/0/hwts_frequency";
    let true_tick_ns = 1000.0 / info.number::<f64>(key)?;
    let rate = |chip: Chip| true_tick_ns / chip.ns_per_tick() as f64;
    let fits = |chip: &Chip| {
        (rate(*chip) - 1.0).abs() < 0.01 && device.chip().is_none_or(|known| known == *chip)
    };
    let chip = Chip::ALL.into_iter().find(fits).ok_or_else(|| {
        FileError::new(&info.path, "hwts_frequency is not that of the recorded chip", REMEDY)
    })?;

    // The profiler's analyser moves the host's reading by this many of the host's own ticks.
    let late_ns = match (host.number::<f64>("cntvct_diff"), info.number::<f64>("CPU/0/Frequency")) {
        (Ok(ticks), Ok(mhz)) if mhz > 0.0 => (ticks * 1000.0 / mhz).round() as i64,
        _ => 0,
    };
    let host_ns = host.number::<u64>("clock_monotonic_raw")?.saturating_add_signed(late_ns);
    let wall_ns = (start.number::<u64>("collectionTimeBegin")?.saturating_mul(1000))
        .saturating_add(host_ns)
        .saturating_sub(start.number("clockMonotonicRaw")?);
    let device_ns = counter.number::<u64>("cntvct")?.saturating_mul(chip.ns_per_tick());
    let anchor = Anchor {
        device: DeviceTime::from_ns(device_ns),
        host: HostTime::from_ns(host_ns),
        wall: WallTime::from_ns(wall_ns),
        error_ns: ASSUMED_ERROR_NS,
    };
    Ok(Some((anchor, rate(chip))))
}

/// The `device_<id>` folder beside a recording that belongs to its device.
fn device_folder(recording: &Path, device: &DeviceInfo) -> Result<Option<PathBuf>, FileError> {
    let parent = recording.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let folder = |id: i32| parent.join(format!("device_{id}"));
    let mut ids: Vec<i32> = file_names(parent)
        .filter_map(|name| name.strip_prefix("device_")?.parse().ok())
        .filter(|&id| find(&folder(id), "dev_start.log").is_some())
        .collect();
    ids.sort_unstable();
    // Folders carry logical ids and recordings user ids. A wrong guess would be seconds off.
    let id = match (device.logical_id, &ids[..]) {
        (_, []) => return Ok(None),
        (Some(logical), _) => Some(logical),
        (None, [only]) => Some(*only),
        (None, _) => ids.iter().copied().eq(0..ids.len() as i32).then_some(device.id),
    };
    id.filter(|id| ids.contains(id)).map(|id| Some(folder(id))).ok_or_else(|| {
        FileError::new(
            recording,
            "none of the profiler's device folders beside it is known to be its own",
            "move it to a folder that holds only its own device_<id> folder",
        )
    })
}

fn file_names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .filter_map(|it| it.ok()?.file_name().into_string().ok())
}

/// The file `stem` or `stem.<id>`, and not its `.done` marker.
fn find(folder: &Path, stem: &str) -> Option<PathBuf> {
    let is_id = |rest: &str| rest.strip_prefix('.').is_some_and(|id| id.parse::<u32>().is_ok());
    file_names(folder)
        .filter(|name| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || is_id(rest)))
        .map(|name| folder.join(name))
        .filter(|path| path.is_file())
        .min()
}

/// A small file of JSON, or of `key: value` lines.
struct Fields {
    path: PathBuf,
    root: Value,
}

impl Fields {
    fn open(folder: &Path, stem: &str) -> Result<Self, FileError> {
        let path = find(folder, stem)
            .ok_or_else(|| FileError::new(folder, format!("it has no {stem} file"), REMEDY))?;
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .cannot("read", &path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let root = if stem.ends_with(".log") {
            let pairs = text.lines().filter_map(|line| line.split_once([':', '=']));
            pairs.map(|(key, value)| (key.trim(), value)).collect()
        } else {
            serde_json::from_str(&text).map_err(|error| {
                FileError::new(&path, format!("it is not JSON: {error}"), REMEDY)
            })?
        };
        Ok(Self { path, root })
    }

    /// The profiler writes most numbers as strings.
    fn number<T: std::str::FromStr>(&self, key: &str) -> Result<T, FileError> {
        let parsed = self.root.pointer(&format!("/{key}")).and_then(|value| match value {
            Value::String(text) => text.trim().parse().ok(),
            other => other.to_string().parse().ok(),
        });
        parsed.ok_or_else(|| FileError::new(&self.path, format!("it has no number {key}"), REMEDY))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Device time 2 s is host time 5 s and wall time 1,700,000,001 s.
    pub fn write_folder(parent: &Path, id: i32, mhz: &str) {
        let folder = parent.join(format!("device_{id}"));
        fs::create_dir(&folder).unwrap();
        let info = format!(
            r#"{{"DeviceInfo":[{{"hwts_frequency":"{mhz}"}}],"CPU":[{{"Frequency":"100"}}]}}"#
        );
        let start = r#"{"collectionTimeBegin":"1700000000000000","clockMonotonicRaw":4000000000}"#;
        for (stem, text) in [
            ("info.json", &*info),
            ("start_info", start),
            (
                "host_start.log",
                "[Device0]\r\nclock_monotonic_raw: 4999999000\r\ncntvct_diff: 100\r\n",
            ),
            ("dev_start.log", "clock_monotonic_raw: 1\ncntvct: 100000000\n"),
        ] {
            fs::write(folder.join(format!("{stem}.{id}")), text).unwrap();
            fs::write(folder.join(format!("{stem}.{id}.done")), "filesize: 1").unwrap();
        }
    }

    #[test]
    fn a_folder_is_chosen_only_when_it_is_known_to_be_the_devices() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("sk_prof_device_0.json");
        let device = DeviceInfo::default();
        assert!(read(&path, &device).unwrap().is_none());

        write_folder(root.path(), 5, "50");
        let (anchor, rate) = read(&path, &device).unwrap().unwrap();
        assert_eq!((anchor.device.ns(), anchor.host.ns()), (2_000_000_000, 5_000_000_000));
        assert_eq!((anchor.wall.ns(), rate), (1_700_000_001_000_000_000, 1.0));

        write_folder(root.path(), 0, "1000");
        assert!(read(&path, &device).unwrap_err().cause.contains("known to be its own"));
        let known = DeviceInfo { logical_id: Some(0), ..device };
        assert_eq!(read(&path, &known).unwrap().unwrap().0.device.ns(), 100_000_000);
        let other_chip = DeviceInfo { arch: Some(2201), ..known };
        assert!(read(&path, &other_chip).unwrap_err().cause.contains("hwts_frequency"));
    }

    #[test]
    fn a_damaged_file_is_named() {
        let root = tempfile::tempdir().unwrap();
        write_folder(root.path(), 0, "50");
        fs::write(root.path().join("device_0/dev_start.log.0"), "cntvct: soon").unwrap();
        let error = read(&root.path().join("trace.json"), &DeviceInfo::default()).unwrap_err();
        assert!(error.to_string().contains("dev_start.log.0: it has no number cntvct"), "{error}");
    }
}
