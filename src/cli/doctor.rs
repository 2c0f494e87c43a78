//! `skprof doctor`: says whether this machine and environment can record, and what to do if not.

use std::io::{self, Write};
use std::path::Path;

use super::Outcome;
use crate::data::{Chip, printable};
use crate::device::{Acl, Driver, Msprof};
use crate::recorder::Settings;

/// Check CANN's libraries, the chip and the settings
#[derive(clap::Args)]
pub(super) struct Args {}

#[derive(Default)]
struct Findings {
    lines: Vec<String>,
    problems: usize,
}

impl Findings {
    fn say(&mut self, label: &str, text: impl AsRef<str>) {
        self.lines.push(format!("{label:<9}{}", printable(text.as_ref())));
    }

    fn problem(&mut self, text: impl AsRef<str>) {
        self.problems += 1;
        self.say("problem", text);
    }

    fn library(
        &mut self,
        path: &Path,
        functions: impl Iterator<Item = (&'static str, bool, Option<&'static str>)>,
    ) {
        let (found, missing): (Vec<_>, Vec<_>) = functions.partition(|&(_, found, _)| found);
        let names: Vec<_> = found.iter().map(|(name, ..)| *name).collect();
        self.say("ok", format!("{} has {}", path.display(), names.join(", ")));
        for (name, _, cost) in missing {
            self.say(
                "note",
                format!(
                    "{name} is missing, so {}; CANN 9.1.0 and later have it",
                    cost.unwrap_or_default()
                ),
            );
        }
    }

    fn runtime(&mut self) -> Option<Chip> {
        let acl = Acl::load().map_err(|message| self.problem(message)).ok()?;
        self.library(acl.path(), acl.functions());
        let soc = acl.soc_name();
        let chip = Chip::from_soc(&soc).or_else(|| Chip::from_arch(acl.arch(0)?));
        match chip {
            Some(chip) => self.say("ok", format!("the chip is {soc}: architecture {}, {} slots, a counter of {} MHz", chip.arch(), chip.slots(), 1000 / chip.ns_per_tick())),
            None if soc.is_empty() => self.problem("the runtime names no chip; check with npu-smi that a device is visible"),
            None => self.problem(format!("the chip {soc} is none that skprof knows: it needs an Ascend 910B, 910_93, 950 or 350")),
        }
        chip
    }

    fn settings(&mut self, settings: &Settings, chip: Option<Chip>) {
        let kib = settings.slot_bytes / 1024;
        let memory = chip
            .map(|chip| {
                format!(
                    ", {} MiB of each device's memory",
                    (kib * u32::from(chip.slots())).div_ceil(1024)
                )
            })
            .unwrap_or_default();
        self.say(
            "ok",
            format!(
                "ASCEND_PROF_SK_ON={kib} ({} records a core{memory})",
                skprof_kernel_abi::stock::capacity(settings.slot_bytes)
            ),
        );
        let json = if settings.json { "on" } else { "off" };
        self.say(
            "ok",
            format!(
                "SKPROF_START={} SKPROF_BUFFER={} SKPROF_JSON={json} SKPROF_DISK_MIB={}",
                settings.start.name(),
                settings.buffer.name(),
                settings.disk_bytes >> 20
            ),
        );
        let folder = std::path::absolute(&settings.folder).unwrap_or_default();
        let nearest = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
        match tempfile::tempfile_in(nearest) {
            Ok(_) => self.say("ok", format!("this process would record into {}", folder.display())),
            Err(error) => self.problem(format!(
                "{} cannot be written ({error}); set SKPROF_DIR",
                nearest.display()
            )),
        }
    }
}

pub(super) fn run(_: Args) -> anyhow::Result<Outcome> {
    let mut findings = Findings::default();
    findings.say("ok", concat!("skprof ", env!("CARGO_PKG_VERSION")));
    let chip = findings.runtime();
    match Msprof::load() {
        Ok(msprof) => findings.library(msprof.library_path(), msprof.functions()),
        Err(message) => findings
            .say("note", format!("{message}; recording works, but does not follow profiler runs")),
    }
    match Settings::from_env() {
        Ok(Some(settings)) => findings.settings(&settings, chip),
        Ok(None) => {
            findings.say("note", "profiling is off; set ASCEND_PROF_SK_ON=1024 for the server");
            let if_on = |name: &str| {
                if name == "ASCEND_PROF_SK_ON" {
                    Some("1024".into())
                } else {
                    std::env::var_os(name)
                }
            };
            Settings::read(&if_on).map_or_else(|error| findings.problem(error.to_string()), drop);
        }
        Err(error) => findings.problem(error.to_string()),
    }
    let verdict = if findings.problems == 0 {
        "Nothing here stops recording."
    } else {
        "Recording will not work here. Reading recordings and `skprof demo` need no CANN."
    };
    writeln!(io::stdout(), "{}\n\n{verdict}", findings.lines.join("\n"))?;
    Ok(Outcome::Done)
}
