//! The command's cache and `skprof prepare`, and what it leaves behind or shows when things go wrong.
#![cfg(feature = "cli")]

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use skprof_formats::simulated;
use skprof_sim::Workload;

/// A folder with two ranks' captures in `run`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new(steps: u64) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("run")).unwrap();
        for rank in 0..2 {
            let mut file = File::create(folder.path(&format!("run/rank{rank}.skcap"))).unwrap();
            simulated::write_capture(&Workload::default(), steps, rank, &mut file);
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skprof"));
        command.current_dir(self.0.path()).args(words.split(' ')).env_remove("SKPROF_CACHE_MIB");
        command.env("SKPROF_CACHE", self.path("cache"));
        command
    }
}

/// Standard output and standard error.
fn run(command: &mut Command) -> (Vec<u8>, String) {
    let output = command.output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{command:?}: {messages}");
    (output.stdout, messages)
}

fn indexes_in(folder: &Folder) -> usize {
    names_in(&folder.path("cache/index")).iter().filter(|name| name.ends_with(".skidx")).count()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn answers_are_the_same_with_a_cache_without_one_and_with_nowhere_to_write() {
    let folder = Folder::new(30);
    for words in [
        "summary run --json --critical-path",
        "summary run --json --step 17",
        "diff run run --json",
        "report run -o -",
        "export run --format json --step 17 -o -",
        "export run --format csv --table nodes --slowest 3 -o -",
        "export run --format json --slowest 3 -o -",
        "export run --format csv --table steps --step 3-5 -o -",
    ] {
        let mut without_any_index = folder.command(words);
        without_any_index.env("SKPROF_CACHE", "/dev/null/cache").env("TMPDIR", "/dev/null/tmp");
        let plain = run(without_any_index.env("RAYON_NUM_THREADS", "1"));
        assert!(run(folder.command(words).env("RAYON_NUM_THREADS", "7")) == plain, "{words}");
        assert!(run(folder.command(words).env("SKPROF_CACHE_MIB", "0")) == plain, "{words}");
    }
    assert_eq!(indexes_in(&folder), 2);
    assert_eq!(names_in(&folder.path("run")), ["rank0.skcap", "rank1.skcap"]);
}

#[test]
fn a_cache_that_holds_one_rank_changes_no_report() {
    let folder = Folder::new(800);
    let report = |command: &mut Command| run(command).0;
    let roomy = report(&mut folder.command("report run -o -"));
    fs::remove_dir_all(folder.path("cache")).unwrap();
    assert!(report(folder.command("report run -o -").env("SKPROF_CACHE_MIB", "1")) == roomy);
    assert_eq!(indexes_in(&folder), 1);
}

#[test]
fn limits_on_files_and_on_memory_change_no_answer() {
    let folder = Folder::new(30);
    for input in ["run/rank0.skcap", "run"] {
        let mut limited = Command::new("sh");
        let script = r#"ulimit -f 4; ulimit -v 400000; exec "$0" summary "$1""#;
        limited.args(["-c", script, env!("CARGO_BIN_EXE_skprof"), input]);
        limited.env("RAYON_NUM_THREADS", "400");
        let answer =
            run(limited.current_dir(folder.path("")).env("SKPROF_CACHE", folder.path("cache")));
        assert!(answer == run(&mut folder.command(&format!("summary {input}"))));
    }
}

#[test]
fn a_kept_answer_has_its_warnings_and_lasts_until_any_file_that_it_rests_on_changes() {
    let folder = Folder::new(100);
    let ask = || {
        let answer = run(&mut folder.command("summary run"));
        assert!(answer == run(folder.command("summary run").env("SKPROF_CACHE_MIB", "0")));
        answer
    };
    let first = ask();
    let names = names_in(&folder.path("cache/index"));
    let kept = names.iter().find(|name| name.ends_with(".answer")).unwrap();
    let kept = folder.path("cache/index").join(kept);
    let inode = || kept.metadata().unwrap().ino();
    let written = inode();
    assert!(ask() == first && inode() == written);
    fs::write(&kept, fs::read(&kept).unwrap().to_ascii_uppercase()).unwrap();
    assert!(ask() == first);

    fs::create_dir(folder.path("run/model_48_1")).unwrap();
    fs::write(folder.path("run/model_48_1/sk_fusion_fail_reasons.log"), "nothing").unwrap();
    assert!(ask().1.contains("is left out") && ask().1.contains("is left out"));
    fs::remove_dir_all(folder.path("run/model_48_1")).unwrap();
    assert!(ask() == first);
    let capture = File::options().write(true).open(folder.path("run/rank1.skcap")).unwrap();
    capture.write_all_at(b"damage", capture.metadata().unwrap().len() / 2).unwrap();
    assert!(ask() != first);
}

#[test]
fn processes_that_fill_the_cache_at_once_agree() {
    let folder = Folder::new(30);
    let answers: Vec<_> = std::thread::scope(|scope| {
        let asking =
            [(); 4].map(|()| scope.spawn(|| run(&mut folder.command("summary run --json"))));
        asking.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let later = run(&mut folder.command("summary run --json"));
    assert!(answers.iter().all(|answer| *answer == later));
    assert_eq!(indexes_in(&folder), 2);
}

#[test]
fn a_prepared_folder_is_read_without_making_any_index() {
    let folder = Folder::new(30);
    let before = run(folder.command("summary run").env("SKPROF_CACHE_MIB", "0"));
    assert_eq!(run(&mut folder.command("prepare run")).1, "indexed 2 captures; 0 up to date\n");
    assert_eq!(run(&mut folder.command("prepare run")).1, "indexed 0 captures; 2 up to date\n");
    assert_eq!(names_in(&folder.path("run"))[..2], ["rank0.skcap", "rank0.skcap.skidx"]);
    assert!(run(&mut folder.command("summary run")) == before);
    let by_pattern = "summary run/rank0.skcap run/rank0.skcap.skidx run/rank1.skcap";
    assert_eq!(run(&mut folder.command(by_pattern)).1, "");
    assert_eq!(indexes_in(&folder), 0);
}

#[test]
fn prepare_says_what_it_leaves_out_and_a_bad_bound_is_warned_of() {
    let (_, messages) = run(Folder::new(1).command("prepare run").env("SKPROF_CACHE_MIB", "2GB"));
    insta::assert_snapshot!(messages, @r#"
    warning: SKPROF_CACHE_MIB is "2GB", which is no whole number of MiB; 4096 is used
    no index for run/rank0.skcap and 1 other file: so few records are read as quickly without
    indexed 0 captures; 0 up to date
    "#);
}

#[test]
fn a_replay_that_is_killed_leaves_nothing() {
    let folder = Folder::new(400);
    fs::create_dir(folder.path("out")).unwrap();
    let out = folder.path("out").canonicalize().unwrap();
    let mut replay = folder.command("replay run/rank0.skcap -o out/trace.json").spawn().unwrap();
    let open_files = format!("/proc/{}/fd", replay.id());
    let is_output =
        |file: fs::DirEntry| fs::read_link(file.path()).is_ok_and(|it| it.starts_with(&out));
    while !fs::read_dir(&open_files).into_iter().flatten().flatten().any(is_output) {
        assert!(replay.try_wait().unwrap().is_none(), "it ended before it was seen to write");
    }
    replay.kill().unwrap();
    replay.wait().unwrap();
    assert_eq!(names_in(&out), [""; 0]);
}

#[test]
fn names_stay_text_in_json_and_in_an_export_to_a_terminal() {
    const NAME: &str = "a\u{1b}[2J\u{9b}\u{202e}b";
    let folder = Folder::new(0);
    let event = serde_json::json!([{
        "ph": "X", "name": format!("[0/1] {NAME}"), "pid": "AIC", "tid": 0, "ts": 1, "dur": 1,
        "args": {"modelId": "1", "skId": 1},
    }]);
    fs::write(folder.path("t.json"), event.to_string()).unwrap();
    let is_harmless = |text: &str| {
        text.contains(r"a\u001b[2J\u009b\u202eb")
            && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}'])
    };

    let json = String::from_utf8(run(&mut folder.command("summary t.json --json")).0).unwrap();
    assert!(is_harmless(&json), "{json}");
    let summary: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(summary["superkernels"][0]["name"], NAME);

    let csv = "export t.json --format csv --table launches -o -";
    assert!(String::from_utf8(run(&mut folder.command(csv)).0).unwrap().contains(NAME));
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let terminal = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    run(folder.command(csv).stdout(Stdio::from(File::create(terminal).unwrap())));
    let mut shown = Vec::new();
    // Once its other side is closed, a terminal gives an error where a pipe would end.
    let _ = File::from(screen).read_to_end(&mut shown);
    assert!(is_harmless(&String::from_utf8(shown).unwrap()));
}

#[test]
fn a_kept_answer_rests_on_the_folder_of_captures_that_are_named_without_one() {
    let folder = Folder::new(100);
    let ask =
        || run(folder.command("summary rank0.skcap rank1.skcap").current_dir(folder.path("run")));
    assert!(!ask().1.contains("is left out"));
    fs::create_dir(folder.path("run/model_48_1")).unwrap();
    fs::write(folder.path("run/model_48_1/sk_fusion_fail_reasons.log"), "nothing").unwrap();
    assert!(ask().1.contains("is left out"));
}
