//! The folder that the profiler made for one process in one run.

use std::fs;
use std::path::{Path, PathBuf};

use skprof_formats::data::Rank;
use walkdir::WalkDir;

use super::names::{self, TableName};
use crate::input::candidate::number_after;
use crate::input::place::Place;

/// The folders that parsing fills with tables.
const OUTPUT_FOLDERS: [&str; 2] = ["ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output"];
/// The others that lie within a profiler's folder, apart from `PROF_*` and `device_<n>`.
const INNER_FOLDERS: [&str; 6] = ["FRAMEWORK", "data", "host", "sqlite", "summary", "timeline"];
/// How deep a table can lie, as in `PROF_*/device_0/summary/op_summary_0_1_1.csv`.
const TABLE_DEPTH: usize = 4;

/// Who made a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Maker {
    TorchNpu,
    Msprof,
    /// It is a folder of tables that was taken out of its place.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProfileFolder {
    /// Without links, so that it is the same however it was reached.
    pub path: PathBuf,
    pub maker: Maker,
    /// The number in the name of its `profiler_info_<rank>.json`.
    pub rank: Option<Rank>,
}

impl ProfileFolder {
    /// The one that `folder` is, or is a part of.
    pub fn around(folder: &Path) -> Option<Self> {
        let folder = fs::canonicalize(Path::new(".").join(folder)).ok()?;
        let mut found = None;
        for path in folder.ancestors() {
            if let Some(of_torch) = Self::of_torch(path) {
                return Some(of_torch);
            }
            let name = name_of(path);
            let own = |maker| Some(Self { path: path.into(), maker, rank: None });
            if name.starts_with("PROF_") {
                found = own(Maker::Msprof);
                // Above it lies the user's folder, unless that is torch_npu's.
                return path.parent().and_then(Self::of_torch).or(found);
            } else if OUTPUT_FOLDERS.contains(&name) {
                found = own(Maker::Unknown);
            } else if !INNER_FOLDERS.contains(&name) && device_in(name).is_none() {
                break;
            }
        }
        found
    }

    fn of_torch(path: &Path) -> Option<Self> {
        let is_info = |name: &String| name.starts_with("profiler_info") && name.ends_with(".json");
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut infos: Vec<_> =
            entries.map(|entry| Place::file(entry.path()).stem()).filter(is_info).collect();
        infos.sort();
        infos.dedup();
        let rank = match &infos[..] {
            [info] => number_after("profiler_info", info).map(Rank),
            [] if name_of(path).ends_with("_ascend_pt") => None,
            // With several, the files of several ranks were copied into one place.
            _ => return None,
        };
        Some(Self { path: path.into(), maker: Maker::TorchNpu, rank })
    }

    /// When the profiler started, in milliseconds of local time, if the name still says.
    pub fn started_ms(&self) -> Option<u64> {
        names::worker_and_time(name_of(&self.path)).map(|(_, time_ms)| time_ms)
    }

    /// Whether the same process made this and another.
    pub fn has_process_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| names::worker_and_time(name_of(&it.path)));
        let is_same = own.zip(others).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
        self.maker == Maker::TorchNpu && is_same
    }

    /// The device whose raw data it holds. A process that only launches others has none.
    pub fn device(&self) -> Option<i32> {
        let entries = WalkDir::new(&self.path).max_depth(2).sort_by_file_name();
        entries.into_iter().flatten().find_map(|entry| device_in(name_of(entry.path())))
    }

    /// Whether it was parsed, be it without kernels.
    pub fn has_output(&self) -> bool {
        let has_files = |name| fs::read_dir(self.path.join(name)).is_ok_and(|it| it.count() > 0);
        self.maker == Maker::Unknown || OUTPUT_FOLDERS.into_iter().any(has_files)
    }
}

/// The table of kernels, by its name, that is best to give of those in a folder or just below.
pub fn best_table(folder: &Path, is_profilers: bool) -> Option<PathBuf> {
    let entries = WalkDir::new(folder).max_depth(if is_profilers { TABLE_DEPTH } else { 1 });
    let places = entries.into_iter().flatten().map(|entry| Place::file(entry.into_path()));
    let best = places.filter(|place| names::is_table(&place.stem())).min_by_key(|place| {
        let name = TableName::new(&place.stem(), place.stem().ends_with(".db"));
        (name.form, std::cmp::Reverse(name.exported))
    })?;
    let is_slice = TableName::new(&best.stem(), false).slice.is_some();
    Some(if is_slice { best.folder().into() } else { best.path })
}

/// The device in whose `device_<n>` folder an older msprof put a table.
pub fn device_above(place: &Place) -> Option<i32> {
    let folder = Some(place.folder()).filter(|folder| name_of(folder) == "summary")?;
    device_in(name_of(folder.parent()?))
}

fn device_in(name: &str) -> Option<i32> {
    name.strip_prefix("device_")?.parse().ok()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
