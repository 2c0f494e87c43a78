//! The environment variables.

mod keep;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use skprof_formats::data::{OWN_SLOT_VARIABLE, ProcessInfo, Rank, STOCK_SLOT_VARIABLE};

pub use self::keep::Keep;
#[cfg(feature = "cli")]
pub use self::keep::parse_time;
use crate::error::{Error, ErrorKind};
use crate::os;

/// The largest slot, in KiB.
pub const MAX_SLOT_KIB: u32 = 5120;
const DEFAULT_DISK_MIB: u32 = 8192;
const RANK_VARIABLES: [&str; 7] = [
    "RANK",
    "RANK_ID",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "MPI_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
];

/// `SKPROF_START`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// From the first launch.
    Launch,
    /// While CANN's profiler runs.
    Profiler,
    /// When asked.
    Manual,
}

/// `SKPROF_BUFFER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferMode {
    /// A window ends for a core when its slot is full.
    Once,
    /// A full slot is emptied and goes on.
    Recycle,
    /// The kernel overwrites its oldest records.
    Ring,
}

impl Start {
    /// The variable's value.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Profiler => "profiler",
            Self::Manual => "manual",
        }
    }
}

impl BufferMode {
    /// The variable's value.
    pub fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Recycle => "recycle",
            Self::Ring => "ring",
        }
    }
}

/// How to record.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Bytes in a slot.
    pub slot_bytes: u32,
    /// The variable that said so.
    pub slot_variable: &'static str,
    /// The output folder, with its placeholders filled in.
    pub folder: PathBuf,
    /// The part of that which is the same for all of a job's processes.
    pub job_folder: PathBuf,
    /// When to record.
    pub start: Start,
    /// What a full slot does.
    pub buffer: BufferMode,
    /// Whether to write trace JSON beside the capture.
    pub json: bool,
    /// The user has chosen that, and not the default.
    pub json_is_explicit: bool,
    /// The most that the process writes to captures and traces.
    pub disk_bytes: u64,
    /// What to keep in memory, if records are written only as snapshots.
    pub keep: Option<Keep>,
    /// Who records.
    pub process: ProcessInfo,
}

impl Settings {
    /// The settings in the environment; `None` if profiling is off.
    pub fn from_env() -> Result<Option<Self>, Error> {
        Self::read(&|name| std::env::var_os(name))
    }

    /// The same, for a process that has been told its rank.
    pub fn from_env_with_rank(rank: Rank) -> Result<Option<Self>, Error> {
        Self::read(&|name| {
            if name == RANK_VARIABLES[0] {
                Some(rank.to_string().into())
            } else {
                std::env::var_os(name)
            }
        })
    }

    /// The settings in `variables`; `None` if profiling is off.
    pub fn read(variables: &dyn Fn(&str) -> Option<OsString>) -> Result<Option<Self>, Error> {
        let variables = Variables(variables);
        let has_own = variables.nonempty(OWN_SLOT_VARIABLE).is_some();
        let slot_variable = if has_own { OWN_SLOT_VARIABLE } else { STOCK_SLOT_VARIABLE };
        let Some(slot_kib) = variables.slot_kib(slot_variable)? else { return Ok(None) };

        let starts = [Start::Launch, Start::Profiler, Start::Manual];
        let start = variables.choice("SKPROF_START", &starts, Start::name)?;
        let modes = [BufferMode::Once, BufferMode::Recycle, BufferMode::Ring];
        let buffer = variables.choice("SKPROF_BUFFER", &modes, BufferMode::name)?;
        let buffer = buffer.unwrap_or(BufferMode::Once);
        let switch_name = |on| if on { "on" } else { "off" };
        let json = variables.choice("SKPROF_JSON", &[true, false], switch_name)?;
        let disk_mib = variables.mib("SKPROF_DISK_MIB")?.unwrap_or(DEFAULT_DISK_MIB);
        let keep = variables.keep()?;
        if keep.is_some() {
            keep::check_modes(buffer, start, json)?;
        }

        let host = os::host_name();
        let pid = std::process::id();
        let rank = variables.rank();
        let folder = variables.folder(&host, pid, rank);
        let run_id = Some(format!("{:x}-{pid:x}", os::wall_time().ns()));
        Ok(Some(Self {
            slot_bytes: slot_kib * 1024,
            slot_variable,
            folder,
            job_folder: variables.job_folder(),
            start: start.unwrap_or(Start::Launch),
            buffer,
            // The other modes go on for long, and a busy device writes 500 MB of JSON a second.
            json: json.unwrap_or(buffer == BufferMode::Once),
            json_is_explicit: json.is_some(),
            disk_bytes: u64::from(disk_mib) << 20,
            keep,
            process: ProcessInfo { host: Some(host), pid: Some(pid), rank, run_id },
        }))
    }
}

