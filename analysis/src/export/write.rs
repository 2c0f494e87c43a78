//! Gives each format its writer, and its file or folder.

use std::io::Write;
use std::ops::ControlFlow;

use super::plan::Plan;
use super::source::Source;
use super::table::{Batches, CsvTable, Sink, Table, TableBatch};
use super::timeline::{Canvas, Drawing, Stretch};
use super::{JsonTrace, PerfettoTrace, Subject, chakra, folder};
use crate::error::Failure;
use crate::index::Indexed;
use crate::input::TaskList;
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
    let is_tasks = run.inputs()[0].has_tasks();
    check(format, options, is_tasks)?;
    let exported = if is_tasks {
        write_any(&Plan::<TaskList>::new(run, format, options, observer)?, format, destination)
    } else {
        write_records(Plan::new(run, format, options, observer)?, format, destination)
    }?;
    for warning in exported.warnings() {
        observer.warning(warning);
    }
    Ok(exported)
}

/// The format whose rules hold for a table that goes to no file.
const STREAM_FORMAT: ExportFormat = ExportFormat::Csv;

pub(crate) fn check_table(run: &Run, options: &ExportOptions) -> Result<(), Error> {
    check(STREAM_FORMAT, options, run.inputs()[0].has_tasks())
}

/// Hands a table over batch by batch. It fails as a closed pipe does if `take` breaks.
pub(crate) fn stream(
    run: &Run,
    options: &ExportOptions,
    observer: &dyn Observer,
    take: &mut dyn FnMut(TableBatch) -> ControlFlow<()>,
) -> Result<(), Failure> {
    check_table(run, options)?;
    let sink = Batches::new(options.table, take);
    let exported = if run.inputs()[0].has_tasks() {
        tabulate(&Plan::<TaskList>::new(run, STREAM_FORMAT, options, observer)?, sink)
    } else {
        tabulate(&Plan::<Indexed>::new(run, STREAM_FORMAT, options, observer)?, sink)
    }?;
    for warning in exported.warnings() {
        observer.warning(warning);
    }
    Ok(())
}

fn write_records(
    plan: Plan<'_, Indexed>,
    format: ExportFormat,
    destination: &Destination,
) -> Result<Exported, Failure> {
    let exported = match format {
        ExportFormat::Chakra => {
            write_chakra(&plan, destination, "et", |out, it| chakra::write_protobuf(out, it))
        }
        ExportFormat::ChakraJson => {
            write_chakra(&plan, destination, "json", |out, it| chakra::write_json(out, it))
        }
        _ => write_any(&plan, format, destination),
    }?;

    let clock = if format.is_table() {
        plan.timeline.describe_wall_clock("wall_ns is")
    } else {
        let has_several_clocks = format.is_timeline() && plan.inputs.len() > 1;
        (plan.timeline.is_on_wall() || has_several_clocks).then(|| plan.timeline.describe())
    };
    Ok(Exported { clock, ..exported })
}

/// Refuses what this sort of input cannot give.
fn check(format: ExportFormat, options: &ExportOptions, is_tasks: bool) -> Result<(), Error> {
    if format == ExportFormat::Parquet && !cfg!(feature = "parquet") {
        return Err(no_parquet());
    }
    let table = Some(options.table).filter(|_| format.is_table());
    let (cause, remedy) = match (is_tasks, table) {
        (false, Some(Table::Tasks)) => (
            "only the profiler's CSV and database have tasks",
            "use --table records, nodes, launches or steps",
        ),
        (true, Some(Table::Records | Table::Nodes)) => (
            "the profiler's tasks have no records of cores and no nodes",
            "use --table tasks, launches or steps",
        ),
        (true, None) if !format.is_timeline() => (
            "a Chakra trace takes its order from the cores, of which the profiler's tasks say nothing",
            "use --format perfetto, json, parquet or csv",
        ),
        (true, _) if options.clock == Some(ExportClock::Device) => (
            "the profiler's tasks are on the wall clock, and not on the device's counter",
            "leave --clock out",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Options, cause).with_remedy(remedy))
}

/// Writes a timeline or a table, which every sort of input can give.
fn write_any<S: Source>(
    plan: &Plan<'_, S>,
    format: ExportFormat,
    destination: &Destination,
) -> Result<Exported, Failure> {
    if format == ExportFormat::Parquet {
        return write_parquet(plan, destination);
    }
    let clock = plan.timeline.describe();
    plan.write_file(destination, |out| match format {
        ExportFormat::Csv => tabulate(plan, CsvTable::new(out, plan.options.table)?),
        ExportFormat::Json => draw(plan, JsonTrace::new(out, json_origin_ns(plan), &clock)),
        _ => draw(plan, PerfettoTrace::new(out, &clock, plan.timeline.is_on_wall())),
    })
}

fn draw<S: Source>(plan: &Plan<'_, S>, canvas: impl Canvas) -> Result<Exported, Failure> {
    let mut drawing = Drawing::new(canvas, plan.options.lanes);
    let exported = plan.in_order(|subject| S::draw(subject, &mut drawing))?;
    Ok(Exported { extra_lanes: drawing.finish()?, ..exported })
}

/// The time that a JSON trace counts from, so that viewers read it exactly.
fn json_origin_ns(plan: &Plan<'_, impl Source>) -> u64 {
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

fn tabulate<S: Source>(plan: &Plan<'_, S>, mut sink: impl Sink) -> Result<Exported, Failure> {
    let exported = plan.in_order(|subject| S::tabulate(subject, plan.options.table, &mut sink))?;
    sink.finish()?;
    Ok(exported)
}

fn write_chakra(
    plan: &Plan<'_, Indexed>,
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
fn write_parquet<S: Source>(
    plan: &Plan<'_, S>,
    destination: &Destination,
) -> Result<Exported, Failure> {
    use super::table::ParquetTable;
    use crate::threads;

    let table = plan.options.table;
    let names_a_file = |path: &std::path::Path| {
        path.extension().is_some_and(|it| it == "parquet") || path.starts_with("/dev")
    };
    match destination {
        Destination::Path(root) if root.is_dir() || !names_a_file(root) => {
            let name = |subject: &Subject<'_, S>| folder::partition(plan, root, subject);
            folder::write(plan, root, name, |out, subject| {
                let mut sink =
                    ParquetTable::new(out, table, true, threads::share(plan.inputs.len()))?;
                let exported = S::tabulate(subject, table, &mut sink)?;
                sink.finish()?;
                Ok(exported)
            })
        }
        _ => plan.write_file(destination, |out| {
            tabulate(plan, ParquetTable::new(out, table, false, threads::share(1))?)
        }),
    }
}

#[cfg(not(feature = "parquet"))]
fn write_parquet(_: &Plan<'_, impl Source>, _: &Destination) -> Result<Exported, Failure> {
    Err(no_parquet().into())
}

fn no_parquet() -> Error {
    Error::new(ErrorKind::Unsupported, "this build has no Parquet")
        .with_remedy("use --format csv, or build with the parquet feature")
}
