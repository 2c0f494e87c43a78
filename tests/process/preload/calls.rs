//! Runtime calls as spans.

use super::*;

#[test]
fn each_runtime_call_is_a_span_with_its_arguments_and_none_is_skprofs_own() {
    let recorded = small("every_call", "");
    let stream: u64 = recorded.ran.stdout.trim().parse().unwrap();
    let timeline = recorded.timeline();
    let calls = timeline
        .iter()
        .filter(|event| event["name"].as_str().is_some_and(|name| name.starts_with("acl")))
        .map(|event| json!([event["name"], event.get("args").unwrap_or(&json!({}))]));
    let launch = |blocks: u32| json!({"stream": stream, "blocks": blocks, "bytes": 32});
    let on_stream = json!({"stream": stream});
    assert_eq!(
        Value::from_iter(calls),
        json!([
            ["aclrtMemcpy", {"bytes": 32, "direction": "host to device"}],
            ["aclrtMemcpyAsync", {"stream": stream, "bytes": 16, "direction": "device to host"}],
            [
                "aclrtMemcpyAsyncWithCondition",
                {"stream": stream, "bytes": 8, "direction": "device to device"}
            ],
            ["aclrtLaunchKernel", launch(1)],
            ["aclrtLaunchKernelV2", launch(2)],
            ["aclrtLaunchKernelWithConfig", {"stream": stream, "blocks": 3}],
            ["aclrtLaunchKernelWithHostArgs", launch(4)],
            ["aclrtLaunchKernelWithArgsArray", {"stream": stream, "blocks": 5}],
            ["aclmdlRIExecuteAsync", on_stream],
            ["aclrtSynchronizeStream", on_stream],
            ["aclrtSynchronizeStreamWithTimeout", on_stream],
            ["aclmdlRIExecute", {}],
            ["aclrtSynchronizeEvent", {}],
            ["aclrtSynchronizeEventWithTimeout", {}],
            ["aclrtSynchronizeDevice", {}],
            ["aclrtSynchronizeDeviceWithTimeout", {}],
            ["aclmdlRIDestroy", {}],
            ["aclmdlRICaptureBegin", on_stream],
            ["aclmdlRICaptureEnd", on_stream],
            ["aclrtMemcpy", {"bytes": 16, "direction": "device to host", "error": 107000}],
        ])
    );
}

#[test]
fn only_replays_get_spans_once_the_slots_are_spent() {
    let late_copies = |pause_seconds: u32, flags: &str| {
        let variables = format!("PAUSE={pause_seconds}");
        let flags = format!("--slot-kib 64 {flags}");
        let timeline = Recorded::new(&SMALL_SERVER, "spent_slots", &variables, &flags).timeline();
        let count = |name: &str| timeline.iter().filter(|it| it["name"] == name).count();
        assert_eq!(count("aclmdlRIExecuteAsync"), 701);
        assert!(count("aclrtSynchronizeStream") > 0);
        count("aclrtMemcpy")
    };
    assert_eq!(late_copies(2, "--buffer recycle"), 1);
    // On a busy machine, our threads may need more than a second to notice.
    assert!([2, 10, 30].into_iter().any(|pause_seconds| late_copies(pause_seconds, "") == 0));
}

#[test]
fn each_replay_is_announced_once_and_gets_its_arrow() {
    let timeline = small("own_announcements", "").timeline();
    let count = |key: &str, value: Value| timeline.iter().filter(|it| it[key] == value).count();
    assert_eq!(count("name", json!("launch graph 48_1")), 10);
    assert_eq!([count("flow_out", json!(true)), count("flow_in", json!(true))], [10, 10]);
}
