//! Runs `skprof trigger out` beside a test.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::server::{Server, eventually, signal};
use crate::common::{Ran, Scratch};

pub struct Trigger {
    pub process: Child,
    folder: PathBuf,
}

impl Trigger {
    pub fn start(scratch: &Scratch, flags: &str) -> Self {
        // Whoever runs the tests may have been told to ignore signals.
        let mut command = scratch.command("/usr/bin/env".as_ref(), "");
        command.args(["--default-signal", env!("CARGO_BIN_EXE_skprof"), "trigger", "out"]);
        command.args(flags.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { process: command.spawn().unwrap(), folder: scratch.path("out") }
    }

    /// One whose window is open in so many processes, and stays so until it is interrupted.
    pub fn open(scratch: &Scratch, processes: usize) -> Self {
        let trigger = Self::start(scratch, "--for 10min --timeout 1min");
        eventually(|| trigger.count_replies(is_recording) == processes);
        trigger
    }

    /// The replies under the folder, to any command, of which this holds.
    pub fn count_replies(&self, holds: fn(&Value) -> bool) -> usize {
        let entries = walkdir::WalkDir::new(&self.folder).into_iter().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("sk_trigger_reply"))
            .filter_map(|entry| serde_json::from_slice(&std::fs::read(entry.path()).ok()?).ok())
            .filter(holds)
            .count()
    }

    pub fn wait(self) -> Ran {
        self.process.wait_with_output().unwrap().into()
    }

    /// Presses Ctrl-C.
    pub fn interrupt(self) -> Ran {
        signal(&self.process, Signal::INT);
        self.wait()
    }
}

pub fn is_recording(reply: &Value) -> bool {
    reply["done"] == false && reply["stage"] != "opening" && reply["stage"] != "closing"
}

/// A whole trigger, in whose window the only server runs so many launches.
pub fn trigger(scratch: &Scratch, server: &mut Server, launches: u64) -> Ran {
    let trigger = Trigger::open(scratch, 1);
    server.does(&format!("run {launches}"));
    trigger.interrupt()
}
