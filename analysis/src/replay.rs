//! One device's recording as the trace JSON that the stock recorder writes.

use std::ops::ControlFlow;

use skprof_formats::data::{ALL_TIME, FileError, Loss, RecordingKind};
use skprof_formats::trace;

use crate::error::Failure;
use crate::observer::Progress;
use crate::output::Output;
use crate::{Control, Destination, Input, Observer, Run, Stage, Warning, WarningKind};

/// What a replay wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The events: one for each record.
    pub events: u64,
}

pub(crate) fn write(
    run: &Run,
    destination: &Destination,
    observer: &dyn Observer,
) -> Result<Replayed, Failure> {
    let input = only_input(run)?.under(&Control::of(observer));
    let recording = input.watch().over(input.open()?);
    input.warn(&recording.warnings, observer);
    let mut output = Output::create(destination, input.files())?;
    output.control = Control::of(observer);
    let mut writer = trace::Writer::new(output);

    let mut loss = Loss::default();
    for gap in &recording.gaps {
        loss.add(gap);
    }
    let progress = Progress::begin(observer, Stage::Writing, recording.records);
    let mut events = 0;
    let mut written = Ok(());
    recording.source.scan(ALL_TIME, &mut |batch| {
        if let Some(gap) = &batch.damage {
            loss.add(gap);
        }
        events += batch.records.len() as u64;
        progress.advance(batch.records.len() as u64);
        written = writer.write(batch.records, &recording.names);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    writer.finish()?.commit()?;
    drop(progress);

    if !loss.is_none() {
        let message = format!(
            "{}. Trace JSON cannot show loss; `skprof summary` says where it is",
            loss.describe()
        );
        observer.warning(Warning::about(WarningKind::Output, &input.path, message));
    }
    Ok(Replayed { events })
}

fn only_input(run: &Run) -> Result<&Input, FileError> {
    match run.inputs() {
        [input, ..] if input.kind == RecordingKind::Kernels => Err(FileError::new(
            &input.path,
            "it is a table of the profiler, which holds no records of cores",
            "use `skprof export --format json`, or read it with `skprof summary`",
        )),
        [input] => Ok(input),
        several => {
            let example = several.first().map_or(run.path(), Input::path).display();
            Err(FileError::new(
                run.path(),
                format!("it holds {} devices, and a trace holds one", several.len()),
                format!("name one file, such as {example}, or use `skprof export --format json`"),
            ))
        }
    }
}
