//! The `skprof` command. Its interface is the command line; nothing here is for other crates.

mod answer;
mod cache;
mod check;
mod demo;
mod diff;
mod doctor;
mod export;
mod filter;
mod inputs;
mod output;
mod prepare;
mod record;
mod replay;
mod report;
mod signals;
mod summary;
mod sweep;
mod table;
mod terminal;
mod trigger;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skprof_analysis::ErrorKind;

/// Shows what ran inside Ascend superkernels.
#[derive(Parser)]
#[command(
    name = "skprof",
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 usage, 3 a requested gate tripped. `record` exits as its command does."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Record(record::Args),
    Summary(summary::Args),
    Diff(diff::Args),
    Sweep(sweep::Args),
    Export(export::Args),
    Report(report::Args),
    View(view::Args),
    Replay(replay::Args),
    Prepare(prepare::Args),
    Trigger(trigger::Args),
    Doctor(doctor::Args),
    Check(check::Args),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that did not fail ended.
enum Outcome {
    Done,
    /// A gate that the user asked for, such as `--fail-on-regression`, tripped.
    GateTripped,
    /// The program that `record` ran gave this exit status.
    Exited(u8),
}

/// A mistake in the command line that clap cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    run(std::env::args_os())
}

/// Runs a command line that starts with the program's name.
pub fn run(words: impl IntoIterator<Item = std::ffi::OsString>) -> ExitCode {
    let result = match Cli::parse_from(words).command {
        Command::Summary(args) => summary::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::Export(args) => export::run(args),
        Command::Report(args) => report::run(args),
        Command::View(args) => view::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Record(args) => record::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Prepare(args) => prepare::run(args),
        Command::Trigger(args) => trigger::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Check(args) => check::run(args),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::GateTripped) => ExitCode::from(3),
        Ok(Outcome::Exited(code)) => ExitCode::from(code),
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            let is_usage =
                error.is::<UsageError>() || analysis_kind(&*error) == Some(ErrorKind::Options);
            ExitCode::from(if is_usage { 2 } else { 1 })
        }
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "skprof", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Outcome::Done)
}

/// Raises the soft limit on open files, which is usually 1,024 and so less than a job's ranks need.
fn allow_all_files() {
    let limit = getrlimit(Resource::Nofile);
    // The callers also work within the old limit.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    let kind = kind.or_else(|| error.downcast_ref::<serde_json::Error>()?.io_error_kind());
    kind == Some(io::ErrorKind::BrokenPipe) || analysis_kind(error) == Some(ErrorKind::ClosedPipe)
}

fn analysis_kind(error: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    error.downcast_ref().map(skprof_analysis::Error::kind)
}
