//! The targets of the Python package in a server: a range, and the import.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::Target::{self, AtMost};
use crate::measure::{best, row, skprof};
use crate::package;
use crate::preload::Host;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn costs(folder: &Path) {
    Host::build(folder);
    package::stage(folder);
    let python_path = [folder.into(), in_root("checks/servers"), in_root("examples/server")];
    let python_path = std::env::join_paths(python_path).unwrap();
    let numbers = |command: &mut Command| -> Vec<f64> {
        command.env("PYTHONPATH", &python_path).env("LD_LIBRARY_PATH", folder);
        let output = command.env("SKPROF_CACHE", folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };

    for (state, mut python, most) in [
        ("with no recorder", Command::new("python3"), 1.5),
        ("outside a window", skprof(folder, "record -o off --start manual -- python3"), 1.5),
        ("inside a window", skprof(folder, "record -o on -- python3"), 2.0),
    ] {
        let times = numbers(python.arg(in_root("benches/targets/python_ranges.py")));
        let [empty, range] = times.try_into().unwrap();
        row("baseline: an empty context manager", empty, "ns", Target::None);
        row(&format!("a range {state}"), range / empty, "x", AtMost(most));
    }
    row("ranges that were dropped inside the window", dropped(&folder.join("on")), "", AtMost(0.0));

    // Without `site`, whose `.pth` files may import what `json` needs. It would import `os`.
    let [json, package] = best(|| {
        ["json", "skprof"].map(|module| {
            let program = format!(
                "import os, time; began = time.process_time(); import {module}; \
                 print([time.process_time() - began])"
            );
            numbers(Command::new("python3").args(["-S", "-c", &program]))[0]
        })
    });
    row("baseline: import json", json * 1e3, "ms", Target::None);
    row("import skprof", package / json, "x", AtMost(3.0));
}

fn in_root(path: &str) -> PathBuf {
    Path::new(ROOT).join(path)
}

fn dropped(run: &Path) -> f64 {
    let process = run.read_dir().unwrap().next().unwrap().unwrap().path();
    let meta: serde_json::Value =
        serde_json::from_slice(&fs::read(process.join("sk_meta.json")).unwrap()).unwrap();
    meta["run"]["host_events"]["dropped"].as_f64().unwrap()
}
