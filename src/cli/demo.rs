//! `skprof demo`: records a simulated decode through the real recorder.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skprof_formats::data::{Chip, HostTime, Name};
use skprof_formats::layout;
use skprof_formats::simulated::workload_graph;
use skprof_sim::{Kernel, Machine, Plants, Visibility, Workload};

use super::terminal::{self, Progress};
use super::{Outcome, UsageError, report};
use crate::os;
use crate::recorder::simulation::SimulatedHost;
use crate::recorder::{BufferedKind, Log, LogLevel};

/// How far apart the counters of two dies have been seen to be.
const COUNTER_SPREAD_NS: u64 = 11_560_000_000;

/// Record a simulated LLM decode through the real recorder
#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder to record into [default: skprof-demo, or skprof-demo-2 and so on]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Decode steps
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    steps: u64,
    /// Superkernels in a step; a real one has 637
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=65_000))]
    superkernels: u16,
    /// Processes, each recorded into a folder of its own
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1024))]
    ranks: u32,
    /// Devices in each process
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=16))]
    devices: u32,
    /// The chip, such as Ascend950PR_9599
    #[arg(long, value_name = "NAME", default_value = "Ascend910B2", value_parser = chip)]
    soc: Chip,
    /// Chooses the jitter, the hashes in names and the scope ids
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// As ASCEND_PROF_SK_ON
    #[arg(long, value_name = "KIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=5120))]
    slot_kib: u32,
    /// As SKPROF_BUFFER. Only `once` writes trace JSON and GM dumps
    #[arg(long, default_value = "once", value_parser = ["once", "recycle", "ring"])]
    buffer: String,
    /// Plant no performance problems
    #[arg(long)]
    clean: bool,
    /// Make an operator slower, such as SparseFlashAttention=10 for 10%
    #[arg(long, value_name = "OPERATOR=PERCENT", value_parser = slowdown)]
    slower: Option<(String, u32)>,
    /// Start the last device's steps this much later
    #[arg(long, value_name = "MICROSECONDS", default_value_t = 0)]
    skew_us: u32,
    /// Only record: print no summary and write no report
    #[arg(long)]
    record_only: bool,
}

fn chip(soc: &str) -> Result<Chip, &'static str> {
    Chip::from_soc(soc).ok_or("give an Ascend910B, Ascend910_93, Ascend950 or Ascend350")
}

fn slowdown(text: &str) -> Result<(String, u32), String> {
    let (operator, percent) =
        text.split_once('=').ok_or("give an operator, `=` and a whole number")?;
    let graphs = Workload::default().graphs();
    let known: std::collections::BTreeSet<_> = graphs[0]
        .superkernels
        .iter()
        .flat_map(|superkernel| &superkernel.nodes)
        .flatten()
        .map(|node| node.operator)
        .collect();
    if !known.contains(operator) {
        return Err(format!("the operators are {}", Vec::from_iter(known).join(", ")));
    }
    percent
        .trim_end_matches('%')
        .parse::<u16>()
        .map(|percent| (operator.into(), percent.into()))
        .map_err(|error| error.to_string())
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let folder = fresh_folder(args.output.as_deref())?;
    let progress = Progress::new("recording", u64::from(args.ranks) * args.steps);
    let origin = os::host_time();
    let mut records = 0;
    let mut first_folder = None;
    for rank in 0..args.ranks {
        let its_folder =
            if args.ranks > 1 { folder.join(format!("rank{rank}")) } else { folder.clone() };
        records += record(&args, rank, &its_folder, origin, &progress)?;
        first_folder.get_or_insert(its_folder);
    }
    drop(progress);

    if !args.record_only {
        report::summarize_and_report(&folder, &folder.join("report.html"))?;
        terminal::note("");
    }
    let first_folder = first_folder.unwrap_or_default();
    let others = if args.ranks > 1 { ", and the same for each other rank" } else { "" };
    terminal::note(format_args!(
        "Recorded {records} records of a simulated decode. Wrote into {}{others}:",
        first_folder.display()
    ));
    let files = [
        (layout::capture(0), "the capture, which every command reads"),
        (layout::trace(0), "the trace, as the stock recorder writes it"),
        (layout::image(0), "a raw image of the device buffer"),
        ("sk_meta.json".into(), "names, and what was recorded and lost"),
    ];
    for (name, what) in files.iter().filter(|(name, _)| first_folder.join(name).exists()) {
        terminal::note(format_args!("  {name:<27}{what}"));
    }
    let shown = terminal::shell_word(&folder);
    terminal::note("Next:");
    terminal::note(if args.record_only {
        format!("  skprof summary {shown}")
    } else {
        format!("  open {} in a browser", folder.join("report.html").display())
    });
    terminal::note(format_args!(
        "  skprof export {shown} --slowest 3 --format perfetto -o slow.pftrace   # for ui.perfetto.dev"
    ));
    let image = first_folder.join(layout::image(0));
    if image.exists() {
        terminal::note(format_args!(
            "  skprof replay {} -o trace.json",
            terminal::shell_word(&image)
        ));
    }
    Ok(Outcome::Done)
}

