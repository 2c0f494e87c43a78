//! The target of tables in Python, which must have pyarrow.

use std::path::Path;
use std::process::Command;

use crate::commands::capture;
use crate::measure::Target::{self, AtMost};
use crate::measure::{best, cost, row, skprof};
use crate::package;

/// About ten million records.
const STEPS: u64 = 110;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/targets/arrow_table.py");

pub fn tables(folder: &Path) {
    package::stage(folder);
    let records = capture(folder, "c.skcap", STEPS, 0);
    row("records", records / 1e6, "million", Target::None);
    let python = |table: &str, way: &str| -> [f64; 2] {
        let mut python = Command::new("python3");
        python.current_dir(folder).env("PYTHONPATH", folder).env("SKPROF_CACHE_MIB", "0");
        let output = python.args([SCRIPT, "c.skcap", table, way]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    for table in ["records", "nodes", "launches", "steps"] {
        let [export, whole, whole_bytes, streamed, streamed_bytes] = best(|| {
            let words = format!("export c.skcap --format parquet --table {table} -o t.parquet");
            let export = cost(&mut skprof(folder, &words)).wall;
            let [whole, whole_bytes] = python(table, "whole");
            let [streamed, streamed_bytes] = python(table, "streamed");
            [export, whole, whole_bytes, streamed, streamed_bytes]
        });
        row(&format!("baseline: Parquet export of the {table}"), export, "s", Target::None);
        row("the same table in pyarrow", whole / export, "x", AtMost(1.0));
        row("its memory", whole_bytes / f64::from(1 << 20), "MiB", Target::None);
        row("the same batch by batch", streamed / export, "x", AtMost(1.0));
        row("its memory", streamed_bytes / f64::from(1 << 20), "MiB", Target::None);
    }
}
