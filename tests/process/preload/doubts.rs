//! What the preload leaves alone, and how it says so.

use super::*;

#[track_caller]
fn assert_unrecorded(recorded: &Recorded, cause: &str, explanation: &str) {
    recorded.assert_same_results("");
    assert_eq!(recorded.meta()["run"]["unrecorded_causes"], json!({ cause: SUPERKERNELS }));
    assert_eq!(recorded.log().len(), 1, "{}", recorded.ran.stderr);
    let closing = format!("17 superkernels left unrecorded: {explanation}");
    assert!(recorded.ran.stderr.contains(&closing), "{}", recorded.ran.stderr);
}

/// The stand-in runtime ends the process if a single byte of such args has changed.
#[test]
fn damaged_args_are_forwarded_untouched() {
    for damage in ["total-size", "dfx-offset", "queue-outside", "small-tasks", "too-short"] {
        let recorded = Recorded::new(&SERVER, "", &format!("STANDIN_DAMAGE_ARGS={damage}"), "");
        assert_unrecorded(&recorded, "unknown_args", "their device args have an unknown");
        assert_eq!(recorded.meta()["devices"], json!([]));
    }
}

#[test]
fn entries_that_cannot_record_are_counted() {
    let recorded = Recorded::new(&SERVER, "", "STANDIN_NO_RECORDING_ENTRY=1", "");
    assert_unrecorded(&recorded, "no_recording_entry", "this CANN has no recording entry");
    let recorded = Recorded::new(&SERVER, "", "SK_CONSTANT=1", "");
    assert_unrecorded(&recorded, "constant_codegen", "they have constant-codegen entries");
}

#[test]
fn the_stock_recorder_keeps_what_it_has() {
    let recorded = Recorded::through_shell("ASCEND_PROF_SK_ON=64 exec $0");
    assert_unrecorded(&recorded, "other_recorder", "the application started the stock");
}

#[test]
fn a_worker_that_lost_its_settings_says_so_once() {
    let recorded = Recorded::through_shell("unset SKPROF_SLOT_KIB; exec $0");
    recorded.assert_same_results("");
    assert!(matches!(recorded.log()[..], [line] if line.contains("profiling is off")));
}

#[test]
fn a_worker_with_a_bad_setting_says_so_once_and_serves_on() {
    for (setting, message) in crate::uptime::BAD_SETTINGS {
        let recorded = Recorded::through_shell(&format!("{setting} \"$0\""));
        recorded.assert_same_results("");
        let log = recorded.log();
        assert!(log.len() == 1 && log[0].contains(message), "{log:?}");
        assert!(!recorded.scratch.path("run").exists());
    }
}

#[test]
fn a_killed_server_is_told_by_its_capture_and_its_loss_is_unknown() {
    let recorded = Recorded::through_shell(&format!("{} killed; true", SMALL_SERVER.display()));
    let records = recorded.summary("run")["records"].as_u64().unwrap();
    assert_eq!(records, 10 * SMALL_RECORDS_PER_STEP);
    let ran = recorded.ran.says("60 records; its last records may be missing");
    assert!(!ran.stderr.contains("nothing lost") && !ran.stderr.contains("probably"));
}

#[test]
fn a_killed_flight_recorders_counts_are_lower_bounds() {
    let scratch = Scratch::new();
    let mut command = launcher(&scratch, &SMALL_SERVER, "", "--keep 1s");
    let ran = Ran::from(command.arg(&*SMALL_SERVER).arg("killed").output().unwrap());
    ran.says(", at least ").says("no snapshot was saved");
}

#[test]
fn without_a_buffer_the_server_runs_on() {
    for function in ["aclrtMalloc", "aclrtMemset"] {
        let recorded = Recorded::new(&SERVER, "", &format!("STANDIN_FAIL={function}"), "");
        assert_unrecorded(&recorded, "no_buffer", "their device got no buffer");
    }
}

#[test]
fn a_graph_that_cannot_be_read_costs_names_and_no_record() {
    for function in [
        "aclmdlRIGetStreams",
        "aclmdlRIGetTasksByStream",
        "aclmdlRITaskGetParams",
        "aclmdlRITaskGetSeqId",
        "aclmdlRITaskGetType",
        "aclrtStreamGetId",
        "aclrtGetFunctionName",
    ] {
        let recorded = Recorded::new(&SERVER, "", &format!("STANDIN_FAIL={function}"), "");
        recorded.assert_same_results("");
        assert_eq!(recorded.summary("run")["records"], 10 * RECORDS_PER_STEP);
        assert!(matches!(recorded.log()[..], [line] if line.contains(function)), "{function}");
        let model = &recorded.meta()["models"][0];
        let first = &model["superkernels"][0];
        assert!(first["name"].as_str().unwrap().starts_with("sk_0_unknown_start_"));
        assert!(model["graph"].is_null() && first["nodes"][0]["stream_id"].is_null());
    }
}

#[test]
fn copies_that_fail_are_a_stated_loss() {
    let recorded = Recorded::new(&SERVER, "", "STANDIN_FAIL=aclrtMemcpy", "");
    recorded.assert_same_results("");
    assert!(recorded.meta()["devices"][0]["recorded"]["loss"]["gaps"]["abandoned"].is_u64());
}

#[test]
fn a_wrapper_that_hides_the_compiler_is_named_as_the_cause() {
    let script = format!("LD_PRELOAD={}:$LD_PRELOAD exec $0", other_preload("GET_ID"));
    let recorded = Recorded::through_shell(&script);
    assert_unrecorded(&recorded, "unseen_compile", "the graph compiler was not seen");
}

/// The server asserts that each call succeeds, and a panic that left one would abort it.
#[test]
fn a_panic_in_an_interposed_call_reaches_no_caller_and_recording_goes_on() {
    let flags = ["-shared", "-fPIC", "-ldl"];
    let clock = compile("tests/c/failing_clock.c", "libfailing_clock.so", &flags);
    let with_failing = |reading: u32| {
        let variables = format!("LD_PRELOAD={} FAILING_READING={reading}", clock.display());
        Recorded::new(&SMALL_SERVER, "destroyed_contexts", &variables, "--slot-kib 64")
    };

    // The first reading is in the look-up of the first model's entry. The second model records.
    let recorded = with_failing(1);
    assert_eq!(recorded.meta()["run"]["unrecorded_superkernels"], 1);
    let summary = recorded.summary("run");
    assert_eq!(summary["records"], 6 * SMALL_RECORDS_PER_STEP);
    assert_eq!(summary["complete"], false);
    recorded.ran.says("panicked");

    // Later ones are in registering, in destroying a context, and at exit. There are some 70.
    let mut runs = (3..1000).step_by(5).map(with_failing);
    let past_the_last = runs.find(|recorded| !recorded.ran.stderr.contains("panicked"));
    past_the_last.unwrap().assert_complete(10 * SMALL_RECORDS_PER_STEP);
}

#[test]
fn with_nothing_to_forward_to_a_call_is_unsupported() {
    let program = compile("tests/c/without_cann.c", "without_cann", &["-ldl"]);
    let scratch = Scratch::new();
    let mut command = launcher(&scratch, &program, "", "");
    let ran: Ran = command.env_remove("LD_LIBRARY_PATH").arg(&program).output().unwrap().into();
    assert_eq!(ran.ok().stdout, "207000, no error is pending\n");
}
