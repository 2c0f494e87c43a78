//! The user's command under `skprof record`, driven as a user would drive it.

use std::ffi::{OsString, c_int};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustix::process::Pid;
use skprof_formats::data::IoContext;
use skprof_formats::meta::Meta;

use super::interruption::Interruption;
use super::{group, processes};
use crate::cli::record::Fate;
use crate::cli::{signals, terminal};

const POLL: Duration = Duration::from_millis(200);
/// How long the command gets to end after each signal.
const LONGEST_EXIT: Duration = Duration::from_secs(60);
const ENDING_SIGNALS: &[(c_int, &str)] =
    &[(libc::SIGINT, "SIGINT"), (libc::SIGTERM, "SIGTERM"), (libc::SIGKILL, "SIGKILL")];

/// A running command. It is stopped, with all that it started, when this is dropped.
pub struct Server<'a> {
    interruption: &'a Interruption,
    launcher: Child,
    folder: PathBuf,
    signals_left: std::slice::Iter<'static, (c_int, &'static str)>,
    /// The file with its output.
    pub log: PathBuf,
}

fn skprof() -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("cannot find skprof itself")?);
    command.stdin(Stdio::null());
    Ok(command)
}

impl<'a> Server<'a> {
    /// Starts the command, to record into `folder` with these flags of `record`.
    pub fn start(
        folder: &Path,
        flags: &[&str],
        words: &[OsString],
        interruption: &'a Interruption,
    ) -> anyhow::Result<Self> {
        interruption.check_none()?;
        let log = folder.with_extension("log");
        let output = File::create(&log).cannot("create", &log)?;
        let mut command = skprof()?;
        command.arg("record").args(flags).arg("--output").arg(folder).arg("--").args(words);
        command.stderr(output.try_clone().cannot("open", &log)?).stdout(output);
        command.process_group(0);
        signals::end_with_us(&mut command);
        terminal::note(format_args!(
            "starting the command, and waiting for its superkernels; its output goes to {}",
            log.display()
        ));
        let launcher = command.spawn().context("cannot start `skprof record`")?;
        Ok(Self {
            interruption,
            launcher,
            folder: folder.into(),
            signals_left: ENDING_SIGNALS.iter(),
            log,
        })
    }

    /// Runs `skprof trigger` with this flag.
    pub fn trigger(&self, flag: &str) -> anyhow::Result<()> {
        let mut command = skprof()?;
        command.args(["trigger", flag, "--timeout=1min", "--"]).arg(&self.folder);
        let ran = command.output().context("cannot start `skprof trigger`")?;
        let said = [ran.stdout, ran.stderr].concat();
        let said = String::from_utf8_lossy(&said).trim().replace('\n', "; ");
        ensure!(ran.status.success(), "trigger {flag}: {said}");
        Ok(())
    }

    /// Whether it became ready in time. It is an error if the command ends or a signal comes first.
    pub fn wait_until(
        &mut self,
        timeout: Duration,
        mut is_ready: impl FnMut(&Self) -> bool,
    ) -> anyhow::Result<bool> {
        let began = Instant::now();
        while !is_ready(self) {
            self.interruption.sleep(POLL);
            self.interruption.check_none()?;
            self.check_is_running()?;
            if began.elapsed() >= timeout {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn check_is_running(&mut self) -> anyhow::Result<()> {
        let Some(status) = self.launcher.try_wait()? else { return Ok(()) };
        let remedy = match status.code() {
            Some(0) => "give one that runs until Ctrl-C",
            Some(126 | 127) => "it could not be started, so check its name",
            _ => "see why it failed",
        };
        bail!("the command ended early ({status}); {remedy}. {} has its output", self.log.display())
    }

    /// Ends it as Ctrl-C would. One that has ended by itself may have crashed, which is an error.
    pub fn stop(mut self) -> anyhow::Result<()> {
        self.check_is_running()?;
        self.end();
        // A second server could not have the device.
        match self.survivor()? {
            None => Ok(()),
            Some(pid) => bail!(
                "process {pid} of the command still runs; end it, and start the server without \
                 `setsid`, `timeout` or whatever else takes it out of the process group"
            ),
        }
    }

    fn survivor(&self) -> anyhow::Result<Option<u32>> {
        if let Some(pid) = group::followers(Pid::from_child(&self.launcher)).first() {
            return Ok(Some(pid.as_raw_pid().unsigned_abs()));
        }
        let still_runs = |meta: &Meta| {
            let is_open = meta.run.as_ref().is_some_and(|run| !run.finished);
            is_open && Fate::of_unfinished(&meta.process) == Fate::Running
        };
        Ok(processes(&self.folder)?.into_iter().find(still_runs).and_then(|meta| meta.process.pid))
    }

    /// Ctrl-C meanwhile goes on to the next signal at once.
    fn end(&mut self) {
        while !self.has_ended()
            && let Some(&(signal, name)) = self.signals_left.next()
        {
            let seconds = LONGEST_EXIT.as_secs();
            terminal::note(format_args!("stopping the command with {name}, for up to {seconds} s"));
            self.send(signal);
            let deadline = Instant::now() + LONGEST_EXIT;
            while !self.has_ended() && Instant::now() < deadline {
                if self.interruption.sleep(POLL) {
                    break;
                }
            }
        }
    }

    /// As from a terminal, each process gets it once: a script that wraps a server passes on nothing.
    fn send(&mut self, signal: c_int) {
        let launcher = Pid::from_child(&self.launcher);
        let mut pids = group::followers(launcher);
        // The launcher would pass it on, and so it would come twice.
        if self.is_launcher_running() && (pids.is_empty() || signal == libc::SIGKILL) {
            pids.push(launcher);
        }
        for pid in pids {
            signals::send(pid, signal);
        }
    }

    fn is_launcher_running(&mut self) -> bool {
        matches!(self.launcher.try_wait(), Ok(None))
    }

    fn has_ended(&mut self) -> bool {
        !self.is_launcher_running() && group::followers(Pid::from_child(&self.launcher)).is_empty()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.end();
    }
}
