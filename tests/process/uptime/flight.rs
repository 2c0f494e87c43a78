//! The flight recorder in real processes: what saves a snapshot, and on which ranks.

use serde_json::{Value, json};

use super::server::{Server, assert_complete, eventually};
use crate::common::Scratch;

fn rank(scratch: &Scratch, number: u32, more: &str) -> Server {
    let settings = "SKPROF_KEEP=1min SKPROF_BUFFER=recycle SKPROF_DIR=out/%rank";
    Server::start(scratch, &format!("{settings} RANK={number} {more}"))
}

/// The folders of a rank's snapshots, from the oldest.
fn snapshots(scratch: &Scratch, rank: u32) -> Vec<String> {
    let entries = scratch.path(&format!("out/{rank}")).read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("snapshot-")).collect();
    names.sort();
    names
}

/// Waits for a rank's first snapshot, and returns its folder and its event.
fn first_snapshot(scratch: &Scratch, rank: u32) -> (String, Value) {
    eventually(|| !snapshots(scratch, rank).is_empty());
    let folder = format!("out/{rank}/{}", snapshots(scratch, rank)[0]);
    let event = scratch.json(&format!("{folder}/sk_meta.json"))["run"]["snapshot"].take();
    (folder, event)
}

#[test]
fn a_trigger_saves_every_process_under_one_id_and_again_later() {
    let scratch = Scratch::new();
    let mut ranks = [0, 1].map(|number| rank(&scratch, number, ""));
    for (server, launches) in ranks.iter_mut().zip(["run 3", "run 5"]) {
        server.does(launches);
    }
    let ran = scratch.skprof("trigger out --last --timeout 1min").ok();
    ran.says("72 records in out/0/snapshot-").says("120 records in out/1/snapshot-");
    let (folder, event) = first_snapshot(&scratch, 1);
    assert_eq!(event["reason"], json!({"kind": "trigger"}));
    assert_complete(&scratch, &folder, 5);

    let again = scratch.skprof("trigger out --last --timeout 1min").ok();
    assert_eq!(again.stdout.lines().count(), 2, "a snapshot is no process: {}", again.stdout);
    scratch.skprof("trigger out --for 1s").says("give --last");
    assert_eq!(ranks.map(Server::finish), ["", ""]);
    assert!(snapshots(&scratch, 0) == snapshots(&scratch, 1) && snapshots(&scratch, 0).len() == 2);
}

#[test]
fn without_a_past_the_trigger_and_the_call_say_so() {
    const DISABLED: i64 = 1;
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    assert_eq!(scratch.skprof("trigger out --last").says("it keeps no past").code, Some(1));
    assert_eq!(server.ask("save 1"), DISABLED);
    server.finish();
}

#[test]
fn one_ranks_call_saves_all_ranks_and_does_not_echo() {
    let scratch = Scratch::new();
    let mut ranks = [0, 1, 2].map(|number| rank(&scratch, number, ""));
    ranks[1].does("run 2, save 77");
    let events = [0, 1, 2].map(|number| first_snapshot(&scratch, number).1);
    assert!(events.iter().all(|event| *event == events[1]));
    assert_eq!(events[0]["reason"], json!({"kind": "application", "text": "request 77"}));
    assert_eq!(events[0]["origin"]["rank"], 1);
    assert_eq!(ranks.map(Server::finish), ["", "", ""]);
    assert_eq!([0, 1, 2].map(|number| snapshots(&scratch, number).len()), [1; 3]);
    assert_eq!(scratch.path("out/.skprof-events").read_dir().unwrap().count(), 1);
}

#[test]
fn a_slow_step_saves_itself_unless_that_is_turned_off() {
    let scratch = Scratch::new();
    let mut off = rank(&scratch, 0, "SKPROF_SAVE_ON=hang,exception");
    off.does("steps 20, step 3000, steps 5");
    assert_eq!((off.finish(), snapshots(&scratch, 0)), (String::new(), vec![]));

    let mut server = rank(&scratch, 1, "");
    server.does("steps 20, step 3000, steps 5");
    let (_, event) = first_snapshot(&scratch, 1);
    let reason =
        json!({"kind": "slow_step", "model": "50_1", "step_ns": 120_000, "usual_ns": 60_000});
    assert_eq!((&event["reason"], &event["device"]), (&reason, &json!(0)));
    assert!(server.finish().contains("a step of model 50_1 took 120 us, where 60 us is usual"));
    assert_eq!(snapshots(&scratch, 1).len(), 1);
}

#[test]
fn ranks_that_hang_together_save_one_snapshot() {
    let scratch = Scratch::new();
    let mut ranks = [0, 1].map(|number| rank(&scratch, number, "SKPROF_HANG_AFTER=2s"));
    ranks[0].does("steps 3");
    ranks[0].does("half_a_step");
    // This one never gets to its first superkernel.
    ranks[1].does("build 50, announce 50");
    let [(_, event), (_, same)] = [0, 1].map(|number| first_snapshot(&scratch, number));
    assert_eq!(
        (&event["reason"]["kind"], &event["reason"]["model"]),
        (&json!("hang"), &json!("50_1"))
    );
    assert_eq!(event, same);
    let skipped = |number| {
        scratch.json(&format!("out/{number}/sk_meta.json"))["run"]["flight_recorder"]["skipped"]
            .take()
    };
    eventually(|| [0, 1].map(skipped).contains(&json!({"same_event": 1})));
    assert_eq!(ranks.map(Server::finish).concat().lines().count(), 1);
    assert_eq!([0, 1].map(|number| snapshots(&scratch, number).len()), [1, 1]);
}

#[test]
fn a_trigger_says_for_how_long_the_device_has_been_silent() {
    let scratch = Scratch::new();
    let mut server = rank(&scratch, 0, "SKPROF_SAVE_ON=none");
    server.does("run 3, flush");
    std::thread::sleep(std::time::Duration::from_secs(1));
    scratch.skprof("trigger out --last --timeout 1min").ok();
    let path = scratch.path(&first_snapshot(&scratch, 0).0).join("sk_capture_device_0.skcap");
    let capture = skprof_formats::capture::open(&path, std::fs::read(&path).unwrap()).unwrap();
    assert!(capture.snapshot.as_ref().unwrap().own_silence_ns >= Some(1_000_000_000));
    server.finish();
}

#[test]
fn an_exception_is_on_disk_before_the_process_dies_and_reaches_the_other_ranks() {
    let scratch = Scratch::new();
    let [mut dying, other] = [0, 1].map(|number| rank(&scratch, number, ""));
    dying.does("run 4");
    dying.tell("fail_task 1");
    assert_eq!(dying.process.wait().unwrap().code(), None);
    let (folder, event) = first_snapshot(&scratch, 0);
    let reason = json!({"kind": "exception", "code": 507_035, "task_id": 7, "stream_id": 12,
                        "model": "48_1", "superkernel": 0, "cores": [26]});
    assert_eq!(event["reason"], reason);
    assert_complete(&scratch, &folder, 4);
    assert_eq!(first_snapshot(&scratch, 1).1, event);
    other.finish();
}

#[test]
fn the_compilers_own_exception_callback_still_runs() {
    for (save_on, saved) in [("exception", 1), ("none", 0)] {
        let scratch = Scratch::new();
        let mut server = rank(&scratch, 0, &format!("SKPROF_SAVE_ON={save_on}"));
        assert_eq!(server.ask("fail_task"), 1);
        assert_eq!(snapshots(&scratch, 0).len(), saved);
        server.finish();
    }
}