/// A folder that holds no earlier run, which a summary of it would take for more ranks.
fn fresh_folder(wanted: Option<&Path>) -> anyhow::Result<PathBuf> {
    let is_used = |folder: &Path| {
        let mut entries = walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten();
        entries.any(|entry| layout::is_output(entry.file_name().as_encoded_bytes()))
    };
    if let Some(wanted) = wanted {
        if wanted == Path::new("-") {
            return Err(UsageError("the demo writes a folder; give -o its name".into()).into());
        }
        if !is_used(wanted) {
            return Ok(wanted.into());
        }
    }
    let name = |run: u32| match (wanted, run) {
        (None, 1) => PathBuf::from("skprof-demo"),
        (None, _) => format!("skprof-demo-{run}").into(),
        (Some(wanted), _) => wanted.join(format!("run{}", run + 1)),
    };
    let folder =
        (1..).map(name).find(|folder| fs::symlink_metadata(folder).is_err()).unwrap_or_default();
    if let Some(wanted) = wanted {
        terminal::warn(format_args!(
            "{} holds an earlier run, so this one goes into {}",
            wanted.display(),
            folder.display()
        ));
    }
    Ok(folder)
}

/// The workload of the `die`th device of all ranks.
fn workload(args: &Args, die: u64) -> Workload {
    let superkernels = u64::from(args.superkernels);
    let dies = u64::from(args.ranks * args.devices);
    let mut plants = if args.clean {
        Plants::default()
    } else {
        Plants::assorted(args.soc, args.steps * 2 / 3 * superkernels + 5 % superkernels)
    };
    if die > 0 {
        plants.outlier = None;
    }
    let is_slow_rank = !args.clean && dies > 1 && die == dies - 1;
    plants.slower = args.slower.clone().or(is_slow_rank.then(|| ("GroupedMatmul".into(), 20)));
    let healthy = Workload::default();
    Workload {
        chip: args.soc,
        seed: args.seed.into(),
        die,
        superkernels: args.superkernels.into(),
        start_ns: healthy.start_ns + die * COUNTER_SPREAD_NS,
        plants,
        ..healthy
    }
}

/// Records one process, as fast as it can be simulated, and returns the number of records.
fn record(
    args: &Args,
    rank: u32,
    folder: &Path,
    origin: HostTime,
    progress: &Progress,
) -> anyhow::Result<u64> {
    let dies = u64::from(rank * args.devices)..u64::from((rank + 1) * args.devices);
    let workloads: Vec<_> = dies.map(|die| workload(args, die)).collect();
    let slot_kib = args.slot_kib.to_string();
    let rank_text = rank.to_string();
    let pieces: Vec<_> = folder.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    let pattern = pieces.join(&b"%%"[..]);
    let variables = [
        ("ASCEND_PROF_SK_ON", OsStr::new(&slot_kib)),
        ("SKPROF_BUFFER", args.buffer.as_ref()),
        ("SKPROF_DIR", OsStr::from_bytes(&pattern)),
        ("RANK", rank_text.as_ref()),
        ("SKPROF_DISK_MIB", "1000000".as_ref()),
    ];
    let log = Log(Arc::new(|level, line| {
        if level >= LogLevel::Warning {
            terminal::warn(line);
        }
    }));
    let simulated = SimulatedHost::start(Machine::new(workloads[0].soc()), &variables, log)?;
    let kernel = if args.buffer == "ring" { Kernel::Header } else { Kernel::Stock };

    // The host launches a step 30 us before the devices begin it.
    let first_step = origin + 50_000_000;
    let mut devices = Vec::new();
    for (device, workload) in (0..).zip(&workloads) {
        let is_last = workload.die + 1 == u64::from(args.ranks * args.devices);
        let begins = first_step + 30_000 + if is_last { u64::from(args.skew_us) * 1000 } else { 0 };
        simulated.machine.set_counter(device, workload.start_ns, begins.ns());
        let built = simulated.build(device, workload, kernel, Visibility::Immediate)?;
        devices.push((built, workload, workload.launches(args.steps), begins));
    }

    let registry = &simulated.recorder.shared.registry;
    for model in workloads[0].graphs() {
        if let Some(index) = registry.model_index(&Name::new(&model.id)) {
            registry.set_graph(index, workload_graph(&model));
        }
    }

    let host = &simulated.recorder.shared.host;
    host.record(|thread| thread.set_name(b"simulated server"));
    let model = workloads[0].graphs().remove(0).id;
    let steps_per_flush = (u64::from(args.slot_kib) * 2 / u64::from(args.superkernels)).max(1);
    let mut step_start = first_step;
    for step in 0..args.steps {
        let mut done = step_start;
        for (built, workload, launches, begins) in &mut devices {
            for launch in launches.take(args.superkernels.into()) {
                built.run(&launch, |_| {});
                done = done.max(*begins + (launch.end_ns - workload.start_ns));
            }
        }
        // Host events get the times at which they would have happened.
        let next_step = (first_step + (step + 1) * workloads[0].step_ns()).max(step_start + 20_000);
        let announced = step_start + 10_000;
        host.record(|thread| {
            thread.push(if step == 0 { b"prefill" } else { b"decode" }, step_start);
            for device in 0..args.devices as i32 {
                thread.add(model.as_bytes(), announced, BufferedKind::GraphLaunch { device });
            }
            thread.add(b"tokens", announced, BufferedKind::Counter((16 * step) as f64));
            thread.pop((done + 5_000).min(next_step));
        });
        step_start = next_step;
        // The simulation outruns real time, which no dump thread could be asked to match.
        if args.buffer != "once" && step % steps_per_flush == 0 {
            simulated.recorder.flush()?;
        }
        progress.advance(1);
    }
    if args.buffer == "once" {
        simulated.recorder.save_images()?;
    }
    simulated.recorder.shutdown()?;
    Ok(simulated
        .recorder
        .devices()
        .iter()
        .filter_map(|device| Some(device.recorded.as_ref()?.records))
        .sum())
}
