//! The user's command under `skprof record`, driven as a user would drive it.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustix::process::Pid;
use skprof_formats::data::IoContext;

use crate::cli::{signals, terminal};

/// How long the command gets to end after each signal.
const LONGEST_EXIT: Duration = Duration::from_secs(60);

/// A running command. It is stopped when this is dropped, or when this process dies.
pub struct Server {
    launcher: Child,
    folder: PathBuf,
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
        signals::end_with_us(&mut command);
        terminal::note(format_args!("starting the command; its output goes to {}", log.display()));
        let launcher = command.spawn().context("cannot start `skprof record`")?;
        Ok(Self { launcher, folder: folder.into(), log })
    }

    /// Runs `skprof trigger` with this flag.
    pub fn trigger(&self, flag: &str) -> anyhow::Result<()> {
        let mut command = skprof()?;
        command.args(["trigger", flag, "--timeout=1min", "--"]).arg(&self.folder);
        let ran = command.output().context("cannot start `skprof trigger`")?;
        let said = [ran.stdout, ran.stderr].concat();
        ensure!(ran.status.success(), "trigger {flag}: {}", String::from_utf8_lossy(&said).trim());
        Ok(())
    }

    pub fn check_is_running(&mut self) -> anyhow::Result<()> {
        match self.launcher.try_wait()? {
            None => Ok(()),
            Some(status) => bail!(
                "the command ended early ({status}); give one that runs until Ctrl-C. {} has its \
                 output",
                self.log.display()
            ),
        }
    }

    /// Ends it as Ctrl-C would. One that has ended by itself may have crashed, which is an error.
    pub fn stop(mut self) -> anyhow::Result<()> {
        self.check_is_running()?;
        self.end();
        Ok(())
    }

    fn end(&mut self) {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
            if self.has_ended() {
                return;
            }
            signals::send(Pid::from_child(&self.launcher), signal);
            let deadline = Instant::now() + LONGEST_EXIT;
            while !self.has_ended() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.launcher.try_wait(), Ok(None))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}
