//! `skprof trigger`: opens a window in every live process under a folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use skprof_formats::data::{FileError, IoContext, printable};
use skprof_formats::layout;
use skprof_formats::meta::{self, Meta};
use skprof_formats::trigger::{self, MAX_DURATION_MS, REPLY, REQUEST, Reply, Request};

use super::{Outcome, terminal};
use crate::os;

/// Time for every process to see the request, so that all open together.
const LEAD_MS: u64 = 200;
/// The longest that a process takes to close a window.
const CLOSING: Duration = Duration::from_secs(70);

/// Record a window in every running process under a folder
///
/// The processes must run with SKPROF_START=manual or profiler. They are reached through files in
/// their output folders, so the folder may be shared between hosts.
#[derive(clap::Args)]
pub(super) struct Args {
    /// An output folder, or any folder above some
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How long to record, such as 2s or 500ms
    #[arg(long = "for", value_name = "TIME", default_value = "2s", value_parser = duration)]
    duration: Duration,
    /// How long a process may take to answer
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    timeout: Duration,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 1.0), ("s", 1e3), ("m", 6e4), ("min", 6e4), ("h", 3.6e6)];
    let millis = units.iter().find_map(|(unit, millis)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * millis)
    });
    let valid = millis.filter(|millis| (1.0..=MAX_DURATION_MS as f64).contains(millis));
    valid
        .map(|millis| Duration::from_millis(millis as u64))
        .ok_or("give a time from 1ms to 24h with its unit: ms, s, min or h")
}

enum State {
    Asked,
    Recording,
    Done(Reply),
    /// It did not record, for this reason.
    Failed(String),
    /// It has finished in good order, so nobody expects an answer.
    Ended,
}

struct Process {
    folder: PathBuf,
    label: String,
    state: State,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    anyhow::ensure!(
        args.folder.exists(),
        "{}: there is no such folder; check the path, or wait: it appears when the server fuses its first graph",
        args.folder.display()
    );
    let mut processes = find(&args.folder)?;
    let now_ns = os::wall_time().ns();
    let request = Request {
        id: now_ns ^ u64::from(std::process::id()),
        at_ms: now_ns / 1_000_000 + LEAD_MS,
        duration_ms: args.duration.as_millis() as u64,
    };
    for process in processes.iter_mut().filter(|process| matches!(process.state, State::Asked)) {
        if let Err(error) = ask(&process.folder, &request) {
            process.state = State::Failed(error.to_string());
        }
    }
    let asked = Instant::now();
    while processes.iter().any(|process| matches!(process.state, State::Asked | State::Recording)) {
        std::thread::sleep(Duration::from_millis(20));
        for process in &mut processes {
            process.listen(&request, asked.elapsed(), &args);
        }
    }

    let mut out = io::stdout().lock();
    let mut recorded = 0;
    for Process { folder, label, state } in &processes {
        let mut say = |text: String| writeln!(out, "{}", printable(&format!("{label}: {text}")));
        match state {
            State::Done(reply) => {
                match &reply.error {
                    None => recorded += 1,
                    Some(error) => say(format!("failed: {error}"))?,
                }
                if reply.devices.is_empty() {
                    say("recorded nothing, since it has built no superkernel yet".into())?;
                }
                for device in &reply.devices {
                    let file = folder.join(layout::capture(device.id));
                    let loss = if device.loss.is_none() {
                        "nothing lost".into()
                    } else {
                        terminal::describe(&device.loss)
                    };
                    say(match device.window {
                        Some(window) => format!(
                            "{} records as window {window} of {}; {loss}",
                            device.records,
                            file.display()
                        ),
                        None => {
                            format!("device {} ran no superkernel in the window; {loss}", device.id)
                        }
                    })?;
                }
            }
            State::Failed(reason) => say(format!("did not record: {reason}"))?,
            _ => say("has ended".into())?,
        }
    }
    if recorded == 0 {
        return Err(FileError::new(
            &args.folder,
            "no process under it recorded a window",
            "see the reason that is given for each",
        )
        .into());
    }
    Ok(Outcome::Done)
}

/// Every output folder under `root`, with what its metadata says of the process.
fn find(root: &Path) -> Result<Vec<Process>, FileError> {
    fs::read_dir(root).cannot("list", root)?;
    let mut processes = Vec::new();
    for entry in walkdir::WalkDir::new(root).max_depth(8).sort_by_file_name().into_iter().flatten()
    {
        let Some(folder) = entry
            .path()
            .parent()
            .filter(|_| entry.file_name() == meta::FILE_NAME && entry.file_type().is_file())
        else {
            continue;
        };
        let (label, state) = match Meta::read(entry.path()) {
            Err(error) => (folder.display().to_string(), State::Failed(error.to_string())),
            Ok(Meta { process, run, .. }) => {
                let rank = process.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
                let state = match run {
                    Some(run) if !run.finished && run.start == "launch" => State::Failed(
                        "it records from its first launch; run it with SKPROF_START=manual".into(),
                    ),
                    Some(run) if !run.finished => State::Asked,
                    _ => State::Ended,
                };
                (
                    format!(
                        "{rank}pid {} on {}",
                        process.pid.unwrap_or(0),
                        process.host.unwrap_or_default()
                    ),
                    state,
                )
            }
        };
        processes.push(Process { folder: folder.into(), label, state });
    }
    if processes.is_empty() {
        return Err(FileError::new(
            root,
            "there is no sk_meta.json under it",
            "give the folder that SKPROF_DIR names, by default sk_meta in the server's working folder",
        ));
    }
    Ok(processes)
}

fn ask(folder: &Path, request: &Request) -> Result<(), FileError> {
    let path = folder.join(REQUEST);
    let place = || {
        // The server may run as another user.
        let mut file = tempfile::Builder::new()
            .prefix(".skprof-")
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(folder)?;
        serde_json::to_writer(&mut file, request)?;
        file.persist_noclobber(&path).map(drop).map_err(|failure| failure.error)
    };
    match place() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(FileError::new(
            &path,
            "another trigger is waiting",
            "try again when it is done, or remove the file",
        )),
        result => result.cannot("write", &path),
    }
}

impl Process {
    fn listen(&mut self, request: &Request, elapsed: Duration, args: &Args) {
        let request_path = self.folder.join(REQUEST);
        let reply_path = self.folder.join(REPLY);
        let reply = trigger::read::<Reply>(&reply_path).filter(|reply| reply.id == request.id);
        let answer_due = args.timeout + Duration::from_millis(LEAD_MS);
        self.state = match (&self.state, reply) {
            (State::Asked | State::Recording, Some(reply)) if reply.done => {
                let _ = fs::remove_file(&reply_path);
                State::Done(reply)
            }
            (State::Asked, Some(_)) => State::Recording,
            (State::Asked, None) if elapsed > answer_due => {
                // Withdrawn, so that a process that wakes up later opens no window that nobody wants.
                if trigger::read::<Request>(&request_path)
                    .is_some_and(|waiting| waiting.id == request.id)
                {
                    let _ = fs::remove_file(&request_path);
                }
                State::Failed(format!(
                    "no answer in {:?}; it has died, is stopped, or is in another trigger's window",
                    args.timeout
                ))
            }
            (State::Recording, _) if elapsed > answer_due + args.duration + CLOSING => {
                State::Failed(
                    "it opened the window and never closed it; its capture has what it wrote"
                        .into(),
                )
            }
            _ => return,
        };
    }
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
