//! `skprof summary`.

mod account;
mod breaks;
mod findings;
mod nodes;
mod opening;
mod overview;
mod path;
mod phases;
mod ranks;
mod room;
mod slow_steps;
mod steps;
pub(super) mod tasks;

use std::io;

use skprof_analysis::{LaunchId, Summary, SummaryOptions, WhatIf};

use self::room::Room;
use super::filter::FilterArgs;
use super::inputs::Inputs;
use super::table::Screen;
use super::{Outcome, answer, terminal};

/// Say whether the data is complete, where the time goes, and what is slow
///
/// To see one step against the typical one, give --step N. To see nodes, name what holds them: --family, --superkernel or --launch.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// What to group the time by [default: the parts of a step]
    #[arg(long, value_enum, value_name = "GROUP")]
    by: Option<Grouping>,
    /// Show one launch node by node, with a timeline
    #[arg(long, value_name = "ID")]
    launch: Option<LaunchId>,
    /// Show what a step waits for from its start to its end, across ranks
    #[arg(long, conflicts_with = "launch")]
    critical_path: bool,
    /// Predict the step if an operator took more or less time, as in MatMulV3=-20%
    #[arg(long, value_name = "OPERATOR=CHANGE", conflicts_with = "launch")]
    what_if: Vec<WhatIf>,
    /// The rows of each table [default: what fits on one screen]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Grouping {
    /// Superkernels with the same operators
    Family,
    /// Each superkernel of each model
    Superkernel,
    /// The nodes' operators
    Operator,
    /// The application's host ranges, such as prefill and decode
    Range,
    /// The steps of a server, by phase and batch size
    Phase,
    /// The scope breaks, with the kernel and the reason behind each
    Break,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let top = args.top.map(|top| top as usize);
    let mut options = SummaryOptions::default();
    options.filter = args.filter.into();
    options.slowest = options.slowest.max(top.unwrap_or(0));
    options.launch = args.launch;
    options.ranges = matches!(args.by, Some(Grouping::Range | Grouping::Phase));
    options.critical_path = args.critical_path;
    options.what_if = args.what_if;
    let run = args.inputs.open()?;
    let question =
        format!("summary {:?}", (&options, args.by, top, args.json, Screen::new().width));
    answer::print(&run, &question, |observer| {
        let summary = run.summary(&options, observer)?;
        Ok(match args.json {
            true => terminal::json(&summary)? + "\n",
            false => describe(&summary, &options, args.by, top).into_text(),
        })
    })?;
    Ok(Outcome::Done)
}

fn describe(
    summary: &Summary,
    options: &SummaryOptions,
    by: Option<Grouping>,
    top: Option<usize>,
) -> Screen {
    let mut screen = Screen::new();
    let shows_superkernels = !options.filter.superkernels.is_empty();
    let shows_families = !options.filter.families.is_empty();
    let has_launches = summary.launches > 0 && by.is_none_or(|by| by == Grouping::Family);
    if let Some(launch) = &summary.launch {
        nodes::launch(&mut screen, summary, launch, top);
    } else if let Some(paths) = &summary.critical_paths {
        overview::header(&mut screen, summary);
        path::all(&mut screen, summary, paths, options.critical_path, top);
    } else if has_launches && (shows_superkernels || shows_families) {
        overview::header(&mut screen, summary);
        if shows_superkernels {
            nodes::superkernels(&mut screen, summary, top);
        } else {
            nodes::families(&mut screen, summary, top);
        }
        overview::answers(&mut screen, summary, Room::of(top));
    } else {
        // The parts of a step add up to it, and so cannot leave out what --name does.
        let by = by.or((!options.filter.names.is_empty()).then_some(Grouping::Family));
        screen = overview::all(summary, by, top);
    }
    screen
}

/// Prints a summary as the command does without flags.
pub(super) fn print(summary: &Summary) -> io::Result<()> {
    overview::all(summary, None, None).print()
}
