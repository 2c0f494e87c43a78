//! `skprof sweep`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;

use clap::builder::{OsStringValueParser, TypedValueParser};
use skprof_analysis::{Measure, ReportOptions, Run, Sweep, SweepOptions, Variant};

use super::diff::print_json;
use super::diff::words::{interval, known_time, percent_of, signed, signed_percent};
use super::filter::FilterArgs;
use super::inputs::DumpOptions;
use super::table::{DIM, Screen};
use super::terminal::Console;
use super::{Outcome, output, report};

/// Rank variants of one job by their step, against the first
#[derive(clap::Args)]
#[command(after_help = "\
Give a label again for a repeat, as in: skprof sweep base=run1 base=run2 early=run3 early=run4
Only repeats show how much runs differ by themselves.")]
pub(super) struct Args {
    /// A name for a variant, and a run of it: any file or folder that `diff` takes
    #[arg(value_name = "LABEL=INPUT", required = true)]
    #[arg(value_parser = OsStringValueParser::new().try_map(labelled))]
    runs: Vec<(String, PathBuf)>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with the table, and the fastest other variant against the first
    #[arg(long, value_name = "OUT", value_parser = OsStringValueParser::new().try_map(page_path))]
    report: Option<PathBuf>,
    #[command(flatten)]
    dumps: DumpOptions,
    #[command(flatten)]
    filter: FilterArgs,
}

/// Splits at the first `=`, since a path may have more.
pub(super) fn labelled(word: OsString) -> Result<(String, PathBuf), &'static str> {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
    match (parts.next(), parts.next()) {
        (Some(label @ [_, ..]), Some(path @ [_, ..])) => {
            Ok((String::from_utf8_lossy(label).into(), OsStr::from_bytes(path).into()))
        }
        _ => Err("give a label and a run, as in base=sk_meta"),
    }
}

fn page_path(word: OsString) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(word);
    if output::is_stdout(&path) {
        Err("give a file: standard output has the table")
    } else {
        Ok(path)
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let opened = args.runs.iter().map(|(_, path)| args.dumps.open(&[path]));
    let runs: Vec<Run> = opened.collect::<Result<_, _>>()?;
    let labelled: Vec<_> = args.runs.iter().map(|(label, _)| &**label).zip(&runs).collect();
    let mut options = SweepOptions::default();
    options.filter = args.filter.clone().into();
    let sweep = Run::sweep(&labelled, &options, &Console::default())?;
    // The page is written even if nobody reads the table to its end.
    let printed = if args.json { print_json(&sweep) } else { print(&sweep) };
    if let Some(path) = &args.report {
        write_page(&args, &runs, sweep, path)?;
    }
    printed?;
    Ok(Outcome::Done)
}

/// Below the table, the page is of the fastest other variant against the first.
fn write_page(args: &Args, runs: &[Run], sweep: Sweep, path: &Path) -> anyhow::Result<()> {
    let other = sweep.variants.iter().find(|it| it.label != sweep.base && it.runs > 0);
    let place = other.and_then(|it| args.runs.iter().position(|(label, _)| *label == it.label));
    let shown = place.unwrap_or(0);
    let mut options = ReportOptions::default();
    options.filter = args.filter.clone().into();
    options.base = place.map(|_| runs[0].clone());
    options.input_arguments =
        Some(args.dumps.shell_words(slice::from_ref(&args.runs[shown].1), None));
    options.sweep = Some(sweep);
    let page = runs[shown].report(&options, &output::destination(path), &Console::default())?;
    report::write(page, path)
}

fn print(sweep: &Sweep) -> io::Result<()> {
    let mut screen = Screen::new();
    let has_periods = sweep.variants.iter().any(|it| it.judged == Measure::Period);
    let line = |variant: &Variant| {
        let is_base = variant.label == sweep.base;
        let change_ns = variant.change_ns.filter(|_| !is_base);
        let base_ns = variant.p50_ns.zip(change_ns).map(|(ns, it)| ns.saturating_sub_signed(it));
        [
            variant.label.clone(),
            if is_base { "base" } else { variant.verdict.label() }.into(),
            change_ns.map(signed).unwrap_or_default(),
            change_ns.map(|ns| signed_percent(percent_of(ns, base_ns))).unwrap_or_default(),
            interval(variant.certainty, base_ns),
            known_time(variant.p50_ns),
            known_time(variant.p90_ns),
            variant.runs.to_string(),
            if has_periods && variant.runs > 0 { variant.judged.label() } else { "" }.into(),
        ]
    };
    let titles =
        ["<variant", "<verdict", "change", "", "95% interval", "p50", "p90", "runs", "<judged"];
    screen.table(titles, sweep.variants.iter().map(line));
    screen.line(&[]);
    for note in sweep.notes() {
        screen.paragraph((DIM, ""), DIM, &note);
    }
    screen.print()
}
