//! What is recorded, and that the server does not notice.

use super::*;

#[test]
fn every_record_arrives_and_the_results_are_the_same() {
    for (variables, flags) in [
        ("", ""),
        ("STANDIN_EARLY_START=1", ""),
        ("STANDIN_SOC=Ascend950DT_9591", ""),
        ("ASCEND_PROF_SK_ON=128", "--buffer recycle"),
        ("", "--buffer ring"),
    ] {
        let recorded = Recorded::new(&SERVER, "--workers 2", variables, flags);
        recorded.assert_complete(2 * 10 * RECORDS_PER_STEP);
        recorded.assert_same_results("--workers 2");
    }
}

#[test]
fn the_identity_words_stay_and_the_entries_are_the_twins() {
    let lines = |stderr: &str| -> Vec<String> {
        stderr.lines().filter(|line| line.contains(" superkernel 0x")).map(Into::into).collect()
    };
    let recorded = Recorded::new(&SERVER, "--inspect", "STANDIN_EARLY_START=1", "");
    let mut alone = recorded.scratch.command(&SERVER, "STANDIN_EARLY_START=1");
    let alone = lines(&Ran::from(alone.arg("--inspect").output().unwrap()).stderr);
    let twin = |line: &String| match line.strip_suffix("_early_start") {
        Some(start) => format!("{start}_dump_profiling_early_start"),
        None => format!("{line}_dump_profiling"),
    };
    assert_eq!(alone.len() as u64, SUPERKERNELS);
    assert_eq!(lines(&recorded.ran.stderr), alone.iter().map(twin).collect::<Vec<_>>());
}

#[test]
fn names_blocks_types_streams_and_shapes_are_recovered_while_threads_compile_at_once() {
    let recorded = Recorded::new(&SERVER, "--threads 4 --layers 12 --steps 1", "", "");
    let meta = recorded.meta();
    let ids: BTreeSet<_> = list(&meta, "models").iter().map(|it| it["id"].as_str()).collect();
    assert_eq!(ids, ["48_1", "49_1", "50_1", "51_1"].map(Some).into());
    let mut streams_of_models = BTreeSet::new();
    for model in list(&meta, "models") {
        let mut names = BTreeMap::<String, u32>::new();
        for superkernel in list(model, "superkernels") {
            let name = superkernel["name"].as_str().unwrap();
            let rest = name.strip_prefix(&format!("sk_{}_", superkernel["id"])).unwrap();
            *names.entry(rest.into()).or_default() += 1;
        }
        assert_eq!(
            json!(names),
            json!({
                "attention_start_RmsNorm_end_MatMul": 12,
                "moe_start_RmsNorm_end_MatMul": 12,
                "moe_experts_start_GroupedMatmul_end_GroupedMatmul": 12,
                "moe_start_Add_end_Cast": 12,
                "head_start_MatMul_end_MatMul": 1,
            })
        );

        let first = &model["graph"]["superkernels"][0];
        let attention = list(model, "superkernels").iter().find(|it| it["id"] == first["id"]);
        let main = &first["stream_id"];
        let describe = |node: &Value| {
            let width = &node["tensors"][1]["shape"][1];
            let is_main = node["stream_id"] == *main;
            json!([node["name"], node["num_blocks"], node["kernel_type"], is_main, width])
        };
        assert_eq!(
            Value::from_iter(list(attention.unwrap(), "nodes").iter().map(describe)),
            json!([
                ["RmsNorm", 8, "AIV_ONLY", true, 4096],
                ["MatMul", 24, "AIC_ONLY", true, 6144],
                ["RopeCache", 16, "AIV_ONLY", false, 1024],
                ["FlashAttention", 24, "MIX_AIC_1_2", true, 4096],
                ["MatMul", 20, "AIC_ONLY", true, 4096],
            ])
        );
        streams_of_models.insert(main.as_u64());
    }
    assert_eq!(streams_of_models.len(), 4);
    recorded.assert_complete(4 * (12 * 420 + 72));
}

#[test]
fn a_kernel_in_no_scope_is_in_the_scope_none() {
    let meta = Recorded::new(&SERVER, "--no-scopes", "", "").meta();
    let name = meta["models"][0]["superkernels"][0]["name"].as_str().unwrap();
    assert!(name.starts_with("sk_0_none_start_"), "{name}");
}

#[test]
fn a_process_that_fuses_nothing_gets_no_thread_file_or_device_memory() {
    let recorded = small("fuse_nothing", "");
    assert_eq!(recorded.ran.stdout, {
        let mut alone = recorded.scratch.command(&SMALL_SERVER, "");
        Ran::from(alone.arg("fuse_nothing").output().unwrap()).ok().says("1 threads").stdout
    });
    assert_eq!(recorded.scratch.path("").read_dir().unwrap().count(), 0);
    recorded.ran.says("no process recorded");
}

#[test]
fn a_worker_that_leaves_by_exit_without_handlers_has_whole_files() {
    small("forked_worker", "").assert_complete(10 * SMALL_RECORDS_PER_STEP);
    small("vfork_helper", "").assert_complete(10 * SMALL_RECORDS_PER_STEP);
}

#[test]
fn destroying_the_last_context_loses_nothing_and_a_reused_id_counts_on() {
    let recorded = small("destroyed_contexts", "");
    recorded.assert_complete(10 * SMALL_RECORDS_PER_STEP);
    let meta = recorded.meta();
    assert_eq!([&meta["models"][0]["id"], &meta["models"][1]["id"]], ["48_1", "48_2"]);
}

#[test]
fn destroying_a_context_drains_its_own_device() {
    small("contexts_of_two_devices", "").assert_complete(10 * SMALL_RECORDS_PER_STEP);
}

#[test]
fn a_rank_that_is_set_late_reaches_the_metadata_and_the_capture() {
    let recorded = small("late_rank", "");
    let meta = recorded.meta();
    assert_eq!(meta["process"]["rank"], 11);
    let capture = format!("run/{}/sk_capture_device_0.skcap", meta["process"]["pid"]);
    std::fs::copy(recorded.scratch.path(&capture), recorded.scratch.path("alone")).unwrap();
    recorded.scratch.skprof("export alone --format csv -o -").ok().says("\n11,");
    recorded.assert_complete(10 * SMALL_RECORDS_PER_STEP);
}

#[test]
fn the_first_replay_after_a_warm_up_opens_the_window() {
    let recorded = small("warm_up", "--start profiler --slot-kib 64");
    recorded.assert_complete(10 * SMALL_RECORDS_PER_STEP);
    assert_eq!(recorded.summary("PROF_1")["records"], 10 * SMALL_RECORDS_PER_STEP);
}

#[test]
fn advice_names_the_variable_that_does_not_wake_the_stock_recorder() {
    let recorded = Recorded::new(&SERVER, "--steps 60", "", "--slot-kib 64");
    let summary = recorded.scratch.skprof("summary run").ok().says("SKPROF_SLOT_KIB=");
    for said in [&recorded.ran.stderr, &summary.stdout] {
        assert!(!said.contains("ASCEND_PROF_SK_ON"), "{said}");
    }
}
