//! `skprof check`: tries on a real NPU what skprof has only inferred of CANN and the device.

mod group;
mod interruption;
mod judge;
mod profiled;
mod server;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use skprof_analysis::{OpenOptions, Run, Summary, SummaryOptions};
use skprof_formats::capture;
use skprof_formats::data::{FileError, IoContext, Recording};
use skprof_formats::meta::{self, Meta};
use walkdir::WalkDir;

use self::interruption::Interruption;
use self::profiled::Profiled;
use self::server::Server;
use super::doctor::{self, Findings};
use super::trigger::duration;
use super::{Outcome, signals, terminal};

const RESULT_FILE: &str = "check.txt";
/// The first may fall into the server's warm-up. The other two are compared.
const WINDOWS: usize = 3;

/// Check on an NPU, in about ten minutes, that skprof records it rightly
///
/// COMMAND must run a model with superkernel fusion until it gets Ctrl-C. It is started twice, and
/// once more with --profiled. The result names no kernel, and is also written to DIR/check.txt:
/// please send it to us. The exit status is 3 if it has a problem.
#[derive(clap::Args)]
pub(super) struct Args {
    /// A new folder for the recordings, the command's output and the result
    #[arg(short, long, value_name = "DIR", default_value = "skprof-check")]
    output: PathBuf,
    /// How long to record without a break; a window is a tenth of it
    #[arg(long = "for", value_name = "TIME", default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// How long the command may take to run its first superkernels, and to parse a profile
    #[arg(long, value_name = "TIME", default_value = "15min", value_parser = duration)]
    timeout: Duration,
    /// If the command also runs CANN's profiler: the folder that it writes into, to compare times with
    #[arg(long, value_name = "DIR")]
    profiled: Option<PathBuf>,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

type Trial = fn(&Args, &Interruption, &mut Findings) -> anyhow::Result<()>;

const TRIALS: [(&str, Trial); 3] = [
    ("Windows", try_windows),
    ("Recycling and the flight recorder", try_flight_recorder),
    ("Against CANN's profiler", compare_with_profiler),
];

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    create_empty(&args.output)?;
    let interruption = Interruption::watch();
    let (mut findings, _) = doctor::examine();
    findings.ok(format!("the host is {}", std::env::consts::ARCH));
    let can_record = findings.problems == 0;
    let mut failure = None;
    for (title, trial) in TRIALS.into_iter().filter(|_| can_record) {
        findings.heading(title);
        failure = trial(&args, &interruption, &mut findings).err();
        // The next would only wait as long for the same failure.
        if failure.is_some() {
            break;
        }
    }

    let verdict = match (findings.problems, &failure) {
        (0, None) => "No problem was found. A note marks what could not be tried.",
        (0, Some(_)) => "The check did not finish. The rest was not tried.",
        _ => "Do not rely on skprof here until the problems are explained.",
    };
    match failure {
        Some(_) if interruption.signal().is_some() => findings.note("interrupted"),
        Some(error) => findings.problem(format!("{error:#}")),
        None => {}
    }
    let result = format!("{}\n\n{verdict}\n", findings.lines.join("\n"));
    let path = args.output.join(RESULT_FILE);
    fs::write(&path, &result).cannot("write", &path)?;
    io::stdout().write_all(result.as_bytes())?;
    if let Some(signal) = interruption.signal() {
        signals::die_by(signal);
        anyhow::bail!("interrupted");
    }
    terminal::note(format_args!("please send us {}", path.display()));
    Ok(if findings.problems == 0 { Outcome::Done } else { Outcome::GateTripped })
}

fn create_empty(folder: &Path) -> Result<(), FileError> {
    fs::create_dir_all(folder).cannot("create", folder)?;
    match fs::read_dir(folder).cannot("list", folder)?.next() {
        None => Ok(()),
        Some(_) => Err(FileError::new(folder, "it is not empty", "give -o a new folder")),
    }
}

