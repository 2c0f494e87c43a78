//! The settings of a recording: a flag, else the environment, else a default that suits a server.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::STOCK_SWITCH;
use super::folder::Pattern;
use crate::recorder::Settings;

const DEFAULT_FOLDER: &str = "sk_meta";
const DEFAULT_SLOT_KIB: &str = "1024";

/// A flag for each of the recorder's variables.
#[derive(clap::Args, Default)]
pub struct Flags {
    /// Record into DIR/PID, or into DIR itself if it has %pid, %host or %rank [env: SKPROF_DIR]
    /// [default: sk_meta]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// KiB of device memory for each core, up to 5120 [env: SKPROF_SLOT_KIB] [default: 1024]
    #[arg(long, value_name = "KIB", value_parser = slot_kib)]
    slot_kib: Option<u64>,
    /// When to record [env: SKPROF_START] [default: launch]
    #[arg(long, value_name = "WHEN", value_parser = ["launch", "profiler", "manual"])]
    start: Option<String>,
    /// What a full slot does [env: SKPROF_BUFFER] [default: once]
    #[arg(long, value_name = "MODE", value_parser = ["once", "recycle", "ring"])]
    buffer: Option<String>,
    /// Write trace JSON beside the capture [env: SKPROF_JSON]
    #[arg(long)]
    json: bool,
    /// The most that a process writes [env: SKPROF_DISK_MIB] [default: 8192]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    disk_mib: Option<u32>,
}

fn slot_kib(text: &str) -> Result<u64, &'static str> {
    let kib = text.parse().ok().filter(|&kib| is_slot_size(kib));
    kib.ok_or("give the KiB for each core, from 1 to 5120")
}

/// Whether the recorder takes slots of this size.
pub fn is_slot_size(kib: u64) -> bool {
    let variables = |name: &str| (name == "SKPROF_SLOT_KIB").then(|| kib.to_string().into());
    matches!(Settings::read(&variables), Ok(Some(_)))
}

/// A variable of this process, unless it is blank.
fn inherited(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())
}

impl Flags {
    /// The settings that the command's processes will read, and where they will record.
    pub fn resolve(&self) -> anyhow::Result<(Settings, Pattern)> {
        let pattern = match (&self.output, inherited("SKPROF_DIR")) {
            (Some(output), _) => Pattern::from_flag(output),
            (None, Some(variable)) => Pattern::from_variable(&variable),
            (None, None) => Pattern::from_flag(Path::new(DEFAULT_FOLDER)),
        }?;
        let settings = Settings::read(&|name| match name {
            "SKPROF_DIR" => Some(pattern.text().into()),
            _ => self.flag(name).or_else(|| inherited(name)).or_else(|| default(name)),
        })?;
        let settings = settings
            .context("SKPROF_SLOT_KIB=0 turns recording off; unset it or give --slot-kib")?;
        Ok((settings, pattern))
    }

    fn flag(&self, variable: &str) -> Option<OsString> {
        let value = match variable {
            "SKPROF_SLOT_KIB" => self.slot_kib?.to_string(),
            "SKPROF_START" => self.start.clone()?,
            "SKPROF_BUFFER" => self.buffer.clone()?,
            "SKPROF_JSON" if self.json => "on".into(),
            "SKPROF_DISK_MIB" => self.disk_mib?.to_string(),
            _ => return None,
        };
        Some(value.into())
    }
}

/// The defaults that differ from those of a linked recorder.
fn default(variable: &str) -> Option<OsString> {
    match variable {
        "SKPROF_SLOT_KIB" if !stock_switch_is_on() => Some(DEFAULT_SLOT_KIB.into()),
        "SKPROF_JSON" => Some("off".into()),
        _ => None,
    }
}

/// A 0 there only keeps the stock recorder off, and says nothing of the size.
fn stock_switch_is_on() -> bool {
    inherited(STOCK_SWITCH).is_some_and(|value| value.to_string_lossy().trim().parse() != Ok(0))
}
