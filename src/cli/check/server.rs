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

use super::group;
use crate::cli::{signals, terminal};

/// How long the command gets to end after each signal.
const LONGEST_EXIT: Duration = Duration::from_secs(60);
const ENDING_SIGNALS: &[(c_int, &str)] =
    &[(libc::SIGINT, "SIGINT"), (libc::SIGTERM, "SIGTERM"), (libc::SIGKILL, "SIGKILL")];

/// A running command. It is stopped, with all that it started, when this is dropped.
pub struct Server {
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

impl Server {
    /// Starts the command, to record into `folder` with these flags of `record`.
    pub fn start(folder: &Path, flags: &[&str], words: &[OsString]) -> anyhow::Result<Self> {
        let log = folder.with_extension("log");
        let output = File::create(&log).cannot("create", &log)?;
        let mut command = skprof()?;
        command.arg("record").args(flags).arg("--output").arg(folder).arg("--").args(words);
        command.stderr(output.try_clone().cannot("open", &log)?).stdout(output);
        command.process_group(0);
        signals::end_with_us(&mut command);
        terminal::note(format_args!("starting the command; its output goes to {}", log.display()));
        let launcher = command.spawn().context("cannot start `skprof record`")?;
        Ok(Self { launcher, folder: folder.into(), signals_left: ENDING_SIGNALS.iter(), log })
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

    pub fn check_is_running(&mut self) -> anyhow::Result<()> {
        match self.launcher.try_wait()? {
            None => Ok(()),
            Some(status) => bail!(
                "the command ended early ({status}); {} has its output. Give one that runs until \
                 Ctrl-C",
                self.log.display()
            ),
        }
    }

    /// Ends it as Ctrl-C would. One that has ended by itself may have crashed, which is an error.
    pub fn stop(mut self) -> anyhow::Result<()> {
        self.check_is_running()?;
        self.end();
        ensure!(self.has_ended(), "some of the command's processes outlived SIGKILL");
        Ok(())
    }

    fn end(&mut self) {
        while !self.has_ended()
            && let Some(&(signal, name)) = self.signals_left.next()
        {
            let seconds = LONGEST_EXIT.as_secs();
            terminal::note(format_args!("stopping the command with {name}, for up to {seconds} s"));
            self.send(signal);
            let deadline = Instant::now() + LONGEST_EXIT;
            while !self.has_ended() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(50));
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

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}
