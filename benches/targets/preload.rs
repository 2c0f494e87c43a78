//! The targets of the preload: the same host with and without `skprof record`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::Target::{self, AtMost};
use crate::measure::{best, row};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SOURCE: &str = "benches/targets/preload_host.cpp";

/// A folder with the stand-ins and the host.
pub struct Host(PathBuf);

impl Host {
    pub fn build(folder: &Path) -> Self {
        let compiler: Vec<_> =
            Path::new(ROOT).join("standin/compiler").read_dir().unwrap().collect();
        let compiler = compiler.into_iter().map(|entry| entry.unwrap().path());
        let compiler: Vec<_> = compiler.filter(|path| path.extension().unwrap() == "cpp").collect();
        let built = std::env::current_exe().unwrap().with_file_name("");
        for library in ["libacl_rt.so", "libprofapi.so"] {
            fs::copy(built.join(library), folder.join(library)).unwrap();
        }
        let compile = |sources: &[PathBuf], flags: &str, output: &str| {
            let mut command = Command::new("c++");
            command.current_dir(ROOT).args(["-std=c++17", "-O2", "-Istandin/include"]);
            command.args(sources).arg("-L").arg(folder).args(flags.split(' '));
            assert!(command.arg("-o").arg(folder.join(output)).status().unwrap().success());
        };
        compile(&compiler, "-shared -fPIC -fvisibility=hidden -lacl_rt", "libascendsk.so");
        compile(&[SOURCE.into()], "-shared -fPIC -DEMPTY_CALLS", "libempty.so");
        compile(&[SOURCE.into()], "-lascendsk -lacl_rt -ldl", "host");
        Self(folder.into())
    }

    /// Runs the host under `skprof record` with these flags, or alone.
    fn play<const N: usize>(&self, role: &str, flags: Option<&str>) -> [f64; N] {
        let _ = fs::remove_dir_all(self.0.join("out"));
        let host = self.0.join("host");
        let mut command = match flags {
            Some(flags) => {
                let mut command =
                    crate::measure::skprof(&self.0, &format!("record -o out {flags} --"));
                command.env("SKPROF_CACHE", &self.0).arg(host);
                command
            }
            None => Command::new(host),
        };
        command.env("LD_LIBRARY_PATH", &self.0).env("LD_PRELOAD", self.0.join("libempty.so"));
        let output = command.args(role.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<Vec<f64>>(&output.stdout).unwrap().try_into().unwrap()
    }

    /// What skprof adds to each figure of a compile.
    fn added_to_compile(&self, role: &str) -> [f64; 4] {
        let figures: [f64; 8] = best(|| {
            let alone: [f64; 4] = self.play(role, None);
            let recorded: [f64; 4] = self.play(role, Some("--slot-kib 64"));
            [alone, recorded].concat().try_into().unwrap()
        });
        std::array::from_fn(|at| figures[4 + at] - figures[at])
    }
}

pub fn costs(folder: &Path) {
    let host = Host::build(folder);
    calls(&host);
    graphs(&host);
}

fn calls(host: &Host) {
    let alone: [f64; 5] = best(|| host.play("calls", None));
    let clock = alone[0];
    row("baseline: reading the clock", clock * 1e9, "ns", Target::None);
    for (place, flags, most) in
        [("outside", "--start manual", 1.0), ("inside", "--start launch", 4.0)]
    {
        let recorded: [f64; 5] = best(|| host.play("calls", Some(flags)));
        for (at, call) in (1..).zip(["a synchronise", "a copy", "a launch", "a replay"]) {
            let what = format!("added to {call} {place} a window");
            row(&what, (recorded[at] - alone[at]) / clock, "x clock", AtMost(most));
        }
    }
}

fn graphs(host: &Host) {
    let [small_cpu, ..] = host.added_to_compile("fused 10000");
    let [cpu, heap, ..] = host.added_to_compile("fused 100000");
    row("added to the compile of 100,000 tasks", cpu * 1e3, "ms", Target::None);
    row("each of those tasks, against each of 10,000", cpu / small_cpu / 10.0, "x", AtMost(1.5));
    row("heap kept for their names, queues and graph", heap / 1e5, "B/task", Target::None);

    let [_, heap, threads, device_bytes] = host.added_to_compile("unfused 100000");
    row("notes left of 100,000 tasks that were not fused", heap / 1e5, "B/task", AtMost(1.0));
    row("threads added to that process", threads, "", AtMost(0.0));
    row("device memory added to it", device_bytes, "B", AtMost(0.0));
    row("folders that it left", host.0.join("out").exists().into(), "", AtMost(0.0));
}
