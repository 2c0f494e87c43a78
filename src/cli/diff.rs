//! `skprof diff`.

mod steps;
mod text;
pub(super) mod words;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use skprof_analysis::{CompareBy, CompareOptions, ErrorKind, Gate};
use skprof_formats::units::counted;

use super::Outcome;
use super::filter::FilterArgs;
use super::inputs::DumpOptions;
use super::terminal::{self, Console};

/// Judge a change: two runs against each other, or fusion off against fusion on
#[derive(clap::Args)]
#[command(after_help = "\
Each run is a capture, a trace JSON, a GM dump, the profiler's kernel_details.csv or
op_summary_*.csv, or a folder of them. When one run is a CSV without superkernels, each
superkernel of the other is set against the operators that it replaced.

Ranks, steps and times are chosen in both runs. Models and superkernels are chosen by their
ids and names in the new run, or in the fused one, and bring their counterparts along.")]
pub(super) struct Args {
    /// The run before the change
    base: PathBuf,
    /// The run after it
    new: PathBuf,
    /// What gets a verdict of its own
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Exit with status 3 if a step regressed, or a row did beyond chance; with 1 if little could be judged
    #[arg(long)]
    fail_on_regression: bool,
    /// The most lines in each table
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    dumps: DumpOptions,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Grouping {
    #[default]
    Superkernel,
    Family,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let base = args.dumps.open(&[&args.base])?;
    let new = args.dumps.open(&[&args.new])?;
    let mut options = CompareOptions::default();
    options.by = match args.by {
        Grouping::Superkernel => CompareBy::Superkernel,
        Grouping::Family => CompareBy::Family,
    };
    options.filter = args.filter.clone().into();
    let comparison = new.compare_with_base(&base, &options, &Console::default())?;

    // Filters that leave nothing are a wrong command line, which gets no screen.
    if let Err(error) = comparison.check()
        && error.kind() == ErrorKind::Options
    {
        return Err(error.into());
    }
    let printed = if args.json { print_json(&comparison) } else { text::print(&comparison, &args) };
    // The gate outranks a closed pipe, or `skprof diff | head` would pass a regression.
    if args.fail_on_regression {
        let gate = comparison.gate()?;
        let filter = &options.filter;
        if !(filter.superkernels.is_empty()
            && filter.families.is_empty()
            && filter.names.is_empty())
        {
            terminal::note(format_args!(
                "the filters pick superkernels, so the gate looks at no step"
            ));
        }
        explain(gate);
        if gate.tripped {
            return Ok(Outcome::GateTripped);
        }
    } else {
        comparison.check()?;
    }
    printed?;
    Ok(Outcome::Done)
}

fn explain(gate: Gate) {
    if gate.undecided > 0 {
        terminal::warn(format_args!(
            "{} unmatched or rarely seen item(s) have no verdict of their own",
            gate.undecided
        ));
    }
    if gate.undecided_steps > 0 {
        terminal::warn(format_args!(
            "the steps of {} are too few or too uneven for a verdict; record more of them",
            counted(gate.undecided_steps as u64, "model")
        ));
    }
    if gate.noisy_steps > 0 {
        terminal::warn(format_args!(
            "the steps of {} vary so much that they may yet be 5% slower; record more of them",
            counted(gate.noisy_steps as u64, "model")
        ));
    }
    let steps = format!("the step of {} regressed", counted(gate.slower_steps as u64, "model"));
    let rows = format!("{} regressed beyond chance", counted(gate.slower_rows as u64, "row"));
    match (gate.slower_steps, gate.slower_rows) {
        (0, 0) => {}
        (_, 0) => terminal::note(format_args!("the gate tripped: {steps}")),
        (0, _) => terminal::note(format_args!("the gate tripped: {rows}")),
        _ => terminal::note(format_args!("the gate tripped: {steps}, and {rows}")),
    }
}

pub(super) fn print_json(result: &impl serde::Serialize) -> std::io::Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    out.write_all(super::terminal::json(result)?.as_bytes())?;
    writeln!(out)?;
    out.flush()
}
