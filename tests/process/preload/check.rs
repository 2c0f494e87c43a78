//! `skprof check`, with the stand-ins for an NPU.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn check(scratch: &Scratch, flags: &str, words: &str) -> Ran {
    let mut command = on_stand_ins(scratch, &SERVER, "");
    command.arg("check").args(flags.split_whitespace()).arg("--").arg(&*SERVER);
    command.args(words.split_whitespace()).output().unwrap().into()
}

#[test]
fn a_healthy_server_passes_and_the_result_is_kept_without_its_names() {
    let scratch = Scratch::new();
    let ran = check(&scratch, "--for 2s", "--forever --pause 0.02 --layers 1").ok();
    let result = std::fs::read_to_string(scratch.path("skprof-check/check.txt")).unwrap();
    assert!(result == ran.stdout && !result.contains("MatMul"), "{result}");
    ran.says("window after window has records of cores 0-")
        .says("every process closed its files")
        .says("the trigger saved a snapshot")
        .says("No problem was found");

    let again = check(&scratch, "", "--forever").says("it is not empty");
    assert_eq!(again.code, Some(1));
}

#[test]
fn a_command_that_ends_or_fuses_nothing_is_a_problem_with_its_cause_first() {
    let ended = check(&Scratch::new(), "", "--steps 1").says("problem  the command ended early");
    let unfused = check(&Scratch::new(), "--timeout 1s", "--forever --pause 0.02 --no-fusion")
        .says("problem  after 1s, no graph was fused; turn superkernel fusion on")
        .says("The check did not finish");
    assert_eq!([ended.code, unfused.code], [Some(3); 2]);
}

/// A check of a script that starts the server, passes no signal on, and notes each server's end.
fn check_of_a_wrapper(scratch: &Scratch, flags: &str) -> Command {
    let script = r#"trap : INT; "$0" --forever --pause 0.02 --layers 1; echo $? >>ends"#;
    let mut command = on_stand_ins(scratch, &SERVER, "");
    command.arg("check").args(flags.split_whitespace());
    command.args(["--", "/bin/sh", "-c", script]).arg(&*SERVER);
    command
}

#[test]
fn a_server_behind_a_script_is_stopped_too() {
    let scratch = Scratch::new();
    let ran: Ran = check_of_a_wrapper(&scratch, "--for 2s").output().unwrap().into();
    assert_eq!(ran.ok().stdout.matches("every process closed its files").count(), 2);
    assert_eq!(std::fs::read_to_string(scratch.path("ends")).unwrap(), "0\n0\n");
}

#[test]
fn a_signal_stops_the_server_and_keeps_the_result_so_far() {
    let scratch = Scratch::new();
    let mut command = check_of_a_wrapper(&scratch, "--for 2s --profiled nothing");
    let mut running = command.stdout(Stdio::null()).spawn().unwrap();
    let has_third_start = || {
        let files = walkdir::WalkDir::new(scratch.path("skprof-check/profiler")).into_iter();
        files.flatten().any(|file| file.file_name() == "sk_meta.json")
    };
    while !has_third_start() {
        assert_eq!(running.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&running), Signal::TERM).unwrap();
    assert_eq!(running.wait().unwrap().signal(), Some(libc::SIGTERM));

    let result = std::fs::read_to_string(scratch.path("skprof-check/check.txt")).unwrap();
    assert!(result.contains("the trigger saved a snapshot"), "{result}");
    assert!(result.contains("note     interrupted\n\nThe check did not finish"), "{result}");
    assert_eq!(std::fs::read_to_string(scratch.path("ends")).unwrap().lines().count(), 3);
}
