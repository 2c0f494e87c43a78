//! Gives each format its writer, and its file or folder.

use std::io::Write;

use super::plan::Plan;
use super::table::{self, CsvTable, Sink};
use super::timeline::{Canvas, Drawing, Stretch};
use super::{JsonTrace, PerfettoTrace, Subject, chakra, folder};
use crate::error::Failure;
use crate::output::Output;
use crate::{
    Destination, Error, ErrorKind, ExportClock, ExportFormat, ExportOptions, Exported, Observer,
    Run, Warning, WarningKind,
};

pub(crate) fn write(
    run: &Run,
    format: ExportFormat,
    options: &ExportOptions,
    destination: &Destination,
    observer: &dyn Observer,
) -> Result<Exported, Failure> {
    let plan = Plan::new(run, format, options, observer)?;
    let clock = plan.timeline.describe();
    let is_on_wall = plan.timeline.error_ns().is_some();
    let totals = match format {
        ExportFormat::Perfetto => plan.write_file(destination, |out| {
            draw(&plan, PerfettoTrace::new(out, &clock, is_on_wall))
        }),
        ExportFormat::Json => plan.write_file(destination, |out| {
            draw(&plan, JsonTrace::new(out, json_origin_ns(&plan), &clock))
        }),
        ExportFormat::Chakra => {
            write_chakra(&plan, destination, "et", |out, it| chakra::write_protobuf(out, it))
        }
        ExportFormat::ChakraJson => {
            write_chakra(&plan, destination, "json", |out, it| chakra::write_json(out, it))
        }
        ExportFormat::Parquet => write_parquet(&plan, destination),
        ExportFormat::Csv => {
            plan.write_file(destination, |out| tabulate(&plan, CsvTable::new(out, options.table)?))
        }
    }?;

    let clock = if format.is_table() {
        plan.timeline.describe_wall_clock("wall_ns is")
    } else {
        let has_several_clocks = format.is_timeline() && plan.inputs.len() > 1;
        (is_on_wall || has_several_clocks).then_some(clock)
    };
    Ok(Exported { clock, ..totals })
}

fn draw(plan: &Plan<'_>, canvas: impl Canvas) -> Result<Exported, Failure> {
    let mut drawing = Drawing::new(canvas, plan.options.lanes);
    let totals = plan.in_order(|subject| drawing.add(subject))?;
    Ok(Exported { extra_lanes: drawing.finish()?, ..totals })
}

/// The time that a JSON trace counts from, so that viewers read it exactly.
fn json_origin_ns(plan: &Plan<'_>) -> u64 {
    const SECOND_NS: u64 = 1_000_000_000;
    /// Room for host events before the first record.
    const LEAD_SECONDS: u64 = 86_400;
    let exact_ns = JsonTrace::<Output>::EXACT_NS;
    let Stretch { start_ns: first_ns, end_ns: last_ns } = plan.stretch();
    // The point of the profiler's clock is to have the same numbers as its own JSON.
    let origin_ns = if last_ns < exact_ns || plan.options.clock == Some(ExportClock::Profiler) {
        0
    } else {
        (first_ns / SECOND_NS).saturating_sub(LEAD_SECONDS) * SECOND_NS
    };
    if last_ns - origin_ns >= exact_ns {
        let message =
            "viewers round times this large and may drop bars; --format perfetto is exact";
        plan.observer.warning(Warning::new(WarningKind::Output, message));
    }
    origin_ns
}

fn tabulate(plan: &Plan<'_>, mut sink: impl Sink) -> Result<Exported, Failure> {
    let totals = plan.in_order(|subject| table::write(&mut sink, plan.options.table, subject))?;
    sink.finish()?;
    Ok(totals)
}

fn write_chakra(
    plan: &Plan<'_>,
    destination: &Destination,
    extension: &str,
    write: fn(&mut dyn Write, &Subject<'_>) -> Result<Exported, Failure>,
) -> Result<Exported, Failure> {
    let has_several_ranks = plan.inputs.len() > 1;
    match destination {
        Destination::Path(root) if has_several_ranks || root.is_dir() => {
            let name = |subject: &Subject<'_>| format!("trace.{}.{extension}", subject.rank).into();
            folder::write(plan, root, name, |out, subject| write(out, subject))
        }
        Destination::Stdout if has_several_ranks => {
            let error = Error::new(ErrorKind::Options, "a Chakra trace holds one rank");
            Err(error.with_remedy("choose one with --rank, or give -o a folder").into())
        }
        _ => plan.write_file(destination, |out| plan.in_order(|subject| write(out, subject))),
    }
}

#[cfg(feature = "parquet")]
fn write_parquet(plan: &Plan<'_>, destination: &Destination) -> Result<Exported, Failure> {
    use super::table::ParquetTable;

    let table = plan.options.table;
    let names_a_file = |path: &std::path::Path| {
        path.extension().is_some_and(|it| it == "parquet") || path.starts_with("/dev")
    };
    match destination {
        Destination::Path(root) if root.is_dir() || !names_a_file(root) => {
            let name = |subject: &Subject<'_>| folder::partition(plan, root, subject);
            folder::write(plan, root, name, |out, subject| {
                let mut sink = ParquetTable::new(out, table, true)?;
                let totals = table::write(&mut sink, table, subject)?;
                sink.finish()?;
                Ok(totals)
            })
        }
        _ => plan
            .write_file(destination, |out| tabulate(plan, ParquetTable::new(out, table, false)?)),
    }
}

#[cfg(not(feature = "parquet"))]
fn write_parquet(_: &Plan<'_>, _: &Destination) -> Result<Exported, Failure> {
    let error = Error::new(ErrorKind::Unsupported, "this build has no Parquet");
    Err(error.with_remedy("use --format csv, or build with the parquet feature").into())
}
