//! The cases of `tests/c/life_cycle.cpp`, through real dynamic loading of the stand-ins.

use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;

use crate::common::{Ran, Scratch, compile};

const RECORDS_PER_LAUNCH: usize = 24;
const ON: &str = "ASCEND_PROF_SK_ON=64 SKPROF_DIR=out";

static HOST: LazyLock<PathBuf> = LazyLock::new(|| {
    compile("tests/c/life_cycle.cpp", "life_cycle", &["-lskprof", "-lacl_rt", "-lprofapi"])
});

fn run(case: &str, variables: &str) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    let ran: Ran =
        scratch.command(&HOST, &format!("{ON} {variables}")).arg(case).output().unwrap().into();
    assert_eq!(ran.stdout, "", "nothing goes to standard output");
    (scratch, ran)
}

/// What the metadata says that the first device has recorded.
fn recorded(scratch: &Scratch) -> serde_json::Value {
    scratch.json("out/sk_meta.json")["devices"][0]["recorded"].take()
}

/// Checks that a device's trace, capture and metadata all hold so many launches and are finished.
#[track_caller]
fn assert_whole(scratch: &Scratch, folder: &str, device: usize, launches: usize) {
    let events = scratch.events(&format!("{folder}/sk_prof_device_{device}.json"));
    assert_eq!(events.len(), launches * RECORDS_PER_LAUNCH);
    let replayed = scratch
        .skprof(&format!("replay {folder}/sk_capture_device_{device}.skcap -o replayed.json"))
        .ok();
    assert!(
        scratch.events("replayed.json") == events && !replayed.stderr.contains("warning"),
        "{}",
        replayed.stderr
    );
    let meta = scratch.json(&format!("{folder}/sk_meta.json"));
    let recorded = &meta["devices"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["id"] == device)
        .unwrap()["recorded"];
    assert!(recorded["records"] == events.len() && recorded["closed"] == true, "{recorded}");
}

#[test]
fn the_tail_is_drained_however_the_process_ends() {
    for case in [
        "exit",
        "finalize",
        "reset",
        "forced_reset",
        "reset_elsewhere",
        "set_again",
        "launch_after_shutdown",
        "closed_stderr",
    ] {
        let (scratch, ran) = run(case, "");
        assert_eq!(ran.ok().stderr, "", "{case}");
        assert_whole(&scratch, "out", 0, 10);
    }
}

#[test]
fn the_buffer_is_read_through_any_live_context() {
    for case in [
        "context_destroyed_then_exit",
        "context_destroyed_then_reset",
        "context_outlives_the_next",
        "context_beside_resets",
    ] {
        let (scratch, ran) = run(case, "");
        assert_eq!(ran.ok().stderr, "", "{case}");
        assert_whole(&scratch, "out", 0, 10);
        scratch.skprof("summary out").ok().says("Complete");
    }
}

#[test]
fn a_device_that_closed_unannounced_gets_a_new_buffer_and_its_tail_is_a_gap() {
    let (scratch, ran) = run("context_recreated", "");
    ran.ok();
    let recorded = recorded(&scratch);
    assert_eq!(recorded["records"], 10 * RECORDS_PER_LAUNCH);
    assert!(recorded["loss"]["gaps"]["abandoned"].is_u64(), "{recorded}");
}

#[test]
fn a_profilers_warm_up_leaves_the_buffer_to_the_active_steps() {
    let (scratch, ran) = run("profiler_warms_up", "SKPROF_START=profiler");
    assert_eq!(ran.ok().stderr, "");
    assert_whole(&scratch, "PROF_1", 0, 10);
    assert_whole(&scratch, "out", 0, 10);
}

#[test]
fn a_rank_can_be_set_before_the_start_and_after_the_files_are_finished() {
    let (scratch, ran) = run("rank_between_windows", "RANK=1 SKPROF_DIR=rank%rank");
    ran.ok();
    assert_whole(&scratch, "rank3", 0, 10);
    assert_eq!(scratch.json("rank3/sk_meta.json")["process"]["rank"], 9);
    scratch.skprof("export rank3/sk_capture_device_0.skcap --format csv -o -").ok().says("\n9,");
}

