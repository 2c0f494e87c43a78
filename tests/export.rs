//! `skprof export` as a user runs it. The programs that read each format judge it in `checks/`.
#![cfg(feature = "parquet")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

const FORMATS: [&str; 6] = ["perfetto", "json", "chakra", "chakra-json", "parquet", "csv"];

/// A trace of launches that start `step_us` apart and take 10 us, but for the fifth.
fn trace(first_us: u64, step_us: u64, launches: u64) -> String {
    let launch = |n: u64| {
        let (ts, dur) = (first_us + n * step_us, if n == 4 { 40 } else { 10 });
        let event = |name, args| json!({"ph": "X", "name": name, "pid": "AIC", "tid": 0, "ts": ts, "dur": dur, "args": args});
        [
            event("[0/1]MatMul", json!({"modelId": "1_1", "skId": 3, "nodeId": 0})),
            event("[0/1] sk_3", json!({"modelId": "1_1", "skId": 3})),
        ]
    };
    Value::from_iter((0..launches).flat_map(launch)).to_string()
}

struct Folder(TempDir);

impl Folder {
    /// A folder with `in.json`, of nine launches 60 us apart.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("in.json", &trace(1000, 60, 9));
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, words: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_skprof"));
        command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
        command.current_dir(self.path()).arg("export").args(words.split(' '));
        command
    }

    /// Returns standard output and standard error.
    fn export(&self, words: &str, status: i32) -> (String, String) {
        let done = self.command(words).output().unwrap();
        let [out, err] =
            [done.stdout, done.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        assert_eq!(done.status.code(), Some(status), "{words}: {err}");
        (out, err)
    }

    /// One column of the table of launches.
    fn column(&self, words: &str, name: &str) -> Vec<String> {
        let (csv, _) = self.export(&format!("{words} --format csv --table launches -o -"), 0);
        let mut rows =
            csv.lines().map(|line| line.split(',').map(String::from).collect::<Vec<_>>());
        let at = rows.next().unwrap().iter().position(|it| it == name).unwrap();
        rows.map(|mut row| row.remove(at)).collect()
    }

    /// A profiler's files by which the counter was `counter_us` at the wall time 1,700,000,000 s.
    fn add_profiler_files(&self, folder: &str, counter_us: u64) {
        let counter = format!("cntvct: {}", counter_us * 50);
        for (name, text) in [
            ("info.json", r#"{"DeviceInfo":[{"hwts_frequency":"50"}]}"#),
            (
                "start_info",
                r#"{"collectionTimeBegin":"1700000000000000","clockMonotonicRaw":"9000000000000"}"#,
            ),
            ("host_start.log", "[Device0]\nclock_monotonic_raw: 9000000000000"),
            ("dev_start.log", &counter),
        ] {
            self.write(&format!("{folder}/device_0/{name}.0"), text);
        }
    }
}

#[test]
fn launches_are_chosen_by_id_or_by_excess_and_keep_their_steps() {
    let folder = Folder::new();
    assert_eq!(folder.column("in.json --slowest 1 --context 0", "launch"), ["r0.sk3@240000"]);
    assert_eq!(folder.column("in.json --slowest 1", "step"), ["4", "5", "6", "7"]);
    let two = "in.json --launch r0.sk3@0 --launch r0.sk3@480000 --context 51us";
    assert_eq!(folder.column(two, "step"), ["1", "2", "8", "9"]);
    assert_eq!(folder.column("in.json --slowest 1 --step 5-6", "step"), ["5", "6"]);
}

#[test]
fn seeking_finds_each_launch_once() {
    let folder = Folder::new();
    folder.write("in.json", &trace(1000, 70_000, 3000));
    let ids = [1u64, 2, 2999].map(|n| format!("r0.sk3@{}", n * 70_000_000));
    let (text, _) =
        folder.export(&format!("in.json --launch {} --format json -o -", ids.join(",")), 0);
    let events: Vec<Value> = serde_json::from_str(&text).unwrap();
    let found: Vec<_> = events.iter().filter_map(|it| it["args"]["launch"].as_str()).collect();
    assert_eq!(found, ids);
}

#[test]
fn profiler_folders_put_ranks_on_one_clock_and_context_reaches_across_it() {
    let folder = Folder::new();
    folder.write("a/sk_prof_device_0.json", &trace(1000, 1000, 9));
    folder.write("b/sk_prof_device_0.json", &trace(11_560_000 + 2600, 1000, 4));
    folder.add_profiler_files("a", 0);
    folder.add_profiler_files("b", 11_560_000);
    let wall = folder.column("a b --step 1 --clock profiler", "wall_ns");
    assert_eq!(wall, ["1700000000001000000", "1700000000002600000"]);
    let near = folder.column("a b --slowest 1 --context 450us", "launch");
    assert_eq!(near, ["r0.sk3@4000000", "r1.sk3@2000000"]);
}

#[test]
fn a_mistake_is_explained_and_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write("out", "old");
    folder.write("other.json", &trace(1, 60, 2));
    for (words, status, message) in [
        ("in.json --format csv --lanes merged -o out", 2, "--lanes is for"),
        ("in.json --format json --table nodes -o out", 2, "--table is for"),
        ("in.json --format json --context 1ms -o out", 2, "--slowest"),
        ("in.json --format json --launch r0.sk3@1 -o out", 2, "there is no launch r0.sk3@1"),
        ("in.json --format json --clock wall -o out", 1, "in.json: it has no clock anchors"),
        ("in.json --format json --clock profiler -o out", 1, "not in a profiler's folder"),
        ("in.json --format json -o in.json", 1, "the output is also an input"),
        ("in.json --format parquet -o out", 1, "give -o a folder"),
        ("in.json other.json --format chakra -o -", 2, "holds one rank"),
    ] {
        let (_, errors) = folder.export(words, status);
        assert!(errors.contains(message), "{words}: {errors}");
        assert_eq!(fs::read_to_string(folder.path().join("out")).unwrap(), "old");
    }
}

