//! Files that are removed under a live server, and the disk budget.

use std::fs;

use super::server::{Server, assert_complete, eventually};
use super::trigger::{Trigger, trigger};
use crate::common::Scratch;

const CAPTURE: &str = "out/sk_capture_device_0.skcap";
const TRACE: &str = "out/sk_prof_device_0.json";

fn replace_file(scratch: &Scratch, name: &str) {
    fs::write(scratch.path("mine"), "mine").unwrap();
    fs::rename(scratch.path("mine"), scratch.path(name)).unwrap();
}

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
    let log = server.finish();
    assert!(log.lines().count() == 1 && log.contains("it was removed"), "{log}");
}

#[test]
fn a_file_in_the_traces_place_is_left_alone_and_the_capture_goes_on() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    server.does("start, run 2, stop");
    replace_file(&scratch, TRACE);
    server.does("start, run 3, stop, start, run 4, stop");
    assert_eq!(fs::read(scratch.path(TRACE)).unwrap(), b"mine");

    fs::remove_file(scratch.path(TRACE)).unwrap();
    server.does("start, run 1, stop");
    assert_eq!(server.finish().matches("go into the capture alone").count(), 1);
    assert_complete(&scratch, CAPTURE, 10);
    assert_eq!(scratch.events(TRACE).len(), 24);
}

#[test]
fn a_file_in_the_captures_place_refuses_windows_with_one_warning() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    replace_file(&scratch, CAPTURE);
    for _ in 0..2 {
        assert_ne!(server.ask("start"), 0);
        server.ask("stop");
    }
    assert_eq!(server.finish().matches("until the capture can be made anew").count(), 1);
}

#[test]
fn a_folder_that_is_wiped_during_a_window_is_reported_with_the_loss() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "");
    server.does("run 2, flush");
    fs::rename(scratch.path("out"), scratch.path("old")).unwrap();
    let log = server.finish();
    assert!(log.contains("was wiped") && log.contains("and the window with it"), "{log}");
}

#[test]
fn a_wiped_folder_is_claimed_again() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "SKPROF_START=manual");
    server.does("flush");
    fs::rename(scratch.path("out"), scratch.path("old")).unwrap();
    eventually(|| scratch.path("out/sk_meta.json").exists());
    trigger(&scratch, &mut server, 3);
    assert_complete(&scratch, "out", 3);
    let log = server.finish();
    assert!(log.lines().count() == 1 && log.contains("was wiped"), "{log}");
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
fn a_trace_that_was_asked_for_takes_every_window() {
    let scratch = Scratch::new();
    let settings = "SKPROF_START=manual SKPROF_DISK_MIB=4 SKPROF_JSON=on";
    let mut server = Server::start(&scratch, settings);
    for _ in 0..6 {
        server.does("start, run 55, stop");
    }
    assert_eq!(server.finish(), "");
    assert_eq!(scratch.events(TRACE).len(), 6 * 55 * 24);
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
