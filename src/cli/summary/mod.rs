//! `skprof summary`.

mod nodes;
mod overview;

use std::io::{self, BufWriter, Write};

use skprof_analysis::analysis::summary::rows::Summary;
use skprof_analysis::analysis::summary::{Reading, Request, Summarizer};
use skprof_analysis::analysis::{Filter, LaunchId};
use skprof_analysis::input::Input;
use skprof_formats::data::Recording;

use super::filter::{self, FilterArgs};
use super::inputs::{self, Inputs};
use super::table::Screen;
use super::{Outcome, UsageError, terminal};

/// The slowest launches that are kept unless more are asked for.
pub(super) const SLOWEST: usize = 10;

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
    let mut filter = Filter::from(args.filter);
    let shows_superkernels = !filter.superkernels.is_empty();
    if let Some(id) = args.launch {
        filter.ranks = vec![id.rank()..=id.rank()];
        filter.superkernels = vec![id.sk_id()..=id.sk_id()];
        // The id says when, and the medians that it is set against are of the whole recording.
        (filter.steps, filter.windows, filter.time_ns) = Default::default();
    }
    let found = args.inputs.find_with_csv()?;
    let no_launch = |id| {
        let remedy = "give the inputs of the summary that named it, and no filter that excludes it";
        UsageError(format!("there is no launch {id}; {remedy}"))
    };
    let wanted =
        filter::wanted(&filter, &found).map_err(|error| args.launch.map_or(error, no_launch))?;
    let top = args.top.map(|top| top as usize);
    let request = Request {
        filter,
        slowest: top.unwrap_or(0).max(SLOWEST),
        launch: args.launch,
        ranges: args.by == Grouping::Range,
        several_ranks: wanted.len() > 1,
    };
    let summary = summarize(&wanted, &request)?;
    if let Some(id) = args.launch.filter(|_| summary.launch.is_none()) {
        return Err(no_launch(id).into());
    }
    if args.json {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        serde_json::to_writer_pretty(&mut out, &summary)?;
        writeln!(out).and_then(|()| out.flush())?;
        return Ok(Outcome::Done);
    }
    let mut screen = Screen::new();
    let has_launches = summary.launches > 0 && args.by == Grouping::Family;
    if let Some(launch) = &summary.launch {
        nodes::launch(&mut screen, &summary, launch, top);
    } else if has_launches && (shows_superkernels || !request.filter.families.is_empty()) {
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

/// As many ranks at a time as keep every thread busy.
pub(super) fn rounds(inputs: &[Input]) -> impl Iterator<Item = &[Input]> {
    inputs.chunks(if inputs.len() > 1 { 4 * rayon::current_num_threads() } else { 1 })
}

/// Reads the ranks in parallel, a few at a time, and prints their warnings.
pub(super) fn summarize(inputs: &[Input], request: &Request) -> anyhow::Result<Summary> {
    let mut summarizer = Summarizer::default();
    for some in rounds(inputs) {
        let read = |input: &Input, recording: Recording| {
            // Only the advice after a loss needs to know, and the metadata can be large.
            let is_manual = !recording.gaps.is_empty() && input.was_started_manually();
            Ok(Reading::of(recording, &input.label, request)?.started_manually(is_manual))
        };
        for reading in inputs::map(some, read)? {
            summarizer.add(reading, request);
        }
    }
    let (summary, warnings) = summarizer.finish(request)?;
    warnings.iter().for_each(terminal::warn);
    Ok(summary)
}

/// Prints a summary as the command does without flags.
pub(super) fn print(summary: &Summary) -> io::Result<()> {
    let mut screen = Screen::new();
    overview::all(&mut screen, summary, Grouping::Family, None);
    screen.print()
}
