//! Triggers and servers that are interrupted, stopped or killed.

use rustix::process::Signal;

use super::server::{Server, assert_complete, await_stop, eventually, signal, summary};
use super::trigger::{Trigger, is_recording, trigger};
use crate::common::Scratch;

const MANUAL: &str = "SKPROF_START=manual";

fn has_files_of_triggers(scratch: &Scratch) -> bool {
    let mut entries = scratch.path("out").read_dir().unwrap().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("sk_trigger"))
}

#[test]
fn the_window_closes_however_the_command_is_ended() {
    for ending in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let scratch = Scratch::new();
        let mut server = Server::start(&scratch, MANUAL);
        let trigger = Trigger::open(&scratch, 1);
        server.does("run 10");
        signal(&trigger.process, ending);
        let ran = trigger.wait();
        assert_eq!(ran.code, None, "it dies by the signal");
        if ending != Signal::KILL {
            ran.says("240 records as window 1 of");
        }
        eventually(|| !has_files_of_triggers(&scratch));
        server.does("run 5");
        assert_eq!(server.finish(), "");
        assert_complete(&scratch, "out", 10);
    }
}

#[test]
fn the_request_of_a_killed_command_opens_no_window_and_is_in_nobodys_way() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, MANUAL);
    signal(&server.process, Signal::STOP);
    await_stop(&server.process);
    let kill_a_trigger = || {
        let killed = Trigger::start(&scratch, "--for 10min --timeout 1min");
        eventually(|| scratch.path("out/sk_trigger.json").exists());
        signal(&killed.process, Signal::KILL);
        killed.wait();
    };
    kill_a_trigger();
    scratch.skprof("trigger out --timeout 50ms").says("no answer in 50ms");
    kill_a_trigger();
    signal(&server.process, Signal::CONT);
    eventually(|| !has_files_of_triggers(&scratch));
    server.does("run 5");
    trigger(&scratch, &mut server, 10).says("240 records");
    server.finish();
    assert_complete(&scratch, "out", 10);
}

#[test]
fn a_server_that_dies_in_a_window_is_reported_without_waiting_for_its_end() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, MANUAL);
    let mut trigger = Trigger::open(&scratch, 1);
    server.process.kill().unwrap();
    eventually(|| trigger.process.try_wait().unwrap().is_some());
    assert_eq!(trigger.wait().says("died before it had closed the window").code, Some(1));
    assert!(!has_files_of_triggers(&scratch));
}

#[test]
fn a_server_that_is_stopped_in_a_window_is_not_said_to_have_died() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, MANUAL);
    let trigger = Trigger::start(&scratch, "--for 10min --timeout 3s");
    eventually(|| trigger.count_replies(is_recording) == 1);
    signal(&server.process, Signal::STOP);
    await_stop(&server.process);
    trigger.interrupt().says("has not closed the window, so it is stopped or stuck");
    signal(&server.process, Signal::CONT);
    assert_eq!(server.finish(), "");
}

#[test]
fn a_command_that_is_paused_finds_its_answer_after_another_has_had_its_own() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, MANUAL);
    // The server takes the request only once the command is paused.
    signal(&server.process, Signal::STOP);
    await_stop(&server.process);
    let paused = Trigger::start(&scratch, "--for 50ms --timeout 1min");
    eventually(|| scratch.path("out/sk_trigger.json").exists());
    signal(&paused.process, Signal::STOP);
    await_stop(&paused.process);
    signal(&server.process, Signal::CONT);
    eventually(|| !scratch.path("out/sk_trigger.json").exists());

    scratch.skprof("trigger out --for 50ms --timeout 1min").ok();
    signal(&paused.process, Signal::CONT);
    paused.wait().ok().says("ran no superkernel in the window");
    assert_eq!(server.finish(), "");
}

#[test]
fn a_pause_closes_no_window_and_a_second_trigger_is_told_of_the_first() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, MANUAL);
    let first = Trigger::open(&scratch, 1);
    signal(&first.process, Signal::STOP);
    let second = scratch.skprof("trigger out --timeout 300ms");
    assert_eq!(second.says("it is still in another trigger's window").code, Some(1));
    server.does("run 10");
    signal(&first.process, Signal::CONT);
    first.interrupt().says("240 records");
    assert_eq!(server.finish(), "");
}

#[test]
fn a_trigger_has_one_number_on_a_busy_rank_an_idle_one_and_one_that_joins_later() {
    let scratch = Scratch::new();
    let start =
        |rank| Server::start(&scratch, &format!("{MANUAL} RANK={rank} SKPROF_DIR=out/%rank"));
    let mut servers = vec![start(0), start(1)];
    let first = Trigger::open(&scratch, 2);
    servers[0].does("run 7");
    first.interrupt().says("168 records as window 1 of out/0/");
    // A window of one rank's own takes a number too.
    servers[1].does("start, run 1, stop");

    servers.push(start(2));
    let second = Trigger::open(&scratch, 3);
    for server in &mut servers {
        server.does("run 10");
    }
    let ran = second.interrupt();
    assert_eq!(ran.stdout.matches("240 records as window 3 of").count(), 3, "{}", ran.stdout);
    assert!(!ran.stderr.contains("different numbers"));
    for (window, launches) in [(1, 7), (2, 1), (3, 30)] {
        let rows = &summary(&scratch, &format!("out --window {window}"))["superkernels"];
        assert_eq!(rows[0]["launches"], launches);
    }

    // A window that is open already keeps its number.
    servers[0].does("start, flush");
    let third = Trigger::open(&scratch, 3);
    for server in &mut servers {
        server.does("run 1");
    }
    third
        .interrupt()
        .says("window 4 of out/0/")
        .says("window 5 of out/1/")
        .says("different numbers");
}
