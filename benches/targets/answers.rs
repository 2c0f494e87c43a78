//! The first question and later ones, in wall time, with DuckDB on our own Parquet as the peer.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::commands::capture;
use crate::measure::Target::{self, AtLeast, AtMost};
use crate::measure::{Cost, best, cost, row, size, skprof};

pub const STEPS_A_MINUTE: u64 = 1180;
const MIB: f64 = 1048576.0;

/// The command with a cache in `folder`.
pub fn cached(folder: &Path, words: &str) -> Command {
    let mut command = skprof(folder, words);
    command.env_remove("SKPROF_CACHE_MIB").env("SKPROF_CACHE", folder.join("cache"));
    command
}

/// Runs it with an empty cache.
fn first(folder: &Path, command: &mut Command) -> Cost {
    let _ = fs::remove_dir_all(folder.join("cache"));
    cost(command)
}

fn cache_bytes(folder: &Path) -> f64 {
    folder.join("cache/index").read_dir().unwrap().map(|entry| size(entry.unwrap().path())).sum()
}

/// The seconds that a query takes, without the start of Python.
fn duckdb(folder: &Path, query: &str) -> f64 {
    const TIMER: &str = "import duckdb, sys, time
connection = duckdb.connect()
connection.execute('SET enable_progress_bar = false')
began = time.perf_counter()
connection.execute(sys.argv[1]).fetchall()
print(time.perf_counter() - began)";
    let output = Command::new("python3").current_dir(folder).args(["-c", TIMER, query]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The three questions that DuckDB is asked.
fn peer_queries() -> [String; 3] {
    let nodes_of_records = |condition| {
        format!(
            "SELECT sk_id, node_id, max(start_ns + duration_ns) - min(start_ns) AS duration_ns
             FROM 'records.parquet' WHERE node_id IS NOT NULL AND {condition}
             GROUP BY launch, sk_id, node_id"
        )
    };
    let percentiles = |nodes: &str| {
        format!(
            "SELECT sk_id, node_id, quantile_cont(duration_ns, [0.5, 0.9, 0.99])
             FROM ({nodes}) GROUP BY ALL"
        )
    };
    [
        percentiles(&nodes_of_records("complete")),
        percentiles("FROM 'nodes.parquet' WHERE complete"),
        nodes_of_records("step = 1100"),
    ]
}

/// Python must have DuckDB.
pub fn of_a_minute(folder: &Path) {
    let records = capture(folder, "c.skcap", STEPS_A_MINUTE, 0);
    let export = |table| {
        let words = format!("export c.skcap --format parquet --table {table} -o {table}.parquet");
        cost(&mut skprof(folder, &words))
    };
    export("nodes");
    let parquet = export("records");
    let copy = duckdb(folder, "COPY (FROM 'records.parquet') TO 'copy.parquet'");
    let summary = || cached(folder, "summary c.skcap");
    let [from_records, from_nodes, one_step, one_thread, first_wall] = best(|| {
        let [from_records, from_nodes, one_step] = peer_queries().map(|it| duckdb(folder, &it));
        let one_thread = first(folder, summary().env("RAYON_NUM_THREADS", "1")).wall;
        [from_records, from_nodes, one_step, one_thread, first(folder, &mut summary()).wall]
    });
    row("records in a minute", records / 1e6, "million", Target::None);
    row("baseline: DuckDB, node percentiles from the records", from_records, "s", Target::None);
    row("baseline: the same from the nodes table", from_nodes, "s", Target::None);
    row("baseline: one step", one_step, "s", Target::None);
    row("baseline: its copy of the records table", copy / records * 1e9, "ns/record", Target::None);
    row("first summary", first_wall, "s", Target::None);
    row("against DuckDB from the records (aim: 0.5)", first_wall / from_records, "x", AtMost(1.0));
    row("its speed-up on all cores", one_thread / first_wall, "x", AtLeast(1.7));
    row("its index", cache_bytes(folder) / size(folder.join("c.skcap")), "x capture", AtMost(0.1));
    row("Parquet export of the records", parquet.wall / copy, "x DuckDB", AtMost(1.0));
    row("its peak memory", parquet.peak_bytes / MIB, "MiB", Target::None);
    later_questions(folder);
}

fn later_questions(folder: &Path) {
    let json = cached(folder, "summary c.skcap --json").output().unwrap().stdout;
    let summary: serde_json::Value = serde_json::from_slice(&json).unwrap();
    let launch = summary["slowest"][0]["launch"].as_str().unwrap();
    let questions = [
        ("summary c.skcap", 0.05),
        ("summary c.skcap --step 1100", 0.05),
        ("summary c.skcap --name matmul", 0.05),
        ("summary c.skcap --step 1-1000", 0.05),
        ("summary c.skcap --launch ID", 0.05),
        ("export c.skcap --format perfetto -o p --step 1100", 0.05),
        ("export c.skcap --format perfetto -o p --slowest 10", 0.05),
        ("report c.skcap -o r.html", 0.2),
        ("diff c.skcap c.skcap", 0.2),
    ];
    let [first_wall, later @ ..]: [f64; 10] = best(|| {
        let first = first(folder, &mut cached(folder, "summary c.skcap"));
        let ask = |(words, _): (&str, f64)| cost(&mut cached(folder, &words.replace("ID", launch)));
        let costs = [first].into_iter().chain(questions.map(ask));
        Vec::from_iter(costs.map(|cost| cost.wall)).try_into().unwrap()
    });
    row("a later summary", later[0], "s", Target::None);
    for ((words, most), wall) in questions.into_iter().zip(later) {
        row(&format!("later: {words}"), wall / first_wall, "x first", AtMost(most));
    }
}

/// 384 ranks of 40 steps, in `run`.
pub fn record_many_ranks(folder: &Path) {
    fs::create_dir(folder.join("run")).unwrap();
    for rank in 0..384 {
        capture(folder, &format!("run/rank{rank}.skcap"), 40, rank);
    }
}

pub fn of_many_ranks(folder: &Path) {
    record_many_ranks(folder);
    let first = first(folder, &mut cached(folder, "summary run"));
    let [again] = best(|| [cost(&mut cached(folder, "summary run")).wall]);
    let other = cost(&mut cached(folder, "summary run --step 17")).wall;
    row("first summary of 384 ranks of 40 steps", first.wall, "s", Target::None);
    row("its peak memory", first.peak_bytes / MIB, "MiB", Target::None);
    row("asked again", again / first.wall, "x first", AtMost(0.05));
    row("asked something new: --step 17", other / first.wall, "x first", Target::None);
}

pub fn of_ten_minutes(folder: &Path) {
    let costs = [1, 10].map(|minutes| {
        capture(folder, "c.skcap", minutes * STEPS_A_MINUTE, 0);
        let first = first(folder, &mut cached(folder, "summary c.skcap"));
        let [later, report] =
            ["summary c.skcap", "report c.skcap -o r.html"].map(|it| cost(&mut cached(folder, it)));
        let export = cost(&mut cached(folder, "export c.skcap --format perfetto -o /dev/null"));
        let costs = [
            ("first summary", first),
            ("later summary", later),
            ("later report", report),
            ("Perfetto export", export),
        ];
        for (what, cost) in costs {
            row(&format!("{minutes} min: {what}"), cost.wall, "s", Target::None);
            row("its peak memory", cost.peak_bytes / MIB, "MiB", Target::None);
        }
        first.cpu / minutes as f64
    });
    row(
        "CPU a record of the first summary, 10 min against 1",
        costs[1] / costs[0],
        "x",
        AtMost(1.5),
    );
}
