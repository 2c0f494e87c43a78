//! `skprof report`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skprof_analysis::analysis::Filter;
use skprof_analysis::analysis::summary::Request;
use skprof_analysis::compare::By;
use skprof_analysis::input::{self, Input};
use skprof_analysis::report::{Page, Plan, Samples};

use super::filter::{self, FilterArgs};
use super::inputs::Inputs;
use super::output::Output;
use super::terminal::{self, Progress};
use super::{Outcome, diff, summary};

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
    let filter = Filter::from(args.filter);
    let (found, base) = args.inputs.find_with_base(args.base.as_deref())?;
    let wanted = filter::wanted(&filter, &found)?;
    let protected = args.inputs.protected(&[&found, base.as_deref().unwrap_or(&[])].concat());
    let output = Output::create(&args.output, protected.iter().map(PathBuf::as_path))?;
    let mut page = read(&wanted, filter.clone(), args.inputs.words())?;
    page.filtered |= wanted.len() < found.len();
    if let Some(base) = base {
        let base = filter::wanted(&filter, &base)?;
        let diff = diff::compare(&base, &wanted, By::Superkernel)?;
        diff.warnings.iter().for_each(terminal::warn);
        page.diff = Some(diff);
    }
    write(page, output, &args.output)?;
    Ok(Outcome::Done)
}

/// Prints the summary of a folder, and writes its report to `path`.
pub(super) fn summarize_and_report(folder: &Path, path: &Path) -> anyhow::Result<()> {
    let found = input::discover(&[folder.into()], &input::Options::default())?;
    found.warnings.iter().for_each(terminal::warn);
    let output = Output::create(path, found.inputs.iter().flat_map(Input::files))?;
    let page = read(&found.inputs, Filter::default(), vec![folder.into()])?;
    // The report is written even if nobody reads the summary to its end.
    let printed = summary::print(&page.summary);
    write(page, output, path)?;
    Ok(printed?)
}

fn read(inputs: &[Input], filter: Filter, words: Vec<OsString>) -> anyhow::Result<Page> {
    let (slowest, several_ranks) = (summary::SLOWEST, inputs.len() > 1);
    let request = Request { filter, slowest, launch: None, ranges: true, several_ranks };
    let summary = summary::summarize(inputs, &request)?;
    let (plan, mut samples) = (Plan::of(&summary), Samples::default());
    let progress = Progress::new("drawing", inputs.iter().map(|input| input.bytes).sum());
    // The first pass has printed the files' warnings.
    let sample = |input: &Input| {
        Samples::of(&input.open()?, &request.filter, &plan)
            .inspect(|_| progress.advance(input.bytes))
    };
    for some in summary::rounds(inputs) {
        for rank in some.par_iter().with_max_len(1).map(sample).collect::<Vec<_>>() {
            samples.merge(rank?);
        }
    }
    let inputs = words.iter().map(terminal::shell_word).collect::<Vec<_>>().join(" ");
    Ok(Page {
        summary,
        samples,
        diff: None,
        inputs,
        filtered: !request.filter.keeps_all_launches(),
    })
}

fn write(page: Page, mut output: Output, path: &Path) -> anyhow::Result<()> {
    output.write_all(page.render().as_bytes())?;
    output.commit()?;
    if path != Path::new("-") {
        terminal::note(format_args!("wrote {}", path.display()));
    }
    Ok(())
}
