//! `skprof record` from end to end: servers that know nothing of skprof, on the stand-in compiler.

mod calls;
mod check;
mod doubts;
mod neighbours;
mod recording;
mod structure;
mod uptime;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{ROOT, Ran, Scratch, compile, libraries};

/// Of `examples/server`, with its four layers.
const SUPERKERNELS: u64 = 17;
const RECORDS_PER_STEP: u64 = 1752;
/// Of `tests/c/small_server.cpp`: two nodes and the superkernel, on two cores.
const SMALL_RECORDS_PER_STEP: u64 = 6;

/// The folder of the stand-in compiler.
static COMPILER: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(ROOT).join("standin/compiler").read_dir().unwrap();
    let sources: Vec<_> = sources
        .map(|entry| entry.unwrap().path().display().to_string())
        .filter(|path| path.ends_with(".cpp"))
        .collect();
    let mut flags: Vec<_> = sources[1..].iter().map(String::as_str).collect();
    flags.extend(["-shared", "-fPIC", "-fvisibility=hidden", "-lacl_rt"]);
    compile(&sources[0], "stock/libascendsk.so", &flags).parent().unwrap().into()
});

fn server(source: &str, name: &str) -> PathBuf {
    let search = format!("-L{}", COMPILER.display());
    let flags = [&search, "-lascendsk", "-lacl_rt", "-lprofapi", "-ldl"];
    compile(source, &format!("stock/{name}"), &flags)
}

static SERVER: LazyLock<PathBuf> = LazyLock::new(|| server("examples/server/serve.cpp", "serve"));
static SMALL_SERVER: LazyLock<PathBuf> =
    LazyLock::new(|| server("tests/c/small_server.cpp", "small_server"));

/// `skprof`, where it and `program` find the stand-ins.
fn on_stand_ins(scratch: &Scratch, program: &Path, variables: &str) -> Command {
    let mut command = scratch.command(env!("CARGO_BIN_EXE_skprof").as_ref(), variables);
    let search = std::env::join_paths([program.parent().unwrap(), &libraries()]).unwrap();
    command.env("LD_LIBRARY_PATH", search).env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// `skprof record -o run` with these flags, to which the command has yet to be added.
fn launcher(scratch: &Scratch, program: &Path, variables: &str, flags: &str) -> Command {
    let mut command = on_stand_ins(scratch, program, variables);
    command.args(["record", "-o", "run"]).args(flags.split_whitespace()).arg("--");
    command
}

/// A run under `skprof record`.
struct Recorded {
    scratch: Scratch,
    ran: Ran,
}

impl Recorded {
    fn new(program: &Path, words: &str, variables: &str, flags: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = launcher(&scratch, program, variables, flags);
        let ran: Ran = command.arg(program).args(words.split_whitespace()).output().unwrap().into();
        Self { scratch, ran: ran.ok() }
    }

    /// The example server, which `script` starts as `$0` from inside the launcher.
    fn through_shell(script: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = launcher(&scratch, &SERVER, "", "");
        let ran: Ran =
            command.args(["/bin/sh", "-c", script]).arg(&*SERVER).output().unwrap().into();
        Self { scratch, ran: ran.ok() }
    }

    /// The metadata of the one process that recorded.
    fn meta(&self) -> Value {
        let mut folders: Vec<_> = self.scratch.path("run").read_dir().unwrap().collect();
        folders.retain(|entry| entry.as_ref().unwrap().file_name() != ".skprof-events");
        assert_eq!(folders.len(), 1, "{}", self.ran.stderr);
        let path = folders[0].as_ref().unwrap().path().join("sk_meta.json");
        self.scratch.json(path.to_str().unwrap())
    }

    fn summary(&self, input: &str) -> Value {
        serde_json::from_str(&self.scratch.skprof(&format!("summary {input} --json")).ok().stdout)
            .unwrap()
    }

    #[track_caller]
    fn assert_complete(&self, records: u64) {
        let summary = self.summary("run");
        let found = (&summary["records"], &summary["complete"]);
        assert_eq!(found, (&json!(records), &json!(true)), "{}", self.ran.stderr);
        assert!(!self.ran.stderr.contains("[sk time profiling]"), "{}", self.ran.stderr);
    }

    /// Checks that the example server gave what it gives with no skprof.
    #[track_caller]
    fn assert_same_results(&self, words: &str) {
        let mut alone = self.scratch.command(&SERVER, "");
        let alone: Ran = alone.args(words.split_whitespace()).output().unwrap().into();
        assert!(self.ran.stdout.starts_with("worker 0: "));
        assert_eq!(self.ran.stdout, alone.ok().stdout);
    }

    /// The lines that the recorded process itself wrote.
    fn log(&self) -> Vec<&str> {
        self.ran.stderr.lines().filter(|line| line.contains("[sk time profiling]")).collect()
    }

    /// The events of the timeline export.
    fn timeline(&self) -> Vec<Value> {
        self.scratch.skprof("export run --format json -o timeline.json").ok();
        serde_json::from_value(self.scratch.json("timeline.json")).unwrap()
    }
}

fn small(case: &str, flags: &str) -> Recorded {
    Recorded::new(&SMALL_SERVER, case, "", flags)
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn other_preload(role: &str) -> String {
    let flags = ["-shared", "-fPIC", &format!("-D{role}"), "-ldl"];
    compile("tests/c/other_preload.c", &format!("lib{role}.so"), &flags).display().to_string()
}
