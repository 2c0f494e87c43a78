//! `skprof check`, with the stand-ins for an NPU.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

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

/// It starts the server, passes no signal on, and notes each server's end.
const WRAPPER: &str = r#"trap : INT; "$0" --forever --pause 0.02 --layers 1; echo $? >>ends"#;

fn check_of_a_script(scratch: &Scratch, flags: &str, script: &str) -> Command {
    let mut command = on_stand_ins(scratch, &SERVER, "");
    command.args(["check", "--for=2s", "--timeout=2min"]).args(flags.split_whitespace());
    command.args(["--", "/bin/sh", "-c", script]).arg(&*SERVER);
    command
}

/// The check's own timeouts bound this.
fn wait_for(check: &mut Child, is_there: impl Fn() -> bool) {
    while !is_there() {
        assert_eq!(check.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn terminate(check: &Child) {
    kill_process(Pid::from_child(check), Signal::TERM).unwrap();
}

#[test]
fn a_server_behind_a_script_is_stopped_too() {
    let scratch = Scratch::new();
    let ran: Ran = check_of_a_script(&scratch, "", WRAPPER).output().unwrap().into();
    assert_eq!(ran.ok().stdout.matches("every process closed its files").count(), 2);
    assert_eq!(std::fs::read_to_string(scratch.path("ends")).unwrap(), "0\n0\n");
}

#[test]
fn a_server_that_leaves_the_process_group_is_named_and_no_second_is_started() {
    let scratch = Scratch::new();
    let script = r#"trap exit INT; setsid "$0" --forever --pause 0.02 & echo $! >pid; wait"#;
    let ran: Ran = check_of_a_script(&scratch, "", script).output().unwrap().into();
    let pid = std::fs::read_to_string(scratch.path("pid")).unwrap().trim().parse().unwrap();
    kill_process_group(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    assert_eq!(ran.says("of the command still runs").code, Some(3));
    assert!(!scratch.path("skprof-check/flight.log").exists());
}

#[test]
fn a_signal_stops_the_server_and_keeps_the_result_so_far() {
    let scratch = Scratch::new();
    let mut command = check_of_a_script(&scratch, "--profiled nothing", WRAPPER);
    let mut check = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for(&mut check, || {
        let files = walkdir::WalkDir::new(scratch.path("skprof-check/profiler")).into_iter();
        files.flatten().any(|file| file.file_name() == "sk_meta.json")
    });
    terminate(&check);
    assert_eq!(check.wait().unwrap().signal(), Some(libc::SIGTERM));

    let result = std::fs::read_to_string(scratch.path("skprof-check/check.txt")).unwrap();
    assert!(result.contains("the trigger saved a snapshot"), "{result}");
    assert!(result.contains("note     interrupted\n\nThe check did not finish"), "{result}");
    assert_eq!(std::fs::read_to_string(scratch.path("ends")).unwrap().lines().count(), 3);
}

#[test]
fn signals_hurry_a_stubborn_command_and_no_second_is_started() {
    let scratch = Scratch::new();
    let script = format!("{WRAPPER}; trap ': >termed' TERM; : >stays; while :; do sleep 1; done");
    let mut command = check_of_a_script(&scratch, "", &script);
    let mut check = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for sign in ["stays", "termed"] {
        wait_for(&mut check, || scratch.path(sign).exists());
        terminate(&check);
    }
    assert_eq!(check.wait().unwrap().signal(), Some(libc::SIGTERM));

    let result = std::fs::read_to_string(scratch.path("skprof-check/check.txt")).unwrap();
    assert!(result.contains("window after window") && result.contains("interrupted"), "{result}");
    assert!(!scratch.path("skprof-check/flight.log").exists());
}