#[test]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_not() {
    let folder = Folder::new();
    folder.write("in.json", &trace(1000, 60, 3000));
    for format in FORMATS {
        let (_, errors) = folder.export(&format!("in.json --format {format} -o /dev/full"), 1);
        assert!(errors.contains("/dev/full: cannot write it"), "{format}: {errors}");
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = folder.command(&format!("in.json --format {format} -o -"));
        assert!(
            command.stdout(writer).stderr(Stdio::null()).status().unwrap().success(),
            "{format}"
        );
    }
}

#[test]
fn a_filter_that_keeps_nothing_is_pointed_out() {
    let folder = Folder::new();
    for format in FORMATS {
        let (_, errors) =
            folder.export(&format!("in.json --format {format} --name absent -o -"), 0);
        assert!(errors.contains("holds no launch"), "{format}: {errors}");
    }
}

#[test]
fn a_partition_replaces_only_itself_and_follows_no_link() {
    let folder = Folder::new();
    let files = || fs::read_dir(folder.path().join("out/records/rank=0/device=0")).unwrap().count();
    for _ in 0..2 {
        let (_, errors) = folder.export("in.json --format parquet -o out", 0);
        assert!(!errors.contains("warning") && files() == 1, "{errors}");
    }
    folder.write("other.json", &trace(1, 60, 2));
    let (_, errors) = folder.export("other.json --format parquet -o out", 0);
    assert!(errors.contains("also holds another recording") && files() == 2, "{errors}");

    symlink(folder.path(), folder.path().join("out/nodes")).unwrap();
    let (_, errors) = folder.export("in.json --format parquet --table nodes -o out", 1);
    assert!(errors.contains("it is a link") && !folder.path().join("rank=0").exists(), "{errors}");
}

/// Nine steps of a MatMul on stream 2, the fifth slow, and of a collective beside it.
fn profiler_csv() -> String {
    let step = |n: u64| {
        let start = 1_790_000_000_000_000 + n * 1000;
        let duration = if n == 4 { 40 } else { 10 };
        format!(
            "{n},2,mm_1,MatMul,{start}.125,{duration}.0,\"\"\"8,4;4,2\"\"\",FLOAT;INT8,0.5\n\
             {n},N/A,hcom_allReduce__1_{n}_1,hcom_allReduce_,{start}.375,5.0,N/A,N/A,N/A\n"
        )
    };
    let titles = "Step Id,Stream ID,Name,Type,Start Time(us),Duration(us),Input Shapes,Input Data Types,aic_mac_ratio";
    format!("{titles}\n{}", (0..9).map(step).collect::<String>())
}

#[test]
fn the_profiler_s_tasks_are_drawn_on_their_streams_and_on_no_core() {
    let folder = Folder::new();
    folder.write("k.csv", &profiler_csv());
    let (json, notes) = folder.export("k.csv --format json --slowest 1 -o -", 0);
    assert!(notes.contains("wrote 2 tasks"), "{notes}");
    let events: Vec<Value> = serde_json::from_str(&json).unwrap();
    let tracks = events.iter().filter(|it| it["name"] == "thread_name");
    let tracks: Vec<_> = tracks.map(|it| &it["args"]["name"]).collect();
    assert_eq!(tracks, ["Chosen launches", "Stream 2", "Collectives"]);
    let bar = events.iter().find(|it| it["name"] == "MatMul").unwrap();
    assert_eq!((&bar["dur"], &bar["args"]["aic_mac_ratio"]), (&json!(40.0), &json!(0.5)));
    assert_eq!(bar["args"]["shapes"], "FLOAT[8,4] INT8[4,2]");
}

#[test]
fn the_profiler_s_tasks_are_a_table_of_their_own() {
    let folder = Folder::new();
    folder.write("k.csv", &profiler_csv());
    let (csv, _) = folder.export("k.csv --format csv --name allReduce -o -", 0);
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let cell = |title| rows[9][rows[0].iter().position(|&it| it == title).unwrap()];
    assert_eq!(rows.len(), 10);
    assert_eq!(
        ["name", "wall_ns", "profiler_step", "collective", "stream"].map(cell),
        ["hcom_allReduce__1_8_1", "1790000000008000375", "8", "true", ""]
    );
    for (words, remedy) in [
        ("k.csv --format chakra -o out", "use --format perfetto"),
        ("k.csv --format csv --table records -o out", "use --table tasks"),
        ("k.csv --format json --clock device -o out", "leave --clock out"),
        ("in.json --format csv --table tasks -o out", "use --table records"),
    ] {
        let (_, errors) = folder.export(words, 2);
        assert!(errors.contains(remedy), "{words}: {errors}");
    }
    assert!(!folder.path().join("out").exists());
}
