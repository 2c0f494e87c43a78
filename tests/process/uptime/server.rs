//! Steers `tests/c/steered_server.cpp`.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::{Ran, Scratch, compile};

pub const RECORDS_PER_LAUNCH: u64 = 24;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let libraries = ["-lskprof", "-lacl_rt", "-lprofapi", "-ldl"];
    compile("tests/c/steered_server.cpp", "steered_server", &libraries)
});

pub struct Server {
    pub process: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    /// One that has built nothing yet. It records into `out`, unless `variables` say otherwise.
    pub fn spawn(scratch: &Scratch, variables: &str) -> Self {
        let variables = format!("ASCEND_PROF_SK_ON=256 SKPROF_DIR=out {variables}");
        let mut command = scratch.command(&PROGRAM, &variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// One that has built a superkernel.
    pub fn start(scratch: &Scratch, variables: &str) -> Self {
        let mut server = Self::spawn(scratch, variables);
        server.does("build 48");
        server
    }

    /// Gives it a command, whose number may be left out.
    pub fn tell(&mut self, command: &str) {
        let default_number = if command.contains(' ') { "" } else { " 0" };
        writeln!(self.process.stdin.as_mut().unwrap(), "{command}{default_number}").unwrap();
    }

    #[track_caller]
    pub fn answer(&mut self) -> i64 {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim().parse().expect("the server has died")
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str) -> i64 {
        self.tell(command);
        self.answer()
    }

    /// Gives it commands, with commas between them, that must all succeed.
    #[track_caller]
    pub fn does(&mut self, commands: &str) {
        for command in commands.split(", ") {
            assert_eq!(self.ask(command), 0, "{command}");
        }
    }

    /// Lets it exit, and returns its log.
    #[track_caller]
    pub fn finish(self) -> String {
        Ran::from(self.process.wait_with_output().unwrap()).ok().stderr
    }
}

pub fn signal(process: &Child, signal: Signal) {
    kill_process(Pid::from_child(process), signal).unwrap();
}

pub fn await_stop(process: &Child) {
    let status = format!("/proc/{}/status", process.id());
    eventually(|| std::fs::read_to_string(&status).unwrap().contains("State:\tT"));
}

/// Waits for something that another process will bring about.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if has_happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it never happened");
}

/// What `skprof summary --json` says with these words.
#[track_caller]
pub fn summary(scratch: &Scratch, words: &str) -> Value {
    serde_json::from_str(&scratch.skprof(&format!("summary {words} --json")).ok().stdout).unwrap()
}

/// Checks that an input holds so many launches, and lacks nothing.
#[track_caller]
pub fn assert_complete(scratch: &Scratch, input: &str, launches: u64) {
    let summary = summary(scratch, input);
    assert_eq!(summary["records"], launches * RECORDS_PER_LAUNCH);
    assert_eq!(summary["complete"], true, "{}", summary["losses"]);
}
