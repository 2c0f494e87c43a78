//! `skprof summary`.

mod nodes;
mod overview;
mod steps;
pub(super) mod tasks;

use std::io::{self, BufWriter, Write};

use skprof_analysis::{LaunchId, Summary, SummaryOptions};

use super::Outcome;
use super::filter::FilterArgs;
use super::inputs::Inputs;
use super::table::Screen;
use super::terminal::Console;

/// Say whether the data is complete, where the time goes, and what is slow
///
/// To see nodes, name what holds them: --family, --superkernel or --launch.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// What to group the time by
    #[arg(long, value_enum, default_value_t, value_name = "GROUP")]
    by: Grouping,
    /// Show one launch node by node, with a timeline
    #[arg(long, value_name = "ID")]
    launch: Option<LaunchId>,
    /// The rows of each table [default: what fits on one screen]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Grouping {
    /// Superkernels with the same operators
    #[default]
    Family,
    /// Each superkernel of each model
    Superkernel,
    /// The nodes' operators
    Operator,
    /// The application's host ranges, such as prefill and decode
    Range,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let top = args.top.map(|top| top as usize);
    let mut options = SummaryOptions::default();
    options.filter = args.filter.into();
    options.slowest = options.slowest.max(top.unwrap_or(0));
    options.launch = args.launch;
    options.ranges = args.by == Grouping::Range;
    let summary = args.inputs.open()?.summary(&options, &Console::default())?;
    if args.json {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        serde_json::to_writer_pretty(&mut out, &summary)?;
        writeln!(out).and_then(|()| out.flush())?;
        return Ok(Outcome::Done);
    }
    let mut screen = Screen::new();
    let shows_superkernels = !options.filter.superkernels.is_empty();
    let shows_families = !options.filter.families.is_empty();
    let has_launches = summary.launches > 0 && args.by == Grouping::Family;
    if let Some(launch) = &summary.launch {
        nodes::launch(&mut screen, &summary, launch, top);
    } else if has_launches && (shows_superkernels || shows_families) {
        overview::header(&mut screen, &summary);
        if shows_superkernels {
            nodes::superkernels(&mut screen, &summary, top);
        } else {
            nodes::families(&mut screen, &summary, top);
        }
        overview::answers(&mut screen, &summary, top);
    } else {
        overview::all(&mut screen, &summary, args.by, top);
    }
    screen.print()?;
    Ok(Outcome::Done)
}

/// Prints a summary as the command does without flags.
pub(super) fn print(summary: &Summary) -> io::Result<()> {
    let mut screen = Screen::new();
    overview::all(&mut screen, summary, Grouping::Family, None);
    screen.print()
}
