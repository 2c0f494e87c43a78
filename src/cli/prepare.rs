//! `skprof prepare`: writes each capture's index beside it.

use std::path::PathBuf;

use skprof_analysis::{Preparation, Run};
use skprof_formats::units::counted;

use super::terminal::{self, Console};
use super::{Outcome, cache};

/// Index captures where they lie, so that whoever reads them later does not scan their records
#[derive(clap::Args)]
pub(super) struct Args {
    /// Captures, or folders of them. Each gets a file of its own name plus .skidx beside it
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let console = Console::default();
    let run = Run::open(&args.paths, &cache::open_options(), &console)?;
    let outcomes = run.prepare(&console)?;
    let with = |wanted: Preparation| {
        run.inputs().iter().zip(&outcomes).filter(move |(_, outcome)| **outcome == wanted)
    };
    let reasons = [
        (Preparation::NoCaptureFile, "only a capture in a file can have one"),
        (Preparation::TooShort, "so few records are read as quickly without"),
        (Preparation::IndexTooLarge, "it would be over an eleventh of the capture's size on disk"),
    ];
    for (outcome, reason) in reasons {
        let Some((first, _)) = with(outcome).next() else { continue };
        let others = match with(outcome).count() - 1 {
            0 => String::new(),
            count => format!(" and {}", counted(count as u64, "other file")),
        };
        terminal::note(format_args!("no index for {}{others}: {reason}", first.path().display()));
    }
    let [written, kept] =
        [Preparation::Written, Preparation::UpToDate].map(|it| with(it).count() as u64);
    terminal::note(format_args!("indexed {}; {kept} up to date", counted(written, "capture")));
    Ok(Outcome::Done)
}
