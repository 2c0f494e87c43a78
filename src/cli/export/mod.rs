//! `skprof export`.

mod folder;
mod plan;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use skprof_analysis::analysis::LaunchId;
use skprof_analysis::clock::Base;
use skprof_analysis::export::table::{self, CsvTable, Sink, Table};
use skprof_analysis::export::timeline::{Canvas, Drawing, Lanes};
use skprof_analysis::export::{Error, JsonTrace, PerfettoTrace, Subject, Totals, chakra};

use self::plan::Plan;
use super::filter::{FilterArgs, duration_ns};
use super::inputs::Inputs;
use super::output::Output;
use super::{Outcome, UsageError, terminal};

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
    /// For parquet and csv: what a row stands for [default: records]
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
    fn is_timeline(&self) -> bool {
        matches!(self.format, Format::Perfetto | Format::Json)
    }

    fn is_table(&self) -> bool {
        matches!(self.format, Format::Parquet | Format::Csv)
    }

    fn base(&self) -> Base {
        match self.clock {
            None if self.is_table() => Base::WallIfAnchored,
            None => Base::Auto,
            Some(ClockArg::Device) => Base::Device,
            Some(ClockArg::Wall) => Base::Wall,
            Some(ClockArg::Profiler) => Base::Profiler,
        }
    }

    fn lanes(&self) -> Lanes {
        match self.lanes {
            None | Some(LanesArg::All) => Lanes::All,
            Some(LanesArg::Merged) => Lanes::Merged,
        }
    }

    fn table(&self) -> Table {
        match self.table {
            None | Some(TableArg::Records) => Table::Records,
            Some(TableArg::Nodes) => Table::Nodes,
            Some(TableArg::Launches) => Table::Launches,
        }
    }

    fn is_to_stdout(&self) -> bool {
        self.output == Path::new("-")
    }

    fn check(&self) -> Result<(), UsageError> {
        let is_binary = matches!(self.format, Format::Perfetto | Format::Chakra | Format::Parquet);
        let mistake = if self.lanes.is_some() && !self.is_timeline() {
            "--lanes is for --format perfetto and json; leave it out"
        } else if self.table.is_some() && !self.is_table() {
            "--table is for --format parquet and csv; leave it out"
        } else if is_binary && self.is_to_stdout() && io::stdout().is_terminal() {
            "this format is not text; give -o a file, or redirect standard output"
        } else {
            return Ok(());
        };
        Err(UsageError(mistake.into()))
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    args.check()?;
    let plan = Plan::new(&args)?;
    let clock = plan.timeline.describe();
    let totals = match args.format {
        Format::Perfetto => plan.write_file(&args.output, |out| {
            let is_wall = plan.timeline.error_ns().is_some();
            draw(&plan, PerfettoTrace::new(out, &clock, is_wall), args.lanes())
        }),
        Format::Json => plan.write_file(&args.output, |out| {
            draw(&plan, JsonTrace::new(out, json_origin_ns(&args, &plan), &clock), args.lanes())
        }),
        Format::Chakra => {
            write_chakra(&args, &plan, "et", |out, it| chakra::write_protobuf(out, it))
        }
        Format::ChakraJson => {
            write_chakra(&args, &plan, "json", |out, it| chakra::write_json(out, it))
        }
        Format::Parquet => write_parquet(&args, &plan),
        Format::Csv => plan.write_file(&args.output, |out| {
            tabulate(&plan, CsvTable::new(out, args.table())?, args.table())
        }),
    }?;

    let on_wall = plan.timeline.error_ns().is_some();
    if on_wall || (args.is_timeline() && plan.inputs.len() > 1) {
        terminal::note(if args.is_table() {
            clock.replacen("times are", "wall_ns is", 1)
        } else {
            clock
        });
    }
    report(&args, &totals);
    Ok(Outcome::Done)
}

