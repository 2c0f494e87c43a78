//! `skprof diff`.

mod text;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use skprof_analysis::compare::{self, By, Comparison, Verdict};
use skprof_analysis::input::Input;
use skprof_formats::data::FileError;

use super::Outcome;
use super::inputs::DumpOptions;
use super::terminal::{self, Progress};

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
    let base = args.dumps.find(std::slice::from_ref(&args.base))?;
    let new = args.dumps.find(std::slice::from_ref(&args.new))?;
    args.dumps.warn_if_unused(base.iter().chain(&new));
    let by = match args.by {
        Grouping::Superkernel => By::Superkernel,
        Grouping::Family => By::Family,
    };
    let comparison = compare(&base, &new, by)?;
    comparison.warnings.iter().for_each(terminal::warn);

    let printed = if args.json { print_json(&comparison) } else { text::print(&comparison, &args) };
    // The gate outranks a closed pipe, or `skprof diff | head` would pass a regression.
    if check(&comparison, &args)? {
        return Ok(Outcome::GateTripped);
    }
    printed?;
    Ok(Outcome::Done)
}

/// Compares two runs, with progress. The caller prints the warnings.
pub(super) fn compare(base: &[Input], new: &[Input], by: By) -> Result<Comparison, FileError> {
    let progress = Progress::new("reading", base.iter().chain(new).map(|input| input.bytes).sum());
    compare::compare(base, new, by, |input| progress.advance(input.bytes))
}

fn print_json(comparison: &Comparison) -> std::io::Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, comparison)?;
    writeln!(out)?;
    out.flush()
}

/// Whether the gate trips. A comparison of nothing must not pass for one without regressions.
fn check(comparison: &Comparison, args: &Args) -> Result<bool, FileError> {
    for (path, evidence) in [(&args.base, comparison.base), (&args.new, comparison.new)] {
        if evidence.launches == 0 && !comparison.unmatched.iter().any(|it| it.model.is_empty()) {
            return Err(FileError::new(
                path,
                "it has no complete launch to compare",
                "run `skprof summary` on it to see why",
            ));
        }
    }
    if comparison.rows.is_empty() && (comparison.fusion || args.fail_on_regression) {
        let reason = comparison.unmatched.first().map_or("", |first| &first.reason);
        let (cause, remedy) = reason
            .split_once("; ")
            .unwrap_or((reason, "profile the same model and steps in both runs"));
        return Err(FileError::new(
            &args.new,
            format!("nothing in it matches {}: {cause}", args.base.display()),
            remedy,
        ));
    }
    let undecided = comparison.count(Verdict::InsufficientEvidence) + comparison.unmatched.len();
    if args.fail_on_regression && undecided > 0 {
        terminal::warn(format_args!(
            "the gate could not judge {undecided} unmatched or rarely seen item(s)"
        ));
    }
    Ok(args.fail_on_regression && comparison.count(Verdict::Regressed) > 0)
}