/// The environment, or a stand-in for it.
struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        Some(self.0(name)?.to_string_lossy().trim().to_owned())
    }

    fn nonempty(&self, name: &str) -> Option<String> {
        self.text(name).filter(|value| !value.is_empty())
    }

    fn invalid(&self, name: &str, valid: &str) -> Error {
        let value = self.text(name).unwrap_or_default();
        let message = format!("{name}={value:?} is not valid; set it to {valid}");
        Error::new(ErrorKind::InvalidSetting, message)
    }

    /// The choice that a variable names, if it is set.
    fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[T],
        name_of: fn(T) -> &'static str,
    ) -> Result<Option<T>, Error> {
        let Some(value) = self.nonempty(name) else { return Ok(None) };
        let names: Vec<_> = choices.iter().copied().map(name_of).collect();
        match names.iter().position(|name| name.eq_ignore_ascii_case(&value)) {
            Some(index) => Ok(Some(choices[index])),
            None => Err(self.invalid(name, &names.join(" or "))),
        }
    }

    /// The size of a slot; `None` if profiling is off.
    fn slot_kib(&self, name: &str) -> Result<Option<u32>, Error> {
        let Some(value) = self.text(name) else { return Ok(None) };
        match parse_number(&value) {
            Some(0) => Ok(None),
            Some(kib @ 1..=MAX_SLOT_KIB) => Ok(Some(kib.next_multiple_of(64))),
            _ => Err(self.invalid(name, "the KiB for each core, from 1 to 5120, or to 0")),
        }
    }

    fn mib(&self, name: &str) -> Result<Option<u32>, Error> {
        let Some(value) = self.nonempty(name) else { return Ok(None) };
        match parse_number(&value) {
            Some(mib @ 1..) => Ok(Some(mib)),
            _ => Err(self.invalid(name, "a whole number of MiB, from 1 to 4294967295")),
        }
    }

    fn rank(&self) -> Option<Rank> {
        RANK_VARIABLES.iter().find_map(|name| parse_number(&self.text(name)?)).map(Rank)
    }

    /// What the folders of two processes that differ in everything have in common.
    fn job_folder(&self) -> PathBuf {
        let [one, another] = [0, 1].map(|it| self.folder(&it.to_string(), it, Some(Rank(it))));
        let common = one.iter().zip(&another).take_while(|(one, another)| one == another);
        let folder = Path::new(".").join(common.map(|(part, _)| part).collect::<PathBuf>());
        // The application may change its working folder later.
        std::path::absolute(&folder).unwrap_or(folder)
    }

    fn folder(&self, host: &str, pid: u32, rank: Option<Rank>) -> PathBuf {
        // A path may be any bytes, and its spaces count.
        let given = self.0("SKPROF_DIR").filter(|value| !value.is_empty());
        let pattern = given.unwrap_or("sk_meta/%pid".into());
        let values = [
            ("%%", "%".into()),
            ("%pid", pid.to_string()),
            ("%host", host.replace('/', "_")),
            ("%rank", rank.unwrap_or(Rank(0)).to_string()),
        ];
        expand(pattern.as_bytes(), &values)
    }
}

/// Takes digits only. `parse` alone would take a plus sign too.
fn parse_number(text: &str) -> Option<u32> {
    if text.starts_with('+') { None } else { text.parse().ok() }
}

