//! Ctrl-C and its like never end the check at once: it first stops the command and keeps its result.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Duration;

use crate::cli::signals::Interrupts;

pub struct Interruption {
    interrupts: Interrupts,
    first: Cell<Option<c_int>>,
}

impl Interruption {
    /// The process must still have one thread.
    pub fn watch() -> Self {
        Self { interrupts: Interrupts::hold(), first: Cell::new(None) }
    }

    /// Sleeps for less than a second, and says whether a signal cut that short.
    pub fn sleep(&self, time: Duration) -> bool {
        let signal = self.interrupts.take(time);
        self.first.set(self.first.get().or(signal));
        signal.is_some()
    }

    /// The signal that has asked the check to end, if any has.
    pub fn signal(&self) -> Option<c_int> {
        self.sleep(Duration::ZERO);
        self.first.get()
    }

    pub fn check_none(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.signal().is_none(), "interrupted");
        Ok(())
    }
}
