//! Waits that Ctrl-C ends, so that the command is still stopped and the result so far is kept.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use super::server::Server;
use crate::cli::signals::Interrupts;

const POLL: Duration = Duration::from_millis(200);

pub struct Waiter {
    interrupts: Interrupts,
    interruption: Option<c_int>,
}

impl Waiter {
    /// The process must still have one thread.
    pub fn new() -> Self {
        Self { interrupts: Interrupts::hold(), interruption: None }
    }

    /// The signal that has asked the check to end, if any has.
    pub fn interruption(&mut self) -> Option<c_int> {
        self.sleep(Duration::ZERO);
        self.interruption
    }

    /// Whether it became ready in time. It is an error if the command ends or a signal comes first.
    pub fn until(
        &mut self,
        server: &mut Server,
        timeout: Duration,
        mut is_ready: impl FnMut(&Server) -> bool,
    ) -> anyhow::Result<bool> {
        let began = Instant::now();
        while !is_ready(server) {
            self.sleep(POLL);
            anyhow::ensure!(self.interruption.is_none(), "interrupted");
            server.check_is_running()?;
            if began.elapsed() >= timeout {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn sleep(&mut self, time: Duration) {
        self.interruption = self.interruption.or_else(|| self.interrupts.sleep(time));
    }
}
