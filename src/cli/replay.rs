//! `skprof replay`: writes a recording as trace JSON.

use std::path::PathBuf;

use super::inputs::DumpOptions;
use super::terminal::{self, Console};
use super::{Outcome, output};

/// Write one device's recording as the trace JSON that the stock recorder writes
#[derive(clap::Args)]
pub(super) struct Args {
    /// A GM dump, a capture or a trace JSON, gzipped or not, or a folder with one device's files
    #[arg(value_name = "INPUT")]
    input: PathBuf,
    #[command(flatten)]
    dumps: DumpOptions,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let run = args.dumps.open(&[&args.input])?;
    let replayed = run.replay(&output::destination(&args.output), &Console::default())?;
    let place = output::name(&args.output);
    terminal::note(format_args!("wrote {} events to {place}", replayed.events));
    Ok(Outcome::Done)
}
