//! The environment variables.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use skprof_formats::data::{OWN_SLOT_VARIABLE, ProcessInfo, STOCK_SLOT_VARIABLE};

use crate::error::{Error, ErrorKind};
use crate::os;

/// The largest slot, in KiB.
pub const MAX_SLOT_KIB: u32 = 5120;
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
        ["launch", "profiler", "manual"][self as usize]
    }
}

impl BufferMode {
    /// The variable's value.
    pub fn name(self) -> &'static str {
        ["once", "recycle", "ring"][self as usize]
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
    /// When to record.
    pub start: Start,
    /// What a full slot does.
    pub buffer: BufferMode,
    /// Whether to write trace JSON beside the capture.
    pub json: bool,
    /// The most that the process writes to captures and traces.
    pub disk_bytes: u64,
    /// Who records.
    pub process: ProcessInfo,
}

impl Settings {
    /// The settings in the environment; `None` if profiling is off.
    pub fn from_env() -> Result<Option<Self>, Error> {
        Self::read(&|name| std::env::var_os(name))
    }

    /// The same, for a process that has been told its rank.
    pub fn from_env_with_rank(rank: u32) -> Result<Option<Self>, Error> {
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
        let text =
            |name: &str| variables(name).map(|value| value.to_string_lossy().trim().to_owned());
        let invalid = |name: &str, valid: &str| {
            let value = text(name).unwrap_or_default();
            Error::new(
                ErrorKind::InvalidSetting,
                format!("{name}={value:?} is not valid, so profiling is off; set it to {valid}"),
            )
        };
        let number = |value: &str| value.parse::<u32>().ok().filter(|_| !value.starts_with('+'));
        let choice =
            |name: &str, choices: &[&str]| match text(name).filter(|value| !value.is_empty()) {
                None => Ok(None),
                Some(value) => {
                    match choices.iter().position(|choice| choice.eq_ignore_ascii_case(&value)) {
                        None => Err(invalid(name, &choices.join(" or "))),
                        found => Ok(found),
                    }
                }
            };

        let has_own = text(OWN_SLOT_VARIABLE).is_some_and(|value| !value.is_empty());
        let slot_variable = if has_own { OWN_SLOT_VARIABLE } else { STOCK_SLOT_VARIABLE };
        let slot_kib = match text(slot_variable).map(|value| number(&value)) {
            None | Some(Some(0)) => return Ok(None),
            Some(Some(kib @ 1..=MAX_SLOT_KIB)) => kib.next_multiple_of(64),
            _ => {
                return Err(invalid(
                    slot_variable,
                    "the KiB for each core, from 1 to 5120, or to 0",
                ));
            }
        };
        let starts = [Start::Launch, Start::Profiler, Start::Manual];
        let start = starts[choice("SKPROF_START", &starts.map(Start::name))?.unwrap_or(0)];
        let modes = [BufferMode::Once, BufferMode::Recycle, BufferMode::Ring];
        let buffer = modes[choice("SKPROF_BUFFER", &modes.map(BufferMode::name))?.unwrap_or(0)];
        let json =
            choice("SKPROF_JSON", &["on", "off"])?.map_or(buffer == BufferMode::Once, |at| at == 0);
        let disk_mib = match text("SKPROF_DISK_MIB").filter(|value| !value.is_empty()) {
            None => 8192,
            Some(value) => number(&value)
                .filter(|&mib| mib > 0)
                .ok_or_else(|| invalid("SKPROF_DISK_MIB", "a whole number of MiB, 1 or more"))?,
        };

        let (host, pid) = (os::host_name(), std::process::id());
        let rank = RANK_VARIABLES.iter().find_map(|name| number(&text(name)?));
        let pattern = variables("SKPROF_DIR")
            .filter(|value| !value.is_empty())
            .unwrap_or("sk_meta/%pid".into());
        let folder = expand(
            pattern.as_bytes(),
            &[
                ("%%", "%".into()),
                ("%pid", pid.to_string()),
                ("%host", host.replace('/', "_")),
                ("%rank", rank.unwrap_or(0).to_string()),
            ],
        );
        let run_id = Some(format!("{:x}-{pid:x}", os::wall_clock_ns()));
        let process = ProcessInfo { host: Some(host), pid: Some(pid), rank, run_id };
        Ok(Some(Self {
            slot_bytes: slot_kib * 1024,
            slot_variable,
            folder,
            start,
            buffer,
            json,
            disk_bytes: u64::from(disk_mib) << 20,
            process,
        }))
    }
}

fn expand(mut pattern: &[u8], values: &[(&str, String)]) -> PathBuf {
    let mut path = Vec::new();
    while let Some(byte) = pattern.first() {
        let found =
            values.iter().find(|(placeholder, _)| pattern.starts_with(placeholder.as_bytes()));
        let (taken, text) = found
            .map_or((1, std::slice::from_ref(byte)), |(placeholder, value)| {
                (placeholder.len(), value.as_bytes())
            });
        path.extend(text);
        pattern = &pattern[taken..];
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
