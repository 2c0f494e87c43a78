//! `skprof export`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use skprof_analysis::arguments::duration_ns;
use skprof_analysis::{
    ExportClock, ExportFormat, ExportOptions, Exported, Lanes, LaunchChoice, LaunchId, Run, Table,
};
use skprof_formats::units::counted;

use super::filter::FilterArgs;
use super::inputs::Inputs;
use super::terminal::{self, Console};
use super::{Outcome, UsageError, output};

/// Write recordings for Perfetto, Chakra, DuckDB, Spark or a spreadsheet
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skprof export sk_meta --format perfetto --slowest 3 -o slow.pftrace
  skprof export sk_meta --format json --lanes merged --step 5 -o step.json
  skprof export sk_meta --format parquet --table launches -o /shared/run")]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file, or - for standard output. A folder for Parquet partitions and for Chakra traces of several ranks
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// For perfetto and json: the tracks to draw [default: all]
    #[arg(long)]
    lanes: Option<LanesArg>,
    /// For parquet and csv: what a row stands for [default: records, or tasks for the profiler's files]
    #[arg(long)]
    table: Option<TableArg>,
    /// The clock to show [default: a lone device's counter; for several, the wall clock where there are anchors]
    #[arg(long)]
    clock: Option<ClockArg>,
    /// Only this launch and its context, as in r0.sk12@1234567; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',', group = "chosen")]
    launch: Vec<LaunchId>,
    /// Only the N launches that exceed their superkernel's median most, and their context
    #[arg(long, value_name = "N", group = "chosen", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    slowest: Option<u32>,
    /// The time to keep on each side of a chosen launch, on every rank that shares its clock; 0 for the launch alone
    #[arg(long, value_name = "TIME", default_value = "100us", requires = "chosen", value_parser = duration_ns)]
    context: u64,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// The same timeline in Chrome's trace event JSON
    Json,
    /// A Chakra execution trace in protobuf (.et)
    Chakra,
    /// A Chakra execution trace as PyTorch writes it
    ChakraJson,
    /// A table, partitioned by rank and device unless OUT ends in .parquet
    Parquet,
    /// A table
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
enum LanesArg {
    /// The merged lanes and every core
    All,
    /// One bar for each launch and node, and no cores
    Merged,
}

#[derive(Clone, Copy, ValueEnum)]
enum TableArg {
    /// One core's part in a node or a launch
    Records,
    /// A node in a launch
    Nodes,
    /// A launch
    Launches,
    /// A step, with its period and its budget
    Steps,
    /// A row of the profiler's CSV or database
    Tasks,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClockArg {
    /// Each device's own counter
    Device,
    /// The wall clock, corrected for drift; needs anchors
    Wall,
    /// The wall clock as msprof reckons it; needs its PROF_* folder
    Profiler,
}

impl Args {
    fn format(&self) -> ExportFormat {
        match self.format {
            Format::Perfetto => ExportFormat::Perfetto,
            Format::Json => ExportFormat::Json,
            Format::Chakra => ExportFormat::Chakra,
            Format::ChakraJson => ExportFormat::ChakraJson,
            Format::Parquet => ExportFormat::Parquet,
            Format::Csv => ExportFormat::Csv,
        }
    }

    fn options(&self, run: &Run) -> ExportOptions {
        let mut options = ExportOptions::default();
        options.filter = self.filter.clone().into();
        options.launches = match self.slowest {
            Some(count) => LaunchChoice::Slowest(count as usize),
            None if self.launch.is_empty() => LaunchChoice::All,
            None => LaunchChoice::Named(self.launch.clone()),
        };
        options.context_ns = self.context;
        options.lanes = match self.lanes {
            None | Some(LanesArg::All) => Lanes::All,
            Some(LanesArg::Merged) => Lanes::Merged,
        };
        options.table = match self.table {
            None => run.finest_table(),
            Some(TableArg::Tasks) => Table::Tasks,
            Some(TableArg::Records) => Table::Records,
            Some(TableArg::Steps) => Table::Steps,
            Some(TableArg::Nodes) => Table::Nodes,
            Some(TableArg::Launches) => Table::Launches,
        };
        options.clock = self.clock.map(|clock| match clock {
            ClockArg::Device => ExportClock::Device,
            ClockArg::Wall => ExportClock::Wall,
            ClockArg::Profiler => ExportClock::Profiler,
        });
        options
    }

    fn check(&self) -> Result<(), UsageError> {
        let is_binary = matches!(self.format, Format::Perfetto | Format::Chakra | Format::Parquet);
        let mistake = if self.lanes.is_some() && !self.format().is_timeline() {
            "--lanes is for --format perfetto and json; leave it out"
        } else if self.table.is_some() && !self.format().is_table() {
            "--table is for --format parquet and csv; leave it out"
        } else if is_binary && output::is_stdout(&self.output) && io::stdout().is_terminal() {
            "this format is not text; give -o a file, or redirect standard output"
        } else {
            return Ok(());
        };
        Err(UsageError(mistake.into()))
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    args.check()?;
    let run = args.inputs.open()?;
    let destination = output::destination(&args.output);
    let is_tasks = run.inputs()[0].has_tasks();
    let options = args.options(&run);
    let exported = run.export(args.format(), &options, &destination, &Console::default())?;
    report(&exported, &args.output, is_tasks);
    Ok(Outcome::Done)
}

fn report(exported: &Exported, path: &Path, is_tasks: bool) {
    let Exported { records, launches, extra_lanes, .. } = *exported;
    if extra_lanes > 0 {
        terminal::note(format_args!(
            "records cross on a core; extra lanes for them: {extra_lanes}"
        ));
    }
    if let Some(clock) = &exported.clock {
        terminal::note(clock);
    }
    let place = output::name(path);
    if is_tasks {
        return terminal::note(format_args!("wrote {} to {place}", counted(launches, "task")));
    }
    let plural = if launches == 1 { "" } else { "es" };
    terminal::note(format_args!("wrote {launches} launch{plural} ({records} records) to {place}"));
}
