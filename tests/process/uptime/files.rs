//! Files that are removed under a live server, and the disk budget.

use std::fs;

use super::server::{Server, assert_complete, eventually};
use super::trigger::{Trigger, trigger};
use crate::common::Scratch;

const CAPTURE: &str = "out/sk_capture_device_0.skcap";
const TRACE: &str = "out/sk_prof_device_0.json";

#[test]
fn a_capture_that_was_removed_is_made_anew_with_its_names() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    trigger(&scratch, &mut server, 5);
    fs::remove_file(scratch.path(CAPTURE)).unwrap();
    trigger(&scratch, &mut server, 3).says("72 records as window 2");
    assert_complete(&scratch, CAPTURE, 3);
    scratch.skprof(&format!("summary {CAPTURE}")).ok().says("MatMulV3");
    assert_eq!(scratch.json("out/sk_meta.json")["devices"][0]["recorded"]["records"], 72);

    let open = Trigger::open(&scratch, 1);
    fs::remove_file(scratch.path(CAPTURE)).unwrap();
    open.interrupt().says("it was removed, and the window with it");
    assert_eq!(server.finish(), "");
}

#[test]
fn a_wiped_folder_is_claimed_again() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    fs::rename(scratch.path("out"), scratch.path("old")).unwrap();
    eventually(|| scratch.path("out/sk_meta.json").exists());
    trigger(&scratch, &mut server, 3);
    assert_complete(&scratch, "out", 3);
    assert_eq!(server.finish(), "");
}

#[test]
fn a_wiped_folder_that_another_process_has_taken_is_left_to_it() {
    let scratch = Scratch::new();
    let mut first = Server::start(&scratch, "SKPROF_START=manual");
    first.does("flush");
    super::server::signal(&first.process, rustix::process::Signal::STOP);
    super::server::await_stop(&first.process);
    fs::remove_dir_all(scratch.path("out")).unwrap();
    let mut second = Server::start(&scratch, "");
    second.does("run 2");
    let second_pid = second.process.id();
    second.finish();

    super::server::signal(&first.process, rustix::process::Signal::CONT);
    first.does("start, run 7, stop");
    let own_folder = format!("out/{}", first.process.id());
    assert!(first.finish().contains("another process has taken the output folder"));
    assert_eq!(scratch.json("out/sk_meta.json")["process"]["pid"], second_pid);
    assert_complete(&scratch, CAPTURE, 2);
    assert_complete(&scratch, &own_folder, 7);
}

#[test]
fn the_trace_leaves_the_budget_to_hundreds_of_windows() {
    let scratch = Scratch::new();
    // The trace of each window takes a twentieth of the budget.
    let mut server = Server::start(&scratch, "SKPROF_START=manual SKPROF_DISK_MIB=4");
    for _ in 0..200 {
        server.does("start, run 55, stop");
    }
    assert!(server.finish().contains("later windows go into the capture alone"));
    let recorded = &scratch.json("out/sk_meta.json")["devices"][0]["recorded"];
    assert_eq!(recorded["windows"][99]["index"], 200);
    assert_eq!(recorded["loss"]["gaps"]["disk_budget"], serde_json::Value::Null);
    assert_eq!(scratch.events(TRACE).len() % (55 * 24), 0, "it has whole windows");
}

#[test]
fn a_spent_budget_refuses_with_its_reason_until_space_is_freed() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual SKPROF_DISK_MIB=1");
    trigger(&scratch, &mut server, 1000).says("the disk budget of 1 MiB is used up");
    let refused = trigger(&scratch, &mut server, 3).says("the disk budget of 1 MiB is used up");
    assert_eq!(refused.stdout.lines().count(), 1, "{}", refused.stdout);

    fs::remove_file(scratch.path(TRACE)).unwrap();
    let resumed = trigger(&scratch, &mut server, 3).says("72 records as window 3");
    assert!(!resumed.stdout.contains("failed"), "{}", resumed.stdout);
    assert_eq!(scratch.events(TRACE).len(), 72);
    server.finish();
}
