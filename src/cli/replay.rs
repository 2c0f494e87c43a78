//! `skprof replay`: writes a recording as trace JSON.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;

use skprof_formats::data::{ALL_TIME, FileError, Loss, RecordingKind};
use skprof_formats::trace;

use super::Outcome;
use super::inputs::{self, DumpOptions};
use super::output::Output;
use super::terminal::{self, Progress};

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
    let found = args.dumps.find(std::slice::from_ref(&args.input))?;
    let input = match &found[..] {
        [input] if input.kind == RecordingKind::Kernels => Err(FileError::new(
            &input.path,
            "it is a profiler CSV, which holds no records of cores",
            "read it with `skprof summary`",
        )),
        [input] => Ok(input),
        _ => {
            let remedy = format!(
                "name one file, such as {}, or use `skprof export --format json`",
                found.first().map_or(&args.input, |first| &first.path).display()
            );
            Err(FileError::new(
                &args.input,
                format!("it holds {} devices, and a trace holds one", found.len()),
                remedy,
            ))
        }
    }?;
    let recording = inputs::open(input)?;
    let mut writer = trace::Writer::new(Output::create(&args.output, input.files())?);
    let progress = Progress::new("writing", recording.records);
    let (mut loss, mut events, mut written) = (Loss::default(), 0, io::Result::Ok(()));
    recording.gaps.iter().for_each(|gap| loss.add(gap));
    recording.source.scan(ALL_TIME, &mut |batch| {
        batch.damage.iter().for_each(|gap| loss.add(gap));
        events += batch.records.len() as u64;
        progress.advance(batch.records.len() as u64);
        written = writer.write(batch.records, &recording.names);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    writer.finish()?.commit()?;
    drop(progress);

    if !loss.is_none() {
        terminal::warn(format_args!(
            "{}: {}. Trace JSON cannot show loss; `skprof summary` says where it is",
            input.path.display(),
            terminal::describe(&loss)
        ));
    }
    terminal::note(format_args!(
        "wrote {events} events to {}",
        if args.output.as_os_str() == "-" {
            "standard output".into()
        } else {
            args.output.to_string_lossy()
        }
    ));
    Ok(Outcome::Done)
}
