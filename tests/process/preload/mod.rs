//! `skprof record` from end to end: servers that know nothing of skprof, on the stand-in compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{ROOT, Ran, Scratch, compile, libraries};

/// Of `examples/server`, with its four layers.
const SUPERKERNELS: u64 = 17;
const RECORDS_PER_STEP: u64 = 1752;
/// Of `tests/c/small_server.cpp`: two nodes and the superkernel, on two cores.
const SMALL_RECORDS_PER_STEP: u64 = 6;

/// The folder of the stand-in compiler.
static COMPILER: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(ROOT).join("standin/compiler").read_dir().unwrap();
    let sources: Vec<_> = sources
        .map(|entry| entry.unwrap().path().display().to_string())
        .filter(|path| path.ends_with(".cpp"))
        .collect();
    let mut flags: Vec<_> = sources[1..].iter().map(String::as_str).collect();
    flags.extend(["-shared", "-fPIC", "-fvisibility=hidden", "-lacl_rt"]);
    compile(&sources[0], "stock/libascendsk.so", &flags).parent().unwrap().into()
});

fn server(source: &str, name: &str) -> PathBuf {
    let search = format!("-L{}", COMPILER.display());
    let flags = [&search, "-lascendsk", "-lacl_rt", "-lprofapi", "-ldl"];
    compile(source, &format!("stock/{name}"), &flags)
}

static SERVER: LazyLock<PathBuf> = LazyLock::new(|| server("examples/server/serve.cpp", "serve"));
static SMALL_SERVER: LazyLock<PathBuf> =
    LazyLock::new(|| server("tests/c/small_server.cpp", "small_server"));

/// `skprof record -o run` with these flags, to which the command has yet to be added.
fn launcher(scratch: &Scratch, program: &Path, variables: &str, flags: &str) -> Command {
    let mut command = scratch.command(env!("CARGO_BIN_EXE_skprof").as_ref(), variables);
    let search = std::env::join_paths([program.parent().unwrap(), &libraries()]).unwrap();
    command.env("LD_LIBRARY_PATH", search).env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command.args(["record", "-o", "run"]).args(flags.split_whitespace()).arg("--");
    command
}

/// A run under `skprof record`.
struct Recorded {
    scratch: Scratch,
    ran: Ran,
}

impl Recorded {
    fn new(program: &Path, words: &str, variables: &str, flags: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = launcher(&scratch, program, variables, flags);
        let ran: Ran = command.arg(program).args(words.split_whitespace()).output().unwrap().into();
        Self { scratch, ran: ran.ok() }
    }

    /// The example server, which `script` starts as `$0` from inside the launcher.
    fn through_shell(script: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = launcher(&scratch, &SERVER, "", "");
        let ran: Ran =
            command.args(["/bin/sh", "-c", script]).arg(&*SERVER).output().unwrap().into();
        Self { scratch, ran: ran.ok() }
    }

    /// The metadata of the one process that recorded.
    fn meta(&self) -> Value {
        let mut folders: Vec<_> = self.scratch.path("run").read_dir().unwrap().collect();
        folders.retain(|entry| entry.as_ref().unwrap().file_name() != ".skprof-events");
        assert_eq!(folders.len(), 1, "{}", self.ran.stderr);
        let path = folders[0].as_ref().unwrap().path().join("sk_meta.json");
        self.scratch.json(path.to_str().unwrap())
    }

    fn summary(&self, input: &str) -> Value {
        serde_json::from_str(&self.scratch.skprof(&format!("summary {input} --json")).ok().stdout)
            .unwrap()
    }

    #[track_caller]
    fn assert_complete(&self, records: u64) {
        let summary = self.summary("run");
        let found = (&summary["records"], &summary["complete"]);
        assert_eq!(found, (&json!(records), &json!(true)), "{}", self.ran.stderr);
        assert!(!self.ran.stderr.contains("[sk time profiling]"), "{}", self.ran.stderr);
    }

    /// Checks that the example server gave what it gives with no skprof.
    #[track_caller]
    fn assert_same_results(&self, words: &str) {
        let mut alone = self.scratch.command(&SERVER, "");
        let alone: Ran = alone.args(words.split_whitespace()).output().unwrap().into();
        assert!(self.ran.stdout.starts_with("worker 0: "));
        assert_eq!(self.ran.stdout, alone.ok().stdout);
    }

