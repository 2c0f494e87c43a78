//! The targets of recording and replay.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use skprof_formats::simulated;

use crate::host;
use crate::measure::Target::{self, AtLeast, AtMost};
use crate::measure::{RUNS, best, cost, row, size, skprof, thread_cpu};

/// Runs a host that records into a fresh `out`, and returns its figures.
fn play(folder: &Path, role: &str, settings: &str) -> Vec<f64> {
    let _ = fs::remove_dir_all(folder.join("out"));
    let output = host::command(role, &folder.join("out"), settings).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The write floor: so many bytes to a new file, from one ready buffer that stays in the cache.
fn floor(folder: &Path, text: &[u8], bytes: f64) -> f64 {
    let mut file = File::create(folder.join("floor")).unwrap();
    let cpu = thread_cpu(|| {
        (0..(bytes / text.len() as f64).round() as usize)
            .for_each(|_| file.write_all(text).unwrap())
    });
    fs::remove_file(folder.join("floor")).unwrap();
    cpu
}

/// The plain way, for each record: look its name up, format floats, and write it.
fn plain_writer(folder: &Path) -> f64 {
    let workload = crate::roles::decode();
    let (names, mut file) =
        (simulated::names(&workload), File::create(folder.join("plain")).unwrap());
    let records = simulated::records_by_core(&workload, 2).concat();
    let cpu = thread_cpu(|| {
        for it in &records {
            let name = if it.is_superkernel() {
                names.superkernel_label(it.key())
            } else {
                names.node_label(it.key(), it.node_id)
            };
            let event = serde_json::json!({
                "ph": "X", "name": format!("[{}/{}]{name}", it.block, it.blocks), "pid": it.kind.label(), "tid": it.core,
                "ts": it.start.ns() as f64 / 1e3, "dur": it.duration_ns() as f64 / 1e3,
                "args": {"modelId": names.model_label(it.model), "skId": it.sk_id, "nodeId": it.node_id},
            });
            file.write_all(format!("{event},\n").as_bytes()).unwrap();
        }
    });
    cpu / records.len() as f64
}

pub fn drain(folder: &Path) {
    const FULL: &str = "ASCEND_PROF_SK_ON=1024";
    let [records, _, copied, idle, _] = play(folder, "fill save", FULL)[..] else {
        panic!("five figures")
    };
    let (trace, mut text) = (folder.join("out/sk_prof_device_0.json"), vec![0; 256 * 1024]);
    File::open(&trace).unwrap().read_exact(&mut text).unwrap();
    let (bytes, captured) = (size(&trace), size(folder.join("out/sk_capture_device_0.skcap")));
    fs::remove_file(trace).unwrap();
    fs::rename(folder.join("out"), folder.join("saved")).unwrap();
    let [floor, replay, live, capture] = best(|| {
        let floor = floor(folder, &text, bytes);
        let replay = cost(&mut skprof(folder, "replay saved/sk_gm_device_0.bin -o trace.json")).cpu;
        fs::remove_file(folder.join("trace.json")).unwrap();
        [
            floor,
            replay,
            play(folder, "fill", FULL)[1],
            play(folder, "fill", &format!("{FULL} SKPROF_JSON=off"))[1],
        ]
    });
    row("records in 75 slots of 1 MiB", records / 1e6, "million", Target::None);
    row("JSON", bytes / records, "B/record", Target::None);
    row("baseline: the write floor", floor / records * 1e9, "ns/record", Target::None);
    row(
        "baseline: a plain one-record-at-a-time writer",
        plain_writer(folder) * records / floor,
        "x floor",
        Target::None,
    );
    row("replay of the dump, whole process", replay / floor, "x floor", AtMost(1.2));
    row("live drain to JSON and capture (aim: 1.2)", live / floor, "x floor", AtMost(2.0));
    row("live drain to the capture alone", capture / floor, "x floor", AtMost(0.2));
    row("capture, names included", captured / records, "B/record", AtMost(8.0));
    row(
        "bytes copied from the device while busy",
        copied / (40.0 * records),
        "x records",
        AtMost(1.1),
    );
    row("bytes copied by an idle poll", idle / 1024.0, "KiB", AtMost(8.0));
    row(
        "host memory gained while draining slots of 5 MiB",
        play(folder, "fill", "ASCEND_PROF_SK_ON=5120")[4] / 1024.0,
        "MiB",
        AtMost(16.0),
    );
}

pub fn calls(folder: &Path) {
    const ON: &str = "ASCEND_PROF_SK_ON=64";
    let [off, on, many] = best(|| {
        [("1000", ""), ("1000", ON), ("10000", ON)]
            .map(|(count, settings)| play(folder, &format!("register {count}"), settings)[0])
    });
    row("registering 1,000 superkernels of 6 nodes, profiling off", off * 1e3, "ms", Target::None);
    row("the same with profiling on", on / off, "x off", AtMost(3.0));
    row("ten times as many, each", many / on / 10.0, "x", AtMost(1.5));
    let [on, off] = [ON, ""].map(|settings| play(folder, "ranges", settings));
    row("a range call while recording", on[1] / on[0], "x clock", AtMost(3.0));
    row("a range call while off", off[1] * 1e9, "ns", Target::None);
    let slowest = play(folder, "latency", "ASCEND_PROF_SK_ON=2048");
    row("the slowest registration during a drain, wall time", slowest[0] * 1e6, "us", Target::None);
    row("the slowest push and pop during a drain, wall time", slowest[1] * 1e6, "us", Target::None);
}

pub fn live(folder: &Path) {
    let share = |what: &str, figures: &[f64]| {
        row(
            &format!(
                "our threads at {:.1} million records/s, {what}",
                figures[1] / figures[4] / 1e6
            ),
            100.0 * figures[2],
            "% core",
            Target::None,
        )
    };
    // A virtual machine's first use of page cache costs several times what later uses do.
    let with_json = (0..RUNS).map(|_| play(folder, "paced 1 2.5", "ASCEND_PROF_SK_ON=5120"));
    share("once with JSON", &with_json.min_by(|a, b| a[2].total_cmp(&b[2])).unwrap());
    share(
        "once without JSON",
        &play(folder, "paced 1 2.5", "ASCEND_PROF_SK_ON=5120 SKPROF_JSON=off"),
    );
    share(
        "outside a window",
        &play(folder, "paced 1 5", "ASCEND_PROF_SK_ON=1024 SKPROF_START=manual"),
    );
    share("ring", &play(folder, "paced 1 10", "ASCEND_PROF_SK_ON=1024 SKPROF_BUFFER=ring"));

    let fast = play(folder, "paced 5 20", "ASCEND_PROF_SK_ON=1024 SKPROF_BUFFER=ring");
    share("ring", &fast);
    row("records lost there in 20 s", fast[3], "", AtMost(0.0));

    let recycled = play(folder, "paced 1 60", "ASCEND_PROF_SK_ON=1024 SKPROF_BUFFER=recycle");
    share("recycle", &recycled);
    let summary: serde_json::Value =
        serde_json::from_slice(&skprof(folder, "summary out --json").output().unwrap().stdout)
            .unwrap();
    let complete: f64 = summary["superkernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|superkernel| superkernel["launches"].as_f64().unwrap())
        .sum();
    row(
        "launches that are complete there, over 60 s",
        100.0 * complete / recycled[0],
        "%",
        AtLeast(95.0),
    );
}

pub fn flight(folder: &Path) {
    const KEPT_SECONDS: f64 = 10.0;
    for buffer in ["recycle", "ring"] {
        let settings = format!("ASCEND_PROF_SK_ON=1024 SKPROF_BUFFER={buffer}");
        let [on_disk, ..] = play(folder, "kept 20", &settings)[..] else { panic!("no figures") };
        let kept = play(folder, "kept 20", &format!("{settings} SKPROF_KEEP={KEPT_SECONDS}s"));
        let [share, grown_kib, save_seconds] = kept[..] else { panic!("three figures") };
        let named = |what| format!("{buffer}: {what}");
        row(
            &named("our threads at the real decode rate (aim: 3)"),
            100.0 * share,
            "% core",
            AtMost(5.0),
        );
        row(&named("the same"), share / on_disk, "x to disk", Target::None);
        let megabytes = grown_kib * 1024.0 / 1e6;
        row(&named("memory for each second kept"), megabytes / KEPT_SECONDS, "MB", AtMost(15.0));
        row(&named("CPU of one snapshot"), save_seconds * 1e3, "ms", Target::None);
    }
    let grown_kib = play(folder, "graphs 800", "")[0];
    row(
        "memory for the names of 800 graphs of 637 superkernels",
        grown_kib / 1024.0,
        "MiB",
        Target::None,
    );
}
