//! `skprof record`: runs a command with the preload, and says what its processes recorded.

mod cache;
mod child;
mod closing;
mod environment;
mod flags;
mod folder;
mod recordings;
mod snapshots;
mod stand_in;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;

use anyhow::Context;

use super::{Outcome, terminal};
use child::Child;
use environment::{Environment, Format};
use recordings::Earlier;

pub(super) use cache::install_preload;
pub(super) use flags::Flags;
pub(super) use folder::check_writable;
pub(super) use recordings::Fate;

/// The switch of CANN's own recorder, which must stay off for ours to work.
pub(super) const STOCK_SWITCH: &str = skprof_formats::data::STOCK_SLOT_VARIABLE;

/// A past of more than this may surprise whoever asked for it by its time.
const NOTABLE_PAST_BYTES: u64 = 1 << 30;

/// Record a program on an unmodified CANN
///
/// Every process of COMMAND that fuses a graph records into a folder of its own. A flag outranks
/// its environment variable. Signals are passed on, and skprof exits as COMMAND does.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    flags: Flags,
    /// Print the environment that records, instead of running a command
    #[arg(long, value_name = "FORMAT", conflicts_with = "command")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "shell")]
    print_env: Option<Format>,
    /// The program to run, and its arguments
    #[arg(required_unless_present = "print_env", trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let (settings, pattern) = args.flags.resolve().context("nothing was started")?;
    match check_writable(&settings.folder) {
        // The environment may be meant for a container or another host, which has the folder.
        Err(error) if args.print_env.is_some() => terminal::warn(error),
        result => result?,
    }
    let environment = Environment::new(&settings, &pattern, &install_preload()?);
    if args.flags.chooses_recycle() {
        terminal::note(
            "keeping the past needs slots that never stay full, so this uses --buffer recycle; \
             that writes to the device's buffer, and has not been run on an NPU",
        );
    }
    if let Some(keep) = settings.keep.filter(|keep| keep.bytes > NOTABLE_PAST_BYTES) {
        terminal::note(format_args!(
            "the past may take {} MiB of host memory for each device; --keep-mib bounds that",
            keep.bytes >> 20
        ));
    }
    if let Some(format) = args.print_env {
        io::stdout().write_all(&environment.print(format)?)?;
        if !matches!(format, Format::Shell) {
            terminal::warn(
                "this LD_PRELOAD replaces the workers' own; if they have one, such as an image's \
                 jemalloc, add it after ours",
            );
        }
        return Ok(Outcome::Done);
    }

    let (program, arguments) = args.command.split_first().context("give a command to run")?;
    let mut command = Command::new(program);
    command.args(arguments);
    environment.apply(&mut command);
    stand_in::warn_if_cargo_hides_cann();

    let earlier = Earlier::note(&pattern);
    let child = match Child::start(command) {
        Ok(child) => child,
        Err(error) => return Ok(not_started(program, &error)),
    };
    let status = child.wait().context("cannot wait for the command")?;
    closing::say(&recordings::gather(&pattern, &earlier), &pattern);
    Ok(Outcome::Exited(child::end_like(status)))
}

/// Says why the program did not start, and gives the status that a shell would.
fn not_started(program: &OsString, error: &io::Error) -> Outcome {
    let (code, remedy) = match error.kind() {
        io::ErrorKind::NotFound => (127, "check its name and PATH"),
        _ => (126, "check that it is a program that you may run"),
    };
    terminal::error(format_args!("{}: cannot run it: {error}; {remedy}", program.display()));
    Outcome::Exited(code)
}
