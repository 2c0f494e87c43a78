//! `skprof summary` and `skprof report` on the folders of a flight recorder.
#![cfg(feature = "cli")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use skprof_formats::data::{DeviceTime, Name, SaveReason, Snapshot, WallTime};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Plant};
use tempfile::TempDir;

const OLDER: &str = "20261230-235959-000000-application";
const NEWER: &str = "20261231-054015-123456-hang";
const HOSTILE: &str = "late </script><b>`token`</b> 5 us\u{1b}[2J\nnext";

/// The output folder of a job with three ranks.
struct Folder(TempDir);

impl Folder {
    fn without_snapshots() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for rank in 0..3 {
            let device = json!({"id": rank, "soc": "Ascend910B2", "core_size": 65536, "recorded": {"records": 9}});
            let run = json!({"flight_recorder": {}});
            let meta = json!({"version": 1, "process": {"rank": rank}, "run": run, "devices": [device], "models": []});
            fs::create_dir_all(folder.process(rank)).unwrap();
            fs::write(folder.process(rank).join("sk_meta.json"), meta.to_string()).unwrap();
        }
        folder
    }

    /// The application has saved one. Then core 7 of rank 1 has hung, in the second launch of a step.
    fn with_two_snapshots() -> Self {
        let folder = Self::without_snapshots();
        let truth = Job { ranks: 3, plant: Some(Plant::LongWait), ..Job::seeded(1) }.run();
        let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
        folder.save(&mut ranks, OLDER, SaveReason::Application { text: Name::new(HOSTILE) });
        for (number, (recording, rank)) in ranks.iter_mut().zip(&truth.ranks).enumerate() {
            let launches = &rank.launches[rank.steps[35].launches.clone()];
            let end = DeviceTime::from_ns(launches[if number == 1 { 1 } else { 2 }].end_ns);
            for records in &mut recording.cores {
                records.retain(|it| it.end <= end);
            }
        }
        let stuck = &mut ranks[1].cores[7];
        stuck.truncate(stuck.len() - 2);
        folder.save(&mut ranks, NEWER, SaveReason::Hang { model: None, silent_ns: 10_000_000_000 });
        folder
    }

    fn save(&self, ranks: &mut [RankRecording], id: &str, reason: SaveReason) {
        let origin = Some(ranks[0].process());
        let silent_ns = match reason {
            SaveReason::Hang { silent_ns, .. } => silent_ns,
            _ => 0,
        };
        let last = ranks[0].cores.iter().flatten().map(|it| it.end).max().unwrap();
        let anchor = ranks[0].anchors[0];
        let wall = WallTime::from_ns(anchor.wall.ns() + last.since(anchor.device) + silent_ns);
        let snapshot = Snapshot { id: id.into(), reason, origin, wall, ..Snapshot::default() };
        for (rank, recording) in ranks.iter_mut().enumerate() {
            recording.save_as(snapshot.clone());
            recording.write_capture(&self.snapshot(rank, id)).unwrap();
        }
    }

    fn process(&self, rank: usize) -> PathBuf {
        self.0.path().join(format!("run/{}", 4100 + rank))
    }

    fn snapshot(&self, rank: usize, id: &str) -> PathBuf {
        self.process(rank).join(format!("snapshot-{id}"))
    }

    fn run(&self, words: &[&str]) -> Output {
        let mut command = cargo_bin_cmd!("skprof");
        command.env_clear().current_dir(self.0.path()).args(words).output().unwrap()
    }

    fn text(&self, words: &[&str]) -> String {
        let output = self.run(words);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, inputs: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[&["summary", "--json"], inputs].concat())).unwrap()
    }

    fn error(&self, words: &[&str]) -> String {
        let output = self.run(words);
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    }
}

fn id_and_ranks(summary: &Value) -> (&str, usize) {
    (summary["snapshot"]["id"].as_str().unwrap(), summary["ranks"].as_array().unwrap().len())
}

