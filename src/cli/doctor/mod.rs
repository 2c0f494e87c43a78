//! `skprof doctor`: says whether this machine and environment can record, and which way.

mod compiler;
mod findings;
mod library;

use std::io::{self, Write};
use std::path::Path;

use skprof_formats::data::Chip;

use super::Outcome;
use super::record::{Flags, STOCK_SWITCH, check_writable};
use crate::device::{Acl, Driver, Msprof};
use crate::recorder::Settings;
use compiler::Compiler;
pub(super) use findings::Findings;

/// Say whether this CANN can be recorded, and which way
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> anyhow::Result<Outcome> {
    let (findings, verdict) = examine();
    writeln!(io::stdout(), "{}\n\n{verdict}", findings.lines.join("\n"))?;
    Ok(Outcome::Done)
}

/// What there is to say of this machine, and the conclusion.
pub(super) fn examine() -> (Findings, &'static str) {
    let mut findings = Findings::default();
    findings.ok(concat!("skprof ", env!("CARGO_PKG_VERSION")));
    let chip = check_runtime(&mut findings);
    match Msprof::load() {
        Ok(msprof) => list_functions(msprof.library_path(), msprof.functions(), &mut findings),
        Err(message) => {
            findings
                .note(format!("{message}; without it, recording does not follow profiler runs"));
        }
    }
    let compiler = compiler::check(&mut findings);
    let settings = match compiler {
        Compiler::Stock => Flags::default().resolve().map(|(settings, _)| settings),
        Compiler::Linked | Compiler::Absent => linked_settings(&mut findings),
    };
    match settings {
        Ok(settings) => check_settings(&settings, chip, &mut findings),
        Err(error) => findings.problem(error),
    }
    let verdict = verdict(compiler, &findings);
    (findings, verdict)
}

fn verdict(compiler: Compiler, findings: &Findings) -> &'static str {
    match compiler {
        _ if findings.problems > 0 => {
            "Recording will not work here. Reading recordings and `skprof demo` need no CANN."
        }
        Compiler::Stock => {
            "Nothing here stops recording. Run the server as `skprof record -- COMMAND`."
        }
        Compiler::Linked => {
            "Nothing here stops recording. The compiler links skprof, so run the server with \
             ASCEND_PROF_SK_ON=1024."
        }
        Compiler::Absent => {
            "There is no libascendsk.so here, so only a compiler of your own that links skprof \
             can record."
        }
    }
}

fn list_functions(
    library: &Path,
    functions: impl Iterator<Item = (&'static str, bool, Option<&'static str>)>,
    findings: &mut Findings,
) {
    let (found, missing): (Vec<_>, Vec<_>) = functions.partition(|&(_, found, _)| found);
    let names: Vec<_> = found.iter().map(|(name, ..)| *name).collect();
    findings.ok(format!("{} has {}", library.display(), names.join(", ")));
    for (name, _, cost) in missing {
        let cost = cost.unwrap_or_default();
        findings.note(format!("{name} is missing, so {cost}; CANN 9.1.0 and later have it"));
    }
}

fn check_runtime(findings: &mut Findings) -> Option<Chip> {
    let acl = Acl::load().map_err(|message| findings.problem(message)).ok()?;
    list_functions(acl.path(), acl.functions(), findings);
    let soc = acl.soc_name();
    let chip = Chip::from_soc(&soc).or_else(|| Chip::from_arch(acl.arch(0)?));
    match chip {
        Some(chip) => findings.ok(format!(
            "the chip is {soc}: architecture {}, {} slots, a counter of {} MHz",
            chip.arch(),
            chip.slots(),
            1000 / chip.ns_per_tick()
        )),
        None if soc.is_empty() => {
            findings
                .problem("the runtime names no chip; check with npu-smi that a device is visible");
        }
        None => findings.problem(format!(
            "the chip {soc} is none that skprof knows: it needs an Ascend 910B, 910_93, 950 or 350"
        )),
    }
    chip
}

/// What a linked skprof would read, once profiling is on.
fn linked_settings(findings: &mut Findings) -> anyhow::Result<Settings> {
    if let Some(settings) = Settings::from_env()? {
        return Ok(settings);
    }
    findings.note("profiling is off; a compiler that links skprof needs ASCEND_PROF_SK_ON=1024");
    let if_on = |name: &str| match name {
        STOCK_SWITCH => Some("1024".into()),
        _ => std::env::var_os(name),
    };
    let settings = Settings::read(&if_on)?;
    settings.ok_or_else(|| anyhow::anyhow!("SKPROF_SLOT_KIB=0 turns recording off; unset it"))
}

fn check_settings(settings: &Settings, chip: Option<Chip>, findings: &mut Findings) {
    let kib = settings.slot_bytes / 1024;
    let records = skprof_kernel_abi::stock::capacity(settings.slot_bytes);
    let mib = chip.map(|chip| (kib * u32::from(chip.slots())).div_ceil(1024));
    let memory = mib.map(|mib| format!(", {mib} MiB of each device's memory")).unwrap_or_default();
    findings.ok(format!("{}={kib} ({records} records a core{memory})", settings.slot_variable));
    findings.ok(format!(
        "SKPROF_START={} SKPROF_BUFFER={} SKPROF_JSON={} SKPROF_DISK_MIB={}",
        settings.start.name(),
        settings.buffer.name(),
        if settings.json { "on" } else { "off" },
        settings.disk_bytes >> 20
    ));
    let folder = std::path::absolute(&settings.folder).unwrap_or_default();
    match check_writable(&folder) {
        Ok(()) => findings.ok(format!("this process would record into {}", folder.display())),
        Err(error) => findings.problem(error),
    }
}
