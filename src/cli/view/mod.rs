//! `skprof view`.

mod browser;
mod gate;
mod reply;
mod server;

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use skprof_analysis::{Error, View, ViewOptions, ViewedRun};
use skprof_formats::data::IoContext;

use self::gate::Gate;
use super::filter::FilterArgs;
use super::inputs::Inputs;
use super::signals::Interrupts;
use super::terminal::{self, Console};
use super::{Outcome, UsageError, sweep};

/// The least time between two looks for changes.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
/// After a look or a read, the pause is so many times as long, so that the machine is mostly left alone.
const PAUSE_FACTOR: u32 = 3;
const TICK: Duration = Duration::from_millis(100);

/// Serve the report's page on this machine, with every step, launch and rank
#[derive(clap::Args)]
#[command(after_help = "\
The first line of output is the page's address. Ctrl-C ends it.
Label the inputs to rank them as `sweep` does, as in: skprof view base=run1 early=run2")]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// A run before a change, to compare with; if repeated, the page offers the others too
    #[arg(long, value_name = "INPUT")]
    base: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let options = view_options(&args)?;
    let may_fill = options.runs[0].paths.iter().any(|path| path.is_dir());
    let listener = listen(args.port)?;
    let gate = Gate::new()?;
    announce(listener.local_addr()?.port(), &gate, !args.no_open)?;

    let interrupts = Interrupts::hold();
    // Hundreds of ranks stay open, each with its index.
    super::allow_all_files();
    // Threads are still at work when this returns, so their own temporary files would stay.
    let scratch = tempfile::Builder::new().prefix("skprof-view-").tempdir().ok();
    if let Some(scratch) = &scratch {
        let _ = tempfile::env::override_temp_dir(scratch.path());
    }
    let view = Arc::new(View::new(options));
    let read = view.clone();
    let reader = thread::Builder::new().spawn(move || Ok(keep_reading(&read, may_fill)?))?;
    let server = thread::Builder::new().spawn(move || server::serve(listener, gate, view))?;

    let mut workers = vec![reader, server];
    while interrupts.sleep(TICK).is_none() {
        if let Some(at) = workers.iter().position(thread::JoinHandle::is_finished) {
            let ended = workers.swap_remove(at).join();
            ended
                .unwrap_or_else(|_| Err(anyhow!("the server has stopped on a fault in skprof")))?;
        }
    }
    Ok(Outcome::Done)
}

fn view_options(args: &Args) -> anyhow::Result<ViewOptions> {
    let viewed = |label, paths: &[PathBuf]| ViewedRun { paths: paths.into(), label };
    let words = args.inputs.paths();
    let variants: Vec<_> = words.iter().filter_map(|word| variant(word)).collect();
    let mut runs = match variants.len() {
        0 => vec![viewed(None, words)],
        all if all == words.len() => {
            variants.into_iter().map(|(label, path)| viewed(Some(label), &[path])).collect()
        }
        _ => Err(UsageError("only some inputs have a label; label all of them, or none".into()))?,
    };
    let base = (!args.base.is_empty()).then_some(runs.len());
    runs.extend(args.base.iter().map(|path| viewed(None, std::slice::from_ref(path))));
    for path in runs.iter().flat_map(|run| &run.paths).filter(|path| *path != "-") {
        path.metadata().cannot("read", path)?;
    }
    let filter = args.filter.clone().into();
    Ok(ViewOptions { runs, base, filter, open: args.inputs.open_options() })
}

/// `LABEL=INPUT`, unless the whole is a path, as `lr=3/` may be.
fn variant(word: &Path) -> Option<(String, PathBuf)> {
    let is_variant = |(label, _): &(String, PathBuf)| !word.exists() && !label.contains('/');
    sweep::labelled(OsString::from(word)).ok().filter(is_variant)
}

fn listen(port: u16) -> anyhow::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        let cause = match error.kind() {
            io::ErrorKind::AddrInUse => format!("port {port} is taken"),
            _ => format!("cannot listen on 127.0.0.1:{port}: {error}"),
        };
        anyhow!("{cause}; give --port another number, or leave it out to get a free one")
    })
}

/// Prints the address, and opens it or says how to.
fn announce(port: u16, gate: &Gate, may_open: bool) -> anyhow::Result<()> {
    let address = format!("http://127.0.0.1:{port}{}", gate.root());
    writeln!(io::stdout(), "{address}").context("cannot print the address")?;
    if !(may_open && browser::open(&address)) {
        terminal::note(format_args!(
            "open that in a browser; from another machine, first run: ssh -NL {port}:127.0.0.1:{port} THIS_HOST"
        ));
    }
    terminal::note("Ctrl-C ends it");
    Ok(())
}

/// The first read, and then whatever changes. It ends only if the first fails, and waiting is no use.
fn keep_reading(view: &View, may_fill: bool) -> Result<(), Error> {
    match view.refresh(&Console::default()) {
        Err(error) if may_fill => {
            terminal::warn(format_args!("{error}. The page will follow the folder as it fills"));
        }
        first => first?,
    }
    let mut pause = LEAST_PAUSE;
    loop {
        thread::sleep(pause);
        while !view.is_watched() {
            thread::sleep(TICK);
        }
        let began = Instant::now();
        // The page shows both the failures and the warnings.
        let _ = view.refresh(&());
        pause = LEAST_PAUSE.max(began.elapsed() * PAUSE_FACTOR);
    }
}