    /// The lines that the recorded process itself wrote.
    fn log(&self) -> Vec<&str> {
        self.ran.stderr.lines().filter(|line| line.contains("[sk time profiling]")).collect()
    }

    /// The events of the timeline export.
    fn timeline(&self) -> Vec<Value> {
        self.scratch.skprof("export run --format json -o timeline.json").ok();
        serde_json::from_value(self.scratch.json("timeline.json")).unwrap()
    }
}

fn small(case: &str, flags: &str) -> Recorded {
    Recorded::new(&SMALL_SERVER, case, "", flags)
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn other_preload(role: &str) -> String {
    let flags = ["-shared", "-fPIC", &format!("-D{role}"), "-ldl"];
    compile("tests/c/other_preload.c", &format!("lib{role}.so"), &flags).display().to_string()
}

mod recording {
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
}

mod uptime {
    use super::*;

    #[test]
    fn the_names_of_destroyed_graphs_leave_the_metadata_and_stay_in_the_capture() {
        let recorded = small("destroyed_graphs", "");
        let meta = recorded.meta();
        assert_eq!((list(&meta, "models").len(), &meta["run"]["unlisted_models"]), (16, &json!(5)));
        recorded.assert_complete(20 * SMALL_RECORDS_PER_STEP);
        let summary = recorded.summary("run");
        let superkernels = list(&summary, "superkernels");
        assert_eq!(superkernels.len(), 20);
        assert!(superkernels.iter().all(|it| it["name"].as_str().unwrap().contains("mlp")));
    }

    #[test]
    fn keeping_the_past_chooses_recycle_and_ends_with_the_snapshots() {
        let recorded = small("failed_task", "--keep 10s");
        let said = &recorded.ran.stderr;
        assert!(said.contains("so this uses --buffer recycle"), "{said}");
        assert!(said.contains("-exception (1 of 1 processes): device 0, a task failed"), "{said}");
        let (_, snapshot) = said.rsplit_once("next: skprof summary ").unwrap();
        let summary = recorded.summary(snapshot.trim());
        assert_eq!(summary["records"], 10 * SMALL_RECORDS_PER_STEP);
        assert_eq!(recorded.meta()["devices"][0]["buffer"], "recycle");
    }

    #[test]
    fn a_healthy_server_saves_nothing_and_gives_the_same_results() {
        let flags =
            "--keep 1s --buffer ring --save-on hang,exception --hang-after 1min --keep-mib 2";
        let recorded = Recorded::new(&SERVER, "", "", flags);
        recorded.assert_same_results("");
        assert_eq!(recorded.meta()["run"]["flight_recorder"]["saved"], 0);
        let said = &recorded.ran.stderr;
        assert!(said.contains("no snapshot was saved") && !said.contains("recycle"), "{said}");
    }
}

mod structure {
    use super::*;

    fn of_type<'a>(tasks: &'a [Value], wanted: &'a str) -> impl Iterator<Item = &'a Value> {
        tasks.iter().filter(move |task| task["type"] == wanted)
    }

    fn queue_tasks(superkernel: &Value) -> Vec<Value> {
        [list(&superkernel["queues"], "cube"), list(&superkernel["queues"], "vector")].concat()
    }

    #[test]
    fn the_graph_has_each_superkernels_place_and_the_unfused_kernels_between() {
        let meta = Recorded::new(&SERVER, "--layers 1", "", "").meta();
        let graph = &meta["models"][0]["graph"];
        let unfused = of_type(list(graph, "tasks"), "kernel").filter(|it| it["removed"].is_null());
        let mut order: Vec<_> = unfused
            .map(|task| (task["sequence"].as_u64(), &task["name"]))
            .chain(
                list(graph, "superkernels").iter().map(|it| (it["sequence"].as_u64(), &it["id"])),
            )
            .collect();
        order.sort_by_key(|&(sequence, _)| sequence);
        assert_eq!(
            Value::from_iter(order.into_iter().map(|(_, what)| what.clone())),
            json!(["Embedding", 0, "AllReduce", "AllGather", 1, 2, 3, "ExpertLoad", 4, "Softmax"])
        );
    }

    #[test]
    fn a_wait_inside_a_superkernel_leads_to_the_kernel_that_it_waits_for() {
        let meta = Recorded::new(&SERVER, "--layers 1", "", "").meta();
        let model = &meta["models"][0];
        let tasks = list(&model["graph"], "tasks");
        let kernel_before = |record: &Value| {
            let is_before = |task: &&Value| {
                task["stream_id"] == record["stream_id"]
                    && task["sequence"].as_u64() < record["sequence"].as_u64()
            };
            of_type(tasks, "kernel").filter(is_before).last().unwrap()["name"].clone()
        };

        // By the address in the queue.
        let queues = queue_tasks(&model["superkernels"][2]);
        let address = &of_type(&queues, "event_wait").next().unwrap()["address"];
        let record = of_type(tasks, "event_record").find(|it| it["address"] == *address).unwrap();
        assert_eq!(record["became"], "value_write");
        assert_eq!(kernel_before(record), "AllGather");
        // And by the program's own events.
        let wait = of_type(tasks, "event_wait").find(|it| it["waits_for"] == record["sequence"]);
        assert_eq!(wait.unwrap()["removed"], true);
    }

    #[test]
    fn queues_keep_their_syncs_cache_flushes_and_early_starts() {
        for (variables, starts_early) in [("", false), ("STANDIN_EARLY_START=1", true)] {
            let meta = Recorded::new(&SERVER, "--layers 1", variables, "").meta();
            let attention = &meta["models"][0]["superkernels"][0];
            let nodes = |queue| {
                let kernels = of_type(list(&attention["queues"], queue), "kernel");
                Value::from_iter(kernels.map(|task| json!([task["node"], task["blocks"]])))
            };
            assert_eq!(nodes("cube"), json!([[1, 24], [3, 24], [4, 20]]));
            assert_eq!(nodes("vector"), json!([[0, 8], [2, 16], [3, 48]]));

            let tasks = queue_tasks(attention);
            let count = |kind: &str| tasks.iter().filter(|task| task["kind"] == kind).count();
            assert!(count("vector_signals") > 0 && count("cube_barrier") > 0);
            assert!(starts_early || count("vector_signals") == count("cube_waits"));
            assert!(of_type(&tasks, "kernel").all(|task| task["flush_after"] == true));
            let has_bits = of_type(&tasks, "kernel").any(|task| task["early_start"].is_u64());
            assert_eq!(has_bits, starts_early);
        }
    }
}

mod doubts {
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
}

mod neighbours {
    use super::*;

    #[test]
    fn another_preload_still_gets_its_calls() {
        let variables = format!("LD_PRELOAD={}", other_preload("SYNCHRONIZE"));
        let recorded = Recorded::new(&SERVER, "", &variables, "");
        recorded.assert_complete(10 * RECORDS_PER_STEP);
        recorded.ran.says("the other preload was called");
    }

    #[test]
    fn a_compiler_that_links_skprof_keeps_its_names_and_gains_queues_and_the_graph() {
        let script = format!("LD_PRELOAD={}:$LD_PRELOAD exec $0", other_preload("REGISTER"));
        let recorded = Recorded::through_shell(&script);
        recorded.assert_complete(10 * RECORDS_PER_STEP);
        let model = &recorded.meta()["models"][0];
        assert_eq!(model["superkernels"][0]["name"], "linked");
        assert!(!list(&model["superkernels"][0]["queues"], "cube").is_empty());
        assert_eq!(list(&model["graph"], "superkernels").len() as u64, SUPERKERNELS);
    }

    #[test]
    fn a_second_copy_of_skprof_uses_the_one_recorder() {
        let linkages = [
            ("shared", &["-lskprof"][..]),
            ("static", &["-l:libskprof.a", "-Wl,--exclude-libs,ALL", "-ldl"]),
        ];
        for (linkage, flags) in linkages {
            let flags = [flags, &["-lacl_rt", "-lprofapi", "-ldl"]].concat();
            let program = compile("tests/c/life_cycle.cpp", &format!("two_{linkage}"), &flags);
            let recorded = Recorded::new(&program, "beside_the_preload", "", "");
            recorded.assert_complete(10 * 24);
            assert_eq!(recorded.meta()["process"]["rank"], 5);
            let timeline = recorded.timeline();
            for name in ["linked range", "preload's mark"] {
                assert!(timeline.iter().any(|event| event["name"] == name), "{linkage}: {name}");
            }
        }
    }
}

mod calls {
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
            let timeline =
                Recorded::new(&SMALL_SERVER, "spent_slots", &variables, &flags).timeline();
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
}
