//! The running command: passes signals on to it, waits for it, and ends as it did.
//!
//! It stays in the launcher's process group, so a terminal and a shell's job control reach it and
//! its workers as if there were no launcher. The price is that a signal which a process sends to
//! the whole group arrives twice: nothing tells it from one that was sent to the launcher alone.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, WaitOptions, wait};

use crate::cli::signals::{self, Inbox, Received};

/// What a terminal sends to its whole foreground group. A hang-up may reach only one process.
const TERMINAL_SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH];

/// The command's process.
pub struct Child {
    pid: Pid,
    inbox: Inbox,
}

impl Child {
    /// Starts the command. Signals that arrive from now on are its own.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let inbox = Inbox::open(&mut command);
        let pid = Pid::from_child(&command.spawn()?);
        Ok(Self { pid, inbox })
    }

    /// Passes signals on until the command ends.
    pub fn wait(self) -> io::Result<ExitStatus> {
        loop {
            let Some(received) = self.inbox.next() else { continue };
            if received.signal == libc::SIGCHLD {
                if let Some(status) = self.reap()? {
                    return Ok(status);
                }
            } else if !self.has_had(&received) {
                signals::send(self.pid, received.signal);
            }
        }
    }

    /// Reaps every child that has ended, since PID 1 inherits a container's orphans.
    fn reap(&self) -> io::Result<Option<ExitStatus>> {
        while let Some((pid, status)) = wait(WaitOptions::NOHANG)? {
            if pid == self.pid {
                return Ok(Some(ExitStatus::from_raw(status.as_raw())));
            }
        }
        Ok(None)
    }

    fn has_had(&self, received: &Received) -> bool {
        received.is_from_kernel
            && TERMINAL_SIGNALS.contains(&received.signal)
            && signals::shares_our_group(self.pid)
    }
}

/// Dies by the signal that killed the command, or else returns the code to exit with.
pub fn end_like(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => {
            signals::die_by(signal);
            128 + signal as u8
        }
        None => status.code().unwrap_or(1) as u8,
    }
}