fn try_windows(
    args: &Args,
    interruption: &Interruption,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let folder = args.output.join("windows");
    let mut server =
        Server::start(&folder, &["--start=manual", "--buffer=once"], &args.command, interruption)?;
    let window = format!("--for={}ms", (args.duration / 10).as_millis().max(1));
    let mut answered = 0;
    let mut last_failure = None;
    let windows = || captures(&folder).unwrap_or_default().iter().map(|it| it.windows.len()).min();
    let has_windows = server.wait_until(args.timeout, |server| {
        // It fails until the server has fused a graph.
        last_failure = server.trigger(&window).err();
        answered += u32::from(last_failure.is_none());
        windows() >= Some(WINDOWS)
    })?;
    if !has_windows {
        let with_records = windows().unwrap_or(0);
        let cause = match last_failure {
            _ if processes(&folder)?.is_empty() => {
                "no graph was fused; turn superkernel fusion on".into()
            }
            Some(error) => {
                format!("{with_records} of {answered} windows had records, and then {error}")
            }
            // Else the cores miss the host's write.
            None => format!(
                "{with_records} of {answered} windows had records on every device; keep the model busy"
            ),
        };
        return Err(timed_out(args, &server, &cause));
    }
    server.stop()?;

    judge::processes(&processes(&folder)?, findings);
    let recorded = captures(&folder)?;
    judge::counter(&recorded, findings);
    judge::windows(&recorded, findings)?;
    judge::loss(&recorded, findings);
    Ok(())
}

fn try_flight_recorder(
    args: &Args,
    interruption: &Interruption,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let folder = args.output.join("flight");
    let keep = format!("--keep={}ms", args.duration.as_millis());
    let flags = [&keep, "--start=launch", "--buffer=recycle", "--save-on=hang,exception"];
    let mut server = Server::start(&folder, &flags, &args.command, interruption)?;
    if !server.wait_until(args.timeout, |_| has_records(&folder))? {
        return Err(timed_out(args, &server, "no record came; keep the model busy"));
    }
    server.wait_until(args.duration, |_| false)?;
    server.trigger("--last")?;
    server.stop()?;

    judge::processes(&processes(&folder)?, findings);
    let recorded = captures(&folder)?;
    judge::snapshots(&recorded, findings);
    judge::loss(&recorded, findings);
    judge::recycling(&recorded, findings);
    judge::launches(&summary(&folder)?, findings);
    Ok(())
}

fn compare_with_profiler(
    args: &Args,
    interruption: &Interruption,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let Some(folder) = &args.profiled else {
        findings.note("not tried; run the profiler in the command, and give --profiled");
        return Ok(());
    };
    let mut profiled = Profiled::from_now(folder);
    let flags = ["--start=profiler", "--buffer=once", "--slot-kib=5120"];
    let mut server =
        Server::start(&args.output.join("profiler"), &flags, &args.command, interruption)?;
    terminal::note(format_args!(
        "waiting for a new, parsed profile in {}; unless the command does so itself, profile a few \
         steps and parse them now",
        folder.display()
    ));
    server.wait_until(args.timeout, |_| {
        profiled.look(Instant::now());
        profiled.lack().is_none()
    })?;
    if let Some(lack) = profiled.lack() {
        return Err(timed_out(args, &server, &lack));
    }
    server.stop()?;
    for summary in profiled.parsed() {
        judge::joins(summary, findings);
    }
    Ok(())
}

/// `cause` may end in a remedy.
fn timed_out(args: &Args, server: &Server<'_>, cause: &str) -> anyhow::Error {
    let (timeout, log) = (args.timeout, server.log.display());
    anyhow::anyhow!(
        "after {timeout:?}, {cause}; or raise --timeout. {log} has the command's output"
    )
}

fn files_under(folder: &Path, most_depth: usize) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).max_depth(most_depth).sort_by_file_name();
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path)
}

/// The metadata of each process, without that of its snapshots.
fn processes(folder: &Path) -> Result<Vec<Meta>, FileError> {
    let paths = files_under(folder, 2).filter(|path| path.ends_with(meta::FILE_NAME));
    paths.map(|path| Meta::read(&path)).collect()
}

fn has_records(folder: &Path) -> bool {
    let mut devices = processes(folder).into_iter().flatten().flat_map(|meta| meta.devices);
    devices.any(|device| device.recorded.is_some_and(|tally| tally.records > 0))
}

/// Every capture, those of snapshots too.
fn captures(folder: &Path) -> Result<Vec<Recording>, FileError> {
    let paths = files_under(folder, 3).filter(|path| path.extension() == Some("skcap".as_ref()));
    paths.map(|path| capture::open(&path, fs::File::open(&path).cannot("open", &path)?)).collect()
}

fn summary(folder: &Path) -> anyhow::Result<Summary> {
    let run = Run::open([folder], &OpenOptions::default(), &());
    run.and_then(|run| run.summary(&SummaryOptions::default(), &())).context("there is no summary")
}
