//! `skprof sweep`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use skprof_analysis::{Measure, Run, Sweep, SweepOptions, Variant};
use skprof_formats::units::{counted, percent};

use super::Outcome;
use super::diff::print_json;
use super::diff::words::{interval, known_time, percent_of, remarks, signed, signed_percent};
use super::filter::FilterArgs;
use super::inputs::DumpOptions;
use super::table::{DIM, Screen};
use super::terminal::Console;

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
    #[command(flatten)]
    dumps: DumpOptions,
    #[command(flatten)]
    filter: FilterArgs,
}

/// Splits at the first `=`, since a path may have more.
fn labelled(word: OsString) -> Result<(String, PathBuf), &'static str> {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
    match (parts.next(), parts.next()) {
        (Some(label @ [_, ..]), Some(path @ [_, ..])) => {
            Ok((String::from_utf8_lossy(label).into(), OsStr::from_bytes(path).into()))
        }
        _ => Err("give a label and a run, as in base=sk_meta"),
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let opened = args.runs.iter().map(|(_, path)| args.dumps.open(&[path]));
    let runs: Vec<Run> = opened.collect::<Result<_, _>>()?;
    let labelled: Vec<_> = args.runs.iter().map(|(label, _)| &**label).zip(&runs).collect();
    let mut options = SweepOptions::default();
    options.filter = args.filter.into();
    let sweep = Run::sweep(&labelled, &options, &Console::default())?;
    if args.json {
        print_json(&sweep)?;
    } else {
        print(&sweep)?;
    }
    Ok(Outcome::Done)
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
    for note in notes(sweep) {
        screen.paragraph((DIM, ""), DIM, &note);
    }
    screen.print()
}

/// What the table rests on, and what it lacks.
fn notes(sweep: &Sweep) -> Vec<String> {
    let judged = || sweep.variants.iter().filter(|it| it.runs > 0 && it.label != sweep.base);
    let mut notes = remarks(judged().map(|it| (&*it.label, &*it.reason)), judged().count());
    let cautions = judged().flat_map(|it| it.cautions.iter().map(|text| (&*it.label, &**text)));
    notes.extend(remarks(cautions, judged().count()));
    if sweep.models.len() > 1 {
        let shares = sweep.models.iter().map(|it| format!("{} {}", it.model, percent(it.weight)));
        let shares = shares.collect::<Vec<_>>().join(", ");
        notes.push(format!("Each run's models are weighted as in the first: {shares}."));
    }
    if !sweep.left_out_models.is_empty() {
        let models = sweep.left_out_models.join(", ");
        notes.push(format!("Left out, since some run has too few steps of them: {models}."));
    }
    for Variant { label, left_out_runs, complete, .. } in &sweep.variants {
        if *left_out_runs > 0 {
            let runs = counted(*left_out_runs as u64, "run");
            notes.push(format!("{label}: {runs} left out, with no whole step of these models."));
        } else if !complete {
            notes.push(format!("{label}: not complete; only whole steps count."));
        }
    }
    if sweep.variants.iter().all(|variant| variant.runs < 2) {
        notes.push("No label is repeated, so the intervals leave out how much runs differ.".into());
    }
    notes
}