fn word(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn the_newest_snapshot_opens_on_its_post_mortem_in_one_screen() {
    let folder = Folder::with_two_snapshots();
    let text = folder.text(&["summary", "run"]);
    assert!(text.lines().count() <= 50, "{text}");
    insta::assert_snapshot!(text.split("\n\n").next().unwrap(), @r"
    Hang, noticed on rank 0: no record came for 10.0 s
      - Rank 1 never reached the collective aiv_all_reduce_float (node 0 of superkernel 20), where ranks 0,2 stopped.
      - Launch r1.sk1@46983780, in step 17 of model 48_1, never ended. Node 2 (SparseFlashAttention) was not reported by
        core 7; 71 cores (0-6,8-23,25-72) finished it.
      Snapshot 20261231-054015-123456-hang. --snapshot ID opens another: 20261230-235959-000000-application.
    ");

    let summary = folder.json(&["run"]);
    assert_eq!(id_and_ranks(&summary), (NEWER, 3));
    assert_eq!(summary["snapshot"]["others"], json!([OLDER]));
    assert_eq!(summary["snapshot"]["reason"]["kind"], "hang");
    let launch = &summary["unfinished"][0];
    assert_eq!(
        [&launch["rank"], &launch["node"], &launch["cores"]],
        [&json!(1), &json!(2), &json!([7])]
    );
    assert_eq!(summary["missed_collective"]["absent_ranks"], json!([1]));
}

#[test]
fn a_flag_or_a_path_chooses_another() {
    let folder = Folder::with_two_snapshots();
    let older = [0, 1, 2].map(|rank| folder.snapshot(rank, OLDER));
    let older = older.each_ref().map(|path| word(path));
    assert_eq!(id_and_ranks(&folder.json(&["run", "--snapshot", OLDER])), (OLDER, 3));
    assert_eq!(id_and_ranks(&folder.json(&["run", "--snapshot", "application"])), (OLDER, 3));
    assert_eq!(id_and_ranks(&folder.json(&older)), (OLDER, 3));
    assert_eq!(id_and_ranks(&folder.json(&older[1..2])), (OLDER, 1));
    let with_run = folder.json(&["run", older[1]]);
    assert_eq!((id_and_ranks(&with_run), &with_run["complete"]), ((OLDER, 3), &json!(true)));

    let error = folder.error(&["summary", "run", "--snapshot", "2025"]);
    assert!(error.contains("run: it has no snapshot 2025"), "{error}");
    assert!(error.contains(&format!("one of {NEWER}, {OLDER}")), "{error}");
}

#[test]
fn the_exception_opens_and_not_the_hang_that_followed_it() {
    const EXCEPTION: &str = "20261231-054005-000000-exception";
    let folder = Folder::with_two_snapshots();
    let truth = Job { ranks: 3, ..Job::seeded(1) }.run();
    let mut ranks: Vec<_> = RankRecording::all(&truth, Detail::Queues).collect();
    folder.save(&mut ranks, EXCEPTION, SaveReason::Exception(Default::default()));
    let summary = folder.json(&["run"]);
    assert_eq!(id_and_ranks(&summary), (EXCEPTION, 3));
    assert_eq!(summary["snapshot"]["others"], json!([NEWER, OLDER]));

    let victim = "20261231-054005-130000-exception";
    folder.save(&mut ranks[..1], victim, SaveReason::Exception(Default::default()));
    assert!(folder.text(&["summary", "run"]).contains("1 more exception followed"));
}

#[test]
fn other_commands_say_which_snapshot_they_read() {
    let folder = Folder::with_two_snapshots();
    let output = folder.run(&["export", "run", "--format", "perfetto", "-o", "out.pftrace"]);
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && messages.contains(&format!("newest is read: {NEWER}")));
}

#[test]
fn a_rank_without_the_snapshot_makes_it_incomplete() {
    let folder = Folder::with_two_snapshots();
    // Rank 1 still has another, and rank 2 none.
    for (rank, id) in [(1, OLDER), (2, OLDER), (2, NEWER)] {
        fs::remove_dir_all(folder.snapshot(rank, id)).unwrap();
    }
    let summary = folder.json(&["run", "--snapshot", OLDER]);
    assert_eq!((id_and_ranks(&summary), &summary["complete"]), ((OLDER, 1), &json!(false)));
    let losses = summary["losses"].as_array().unwrap().iter();
    let losses: Vec<_> = losses.map(|it| json!([it["rank"], it["cause"]])).collect();
    assert_eq!(losses, [json!([1, "no_snapshot"]), json!([2, "no_snapshot"])]);
}

#[test]
fn a_process_that_has_saved_nothing_is_told_how_to() {
    let error = Folder::without_snapshots().error(&["summary", "run"]);
    assert!(error.contains("run/4100: its process keeps its records in memory"), "{error}");
    assert!(error.contains("`skprof trigger run --last`"), "{error}");
}

#[test]
fn recordings_beside_snapshots_are_not_mixed_in() {
    let folder = Folder::with_two_snapshots();
    let truth = Job { ranks: 1, steps: 2, ..Job::seeded(2) }.run();
    let stray = RankRecording::all(&truth, Detail::Names).next().unwrap();
    stray.write_trace(&folder.0.path().join("run/snapshot-before")).unwrap();
    assert_eq!(id_and_ranks(&folder.json(&["run"])), (NEWER, 3));
    assert_eq!(folder.json(&["run/snapshot-before"])["snapshot"], Value::Null);
}

#[test]
fn a_users_numbered_folder_is_no_snapshot_and_the_recorders_hidden_ones_are_skipped() {
    let folder = Folder(tempfile::tempdir().unwrap());
    let truth = Job { ranks: 4, steps: 2, ..Job::seeded(2) }.run();
    let places =
        ["before", "snapshot-1000", ".skprof-events", &format!(".skprof-snapshot-{NEWER}")];
    for (recording, place) in RankRecording::all(&truth, Detail::Names).zip(places) {
        recording.write_trace(&folder.0.path().join("run").join(place)).unwrap();
    }
    assert_eq!(folder.json(&["run"])["ranks"].as_array().unwrap().len(), 2);
}

#[test]
fn a_snapshot_that_holds_only_another_is_an_error() {
    let folder = Folder(tempfile::tempdir().unwrap());
    fs::create_dir_all(folder.snapshot(0, NEWER).join(format!("snapshot-{OLDER}"))).unwrap();
    let error = folder.error(&["summary", "run"]);
    assert!(error.contains("has no recording of its own"), "{error}");
}

#[test]
fn the_applications_reason_stays_text() {
    let folder = Folder::with_two_snapshots();
    let inputs = ["run", "--snapshot", OLDER];
    assert_eq!(folder.json(&inputs)["snapshot"]["reason"]["text"], HOSTILE);
    let text = folder.text(&[&["summary"], &inputs[..]].concat());
    let lines: Vec<_> = text.lines().take(2).collect();
    let escaped = r"late </script><b>`token`</b> 5 us\u{1b}[2J\nnext";
    assert_eq!(lines, ["Saved by the application on rank 0", &format!("  > {escaped}")]);

    let page = folder.text(&[&["report", "-o", "-"], &inputs[..]].concat());
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    assert_eq!(data["overview"]["opening"]["quotation"], escaped);
    assert_eq!(data["overview"]["inputs"], format!("run --snapshot {OLDER}"));
}
