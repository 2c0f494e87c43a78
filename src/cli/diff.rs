//! `skprof diff`.

mod text;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use skprof_analysis::{CompareBy, CompareOptions, Comparison};

use super::Outcome;
use super::inputs::DumpOptions;
use super::terminal::{self, Console};

/// Judge a change: two runs against each other, or fusion off against fusion on
#[derive(clap::Args)]
#[command(after_help = "\
Each run is a capture, a trace JSON, a GM dump, the profiler's kernel_details.csv or
op_summary_*.csv, or a folder of them. When one run is a CSV without superkernels, each
superkernel of the other is set against the operators that it replaced.")]
pub(super) struct Args {
    /// The run before the change
    base: PathBuf,
    /// The run after it
    new: PathBuf,
    /// What gets a verdict of its own
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Exit with status 3 if anything regressed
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
    let comparison = new.compare_with_base(&base, &options, &Console::default())?;

    let printed = if args.json { print_json(&comparison) } else { text::print(&comparison, &args) };
    // The gate outranks a closed pipe, or `skprof diff | head` would pass a regression.
    if args.fail_on_regression {
        let gate = comparison.gate()?;
        if gate.undecided > 0 {
            terminal::warn(format_args!(
                "the gate could not judge {} unmatched or rarely seen item(s)",
                gate.undecided
            ));
        }
        if gate.tripped {
            return Ok(Outcome::GateTripped);
        }
    } else {
        comparison.check()?;
    }
    printed?;
    Ok(Outcome::Done)
}

fn print_json(comparison: &Comparison) -> std::io::Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, comparison)?;
    writeln!(out)?;
    out.flush()
}
