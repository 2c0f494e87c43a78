//! The targets of the commands that read recordings.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use skprof_formats::simulated;

use crate::measure::Target::{self, AtLeast, AtMost};
use crate::measure::{best, cost, row, size, skprof};

/// Writes a capture of so many decode steps, and returns its records.
pub fn capture(folder: &Path, name: &str, steps: u64, rank: u32) -> f64 {
    let workload = crate::roles::decode();
    simulated::write_capture(
        &workload,
        steps,
        rank,
        &mut BufWriter::new(File::create(folder.join(name)).unwrap()),
    );
    (steps * workload.launches(1).map(|launch| launch.events.len() as u64).sum::<u64>()) as f64
}

pub fn read(folder: &Path) {
    let events = capture(folder, "c.skcap", 11, 0);
    let run = |words: &str| cost(&mut skprof(folder, words));
    run("replay c.skcap -o t.json");
    let python = cost(
        Command::new("python3")
            .current_dir(folder)
            .args(["-c", "import json; json.load(open('t.json'))"]),
    )
    .cpu;
    let [trace, peak, from_capture, replay, perfetto] = best(|| {
        let trace = run("summary t.json");
        let replay = run("replay c.skcap -o again.json").cpu;
        fs::remove_file(folder.join("again.json")).unwrap();
        [
            trace.cpu,
            trace.peak_bytes,
            run("summary c.skcap").cpu,
            replay,
            run("export c.skcap --format perfetto -o p.pftrace").cpu,
        ]
    });
    row("events in the trace", events / 1e6, "million", Target::None);
    row("baseline: Python's json.load", python, "s", Target::None);
    row("summary of the trace (aim: 0.1)", trace / python, "x Python", AtMost(0.25));
    let [one_thread, all_threads] = best(|| {
        let alone = cost(skprof(folder, "summary t.json").env("RAYON_NUM_THREADS", "1"));
        [alone.wall, run("summary t.json").wall]
    });
    row("its speed-up on all cores, wall time", one_thread / all_threads, "x", Target::None);
    row("its peak memory", peak / events, "B/event", AtMost(64.0));
    row(
        "summary of the same records from a capture",
        trace / from_capture,
        "x faster",
        AtLeast(5.0),
    );
    row("Perfetto export", perfetto / replay, "x replay", AtMost(3.0));
    row("its size", size(folder.join("p.pftrace")) / events, "B/record", AtMost(12.0));
}

/// The profiler's table of a million rows, in both forms. Python must have pandas.
pub fn tables(folder: &Path) {
    const ROWS: u32 = 1_000_000;
    const CSV: &str = "kernel_details.csv";
    const DATABASE: &str = "ascend_pytorch_profiler.db";
    let writer = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/profiler_files.py");
    cost(Command::new("python3").arg(writer).arg(folder).arg(ROWS.to_string()));
    let python = |code: &str| cost(Command::new("python3").current_dir(folder).args(["-c", code]));
    let [pandas, import, pandas_peak, csv, csv_peak, database, database_peak] = best(|| {
        let pandas = python(&format!("import pandas; pandas.read_csv('{CSV}')"));
        let [csv, database] =
            [CSV, DATABASE].map(|file| cost(&mut skprof(folder, &format!("summary {file}"))));
        let import = python("import pandas").cpu;
        [
            pandas.cpu,
            import,
            pandas.peak_bytes,
            csv.cpu,
            csv.peak_bytes,
            database.cpu,
            database.peak_bytes,
        ]
    });
    let load = pandas - import;
    row("baseline: pandas.read_csv, without the import", load, "s", Target::None);
    row("its peak memory", pandas_peak / f64::from(ROWS), "B/row", Target::None);
    for (what, file, cpu, peak) in
        [("CSV", CSV, csv, csv_peak), ("database", DATABASE, database, database_peak)]
    {
        row(&format!("size of the {what}"), size(folder.join(file)) / 1e6, "MB", Target::None);
        row(&format!("summary of the {what}"), cpu / load, "x pandas", AtMost(1.0));
        row("its peak memory", peak / f64::from(ROWS), "B/row", Target::None);
    }
}