#[test]
fn a_full_slot_reaches_a_logger_that_keeps_only_errors() {
    let (_, ran) = run("full_slot_with_logger", "");
    ran.ok().says("CANN: [sk time profiling] device 0 core 0 buffer is full, stop dump the time");
}

#[test]
fn every_buffer_mode_works_through_the_real_backend() {
    for variables in ["SKPROF_BUFFER=recycle", "SKPROF_BUFFER=ring", "STANDIN_SOC=Ascend950DT_9591"]
    {
        let (scratch, ran) = run("two_devices", &format!("SKPROF_JSON=on {variables}"));
        ran.ok();
        assert_whole(&scratch, "out", 0, 10);
        assert_whole(&scratch, "out", 1, 3);
    }
}

#[test]
fn off_or_misconfigured_there_is_no_file_and_at_most_one_message() {
    for (variables, message) in [
        ("ASCEND_PROF_SK_ON=0", ""),
        ("ASCEND_PROF_SK_ON=5121", "from 1 to 5120"),
        ("SKPROF_DIR=/dev/null/x", "/dev/null/x"),
    ] {
        let (scratch, ran) = run("two_devices", variables);
        assert_eq!(ran.ok().says(message).stderr.lines().count(), usize::from(!message.is_empty()));
        assert_eq!(scratch.path("").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_chip_that_we_do_not_know_gets_no_buffer() {
    let (scratch, ran) = run("exit", "STANDIN_SOC=Ascend310P3");
    ran.ok().says("does not know the chip Ascend310P3");
    assert_eq!(scratch.json("out/sk_meta.json")["run"]["unrecorded_superkernels"], 1);
}

#[test]
fn no_device_call_follows_a_reset_that_overlaps_a_shutdown() {
    let (scratch, ran) = run("reset_during_shutdown", "");
    ran.ok();
    let recorded = recorded(&scratch);
    assert!(recorded["records"] == 240 || recorded["loss"]["uncounted_gaps"] != 0, "{recorded}");
}

#[test]
fn a_superkernel_built_before_init_is_stated_as_missing() {
    let (scratch, ran) = run("built_before_init", "");
    ran.ok().says("1 superkernels were built before");
    scratch.skprof("summary out").ok().says("Not complete");
}

#[test]
fn a_forked_child_exits_and_touches_nothing_of_its_parents() {
    let (scratch, ran) = run("fork", "");
    ran.ok();
    assert_whole(&scratch, "out", 0, 40);
    assert_eq!(scratch.path("out").read_dir().unwrap().count(), 3);
}

#[test]
fn a_child_forked_before_any_device_was_used_records_on_its_own() {
    let (scratch, ran) = run("fork_before_any_device", "SKPROF_DIR=out/%pid");
    ran.ok();
    assert_eq!(scratch.path("out").read_dir().unwrap().count(), 2);
}

#[test]
fn after_sigkill_the_capture_gives_what_was_written_and_says_that_it_is_cut() {
    let (scratch, ran) = run("killed", "");
    assert_eq!(ran.code, None);
    scratch.skprof("replay out -o replayed.json").ok().says("cut short");
    assert_eq!(scratch.events("replayed.json").len(), 10 * RECORDS_PER_LAUNCH);
}

#[test]
fn a_device_call_that_never_returns_is_abandoned_and_said_to_be() {
    std::thread::scope(|scope| {
        for case in ["hang_at_stop", "hang_at_exit", "hang_at_reset"] {
            scope.spawn(move || {
                let (scratch, ran) = run(case, "");
                let ran =
                    ran.ok().says("240 records, and the unknown number after them is abandoned");
                assert_eq!(ran.stderr.lines().count(), 1);
                assert_eq!(scratch.events("out/sk_prof_device_0.json").len(), 240);
                assert_eq!(recorded(&scratch)["loss"]["gaps"]["abandoned"], 1);
            });
        }
    });
}

#[test]
fn on_a_full_disk_the_files_stay_valid_and_the_host_runs_on() {
    let (scratch, ran) = run("full_disk", "");
    ran.ok().says("records no more");
    assert!(
        (240..500 * RECORDS_PER_LAUNCH)
            .contains(&scratch.events("out/sk_prof_device_0.json").len())
    );
    assert_eq!(recorded(&scratch)["loss"]["gaps"]["write_failed"], 1);
    scratch.skprof("replay out -o /dev/null").ok().says("unknown number");
}

#[test]
fn a_profiler_runs_folder_is_whole_when_its_stop_returns() {
    for (case, devices) in [
        ("profiler_first", &[(0, 10)][..]),
        ("profiler_on_one_of_two", &[(1, 10)]),
        ("profiler_until_finalize", &[(0, 10), (1, 3)]),
        ("profiler_never_stops", &[(0, 10)]),
        ("profiler_and_subscriptions", &[(0, 10)]),
    ] {
        let (scratch, ran) = run(case, "SKPROF_START=profiler");
        assert_eq!(ran.ok().stderr, "", "{case}");
        for &(device, launches) in devices {
            assert_whole(&scratch, "PROF_1", device, launches);
        }
        assert_eq!(
            scratch.path("PROF_1").read_dir().unwrap().count(),
            1 + 2 * devices.len(),
            "{case}"
        );
    }
}

#[test]
fn the_example_compiler_gets_two_runs_and_its_tail() {
    let scratch = Scratch::new();
    let libraries = ["-lskprof", "-lacl_rt", "-lprofapi"];
    let example = compile("examples/graph_compiler/main.cpp", "compiler", &libraries);
    Ran::from(scratch.command(&example, ON).output().unwrap())
        .ok()
        .says("is Gelu in sk_3_mlp_start_MatMulV3_end_Gelu of model 48_1");
    for (folder, steps) in [("PROF_1", 7), ("PROF_2", 5), ("out", 13)] {
        assert_whole(&scratch, folder, 0, 4 * steps);
    }
    let node = &scratch.json("out/sk_meta.json")["models"][0]["superkernels"][0]["nodes"][1];
    assert_eq!(
        (&node["id"], &node["tensors"][0]["shape"]),
        (&2.into(), &serde_json::json!([16, 4096]))
    );
}

#[test]
fn a_trigger_records_every_live_process_and_says_why_the_others_did_not() {
    let scratch = Scratch::new();
    let mut servers = ["manual", "profiler", "launch", "manual"]
        .into_iter()
        .enumerate()
        .map(|(rank, start)| {
            let mut command =
                scratch.command(&HOST, &format!("{ON} RANK={rank} SKPROF_START={start}"));
            let mut server = command
                .arg("serve")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            server.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
            server
        })
        .collect::<Vec<_>>();
    servers[3].kill().unwrap();
    // On a busy machine a server may launch nothing in a window. So triggers go on, ever longer,
    // until both live servers have recorded twice.
    let mut windows = [0; 2];
    for (number, duration_ms) in (1..).zip([200, 200, 1000, 5000, 20_000, 20_000]) {
        let ran = scratch
            .skprof(&format!("trigger out --for {duration_ms}ms --timeout 3s"))
            .says("records from its first launch")
            .says("no answer in 3s");
        for (rank, window) in windows.iter_mut().enumerate() {
            let label = format!("rank {rank}, ");
            let line = ran.stdout.lines().find(|line| line.starts_with(&label)).unwrap();
            if line.contains("records as window") {
                *window += 1;
                assert!(line.contains(&format!("records as window {number} of")), "{line}");
                assert_eq!(ran.code, Some(0), "{}", ran.stderr);
            }
        }
        if windows.iter().all(|&count| count >= 2) {
            break;
        }
    }
    assert!(windows.iter().all(|&count| count >= 2), "{windows:?}");
    assert_eq!(
        servers
            .into_iter()
            .filter_map(|server| server.wait_with_output().unwrap().status.code())
            .collect::<Vec<_>>(),
        [0; 3]
    );
    assert_eq!(scratch.skprof("trigger out --timeout 50ms").says("has ended").code, Some(1));
}
