//! Builds C and C++ programs against this build's libraries, and runs them as real processes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Where cargo has put `libskprof.so` and the stand-ins.
pub fn libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

/// Compiles `source` into a folder that also has `libskprof.so` under its soname, and no CANN.
pub fn compile(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(libraries().parent().unwrap().file_name().unwrap());
    fs::create_dir_all(&folder).unwrap();
    let _ =
        std::os::unix::fs::symlink(libraries().join("libskprof.so"), folder.join("libskprof.so.0"));
    // Test runners that give each test a process build this many times at once.
    let staged = folder.join(format!("{output}.{}", std::process::id()));
    let output = folder.join(output);
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    let (compiler, standard) =
        if source.ends_with(".c") { ("cc", "-std=c99") } else { ("c++", "-std=c++17") };
    let includes = ["include", "kernel-abi/include", "standin/include", "examples/graph_compiler"]
        .map(|folder| format!("-I{folder}"));
    let mut command = Command::new(compiler);
    command
        .current_dir(ROOT)
        .args([standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-pthread", source, "-o"])
        .arg(&staged);
    let built = command.args(includes).arg("-L").arg(libraries()).args(flags).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    fs::rename(staged, &output).unwrap();
    output
}

/// A working folder for processes.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command with only these `NAME=value` words in its environment, and the stand-ins.
    pub fn command(&self, program: &Path, variables: &str) -> Command {
        let mut command = Command::new(program);
        let search = std::env::join_paths([program.parent().unwrap(), &libraries()]).unwrap();
        command.current_dir(self.0.path()).env_clear().env("LD_LIBRARY_PATH", search);
        command.envs(variables.split_whitespace().filter_map(|word| word.split_once('=')));
        command
    }

    /// Runs the `skprof` command with these words.
    pub fn skprof(&self, words: &str) -> Ran {
        self.command(env!("CARGO_BIN_EXE_skprof").as_ref(), "")
            .args(words.split_whitespace())
            .output()
            .unwrap()
            .into()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The lines of a trace, in an order that does not depend on polls.
    pub fn events(&self, name: &str) -> Vec<String> {
        let mut events: Vec<_> = self
            .json(name)
            .as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .filter(|event| event != "{}")
            .collect();
        events.sort_unstable();
        events
    }
}

/// A process that has ended.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}
