//! `skprof trigger`: opens a window, or saves a snapshot, in every live process under a folder.

mod exchange;
mod lines;
mod search;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use skprof_formats::data::{FileError, printable};
use skprof_formats::trigger::{MAX_DURATION_MS, Request};

use self::exchange::{Ending, Exchange};
use self::search::Process;
use super::signals::{self, Interrupts};
use super::{Outcome, terminal};
use crate::os;
use crate::recorder::parse_time;

/// Time for every process to see the request, so that all open together.
const LEAD: Duration = Duration::from_millis(200);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// Record a window, or save the recent past, in every running process under a folder
///
/// The processes must run with SKPROF_START=manual or profiler, or for --last with SKPROF_KEEP. They
/// are reached through files in their output folders,
/// so the folder may be shared between hosts. Ctrl-C closes the windows early.
#[derive(clap::Args)]
pub(super) struct Args {
    /// An output folder, or any folder above some
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How long to record, such as 2s or 500ms
    #[arg(long = "for", value_name = "TIME", default_value = "2s", value_parser = duration)]
    duration: Duration,
    /// Save what each process holds of the recent past, as a snapshot
    #[arg(long, conflicts_with = "duration")]
    last: bool,
    /// How long a process may take to answer
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    timeout: Duration,
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_time(text)
        .filter(|&time| time <= Duration::from_millis(MAX_DURATION_MS))
        .ok_or("give a time from 1ms to 24h with its unit: ms, s, min or h")
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let processes = search::find(&args.folder, args.last)?;
    // Each process's hold stays open.
    super::allow_all_files();
    let interrupts = Interrupts::hold();
    let now_ns = os::wall_time().ns();
    let latest_window = processes.iter().map(|process| process.latest_window).max();
    let request = Request {
        id: now_ns ^ u64::from(std::process::id()),
        at_ms: now_ns / 1_000_000 + LEAD.as_millis() as u64,
        duration_ms: args.duration.as_millis() as u64,
        last: args.last,
        window: latest_window.map(|number| number.saturating_add(1)),
        has_hold: true,
        lock: None,
    };
    let mut exchanges: Vec<_> =
        processes.iter().map(|process| Exchange::begin(process, request, args.timeout)).collect();
    let interrupt = follow(&mut exchanges, &interrupts);
    let endings: Vec<_> = exchanges.into_iter().filter_map(Exchange::into_ending).collect();

    let printed = print(&processes, &endings);
    if lines::numbers_differ(&endings) {
        terminal::warn(
            "these windows have different numbers, so --window does not choose this trigger on \
             every rank; some process had another window open, or a reset",
        );
    }
    if let Some(signal) = interrupt {
        signals::die_by(signal);
    }
    printed?;
    if !endings.iter().any(Ending::is_success) {
        return Err(FileError::new(
            &args.folder,
            if args.last {
                "no process under it saved a snapshot"
            } else {
                "no process under it recorded a window"
            },
            "see the reason that is given for each",
        )
        .into());
    }
    Ok(Outcome::Done)
}

/// Waits until every exchange has ended. Returns the signal that cut them short, if any.
fn follow(exchanges: &mut [Exchange], interrupts: &Interrupts) -> Option<i32> {
    let mut interrupt = None;
    while !exchanges.iter().all(Exchange::has_ended) {
        if let Some(signal) = interrupts.sleep(LOOK_INTERVAL) {
            interrupt = Some(signal);
            for exchange in exchanges.iter_mut() {
                exchange.cancel();
            }
            terminal::note("closing the windows");
        }
        for exchange in exchanges.iter_mut() {
            exchange.advance();
        }
    }
    interrupt
}

fn print(processes: &[Process], endings: &[Ending]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for (process, ending) in processes.iter().zip(endings) {
        for line in lines::of(ending, &process.folder) {
            writeln!(out, "{}", printable(&format!("{}: {line}", process.label)))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_a_unit_and_a_sensible_size() {
        assert_eq!(
            ["2s", "500ms", "1.5m"].map(|text| duration(text).unwrap().as_millis()),
            [2000, 500, 90_000]
        );
        assert!(["2", "0s", "-1s", "25h", "NaNs", "s"].iter().all(|text| duration(text).is_err()));
    }
}