/// Replaces each placeholder with its value.
fn expand(mut pattern: &[u8], values: &[(&str, String)]) -> PathBuf {
    let mut path = Vec::new();
    while let Some((&byte, rest)) = pattern.split_first() {
        let found =
            values.iter().find(|(placeholder, _)| pattern.starts_with(placeholder.as_bytes()));
        if let Some((placeholder, value)) = found {
            path.extend(value.as_bytes());
            pattern = &pattern[placeholder.len()..];
        } else {
            path.push(byte);
            pattern = rest;
        }
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Option<Settings>, Error> {
        Settings::read(&|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into())
        })
    }

    #[test]
    fn the_switch_is_read_as_the_stock_recorder_reads_it() {
        let kib = |value| {
            read(&[("ASCEND_PROF_SK_ON", value)])
                .map(|settings| settings.map(|it| it.slot_bytes / 1024))
        };
        assert_eq!(
            ["64", "100", "128", "2048", "1", " 5120 ", "0"].map(|value| kib(value).unwrap()),
            [Some(64), Some(128), Some(128), Some(2048), Some(64), Some(5120), None]
        );
        for value in ["true", "123abc", "5121", "-1", "1.5", "", "99999999999999999999"] {
            assert!(kib(value).unwrap_err().to_string().contains("from 1 to 5120"), "{value}");
        }
        assert!(read(&[("SKPROF_START", "nonsense")]).unwrap().is_none());
    }

    #[test]
    fn our_own_variable_for_the_size_outranks_the_stock_one() {
        let kib = |ours| {
            read(&[("SKPROF_SLOT_KIB", ours), ("ASCEND_PROF_SK_ON", "64")])
                .map(|settings| settings.map(|it| it.slot_bytes / 1024))
        };
        assert_eq!(["100", "0", ""].map(|ours| kib(ours).unwrap()), [Some(128), None, Some(64)]);
        assert!(kib("big").unwrap_err().to_string().starts_with("SKPROF_SLOT_KIB=\"big\""));
    }

    #[test]
    fn json_follows_the_buffer_mode_unless_it_is_set() {
        let json = |buffer, json| {
            read(&[("ASCEND_PROF_SK_ON", "1"), ("SKPROF_BUFFER", buffer), ("SKPROF_JSON", json)])
                .map(|it| it.unwrap().json)
        };
        assert_eq!(
            [("", ""), ("ring", ""), ("Recycle", "on"), ("once", "off")]
                .map(|(a, b)| json(a, b).unwrap()),
            [true, false, true, false]
        );
        assert!(json("loop", "").unwrap_err().to_string().ends_with("once or recycle or ring"));
    }

    #[test]
    fn a_jobs_folder_ends_before_the_first_placeholder() {
        let job_folder = |pattern| {
            read(&[("ASCEND_PROF_SK_ON", "1"), ("SKPROF_DIR", pattern)])
                .unwrap()
                .unwrap()
                .job_folder
        };
        let here = std::env::current_dir().unwrap();
        assert_eq!(
            ["/a/%%/r%rank/b", "/a/b", "", "%pid"].map(job_folder),
            ["/a/%".into(), "/a/b".into(), here.join("sk_meta"), here]
        );
    }

    #[test]
    fn the_folder_takes_the_pid_the_host_and_the_first_rank_found() {
        let folder = |pattern| {
            read(&[
                ("ASCEND_PROF_SK_ON", "1"),
                ("SKPROF_DIR", pattern),
                ("RANK", "x"),
                ("MPI_RANK", "7"),
                ("SLURM_PROCID", "9"),
            ])
            .unwrap()
            .unwrap()
            .folder
        };
        assert_eq!(folder(""), PathBuf::from(format!("sk_meta/{}", std::process::id())));
        assert_eq!(
            folder("/a%/%%pid/%host/r%rank"),
            PathBuf::from(format!("/a%/%pid/{}/r7", os::host_name()))
        );
    }
}
