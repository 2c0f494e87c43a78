//! Nothing here is stuck, so the log stays empty.

use std::time::Duration;

use rustix::process::Signal;

use super::server::{Server, assert_complete, await_stop, signal};
use crate::common::Scratch;

#[test]
fn a_process_that_was_stopped_takes_no_thread_for_stuck() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "");
    server.does("run 10");
    server.tell("stop_during_a_flush");
    await_stop(&server.process);
    // Longer than a thread may be silent.
    std::thread::sleep(Duration::from_secs(6));
    signal(&server.process, Signal::CONT);
    assert_eq!(server.answer(), 0);
    assert_eq!(server.finish(), "");
    assert_complete(&scratch, "out", 10);
}

#[test]
fn six_hundred_flushes_at_once_all_succeed() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "");
    server.does("run 10, flush_at_once 600");
    assert_eq!(server.finish(), "");
    assert_complete(&scratch, "out", 10);
}

#[test]
fn an_exit_during_starts_is_silent_and_leaves_whole_files() {
    for _ in 0..10 {
        let scratch = Scratch::new();
        let mut server = Server::start(&scratch, "SKPROF_START=manual");
        server.does("start, run 10, stop");
        server.tell("exit_during_starts 16");
        assert_eq!(server.finish(), "");
        assert_complete(&scratch, "out", 10);
    }
}
