//! `skprof view` as a process: whom it answers, with what, and how it follows its inputs.
#![cfg(feature = "cli")]

#[path = "support/viewer.rs"]
mod viewer;

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use skprof_formats::simulated;
use skprof_sim::Workload;
use viewer::{Reply, Viewer};

const STEPS: u64 = 12;
const OLDER: &str = "20261230-235959-000000-application";
const NEWER: &str = "20261231-054015-123456-hang";

/// A folder with two ranks' captures in `run`, and `tmp` for the command's temporary files.
struct Folder(tempfile::TempDir);

fn capture(steps: u64, rank: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let workload = Workload { superkernels: 16, ..Workload::default() };
    simulated::write_capture(&workload, steps, rank, &mut bytes);
    bytes
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("tmp")).unwrap();
        folder.record("run", STEPS);
        folder
    }

    /// The captures appear together.
    fn record(&self, name: &str, steps: u64) {
        fs::create_dir(self.path("staged")).unwrap();
        for rank in 0..2 {
            fs::write(self.path(&format!("staged/rank{rank}.skcap")), capture(steps, rank))
                .unwrap();
        }
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::rename(self.path("staged"), self.path(name)).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skprof"));
        command.env_clear().current_dir(self.0.path()).args(words.split(' '));
        command.env("SKPROF_CACHE", self.path("cache")).env("TMPDIR", self.path("tmp"));
        command
    }

    fn view(&self, words: &str) -> Viewer {
        Viewer::start(self.command(&format!("view {words}")).stderr(Stdio::null())).ready()
    }

    fn output(&self, words: &str) -> Vec<u8> {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn json(&self, words: &str) -> Value {
        serde_json::from_slice(&self.output(&format!("{words} --json"))).unwrap()
    }

    /// The exit status and the messages.
    fn failure(&self, words: &str) -> (Option<i32>, String) {
        let output = self.command(words).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}

fn overview(viewer: &Viewer, choice: &str) -> Value {
    viewer.ask("overview", json!({}), choice).json()
}

fn totals(summary: &Value) -> [u64; 3] {
    ["records", "launches", "partial_launches"].map(|field| summary[field].as_u64().unwrap())
}

fn shown_totals(viewer: &Viewer, choice: &str) -> [u64; 3] {
    totals(&overview(viewer, choice)["totals"])
}

/// Also what rests on the medians of the whole recording.
fn conclusions(totals: &Value, summary: &Value) -> Value {
    let column = |list: &str, field: &str| {
        Vec::from_iter(summary[list].as_array().unwrap().iter().map(|row| &row[field]))
    };
    let slowest = ["launch", "excess_ns", "cause"].map(|field| column("slowest", field));
    json!([self::totals(totals), slowest, column("findings", "evidence")])
}

#[test]
fn the_page_needs_the_token_and_a_loopback_host_with_any_port() {
    let folder = Folder::new();
    let viewer = folder.view("run");
    let root = &*viewer.root;
    assert_eq!(root.len(), "//".len() + 32);
    assert_ne!(root, folder.view("run").root);

    let page = viewer.get(root);
    assert!(page.status == 200 && page.text().starts_with("<!doctype html>"));
    for header in ["referrer-policy: no-referrer", "policy: default-src 'none'", "no-store"] {
        assert!(page.head.contains(header), "{}", page.head);
    }
    assert!(viewer.get(root.trim_end_matches('/')).head.contains(&format!("location: {root}")));
    for host in ["localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:9000"] {
        assert_eq!(viewer.get_as(host, root).status, 200, "{host}");
    }

    let status = format!("{root}api/status");
    let hosts =
        ["example.com", "localhost.example.com", "127.0.0.1@example.com", "localhost:x", ""];
    let nearly = [format!("{}/", &root[..32]), format!("{}0/", &root[..33]), format!("/{root}")];
    let paths =
        ["/", "/api/status", "/favicon.ico"].into_iter().chain(nearly.iter().map(|it| &**it));
    let odd = [
        format!("GET {status} HTTP/1.0\r\n\r\n"),
        format!("GET {status} HTTP/1.1\r\nHost: localhost\r\nHost: example.com\r\n\r\n"),
        format!("GET http://example.com{status} HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    ];
    let refused = (hosts.into_iter().map(|host| viewer.get_as(host, &status)))
        .chain(paths.map(|path| viewer.get(path)))
        .chain(odd.iter().map(|request| viewer.send(request).unwrap()));
    for (at, reply) in refused.enumerate() {
        assert_eq!(reply.status, 403, "request {at}");
        assert!(!(reply.text() + &reply.head).contains(&root[1..33]));
    }
}

#[test]
fn it_listens_on_loopback_alone() {
    let folder = Folder::new();
    let viewer = folder.view("run");
    let tables = ["tcp", "tcp6"].map(|it| fs::read_to_string(format!("/proc/net/{it}")));
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let rows = rows.map(|row| row.split_whitespace().collect::<Vec<_>>());
    let port = format!(":{:04X}", viewer.port);
    let listening = rows.filter(|row| row[1].ends_with(&port) && row[3] == "0A");
    assert_eq!(Vec::from_iter(listening.map(|row| row[1])), [format!("0100007F{port}")]);
}

#[test]
fn bad_requests_get_errors_and_reach_no_other_file() {
    let folder = Folder::new();
    folder.record(&format!("other/snapshot-{OLDER}"), 2);
    let viewer = folder.view("run");
    let root = &viewer.root;
    for path in ["run/rank0.skcap", "../run/rank0.skcap", "%2e%2e/run", "api", "/api/status"] {
        assert_eq!(viewer.get(&format!("{root}{path}")).status, 404, "{path}");
    }
    let many_ranks = format!("f.rank={}", "0,".repeat(5000));
    let other_snapshot = format!("snapshot=../other/snapshot-{OLDER}");
    let choices = [
        "base=other",
        "base=1",
        "run=1",
        "run=-1",
        "f.rank=9",
        "f.rank=x",
        "f.step=7-4",
        "f.time=5",
        "f.colour=red",
        "path=other",
        "q=%7B",
        "%ff=%00",
        &many_ranks,
        &other_snapshot,
    ];
    for choice in choices {
        let reply = viewer.ask("overview", json!({}), choice);
        assert!(reply.status == 400 && reply.body.len() > 10, "{choice}: {}", reply.text());
    }
    for kind in ["", "../../run", "launch", "perfetto", "report"] {
        for parameters in [json!({"id": "x", "launch": "x"}), json!([1e99]), json!("")] {
            assert_eq!(viewer.ask(kind, parameters.clone(), "").status, 400, "{kind} {parameters}");
        }
    }
    let post =
        format!("POST {root} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n");
    assert_eq!(viewer.send(post).unwrap().status, 405);
    assert_eq!(viewer.send(b"\x16\x03\x01\x02\x00\xff\r\n\r\n").unwrap().status, 400);
    let endless = format!("GET {root} HTTP/1.1\r\nHost: localhost\r\nX: {}", "x".repeat(20 << 20));
    assert!(viewer.send(endless).is_none_or(|reply| reply.status == 431));
    assert_eq!(shown_totals(&viewer, ""), totals(&folder.json("summary run")));
}

#[test]
fn slow_clients_hold_up_nobody_and_are_let_go() {
    let folder = Folder::new();
    let viewer = folder.view("run");
    let begin = |request: &str| {
        let mut stream = viewer.connect();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    let page = format!("GET {} HTTP/1.1\r\nHost: localhost\r\n", viewer.root);
    let mut unfinished = Vec::from_iter((0..200).map(|at| begin(&page[..at % page.len()])));
    let _not_reading = begin(&format!("{page}\r\n").repeat(200));
    assert_eq!(shown_totals(&viewer, "f.rank=1"), totals(&folder.json("summary run --rank 1")));
    for stream in &mut unfinished {
        assert!(Reply::read(stream).is_none_or(|reply| reply.status == 408));
    }
}

#[test]
fn each_filter_gives_what_the_command_does_with_or_without_a_cache() {
    let folder = Folder::new();
    let family = folder.json("summary run")["families"][0]["id"].as_str().unwrap().to_owned();
    let filters = [
        ("f.step=3-5,9", "--step 3-5,9"),
        ("f.step=&f.rank=1&f.device=0", "--rank 1 --device 0"),
        ("f.name=matmul,nothing", "--step 2- --name matmul --name nothing"),
        ("f.superkernel=2-4&f.window=1&f.step=", "--superkernel 2-4 --window 1"),
        ("f.time=1ms..5ms&f.step=", "--time 1ms..5ms"),
        (&format!("f.family={family}"), &format!("--step 2- --family {family}")),
        ("f.model=48", "--step 2- --model 48"),
        ("", "--step 2-"),
    ];
    let expected = filters.map(|(_, flags)| folder.json(&format!("summary run {flags}")));
    let expected = expected.map(|summary| conclusions(&summary, &summary));
    let settings = [
        ("SKPROF_CACHE_MIB", "4096"),
        ("SKPROF_CACHE_MIB", "0"),
        ("SKPROF_CACHE", "/dev/null/cache"),
    ];
    for (name, value) in settings {
        let mut command = folder.command("view run --step 2-");
        let viewer = Viewer::start(command.env(name, value).stderr(Stdio::null())).ready();
        assert_eq!(viewer.status()["filter"]["step"], "2-");
        let shown = filters.map(|(choice, _)| overview(&viewer, choice));
        assert_eq!(shown.map(|it| conclusions(&it["totals"], &it)), expected, "{value}");
    }
}

#[test]
fn the_run_and_its_base_are_chosen_among_the_variants_of_a_sweep() {
    let folder = Folder::new();
    folder.record("lr=3", 8);
    let viewer = folder.view("old=run new=lr=3 --base lr=3");
    let names = json!([0, 1, 2].map(|at| viewer.status()["runs"][at]["name"].take()));
    assert_eq!(names, json!(["old=run", "new=lr=3", "lr=3"]));
    let sweep = folder.json("sweep old=run new=lr=3");
    assert_eq!(overview(&viewer, "")["sweep"]["variants"], sweep["variants"]);
    for (choice, diff) in [("", "diff lr=3 run"), ("run=1&base=0", "diff run lr=3")] {
        assert_eq!(overview(&viewer, choice)["verdict"]["steps"], folder.json(diff)["steps"]);
    }
    assert!(overview(&viewer, "base=")["verdict"].is_null());
    assert!(overview(&folder.view("lr=3"), "")["sweep"].is_null());
}

#[test]
fn what_is_saved_is_what_the_commands_write() {
    let folder = Folder::new();
    let viewer = folder.view("run --rank 0");
    let summary = folder.json("summary run");
    let launch = summary["slowest"][0]["launch"].as_str().unwrap();
    let selections = [
        (json!({}), "f.step=4", "--rank 0 --step 4".to_owned()),
        (
            json!({"timeline": {"rank": 0, "model": summary["models"][0]["model"], "step": 7}}),
            "",
            "--rank 0 --step 7".into(),
        ),
        (json!({"launch": launch}), "", format!("--launch {launch}")),
    ];
    for (parameters, choice, flags) in selections {
        let exported = folder.output(&format!("export run --format perfetto -o - {flags}"));
        assert!(viewer.ask("perfetto", parameters, choice).body == exported, "{flags}");
    }
    let report = viewer.ask("report", json!({}), "f.step=4");
    assert!(report.body == folder.output("report run --rank 0 --step 4 -o -"));
    assert!(report.head.contains("application/octet-stream"));

    let [of_launch, under_a_filter] = ["", "f.name=nothing"]
        .map(|choice| viewer.ask("report", json!({"launch": launch}), choice));
    assert!(of_launch.status == 200 && of_launch.body == under_a_filter.body);
}

#[test]
fn an_empty_folder_is_waited_for_and_a_growing_capture_is_followed() {
    let folder = Folder::new();
    fs::create_dir(folder.path("live")).unwrap();
    let viewer = Viewer::start(folder.command("view live").stderr(Stdio::null()));
    viewer.wait_for(|status| status["trouble"].as_str().is_some_and(|it| it.starts_with("live: ")));
    assert_eq!(viewer.ask("overview", json!({}), "").status, 503);

    let bytes = capture(200, 0);
    let mut file = File::create(folder.path("live/sk_capture_device_0.skcap")).unwrap();
    let mut launches = Vec::new();
    for part in bytes.chunks(bytes.len().div_ceil(3)) {
        file.write_all(part).unwrap();
        let expected = totals(&folder.json("summary live"));
        viewer.wait_for(|it| !it["edition"].is_null() && shown_totals(&viewer, "") == expected);
        launches.push(expected[1]);
    }
    assert!(launches.is_sorted_by(|a, b| a < b), "{launches:?}");

    fs::remove_dir_all(folder.path("live")).unwrap();
    viewer.wait_for(|status| status["trouble"].is_string());
    assert_eq!(shown_totals(&viewer, "f.rank=0")[1], launches[2]);
}

#[test]
fn a_new_snapshot_appears_and_the_older_stays() {
    let folder = Folder::new();
    folder.record(&format!("kept/4100/snapshot-{OLDER}"), 3);
    let viewer = folder.view("kept");
    let older = shown_totals(&viewer, "");
    folder.record(&format!("kept/4100/snapshot-{NEWER}"), 5);
    viewer.wait_for(|status| status["runs"][0]["snapshots"] == json!([NEWER, OLDER]));
    assert_eq!(shown_totals(&viewer, ""), totals(&folder.json("summary kept")));
    assert_ne!(shown_totals(&viewer, ""), older);
    assert_eq!(shown_totals(&viewer, &format!("snapshot={OLDER}")), older);
    assert_eq!(viewer.ask("warnings", json!({}), "").json(), json!([]));
    assert_eq!(shown_totals(&folder.view(&format!("kept --snapshot {OLDER}")), ""), older);
}

#[test]
fn the_page_is_told_the_snapshot_that_a_command_would_read() {
    let folder = Folder::new();
    for id in [OLDER, NEWER, "20261231-054020-000000-trigger"] {
        folder.record(&format!("kept/4100/snapshot-{id}"), 3);
    }
    for (words, opened) in [("kept", NEWER), ("kept --snapshot application", OLDER)] {
        assert_eq!(folder.view(words).status()["runs"][0]["opened"], opened);
    }
}

#[test]
fn what_was_read_stays_when_the_base_goes() {
    let folder = Folder::new();
    folder.record("before", 8);
    let viewer = folder.view("run --base before");
    let verdict = overview(&viewer, "")["verdict"].take();
    fs::remove_dir_all(folder.path("before")).unwrap();
    viewer.wait_for(|status| status["trouble"].as_str().is_some_and(|it| it.contains("before")));
    assert!(verdict.is_object() && overview(&viewer, "")["verdict"] == verdict);

    assert!(overview(&viewer, "base=")["verdict"].is_null());
    viewer.wait_for(|status| status["trouble"].is_null());
}

#[test]
fn a_page_stays_on_its_edition_until_it_asks_for_the_next() {
    let folder = Folder::new();
    let viewer = folder.view("run");
    let first = shown_totals(&viewer, "edition=1");
    fs::write(folder.path("rank2"), capture(STEPS, 2)).unwrap();
    fs::rename(folder.path("rank2"), folder.path("run/rank2.skcap")).unwrap();
    viewer.wait_for(|status| status["edition"] == 2);
    assert_eq!(shown_totals(&viewer, "edition=1"), first);
    assert_eq!(shown_totals(&viewer, "edition=2"), totals(&folder.json("summary run")));
    assert_ne!(shown_totals(&viewer, "edition=2"), first);
}

#[test]
fn the_compilers_files_are_followed_also_beside_an_input_that_is_a_file() {
    let folder = Folder::new();
    let viewer = folder.view("run/rank0.skcap");
    fs::create_dir(folder.path("run/model_48")).unwrap();
    viewer.wait_for(|status| status["edition"] == 2);
}

#[test]
fn a_filters_warning_goes_with_it_and_too_many_are_counted() {
    let folder = Folder::new();
    folder.output("replay run/rank0.skcap -o trace.json");
    let viewer = folder.view("trace.json");
    let warnings = |viewer: &Viewer, choice| viewer.ask("warnings", json!({}), choice).json();
    assert!(warnings(&viewer, "f.window=1").to_string().contains("only a capture has windows"));
    assert_eq!(warnings(&viewer, ""), json!([]));

    for rank in 2..62 {
        fs::write(folder.path(&format!("run/rank{rank}.skcap")), &capture(1, rank)[..20]).unwrap();
    }
    let many = warnings(&folder.view("run"), "");
    assert!(many[50].as_str().is_some_and(|it| it.starts_with("and 10 more")), "{many}");
}

#[test]
fn the_address_comes_before_the_read_and_ctrl_c_leaves_no_file() {
    let folder = Folder::new();
    for signal in [Signal::INT, Signal::TERM] {
        // A shell that starts a test in the background has it ignore Ctrl-C.
        let mut command = Command::new("env");
        command.args(["--default-signal", env!("CARGO_BIN_EXE_skprof"), "view", "-", "--no-open"]);
        command.env("TMPDIR", folder.path("tmp")).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut viewer = Viewer::start(&mut command);
        assert!(viewer.status()["edition"].is_null());
        viewer.child.stdin.take().unwrap().write_all(&capture(STEPS, 0)).unwrap();
        let mut viewer = viewer.ready();
        assert_eq!(shown_totals(&viewer, ""), totals(&folder.json("summary run/rank0.skcap")));
        assert_eq!(viewer.ask("perfetto", json!({}), "f.step=1").status, 200);
        assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 1);

        kill_process(Pid::from_child(&viewer.child), signal).unwrap();
        assert!(viewer.child.wait().unwrap().success());
        assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn it_fails_with_a_remedy_where_waiting_is_no_use() {
    let folder = Folder::new();
    fs::write(folder.path("notes.txt"), "no recording").unwrap();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let on_taken_port = format!("view run --port {}", taken.local_addr().unwrap().port());
    let cases = [
        (&*on_taken_port, 1, "is taken; give --port another number"),
        ("view nowhere", 1, "nowhere: "),
        ("view run --base nowhere", 1, "nowhere: "),
        ("view notes.txt", 1, "notes.txt: "),
        ("view run/rank0.skcap --rank 5", 2, "match no input"),
        ("view a=run run", 2, "label all of them"),
    ];
    for (words, status, message) in cases {
        let (code, messages) = folder.failure(words);
        assert!(code == Some(status) && messages.contains(message), "{words}: {messages}");
    }
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_browser_is_opened_only_if_there_is_one_and_it_is_wanted() {
    let folder = Folder::new();
    let opener = folder.path("xdg-open");
    fs::write(&opener, "#!/bin/sh\necho \"$1\" >> opened\n").unwrap();
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o755)).unwrap();
    let cases = [
        ("view run --no-open", "DISPLAY", ":0", false),
        ("view run", "DISPLAY", "", false),
        ("view run", "BROWSER", "no-such-browser", false),
        ("view run", "DISPLAY", ":0", true),
        ("view run", "BROWSER", "no-such-browser:xdg-open %s", true),
    ];
    let mut expected = String::new();
    for (words, name, value, opens) in cases {
        let mut command = folder.command(words);
        command.env("PATH", folder.path("")).env(name, value).stderr(Stdio::null());
        let viewer = Viewer::start(&mut command).ready();
        if opens {
            expected += &format!("{}\n", viewer.address);
            let opened = || fs::read_to_string(folder.path("opened")).unwrap_or_default();
            viewer.wait_for(|_| opened().contains(&viewer.address));
            assert_eq!(opened(), expected);
        }
    }
}