fn report(args: &Args, totals: &Totals) {
    let Totals { records, launches, partial_launches, .. } = totals;
    if totals.gaps > 0 {
        let plural = if totals.gaps == 1 { "" } else { "s" };
        terminal::warn(format_args!(
            "records are missing from the input, in {} gap{plural}; `skprof summary` says where",
            totals.gaps
        ));
    }
    if totals.lost_host_events > 0 {
        terminal::warn(format_args!(
            "{} damaged host events were left out",
            totals.lost_host_events
        ));
    }
    if *partial_launches > 0 {
        terminal::warn(format_args!(
            "{partial_launches} of {launches} launches lack records and are marked as partial"
        ));
    }
    if *launches == 0 {
        terminal::warn(
            "the export holds no launch; `skprof summary` shows what there is to filter",
        );
    }
    let place =
        if args.is_to_stdout() { "standard output".into() } else { args.output.to_string_lossy() };
    let plural = if *launches == 1 { "" } else { "es" };
    terminal::note(format_args!("wrote {launches} launch{plural} ({records} records) to {place}"));
}

fn draw(plan: &Plan, canvas: impl Canvas, lanes: Lanes) -> anyhow::Result<Totals> {
    let mut drawing = Drawing::new(canvas, lanes);
    let totals = plan.in_order(|subject| drawing.add(subject))?;
    match drawing.finish()? {
        0 => {}
        lanes => {
            terminal::note(format_args!("records cross on a core; extra lanes for them: {lanes}"))
        }
    }
    Ok(totals)
}

/// The time that a JSON trace counts from, so that viewers read it exactly.
fn json_origin_ns(args: &Args, plan: &Plan) -> u64 {
    /// Room for host events before the first record.
    const LEAD_S: u64 = 86_400;
    let exact_ns = JsonTrace::<Output>::EXACT_NS;
    let (first_ns, last_ns) = plan.span_ns();
    // The point of the profiler's clock is to have the same numbers as its own JSON.
    let origin_ns = match last_ns < exact_ns || args.base() == Base::Profiler {
        true => 0,
        false => (first_ns / 1_000_000_000).saturating_sub(LEAD_S) * 1_000_000_000,
    };
    if last_ns - origin_ns >= exact_ns {
        terminal::warn(
            "viewers round times this large and may drop bars; --format perfetto is exact",
        );
    }
    origin_ns
}

fn tabulate(plan: &Plan, mut sink: impl Sink, table: Table) -> anyhow::Result<Totals> {
    let totals = plan.in_order(|subject| table::write(&mut sink, table, subject))?;
    sink.finish()?;
    Ok(totals)
}

fn write_chakra(
    args: &Args,
    plan: &Plan,
    extension: &str,
    write: fn(&mut dyn Write, &Subject<'_>) -> Result<Totals, Error>,
) -> anyhow::Result<Totals> {
    if plan.inputs.len() == 1 && !args.output.is_dir() {
        return plan.write_file(&args.output, |out| plan.in_order(|subject| write(out, subject)));
    }
    if args.is_to_stdout() {
        let mistake = "a Chakra trace holds one rank; choose one with --rank, or give -o a folder";
        return Err(UsageError(mistake.into()).into());
    }
    let name = |subject: &Subject<'_>| format!("trace.{}.{extension}", subject.rank).into();
    folder::write(plan, &args.output, name, |out, subject| write(out, subject))
}

#[cfg(feature = "parquet")]
fn write_parquet(args: &Args, plan: &Plan) -> anyhow::Result<Totals> {
    use skprof_analysis::export::table::ParquetTable;

    let (table, path) = (args.table(), &args.output);
    let is_file = path.extension().is_some_and(|it| it == "parquet") || path.starts_with("/dev");
    if args.is_to_stdout() || (is_file && !path.is_dir()) {
        return plan
            .write_file(path, |out| tabulate(plan, ParquetTable::new(out, table, false)?, table));
    }
    let name = |subject: &Subject<'_>| folder::partition(path, table, subject);
    folder::write(plan, path, name, |out, subject| {
        let mut sink = ParquetTable::new(out, table, true)?;
        let totals = table::write(&mut sink, table, subject)?;
        sink.finish()?;
        Ok(totals)
    })
}

#[cfg(not(feature = "parquet"))]
fn write_parquet(_: &Args, _: &Plan) -> anyhow::Result<Totals> {
    anyhow::bail!("this build has no Parquet; use --format csv, or build with the parquet feature")
}
