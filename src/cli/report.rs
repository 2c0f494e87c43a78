//! `skprof report`.

use std::path::{Path, PathBuf};

use skprof_analysis::{OpenOptions, Report, ReportOptions, Run};

use super::filter::FilterArgs;
use super::inputs::Inputs;
use super::terminal::{self, Console};
use super::{Outcome, output, summary};

/// Write one self-contained HTML page that shows where the step goes
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The HTML file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// A run before a change, to compare with as `skprof diff` does
    #[arg(long, value_name = "INPUT")]
    base: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let run = args.inputs.open()?;
    let mut options = ReportOptions::default();
    options.filter = args.filter.into();
    options.base = args.base.map(|path| args.inputs.open_other(&path)).transpose()?;
    options.input_arguments = Some(args.inputs.shell_words());
    let report = run.report(&options, &output::destination(&args.output), &Console::default())?;
    write(report, &args.output)?;
    Ok(Outcome::Done)
}

/// Prints the summary of a folder, and writes its report to `path`.
pub(super) fn summarize_and_report(folder: &Path, path: &Path) -> anyhow::Result<()> {
    let console = Console::default();
    let run = Run::open([folder], &OpenOptions::default(), &console)?;
    let mut options = ReportOptions::default();
    options.input_arguments = Some(terminal::shell_word(folder));
    let report = run.report(&options, &output::destination(path), &console)?;
    // The report is written even if nobody reads the summary to its end.
    let printed = summary::print(report.summary());
    write(report, path)?;
    Ok(printed?)
}

pub(super) fn write(report: Report, path: &Path) -> anyhow::Result<()> {
    report.write()?;
    if !output::is_stdout(path) {
        terminal::note(format_args!("wrote {}", path.display()));
    }
    Ok(())
}
