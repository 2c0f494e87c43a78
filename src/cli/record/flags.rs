//! The settings of a recording: a flag, else the environment, else a default that suits a server.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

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
    /// What a full slot does [env: SKPROF_BUFFER] [default: once, or with --keep recycle]
    #[arg(long, value_name = "MODE", value_parser = ["once", "recycle", "ring"])]
    buffer: Option<String>,
    /// Write trace JSON beside the capture [env: SKPROF_JSON]
    #[arg(long)]
    json: bool,
    /// The most that a process writes [env: SKPROF_DISK_MIB] [default: 8192]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    disk_mib: Option<u32>,
    /// Hold this much of the past in memory, such as 10s, and write only snapshots [env: SKPROF_KEEP]
    #[arg(long, value_name = "TIME", value_parser = time)]
    keep: Option<String>,
    /// The most memory that takes for each device [env: SKPROF_KEEP_MIB] [default: 13 a second]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    keep_mib: Option<u32>,
    /// What saves a snapshot by itself, or none [env: SKPROF_SAVE_ON]
    /// [default: slow-step,exception,hang]
    #[arg(long, value_name = "LIST", value_parser = save_on)]
    save_on: Option<String>,
    /// The silence that counts as a hang [env: SKPROF_HANG_AFTER] [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    hang_after: Option<String>,
}

fn slot_kib(text: &str) -> Result<u64, &'static str> {
    let kib = text.parse().ok().filter(|&kib| is_slot_size(kib));
    kib.ok_or("give the KiB for each core, from 1 to 5120")
}

fn time(text: &str) -> Result<String, &'static str> {
    taken_for("SKPROF_HANG_AFTER", text)
        .ok_or("give a time from 100ms to 1h with its unit, such as 10s")
}

fn save_on(text: &str) -> Result<String, &'static str> {
    let remedy = "give none, or some of slow-step, exception and hang with commas between them";
    taken_for("SKPROF_SAVE_ON", text).ok_or(remedy)
}

/// The text, if the recorder takes it for this variable.
fn taken_for(variable: &str, text: &str) -> Option<String> {
    let variables = |name: &str| match name {
        "SKPROF_SLOT_KIB" => Some(DEFAULT_SLOT_KIB.into()),
        _ => (name == variable).then(|| text.into()),
    };
    (!text.trim().is_empty() && Settings::read(&variables).is_ok()).then(|| text.into())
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
            "SKPROF_BUFFER" if self.chooses_recycle() => Some("recycle".into()),
            _ => self.given(name).or_else(|| default(name)),
        })?;
        let settings = settings
            .context("SKPROF_SLOT_KIB=0 turns recording off; unset it or give --slot-kib")?;
        let tunes_the_past =
            self.keep_mib.is_some() || self.save_on.is_some() || self.hang_after.is_some();
        ensure!(
            settings.keep.is_some() || !tunes_the_past,
            "--keep-mib, --save-on and --hang-after need a past; add --keep 10s"
        );
        Ok((settings, pattern))
    }

    /// Whether the past is to be kept, and nobody has said what a full slot does.
    pub fn chooses_recycle(&self) -> bool {
        self.given("SKPROF_KEEP").is_some() && self.given("SKPROF_BUFFER").is_none()
    }

    fn given(&self, variable: &str) -> Option<OsString> {
        self.flag(variable).or_else(|| inherited(variable))
    }

    fn flag(&self, variable: &str) -> Option<OsString> {
        let value = match variable {
            "SKPROF_SLOT_KIB" => self.slot_kib?.to_string(),
            "SKPROF_START" => self.start.clone()?,
            "SKPROF_BUFFER" => self.buffer.clone()?,
            "SKPROF_JSON" if self.json => "on".into(),
            "SKPROF_DISK_MIB" => self.disk_mib?.to_string(),
            "SKPROF_KEEP" => self.keep.clone()?,
            "SKPROF_KEEP_MIB" => self.keep_mib?.to_string(),
            "SKPROF_SAVE_ON" => self.save_on.clone()?,
            "SKPROF_HANG_AFTER" => self.hang_after.clone()?,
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
